/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection as control hands it to a queue. Control makes and frees it; notices say whose turn
 * it is. doc/architecture.md has the sequence.
 */
#ifndef O2_MAILBOX_SHARED_CONN_H
#define O2_MAILBOX_SHARED_CONN_H

#include <stdbool.h>
#include <stdint.h>

#include "fabric/fabric.h"
#include "mailbox.h"

/* A tag is a generation above an index, so that a stale completion matches nothing. */
#define CONN_TAG_INDEX_BITS 20
#define CONN_TAG_INDEX(tag) ((tag) & ((1U << CONN_TAG_INDEX_BITS) - 1))

/* What the handshake settled. */
struct conn_terms {
	uint64_t incarnation; /* the peer's */
	uint16_t depth;
	uint16_t max_frags;
	uint16_t pack_max;   /* the longest pack; 0 without packing */
	uint16_t inline_max; /* the longest payload in one */
	bool routed_packs;   /* packs may name other ends than the connection's */
	bool o2pmd;
};

struct shared_conn {
	/* Fixed before NOTICE_ATTACH. */
	o2_nid_t nid;
	struct fab_qp *qp;
	uint32_t tag;
	uint16_t receives;
	bool passive;
	void *queue_space; /* zeroed memory for the queue's side of the connection */

	/* Fixed before NOTICE_ESTABLISH; on a passive link, before NOTICE_ATTACH. */
	struct conn_terms terms;

	/* Set by the queue before NOTICE_RECLAIMED, if a descriptor failed with the connection. */
	bool failed_work;
};

/* Credited messages, answers to our own rendezvous, and two NOOPs. */
static inline uint16_t
conn_receive_count(uint16_t depth)
{
	return 2 * depth + 2;
}

#endif /* O2_MAILBOX_SHARED_CONN_H */
