/* SPDX-License-Identifier: BSD-3-Clause */
/* Many queues and threads in a node, and many processes on an address. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "pair.h"
#include "wire/o2ib.h"

#define QUEUES 2
#define CALLS 200 /* from each client queue */
#define BULK 20000

struct caller {
	pthread_t thread;
	unsigned int index, good;
	uint8_t bulk[BULK];
};

static atomic_uint handled_on[QUEUES];
static int to_replier[2]; /* a pipe of requests, for a thread that drives no queue */
static uint8_t served_bulk[BULK];

static void
echo_after_bulk(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status,
                void *arg __rte_unused)
{
	o2_rpc_reply(rq, request, status, request->data, request->length);
}

static void
serve(struct o2_rpc_queue *rq, struct o2_rpc_request *request)
{
	if (request->flags == 0)
		echo_after_bulk(rq, request, 0, NULL);
	else
		o2_rpc_bulk_write(rq, request, 0,
		                  &(struct o2_bulk){.buf = served_bulk, .length = BULK},
		                  echo_after_bulk, NULL);
}

static void
handle(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __rte_unused)
{
	handled_on[o2_rpc_queue_index(rq)]++;
	if (request->op % 3 != 0 || write(to_replier[1], &request, sizeof(request)) < 0)
		serve(rq, request);
}

static void *
run_replier(void *arg __rte_unused)
{
	struct o2_rpc_request *request;

	while (read(to_replier[0], &request, sizeof(request)) > 0)
		serve(NULL, request);
	return NULL;
}

static void *
run_server_queue(void *lq)
{
	o2_lnet_loop(lq, NULL);
	return NULL;
}

static atomic_uint callers_finished;

/* A queue goes on after its last call, because it may be the home of the others' replies. */
static void *
run_caller(void *arg)
{
	struct caller *caller = arg;
	struct o2_lnet *lnet = o2_rpc_lnet(pair.client.rpc);
	uint8_t request[300], reply[sizeof(request)];

	for (unsigned int i = 0; i < CALLS; i++) {
		struct o2_call call = call_to(OWN_SERVICE);

		call.op = i;
		call.request = request;
		call.reply = reply;
		call.request_length = call.reply_size = i * 7 % sizeof(request);
		call.flags = i % 5 == 0 ? O2_CALL_SINK : 0;
		call.bulk = (struct o2_bulk){.buf = memset(caller->bulk, 0, BULK), .length = BULK};
		pattern_fill(request, call.request_length, caller->index * CALLS + i);
		caller->good += o2_rpc_call_wait(o2_rpc_queue(pair.client.rpc, caller->index),
		                                 &call) == 0 &&
		                memcmp(request, reply, call.request_length) == 0 &&
		                (call.flags == 0 || pattern_holds(caller->bulk, BULK, 9));
	}
	if (++callers_finished == QUEUES)
		o2_lnet_stop(lnet);
	o2_lnet_loop(o2_lnet_queue_at(lnet, caller->index), NULL);
	return NULL;
}

static void
test_threads_call_and_reply_on_every_queue(void **state __rte_unused)
{
	const struct o2_rpc_service service = {.handler = handle, .flags = O2_RPC_SPREAD};
	static struct caller callers[QUEUES];
	pthread_t servers[QUEUES], replier;

	server_open("queues=2", NULL);
	end_open(&pair.client, 2, "queues=2", NULL);
	assert_int_equal(o2_rpc_serve(pair.server.rpc, OWN_SERVICE, &service, NULL), 0);
	assert_int_equal(pipe(to_replier), 0);
	pattern_fill(served_bulk, BULK, 9);
	pthread_create(&replier, NULL, run_replier, NULL);
	for (unsigned int i = 0; i < QUEUES; i++) {
		callers[i].index = i;
		pthread_create(&servers[i], NULL, run_server_queue,
		               o2_lnet_queue_at(o2_rpc_lnet(pair.server.rpc), i));
		pthread_create(&callers[i].thread, NULL, run_caller, &callers[i]);
	}
	for (unsigned int i = 0; i < QUEUES; i++)
		pthread_join(callers[i].thread, NULL);
	o2_lnet_stop(o2_rpc_lnet(pair.server.rpc));
	for (unsigned int i = 0; i < QUEUES; i++)
		pthread_join(servers[i], NULL);
	close(to_replier[1]);
	pthread_join(replier, NULL);
	close(to_replier[0]);
	for (unsigned int i = 0; i < QUEUES; i++) {
		assert_int_equal(callers[i].good, CALLS);
		assert_int_equal(handled_on[i], CALLS);
	}
}

