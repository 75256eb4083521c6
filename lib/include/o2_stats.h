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
 * Read a port's counters, always in the same order.
 *
 * @param port The port to read.
 * @param[out] xstats Receives the counters. May be NULL if @p count is 0.
 * @param count The room in @p xstats.
 * @return How many counters there are, which may exceed @p count.
 */
unsigned int o2_xstats_get(const struct o2_port *port, struct o2_xstat *xstats, unsigned int count);

/**
 * Read one counter.
 *
 * @param port The port to read.
 * @param name As o2_xstats_get() gives it, such as "tx_messages".
 * @param[out] value Receives the count.
 * @return 0, or -ENOENT if there is no such counter.
 */
int o2_xstat_get(const struct o2_port *port, const char *name, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif /* O2_STATS_H */
