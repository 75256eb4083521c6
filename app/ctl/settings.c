/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a configuration of the library from the command line, and reads it. */
#include "settings.h"

#include <string.h>

#include "common/process.h"

struct o2_conf *
conf_build(const struct options *options, const char *file, const struct setting *presets)
{
	const struct settings *settings = &options->settings;
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error = {.text = "out of memory"};
	bool good = conf != NULL && (file == NULL || o2_conf_load(conf, file, &error) == 0);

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
