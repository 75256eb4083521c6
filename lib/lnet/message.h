/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The record of a received message, for portals and selftest, which take messages one at a time.
 *
 * Only the message's home, the queue that received it, can settle it. Only its owner, the queue
 * that its portal names, may touch what it matches. Where those differ, the record travels between
 * them:
 *
 *   home ── MATCH ──▶ owner ── DROP ──▶ home
 *                           └─ ACCEPT ─▶ home ── FINISH ──▶ owner ── FREE ──▶ home
 */
#ifndef O2_LNET_MESSAGE_H
#define O2_LNET_MESSAGE_H

#include <errno.h>

#include "op.h"

enum lnet_step {
	LNET_STEP_MATCH,  /* the owner is to find what the message matches */
	LNET_STEP_DROP,   /* the home is to drop it, and free the record */
	LNET_STEP_ACCEPT, /* the home is to move its data */
	LNET_STEP_FINISH, /* the owner is to learn the outcome */
	LNET_STEP_FREE,   /* the home is to free the record */
};

typedef void lnet_msg_fn(struct o2_lnet_queue *lq, struct lnet_msg *msg);

/* A portal event that awaits collection: a message's, or else the unlinking of an idle entry. */
struct lnet_pending_event {
	STAILQ_ENTRY(lnet_pending_event) link;
	struct lnet_msg *msg;
	bool last;
};

struct lnet_msg {
	TAILQ_ENTRY(lnet_msg) link;
	struct o2_lnet_queue *home;
	struct o2_lnet_queue *owner;
	struct o2_queue *queue; /* the port's queue that handed it out */
	o2_nid_t local;         /* that port's NID */
	enum lnet_step step;
	bool identified; /* the node has already pinged its source on its behalf */
	struct o2_rx rx;
	struct lnet_op accept;
	lnet_msg_fn *finish;
	void *context; /* this and the rest are for whoever serves its portal */
	uint32_t offset;
	struct lnet_pending_event event;
};

/* After a failure too, the caller ends with lnet_msgs_fini(). */
bool lnet_msgs_init(struct o2_lnet_queue *lq);
void lnet_msgs_fini(struct o2_lnet_queue *lq);

/* Give a portal's messages to a match function. Returns 0, -EINVAL or -EEXIST. */
static inline int
lnet_portal_open(struct o2_lnet *lnet, unsigned int portal, const struct lnet_portal *server)
{
	if (portal >= O2_PORTALS)
		return -EINVAL;
	if (lnet_portal_is_open(lnet, portal))
		return -EEXIST;
	lnet->portals[portal] = *server;
	lnet->open_portals |= UINT64_C(1) << portal;
	return 0;
}

/* Make a record of a message that arrived on that NI, and send it to its owner. */
void lnet_msg_take(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_rx *rx);

/* Call the match function of the message's portal, on its owner. */
void lnet_msg_match(struct lnet_msg *msg);

/* The owner either drops a message, or accepts it and later, from finish on, frees it. */
void lnet_msg_drop(struct lnet_msg *msg);
/* finish may run before this returns. It finds the outcome in accept.args. */
void lnet_msg_accept(struct lnet_msg *msg, void *buf, uint32_t length, struct o2_mem *mem,
                     lnet_msg_fn *finish);
void lnet_msg_free(struct lnet_msg *msg);

/* Take the records that other queues have sent, and send ours. Each returns how many. */
unsigned int lnet_read_inbox(struct o2_lnet_queue *lq);
unsigned int lnet_flush_outbox(struct o2_lnet_queue *lq);

#endif /* O2_LNET_MESSAGE_H */
