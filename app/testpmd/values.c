/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsers for the values of options. Each leaves the value alone if it fails. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "text.h"

int
parse_flag(const struct option_row *row __rte_unused, const char *text, void *value,
           struct o2_error *error)
{
	if (strcmp(text, "on") != 0 && strcmp(text, "off") != 0)
		return explain(error, -EINVAL, "'%s' is not on or off", text);
	*(bool *)value = strcmp(text, "on") == 0;
	return 0;
}

struct text
choice_name(const char *names, unsigned int index)
{
	struct text name;

	for (; index > 0 && *names != '\0'; names++)
		index -= *names == '|';
	snprintf(name.s, sizeof(name.s), "%.*s", (int)strcspn(names, "|"), names);
	return name;
}

int
parse_choice(const struct option_row *row, const char *text, void *value, struct o2_error *error)
{
	for (uint32_t i = 0; choice_name(row->argument, i).s[0] != '\0'; i++) {
		if (strcmp(choice_name(row->argument, i).s, text) == 0) {
			*(uint32_t *)value = i;
			return 0;
		}
	}
	return explain(error, -EINVAL, "'%s' is not one of %s", text, row->argument);
}

/*
 * Read a number and, where base is not 0, a suffix k, m or g for its powers. Returns what follows,
 * or NULL.
 */
static const char *
scan_number(const char *text, double base, double *number)
{
	static const char suffixes[] = "kmg";
	char *end;

	if (!isdigit((unsigned char)*text) && *text != '.')
		return NULL;
	*number = strtod(text, &end);
	if (end == text)
		return NULL;

	const char *suffix = *end != '\0' ? strchr(suffixes, tolower((unsigned char)*end)) : NULL;

	if (suffix == NULL || base == 0)
		return end;
	*number *= pow(base, (double)(suffix - suffixes + 1));
	return end + 1;
}

int
parse_real(const struct option_row *row, const char *text, void *value, struct o2_error *error)
{
	/* "5m" could be taken for minutes or milliseconds, so times have no suffix. */
	bool is_time = strstr(row->argument, "SECONDS") != NULL;
	double number;
	const char *end = scan_number(text, is_time ? 0 : 1000, &number);

	if (end == NULL || *end != '\0' || number < row->least || number > row->most)
		return explain(error, -EINVAL, "'%s' is not a number from %.10g to %.10g", text,
		               row->least, row->most);
	*(double *)value = number;
	return 0;
}

int
parse_whole(const struct option_row *row, const char *text, void *value, struct o2_error *error)
{
	double number;

	if (parse_real(row, text, &number, error) < 0 || fabs(number - round(number)) > 1e-6)
		return explain(error, -EINVAL, "'%s' is not a whole number from %.10g to %.10g",
		               text, row->least, row->most);
	*(uint64_t *)value = (uint64_t)round(number);
	return 0;
}

int
parse_text(const struct option_row *row __rte_unused, const char *text, void *value,
           struct o2_error *error)
{
	if (text[0] == '\0')
		return explain(error, -EINVAL, "the value is empty");
	*(const char **)value = text;
	return 0;
}

/* "4096", "4k", "4K", "4KiB". Returns what follows, or NULL. */
static const char *
scan_size(const char *text, uint32_t *size)
{
	double number;
	const char *end = scan_number(text + strspn(text, " "), 1024, &number);

	if (end == NULL || number > O2_MTU || number != floor(number))
		return NULL;
	*size = (uint32_t)number;
	if (strncasecmp(end, "iB", 2) == 0)
		return end + 2;
	return end + (tolower((unsigned char)*end) == 'b');
}

int
parse_sizes(const struct option_row *row __rte_unused, const char *text, void *value,
            struct o2_error *error)
{
	struct sizes sizes = {0};

