/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. One table drives parsing, --help and the prompt's "set". */
#ifndef TESTPMD_OPTIONS_H
#define TESTPMD_OPTIONS_H

#include <stdio.h>

#include <o2pmd.h>

#include "common/json.h"
#include "common/program.h"
#include "common/text.h"
#include "node.h"
#include "pattern.h"
#include "spec.h"

#define MAX_SIZES 64
#define DEFAULT_SECONDS 2
#define DEFAULT_WAIT 5
#define DEFAULT_CLUSTER_WAIT 60

struct sizes {
	uint32_t count;
	uint32_t at[MAX_SIZES];
};

/* A negative number, or UNLIMITED, stands for an option that was not given. */
struct options {
	struct node_options node;
	struct nids peers;
	uint32_t op;      /* enum op */
	uint32_t pattern; /* enum pattern */
	uint32_t submit;  /* 1 for the ring. */
	struct sizes sizes;
	struct mix mix;
	uint64_t count, window, burst, rank;
	double duration, warmup, rate, throttle, wait, min_rate, max_p99;
	bool latency, verify, interactive;
	const char *hosts, *report, *commands;
	struct nids ranks; /* In a cluster, each rank's NID. */
};

/* The group of the flags that the prompt can change between runs. */
#define PER_RUN 1

extern const struct flag option_flags[];
extern const unsigned int option_flag_count;

/* Change an option between runs. */
int options_set(struct options *options, const char *name, const char *text,
                struct o2_error *error);

/* ranks.c: with --hosts, find this process's rank, and take its NID from the list. */
int ranks_resolve(struct options *options, struct o2_error *error);

/* plan.c: what the options amount to. */

/* Check the options against each other, for a run from that node. */
int plan_check(const struct options *options, o2_nid_t self, struct o2_error *error);

bool plan_takes_commands(const struct options *options);
bool plan_only_serves(const struct options *options);
enum pattern plan_pattern(const struct options *options);
double plan_wait(const struct options *options);

/* The spec for each result in turn. False past the last. */
bool plan_spec(const struct options *options, uint32_t index, struct spec *spec);

#endif /* TESTPMD_OPTIONS_H */
