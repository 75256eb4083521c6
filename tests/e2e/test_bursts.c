/* SPDX-License-Identifier: BSD-3-Clause */
/* Small messages in bursts: adding apart from the doorbell, building in place, and inline replies.
 */
#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "pair.h"

#define BURST 48
#define LONGEST 300

static const char *const wires[] = {"", "packing=off"};
static uint8_t buffers[BURST][O2_INLINE_LONG];

static void
open_connected(const char *options)
{
	pair_teardown(NULL);
	pair_open(options);

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, NULL, 0);

	tx->flags = O2_TX_ACK;
	submit(&pair.a, tx);

	struct o2_rx rx = wait_rx(&pair.b);

	assert_int_equal(rx.incarnation, o2_port_info(pair.a.port)->incarnation);
	o2_rx_release(pair.b.queue, &rx, 1);
	assert_int_equal(wait_tx(&pair.a, tx), 0);
}

static void
collect(struct o2_rx *rxs, unsigned int count)
{
	unsigned int got = 0;

	RUN_UNTIL((got += o2_rx_burst(pair.b.queue, rxs + got, count - got)) == count);
}

static void
await_success(unsigned int count)
{
	struct o2_tx *done[BURST];
	unsigned int got = 0;

	RUN_UNTIL((got += o2_tx_done(pair.a.queue, done + got, count - got)) == count);
	for (unsigned int i = 0; i < count; i++)
		assert_true(done[i]->status == 0 && done[i]->actual == done[i]->length);
}

/* The lengths step through every way of copying and padding. */
static uint32_t
length_of(unsigned int i)
{
	return i * i % LONGEST;
}

static void
check_puts(const struct o2_rx *rxs, uint16_t flags)
{
	for (unsigned int i = 0; i < BURST; i++) {
		assert_true(rxs[i].nid == pair.a.nid && rxs[i].via == 0 && rxs[i].pid == O2_PID);
		assert_true(rxs[i].op == O2_PUT && rxs[i].portal == 7 && rxs[i].flags == flags);
		assert_true(rxs[i].match_bits == i && rxs[i].hdr_data == ~i &&
		            rxs[i].offset == 3 * i);
		assert_int_equal(rxs[i].length, length_of(i));
		assert_true(pattern_holds(rxs[i].data, rxs[i].length, i, 0));
	}
}

static struct o2_tx *
numbered(enum o2_op op, unsigned int i, uint16_t flags)
{
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, op, buffers[i], length_of(i));

	tx->match_bits = i;
	tx->hdr_data = ~i;
	tx->offset = 3 * i;
	tx->flags = flags;
	return tx;
}

static void
test_added_messages_share_a_send_and_keep_their_order(void **state __rte_unused)
{
	unsigned int seed = time(NULL);

	print_message("seed %u\n", seed);
	for (unsigned int run = 0; run < 2 * RTE_DIM(wires); run++) {
		uint16_t flags = run % 2 != 0 ? O2_TX_ACK : 0;
		struct o2_tx *txs[BURST];
		struct o2_rx rxs[BURST];

		open_connected(wires[run / 2]);

		uint64_t packs = counter(&pair.a, "tx_packs");

		for (unsigned int i = 0; i < BURST; i++) {
			txs[i] = numbered(O2_PUT, i, flags);
			pattern_fill(buffers[i], length_of(i), i, 0);
		}
		for (unsigned int i = 0; i < BURST; i += 8)
			assert_int_equal(o2_tx_add(pair.a.queue, txs + i, 8), 8);
		o2_tx_submit(pair.a.queue);
		assert_in_range(counter(&pair.a, "tx_packs") - packs, run < 2, run < 2 ? 3 : 0);
		collect(rxs, BURST);
		check_puts(rxs, flags);
		/* They are released in any order, and each stays readable until then. */
		for (unsigned int left = BURST; left > 0; left--) {
			struct o2_rx *rx = &rxs[rand_r(&seed) % left];

			assert_true(pattern_holds(rx->data, rx->length, rx->match_bits, 0));
			o2_rx_release(pair.b.queue, rx, 1);
			*rx = rxs[left - 1];
		}
		await_success(BURST);
		assert_int_equal(counter(&pair.b, "misuses"), 0);
	}
}

static void
test_a_payload_is_built_in_place(void **state __rte_unused)
{
	for (unsigned int run = 0; run < RTE_DIM(wires); run++) {
		struct o2_rx rxs[BURST];

		open_connected(wires[run]);
		for (unsigned int i = 0; i < BURST; i++) {
			struct o2_put put = {pair.b.nid,   0,     i,          ~i,
			                     length_of(i), 3 * i, .portal = 7};
			void *room = i % 2 != 0
			                     ? o2_put_reserve(pair.a.queue, &put)
			                     : o2_tx_reserve(pair.a.queue, numbered(O2_PUT, i, 0));

			assert_non_null(room);
			pattern_fill(room, length_of(i), i, 0);
		}
		/* The next poll writes the doorbell. */
		collect(rxs, BURST);
		check_puts(rxs, 0);
		o2_rx_release(pair.b.queue, rxs, BURST);
		await_success(BURST / 2);
	}
}

