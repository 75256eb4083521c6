/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing among rails, and what that yields on links of limited bandwidth. */
#include "lnet/paths.h"
#include "scene.h"

#define GIGABYTE UINT64_C(1000000000)

static void
test_f45_a_peer_without_discovery_sees_one_source(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "");
	struct endpoint *off = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "discovery=off");
	struct endpoint *simple = endpoint_open(cluster, NIDS(C(0, 0)), "");

	send_well(a, B(0, 0), 1000);
	send_well(a, C(0, 0), 1000);
	assert_int_equal(RTE_MAX(arrived(off, A(0, 0), B(0, 0)), arrived(off, A(0, 1), B(0, 0))),
	                 1000);
	assert_int_equal(RTE_MAX(arrived(simple, A(0, 0), 0), arrived(simple, A(0, 1), 0)), 1000);

	/* Nor does such a peer's source fail over, since it would take the other for a stranger. */
	set_link(arrived(simple, A(0, 0), 0) != 0 ? A(0, 0) : A(0, 1), false);
	cluster_run(cluster, MILLISECOND);
	assert_int_equal(run_flow(a, (struct flow){.to = C(0, 0), .left = 1}).last_error,
	                 -ENETDOWN);
}

static void
test_f45_sources_spread_only_for_a_configured_peer_without_discovery(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "discovery=off");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	send_well(a, B(0, 0), 1000);
	assert_int_equal(RTE_MAX(arrived(b, A(0, 0), 0), arrived(b, A(0, 1), 0)), 1000);
	forget_arrivals(b);
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 0), B(0, 1)), true, NULL), 0);
	send_well(a, B(0, 0), 1000);
	assert_share(arrived(b, A(0, 0), 0), 1000, 2);
	assert_share(arrived(b, 0, B(0, 1)), 1000, 2);
}

static void
test_f46_every_ni_carries_its_share(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1), A(1, 0), A(1, 1)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1), B(1, 0), B(1, 1)), "");

	introduce(a, b, B(0, 0));
	send_well(a, B(0, 0), 800);
	for (unsigned int i = 0; i < 4; i++) {
		assert_share(arrived(b, A(i / 2, i % 2), 0), 800, 4);
		assert_share(arrived(b, 0, B(i / 2, i % 2)), 800, 4);
	}
}

static void
test_f46_remote_nids_rotate_too(void **state __rte_unused)
{
	gateway_open(cluster, NIDS(G(0, 0), G(1, 0)), "");

	struct endpoint *a =
		endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), "routes=o2ib1:10.0.8.1@o2ib");
	struct endpoint *b =
		endpoint_open(cluster, NIDS(B(1, 0), B(1, 1)), "routes=o2ib:10.1.8.1@o2ib1");

	introduce(a, b, B(1, 0));
	send_well(a, B(1, 0), 400);
	assert_share(arrived(b, A(0, 0), 0), 400, 2);
	assert_share(arrived(b, 0, B(1, 0)), 400, 2);
}

static void
test_f47_a_link_that_drops_while_idle_is_not_chosen(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(1, 0)), "");

	introduce(a, b, B(0, 0));
	set_link(A(0, 0), false);
	RUN_UNTIL(ni_of(a, A(0, 0)).state == O2_NI_DOWN, MILLISECOND);
	send_well(a, B(0, 0), 10);
	assert_int_equal(arrived(b, A(1, 0), B(1, 0)), 10);
	assert_int_equal(ni_of(a, A(0, 0)).resends, 0);
}

/* Send under these rules, and return how many of 120 messages arrive from one NID at another. */
static uint64_t
carried_under(struct endpoint *a, struct endpoint *b, const char *rules, o2_nid_t from, o2_nid_t to)
{
	struct o2_error error;

	if (o2_lnet_set_udsp(a->lnet, rules, &error) != 0)
		fail_msg("%s", error.text);
	forget_arrivals(b);
	send_well(a, b->member->nid, 120);
	return arrived(b, from, to);
}

static void
test_preferences_rank_and_pair(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1), A(1, 0)), "");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1), B(1, 0)), "");

	introduce(a, b, B(0, 0));
	assert_int_equal(carried_under(a, b, "src=o2ib1+priority=0", A(1, 0), 0), 120);
	assert_int_equal(
		carried_under(a, b, "dst=o2ib1+priority=2,dst=o2ib+priority=1", A(1, 0), 0), 0);
	assert_int_equal(carried_under(a, b, "src=10.0.1.2@o2ib+priority=0", A(0, 1), 0), 120);
	assert_int_equal(ni_of(a, A(0, 1)).priority, 0);
	assert_int_equal(carried_under(a, b, "dst=10.0.2.2@o2ib+priority=0", 0, B(0, 1)), 120);
	assert_int_equal(
		carried_under(a, b, "src=10.0.1.1@o2ib+dst=10.0.2.2@o2ib", A(0, 1), B(0, 1)), 0);
	assert_share(arrived(b, A(0, 0), B(0, 1)), 120, 4);

	/* A bad rule changes nothing, and health outranks any preference. */
	assert_int_equal(carried_under(a, b, "src=o2ib1+priority=0", A(1, 0), 0), 120);
	assert_int_equal(o2_lnet_set_udsp(a->lnet, "src=nowhere+priority=0", NULL), -EINVAL);
	assert_int_equal(ni_of(a, A(1, 0)).priority, 0);
	set_link(A(1, 0), false);
	cluster_run(cluster, MILLISECOND);
	assert_int_equal(carried_under(a, b, "src=o2ib1+priority=0", A(1, 0), 0), 0);
}

