/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recognising LNet messages that would crash a Lustre kernel, which asserts on some of what its
 * peers send. doc/kernel-safety.md lists each case and its consequence.
 */
#include <byteswap.h>
#include <string.h>

#include "lnet_header.h"
#include "o2_tx.h"

#define SELFTEST_TEST_PORTAL 50
#define SELFTEST_CONTROL_PORTAL 51
#define SELFTEST_BULK_PORTAL 52
#define SELFTEST_TEST_SERVICE 4
#define SELFTEST_BRW_SERVICE 11
#define SELFTEST_MAGIC 0xeeb0f00dU
#define SELFTEST_VERSION 1
#define SELFTEST_RPC_SIZE 160
#define SELFTEST_BULK_LEN 1U /* the only feature: lengths are in bytes, not pages */
#define SELFTEST_DESTINATIONS_MAX 341

/* Offsets in a selftest request. */
#define RPC_VERSION 4
#define RPC_TYPE 8
#define RPC_FEATURES 20
#define BRW_DIRECTION 40
#define BRW_LENGTH 44
#define BRW_CHECK 48
#define TEST_SERVICE 64
#define TEST_IS_CLIENT 76
#define TEST_DESTINATIONS 78
#define TEST_BRW_LENGTH 86

/* Offsets and sizes in ping data. */
#define PING_FEATURES 4
#define PING_COUNT 12
#define PING_HEADER_SIZE 16
#define PING_ENTRY_SIZE 16
#define PING_LARGE_ADDR 0x20U

/* A payload in its sender's byte order, which its first word reveals. */
struct record {
	const uint8_t *bytes;
	bool swapped;
};

static uint32_t
word_at(struct record record, size_t offset)
{
	uint32_t word;

	memcpy(&word, record.bytes + offset, sizeof(word));
	return record.swapped ? bswap_32(word) : word;
}

/* False if the payload starts with the magic in neither byte order. */
static bool
record_open(struct record *record, const void *payload, uint32_t magic)
{
	*record = (struct record){payload, false};
	record->swapped = word_at(*record, 0) != magic;
	return word_at(*record, 0) == magic;
}

static bool
is_reserved_nid(o2_nid_t nid)
{
	/* To a kernel, a NID with a process number would be on a network of an unknown type. */
	return nid == O2_NID_LO || nid == O2_NID_ANY || o2_nid_process(nid) != 0;
}

/* A kernel believes the entry count over the message's length, and asserts on wildcard entries. */
static bool
push_is_safe(const void *payload, uint32_t length)
{
	struct record ping;

	if (payload == NULL || length < PING_HEADER_SIZE ||
	    !record_open(&ping, payload, LNET_PING_MAGIC) ||
	    (word_at(ping, PING_FEATURES) & PING_LARGE_ADDR) != 0 ||
	    length != PING_HEADER_SIZE + (uint64_t)word_at(ping, PING_COUNT) * PING_ENTRY_SIZE)
		return false;
	for (uint32_t at = PING_HEADER_SIZE + PING_ENTRY_SIZE; at < length; at += PING_ENTRY_SIZE) {
		o2_nid_t nid;

		memcpy(&nid, ping.bytes + at, sizeof(nid));
		if (is_reserved_nid(ping.swapped ? bswap_64(nid) : nid))
			return false;
	}
	return true;
}

/* Since Lustre 2.16 a server asserts on any BRW request that it would answer with an error. */
static bool
brw_is_safe(struct record rpc)
{
	uint32_t features = word_at(rpc, RPC_FEATURES), length = word_at(rpc, BRW_LENGTH);
	uint32_t direction = word_at(rpc, BRW_DIRECTION), check = word_at(rpc, BRW_CHECK);

	return word_at(rpc, RPC_VERSION) == SELFTEST_VERSION && features <= SELFTEST_BULK_LEN &&
	       direction >= 1 && direction <= 2 && check >= 1 && check <= 3 && length > 0 &&
	       length <= O2_MTU && length % (features != 0 ? 8 : 4096) == 0;
}

/* A TEST request can make a kernel the client of a test that it then asserts on. */
static bool
test_is_safe(struct record rpc)
{
	bool in_bytes = (word_at(rpc, RPC_FEATURES) & SELFTEST_BULK_LEN) != 0;
	uint32_t length = word_at(rpc, TEST_BRW_LENGTH); /* in bytes, or else in pages */

	if (rpc.bytes[TEST_IS_CLIENT] == 0)
		return true;
	return word_at(rpc, TEST_DESTINATIONS) <= SELFTEST_DESTINATIONS_MAX &&
	       (word_at(rpc, TEST_SERVICE) != SELFTEST_BRW_SERVICE ||
	        (length != 0 && (!in_bytes || length % 8 == 0)));
}

static bool
selftest_request_is_safe(const struct lnet_fields *fields, const void *payload)
{
	struct record rpc;

	/* Types are small. A kernel admits one in the other byte order than the magic's, and
	 * asserts. */
	if (payload == NULL || fields->length != SELFTEST_RPC_SIZE ||
	    !record_open(&rpc, payload, SELFTEST_MAGIC) || word_at(rpc, RPC_TYPE) > UINT8_MAX)
		return false;
	if (fields->match_bits == SELFTEST_BRW_SERVICE)
		return brw_is_safe(rpc);
	return fields->match_bits != SELFTEST_TEST_SERVICE || test_is_safe(rpc);
}

bool
lnet_harms_kernel(const struct lnet_fields *fields, const void *payload)
{
	bool selftest =
		fields->portal >= SELFTEST_TEST_PORTAL && fields->portal <= SELFTEST_BULK_PORTAL;

	if (is_reserved_nid(fields->src_nid) || is_reserved_nid(fields->dst_nid))
		return true;
	/* LNet's own services use no offsets, so none can be inside their buffers. */
	if (fields->offset != 0 && (selftest || fields->portal == O2_PING_PORTAL))
		return true;
	if (fields->type != LNET_PUT)
		return false;
	if (fields->portal == O2_PING_PORTAL && fields->match_bits == O2_PING_MATCH_BITS)
		return !push_is_safe(payload, fields->length);
	return (fields->portal == SELFTEST_TEST_PORTAL ||
	        fields->portal == SELFTEST_CONTROL_PORTAL) &&
	       !selftest_request_is_safe(fields, payload);
}
