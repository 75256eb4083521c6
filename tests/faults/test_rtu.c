/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Closing an accepted connection before its RTU, the handshake's last packet, has arrived. The
 * dialler must not be rejected: a Lustre kernel is established by then, and panics. The dialler
 * here uses rdma_cm by hand, and withholds its RTU by never calling rdma_establish().
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>
#include <rte_common.h>

#include "node.h"
#include "usage.h"
#include "wire/o2ib.h"

#define SERVER 1
#define DIALLER 3
/* Ample for a reject to cross a fabric inside one host. */
#define QUIET (300 * MILLISECOND)
/* The kernel retransmits an accept for over a minute, and a careless close waits for that. */
#define PROMPTLY (25 * SECOND)

struct dial {
	struct rdma_cm_id *id;
	bool saw[RDMA_CM_EVENT_TIMEWAIT_EXIT + 1];
};

static struct rdma_event_channel *channel;
static struct dial dials[2];
static pid_t server_process;
static uint64_t began;

static unsigned int
poll_dials(void)
{
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(channel, &event) != 0)
		return 0;
	((struct dial *)event->id->context)->saw[event->event] = true;
	rdma_ack_cm_event(event);
	return 1;
}

static int
set_up(void **state __rte_unused)
{
	channel = rdma_create_event_channel();
	assert_non_null(channel);
	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	nodes_also = poll_dials;
	return 0;
}

static int
clean_up(void **state __rte_unused)
{
	nodes_also = NULL;
	nodes_close_all();
	if (server_process != 0 && kill(server_process, SIGKILL) == 0)
		waitpid(server_process, NULL, 0);
	server_process = 0;
	for (size_t i = 0; i < RTE_DIM(dials); i++)
		if (dials[i].id != NULL)
			rdma_destroy_id(dials[i].id);
	memset(dials, 0, sizeof(dials));
	rdma_destroy_event_channel(channel);
	return 0;
}

/* Send a kernel's CONNREQ, and wait for the answer. The QP that it names does not exist. */
static void
dial_as(struct dial *dial, uint64_t incarnation)
{
	static uint32_t qp_number = 0x7000;
	struct sockaddr_in from = {AF_INET, 0, {htonl(host_addr(DIALLER))}, {0}};
	struct sockaddr_in to = {AF_INET, htons(9870), {htonl(host_addr(SERVER))}, {0}};
	const struct o2ib_ends ends = {host_nid(DIALLER), incarnation, host_nid(SERVER), 0};
	struct o2ib_connect request;
	struct rdma_conn_param param = {.private_data = &request,
	                                .private_data_len = sizeof(request),
	                                .qp_num = ++qp_number};

	o2ib_encode_connect(&request, &ends, O2IB_CONNREQ, 0, 8, O2IB_MAX_FRAGS);
	assert_int_equal(rdma_create_id(channel, &dial->id, dial, RDMA_PS_TCP), 0);
	assert_int_equal(
		rdma_resolve_addr(dial->id, (struct sockaddr *)&from, (struct sockaddr *)&to, 5000),
		0);
	NODES_WAIT(dial->saw[RDMA_CM_EVENT_ADDR_RESOLVED]);
	assert_int_equal(rdma_resolve_route(dial->id, 5000), 0);
	NODES_WAIT(dial->saw[RDMA_CM_EVENT_ROUTE_RESOLVED]);
	assert_int_equal(rdma_connect(dial->id, &param), 0);
	NODES_WAIT(dial->saw[RDMA_CM_EVENT_CONNECT_RESPONSE] || dial->saw[RDMA_CM_EVENT_REJECTED]);
}

static void
withhold_rtu(void)
{
	dial_as(&dials[0], 1);
	assert_true(dials[0].saw[RDMA_CM_EVENT_CONNECT_RESPONSE]);
	began = now_ns();
}

static struct node *
open_and_withhold_rtu(const char *options)
{
	struct node *node = node_open(SERVER, options);

	withhold_rtu();
	return node;
}

