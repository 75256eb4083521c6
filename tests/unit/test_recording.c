/* SPDX-License-Identifier: BSD-3-Clause */
/* What two real kernels sent each other must decode, and our encoders must write it again. */
#include "unit.h"

#include "common/recording.h"

struct seen {
	unsigned int o2ib[UINT8_MAX + 1];
	unsigned int lnet[LNET_REPLY + 1];
	unsigned int rejects;
};

/* Through host-order fields and back. */
static struct lnet_header
lnet_again(const struct lnet_header *header, struct seen *seen)
{
	struct lnet_fields fields;
	struct lnet_header again;

	lnet_decode(header, &fields);
	assert_int_equal(fields.src_pid, O2_PID);
	seen->lnet[fields.type]++;
	memset(&again, 0xee, sizeof(again));
	lnet_encode(&again, &fields);
	return again;
}

static uint32_t
encode_again(const struct o2ib_header *header, void *out, struct seen *seen)
{
	const struct o2ib_connect *connect = (const void *)header;
	const struct o2ib_immediate *immediate = (const void *)header;
	const struct o2ib_put_req *put = (const void *)header;
	const struct o2ib_put_ack *ack = (const void *)header;
	const struct o2ib_get_req *get = (const void *)header;
	const struct o2ib_done *done = (const void *)header;
	const struct o2ib_ends *ends = &header->ends;
	struct o2ib_immediate *copy = out;
	struct lnet_header lnet;

	switch (header->type) {
	case O2IB_CONNREQ:
	case O2IB_CONNACK:
		return o2ib_encode_connect(out, ends, header->type, 0, connect->limits.depth,
		                           connect->limits.max_frags);
	case O2IB_NOOP:
		return o2ib_encode_header(out, ends, O2IB_NOOP, sizeof(*header));
	case O2IB_IMMEDIATE:
		copy->lnet = lnet_again(&immediate->lnet, seen);
		memcpy(copy->payload, immediate->payload, le32toh(copy->lnet.payload_length));
		return o2ib_encode_header(out, ends, O2IB_IMMEDIATE,
		                          sizeof(*copy) + le32toh(copy->lnet.payload_length));
	case O2IB_PUT_REQ:
		lnet = lnet_again(&put->lnet, seen);
		return o2ib_encode_put_req(out, ends, &lnet, put->cookie);
	case O2IB_PUT_ACK:
		return o2ib_encode_put_ack(out, ends, ack->source_cookie, ack->sink_cookie,
		                           ack->sink.rkey, *o2ib_frags(&ack->sink));
	case O2IB_GET_REQ:
		lnet = lnet_again(&get->lnet, seen);
		return o2ib_encode_get_req(out, ends, &lnet, get->cookie, get->sink.rkey,
		                           *o2ib_frags(&get->sink));
	default:
		return o2ib_encode_done(out, ends, header->type, done->cookie, done->status);
	}
}

static void
replay(const struct recorded *original, struct seen *seen)
{
	struct recorded decoded = *original;
	const struct o2ib_header *header = (const void *)decoded.data;
	uint8_t out[O2IB_MESSAGE_MAX];
	struct o2ib_reject reject;
	uint32_t length;

	memset(out, 0xee, sizeof(out));
	if (original->kind == CAPTURE_REJECT) {
		assert_true(o2ib_decode_reject(original->data, original->length, &reject));
		assert_int_equal(reject.reason, O2IB_REJECT_MSG_QUEUE_SIZE);
		assert_int_equal(reject.limits.depth, 8);
		length = o2ib_encode_reject((void *)out, reject.reason, reject.incarnation,
		                            reject.limits.depth, reject.limits.max_frags);
		seen->rejects++;
	} else {
		assert_null(o2ib_decode(decoded.data, decoded.length));
		assert_int_equal(o2_nid_addr(header->ends.src_nid), original->src_addr);
		assert_int_equal(o2_nid_addr(header->ends.dst_nid), original->dst_addr);
		length = encode_again(header, out, seen);
		((struct o2ib_header *)out)->credits += header->credits;
		seen->o2ib[header->type]++;
	}
	if (original->kind == CAPTURE_MESSAGE)
		assert_int_equal(length, original->length);
	if (memcmp(out, original->data, length) != 0)
		print_error("in frame %u:\n", original->frame);
	assert_memory_equal(out, original->data, length);
}

UNIT_TEST(test_every_message_is_written_again_byte_for_byte)
{
	struct recording *recording = recording_open(RECORDING_OF_KERNELS);
	struct recorded recorded;
	struct seen seen = {0};

	while (recording_next(recording, &recorded))
		replay(&recorded, &seen);
	recording_close(recording);

	/* As tshark counts them. */
	assert_int_equal(seen.rejects, 1);
	assert_int_equal(seen.o2ib[O2IB_CONNREQ], 2);
	assert_int_equal(seen.o2ib[O2IB_CONNACK], 1);
	assert_int_equal(seen.o2ib[O2IB_NOOP], 2);
	assert_int_equal(seen.o2ib[O2IB_IMMEDIATE], 42);
	assert_int_equal(seen.o2ib[O2IB_PUT_REQ], 1);
	assert_int_equal(seen.o2ib[O2IB_PUT_ACK], 1);
	assert_int_equal(seen.o2ib[O2IB_PUT_DONE], 1);
	assert_int_equal(seen.o2ib[O2IB_GET_REQ], 1);
	assert_int_equal(seen.o2ib[O2IB_GET_DONE], 1);
	assert_int_equal(seen.lnet[LNET_ACK], 2);
	assert_int_equal(seen.lnet[LNET_PUT], 33);
	assert_int_equal(seen.lnet[LNET_GET], 5);
	assert_int_equal(seen.lnet[LNET_REPLY], 4);
}

UNIT_TEST(test_our_ping_data_is_a_kernels_without_multi_rail)
{
	struct recording *recording = recording_open(RECORDING_OF_KERNELS);
	struct recorded recorded;
	const struct o2ib_immediate *reply = (const void *)recorded.data;
	struct lnet_simple_ping ours, theirs;

	do
		assert_true(recording_next(recording, &recorded));
	while (recorded.kind != CAPTURE_MESSAGE || le32toh(reply->lnet.type) != LNET_REPLY);
	recording_close(recording);

	memcpy(&theirs, reply->payload, sizeof(theirs));
	assert_int_equal(theirs.features, 0x1e);
	theirs.features = 0x06;
	theirs.entries[0].status = 1; /* the sequence number */
	theirs.entries[0].unused = 0;
	lnet_encode_simple_ping(&ours, NID_A);
	assert_memory_equal(&ours, &theirs, sizeof(ours));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_message_is_written_again_byte_for_byte),
		cmocka_unit_test(test_our_ping_data_is_a_kernels_without_multi_rail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
