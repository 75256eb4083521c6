/* SPDX-License-Identifier: BSD-3-Clause */
/* Encoding and checking o2ib messages. */
#include "o2ib.h"

#include <assert.h>
#include <byteswap.h>
#include <string.h>

static_assert(sizeof(struct o2ib_header) == 48, "common header");
static_assert(sizeof(struct o2ib_connect) == 56, "CONNREQ");
static_assert(sizeof(struct o2ib_immediate) == 120, "IMMEDIATE");
static_assert(sizeof(struct o2ib_put_req) == 128, "PUT_REQ");
static_assert(sizeof(struct o2ib_put_ack) == 72, "PUT_ACK");
static_assert(sizeof(struct o2ib_get_req) == 136, "GET_REQ");
static_assert(sizeof(struct o2ib_done) == 60, "completions");
static_assert(sizeof(struct o2ib_reject) == 24, "reject");

#define SWAP16(field) ((field) = bswap_16(field))
#define SWAP32(field) ((field) = bswap_32(field))
#define SWAP64(field) ((field) = bswap_64(field))

uint32_t
o2ib_encode_connect(struct o2ib_connect *message, const struct o2ib_ends *ends, enum o2ib_type type,
                    uint8_t flags, uint16_t depth, uint16_t max_frags)
{
	o2ib_encode_header(&message->header, ends, type, sizeof(*message));
	message->header.credits = flags;
	message->limits = (struct o2ib_limits){depth, max_frags, O2IB_MESSAGE_MAX};
	return sizeof(*message);
}

uint32_t
o2ib_encode_put_req(struct o2ib_put_req *message, const struct o2ib_ends *ends,
                    const struct lnet_header *lnet, uint64_t cookie)
{
	message->lnet = *lnet;
	message->cookie = cookie;
	return o2ib_encode_header(&message->header, ends, O2IB_PUT_REQ, sizeof(*message));
}

static void
encode_sink(struct o2ib_rdma *rdma, uint32_t rkey, struct o2ib_frag sink)
{
	*rdma = (struct o2ib_rdma){.rkey = rkey, .count = 1};
	*(struct o2ib_frag *)(rdma + 1) = sink;
}

uint32_t
o2ib_encode_put_ack(struct o2ib_put_ack *message, const struct o2ib_ends *ends,
                    uint64_t source_cookie, uint64_t sink_cookie, uint32_t rkey,
                    struct o2ib_frag sink)
{
	message->source_cookie = source_cookie;
	message->sink_cookie = sink_cookie;
	encode_sink(&message->sink, rkey, sink);
	return o2ib_encode_header(&message->header, ends, O2IB_PUT_ACK,
	                          sizeof(*message) + sizeof(sink));
}

uint32_t
o2ib_encode_get_req(struct o2ib_get_req *message, const struct o2ib_ends *ends,
                    const struct lnet_header *lnet, uint64_t cookie, uint32_t rkey,
                    struct o2ib_frag sink)
{
	message->lnet = *lnet;
	message->cookie = cookie;
	encode_sink(&message->sink, rkey, sink);
	return o2ib_encode_header(&message->header, ends, O2IB_GET_REQ,
	                          sizeof(*message) + sizeof(sink));
}

uint32_t
o2ib_encode_done(struct o2ib_done *message, const struct o2ib_ends *ends, enum o2ib_type type,
                 uint64_t cookie, int32_t status)
{
	message->cookie = cookie;
	message->status = status;
	return o2ib_encode_header(&message->header, ends, type, sizeof(*message));
}

uint32_t
o2ib_encode_reject(struct o2ib_reject *reject, enum o2ib_reason reason, uint64_t incarnation,
                   uint16_t depth, uint16_t max_frags)
{
	*reject = (struct o2ib_reject){
		.magic = O2IB_MAGIC,
		.version = O2IB_VERSION,
		.reason = reason,
		.incarnation = incarnation,
		.limits = {depth, max_frags, O2IB_MESSAGE_MAX},
	};
	return sizeof(*reject);
}

