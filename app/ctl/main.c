/* SPDX-License-Identifier: BSD-3-Clause */
/* o2ctl's command line. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl.h"
#include "o2_version.h"

enum flag {
	FLAG_NID,
	FLAG_DRIVER,
	FLAG_CONFIG,
	FLAG_SET,
	FLAG_COUNT,
	FLAG_TIMEOUT,
	FLAG_INTERVAL,
	FLAG_PID,
	FLAG_SOCKET,
	FLAG_PROMETHEUS,
	FLAG_JSON,
	FLAG_VERSION,
	FLAG_HELP,
	FLAGS,
};

static const struct {
	const char *name;
	const char *argument;
	const char *help;
} flags[FLAGS] = {
	[FLAG_NID] = {"nid", "NID", "this node; by default, found from the host"},
	[FLAG_DRIVER] = {"driver", "D", "auto (the default), shm, verbs or mlx5"},
	[FLAG_CONFIG] = {"config", "FILE", "take options from this YAML file"},
	[FLAG_SET] = {"set", "NAME=VALUE", "set an option; see 'o2ctl config options'"},
	[FLAG_COUNT] = {"count", "N", "pings to time (3), or screens to show (no limit)"},
	[FLAG_TIMEOUT] = {"timeout", "SECONDS", "how long to wait for each answer (5)"},
	[FLAG_INTERVAL] = {"interval", "SECONDS", "between screens (1)"},
	[FLAG_PID] = {"pid", "PID", "read this process alone, not all of yours"},
	[FLAG_SOCKET] = {"socket", "PATH", "read the process at this telemetry socket"},
	[FLAG_PROMETHEUS] = {"prometheus", NULL, "print Prometheus's text format"},
	[FLAG_JSON] = {"json", NULL, "print JSON"},
	[FLAG_VERSION] = {"version", NULL, "print the version"},
	[FLAG_HELP] = {"help", NULL, "print this; after a command, what applies to it"},
};

#define TAKES(flag) (1U << FLAG_##flag)
#define ANYWHERE (TAKES(JSON) | TAKES(HELP))
#define CONFIGURES (ANYWHERE | TAKES(NID) | TAKES(DRIVER) | TAKES(SET))
#define READS (ANYWHERE | TAKES(NID) | TAKES(PID) | TAKES(SOCKET))

static const struct command {
	const char *name;
	const char *operands;
	int least_operands;
	int most_operands;
	unsigned int flags;
	int (*run)(const struct request *request);
	const char *help;
} commands[] = {
	{"ping", "NID...", 1, INT_MAX, CONFIGURES | TAKES(CONFIG) | TAKES(COUNT) | TAKES(TIMEOUT),
         command_ping, "ping kernel or o2pmd nodes; needs no root"},
	{"net show", "", 0, 0, READS, command_net_show, "the ports of running processes"},
	{"peer show", "[NID]", 0, 1, READS, command_peer_show,
         "their peers, and why one is down or its depth reduced"},
	{"stats", "", 0, 0, READS | TAKES(PROMETHEUS), command_stats, "their counters"},
	{"top", "", 0, 0, READS | TAKES(COUNT) | TAKES(INTERVAL), command_top,
         "their rates and peers, live"},
	{"config check", "FILE", 1, 1, CONFIGURES, command_config_check,
         "validate a file, and print the effective settings"},
	{"config options", "", 0, 0, ANYWHERE, command_config_options,
         "every option, with its range and default"},
	{"doctor", "", 0, 0, CONFIGURES | TAKES(CONFIG), command_doctor,
         "check this host, and say how to mend it"},
};

static void
print_entry(FILE *out, const char *prefix, const char *name, const char *argument, const char *help)
{
	int width = fprintf(out, "  %s%s %s", prefix, name, argument != NULL ? argument : "");

	fprintf(out, "%*s%s\n", 23 - width, "", help);
}

/* command is NULL for the help on all of them. */
static void
print_help(FILE *out, const struct command *command)
{
	if (command != NULL) {
		fprintf(out, "Usage: o2ctl %s [options] %s\n  %s\n", command->name,
		        command->operands, command->help);
	} else {
		fputs("Usage: o2ctl COMMAND [options]\n"
		      "Pings LNet nodes, shows running o2pmd processes, and checks files and "
		      "hosts.\n"
		      "\nCommands:\n",
		      out);
		for (size_t i = 0; i < DIM(commands); i++)
			print_entry(out, "", commands[i].name, commands[i].operands,
			            commands[i].help);
	}
	fputs("\nOptions:\n", out);
	for (int i = 0; i < FLAGS; i++)
		if (command == NULL || (command->flags & 1U << i) != 0)
			print_entry(out, "--", flags[i].name, flags[i].argument, flags[i].help);
	if (command == NULL)
		fputs("\nExamples:\n"
		      "  o2ctl ping 192.0.2.1@o2ib\n"
		      "  o2ctl peer show --nid 192.0.2.2@o2ib\n"
		      "  lnetctl export --backup | o2ctl config check /dev/stdin\n",
		      out);
	fputs("\nExit status: 0, all is well; 1, a failure; 2, bad usage or configuration.\n", out);
}

