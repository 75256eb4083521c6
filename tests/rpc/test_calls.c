/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests and replies: their sizes, the two ways to collect them, mistakes, and figures. */
#include "o2_tx.h"
#include "pair.h"

static void
test_requests_and_replies_of_every_size(void **state __rte_unused)
{
	static const uint32_t sizes[] = {
		0, 1, 32, 48, 49, 128, 129, 3976, 3977, 8192, 8193, 70001, O2_RPC_MESSAGE_MAX};
	static uint8_t request[O2_RPC_MESSAGE_MAX], reply[O2_RPC_MESSAGE_MAX];
	struct o2_call call = call_to(ECHO_SERVICE);

	call.request = request;
	call.reply = reply;
	call.reply_size = sizeof(reply);
	for (unsigned int i = 0; i < RTE_DIM(sizes); i++) {
		call.op = i;
		call.request_length = sizes[i];
		pattern_fill(request, sizes[i], i);
		submit(&pair.client, &call);
		expect_done(&pair.client, &call, i, O2_CALL_REPLIED);
		assert_int_equal(call.reply_length, sizes[i]);
		assert_true(pattern_holds(reply, sizes[i], i));
	}
}

static void
test_a_reply_that_is_too_long_is_reported(void **state __rte_unused)
{
	char reply[8] = "........";
	struct o2_call call = call_to(ECHO_SERVICE);

	call.request = "abcdefgh";
	call.request_length = 8;
	call.reply = reply;
	call.reply_size = 3;
	submit(&pair.client, &call);
	expect_done(&pair.client, &call, -EMSGSIZE, O2_CALL_REPLIED);
	assert_int_equal(call.reply_length, 8);
	assert_memory_equal(reply, "abc.....", 8);

	call.service = HELD_SERVICE;
	submit(&pair.client, &call);
	assert_int_equal(
		o2_rpc_reply(pair.server.rq, next_request(), 0, "", O2_RPC_MESSAGE_MAX + 1), 0);
	expect_done(&pair.client, &call, -EMSGSIZE, O2_CALL_REPLIED);
	assert_int_equal(call.reply_length, 0);
}

static void
count_reply(struct o2_rpc_queue *rq, struct o2_call *call)
{
	assert_int_equal(call->status, call->op);
	assert_int_equal(o2_rpc_call_wait(rq, call), -EDEADLK);
	++*(unsigned int *)call->user;
}

static void
test_a_burst_beyond_the_slots_waits_its_turn(void **state __rte_unused)
{
	static struct o2_call calls[3000], *burst[RTE_DIM(calls)];
	unsigned int replies = 0;

	for (unsigned int i = 0; i < RTE_DIM(calls); i++) {
		calls[i] = call_to(ECHO_SERVICE);
		calls[i].op = i;
		calls[i].done = count_reply;
		calls[i].user = &replies;
		burst[i] = &calls[i];
	}
	assert_int_equal(o2_rpc_call_burst(pair.client.rq, burst, RTE_DIM(burst)), RTE_DIM(burst));
	RUN_UNTIL(replies == RTE_DIM(calls));

	struct o2_rpc_stats client = stats_of(&pair.client, ECHO_SERVICE);
	struct o2_rpc_stats server = stats_of(&pair.server, ECHO_SERVICE);

	assert_true(client.calls == 3000 && client.completed == 3000 && client.failed == 0);
	assert_true(server.handled == 3000 && server.replied == 3000 && server.calls == 0);
	assert_in_range(client.call_latency.samples, 1024, 1100);
	assert_in_range(client.call_latency.p50, 1, client.call_latency.p99);
	assert_in_range(client.call_latency.p999, client.call_latency.p99, client.call_latency.max);
}

static void
test_calls_beyond_the_waiting_limit_are_refused(void **state __rte_unused)
{
	struct o2_call *calls = calloc(O2_RPC_WAITING_MAX + 1, sizeof(*calls)), *call = calls;

	for (; call < calls + O2_RPC_WAITING_MAX; call++) {
		*call = call_to(ECHO_SERVICE);
		submit(&pair.client, call);
	}
	*call = call_to(ECHO_SERVICE);
	assert_int_equal(o2_rpc_call_burst(pair.client.rq, &call, 1), 0);
	for (unsigned int i = 0; i < O2_RPC_WAITING_MAX; i++)
		assert_int_equal(o2_rpc_cancel(pair.client.rq, &calls[i]), 0);
	for (unsigned int i = 0; i < O2_RPC_WAITING_MAX; i++)
		expect_done(&pair.client, &calls[i], -ECANCELED, O2_CALL_NOT_RUN);
	free(calls);
	expect_echo(&pair.client);
}

