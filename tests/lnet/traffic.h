/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An application for simulated nodes, which sends with o2_lnet_tx_burst() and checks the
 * guarantees: each descriptor completes once, in time and as it was submitted; a message arrives at
 * most once and intact; an acknowledged one has arrived, and one that failed unsent never does.
 */
#ifndef O2_TESTS_LNET_TRAFFIC_H
#define O2_TESTS_LNET_TRAFFIC_H

#include "cluster.h"

#define TRAFFIC_PORTAL 9
#define TRAFFIC_MAX_SIZE 65536U
#define TRAFFIC_MAX_FLOWS 4
#define TRAFFIC_BUFFERS 128 /* for bulk, in each node */

/* Messages from one queue to one NID. The test sets the first part, at any time. */
struct flow {
	o2_nid_t to;
	uint64_t left;   /* messages still to send */
	uint32_t window; /* in flight at once; 0 means 1 */
	uint32_t size;
	uint32_t timeout_ms;
	uint8_t op;
	bool no_ack;
	unsigned int queue;

	uint32_t in_flight;
	uint64_t succeeded, failed;
	int last_error;
	uint64_t last_success;  /* when the latest message succeeded, or 0 */
	uint64_t longest_pause; /* between two that succeeded */
};

/* How many messages have arrived over one pair of NIDs. */
struct arrivals {
	o2_nid_t from, to;
	uint64_t count;
};

/* The application on one member. */
struct endpoint {
	struct member *member;
	struct o2_lnet *lnet;
	struct flow flows[TRAFFIC_MAX_FLOWS];
	unsigned int flow_count;
	struct arrivals arrivals[64];
	struct o2_mem *region; /* made when bulk first needs it */
	unsigned int free_count;
	uint8_t free_buffers[TRAFFIC_BUFFERS];
};

/* Forget every message. Call it before the first endpoint of a cluster. */
void traffic_reset(void);

/* member_open(), with the application on it. The endpoint lasts as long as the cluster. */
struct endpoint *endpoint_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count,
                               const char *options);

/* Start a flow like model. */
struct flow *flow_start(struct endpoint *endpoint, struct flow model);

static inline bool
flow_is_done(const struct flow *flow)
{
	return flow->left == 0 && flow->in_flight == 0;
}

/* The messages that have arrived at the endpoint from one NID to another; 0 stands for any. */
uint64_t arrived(const struct endpoint *endpoint, o2_nid_t from, o2_nid_t to);

/* The messages of this cluster that failed and had arrived all the same. */
uint64_t traffic_failed_but_delivered(void);

/* A node that forwards inline messages between its networks, and says in its ping data that it
 * does. */
struct member *gateway_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count,
                            const char *options);

/* Change what the gateway says, and push that. It goes on forwarding. */
void gateway_advertise(struct member *gateway, bool routing);

#endif /* O2_TESTS_LNET_TRAFFIC_H */