static void
test_nothing_is_reserved_that_cannot_go_at_once(void **state __rte_unused)
{
	pair_open("");

	struct o2_put put = {.nid = pair.b.nid, .length = 8, .portal = 7};
	struct o2_tx *bulk;

	assert_null(o2_put_reserve(pair.a.queue, &put));
	open_connected("peer_credits=4 packing=off");
	assert_null(o2_put_reserve(
		pair.a.queue, &(struct o2_put){put.nid, .length = O2_INLINE_MAX + 1, .portal = 7}));
	assert_null(o2_put_reserve(pair.a.queue, &(struct o2_put){put.nid, .portal = O2_PORTALS}));
	assert_null(
		o2_put_reserve(pair.a.queue, &(struct o2_put){put.nid, .portal = O2_PING_PORTAL}));
	assert_null(o2_tx_reserve(pair.a.queue, tx_to(&pair.a, &pair.b, O2_GET, buffers, 8)));

	/* It would overtake a request that waits for its turn. */
	bulk = tx_to(&pair.a, &pair.b, O2_PUT, buffers, sizeof(buffers));
	assert_int_equal(o2_tx_add(pair.a.queue, &bulk, 1), 1);
	assert_null(o2_put_reserve(pair.a.queue, &put));
	o2_tx_submit(pair.a.queue);

	/* The credits run out. */
	unsigned int reserved = 0;

	for (void *room; reserved < 4 && (room = o2_put_reserve(pair.a.queue, &put)) != NULL;
	     reserved++)
		memset(room, 0, put.length);
	assert_in_range(reserved, 1, 2);
}

static void
test_gets_are_answered_without_descriptors(void **state __rte_unused)
{
	static uint8_t sources[BURST][LONGEST];

	for (unsigned int run = 0; run < RTE_DIM(wires); run++) {
		struct o2_peer_traffic traffic[2];
		struct o2_tx *txs[BURST];
		struct iovec replies[BURST];
		struct o2_rx rxs[BURST];
		uint64_t bytes = 0;

		open_connected(wires[run]);
		memset(buffers, 0, sizeof(buffers));
		for (unsigned int i = 0; i < BURST; i++) {
			txs[i] = numbered(O2_GET, i, 0);
			pattern_fill(sources[i], LONGEST, i, 0);
			replies[i] = (struct iovec){sources[i], LONGEST};
			bytes += length_of(i);
		}
		assert_int_equal(o2_tx_burst(pair.a.queue, txs, BURST), BURST);
		collect(rxs, BURST);
		for (unsigned int i = 0; i < BURST; i++)
			assert_true(rxs[i].op == O2_GET && rxs[i].match_bits == i &&
			            rxs[i].offset == 3 * i && rxs[i].length == length_of(i) &&
			            rxs[i].data == NULL);
		assert_int_equal(o2_rx_reply_burst(pair.b.queue, rxs, replies, BURST), BURST);
		await_success(BURST);
		for (unsigned int i = 0; i < BURST; i++)
			assert_true(pattern_holds(buffers[i], length_of(i), i, 0) &&
			            buffers[i][length_of(i)] == 0);
		assert_int_equal(counter(&pair.b, "tx_bytes"), bytes);
		assert_int_equal(counter(&pair.a, "rx_bytes"), bytes);
		assert_int_equal(o2_peer_traffic_list(pair.a.port, &(uint32_t){0}, traffic, 2), 1);
		assert_true(traffic->nid == pair.b.nid && traffic->tx_messages == BURST + 1 &&
		            traffic->tx_bytes == 0 && traffic->rx_bytes == bytes);
	}
}

static void
test_a_reply_that_needs_rdma_is_left_for_accept(void **state __rte_unused)
{
	static uint8_t source[sizeof(buffers)];
	struct iovec reply = {source, sizeof(source)};

	open_connected("");
	pattern_fill(source, sizeof(source), 5, 0);

	struct o2_tx *get = tx_to(&pair.a, &pair.b, O2_GET, buffers, sizeof(buffers));

	submit(&pair.a, get);

	struct o2_rx rx = wait_rx(&pair.b);

	assert_int_equal(o2_rx_reply_burst(pair.b.queue, &rx, &reply, 1), 0);
	o2_rx_accept(pair.b.queue, &rx, tx_to(&pair.b, &pair.a, O2_PUT, source, sizeof(source)));
	await_success(1);
	assert_true(pattern_holds(buffers[0], sizeof(buffers), 5, 0));
}

/* It needs no bounce buffer where it fits a long pack, which only shm has. */
static void
test_a_long_reply_needs_a_bounce_pool_only_for_rdma(void **state __rte_unused)
{
	open_connected("bounce_mb=0");

	struct o2_tx *get = tx_to(&pair.a, &pair.b, O2_GET, buffers[0], O2_INLINE_LONG);
	struct o2_tx *source = tx_to(&pair.b, &pair.a, O2_PUT, buffers[1], O2_INLINE_LONG);

	pattern_fill(source->buf, O2_INLINE_LONG, 6, 0);
	submit(&pair.a, get);

	struct o2_rx rx = wait_rx(&pair.b);

	o2_rx_accept(pair.b.queue, &rx, source);
	assert_int_equal(wait_tx(&pair.b, source), pair.fast ? 0 : -ENOBUFS);
	assert_int_equal(wait_tx(&pair.a, get), pair.fast ? 0 : -ENODATA);
	assert_true(!pair.fast || pattern_holds(get->buf, O2_INLINE_LONG, 6, 0));
}

int
test_bursts(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_added_messages_share_a_send_and_keep_their_order),
		PAIR_TEST(test_a_payload_is_built_in_place),
		PAIR_TEST(test_nothing_is_reserved_that_cannot_go_at_once),
		PAIR_TEST(test_gets_are_answered_without_descriptors),
		PAIR_TEST(test_a_reply_that_needs_rdma_is_left_for_accept),
		PAIR_TEST(test_a_long_reply_needs_a_bounce_pool_only_for_rdma),
	};

	return cmocka_run_group_tests_name("bursts", tests, NULL, NULL);
}
