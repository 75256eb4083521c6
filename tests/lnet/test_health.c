/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures: health, resends, recovery, and the checks of gateways. */
#include "lnet/ni.h"
#include "lnet/ping_data.h"
#include "scene.h"

#define VIA_G "routes=o2ib1:10.0.8.1@o2ib"
#define VIA_G_AND_H "routes=o2ib1:10.0.8.1@o2ib,o2ib1:10.0.9.1@o2ib"

static uint64_t
counter_of(const struct endpoint *endpoint, o2_nid_t nid, const char *name)
{
	uint64_t value;

	assert_int_equal(o2_xstat_get(o2_lnet_ni_port(endpoint->lnet, nid), name, &value), 0);
	return value;
}

/* Take a link down under traffic, and bring it back. Returns the longest pause. */
static uint64_t
pause_for_loss_of(o2_nid_t lost, unsigned int second_net)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(second_net, 1)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(second_net, 1)), "");
	o2_nid_t from = lost == A(0, 0) ? lost : 0, to = lost == B(0, 0) ? lost : 0;

	introduce(a, b, B(0, 0));

	struct flow *flow = flow_start(
		a, (struct flow){.to = B(0, 0), .left = UINT64_MAX, .window = 16, .size = 8192});

	cluster_run(cluster, 20 * MILLISECOND);
	set_link(lost, false);
	cluster_run(cluster, 150 * MILLISECOND);

	/* Only messages that were in flight on that rail may fail. */
	uint64_t failed = flow->failed;

	assert_in_range(failed, 0, 16);
	set_link(lost, true);
	forget_arrivals(b);
	RUN_UNTIL(arrived(b, from, to) > 50, 2 * SECOND);
	assert_int_equal(flow->failed, failed);
	close_endpoint(a);
	close_endpoint(b);
	return flow->longest_pause;
}

static void
test_a_reported_link_loss_pauses_traffic_briefly(void **state __rte_unused)
{
	cluster->net.faults.latency = 400 * MICROSECOND;
	for (unsigned int net = 0; net <= 1; net++) {
		uint64_t ours = pause_for_loss_of(A(0, 0), net),
			 theirs = pause_for_loss_of(B(0, 0), net);

		print_message("%s: pauses of %.1f ms for our link, and %.1f ms for the peer's\n",
		              net == 0 ? "one network" : "two networks", ours / 1e6, theirs / 1e6);
		assert_in_range(RTE_MAX(ours, theirs), 0, 100 * MILLISECOND);
	}
}

/* Lustre 2.17 goes on listing an NI as down after its link has returned. */
static void
test_a_nid_that_answers_is_used_though_it_is_listed_as_down(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 1)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 1)), "");
	struct o2_ping_info info;

	introduce(a, b, B(0, 0));
	assert_int_equal(o2_ping_decode(b->lnet->ping_data, b->lnet->ping_length, &info, NULL), 0);
	for (uint32_t i = 0; i < info.count; i++)
		info.nis[i].up = info.nis[i].nid != B(1, 1);
	lnet_ping_encode(b->lnet->ping_data, &info);
	b->lnet->ports_version++;
	cluster_run(cluster, MILLISECOND);
	assert_int_equal(o2_lnet_discover(a->lnet, B(0, 0)), 0);
	cluster_run(cluster, SECOND);
	assert_int_not_equal(peer_ni_of(a, B(1, 1)).recovery_pings, 0);

	forget_arrivals(b);
	send_well(a, B(0, 0), 1000);
	assert_in_range(arrived(b, 0, B(1, 1)), 300, 700);
}

static void
test_only_a_message_that_was_never_posted_moves(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "max_queued_bytes=1m");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	introduce(a, b, B(0, 0));
	send_well(a, B(0, 0), 4);

	/* This one arrives and fails, so a second copy would be a duplicate. */
	cluster_host(cluster, A(0, 0))->traits.lose_acks = 1;
	cluster_host(cluster, A(1, 0))->traits.lose_acks = 1;
	assert_int_equal(
		run_flow(a, (struct flow){.to = B(0, 0), .left = 1, .no_ack = true}).failed, 1);
	cluster_run(cluster, 10 * SECOND);
	assert_int_equal(traffic_failed_but_delivered(), 1);
	assert_int_equal(ni_of(a, A(0, 0)).resends + ni_of(a, A(1, 0)).resends, 0);

	/* These wait for a dial that fails, and then for room on the other rail. */
	cluster_host(cluster, A(0, 0))->traits.lose_acks = 0;
	cluster_host(cluster, A(1, 0))->traits.lose_acks = 0;
	o2_peer_disconnect(o2_lnet_ni_port(a->lnet, A(1, 0)), B(1, 0));
	cluster_run(cluster, SECOND);
	cut_silently(B(1, 0), true);
	cluster_host(cluster, A(0, 0))->traits.bandwidth = 2000000;

	struct flow flow =
		run_flow(a, (struct flow){.to = B(0, 0), .left = 300, .window = 60, .size = 65536});

	assert_int_equal(flow.failed, 0);
	assert_true(ni_of(a, A(1, 0)).resends > 0);
}

