/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages that must never reach a Lustre kernel: see doc/kernel-safety.md. */
#include <byteswap.h>

#include "o2_tx.h"
#include "unit.h"
#include "wire/lnet_header.h"

#define MAGIC 0xeeb0f00dU
#define RPC_WORDS 40
#define BRW 11
#define PING 12
#define TEST 4

/* Word indexes in a selftest request. */
enum {
	VERSION = 1,
	TYPE = 2,
	FEATURES = 5,
	DIRECTION = 10,
	LENGTH = 11,
	CHECK = 12,
	SERVICE = 16
};

static bool
harms(uint32_t portal, uint64_t match_bits, const void *payload, uint32_t length)
{
	const struct lnet_fields put = {
		.type = LNET_PUT, .portal = portal, .match_bits = match_bits, .length = length};

	return lnet_harms_kernel(&put, payload);
}

/* The answer must be the same in both byte orders. */
static bool
rpc_harms(uint32_t portal, uint64_t service, const uint32_t *rpc)
{
	uint32_t swapped[RPC_WORDS];

	for (size_t i = 0; i < RPC_WORDS; i++)
		swapped[i] = bswap_32(rpc[i]);
	assert_int_equal(harms(portal, service, swapped, sizeof(swapped)),
	                 harms(portal, service, rpc, sizeof(swapped)));
	return harms(portal, service, rpc, sizeof(swapped));
}

UNIT_TEST(test_offsets_into_lnets_own_buffers)
{
	assert_true(lnet_harms_kernel(&(struct lnet_fields){.type = LNET_GET, .offset = 1}, NULL));
	assert_true(lnet_harms_kernel(&(struct lnet_fields){.portal = 52, .offset = 1}, NULL));
	assert_false(lnet_harms_kernel(&(struct lnet_fields){.portal = 9, .offset = 1}, NULL));
}

UNIT_TEST(test_loopback_and_wildcard_nids)
{
	assert_true(lnet_harms_kernel(&(struct lnet_fields){.src_nid = O2_NID_LO}, NULL));
	assert_true(lnet_harms_kernel(&(struct lnet_fields){.dst_nid = O2_NID_ANY}, NULL));
	assert_false(lnet_harms_kernel(&(struct lnet_fields){.src_nid = NID_A}, NULL));
}

UNIT_TEST(test_brw_requests_that_a_server_would_refuse)
{
	static const uint32_t faults[][2] = {
		{VERSION, 2}, {FEATURES, 2},  {DIRECTION, 0},       {DIRECTION, 3}, {CHECK, 0},
		{CHECK, 4},   {LENGTH, 3977}, {LENGTH, O2_MTU + 8}, {LENGTH, 0},    {FEATURES, 0},
	};
	const uint32_t good[RPC_WORDS] = {MAGIC, 1, 12, [FEATURES] = 1, [DIRECTION] = 1, 4104, 1};
	uint32_t bad[RPC_WORDS];

	assert_false(rpc_harms(50, BRW, good));
	assert_true(harms(50, BRW, NULL, sizeof(good)));
	assert_true(harms(50, BRW, good, sizeof(good) - 8));
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		memcpy(bad, good, sizeof(bad));
		bad[faults[i][0]] = faults[i][1];
		assert_true(rpc_harms(50, BRW, bad));
	}
}

UNIT_TEST(test_a_type_in_the_other_byte_order_than_the_magic)
{
	uint32_t rpc[RPC_WORDS] = {MAGIC, 1, 14};

	assert_false(rpc_harms(50, PING, rpc));
	assert_false(rpc_harms(51, 0, rpc));
	rpc[TYPE] = bswap_32(rpc[TYPE]);
	assert_true(rpc_harms(50, PING, rpc));
	assert_true(rpc_harms(51, 0, rpc));
	assert_false(rpc_harms(52, 77, rpc));
}

static bool
test_request_harms(bool is_client, uint32_t destinations, uint32_t length)
{
	uint32_t rpc[RPC_WORDS] = {MAGIC, 1, 8, [FEATURES] = 1, [SERVICE] = BRW};
	uint8_t *bytes = (uint8_t *)rpc;

	bytes[76] = is_client;
	memcpy(bytes + 78, &destinations, sizeof(destinations));
	memcpy(bytes + 86, &length, sizeof(length));
	return harms(51, TEST, rpc, sizeof(rpc));
}

UNIT_TEST(test_tests_that_a_kernel_client_would_assert_on)
{
	assert_false(test_request_harms(true, 341, 4096));
	assert_false(test_request_harms(false, 1024, 4097));
	assert_true(test_request_harms(true, 1024, 4096));
	assert_true(test_request_harms(true, 1, 4097));
	assert_true(test_request_harms(true, 1, 0));
}

static bool
push_harms(const struct lnet_simple_ping *ping)
{
	return harms(O2_PING_PORTAL, O2_PING_MATCH_BITS, ping, sizeof(*ping));
}

UNIT_TEST(test_pushes_that_misstate_their_size_or_list_reserved_nids)
{
	struct lnet_simple_ping good, bad;

	lnet_encode_simple_ping(&good, NID_A);
	assert_false(push_harms(&good));
	assert_true(push_harms(NULL));
	assert_true(harms(O2_PING_PORTAL, O2_PING_MATCH_BITS, &good, 4));
	bad = good;
	bad.count = 200;
	assert_true(push_harms(&bad));
	bad = good;
	bad.features |= 0x20;
	assert_true(push_harms(&bad));
	lnet_encode_simple_ping(&bad, O2_NID_ANY);
	assert_true(push_harms(&bad));
	lnet_encode_simple_ping(&bad, O2_NID_LO);
	assert_true(push_harms(&bad));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_offsets_into_lnets_own_buffers),
		cmocka_unit_test(test_loopback_and_wildcard_nids),
		cmocka_unit_test(test_brw_requests_that_a_server_would_refuse),
		cmocka_unit_test(test_a_type_in_the_other_byte_order_than_the_magic),
		cmocka_unit_test(test_tests_that_a_kernel_client_would_assert_on),
		cmocka_unit_test(test_pushes_that_misstate_their_size_or_list_reserved_nids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
