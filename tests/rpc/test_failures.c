/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines, cancels, restarts, absent servers and overload. */
#include "o2_peer.h"
#include "pair.h"

static void
test_a_deadline_ends_that_call_alone(void **state __rte_unused)
{
	struct o2_call patient = call_to(HELD_SERVICE), hasty = call_to(HELD_SERVICE);

	submit(&pair.client, &patient);

	struct o2_rpc_request *first = next_request();
	uint64_t start = now_ms();

	hasty.timeout_ms = 30;
	submit(&pair.client, &hasty);

	struct o2_rpc_request *second = next_request();

	expect_done(&pair.client, &hasty, -ETIMEDOUT, O2_CALL_MAY_HAVE_RUN);
	assert_true(now_ms() - start >= 29);
	RUN_UNTIL(o2_rpc_caller_gone(second));
	assert_false(o2_rpc_caller_gone(first));
	assert_int_equal(o2_rpc_reply(pair.server.rq, second, 2, NULL, 0), 0);
	assert_int_equal(o2_rpc_reply(pair.server.rq, first, 1, NULL, 0), 0);
	expect_done(&pair.client, &patient, 1, O2_CALL_REPLIED);
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).abandoned, 1);
}

static void
test_a_reply_that_is_lost_is_sent_again(void **state __rte_unused)
{
	struct o2_call call = call_to(HELD_SERVICE);
	struct o2_peer_info client;

	/* The server cannot dial this client, so the reply has nowhere to go until it asks. */
	end_open(&pair.other, 2, "process=-1", NULL);
	submit(&pair.other, &call);

	struct o2_rpc_request *request = next_request();

	pair.other.paused = true;
	assert_int_equal(o2_peer_delete(pair.server.port, pair.other.nid), 0);
	RUN_UNTIL(o2_peer_get(pair.server.port, pair.other.nid, &client) != 0 || client.conns == 0);
	assert_int_equal(o2_rpc_reply(pair.server.rq, request, 5, NULL, 0), 0);
	RUN_UNTIL(o2_peer_get(pair.server.port, pair.other.nid, &client) == 0 &&
	          client.last_error == -EHOSTUNREACH);
	assert_contains(client.last_error_text, "cannot be dialled");
	pair.other.paused = false;
	expect_done(&pair.other, &call, 5, O2_CALL_REPLIED);
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).handled, 1);
}

static void
test_a_restarted_server_runs_no_call_of_its_last_life(void **state __rte_unused)
{
	struct o2_call old = call_to(HELD_SERVICE);

	submit(&pair.client, &old);
	next_request();
	end_close(&pair.server);
	server_open("", NULL);
	expect_done(&pair.client, &old, -ESTALE, O2_CALL_MAY_HAVE_RUN);
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).handled, 0);
	expect_echo(&pair.client);
}

static void
test_a_call_that_is_made_after_a_restart_succeeds(void **state __rte_unused)
{
	struct o2_peer_info server;

	expect_echo(&pair.client);
	end_close(&pair.server);
	RUN_UNTIL(o2_peer_get(pair.client.port, pair.server.nid, &server) != 0 ||
	          server.conns == 0);
	server_open("", NULL);
	expect_echo(&pair.client);
}

static void
test_a_restarted_client_gets_no_reply_of_its_last_life(void **state __rte_unused)
{
	struct o2_call old = call_to(HELD_SERVICE), new = old;
	struct o2_rpc_request *olds[2];

	submit(&pair.client, &old);
	olds[0] = next_request();
	submit(&pair.client, &new);
	olds[1] = next_request();
	o2_lnet_stop(o2_rpc_lnet(pair.client.rpc));
	expect_done(&pair.client, &old, -ESHUTDOWN, O2_CALL_MAY_HAVE_RUN);
	expect_done(&pair.client, &new, -ESHUTDOWN, O2_CALL_MAY_HAVE_RUN);
	submit(&pair.client, &new);
	expect_done(&pair.client, &new, -ESHUTDOWN, O2_CALL_NOT_RUN);
	end_close(&pair.client);
	end_open(&pair.client, 2, "", NULL);

	/* The new call has the slot and the sequence number that the old one had. */
	submit(&pair.client, &new);

	struct o2_rpc_request *request = next_request();

	assert_int_equal(o2_rpc_reply(pair.server.rq, olds[0], 1, NULL, 0), 0);
	RUN_UNTIL(o2_rpc_caller_gone(olds[1]));
	assert_false(o2_rpc_caller_gone(request));
	assert_int_equal(o2_rpc_reply(pair.server.rq, request, 2, NULL, 0), 0);
	expect_done(&pair.client, &new, 2, O2_CALL_REPLIED);
}

