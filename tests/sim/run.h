/* SPDX-License-Identifier: BSD-3-Clause */
/* One seeded run: a cast of nodes, a stretch of traffic and faults, then healing and proof. */
#ifndef O2_SIM_RUN_H
#define O2_SIM_RUN_H

#include "kernel.h"

#define RUN_MAX_HOSTS 6

struct run {
	struct world *world;
	struct sim_clock *clock;
	bool calm; /* nothing happens that excuses a failed or lost message */
	unsigned int hosts;
	unsigned int ports;                /* the first hosts run ports, the rest kernels */
	struct node *nodes[RUN_MAX_HOSTS]; /* each host's latest */
};

struct run_result {
	uint64_t digest;
	uint64_t steps;
	uint32_t messages;
	uint32_t failed;
};

#define PICK(clock, ...)                              \
	((const uint64_t[]){__VA_ARGS__}[sim_between( \
		clock, 0, RTE_DIM(((const uint64_t[]){__VA_ARGS__})) - 1)])

/* run.c. With a trace, the library logs to it too. */
struct run_result run_seed(uint64_t seed, FILE *trace,
                           void (*fail)(struct sim_clock *, const char *));

/* cast.c */
void cast_run(struct run *run);
/* Start a host's next life, with tunables of its own. */
void cast_node(struct run *run, unsigned int host, o2_nid_t nid);

/* faults.c */
void faults_strike(struct run *run);
void faults_heal(struct run *run);

/* scale.c: prints JSON. */
void scale_report(unsigned int peers);

#endif /* O2_SIM_RUN_H */
