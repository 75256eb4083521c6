/* SPDX-License-Identifier: BSD-3-Clause */
/* The frame of a program that runs a node: "PROGRAM [EAL options] -- [options]". */
#ifndef COMMON_PROGRAM_H
#define COMMON_PROGRAM_H

#include <o2_conf.h>
#include <o2_port.h>

#include "json.h"
#include "process.h"
#include "values.h"

/* The options of every such program. Its own struct of options starts with this one. */
struct node_options {
	struct o2_conf *conf; /* From --config, --nid, --driver and --set. */
	bool json, help, version;
	bool no_node; /* check() sets this if run() needs neither a NID nor EAL. */
	int argc;     /* The command line after any "--", from argv[1] on. */
	char **argv;
};

#define NODE_FLAG(flag, value, parser, member, ...)                                  \
	{                                                                            \
		.name = (flag), .argument = (value), .parse = (parser),              \
		.offset = offsetof(struct node_options, member), .help = __VA_ARGS__ \
	}

/* The rows for those options. A program's table includes both sets. */
/* clang-format off */
#define NODE_FLAGS \
	NODE_FLAG("nid", "NID[,NID...]", parse_port_option, conf, \
	          "This node's address, such as 192.0.2.1@o2ib. On shm it is only a name. " \
	          "Several make one Multi-Rail node.", .order = FLAG_BOTH), \
	NODE_FLAG("driver", "auto|shm|verbs|mlx5", parse_port_option, conf, \
	          "auto, the default, takes the best for the NID's device, or shm if it has none."), \
	NODE_FLAG("config", "FILE", parse_config, conf, \
	          "Read options from a file: YAML, lnetctl's output, modprobe options or routes. " \
	          "It may be repeated.", .order = FLAG_EARLY), \
	NODE_FLAG("set", "NAME=VALUE", parse_setting, conf, \
	          "Set a port option from the list below. It overrides the file.")
#define OUTPUT_FLAGS \
	NODE_FLAG("json", NULL, parse_switch, json, \
	          "Print JSON Lines, and nothing else, on standard output."), \
	NODE_FLAG("version", NULL, parse_switch, version, "Print the version."), \
	NODE_FLAG("help", NULL, parse_switch, help, "Also -h. Print this.", .letter = 'h')
/* clang-format on */

struct program {
	const char *introduction; /* What --help prints between the usage and the flags. */
	const struct flag *flags;
	unsigned int flag_count;
	/* Port options that differ from the library's defaults: name, value, ..., NULL. May be
	 * NULL. */
	const char *const *presets;
	/* Complete the options, and refuse what is wrong, before EAL starts. May be NULL. */
	int (*check)(struct node_options *options, struct o2_error *error);
	/* Do the work. EAL is running, and signals are blocked until signals_accept(). */
	enum exit_status (*run)(struct node_options *options);
};

/* The whole of main(). The caller has put its own defaults in the options. */
enum exit_status program_main(const struct program *program, struct node_options *options, int argc,
                              char **argv);

/* Say that a port listens; with json, print the "ready" event too. False if that write failed. */
bool announce_ready(const struct o2_port *port, bool json);

/* Add a port's counters to a JSON object of names and numbers. Returns the object. */
json_t *add_port_counters(json_t *counters, const struct o2_port *port);

#endif /* COMMON_PROGRAM_H */
