/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A peer at the far end of a real, if emulated, cable. It runs in the first of two guests, and the
 * second runs the server: see tests/guest/jobs/cable.sh.
 */
#include <rte_common.h>

#include "node.h"
#include "usage.h"

#define WINDOW 16
#define TIMEOUT (3 * SECOND)
/* The promise is a second past the deadline. An emulated guest may stall for longer. */
#define LATE_BY (test_is_long ? SECOND : 10 * SECOND)

static int
clean_up(void **state __rte_unused)
{
	nodes_close_all();
	return 0;
}

static struct node *
open_and_reach(const char *options)
{
	struct node *node = node_open(1, options);

	node_await_reach(node, host_nid(2));
	node->failed = 0;
	return node;
}

static void
test_packet_loss_loses_no_message(void **state __rte_unused)
{
	/* Soft-RoCE cannot resend past a window's bind, so neither side uses windows. */
	struct node *node = open_and_reach("timeout=60 retry_count=7 windows=0");
	unsigned int count = test_is_long ? 3000 : 200;

	shell("on_both_sides tc qdisc replace dev d0 root netem loss 2%");
	while (node->succeeded < count) {
		unsigned int before = node->succeeded;

		NODES_WAIT((node_load(node, host_nid(2), WINDOW), node->succeeded > before));
		assert_int_equal(node->failed, 0);
	}
	shell("tc -s qdisc show dev d0 | grep 'dropped [1-9]'");
	shell("on_both_sides tc qdisc delete dev d0 root");
	NODES_WAIT(node->in_flight == 0);
	assert_int_equal(node->failed, 0);
}

/* Neither end's link goes down, as when the cut is beyond a switch. */
static void
test_f06_cable_is_cut_and_mended(void **state __rte_unused)
{
	struct node *node = open_and_reach("timeout=3 connect_timeout=2");

	node_load(node, host_nid(2), WINDOW);
	shell("on_both_sides tc qdisc replace dev d0 root netem loss 100%");
	/* First on the connection, then while dialling. */
	for (int round = 0; round < 2; round++) {
		unsigned int failed = node->failed;
		uint64_t start = now_ns();

		node_load(node, host_nid(2), WINDOW);
		NODES_WAIT(node->in_flight == 0);
		assert_true(node->failed >= failed + WINDOW);
		assert_true(now_ns() - start < TIMEOUT + LATE_BY);
	}
	shell("on_both_sides tc qdisc delete dev d0 root");
	node_await_reach(node, host_nid(2));
	node_assert_reaches(node, host_nid(2));
}

/* The dialler's MTU is the connection's, so only the smaller end's dial can work. */
static void
test_f37_peer_has_a_smaller_mtu(void **state __rte_unused)
{
	struct node *node;

	shell("on_side_2 ip link set d0 mtu 1500");
	node = node_open(1, "timeout=3");
	assert_int_not_equal(node_call(node, host_nid(2), O2_PUT, SLOT_SIZE), 0);
	shell("grep 'RDMA MTU 4096: the MTU of rxe0 is 1024' server.log");
	node_close(node);

	shell("on_side_2 ip link set d0 mtu 9000; ip link set d0 mtu 1500");
	node_assert_reaches(open_and_reach(""), host_nid(2));
	shell("ip link set d0 mtu 9000");
}

static void
test_f21_idle_peer_loses_power_and_returns(void **state __rte_unused)
{
	struct node *node = open_and_reach("timeout=3 keepalive=1");
	uint64_t incarnation = node_peer(node, host_nid(2)).incarnation;
	unsigned int downs = node->events[O2_EVENT_PEER_DOWN];

	shell("rm listening; on_side_2 'touch done; cut_power'");
	NODES_WAIT(node->events[O2_EVENT_PEER_DOWN] > downs);
	shell("until [ -s listening ]; do sleep 0.5; done");
	node_assert_reaches(node, host_nid(2));
	assert_int_not_equal(node_peer(node, host_nid(2)).incarnation, incarnation);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_packet_loss_loses_no_message, clean_up),
		cmocka_unit_test_teardown(test_f06_cable_is_cut_and_mended, clean_up),
		cmocka_unit_test_teardown(test_f37_peer_has_a_smaller_mtu, clean_up),
		cmocka_unit_test_teardown(test_f21_idle_peer_loses_power_and_returns, clean_up),
	};

	nodes_init(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
