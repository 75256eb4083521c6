/* SPDX-License-Identifier: BSD-3-Clause */
/* An LNet node of this process: its ports, the services on them, and their settings. */
#ifndef TESTPMD_NODE_H
#define TESTPMD_NODE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <o2_rail.h>
#include <o2_rpc.h>
#include <o2_selftest.h>
#include <o2pmd.h>

#include "common/json.h"
#include "common/values.h"

struct node {
	struct o2_lnet *lnet;
	struct o2_port *port; /* The first port, which holds the descriptors and the memory. */
	struct o2_port *ports[O2_MAX_NIS]; /* One for each NID. */
	uint32_t port_count;
	const struct o2_port_info *info; /* The first port's, from when it opened. */
	struct o2_selftest *selftest;
	struct o2_rpc *rpc;
	struct worker **workers; /* One for each queue, by index. workers_create() makes them. */
	uint32_t worker_count;
	int64_t timeout; /* These two are the options of the same names. */
	int64_t ntx;
	bool control_lcore; /* The control steps have an lcore of their own. */
	bool multi_rail;    /* The node chooses among its NIDs and its peers' for each message. */
	bool ordered;    /* The node has one connection to a peer, so small messages keep order. */
	double throttle; /* The most messages a second that the node sends, or 0. */
	_Atomic(const struct nids *) wanted; /* The peers that it still has traffic for, or NULL. */
};

/* The caller has set control_lcore. */
int node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error);

/* Close the ports and free the services. A failed node_open() needs this too. */
void node_close(struct node *node);

/* The port's queue that has this index, as o2_queue_index() counts. */
struct o2_queue *port_queue_at(const struct o2_port *port, unsigned int index);

/* The index of the queue on which the application receives what reaches a data queue. */
unsigned int node_serving_index(const struct node *node, unsigned int data_index);

/* The gateway to another node, or 0 if that node is on one of our networks. */
o2_nid_t node_via(const struct node *node, o2_nid_t nid);

/* The peer that carries messages to another node: its gateway, or that node itself. */
o2_nid_t node_next_hop(const struct node *node, o2_nid_t nid);

/* Read a port's record of the next hop, preferring one that is up. Returns false if none has one.
 */
bool node_peer_info(const struct node *node, o2_nid_t nid, struct o2_peer_info *info);

/* Delete the next hop on every port, which fails whatever is in flight to it. */
void node_delete_peer(const struct node *node, o2_nid_t nid);

/* Whether two NIDs belong to one node, as far as this node knows. */
bool node_same_peer(const struct node *node, o2_nid_t a, o2_nid_t b);

/* Whether this node still has traffic for that one. */
bool node_wants(const struct node *node, o2_nid_t nid);

/* Add the counters of all the node's ports to a JSON object. Returns the object. */
json_t *node_add_counters(const struct node *node, json_t *counters);

#endif /* TESTPMD_NODE_H */
