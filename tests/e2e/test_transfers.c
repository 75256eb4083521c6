/* SPDX-License-Identifier: BSD-3-Clause */
/* Every size and layout arrives byte for byte, in both directions at once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "pair.h"

#define GUARD 0xa5
#define GAP 24
#define ARENA_BYTES (16U << 20)

enum layout {
	REGISTERED = 1 << 0,
	SCATTERED = 1 << 1,
};

/* One end's buffer for one transfer, in fragments with guard bytes around each. */
struct buffer {
	struct iovec frags[O2_MAX_FRAGS];
	uint32_t count;
	uint32_t length;
	uint64_t seed;
	bool is_sink;
};

static struct {
	struct o2_mem *regions[2];
	uint8_t *arenas[2];
	size_t used[2];
	unsigned int layout;
	unsigned int outstanding;
	uint64_t serial;
} run;

static uint8_t *
carve(const struct side *side, size_t length)
{
	size_t *used = &run.used[side == &pair.b];
	uint8_t *bytes = run.arenas[side == &pair.b] + *used + GAP;

	*used += length + 2 * GAP;
	assert_true(*used <= ARENA_BYTES);
	memset(bytes - GAP, GUARD, length + 2 * GAP);
	return bytes;
}

static void
attach_buffer(struct side *side, struct o2_tx *tx, uint32_t length, uint64_t seed, bool is_sink)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));
	/* Sources and sinks break at different offsets within a page. */
	uint32_t piece = (run.layout & SCATTERED) == 0 ? length : is_sink ? 1000 : 3;

	*buffer = (struct buffer){.length = length, .seed = seed, .is_sink = is_sink};
	for (uint32_t at = 0; at < length || buffer->count == 0; at += piece, piece = 4096) {
		piece = RTE_MIN(piece, length - at);
		buffer->frags[buffer->count] = (struct iovec){carve(side, piece), piece};
		if (!is_sink)
			pattern_fill(buffer->frags[buffer->count].iov_base, piece, seed, at);
		buffer->count++;
	}
	tx->length = length;
	tx->iovcnt = (run.layout & SCATTERED) != 0 ? buffer->count : 0;
	tx->buf = tx->iovcnt != 0 ? buffer->frags : buffer->frags[0].iov_base;
	tx->mem = run.regions[side == &pair.b];
	tx->user = buffer;
	run.outstanding++;
}

static void
check_completion(struct o2_tx *tx)
{
	struct buffer *buffer = tx->user;
	size_t at = 0;

	assert_int_equal(tx->status, 0);
	assert_int_equal(tx->actual, buffer->length);
	for (uint32_t i = 0; i < buffer->count; at += buffer->frags[i++].iov_len) {
		const uint8_t *bytes = buffer->frags[i].iov_base;

		assert_true(pattern_holds(bytes, buffer->frags[i].iov_len, buffer->seed, at));
		assert_int_equal(bytes[-1], GUARD);
		assert_int_equal(bytes[buffer->frags[i].iov_len], GUARD);
	}
	free(buffer);
	run.outstanding--;
}

static void
serve(struct side *side, struct o2_queue *queue)
{
	struct o2_tx *tx;
	struct o2_rx rx;

	while (o2_rx_burst(queue, &rx, 1) == 1) {
		assert_int_equal(rx.nid, side == &pair.a ? pair.b.nid : pair.a.nid);
		assert_int_equal(rx.portal, 7);
		assert_int_equal(rx.offset, rx.length + 1);
		assert_int_equal(rx.hdr_data, rx.op == O2_PUT ? ~rx.match_bits : 0);
		if (rx.op == O2_GET || rx.length > O2_INLINE_LONG)
			assert_null(rx.data);
		else if (rx.length <= O2_INLINE_MAX)
			assert_non_null(rx.data);
		assert_int_equal(o2_tx_alloc(side->port, &tx, 1), 0);
		attach_buffer(side, tx, rx.length, rx.match_bits, rx.op == O2_PUT);
		o2_rx_accept(queue, &rx, tx);
		run.outstanding--;
	}
	while (o2_tx_done(queue, &tx, 1) == 1) {
		check_completion(tx);
		o2_tx_free(side->port, &tx, 1);
	}
}

