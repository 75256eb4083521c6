/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's descriptors: an rte_mempool, poisoned under AddressSanitizer while they are free. */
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

int tx_pool_get(const struct tx_pool *pool, struct o2_tx **txs, unsigned int count);
void tx_pool_put(const struct tx_pool *pool, struct o2_tx *const *txs, unsigned int count);

#endif /* O2_QUEUE_POOL_H */
