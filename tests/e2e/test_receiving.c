/* SPDX-License-Identifier: BSD-3-Clause */
/* What a receiver may do with a message, and what its sender then sees. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "pair.h"
#include "wire/lnet_header.h"

#define BULK 20000

static uint8_t here[BULK], there[BULK];

static struct o2_tx *
accept_into(struct o2_rx rx, void *buf, uint32_t length, struct o2_mem *mem)
{
	struct o2_tx *tx = tx_to(&pair.b, &pair.a, O2_PUT, buf, length);

	tx->mem = mem;
	o2_rx_accept(pair.b.queue, &rx, tx);
	return tx;
}

/* Move the first kept bytes of a transfer of length bytes. */
static void
check_truncation(enum o2_op op, uint32_t length, uint32_t kept, struct o2_mem *mem)
{
	uint8_t *local = mem != NULL ? o2_mem_addr(mem) : here;
	uint8_t *sink = op == O2_PUT ? there : local;
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, op, local, length);

	pattern_fill(op == O2_PUT ? local : there, BULK, 1, 0);
	pattern_fill(sink, BULK, 2, 0);
	tx->flags = O2_TX_ACK;
	tx->mem = mem;
	submit(&pair.a, tx);

	struct o2_tx *accepted = accept_into(wait_rx(&pair.b), there, kept, NULL);

	assert_int_equal(wait_tx(&pair.b, accepted), 0);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
	assert_int_equal(accepted->actual, kept);
	assert_int_equal(tx->actual, kept);
	assert_true(pattern_holds(sink, kept, 1, 0));
	assert_true(pattern_holds(sink + kept, BULK - kept, 2, kept));
}

static void
test_a_short_buffer_truncates(void **state __rte_unused)
{
	struct o2_mem *mem;

	pair_open("");
	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &mem, NULL), 0);
	for (int i = 0; i < 4; i++) {
		enum o2_op op = i % 2 == 0 ? O2_PUT : O2_GET;

		check_truncation(op, 100, 10, i < 2 ? mem : NULL);
		check_truncation(op, BULK, 5000, i < 2 ? mem : NULL);
		check_truncation(op, BULK, 10, i < 2 ? mem : NULL);
		check_truncation(op, BULK, 0, i < 2 ? mem : NULL);
	}
}

static void
test_a_dropped_request_fails_at_once(void **state __rte_unused)
{
	struct o2_mem *mem;

	pair_open("timeout=1000");
	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &mem, NULL), 0);
	/* The last is a bulk PUT with no ACK, whose sender only the rendezvous can tell. */
	for (int i = 0; i < 5; i++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, i % 2 ? O2_GET : O2_PUT,
		                         o2_mem_addr(mem), i < 2 ? 8 : BULK);

		tx->flags = i < 4 ? O2_TX_ACK : 0;
		tx->mem = mem;
		submit(&pair.a, tx);

		struct o2_rx rx = wait_rx(&pair.b);

		o2_rx_drop(pair.b.queue, &rx, 1);
		assert_int_equal(wait_tx(&pair.a, tx), -ENODATA);
	}
	assert_int_equal(counter(&pair.a, "conns_closed"), 0);
}

static void
test_held_messages_do_not_hold_up_responses(void **state __rte_unused)
{
	struct o2_rx held[8];
	struct o2_tx *done[RTE_DIM(held)];
	unsigned int count = 0;

	pair_open("peer_credits=4 packing=off");
	for (size_t i = 0; i < RTE_DIM(held); i++)
		submit(&pair.a, tx_to(&pair.a, &pair.b, O2_PUT, here, 8));
	RUN_UNTIL((count += o2_rx_burst(pair.b.queue, held + count, 1)) == 3);

	/* Every credit that requests may use is now taken, yet ACKs flow the same way. */
	for (int i = 0; i < 10; i++) {
		struct o2_tx *tx = tx_to(&pair.b, &pair.a, O2_PUT, there, 8);

		tx->flags = O2_TX_ACK;
		submit(&pair.b, tx);

		struct o2_rx rx = wait_rx(&pair.a);

		o2_rx_release(pair.a.queue, &rx, 1);
		assert_int_equal(wait_tx(&pair.b, tx), 0);
	}
	assert_int_equal(o2_rx_burst(pair.b.queue, held + count, 1), 0);

	/* One credit is below the high-water mark, and must still go back. */
	for (; count < RTE_DIM(held); count++) {
		o2_rx_release(pair.b.queue, &held[count - 1], 1);
		held[count] = wait_rx(&pair.b);
	}
	count = 0;
	RUN_UNTIL((count += o2_tx_done(pair.a.queue, done, RTE_DIM(done))) == RTE_DIM(held));
}

