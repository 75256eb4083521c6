/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Counters. They only grow, and each is read whole. Every call is safe on any thread. */
#ifndef O2_STATS_H
#define O2_STATS_H

#include <stdint.h>

#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A counter, summed over the control step and all queues. The strings are static. */
struct o2_xstat {
	const char *name;
	const char *help;
	uint64_t value;
	uint64_t reserved; /**< Zero. */
};

/**
 * Read up to @p count counters, always in the same order. @p xstats may be NULL if @p count is 0.
 *
 * @return How many counters there are, which may exceed @p count.
 */
unsigned int o2_xstats_get(const struct o2_port *port, struct o2_xstat *xstats, unsigned int count);

/**
 * Read one counter.
 *
 * @return 0, or -ENOENT.
 */
int o2_xstat_get(const struct o2_port *port, const char *name, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif /* O2_STATS_H */
