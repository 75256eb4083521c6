/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages between processes: sleeping and waking, idle connections, and shared receives. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "node.h"
#include "shm/shm.h"

#define POOL 64
#define STREAM 20000U
#define CROWD 100

static void
echo(void)
{
	struct node node;
	struct conn conn;
	uint32_t number;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);
	for (uint32_t i = 0; i < STREAM / 10; i++) {
		conn_receive(&conn, &number, sizeof(number));
		conn_send(&conn, &number, sizeof(number));
	}
}

/* Both sides sleep whenever they can, so a lost wake-up stalls them. */
static void
test_sleepers_wake_each_other(void **state)
{
	struct node node;
	struct conn conn;
	uint32_t number;

	(void)state;
	node_listen(&node, HERE, 0);

	pid_t child = child_start(echo);

	conn_accept(&conn, &node);
	for (uint32_t i = 0; i < STREAM / 10; i++) {
		conn_send(&conn, &i, sizeof(i));
		conn_receive(&conn, &number, sizeof(number));
		assert_int_equal(number, i);
	}
	child_join(child);
	conn_close(&conn);
	node_close(&node);
}

static void
stream(void)
{
	struct node node;
	struct conn conn;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);
	for (uint32_t i = 0; i < STREAM; i++) {
		conn_send(&conn, &i, sizeof(i));
		/* Going idle returns pooled buffers, which races with the next offer. */
		if (i % 7 == 0)
			node.burst->cq_arm(node.cq);
	}
	node_await_event(&node, FAB_EV_DISCONNECTED);
}

static void
receive_stream(uint32_t shared_receives)
{
	struct node node;
	struct conn conn;
	uint32_t number;

	node_listen(&node, HERE, shared_receives);

	pid_t child = child_start(stream);

	conn_accept(&conn, &node);
	for (uint32_t i = 0; i < STREAM; i++) {
		conn_receive(&conn, &number, sizeof(number));
		assert_int_equal(number, i);
	}
	conn_close(&conn);
	child_join(child);
	node_close(&node);
}

static void
test_a_sender_sleeps_until_there_is_a_buffer(void **state)
{
	(void)state;
	receive_stream(0);
	receive_stream(POOL);
}

static void
dial_a_crowd(void)
{
	struct conn conns[CROWD];
	struct node node;
	uint32_t which;

	node_open(&node, THERE, 0);
	for (int i = 0; i < CROWD; i++) {
		conn_dial(&conns[i], &node, HERE);
		conn_send(&conns[i], &i, sizeof(i));
	}
	conn_receive(&conns[0], &which, sizeof(which));
	conn_send(&conns[which], &which, sizeof(which));
	raise(SIGSTOP);
}

static void
test_idle_connections_are_not_polled(void **state)
{
	struct conn conns[CROWD];
	struct node node;
	struct fab_wc wc;
	uint32_t which = CROWD - 3;

	(void)state;
	node_listen(&node, HERE, 0);

	pid_t child = child_start(dial_a_crowd);
	const struct shm_qp_list *active = &shm_cq(node.cq)->active;

	for (int i = 0; i < CROWD; i++)
		conn_accept(&conns[i], &node);
	for (int i = 0; i < CROWD; i++)
		node_await(&node, FAB_WC_RECV);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(node.burst->cq_poll(node.cq, &wc, 1), 0);
	assert_ptr_equal(TAILQ_FIRST(active), TAILQ_LAST(active, shm_qp_list));

	conn_send(&conns[0], &which, sizeof(which));
	assert_int_equal(*(uint32_t *)node_await(&node, FAB_WC_RECV).buffer, which);
	child_kill(child);
	for (int i = 0; i < CROWD; i++)
		conn_close(&conns[i]);
	node_close(&node);
}

static void
flood(void)
{
	struct node node;
	struct conn conn;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);
	for (;;)
		conn_send(&conn, "flood", 5);
}

static void
test_one_peer_cannot_hold_the_whole_pool(void **state)
{
	struct conn greedy, modest;
	struct node node;
	struct fab_wc wc;
	uint32_t number;

	(void)state;
	node_listen(&node, HERE, POOL);

	pid_t flooder = child_start(flood);

	conn_accept(&greedy, &node);
	for (int held = 0; held < POOL / 2 + 2; held++)
		node_await(&node, FAB_WC_RECV);
	while (!shm_qp(greedy.qp)->peer_waits)
		assert_false(node_step(&node, &wc));
	assert_int_equal(shm_cq(node.cq)->pool_free, POOL / 2);

	pid_t streamer = child_start(stream);

	conn_accept(&modest, &node);
	for (uint32_t i = 0; i < STREAM; i++) {
		conn_receive(&modest, &number, sizeof(number));
		assert_int_equal(number, i);
	}
	conn_close(&modest);
	child_join(streamer);
	child_kill(flooder);
	conn_close(&greedy);
	node_close(&node);
}

