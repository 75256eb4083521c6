/* SPDX-License-Identifier: BSD-3-Clause */
/* Discovery, the names of peers, and NIs that come and go. */
#include "lnet/learn.h"
#include "lnet/ni.h"
#include "lnet/ping_data.h"
#include "scene.h"

static void
test_discovery_works_both_ways(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "queues=2");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0), B(2, 0)), "queues=3");

	introduce(a, b, B(0, 0));
	assert_int_equal(peer_count(a), 1);
	assert_int_equal(peer_of(a, B(2, 0)).count, 3);
	assert_string_equal(peer_of(a, B(1, 0)).name, "10.0.2.1@o2ib");
	assert_int_equal(o2_lnet_primary(b->lnet, A(1, 0)), A(0, 0));
	assert_int_equal(peer_of(b, A(0, 0)).flags,
	                 O2_LNET_PEER_MULTI_RAIL | O2_LNET_PEER_DISCOVERED | O2_LNET_PEER_KNOWS_US);
	/* A NID on a network that we lack names the peer as well as any. */
	send_well(a, B(2, 0), 100);
	assert_share(arrived(b, A(1, 0), 0), 100, 2);

	assert_int_equal(o2_lnet_peer_delete(a->lnet, B(1, 0)), 0);
	assert_int_equal(o2_lnet_peer_delete(a->lnet, B(1, 0)), -ENOENT);
	introduce(a, b, B(0, 0));
}

static void
test_f42_a_peer_outlives_the_network_of_its_name(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(1, 0), A(0, 0)), "queues=2");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	cluster->net.faults.latency = 2 * MILLISECOND;
	introduce(a, b, B(0, 0));

	struct flow *flow = flow_start(
		a, (struct flow){.to = B(0, 0), .left = UINT64_MAX, .window = 4, .size = 8192});
	struct flow *back =
		flow_start(b, (struct flow){.to = A(1, 0), .left = UINT64_MAX, .size = 8});

	cluster_run(cluster, 100 * MILLISECOND);
	assert_int_equal(o2_lnet_ni_remove(a->lnet, A(0, 0), NULL), 0);
	assert_int_equal(member_add_ni(a->member, A(0, 0), NULL), -EBUSY);
	assert_int_equal(o2_lnet_ni_remove(a->lnet, A(1, 0), NULL), -EBUSY);
	RUN_UNTIL(o2_lnet_ni_list(a->lnet, NULL, 0) == 1, 5 * SECOND);
	forget_arrivals(b);
	cluster_run(cluster, 100 * MILLISECOND);
	assert_true(arrived(b, A(1, 0), B(1, 0)) > 0);
	assert_int_equal(peer_of(a, B(1, 0)).primary, B(0, 0));
	assert_int_equal(peer_of(b, A(1, 0)).count, 1);

	/* The NI returns, with the region that was registered before it. */
	assert_int_equal(member_add_ni(a->member, A(0, 0), NULL), 0);
	assert_int_equal(member_add_ni(a->member, A(0, 0), NULL), -EEXIST);
	RUN_UNTIL(arrived(b, A(0, 0), B(0, 0)) > 10, SECOND);
	assert_int_equal(flow->failed + back->failed, 0);
}

static void
test_the_first_ni_names_the_node_even_when_removed(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	introduce(a, b, B(0, 0));
	assert_int_equal(o2_lnet_ni_remove(a->lnet, A(0, 0), NULL), 0);
	RUN_UNTIL(ni_of(a, A(0, 0)).state == O2_NI_REMOVED, 5 * SECOND);
	assert_int_equal(o2_lnet_primary(b->lnet, A(1, 0)), A(0, 0));
	send_well(a, B(0, 0), 20);
	send_well(b, A(0, 0), 20);
	assert_int_equal(arrived(b, A(1, 0), 0) + arrived(a, 0, A(1, 0)), 40);
	assert_int_equal(member_add_ni(a->member, A(0, 0), NULL), 0);
	cluster_run(cluster, 10 * MILLISECOND);
	send_well(b, A(0, 0), 20);
	assert_int_equal(arrived(a, 0, A(0, 0)), 10);
}

