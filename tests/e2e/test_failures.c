/* SPDX-License-Identifier: BSD-3-Clause */
/* Each way for a descriptor to fail gives its own reason, once, and the port goes on. */
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "pair.h"

#define BULK 20000

static uint8_t bytes[BULK];

static void
check_traffic_flows(void)
{
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);

	tx->flags = O2_TX_ACK;
	submit(&pair.a, tx);

	struct o2_rx rx = wait_rx(&pair.b);

	o2_rx_release(pair.b.queue, &rx, 1);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
}

static struct o2_event
wait_event(struct side *side, enum o2_event_type type)
{
	struct o2_event event;

	RUN_UNTIL(o2_event_burst(side->port, &event, 1) == 1);
	assert_int_equal(event.type, type);
	return event;
}

static void
test_invalid_descriptors_name_their_fault(void **state __rte_unused)
{
	struct iovec short_iov = {bytes, 4};
	struct o2_mem *mem, *foreign;

	pair_open("bounce_mb=0");
	assert_int_equal(o2_mem_alloc(pair.b.port, BULK, 0, &foreign, NULL), 0);
	assert_int_equal(o2_mem_alloc(pair.a.port, 4096, 0, &mem, NULL), 0);

	const o2_nid_t b = pair.b.nid, far = b + (UINT64_C(1) << 32);
	const struct o2_tx cases[] = {
		{.status = -EINVAL, .nid = b, .portal = O2_PORTALS},
		{.status = -EINVAL, .nid = b, .op = 2},
		{.status = -EINVAL, .nid = b, .flags = 0x80},
		{.status = -EINVAL, .nid = b, .length = 8},
		{.status = -EINVAL, .nid = b, .buf = &short_iov, .iovcnt = 1, .length = 8},
		{.status = -EINVAL, .nid = O2_NID_ANY},
		{.status = -EINVAL, .nid = b + 1, .via = b},
		{.status = -EMSGSIZE, .nid = b, .buf = bytes, .length = O2_MTU + 1},
		{.status = -EMSGSIZE, .nid = b, .buf = bytes, .iovcnt = O2_MAX_FRAGS + 1},
		{.status = -EFAULT, .nid = b, .buf = o2_mem_addr(mem), .length = BULK, .mem = mem},
		{.status = -EFAULT,
	         .nid = b,
	         .buf = o2_mem_addr(foreign),
	         .length = BULK,
	         .mem = foreign},
		{.status = -ENETUNREACH, .nid = far},
		{.status = -EPERM, .nid = O2_NID_LO},
		{.status = -EPERM, .nid = far, .via = b, .portal = O2_PING_PORTAL, .offset = 4096},
		{.status = -ENOBUFS, .nid = b, .buf = bytes, .length = BULK},
	};
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, NULL, 0);

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		*tx = cases[i];
		tx->status = 0;
		submit(&pair.a, tx);
		assert_int_equal(wait_tx(&pair.a, tx), cases[i].status);
	}
	check_traffic_flows();
	assert_int_equal(counter(&pair.b, "rx_messages"), 1);
}

static void
test_f07_no_listener_then_a_listener(void **state __rte_unused)
{
	struct o2_peer_info info;

	side_open(&pair.b, "");
	side_close(&pair.b);
	side_open(&pair.a, "");

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);

	submit(&pair.a, tx);
	assert_int_equal(wait_tx(&pair.a, tx), -EHOSTUNREACH);
	assert_int_equal(wait_event(&pair.a, O2_EVENT_DIAL_FAILED).nid, pair.b.nid);
	assert_int_equal(o2_peer_get(pair.a.port, pair.b.nid, &info), 0);
	assert_contains(info.last_error_text, "nobody listens");
	assert_int_equal(counter(&pair.a, "dials"), 1);
	side_open(&pair.b, "");
	check_traffic_flows();
}

static void
test_a_deadline_fails_one_descriptor(void **state __rte_unused)
{
	pair_open("");
	check_traffic_flows();

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);
	uint64_t started = now_ms();

	tx->flags = O2_TX_ACK;
	tx->timeout_ms = 500;
	submit(&pair.a, tx);

	struct o2_rx rx = wait_rx(&pair.b);

	assert_int_equal(wait_tx(&pair.a, tx), -ETIMEDOUT);
	assert_true(now_ms() - started >= 490);
	o2_rx_release(pair.b.queue, &rx, 1);
	check_traffic_flows();
	assert_int_equal(counter(&pair.a, "rx_stale_responses"), 1);
	assert_int_equal(counter(&pair.a, "conns_closed"), 0);
}