static void
test_replies_may_come_later_and_in_any_order(void **state __rte_unused)
{
	struct o2_call calls[2] = {call_to(HELD_SERVICE), call_to(HELD_SERVICE)};
	struct o2_rpc_request *requests[2];

	for (unsigned int i = 0; i < 2; i++) {
		calls[i].request = i == 0 ? "first" : "other";
		calls[i].request_length = 5;
		submit(&pair.client, &calls[i]);
		requests[i] = next_request();
	}
	for (uint64_t until = now_ms() + 60; now_ms() < until;)
		expect_echo(&pair.client);
	assert_memory_equal(requests[0]->data, "first", 5);
	assert_true(requests[0]->nid == pair.client.nid &&
	            requests[0]->client == requests[1]->client);
	assert_int_equal(o2_rpc_reply(pair.server.rq, requests[1], INT32_MIN, NULL, 0), 0);
	assert_int_equal(o2_rpc_reply(pair.server.rq, requests[1], 0, NULL, 0), -EALREADY);
	expect_done(&pair.client, &calls[1], INT32_MIN, O2_CALL_REPLIED);
	assert_int_equal(o2_rpc_reply(NULL, requests[0], -ENOENT, NULL, 0), 0);
	expect_done(&pair.client, &calls[0], -ENOENT, O2_CALL_REPLIED);

	struct o2_rpc_stats stats = stats_of(&pair.server, HELD_SERVICE);

	assert_int_equal(stats.handled, 2);
	assert_true(stats.handler_latency.p50 > 45000000 && stats.handler_latency.mean > 45000000);
}

static void
expect_refusal(struct o2_call call, int status)
{
	submit(&pair.client, &call);
	expect_done(&pair.client, &call, status, O2_CALL_NOT_RUN);
}

static void
test_bad_calls_complete_with_the_cause(void **state __rte_unused)
{
	const o2_nid_t nid = pair.server.nid;
	struct iovec iov = {&iov, 8};

	expect_refusal(call_to(O2_RPC_SERVICES), -EINVAL);
	expect_refusal(call_to(OWN_SERVICE), -ENOSYS);
	expect_refusal((struct o2_call){0}, -EINVAL);
	expect_refusal((struct o2_call){.nid = nid + (UINT64_C(1) << 32)}, -ENETUNREACH);
	expect_refusal((struct o2_call){.nid = nid, .flags = 0x80}, -EINVAL);
	expect_refusal((struct o2_call){.nid = nid, .request_length = 1}, -EINVAL);
	expect_refusal((struct o2_call){.nid = nid, .reply_size = 1}, -EINVAL);
	expect_refusal((struct o2_call){.nid = nid, .request = "", .request_length = O2_MTU + 1},
	               -EMSGSIZE);
	expect_refusal(
		(struct o2_call){
			.nid = nid, .flags = O2_CALL_SINK, .request = "", .request_length = O2_MTU},
		-EMSGSIZE);
	expect_refusal(
		(struct o2_call){.nid = nid, .flags = O2_CALL_SINK, .bulk = {&iov, 9, NULL, 1}},
		-EINVAL);
	expect_echo(&pair.client);
}

static void
test_a_call_in_flight_cannot_be_made_again(void **state __rte_unused)
{
	struct o2_call call = call_to(ECHO_SERVICE), *twice[] = {&call, &call};

	assert_int_equal(o2_rpc_call_burst(pair.client.rq, twice, 2), 1);
	expect_done(&pair.client, &call, 0, O2_CALL_REPLIED);
	assert_int_equal(o2_rpc_cancel(pair.client.rq, &call), -ENOENT);
	assert_int_equal(stats_of(&pair.server, ECHO_SERVICE).handled, 1);
}

static void
test_bad_set_up_names_the_cause(void **state __rte_unused)
{
	struct o2_lnet *lnet = o2_rpc_lnet(pair.server.rpc);
	struct o2_rpc_service service = {0};
	struct o2_rpc_stats stats;
	struct o2_error error;
	struct o2_rpc *rpc;

	assert_int_equal(o2_rpc_open("nonsense", NULL, NULL, &rpc, &error), -EINVAL);
	assert_contains(error.text, "nonsense");
	assert_int_equal(o2_rpc_create(lnet, NULL, &rpc, &error), -EEXIST);
	assert_int_equal(o2_rpc_create(lnet, &(struct o2_rpc_conf){.slots = 1025}, &rpc, &error),
	                 -EINVAL);
	assert_contains(error.text, "at most 1024");
	assert_int_equal(o2_rpc_serve(pair.server.rpc, ECHO_SERVICE, &service, &error), -EEXIST);
	assert_int_equal(o2_rpc_serve(pair.server.rpc, O2_RPC_SERVICES, &service, &error), -EINVAL);
	service.name = "a name that has thirty-two bytes";
	assert_int_equal(o2_rpc_serve(pair.server.rpc, OWN_SERVICE, &service, &error), -EINVAL);
	assert_int_equal(o2_rpc_stats(pair.server.rpc, O2_RPC_SERVICES, &stats), -EINVAL);
	expect_echo(&pair.client);
}

static void
test_a_node_can_call_itself(void **state __rte_unused)
{
	struct o2_call call = call_to(ECHO_SERVICE);

	call.op = 7;
	assert_int_equal(o2_rpc_call_wait(pair.server.rq, &call), 7);
}

int
test_calls(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_requests_and_replies_of_every_size),
		PAIR_TEST(test_a_reply_that_is_too_long_is_reported),
		PAIR_TEST(test_a_burst_beyond_the_slots_waits_its_turn),
		PAIR_TEST(test_calls_beyond_the_waiting_limit_are_refused),
		PAIR_TEST(test_replies_may_come_later_and_in_any_order),
		PAIR_TEST(test_bad_calls_complete_with_the_cause),
		PAIR_TEST(test_a_call_in_flight_cannot_be_made_again),
		PAIR_TEST(test_bad_set_up_names_the_cause),
		PAIR_TEST(test_a_node_can_call_itself),
	};

	return cmocka_run_group_tests_name("calls", tests, NULL, NULL);
}
