/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a configuration of the library from the command line, and reads it. */
#include "settings.h"

#include <errno.h>
#include <string.h>

#include <o2_hosts.h>

#include "common/process.h"

struct o2_conf *
conf_build(const struct options *options, const char *const *files, int file_count,
           const struct setting *presets)
{
	const struct settings *settings = &options->settings;
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error = {.text = "out of memory"};
	bool good = conf != NULL;

	/* The NID is also set first, since the rules of ip2nets are matched as a file is read. */
	for (unsigned int i = 0; good && file_count > 0 && i < settings->count; i++)
		if (strcmp(settings->at[i].name, "nid") == 0)
			good = o2_conf_set(conf, "nid", settings->at[i].value, &error) == 0;
	for (int i = 0; good && i < file_count; i++)
		good = o2_conf_load(conf, files[i], &error) == 0;
	for (; good && presets != NULL && presets->value != NULL; presets++)
		good = o2_conf_set(conf, presets->name, presets->value, &error) == 0;
	for (unsigned int i = 0; good && i < settings->count; i++)
		good = o2_conf_set(conf, settings->at[i].name, settings->at[i].value, &error) == 0;
	if (good)
		return conf;
	say("%s", error.text);
	o2_conf_free(conf);
	return NULL;
}

int
parse_one_nid(const char *text, o2_nid_t *nid, struct o2_error *error)
{
	struct o2_nid_list *list;
	int rc = o2_nid_list_resolve(text, &list, error);

	if (rc != 0)
		return rc;
	if (o2_nid_list_count(list) != 1)
		rc = explain(error, -EINVAL, "\"%.64s\" is not one NID such as 192.0.2.1@o2ib",
		             text);
	*nid = o2_nid_list_at(list, 0);
	o2_nid_list_free(list);
	return rc;
}

long
conf_number(const struct o2_conf *conf, const char *name)
{
	int64_t number = 0;

	o2_conf_get_number(conf, name, &number);
	return number;
}

bool
conf_is(const struct o2_conf *conf, const char *name, const char *text)
{
	return strcmp(o2_conf_get_text(conf, name), text) == 0;
}