static void
test_f43_a_name_that_is_no_longer_listed_gets_no_traffic(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, b, B(0, 1));
	assert_int_equal(o2_lnet_ni_remove(b->lnet, B(0, 1), NULL), 0);
	RUN_UNTIL(!peer_ni_of(a, B(0, 1)).listed, 10 * MILLISECOND);
	assert_int_equal(peer_ni_of(a, B(0, 1)).health, O2_HEALTH_MAX);
	assert_int_equal(peer_of(a, B(0, 0)).primary, B(0, 1));
	send_well(a, B(0, 1), 100);
	assert_int_equal(arrived(b, 0, B(0, 0)), 100);

	cluster_run(cluster, 5 * SECOND);
	assert_int_equal(member_add_ni(b->member, B(0, 1), NULL), 0);
	RUN_UNTIL(peer_ni_of(a, B(0, 1)).listed, 10 * MILLISECOND);
	send_well(a, B(0, 1), 100);
	assert_int_equal(arrived(b, 0, B(0, 1)), 50);
}

static void
test_f44_a_configured_peer_takes_over_a_strangers_record(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");

	set_link(B(0, 0), false);

	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "discovery=off");

	send_well(b, A(0, 0), 1);
	assert_int_equal(peer_of(a, B(0, 1)).primary, B(0, 1));
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 0), B(0, 1)), true, NULL), 0);
	send_well(a, B(0, 0), 20);
	assert_int_equal(arrived(b, 0, B(0, 1)), 20);
	assert_int_equal(peer_count(a), 1);
	assert_int_equal(peer_of(a, B(0, 1)).primary, B(0, 0));
	RUN_UNTIL(!peer_ni_of(a, B(0, 0)).up, 20 * SECOND);
}

static void
test_f44_the_name_given_first_stays_primary(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1), B(0, 2)), "");
	struct o2_error error;

	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(C(0, 0), B(0, 2)), true, NULL), 0);
	flow_start(a, (struct flow){.to = B(0, 1), .left = 1});
	flow_start(a, (struct flow){.to = B(0, 0), .left = 1});
	cluster_run(cluster, SECOND);
	assert_int_equal(arrived(b, 0, 0), 2);
	assert_int_equal(peer_of(a, B(0, 0)).primary, B(0, 1));
	assert_int_equal(peer_of(a, B(0, 0)).count, 2);
	send_well(a, B(0, 0), 10);

	/* The peer that was configured by hand has kept the NID that the other claims. */
	assert_int_equal(peer_of(a, B(0, 2)).primary, C(0, 0));
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 1), B(0, 2)), true, &error), -EEXIST);
	assert_contains(error.text, "10.0.3.1@o2ib");
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 1), B(0, 1)), true, NULL), -EINVAL);
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(A(0, 0)), true, NULL), -EINVAL);
}

static void
test_f49_peers_learn_of_a_link_without_traffic(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "");
	struct endpoint *old = endpoint_open(cluster, NIDS(B(0, 0)), "multi_rail=on");
	struct endpoint *new = endpoint_open(cluster, NIDS(C(0, 0)), "multi_rail=on");

	introduce(old, a, A(0, 0));
	set_link(A(0, 1), false);
	RUN_UNTIL(!peer_ni_of(old, A(0, 1)).up, 10 * MILLISECOND);
	introduce(new, a, A(0, 0));
	send_well(old, A(0, 0), 50);
	send_well(new, A(0, 0), 50);
	assert_int_equal(peer_ni_of(old, A(0, 1)).failures + peer_ni_of(new, A(0, 1)).failures, 0);

	cluster_run(cluster, 100 * SECOND);
	set_link(A(0, 1), true);
	RUN_UNTIL(peer_ni_of(old, A(0, 1)).up && peer_ni_of(new, A(0, 1)).up, 10 * MILLISECOND);
}

