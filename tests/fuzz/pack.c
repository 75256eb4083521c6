/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes packs: an accepted pack's records fill it exactly, and each survives being sent on. */
#include "wire/pack.h"
#include "fuzz.h"

static void
check_record(const struct pack_record *record, enum pack_type type)
{
	struct lnet_fields fields, again;
	const char *payload = pack_decode(record, &fields);
	uint32_t length = lnet_has_payload(fields.type) ? fields.length : 0;
	struct pack_record *encoded = malloc(pack_record_size(record->kind, length));

	REQUIRE((fields.type == LNET_PUT || fields.type == LNET_GET) ==
	        (type == PACK_REQUESTS || type == PACK_ROUTED_REQUESTS));
	REQUIRE(payload + length <= (const char *)pack_next(record));
	REQUIRE(encoded != NULL);

	memcpy(pack_encode(encoded, &fields), payload, length);
	REQUIRE(memcmp(pack_decode(encoded, &again), payload, length) == 0);
	REQUIRE(memcmp(&fields, &again, sizeof(fields)) == 0);
	free(encoded);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct pack_header *header = (const void *)data;
	uint32_t count;

	if (!pack_is_pack(data, size) || pack_check(data, size, &count) != NULL)
		return 0;

	const struct pack_record *record = pack_first(header);

	REQUIRE(count > 0 && le16toh(header->length) <= size);
	for (uint32_t i = 0; i < count; i++, record = pack_next(record))
		check_record(record, header->type);
	REQUIRE((const uint8_t *)record == data + le16toh(header->length));
	return 0;
}
