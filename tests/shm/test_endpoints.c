/* SPDX-License-Identifier: BSD-3-Clause */
/* Who can reach an shm endpoint, and what a process leaves behind. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "node.h"
#include "shm/socket.h"

#define NOBODY 65534

static void
expect_no_listener(uint32_t addr)
{
	struct node node;
	struct conn conn;

	node_open(&node, HERE, 0);
	conn_request(&conn, &node, addr);
	assert_int_equal(node_await_event(&node, FAB_EV_REJECTED).reject, FAB_REJECT_NO_LISTENER);
	conn_close(&conn);
	node_close(&node);
}

static void
listen_and_stop(void)
{
	struct node node;

	node_listen(&node, THERE, 0);
	raise(SIGSTOP);
}

static void
test_a_name_is_held_until_its_process_dies(void **state)
{
	pid_t child = child_start(listen_and_stop);
	struct o2_error error;
	struct node node;

	(void)state;
	child_await_stop(child);
	node_open(&node, THERE, 0);
	assert_int_equal(node.ops->listen(node.dev, &error), -EADDRINUSE);
	assert_contains(error.text, "another process");
	node_close(&node);

	child_kill(child);
	expect_no_listener(THERE);
	node_listen(&node, THERE, 0);
	node_close(&node);
}

static void
test_namespaces_keep_fabrics_apart(void **state)
{
	struct node first, second;

	node_listen(&first, THERE, 0);
	use_new_namespace(state);
	expect_no_listener(THERE);
	node_listen(&second, THERE, 0);
	node_close(&second);
	node_close(&first);
}

static void
test_too_long_a_namespace_is_explained(void **state)
{
	char name[SHM_NAMESPACE_MAX + 2] = {0};
	struct fab_dev_conf conf = {.addr = HERE};
	struct o2_error error;
	struct fab_dev *dev;

	(void)state;
	setenv("O2_SHM_NAMESPACE", memset(name, 'n', sizeof(name) - 1), 1);
	assert_int_equal(fab_driver_find("shm", HERE)->open(&conf, &dev, &error), -EINVAL);
	assert_contains(error.text, "O2_SHM_NAMESPACE");
}

static void
test_a_dial_to_a_stopped_process_ends_when_that_dies(void **state)
{
	pid_t child = child_start(listen_and_stop);
	struct node node;
	struct conn conn;

	(void)state;
	child_await_stop(child);
	node_open(&node, HERE, 0);
	conn_request(&conn, &node, THERE);
	child_kill(child);
	assert_int_equal(node_await_event(&node, FAB_EV_UNREACHABLE).status, -ECONNRESET);
	conn_close(&conn);
	node_close(&node);
}

static void
send_and_stop(void)
{
	struct node node;
	struct conn conn;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);
	conn_send(&conn, "last", 4);
	raise(SIGSTOP);
}

static void
test_a_killed_peer_is_noticed_and_leaves_nothing(void **state)
{
	struct node node;
	struct conn conn;
	char message[4];

	(void)state;
	node_listen(&node, HERE, 0);

	unsigned int fds = count_fds(), mappings = count_mappings("o2pmd-");

	for (int life = 0; life < 5; life++) {
		pid_t child = child_start(send_and_stop);

		conn_accept(&conn, &node);
		child_await_stop(child);
		child_kill(child);
		node_await_event(&node, FAB_EV_DISCONNECTED);
		assert_null(node.burst->send_begin(conn.qp, 1));
		conn_receive(&conn, message, sizeof(message));
		assert_memory_equal(message, "last", 4);
		assert_int_equal(node_await(&node, FAB_WC_ERROR).status, -ECONNRESET);
		conn_close(&conn);
	}
	assert_int_equal(count_fds(), fds);
	assert_int_equal(count_mappings("o2pmd-"), mappings);
	node_close(&node);
}

/* A plain socket, made as another user, and the name of our own user's endpoint at HERE. */
static int
socket_of_nobody(struct sockaddr_un *name, socklen_t *size)
{
	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	*size = offsetof(struct sockaddr_un, sun_path) + 1 +
	        snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "o2pmd/%u/%s/192.0.2.1:%u",
	                 geteuid(), getenv("O2_SHM_NAMESPACE"), SERVICE);
	if (seteuid(NOBODY) != 0) {
		print_message("only root can act as another user\n");
		skip();
	}
	return socket(AF_UNIX, SOCK_SEQPACKET, 0);
}

