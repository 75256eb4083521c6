/* SPDX-License-Identifier: BSD-3-Clause */
/* The load client, against o2pmd nodes and against a scripted kernel. */
#include <byteswap.h>

#include "rig.h"

static struct node *client, *target;
static struct o2_load *load;
static const struct o2_load_status *status;
static struct st_sid sid; /* of the scripted target's session */
static uint64_t samples, slowest;
static uint64_t bulk[1024];

static void
take_sample(void *arg __rte_unused, int result __rte_unused, uint64_t nanoseconds)
{
	samples++;
	slowest = RTE_MAX(slowest, nanoseconds);
}

/* The target's home is not the queue that the load runs on. */
static void
start_load(struct o2_load_conf conf)
{
	conf.target = NID(3);
	conf.sample = take_sample;
	samples = slowest = 0;
	assert_int_equal(o2_load_start(client->selftest, client->lq, &conf, &load, NULL), 0);
	status = o2_load_status(load);
}

static void
expect_end(int code, const char *words)
{
	RUN_UNTIL(status->state == O2_LOAD_DONE);
	if (status->error.code != code || strstr(status->error.text, words) == NULL)
		fail_msg("the load ended with %d, \"%s\"", status->error.code, status->error.text);
	assert_int_equal(status->sent, status->completed + status->failed);
	assert_int_equal(status->sent, samples);
}

static void
open_pair(bool scripted)
{
	client = open_selftest(1, "queues=2", NULL);
	target = scripted ? open_scripted(3, "") : open_selftest(3, "", NULL);
}

static struct st_message
make_reply(enum st_service service, struct st_reply body)
{
	struct st_message reply;

	st_message_init(&reply, service, ST_REPLY, ST_BULK_LEN);
	reply.reply = body;
	return reply;
}

static void
reply_to(const struct st_message *request, enum st_service service, struct st_reply body)
{
	struct st_message reply = make_reply(service, body);

	send_reply(target, client->nid, request->request.reply_id, &reply);
}

static struct st_message
answer(enum st_service service, struct st_reply body)
{
	struct st_message request = await_request(target, service);

	reply_to(&request, service, body);
	return request;
}

static void
script_opening(enum st_service service, uint32_t timeout)
{
	struct st_message request;

	answer(ST_DEBUG, (struct st_reply){.status = ESRCH, .sid = ST_NO_SID});
	request = await_request(target, ST_MAKE_SESSION);
	assert_int_equal(request.request.make.force, 0);
	sid = request.request.sid;
	assert_int_equal(sid.console, client->nid);
	reply_to(&request, ST_MAKE_SESSION, (struct st_reply){.make = {sid, timeout, ""}});
	/* No test request may come before this is answered: a kernel has no buffers for it. */
	request = await_request(target, ST_TEST);
	assert_int_equal(target->mail_count, 0);
	assert_true(st_sid_equal(request.request.test.sid, sid));
	assert_int_equal(request.request.test.service, service);
	assert_int_equal(request.request.test.is_client, 0);
	reply_to(&request, ST_TEST, (struct st_reply){.sid = sid});
}

static void
script_closing(void)
{
	struct st_message request = answer(ST_REMOVE_SESSION, (struct st_reply){.sid = ST_NO_SID});

	assert_true(st_sid_equal(request.request.sid, sid));
}

static struct st_reply
pong(const struct st_message *request)
{
	return (struct st_reply){.ping = {ST_PING_MAGIC, request->request.ping.sequence}};
}

static int
put_bulk(struct node *from, const struct st_message *request, uint32_t length)
{
	struct o2_tx put = {
		.nid = client->nid,
		.portal = ST_REPLY_PORTAL,
		.match_bits = request->request.bulk_id,
		.buf = bulk,
		.length = length,
		.flags = O2_TX_ACK,
	};

	return transfer(from, put).status;
}

