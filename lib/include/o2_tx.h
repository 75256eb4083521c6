/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Sending PUTs and GETs, and collecting their completions.
 *
 * A **descriptor** (struct o2_tx) describes one request: a PUT, which sends a buffer to a peer, or
 * a GET, which fills a buffer from one. The application names the peer by its NID. The library
 * dials it if there is no connection, and chooses between sending the payload inside a message
 * ("inline") and moving it by RDMA WRITE ("bulk").
 *
 * @code
 *              o2_tx_alloc()              o2_tx_burst(), or o2_tx_add() and o2_tx_submit()
 *   the pool ───────────────▶ application ─────────────────────────────────────────▶ library
 *            ◀───────────────             ◀─────────────────────────────────────────
 *              o2_tx_free()                o2_queue_poll(), then o2_tx_done()
 * @endcode
 *
 * Sending has two steps, as with rte_dma_copy() and rte_dma_submit(). o2_tx_add() hands
 * descriptors over, and o2_tx_submit() writes the **doorbell**, which tells the device about them.
 * Small messages that are added between two doorbells share one doorbell and, between o2pmd nodes,
 * one SEND. o2_tx_burst() takes both steps.
 *
 * Every descriptor that the library accepts completes exactly once, on the queue that accepted it.
 * Success means that the peer's device has the data. With O2_TX_ACK, and for a GET, it means that
 * the peer's application has taken or supplied it.
 *
 * "Queue's thread" below is the one thread at a time that drives the queue (see o2_loop.h).
 *
 * A call that is given a descriptor which the application does not own, because it is in flight or
 * free, leaves that descriptor alone, logs the mistake and counts it as "misuses".
 */
#ifndef O2_TX_H
#define O2_TX_H

#include <stdint.h>
#include <sys/uio.h>

#include "o2_mem.h"
#include "o2_nid.h"
#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

#define O2_MTU (1U << 20)    /**< The largest payload. */
#define O2_INLINE_MAX 3976U  /**< The largest payload that travels inline on every connection. */
#define O2_INLINE_LONG 8192U /**< The largest that does on shm with packing. */
#define O2_MAX_FRAGS 257U    /**< The most fragments in a descriptor. */
#define O2_PORTALS 64U       /**< A portal is a number that selects a service at the receiver. */

/** A GET with this portal and these match bits is an LNet ping. Every port answers it. */
#define O2_PING_PORTAL 0
#define O2_PING_MATCH_BITS 0x8000000000000000ULL

enum o2_op {
	O2_PUT = 0, /**< Send the buffer to the peer. */
	O2_GET = 1, /**< Fill the buffer from the peer. */
};

/** Complete a PUT only when the peer's application has taken it. */
#define O2_TX_ACK (1U << 0)

/** No part of the message was posted to the device, so sending it again cannot repeat it. */
#define O2_FAULT_UNSENT (1U << 0)
/** The cause lies in this port: its link, its limits, or the descriptor itself. */
#define O2_FAULT_LOCAL (1U << 1)
/** The cause lies in the next hop. With neither bit, it may lie anywhere between the two. */
#define O2_FAULT_REMOTE (1U << 2)

/**
 * A descriptor. It must come from o2_tx_alloc() on the port that it is used with: the library's
 * own state lies around it, so a copy or a variable of this type cannot be submitted. Later
 * releases may add members at the end, with zero meaning what happens now.
 *
 * From submission until completion the library owns the descriptor, its buffers and its iov
 * array. It changes only status, actual and fault, so a completed descriptor can be sent again as
 * it is.
 */
struct o2_tx {
	o2_nid_t nid; /**< The destination. */
	o2_nid_t via; /**< The LNet router that reaches it, or 0 on our own network. */
	uint64_t
		match_bits; /**< With the portal, they tell the receiver what the message is for. */
	uint64_t hdr_data;  /**< For a PUT: handed to the receiver as it is. */
	void *buf;          /**< The payload or the sink; with iovcnt, a struct iovec array. */
	uint32_t length;    /**< Bytes in all, at most O2_MTU. */
	uint32_t offset;    /**< Into the peer's buffer. */
	uint8_t portal;     /**< Below O2_PORTALS. */
	uint8_t op;         /**< enum o2_op. */
	uint16_t flags;     /**< O2_TX_*. */
	uint16_t iovcnt;    /**< 0 for one plain buffer; else the fragments, which total length. */
	uint16_t tag;       /**< The application's. Values from 0xff00 belong to o2_lnet.h. */
	/**
	 * Out: 0, or why it failed. A message that failed may still have been delivered, once,
	 * unless fault has O2_FAULT_UNSENT.
	 * - -EINVAL, -EMSGSIZE: a bad member; too long, or too many fragments.
	 * - -EFAULT: a buffer lies outside mem, or mem is another port's.
	 * - -EOPNOTSUPP: the transfer needs a copy, and mem is device memory with no copy function.
	 * - -EPERM: the message could harm the kernel node that it is addressed to.
	 * - -ENETUNREACH: the next hop is not on our network. -ENETDOWN: our link is down.
	 * - -EHOSTUNREACH: nobody listens there. -ECONNREFUSED: the peer said no.
	 * - -ECONNRESET, -EPROTO, -ESTALE: the connection broke; the peer misbehaved; it restarted.
	 * - -ECONNABORTED: the application disconnected or deleted the peer.
	 * - -ETIMEDOUT: its deadline passed, or the peer did not answer a dial.
	 * - -ENODATA: the peer dropped it as unmatched, or a kernel took no byte of a large PUT.
	 * - -EREMOTEIO: the peer failed its half of a transfer.
	 * - -ENOBUFS, -ENOMEM: a configured limit was reached; a connection found no memory.
	 * - -ESHUTDOWN: the port is stopping.
	 */
	int32_t status;
	uint32_t actual;    /**< Out, on success: the bytes moved, which the receiver may cut. */
	struct o2_mem *mem; /**< The region that holds all the buffers, or NULL. */
	void *user;         /**< The application's. */
	/**
	 * Its deadline, from submission; 0 for the port's "timeout". On a polled queue it fails
	 * within about a millisecond of its deadline, and alone. The exception is a transfer whose
	 * buffer the device or the peer is using at that moment: it gets 400 ms more to finish, and
	 * then its connection is closed, which fails whatever else is on that connection.
	 */
	uint32_t timeout_ms;
	__extension__ union {
		uint32_t fault;    /**< Out, on failure: O2_FAULT_*. */
		uint32_t reserved; /**< The same word, under its earlier name. */
	};
};

