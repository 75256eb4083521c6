/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Packing, an extension between o2pmd nodes: one SEND, and one credit, carries one or more small
 * LNet messages, each as a "record". All the records of a pack have the same source and
 * destination. Those are the connection's own two ends unless the pack is "routed" and names them,
 * so a lone 8-byte PUT fits in one cache line. Everything is little-endian.
 *
 *   pack_header [lnet_ends], then to the end: pack_record [lnet_handle] [payload, padded to 8]
 *
 * A pack holds requests or responses, never both. An application that leaves requests unsettled
 * keeps their pack's buffer, and that must not hold up a response.
 */
#ifndef O2_WIRE_PACK_H
#define O2_WIRE_PACK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lnet_header.h"
#include "o2_tx.h"

#define PACK_MAGIC 0x6b70326fU /* "o2pk" */

/* A pack is as long as an o2ib message, or by agreement O2_INLINE_LONG and room for headers. */
#define PACK_LONG_MAX 8448U

enum pack_type {
	PACK_REQUESTS = 0xe0,
	PACK_RESPONSES = 0xe1,
	PACK_ROUTED_REQUESTS = 0xe2,
	PACK_ROUTED_RESPONSES = 0xe3,
};

/* The type and the credits are where an o2ib header has them. */
struct pack_header {
	uint32_t magic;
	uint16_t length;
	uint8_t type;
	uint8_t credits;
} WIRE_PACKED;

enum pack_kind {
	PACK_PUT,       /* the only kind without a handle */
	PACK_PUT_ACKED, /* a PUT that asks for an ACK */
	PACK_GET,       /* hdr_data is the sink's length */
	PACK_ACK,       /* hdr_data is the bytes accepted */
	PACK_REPLY,
};

struct pack_record {
	uint64_t match_bits;
	uint64_t hdr_data;
	uint16_t length; /* of the payload */
	uint8_t portal;
	uint8_t kind;
	uint32_t offset;
} WIRE_PACKED;

/*
 * LNet cannot say "nothing matched". Between o2pmd nodes, packing or not, an ACK of this many
 * bytes says it, for a PUT or a GET.
 */
#define ACK_UNMATCHED UINT32_MAX

/*
 * A PUT_NAK with status 0 says that none of a bulk PUT was wanted. Between o2pmd nodes this status
 * says instead that the PUT was taken, and cut to no bytes. Every node takes both for success.
 */
#define NAK_TAKEN_EMPTY 1

#define PACK_BAD_LENGTH "a pack's records do not add up to its length"

static inline bool
pack_holds_responses(enum pack_type type)
{
	return (type & (PACK_RESPONSES ^ PACK_REQUESTS)) != 0;
}

static inline bool
pack_is_routed(enum pack_type type)
{
	return (type & (PACK_ROUTED_REQUESTS ^ PACK_REQUESTS)) != 0;
}

/* The bytes before a pack's first record. */
static inline uint32_t
pack_header_size(enum pack_type type)
{
	return sizeof(struct pack_header) + (pack_is_routed(type) ? sizeof(struct lnet_ends) : 0);
}

/* The bytes that a record takes with its handle and payload. */
static inline uint32_t
pack_record_size(enum pack_kind kind, uint32_t payload)
{
	uint32_t fixed =
		sizeof(struct pack_record) + (kind == PACK_PUT ? 0 : sizeof(struct lnet_handle));

	return (fixed + payload + 7) & ~7U;
}

static inline enum lnet_type
pack_lnet_type(enum pack_kind kind)
{
	if (kind <= PACK_PUT_ACKED)
		return LNET_PUT;
	if (kind == PACK_GET)
		return LNET_GET;
	return kind == PACK_ACK ? LNET_ACK : LNET_REPLY;
}

static inline enum pack_kind
pack_kind_of(const struct lnet_fields *fields)
{
	if (fields->type == LNET_PUT)
		return lnet_handle_is_none(fields->handle) ? PACK_PUT : PACK_PUT_ACKED;
	if (fields->type == LNET_GET)
		return PACK_GET;
	return fields->type == LNET_ACK ? PACK_ACK : PACK_REPLY;
}

