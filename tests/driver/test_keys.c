/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver contract: regions, keys and RDMA WRITE, and the writes that must change nothing. */
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "contract.h"

#define CANARY 7777U
#define GUARDED 12288U

static uint8_t *
at(const struct fab_mr *mr, size_t offset)
{
	return (uint8_t *)mr->addr + offset;
}

/* A message that follows the write tells the sink that the data is there. */
static void
write_and_tell(const struct fab_mr *mr, void *source, uint32_t length, uint64_t addr, uint32_t rkey)
{
	link_write(fix.ab, mr, source, length, addr, rkey);
	send_filled(fix.ab, 60, length);
	expect_filled(fix.ba, 60, length);
}

/* The whole exchange. The bind is not waited for: the message that follows it may carry the key. */
static void
transfer(const struct fab_mr *from, uint8_t *source, const struct fab_mr *to, uint8_t *sink,
         uint32_t length, uint32_t seed)
{
	struct fab_key key = link_bind(fix.ba, to, sink, length);

	send_filled(fix.ba, 84, seed);
	expect_filled(fix.ab, 84, seed);
	fill(source, length, seed);
	write_and_tell(from, source, length, key.addr, key.rkey);
	assert_filled(sink, length, seed);
	link_revoke(fix.ba, &key);
	link_settle(fix.ba);
	link_settle(fix.ab);
}

static void
test_f30_writes_are_exact_at_any_offset(void **state __rte_unused)
{
	static const uint32_t lengths[] = {1, 8, 3977, 4096, 65536, MIB};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		uint8_t *sink = at(fix.sink, 1 + i * 601);

		sink[-1] = sink[lengths[i]] = 0xa5;
		transfer(fix.source, at(fix.source, i * 333), fix.sink, sink, lengths[i], i);
		assert_int_equal(sink[-1], 0xa5);
		assert_int_equal(sink[lengths[i]], 0xa5);
	}
}

static void
test_many_writes_fill_one_sink(void **state __rte_unused)
{
	struct fab_key key = link_bind(fix.ba, fix.sink, fix.sink->addr, 257 * 100);

	link_settle(fix.ba);
	fill(fix.source->addr, 257 * 100, 1);
	for (uint32_t offset = 0; offset < 256 * 100; offset += 100)
		link_write(fix.ab, fix.source, at(fix.source, offset), 100, key.addr + offset,
		           key.rkey);
	write_and_tell(fix.source, at(fix.source, 25600), 100, key.addr + 25600, key.rkey);
	assert_filled(fix.sink->addr, 257 * 100, 1);
}

static void
test_long_lived_key(void **state __rte_unused)
{
	fix.b->ops->mr_destroy(fix.sink);
	fix.sink = end_alloc(fix.b, GUARDED, FAB_MR_REMOTE_WRITE);
	for (uint32_t round = 0; round < 2; round++) {
		fill(fix.source->addr, 5000, round);
		write_and_tell(fix.source, fix.source->addr, 5000, (uintptr_t)at(fix.sink, 77),
		               fix.sink->rkey);
		assert_filled(at(fix.sink, 77), 5000, round);
		link_settle(fix.ab);
	}
}

/* Registers fresh private memory at addr, or anywhere. */
static struct fab_mr *
map_and_register(struct end *end, void *addr)
{
	struct fab_mr *mr = NULL;

	addr = mmap(addr, GUARDED, PROT_READ | PROT_WRITE,
	            MAP_PRIVATE | MAP_ANONYMOUS | (addr != NULL ? MAP_FIXED : 0), -1, 0);
	assert_ptr_not_equal(addr, MAP_FAILED);
	assert_int_equal(end->ops->mr_create(end->dev, addr, GUARDED, 0, &mr, NULL), 0);
	assert_ptr_equal(mr->addr, addr);
	return mr;
}

static void
test_f34_memory_mapped_again_moves_its_new_bytes(void **state __rte_unused)
{
	void *source = NULL, *sink = NULL;

	for (uint32_t round = 0; round < 3; round++) {
		struct fab_mr *from = map_and_register(fix.a, source);
		struct fab_mr *to = map_and_register(fix.b, sink);
		const struct fab_mr *usable = from->sink_only ? fix.source : from;

		source = from->addr;
		sink = to->addr;
		transfer(usable, usable->addr, to, sink, GUARDED, round);
		fix.a->ops->mr_destroy(from);
		fix.b->ops->mr_destroy(to);
	}
	munmap(source, GUARDED);
	munmap(sink, GUARDED);
}

static void
test_f35_windows_run_out_and_come_back(void **state __rte_unused)
{
	struct fab_key keys[WINDOWS], extra;

	for (size_t i = 0; i < WINDOWS; i++) {
		keys[i] = link_bind(fix.ba, fix.sink, at(fix.sink, i * 64), 64);
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(keys[i].rkey, keys[j].rkey);
	}
	link_settle(fix.ba);
	assert_int_equal(fix.b->burst->key_bind(fix.ba->qp, fix.sink, fix.sink->addr, 8, &extra),
	                 -EAGAIN);
	link_revoke(fix.ba, &keys[3]);
	link_settle(fix.ba);
	extra = link_bind(fix.ba, fix.sink, fix.sink->addr, 8);
	assert_int_not_equal(extra.rkey, keys[3].rkey);
}

