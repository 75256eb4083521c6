/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that two processes share. Each end of a connection owns an inbox, and each CQ owns a
 * doorbell; the peer maps both. Nothing here is a lock, so a process may stop or die at any
 * instruction.
 *
 *            sender                    receiver's inbox                  receiver
 *   takes the next buffer     <-   receive ring             <-   releases a buffer
 *   fills it, then stamps it  ->   buffers                  ->   polls the next one's stamp
 *   describes a write         ->   writes                   ->   checks the key, and copies
 *   completes the write       <-   copied                   <-
 *
 * A position counts the buffers, or the writes, that came before. A stamp holds its position, so
 * an old stamp is never taken for a new one, and need not be wiped.
 */
#ifndef O2_SHM_LAYOUT_H
#define O2_SHM_LAYOUT_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "fabric/fabric_burst.h"

/*
 * Processes with different versions refuse each other. To extend this file or socket.h without
 * that, add a member to struct shm_hello, where an older process sends 0.
 */
#define SHM_VERSION 0x6f327302U

#define SHM_LINE 64U
#define SHM_APART 128U  /* keeps two words out of the pair of lines that a CPU fetches together */
#define SHM_WRITES 128U /* writes in flight to one inbox */
#define SHM_MAX_QPS 65536U /* on one CQ */

/* A buffer's stamp is (position + 1) << SHM_STAMP_SHIFT | kind | length. */
#define SHM_STAMP_SHIFT 16
#define SHM_STAMP_KIND 0xc000U
#define SHM_STAMP_LENGTH 0x3fffU

enum shm_stamp_kind {
	SHM_STAMP_MESSAGE = 0,          /* one message of that length */
	SHM_STAMP_AFTER_WRITE = 0x4000, /* the same, but writes must be done before it */
	SHM_STAMP_UNUSED = 0x8000,      /* no message: the sender returns "length" buffers */
	SHM_STAMP_BATCH = 0xc000,       /* "length" bytes of messages, then a struct shm_batch */
};

#define SHM_BATCH_MAX 32U

/*
 * The directory of a batch: several messages of one burst that lie end to end in one buffer, each
 * padded to 8 bytes. They share a stamp, and waste no part of a line. Writes may precede a batch.
 * Only an inbox whose hello asks for batches is sent any.
 */
struct shm_batch {
	uint16_t count;
	uint16_t lengths[SHM_BATCH_MAX]; /* only count of them are written */
};

/* The most that the messages of a batch may take, so that the directory fits after them. */
#define SHM_BATCH_BYTES ((FAB_MESSAGE_LONG - sizeof(struct shm_batch)) & ~(size_t)7)

static inline uint32_t
shm_padded(uint32_t length)
{
	return (length + 7) & ~7U;
}

/*
 * A receive buffer. The stamp shares a line with the first 56 bytes, so a small message is one
 * transfer between cores. The size is 133 lines, so successive buffers start in different cache
 * sets.
 */
struct shm_buffer {
	alignas(SHM_LINE) _Atomic uint64_t stamp;
	uint8_t data[FAB_MESSAGE_LONG];
};

/* An RDMA WRITE, for the inbox's owner to carry out. */
struct shm_write {
	alignas(SHM_LINE) _Atomic uint64_t stamp; /* its position + 1 */
	uint64_t before;                          /* the position of the buffer that follows it */
	uint64_t region;                          /* the source's key */
	uint64_t offset;                          /* of the source in that region */
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t length;
};

struct shm_inbox {
	/* Both ends read these three at every step, and seldom write them. */
	_Atomic int32_t closed;    /* why, as a negative errno value. The first reason stays */
	_Atomic uint32_t inactive; /* the owner is not polling this inbox: use the doorbell */
	_Atomic uint64_t wanted; /* the sender found no buffer, and needs "posted" to reach this */

	alignas(SHM_APART) _Atomic uint64_t posted; /* buffers ever put in the receive ring */
	alignas(SHM_APART) _Atomic uint64_t copied; /* writes ever done */
	alignas(SHM_APART) struct shm_write writes[SHM_WRITES];
	/*
	 * The receive ring, of buffer numbers. Those from shm_shape.own up name the pool's buffers.
	 * The inbox's own buffers follow the ring.
	 */
	uint32_t ring[];
};

/*
 * A CQ's doorbell, with a bit in "words" for each inactive inbox that has work. Bit n of summary
 * covers every word w with w % 64 == n.
 */
struct shm_doorbell {
	_Atomic uint64_t summary;
	_Atomic uint64_t armed; /* not 0: the owner may be asleep. It differs for each sleep */
	alignas(SHM_APART) _Atomic uint64_t words[SHM_MAX_QPS / 64];
	struct shm_buffer pool[]; /* shared receives */
};

/* What a peer must know to use an inbox and its doorbell. */
struct shm_shape {
	uint32_t qp_index;  /* the inbox's bit in the doorbell */
	uint32_t ring_size; /* a power of two, and whole lines */
	uint32_t own;       /* buffers in the inbox */
	uint32_t pooled;    /* buffers in the doorbell's pool */
};

static inline size_t
shm_buffers_offset(const struct shm_shape *shape)
{
	return sizeof(struct shm_inbox) + (size_t)shape->ring_size * sizeof(uint32_t);
}

static inline size_t
shm_inbox_size(const struct shm_shape *shape)
{
	return shm_buffers_offset(shape) + (size_t)shape->own * sizeof(struct shm_buffer);
}

static inline size_t
shm_doorbell_size(uint32_t pooled)
{
	return sizeof(struct shm_doorbell) + (size_t)pooled * sizeof(struct shm_buffer);
}

#endif /* O2_SHM_LAYOUT_H */