static inline void
pack_encode_header(struct pack_header *header, enum pack_type type, uint32_t length)
{
	*header = (struct pack_header){htole32(PACK_MAGIC), htole16(length), type, 0};
}

/* Write a record's fixed part and its handle. Returns where its payload goes. */
void *pack_encode(struct pack_record *record, const struct lnet_fields *fields);

/* pack_encode(), for a caller that knows the kind. */
static inline __attribute__((always_inline)) void *
pack_encode_as(struct pack_record *record, enum pack_kind kind, const struct lnet_fields *fields)
{
	struct lnet_handle *handle = (struct lnet_handle *)(record + 1);

	record->match_bits = htole64(fields->match_bits);
	record->hdr_data =
		htole64(lnet_has_payload(fields->type) ? fields->hdr_data : fields->length);
	record->length = htole16(lnet_payload_length(fields));
	record->portal = fields->portal;
	record->kind = kind;
	record->offset = htole32(fields->offset);
	if (kind == PACK_PUT)
		return handle;
	*handle = fields->handle;
	return handle + 1;
}

static inline bool
pack_is_pack(const void *message, uint32_t received)
{
	return received >= sizeof(struct pack_header) &&
	       ((const struct pack_header *)message)->magic == htole32(PACK_MAGIC);
}

/* For a message that pack_is_pack() accepted. Returns NULL, or what is wrong with its header. */
static inline const char *
pack_check_header(const struct pack_header *header, uint32_t received)
{
	if (le16toh(header->length) > received)
		return "stated length exceeds the bytes received";
	if (header->type < PACK_REQUESTS || header->type > PACK_ROUTED_RESPONSES)
		return "unknown pack type";
	if (le16toh(header->length) <= pack_header_size(header->type))
		return PACK_BAD_LENGTH;
	return NULL;
}

/* The source and destination of a routed pack's records. */
static inline const struct lnet_ends *
pack_ends(const struct pack_header *header)
{
	return (const void *)(header + 1);
}

static inline const struct pack_record *
pack_first(const struct pack_header *header)
{
	return (const void *)((const uint8_t *)header + pack_header_size(header->type));
}

/* Where the record after the last would start. */
static inline const struct pack_record *
pack_end(const struct pack_header *header)
{
	return (const void *)((const uint8_t *)header + le16toh(header->length));
}

static inline const struct pack_record *
pack_next(const struct pack_record *record)
{
	return (const void *)((const uint8_t *)record +
	                      pack_record_size(record->kind, le16toh(record->length)));
}

static inline const struct lnet_handle *
pack_handle(const struct pack_record *record)
{
	return (const void *)(record + 1);
}

/*
 * NULL if a record lies wholly before end, and suits its pack; or else what is wrong. The receive
 * path checks each record as it comes to it, so that it reads a pack only once.
 */
static inline __attribute__((always_inline)) const char *
pack_check_record(const struct pack_record *record, const struct pack_record *end, bool response)
{
	size_t left = (const uint8_t *)end - (const uint8_t *)record;

	if (left < sizeof(*record))
		return PACK_BAD_LENGTH;

	enum pack_kind kind = record->kind;
	uint32_t length = le16toh(record->length);

	if ((response ? kind != PACK_ACK && kind != PACK_REPLY : kind > PACK_GET) ||
	    length > (kind == PACK_GET || kind == PACK_ACK ? 0 : O2_INLINE_LONG))
		return "bad record in a pack";
	return pack_record_size(kind, length) <= left ? NULL : PACK_BAD_LENGTH;
}

/*
 * Check a whole pack, for which pack_is_pack() holds, and count its records. Returns NULL, or what
 * is wrong with it.
 */
const char *pack_check(const void *message, uint32_t received, uint32_t *records);

/* Read a valid record, all but its NIDs, which it leaves 0. Returns its payload. */
const void *pack_decode(const struct pack_record *record, struct lnet_fields *fields);

#endif /* O2_WIRE_PACK_H */
