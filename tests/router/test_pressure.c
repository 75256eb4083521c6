/* SPDX-License-Identifier: BSD-3-Clause */
/* A router whose peers are slow, stopped or dead, and one whose pools are short. */
#include <rte_common.h>

#include "scenario.h"

#define NEAR_SIDE cluster_nid(1, 100, 0)
#define FAR_SIDE cluster_nid(2, 100, 0)
#define ENDLESS UINT64_MAX

enum harm {
	STOPPED,
	KILLED,
	UNPLUGGED,
};

static uint32_t
most_used(const struct site_router *router, enum o2_router_pool pool)
{
	return router_pool(router, pool).buffers - router_pool(router, pool).least_free;
}

static void
do_harm(struct member *member, enum harm harm, uint64_t duration)
{
	if (harm == STOPPED)
		member->frozen_until = cluster_now(cluster) + duration;
	else
		member_crash(member, harm == UNPLUGGED);
}

/*
 * One client sends to two servers over one connection, so a message that waits for either holds a
 * credit that both need. The client keeps offering the victim 16 messages every 100 ms. The healthy
 * server's rate is taken over 20 s from the moment of the harm, and so includes its detection.
 */
static void
require_isolation(enum harm harm, uint32_t size)
{
	const uint64_t span = 20 * SECOND, tick = 100 * MILLISECOND;
	struct site_router *router = router_between(cluster, 1, 2, 100, "");
	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTE "packing=off");
	struct endpoint *healthy = endpoint_on(cluster, 2, 1, SERVER_ROUTE);
	struct endpoint *victim = endpoint_on(cluster, 2, 2, SERVER_ROUTE "packing=off");
	struct flow *good = flow_start(
		client, (struct flow){healthy->member->nid, ENDLESS, .window = 4, .size = size});
	struct flow *bad = flow_start(client, (struct flow){victim->member->nid, .window = 16,
	                                                    .size = size, .no_ack = true});
	uint64_t counts[2];

	/* Long delays keep the number of messages, and so the test's run time, small. */
	cluster->net.faults.latency = 2 * MILLISECOND;
	cluster_run(cluster, SECOND);
	for (int phase = 0; phase < 2; phase++) {
		uint64_t before = good->succeeded;

		if (phase == 1)
			do_harm(victim->member, harm, span);
		for (uint64_t time = 0; time < (phase == 0 ? span / 4 : span); time += tick) {
			bad->left = 16;
			cluster_run(cluster, tick);
		}
		counts[phase] = good->succeeded - before;
	}
	print_message("the healthy destination keeps %.1f%% of its rate\n",
	              100.0 * (double)counts[1] / (double)(4 * counts[0]));
	assert_true(counts[1] * 10 >= 4 * counts[0] * 9);
	assert_int_equal(good->failed, 0);
	assert_int_equal(router_stats(router).stalled, 1);
	assert_true(router_stats(router).dropped > 1000);
	/*
	 * The victim has its quarter of a pool. The healthy flow has its window, and as many again
	 * whose ACKs have overtaken the completions that free their buffers.
	 */
	assert_in_range(most_used(router, O2_POOL_LARGE), 0, 32 / 4 + 2 * 4);
	assert_in_range(most_used(router, O2_POOL_SMALL), 0, 64 / 4 + 2 * 4);

	/* The router takes the victim back by itself. */
	good->left = bad->left = 0;
	cluster_run(cluster, 30 * SECOND);
	if (harm != STOPPED)
		endpoint_on(cluster, 2, 2, SERVER_ROUTE);
	cluster_run(cluster, SECOND);
	require_flow(client, (struct flow){bad->to, .left = 50, .window = 16, .size = size});
	CLUSTER_RUN_UNTIL(cluster, router_is_empty(router), SECOND);
	assert_int_equal(router_stats(router).stalled, 0);
}

static void
test_a_stopped_destination_leaves_small_messages_their_rate(void **state __rte_unused)
{
	require_isolation(STOPPED, 8);
}

static void
test_a_stopped_destination_leaves_bulk_its_rate(void **state __rte_unused)
{
	require_isolation(STOPPED, 8192);
}

static void
test_a_killed_destination_leaves_others_their_rate(void **state __rte_unused)
{
	require_isolation(KILLED, 8192);
}

static void
test_an_unplugged_destination_leaves_others_their_rate(void **state __rte_unused)
{
	require_isolation(UNPLUGGED, 8);
}

static void
test_a_slow_destination_holds_its_senders_back_and_loses_nothing(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE "packing=off");
	struct flow *flows[4];

	server->member->lag = 20 * MILLISECOND;
	for (unsigned int i = 0; i < RTE_DIM(flows); i++)
		flows[i] = flow_start(endpoint_on(cluster, 1, 1 + i, CLIENT_ROUTE),
		                      (struct flow){server->member->nid, .left = 300, .window = 64,
		                                    .size = i % 2 != 0 ? 8 : 8192, .no_ack = true});
	CLUSTER_RUN_UNTIL(cluster, arrived(server, 0, 0) == 1200, 60 * SECOND);
	for (unsigned int i = 0; i < RTE_DIM(flows); i++)
		assert_int_equal(flows[i]->failed, 0);
	assert_int_equal(router_stats(router).dropped, 0);
	assert_int_equal(most_used(router, O2_POOL_LARGE), 32 / 4);
	assert_int_equal(most_used(router, O2_POOL_SMALL), 64 / 4);
}

