/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An agent carries out the orders of a run's leader. The leader has an agent for its own part.
 * Every node has another, on a thread of its own, for the orders that come from other nodes.
 *
 * An order is {"do": VERB}. Any reply may have "error" in place of what is listed.
 *   prepare (with "spec" and "targets"), go, stop, status   ->  "state" and the counts so far
 *   status with "latency": true   ->  also "latency", the histogram so far
 *   collect   ->  the result of the round, and "host"
 *   dismiss   ->  nothing; a rank of a cluster then exits
 */
#ifndef TESTPMD_AGENT_H
#define TESTPMD_AGENT_H

#include <stdatomic.h>

#include "job.h"
#include "mail.h"

/* A leader that is silent for this long is taken to be dead. */
#define AGENT_LEASE_SECONDS 30

struct agent {
	struct job job;
	struct mail *mail;
	o2_nid_t leader;           /* The sender of the latest order. */
	_Atomic uint64_t heard_at; /* The time of the latest order; 0 before the first. */
	atomic_bool dismissed;     /* The leader has finished with this rank. */
	atomic_bool ending;        /* agent_end() has been called. */
	pthread_t thread;
};

/* Carry out one order, and return the reply. */
json_t *agent_obey(struct agent *agent, json_t *order);

/* Obey what comes by mail, on a thread of the agent's own, until agent_end(). */
void agent_start(struct agent *agent, struct node *node, struct mail *mail);
void agent_end(struct agent *agent);

#endif /* TESTPMD_AGENT_H */
