/* SPDX-License-Identifier: BSD-3-Clause */
/* The selftest node, under a scripted console and scripted clients. */
#include <byteswap.h>

#include "rig.h"

#define REPLY_ID 0x0102030405060708
#define BULK_ID 0x1112131415161718
#define BATCH 42
#define SID ((struct st_sid){NID(3), 77})
#define OTHER_SID ((struct st_sid){NID(3), 78})

/* The console's home is not the node's main queue. */
static struct node *node, *console;
static uint64_t bulk[O2_MTU / 8];

static void
open_nodes(const struct o2_selftest_conf *conf)
{
	node = open_selftest(1, "queues=2", conf);
	console = open_scripted(3, "");
}

static struct st_message
make_request(enum st_service service, struct st_request body)
{
	struct st_message request;

	st_message_init(&request, service, ST_REQUEST, ST_BULK_LEN);
	request.request = body;
	request.request.reply_id = REPLY_ID;
	return request;
}

static struct st_reply
exchange(enum st_service service, struct st_message request)
{
	struct st_message reply;

	send_request(console, node->nid, service, &request);
	reply = await_reply(console, REPLY_ID);
	assert_int_equal(reply.type, request.type + 1);
	return reply.reply;
}

static struct st_reply
ask(enum st_service service, struct st_request body)
{
	return exchange(service, make_request(service, body));
}

static struct st_reply
ask_about(enum st_service service, struct st_sid sid)
{
	return ask(service, (struct st_request){.sid = sid});
}

static struct st_reply
ask_batch(enum st_batch_op op, uint32_t index, uint32_t abort)
{
	return ask(ST_BATCH, (struct st_request){.batch = {SID, BATCH, op, index, abort}});
}

static void
serve_bulk(void *buf, uint32_t length, enum o2_op op)
{
	struct o2_rx rx = await_mail(console, ST_REPLY_PORTAL, &(uint64_t){BULK_ID});

	assert_int_equal(rx.op, op);
	assert_int_equal(accept_mail(console, &rx, buf, length), length);
}

static struct st_test_request
client_test(enum st_service service, enum st_direction direction, uint32_t loop)
{
	return (struct st_test_request){
		.bulk_id = BULK_ID,
		.sid = SID,
		.batch = BATCH,
		.service = service,
		.loop = loop,
		.concurrency = 4,
		.is_client = 1,
		.destinations = 1,
		.bytes = {direction, ST_CHECK_FULL, 8192, 0},
	};
}

static uint32_t
add_test(struct st_test_request test, o2_nid_t first)
{
	struct st_destination destinations[] = {{first, O2_PID}, {first + 1, O2_PID}};
	struct st_message request = make_request(ST_TEST, (struct st_request){.test = test});

	send_request(console, node->nid, ST_TEST, &request);
	serve_bulk(destinations, 12 * test.destinations, O2_GET);
	return await_reply(console, REPLY_ID).reply.status;
}

static struct o2_selftest_stats
stats_of(const struct node *of)
{
	struct o2_selftest_stats stats;

	o2_selftest_stats(of->selftest, &stats);
	return stats;
}

static void
test_session_rules(void **state __rte_unused)
{
	struct st_reply reply;

	open_nodes(NULL);
	reply = ask_about(ST_DEBUG, SID);
	assert_int_equal(reply.status, ESRCH);
	assert_true(st_sid_equal(reply.sid, ST_NO_SID));
	assert_int_equal(ask_about(ST_REMOVE_SESSION, SID).status, ESRCH);
	assert_int_equal(ask_about(ST_MAKE_SESSION, ST_NO_SID).status, EINVAL);
	reply = ask(ST_MAKE_SESSION, (struct st_request){.make = {SID, 0, "first"}});
	assert_int_equal(reply.status, 0);
	assert_int_equal(reply.make.timeout, 100);
	assert_string_equal(ask_about(ST_DEBUG, OTHER_SID).debug.name, "first");

	reply = ask_about(ST_MAKE_SESSION, OTHER_SID);
	assert_int_equal(reply.status, EBUSY);
	assert_true(st_sid_equal(reply.sid, SID));
	assert_string_equal(reply.make.name, "first");
	assert_int_equal(ask_about(ST_REMOVE_SESSION, OTHER_SID).status, EBUSY);
	assert_int_equal(ask_about(ST_QUERY_STAT, OTHER_SID).status, ESRCH);
	assert_int_equal(ask_about(ST_BATCH, OTHER_SID).status, ESRCH);

	assert_int_equal(ask_about(ST_MAKE_SESSION, SID).status, 0);
	assert_true(st_sid_equal(ask_about(ST_REMOVE_SESSION, SID).sid, SID));
	reply = ask(ST_MAKE_SESSION, (struct st_request){.make = {OTHER_SID, 1, "forced"}});
	assert_true(reply.status == 0 && st_sid_equal(reply.sid, OTHER_SID));
	reply = ask_about(ST_REMOVE_SESSION, OTHER_SID);
	assert_true(reply.status == 0 && st_sid_equal(reply.sid, ST_NO_SID));
}