/* A simulated device has no NUMA node, so this gives the NIs one and asks for the paths. */
static unsigned int
paths_from_socket_1(const char *options, o2_nid_t *source)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1)), options);
	const struct lnet_query query = {.nid = B(0, 0), .sources = UINT64_MAX, .socket = 1};
	struct lnet_pair pair;
	struct lnet_paths paths;

	a->lnet->nis[0].socket = 0;
	a->lnet->nis[1].socket = 1;
	lnet_paths_find(a->lnet, &query, &paths);
	assert_int_equal(lnet_pair_choose(a->lnet, &query, 0, &pair), 2);
	*source = pair.source;
	close_endpoint(a);
	return paths.count;
}

static void
test_the_nearest_ni_wins_beyond_numa_range(void **state __rte_unused)
{
	o2_nid_t source;

	assert_int_equal(paths_from_socket_1("", &source), 1);
	assert_int_equal(source, A(0, 1));
	assert_int_equal(paths_from_socket_1("numa_range=21", &source), 2);
}

/* Bytes a second of 64 KiB PUTs over that many rails, of which the first has its own bandwidth. */
static double
throughput(unsigned int rails, bool one_network, uint64_t first_bandwidth)
{
	o2_nid_t nids[2][4];
	const uint64_t messages = 1500;

	for (unsigned int i = 0; i < 2 * rails; i++) {
		unsigned int end = i % 2, rail = i / 2;

		nids[end][rail] = cluster_nid(one_network ? 0 : rail, 1 + end, rail);
		cluster_host(cluster, nids[end][rail])->traits.bandwidth =
			rail == 0 ? first_bandwidth : GIGABYTE;
	}

	struct endpoint *a = endpoint_open(cluster, nids[0], rails, "multi_rail=on windows=64");
	struct endpoint *b = endpoint_open(cluster, nids[1], rails, "multi_rail=on windows=64");

	introduce(a, b, nids[1][0]);

	struct flow *flow = flow_start(
		a,
		(struct flow){.to = nids[1][0], .left = 2 * messages, .window = 64, .size = 65536});

	/* The start and the end, when the window is not full, are left out. */
	RUN_UNTIL(flow->succeeded >= 300, 10 * SECOND);

	uint64_t start = cluster_now(cluster), before = flow->succeeded;

	RUN_UNTIL(flow->succeeded >= before + messages, 10 * SECOND);

	double rate =
		(flow->succeeded - before) * 65536.0 * SECOND / (cluster_now(cluster) - start);

	flow->left = 0;
	RUN_UNTIL(flow_is_done(flow), 10 * SECOND);
	assert_int_equal(flow->failed, 0);
	if (rails == 2)
		assert_share(arrived(b, nids[0][0], 0), arrived(b, 0, 0), 2);
	close_endpoint(a);
	close_endpoint(b);
	return rate;
}

static void
test_rails_add_up(void **state __rte_unused)
{
	double one = throughput(1, false, GIGABYTE);

	assert_true(one > 0.95 * GIGABYTE && one < 1.01 * GIGABYTE);
	for (int one_network = 0; one_network <= 1; one_network++) {
		double two = throughput(2, one_network, GIGABYTE);
		double three = throughput(3, one_network, GIGABYTE);
		double four = throughput(4, one_network, GIGABYTE);
		double with_slow = throughput(4, one_network, GIGABYTE / 10);

		print_message(
			"%s: 2 rails %.2f, 3 rails %.2f, 4 rails %.2f, 3 and a slow one %.2f\n",
			one_network ? "one network" : "a network each", two / one, three / one,
			four / one, with_slow / one);
		assert_true(four >= 3.8 * one);
		/* On one network, 7 of the 16 pairs are slow, and they hold part of the window. */
		assert_true(with_slow >= three * (one_network ? 0.95 : 1));
	}
}

static void
test_a_node_that_is_not_multi_rail_uses_the_nid_that_it_is_given(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0)), "routes=o2ib5:10.0.8.1@o2ib");
	struct endpoint *b = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");
	struct o2_error error;

	send_well(b, A(0, 0), 1);
	send_well(a, B(0, 1), 100);
	assert_int_equal(arrived(b, 0, B(0, 1)), 100);
	assert_int_equal(run_flow(a, (struct flow){.to = C(6, 0), .left = 1}).last_error,
	                 -ENETUNREACH);
	cluster_run(cluster, 30 * SECOND);
	assert_int_equal(run_flow(a, (struct flow){.to = C(5, 0), .left = 1}).last_error,
	                 -EHOSTUNREACH);
	assert_int_equal(o2_lnet_peer_add(a->lnet, NIDS(B(0, 0)), true, &error), -EPERM);
	assert_contains(error.text, "multi_rail");
	assert_int_equal(member_add_ni(a->member, A(0, 1), NULL), -EPERM);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE(test_f45_a_peer_without_discovery_sees_one_source),
		SCENE(test_f45_sources_spread_only_for_a_configured_peer_without_discovery),
		SCENE(test_f46_every_ni_carries_its_share),
		SCENE(test_f46_remote_nids_rotate_too),
		SCENE(test_f47_a_link_that_drops_while_idle_is_not_chosen),
		SCENE(test_preferences_rank_and_pair),
		SCENE(test_the_nearest_ni_wins_beyond_numa_range),
		SCENE(test_rails_add_up),
		SCENE(test_a_node_that_is_not_multi_rail_uses_the_nid_that_it_is_given),
	};

	return cmocka_run_group_tests(tests, scene_prepare, NULL);
}
