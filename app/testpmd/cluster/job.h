/* SPDX-License-Identifier: BSD-3-Clause */
/* A job is one node's part in one round: a flow to each target. These calls wait for the lcores, so
 * an lcore must not make them. */
#ifndef TESTPMD_JOB_H
#define TESTPMD_JOB_H

#include <jansson.h>

#include "engines/flow.h"

struct job {
	struct node *node;
	struct spec spec;
	struct flow **flows;
	uint32_t count;
	struct o2_mem *mem; /* The flows' buffers. A run keeps those of its warm-up. */
};

/* Reach the targets and get ready to send. The job must be empty. */
int job_prepare(struct job *job, const struct spec *spec, const struct nids *targets,
                struct o2_error *error);

void job_go(struct job *job);
void job_stop(struct job *job);

/* Sum the flows' counts, and return the state of the flow that is furthest behind. */
enum flow_state job_status(struct job *job, struct tally *tally);

/* Put the latencies so far in a reply to "status", with the counts of the same moment. */
void job_add_latency(struct job *job, json_t *status);

/* Describe a job that is done, and empty it. */
json_t *job_collect(struct job *job);

/* Stop the job, wait for it, and empty it. */
void job_abandon(struct job *job);

#endif /* TESTPMD_JOB_H */
