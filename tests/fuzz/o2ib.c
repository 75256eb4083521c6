/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes o2ib messages and LNet headers: all that an accepted message describes lies inside it. */
#include "wire/o2ib.h"
#include "fuzz.h"
#include "o2_tx.h"

static void
check_lnet(const struct lnet_header *header, const void *payload)
{
	struct lnet_fields fields, again;
	struct lnet_header encoded;

	lnet_decode(header, &fields);
	REQUIRE(!lnet_has_payload(fields.type) || fields.length <= O2_MTU);
	lnet_harms_kernel(&fields, payload);

	lnet_encode(&encoded, &fields);
	REQUIRE(lnet_check(&encoded) == NULL);
	lnet_decode(&encoded, &again);
	REQUIRE(memcmp(&fields, &again, sizeof(fields)) == 0);
}

static void
check_sink(const struct o2ib_header *header, const struct o2ib_rdma *sink)
{
	REQUIRE(sink->count >= 1 && sink->count <= O2IB_MAX_FRAGS);
	REQUIRE((const char *)(o2ib_frags(sink) + sink->count) <=
	        (const char *)header + header->length);
	REQUIRE(o2ib_rdma_length(sink) >= o2ib_frags(sink)[0].length);
}

static void
check_body(const void *message)
{
	const struct o2ib_header *header = message;
	const struct o2ib_immediate *immediate = message;

	switch (header->type) {
	case O2IB_IMMEDIATE:
		REQUIRE(sizeof(*immediate) + le32toh(immediate->lnet.payload_length) <=
		        header->length);
		check_lnet(&immediate->lnet, immediate->payload);
		break;
	case O2IB_PUT_REQ:
		check_lnet(&((const struct o2ib_put_req *)message)->lnet, NULL);
		break;
	case O2IB_GET_REQ:
		check_lnet(&((const struct o2ib_get_req *)message)->lnet, NULL);
		check_sink(header, &((const struct o2ib_get_req *)message)->sink);
		break;
	case O2IB_PUT_ACK:
		check_sink(header, &((const struct o2ib_put_ack *)message)->sink);
		break;
	default:
		break;
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2ib_header *message = fuzz_copy(data, size);

	if (o2ib_decode(message, size) == NULL) {
		REQUIRE(message->magic == O2IB_MAGIC && message->length <= size);
		check_body(message);

		/* Put in host order and given a checksum, it is still good. */
		o2ib_seal(message);
		REQUIRE(o2ib_decode(message, size) == NULL);
	}
	free(message);
	return 0;
}