/* Cut a rail off for that long, mend it, and return how long it takes to carry traffic again. */
static uint64_t
time_to_return_after(uint64_t outage)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	introduce(a, b, B(0, 0));
	send_well(a, B(0, 0), 4);
	cut_silently(B(1, 0), true);
	assert_in_range(
		run_flow(a, (struct flow){.to = B(0, 0), .left = 80, .window = 8, .size = 40000})
			.failed,
		1, 8);
	cluster_run(cluster, outage);
	assert_int_equal(peer_ni_of(a, B(1, 0)).health, O2_HEALTH_MAX - 100);
	assert_int_equal(ni_of(a, A(1, 0)).health, O2_HEALTH_MAX - 100);
	assert_int_equal(ni_of(a, A(0, 0)).health, O2_HEALTH_MAX);
	assert_in_range(peer_ni_of(a, B(1, 0)).recovery_pings, 3, 10 + outage / (30 * SECOND));
	cut_silently(B(1, 0), false);

	uint64_t mended = cluster_now(cluster);

	RUN_UNTIL(peer_ni_of(a, B(1, 0)).health + ni_of(a, A(1, 0)).health == 2 * O2_HEALTH_MAX,
	          60 * SECOND);
	mended = cluster_now(cluster) - mended;
	forget_arrivals(b);
	send_well(a, B(0, 0), 20);
	assert_int_equal(arrived(b, A(1, 0), 0), 10);
	close_endpoint(a);
	close_endpoint(b);
	return mended;
}

static void
test_f48_a_long_outage_costs_one_step(void **state __rte_unused)
{
	/* The pause between pings is at most 30 s, and a dial may be under way. */
	assert_in_range(time_to_return_after(20 * SECOND), 0, 36 * SECOND);
	assert_in_range(time_to_return_after(600 * SECOND), 0, 36 * SECOND);
}

static void
test_f50_with_one_path_there_is_no_health_and_no_resend(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0)), "multi_rail=on");
	uint64_t end = cluster_now(cluster) + 5 * SECOND, failed = 0;

	introduce(a, b, B(0, 0));
	close_endpoint(b);
	for (; cluster_now(cluster) < end; cluster_run(cluster, 200 * MILLISECOND))
		failed += run_flow(a, (struct flow){.to = B(0, 0), .left = 1}).failed;
	assert_true(failed > 10);
	assert_int_equal(ni_of(a, A(0, 0)).resends, 0);
	assert_int_equal(ni_of(a, A(0, 0)).health, O2_HEALTH_MAX);
	assert_int_equal(peer_ni_of(a, B(0, 0)).health, O2_HEALTH_MAX);
	endpoint_open(cluster, NIDS(B(0, 0)), "multi_rail=on");
	send_well(a, B(0, 0), 1);
}

static void
test_f51_a_flood_of_failures_is_worked_off_in_bounded_steps(void **state __rte_unused)
{
	struct member *gateway = gateway_open(cluster, NIDS(G(0, 0), G(0, 1), G(1, 0)), "");
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), VIA_G " ntx=16384");

	RUN_UNTIL(knows_us(a, G(0, 0)), SECOND);
	gateway->frozen_until = cluster_now(cluster) + SECOND;

	struct flow *flow =
		flow_start(a, (struct flow){.to = B(1, 0), .left = 10000, .window = 10000});

	RUN_UNTIL(flow->left == 0, 100 * MILLISECOND);
	member_crash(gateway, false);
	for (uint64_t end = cluster_now(cluster) + 30 * SECOND; !flow_is_done(flow);) {
		uint64_t before = flow->failed;

		assert_true(sim_advance(&cluster->net.clock, end));
		assert_in_range(flow->failed - before, 0, 2 * O2_LNET_BURST);
	}
	assert_int_equal(flow->failed, 10000);
	assert_in_range(ni_of(a, A(0, 0)).resends + ni_of(a, A(0, 1)).resends, 5000, 2 * 10000);
}

static unsigned int
state_of_route(const struct endpoint *endpoint, unsigned int index)
{
	struct o2_route routes[2];

	assert_in_range(o2_route_list(endpoint->lnet, routes, RTE_DIM(routes)), index + 1, 2);
	return routes[index].state;
}

static void
test_f55_a_fault_of_our_ni_never_takes_a_route_down(void **state __rte_unused)
{
	gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "discovery=off");
	endpoint_open(cluster, NIDS(B(1, 0)), "routes=o2ib:10.1.8.1@o2ib1");
	for (unsigned int lost = 0; lost < 2; lost++) {
		cut_silently(A(0, lost), true);

		struct endpoint *a =
			endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)),
		                      VIA_G " discovery=off alive_router_check_interval=2");
		struct flow *flow = flow_start(a, (struct flow){.to = B(1, 0)});

		for (unsigned int second = 0; second < 60; second++) {
			uint64_t end = cluster_now(cluster) + SECOND;

			flow->left = 1;
			for (cluster_wake(cluster); sim_advance(&cluster->net.clock, end);)
				assert_in_range(state_of_route(a, 0), O2_ROUTE_UNCHECKED,
				                O2_ROUTE_UP);
		}
		assert_int_equal(flow->failed, 0);
		assert_true(flow->succeeded > 40);
		assert_int_equal(ni_of(a, A(0, 1 - lost)).health, O2_HEALTH_MAX);
		if (lost == 0)
			assert_true(ni_of(a, A(0, lost)).health < O2_HEALTH_MAX);
		close_endpoint(a);
		cut_silently(A(0, lost), false);
	}
}

