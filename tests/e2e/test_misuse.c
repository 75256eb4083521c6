/* SPDX-License-Identifier: BSD-3-Clause */
/* An application that breaks the API's rules is told so, and no message is repeated or lost. */
#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include "pair.h"

#define BULK 100000

static uint8_t bytes[BULK];

/* The sides still talk, and nothing but this message is on its way. */
static void
check_nothing_else_arrives(void)
{
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);

	tx->flags = O2_TX_ACK;
	tx->match_bits = 999;
	submit(&pair.a, tx);

	struct o2_rx rx = wait_rx(&pair.b);

	assert_int_equal(rx.match_bits, 999);
	o2_rx_release(pair.b.queue, &rx, 1);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
	o2_tx_free(pair.a.port, &tx, 1);
	assert_int_equal(counter(&pair.a, "conns_closed"), 0);
}

static void
test_a_descriptor_in_flight_is_sent_once(void **state __rte_unused)
{
	pair_open("");

	/* The first round waits for the connection, and the second goes straight to the driver. */
	for (unsigned int round = 1; round <= 2; round++) {
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, bytes, 8);

		assert_int_equal(o2_tx_burst(pair.a.queue, (struct o2_tx *[]){tx, tx, tx}, 3), 3);
		submit(&pair.a, tx);
		assert_int_equal(o2_tx_enqueue(pair.a.queue, &tx, 1), 1);
		o2_tx_free(pair.a.port, &tx, 1);
		assert_int_equal(counter(&pair.a, "misuses"), 5 * round);

		struct o2_rx rx = wait_rx(&pair.b);

		o2_rx_release(pair.b.queue, &rx, 1);
		assert_int_equal(wait_tx(&pair.a, tx), 0);
		check_nothing_else_arrives();
	}
}

static void
test_a_descriptor_is_freed_once(void **state __rte_unused)
{
	struct o2_tx *txs[17];

	side_open(&pair.a, "ntx=16");
	assert_int_equal(o2_tx_alloc(pair.a.port, txs, 1), 0);
	o2_tx_free(pair.a.port, (struct o2_tx *[]){txs[0], txs[0]}, 2);
	o2_tx_free(pair.a.port, txs, 1);
	submit(&pair.a, txs[0]);
	assert_int_equal(counter(&pair.a, "misuses"), 3);
	assert_int_equal(o2_tx_alloc(pair.a.port, txs, 17), -ENOBUFS);
	assert_int_equal(o2_tx_alloc(pair.a.port, txs, 16), 0);
}

/* Three PUTs that share a receive buffer, if they are packed. */
static void
receive_three(struct o2_tx **txs, struct o2_rx *rxs, uint16_t flags)
{
	for (unsigned int i = 0; i < 3; i++) {
		txs[i] = tx_to(&pair.a, &pair.b, O2_PUT, bytes + 8 * i, 8);
		txs[i]->flags = flags;
	}
	assert_int_equal(o2_tx_burst(pair.a.queue, txs, 3), 3);
	for (unsigned int i = 0; i < 3; i++)
		rxs[i] = wait_rx(&pair.b);
}

static void
release_twice(const char *options, uint16_t flags)
{
	struct o2_tx *txs[3], *done[3];
	struct o2_rx rxs[3];
	unsigned int completed = 0;

	pair_open(options);
	pattern_fill(bytes, 24, 1, 0);
	receive_three(txs, rxs, flags);
	/* Once in order, and once ahead of an earlier message. */
	o2_rx_release(pair.b.queue, (struct o2_rx[]){rxs[0], rxs[0], rxs[2], rxs[2]}, 4);
	o2_rx_drop(pair.b.queue, &rxs[0], 1);
	o2_rx_release(pair.a.queue, &rxs[1], 1);
	assert_int_equal(counter(&pair.b, "misuses"), 3);
	assert_int_equal(counter(&pair.a, "misuses"), 1);
	assert_true(pattern_holds(rxs[1].data, 8, 1, 8));
	o2_rx_release(pair.b.queue, &rxs[1], 1);
	RUN_UNTIL((completed += o2_tx_done(pair.a.queue, done + completed, 3 - completed)) == 3);
	for (unsigned int i = 0; i < 3; i++)
		assert_int_equal(txs[i]->status, 0);
	check_nothing_else_arrives();
	assert_int_equal(counter(&pair.a, "rx_stale_responses"), 0);

	/* Their buffer has held another message since, and then their connection is freed. */
	o2_rx_release(pair.b.queue, rxs, 3);
	side_close(&pair.a);
	RUN_UNTIL(counter(&pair.b, "conns_closed") == 1);
	for (uint64_t until = now_ms() + 100; now_ms() < until;)
		pair_step(until + PATIENCE_MS);
	o2_rx_release(pair.b.queue, rxs, 3);
	assert_int_equal(counter(&pair.b, "misuses"), 9);
	pair_teardown(NULL);
}

