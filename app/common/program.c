/* SPDX-License-Identifier: BSD-3-Clause */
/* The frame of a program that runs a node: from its command line to a running EAL. */
#include "program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_version.h>

#include <o2pmd.h>

#include "text.h"

static void
print_help(const struct program *program, const struct flag_table *table)
{
	const struct o2_option *option;

	printf("Usage: %s [EAL options] -- [options]\n       %s [options]\n\n%s", program_name,
	       program_name, program->introduction);
	flags_print(stdout, table, 0);
	puts("\nPort options, for --set and --config, with their defaults:");
	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char text[O2_ERROR_TEXT_SIZE];

		snprintf(text, sizeof(text), "%s (%s)", option->help, option->values);
		print_help_text(stdout, printf("  %s=%s", option->name, option->preset), text);
	}
	printf("\nEAL's own options, such as -l 2-3, -m 256 or --no-huge: %s -h --\n",
	       program_name);
}

static int
check(const struct program *program, struct node_options *options, struct o2_error *error)
{
	if (program->check != NULL && program->check(options, error) < 0)
		return -EINVAL;
	if (options->no_node)
		return 0;
	if (o2_conf_ni_count(options->conf) == 0)
		return explain(error, -EINVAL,
		               "this node needs a name: give --nid, such as 192.0.2.1@o2ib, after "
		               "any '--'; see --help");
	return o2_conf_check(options->conf, error);
}

/* The first eal_argc words of argv are EAL's. */
static enum exit_status
run(const struct program *program, struct node_options *options, int eal_argc, char **argv)
{
	const struct flag_table table = {program->flags, program->flag_count,
	                                 ". EAL's options go before '--'"};
	bool eal_help =
		eal_argc == 2 && (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0);
	struct o2_error error;

	if (flags_parse(&table, options->argc, options->argv, options, NULL, &error) < 0 ||
	    (!options->help && !options->version && !eal_help &&
	     check(program, options, &error) < 0)) {
		say("%s", error.text);
		return EXIT_USAGE;
	}
	if (options->help)
		print_help(program, &table);
	else if (options->version)
		printf("%s %s, %s\n", program_name, o2_version_text(), rte_version());
	if (options->help || options->version)
		return EXIT_OK;
	if (options->no_node)
		return program->run(options);
	signals_block();
	if (o2_eal_init(eal_argc, argv, options->conf, &error) < 0)
		return say_error(&error);

	enum exit_status status = program->run(options);

	rte_eal_cleanup();
	return status;
}

enum exit_status
program_main(const struct program *program, struct node_options *options, int argc, char **argv)
{
	int split = argc - 1; /* The index of the last "--". Without one, EAL gets no options. */

	while (split > 0 && strcmp(argv[split], "--") != 0)
		split--;
	options->argc = argc - split;
	options->argv = argv + split;
	options->conf = o2_conf_create();
	if (options->conf == NULL) {
		say("out of memory");
		return EXIT_FAILED;
	}
	for (const char *const *preset = program->presets; preset != NULL && *preset != NULL;
	     preset += 2)
		o2_conf_set(options->conf, preset[0], preset[1], NULL);

	enum exit_status status = run(program, options, RTE_MAX(split, 1), argv);

	o2_conf_free(options->conf);
	return status;
}

bool
announce_ready(const struct o2_port *port, bool json)
{
	const struct o2_port_info *info = o2_port_info(port);
	json_t *event = json_pack("{ss ss ss so si}", "event", "ready", "nid",
	                          text_nid(info->nid).s, "driver", info->driver, "device",
	                          text_to_json(info->device), "pid", getpid());

	say("%s is ready: driver %s, device %s, %s", text_nid(info->nid).s, info->driver,
	    info->device, info->detail);

	bool written = !json || print_json_line(event);

	json_decref(event);
	return written;
}

json_t *
add_port_counters(json_t *counters, const struct o2_port *port)
{
	unsigned int count = o2_xstats_get(port, NULL, 0);
	struct o2_xstat *xstats = allocate(count, sizeof(*xstats));

	o2_xstats_get(port, xstats, count);
	for (unsigned int i = 0; i < count; i++)
		json_object_set_new(counters, xstats[i].name,
		                    json_integer(integer_at(counters, xstats[i].name) +
		                                 (json_int_t)xstats[i].value));
	free(xstats);
	return counters;
}
