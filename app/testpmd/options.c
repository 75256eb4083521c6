/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of options, and the command line. */
#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct options, member)
#define HEADING(text)          \
	{                      \
		.help = (text) \
	}
#define NODE(name, argument, parse, member, help)                    \
	{                                                            \
		name, argument, help, parse, AT(member), 0, 0, false \
	}
#define RUN(name, argument, parse, member, help)                    \
	{                                                           \
		name, argument, help, parse, AT(member), 0, 0, true \
	}
#define RANGE(name, argument, parse, member, least, most, help)            \
	{                                                                  \
		name, argument, help, parse, AT(member), least, most, true \
	}

/* clang-format off */
static const struct option_row rows[] = {
	HEADING("This node"),
	NODE("nid", "NID", parse_port_option, conf,
	     "Its address, such as 192.0.2.1@o2ib. On shm that is only a name."),
	NODE("driver", "auto|shm|verbs|mlx5", parse_port_option, conf,
	     "auto, the default, takes the best for the NID's device, or shm if it has none."),
	NODE("config", "FILE", parse_config, conf, "Port options in YAML; lnetctl's output will do."),
	NODE("set", "NAME=VALUE", parse_setting, conf,
	     "A port option, from the list below. It overrides the file."),
	{"throttle", "RATE", "Never send more messages a second than this, whoever leads the run.",
	 parse_real, AT(throttle), MIN_RATE, MAX_RATE, false},

	HEADING("Traffic"),
	RUN("peer", "NID[,NID...]", parse_nids, peers,
	    "Send to these; ranges such as 192.0.2.[1-8]@o2ib work. Without it, serve until "
	    "--duration ends or a signal comes."),
	RUN("op", OP_NAMES, parse_choice, op,
	    "put by default. Kernel nodes answer ping, churn and the lnet_selftest RPCs, lst-*. churn "
	    "times one connection after another; in dial-race both ends dial at once."),
	RUN("size", "SIZE[,SIZE...]", parse_sizes, sizes,
	    "Payload sizes up to 1m, with one result each: 8,4k,1m, or 8-1m for every doubling. "
	    "8 by default; 4k for lst-read and lst-write."),
	RUN("mix", "SIZE:WEIGHT,...", parse_mix, mix,
	    "Several sizes in one result, such as 8:90,4k:9,1m:1."),
	RANGE("count", "N", parse_whole, count, 1, 1e18,
	      "Messages per size from each sender, shared among its peers."),
	RANGE("duration", "SECONDS", parse_real, duration, 0, MAX_SECONDS,
	      "Time per size. With no --count, " RTE_STR(DEFAULT_SECONDS) " by default. 0: no limit."),
	RANGE("warmup", "SECONDS", parse_real, warmup, 0, MAX_SECONDS,
	      "Traffic before each size that the result leaves out."),
	RUN("latency", NULL, parse_flag, latency,
	    "One message in flight; report half the round trip."),
	RUN("verify", NULL, parse_flag, verify,
	    "Check every byte. Without it, payloads above 4 KiB have only their ends checked. Lost, "
	    "repeated and reordered messages are always caught."),
	RANGE("rate", "RATE", parse_real, rate, 0, MAX_RATE,
	      "Offer this many messages a second from each sender, such as 50k, and time each from "
	      "when it was due. 0: as many as will go."),
	RUN("pattern", PATTERN_NAMES, parse_choice, pattern,
	    "Who sends to whom, among this node and its peers, which need only serve. pairs runs "
	    "disjoint pairs in each direction in turn. one-way by default; pairs in a cluster."),
	RANGE("burst", "N", parse_whole, burst, 1, MAX_BURST,
	      "Descriptors per call: 128, or as many as hold 32 KiB."),
	RANGE("window", "N", parse_whole, window, 0, MAX_WINDOW,
	      "Messages in flight to each peer. 0, the default, suits the size."),
	RUN("submit", "direct|ring", parse_choice, submit,
	    "Through o2_tx_burst(), the default, or the multi-producer ring."),
	RANGE("wait", "SECONDS", parse_real, wait, 0, MAX_SECONDS,
	      "How long a peer may take to appear: " RTE_STR(DEFAULT_WAIT) "; in a cluster, "
	      RTE_STR(DEFAULT_CLUSTER_WAIT) "."),

	HEADING("Clusters, under mpirun or srun"),
	NODE("hosts", "LIST|FILE", parse_text, hosts,
	     "Each rank's NID, in order. Rank 0 leads and reports. With --peer, all ranks send there."),
	{"rank", "N", "This process's rank, where no launcher says.",
	 parse_whole, AT(rank), 0, MAX_NODES - 1, false},

	HEADING("Results"),
	RANGE("min-rate", "RATE", parse_real, min_rate, 0, MAX_RATE,
	      "Fail if fewer messages a second are delivered."),
	RANGE("max-p99", "MICROSECONDS", parse_real, max_p99, 0, 1e12,
	      "Fail if the 99th percentile of latency is higher."),
	NODE("json", NULL, parse_flag, json, "JSON Lines, and nothing else, on standard output."),
	NODE("report", "FILE.html", parse_text, report, "Write the results as one page, with charts."),
	NODE("pcap", "FILE", parse_port_option, conf, "Record messages and handshakes, for tshark."),

	HEADING("Other"),
	NODE("interactive", NULL, parse_flag, interactive, "Also -i. Take commands at a prompt."),
	NODE("cmdline-file", "FILE", parse_text, commands,
	     "Take commands from a file; then exit, unless -i is given."),
	NODE("version", NULL, parse_flag, version, "Print the version."),
	NODE("help", NULL, parse_flag, help, "Also -h. Print this."),
};
/* clang-format on */

