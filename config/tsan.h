/* SPDX-License-Identifier: BSD-3-Clause */
/* Included ahead of every file in a ThreadSanitizer build, to show it how rte_ring orders. */
#include <rte_config.h>

/* The trace points ask for this, and this header would otherwise include DPDK's before they do. */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif

/* On x86 the ring would rely on compiler barriers. */
#define RTE_USE_C11_MEM_MODEL 1

#include <rte_pause.h>

/*
 * A producer waits for the one before it with a relaxed load, and then releases the entries of
 * both. Processors pass that order on; the C11 model, which ThreadSanitizer follows, does not.
 */
#define rte_wait_until_equal_32(address, value, order) \
	rte_wait_until_equal_32(address, value, __ATOMIC_ACQUIRE)
