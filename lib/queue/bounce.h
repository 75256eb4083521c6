/* SPDX-License-Identifier: BSD-3-Clause */
/* A registered pool for bulk data that cannot move in place. */
#ifndef O2_QUEUE_BOUNCE_H
#define O2_QUEUE_BOUNCE_H

#include <stdint.h>

#include "fabric/fabric.h"

struct bounce_pool {
	struct fab_mr *mr; /* NULL if the pool is configured away */
	uint64_t *used;    /* a bit for each granule */
	uint32_t words;
	/*
	 * The first asker that found no room has a run of granules set aside. Otherwise a stream of
	 * small buffers could keep a large one waiting for ever.
	 */
	const void *waiter;
	uint32_t kept_word;
	uint64_t kept;
};

/* The bytes that a pool of that many MiB really takes. */
size_t bounce_pool_bytes(uint32_t megabytes);

int bounce_pool_init(struct bounce_pool *pool, struct fab_dev *dev, uint32_t megabytes,
                     uint32_t mr_flags, struct o2_error *error);
void bounce_pool_fini(struct bounce_pool *pool, struct fab_dev *dev);

/* What a buffer of that length takes from the pool. */
uint32_t bounce_size(uint32_t length);

/* Take a buffer of 1 byte to 1 MiB, or NULL while there is no room. asker names the transfer. */
uint8_t *bounce_get(struct bounce_pool *pool, uint32_t length, const void *asker);

/* The asker will not ask again, so nothing need be set aside for it. */
static inline void
bounce_give_up(struct bounce_pool *pool, const void *asker)
{
	if (pool->waiter == asker)
		pool->waiter = NULL;
}

void bounce_put(struct bounce_pool *pool, const uint8_t *buffer, uint32_t length);

#endif /* O2_QUEUE_BOUNCE_H */
