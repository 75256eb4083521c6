/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the driver puts in shared memory and accepts there. The peer is written out here, with the
 * offsets of version 0.1 as plain numbers, so a change to layout.h that would cut off nodes of that
 * release fails these tests.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node.h"
#include "shm/segment.h"
#include "shm/shm.h"

#define BURST 7U
#define DOORBELL_SIZE 8320U
#define POSTED_AT 128U
#define RING_AT 8576U
#define BUFFERS_AT (RING_AT + RECEIVES * 4U)
#define BUFFER_SIZE 8512U
#define INBOX_SIZE (BUFFERS_AT + RECEIVES * BUFFER_SIZE)
#define HELLO_SIZE 79U

_Static_assert(SHM_VERSION == 0x6f327302 && sizeof(struct shm_packet) == 1048,
               "version 0.1 refuses any other packet");

struct raw_peer {
	struct node node; /* the driver under test */
	struct conn conn;
	int sock;
	uint8_t *inbox;
	uint8_t *driver_inbox;
	uint8_t *driver_doorbell;
};

static uint64_t *
stamp_of(uint8_t *inbox, uint32_t buffer)
{
	return (uint64_t *)(inbox + BUFFERS_AT + (size_t)buffer * BUFFER_SIZE);
}

static void
send_hello(struct raw_peer *peer, uint32_t type, bool takes_batches)
{
	struct shm_packet packet = {.type = type, .hello.shape = {0, RECEIVES, RECEIVES, 0}};
	void *inbox, *doorbell;
	struct shm_fds fds = {3,
	                      {shm_segment_create("inbox", INBOX_SIZE, &inbox),
	                       shm_segment_create("doorbell", DOORBELL_SIZE, &doorbell),
	                       eventfd(0, 0)}};

	peer->inbox = inbox;
	for (uint32_t i = 0; i < RECEIVES; i++)
		((uint32_t *)(peer->inbox + RING_AT))[i] = i;
	*(uint64_t *)(peer->inbox + POSTED_AT) = RECEIVES;
	((uint8_t *)&packet.hello)[HELLO_SIZE] = takes_batches;
	assert_int_equal(shm_socket_send(peer->sock, &packet, &fds), 0);
	shm_fds_close(&fds);
	munmap(doorbell, DOORBELL_SIZE);
}

static void
receive_hello(struct raw_peer *peer, uint32_t type)
{
	struct shm_packet packet;
	struct shm_fds fds;

	assert_int_equal(shm_socket_receive(peer->sock, &packet, &fds), 0);
	assert_int_equal(packet.type, type);
	peer->driver_inbox = shm_segment_map(fds.at[0], INBOX_SIZE);
	peer->driver_doorbell = shm_segment_map(fds.at[1], DOORBELL_SIZE);
	assert_true(peer->driver_inbox != NULL && peer->driver_doorbell != NULL);
	shm_fds_close(&fds);
}

static void
dial_the_driver(struct raw_peer *peer, bool takes_batches)
{
	struct node *node = &peer->node;

	node_listen(node, HERE, 0);
	peer->sock = shm_socket_dial(getenv("O2_SHM_NAMESPACE"), HERE, SERVICE);
	send_hello(peer, 0, takes_batches);
	conn_answer(&peer->conn, node);
	receive_hello(peer, 1);
	assert_int_equal(shm_socket_send(peer->sock, &(struct shm_packet){.type = 3}, NULL), 0);
	node_await_event(node, FAB_EV_ESTABLISHED);
}

static void
accept_the_driver(struct raw_peer *peer)
{
	int listener = shm_socket_listen(getenv("O2_SHM_NAMESPACE"), THERE, SERVICE);

	node_open(&peer->node, HERE, 0);
	conn_request(&peer->conn, &peer->node, THERE);
	peer->sock = shm_socket_accept(listener);
	close(listener);
	receive_hello(peer, 0);
	send_hello(peer, 1, false);
	node_await_event(&peer->node, FAB_EV_ESTABLISHED);
}

static void
close_both(struct raw_peer *peer)
{
	conn_close(&peer->conn);
	node_close(&peer->node);
	close(peer->sock);
	munmap(peer->inbox, INBOX_SIZE);
	munmap(peer->driver_inbox, INBOX_SIZE);
	munmap(peer->driver_doorbell, DOORBELL_SIZE);
}

