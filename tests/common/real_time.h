/* SPDX-License-Identifier: BSD-3-Clause */
/* The clock of the tests that do not run on virtual time. */
#ifndef O2_TESTS_REAL_TIME_H
#define O2_TESTS_REAL_TIME_H

#include <stdint.h>
#include <time.h>

static inline uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline uint64_t
now_ms(void)
{
	return now_ns() / 1000000;
}

#endif /* O2_TESTS_REAL_TIME_H */
