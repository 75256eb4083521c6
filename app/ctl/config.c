/* SPDX-License-Identifier: BSD-3-Clause */
/* "config check" and "config options". */
#include "config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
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
 * A file that many hosts share has no NID, or names interfaces that this host lacks. The rest of it
 * is checked with stand-ins from the reserved 240.0.0.0/4, on the networks that the interfaces or
 * the first gateway imply.
 */
static int
set_stand_in_nids(struct o2_conf *conf, const char *path, struct o2_error *error)
{
	bool by_interface = !conf_is(conf, "interface", "");
	const char *item = o2_conf_get_text(conf, by_interface ? "interface" : "routes");
	char nids[O2_MAX_NIS * O2_NID_TEXT_SIZE] = "";

	if (o2_conf_check(conf, error) != 0)
		say("%s: note: %s", path, error->text);
	for (int i = 1, length = 0; i == 1 || (by_interface && *item != '\0'); i++) {
		const char *net = item + strcspn(item, "@,");

		if (*net != '@')
			net = "@o2ib";
		length += snprintf(nids + length, sizeof(nids) - length, "240.0.0.%d%.*s,", i,
		                   (int)strcspn(net, ":,"), net);
		item += strcspn(item, ",");
		item += *item == ',';
	}
	return o2_conf_set(conf, "nid", nids, error);
}

static bool
knows_its_nids(const struct o2_conf *conf)
{
	return !conf_is(conf, "nid", "");
}

/*
 * Adds each NI with its own tunables, in lnetctl's form. In YAML, which must read back the same, a
 * tunable that differs between NIs is taken off the top level, where it would override them all.
 */
static void
describe_nis(const struct o2_conf *conf, bool with_nids, bool json, json_t *settings)
{
	static const char *const names[] = {
		"peer_credits", "peer_credits_hiw",    "conns_per_peer", "timeout",
		"tos",          "peer_buffer_credits",
	};
	json_t *nets = json_array();

	for (unsigned int i = 0; i < o2_conf_ni_count(conf); i++) {
		struct o2_conf *of_ni = o2_conf_for_ni(conf, i);
		json_t *tunables = json_object(), *ni = json_object();
		char net[O2_NID_TEXT_SIZE];

		if (of_ni == NULL)
			exit(complain(EXIT_FAILED, "out of memory"));
		for (size_t j = 0; j < RTE_DIM(names); j++) {
			json_object_set_new(tunables, names[j],
			                    json_integer(conf_number(of_ni, names[j])));
			if (!json && conf_number(of_ni, names[j]) != conf_number(conf, names[j]))
				json_object_del(settings, names[j]);
		}
		if (with_nids)
			json_object_set_new(ni, "nid",
			                    json_string(text_nid(o2_conf_nid(conf, i)).s));
		json_object_set_new(ni, "tunables", tunables);
		json_array_append_new(
			nets, json_pack("{ss s[o]}", "net type",
		                        o2_net_format(o2_nid_net(o2_conf_nid(conf, i)), net),
		                        "local NI(s)", ni));
		o2_conf_free(of_ni);
	}
	json_object_set_new(settings, "net", nets);
}

int
command_config_check(const struct options *options)
{
	const char *const *paths = (const char *const *)options->operands;
	const char *last = paths[options->operand_count - 1];
	struct o2_conf *conf = conf_build(options, paths, options->operand_count, NULL);
	struct o2_error error;
	json_t *settings;
	bool good, with_nids;

	if (conf == NULL)
		return EXIT_USAGE;
	settings = describe(conf, options->json);
	with_nids = knows_its_nids(conf);
	good = (with_nids || set_stand_in_nids(conf, last, &error) == 0) &&
	       o2_conf_check(conf, &error) == 0;
	if (good && o2_conf_ni_count(conf) > 1)
		describe_nis(conf, with_nids, options->json, settings);
	o2_conf_free(conf);
	if (!good) {
		json_decref(settings);
		return complain(EXIT_USAGE, "%s: %s", last, error.text);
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
