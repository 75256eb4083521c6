/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ports outlive their link, their address and their device. It runs in the guest, which has a
 * second device, rxe1 on d1: see tests/guest/jobs/links.sh.
 */
#include <rte_common.h>

#include "node.h"
#include "usage.h"

#define WINDOW 32

static struct node *a, *b;

/* One has a shared receive queue and the other a long-lived key, which a new device changes. */
static int
set_up(void **state __rte_unused)
{
	a = node_open(2, "timeout=5 srq=64");
	b = node_open(3, "timeout=5 windows=0");
	return 0;
}

static int
clean_up(void **state __rte_unused)
{
	nodes_also = NULL;
	nodes_close_all();
	return 0;
}

static unsigned int
keep_loading(void)
{
	node_load(a, b->nid, WINDOW);
	node_load(b, a->nid, WINDOW);
	return 0;
}

static void
run_under_load(const char *command)
{
	unsigned int before = a->succeeded;

	nodes_also = keep_loading;
	NODES_WAIT(a->succeeded > before + WINDOW);
	shell(command);
	nodes_also = NULL;
}

/*
 * Soft-RoCE's connection manager never works again once one of its packets has found no route. So
 * the nodes stand still, with their work in flight, until the kernel has dropped the GIDs too.
 */
static void
delete_under_load(const char *command)
{
	run_under_load("true");
	shell_alone(command);
}

static void
assert_down(struct node *node, o2_nid_t peer)
{
	NODES_WAIT(!o2_port_link_up(node->port));
	assert_int_equal(node_call(node, peer, O2_PUT, 8), -ENETDOWN);
}

static void
assert_recovers(void)
{
	NODES_WAIT(o2_port_link_up(a->port) && o2_port_link_up(b->port));
	node_await_reach(a, b->nid);
	node_await_reach(b, a->nid);
	node_assert_reaches(a, b->nid);
	node_assert_reaches(b, a->nid);
}

static void
test_f39_link_starts_down_and_flaps(void **state)
{
	shell("ip link set d0 carrier off; until rdma link show rxe0/1 | grep -q DOWN; do :; done");
	set_up(state);
	assert_false(o2_port_link_up(a->port));
	assert_down(a, b->nid);
	shell("ip link set d0 carrier on");
	assert_recovers();

	run_under_load("ip link set d0 carrier off");
	assert_down(a, b->nid);
	shell("ip link set d0 carrier on");
	assert_recovers();
	assert_true(a->events[O2_EVENT_LINK_DOWN] >= 1 && a->events[O2_EVENT_LINK_UP] >= 2);
}

static void
test_address_leaves_and_returns(void **state __rte_unused)
{
	delete_under_load("delete_addresses d0 3");
	assert_down(b, a->nid);
	assert_true(o2_port_link_up(a->port));
	shell("add_addresses");
	assert_recovers();
}

static void
test_another_address_comes_and_goes_unnoticed(void **state __rte_unused)
{
	run_under_load(
		"ip address add 192.0.2.77/24 dev d0; ip address delete 192.0.2.77/24 dev d0");
	node_assert_reaches(a, b->nid);
	assert_int_equal(a->failed + b->failed + a->events[O2_EVENT_LINK_DOWN], 0);
}

/* As when a bond fails over. Keys and queues must come from the new device. */
static void
test_f40_addresses_move_to_another_device(void **state __rte_unused)
{
	delete_under_load("delete_addresses d0 2 3");
	assert_down(a, b->nid);
	assert_down(b, a->nid);
	shell("for i in 2 3; do ip address add 192.0.2.$i/32 dev d1; done");
	assert_recovers();
	shell("rdma resource show qp link rxe1/1 | grep -q 'type RC'");
	assert_string_equal(o2_port_info(a->port)->device, "rxe1");
	delete_under_load("delete_addresses d1 2 3");
	assert_down(a, b->nid);
	assert_down(b, a->nid);
	shell("add_addresses");
	assert_recovers();
}

/* Deleting a Soft-RoCE device returns only once every process has let go of it. */
static void
test_f38_device_is_removed_and_returns(void **state __rte_unused)
{
	for (int round = 0; round < (test_is_long ? 10 : 2); round++) {
		run_under_load("rdma link delete rxe0");
		assert_down(a, b->nid);
		assert_down(b, a->nid);
		shell("add_device");
		assert_recovers();
	}
}

static void
test_f20_port_closes_while_the_device_is_gone(void **state __rte_unused)
{
	run_under_load("rdma link delete rxe0");
	nodes_close_all();
	shell("add_device");
	set_up(NULL);
	assert_recovers();
}

#define LINK_CASE(test) cmocka_unit_test_setup_teardown(test, set_up, clean_up)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_f39_link_starts_down_and_flaps, clean_up),
		LINK_CASE(test_address_leaves_and_returns),
		LINK_CASE(test_another_address_comes_and_goes_unnoticed),
		LINK_CASE(test_f40_addresses_move_to_another_device),
		LINK_CASE(test_f38_device_is_removed_and_returns),
		LINK_CASE(test_f20_port_closes_while_the_device_is_gone),
	};

	nodes_init(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
