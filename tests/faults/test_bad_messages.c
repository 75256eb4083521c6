/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer sends what is malformed, or well formed at the wrong moment. */
#include <rte_common.h>

#include "groups.h"
#include "raw.h"
#include "wire/pack.h"

#define BULK 5000U

/* One field of a valid message, overwritten. */
struct damage {
	const char *name;
	uint32_t (*build)(union message *message, uint32_t length);
	size_t offset, size;
	uint64_t value;
};

#define FIELD(member) offsetof(union message, member), sizeof(((union message *)0)->member)

static const struct damage damages[] = {
	{"magic", raw_immediate, FIELD(header.magic), 0x12345678},
	{"version 1", raw_immediate, FIELD(header.version), 0x11},
	{"unknown type", raw_immediate, FIELD(header.type), 0xd8},
	{"CONNREQ on a QP", raw_immediate, FIELD(header.type), O2IB_CONNREQ},
	{"CONNACK on a QP", raw_immediate, FIELD(header.type), O2IB_CONNACK},
	{"credits beyond the depth", raw_immediate, FIELD(header.credits), 1},
	{"longer than was sent", raw_immediate, FIELD(header.length), 4000},
	{"shorter than its type", raw_immediate, FIELD(header.length), 119},
	{"shorter than its payload", raw_immediate, FIELD(header.length), 130},
	{"checksum", raw_immediate, FIELD(header.checksum), 1},
	{"sender is any NID", raw_immediate, FIELD(header.ends.src_nid), UINT64_MAX},
	{"another sender", raw_immediate, FIELD(header.ends.src_nid), 0x50000c0000202},
	{"another receiver", raw_immediate, FIELD(header.ends.dst_nid), 0x50000c0000202},
	{"sender's incarnation", raw_immediate, FIELD(header.ends.src_incarnation), 1},
	{"receiver's incarnation", raw_immediate, FIELD(header.ends.dst_incarnation), 1},
	{"LNet type", raw_immediate, FIELD(immediate.lnet.type), 9},
	{"payload beyond the message", raw_immediate, FIELD(immediate.lnet.payload_length), 3000},
	{"a pack, never negotiated", raw_immediate, FIELD(header.magic), PACK_MAGIC},
	{"payload beyond the MTU", raw_put_req, FIELD(put_req.lnet.payload_length), O2_MTU + 1},
	{"PUT_REQ of a GET", raw_put_req, FIELD(put_req.lnet.type), LNET_GET},
	{"GET_REQ of a PUT", raw_get_req, FIELD(get_req.lnet.type), LNET_PUT},
	{"no fragments", raw_get_req, FIELD(get_req.sink.count), 0},
	{"too many fragments", raw_get_req, FIELD(get_req.sink.count), O2IB_MAX_FRAGS + 1},
	{"fragments cut off", raw_get_req, FIELD(get_req.sink.count), 2},
};

static int
set_up(void **state __rte_unused)
{
	raw_open("");
	raw_connect();
	return 0;
}

/* The bystander's one message is all that the node's application sees. */
static void
assert_refused(const union message *message, uint32_t length, int reason)
{
	unsigned int before = raw.node->delivered + raw.node->serving_failed;

	raw_send(message, length);
	raw_expect_close(reason);
	NODES_WAIT(raw.node->delivered + raw.node->serving_failed > before);
	assert_int_equal(raw.node->delivered + raw.node->serving_failed, before + 1);
	raw_connect();
}

/* So that what follows fails for its damage alone. */
static void
test_undamaged_messages_are_served(void **state __rte_unused)
{
	unsigned int before = raw.node->delivered;
	union message message;

	raw_send(&message, raw_immediate(&message, 100));
	raw_send(&message, raw_get_req(&message, BULK));
	raw_expect(&message, O2IB_GET_DONE);
	assert_int_equal(message.done.status, BULK);
	assert_filled(raw.memory->addr, BULK, raw.last_number);
	NODES_WAIT(raw.node->delivered == before + 2);
}

static void
test_f29_damaged_field(void **state __rte_unused)
{
	union message message;

	for (size_t i = 0; i < RTE_DIM(damages); i++) {
		uint32_t length = damages[i].build(&message, 100);

		print_message("%s\n", damages[i].name);
		memcpy((char *)&message + damages[i].offset, &damages[i].value, damages[i].size);
		assert_refused(&message, length, 0);
	}
}

static void
test_f29_message_cut_short(void **state __rte_unused)
{
	static const uint32_t lengths[] = {1, 47, 48, 119, 219};
	union message message;

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		raw_immediate(&message, 100);
		assert_refused(&message, lengths[i], -EPROTO);
	}
}

static uint32_t
put_ack(union message *message, uint64_t cookie, uint32_t length)
{
	return o2ib_encode_put_ack(&message->put_ack, &raw.ends, cookie, 1, raw.memory->rkey,
	                           (struct o2ib_frag){length, (uintptr_t)raw.memory->addr});
}

static uint32_t
done(union message *message, enum o2ib_type type, uint64_t cookie, int32_t status)
{
	return o2ib_encode_done(&message->done, &raw.ends, type, cookie, status);
}

