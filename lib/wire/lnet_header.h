/* SPDX-License-Identifier: BSD-3-Clause */
/* The LNet header, which is always little-endian, and a simple node's answer to a ping. */
#ifndef O2_WIRE_LNET_HEADER_H
#define O2_WIRE_LNET_HEADER_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>

#include "o2_nid.h"

/* Wire records overlay message buffers, at any alignment. */
#define WIRE_PACKED __attribute__((packed, may_alias))

enum lnet_type {
	LNET_ACK = 0,
	LNET_PUT = 1,
	LNET_GET = 2,
	LNET_REPLY = 3,
};

/* Opaque to all but its issuer, so never swapped. */
struct lnet_handle {
	uint64_t instance;
	uint64_t object;
} WIRE_PACKED;

#define LNET_NO_HANDLE ((struct lnet_handle){UINT64_MAX, UINT64_MAX})

struct lnet_header {
	uint64_t dst_nid;
	uint64_t src_nid;
	uint32_t dst_pid;
	uint32_t src_pid;
	uint32_t type;
	uint32_t payload_length;
	struct lnet_handle handle;
	uint64_t match_bits;
	union {
		struct {
			uint64_t hdr_data;
			uint32_t portal;
			uint32_t offset;
		} WIRE_PACKED put;
		struct {
			uint32_t portal;
			uint32_t offset;
			uint32_t sink_length;
		} WIRE_PACKED get;
		struct {
			uint32_t accepted;
		} WIRE_PACKED ack;
	};
} WIRE_PACKED;

/* A header in host byte order, with the four types' fields side by side. Unused ones are 0. */
struct lnet_fields {
	enum lnet_type type;
	uint32_t length; /* the payload; for a GET the sink's length, for an ACK the bytes accepted
	                  */
	o2_nid_t dst_nid;
	o2_nid_t src_nid;
	uint32_t dst_pid;
	uint32_t src_pid;
	struct lnet_handle handle;
	uint64_t match_bits;
	uint64_t hdr_data;
	uint32_t portal;
	uint32_t offset;
};

static inline bool
lnet_handle_is_none(struct lnet_handle handle)
{
	return (handle.instance & handle.object) == UINT64_MAX;
}

static inline bool
lnet_has_payload(enum lnet_type type)
{
	return type == LNET_PUT || type == LNET_REPLY;
}

static inline void
lnet_encode(struct lnet_header *header, const struct lnet_fields *fields)
{
	header->dst_nid = htole64(fields->dst_nid);
	header->src_nid = htole64(fields->src_nid);
	header->dst_pid = htole32(fields->dst_pid);
	header->src_pid = htole32(fields->src_pid);
	header->type = htole32(fields->type);
	header->payload_length = lnet_has_payload(fields->type) ? htole32(fields->length) : 0;
	header->handle = fields->handle;
	header->match_bits = fields->type == LNET_REPLY ? 0 : htole64(fields->match_bits);
	if (fields->type == LNET_PUT) {
		header->put.hdr_data = htole64(fields->hdr_data);
		header->put.portal = htole32(fields->portal);
		header->put.offset = htole32(fields->offset);
		return;
	}
	header->put.hdr_data = header->put.portal = header->put.offset = 0;
	if (fields->type == LNET_GET) {
		header->get.portal = htole32(fields->portal);
		header->get.offset = htole32(fields->offset);
		header->get.sink_length = htole32(fields->length);
	} else if (fields->type == LNET_ACK) {
		header->ack.accepted = htole32(fields->length);
	}
}

/* NULL, or what is wrong with the header. */
const char *lnet_check(const struct lnet_header *header);

/* Read a header that lnet_check() passed. */
void lnet_decode(const struct lnet_header *header, struct lnet_fields *fields);

/*
 * Whether a request must never reach a kernel, which trusts some of what it is sent.
 * payload is NULL unless the request carries its data.
 */
bool lnet_harms_kernel(const struct lnet_fields *fields, const void *payload);

/* Ping data, in the sender's byte order. */
#define LNET_PING_MAGIC 0x70696e67U
#define LNET_PING_NI_STATUS 0x02U
#define LNET_PING_RTE_DISABLED 0x04U
#define LNET_NI_UP 0x15aac0deU

struct lnet_simple_ping {
	uint32_t magic;
	uint32_t features;
	uint32_t pid;
	uint32_t count;
	struct {
		uint64_t nid;
		uint32_t status;
		uint32_t unused;
	} WIRE_PACKED entries[2];
} WIRE_PACKED;

void lnet_encode_simple_ping(struct lnet_simple_ping *ping, o2_nid_t nid);

#endif /* O2_WIRE_LNET_HEADER_H */
