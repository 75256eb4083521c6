/* SPDX-License-Identifier: BSD-3-Clause */
/* "config check" and "config options". */
#include "config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "settings.h"

static json_t *
describe(const struct o2_conf *conf, bool typed)
{
	json_t *tree = json_object();
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		json_t *value;
		int64_t number;
		bool on;

		if (o2_conf_get_number(conf, option->name, &number) == 0)
			value = json_integer(number);
		else if (o2_conf_get_switch(conf, option->name, &on) == 0)
			value = typed ? json_boolean(on) : json_string(on ? "on" : "off");
		else
			value = text_to_json(o2_conf_get_text(conf, option->name));
		json_object_set_new(tree, option->name, value);
	}
	return tree;
}

/*
 * A file that many hosts share has no NID, or names an interface that this host lacks. The rest
 * of it is checked with a stand-in, on the network that the interface or a gateway implies.
 */
static int
set_stand_in_nid(struct o2_conf *conf, const char *path, struct o2_error *error)
{
	const char *interface = o2_conf_get_text(conf, "interface");
	const char *routes = o2_conf_get_text(conf, "routes");
	const char *net = strchr(*interface != '\0' ? interface : routes, '@');
	char nid[O2_NID_TEXT_SIZE];

	if (o2_conf_check(conf, error) != 0)
		say("%s: note: %s", path, error->text);
	if (net == NULL)
		net = "@o2ib";
	snprintf(nid, sizeof(nid), "192.0.2.1%.*s", (int)strcspn(net, ":,"), net);
	return o2_conf_set(conf, "nid", nid, error);
}

int
command_config_check(const struct options *options)
{
	const char *path = options->operands[0];
	struct o2_conf *conf = conf_build(options, path, NULL);
	struct o2_error error;
	json_t *settings;
	bool good;

	if (conf == NULL)
		return EXIT_USAGE;
	settings = describe(conf, options->json);
	good = (o2_conf_nid(conf, 0) != 0 || set_stand_in_nid(conf, path, &error) == 0) &&
	       o2_conf_check(conf, &error) == 0;
	o2_conf_free(conf);
	if (!good) {
		json_decref(settings);
		return complain(EXIT_USAGE, "%s: %s", path, error.text);
	}
	print_tree(options, settings);
	return EXIT_OK;
}

int
command_config_options(const struct options *options)
{
	json_t *tree = json_object();
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++)
		json_object_set_new(tree, option->name,
		                    json_pack("{ss ss ss}", "values", option->values, "default",
		                              option->preset, "help", option->help));
	print_tree(options, tree);
	return EXIT_OK;
}
