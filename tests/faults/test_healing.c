/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections heal on real rdma_cm: races, small QPs and restarts. It runs in the guest. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include "driver/stingy.h"
#include "node.h"
#include "usage.h"

#define RACES 200
#define RESTARTS 20
#define WINDOW 32

static pid_t server;

static void
kill_server(void)
{
	if (server != 0) {
		kill(server, SIGKILL);
		NODES_WAIT(waitpid(server, NULL, WNOHANG) == server);
	}
	server = 0;
}

static int
clean_up(void **state __rte_unused)
{
	stingy = (struct stingy){0};
	kill_server();
	nodes_close_all();
	return 0;
}

/* A node that remembered the last connection would hold its next dial back. */
static void
forget_each_other(struct node *a, struct node *b)
{
	struct o2_peer_info peer;

	assert_int_equal(o2_peer_delete(a->port, b->nid), 0);
	assert_int_equal(o2_peer_delete(b->port, a->nid), 0);
	NODES_WAIT(o2_peer_get(a->port, b->nid, &peer) == -ENOENT &&
	           o2_peer_get(b->port, a->nid, &peer) == -ENOENT);
}

static uint64_t
races_won(const struct node *node)
{
	uint64_t count = 0;

	assert_int_equal(o2_xstat_get(node->port, "races_won", &count), 0);
	return count;
}

static void
test_f04_simultaneous_dials_all_end_in_traffic(void **state __rte_unused)
{
	struct node *a = node_open(1, ""), *b = node_open(2, "");
	struct resources start = rdma_resources();

	for (unsigned int round = 0; round < RACES; round++) {
		node_send(a, b->nid, O2_PUT, 8);
		node_send(b, a->nid, O2_PUT, 8);
		o2_port_poll(round % 2 ? a->port : b->port);
		NODES_WAIT(a->in_flight + b->in_flight == 0);
		assert_int_equal(a->failed + b->failed, 0);
		forget_each_other(a, b);
	}
	print_message("%d rounds had %" PRIu64 " refusals\n", RACES, races_won(a) + races_won(b));
	assert_true(races_won(a) + races_won(b) >= RACES / 10);
	assert_int_equal(a->delivered + b->delivered, 2 * RACES);
	await_resources(&start);
}

static void
exchange(struct node *a, struct node *b, unsigned int count)
{
	count += a->succeeded;
	NODES_WAIT((node_load(a, b->nid, WINDOW), node_load(b, a->nid, WINDOW),
	            a->succeeded >= count));
	NODES_WAIT(a->in_flight + b->in_flight == 0);
	assert_int_equal(a->failed + b->failed, 0);
}

static void
test_f03_qps_fail_above_depth_21(void **state __rte_unused)
{
	struct node *a = node_open(1, "peer_credits=128"), *b = node_open(2, "peer_credits=128");

	stingy = (struct stingy){.max_receives = 2 * 21 + 2, .qp_errno = ENOMEM};
	node_assert_reaches(a, b->nid);
	assert_int_equal(node_peer(a, b->nid).queue_depth, 21);
	assert_int_equal(node_peer(b, a->nid).queue_depth, 21);
	exchange(a, b, 200);
}

static void
test_f03_only_the_acceptors_qps_fail(void **state __rte_unused)
{
	struct node *a = node_open(1, "peer_credits=128 srq=256");
	struct node *b = node_open(2, "peer_credits=128");

	/* A QP on a shared receive queue has no receives, so the dialler is spared. */
	stingy = (struct stingy){.max_receives = 2 * 5 + 2, .qp_errno = ENOMEM};
	node_assert_reaches(a, b->nid);
	assert_int_equal(node_peer(a, b->nid).queue_depth, 5);
	exchange(a, b, 100);
}

static void
test_f41_device_gives_no_inline_data_and_few_requests(void **state __rte_unused)
{
	struct node *a, *b;

	stingy = (struct stingy){.limits_inline = true, .max_qp_wr = 12};
	a = node_open(1, "peer_credits=32");
	b = node_open(2, "peer_credits=32 windows=0");
	node_assert_reaches(a, b->nid);
	assert_int_equal(node_peer(a, b->nid).queue_depth, 5);
	exchange(a, b, 100);
}

/* Keeps node's sends going, and failing, until the server listens. */
static void
start_server(struct node *node)
{
	char path[4096], *args[] = {path, (char *)test_driver, NULL}, byte;
	posix_spawn_file_actions_t actions;
	int ready[2];

	snprintf(path, sizeof(path), "%s/tests/faults/server", getenv("O2_BUILD"));
	assert_int_equal(pipe2(ready, O_NONBLOCK | O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ready[1], STDOUT_FILENO);
	assert_int_equal(posix_spawn(&server, path, &actions, NULL, args, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	NODES_WAIT((node_load(node, host_nid(2), 4), usleep(5000), read(ready[0], &byte, 1) == 1));
	close(ready[0]);
	close(ready[1]);
}

/* CI's hosts may stall, so only the long form holds it to the second. */
static void
test_f18_peer_is_killed_under_load(void **state __rte_unused)
{
	struct node *node = node_open(1, "timeout=20");
	struct resources start = rdma_resources();
	unsigned int rounds = test_is_long ? 5 * RESTARTS : RESTARTS;
	uint64_t slowest = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		unsigned int before;
		uint64_t listening;

		start_server(node);
		listening = now_ns();
		before = node->succeeded;
		NODES_WAIT((node_load(node, host_nid(2), WINDOW), node->succeeded > before));
		slowest = RTE_MAX(slowest, now_ns() - listening);
		NODES_WAIT(
			(node_load(node, host_nid(2), WINDOW), node->succeeded > before + round));
		kill_server();
		NODES_WAIT(node_peer(node, host_nid(2)).conns == 0);
	}
	NODES_WAIT(node->in_flight == 0);
	print_message("%u restarts: reached at most %.0f ms after listening; %u done, %u failed\n",
	              rounds, (double)slowest / MILLISECOND, node->succeeded, node->failed);
	assert_true(slowest < (test_is_long ? SECOND : 10 * SECOND));
	await_resources(&start);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_f04_simultaneous_dials_all_end_in_traffic, clean_up),
		cmocka_unit_test_teardown(test_f03_qps_fail_above_depth_21, clean_up),
		cmocka_unit_test_teardown(test_f03_only_the_acceptors_qps_fail, clean_up),
		cmocka_unit_test_teardown(test_f41_device_gives_no_inline_data_and_few_requests,
	                                  clean_up),
		cmocka_unit_test_teardown(test_f18_peer_is_killed_under_load, clean_up),
	};

	nodes_init(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
