/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial runs a few laps with each kind of store. The faster kind runs until the next trial. */
#include "stores.h"

#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "layout.h"

/* The first of these is not timed, since it finds the lines as the other kind left them. */
#define LAPS_PER_MODE 4U
#define LAPS_PER_TRIAL 256U

/* Streaming must win by an eighth, so a tie, as when the application sets the pace, is a loss. */
static bool
streaming_wins(const struct shm_stores *stores)
{
	return stores->best_lap[true] + stores->best_lap[true] / 8 < stores->best_lap[false];
}

void
shm_stores_end_lap(struct shm_stores *stores, uint64_t now)
{
	uint64_t *best = &stores->best_lap[stores->streaming];
	uint64_t took = now - stores->lap_start;
	uint32_t lap = stores->lap++ % LAPS_PER_TRIAL;

	stores->lap_start = now;
	stores->bytes = 0;
	if (lap % LAPS_PER_MODE == 0)
		*best = UINT64_MAX;
	else if (took < *best)
		*best = took;
	if (lap == LAPS_PER_MODE - 1)
		stores->streaming = !stores->streaming;
	else if (lap == 2 * LAPS_PER_MODE - 1)
		stores->streaming = streaming_wins(stores);
}

void
shm_stream(void *restrict to, const void *restrict from, size_t lines)
{
#ifdef __x86_64__
#pragma GCC unroll 4
	for (size_t i = 0; i < lines * (SHM_LINE / sizeof(__m128i)); i++)
		_mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
#else
	memcpy(to, from, lines * SHM_LINE);
#endif
}

void
shm_stream_fence(void)
{
#ifdef __x86_64__
	_mm_sfence();
#endif
}