/* Message i is i + 1 bytes, each of the value i. */
static void
have_driver_send_a_burst(struct raw_peer *peer)
{
	const struct fab_burst_ops *burst = peer->node.burst;

	for (uint32_t i = 0; i < BURST; i++) {
		memset(burst->send_begin(peer->conn.qp, 64), (int)i, i + 1);
		burst->send_end(peer->conn.qp, i + 1);
	}
	burst->flush(peer->conn.qp);
}

static void
stamp_and_notify(struct raw_peer *peer, uint32_t position, uint32_t kind_and_length)
{
	*stamp_of(peer->driver_inbox, position) = (position + 1U) << 16 | kind_and_length;
	*(uint64_t *)(peer->driver_doorbell + 128) = 1;
	*(uint64_t *)peer->driver_doorbell = 1;
}

static void
exchange_single_messages(struct raw_peer *peer)
{
	char message[5];

	have_driver_send_a_burst(peer);
	for (uint32_t i = 0; i < BURST; i++) {
		const uint64_t *stamp = stamp_of(peer->inbox, i);

		assert_int_equal(*stamp, (i + 1) << 16 | (i + 1));
		assert_int_equal(((const uint8_t *)(stamp + 1))[i], i);
	}
	memcpy(stamp_of(peer->driver_inbox, 0) + 1, "back", sizeof(message));
	stamp_and_notify(peer, 0, sizeof(message));
	conn_receive(&peer->conn, message, sizeof(message));
	assert_string_equal(message, "back");
	assert_int_equal(*(uint64_t *)(peer->driver_inbox + POSTED_AT), RECEIVES + 1);
	close_both(peer);
}

static void
test_a_node_of_the_first_release_dials_or_is_dialled(void **state __rte_unused)
{
	struct raw_peer peer;

	dial_the_driver(&peer, false);
	exchange_single_messages(&peer);
	accept_the_driver(&peer);
	exchange_single_messages(&peer);
}

/* The peer sends the driver's own batch back, and the driver is polled for one message at a time.
 */
static void
test_a_burst_shares_a_buffer_until_its_last_message_is_released(void **state __rte_unused)
{
	struct raw_peer peer;
	uint32_t ids[BURST];

	dial_the_driver(&peer, true);
	have_driver_send_a_burst(&peer);
	assert_int_equal(*stamp_of(peer.inbox, 0), 1 << 16 | SHM_STAMP_BATCH | BURST * 8);
	assert_int_equal(*stamp_of(peer.inbox, 1), 0);

	memcpy(stamp_of(peer.driver_inbox, 0), stamp_of(peer.inbox, 0), BUFFER_SIZE);
	stamp_and_notify(&peer, 0, SHM_STAMP_BATCH | BURST * 8);
	for (uint32_t i = 0; i < BURST; i++) {
		struct fab_wc wc = node_await(&peer.node, FAB_WC_RECV);

		assert_int_equal(wc.length, i + 1);
		assert_int_equal(((uint8_t *)wc.buffer)[i], i);
		ids[i] = wc.id;
	}
	peer.node.burst->recv_release(peer.conn.qp, ids + 1, BURST - 1);
	assert_int_equal(*(uint64_t *)(peer.driver_inbox + POSTED_AT), RECEIVES);
	peer.node.burst->recv_release(peer.conn.qp, ids, 1);
	assert_int_equal(*(uint64_t *)(peer.driver_inbox + POSTED_AT), RECEIVES + 1);
	close_both(&peer);
}

static void
test_a_bad_batch_fails_the_connection(void **state __rte_unused)
{
	const struct {
		uint32_t offset;
		struct shm_batch directory;
	} cases[] = {
		{16, {0, {0}}},         {16, {SHM_BATCH_MAX + 1, {8, 8}}},
		{16, {2, {17, 0}}},     {16, {2, {UINT16_MAX, 8}}},
		{8440, {2, {8, 8432}}},
	};
	struct raw_peer peer;

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		dial_the_driver(&peer, true);
		memcpy(RTE_PTR_ADD(stamp_of(peer.driver_inbox, 0) + 1, cases[i].offset),
		       &cases[i].directory, sizeof(uint64_t));
		stamp_and_notify(&peer, 0, SHM_STAMP_BATCH | cases[i].offset);
		assert_int_equal(node_await(&peer.node, FAB_WC_ERROR).status, -EPROTO);
		close_both(&peer);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SHM_TEST(test_a_node_of_the_first_release_dials_or_is_dialled),
		SHM_TEST(test_a_burst_shares_a_buffer_until_its_last_message_is_released),
		SHM_TEST(test_a_bad_batch_fails_the_connection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
