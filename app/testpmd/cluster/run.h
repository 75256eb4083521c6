/* SPDX-License-Identifier: BSD-3-Clause */
/* Leading a run: each size in turn, through the rounds of the pattern. */
#ifndef TESTPMD_RUN_H
#define TESTPMD_RUN_H

#include <stdatomic.h>

#include "agent.h"
#include "report/output.h"

/* The leader keeps this from one run to the next. */
struct leader {
	struct agent agent;
	const struct options *options;
	struct output *output;
	atomic_bool stop;
	pthread_mutex_t lock;
	struct tally sent; /* What the members of all runs have sent. The lock guards it. */
};

void leader_init(struct leader *leader, struct mail *mail, const struct options *options,
                 struct output *output);

/* Run until the options are satisfied, leader->stop is set, or a signal comes. */
void leader_run(struct leader *leader);

struct tally leader_tally(struct leader *leader);

#endif /* TESTPMD_RUN_H */
