/* SPDX-License-Identifier: BSD-3-Clause */
/* The descriptor pool. Under AddressSanitizer, the public part of a free descriptor is poisoned. */
#include "pool.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_lcore.h>

#if defined(__SANITIZE_ADDRESS__) || defined(RTE_MALLOC_ASAN)
#define POISONS 1
#elif defined(__has_feature)
#define POISONS __has_feature(address_sanitizer)
#else
#define POISONS 0
#endif

#if POISONS
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(addr, size) ((void)(addr))
#define ASAN_UNPOISON_MEMORY_REGION(addr, size) ((void)(addr))
#endif

#define CACHE_SIZE 128
/* A smaller pool has no caches, so that it holds exactly what was asked for. */
#define CACHED_POOL_MIN 1024
#define PUT_BATCH 64

static void
tx_init(struct rte_mempool *mempool __rte_unused, void *arg __rte_unused, void *object,
        unsigned int index)
{
	struct tx *tx = object;

	*tx = (struct tx){.state = TX_FREE, .index = index};
	ASAN_POISON_MEMORY_REGION(&tx->pub, sizeof(tx->pub));
}

static void
tx_fini(struct rte_mempool *mempool __rte_unused, void *arg __rte_unused, void *object,
        unsigned int index __rte_unused)
{
	ASAN_UNPOISON_MEMORY_REGION(object, sizeof(struct tx));
}

int
tx_pool_init(struct tx_pool *pool, uint32_t count, int socket)
{
	uint32_t cache = count >= CACHED_POOL_MIN ? CACHE_SIZE : 0;
	char name[RTE_MEMPOOL_NAMESIZE];

	/* Each lcore's cache hides up to one and a half times its size from every other thread. */
	pool->size = count + rte_lcore_count() * (cache + cache / 2);
	snprintf(name, sizeof(name), "o2tx_%p", (void *)pool);
	pool->mempool = rte_mempool_create(name, pool->size, sizeof(struct tx), cache, 0, NULL,
	                                   NULL, tx_init, NULL, socket,
	                                   RTE_MEMPOOL_F_NO_IOVA_CONTIG | RTE_MEMPOOL_F_NO_SPREAD);
	return pool->mempool != NULL ? 0 : -ENOMEM;
}

void
tx_pool_fini(struct tx_pool *pool)
{
	if (pool->mempool == NULL)
		return;
	rte_mempool_obj_iter(pool->mempool, tx_fini, NULL);
	rte_mempool_free(pool->mempool);
}

int
tx_pool_get(const struct tx_pool *pool, struct o2_tx **txs, unsigned int count)
{
	void **objects = (void **)txs;

	if (count > 0 && rte_mempool_get_bulk(pool->mempool, objects, count) != 0)
		return -ENOBUFS;
	for (unsigned int i = 0; i < count; i++) {
		struct tx *tx;

		memcpy(&tx, &objects[i], sizeof(tx));
		ASAN_UNPOISON_MEMORY_REGION(&tx->pub, sizeof(tx->pub));
		tx->state = TX_IDLE;
		tx->pub = (struct o2_tx){0};
		txs[i] = &tx->pub;
	}
	return 0;
}

unsigned int
tx_pool_put(const struct tx_pool *pool, struct o2_tx *const *txs, unsigned int count)
{
	unsigned int batch = 0, refused = 0;
	void *objects[PUT_BATCH];

	for (unsigned int i = 0; i < count; i++) {
		struct tx *tx = tx_of(txs[i]);

		if (unlikely(tx->state != TX_IDLE)) {
			refused++;
			continue;
		}
		tx->state = TX_FREE;
		ASAN_POISON_MEMORY_REGION(&tx->pub, sizeof(tx->pub));
		objects[batch++] = tx;
		if (batch == PUT_BATCH) {
			rte_mempool_put_bulk(pool->mempool, objects, batch);
			batch = 0;
		}
	}
	if (batch != 0)
		rte_mempool_put_bulk(pool->mempool, objects, batch);
	return refused;
}

struct region_search {
	const struct o2_mem *mem;
	bool found;
};

/*
 * Other threads change their descriptors while this reads them, which the sanitizers would report.
 * The answer is right all the same: a program that may free the region has no descriptor that both
 * names it and is in flight, at any moment of the search.
 */
static __attribute__((no_sanitize("address", "thread"))) void
search_descriptor(struct rte_mempool *mempool __rte_unused, void *arg, void *object,
                  unsigned int index __rte_unused)
{
	const volatile struct tx *tx = object;
	struct region_search *search = arg;

	if (tx->state > TX_FREE && tx->pub.mem == search->mem)
		search->found = true;
}

bool
tx_pool_uses_region(const struct tx_pool *pool, const struct o2_mem *mem)
{
	struct region_search search = {.mem = mem};

	rte_mempool_obj_iter(pool->mempool, search_descriptor, &search);
	return search.found;
}
