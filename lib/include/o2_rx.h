/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Receiving. Each message from o2_rx_burst() is settled exactly once, on the same queue, by
 * o2_rx_release(), o2_rx_drop() or o2_rx_accept(). That can wait as long as the application
 * likes: unsettled messages use up their sender's credits, and stall that sender alone.
 * The exception: each GET, bulk PUT or PUT with an ACK holds one of the queue's "responses", and
 * with none left, such requests wait, whoever sent them.
 */
#ifndef O2_RX_H
#define O2_RX_H

#include <stdint.h>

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
	 * A small PUT's payload, in the receive buffer, aligned to 8 bytes and valid until the
	 * message is settled. NULL for a GET, and for a PUT whose payload waits at the sender.
	 * It is set up to O2_INLINE_MAX bytes, and never above O2_INLINE_LONG.
	 */
	const void *data;
	uint32_t length; /**< The payload of a PUT; the bytes that a GET asks for. */
	uint32_t offset;
	uint8_t portal;
	uint8_t op;           /**< enum o2_op. */
	uint16_t flags;       /**< O2_RX_*. */
	uint32_t pid;         /**< The source's LNet process id. */
	void *internal[2];    /**< The library's. */
	uint64_t reserved[3]; /**< Undefined. */
};

/**
 * Collect messages that o2_queue_poll() has received, taking peers in turn. Queue's thread.
 *
 * @return How many it stored, at most @p count.
 */
unsigned int o2_rx_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count);

/**
 * Settle messages that the application has finished with. A PUT that came with its data counts
 * as delivered, and is ACKed if its sender asked. Any other is dropped. Queue's thread.
 */
void o2_rx_release(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count);

/**
 * Settle messages as unmatched: no ACK and no data. LNet has no negative acknowledgement, so a
 * kernel waits for its deadline; an o2pmd sender that expects an answer gets -ENODATA at once.
 * Queue's thread.
 */
void o2_rx_drop(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count);

/**
 * Settle a message by giving it a buffer: the sink of a PUT, or the source for a GET. The
 * shorter of the two lengths moves. It serves small PUTs too, by copying. Queue's thread.
 * The transfer, and the ACK of a PUT that asked for one, start with the next poll or burst.
 *
 * @param tx Its buf, length, iovcnt, mem and timeout_ms are used; know it again by its tag or
 *   user. The library owns it until it comes back from o2_tx_done() on this queue, as it always
 *   does, with status and actual. If it is invalid, the message is dropped.
 */
void o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx);

#ifdef __cplusplus
}
#endif

#endif /* O2_RX_H */