/* Each event of a discovery in turn is followed by a send, and by a request for another. */
static void
test_f52_no_message_waits_behind_a_discovery(void **state __rte_unused)
{
	for (unsigned int events = 0, ended = 0; ended < 5; events += 3) {
		struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "");
		struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");
		uint64_t start = cluster_now(cluster);

		assert_int_equal(o2_lnet_discover(a->lnet, B(0, 0)), 0);
		for (unsigned int i = 0; i < events; i++)
			sim_advance(&cluster->net.clock, start + 10 * MILLISECOND);
		ended += knows_us(a, B(0, 0));
		assert_int_equal(o2_lnet_discover(a->lnet, B(0, 0)), 0);
		send_well(a, B(0, 0), 1);
		RUN_UNTIL(knows_us(a, B(0, 0)), 10 * MILLISECOND);
		assert_in_range(cluster_now(cluster) - start, 0, 30 * MILLISECOND);
		close_endpoint(a);
		close_endpoint(b);
	}
}

static void
test_f53_a_routed_peer_with_a_dead_nid_is_discovered(void **state __rte_unused)
{
	gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "");
	cut_silently(B(1, 0), true);

	struct endpoint *a =
		endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "routes=o2ib1:10.0.8.1@o2ib");
	struct endpoint *b =
		endpoint_open(cluster, NIDS(B(1, 0), B(1, 1)), "routes=o2ib:10.1.8.1@o2ib1");

	/* A push to the dead NID would have to time out first. */
	assert_int_equal(o2_lnet_discover(a->lnet, B(1, 1)), 0);
	RUN_UNTIL(knows_us(a, B(1, 1)), 10 * MILLISECOND);
	assert_int_equal(peer_of(b, A(0, 1)).count, 2);
	assert_int_equal(peer_of(b, A(0, 1)).primary, A(0, 0));
	assert_int_equal(peer_count(b), 2);

	/* Nothing reports a loss beyond a router, so the first message for the dead NID shows it.
	 */
	struct flow flow =
		run_flow(a, (struct flow){.to = B(1, 1), .left = 100, .timeout_ms = 100});

	assert_in_range(flow.failed, 1, 2);
}

static struct endpoint *
restart(struct endpoint *b, const char *options)
{
	close_endpoint(b);
	cluster_run(cluster, 10 * MILLISECOND);
	return endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), options);
}

static void
test_f54_a_peer_restarts_with_discovery_off_and_then_on(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "");
	struct endpoint *fixed =
		endpoint_open(cluster, NIDS(C(0, 0), C(0, 1)), "peers=10.0.2.1@o2ib,10.0.2.2@o2ib");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, b, B(0, 1));
	b = restart(b, "discovery=off");
	send_well(a, B(0, 1), 10);
	assert_false(peer_of(a, B(0, 1)).flags & O2_LNET_PEER_MULTI_RAIL);
	forget_arrivals(b);
	send_well(a, B(0, 1), 100);
	assert_int_equal(RTE_MAX(arrived(b, A(0, 0), B(0, 1)), arrived(b, A(0, 1), B(0, 1))), 100);
	send_well(fixed, B(0, 0), 100);
	assert_share(arrived(b, C(0, 1), 0), 100, 2);

	b = restart(b, "");
	introduce(a, b, B(0, 1));
	send_well(a, B(0, 1), 100);
	assert_share(arrived(b, A(0, 0), 0), 100, 2);
	assert_share(arrived(b, 0, B(0, 0)), 100, 2);
}

static void
test_a_node_that_splits_in_two_becomes_two_peers(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, b, B(0, 0));
	send_well(a, B(0, 1), 2);
	close_endpoint(b);

	struct endpoint *first = endpoint_open(cluster, NIDS(B(0, 0)), "");
	struct endpoint *second = endpoint_open(cluster, NIDS(B(0, 1)), "");

	assert_int_equal(o2_lnet_discover(a->lnet, B(0, 0)), 0);
	RUN_UNTIL(peer_count(a) == 2, SECOND);
	send_well(a, B(0, 0), 10);
	send_well(a, B(0, 1), 20);
	assert_int_equal(arrived(first, 0, 0), 10);
	assert_int_equal(arrived(second, 0, 0), 20);
}