static void
test_a_silent_client_is_forgotten(void **state __rte_unused)
{
	server_open("", &(struct o2_rpc_conf){.client_timeout_ms = 200});
	end_open(&pair.client, 2, "", NULL);

	struct o2_call call = call_to(HELD_SERVICE);

	submit(&pair.client, &call);

	struct o2_rpc_request *request = next_request();

	pair.client.paused = true;
	RUN_UNTIL(o2_rpc_caller_gone(request));
	pair.client.paused = false;
	expect_done(&pair.client, &call, -ESTALE, O2_CALL_MAY_HAVE_RUN);
}

static void
test_a_server_that_will_not_serve_is_named_or_awaited(void **state __rte_unused)
{
	server_open("", &(struct o2_rpc_conf){.max_clients = 1, .client_timeout_ms = 600000});
	end_open(&pair.client, 2, "", NULL);
	end_open(&pair.other, 3, "", NULL);
	expect_echo(&pair.other);

	struct o2_call full = call_to(ECHO_SERVICE), absent = full, patient = full;

	absent.nid += 6;
	patient.flags = O2_CALL_WAIT;
	submit(&pair.client, &full);
	submit(&pair.client, &patient);
	submit(&pair.other, &absent);
	expect_done(&pair.client, &full, -EUSERS, O2_CALL_NOT_RUN);
	expect_done(&pair.other, &absent, -EHOSTUNREACH, O2_CALL_NOT_RUN);
	end_close(&pair.server);
	server_open("", NULL);
	expect_done(&pair.client, &patient, 0, O2_CALL_REPLIED);
}

/* One client makes calls that the server holds, until it is turned away. Another must get in. */
static void
expect_fair_share(uint32_t request_length, unsigned int expected_share)
{
	static uint8_t data[200000];
	struct o2_call calls[40];
	struct o2_rpc_request *held[RTE_DIM(calls)];

	end_open(&pair.client, 2, "", NULL);
	end_open(&pair.other, 3, "", NULL);
	for (unsigned int i = 0; i < RTE_DIM(calls); i++) {
		calls[i] = call_to(HELD_SERVICE);
		calls[i].request = data;
		calls[i].request_length = request_length;
		submit(&pair.client, &calls[i]);
	}
	RUN_UNTIL(stats_of(&pair.server, HELD_SERVICE).deferred >= RTE_DIM(calls));
	expect_echo(&pair.other);
	assert_int_equal(o2_rpc_requests(pair.server.rq, held, RTE_DIM(held)), expected_share);
	for (unsigned int i = 0; i < RTE_DIM(calls); i++)
		o2_rpc_reply(pair.server.rq, i < expected_share ? held[i] : next_request(), 0, NULL,
		             0);
	for (unsigned int i = 0; i < RTE_DIM(calls); i++)
		assert_int_equal(next_done(&pair.client)->status, 0);
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).handled, RTE_DIM(calls));
}

static void
test_a_greedy_client_gets_half_of_the_requests(void **state __rte_unused)
{
	server_open("", &(struct o2_rpc_conf){.max_requests = 16});
	expect_fair_share(0, 8);
}

static void
test_a_greedy_client_gets_half_of_the_memory(void **state __rte_unused)
{
	server_open("", &(struct o2_rpc_conf){.memory_mb = 1});
	expect_fair_share(200000, 3);
}

