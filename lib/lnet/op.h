/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An op is a send or an accept that the node or one of its services makes. It waits in a list until
 * there is a descriptor and the next hop has room, so submitting one cannot fail.
 */
#ifndef O2_LNET_OP_H
#define O2_LNET_OP_H

#include "lnet.h"

struct lnet_op {
	STAILQ_ENTRY(lnet_op) link;
	struct o2_tx args;      /* copied to the descriptor; gets its status, actual and fault */
	const struct o2_rx *rx; /* the message to accept, or NULL to send */
	struct o2_queue *queue; /* for an accept: the queue that handed the message out */
	o2_nid_t source; /* for a send: the NID to send from; 0 lets o2_lnet_tx_burst() choose */
	bool may_move;   /* if it fails unsent from that source, let the node choose after all */
	void (*done)(struct o2_lnet_queue *lq, struct lnet_op *op);
};

/* The op starts with the queue's next poll or lnet_flush_ops(). done runs once, later. */
static inline void
lnet_submit(struct o2_lnet_queue *lq, struct lnet_op *op)
{
	STAILQ_INSERT_TAIL(&lq->waiting, op, link);
}

/* Start the ops that wait, as far as there is room. Returns how many started. */
unsigned int lnet_flush_ops(struct o2_lnet_queue *lq);

/* Take back a descriptor whose tag is O2_LNET_TAG. */
void lnet_op_completed(struct o2_lnet_queue *lq, struct o2_tx *tx);

/* Set descriptors aside for every queue's ops. Takes none if the pool has too few. */
bool lnet_reserve_descriptors(struct o2_lnet *lnet);

#endif /* O2_LNET_OP_H */