static void
test_records_of_peers_are_reclaimed(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	/* One that has gone is pinged for ten minutes, and then forgotten. */
	introduce(a, b, B(0, 0));
	close_endpoint(b);
	assert_int_equal(run_flow(a, (struct flow){.to = B(0, 0), .left = 2}).failed, 2);
	cluster_run(cluster, 500 * SECOND);
	assert_int_equal(peer_count(a), 1);
	cluster_run(cluster, 200 * SECOND);
	assert_int_equal(peer_count(a), 0);

	/* A full table gives up idle peers for new ones, but never one that was configured. */
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(C(0, 0), C(0, 1)), true, NULL), 0);
	for (uint32_t i = 1; i <= 3 * a->lnet->peers.peers.capacity; i++)
		assert_int_equal(o2_lnet_discover(a->lnet, B(7, 0) + i), 0);
	assert_int_equal(peer_count(a), a->lnet->peers.peers.capacity);
	assert_int_equal(peer_of(a, C(0, 1)).primary, C(0, 0));
}

/* Ping data as Lustre 2.16 lays it out for 2001:db8::1@tcp3, 10.0.2.1@o2ib and 2001:db8::2@tcp3. */
static void
test_a_large_primary_nid_names_its_peer(void **state __rte_unused)
{
	struct __rte_packed {
		uint32_t header[4];
		struct {
			uint64_t nid;
			uint32_t status, size;
		} entries[2];
		struct {
			uint32_t status;
			uint8_t nid[20];
		} large[2];
	} data = {
		{0x70696e67, 0x7e, O2_PID, 2},
		{{O2_NID_LO, 1, sizeof(data)}, {B(0, 0), 0x15aac0de, 0}},
		{{0x15aac0de, {12, 2, 0, 3, 0x20, 0x01, 0x0d, 0xb8, [19] = 1}},
	         {0x15aac0de, {12, 2, 0, 3, 0x20, 0x01, 0x0d, 0xb8, [19] = 2}}},
	};
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "");
	struct o2_ping_info info;

	assert_int_equal(o2_ping_decode(&data, sizeof(data) - 1, &info, NULL), 0);
	assert_true(info.truncated);
	assert_int_equal(info.large_count, 1);
	assert_int_equal(o2_ping_decode(&data, sizeof(data), &info, NULL), 0);
	assert_false(info.truncated);
	assert_int_equal(info.large_count, 2);
	assert_int_equal(info.count, 1);

	lnet_lock(a->lnet);
	lnet_learn_nids(a->lnet, &(struct lnet_pair){A(0, 0), B(0, 0), 0}, &info);
	lnet_unlock(a->lnet);
	assert_string_equal(peer_of(a, B(0, 0)).name, "2001:db8::1@tcp3");

	data.header[1] &= ~O2_PING_PRIMARY_LARGE;
	assert_int_equal(o2_ping_decode(&data, sizeof(data), &info, NULL), 0);
	assert_int_equal(info.large_primary.net, 0);
}

static void
test_a_node_that_splits_into_two_multi_rail_nodes_becomes_two_peers(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *whole = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, whole, B(0, 0));
	send_well(a, B(0, 1), 2);
	close_endpoint(whole);

	struct endpoint *first = endpoint_open(cluster, NIDS(B(0, 0)), "multi_rail=on");
	struct endpoint *second = endpoint_open(cluster, NIDS(B(0, 1)), "multi_rail=on");

	o2_lnet_discover(a->lnet, B(0, 0));
	cluster_run(cluster, 5 * SECOND);
	send_well(a, B(0, 0), 10);
	send_well(a, B(0, 1), 20);
	assert_int_equal(arrived(first, 0, 0), 10);
	assert_int_equal(arrived(second, 0, 0), 20);
}

static void
test_a_node_that_takes_a_peers_old_nid_gets_none_of_its_messages(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, b, B(0, 0));
	send_well(a, B(0, 1), 2);
	assert_int_equal(o2_lnet_ni_remove(b->lnet, B(0, 1), NULL), 0);
	cluster_run(cluster, 10 * SECOND);

	struct endpoint *newcomer = endpoint_open(cluster, NIDS(B(0, 1), C(0, 0)), "");

	send_well(newcomer, A(0, 0), 1);
	cluster_run(cluster, SECOND);
	forget_arrivals(b);
	send_well(a, B(0, 0), 100);
	assert_int_equal(arrived(b, 0, 0), 100);
	assert_int_equal(arrived(newcomer, 0, 0), 0);
}