static void
test_versions_and_features(void **state __rte_unused)
{
	struct st_message make = make_request(ST_MAKE_SESSION, (struct st_request){.sid = SID});
	struct st_message ping =
		make_request(ST_PING, (struct st_request){.ping = {ST_PING_MAGIC}});

	open_nodes(NULL);
	make.features = ping.features = 3;
	assert_int_equal(exchange(ST_MAKE_SESSION, make).status, EPROTO);
	assert_int_equal(exchange(ST_PING, ping).status, EPROTO);
	make.features = ping.features = 0;
	make.version = ping.version = 2;
	assert_int_equal(exchange(ST_MAKE_SESSION, make).status, EPROTO);
	assert_int_equal(exchange(ST_PING, ping).status, EPROTO);
	make.version = 1;
	assert_int_equal(exchange(ST_MAKE_SESSION, make).status, 0);
	assert_int_equal(ask_about(ST_QUERY_STAT, SID).status, EPROTO);
	make = make_request(ST_DEBUG, (struct st_request){.sid = SID});
	send_request(console, node->nid, ST_DEBUG, &make);
	assert_int_equal(await_reply(console, REPLY_ID).features, 0);
}

static void
test_malformed_requests_get_no_reply(void **state __rte_unused)
{
	struct st_message good =
		make_request(ST_PING, (struct st_request){.ping = {ST_PING_MAGIC, 9}});
	struct st_message bad[3] = {good, good, good};
	struct o2_tx put = {
		.nid = NID(1), .portal = 50, .match_bits = ST_PING, .buf = &good, .length = 152};

	open_nodes(NULL);
	bad[0].magic++;
	bad[1].type = 15;
	bad[2].request.ping.magic++;
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		send_request(console, node->nid, ST_PING, &bad[i]);
	transfer(console, put);
	put.length = 160;
	put.portal = 51;
	transfer(console, put);
	RUN_UNTIL(stats_of(node).dropped == 5);
	assert_int_equal(exchange(ST_PING, good).ping.sequence, 9);
	assert_int_equal(console->mail_count, 0);
}

static uint32_t
brw(enum st_direction direction, uint32_t length, uint32_t moved, enum st_check check)
{
	struct st_message request = make_request(
		ST_BRW, (struct st_request){.brw = {BULK_ID, direction, length, check}});

	send_request(console, node->nid, ST_BRW, &request);
	if (moved != 0)
		serve_bulk(bulk, moved, direction == ST_READ ? O2_PUT : O2_GET);
	return await_reply(console, REPLY_ID).reply.status;
}

static void
test_brw_service_checks_the_data(void **state __rte_unused)
{
	const uint32_t sizes[] = {24, 3976, 3984, 65544, O2_MTU};

	open_nodes(NULL);
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		memset(bulk, 0, sizeof(bulk));
		assert_int_equal(brw(ST_READ, sizes[i], sizes[i], ST_CHECK_FULL), 0);
		for (uint32_t word = 0; word < sizes[i] / 8; word++)
			assert_true(bulk[word] == 0xeeb0eeb1eeb2eeb3);
		assert_int_equal(brw(ST_WRITE, sizes[i], sizes[i], ST_CHECK_FULL), 0);
		assert_int_equal(brw(ST_WRITE, sizes[i], sizes[i] - 8, ST_CHECK_NONE), EIO);
		bulk[1] ^= 1;
		assert_int_equal(brw(ST_WRITE, sizes[i], sizes[i], ST_CHECK_FULL), EBADMSG);
		assert_int_equal(brw(ST_WRITE, sizes[i], sizes[i], ST_CHECK_SIMPLE), 0);
	}
	assert_int_equal(stats_of(node).corrupt, RTE_DIM(sizes));
	assert_int_equal(stats_of(node).served, 3 * RTE_DIM(sizes));
}

