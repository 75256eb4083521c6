/* SPDX-License-Identifier: BSD-3-Clause */
/* Pings and pushes. Whoever asked for a ping, its answer updates the table of peers. */
#ifndef O2_LNET_PING_H
#define O2_LNET_PING_H

#include "message.h"

struct lnet_ping {
	struct lnet_op op; /* op.args has the status and the fault */
	struct o2_lnet_queue *lq;
	struct lnet_pair pair;
	uint64_t started;
	/* Runs without the lock. info is NULL unless a ping was answered. */
	void (*ended)(struct lnet_ping *ping, int status, const struct o2_ping_info *info);

	/* For the application's pings. */
	o2_ping_fn *done;
	void *arg;

	/* For upkeep. */
	void (*upkeep_ended)(struct lnet_ping *ping, int status, const struct o2_ping_info *info);
	o2_nid_t subject;  /* the NID whose record started it */
	uint32_t sequence; /* of the ping data that a push carries */

	/* For a ping that asks who sent a message. */
	LIST_ENTRY(lnet_ping) link;
	struct lnet_msgs held;
	struct lnet_timer patience; /* when it expires, the held messages wait no longer */

	/* Small enough to travel as IMMEDIATE: a kernel loses the end of a short GET_REQ. */
	uint8_t data[O2_PING_SIZE];
};

/* Ping over that very pair, for the sake of the message alone. Queue's thread. */
void lnet_ping_over(struct o2_lnet_queue *lq, const struct lnet_pair *pair, uint32_t timeout_ms);

bool lnet_pings_init(struct o2_lnet_queue *lq);

/*
 * With the lock held, on the main queue: start a ping for upkeep. ended runs with the lock held,
 * unless the node is stopping. Returns NULL if too many are in flight; try again after
 * LNET_PING_BUSY.
 */
struct lnet_ping *lnet_upkeep_ping(struct o2_lnet *lnet, const struct lnet_pair *pair,
                                   uint64_t timeout,
                                   void (*ended)(struct lnet_ping *ping, int status,
                                                 const struct o2_ping_info *info));
#define LNET_PING_BUSY (20 * MILLISECOND)

/* Turn a ping that was just started for upkeep into a push of the node's ping data. */
void lnet_ping_make_push(struct lnet_ping *ping);

/* A peer has pushed its ping data to that NI: take it in, and settle the message. */
void lnet_take_push(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_rx *rx);

/* Ping the source of a message, unless its NIDs are known. LNET_EVENT_PEER_JOINED may follow. */
void lnet_identify_source(struct lnet_msg *msg);

/*
 * A message matched nothing, but might under another NID of its source. Returns true if the message
 * is now held for a ping of that source, after which it is matched again.
 */
bool lnet_hold_for_source(struct lnet_msg *msg);

#endif /* O2_LNET_PING_H */