static void
check_ping(const struct side *target, uint32_t sink_length)
{
	struct o2_tx *tx = tx_to(&pair.a, target, O2_GET, here, sink_length);
	const struct lnet_simple_ping *ping = (const void *)here;

	tx->portal = O2_PING_PORTAL;
	tx->match_bits = O2_PING_MATCH_BITS;
	submit(&pair.a, tx);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
	assert_int_equal(tx->actual, 48);
	assert_int_equal(ping->magic, 0x70696e67);
	assert_int_equal(ping->features, 6);
	assert_int_equal(ping->entries[0].nid, O2_NID_LO);
	assert_int_equal(ping->entries[1].nid, target->nid);
}

static void
test_a_port_answers_pings_by_itself(void **state __rte_unused)
{
	pair_open("");
	check_ping(&pair.b, 272);
	check_ping(&pair.b, BULK);
	check_ping(&pair.a, 272);
}

static void
test_a_push_never_reaches_the_application(void **state __rte_unused)
{
	static const uint64_t bits[] = {O2_PING_MATCH_BITS, 1, O2_PING_MATCH_BITS, 2};

	for (int packing = 0; packing <= 1; packing++) {
		struct o2_tx *txs[RTE_DIM(bits)];

		pair_open(packing ? "packing=on" : "packing=off");
		for (size_t i = 0; i < RTE_DIM(txs); i++) {
			txs[i] = tx_to(&pair.a, &pair.b, O2_PUT, here, 8);
			txs[i]->portal = O2_PING_PORTAL;
			txs[i]->match_bits = bits[i];
		}
		assert_int_equal(o2_tx_burst(pair.a.queue, txs, RTE_DIM(txs)), RTE_DIM(txs));
		assert_int_equal(wait_rx(&pair.b).match_bits, 1);
		assert_int_equal(wait_rx(&pair.b).match_bits, 2);
		pair_teardown(NULL);
	}
}

static void
test_f34_memory_is_mapped_again_under_traffic(void **state __rte_unused)
{
	uint8_t *address = NULL;

	pair_open("");
	for (uint64_t round = 0; round < 8; round++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, NULL, BULK);
		struct o2_mem *sink;

		address = mmap(address, BULK, PROT_READ | PROT_WRITE,
		               MAP_PRIVATE | MAP_ANONYMOUS | (round > 0 ? MAP_FIXED : 0), -1, 0);
		assert_int_equal(o2_mem_register(pair.b.port, address, BULK, 0, &sink, NULL), 0);
		assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &tx->mem, NULL), 0);
		assert_true(o2_mem_length(tx->mem) >= BULK);
		tx->buf = o2_mem_addr(tx->mem);
		pattern_fill(tx->buf, BULK, round, 0);
		submit(&pair.a, tx);
		assert_int_equal(
			wait_tx(&pair.b, accept_into(wait_rx(&pair.b), address, BULK, sink)), 0);
		assert_int_equal(wait_tx(&pair.a, tx), 0);
		assert_true(pattern_holds(address, BULK, round, 0));
		o2_mem_free(sink);
		o2_mem_free(tx->mem);
	}
	munmap(address, BULK);
	assert_int_equal(counter(&pair.b, "bounced"), 0);
}