static void
test_answer_to_no_question(void **state __rte_unused)
{
	static const enum o2ib_type types[] = {O2IB_PUT_NAK, O2IB_PUT_DONE, O2IB_GET_DONE};
	union message message;

	for (size_t i = 0; i < RTE_DIM(types); i++)
		assert_refused(&message, done(&message, types[i], i, 0), -EPROTO);
	assert_refused(&message, put_ack(&message, UINT64_MAX, BULK), -EPROTO);
}

/* The node starts a rendezvous with the raw peer. */
static struct slot *
ask(enum o2_op op, uint64_t *cookie)
{
	struct slot *slot = node_send(raw.node, raw.ends.src_nid, op, BULK);
	union message message;

	raw_expect(&message, op == O2_PUT ? O2IB_PUT_REQ : O2IB_GET_REQ);
	*cookie = message.put_req.cookie;
	return slot;
}

static void
assert_fails_it(const struct slot *slot, const union message *answer, uint32_t length)
{
	raw_send(answer, length);
	NODES_WAIT(!slot->busy);
	assert_int_not_equal(slot->tx->status, 0);
	node_assert_reaches(raw.bystander, raw.node->nid);
	raw_connect();
}

static void
test_answer_of_the_wrong_kind(void **state __rte_unused)
{
	union message message;
	struct slot *slot;
	uint64_t cookie;

	slot = ask(O2_PUT, &cookie);
	assert_fails_it(slot, &message, done(&message, O2IB_GET_DONE, cookie, BULK));
	slot = ask(O2_PUT, &cookie);
	assert_fails_it(slot, &message, done(&message, O2IB_PUT_DONE, cookie, BULK));
	slot = ask(O2_GET, &cookie);
	assert_fails_it(slot, &message, put_ack(&message, cookie, BULK));
	slot = ask(O2_GET, &cookie);
	assert_fails_it(slot, &message, done(&message, O2IB_PUT_DONE, cookie, BULK));
}

static void
test_second_answer(void **state __rte_unused)
{
	union message message, unused;
	struct slot *slot;
	uint64_t cookie;
	uint32_t length;

	slot = ask(O2_PUT, &cookie);
	length = put_ack(&message, cookie, BULK);
	raw_send(&message, length);
	raw_expect(&unused, O2IB_PUT_DONE);
	assert_fails_it(slot, &message, length);
}

/* It would read past the source. */
static void
test_sink_longer_than_the_put(void **state __rte_unused)
{
	union message message;
	struct slot *slot;
	uint64_t cookie;

	fill(raw.memory->addr, SLOT_SIZE, 1);
	slot = ask(O2_PUT, &cookie);
	assert_fails_it(slot, &message, put_ack(&message, cookie, BULK + 1));
	assert_filled(raw.memory->addr, SLOT_SIZE, 1);
}

static void
test_count_longer_than_the_get(void **state __rte_unused)
{
	union message message;
	struct slot *slot;
	uint64_t cookie;

	slot = ask(O2_GET, &cookie);
	assert_fails_it(slot, &message, done(&message, O2IB_GET_DONE, cookie, BULK + 1));
}

static void
test_sink_with_a_false_key(void **state __rte_unused)
{
	union message message;
	struct slot *slot;
	uint64_t cookie;
	uint32_t length;

	slot = ask(O2_PUT, &cookie);
	length = put_ack(&message, cookie, BULK);
	message.put_ack.sink.rkey ^= 0x5500;
	assert_fails_it(slot, &message, length);
}

static void
test_malformed_connection_requests(void **state __rte_unused)
{
	static const struct damage requests[] = {
		{"magic", NULL, FIELD(header.magic), 1},
		{"type", NULL, FIELD(header.type), O2IB_CONNACK},
		{"length", NULL, FIELD(header.length), 57},
		{"checksum", NULL, FIELD(header.checksum), 1},
		{"receiver", NULL, FIELD(header.ends.dst_nid), 0x9000000000000},
		{"depth", NULL, FIELD(connect.limits.depth), 0},
		{"fragments", NULL, FIELD(connect.limits.max_frags), 0},
		{"message size", NULL, FIELD(connect.limits.message_size), 4097},
	};
	union message message;

	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		uint32_t length = raw_connreq(&message);
		struct link *link;

		print_message("%s\n", requests[i].name);
		memcpy((char *)&message + requests[i].offset, &requests[i].value, requests[i].size);
		link = raw_dial(&message, length);
		NODES_WAIT(link->saw[FAB_EV_REJECTED] || link->saw[FAB_EV_ESTABLISHED]);
		assert_true(link->saw[FAB_EV_REJECTED]);
		link_close(link);
	}
	assert_false(link_is_broken(raw.link));
}

#define RAW_CASE(test) cmocka_unit_test_setup_teardown(test, set_up, raw_close)

int
test_bad_messages(void)
{
	const struct CMUnitTest bad_messages[] = {
		RAW_CASE(test_undamaged_messages_are_served),
		RAW_CASE(test_f29_damaged_field),
		RAW_CASE(test_f29_message_cut_short),
		RAW_CASE(test_answer_to_no_question),
		RAW_CASE(test_answer_of_the_wrong_kind),
		RAW_CASE(test_second_answer),
		RAW_CASE(test_sink_longer_than_the_put),
		RAW_CASE(test_count_longer_than_the_get),
		RAW_CASE(test_sink_with_a_false_key),
		RAW_CASE(test_malformed_connection_requests),
	};

	return cmocka_run_group_tests(bad_messages, NULL, NULL);
}