static void
test_a_window_serves_hundreds_of_keys(void **state __rte_unused)
{
	struct fab_key key;

	for (size_t i = 1; i < WINDOWS; i++)
		link_bind(fix.ba, fix.sink, fix.sink->addr, 8);
	/* More than a key's low byte can count. */
	for (uint32_t round = 0; round < 260; round++) {
		key = link_bind(fix.ba, fix.sink, fix.sink->addr, 8);
		link_revoke(fix.ba, &key);
	}
	transfer(fix.source, fix.source->addr, fix.sink, at(fix.sink, 64), 5000, 1);
}

static void
test_f18_closing_returns_the_windows(void **state __rte_unused)
{
	for (uint32_t round = 0; round < 3; round++) {
		struct fab_key key;

		for (size_t i = 0; i < WINDOWS; i++)
			key = link_bind(fix.ba, fix.sink, fix.sink->addr, 8);
		link_revoke(fix.ba, &key);
		link_close(fix.ba);
		link_close(fix.ab);
		link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	}
	transfer(fix.source, fix.source->addr, fix.sink, fix.sink->addr, 5000, 1);
}

/* Offer the middle third of a guarded range. */
static struct fab_key
offer(struct link *link)
{
	struct fab_key key = link_bind(link, fix.sink, at(fix.sink, GUARDED / 3), GUARDED / 3);

	link_settle(link);
	return key;
}

/* The write fails its QP and changes nothing, and a new connection works. */
static void
assert_write_refused(uint64_t addr, uint32_t length, uint32_t rkey)
{
	struct link *out, *in;

	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	fill(fix.sink->addr, GUARDED, CANARY);
	fill(fix.source->addr, length, 1);
	link_write(fix.ab, fix.source, fix.source->addr, length, addr, rkey);
	END_WAIT(fix.a, fix.ab->error != 0 || fix.ab->done == fix.ab->posted);
	assert_int_not_equal(fix.ab->error, 0);
	assert_int_not_equal(fix.ab->done, fix.ab->posted);
	assert_works(out, in);
	assert_filled(fix.sink->addr, GUARDED, CANARY);
}

static void
test_f22_revoked_key_is_refused(void **state __rte_unused)
{
	struct fab_key key = offer(fix.ba);

	link_revoke(fix.ba, &key);
	link_settle(fix.ba);
	assert_write_refused(key.addr, 100, key.rkey);
}

static void
test_f22_old_key_of_a_rebound_window_is_refused(void **state __rte_unused)
{
	struct fab_key key = offer(fix.ba);

	link_revoke(fix.ba, &key);
	for (size_t i = 0; i < WINDOWS; i++)
		offer(fix.ba);
	assert_write_refused(key.addr, 100, key.rkey);
}

static void
test_key_of_another_connection_is_refused(void **state __rte_unused)
{
	struct link *out, *in;
	struct fab_key key;

	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	key = offer(in);
	assert_write_refused(key.addr, 100, key.rkey);
}

static void
test_f22_key_dies_with_its_qp(void **state __rte_unused)
{
	struct link *out, *in;
	struct fab_key key;

	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	key = offer(in);
	link_close(in);
	assert_write_refused(key.addr, 100, key.rkey);
}

static void
test_region_has_no_remote_access_of_its_own(void **state __rte_unused)
{
	assert_write_refused((uintptr_t)fix.sink->addr, 100, fix.sink->rkey);
}

static void
test_write_past_a_sinks_end_is_refused(void **state __rte_unused)
{
	struct fab_key key;

	need_bounds_checks(fix.b);
	key = offer(fix.ba);
	assert_write_refused(key.addr + GUARDED / 3 - 99, 100, key.rkey);
}

static void
test_write_before_a_sinks_start_is_refused(void **state __rte_unused)
{
	struct fab_key key;

	need_bounds_checks(fix.b);
	key = offer(fix.ba);
	assert_write_refused(key.addr - 1, 100, key.rkey);
}

static void
test_write_past_a_regions_end_is_refused(void **state __rte_unused)
{
	fix.b->ops->mr_destroy(fix.sink);
	fix.sink = end_alloc(fix.b, GUARDED, FAB_MR_REMOTE_WRITE);
	assert_write_refused((uintptr_t)at(fix.sink, GUARDED - 99), 100, fix.sink->rkey);
}

int
test_keys(void)
{
	const struct CMUnitTest keys[] = {
		CASE(test_f30_writes_are_exact_at_any_offset, with_memory),
		CASE(test_many_writes_fill_one_sink, with_memory),
		CASE(test_long_lived_key, with_memory),
		CASE(test_f34_memory_mapped_again_moves_its_new_bytes, with_memory),
		CASE(test_f35_windows_run_out_and_come_back, with_memory),
		CASE(test_a_window_serves_hundreds_of_keys, with_memory),
		CASE(test_f18_closing_returns_the_windows, with_memory),
		CASE(test_f22_revoked_key_is_refused, with_memory),
		CASE(test_f22_old_key_of_a_rebound_window_is_refused, with_memory),
		CASE(test_key_of_another_connection_is_refused, with_memory),
		CASE(test_f22_key_dies_with_its_qp, with_memory),
		CASE(test_region_has_no_remote_access_of_its_own, with_memory),
		CASE(test_write_past_a_sinks_end_is_refused, with_memory),
		CASE(test_write_before_a_sinks_start_is_refused, with_memory),
		CASE(test_write_past_a_regions_end_is_refused, with_memory),
	};

	return cmocka_run_group_tests(keys, NULL, NULL);
}
