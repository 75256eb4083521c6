/* SPDX-License-Identifier: BSD-3-Clause */
/* The result for one size, over all nodes and rounds. All output is made from its JSON form. */
#ifndef TESTPMD_RESULT_H
#define TESTPMD_RESULT_H

#include "team.h"

/* The members' replies, summed so far. */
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
                 const json_t *targets, const json_t *reply);

/* Make the "result" event. The run has failed unless its "errors" is empty. */
json_t *result_of_run(struct outcome *outcome, const struct team *team, const struct spec *spec,
                      const struct options *options);

/* Make the "result" event for what these nodes have done for others. */
json_t *result_of_serving(struct node *nodes, uint32_t count);

#endif /* TESTPMD_RESULT_H */
