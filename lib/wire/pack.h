/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Packing, an extension between o2pmd nodes: one SEND, and one credit, for one or more small LNet
 * messages between the connection's own two ends. The connection implies the NIDs, so a lone
 * 8-byte PUT fits in one cache line. Everything is little-endian.
 *
 *   pack_header, then to the end: pack_record [lnet_handle] [payload, padded to 8 bytes]
 *
 * A pack holds requests or responses, never both, so that an application which sits on requests
 * cannot hold up a response.
 */
#ifndef O2_WIRE_PACK_H
#define O2_WIRE_PACK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lnet_header.h"

#define PACK_MAGIC 0x6b70326fU /* "o2pk" */

/* A pack is as long as an o2ib message, or by agreement O2_INLINE_LONG and room for headers. */
#define PACK_LONG_MAX 8448U

enum pack_type {
	PACK_REQUESTS = 0xe0,
	PACK_RESPONSES = 0xe1,
};

/* Type and credits are where an o2ib header has them. */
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

static inline bool
pack_is_pack(const void *message, uint32_t received)
{
	return received >= sizeof(struct pack_header) &&
	       ((const struct pack_header *)message)->magic == htole32(PACK_MAGIC);
}

static inline void
pack_encode_header(struct pack_header *header, enum pack_type type, uint32_t length)
{
	*header = (struct pack_header){htole32(PACK_MAGIC), htole16(length), type, 0};
}

/* The bytes that a record takes with its handle and payload. */
static inline uint32_t
pack_record_size(enum pack_kind kind, uint32_t payload)
{
	return sizeof(struct pack_record) + (kind == PACK_PUT ? 0 : sizeof(struct lnet_handle)) +
	       ((payload + 7) & ~7U);
}

/* How many records of this size fit. A message that travels alone is spared the division. */
static inline uint32_t
pack_fitting(uint32_t bytes, uint32_t size)
{
	return bytes == size ? 1 : bytes / size;
}

/* Length, portal and kind as one word. Records of one form have one size, and come in runs. */
static inline uint32_t
pack_form(const struct pack_record *record)
{
	uint32_t form;

	memcpy(&form, (const uint8_t *)record + offsetof(struct pack_record, length), sizeof(form));
	return form;
}

/* Write a record's fixed part and handle. Returns where its payload goes. */
void *pack_encode(struct pack_record *record, const struct lnet_fields *fields);

/*
 * Check a whole received pack, for which pack_is_pack() holds, and count its records.
 * Returns NULL, or what is wrong with it.
 */
const char *pack_check(const void *message, uint32_t received, uint32_t *records);

/* Read a record of a checked pack, all but its NIDs, which it leaves 0. Returns its payload. */
const void *pack_decode(const struct pack_record *record, struct lnet_fields *fields);

static inline const struct pack_record *
pack_next(const struct pack_record *record)
{
	return (const void *)((const uint8_t *)record +
	                      pack_record_size(record->kind, le16toh(record->length)));
}

#endif /* O2_WIRE_PACK_H */