static void
test_f22_a_late_write_misses_a_reused_sink(void **state __rte_unused)
{
	/* A GET with no timeout of its own gives the peer a key at once. */
	side_open(&pair.a, "timeout=3");
	side_open(&pair.b, "");
	check_traffic_flows();

	struct o2_tx *get = tx_to(&pair.a, &pair.b, O2_GET, NULL, BULK);
	struct o2_tx *source = tx_to(&pair.b, &pair.a, O2_PUT, bytes, BULK);

	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &get->mem, NULL), 0);
	get->buf = o2_mem_addr(get->mem);
	submit(&pair.a, get);

	struct o2_rx rx = wait_rx(&pair.b);
	struct o2_port *late = pair.b.port;

	/* Undriven, b does not learn that the connection has closed. */
	pair.b.port = NULL;
	assert_int_equal(wait_tx(&pair.a, get), -ETIMEDOUT);
	pair.b.port = late;
	pattern_fill(get->buf, BULK, 9, 0);
	o2_rx_accept(pair.b.queue, &rx, source);
	o2_queue_poll(pair.b.queue);
	assert_int_equal(wait_tx(&pair.b, source), -ECONNRESET);
	check_traffic_flows();
	assert_true(pattern_holds(get->buf, BULK, 9, 0));
}

static void
test_a_restarted_peer_is_reached_again(void **state __rte_unused)
{
	pair_open("");
	check_traffic_flows();

	uint64_t first = wait_event(&pair.a, O2_EVENT_PEER_UP).incarnation;
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_GET, bytes, 8);

	submit(&pair.a, tx);
	wait_rx(&pair.b);
	side_close(&pair.b);
	assert_int_equal(wait_tx(&pair.a, tx), -ECONNRESET);
	assert_int_equal(wait_event(&pair.a, O2_EVENT_PEER_DOWN).status, -ECONNRESET);
	side_open(&pair.b, "");
	check_traffic_flows();
	assert_int_not_equal(wait_event(&pair.a, O2_EVENT_PEER_UP).incarnation, first);
}

static void
test_connect_disconnect_and_delete(void **state __rte_unused)
{
	struct o2_peer_info info;

	side_open(&pair.a, "");
	side_open(&pair.b, "peer_credits=8");
	assert_int_equal(o2_peer_connect(pair.a.port, O2_NID_LO), -ENETUNREACH);
	assert_int_equal(o2_peer_connect(pair.a.port, pair.b.nid), 0);
	wait_event(&pair.a, O2_EVENT_PEER_UP);
	assert_int_equal(o2_peer_get(pair.a.port, pair.b.nid, &info), 0);
	assert_int_equal(info.queue_depth, 8);
	assert_string_equal(info.depth_text, "8, not 128: the peer offered no more");
	assert_int_equal(o2_peer_disconnect(pair.a.port, pair.b.nid), 0);
	assert_int_equal(wait_event(&pair.a, O2_EVENT_PEER_DOWN).status, -ECONNABORTED);
	check_traffic_flows();

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_GET, bytes, 8);

	submit(&pair.a, tx);
	assert_int_equal(o2_peer_delete(pair.a.port, pair.b.nid), 0);
	assert_int_equal(wait_tx(&pair.a, tx), -ECONNABORTED);
	RUN_UNTIL(o2_peer_get(pair.a.port, pair.b.nid, &info) == -ENOENT);
}

static void
test_f20_a_full_peer_pushes_back_and_a_stop_fails_the_rest(void **state __rte_unused)
{
	struct o2_tx *txs[4], *done[RTE_DIM(txs)];

	pair_open("max_queued_bytes=200");
	for (size_t i = 0; i < RTE_DIM(txs); i++)
		txs[i] = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 100);
	assert_int_equal(o2_tx_burst(pair.a.queue, txs, 4), 2);
	o2_port_stop(pair.a.port);
	assert_int_equal(o2_tx_burst(pair.a.queue, txs + 2, 2), 2);
	RUN_UNTIL(o2_port_stopped(pair.a.port));
	assert_int_equal(o2_tx_done(pair.a.queue, done, 4), 4);
	for (size_t i = 0; i < RTE_DIM(txs); i++)
		assert_int_equal(txs[i]->status, -ESHUTDOWN);
}

static void
test_f35_an_empty_pool_is_back_pressure(void **state __rte_unused)
{
	struct o2_tx *txs[5];

	pair_open("ntx=4");
	assert_int_equal(o2_tx_alloc(pair.b.port, txs, 5), -ENOBUFS);
	assert_int_equal(o2_tx_alloc(pair.b.port, txs, 4), 0);
	/* ACKs, NOOPs and handshakes need none of them. */
	check_traffic_flows();
	o2_tx_free(pair.b.port, txs, 4);
	assert_int_equal(o2_tx_alloc(pair.b.port, txs, 4), 0);
}

