/* SPDX-License-Identifier: BSD-3-Clause */
/* What a router tells its peers, and how they move to another: links, silence and draining. */
#include <rte_common.h>

#include "scenario.h"

#define NEAR_SIDE cluster_nid(1, 100, 0)
#define FAR_SIDE cluster_nid(2, 100, 0)
#define FAR_SIDE_2 cluster_nid(2, 100, 1)
#define MULTI_RAIL "multi_rail=on "

static struct site_router *
router_with_two_far_nis(void)
{
	const o2_nid_t nids[] = {NEAR_SIDE, FAR_SIDE, FAR_SIDE_2};

	return router_open(cluster, nids, RTE_DIM(nids), "");
}

static void
test_f57_the_other_ni_takes_over_toward_a_simple_node(void **state __rte_unused)
{
	struct site_router *router = router_with_two_far_nis();
	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTE);
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE);
	struct o2_ni_info nis[3];

	require_every_size(client, server->member->nid);
	o2_lnet_ni_list(router->member->lnet, nis, RTE_DIM(nis));
	sim_host_set_link(
		cluster_host(cluster, nis[1].tx_bytes > nis[2].tx_bytes ? FAR_SIDE : FAR_SIDE_2),
		false);
	cluster_run(cluster, 100 * MILLISECOND);
	require_every_size(client, server->member->nid);
	assert_int_equal(router_stats(router).dropped, 0);
}

static void
test_f57_a_far_network_without_links_is_pushed_at_once(void **state __rte_unused)
{
	struct site_router *router = router_with_two_far_nis();

	router_between(cluster, 1, 2, 101, "");

	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTES MULTI_RAIL);
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTES);

	cluster_run(cluster, SECOND);
	sim_host_set_link(cluster_host(cluster, FAR_SIDE), false);
	cluster_run(cluster, 100 * MILLISECOND);
	assert_int_equal(route_state(client, NEAR_SIDE), O2_ROUTE_UP);
	sim_host_set_link(cluster_host(cluster, FAR_SIDE_2), false);
	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_NET_DOWN,
	                  100 * MILLISECOND);
	require_every_size(client, server->member->nid);
	assert_int_equal(router_stats(router).dropped, 0);
	sim_host_set_link(cluster_host(cluster, FAR_SIDE_2), true);
	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_UP,
	                  100 * MILLISECOND);
}

static void
test_f57_only_a_ping_shows_that_a_network_lives(void **state __rte_unused)
{
	router_with_two_far_nis();

	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTE MULTI_RAIL);
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE MULTI_RAIL);
	struct o2_route route;

	require_every_size(client, server->member->nid);
	cluster_run(cluster, 300 * SECOND);
	assert_int_equal(route_state(client, NEAR_SIDE), O2_ROUTE_UP);

	/* The server last pinged up to 60 s ago. From now on it only sends ACKs. */
	o2_route_list(server->lnet, &route, 1);
	assert_int_equal(o2_route_delete(server->lnet, route.net, route.gateway), 0);
	for (int second = 0; second < 45; second += 5) {
		cluster_run(cluster, 5 * SECOND);
		require_flow(client, (struct flow){server->member->nid, .left = 1, .size = 8});
	}
	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_NET_DOWN,
	                  67 * SECOND);
	route.state = 0;
	assert_int_equal(o2_route_add(server->lnet, &route, NULL), 0);
	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_UP, SECOND);
}

static void
test_a_forwarded_ping_counts_as_life(void **state __rte_unused)
{
	router_between(cluster, 1, 2, 100, "alive_router_check_interval=2 router_ping_timeout=1");

	struct endpoint *client =
		endpoint_on(cluster, 1, 1, CLIENT_ROUTE MULTI_RAIL "alive_router_check_interval=1");
	struct scripted *far = scripted_at(2, 1, FAR_SIDE);
	const struct lnet_fields ping = {.type = LNET_GET,
	                                 .length = 272,
	                                 .dst_nid = client->member->nid,
	                                 .src_nid = far->nid,
	                                 .match_bits = O2_PING_MATCH_BITS};

	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_NET_DOWN, 5 * SECOND);
	assert_true(scripted_send(far, 0, &ping));
	CLUSTER_RUN_UNTIL(cluster, route_state(client, NEAR_SIDE) == O2_ROUTE_UP, SECOND);
}

