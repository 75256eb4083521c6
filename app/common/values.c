/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsers for the values of flags. */
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <o2_conf.h>
#include <o2_hosts.h>

#include "process.h"
#include "text.h"

int
parse_switch(const struct flag *flag __rte_unused, const char *text, void *value,
             struct o2_error *error)
{
	if (strcmp(text, "on") != 0 && strcmp(text, "off") != 0)
		return explain(error, -EINVAL, "'%s' is not on or off", text);
	*(bool *)value = strcmp(text, "on") == 0;
	return 0;
}

int
parse_choice(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	for (uint32_t i = 0; choice_name(flag->argument, i).s[0] != '\0'; i++) {
		if (strcmp(choice_name(flag->argument, i).s, text) == 0) {
			*(uint32_t *)value = i;
			return 0;
		}
	}
	return explain(error, -EINVAL, "'%s' is not one of %s", text, flag->argument);
}

const char *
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
parse_real(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	/* "5m" could be taken for minutes or milliseconds, so times have no suffix. */
	bool is_time = strstr(flag->argument, "SECONDS") != NULL;
	double number;
	const char *end = scan_number(text, is_time ? 0 : 1000, &number);

	if (end == NULL || *end != '\0' || number < flag->least || number > flag->most)
		return explain(error, -EINVAL, "'%s' is not a number from %.10g to %.10g", text,
		               flag->least, flag->most);
	*(double *)value = number;
	return 0;
}

int
parse_whole(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	double number;

	if (parse_real(flag, text, &number, error) < 0 || fabs(number - round(number)) > 1e-6)
		return explain(error, -EINVAL, "'%s' is not a whole number from %.10g to %.10g",
		               text, flag->least, flag->most);
	*(uint64_t *)value = (uint64_t)round(number);
	return 0;
}

int
parse_text(const struct flag *flag __rte_unused, const char *text, void *value,
           struct o2_error *error)
{
	if (text[0] == '\0')
		return explain(error, -EINVAL, "the value is empty");
	*(const char **)value = text;
	return 0;
}

static int
compare_nids(const void *left, const void *right)
{
	o2_nid_t a = *(const o2_nid_t *)left, b = *(const o2_nid_t *)right;

	return (a > b) - (a < b);
}

int
nids_check(const struct nids *nids, struct o2_error *error)
{
	if (nids->count == 0 || nids->count > MAX_NODES)
		return explain(error, -EINVAL, "the list must name from 1 to %d NIDs", MAX_NODES);

	o2_nid_t *sorted = allocate(nids->count, sizeof(*sorted));
	int ret = 0;

	qsort(memcpy(sorted, nids->at, nids->count * sizeof(*sorted)), nids->count, sizeof(*sorted),
	      compare_nids);
	for (uint32_t i = 1; i < nids->count && ret == 0; i++)
		if (sorted[i] == sorted[i - 1])
			ret = explain(error, -EINVAL, "%s is listed twice", text_nid(sorted[i]).s);
	free(sorted);
	return ret;
}

static int
expand(const struct o2_nid_list *list, struct nids *nids, struct o2_error *error)
{
	uint32_t count = RTE_MIN(o2_nid_list_count(list), (uint64_t)MAX_NODES + 1);
	struct nids expanded = {allocate(count, sizeof(o2_nid_t)), count};

	for (uint32_t i = 0; i < count; i++)
		expanded.at[i] = o2_nid_list_at(list, i);
	if (nids_check(&expanded, error) < 0) {
		free(expanded.at);
		return -EINVAL;
	}
	free(nids->at);
	*nids = expanded;
	return 0;
}

int
parse_nids(const struct flag *flag __rte_unused, const char *text, void *value,
           struct o2_error *error)
{
	struct o2_nid_list *list;
	int ret = o2_nid_list_resolve(text, &list, error);

	if (ret < 0)
		return ret;
	ret = expand(list, value, error);
	o2_nid_list_free(list);
	return ret;
}

int
parse_port_option(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	int ret = o2_conf_set(*(struct o2_conf **)value, flag->name, text, error);
	size_t length = strlen(flag->name);

	/* flag_apply() puts the name in front, so remove the library's copy of it. */
	if (ret < 0 && strncmp(error->text, flag->name, length) == 0 && error->text[length] == ':')
		memmove(error->text, error->text + length + 2, sizeof(error->text) - length - 2);
	return ret;
}

int
parse_setting(const struct flag *flag __rte_unused, const char *text, void *value,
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
parse_config(const struct flag *flag __rte_unused, const char *text, void *value,
             struct o2_error *error)
{
	return o2_conf_load(*(struct o2_conf **)value, text, error);
}