static void
test_invalid_brw_requests_are_refused(void **state __rte_unused)
{
	open_nodes(NULL);
	assert_int_equal(brw(ST_READ, 0, 0, ST_CHECK_FULL), EINVAL);
	assert_int_equal(brw(ST_READ, 12, 0, ST_CHECK_FULL), EINVAL);
	assert_int_equal(brw(ST_WRITE, O2_MTU + 8, 0, ST_CHECK_FULL), EINVAL);
	assert_int_equal(brw(3, 8, 0, ST_CHECK_FULL), EINVAL);
	assert_int_equal(brw(ST_WRITE, 8, 0, 4), EINVAL);
}

static void
test_client_of_the_other_byte_order(void **state __rte_unused)
{
	static const uint8_t words[] = {0, 4, 8, 20, 40, 44, 48};
	struct st_message request = make_request(
		ST_BRW, (struct st_request){.brw = {BULK_ID, ST_WRITE, 8192, ST_CHECK_FULL}});

	open_nodes(NULL);
	for (size_t i = 0; i < RTE_DIM(words); i++)
		swap_at(&request, words[i], 4);
	swap_at(&request, 24, 8);
	swap_at(&request, 32, 8);
	st_fill(bulk, 8192, bswap_64(ST_PATTERN));
	send_request(console, node->nid, ST_BRW, &request);
	serve_bulk(bulk, 8192, O2_GET);
	assert_int_equal(await_reply(console, REPLY_ID).reply.status, 0);
}

static void
test_batch_runs_each_loop_to_each_destination(void **state __rte_unused)
{
	struct node *servers[] = {open_selftest(4, "", NULL), open_selftest(5, "", NULL)};
	struct st_test_request tests[] = {client_test(ST_PING, 0, 5),
	                                  client_test(ST_BRW, ST_READ, 3),
	                                  client_test(ST_BRW, ST_WRITE, 2)};
	struct st_stat_reply stat;

	open_nodes(NULL);
	ask_about(ST_MAKE_SESSION, SID);
	assert_int_equal(ask_batch(ST_BATCH_RUN, 0, 0).status, ENOENT);
	for (size_t i = 0; i < RTE_DIM(tests); i++) {
		tests[i].destinations = 2;
		assert_int_equal(add_test(tests[i], NID(4)), 0);
	}
	for (unsigned int run = 1; run <= 2; run++) {
		assert_int_equal(ask_batch(ST_BATCH_RUN, 0, 0).status, 0);
		RUN_UNTIL(ask_batch(ST_BATCH_QUERY, 0, 0).batch.active == 0);
		for (size_t i = 0; i < RTE_DIM(servers); i++) {
			assert_int_equal(stats_of(servers[i]).served, run * 4 * (5 + 3 + 2));
			assert_int_equal(stats_of(servers[i]).bulk_in, run * 4 * 2 * 8192);
		}
	}
	stat = ask_about(ST_QUERY_STAT, SID).stat;
	assert_int_equal(stat.brw_errors + stat.ping_errors + stat.rpc_errors + stat.errors, 0);
	assert_int_equal(stat.rpcs_sent, 2 * 2 * 4 * (5 + 3 + 2));
	assert_true(stat.received_bytes > 2 * 2 * 4 * 3 * 8192);
	assert_true(stat.sent_bytes > 2 * 2 * 4 * 2 * 8192);
	assert_true(stat.sent > stat.rpcs_sent && stat.received > stat.rpcs_sent);
}