static void
test_every_operation_and_size(void **state __rte_unused)
{
	const uint32_t sizes[] = {8, 1024, 4096, 65536, O2_MTU};
	struct o2_selftest_stats stats;
	uint64_t bytes = 0;

	client = open_selftest(1, "queues=4 conns_per_peer=4", NULL);
	target = open_selftest(3, "queues=4 conns_per_peer=4 peer_credits=8", NULL);
	for (int op = O2_LOAD_PING; op <= O2_LOAD_WRITE; op++) {
		for (size_t i = 0; i < RTE_DIM(sizes); i++) {
			/* More at once than there are credits, or sinks of the larger sizes. */
			start_load((struct o2_load_conf){
				.op = op, .size = sizes[i], .count = 100, .concurrency = 80});
			expect_end(0, "");
			assert_int_equal(status->completed, 100);
			assert_in_range(slowest, 1, status->nanoseconds);
			o2_load_free(load);
			bytes += op != O2_LOAD_PING ? 100 * sizes[i] : 0;
		}
	}
	o2_selftest_stats(target->selftest, &stats);
	assert_int_equal(stats.served, 3 * RTE_DIM(sizes) * 100);
	assert_int_equal(stats.served_bytes, bytes);
	assert_int_equal(stats.errors, 0);
	/* No session is left to expire. */
	assert_int_equal(o2_lnet_timeout(target->lq), -1);
}

static void
test_duration_and_pace(void **state __rte_unused)
{
	open_pair(false);
	start_load((struct o2_load_conf){.duration_ms = 50});
	expect_end(0, "");
	assert_true(status->completed >= 8 && status->nanoseconds >= 50000000);
	start_load((struct o2_load_conf){.count = 11, .interval_ns = 5000000});
	expect_end(0, "");
	assert_true(status->completed == 11 && status->nanoseconds >= 50000000);
}

static void
test_loads_share_a_session(void **state __rte_unused)
{
	struct node *other = open_selftest(2, "", NULL);
	struct o2_load_conf conf = {.target = NID(3), .count = 10};
	struct o2_load *brief;

	open_pair(false);
	start_load((struct o2_load_conf){.duration_ms = 60000, .interval_ns = 1000000});
	RUN_UNTIL(status->state == O2_LOAD_RUNNING);
	assert_int_equal(o2_load_start(other->selftest, other->lq, &conf, &brief, NULL), 0);
	RUN_UNTIL(o2_load_status(brief)->state == O2_LOAD_DONE);
	assert_int_equal(o2_load_status(brief)->completed, 10);
	assert_int_not_equal(o2_lnet_timeout(target->lq), -1);
	o2_load_stop(load);
	expect_end(0, "");
	RUN_UNTIL(o2_lnet_timeout(target->lq) == -1);
}

static void
test_bad_loads_are_refused(void **state __rte_unused)
{
	const struct o2_load_conf bad[] = {
		{.target = NID(3), .op = O2_LOAD_READ, .size = 0},
		{.target = NID(3), .op = O2_LOAD_READ, .size = 1001},
		{.target = NID(3), .op = O2_LOAD_WRITE, .size = O2_MTU + 8},
		{.target = NID(3), .op = 3},
		{.target = NID(3), .check = 3},
		{.target = NID(3), .concurrency = 1025},
		{.target = NID(3), .duration_ms = UINT64_MAX},
	};
	struct o2_load_conf remote = {.target = NID_ON(1, 3)};
	struct o2_selftest *second;

	client = open_selftest(1, "", NULL);
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_int_equal(o2_load_start(client->selftest, client->lq, &bad[i], &load, NULL),
		                 -EINVAL);
	assert_int_equal(o2_load_start(client->selftest, client->lq, &remote, &load, NULL),
	                 -ENETUNREACH);
	assert_int_equal(o2_selftest_create(client->lnet, NULL, &second, NULL), -EEXIST);
}

