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
static_assert(4096 >= sizeof(struct pack_header) + sizeof(struct lnet_ends) +
                              sizeof(struct pack_record) + sizeof(struct lnet_handle) +
                              O2_INLINE_MAX,
              "routed pack");

void *
pack_encode(struct pack_record *record, const struct lnet_fields *fields)
{
	return pack_encode_as(record, pack_kind_of(fields), fields);
}

const char *
pack_check(const void *message, uint32_t received, uint32_t *records)
{
	const struct pack_header *header = message;
	const char *fault = pack_check_header(header, received);
	const struct pack_record *record, *end;

	if (fault != NULL)
		return fault;
	*records = 0;
	end = pack_end(header);
	for (record = pack_first(header); record != end; record = pack_next(record), ++*records) {
		fault = pack_check_record(record, end, pack_holds_responses(header->type));
		if (fault != NULL)
			return fault;
	}
	return NULL;
}

const void *
pack_decode(const struct pack_record *record, struct lnet_fields *fields)
{
	const struct lnet_handle *handle = (const struct lnet_handle *)(record + 1);
	enum lnet_type type = pack_lnet_type(record->kind);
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
