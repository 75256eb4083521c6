/* SPDX-License-Identifier: BSD-3-Clause */
/* The pure functions: ping data, selftest messages and the data pattern. */
#include <byteswap.h>

#include "rig.h"

static void
test_ping_data_in_either_byte_order(void **state __rte_unused)
{
	const o2_nid_t nids[] = {NID(1), NID_ON(1, 2), NID(3)};
	struct o2_ping_info info;
	uint8_t data[256];

	for (int swapped = 0; swapped <= 1; swapped++) {
		/* At an odd address, with an unknown feature and trailing bytes. */
		uint32_t length = make_ping_data(data + 1, 0x9e, nids, 3, swapped);

		memset(data + 1 + 48 + 8, 0, 4);
		memset(data + 1 + length, 0xff, 40);
		assert_int_equal(o2_ping_decode(data + 1, length + 40, &info, NULL), 0);
		assert_int_equal(info.swapped, swapped);
		assert_int_equal(info.features, 0x9e);
		assert_int_equal(info.pid, O2_PID);
		assert_int_equal(info.sequence, 7);
		assert_int_equal(info.count, 3);
		assert_false(info.truncated);
		for (int i = 0; i < 3; i++) {
			assert_int_equal(info.nis[i].nid, nids[i]);
			assert_int_equal(info.nis[i].up, i != 1);
		}
	}
}

static void
test_long_ping_data_is_cut(void **state __rte_unused)
{
	static o2_nid_t nids[300];
	static uint8_t data[8192];
	uint32_t length = make_ping_data(data, 0x1e, nids, RTE_DIM(nids), false);
	struct o2_ping_info info;

	assert_int_equal(o2_ping_decode(data, length, &info, NULL), 0);
	assert_int_equal(info.count, O2_PING_NIDS);
	assert_true(info.truncated);
	assert_int_equal(o2_ping_decode(data, 32 + 16 + 15, &info, NULL), 0);
	assert_int_equal(info.count, 1);
	assert_true(info.truncated);
}

static void
test_bad_ping_data_is_refused(void **state __rte_unused)
{
	static const struct {
		size_t offset, length;
		const char *cause;
	} damage[] = {{0, 48, "magic"},
	              {4, 48, "status"},
	              {12, 48, "0@lo"},
	              {22, 48, "0@lo"},
	              {47, 31, "short"}};
	const o2_nid_t nid = NID(1);
	struct o2_ping_info info;
	struct o2_error error;
	uint8_t data[48];

	for (size_t i = 0; i < RTE_DIM(damage); i++) {
		make_ping_data(data, 0x06, &nid, 1, false);
		data[damage[i].offset] = 0;
		assert_int_equal(o2_ping_decode(data, damage[i].length, &info, &error), -EPROTO);
		assert_contains(error.text, damage[i].cause);
	}
}

/* Where each message's numbers are, stated apart from the decoder's table. 0 ends a list. */
static const struct layout {
	enum st_service service;
	enum st_kind kind;
	uint32_t type, features;
	uint8_t quads[9], words[18], shorts[3];
} layouts[] = {
	{ST_DEBUG, ST_REQUEST, 10, 1, {24, 32, 40}, {48}, {0}},
	{ST_DEBUG, ST_REPLY, 11, 1, {28, 36}, {24, 44, 48}, {0}},
	{ST_MAKE_SESSION, ST_REQUEST, 0, 1, {24, 32, 40}, {48}, {0}},
	{ST_MAKE_SESSION, ST_REPLY, 1, 1, {28, 36}, {24, 44}, {0}},
	{ST_REMOVE_SESSION, ST_REQUEST, 2, 1, {24, 32, 40}, {0}, {0}},
	{ST_REMOVE_SESSION, ST_REPLY, 3, 1, {28, 36}, {24}, {0}},
	{ST_BATCH, ST_REQUEST, 4, 1, {24, 32, 40, 48}, {56, 60, 64}, {0}},
	{ST_BATCH, ST_REPLY, 5, 1, {28, 36}, {24, 44, 48}, {0}},
	{ST_TEST, ST_REQUEST, 8, 1, {24, 32, 40, 48, 56}, {64, 68, 72, 78, 86, 90}, {82, 84}},
	{ST_TEST, ST_REQUEST, 8, 0, {24, 32, 40, 48, 56}, {64, 68, 72, 78, 82, 86, 90}, {0}},
	{ST_TEST, ST_REPLY, 9, 1, {28, 36}, {24}, {0}},
	{ST_QUERY_STAT, ST_REQUEST, 6, 1, {24, 32, 40}, {48}, {0}},
	{ST_QUERY_STAT,
         ST_REPLY,
         7,
         1,
         {28, 36, 84, 92, 128, 136, 144, 152},
         {24, 44, 48, 52, 56, 60, 64, 68, 72, 76, 80, 100, 104, 108, 112, 116, 120, 124},
         {0}},
	{ST_BRW, ST_REQUEST, 12, 1, {24, 32}, {40, 44, 48}, {0}},
	{ST_BRW, ST_REPLY, 13, 1, {0}, {24}, {0}},
	{ST_PING, ST_REQUEST, 14, 1, {24, 40, 48}, {32, 36}, {0}},
	{ST_PING, ST_REPLY, 15, 1, {0}, {24, 28, 32}, {0}},
};

