/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Choosing between ordinary and streaming (non-temporal) stores for large payloads.
 *
 * Ordinary stores are best between cores that share a cache. Between other cores, an ordinary store
 * must first take each line back from the reader's cache, and streaming stores are several times
 * faster. A hypervisor moves virtual CPUs and hides which share a cache, so each connection
 * measures. In every 256 MiB it times 4 MiB with each kind, and uses the faster kind for the rest.
 */
#ifndef O2_SHM_STORES_H
#define O2_SHM_STORES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The clock is read after each lap of this many bytes, about once round the peer's buffers. */
#define SHM_LAP_BYTES (1U << 20)

struct shm_stores {
	uint64_t lap_start;   /* in TSC cycles */
	uint64_t best_lap[2]; /* the shortest lap of each kind, indexed by streaming */
	uint32_t bytes;       /* copied in this lap */
	uint32_t lap;         /* laps so far */
	bool streaming;       /* the kind of store in use */
};

/* Record the lap that ends now, and choose the kind of store for the next. */
void shm_stores_end_lap(struct shm_stores *stores, uint64_t now);

/* Copy whole cache lines to aligned ones, past the cache. Other cores see them after the fence. */
void shm_stream(void *restrict to, const void *restrict from, size_t lines);
void shm_stream_fence(void);

#endif /* O2_SHM_STORES_H */
