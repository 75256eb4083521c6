/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Choosing the stores that put large payloads in the peer's buffers. Between cores that share a
 * cache, ordinary ones are best. Between others each line must first be won back from the reader,
 * and streaming past the cache can be twice as fast. A hypervisor moves cores, and hides which
 * share a cache, so the sender times both ways now and then.
 */
#ifndef O2_SHM_STORES_H
#define O2_SHM_STORES_H

#include <stdbool.h>
#include <stdint.h>

/* Time is taken after this many bytes: a lap, about once round the peer's buffers. */
#define SHM_LAP_BYTES (1U << 20)

struct shm_stores {
	uint64_t lap_start;
	uint64_t best_lap[2]; /* in the latest trial, by "streaming" */
	uint32_t bytes;       /* in this lap */
	uint32_t lap;
	bool streaming;
};

void shm_stores_end_lap(struct shm_stores *stores, uint64_t now);

#endif /* O2_SHM_STORES_H */
