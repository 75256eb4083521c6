/* SPDX-License-Identifier: BSD-3-Clause */
/* An o2pmd node takes the place of one of two recorded kernels, and must say what that one said. */
#include "common/recording.h"
#include "rig.h"

#define LNET_HEADER_AT 48
#define PAYLOAD_AT 120

static struct said {
	struct lnet_fields header;
	union {
		uint8_t data[O2_INLINE_MAX];
		struct st_message rpc;
	};
} script[64];
static const struct said *script_end;
static struct node *node, *console;

static int
read_script(void **state)
{
	struct recording *recording = recording_open(RECORDING_OF_KERNELS);
	struct said *said = script;
	static struct recorded recorded;

	while (recording_next(recording, &recorded)) {
		if (recorded.length < PAYLOAD_AT || recorded.data[6] != O2IB_IMMEDIATE)
			continue;
		assert_true(said < script + RTE_DIM(script));
		lnet_decode((const void *)(recorded.data + LNET_HEADER_AT), &said->header);
		memcpy(said++->data, recorded.data + PAYLOAD_AT, recorded.length - PAYLOAD_AT);
	}
	recording_close(recording);
	script_end = said;
	return rig_start(state);
}

static const struct said *
find_put(o2_nid_t from, unsigned int portal, uint64_t bits)
{
	for (const struct said *said = script; said < script_end; said++)
		if (said->header.type == LNET_PUT && said->header.src_nid == from &&
		    said->header.portal == portal && said->header.match_bits == bits)
			return said;
	fail_msg("the recording has no such PUT");
	return script;
}

static const struct said *
find_data(o2_nid_t from, uint32_t length)
{
	for (const struct said *said = script; said < script_end; said++)
		if (said->header.type == LNET_REPLY && said->header.src_nid == from &&
		    said->header.length == length)
			return said;
	fail_msg("the recording has no such REPLY");
	return script;
}

static void
test_kernel_ping_data(void **state __rte_unused)
{
	struct o2_ping_info info;

	assert_int_equal(o2_ping_decode(find_data(NID(1), 48)->data, 48, &info, NULL), 0);
	assert_int_equal(info.features, LNET_PING_NI_STATUS | O2_PING_NOT_ROUTER |
	                                        O2_PING_MULTI_RAIL | O2_PING_DISCOVERY);
	assert_int_equal(info.sequence, 2);
	assert_int_equal(info.count, 1);
	assert_int_equal(info.nis[0].nid, NID(1));
	assert_true(info.nis[0].up);
}

/* The node is a client too: it sends one BRW write, whose data the console fetches. */
static void
serve_the_nodes_write(void)
{
	const struct st_message *recorded = &find_put(NID(1), ST_TEST_PORTAL, ST_BRW)->rpc;
	struct st_message request = await_request(console, ST_BRW);
	uint64_t reply_id = request.request.reply_id;
	uint8_t data[1024];
	struct o2_tx get = {
		.nid = node->nid,
		.op = O2_GET,
		.portal = ST_REPLY_PORTAL,
		.match_bits = request.request.bulk_id,
		.buf = data,
		.length = sizeof(data),
	};

	assert_int_equal(transfer(console, get).actual, sizeof(data));
	assert_memory_equal(data, find_data(NID(1), sizeof(data))->data, sizeof(data));
	request.request.reply_id = recorded->request.reply_id;
	request.request.bulk_id = recorded->request.bulk_id;
	assert_memory_equal(&request, recorded, sizeof(request));
	send_reply(console, node->nid, reply_id,
	           &find_put(NID(2), ST_REPLY_PORTAL, recorded->request.reply_id)->rpc);
}

static void
replay(enum st_service service, const struct st_message *message)
{
	const struct st_request *request = &message->request;
	const struct said *expected = find_put(NID(1), ST_REPLY_PORTAL, request->reply_id);
	static uint64_t bulk[1024];
	struct st_message reply;

	send_request(console, node->nid, service, message);
	if (service == ST_BRW || (service == ST_TEST && request->test.is_client)) {
		uint32_t length = service == ST_BRW ? sizeof(bulk) : sizeof(struct st_destination);
		struct o2_rx rx =
			await_mail(console, ST_REPLY_PORTAL, &(uint64_t){request->bulk_id});

		st_fill(bulk, sizeof(bulk), ST_PATTERN);
		if (service == ST_TEST)
			memcpy(bulk, find_data(NID(2), length)->data, length);
		assert_int_equal(accept_mail(console, &rx, bulk, length), length);
	}
	reply = await_reply(console, request->reply_id);
	if (service == ST_QUERY_STAT) {
		/* Of its counters, those of the RPC layer and the errors do not depend on timing.
		 */
		reply.reply.stat.session_ms = expected->rpc.reply.stat.session_ms;
		assert_memory_equal(&reply, &expected->rpc,
		                    offsetof(struct st_message, reply.stat.rpcs_received));
		assert_int_equal(reply.reply.stat.bulk_in, expected->rpc.reply.stat.bulk_in);
		assert_int_equal(reply.reply.stat.bulk_out, expected->rpc.reply.stat.bulk_out);
	} else {
		assert_memory_equal(&reply, &expected->rpc, sizeof(reply));
	}
	if (service == ST_BATCH && request->batch.op == ST_BATCH_RUN)
		serve_the_nodes_write();
}

static void
test_kernel_console_session(void **state __rte_unused)
{
	unsigned int requests = 0;

	node = open_selftest(1, "", NULL);
	console = open_scripted(2, "peer_credits=8 packing=off");
	for (const struct said *said = script; said < script_end; said++) {
		if (said->header.type != LNET_PUT || said->header.src_nid != NID(2) ||
		    (int)said->header.portal != st_portal_of(said->header.match_bits))
			continue;
		replay(said->header.match_bits, &said->rpc);
		requests++;
	}
	assert_int_equal(requests, 14);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_kernel_ping_data),
		RIG_TEST(test_kernel_console_session),
	};

	return cmocka_run_group_tests(tests, read_script, NULL);
}
