/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What two processes share. Each side of a connection owns an inbox, and each CQ a bell; the peer
 * maps both. Nothing here is a lock, so a process may stop or die at any instruction.
 *
 *            sender                    receiver's inbox                  receiver
 *   takes the next buffer     <-   ring of posted buffers   <-   releases a buffer
 *   fills it, then stamps it  ->   buffers                  ->   polls the next one's stamp
 *   describes a write         ->   writes                   ->   checks the key, and copies
 *   completes the write       <-   copied                   <-
 *
 * Positions count from 0 and never wrap in practice, so a stamp need not be wiped after use.
 */
#ifndef O2_SHM_LAYOUT_H
#define O2_SHM_LAYOUT_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "fabric/fabric_burst.h"

/* Changes with anything in this file or in link.h. */
#define SHM_VERSION 0x6f327302U

#define SHM_LINE 64U
#define SHM_APART 128U /* CPUs fetch lines in pairs */
#define SHM_WRITES 128U
#define SHM_MAX_QPS 65536U /* QPs on one CQ */

/* A stamp is the message's position + 1, above these. */
#define SHM_STAMP_LENGTH 0x3fffU
#define SHM_STAMP_AFTER_WRITE 0x4000U /* a write was posted since the last message */
#define SHM_STAMP_UNUSED 0x8000U      /* no message: "length" buffers go back unused */
#define SHM_STAMP_SHIFT 16

/*
 * The stamp shares a line with the first 56 bytes, so a small message is one transfer between
 * cores. The size is 133 lines, so successive buffers start in different cache sets.
 */
struct shm_buffer {
	alignas(SHM_LINE) _Atomic uint64_t stamp;
	uint8_t data[FAB_MESSAGE_LONG];
};

struct shm_write {
	alignas(SHM_LINE) _Atomic uint64_t stamp; /* its position + 1 */
	uint64_t before;                          /* the position of the message that follows it */
	uint64_t region;                          /* the source's key */
	uint64_t offset;
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t length;
};

struct shm_inbox {
	/* Read at every step by both sides, and seldom written. */
	_Atomic int32_t closed;    /* why, as a negative errno value. The first reason stays */
	_Atomic uint32_t inactive; /* the owner is not polling this inbox: ring its bell */
	_Atomic uint64_t wanted; /* the sender found no buffer, and needs "posted" to reach this */

	alignas(SHM_APART) _Atomic uint64_t posted;
	alignas(SHM_APART) _Atomic uint64_t copied;
	alignas(SHM_APART) struct shm_write writes[SHM_WRITES];
	uint32_t ring[]; /* buffer numbers: the inbox's own first, then the bell's */
			 /* The inbox's own buffers follow. */
};

/* Names the cold inboxes that have news. Bit n of summary covers every word w with w % 64 == n. */
struct shm_doorbell {
	_Atomic uint64_t summary;
	_Atomic uint64_t armed; /* not 0: the owner may be asleep. It differs for each sleep */
	alignas(SHM_APART) _Atomic uint64_t words[SHM_MAX_QPS / 64];
	struct shm_buffer pool[]; /* shared receives */
};

/* What a peer must be told to find its way around an inbox and its bell. */
struct shm_shape {
	uint32_t qp_index;  /* the inbox's bit in the bell */
	uint32_t ring_size; /* a power of two, and whole lines */
	uint32_t own;       /* buffers in the inbox */
	uint32_t pooled;    /* buffers in the bell */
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
