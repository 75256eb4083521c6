/* SPDX-License-Identifier: BSD-3-Clause */
/* Encoding and checking packs. */
#include "pack.h"

#include <assert.h>

#include "o2_tx.h"

static_assert(sizeof(struct pack_header) == 8, "pack header");
static_assert(sizeof(struct pack_record) == 24, "pack record");
static_assert(PACK_LONG_MAX >= sizeof(struct pack_header) + sizeof(struct pack_record) +
                                       sizeof(struct lnet_handle) + O2_INLINE_LONG,
              "long pack");

static const enum lnet_type type_of_kind[] = {
	[PACK_PUT] = LNET_PUT, [PACK_PUT_ACKED] = LNET_PUT, [PACK_GET] = LNET_GET,
	[PACK_ACK] = LNET_ACK, [PACK_REPLY] = LNET_REPLY,
};

static enum pack_kind
kind_of(const struct lnet_fields *fields)
{
	switch (fields->type) {
	case LNET_PUT:
		return lnet_handle_is_none(fields->handle) ? PACK_PUT : PACK_PUT_ACKED;
	case LNET_GET:
		return PACK_GET;
	case LNET_ACK:
		return PACK_ACK;
	default:
		return PACK_REPLY;
	}
}

void *
pack_encode(struct pack_record *record, const struct lnet_fields *fields)
{
	bool payload = lnet_has_payload(fields->type);
	struct lnet_handle *handle = (struct lnet_handle *)(record + 1);

	*record = (struct pack_record){
		.match_bits = htole64(fields->match_bits),
		.hdr_data = htole64(payload ? fields->hdr_data : fields->length),
		.length = htole16(payload ? fields->length : 0),
		.portal = fields->portal,
		.kind = kind_of(fields),
		.offset = htole32(fields->offset),
	};
	if (record->kind == PACK_PUT)
		return handle;
	*handle = fields->handle;
	return handle + 1;
}

static bool
record_suits(const struct pack_record *record, enum pack_type type)
{
	if (record->kind > PACK_REPLY || (record->kind >= PACK_ACK) != (type == PACK_RESPONSES))
		return false;
	return le16toh(record->length) <=
	       (lnet_has_payload(type_of_kind[record->kind]) ? O2_INLINE_LONG : 0);
}

static const struct pack_record *
record_at(const void *message, size_t at)
{
	return (const void *)((const uint8_t *)message + at);
}

const char *
pack_check(const void *message, uint32_t received, uint32_t *records)
{
	const struct pack_header *header = message;
	size_t length = le16toh(header->length);
	size_t at = sizeof(*header);
	uint32_t count = 0;

	if (length > received)
		return "stated length exceeds the bytes received";
	if (header->type != PACK_REQUESTS && header->type != PACK_RESPONSES)
		return "unknown pack type";
	while (at + sizeof(struct pack_record) <= length) {
		const struct pack_record *record = record_at(message, at);
		size_t size = pack_record_size(record->kind, le16toh(record->length));
		uint32_t fitting = pack_fitting(length - at, size);
		uint32_t alike = 1;

		if (!record_suits(record, header->type))
			return "bad record in a pack";
#pragma GCC unroll 8
		for (; alike < fitting; alike++)
			if (pack_form(record_at(record, alike * size)) != pack_form(record))
				break;
		at += alike * size;
		count += alike;
	}
	if (at != length || count == 0)
		return "a pack's records do not add up to its length";
	*records = count;
	return NULL;
}

const void *
pack_decode(const struct pack_record *record, struct lnet_fields *fields)
{
	const struct lnet_handle *handle = (const struct lnet_handle *)(record + 1);
	enum lnet_type type = type_of_kind[record->kind];
	bool payload = lnet_has_payload(type);

	*fields = (struct lnet_fields){
		.type = type,
		.length = payload ? le16toh(record->length) : (uint32_t)le64toh(record->hdr_data),
		.dst_pid = O2_PID,
		.src_pid = O2_PID,
		.handle = record->kind == PACK_PUT ? LNET_NO_HANDLE : *handle,
		.match_bits = le64toh(record->match_bits),
		.hdr_data = payload ? le64toh(record->hdr_data) : 0,
		.portal = record->portal,
		.offset = le32toh(record->offset),
	};
	return record->kind == PACK_PUT ? handle : handle + 1;
}
