/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib codec. Messages are built here byte by byte, in either order, without its structs. */
#include "unit.h"

#include <rte_byteorder.h>

#include "wire/o2ib.h"

#define COOKIE UINT64_C(0x0102030405060708)

struct message {
	bool big_endian;
	uint32_t length;
	uint8_t bytes[O2IB_MESSAGE_MAX];
};

static const uint8_t types[] = {0xc0, 0xc1, 0xd0, 0xd1, 0xd2, 0xd3, 0xd4, 0xd5, 0xd6, 0xd7};

static void
put_as(struct message *message, bool big_endian, size_t offset, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		message->bytes[offset + (big_endian ? size - 1 - i : i)] = value >> 8 * i;
	message->length = RTE_MAX(message->length, (uint32_t)(offset + size));
}

static void
put(struct message *message, size_t offset, size_t size, uint64_t value)
{
	put_as(message, message->big_endian, offset, size, value);
}

/* For the LNet header, and for cookies, which are never swapped. */
static void
put_little(struct message *message, size_t offset, size_t size, uint64_t value)
{
	put_as(message, false, offset, size, value);
}

static void
put_lnet(struct message *message, enum lnet_type type, uint32_t payload)
{
	put_little(message, 48, 8, NID_B);
	put_little(message, 56, 8, NID_A);
	put_little(message, 72, 4, type);
	put_little(message, 76, 4, payload);
	put_little(message, 112, 8, 0);
}

static void
put_sink(struct message *message, size_t offset, uint32_t frags)
{
	put(message, offset, 4, 0xa1a2a3a4);
	put(message, offset + 4, 4, frags);
	for (uint32_t i = 0; i < frags; i++) {
		put(message, offset + 8 + 12 * i, 4, 4096 + i);
		put(message, offset + 12 + 12 * i, 8, 0xffff800000001000 + i);
	}
}

static void
put_body(struct message *message, uint8_t type)
{
	switch (type) {
	case O2IB_CONNREQ:
	case O2IB_CONNACK:
		put(message, 48, 2, 8);
		put(message, 50, 2, 257);
		put(message, 52, 4, 4096);
		break;
	case O2IB_IMMEDIATE:
		put_lnet(message, LNET_PUT, 8);
		put_little(message, 120, 8, COOKIE);
		break;
	case O2IB_PUT_REQ:
		put_lnet(message, LNET_PUT, 1 << 20);
		put_little(message, 120, 8, COOKIE);
		break;
	case O2IB_GET_REQ:
		put_lnet(message, LNET_GET, 0);
		put_little(message, 120, 8, COOKIE);
		put_sink(message, 128, 2);
		break;
	case O2IB_PUT_ACK:
		put_little(message, 48, 8, COOKIE);
		put_little(message, 56, 8, COOKIE + 1);
		put_sink(message, 64, 2);
		break;
	case O2IB_NOOP:
		break;
	default:
		put_little(message, 48, 8, COOKIE);
		put(message, 56, 4, (uint32_t)-ENODATA);
	}
}

static struct message
build(uint8_t type, bool big_endian)
{
	struct message message = {.big_endian = big_endian};

	put(&message, 0, 4, 0x0be91b91);
	put(&message, 4, 2, 0x12);
	put(&message, 6, 1, type);
	put(&message, 7, 1, 3);
	put(&message, 16, 8, NID_A);
	put(&message, 24, 8, 0x1112131415161718);
	put(&message, 32, 8, NID_B);
	put(&message, 40, 8, 0x2122232425262728);
	put_body(&message, type);
	put(&message, 8, 4, message.length);
	return message;
}

/* On a copy of the exact size, so that a sanitizer sees any read past the end. */
static const char *
decode(const struct message *message)
{
	void *copy = malloc(RTE_MAX(message->length, 1U));
	const char *fault =
		o2ib_decode(memcpy(copy, message->bytes, message->length), message->length);

	free(copy);
	return fault;
}

