/* SPDX-License-Identifier: BSD-3-Clause */
/* A script for a routed site: its routers' options, traffic, wild messages, faults and the clock.
 */
#include "fuzz.h"
#include "router/story.h"

static void
report_failure(struct sim_clock *clock, const char *text)
{
	fprintf(stderr, "at %.6f s: %s\n", (double)clock->now / SECOND, text);
	abort();
}

int
LLVMFuzzerInitialize(int *argc __attribute__((unused)), char ***argv __attribute__((unused)))
{
	REQUIRE(cluster_prepare(512) == 0);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cluster *cluster = cluster_create(1, report_failure);

	story_play(cluster, data, size);
	cluster_destroy(cluster);
	return 0;
}
