/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bounce pool's allocator: first fit in a bitmap of 32 KiB granules. A buffer never spans two
 * words of the bitmap, so a search needs only shifts.
 */
#include "bounce.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "common/errors.h"

#define GRANULE (32U << 10)
#define WORD_BYTES ((size_t)64 * GRANULE)

static uint32_t
granules(uint32_t length)
{
	return (length + GRANULE - 1) / GRANULE;
}

uint32_t
bounce_size(uint32_t length)
{
	return granules(length) * GRANULE;
}

static uint64_t
run_of(uint32_t length)
{
	return (UINT64_C(1) << granules(length)) - 1;
}

size_t
bounce_pool_bytes(uint32_t megabytes)
{
	return (((size_t)megabytes << 20) + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
}

int
bounce_pool_init(struct bounce_pool *pool, struct fab_dev *dev, uint32_t megabytes,
                 uint32_t mr_flags, struct o2_error *error)
{
	size_t bytes = bounce_pool_bytes(megabytes);

	if (bytes == 0)
		return 0;
	pool->used = calloc(bytes / WORD_BYTES, sizeof(*pool->used));
	if (pool->used == NULL)
		return error_set(error, -ENOMEM, "out of memory for a bounce pool");
	pool->words = bytes / WORD_BYTES;
	return dev->ops->mr_create(dev, NULL, bytes, mr_flags, &pool->mr, error);
}

void
bounce_pool_fini(struct bounce_pool *pool, struct fab_dev *dev)
{
	if (pool->mr != NULL)
		dev->ops->mr_destroy(pool->mr);
	free(pool->used);
}

/* Set aside for waiter the run of granules that is nearest to being free. */
static void
keep_run(struct bounce_pool *pool, uint32_t length, const void *waiter)
{
	int fewest = INT_MAX;

	pool->waiter = waiter;
	for (uint32_t word = 0; word < pool->words; word++) {
		for (uint32_t first = 0; first + granules(length) <= 64; first++) {
			uint64_t run = run_of(length) << first;
			int used = __builtin_popcountll(pool->used[word] & run);

			if (used < fewest) {
				fewest = used;
				pool->kept_word = word;
				pool->kept = run;
			}
		}
	}
}

uint8_t *
bounce_get(struct bounce_pool *pool, uint32_t length, const void *asker)
{
	for (uint32_t word = 0; word < pool->words; word++) {
		uint64_t starts = ~pool->used[word];

		if (pool->waiter != NULL && pool->waiter != asker && word == pool->kept_word)
			starts &= ~pool->kept;
		for (uint32_t i = 1; i < granules(length); i++)
			starts &= starts >> 1;
		if (starts == 0)
			continue;

		unsigned int first = __builtin_ctzll(starts);

		pool->used[word] |= run_of(length) << first;
		bounce_give_up(pool, asker);
		return (uint8_t *)pool->mr->addr + word * WORD_BYTES + first * GRANULE;
	}
	if (pool->waiter == NULL)
		keep_run(pool, length, asker);
	return NULL;
}

void
bounce_put(struct bounce_pool *pool, const uint8_t *buffer, uint32_t length)
{
	size_t offset = buffer - (const uint8_t *)pool->mr->addr;

	pool->used[offset / WORD_BYTES] &= ~(run_of(length) << (offset % WORD_BYTES / GRANULE));
}
