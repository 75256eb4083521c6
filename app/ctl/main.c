/* SPDX-License-Identifier: BSD-3-Clause */
/* o2ctl's command line: the tables of commands and flags, the help, and the dispatch. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <o2_hosts.h>
#include <o2_version.h>

#include "common/values.h"
#include "config.h"
#include "doctor.h"
#include "ping.h"
#include "routing.h"
#include "show.h"
#include "top.h"

const char program_name[] = "o2ctl";

/* A command takes the flags of each group that it names. */
enum group {
	GROUP_ALL = 1 << 0,
	GROUP_CONFIGURES = 1 << 1, /* it builds a configuration */
	GROUP_READS = 1 << 2,      /* it reads running processes */
	GROUP_FILE = 1 << 3,
	GROUP_PING = 1 << 4,
	GROUP_TOP = 1 << 5,
	GROUP_STATS = 1 << 6,
};

static int
add_setting(struct settings *settings, const char *name, int length, const char *value,
            struct o2_error *error)
{
	struct setting *setting;

	if (settings->count == MAX_SETTINGS)
		return explain(error, -EINVAL, "more than %d settings; use a file", MAX_SETTINGS);
	setting = &settings->at[settings->count++];
	snprintf(setting->name, sizeof(setting->name), "%.*s", length, name);
	setting->value = value;
	return 0;
}

/* A setting is only noted here, since it must override a file that a later word may name. */
static int
note_option(const struct flag *flag, const char *text, void *settings, struct o2_error *error)
{
	return add_setting(settings, flag->name, (int)strlen(flag->name), text, error);
}

static int
note_assignment(const struct flag *flag __rte_unused, const char *text, void *settings,
                struct o2_error *error)
{
	const char *equals = strchr(text, '=');

	if (equals == NULL)
		return explain(error, -EINVAL, "'%s' is not NAME=VALUE", text);
	return add_setting(settings, text, (int)(equals - text), equals + 1, error);
}

static int
note_nid(const struct flag *flag, const char *text, void *settings, struct o2_error *error)
{
	struct options *options = RTE_PTR_SUB(settings, flag->offset);
	struct o2_nid_list *list;

	if (o2_nid_list_resolve(text, &list, error) != 0)
		return -EINVAL;
	options->nid = o2_nid_list_at(list, 0);
	o2_nid_list_free(list);
	return note_option(flag, text, settings, error);
}

static int
note_file(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	struct files *files = value;

	if (files->count == MAX_FILES)
		return explain(error, -EINVAL, "more than %d files", MAX_FILES);
	return parse_text(flag, text, (void *)&files->paths[files->count++], error);
}

static int
parse_seconds(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	if (parse_real(flag, text, value, error) == 0)
		return 0;
	return explain(error, -EINVAL, "'%s' is not a number of seconds in %g..%g", text,
	               flag->least, flag->most);
}

static int
parse_count(const struct flag *flag, const char *text, void *value, struct o2_error *error)
{
	if (parse_whole(flag, text, value, error) == 0)
		return 0;
	return explain(error, -EINVAL, "'%s' is not a whole number in 1..%d", text, INT_MAX);
}

#define AT(member) offsetof(struct options, member)

static const struct flag flags[] = {
	{"nid", "NID[,NID...]", note_nid, AT(settings),
         "This node, which by default is found from the host; or the node to read.",
         .groups = GROUP_CONFIGURES | GROUP_READS},
	{"driver", "D", note_option, AT(settings), "auto (the default), shm, verbs or mlx5.",
         .groups = GROUP_CONFIGURES},
	{"config", "FILE", note_file, AT(files), "Take options from this file. It may be repeated.",
         .groups = GROUP_FILE},
	{"set", "NAME=VALUE", note_assignment, AT(settings),
         "Set an option; see 'o2ctl config options'.", .groups = GROUP_CONFIGURES},
	{"count", "N", parse_count, AT(count), "Pings to time (3), or screens to show (no limit).",
         1, INT_MAX, .groups = GROUP_PING | GROUP_TOP},
	{"timeout", "SECONDS", parse_seconds, AT(seconds), "How long to wait for each answer (5).",
         0.01, 86400, .groups = GROUP_PING},
	{"interval", "SECONDS", parse_seconds, AT(seconds), "The time between screens (1).", 0.01,
         86400, .groups = GROUP_TOP},
	{"pid", "PID", parse_count, AT(pid), "Read this process alone.", 1, INT_MAX,
         .groups = GROUP_READS},
	{"socket", "PATH", parse_text, AT(socket), "Read the process at this telemetry socket.",
         .groups = GROUP_READS},
	{"prometheus", NULL, parse_switch, AT(prometheus), "Print Prometheus's text format.",
         .groups = GROUP_STATS},
	{"json", NULL, parse_switch, AT(json), "Print JSON.", .groups = GROUP_ALL},
	{"version", NULL, parse_switch, AT(version), "Print the version.", .groups = 0},
	{"help", NULL, parse_switch, AT(help), "Print this; after a command, what applies to it.",
         .groups = GROUP_ALL, .letter = 'h'},
};