/* A ping then takes longer than a peer waits before it gives up on a NID that is reported down. */
static void
test_removing_the_first_ni_under_a_slow_load_fails_nothing(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	introduce(b, a, A(0, 0));
	cluster->net.faults.latency = 50 * MILLISECOND;

	struct flow *flow = flow_start(
		b, (struct flow){.to = A(0, 0), .left = UINT64_MAX, .window = 32, .size = 8192});

	cluster_run(cluster, SECOND);

	const uint64_t before = flow->succeeded;

	assert_int_equal(o2_lnet_ni_remove(a->lnet, A(0, 0), NULL), 0);
	cluster_run(cluster, 5 * SECOND);
	assert_true(flow->succeeded > before);
	assert_int_equal(flow->failed, 0);
}

static void
test_a_list_that_has_each_nid_both_up_and_down_starts_no_storm(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1), B(0, 2)), "");
	struct o2_ping_info twice = {.features = 0x1e, .pid = O2_PID, .sequence = 9, .count = 6};

	introduce(a, b, B(0, 0));
	cluster->net.faults.latency = 2 * MILLISECOND;
	for (uint32_t i = 0; i < twice.count; i++) {
		twice.nis[i].nid = B(0, i % 3);
		twice.nis[i].up = i < 3;
	}
	b->lnet->ping_length = lnet_ping_encode(b->lnet->ping_data, &twice);
	b->lnet->ports_version++;
	cluster_wake(cluster);
	cluster_run(cluster, 10 * MILLISECOND);
	o2_lnet_discover(a->lnet, B(0, 0));
	cluster_wake(cluster);
	cluster_run(cluster, 2 * SECOND);
	assert_in_range(peer_ni_of(a, B(0, 1)).recovery_pings, 0, 10);
}

static void
test_a_configured_peer_may_have_a_nid_that_is_only_a_name(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "multi_rail=on");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	introduce(a, b, B(0, 1));
	assert_int_equal(o2_lnet_ni_remove(b->lnet, B(0, 1), NULL), 0);
	cluster_run(cluster, 5 * SECOND);
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 5), B(0, 0), B(0, 1)), true, NULL), 0);
	assert_int_equal(peer_of(a, B(0, 5)).count, 3);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE(test_discovery_works_both_ways),
		SCENE(test_f42_a_peer_outlives_the_network_of_its_name),
		SCENE(test_the_first_ni_names_the_node_even_when_removed),
		SCENE(test_f43_a_name_that_is_no_longer_listed_gets_no_traffic),
		SCENE(test_f44_a_configured_peer_takes_over_a_strangers_record),
		SCENE(test_f44_the_name_given_first_stays_primary),
		SCENE(test_f49_peers_learn_of_a_link_without_traffic),
		SCENE(test_f52_no_message_waits_behind_a_discovery),
		SCENE(test_f53_a_routed_peer_with_a_dead_nid_is_discovered),
		SCENE(test_f54_a_peer_restarts_with_discovery_off_and_then_on),
		SCENE(test_a_node_that_splits_in_two_becomes_two_peers),
		SCENE(test_a_node_that_splits_into_two_multi_rail_nodes_becomes_two_peers),
		SCENE(test_a_node_that_takes_a_peers_old_nid_gets_none_of_its_messages),
		SCENE(test_removing_the_first_ni_under_a_slow_load_fails_nothing),
		SCENE(test_a_list_that_has_each_nid_both_up_and_down_starts_no_storm),
		SCENE(test_a_configured_peer_may_have_a_nid_that_is_only_a_name),
		SCENE(test_records_of_peers_are_reclaimed),
		SCENE(test_a_large_primary_nid_names_its_peer),
	};

	return cmocka_run_group_tests(tests, scene_prepare, NULL);
}