static uint32_t
sum_of(const struct message *message, bool signed_bytes)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < message->length; i++) {
		sum = sum << 1 | sum >> 31;
		sum += signed_bytes ? (uint32_t)(int32_t)(int8_t)message->bytes[i]
		                    : message->bytes[i];
	}
	return sum;
}

UNIT_TEST(test_both_byte_orders_decode_alike)
{
	for (size_t i = 0; i < RTE_DIM(types); i++) {
		struct message little = build(types[i], false), big = build(types[i], true);
		const struct o2ib_header *header = (const void *)big.bytes;

		assert_null(o2ib_decode(little.bytes, little.length));
		assert_null(o2ib_decode(big.bytes, big.length));
		assert_memory_equal(little.bytes, big.bytes, sizeof(big.bytes));
		assert_int_equal(header->length, big.length);
		assert_int_equal(header->ends.dst_nid, NID_B);
	}
}

UNIT_TEST(test_a_cut_message_is_refused_at_every_length)
{
	for (size_t i = 0; i < 2 * RTE_DIM(types); i++) {
		struct message message = build(types[i / 2], i % 2), relabelled = message;

		while (message.length-- > 0) {
			assert_non_null(decode(&message));
			put(&relabelled, 8, 4, message.length);
			assert_non_null(decode(&relabelled));
		}
	}
}

UNIT_TEST(test_each_receive_check)
{
	static const struct {
		uint8_t type;
		uint8_t offset, size;
		bool lnet;
		uint64_t value;
		const char *fault;
	} cases[] = {
		{O2IB_NOOP, 0, 4, false, O2IB_GENERIC_MAGIC, "magic"},
		{O2IB_NOOP, 4, 2, false, 0x11, "version"},
		{O2IB_NOOP, 4, 2, false, 0x1200, "version"},
		{O2IB_NOOP, 6, 1, false, 0xd8, "unknown message type"},
		{O2IB_NOOP, 6, 1, false, 0xcf, "unknown message type"},
		{O2IB_NOOP, 8, 4, false, UINT32_MAX, "exceeds"},
		{O2IB_NOOP, 12, 4, false, 5, "checksum"},
		{O2IB_NOOP, 16, 8, false, O2_NID_ANY, "wildcard"},
		{O2IB_IMMEDIATE, 72, 4, true, 4, "unknown LNet"},
		{O2IB_IMMEDIATE, 72, 4, true, LNET_ACK, "payload on"},
		{O2IB_IMMEDIATE, 72, 4, true, LNET_GET, "payload on"},
		{O2IB_IMMEDIATE, 76, 4, true, 9, "shorter than its payload"},
		{O2IB_PUT_REQ, 76, 4, true, (1 << 20) + 1, "MTU"},
		{O2IB_PUT_REQ, 72, 8, true, LNET_GET, "neither"},
		{O2IB_GET_REQ, 72, 4, true, LNET_PUT, "no GET"},
		{O2IB_GET_REQ, 132, 4, false, 0, "fragment count"},
		{O2IB_GET_REQ, 132, 4, false, 3, "truncated"},
		{O2IB_PUT_ACK, 68, 4, false, 258, "fragment count"},
		{O2IB_PUT_ACK, 68, 4, false, 0x15555556,
	         "fragment count"}, /* times 12 wraps to 8 */
		{O2IB_PUT_ACK, 68, 4, false, 3, "truncated"},
	};

	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++) {
		struct message message = build(cases[i / 2].type, i % 2);

		put_as(&message, message.big_endian && !cases[i / 2].lnet, cases[i / 2].offset,
		       cases[i / 2].size, cases[i / 2].value);
		assert_contains(decode(&message), cases[i / 2].fault);
	}
}

/* A driver's buffers may be longer than the protocol's messages. */
UNIT_TEST(test_a_message_above_the_limit_is_refused)
{
	for (uint32_t length = O2IB_MESSAGE_MAX; length <= O2IB_MESSAGE_MAX + 1; length++) {
		struct message message = build(O2IB_IMMEDIATE, RTE_BYTE_ORDER == RTE_BIG_ENDIAN);
		uint64_t wire[O2IB_MESSAGE_MAX / 8 + 1] = {0};

		put(&message, 8, 4, length);
		put_lnet(&message, LNET_PUT, length - sizeof(struct o2ib_immediate));
		memcpy(wire, message.bytes, message.length);
		assert_int_equal(o2ib_decode(wire, length) == NULL, length == O2IB_MESSAGE_MAX);
	}
}

