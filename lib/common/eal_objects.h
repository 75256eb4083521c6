/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Creating DPDK objects. DPDK's own constructors want a name that is unique in the process. These
 * need none, so a process can hold many ports. Each returns NULL if memory is short.
 */
#ifndef O2_COMMON_EAL_OBJECTS_H
#define O2_COMMON_EAL_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

#include <rte_hash.h>
#include <rte_ring.h>

/* Zeroed, cache-aligned memory, on NUMA node `socket` if that has room. Free with rte_free(). */
void *eal_zalloc(size_t size, int socket);

/* A ring with room for at least count elements. Free it with rte_free(). */
struct rte_ring *eal_ring_create(uint32_t count, uint32_t element_size, unsigned int flags,
                                 int socket);

/* rte_hash_create(), on the NUMA node that the parameters name if that has room, or else on any. */
struct rte_hash *eal_hash_create(const struct rte_hash_parameters *parameters);

/*
 * A hash table for `count` NIDs. It gives each a position below eal_nid_table_size(count), which
 * the caller uses to index an array of its own. The address `owner` makes the table's name unique.
 */
struct rte_hash *eal_nid_table_create(uint32_t count, const void *owner, int socket);

static inline uint32_t
eal_nid_table_size(uint32_t count)
{
	/* rte_hash refuses less than one bucket. */
	return count < 8 ? 8 : count;
}

#endif /* O2_COMMON_EAL_OBJECTS_H */
