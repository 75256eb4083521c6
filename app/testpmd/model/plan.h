/* SPDX-License-Identifier: BSD-3-Clause */
/* What the user asked for, and the traffic that it amounts to once defaults are filled in. */
#ifndef TESTPMD_PLAN_H
#define TESTPMD_PLAN_H

#include <o2_hosts.h>

#include "common/program.h"
#include "pattern.h"
#include "spec.h"

#define MAX_SIZES 64
#define DEFAULT_SECONDS 2
#define DEFAULT_INTERVAL 10
#define DEFAULT_TOLERANCE 10
#define DEFAULT_WAIT 5
#define DEFAULT_CLUSTER_WAIT 60

#define SUBMIT_NAMES "in-place|direct|ring"

enum submit {
	SUBMIT_IN_PLACE,
	SUBMIT_DIRECT,
	SUBMIT_RING,
};

struct sizes {
	uint32_t count;
	uint32_t at[MAX_SIZES];
};

/*
 * The command line. Each member has its flag's name, and cli/options.c describes it. A negative
 * number, or UNLIMITED, means that the flag was not given.
 */
struct options {
	struct node_options node;
	struct nids peers;
	uint32_t op;      /* enum op */
	uint32_t pattern; /* enum pattern */
	uint32_t submit;  /* enum submit */
	struct sizes sizes;
	struct mix mix;
	uint64_t count, window, burst, rank, ports, working_set;
	double duration, warmup, rate, throttle, wait, min_rate, min_gbps, max_p99, interval,
		tolerance;
	bool latency, verify, portals, interleave, interactive;
	const char *hosts, *report, *commands, *load, *compare;
	struct nids ranks;          /* In a cluster, the NID of each rank, from --hosts. */
	struct o2_hosts *host_list; /* The same, with the names. */
	json_t *baseline;           /* The results in the file that --compare names. */
	json_t *command;            /* The words of the whole command line. */
};

/* Check the options against each other, for a run that this node leads. */
int plan_check(const struct options *options, struct o2_error *error);

/* Whether runs are started by commands, from the prompt or from a file. */
bool plan_takes_commands(const struct options *options);

/* Whether this node leads no run, and is not a rank of a cluster. */
bool plan_only_serves(const struct options *options);

enum pattern plan_pattern(const struct options *options);

/* How many seconds a peer may take to appear. */
double plan_wait(const struct options *options);

/* The seconds between the rows that a run prints as it goes, or 0 for no rows. */
double plan_interval(const struct options *options);

/* Describe the traffic for the result at that index. Returns false past the last result. */
bool plan_spec(const struct options *options, uint32_t index, struct spec *spec);

#endif /* TESTPMD_PLAN_H */
