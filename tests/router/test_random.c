/* SPDX-License-Identifier: BSD-3-Clause */
/* test_random FIRST_SEED RUNS [trace]: plays a story.h for each seed, and stops at a failure. */
#include <err.h>
#include <stdlib.h>

#include <rte_log.h>

#include "story.h"

static uint64_t seed;

static void
report_failure(struct sim_clock *clock, const char *text)
{
	errx(EXIT_FAILURE, "seed %lu fails at %.6f s: %s", seed, (double)clock->now / SECOND, text);
}

int
main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: %s FIRST_SEED RUNS [trace]", argv[0]);
	if (cluster_prepare(512) != 0)
		errx(EXIT_FAILURE, "cannot start EAL");
	if (argc > 3)
		rte_log_set_level_pattern("o2.*", RTE_LOG_INFO);

	const uint64_t first = strtoull(argv[1], NULL, 0), runs = strtoull(argv[2], NULL, 0);

	for (seed = first; seed != first + runs; seed++) {
		struct cluster *cluster = cluster_create(seed, report_failure);
		uint8_t bytes[512];

		cluster->net.clock.trace = argc > 3 ? stdout : NULL;
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = sim_random(&cluster->net.clock) >> 32;
		story_play(cluster, bytes, sizeof(bytes));
		cluster_destroy(cluster);
	}
	printf("seeds %lu to %lu pass\n", first, first + runs - 1);
	return EXIT_SUCCESS;
}
