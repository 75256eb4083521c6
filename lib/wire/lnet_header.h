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

/* Names the request that a response answers. Only its issuer reads it, so it is never swapped. */
struct lnet_handle {
	uint64_t instance;
	uint64_t object;
} WIRE_PACKED;

#define LNET_NO_HANDLE ((struct lnet_handle){UINT64_MAX, UINT64_MAX})

/* Who an LNet message is from and for. These are the first fields of its header. */
struct lnet_ends {
	uint64_t dst_nid;
	uint64_t src_nid;
	uint32_t dst_pid;
	uint32_t src_pid;
} WIRE_PACKED;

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
	/* The payload's length. For a GET it is the sink's, and for an ACK the bytes accepted. */
	uint32_t length;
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

/* The bytes that travel with a message: none with a GET or an ACK, whatever their length. */
static inline uint32_t
lnet_payload_length(const struct lnet_fields *fields)
{
	return lnet_has_payload(fields->type) ? fields->length : 0;
}

static inline struct lnet_ends
lnet_ends_of(const struct lnet_fields *fields)
{
	return (struct lnet_ends){htole64(fields->dst_nid), htole64(fields->src_nid),
	                          htole32(fields->dst_pid), htole32(fields->src_pid)};
}

static inline void
lnet_decode_ends(const struct lnet_ends *ends, struct lnet_fields *fields)
{
	fields->dst_nid = le64toh(ends->dst_nid);
	fields->src_nid = le64toh(ends->src_nid);
	fields->dst_pid = le32toh(ends->dst_pid);
	fields->src_pid = le32toh(ends->src_pid);
}

/* Write all of a header but its ends. */
static inline __attribute__((always_inline)) void
lnet_encode_body(struct lnet_header *header, const struct lnet_fields *fields)
{
	header->type = htole32(fields->type);
	header->payload_length = htole32(lnet_payload_length(fields));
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

static inline void
lnet_encode(struct lnet_header *header, const struct lnet_fields *fields)
{
	*(struct lnet_ends *)header = lnet_ends_of(fields);
	lnet_encode_body(header, fields);
}

/* NULL, or what is wrong with the header. */
const char *lnet_check(const struct lnet_header *header);

/* Read a header that lnet_check() passed. */
void lnet_decode(const struct lnet_header *header, struct lnet_fields *fields);

/* The portals that belong to LNet's own services: ping and discovery, and lnet_selftest. */
#define LNET_SERVICE_PORTALS (UINT64_C(1) << 0 | UINT64_C(7) << 50)

/*
 * Whether a request must never reach a kernel, which trusts some of what it is sent.
 * payload is NULL unless the request carries its data. Only requests for LNET_SERVICE_PORTALS can.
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