static void
test_the_pools_and_not_max_queued_bytes_bound_what_waits(void **state __rte_unused)
{
	struct site_router *router = router_between(
		cluster, 1, 2, 100, "large_router_buffers=64 max_queued_bytes=256k peer_credits=2");

	cluster_host(cluster, cluster_nid(2, 1, 0))->traits.bandwidth = 20000000;

	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE);

	flow_start(endpoint_on(cluster, 1, 1, CLIENT_ROUTE),
	           (struct flow){server->member->nid, .left = 200, .window = 32, .size = 65536,
	                         .no_ack = true});
	CLUSTER_RUN_UNTIL(cluster, arrived(server, 0, 0) == 200, 30 * SECOND);
	assert_int_equal(router_stats(router).dropped, 0);
}

static void
test_no_wait_outlasts_the_timeout(void **state __rte_unused)
{
	struct site_router *router =
		router_between(cluster, 1, 2, 100, "router_timeout_ms=2000 router_stall_ms=60000");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE);
	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTE "peer_credits=8");

	require_every_size(client, server->member->nid);
	server->member->frozen_until = cluster_now(cluster) + 10 * SECOND;
	flow_start(client, (struct flow){server->member->nid, .left = 15, .window = 15,
	                                 .size = 8192, .no_ack = true});
	cluster_run(cluster, 1900 * MILLISECOND);
	assert_int_equal(router_stats(router).waiting, 15 - 8);
	assert_int_equal(router_stats(router).dropped, 0);
	cluster_run(cluster, 300 * MILLISECOND);
	assert_int_equal(router_stats(router).waiting, 0);
	CLUSTER_RUN_UNTIL(cluster, router_is_empty(router), 3 * SECOND);
	assert_int_equal(router_stats(router).dropped, 15);
}

/* It announces bulk data and never sends it. */
static void
test_a_dead_sender_holds_only_its_own_buffers(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "peer_buffer_credits=3");
	const o2_nid_t server = endpoint_on(cluster, 2, 1, SERVER_ROUTE)->member->nid;
	struct scripted *dead = scripted_at(1, 9, NEAR_SIDE);
	const struct lnet_fields put = {.type = LNET_PUT,
	                                .length = 8192,
	                                .dst_nid = server,
	                                .src_nid = dead->nid,
	                                .portal = 9};

	dead->withholds_bulk = true;
	while (scripted_send(dead, 0, &put))
		continue;
	cluster_run(cluster, 100 * MILLISECOND);
	assert_int_equal(most_used(router, O2_POOL_LARGE), 3);
	require_every_size(endpoint_on(cluster, 1, 1, CLIENT_ROUTE), server);
	assert_int_equal(router_stats(router).dropped, 0);
	CLUSTER_RUN_UNTIL(cluster, router_is_empty(router), 20 * SECOND);
	assert_true(router_stats(router).drops[O2_DROP_RECEIVE_FAILED] >= 3);
	assert_int_equal(router_stats(router).dropped, SCRIPTED_DEPTH);
	assert_true(router_stats(router).drops[O2_DROP_TIMEOUT] != 0);
}

/* Each router's pool would fill with messages for the other, if it kept none for each direction. */
static void
test_two_routers_with_short_pools_do_not_block_each_other(void **state __rte_unused)
{
	struct site_router *routers[] = {
		router_between(
			cluster, 1, 2, 100,
			"large_router_buffers=8 peer_credits=32 routes=o2ib3:10.2.101.1@o2ib2"),
		router_between(
			cluster, 2, 3, 101,
			"large_router_buffers=8 peer_credits=32 routes=o2ib1:10.2.100.1@o2ib2"),
	};
	struct endpoint *ends[20];
	struct flow *flows[20];

	for (unsigned int i = 0; i < RTE_DIM(ends); i++)
		ends[i] = i % 2 == 0
		                  ? endpoint_on(cluster, 1, 1 + i, "routes=o2ib3:10.1.100.1@o2ib1")
		                  : endpoint_on(cluster, 3, 1 + i, "routes=o2ib1:10.3.101.1@o2ib3");
	for (unsigned int i = 0; i < RTE_DIM(ends); i++)
		flows[i] = flow_start(ends[i], (struct flow){ends[i ^ 1]->member->nid, .left = 40,
		                                             .window = 8, .size = 8192});
	for (unsigned int i = 0; i < RTE_DIM(ends); i++) {
		CLUSTER_RUN_UNTIL(cluster, flow_is_done(flows[i]), 30 * SECOND);
		assert_int_equal(flows[i]->failed, 0);
	}
	for (size_t i = 0; i < RTE_DIM(routers); i++) {
		assert_int_equal(router_stats(routers[i]).dropped, 0);
		assert_true(most_used(routers[i], O2_POOL_LARGE) >= 7);
	}
}

static void
test_one_buffer_of_each_class_is_enough(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100,
	                                            "tiny_router_buffers=1 small_router_buffers=1 "
	                                            "large_router_buffers=1 peer_credits=2");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE "packing=off");

	require_every_size(endpoint_on(cluster, 1, 1, CLIENT_ROUTE), server->member->nid);
	assert_int_equal(router_stats(router).dropped, 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_a_stopped_destination_leaves_small_messages_their_rate),
		SCENARIO(test_a_stopped_destination_leaves_bulk_its_rate),
		SCENARIO(test_a_killed_destination_leaves_others_their_rate),
		SCENARIO(test_an_unplugged_destination_leaves_others_their_rate),
		SCENARIO(test_a_slow_destination_holds_its_senders_back_and_loses_nothing),
		SCENARIO(test_the_pools_and_not_max_queued_bytes_bound_what_waits),
		SCENARIO(test_no_wait_outlasts_the_timeout),
		SCENARIO(test_a_dead_sender_holds_only_its_own_buffers),
		SCENARIO(test_two_routers_with_short_pools_do_not_block_each_other),
		SCENARIO(test_one_buffer_of_each_class_is_enough),
	};

	scenario_prepare(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
