/* SPDX-License-Identifier: BSD-3-Clause */
/* test_device_memory DRIVER: PUT and GET with memory that the CPU cannot touch, on the model. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "e2e/pair.h"
#include "stand_in_gpu.h"

/* Where transfers start in the region. */
#define START 13U

static struct memory memory_a, memory_b;

static void
open_both(const char *options, enum kind a, enum kind b, uint32_t flags)
{
	pair_open(options);
	memory_open(&memory_a, pair.a.port, a, flags);
	memory_open(&memory_b, pair.b.port, b, flags);
}

static int
tear_down(void **state)
{
	pair_teardown(state);
	memory_close(&memory_a);
	memory_close(&memory_b);
	return 0;
}

static struct o2_tx *
tx_in(struct side *from, const struct side *to, enum o2_op op, const struct memory *memory,
      uint32_t length)
{
	struct o2_tx *tx = tx_to(from, to, op, memory->addr + START, length);

	tx->mem = memory->mem;
	return tx;
}

/* Side a PUTs to side b or GETs from it. Returns the status of the descriptor that is the sink. */
static int
transfer(enum o2_op op, uint32_t length, uint16_t fragments)
{
	static uint64_t seed;
	const struct memory *source = op == O2_PUT ? &memory_a : &memory_b;
	const struct memory *sink = op == O2_PUT ? &memory_b : &memory_a;
	struct o2_tx *txs[] = {tx_in(&pair.a, &pair.b, op, &memory_a, length),
	                       tx_in(&pair.b, &pair.a, O2_PUT, &memory_b, length)};
	struct o2_tx *sink_tx = txs[op == O2_PUT];
	struct iovec halves[2][2];
	struct o2_rx rx;

	for (int i = 0; fragments == 2 && i < 2; i++) {
		halves[i][0] = (struct iovec){txs[i]->buf, length / 2};
		halves[i][1] =
			(struct iovec){(uint8_t *)txs[i]->buf + length / 2, length - length / 2};
		txs[i]->buf = halves[i];
		txs[i]->iovcnt = 2;
	}
	pattern_fill(source->contents + START, length, ++seed, 0);
	sink->contents[START - 1] = sink->contents[START + length] = 0xa5;
	submit(&pair.a, txs[0]);
	rx = wait_rx(&pair.b);
	o2_rx_accept(pair.b.queue, &rx, txs[1]);
	wait_tx(&pair.b, txs[1]);
	wait_tx(&pair.a, txs[0]);
	if (sink_tx->status != 0)
		return sink_tx->status;
	assert_int_equal(txs[op != O2_PUT]->status, 0);
	assert_int_equal(sink_tx->actual, length);
	assert_true(pattern_holds(sink->contents + START, length, seed, 0));
	assert_int_equal(sink->contents[START - 1], 0xa5);
	assert_int_equal(sink->contents[START + length], 0xa5);
	return 0;
}

static void
transfer_every_size(uint16_t fragments)
{
	static const uint32_t lengths[] = {2,     8,     100, O2_INLINE_MAX, O2_INLINE_MAX + 1,
	                                   65536, O2_MTU};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		assert_int_equal(transfer(O2_PUT, lengths[i], fragments), 0);
		assert_int_equal(transfer(O2_GET, lengths[i], fragments), 0);
	}
}

static void
test_every_size_moves_without_a_copy_function(void **state __rte_unused)
{
	open_both("", DEVICE, DEVICE, 0);
	transfer_every_size(1);
}

static void
test_every_size_moves_to_and_from_host_memory(void **state __rte_unused)
{
	open_both("", DEVICE_WITH_COPY, HOST, 0);
	transfer_every_size(1);
}