static void
test_a_call_belongs_to_its_queue(void **state __rte_unused)
{
	server_open("", NULL);
	end_open(&pair.client, 2, "clients=1", NULL);
	assert_null(o2_rpc_queue(pair.client.rpc, 2));

	struct o2_call call = call_to(HELD_SERVICE);
	struct o2_rpc_queue *data_queue = pair.client.rq;
	struct o2_error error;

	pair.client.rq = o2_rpc_queue(pair.client.rpc, 1);
	submit(&pair.client, &call);
	assert_int_equal(o2_rpc_cancel(data_queue, &call), -EXDEV);
	o2_rpc_reply(pair.server.rq, next_request(), 3, NULL, 0);
	expect_done(&pair.client, &call, 3, O2_CALL_REPLIED);
	end_open(&pair.other, 3, "clients=63", NULL);
	assert_int_equal(o2_rpc_run(pair.other.rpc, &error), -EINVAL);
	assert_contains(error.text, "64 queues");
}

static void
test_processes_share_the_address_of_their_server(void **state __rte_unused)
{
	char text[O2_NID_TEXT_SIZE], number[16];
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;
	struct o2_rpc *rpc;
	o2_nid_t parsed;

	server_open("check_source_address=on allow=192.0.2.1@o2ib", NULL);
	end_open(&pair.client, 1, "process=-1", NULL);
	end_open(&pair.other, 1, "process=-1", NULL);
	assert_true(pair.client.nid != pair.other.nid);
	assert_true(o2_nid_with_process(pair.client.nid, 0) == pair.server.nid);
	assert_int_equal(o2_nid_net(pair.client.nid), o2_nid_net(pair.server.nid));
	assert_contains(o2_nid_format(pair.client.nid, text), "192.0.2.1@o2ib#");
	assert_true(o2_nid_parse(text, &parsed, NULL) == 0 && parsed == pair.client.nid);
	assert_int_equal(o2_nid_parse("192.0.2.1@o2ib#1024", &parsed, NULL), -EINVAL);
	for (unsigned int i = 0; i < 3; i++) {
		expect_echo(&pair.client);
		expect_echo(&pair.other);
	}
	assert_int_equal(counter_of(&pair.server, "accepts"), 2);

	snprintf(number, sizeof(number), "%u", o2_nid_process(pair.other.nid));
	assert_int_equal(o2_conf_set(conf, "process", number, NULL), 0);
	assert_int_equal(o2_rpc_open("192.0.2.1@o2ib", conf, NULL, &rpc, &error), -EADDRINUSE);
	assert_contains(error.text, o2_nid_format(pair.other.nid, text));
	o2_conf_free(conf);
}

/* The accepting side insists on the version, so the dialling side cannot lose it unnoticed. */
static void
test_a_process_number_needs_the_version_that_kernels_reject(void **state __rte_unused)
{
	const o2_nid_t host = o2_nid_make(O2_NET_TYPE_O2IB << 16, 1);
	const struct o2ib_ends ends = {o2_nid_with_process(host, O2_MAX_PROCESS), 1, host, 0};
	struct o2ib_connect request;

	o2ib_encode_connect(&request, &ends, O2IB_CONNREQ, 0, 8, 257);
	assert_contains(o2ib_decode(&request, sizeof(request)), "version");
	request.header.version = O2IB_VERSION_PROCESS;
	assert_null(o2ib_decode(&request, sizeof(request)));
	request.header.ends.src_nid = host;
	assert_contains(o2ib_decode(&request, sizeof(request)), "version");
	assert_true(lnet_harms_kernel(
		&(struct lnet_fields){.src_nid = ends.src_nid, .dst_nid = host, .portal = 9},
		NULL));
}

int
test_queues(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(test_threads_call_and_reply_on_every_queue),
		OWN_PAIR_TEST(test_a_call_belongs_to_its_queue),
		OWN_PAIR_TEST(test_processes_share_the_address_of_their_server),
		cmocka_unit_test(test_a_process_number_needs_the_version_that_kernels_reject),
	};

	return cmocka_run_group_tests_name("queues", tests, NULL, NULL);
}
