/* SPDX-License-Identifier: BSD-3-Clause */
/* What the router's cmocka programs share. See scenario.h. */
#include "scenario.h"

#include <stdlib.h>

#include <rte_common.h>
#include <rte_log.h>

struct cluster *cluster;
static uint64_t seed = 1;
static bool traced;
static struct scripted *scripted_nodes[8];
static unsigned int scripted_count;

void
scenario_prepare(int argc, char **argv)
{
	if (cluster_prepare(512) != 0)
		exit(EXIT_FAILURE);
	if (argc > 1)
		seed = strtoull(argv[1], NULL, 0);
	traced = argc > 2;
	if (traced) {
		cmocka_set_test_filter(argv[2]);
		rte_log_set_level_pattern("o2.*", RTE_LOG_INFO);
	}
	print_message("seed %lu\n", seed);
}

static void
report_failure(struct sim_clock *clock, const char *text)
{
	fail_msg("at %.6f s: %s", (double)clock->now / SECOND, text);
}

int
scenario_set_up(void **state __rte_unused)
{
	traffic_reset();
	scripted_count = 0;
	cluster = cluster_create(seed, report_failure);
	cluster->net.clock.trace = traced ? stdout : NULL;
	return 0;
}

int
scenario_tear_down(void **state __rte_unused)
{
	while (scripted_count != 0)
		scripted_close(scripted_nodes[--scripted_count]);
	cluster_destroy(cluster);
	return 0;
}

struct scripted *
scripted_at(unsigned int net, unsigned int node, o2_nid_t router)
{
	struct scripted *scripted = scripted_open(cluster, cluster_nid(net, node, 0));

	assert_true(scripted_count < RTE_DIM(scripted_nodes));
	scripted_nodes[scripted_count++] = scripted;
	scripted_dial(scripted, 0, router);
	CLUSTER_RUN_UNTIL(cluster, scripted->conns[0].established, SECOND);
	cluster_run(cluster, 10 * MILLISECOND);
	return scripted;
}

void
require_flow(struct endpoint *from, struct flow model)
{
	struct flow *flow = flow_start(from, model);

	CLUSTER_RUN_UNTIL(cluster, flow_is_done(flow), 60 * SECOND);
	assert_int_equal(flow->last_error, 0);
	assert_int_equal(flow->succeeded, model.left);
}

void
require_every_size(struct endpoint *from, o2_nid_t to)
{
	static const uint32_t sizes[] = {0,    8,    O2_INLINE_MAX,   O2_INLINE_MAX + 8,
	                                 4096, 4104, TRAFFIC_MAX_SIZE};

	for (size_t i = 0; i < RTE_DIM(sizes); i++)
		for (int op = O2_PUT; op <= O2_GET; op++)
			require_flow(from, (struct flow){to, .left = 40, .window = 24,
			                                 .size = sizes[i], .op = op});
}