static void
test_a_receivers_failure_reaches_the_sender(void **state __rte_unused)
{
	struct o2_mem *mem;

	pair_open("bounce_mb=0");
	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &mem, NULL), 0);
	for (enum o2_op op = O2_PUT; op <= O2_GET; op++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, op, o2_mem_addr(mem), BULK);
		struct o2_tx *unregistered = tx_to(&pair.b, &pair.a, O2_PUT, bytes, BULK);

		tx->mem = mem;
		submit(&pair.a, tx);

		struct o2_rx rx = wait_rx(&pair.b);

		o2_rx_accept(pair.b.queue, &rx, unregistered);
		assert_int_equal(wait_tx(&pair.b, unregistered), -ENOBUFS);
		assert_int_equal(wait_tx(&pair.a, tx), -EREMOTEIO);
	}
}

static void
test_f20_a_stop_waits_for_a_clients_verdicts(void **state __rte_unused)
{
	static struct o2_rx rxs[10001];
	unsigned int count = 0;

	side_open(&pair.a, "ntx=32768");
	side_open(&pair.b, "clients=1");

	struct o2_queue *client = o2_port_client(pair.b.port, 0);
	struct o2_tx *sink = tx_to(&pair.b, &pair.a, O2_PUT, bytes, 8), *done = NULL;
	const unsigned int total = RTE_DIM(rxs);

	assert_int_equal(o2_queue_forward(pair.b.queue, client), 0);
	for (unsigned int i = 1; i <= total; i++)
		submit(&pair.a, tx_to(&pair.a, &pair.b, i < total ? O2_PUT : O2_GET, bytes, 8));
	RUN_UNTIL((count += o2_rx_burst(client, rxs + count, total - count)) == total);
	o2_rx_release(client, rxs, total - 1);
	o2_rx_accept(client, &rxs[total - 1], sink);
	o2_port_stop(pair.b.port);
	RUN_UNTIL(o2_port_stopped(pair.b.port));
	o2_queue_poll(client);
	assert_int_equal(o2_tx_done(client, &done, 1), 1);
	assert_ptr_equal(done, sink);
}

static int
count_completions(struct o2_queue *queue, void *count)
{
	struct o2_tx *tx;
	int collected = 0;

	while (o2_tx_done(queue, &tx, 1) == 1)
		collected++;
	*(unsigned int *)count += collected;
	return collected;
}

static bool
stops_without_its_client(struct o2_port *port)
{
	o2_control_poll(port);
	o2_queue_poll(o2_port_queue(port, 0));
	return o2_port_stopped(port);
}

static void
test_f20_a_clients_loop_collects_all_that_a_stop_returns(void **state __rte_unused)
{
	const unsigned int total = 1000;
	unsigned int completed = 0;

	pair_open("clients=1");

	struct o2_queue *client = o2_port_client(pair.a.port, 0);

	for (unsigned int i = 0; i < total; i++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);

		assert_int_equal(o2_tx_burst(client, &tx, 1), 1);
	}
	o2_port_stop(pair.a.port);
	for (uint64_t deadline = now_ms() + PATIENCE_MS; !stops_without_its_client(pair.a.port);)
		assert_true(now_ms() < deadline);
	assert_int_equal(o2_queue_loop(client, count_completions, &completed), 0);
	assert_int_equal(completed, total);
}

int
test_failures(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_invalid_descriptors_name_their_fault),
		PAIR_TEST(test_f07_no_listener_then_a_listener),
		PAIR_TEST(test_a_deadline_fails_one_descriptor),
		PAIR_TEST(test_f22_a_late_write_misses_a_reused_sink),
		PAIR_TEST(test_a_restarted_peer_is_reached_again),
		PAIR_TEST(test_connect_disconnect_and_delete),
		PAIR_TEST(test_f20_a_full_peer_pushes_back_and_a_stop_fails_the_rest),
		PAIR_TEST(test_a_receivers_failure_reaches_the_sender),
		PAIR_TEST(test_f20_a_stop_waits_for_a_clients_verdicts),
		PAIR_TEST(test_f20_a_clients_loop_collects_all_that_a_stop_returns),
		PAIR_TEST(test_f35_an_empty_pool_is_back_pressure),
	};

	return cmocka_run_group_tests_name("failures", tests, NULL, NULL);
}