/* Kernels add bytes as plain char, which is signed on some and unsigned on others. */
static uint32_t
checksum(const void *message, uint32_t length, bool signed_bytes)
{
	const uint8_t *bytes = message;
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++) {
		uint32_t extension = signed_bytes && bytes[i] >= 0x80 ? 0xffffff00U : 0;

		sum = (sum << 1 | sum >> 31) + (extension | bytes[i]);
	}
	return sum != 0 ? sum : 1;
}

void
o2ib_seal(struct o2ib_header *header)
{
	header->checksum = 0;
	/* Sum as a kernel before 6.2 on this architecture would. */
	header->checksum = checksum(header, header->length, (char)-1 < 0);
}

static bool
checksum_holds(struct o2ib_header *header, uint32_t length, bool swapped)
{
	uint32_t stated = swapped ? bswap_32(header->checksum) : header->checksum;

	if (stated == 0)
		return true;
	header->checksum = 0;
	return checksum(header, length, false) == stated ||
	       checksum(header, length, true) == stated;
}

/* 0 for an unknown type. */
static uint32_t
minimum_length(uint8_t type)
{
	switch (type) {
	case O2IB_CONNREQ:
	case O2IB_CONNACK:
		return sizeof(struct o2ib_connect);
	case O2IB_NOOP:
		return sizeof(struct o2ib_header);
	case O2IB_IMMEDIATE:
		return sizeof(struct o2ib_immediate);
	case O2IB_PUT_REQ:
		return sizeof(struct o2ib_put_req);
	case O2IB_PUT_ACK:
		return sizeof(struct o2ib_put_ack);
	case O2IB_GET_REQ:
		return sizeof(struct o2ib_get_req);
	case O2IB_PUT_NAK:
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		return sizeof(struct o2ib_done);
	default:
		return 0;
	}
}

static void
swap_limits(struct o2ib_limits *limits)
{
	SWAP16(limits->depth);
	SWAP16(limits->max_frags);
	SWAP32(limits->message_size);
}

static void
swap_header(struct o2ib_header *header)
{
	SWAP32(header->magic);
	SWAP16(header->version);
	SWAP32(header->length);
	SWAP64(header->ends.src_nid);
	SWAP64(header->ends.src_incarnation);
	SWAP64(header->ends.dst_nid);
	SWAP64(header->ends.dst_incarnation);
}

/* room is what the message has left after the descriptor's fixed part. */
static const char *
decode_sink(struct o2ib_rdma *rdma, uint32_t room, bool swapped)
{
	struct o2ib_frag *frags = (struct o2ib_frag *)(rdma + 1);

	if (swapped) {
		SWAP32(rdma->rkey);
		SWAP32(rdma->count);
	}
	if (rdma->count == 0 || rdma->count > O2IB_MAX_FRAGS)
		return "bad fragment count";
	if (rdma->count * sizeof(*frags) > room)
		return "truncated RDMA descriptor";
	for (uint32_t i = 0; swapped && i < rdma->count; i++) {
		SWAP32(frags[i].length);
		SWAP64(frags[i].addr);
	}
	return NULL;
}

static const char *
decode_immediate(const struct o2ib_immediate *message, uint32_t room)
{
	const char *fault = lnet_check(&message->lnet);

	if (fault == NULL && le32toh(message->lnet.payload_length) > room)
		return "IMMEDIATE is shorter than its payload";
	return fault;
}

static const char *
decode_put_req(const struct o2ib_put_req *message)
{
	const char *fault = lnet_check(&message->lnet);

	if (fault == NULL && !lnet_has_payload(le32toh(message->lnet.type)))
		return "PUT_REQ holds neither a PUT nor a REPLY";
	return fault;
}

static const char *
decode_get_req(struct o2ib_get_req *message, uint32_t room, bool swapped)
{
	const char *fault = lnet_check(&message->lnet);

	if (fault != NULL)
		return fault;
	if (le32toh(message->lnet.type) != LNET_GET)
		return "GET_REQ holds no GET";
	return decode_sink(&message->sink, room, swapped);
}