	for (const char *next = text;; next++) {
		uint32_t size = 0, last;

		next = scan_size(next, &size);
		last = size;
		if (next != NULL && *next == '-')
			next = scan_size(next + 1, &last);
		if (next == NULL || last < size || (*next != ',' && *next != '\0'))
			return explain(error, -EINVAL,
			               "'%s' is not a list of sizes from 0 to 1m, such as 8,4k,1m",
			               text);
		for (; size <= last; size = RTE_MAX(2 * size, 1U)) {
			if (sizes.count == MAX_SIZES)
				return explain(error, -EINVAL, "more than %d sizes", MAX_SIZES);
			sizes.at[sizes.count++] = size;
		}
		if (*next == '\0')
			break;
	}
	*(struct sizes *)value = sizes;
	return 0;
}

int
parse_mix(const struct option_row *row __rte_unused, const char *text, void *value,
          struct o2_error *error)
{
	struct mix mix = {0};

	for (const char *next = text; mix.count < MAX_MIX; next++) {
		double weight = 1;

		next = scan_size(next, &mix.sizes[mix.count]);
		if (next != NULL && *next == ':')
			next = scan_number(next + 1, 0, &weight);
		if (next == NULL || weight < 1 || weight > MAX_WEIGHT || weight != floor(weight))
			break;
		mix.weights[mix.count++] = (uint32_t)weight;
		if (*next == '\0') {
			*(struct mix *)value = mix;
			return 0;
		}
		if (*next != ',')
			break;
	}
	return explain(error, -EINVAL,
	               "'%s' is not a list of up to %d sizes and whole weights, such as 8:90,1m:10",
	               text, MAX_MIX);
}

static int
expand(const struct o2_nid_list *list, struct nids *nids, struct o2_error *error)
{
	uint64_t count = o2_nid_list_count(list);

	if (count == 0 || count > MAX_NODES)
		return explain(error, -EINVAL, "the list must name from 1 to %d NIDs", MAX_NODES);

	o2_nid_t *at = allocate(count, sizeof(*at));

	for (uint32_t i = 0; i < count; i++) {
		at[i] = o2_nid_list_at(list, i);
		for (uint32_t earlier = 0; earlier < i; earlier++) {
			if (at[earlier] == at[i]) {
				explain(error, -EINVAL, "%s is listed twice", text_nid(at[i]).s);
				free(at);
				return -EINVAL;
			}
		}
	}
	free(nids->at);
	*nids = (struct nids){at, count};
	return 0;
}

int
nids_parse(struct nids *nids, const char *text, struct o2_error *error)
{
	struct o2_nid_list *list;
	int ret = o2_nid_list_parse(text, &list, error);

	if (ret < 0)
		return ret;
	ret = expand(list, nids, error);
	o2_nid_list_free(list);
	return ret;
}

int
parse_nids(const struct option_row *row __rte_unused, const char *text, void *value,
           struct o2_error *error)
{
	return nids_parse(value, text, error);
}

int
parse_port_option(const struct option_row *row, const char *text, void *value,
                  struct o2_error *error)
{
	int ret = o2_conf_set(*(struct o2_conf **)value, row->name, text, error);
	size_t length = strlen(row->name);

	/* The caller names the option too. */
	if (ret < 0 && strncmp(error->text, row->name, length) == 0 && error->text[length] == ':')
		memmove(error->text, error->text + length + 2, sizeof(error->text) - length - 2);
	return ret;
}

int
parse_setting(const struct option_row *row __rte_unused, const char *text, void *value,
              struct o2_error *error)
{
	const char *equals = strchr(text, '=');
	char name[128];

	if (equals == NULL)
		return explain(error, -EINVAL, "'%s' is not NAME=VALUE", text);
	snprintf(name, sizeof(name), "%.*s", (int)(equals - text), text);
	return o2_conf_set(*(struct o2_conf **)value, name, equals + 1, error);
}

int
parse_config(const struct option_row *row __rte_unused, const char *text, void *value,
             struct o2_error *error)
{
	return o2_conf_load(*(struct o2_conf **)value, text, error);
}
