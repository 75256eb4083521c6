/* SPDX-License-Identifier: BSD-3-Clause */
/* Two live ports with one NID, which evict each other at the server that they both dial. */
#include <rte_common.h>

#include "driver/logs.h"
#include "groups.h"
#include "node.h"

static int
clean_up(void **state __rte_unused)
{
	nodes_close_all();
	logs_end();
	return 0;
}

static void
test_both_twins_and_their_server_say_so_once(void **state __rte_unused)
{
	struct node *server = node_open(1, "");
	struct node *twins[] = {node_open(2, "listen=off"), node_open(2, "listen=off")};

	logs_begin();
	for (unsigned int turn = 0; turn < 10; turn++) {
		node_await_reach(twins[turn % 2], server->nid);
		/* One eviction each could be a restart and a late request. */
		if (turn < 4)
			assert_int_equal(logs_count("live process"), turn < 3 ? 0 : 1);
	}
	assert_int_equal(logs_count("another live process uses our NID 192.0.2.2@o2ib"), 2);
	assert_int_equal(logs_count("192.0.2.2@o2ib: two live processes use this NID"), 1);
	assert_contains(node_peer(twins[1], server->nid).last_error_text, "uses our NID");
	assert_contains(node_peer(server, twins[0]->nid).last_error_text, "two live processes");
}

int
test_one_nid(void)
{
	const struct CMUnitTest one_nid[] = {
		cmocka_unit_test_teardown(test_both_twins_and_their_server_say_so_once, clean_up),
	};

	return cmocka_run_group_tests(one_nid, NULL, NULL);
}