static const char *
decode_body(struct o2ib_header *header, bool swapped)
{
	uint32_t room = header->length - minimum_length(header->type);

	switch (header->type) {
	case O2IB_CONNREQ:
	case O2IB_CONNACK:
		if (swapped)
			swap_limits(&((struct o2ib_connect *)header)->limits);
		return NULL;
	case O2IB_IMMEDIATE:
		return decode_immediate((struct o2ib_immediate *)header, room);
	case O2IB_PUT_REQ:
		return decode_put_req((struct o2ib_put_req *)header);
	case O2IB_PUT_ACK:
		return decode_sink(&((struct o2ib_put_ack *)header)->sink, room, swapped);
	case O2IB_GET_REQ:
		return decode_get_req((struct o2ib_get_req *)header, room, swapped);
	case O2IB_NOOP:
		return NULL;
	default:
		if (swapped)
			SWAP32(((struct o2ib_done *)header)->status);
		return NULL;
	}
}

static uint16_t
version_of(const struct o2ib_header *header, bool swapped)
{
	o2_nid_t source = swapped ? bswap_64(header->ends.src_nid) : header->ends.src_nid;

	return header->type == O2IB_CONNREQ && o2_nid_process(source) != 0 ? O2IB_VERSION_PROCESS
	                                                                   : O2IB_VERSION;
}

const char *
o2ib_decode(void *message, uint32_t received)
{
	struct o2ib_header *header = message;

	if (received < sizeof(*header))
		return "message is shorter than its header";

	bool swapped = header->magic == bswap_32(O2IB_MAGIC);
	uint32_t length = swapped ? bswap_32(header->length) : header->length;

	if (!swapped && header->magic != O2IB_MAGIC)
		return "bad magic";
	if ((swapped ? bswap_16(header->version) : header->version) != version_of(header, swapped))
		return "unsupported protocol version";
	if (length > received)
		return "stated length exceeds the bytes received";
	if (length > O2IB_MESSAGE_MAX)
		return "message is longer than 4096 bytes";
	if (minimum_length(header->type) == 0)
		return "unknown message type";
	if (length < minimum_length(header->type))
		return "message is too short for its type";
	if (!checksum_holds(header, length, swapped))
		return "bad checksum";
	if (swapped)
		swap_header(header);
	if (header->ends.src_nid == O2_NID_ANY)
		return "sender is the wildcard NID";
	return decode_body(header, swapped);
}

static bool
is_reject_magic(uint32_t magic)
{
	return magic == O2IB_MAGIC || magic == O2IB_GENERIC_MAGIC;
}

bool
o2ib_decode_reject(const void *data, uint32_t length, struct o2ib_reject *reject)
{
	size_t short_form = offsetof(struct o2ib_reject, padding);

	*reject = (struct o2ib_reject){0};
	if (length < short_form)
		return false;
	memcpy(reject, data, length >= sizeof(*reject) ? sizeof(*reject) : short_form);
	if (is_reject_magic(bswap_32(reject->magic))) {
		SWAP32(reject->magic);
		SWAP16(reject->version);
		SWAP64(reject->incarnation);
		swap_limits(&reject->limits);
	}
	if (reject->version < O2IB_VERSION) {
		reject->incarnation = 0;
		reject->limits = (struct o2ib_limits){0};
	}
	return is_reject_magic(reject->magic);
}

const char *
o2ib_reason_text(uint8_t reason)
{
	static const char *const texts[] = {
		[O2IB_REJECT_CONN_RACE] = "we lost a connection race",
		[O2IB_REJECT_NO_RESOURCES] = "it has no resources for a connection",
		[O2IB_REJECT_FATAL] = "it will not talk to us (wrong NID, port or version?)",
		[O2IB_REJECT_CONN_UNCOMPAT] = "its protocol version differs",
		[O2IB_REJECT_CONN_STALE] = "one of us has restarted",
		[O2IB_REJECT_RDMA_FRAGS] = "its fragment limit differs",
		[O2IB_REJECT_MSG_QUEUE_SIZE] = "its queue depth is lower",
		[O2IB_REJECT_INVALID_SRV_ID] = "it has no such service",
		[O2IB_REJECT_EARLY] = "it is still starting",
	};

	return reason != 0 && reason <= O2IB_REJECT_EARLY ? texts[reason] : "unknown reason";
}

uint64_t
o2ib_rdma_length(const struct o2ib_rdma *rdma)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < rdma->count; i++)
		length += o2ib_frags(rdma)[i].length;
	return length;
}
