/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. One table drives parsing, --help and the prompt's "set". */
#ifndef TESTPMD_OPTIONS_H
#define TESTPMD_OPTIONS_H

#include <stdio.h>

#include <o2pmd.h>

#include "node.h"
#include "pattern.h"
#include "process.h"
#include "spec.h"
#include "text.h"

#define MAX_SIZES 64
#define MAX_NODES 16384
#define DEFAULT_SECONDS 2
#define DEFAULT_WAIT 5
#define DEFAULT_CLUSTER_WAIT 60

struct sizes {
	uint32_t count;
	uint32_t at[MAX_SIZES];
};

/* A negative number, or UNLIMITED, stands for an option that was not given. */
struct options {
	struct o2_conf *conf;
	struct nids peers;
	uint32_t op;      /* enum op */
	uint32_t pattern; /* enum pattern */
	uint32_t submit;  /* 1 for the ring. */
	struct sizes sizes;
	struct mix mix;
	uint64_t count, window, burst, rank;
	double duration, warmup, rate, throttle, wait, min_rate, max_p99;
	bool latency, verify, json, interactive, help, version;
	const char *hosts, *report, *commands;
	struct nids ranks; /* In a cluster, each rank's NID. */
	int argc;          /* The application's part of the command line. */
	char **argv;
};

struct option_row;

typedef int option_parser(const struct option_row *row, const char *text, void *value,
                          struct o2_error *error);

struct option_row {
	const char *name;     /* NULL for a heading. */
	const char *argument; /* NULL for a flag. For a choice, the names. */
	const char *help;
	option_parser *parse;
	size_t offset; /* Of the value in struct options. */
	double least, most;
	bool per_run; /* The prompt can change it. */
};

/* values.c */
option_parser parse_flag, parse_choice, parse_whole, parse_real, parse_text, parse_sizes, parse_mix,
	parse_nids, parse_port_option, parse_setting, parse_config;

/* One of the names in "a|b|c". */
struct text choice_name(const char *names, unsigned int index);

/* Parse a list of NIDs and ranges, none of them twice. It replaces what nids held. */
int nids_parse(struct nids *nids, const char *text, struct o2_error *error);

/* options.c */

/* The row at index, or NULL past the last. */
const struct option_row *options_row(unsigned int index);

/* argv[0] is skipped. The options need options_free() even after a failure. */
int options_parse(struct options *options, int argc, char **argv, struct o2_error *error);

void options_free(struct options *options);

/* Change an option between runs. */
int options_set(struct options *options, const char *name, const char *text,
                struct o2_error *error);

/* help.c */
void options_help(FILE *out);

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