static void
start(struct side *from, struct side *to, enum o2_op op, uint16_t flags, uint32_t length)
{
	struct o2_tx *tx = tx_to(from, to, op, NULL, 0);

	tx->flags = flags;
	tx->match_bits = ++run.serial;
	tx->hdr_data = ~tx->match_bits;
	tx->offset = length + 1;
	attach_buffer(from, tx, length, tx->match_bits, op == O2_GET);
	/* Until the other side has seen it. */
	run.outstanding++;
	submit(from, tx);
}

/* Each small size goes often enough to run out of credits at this depth. */
static void
exchange(const char *options, unsigned int layout, unsigned int repeats, uint32_t largest)
{
	static const uint32_t sizes[] = {0,
	                                 1,
	                                 8,
	                                 O2_INLINE_MAX,
	                                 O2_INLINE_MAX + 1,
	                                 O2_INLINE_LONG,
	                                 O2_INLINE_LONG + 1,
	                                 64 << 10,
	                                 O2_MTU};
	struct side *sides[] = {&pair.a, &pair.b};

	pair_open(options);
	memset(&run, 0, sizeof(run));
	run.layout = layout;
	for (int i = 0; i < 2; i++) {
		if (layout & REGISTERED)
			assert_int_equal(
				o2_mem_alloc(sides[i]->port, ARENA_BYTES, 0, &run.regions[i], NULL),
				0);
		run.arenas[i] =
			layout & REGISTERED ? o2_mem_addr(run.regions[i]) : malloc(ARENA_BYTES);
	}
	pair.serve = serve;
	for (size_t s = 0; s < RTE_DIM(sizes) && sizes[s] <= largest; s++) {
		for (unsigned int n = 0; n < 2 * (sizes[s] < 4096 ? repeats : 1); n++) {
			start(sides[n % 2], sides[1 - n % 2], O2_PUT, 0, sizes[s]);
			start(sides[n % 2], sides[1 - n % 2], O2_GET, 0, sizes[s]);
			start(sides[n % 2], sides[1 - n % 2], O2_PUT, O2_TX_ACK, sizes[s]);
		}
		RUN_UNTIL(run.outstanding == 0);
		run.used[0] = run.used[1] = 0;
	}
	for (int i = 0; i < 2; i++) {
		assert_int_equal(counter(sides[i], "conns_closed"), 0);
		if ((layout & REGISTERED) == 0)
			free(run.arenas[i]);
	}
}

static void
exchange_at_depth(unsigned int depth)
{
	struct o2_peer_info info;
	char options[64];

	for (int packing = 0; packing <= 1; packing++) {
		snprintf(options, sizeof(options), "peer_credits=%u packing=%s", depth,
		         packing ? "on" : "off");
		exchange(options, REGISTERED, depth / 3 + 4, O2_MTU);
		assert_int_equal(o2_peer_get(pair.a.port, pair.b.nid, &info), 0);
		assert_int_equal(info.queue_depth, depth);
		assert_int_equal(counter(&pair.a, "tx_packs") != 0, packing && depth > 1);
		assert_int_equal(counter(&pair.a, "bounced"), 0);
		pair_teardown(NULL);
	}
}

static void
test_every_size_at_depth_1(void **state __rte_unused)
{
	exchange_at_depth(1);
}

static void
test_every_size_at_depth_2(void **state __rte_unused)
{
	exchange_at_depth(2);
}

static void
test_every_size_at_depth_8(void **state __rte_unused)
{
	exchange_at_depth(8);
}

static void
test_every_size_at_depth_255(void **state __rte_unused)
{
	exchange_at_depth(255);
}

static void
test_f30_257_fragments_at_different_offsets(void **state __rte_unused)
{
	exchange("peer_credits=8", REGISTERED | SCATTERED, 2, O2_MTU);
	assert_true(counter(&pair.a, "rdma_writes") >= O2_MAX_FRAGS);
}

static void
test_unregistered_memory_is_bounced(void **state __rte_unused)
{
	exchange("peer_credits=8", SCATTERED, 8, O2_MTU);
	assert_true(counter(&pair.a, "bounced") > 0);
}