/* Closing the port destroys whatever id is left, so a reject would have been sent by then. */
static void
assert_never_rejected(void)
{
	nodes_close_all();
	assert_true(now_ns() - began < PROMPTLY);
	nodes_run_for(QUIET);
	assert_false(dials[0].saw[RDMA_CM_EVENT_REJECTED]);
}

static void
await_error(const struct node *node, int error)
{
	NODES_WAIT(node_peer(node, host_nid(DIALLER)).last_error == error);
	nodes_run_for(QUIET);
}

static void
test_our_deadline(void **state __rte_unused)
{
	await_error(open_and_withhold_rtu("connect_timeout=1"), -ETIMEDOUT);
	assert_never_rejected();
}

static void
test_the_application_disconnects(void **state __rte_unused)
{
	struct node *node = open_and_withhold_rtu("");

	assert_int_equal(o2_peer_disconnect(node->port, host_nid(DIALLER)), 0);
	await_error(node, -ECONNABORTED);
	assert_never_rejected();
}

static void
test_the_port_closes(void **state __rte_unused)
{
	open_and_withhold_rtu("");
	assert_never_rejected();
}

static void
test_another_incarnation_evicts_it(void **state __rte_unused)
{
	struct node *node = open_and_withhold_rtu("");

	dial_as(&dials[1], 2);
	assert_true(dials[1].saw[RDMA_CM_EVENT_REJECTED]);
	await_error(node, -ESTALE);
	assert_never_rejected();
}

static void
test_the_link_goes_down(void **state __rte_unused)
{
	struct node *node = open_and_withhold_rtu("");

	shell("ip link set d0 carrier off");
	await_error(node, -ENETDOWN);
	shell("ip link set d0 carrier on");
	NODES_WAIT(o2_port_link_up(node->port));
	assert_never_rejected();
}

/* Start o2-testpmd as the server, and end it with a signal while it awaits the RTU. */
static void
signal_a_server(int signal)
{
	char *args[] = {
		"bash", "-c",
		"exec \"$O2_BUILD/app/o2-testpmd\" --no-huge -m 128 -- --driver verbs --json "
		"--nid 192.0.2.1@o2ib --set service=9870 --set ntx=512 --set windows=16",
		NULL};
	posix_spawn_file_actions_t actions;
	char line[512] = "";
	int output[2];

	assert_int_equal(pipe2(output, O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	assert_int_equal(posix_spawnp(&server_process, args[0], &actions, NULL, args, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(output[1]);
	assert_true(read(output[0], line, sizeof(line) - 1) > 0);
	withhold_rtu();
	assert_int_equal(kill(server_process, signal), 0);
	NODES_WAIT(waitpid(server_process, NULL, WNOHANG) == server_process);
	server_process = 0;
	close(output[0]);
}

static void
test_sigterm(void **state __rte_unused)
{
	signal_a_server(SIGTERM);
	assert_never_rejected();
}

/* This is what doc/kernel-safety.md warns of. It also shows that this dialler would see a reject.
 */
static void
test_sigkill_still_rejects(void **state __rte_unused)
{
	if (!test_is_long) {
		print_message("starting another server is slow in a guest: set O2_TEST_LONG\n");
		skip();
	}
	signal_a_server(SIGKILL);
	NODES_WAIT(dials[0].saw[RDMA_CM_EVENT_REJECTED]);
}

#define RTU_CASE(test) cmocka_unit_test_setup_teardown(test, set_up, clean_up)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RTU_CASE(test_our_deadline),          RTU_CASE(test_the_application_disconnects),
		RTU_CASE(test_the_port_closes),       RTU_CASE(test_another_incarnation_evicts_it),
		RTU_CASE(test_the_link_goes_down),    RTU_CASE(test_sigterm),
		RTU_CASE(test_sigkill_still_rejects),
	};

	nodes_init(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