static void
test_absent_and_silent_targets(void **state __rte_unused)
{
	struct o2_tx hello = {.nid = NID(3), .portal = 1};

	client = open_selftest(1, "", NULL);
	start_load((struct o2_load_conf){0});
	expect_end(-EHOSTUNREACH, "cannot reach 192.0.2.3@o2ib");
	target = open_scripted(3, "");
	RUN_UNTIL(transfer(client, hello).status == 0);
	start_load((struct o2_load_conf){.patience_ms = 500});
	expect_end(-ENOPROTOOPT, "modprobe lnet_selftest");
	/* The greeting and the probe, and nothing that would pile up on a lazy portal. */
	assert_int_equal(target->mail_count, 2);
	start_load((struct o2_load_conf){0});
	o2_load_stop(load);
	assert_int_equal(status->state, O2_LOAD_DONE);
}

static void
test_foreign_session_is_left_alone(void **state __rte_unused)
{
	struct st_reply busy = {.status = EBUSY, .make = {{NID(7), 1}, 100, ""}};

	open_pair(true);
	/* It has no end, and holds an escape character. */
	memset(busy.make.name, 'x', ST_NAME_SIZE);
	busy.make.name[1] = '\033';
	start_load((struct o2_load_conf){0});
	answer(ST_DEBUG, (struct st_reply){.sid = busy.sid});
	assert_int_equal(answer(ST_MAKE_SESSION, busy).request.make.force, 0);
	expect_end(-EBUSY, "\"x?xxxxxxxxxxxxxxxxxxxxxxxxxxxxx\" of 192.0.2.7@o2ib");
	run_for(5);
	assert_int_equal(target->mail_count, 0);
}

static void
test_stop_drains_and_then_removes_the_session(void **state __rte_unused)
{
	struct st_message requests[2];
	uint64_t drained = 0;

	open_pair(true);
	start_load((struct o2_load_conf){.concurrency = 2});
	script_opening(ST_PING, 100);
	for (int i = 0; i < 2; i++)
		requests[i] = await_request(target, ST_PING);
	o2_load_stop(load);
	for (int i = 0; i < 2; i++) {
		run_for(5);
		assert_int_equal(status->state, O2_LOAD_RUNNING);
		drained = now_ms();
		reply_to(&requests[i], ST_PING, pong(&requests[i]));
	}
	script_closing();
	/* A kernel logs an error if the session goes before it has put its last RPC away. */
	assert_true(now_ms() - drained >= 45);
	expect_end(0, "");
	assert_int_equal(status->completed, 2);
}

static void
test_stop_while_opening_removes_the_session(void **state __rte_unused)
{
	struct st_message request;

	open_pair(true);
	start_load((struct o2_load_conf){0});
	answer(ST_DEBUG, (struct st_reply){.status = ESRCH, .sid = ST_NO_SID});
	request = await_request(target, ST_MAKE_SESSION);
	sid = request.request.sid;
	o2_load_stop(load);
	reply_to(&request, ST_MAKE_SESSION, (struct st_reply){.sid = sid});
	script_closing();
	expect_end(0, "");
	assert_int_equal(status->sent, 0);
}

static void
test_drain_is_bounded(void **state __rte_unused)
{
	open_pair(true);
	start_load((struct o2_load_conf){.concurrency = 3, .patience_ms = 1000});
	script_opening(ST_PING, 100);
	await_request(target, ST_PING);
	o2_load_stop(load);
	script_closing();
	expect_end(-ETIMEDOUT, "left 3 selftest RPCs unanswered");
	assert_int_equal(status->failed, 3);
}

static void
test_session_is_kept_alive_until_it_is_lost(void **state __rte_unused)
{
	open_pair(true);
	start_load((struct o2_load_conf){.concurrency = 1, .duration_ms = 60000});
	script_opening(ST_PING, 1);
	answer(ST_DEBUG, (struct st_reply){.sid = sid});
	answer(ST_DEBUG, (struct st_reply){.status = ESRCH, .sid = ST_NO_SID});
	expect_end(-ESRCH, "lost our selftest session");
}

