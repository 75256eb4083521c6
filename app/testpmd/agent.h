/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carrying out the orders of a run's leader. The leader has an agent for its own part, and every
 * node has one, with a thread, for the orders that come by mail.
 *
 * An order is {"do": VERB}. Any reply may have "error" in place of what is listed.
 *   prepare (with "spec" and "targets"), go, stop, status   ->  "state" and the counts so far
 *   collect   ->  the result of the round, and "host"
 *   dismiss   ->  nothing; a rank of a cluster then exits
 */
#ifndef TESTPMD_AGENT_H
#define TESTPMD_AGENT_H

#include <stdatomic.h>

#include "job.h"

/* A leader that is silent for this long is taken to be dead. */
#define AGENT_LEASE_SECONDS 30

struct agent {
	struct job job;
	o2_nid_t leader;
	_Atomic uint64_t heard_at; /* The time of the latest order; 0 before the first. */
	atomic_bool dismissed;
	atomic_bool ending;
	pthread_t thread;
};

/* Returns the reply. */
json_t *agent_obey(struct agent *agent, json_t *order);

/* Obey what comes by mail, on a thread of the agent's own, until agent_end(). */
void agent_start(struct agent *agent, struct node *node);
void agent_end(struct agent *agent);

/* The host's name, device, link rate, and those of its error counters that are not 0. */
json_t *host_describe(const struct node *node);

#endif /* TESTPMD_AGENT_H */