static void
test_stop_waits_and_abort_does_not(void **state __rte_unused)
{
	struct node *silent = open_scripted(4, "");

	open_nodes(NULL);
	ask_about(ST_MAKE_SESSION, SID);
	add_test(client_test(ST_PING, 0, ST_LOOP_FOREVER), silent->nid);
	ask_batch(ST_BATCH_RUN, 0, 0);
	ask_batch(ST_BATCH_RUN, 0, 0);
	RUN_UNTIL(silent->mail_count == 4);
	assert_int_equal(add_test(client_test(ST_PING, 0, 1), silent->nid), EBUSY);
	assert_int_equal(ask_about(ST_QUERY_STAT, SID).stat.active_batches, 1);
	assert_int_equal(ask_batch(ST_BATCH_STOP, 0, 0).status, 0);
	assert_int_equal(ask_batch(ST_BATCH_QUERY, 0, 0).batch.active, 1);
	assert_int_equal(ask_batch(ST_BATCH_QUERY, 1, 0).batch.active, 4);
	assert_int_equal(ask_batch(ST_BATCH_QUERY, 2, 0).status, ENOENT);
	assert_int_equal(ask_batch(4, 0, 0).status, EINVAL);
	assert_int_equal(ask_batch(ST_BATCH_STOP, 0, 1).status, 0);
	assert_int_equal(ask_batch(ST_BATCH_QUERY, 0, 0).batch.active, 0);
	assert_int_equal(silent->mail_count, 4);
}

static void
test_failing_units_stop_and_are_counted(void **state __rte_unused)
{
	struct st_test_request test = client_test(ST_BRW, ST_READ, ST_LOOP_FOREVER);
	struct node *silent = open_scripted(4, "");
	struct st_stat_reply stat;

	open_nodes(&(struct o2_selftest_conf){.rpc_timeout_ms = 50});
	ask_about(ST_MAKE_SESSION, SID);
	test.stop_on_error = 1;
	add_test(test, silent->nid);
	test.service = ST_PING;
	add_test(test, NID_ON(1, 9));
	ask_batch(ST_BATCH_RUN, 0, 0);
	RUN_UNTIL(ask_batch(ST_BATCH_QUERY, 0, 0).batch.active == 0);
	stat = ask_about(ST_QUERY_STAT, SID).stat;
	assert_int_equal(stat.brw_errors, 4);
	assert_int_equal(stat.ping_errors, 4);
	assert_true(stat.rpcs_expired >= 4);
}

static void
test_bad_tests_are_refused(void **state __rte_unused)
{
	struct st_test_request bad[9];

	open_nodes(NULL);
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		bad[i] = client_test(ST_BRW, ST_READ, 1);
	assert_int_equal(ask(ST_TEST, (struct st_request){.test = bad[0]}).status, ENOENT);
	ask_about(ST_MAKE_SESSION, SID);
	bad[0].service = ST_BATCH;
	bad[1].loop = 0;
	bad[2].concurrency = 0;
	bad[3].concurrency = ST_MAX_CONCURRENCY + 1;
	bad[4].destinations = 0;
	bad[5].destinations = ST_MAX_DESTINATIONS + 1;
	bad[6].bytes.length = 12;
	bad[7].bytes.offset = 4;
	bad[8].bytes.check = 0;
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_int_equal(ask(ST_TEST, (struct st_request){.test = bad[i]}).status, EINVAL);
}

static void
test_silent_console_loses_its_session_and_tests(void **state __rte_unused)
{
	struct node *server = open_selftest(4, "", NULL);
	uint64_t calls;

	open_nodes(&(struct o2_selftest_conf){.session_timeout_ms = 1000});
	ask_about(ST_MAKE_SESSION, SID);
	assert_int_equal(add_test(client_test(ST_PING, 0, ST_LOOP_FOREVER), server->nid), 0);
	ask_batch(ST_BATCH_RUN, 0, 0);
	RUN_UNTIL(o2_lnet_timeout(node->lq) == -1);
	calls = stats_of(node).calls;
	assert_true(calls > 4);
	assert_int_equal(ask_about(ST_DEBUG, SID).status, ESRCH);
	assert_int_equal(stats_of(node).calls, calls);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_session_rules),
		RIG_TEST(test_versions_and_features),
		RIG_TEST(test_malformed_requests_get_no_reply),
		RIG_TEST(test_brw_service_checks_the_data),
		RIG_TEST(test_invalid_brw_requests_are_refused),
		RIG_TEST(test_client_of_the_other_byte_order),
		RIG_TEST(test_batch_runs_each_loop_to_each_destination),
		RIG_TEST(test_stop_waits_and_abort_does_not),
		RIG_TEST(test_failing_units_stop_and_are_counted),
		RIG_TEST(test_bad_tests_are_refused),
		RIG_TEST(test_silent_console_loses_its_session_and_tests),
	};

	return cmocka_run_group_tests(tests, rig_start, NULL);
}
