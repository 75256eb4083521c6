/* SPDX-License-Identifier: BSD-3-Clause */
/* Packs. */
#include "o2_tx.h"
#include "unit.h"

#include "wire/pack.h"

#define PIDS .dst_pid = O2_PID, .src_pid = O2_PID

static const char payload[] = "thirteen byte";

static const struct lnet_fields requests[] = {
	{LNET_PUT, 13, PIDS, .handle = {UINT64_MAX, UINT64_MAX}, .match_bits = UINT64_MAX,
         .hdr_data = 0x1122334455667788, .portal = 63, .offset = UINT32_MAX},
	{LNET_PUT, 0, PIDS, .handle = {1, 2}, .match_bits = 3, .hdr_data = 4, .portal = 5},
	{LNET_GET, 1 << 20, PIDS, .handle = {6, 7}, .match_bits = 8, .portal = 9, .offset = 10},
};

static const struct lnet_fields responses[] = {
	{LNET_REPLY, 8, PIDS, .handle = {1, 2}},
	{LNET_ACK, ACK_UNMATCHED, PIDS, .handle = {3, 4}, .match_bits = 5},
};

struct pack {
	struct pack_header header;
	struct pack_record first;
	uint8_t rest[256];
} WIRE_PACKED;

static uint32_t
build(struct pack *pack, enum pack_type type, const struct lnet_fields *messages, size_t count)
{
	uint32_t length = sizeof(pack->header);

	memset(pack, 0, sizeof(*pack));
	for (size_t i = 0; i < count; i++) {
		struct pack_record *record = RTE_PTR_ADD(pack, length);
		uint32_t size = lnet_has_payload(messages[i].type) ? messages[i].length : 0;

		memcpy(pack_encode(record, &messages[i]), payload, size);
		length += pack_record_size(record->kind, size);
	}
	pack_encode_header(&pack->header, type, length);
	return length;
}

static void
round_trip(enum pack_type type, const struct lnet_fields *messages, size_t count)
{
	struct pack pack;
	uint32_t length = build(&pack, type, messages, count), records = 0;
	const struct pack_record *record = &pack.first;

	assert_true(pack_is_pack(&pack, length));
	assert_null(pack_check(&pack, length, &records));
	assert_int_equal(records, count);
	for (size_t i = 0; i < count; i++, record = pack_next(record)) {
		struct lnet_fields fields;
		const void *data = pack_decode(record, &fields);

		assert_memory_equal(&fields, &messages[i], sizeof(fields));
		assert_memory_equal(data, payload,
		                    lnet_has_payload(fields.type) ? fields.length : 0);
	}
	assert_ptr_equal(record, RTE_PTR_ADD(&pack, length));
}

UNIT_TEST(test_every_kind_of_record_survives)
{
	round_trip(PACK_REQUESTS, requests, RTE_DIM(requests));
	round_trip(PACK_RESPONSES, responses, RTE_DIM(responses));
}

UNIT_TEST(test_the_layout_is_fixed)
{
	static const char expected[] = "o2pk\x28\0\xe0\0"
				       "\1\0\0\0\0\0\0\0"
				       "\2\0\0\0\0\0\0\0"
				       "\x08\0\3\0\4\0\0\0"
				       "thirteen";
	const struct lnet_fields put = {
		LNET_PUT,    8,          .handle = LNET_NO_HANDLE, .match_bits = 1, .hdr_data = 2,
		.portal = 3, .offset = 4};
	struct pack pack;

	assert_int_equal(build(&pack, PACK_REQUESTS, &put, 1), 40);
	assert_memory_equal(&pack, expected, 40);
	assert_false(pack_is_pack(&pack, 7));
	assert_false(pack_is_pack("\x91\x1b\xe9\x0b\x12\0\xd0", 8));
}

UNIT_TEST(test_a_pack_may_end_only_after_a_record)
{
	struct pack pack;
	uint32_t whole = build(&pack, PACK_REQUESTS, requests, RTE_DIM(requests)), records;

	assert_contains(pack_check(&pack, whole - 1, &records), "exceeds");
	for (uint32_t length = 0; length < whole; length++) {
		pack.header.length = htole16(length);
		assert_int_equal(pack_check(&pack, whole, &records) == NULL,
		                 length == 48 || length == 88);
	}
}

UNIT_TEST(test_bad_records)
{
	struct pack pack;
	uint32_t records;

	build(&pack, PACK_RESPONSES, requests, 1);
	assert_contains(pack_check(&pack, sizeof(pack), &records), "bad record");
	build(&pack, PACK_REQUESTS, responses, 1);
	assert_contains(pack_check(&pack, sizeof(pack), &records), "bad record");
	build(&pack, PACK_ROUTED_RESPONSES + 1, responses, 1);
	assert_contains(pack_check(&pack, sizeof(pack), &records), "unknown pack type");

	build(&pack, PACK_RESPONSES, responses, 1);
	pack.first.kind = PACK_REPLY + 1;
	assert_contains(pack_check(&pack, sizeof(pack), &records), "bad record");
	pack.first.kind = PACK_ACK; /* which has no payload */
	assert_contains(pack_check(&pack, sizeof(pack), &records), "bad record");
	pack.first.kind = PACK_REPLY;
	pack.first.length = O2_INLINE_LONG;
	assert_contains(pack_check(&pack, sizeof(pack), &records), "add up");
	pack.first.length = O2_INLINE_LONG + 1;
	assert_contains(pack_check(&pack, sizeof(pack), &records), "bad record");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_kind_of_record_survives),
		cmocka_unit_test(test_the_layout_is_fixed),
		cmocka_unit_test(test_a_pack_may_end_only_after_a_record),
		cmocka_unit_test(test_bad_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