static void
test_replies_kept_for_a_dead_client_keep_no_newcomer_out(void **state __rte_unused)
{
	static uint8_t reply[O2_RPC_MESSAGE_MAX];
	struct o2_call calls[4];
	struct o2_rpc_request *requests[RTE_DIM(calls)];

	server_open("", &(struct o2_rpc_conf){.memory_mb = 1});
	end_open(&pair.client, 2, "", NULL);
	end_open(&pair.other, 3, "", NULL);
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		calls[i] = call_to(HELD_SERVICE);
		submit(&pair.client, &calls[i]);
		requests[i] = next_request();
	}
	pair.client.paused = true;
	for (size_t i = 0; i < RTE_DIM(calls); i++)
		assert_int_equal(o2_rpc_reply(pair.server.rq, requests[i], 0, reply, sizeof(reply)),
		                 0);

	struct o2_call newcomer = call_to(ECHO_SERVICE);

	/* The server would forget the dead client, and so make room, only after 50 s. */
	newcomer.timeout_ms = 30000;
	submit(&pair.other, &newcomer);
	expect_done(&pair.other, &newcomer, 0, O2_CALL_REPLIED);
	assert_int_equal(stats_of(&pair.server, ECHO_SERVICE).deferred, 0);
	end_close(&pair.client);
}

#define SLOW_CALLBACK_MS 300

static struct o2_call late_call;
static uint64_t late_call_made_ms;

static void
work_and_call(struct o2_rpc_queue *rq, struct o2_call *call __rte_unused)
{
	for (uint64_t until = now_ms() + SLOW_CALLBACK_MS; now_ms() < until;)
		continue;
	late_call = call_to(HELD_SERVICE);
	late_call.timeout_ms = SLOW_CALLBACK_MS / 2;
	late_call_made_ms = now_ms();
	assert_int_equal(o2_rpc_call_burst(rq, (struct o2_call *[]){&late_call}, 1), 1);
}

static void
test_a_deadline_counts_from_the_call_even_in_a_slow_callback(void **state __rte_unused)
{
	struct o2_call first = call_to(ECHO_SERVICE);

	first.done = work_and_call;
	submit(&pair.client, &first);
	expect_done(&pair.client, &late_call, -ETIMEDOUT, O2_CALL_MAY_HAVE_RUN);
	assert_true(now_ms() - late_call_made_ms >= late_call.timeout_ms - 5);
}

static void
test_a_call_that_could_never_leave_fails_at_once(void **state __rte_unused)
{
	static uint8_t request[100000];

	server_open("", NULL);
	end_open(&pair.client, 2, "bounce_mb=0 process=3 routes=o2ib7:192.0.2.1@o2ib", NULL);

	struct o2_call too_long = call_to(ECHO_SERVICE), routed = call_to(ECHO_SERVICE);

	too_long.request = request;
	too_long.request_length = sizeof(request);
	submit(&pair.client, &too_long);
	expect_done(&pair.client, &too_long, -ENOBUFS, O2_CALL_NOT_RUN);
	assert_int_equal(o2_nid_parse("198.51.100.1@o2ib7", &routed.nid, NULL), 0);
	submit(&pair.client, &routed);
	expect_done(&pair.client, &routed, -ENETUNREACH, O2_CALL_NOT_RUN);
	expect_echo(&pair.client);
}

int
test_failures(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_a_deadline_ends_that_call_alone),
		PAIR_TEST(test_a_reply_that_is_lost_is_sent_again),
		PAIR_TEST(test_a_restarted_server_runs_no_call_of_its_last_life),
		PAIR_TEST(test_a_call_that_is_made_after_a_restart_succeeds),
		PAIR_TEST(test_a_restarted_client_gets_no_reply_of_its_last_life),
		OWN_PAIR_TEST(test_a_silent_client_is_forgotten),
		OWN_PAIR_TEST(test_a_server_that_will_not_serve_is_named_or_awaited),
		OWN_PAIR_TEST(test_a_greedy_client_gets_half_of_the_requests),
		OWN_PAIR_TEST(test_a_greedy_client_gets_half_of_the_memory),
		OWN_PAIR_TEST(test_replies_kept_for_a_dead_client_keep_no_newcomer_out),
		PAIR_TEST(test_a_deadline_counts_from_the_call_even_in_a_slow_callback),
		OWN_PAIR_TEST(test_a_call_that_could_never_leave_fails_at_once),
	};

	return cmocka_run_group_tests_name("failures", tests, NULL, NULL);
}