static void
test_an_exposed_region_needs_no_window(void **state __rte_unused)
{
	struct o2_mem *sink;

	pair_open("windows=0");
	assert_int_equal(o2_mem_alloc(pair.b.port, BULK, O2_MEM_EXPOSE, &sink, NULL), 0);
	pattern_fill(here, BULK, 3, 0);
	submit(&pair.a, tx_to(&pair.a, &pair.b, O2_PUT, here, BULK));
	assert_int_equal(
		wait_tx(&pair.b, accept_into(wait_rx(&pair.b), o2_mem_addr(sink), BULK, sink)), 0);
	assert_true(pattern_holds(o2_mem_addr(sink), BULK, 3, 0));
	assert_int_equal(counter(&pair.b, "bounced"), 0);
}

static void
test_closing_sends_the_acks_that_are_owed(void **state __rte_unused)
{
	pair_open("");

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, here, 8);

	tx->flags = O2_TX_ACK;
	submit(&pair.a, tx);

	struct o2_rx rx = wait_rx(&pair.b);

	assert_int_equal(rx.flags, O2_RX_ACK);
	o2_rx_release(pair.b.queue, &rx, 1);
	side_close(&pair.b);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
}

static void
test_a_message_outlives_its_sender(void **state __rte_unused)
{
	pair_open("");

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, here, 100);

	pattern_fill(here, 100, 4, 0);
	submit(&pair.a, tx);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
	side_close(&pair.a);
	RUN_UNTIL(counter(&pair.b, "conns_closed") == 1);
	assert_true(pattern_holds(wait_rx(&pair.b).data, 100, 4, 0));
}

/* Drive everything but b's queue, which gets a single poll at the end. */
static void
poll_b_slowly(void)
{
	for (uint64_t until = now_ms() + 20; now_ms() < until; usleep(200)) {
		o2_port_poll(pair.a.port);
		o2_control_poll(pair.b.port);
	}
	o2_queue_poll(pair.b.queue);
}

static void
send_numbered(uint64_t from, uint64_t to)
{
	for (uint64_t number = from; number < to; number++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, NULL, 0);

		tx->hdr_data = number;
		submit(&pair.a, tx);
	}
}

static void
test_a_new_connection_does_not_overtake_a_backlog(void **state __rte_unused)
{
	struct o2_port *receiver;
	struct o2_tx *done;
	struct o2_rx rx;
	uint64_t completed = 0, received = 1;

	/* With a shared queue, a receiver that does not poll takes no backlog. */
	pair_open("peer_credits=255 packing=off srq=0");
	send_numbered(0, 1);
	wait_rx(&pair.b);
	receiver = pair.b.port;
	pair.b.port = NULL;
	send_numbered(1, 250);
	RUN_UNTIL((completed += o2_tx_done(pair.a.queue, &done, 1)) == 250);
	assert_int_equal(o2_peer_disconnect(pair.a.port, pair.b.nid), 0);
	RUN_UNTIL(counter(&pair.a, "conns_closed") == 1);
	pair.b.port = receiver;
	send_numbered(250, 260);
	for (uint64_t deadline = now_ms() + PATIENCE_MS; received < 260 && now_ms() < deadline;) {
		poll_b_slowly();
		while (o2_rx_burst(pair.b.queue, &rx, 1) == 1)
			assert_int_equal(rx.hdr_data, received++);
	}
	assert_int_equal(received, 260);
}

int
test_receiving(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_a_short_buffer_truncates),
		PAIR_TEST(test_a_dropped_request_fails_at_once),
		PAIR_TEST(test_held_messages_do_not_hold_up_responses),
		PAIR_TEST(test_a_port_answers_pings_by_itself),
		PAIR_TEST(test_a_push_never_reaches_the_application),
		PAIR_TEST(test_f34_memory_is_mapped_again_under_traffic),
		PAIR_TEST(test_an_exposed_region_needs_no_window),
		PAIR_TEST(test_closing_sends_the_acks_that_are_owed),
		PAIR_TEST(test_a_message_outlives_its_sender),
		PAIR_TEST(test_a_new_connection_does_not_overtake_a_backlog),
	};

	return cmocka_run_group_tests_name("receiving", tests, NULL, NULL);
}