static void
test_the_copy_function_serves_small_payloads_alone(void **state __rte_unused)
{
	open_both("", DEVICE_WITH_COPY, DEVICE_WITH_COPY, 0);
	assert_int_equal(transfer(O2_PUT, O2_MTU, 1), 0);
	assert_int_equal(transfer(O2_GET, O2_MTU, 1), 0);
	assert_int_equal(memory_a.copies + memory_b.copies, 0);
	transfer_every_size(1);
	assert_true(memory_a.copies > 0 && memory_b.copies > 0);
}

static void
test_scattered_buffers_go_through_the_copy_function(void **state __rte_unused)
{
	open_both("", DEVICE_WITH_COPY, DEVICE_WITH_COPY, 0);
	transfer_every_size(2);
}

static void
test_without_windows_a_sink_is_bounced(void **state __rte_unused)
{
	open_both("windows=0", DEVICE_WITH_COPY, DEVICE_WITH_COPY, 0);
	transfer_every_size(1);
}

static void
test_without_windows_an_exposed_sink_needs_no_copy(void **state __rte_unused)
{
	open_both("windows=0", DEVICE, DEVICE, O2_MEM_EXPOSE);
	transfer_every_size(1);
}

static void
test_an_inline_put_is_refused_without_a_copy_function(void **state __rte_unused)
{
	open_both("", HOST, DEVICE, 0);
	assert_int_equal(transfer(O2_PUT, 8, 1), -EOPNOTSUPP);
	assert_int_equal(transfer(O2_PUT, 65536, 2), -EOPNOTSUPP);
	assert_int_equal(transfer(O2_PUT, 65536, 1), 0);
	assert_int_equal(transfer(O2_GET, 8, 1), 0);
}

static void
test_small_requests_to_host_memory_need_no_copy_function(void **state __rte_unused)
{
	open_both("", DEVICE, HOST, 0);
	assert_int_equal(transfer(O2_GET, 8, 1), 0);
	assert_int_equal(transfer(O2_GET, 65536, 1), 0);
	assert_int_equal(transfer(O2_PUT, 8, 1), 0);
}

static int
try_register(const struct o2_dmabuf *dmabuf)
{
	struct o2_error error = {0};
	struct o2_mem *mem;
	int status = o2_mem_register_dmabuf(pair.a.port, dmabuf, &mem, &error);

	assert_true(status == 0 || error.text[0] != '\0');
	return status;
}

static void
test_a_bad_dmabuf_is_refused(void **state __rte_unused)
{
	struct o2_dmabuf good = make_dmabuf(&memory_a), bad = good;

	side_open(&pair.a, "");
	bad.fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	assert_int_equal(try_register(&bad), -EINVAL);
	close(bad.fd);
	assert_int_equal(try_register(&bad), -EBADF);
	bad = good;
	bad.length++;
	assert_int_equal(try_register(&bad), -EINVAL);
	bad = good;
	bad.offset--;
	assert_int_equal(try_register(&bad), -EINVAL);
	assert_int_equal(try_register(&good), 0);
	close(good.fd);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(test_every_size_moves_without_a_copy_function),
		TEST(test_every_size_moves_to_and_from_host_memory),
		TEST(test_the_copy_function_serves_small_payloads_alone),
		TEST(test_scattered_buffers_go_through_the_copy_function),
		TEST(test_without_windows_a_sink_is_bounced),
		TEST(test_without_windows_an_exposed_sink_needs_no_copy),
		TEST(test_an_inline_put_is_refused_without_a_copy_function),
		TEST(test_small_requests_to_host_memory_need_no_copy_function),
		TEST(test_a_bad_dmabuf_is_refused),
	};
	int failures;

	if (argc != 2) {
		fprintf(stderr, "usage: %s DRIVER\n", argv[0]);
		return 2;
	}
	pair.a = (struct side){.driver = argv[1], .nid_text = "192.0.2.1@o2ib"};
	pair.b = (struct side){.driver = argv[1], .nid_text = "192.0.2.2@o2ib"};
	if (o2_eal_init(1, argv, NULL, NULL) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
