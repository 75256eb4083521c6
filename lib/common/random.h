/* SPDX-License-Identifier: BSD-3-Clause */
/* Random numbers from the caller's own state, unlike rte_rand(), so that a run can be replayed. */
#ifndef O2_COMMON_RANDOM_H
#define O2_COMMON_RANDOM_H

#include <stdint.h>

/* SplitMix64. Any value seeds it. */
static inline uint64_t
random_next(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

#endif /* O2_COMMON_RANDOM_H */