/* The node must hang up on this caller without troubling its own. */
static void
expect_hang_up(struct node *node, int sock)
{
	struct pollfd fd = {sock, POLLRDHUP, 0};
	struct fab_event event;

	assert_false(node->ops->next_event(node->dev, &event));
	assert_int_equal(poll(&fd, 1, 0), 1);
	close(sock);
}

static void
test_another_user_cannot_connect(void **state)
{
	struct sockaddr_un name;
	socklen_t size;
	struct node node;
	int sock = socket_of_nobody(&name, &size);

	(void)state;
	assert_int_equal(seteuid(0), 0);
	node_listen(&node, HERE, 0);
	assert_int_equal(seteuid(NOBODY), 0);
	assert_int_equal(connect(sock, (struct sockaddr *)&name, size), 0);
	assert_int_equal(seteuid(0), 0);
	expect_hang_up(&node, sock);
	node_close(&node);
}

static void
test_another_user_is_not_given_our_memory(void **state)
{
	struct sockaddr_un name;
	socklen_t size;
	char byte;
	int listener = socket_of_nobody(&name, &size);

	(void)state;
	assert_int_equal(bind(listener, (struct sockaddr *)&name, size), 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(seteuid(0), 0);
	expect_no_listener(HERE);

	int sock = accept(listener, NULL, NULL);

	assert_int_equal(read(sock, &byte, 1), 0);
	close(sock);
	close(listener);
}

static void
test_malformed_requests_are_turned_away(void **state)
{
	const char *space = getenv("O2_SHM_NAMESPACE");
	struct shm_fds not_memory = {SHM_HELLO_FDS, {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO}};
	struct shm_packet packets[] = {
		{.type = SHM_PACKET_READY},
		{.type = SHM_PACKET_CONNECT,
	         .hello.shape = {.qp_index = SHM_MAX_QPS, .ring_size = 16}},
		{.type = SHM_PACKET_CONNECT, .hello.shape = {.ring_size = 17}},
		{.type = SHM_PACKET_CONNECT, .hello.shape = {.ring_size = 16, .own = UINT32_MAX}},
	};
	struct node node;

	(void)state;
	node_listen(&node, HERE, 0);

	unsigned int fds = count_fds();
	int sock = shm_socket_dial(space, HERE, SERVICE);

	assert_int_equal(write(sock, "hello", 5), 5);
	expect_hang_up(&node, sock);
	for (size_t i = 0; i < sizeof(packets) / sizeof(packets[0]); i++) {
		sock = shm_socket_dial(space, HERE, SERVICE);
		assert_int_equal(shm_socket_send(sock, &packets[i], &not_memory), 0);
		expect_hang_up(&node, sock);
	}
	assert_int_equal(count_fds(), fds);
	node_close(&node);
}

static void
turn_a_caller_away(void)
{
	struct node node;

	node_listen(&node, HERE, 0);

	int sock = shm_socket_dial(getenv("O2_SHM_NAMESPACE"), HERE, SERVICE);
	struct rlimit limit = {sock + 1, sock + 1};
	struct pollfd fd = {node.dev->fd, POLLIN, 0};

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	expect_hang_up(&node, sock);
	assert_int_equal(poll(&fd, 1, 0), 0);
}

static void
test_running_out_of_descriptors_neither_spins_nor_strands_a_caller(void **state)
{
	(void)state;
	child_join(child_start(turn_a_caller_away));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SHM_TEST(test_a_name_is_held_until_its_process_dies),
		SHM_TEST(test_namespaces_keep_fabrics_apart),
		SHM_TEST(test_too_long_a_namespace_is_explained),
		SHM_TEST(test_a_dial_to_a_stopped_process_ends_when_that_dies),
		SHM_TEST(test_a_killed_peer_is_noticed_and_leaves_nothing),
		SHM_TEST(test_another_user_cannot_connect),
		SHM_TEST(test_another_user_is_not_given_our_memory),
		SHM_TEST(test_malformed_requests_are_turned_away),
		SHM_TEST(test_running_out_of_descriptors_neither_spins_nor_strands_a_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
