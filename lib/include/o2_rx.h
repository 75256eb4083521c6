/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Receiving the PUTs and GETs of peers.
 *
 * o2_queue_poll() takes messages from the device, and o2_rx_burst() hands them to the application.
 * The application then **settles** each message exactly once, on the same queue, with one of:
 *
 * | Call                 | A PUT with data     | A PUT without data     | A GET                |
 * |----------------------|---------------------|------------------------|----------------------|
 * | o2_rx_release()      | It was read in place| Dropped                | Dropped              |
 * | o2_rx_accept()       | Copied to a buffer  | RDMA into a buffer     | Sent from a buffer   |
 * | o2_rx_reply_burst()  |                     |                        | Answered with a copy |
 * | o2_rx_drop()         | Dropped             | Dropped                | Dropped              |
 *
 * Messages may be settled in any order, and as late as the application likes: unsettled messages
 * use up their sender's credits, and stall that sender alone. The exception: each GET, bulk PUT or
 * PUT with an ACK holds one of the queue's "responses" until it is answered. With none left, such
 * requests wait, whoever sent them.
 *
 * A call that is given a message which is settled already, or which came from another queue, leaves
 * it alone, logs the mistake and counts it as "misuses".
 */
#ifndef O2_RX_H
#define O2_RX_H

#include <stdint.h>
#include <sys/uio.h>

#include "o2_nid.h"
#include "o2_port.h"
#include "o2_tx.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The sender of this PUT waits for an ACK. */
#define O2_RX_ACK (1U << 0)

/** A PUT or a GET from a peer. It may be copied. Later releases take members from reserved. */
struct o2_rx {
	o2_nid_t nid; /**< The source. */
	o2_nid_t via; /**< The router that delivered it, or 0. A reply uses the same. */
	uint64_t match_bits;
	uint64_t hdr_data;
	/**
	 * An inline PUT's payload, in the receive buffer, aligned to 8 bytes and valid until the
	 * message is settled. NULL for a GET, and for a PUT whose payload waits at the sender: one
	 * above O2_INLINE_LONG bytes always does, and one up to O2_INLINE_MAX only if it comes from
	 * device memory.
	 */
	const void *data;
	uint32_t length; /**< The payload of a PUT; the bytes that a GET asks for. */
	uint32_t offset;
	uint8_t portal;
	uint8_t op;         /**< enum o2_op. */
	uint16_t flags;     /**< O2_RX_*. */
	uint32_t pid;       /**< The source's LNet process id. */
	void *internal[2];  /**< The library's. */
	void *internal_too; /**< The library's. */
	/** The source's, which changes when it restarts. 0 through a router, which hides it. */
	uint64_t incarnation;
	uint64_t reserved[1]; /**< Undefined. */
};

/**
 * Collect messages that o2_queue_poll() has received, taking peers in turn. Queue's thread.
 *
 * @param queue A data queue, or a client queue that one forwards to (see o2_queue_forward()).
 * @param[out] rxs Receives the messages.
 * @param count The room in @p rxs.
 * @return How many it stored.
 */
unsigned int o2_rx_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count);

/**
 * Settle messages that the application has finished with. A PUT that came with its data counts as
 * delivered, and is ACKed at once if its sender asked. Any other message is dropped. Queue's
 * thread.
 *
 * @param queue The queue that handed them out.
 * @param rxs Unsettled messages.
 * @param count How many there are.
 */
void o2_rx_release(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count);

/**
 * Settle messages as unmatched: no ACK and no data. The sender of a bulk PUT, and an o2pmd sender
 * that expects a response, gets -ENODATA at once. LNet has no negative acknowledgement, so a kernel
 * that expects a response waits for its deadline. The parameters are o2_rx_release()'s. Queue's
 * thread.
 */
void o2_rx_drop(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count);

/**
 * Settle GETs by copying their data straight into the send buffer, and write the doorbell. There is
 * no descriptor and no completion: if the connection breaks, it is the requester who finds out.
 * Queue's thread.
 *
 * @param queue The data queue that handed them out. On a client queue it answers none.
 * @param rxs Unsettled GETs.
 * @param replies The data for each. The shorter of its length and the GET's is sent.
 * @param count How many there are.
 * @return How many were answered, from the first. It stops at a message that is no GET, or whose
 *   reply cannot go at once, for want of a credit or because it needs RDMA. That message is still
 *   unsettled, and o2_rx_accept() can always take it.
 */
unsigned int o2_rx_reply_burst(struct o2_queue *queue, const struct o2_rx *rxs,
                               const struct iovec *replies, unsigned int count);

/**
 * Settle a message by giving it a buffer: the sink of a PUT, or the source for a GET. The shorter
 * of the two lengths moves. It serves inline PUTs too, by copying. The transfer, and the ACK of a
 * PUT that asked for one, start with the queue's next doorbell or poll. Queue's thread.
 *
 * @param queue The queue that handed the message out.
 * @param rx An unsettled message.
 * @param tx Its buf, length, iovcnt, mem and timeout_ms are used; know it again by its tag or
 *   user. The library owns it until it comes back from o2_tx_done() on this queue, as it always
 *   does, with status and actual. If it is invalid, the message is dropped.
 */
void o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx);

#ifdef __cplusplus
}
#endif

#endif /* O2_RX_H */