static void
check_with_a_gateway_that_hangs(const char *options)
{
	struct member *hanging = gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "");
	struct member *sound = gateway_open(cluster, NIDS(H(0, 0), H(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(1, 0)), "routes=o2ib:10.1.9.1@o2ib1");

	/* Its connection opens first, and it stops as soon as it has accepted that. */
	sound->frozen_until = cluster_now(cluster) + 10 * MILLISECOND;

	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), options);

	RUN_UNTIL(counter_of(a, A(0, 0), "conns_established") == 1, 5 * MILLISECOND);
	hanging->frozen_until = cluster_now(cluster) + 10 * SECOND;
	RUN_UNTIL(state_of_route(a, 1) == O2_ROUTE_UP, 100 * MILLISECOND);
	if (strstr(options, "before_use") != NULL)
		send_well(a, B(1, 0), 20);
	assert_int_equal(state_of_route(a, 0), O2_ROUTE_UNCHECKED);
	RUN_UNTIL(state_of_route(a, 0) == O2_ROUTE_NO_ANSWER, 4 * SECOND);
	send_well(a, B(1, 0), 20);
	RUN_UNTIL(state_of_route(a, 0) == O2_ROUTE_UP, 15 * SECOND);
	close_endpoint(a);
	close_endpoint(b);
	member_stop(hanging);
	member_stop(sound);
	RUN_UNTIL(LIST_EMPTY(&cluster->members), 5 * SECOND);
}

static void
test_f56_a_gateway_that_hangs_loses_its_routes(void **state __rte_unused)
{
#define CHECKED VIA_G_AND_H " router_ping_timeout=3 "
	check_with_a_gateway_that_hangs(CHECKED);
	check_with_a_gateway_that_hangs(CHECKED "multi_rail=on");
	check_with_a_gateway_that_hangs(CHECKED "multi_rail=on discovery=off");
	check_with_a_gateway_that_hangs(CHECKED "multi_rail=on check_routers_before_use=on");
}

static void
test_a_gateways_push_takes_its_routes_down_at_once(void **state __rte_unused)
{
	struct member *gateway = gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "");
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), VIA_G " multi_rail=on");

	cluster_run(cluster, SECOND);
	assert_int_equal(state_of_route(a, 0), O2_ROUTE_UP);
	set_link(G(1, 0), false);
	RUN_UNTIL(state_of_route(a, 0) == O2_ROUTE_NET_DOWN, 10 * MILLISECOND);
	set_link(G(1, 0), true);
	RUN_UNTIL(state_of_route(a, 0) == O2_ROUTE_UP, 10 * MILLISECOND);
	gateway_advertise(gateway, false);
	RUN_UNTIL(state_of_route(a, 0) == O2_ROUTE_NOT_ROUTER, 10 * MILLISECOND);
}

static void
test_messages_move_to_another_gateway_before_the_next_check(void **state __rte_unused)
{
	struct member *first = gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "");
	struct endpoint *a = endpoint_open(
		cluster, NIDS(A(0, 0)), "routes=o2ib1:10.0.8.1@o2ib:1:0,o2ib1:10.0.9.1@o2ib:1:5");

	gateway_open(cluster, NIDS(H(0, 0), H(1, 0)), "");
	endpoint_open(cluster, NIDS(B(1, 0)), "routes=o2ib:10.1.9.1@o2ib1");
	send_well(a, B(1, 0), 10);
	member_crash(first, false);
	cluster_run(cluster, SECOND);
	send_well(a, B(1, 0), 10);
	assert_int_equal(state_of_route(a, 0), O2_ROUTE_UP);
	assert_int_equal(ni_of(a, A(0, 0)).resends, 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE(test_a_reported_link_loss_pauses_traffic_briefly),
		SCENE(test_a_nid_that_answers_is_used_though_it_is_listed_as_down),
		SCENE(test_only_a_message_that_was_never_posted_moves),
		SCENE(test_f48_a_long_outage_costs_one_step),
		SCENE(test_f50_with_one_path_there_is_no_health_and_no_resend),
		SCENE(test_f51_a_flood_of_failures_is_worked_off_in_bounded_steps),
		SCENE(test_f55_a_fault_of_our_ni_never_takes_a_route_down),
		SCENE(test_f56_a_gateway_that_hangs_loses_its_routes),
		SCENE(test_a_gateways_push_takes_its_routes_down_at_once),
		SCENE(test_messages_move_to_another_gateway_before_the_next_check),
	};

	return cmocka_run_group_tests(tests, scene_prepare, NULL);
}
