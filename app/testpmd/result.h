/* SPDX-License-Identifier: BSD-3-Clause */
/* What one size came to, over all nodes and rounds. Everything shown is read from its JSON form. */
#ifndef TESTPMD_RESULT_H
#define TESTPMD_RESULT_H

#include "team.h"

struct outcome {
	struct tally tally;
	double seconds;
	uint32_t queue_depth;
	json_t *pairs;  /* An object for each sender and target. */
	json_t *errors; /* A sentence for each thing that went wrong. */
	struct histogram latency;
};

struct outcome *outcome_create(void);
void outcome_free(struct outcome *outcome);

/* Add a member's reply to "collect". targets holds the index of each node that it sent to. */
void outcome_add(struct outcome *outcome, const struct team *team, uint32_t from,
                 const json_t *targets);

/* The "result" event. It has failed unless its "errors" is empty. */
json_t *result_of_run(struct outcome *outcome, const struct team *team, const struct spec *spec,
                      const struct options *options);

json_t *result_of_serving(struct node *node);

/* outliers.c: add "hosts", "outliers", "slow_pairs" and "failed_nodes" to a result. */
void outliers_find(json_t *result, const struct team *team);

#endif /* TESTPMD_RESULT_H */