static void
test_read_data_is_checked_whichever_comes_first(void **state __rte_unused)
{
	struct node *stranger = open_scripted(4, "");
	struct st_message request;

	open_pair(true);
	start_load((struct o2_load_conf){
		.op = O2_LOAD_READ, .size = sizeof(bulk), .count = 4, .concurrency = 1});
	script_opening(ST_BRW, 100);
	st_fill(bulk, sizeof(bulk), bswap_64(ST_PATTERN));
	request = answer(ST_BRW, (struct st_reply){0});
	assert_int_equal(put_bulk(stranger, &request, sizeof(bulk)), -ENODATA);
	assert_int_equal(status->completed, 0);
	assert_int_equal(put_bulk(target, &request, sizeof(bulk)), 0);
	RUN_UNTIL(status->completed == 1);
	assert_int_equal(put_bulk(target, &request, sizeof(bulk)), -ENODATA);

	request = answer(ST_BRW, (struct st_reply){0});
	put_bulk(target, &request, sizeof(bulk) - 8);
	request = await_request(target, ST_BRW);
	bulk[500]++;
	put_bulk(target, &request, sizeof(bulk));
	reply_to(&request, ST_BRW, (struct st_reply){0});
	answer(ST_BRW, (struct st_reply){.status = ENOMEM});
	script_closing();
	expect_end(-EBADMSG, "arrived damaged");
	assert_int_equal(status->corrupt, 2);
	assert_int_equal(status->failed, 3);
}

static void
test_odd_replies_to_pings(void **state __rte_unused)
{
	static const uint8_t words[] = {0, 4, 8, 20, 24, 28, 32};
	struct node *rail = open_scripted(4, "");
	struct st_message request, reply;

	open_pair(true);
	start_load((struct o2_load_conf){.concurrency = 1});
	script_opening(ST_PING, 100);
	/* A kernel of the other byte order also reverses the id. */
	request = await_request(target, ST_PING);
	reply = make_reply(ST_PING, pong(&request));
	for (size_t i = 0; i < RTE_DIM(words); i++)
		swap_at(&reply, words[i], 4);
	send_reply(target, client->nid, bswap_64(request.request.reply_id), &reply);
	/* From another interface of a multi-rail node. */
	script_ping(rail, 0x1e, (const o2_nid_t[]){NID(7), target->nid, rail->nid}, 3);
	request = await_request(target, ST_PING);
	reply = make_reply(ST_PING, pong(&request));
	send_reply(rail, client->nid, request.request.reply_id, &reply);
	/* With the sequence number of the one before. */
	answer(ST_PING, reply.reply);
	script_closing();
	expect_end(-EPROTO, "a selftest RPC to 192.0.2.3@o2ib failed");
	assert_int_equal(status->completed, 2);
}

static void
test_either_end_may_go_under_load(void **state __rte_unused)
{
	struct o2_load_conf conf = {
		.op = O2_LOAD_WRITE, .size = 65536, .duration_ms = 60000, .patience_ms = 1000};

	open_pair(false);
	start_load(conf);
	RUN_UNTIL(status->completed > 20);
	o2_load_free(load);
	start_load(conf);
	RUN_UNTIL(status->completed > 20);
	close_node(client);
	client = open_selftest(1, "", NULL);
	start_load(conf);
	RUN_UNTIL(status->completed > 20);
	close_node(target);
	RUN_UNTIL(status->state == O2_LOAD_DONE);
	assert_int_not_equal(status->error.code, 0);
	assert_int_equal(status->sent, status->completed + status->failed);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_every_operation_and_size),
		RIG_TEST(test_duration_and_pace),
		RIG_TEST(test_loads_share_a_session),
		RIG_TEST(test_bad_loads_are_refused),
		RIG_TEST(test_absent_and_silent_targets),
		RIG_TEST(test_foreign_session_is_left_alone),
		RIG_TEST(test_stop_drains_and_then_removes_the_session),
		RIG_TEST(test_stop_while_opening_removes_the_session),
		RIG_TEST(test_drain_is_bounded),
		RIG_TEST(test_session_is_kept_alive_until_it_is_lost),
		RIG_TEST(test_read_data_is_checked_whichever_comes_first),
		RIG_TEST(test_odd_replies_to_pings),
		RIG_TEST(test_either_end_may_go_under_load),
	};

	return cmocka_run_group_tests(tests, rig_start, NULL);
}