static void
swap_all(void *message, const uint8_t *offsets, size_t count, size_t size)
{
	for (size_t i = 0; i < count && offsets[i] != 0; i++)
		swap_at(message, offsets[i], size);
}

static void
test_every_message_in_the_other_byte_order(void **state __rte_unused)
{
	for (const struct layout *l = layouts; l < layouts + RTE_DIM(layouts); l++) {
		struct st_message native, foreign;
		bool swapped;

		st_message_init(&native, l->service, l->kind, l->features);
		assert_int_equal(native.type, l->type);
		for (size_t i = 24; i < sizeof(native); i++)
			((uint8_t *)&native)[i] = i;
		foreign = native;
		swap_at(&foreign, 0, 4);
		swap_all(&foreign, (const uint8_t[]){4, 8, 20}, 3, 4);
		swap_all(&foreign, l->quads, RTE_DIM(l->quads), 8);
		swap_all(&foreign, l->words, RTE_DIM(l->words), 4);
		swap_all(&foreign, l->shorts, RTE_DIM(l->shorts), 2);
		assert_true(st_decode(&foreign, 160, l->service, l->kind, &swapped));
		assert_true(swapped);
		assert_memory_equal(&foreign, &native, 160);
	}
}

static void
test_wrong_messages_are_refused(void **state __rte_unused)
{
	struct st_message message;
	bool swapped;

	st_message_init(&message, ST_PING, ST_REQUEST, ST_BULK_LEN);
	assert_true(st_decode(&message, 160, ST_PING, ST_REQUEST, &swapped));
	assert_false(swapped);
	assert_false(st_decode(&message, 159, ST_PING, ST_REQUEST, &swapped));
	assert_false(st_decode(&message, 160, ST_PING, ST_REPLY, &swapped));
	assert_false(st_decode(&message, 160, ST_BRW, ST_REQUEST, &swapped));
	assert_false(st_decode(&message, 160, 7, ST_REQUEST, &swapped));
	assert_false(st_decode(&message, 160, (UINT64_C(1) << 32) + ST_PING, ST_REQUEST, &swapped));
	message.magic++;
	assert_false(st_decode(&message, 160, ST_PING, ST_REQUEST, &swapped));
}

static void
test_page_counts_do_not_wrap(void **state __rte_unused)
{
	struct st_message message;
	struct st_work work;

	st_message_init(&message, ST_TEST, ST_REQUEST, 0);
	message.request.test = (struct st_test_request){
		.service = ST_BRW,
		.loop = 1,
		.concurrency = 1,
		.is_client = 1,
		.destinations = 1,
		.pages = {ST_READ, 256, ST_CHECK_FULL},
	};
	assert_true(st_read_test(&message, &work));
	assert_int_equal(work.length, O2_MTU);
	message.request.test.pages.count = 257;
	assert_false(st_read_test(&message, &work));
	message.request.test.pages.count = (1U << 20) + 1;
	assert_false(st_read_test(&message, &work));
}

static void
test_pattern_checks(void **state __rte_unused)
{
	uint64_t words[5];

	for (size_t bad = 0; bad < RTE_DIM(words); bad++) {
		st_fill(words, sizeof(words), bad % 2 ? ST_PATTERN : bswap_64(ST_PATTERN));
		assert_true(st_verify(words, sizeof(words), ST_CHECK_FULL));
		words[bad] = bswap_64(words[bad]);
		assert_false(st_verify(words, sizeof(words), ST_CHECK_FULL));
		assert_int_equal(st_verify(words, sizeof(words), ST_CHECK_SIMPLE), bad % 4 != 0);
		assert_true(st_verify(words, sizeof(words), ST_CHECK_NONE));
	}
	for (enum st_check check = ST_CHECK_SIMPLE; check <= ST_CHECK_FULL; check++) {
		st_fill(words, sizeof(words), ST_PATTERN);
		st_spoil(words, sizeof(words), check);
		st_fill(words, sizeof(words) - 8, ST_PATTERN);
		assert_false(st_verify(words, sizeof(words), check));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ping_data_in_either_byte_order),
		cmocka_unit_test(test_long_ping_data_is_cut),
		cmocka_unit_test(test_bad_ping_data_is_refused),
		cmocka_unit_test(test_every_message_in_the_other_byte_order),
		cmocka_unit_test(test_wrong_messages_are_refused),
		cmocka_unit_test(test_page_counts_do_not_wrap),
		cmocka_unit_test(test_pattern_checks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
