/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating unnamed DPDK objects. */
#include "eal_objects.h"

#include <stdio.h>

#include <rte_malloc.h>

#include "o2_nid.h"

void *
eal_zalloc(size_t size, int socket)
{
	void *memory = rte_zmalloc_socket("o2pmd", size, RTE_CACHE_LINE_SIZE, socket);

	return memory != NULL ? memory : rte_zmalloc("o2pmd", size, RTE_CACHE_LINE_SIZE);
}

struct rte_ring *
eal_ring_create(uint32_t count, uint32_t element_size, unsigned int flags, int socket)
{
	uint32_t slots = rte_align32pow2(count + 1);
	ssize_t size = rte_ring_get_memsize_elem(element_size, slots);
	struct rte_ring *ring = size > 0 ? eal_zalloc(size, socket) : NULL;

	if (ring != NULL && rte_ring_init(ring, "o2pmd", slots, flags) != 0) {
		rte_free(ring);
		return NULL;
	}
	return ring;
}

struct rte_hash *
eal_hash_create(const struct rte_hash_parameters *parameters)
{
	struct rte_hash_parameters anywhere = *parameters;
	struct rte_hash *table = NULL;

	/* Trying a NUMA node that has no memory at all would only fill the log with errors. */
	void *trial = rte_malloc_socket("o2pmd", 1, 0, parameters->socket_id);

	rte_free(trial);
	if (trial != NULL)
		table = rte_hash_create(parameters);
	anywhere.socket_id = SOCKET_ID_ANY;
	return table != NULL ? table : rte_hash_create(&anywhere);
}

struct rte_hash *
eal_nid_table_create(uint32_t count, const void *owner, int socket)
{
	char name[RTE_HASH_NAMESIZE];
	struct rte_hash_parameters parameters = {
		.name = name,
		.entries = eal_nid_table_size(count),
		.key_len = sizeof(o2_nid_t),
		.socket_id = socket,
		/* Without overflow buckets, an add can fail before the table is full. */
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};

	snprintf(name, sizeof(name), "o2_%p", owner);
	return eal_hash_create(&parameters);
}