/* Drain the first of two routers under load, turn it on again, drain it again and restart it. */
static void
require_lossless_drain(const char *client_options, const char *server_options, uint64_t limit)
{
	const char *pools = "small_router_buffers=12 large_router_buffers=6";
	struct site_router *first = router_between(cluster, 1, 2, 100, pools);
	struct site_router *second = router_between(cluster, 1, 2, 101, pools);
	struct endpoint *client = endpoint_on(cluster, 1, 1, client_options);
	struct flow *flows[TRAFFIC_MAX_FLOWS];

	cluster->net.faults.latency = 5 * MILLISECOND;
	for (unsigned int i = 0; i < RTE_DIM(flows); i++)
		flows[i] = flow_start(
			client,
			(struct flow){endpoint_on(cluster, 2, 1 + i, server_options)->member->nid,
		                      UINT64_MAX, .window = 4, .size = i < 2 ? 8 : 8192,
		                      .op = i % 2});
	for (int round = 0; round < 2; round++) {
		uint64_t before = router_stats(first).forwarded;

		CLUSTER_RUN_UNTIL(cluster, router_stats(first).forwarded > before + 200, limit);
		assert_int_equal(router_pool(first, O2_POOL_LARGE).buffers, 6);
		o2_router_drain(first->router);
		assert_int_equal(o2_router_state(first->router), O2_ROUTER_DRAINING);
		CLUSTER_RUN_UNTIL(cluster, o2_router_state(first->router) == O2_ROUTER_OFF, limit);
		assert_int_equal(route_state(client, NEAR_SIDE), O2_ROUTE_NOT_ROUTER);
		assert_true(router_is_empty(first));
		cluster_run(cluster, SECOND);
		assert_int_equal(router_stats(first).dropped, 0);
		if (round == 0)
			o2_router_resume(first->router);
	}
	member_stop(first->member);
	CLUSTER_RUN_UNTIL(cluster, first->member->lnet == NULL, 5 * SECOND);
	first = router_between(cluster, 1, 2, 100, pools);
	CLUSTER_RUN_UNTIL(cluster, router_stats(first).forwarded > 200, 10 * SECOND);
	for (unsigned int i = 0; i < RTE_DIM(flows); i++) {
		flows[i]->left = 0;
		CLUSTER_RUN_UNTIL(cluster, flow_is_done(flows[i]), 30 * SECOND);
		assert_int_equal(flows[i]->failed, 0);
	}
	assert_int_equal(router_stats(first).dropped + router_stats(second).dropped, 0);
}

static void
test_f58_multi_rail_peers_move_at_the_push_and_lose_nothing(void **state __rte_unused)
{
	require_lossless_drain(CLIENT_ROUTES MULTI_RAIL, SERVER_ROUTES MULTI_RAIL, 3 * SECOND);
}

static void
test_f58_other_peers_move_at_their_next_check_and_lose_nothing(void **state __rte_unused)
{
	require_lossless_drain(CLIENT_ROUTES "alive_router_check_interval=4",
	                       SERVER_ROUTES "alive_router_check_interval=4", 7 * SECOND);
}

static void
test_a_drain_ends_in_time_although_a_peer_never_moves(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "router_drain_timeout=5");
	struct scripted *near = scripted_at(1, 1, NEAR_SIDE), *far = scripted_at(2, 1, FAR_SIDE);
	const struct lnet_fields put = {
		.type = LNET_PUT, .dst_nid = far->nid, .src_nid = near->nid, .portal = 9};

	o2_router_drain(router->router);
	for (int i = 0; i < 60; i++) {
		assert_true(scripted_send(near, 0, &put));
		cluster_run(cluster, 100 * MILLISECOND);
	}
	assert_int_equal(o2_router_state(router->router), O2_ROUTER_OFF);
	assert_in_range(router_stats(router).forwarded, 50, 52);
	assert_int_equal(router_stats(router).drops[O2_DROP_OFF],
	                 60 - router_stats(router).forwarded);
}

static void
test_removing_an_ni_frees_the_messages_that_wait_from_it(void **state __rte_unused)
{
	const o2_nid_t nids[] = {FAR_SIDE, NEAR_SIDE};
	struct site_router *router =
		router_open(cluster, nids, 2, "router_stall_ms=60000 router_timeout_ms=60000");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE);
	struct endpoint *client = endpoint_on(cluster, 1, 1, CLIENT_ROUTE);

	require_every_size(client, server->member->nid);
	server->member->frozen_until = cluster_now(cluster) + 10 * SECOND;
	flow_start(client,
	           (struct flow){server->member->nid, .left = 12, .window = 12, .size = 8192});
	CLUSTER_RUN_UNTIL(cluster, router_stats(router).waiting == 4, SECOND);
	assert_int_equal(o2_lnet_ni_remove(router->member->lnet, NEAR_SIDE, NULL), 0);
	CLUSTER_RUN_UNTIL(cluster, o2_lnet_ni_list(router->member->lnet, NULL, 0) == 1, 8 * SECOND);
	assert_int_equal(router_stats(router).drops[O2_DROP_OFF], 4);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f57_the_other_ni_takes_over_toward_a_simple_node),
		SCENARIO(test_f57_a_far_network_without_links_is_pushed_at_once),
		SCENARIO(test_f57_only_a_ping_shows_that_a_network_lives),
		SCENARIO(test_a_forwarded_ping_counts_as_life),
		SCENARIO(test_f58_multi_rail_peers_move_at_the_push_and_lose_nothing),
		SCENARIO(test_f58_other_peers_move_at_their_next_check_and_lose_nothing),
		SCENARIO(test_a_drain_ends_in_time_although_a_peer_never_moves),
		SCENARIO(test_removing_an_ni_frees_the_messages_that_wait_from_it),
	};

	scenario_prepare(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
