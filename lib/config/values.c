/* SPDX-License-Identifier: BSD-3-Clause */
/* An option's value, to and from text, by its type. */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "text.h"

#define UNITS "kmgt"

/* Returns 0, -EINVAL, or -ERANGE. A leading zero does not mean octal. */
static int
parse_integer(const char *text, bool with_unit, int64_t *value)
{
	const char *digits = text + (*text == '-' || *text == '+');
	const char *unit;
	char *end;
	bool overflow;

	if (!isdigit((unsigned char)*digits))
		return -EINVAL;
	errno = 0;
	*value = strtoll(text, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
	overflow = errno == ERANGE;
	unit = with_unit && *end != '\0' ? strchr(UNITS, tolower((unsigned char)*end)) : NULL;
	if (unit != NULL) {
		overflow |= __builtin_mul_overflow(*value, INT64_C(1) << 10 * (unit - UNITS + 1),
		                                   value);
		end++;
		if (strcasecmp(end, "ib") == 0 || strcasecmp(end, "b") == 0)
			end += strlen(end);
	}
	if (*end != '\0')
		return -EINVAL;
	return overflow ? -ERANGE : 0;
}

static int
parse_number(const struct option_row *row, const char *text, void *member, struct o2_error *error)
{
	int64_t value;
	int rc = parse_integer(text, row->type == OPTION_BYTES, &value);

	if (rc == -EINVAL)
		return error_set(error, rc, "%s: \"%.64s\" is not a whole number in %s",
		                 row->about.name, text, row->about.values);
	if (rc != 0 || value > row->max || (value < row->min && !(value == 0 && row->zero_is_off)))
		return error_set(error, -ERANGE, "%s: %.64s is out of range (%s)", row->about.name,
		                 text, row->about.values);
	if (row->type == OPTION_BYTES)
		*(uint64_t *)member = (uint64_t)value;
	else if (row->type == OPTION_SIGNED)
		*(int32_t *)member = (int32_t)value;
	else
		*(uint32_t *)member = (uint32_t)value;
	return 0;
}

/* Whether text is one of "a|b|c". */
static bool
is_among(const char *text, const char *words)
{
	for (;;) {
		size_t length = strcspn(words, "|");

		if (length == strlen(text) && strncasecmp(text, words, length) == 0)
			return true;
		if (words[length] == '\0')
			return false;
		words += length + 1;
	}
}

/* Returns "on" or "off" for any usual spelling of a boolean, and other text unchanged. */
static const char *
plain_switch(const char *text)
{
	if (is_among(text, "on|true|yes|y|1|enable|enabled"))
		return "on";
	if (is_among(text, "off|false|no|n|0|disable|disabled"))
		return "off";
	return text;
}

bool
option_read_switch(const char *text, bool *value)
{
	*value = strcmp(plain_switch(text), "on") == 0;
	return is_among(plain_switch(text), "on|off");
}

static int
parse_word(const struct option_row *row, const char *text, const char **word,
           struct o2_error *error)
{
	*word = plain_switch(text);
	if (!is_among(*word, row->about.values))
		return error_set(error, -EINVAL, "%s: \"%.64s\" is not one of %s", row->about.name,
		                 text, row->about.values);
	return 0;
}

/* Puts one comma wherever a list has commas or white space, so that its readers see one form. */
static void
tidy_list(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0'; in++) {
		if (*in != ',' && !isspace((unsigned char)*in))
			*out++ = *in;
		else if (out == text || out[-1] != ',')
			*out++ = ',';
	}
	if (out > text + 1 && out[-1] == ',')
		out--;
	*out = '\0';
}

/* May replace *text, which is on the heap, with its expansion. */
static int
expand_and_check(const struct option_row *row, char **text, struct o2_error *error)
{
	if (row->expand != NULL) {
		char *expanded;
		int rc = text_expand(row->expand, *text, &expanded, error);

		if (rc != 0)
			return rc;
		free(*text);
		*text = expanded;
	}
	return row->check != NULL ? row->check(*text, error) : 0;
}

static int
store_text(const struct option_row *row, const char *text, char **member, struct o2_error *error)
{
	struct o2_error cause;
	char *copy = strdup(text);

	if (copy == NULL)
		return error_set(error, -ENOMEM, "%s: out of memory", row->about.name);
	if (row->is_list)
		tidy_list(copy);
	for (char *c = copy; row->type == OPTION_CHOICE && *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
	if (*copy != '\0' && expand_and_check(row, &copy, &cause) != 0) {
		free(copy);
		return error_set(error, cause.code, "%s: %s", row->about.name, cause.text);
	}
	free(*member);
	*member = copy;
	return 0;
}

char **
option_text(struct o2_conf *conf, const struct option_row *row)
{
	if (row->type != OPTION_CHOICE && row->type != OPTION_TEXT)
		return NULL;
	return RTE_PTR_ADD(conf, row->offset);
}

int
option_parse(struct o2_conf *conf, const struct option_row *row, const char *text,
             struct o2_error *error)
{
	void *member = RTE_PTR_ADD(conf, row->offset);
	const char *word;
	int rc;

	switch (row->type) {
	case OPTION_TEXT:
		return store_text(row, text, member, error);
	case OPTION_CHOICE:
		rc = parse_word(row, text, &word, error);
		return rc != 0 ? rc : store_text(row, word, member, error);
	case OPTION_SWITCH:
		rc = parse_word(row, text, &word, error);
		if (rc == 0)
			*(bool *)member = strcmp(word, "on") == 0;
		return rc;
	default:
		return parse_number(row, text, member, error);
	}
}

const char *
option_string(const struct o2_conf *conf, const struct option_row *row)
{
	if (row->type != OPTION_CHOICE && row->type != OPTION_TEXT)
		return NULL;
	return *(char *const *)RTE_PTR_ADD(conf, row->offset);
}

int64_t
option_number(const struct o2_conf *conf, const struct option_row *row)
{
	const void *member = RTE_PTR_ADD(conf, row->offset);

	switch (row->type) {
	case OPTION_NUMBER:
		return *(const uint32_t *)member;
	case OPTION_SIGNED:
		return *(const int32_t *)member;
	case OPTION_BYTES:
		return (int64_t) * (const uint64_t *)member;
	default:
		return *(const bool *)member;
	}
}

int
option_format(const struct o2_conf *conf, const struct option_row *row, char *text, size_t size)
{
	const char *string = option_string(conf, row);

	if (string != NULL)
		return snprintf(text, size, "%s", string);
	if (row->type == OPTION_SWITCH)
		return snprintf(text, size, "%s", option_number(conf, row) ? "on" : "off");
	return snprintf(text, size, "%" PRId64, option_number(conf, row));
}
