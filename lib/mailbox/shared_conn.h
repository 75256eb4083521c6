/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The part of a connection that the control step and its home queue share. The control step makes
 * and frees it. Each member is written before the notice that lets the other side read it.
 */
#ifndef O2_MAILBOX_SHARED_CONN_H
#define O2_MAILBOX_SHARED_CONN_H

#include <stdbool.h>
#include <stdint.h>

#include "fabric/fabric.h"
#include "mailbox.h"

/*
 * A tag names a connection in completions. Its low bits index the queue's table. Its high bits
 * count the reuses of that index, so that a stale completion matches nothing.
 */
#define CONN_TAG_INDEX_BITS 20
#define CONN_TAG_INDEX(tag) ((tag) & ((1U << CONN_TAG_INDEX_BITS) - 1))

/* What the two ends agreed in the handshake. */
struct conn_terms {
	uint64_t incarnation; /* the peer's */
	uint16_t depth;       /* the credits that each side starts with */
	uint16_t max_frags;   /* the most fragments that a sink may have */
	uint16_t pack_max;    /* the longest pack; 0 without packing */
	uint16_t inline_max;  /* the longest payload in one */
	bool routed_packs;    /* packs may name other ends than the connection's */
	bool o2pmd;           /* the peer is an o2pmd node, and not a kernel */
};

struct shared_conn {
	/* Fixed before NOTICE_ATTACH. */
	o2_nid_t nid;
	struct fab_qp *qp;
	uint32_t tag;
	uint16_t receives; /* how many receive buffers the QP has */
	bool passive;      /* the peer dialled, and we accepted */
	void *queue_space; /* zeroed memory for the queue's side of the connection */

	/* Fixed before NOTICE_ESTABLISH; on a passive connection, before NOTICE_ATTACH. */
	struct conn_terms terms;

	/* Set by the queue before NOTICE_RECLAIMED, if a descriptor failed with the connection. */
	bool failed_work;
};

/* The peer may send depth messages on credit, depth answers to our rendezvous, and two NOOPs. */
static inline uint16_t
conn_receive_count(uint16_t depth)
{
	return 2 * depth + 2;
}

#endif /* O2_MAILBOX_SHARED_CONN_H */
