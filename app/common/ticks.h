/* SPDX-License-Identifier: BSD-3-Clause */
/* Time, in the ticks of EAL's timer. */
#ifndef COMMON_TICKS_H
#define COMMON_TICKS_H

#include <stdint.h>

#include <rte_cycles.h>

#define NEVER UINT64_MAX

static inline uint64_t
ticks_now(void)
{
	return rte_get_timer_cycles();
}

static inline uint64_t
ticks_from(double seconds)
{
	return (uint64_t)(seconds * (double)rte_get_timer_hz());
}

static inline uint64_t
ticks_after(double seconds)
{
	return ticks_now() + ticks_from(seconds);
}

static inline double
ticks_to_seconds(uint64_t ticks)
{
	return (double)ticks / (double)rte_get_timer_hz();
}

#endif /* COMMON_TICKS_H */