static void
test_without_windows_sinks_are_bounced(void **state __rte_unused)
{
	exchange("peer_credits=8 windows=0", REGISTERED, 4, 64 << 10);
	assert_false(o2_port_info(pair.a.port)->windows);
	assert_true(counter(&pair.a, "bounced") > 0);
}

static void
test_one_window_and_few_responses(void **state __rte_unused)
{
	exchange("peer_credits=8 windows=1 responses=8", REGISTERED, 12, 64 << 10);
	assert_true(counter(&pair.a, "rx_stalls") > 0);
}

static void
test_shared_receive_queue(void **state __rte_unused)
{
	exchange("srq=64", REGISTERED, 12, 64 << 10);
}

static void
test_four_queues_and_four_connections(void **state __rte_unused)
{
	exchange("peer_credits=8 queues=4 conns_per_peer=4", REGISTERED, 12, 64 << 10);
	assert_true(counter(&pair.a, "tx_forwarded") > 0);
	assert_true(counter(&pair.a, "conns_established") >= 4);
}

static void
test_checksums(void **state __rte_unused)
{
	exchange("peer_credits=8 cksum=on", REGISTERED, 2, 64 << 10);
	assert_int_equal(counter(&pair.a, "tx_packs"), 0);
}

static void
stream(const char *options, uint64_t total)
{
	uint64_t numbers[1024], sent = 0, completed = 0, received = 0;
	struct o2_tx *txs[RTE_DIM(numbers)];
	struct o2_rx rxs[64];
	unsigned int idle = RTE_DIM(txs);

	pair_open(options);
	for (unsigned int i = 0; i < idle; i++)
		txs[i] = tx_to(&pair.a, &pair.b, O2_PUT, &numbers[i], sizeof(numbers[i]));
	for (uint64_t deadline = now_ms() + PATIENCE_MS; received < total || completed < total;) {
		unsigned int count = RTE_MIN((uint64_t)RTE_MIN(idle, 1 + sent % 61), total - sent);

		idle -= count;
		for (unsigned int i = 0; i < count; i++)
			*(uint64_t *)txs[idle + i]->buf = sent++;
		assert_int_equal(o2_tx_burst(pair.a.queue, txs + idle, count), count);
		pair_step(deadline);
		count = o2_tx_done(pair.a.queue, txs + idle, RTE_DIM(txs) - idle);
		for (; count > 0; count--, completed++)
			assert_true(txs[idle++]->status == 0);
		count = o2_rx_burst(pair.b.queue, rxs, RTE_DIM(rxs));
		for (unsigned int i = 0; i < count; i++)
			assert_true(*(const uint64_t *)rxs[i].data == received++);
		o2_rx_release(pair.b.queue, rxs, count);
	}
	assert_int_equal(counter(&pair.b, "rx_messages"), total);
}

static void
test_packed_stream_is_whole_and_in_order(void **state __rte_unused)
{
	stream("", pair.fast ? 10000000 : 50000);
}

static void
test_unpacked_stream_is_whole_and_in_order(void **state __rte_unused)
{
	stream("packing=off", pair.fast ? 10000000 : 5000);
}

int
test_transfers(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_every_size_at_depth_1),
		PAIR_TEST(test_every_size_at_depth_2),
		PAIR_TEST(test_every_size_at_depth_8),
		PAIR_TEST(test_every_size_at_depth_255),
		PAIR_TEST(test_f30_257_fragments_at_different_offsets),
		PAIR_TEST(test_unregistered_memory_is_bounced),
		PAIR_TEST(test_without_windows_sinks_are_bounced),
		PAIR_TEST(test_one_window_and_few_responses),
		PAIR_TEST(test_shared_receive_queue),
		PAIR_TEST(test_four_queues_and_four_connections),
		PAIR_TEST(test_checksums),
		PAIR_TEST(test_packed_stream_is_whole_and_in_order),
		PAIR_TEST(test_unpacked_stream_is_whole_and_in_order),
	};

	return cmocka_run_group_tests_name("transfers", tests, NULL, NULL);
}