#define FIRST_ROW_CODE 256 /* getopt_long() returns this plus the row's index. */

const struct option_row *
options_row(unsigned int index)
{
	return index < RTE_DIM(rows) ? &rows[index] : NULL;
}

static int
apply(struct options *options, const struct option_row *row, const char *text,
      struct o2_error *error)
{
	struct o2_error cause;
	int ret = row->parse(row, text, RTE_PTR_ADD(options, row->offset), &cause);

	if (ret < 0)
		return explain(error, ret, "--%s: %s", row->name, cause.text);
	if (row->parse == parse_sizes)
		options->mix.count = 0;
	return 0;
}

int
options_set(struct options *options, const char *name, const char *text, struct o2_error *error)
{
	for (size_t i = 0; i < RTE_DIM(rows); i++) {
		if (!rows[i].per_run || strcmp(rows[i].name, name) != 0)
			continue;
		if (rows[i].offset != AT(count) || strcmp(text, "0") != 0)
			return apply(options, &rows[i], text, error);
		options->count = UNLIMITED;
		return 0;
	}
	return explain(error, -ENOENT, "'%s' cannot be set here", name);
}

static int
reject(int code, const char *argument, struct o2_error *error)
{
	if (code == ':')
		return explain(error, -EINVAL, "%s needs a value; see --help", argument);

	char letter[] = {'-', (char)optopt, '\0'};

	return explain(error, -EINVAL,
	               "unknown option '%s'; see --help. EAL's options go before '--'",
	               optopt > 0 && optopt < FIRST_ROW_CODE ? letter : argument);
}

/* Files go in a pass of their own, so that every other option overrides them. */
static int
parse_pass(struct options *options, const struct option *longs, bool files, struct o2_error *error)
{
	char **argv = options->argv;
	int code;

	optind = 0;
	while ((code = getopt_long(options->argc, argv, "+:hi", longs, NULL)) != -1) {
		if (code == 'h' || code == 'i') {
			*(code == 'h' ? &options->help : &options->interactive) = true;
			continue;
		}
		if (code < FIRST_ROW_CODE)
			return reject(code, argv[optind - 1], error);

		const struct option_row *row = &rows[code - FIRST_ROW_CODE];

		if ((row->parse == parse_config) == files &&
		    apply(options, row, row->argument != NULL ? optarg : "on", error) < 0)
			return error->code;
	}
	if (optind < options->argc)
		return explain(error, -EINVAL, "unexpected argument '%s'; see --help",
		               argv[optind]);
	return 0;
}

int
options_parse(struct options *options, int argc, char **argv, struct o2_error *error)
{
	struct option longs[RTE_DIM(rows) + 1] = {0}, *next = longs;

	*options = (struct options){
		.conf = o2_conf_create(),
		.pattern = PATTERN_UNSET,
		.count = UNLIMITED,
		.rank = UNLIMITED,
		.duration = -1,
		.wait = -1,
		.argc = argc,
		.argv = argv,
	};
	if (options->conf == NULL)
		return explain(error, -ENOMEM, "out of memory");
	for (size_t i = 0; i < RTE_DIM(rows); i++)
		if (rows[i].name != NULL)
			*next++ = (struct option){rows[i].name, rows[i].argument != NULL, NULL,
			                          FIRST_ROW_CODE + (int)i};

	int ret = parse_pass(options, longs, true, error);

	return ret < 0 ? ret : parse_pass(options, longs, false, error);
}

void
options_free(struct options *options)
{
	o2_conf_free(options->conf);
	free(options->peers.at);
	free(options->ranks.at);
}
