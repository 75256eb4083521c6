/* SPDX-License-Identifier: BSD-3-Clause */
/* The trials. Each way runs a stint of laps, and the winner runs until the next trial. */
#include "stores.h"

#define STINT 4U /* The first lap is not timed: it meets the lines as the other way left them. */
#define LAPS_PER_TRIAL 256U

/* Ordinary stores win a tie, as when the application sets the pace. */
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
	if (lap % STINT == 0)
		*best = UINT64_MAX;
	else if (took < *best)
		*best = took;
	if (lap == STINT - 1)
		stores->streaming = !stores->streaming;
	else if (lap == 2 * STINT - 1)
		stores->streaming = streaming_wins(stores);
}
