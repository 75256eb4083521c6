/* SPDX-License-Identifier: BSD-3-Clause */
/* The pool of descriptors, an rte_mempool. Any thread may use it. */
#ifndef O2_QUEUE_POOL_H
#define O2_QUEUE_POOL_H

#include <stdint.h>

#include <rte_mempool.h>

#include "tx.h"

struct tx_pool {
	struct rte_mempool *mempool;
	uint32_t size; /* "ntx", and what the lcores' caches can hide */
};

int tx_pool_init(struct tx_pool *pool, uint32_t count, int socket);
void tx_pool_fini(struct tx_pool *pool);

/* Take count zeroed descriptors, or none. Returns 0 or -ENOBUFS. */
int tx_pool_get(const struct tx_pool *pool, struct o2_tx **txs, unsigned int count);

/* Give back descriptors. Returns how many it left alone, because the caller did not own them. */
unsigned int tx_pool_put(const struct tx_pool *pool, struct o2_tx *const *txs, unsigned int count);

/* Whether a descriptor that the library holds names the region. This reads the whole pool. */
bool tx_pool_uses_region(const struct tx_pool *pool, const struct o2_mem *mem);

#endif /* O2_QUEUE_POOL_H */
