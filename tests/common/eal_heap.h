/* SPDX-License-Identifier: BSD-3-Clause */
/* How much of DPDK's heap is taken, to find leaks that no sanitizer sees. */
#ifndef O2_TESTS_EAL_HEAP_H
#define O2_TESTS_EAL_HEAP_H

#include <rte_lcore.h>
#include <rte_malloc.h>

static inline size_t
eal_bytes_in_use(void)
{
	struct rte_malloc_socket_stats stats;
	size_t bytes = 0;

	for (unsigned int i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			bytes += stats.heap_allocsz_bytes;
	return bytes;
}

#endif /* O2_TESTS_EAL_HEAP_H */
