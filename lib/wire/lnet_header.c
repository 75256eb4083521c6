/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and reading LNet headers. */
#include "lnet_header.h"

#include <assert.h>
#include <byteswap.h>
#include <string.h>

#include "o2_tx.h"

static_assert(sizeof(struct lnet_header) == 72, "LNet header");
static_assert(sizeof(struct lnet_simple_ping) == 48, "ping data");

#define SELFTEST_TEST_PORTAL 50
#define SELFTEST_BULK_PORTAL 52
#define SELFTEST_BRW_SERVICE 11
#define SELFTEST_MAGIC 0xeeb0f00dU
#define SELFTEST_RPC_SIZE 160

const char *
lnet_check(const struct lnet_header *header)
{
	uint32_t type = le32toh(header->type);
	uint32_t payload = le32toh(header->payload_length);

	if (type > LNET_REPLY)
		return "unknown LNet message type";
	if (payload > O2_MTU)
		return "LNet payload above the MTU";
	if (payload != 0 && !lnet_has_payload(type))
		return "payload on an LNet ACK or GET";
	return NULL;
}

void
lnet_decode(const struct lnet_header *header, struct lnet_fields *fields)
{
	*fields = (struct lnet_fields){
		.type = le32toh(header->type),
		.length = le32toh(header->payload_length),
		.dst_nid = le64toh(header->dst_nid),
		.src_nid = le64toh(header->src_nid),
		.dst_pid = le32toh(header->dst_pid),
		.src_pid = le32toh(header->src_pid),
		.handle = header->handle,
		.match_bits = le64toh(header->match_bits),
	};
	switch (fields->type) {
	case LNET_PUT:
		fields->hdr_data = le64toh(header->put.hdr_data);
		fields->portal = le32toh(header->put.portal);
		fields->offset = le32toh(header->put.offset);
		break;
	case LNET_GET:
		fields->portal = le32toh(header->get.portal);
		fields->offset = le32toh(header->get.offset);
		fields->length = le32toh(header->get.sink_length);
		break;
	case LNET_ACK:
		fields->length = le32toh(header->ack.accepted);
		break;
	case LNET_REPLY:
		fields->match_bits = 0;
		break;
	}
}

static bool
brw_request_is_valid(const void *payload, uint32_t length)
{
	struct {
		uint32_t magic, version, type, reserved[2], features, ids[4];
		uint32_t direction, length, check;
	} rpc;

	if (payload == NULL || length != SELFTEST_RPC_SIZE)
		return false;
	memcpy(&rpc, payload, sizeof(rpc));
	if (rpc.magic == bswap_32(SELFTEST_MAGIC)) {
		rpc.features = bswap_32(rpc.features);
		rpc.direction = bswap_32(rpc.direction);
		rpc.length = bswap_32(rpc.length);
		rpc.check = bswap_32(rpc.check);
	}
	return rpc.features <= 1 && rpc.direction >= 1 && rpc.direction <= 2 && rpc.check >= 1 &&
	       rpc.check <= 3 && rpc.length > 0 && rpc.length <= O2_MTU &&
	       rpc.length % (rpc.features != 0 ? 8 : 4096) == 0;
}

bool
lnet_harms_kernel(const struct lnet_fields *fields, const void *payload)
{
	bool selftest =
		fields->portal >= SELFTEST_TEST_PORTAL && fields->portal <= SELFTEST_BULK_PORTAL;

	/* LNet's own services use no offsets, so none can be inside their buffers. */
	if (fields->offset != 0 && (selftest || fields->portal == O2_PING_PORTAL))
		return true;
	return fields->type == LNET_PUT && fields->portal == SELFTEST_TEST_PORTAL &&
	       fields->match_bits == SELFTEST_BRW_SERVICE &&
	       !brw_request_is_valid(payload, fields->length);
}

void
lnet_encode_simple_ping(struct lnet_simple_ping *ping, o2_nid_t nid)
{
	*ping = (struct lnet_simple_ping){
		.magic = LNET_PING_MAGIC,
		.features = LNET_PING_NI_STATUS | LNET_PING_RTE_DISABLED,
		.pid = O2_PID,
		.count = 2,
		/* Loopback comes first, and its status is the configuration's sequence number. */
		.entries = {{.nid = O2_NID_LO, .status = 1}, {.nid = nid, .status = LNET_NI_UP}},
	};
}