/**
 * Take zeroed descriptors from the port's pool, which holds "ntx" of them. Any thread.
 *
 * @param port The port that they will be used with.
 * @param[out] txs Receives @p count descriptors.
 * @param count How many to take.
 * @return 0, or -ENOBUFS if fewer than @p count are free; then it takes none.
 */
int o2_tx_alloc(struct o2_port *port, struct o2_tx **txs, unsigned int count);

/**
 * Give descriptors back to the pool. Any thread.
 *
 * @param port The port that they came from.
 * @param txs Descriptors that the application owns.
 * @param count How many there are.
 */
void o2_tx_free(struct o2_port *port, struct o2_tx *const *txs, unsigned int count);

/**
 * Hand descriptors to the library without writing the doorbell. They go out at the latest with the
 * queue's next o2_tx_submit(), o2_tx_burst() or o2_queue_poll(). Each one accepted, even an invalid
 * one, comes back exactly once from o2_tx_done() on this queue. Never blocks. Queue's thread.
 *
 * @param queue Any queue of the port. A descriptor whose peer has another home queue crosses to
 *   that queue by ring.
 * @param txs Descriptors that the application owns.
 * @param count How many there are.
 * @return How many were accepted, from the first. It stops at a descriptor whose peer has
 *   "max_queued_bytes" waiting. (One that crosses a ring to such a peer fails with -ENOBUFS.)
 */
unsigned int o2_tx_add(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count);

/**
 * Write the doorbell for everything that was added or reserved. Queue's thread.
 *
 * @param queue The queue that they were added to.
 */
void o2_tx_submit(struct o2_queue *queue);

/** o2_tx_add() and then o2_tx_submit(), with the former's parameters and result. */
unsigned int o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count);

/**
 * As o2_tx_burst(), but through the queue's multi-producer ring, so that any thread may call it.
 * The completions still come from o2_tx_done() on @p queue.
 */
unsigned int o2_tx_enqueue(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count);

/**
 * Add a small PUT whose payload the application builds in the send buffer, which saves a copy.
 * The application must write all of the payload before its next call on this queue, and must not
 * touch it after that. Otherwise this is o2_tx_add() of one descriptor. Queue's thread.
 *
 * @param queue The home queue of the next hop (see o2_port_home()).
 * @param tx A PUT that the application owns. Its buf, iovcnt and mem are ignored.
 * @return Room for tx->length bytes, aligned to 4. NULL, with the descriptor not taken, unless the
 *   message can go at once: that needs an open connection with a credit, no earlier request
 *   waiting for the peer, a payload that travels inline, and a portal other than LNet's own 0 and
 *   50 to 52. Then use o2_tx_add() with a buffer.
 */
void *o2_tx_reserve(struct o2_queue *queue, struct o2_tx *tx);

/** A PUT without a descriptor. The members are those of struct o2_tx. */
struct o2_put {
	o2_nid_t nid;
	o2_nid_t via;
	uint64_t match_bits;
	uint64_t hdr_data;
	uint32_t length;
	uint32_t offset;
	uint8_t portal;
	uint8_t reserved[7]; /**< Zero. */
};

/**
 * As o2_tx_reserve(), with no descriptor and so no completion. If the connection breaks, the PUT
 * may be lost with no report but O2_EVENT_PEER_DOWN. It suits protocols that have their own
 * replies and deadlines, such as calls (o2_rpc.h). Queue's thread.
 *
 * @param queue The home queue of the next hop.
 * @param put The message's header, which is read before the call returns.
 * @return As o2_tx_reserve().
 */
void *o2_put_reserve(struct o2_queue *queue, const struct o2_put *put);

/**
 * Collect completed descriptors, which the application owns again. Neither the device nor a peer
 * touches their buffers any more. Queue's thread.
 *
 * @param queue The queue that accepted them. o2_queue_poll() is what completes them.
 * @param[out] txs Receives the descriptors.
 * @param count The room in @p txs.
 * @return How many it stored.
 */
unsigned int o2_tx_done(struct o2_queue *queue, struct o2_tx **txs, unsigned int count);

#ifdef __cplusplus
}
#endif

#endif /* O2_TX_H */