UNIT_TEST(test_the_longest_sink)
{
	struct message message = build(O2IB_GET_REQ, true);
	const struct o2ib_get_req *request = (const void *)message.bytes;

	put_sink(&message, 128, 257);
	put(&message, 8, 4, message.length);
	assert_null(o2ib_decode(message.bytes, sizeof(message.bytes)));
	assert_int_equal(request->sink.rkey, 0xa1a2a3a4);
	assert_int_equal(o2ib_frags(&request->sink)[256].addr, 0xffff800000001100);
	assert_int_equal(o2ib_rdma_length(&request->sink), 257 * 4096 + 256 * 257 / 2);
}

UNIT_TEST(test_both_kinds_of_checksum_hold_and_catch_damage)
{
	for (size_t i = 0; i < 4 * RTE_DIM(types); i++) {
		struct message message = build(types[i / 4], i % 2);

		assert_int_not_equal(sum_of(&message, true), sum_of(&message, false));
		put(&message, 12, 4, sum_of(&message, i / 2 % 2));
		assert_null(decode(&message));
		message.bytes[message.length - 1] ^= 1;
		assert_contains(decode(&message), "checksum");
	}
}

UNIT_TEST(test_our_checksum_is_the_native_kernels)
{
	struct message message = build(O2IB_IMMEDIATE, BYTE_ORDER == BIG_ENDIAN);
	struct o2ib_header *header = (void *)message.bytes;
	uint32_t expected = sum_of(&message, (char)0x80 < 0);

	header->checksum = 99;
	o2ib_seal(header);
	assert_int_equal(header->checksum, expected);
}

UNIT_TEST(test_rejects)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		struct message message = {.big_endian = big_endian};
		struct o2ib_reject reject;

		assert_false(o2ib_decode_reject(message.bytes, 148, &reject));
		put(&message, 0, 4, O2IB_GENERIC_MAGIC);
		put(&message, 4, 2, 0x12);
		put(&message, 6, 1, O2IB_REJECT_MSG_QUEUE_SIZE);
		put(&message, 8, 8, COOKIE);
		put(&message, 16, 2, 8);
		put(&message, 18, 2, 257);
		assert_true(o2ib_decode_reject(message.bytes, 148, &reject));
		assert_int_equal(reject.incarnation, COOKIE);
		assert_int_equal(reject.limits.depth, 8);
		assert_int_equal(reject.limits.max_frags, 257);

		assert_false(o2ib_decode_reject(message.bytes, 6, &reject));
		assert_true(o2ib_decode_reject(message.bytes, 23, &reject));
		assert_int_equal(reject.reason, O2IB_REJECT_MSG_QUEUE_SIZE);
		assert_int_equal(reject.incarnation, 0);

		put(&message, 4, 2, 0x11);
		assert_true(o2ib_decode_reject(message.bytes, 24, &reject));
		assert_int_equal(reject.limits.depth, 0);
	}
	assert_contains(o2ib_reason_text(O2IB_REJECT_CONN_RACE), "race");
	assert_contains(o2ib_reason_text(0), "unknown");
	assert_contains(o2ib_reason_text(10), "unknown");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_both_byte_orders_decode_alike),
		cmocka_unit_test(test_a_cut_message_is_refused_at_every_length),
		cmocka_unit_test(test_each_receive_check),
		cmocka_unit_test(test_a_message_above_the_limit_is_refused),
		cmocka_unit_test(test_the_longest_sink),
		cmocka_unit_test(test_both_kinds_of_checksum_hold_and_catch_damage),
		cmocka_unit_test(test_our_checksum_is_the_native_kernels),
		cmocka_unit_test(test_rejects),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
