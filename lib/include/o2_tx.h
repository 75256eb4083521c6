/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Descriptors: sending PUTs and GETs, and collecting their completions. */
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
#define O2_INLINE_MAX 3976U  /**< The largest payload that always travels inside a message. */
#define O2_INLINE_LONG 8192U /**< The largest that may, as it does on shm with packing. */
#define O2_MAX_FRAGS 257U    /**< The most fragments in a descriptor. */
#define O2_PORTALS 64U

/** A GET with this portal and these match bits is an LNet ping. Every port answers it. */
#define O2_PING_PORTAL 0
#define O2_PING_MATCH_BITS 0x8000000000000000ULL

enum o2_op {
	O2_PUT = 0, /**< Send the buffer to the peer. */
	O2_GET = 1, /**< Fill the buffer from the peer. */
};

/** Complete a PUT only when the peer's application has taken it. */
#define O2_TX_ACK (1U << 0)

/**
 * A descriptor. It must come from o2_tx_alloc() on the port that it is used with: the library's
 * own state lies around it, so a copy or a variable of this type cannot be submitted. Later
 * releases may add members at the end, with zero meaning what happens now.
 *
 * From submission until completion the library owns the descriptor, its buffers and its iov
 * array. It changes only status and actual, so a completed descriptor can be sent again as it is.
 */
struct o2_tx {
	o2_nid_t nid; /**< The destination. */
	o2_nid_t via; /**< The LNet router that reaches it, or 0 for a node on our network. */
	uint64_t match_bits;
	uint64_t hdr_data; /**< For a PUT: handed to the receiver as it is. */
	void *buf;         /**< The payload or the sink; with iovcnt, a struct iovec array. */
	uint32_t length;   /**< Bytes in all, at most O2_MTU. */
	uint32_t offset;   /**< Into the peer's buffer. */
	uint8_t portal;    /**< Below O2_PORTALS. */
	uint8_t op;        /**< enum o2_op. */
	uint16_t flags;    /**< O2_TX_*. */
	uint16_t iovcnt;   /**< 0 for one plain buffer; else the fragments, which total length. */
	uint16_t tag;      /**< The application's. Values from 0xff00 belong to o2_lnet.h. */
	/**
	 * Out: 0, or why it failed. A message that failed may still have been delivered, once.
	 * - -EINVAL, -EMSGSIZE: a bad member; too long, or too many fragments.
	 * - -EFAULT: a buffer lies outside mem, or mem is another port's.
	 * - -EPERM: the message could harm the kernel node that it is addressed to.
	 * - -ENETUNREACH: the next hop is not on our network. -ENETDOWN: our link is down.
	 * - -EHOSTUNREACH: nobody listens there. -ECONNREFUSED: the peer said no.
	 * - -ECONNRESET, -EPROTO, -ESTALE: the connection broke; the peer misbehaved; it restarted.
	 * - -ECONNABORTED: the application disconnected or deleted the peer.
	 * - -ETIMEDOUT: its deadline passed, or the peer did not answer a dial.
	 * - -ENODATA: the peer dropped it as unmatched.
	 * - -EREMOTEIO: the peer failed its half of a transfer.
	 * - -ENOBUFS, -ENOMEM: a configured limit was reached; a connection found no memory.
	 * - -ESHUTDOWN: the port is stopping.
	 */
	int32_t status;
	uint32_t actual;     /**< Out, on success: the bytes moved, which the receiver may cut. */
	struct o2_mem *mem;  /**< The region that holds all the buffers, or NULL. */
	void *user;          /**< The application's. */
	uint32_t timeout_ms; /**< Its deadline from submission; 0 for the port's "timeout". */
	uint32_t reserved;   /**< Zero. As padding, an assignment could leave anything here. */
};

/**
 * Take zeroed descriptors from the port's pool, which holds "ntx" of them. Any thread.
 *
 * @return 0, or -ENOBUFS if fewer than @p count are free; then it takes none.
 */
int o2_tx_alloc(struct o2_port *port, struct o2_tx **txs, unsigned int count);

/** Give descriptors that the application owns back to the pool. Any thread. */
void o2_tx_free(struct o2_port *port, struct o2_tx *const *txs, unsigned int count);

/**
 * Submit descriptors, dialling peers as needed. Each one accepted, even an invalid one, comes
 * back exactly once from o2_tx_done() on this queue. Never blocks. Queue's thread.
 *
 * @return How many were accepted, from the first. It stops at a descriptor whose peer has
 *   "max_queued_bytes" waiting. (One that crosses a ring to such a peer fails with -ENOBUFS.)
 */
unsigned int o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count);

/**
 * As o2_tx_burst(), through the queue's multi-producer ring. The completions still come from
 * o2_tx_done() on @p queue. Any thread.
 */
unsigned int o2_tx_enqueue(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count);

/**
 * Collect completed descriptors, which the application owns again. Neither the device nor a peer
 * touches their buffers any more. Queue's thread.
 *
 * @return How many it stored, at most @p count.
 */
unsigned int o2_tx_done(struct o2_queue *queue, struct o2_tx **txs, unsigned int count);

#ifdef __cplusplus
}
#endif

#endif /* O2_TX_H */
