/* SPDX-License-Identifier: BSD-3-Clause */
/* This process as a node: its port, the LNet layer on it, and a worker for each queue. */
#ifndef TESTPMD_NODE_H
#define TESTPMD_NODE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <o2_lnet.h>
#include <o2_selftest.h>
#include <o2pmd.h>

#include "common/values.h"
#include "mail.h"
#include "worker.h"

struct node {
	struct o2_port *port;
	const struct o2_port_info *info; /* As it opened: the device may have changed since. */
	struct o2_lnet *lnet;
	struct o2_selftest *selftest;
	struct worker **workers; /* By queue index. */
	uint32_t worker_count;
	uint32_t timeout; /* The port's options of these names. */
	uint32_t ntx;
	bool spin;
	bool ordered;                        /* It keeps one connection to a peer. */
	double throttle;                     /* The most messages a second that it sends, or 0. */
	_Atomic(const struct nids *) wanted; /* The peers that it has not finished with, or NULL. */
	struct mail mail;
};

int node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error);

/* Also after a failed node_open(). */
void node_close(struct node *node);

/* Drive the port on EAL's lcores, this one among them, until it has stopped. See lcores.c. */
void node_drive(struct node *node);

/* The worker that gets this node's messages. */
struct worker *node_worker(const struct node *node, o2_nid_t nid);

/* The gateway to a node, or 0. */
o2_nid_t node_via(const struct node *node, o2_nid_t nid);

/* Read the record of the node, or of its gateway. False if there is none. */
bool node_next_hop(const struct node *node, o2_nid_t nid, struct o2_peer_info *info);

bool node_wants(const struct node *node, o2_nid_t nid);

/* The rest is for threads that are not lcores. */

/* What the node has done for others, selftest included. */
void node_served(struct node *node, struct served *served);

/* Go on serving until no connected o2-testpmd has traffic left for us, or a signal comes. */
void node_linger(struct node *node);

#endif /* TESTPMD_NODE_H */
