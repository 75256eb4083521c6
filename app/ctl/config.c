/* SPDX-License-Identifier: BSD-3-Clause */
/* Building and reading a configuration; "config check" and "config options". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl.h"

struct o2_conf *
conf_build(const struct request *request, const char *file, const struct setting *presets)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error = {.text = "out of memory"};
	bool good = conf != NULL && (file == NULL || o2_conf_load(conf, file, &error) == 0);

	for (; good && presets != NULL && presets->name != NULL; presets++)
		good = o2_conf_set(conf, presets->name, presets->value, &error) == 0;
	for (unsigned int i = 0; good && i < request->setting_count; i++)
		good = o2_conf_set(conf, request->settings[i].name, request->settings[i].value,
		                   &error) == 0;
	if (good)
		return conf;
	complain(0, "%s", error.text);
	o2_conf_free(conf);
	return NULL;
}

char *
conf_text(const struct o2_conf *conf, const char *name)
{
	size_t size = o2_conf_get(conf, name, NULL, 0) + 1;
	char *text = malloc(size);

	if (text == NULL)
		exit(complain(EXIT_FAILURE, "out of memory"));
	o2_conf_get(conf, name, text, size);
	return text;
}

long
conf_number(const struct o2_conf *conf, const char *name)
{
	char text[32];

	o2_conf_get(conf, name, text, sizeof(text));
	return strtol(text, NULL, 10);
}

bool
conf_is(const struct o2_conf *conf, const char *name, const char *value)
{
	char text[32];

	o2_conf_get(conf, name, text, sizeof(text));
	return strcmp(text, value) == 0;
}

o2_nid_t
conf_nid(const struct o2_conf *conf)
{
	char text[O2_NID_TEXT_SIZE];
	o2_nid_t nid = 0;

	o2_conf_get(conf, "nid", text, sizeof(text));
	o2_nid_parse(text, &nid, NULL);
	return nid;
}

static json_t *
describe(const struct o2_conf *conf, bool typed)
{
	json_t *tree = json_object();
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char *text = conf_text(conf, option->name);
		json_t *value;

		if (typed && strcmp(option->values, "on|off") == 0)
			value = json_boolean(strcmp(text, "on") == 0);
		else if (typed && strchr("-0123456789", option->values[0]) != NULL)
			value = json_integer(strtoll(text, NULL, 10));
		else
			value = json_text(text);
		json_object_set_new(tree, option->name, value);
		free(text);
	}
	return tree;
}

/*
 * A file that many hosts share has no NID, or names an interface that this host lacks. The rest
 * of it is checked with a stand-in, on the network that the interface or a gateway implies.
 */
static int
lend_nid(struct o2_conf *conf, const char *path, struct o2_error *error)
{
	char *interface = conf_text(conf, "interface"), *routes = conf_text(conf, "routes");
	const char *net = strchr(*interface != '\0' ? interface : routes, '@');
	char nid[O2_NID_TEXT_SIZE];

	if (o2_conf_check(conf, error) != 0)
		complain(0, "%s: note: %s", path, error->text);
	if (net == NULL)
		net = "@o2ib";
	snprintf(nid, sizeof(nid), "192.0.2.1%.*s", (int)strcspn(net, ":,"), net);
	free(interface);
	free(routes);
	return o2_conf_set(conf, "nid", nid, error);
}

int
command_config_check(const struct request *request)
{
	const char *path = request->operands[0];
	struct o2_conf *conf = conf_build(request, path, NULL);
	struct o2_error error;
	json_t *settings;
	bool good;

	if (conf == NULL)
		return EXIT_USAGE;
	settings = describe(conf, request->json);
	good = (conf_nid(conf) != 0 || lend_nid(conf, path, &error) == 0) &&
	       o2_conf_check(conf, &error) == 0;
	o2_conf_free(conf);
	if (!good) {
		json_decref(settings);
		return complain(EXIT_USAGE, "%s: %s", path, error.text);
	}
	print_tree(request, settings);
	return EXIT_SUCCESS;
}

int
command_config_options(const struct request *request)
{
	json_t *tree = json_object();
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++)
		json_object_set_new(tree, option->name,
		                    json_pack("{ss ss ss}", "values", option->values, "default",
		                              option->preset, "help", option->help));
	print_tree(request, tree);
	return EXIT_SUCCESS;
}
