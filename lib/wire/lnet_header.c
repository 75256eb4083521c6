/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and reading LNet headers. */
#include "lnet_header.h"

#include <assert.h>

#include "o2_tx.h"

static_assert(sizeof(struct lnet_header) == 72, "LNet header");
static_assert(sizeof(struct lnet_simple_ping) == 48, "ping data");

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