/* The third message finds no buffer of the QP's own, as long as the first two are held. */
static void
send_past_own_buffers(struct conn *conn, struct node *node)
{
	node_open(node, THERE, 0);
	conn_dial(conn, node, HERE);
	for (int i = 0; i < 3; i++)
		conn_send(conn, "abc", 3);
}

static void
offer_pooled_buffers(struct conn *conn, struct node *node)
{
	uint32_t ids[3];

	conn_accept(conn, node);
	for (int i = 0; i < 3; i++)
		ids[i] = node_await(node, FAB_WC_RECV).id;
	assert_true(shm_cq(node->cq)->pool_free < POOL);
	node->burst->recv_release(conn->qp, ids, 3);
}

static void
use_pool_and_idle(void)
{
	struct node node;
	struct conn conn;

	send_past_own_buffers(&conn, &node);
	raise(SIGSTOP);
	node_await(&node, FAB_WC_RECV);
}

static void
test_an_idle_peer_returns_pooled_buffers(void **state)
{
	struct node node;
	struct conn conn;
	struct fab_wc wc;

	(void)state;
	node_listen(&node, HERE, POOL);

	pid_t child = child_start(use_pool_and_idle);

	offer_pooled_buffers(&conn, &node);
	child_await_stop(child);
	kill(child, SIGCONT);
	while (shm_cq(node.cq)->pool_free < POOL) {
		node_sleep(&node);
		assert_false(node_step(&node, &wc));
	}
	conn_send(&conn, "end", 3);
	child_join(child);
	conn_close(&conn);
	node_close(&node);
}

static void
stop_halfway_through_a_send(void)
{
	struct node node;
	struct conn conn;

	send_past_own_buffers(&conn, &node);

	void *room = node.burst->send_begin(conn.qp, FAB_MESSAGE_MAX);

	assert_non_null(room);
	raise(SIGSTOP);
	memset(room, 0xee, FAB_MESSAGE_MAX);
	node.burst->send_end(conn.qp, FAB_MESSAGE_MAX);
	node.burst->flush(conn.qp);
}

static void
test_buffers_offered_to_a_stopped_peer_are_not_reused_until_it_lets_go(void **state)
{
	struct conn stopped, next;
	struct node node;
	struct fab_wc wc;

	(void)state;
	node_listen(&node, HERE, POOL);

	struct shm_cq *cq = shm_cq(node.cq);
	pid_t child = child_start(stop_halfway_through_a_send);

	offer_pooled_buffers(&stopped, &node);
	child_await_stop(child);

	uint32_t unoffered = cq->pool_free;

	conn_close(&stopped);

	/* The next peer gets its half of the rest, and no more. */
	pid_t flooder = child_start(flood);
	void *held[POOL];
	uint32_t count = 0;

	conn_accept(&next, &node);
	while (count < 2 + (unoffered + 1) / 2)
		held[count++] = node_await(&node, FAB_WC_RECV).buffer;
	while (!shm_qp(next.qp)->peer_waits)
		assert_false(node_step(&node, &wc));
	assert_int_equal(cq->pool_free, unoffered / 2);

	kill(child, SIGCONT);
	child_join(child);
	for (uint32_t i = 0; i < count; i++)
		assert_memory_equal(held[i], "flood", 5);
	for (; count < 2 + POOL / 2; count++)
		node_await(&node, FAB_WC_RECV);
	child_kill(flooder);
	conn_close(&next);
	node_close(&node);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SHM_TEST(test_sleepers_wake_each_other),
		SHM_TEST(test_a_sender_sleeps_until_there_is_a_buffer),
		SHM_TEST(test_idle_connections_are_not_polled),
		SHM_TEST(test_one_peer_cannot_hold_the_whole_pool),
		SHM_TEST(test_an_idle_peer_returns_pooled_buffers),
		SHM_TEST(test_buffers_offered_to_a_stopped_peer_are_not_reused_until_it_lets_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