static const struct flag_table flag_table = {flags, RTE_DIM(flags), NULL};

static const struct command {
	const char *name;     /* one word or two */
	const char *operands; /* for the help */
	int least_operands;
	int most_operands;
	unsigned int groups;
	int (*run)(const struct options *options);
	const char *help;
} commands[] = {
	{"ping", "NID...", 1, INT_MAX, GROUP_CONFIGURES | GROUP_FILE | GROUP_PING, command_ping,
         "Ping kernel or o2pmd nodes. It needs no root."},
	{"net show", "", 0, 0, GROUP_READS, command_net_show, "Show the NIs of running processes."},
	{"peer show", "[NID]", 0, 1, GROUP_READS, command_peer_show,
         "Show their peers, and why one is down or has a reduced depth."},
	{"service show", "", 0, 0, GROUP_READS, command_service_show,
         "Show their calls: counters and latency for each service."},
	{"routing show", "", 0, 0, GROUP_READS, command_routing_show,
         "Show a router's pools, as lnetctl does, and its flows and drops."},
	{"stats", "", 0, 0, GROUP_READS | GROUP_STATS, command_stats, "Show their counters."},
	{"top", "", 0, 0, GROUP_READS | GROUP_TOP, command_top,
         "Show their rates and peers, live."},
	{"config check", "FILE...", 1, INT_MAX, GROUP_CONFIGURES, command_config_check,
         "Check files, and print the settings that result."},
	{"config options", "", 0, 0, 0, command_config_options,
         "List every option, with its range and default."},
	{"doctor", "", 0, 0, GROUP_CONFIGURES | GROUP_FILE, command_doctor,
         "Check this host, and say how to mend it."},
};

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
		for (size_t i = 0; i < RTE_DIM(commands); i++)
			print_help_text(
				out,
				fprintf(out, "  %s %s", commands[i].name, commands[i].operands),
				commands[i].help);
	}
	fputs("\nOptions:\n", out);
	flags_print(out, &flag_table, command != NULL ? command->groups | GROUP_ALL : 0);
	if (command == NULL)
		fputs("\nExamples:\n"
		      "  o2ctl ping 192.0.2.1@o2ib\n"
		      "  o2ctl peer show --nid 192.0.2.2@o2ib\n"
		      "  lnetctl export --backup | o2ctl config check /dev/stdin\n",
		      out);
	fputs("\nExit status: 0, all is well; 1, a failure; 2, bad usage or configuration.\n", out);
}

/* Takes the command's one or two words from the operands. */
static const struct command *
take_command(struct options *options)
{
	for (size_t i = 0; options->operand_count > 0 && i < RTE_DIM(commands); i++) {
		const char *name = commands[i].name;
		size_t length = strcspn(name, " ");
		int words = name[length] == '\0' ? 1 : 2;

		if (options->operand_count < words || strlen(options->operands[0]) != length ||
		    strncmp(options->operands[0], name, length) != 0 ||
		    (words == 2 && strcmp(options->operands[1], name + length + 1) != 0))
			continue;
		options->operands += words;
		options->operand_count -= words;
		return &commands[i];
	}
	return NULL;
}

/* given says, for each row of the flags, whether the command line has it. */
static int
dispatch(struct options *options, const bool *given)
{
	const struct command *command = take_command(options);

	if (options->help) {
		print_help(stdout, command);
		return EXIT_OK;
	}
	if (options->version) {
		printf("o2ctl %s\n", o2_version_text());
		return EXIT_OK;
	}
	if (command == NULL) {
		if (options->operand_count > 0)
			say("unknown command \"%s%s%s\"", options->operands[0],
			    options->operand_count > 1 ? " " : "",
			    options->operand_count > 1 ? options->operands[1] : "");
		print_help(stderr, NULL);
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < RTE_DIM(flags); i++)
		if (given[i] && (flags[i].groups & (command->groups | GROUP_ALL)) == 0)
			return complain(EXIT_USAGE, "%s takes no --%s", command->name,
			                flags[i].name);
	if (options->operand_count < command->least_operands ||
	    options->operand_count > command->most_operands)
		return complain(EXIT_USAGE, "usage: o2ctl %s [options] %s", command->name,
		                command->operands);
	if (options->json && options->prometheus)
		return complain(EXIT_USAGE, "choose one of --json and --prometheus");
	return command->run(options);
}

int
main(int argc, char **argv)
{
	struct options options = {0};
	struct command_line line = {0};
	struct o2_error error;
	int status;

	if (flags_parse(&flag_table, argc, argv, &options, &line, &error) != 0)
		return complain(EXIT_USAGE, "%s", error.text);
	options.operands = line.operands;
	options.operand_count = line.operand_count;
	status = dispatch(&options, line.given);
	if (fflush(stdout) != 0 || ferror(stdout))
		return complain(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
	return status;
}