static int
parse_whole(enum flag flag, const char *text, long *value)
{
	char *end;

	*value = strtol(text, &end, 10);
	if (*end != '\0' || *value < 1 || *value > INT_MAX)
		return complain(EXIT_USAGE, "--%s takes a whole number in 1..%d, not \"%s\"",
		                flags[flag].name, INT_MAX, text);
	return 0;
}

static int
parse_seconds(enum flag flag, const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	if (*end != '\0' || !(*value >= 0.01 && *value <= 86400))
		return complain(EXIT_USAGE, "--%s takes seconds in 0.01..86400, not \"%s\"",
		                flags[flag].name, text);
	return 0;
}

static int
add_setting(struct request *request, const char *name, const char *value)
{
	if (request->setting_count == MAX_SETTINGS)
		return complain(EXIT_USAGE, "more than %d settings; use --config", MAX_SETTINGS);
	request->settings[request->setting_count++] = (struct setting){name, value};
	return 0;
}

static int
take_flag(struct request *request, enum flag flag, char *text)
{
	struct o2_error error;
	char *name;

	switch (flag) {
	case FLAG_NID:
		if (o2_nid_parse(text, &request->nid, &error) != 0)
			return complain(EXIT_USAGE, "--nid: %s", error.text);
		return add_setting(request, "nid", text);
	case FLAG_DRIVER:
		return add_setting(request, "driver", text);
	case FLAG_SET:
		name = strsep(&text, "=");
		if (text == NULL)
			return complain(EXIT_USAGE, "--set takes NAME=VALUE, not \"%s\"", name);
		return add_setting(request, name, text);
	case FLAG_COUNT:
		return parse_whole(flag, text, &request->count);
	case FLAG_PID:
		return parse_whole(flag, text, &request->pid);
	case FLAG_TIMEOUT:
	case FLAG_INTERVAL:
		return parse_seconds(flag, text, &request->seconds);
	case FLAG_CONFIG:
		request->config = text;
		return 0;
	case FLAG_SOCKET:
		request->socket = text;
		return 0;
	default:
		request->json |= flag == FLAG_JSON;
		request->prometheus |= flag == FLAG_PROMETHEUS;
		return 0;
	}
}

/* *given gets a bit for each flag. */
static int
parse_flags(int argc, char **argv, struct request *request, unsigned int *given)
{
	struct option options[FLAGS + 1] = {{0}};
	int flag;

	for (int i = 0; i < FLAGS; i++)
		options[i] = (struct option){flags[i].name, flags[i].argument != NULL, NULL, i};
	while ((flag = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		int status;

		if (flag == 'h')
			flag = FLAG_HELP;
		if (flag >= FLAGS)
			return complain(EXIT_USAGE, "see 'o2ctl --help'");
		*given |= 1U << flag;
		status = take_flag(request, flag, optarg);
		if (status != 0)
			return status;
	}
	request->operands = argv + optind;
	request->operand_count = argc - optind;
	return 0;
}

/* Takes the command's one or two words from the operands. */
static const struct command *
take_command(struct request *request)
{
	for (size_t i = 0; request->operand_count > 0 && i < DIM(commands); i++) {
		const char *name = commands[i].name;
		size_t length = strcspn(name, " ");
		int words = name[length] == '\0' ? 1 : 2;

		if (request->operand_count < words || strlen(request->operands[0]) != length ||
		    strncmp(request->operands[0], name, length) != 0 ||
		    (words == 2 && strcmp(request->operands[1], name + length + 1) != 0))
			continue;
		request->operands += words;
		request->operand_count -= words;
		return &commands[i];
	}
	return NULL;
}

static int
dispatch(struct request *request, unsigned int given)
{
	const struct command *command = take_command(request);

	if ((given & TAKES(HELP)) != 0) {
		print_help(stdout, command);
		return EXIT_SUCCESS;
	}
	if ((given & TAKES(VERSION)) != 0) {
		printf("o2ctl %s\n", o2_version_text());
		return EXIT_SUCCESS;
	}
	if (command == NULL) {
		if (request->operand_count > 0)
			complain(0, "unknown command \"%s%s%s\"", request->operands[0],
			         request->operand_count > 1 ? " " : "",
			         request->operand_count > 1 ? request->operands[1] : "");
		print_help(stderr, NULL);
		return EXIT_USAGE;
	}
	if ((given & ~command->flags) != 0)
		return complain(EXIT_USAGE, "%s takes no --%s", command->name,
		                flags[__builtin_ctz(given & ~command->flags)].name);
	if (request->operand_count < command->least_operands ||
	    request->operand_count > command->most_operands)
		return complain(EXIT_USAGE, "usage: o2ctl %s [options] %s", command->name,
		                command->operands);
	if (request->json && request->prometheus)
		return complain(EXIT_USAGE, "choose one of --json and --prometheus");
	return command->run(request);
}

int
main(int argc, char **argv)
{
	struct request request = {0};
	unsigned int given = 0;
	int status = parse_flags(argc, argv, &request, &given);

	if (status == 0)
		status = dispatch(&request, given);
	if (fflush(stdout) != 0 || ferror(stdout))
		return complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
	return status;
}
