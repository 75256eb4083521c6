/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages in transit: the PUTs, ACKs, GETs and REPLYs for other nodes, which a queue hands to the
 * router while hooks.transit is set. Every function runs on the thread of the data queues it names.
 *
 * A struct o2_rx with the op OP_TRANSIT stands for a whole receive buffer: one message, or all the
 * messages of a routed pack, which have the same two ends. Its nid is their source, and its via the
 * previous hop, or 0 if that is the source. Its length is the sum of their payloads. Its data is
 * NULL only if the payload waits at the previous hop, where o2_rx_accept() fetches it. o2_rx_drop()
 * settles all its messages. Nothing here ever sends an ACK or a REPLY of its own.
 */
#ifndef O2_QUEUE_TRANSIT_H
#define O2_QUEUE_TRANSIT_H

#include "node_hooks.h"

/* The flags of such a struct o2_rx. The first three may be true of just one of its messages. */
#define TRANSIT_HARMFUL (1U << 1)   /* it could crash a kernel */
#define TRANSIT_PING (1U << 2)      /* it is a GET for portal 0 */
#define TRANSIT_SAME_NET (1U << 3)  /* its destination is on the network that it came on */
#define TRANSIT_RESPONSES (1U << 4) /* it holds ACKs and REPLYs, and not PUTs and GETs */

static inline o2_nid_t
transit_destination(const struct o2_rx *rx)
{
	return rx->match_bits;
}

/* The messages that are left in it. At 0 it is settled. */
static inline uint32_t
transit_count(const struct o2_rx *rx)
{
	return rx->offset;
}

enum transit_result {
	TRANSIT_SENT, /* all of it */
	TRANSIT_BUSY, /* the connection lacks a credit or room, or descriptors wait for it */
	/* The queue has no connection that can carry it now, so it needs a descriptor. */
	TRANSIT_NO_WAY,
};

/*
 * Copy inline messages from their receive buffer into the send buffers of to, a queue of any
 * sibling port, for as long as they can go at once. rx is updated to stand for those that are left.
 * The messages have no completion. The caller ends with o2_tx_submit() on both queues.
 */
enum transit_result transit_forward(struct o2_queue *from, struct o2_rx *rx, struct o2_queue *to,
                                    o2_nid_t hop);

/*
 * transit_forward() has just sent all of sent. Do the same for the count that follow it in its
 * array, for as long as they are lone inline messages with its ends and flags, and go on as they
 * came. Returns how many went, and adds their payloads to *bytes.
 */
unsigned int transit_forward_like(struct o2_queue *from, const struct o2_rx *sent,
                                  unsigned int count, struct o2_queue *to, uint64_t *bytes);

/* Read the LNet header of the first message. */
void transit_header(struct o2_queue *queue, const struct o2_rx *rx, struct lnet_fields *header);

/* Copy out the payload of the first inline message, and settle that one. Ends as above. */
void transit_take(struct o2_queue *queue, struct o2_rx *rx, void *payload);

/*
 * Make a descriptor send this header to a next hop, at its next submission. This sets nid, via, op
 * and length; the caller sets the buffer. It completes once it is sent, whatever its type, and with
 * -ENODATA if the next hop wants none of a bulk payload.
 */
void transit_prepare(struct o2_tx *tx, o2_nid_t hop, const struct lnet_fields *header);

#endif /* O2_QUEUE_TRANSIT_H */
