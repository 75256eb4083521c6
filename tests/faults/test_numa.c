/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device on a NUMA node where EAL has no memory. An empty external heap stands in for that node:
 * DPDK gives it a socket id, and treats it as it does a node without huge pages.
 */
#include <rte_common.h>
#include <rte_malloc.h>

#include "groups.h"
#include "node.h"

#define EMPTY_HEAP "empty"

static int empty_socket;

static int
open_on_empty_socket(const struct fab_dev_conf *conf, struct fab_dev **dev, struct o2_error *error)
{
	int status = fab_driver_find(test_driver, conf->addr)->open(conf, dev, error);

	if (status == 0)
		(*dev)->socket = empty_socket;
	return status;
}

static int
set_up(void **state __rte_unused)
{
	static const struct fab_driver driver = {.name = "stand-in", .open = open_on_empty_socket};

	assert_int_equal(rte_malloc_heap_create(EMPTY_HEAP), 0);
	empty_socket = rte_malloc_heap_get_socket(EMPTY_HEAP);
	assert_null(rte_malloc_socket(NULL, 1, 0, empty_socket));
	nodes_driver = &driver;
	return 0;
}

static int
clean_up(void **state __rte_unused)
{
	nodes_driver = NULL;
	nodes_close_all();
	return rte_malloc_heap_destroy(EMPTY_HEAP);
}

static void
test_a_port_opens_though_its_devices_numa_node_has_no_memory(void **state __rte_unused)
{
	struct node *a = node_open(1, ""), *b = node_open(2, "");

	assert_int_equal(o2_port_info(a->port)->socket, empty_socket);
	node_assert_reaches(a, b->nid);
}

int
test_numa(void)
{
	const struct CMUnitTest numa[] = {
		cmocka_unit_test_setup_teardown(
			test_a_port_opens_though_its_devices_numa_node_has_no_memory, set_up,
			clean_up),
	};

	return cmocka_run_group_tests(numa, NULL, NULL);
}
