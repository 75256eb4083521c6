/* SPDX-License-Identifier: BSD-3-Clause */
/* This process as an LNet node: its port, the layers on that port, and the port's settings. */
#ifndef TESTPMD_NODE_H
#define TESTPMD_NODE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <o2_lnet.h>
#include <o2_selftest.h>
#include <o2pmd.h>

#include "common/values.h"

struct node {
	struct o2_port *port;
	const struct o2_port_info *info; /* From when the port opened; its device may change. */
	struct o2_lnet *lnet;
	struct o2_selftest *selftest;
	struct worker **workers; /* One for each queue, by index. workers_create() makes them. */
	uint32_t worker_count;
	uint32_t timeout; /* These three are the port's options of the same names. */
	uint32_t ntx;
	bool spin;
	bool ordered; /* The node keeps one connection to a peer, so small messages keep order. */
	double throttle; /* The most messages a second that the node sends, or 0. */
	_Atomic(const struct nids *) wanted; /* The peers that it still has traffic for, or NULL. */
};

int node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error);

/* Close the port and free the layers. A failed node_open() needs this too. */
void node_close(struct node *node);

/* The queue on which the application receives the messages that reach a data queue. */
struct o2_queue *node_serving_queue(const struct node *node, unsigned int data_index);

/* The gateway to another node, or 0 if that node is on our network. */
o2_nid_t node_via(const struct node *node, o2_nid_t nid);

/* The peer that carries messages to another node: its gateway, or that node itself. */
o2_nid_t node_next_hop(const struct node *node, o2_nid_t nid);

/* Read the port's record of the next hop. Returns false if there is none. */
bool node_peer_info(const struct node *node, o2_nid_t nid, struct o2_peer_info *info);

/* Whether this node still has traffic for that one. */
bool node_wants(const struct node *node, o2_nid_t nid);

#endif /* TESTPMD_NODE_H */