static void
test_a_message_is_released_once(void **state __rte_unused)
{
	release_twice("", 0);
	release_twice("", O2_TX_ACK);
	release_twice("packing=off", 0);
	release_twice("packing=off", O2_TX_ACK);
}

static void
test_an_accepted_message_cannot_be_settled_again(void **state __rte_unused)
{
	static uint8_t landed[BULK];

	pair_open("");
	pattern_fill(bytes, BULK, 2, 0);
	for (unsigned int i = 0; i < 4; i++) {
		uint32_t length = i < 2 ? 8 : BULK;
		bool get = i % 2 != 0;
		struct o2_tx *tx = tx_to(&pair.a, &pair.b, get ? O2_GET : O2_PUT,
		                         get ? landed : bytes, length);
		struct o2_tx *first = tx_to(&pair.b, &pair.a, O2_PUT, get ? bytes : landed, length);
		struct o2_tx *second = tx_to(&pair.b, &pair.a, O2_PUT, bytes, length), *done[2];
		unsigned int completed = 0;

		memset(landed, 0, length);
		submit(&pair.a, tx);

		struct o2_rx rx = wait_rx(&pair.b);

		o2_rx_accept(pair.b.queue, &rx, first);
		o2_rx_release(pair.b.queue, &rx, 1);
		o2_rx_accept(pair.b.queue, &rx, second);
		assert_int_equal(counter(&pair.b, "misuses"), 2 * (i + 1));
		assert_int_equal(wait_tx(&pair.a, tx), 0);
		RUN_UNTIL((completed +=
		           o2_tx_done(pair.b.queue, done + completed, 2 - completed)) == 2);
		assert_true(first->status == 0 && second->status == -EINVAL);
		assert_true(pattern_holds(landed, length, 2, 0));
	}
	check_nothing_else_arrives();
}

static void
test_a_region_outlives_its_transfer(void **state __rte_unused)
{
	pair_open("");

	struct o2_tx *put = tx_to(&pair.a, &pair.b, O2_PUT, NULL, BULK);
	struct o2_tx *sink = tx_to(&pair.b, &pair.a, O2_PUT, bytes, BULK);

	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &put->mem, NULL), 0);
	put->buf = o2_mem_addr(put->mem);
	pattern_fill(put->buf, BULK, 3, 0);
	submit(&pair.a, put);

	struct o2_rx rx = wait_rx(&pair.b);

	o2_mem_free(put->mem);
	assert_int_equal(counter(&pair.a, "misuses"), 1);
	o2_rx_accept(pair.b.queue, &rx, sink);
	assert_int_equal(wait_tx(&pair.b, sink), 0);
	assert_int_equal(wait_tx(&pair.a, put), 0);
	assert_true(pattern_holds(bytes, BULK, 3, 0));
	o2_mem_free(put->mem);
	assert_int_equal(counter(&pair.a, "misuses"), 1);
}

static void
test_a_forked_child_cannot_close_the_port(void **state __rte_unused)
{
	struct o2_mem *mem;
	int status;

	/* A device's provider may keep its registered memory out of a child. */
	if (!pair.fast) {
		print_message("the fork is tried on shm alone\n");
		skip();
	}
	pair_open("");
	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &mem, NULL), 0);
	pattern_fill(o2_mem_addr(mem), BULK, 4, 0);
	check_nothing_else_arrives();

	pid_t child = fork();

	if (child == 0) {
		o2_mem_free(mem);
		o2_port_close(pair.a.port);
		o2_port_close(pair.b.port);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_true(pattern_holds(o2_mem_addr(mem), BULK, 4, 0));
	check_nothing_else_arrives();
}

int
test_misuse(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_a_descriptor_in_flight_is_sent_once),
		PAIR_TEST(test_a_descriptor_is_freed_once),
		PAIR_TEST(test_a_message_is_released_once),
		PAIR_TEST(test_an_accepted_message_cannot_be_settled_again),
		PAIR_TEST(test_a_region_outlives_its_transfer),
		PAIR_TEST(test_a_forked_child_cannot_close_the_port),
	};

	return cmocka_run_group_tests_name("misuse", tests, NULL, NULL);
}
