/* SPDX-License-Identifier: BSD-3-Clause */
/* The model behaves as a card and a kernel do, when driven by Debian's own libraries. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "rig.h"

#define WINDOW_OFFSET 1000
#define WINDOW_LENGTH 100
#define THREADS 10 /* More QPs than there are send registers, so that some share. */

static int
setup(void **state)
{
	*state = calloc(1, sizeof(struct rig));
	return *state == NULL;
}

static int
teardown(void **state)
{
	rig_close(*state);
	free(*state);
	return 0;
}

static bool
readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void
post(struct end *end, struct ibv_send_wr wr, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)end->memory, length, end->mr->lkey};
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = length > 0;
	wr.send_flags |= IBV_SEND_SIGNALED;
	MUST(ibv_post_send(end->id->qp, &wr, &bad) == 0);
}

static enum ibv_wc_status
perform(struct end *end, struct ibv_send_wr wr, uint32_t length)
{
	post(end, wr, length);
	return rig_poll(end).status;
}

static const struct ibv_send_wr plain_send = {.opcode = IBV_WR_SEND};

/* Covers scatter-to-CQE, inline data, pointers, BlueFlame and the wrap of every ring. */
static bool
exchange_every_size(struct rig *rig, uint32_t largest)
{
	for (uint32_t length = 0; length <= largest; length++) {
		struct ibv_send_wr wr = plain_send;
		struct ibv_wc wc;

		for (uint32_t i = 0; i < length; i++)
			rig->client.memory[i] = i + 3 * length;
		rig_post_recv(&rig->server, 0, largest);
		wr.send_flags = length <= RIG_INLINE ? IBV_SEND_INLINE : 0;
		if (perform(&rig->client, wr, length) != IBV_WC_SUCCESS)
			return false;
		wc = rig_poll(&rig->server);
		if (wc.status != IBV_WC_SUCCESS || wc.byte_len != length ||
		    memcmp(rig->server.memory, rig->client.memory, length) != 0)
			return false;
	}
	return true;
}

static void
test_sends_arrive_intact(void **state)
{
	rig_connect(*state);
	assert_true(exchange_every_size(*state, 600));
}

static void *
exchange_with_signals_blocked(void *rig)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	return exchange_every_size(rig, 40) ? rig : NULL;
}

static void
test_threads_share_registers(void **state)
{
	struct rig *rigs = calloc(THREADS, sizeof(*rigs));
	pthread_t threads[THREADS];
	void *result;

	(void)state;
	MUST(rigs != NULL);
	for (int i = 0; i < THREADS; i++)
		rig_connect(&rigs[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, exchange_with_signals_blocked, &rigs[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], &result);
		assert_non_null(result);
		rig_close(&rigs[i]);
	}
	free(rigs);
}

static void
test_dry_shared_queue_makes_the_sender_wait(void **state)
{
	struct rig *rig = *state;
	struct ibv_wc wc;

	rig->shared_receives = true;
	rig_connect(rig);
	assert_true(exchange_every_size(rig, 300));
	post(&rig->client, plain_send, 64);
	usleep(20000);
	assert_int_equal(ibv_poll_cq(rig->client.cq, 1, &wc), 0);
	rig_post_recv(&rig->server, 512, 64);
	assert_int_equal(rig_poll(&rig->server).wr_id, 512);
	assert_int_equal(rig_poll(&rig->client).status, IBV_WC_SUCCESS);
}

static void
test_short_buffer_fails_both_ends(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	rig_post_recv(&rig->server, 0, 99);
	rig_post_recv(&rig->server, 0, 200);
	assert_int_equal(perform(&rig->client, plain_send, 100), IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(rig_poll(&rig->server).status, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(rig_poll(&rig->server).status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(perform(&rig->client, plain_send, 1), IBV_WC_WR_FLUSH_ERR);
}

static void
test_source_past_its_region_fails(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	assert_int_equal(perform(&rig->client, plain_send, RIG_MEMORY + 1), IBV_WC_LOC_PROT_ERR);
}

static enum ibv_wc_status
bind_window(struct end *end, struct ibv_mw *window, size_t offset)
{
	const struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {window,
	                    ibv_inc_rkey(window->rkey),
	                    {end->mr, (uintptr_t)end->memory + offset, WINDOW_LENGTH,
	                     IBV_ACCESS_REMOTE_WRITE}},
	};
	enum ibv_wc_status status = perform(end, wr, 0);

	window->rkey = wr.bind_mw.rkey;
	return status;
}

static enum ibv_wc_status
invalidate(struct end *end, uint32_t rkey)
{
	return perform(
		end, (struct ibv_send_wr){.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = rkey}, 0);
}

/* The client fills the server's window, or memory next to it, with one value. */
static enum ibv_wc_status
write_window(struct rig *rig, uint32_t rkey, int shift, uint8_t value)
{
	const struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = {(uintptr_t)rig->server.memory + WINDOW_OFFSET + shift, rkey},
	};

	memset(rig->client.memory, value, WINDOW_LENGTH);
	return perform(&rig->client, wr, WINDOW_LENGTH);
}

/* Connects, and leaves a bound window that has been filled with ones, after a few uses. */
static struct ibv_mw *
open_window(struct rig *rig)
{
	struct ibv_mw *window;

	rig_connect(rig);
	MUST((window = ibv_alloc_mw(rig->server.id->pd, IBV_MW_TYPE_2)) != NULL);
	for (uint8_t value = 100; value > 0; value--) {
		assert_int_equal(bind_window(&rig->server, window, WINDOW_OFFSET), IBV_WC_SUCCESS);
		assert_int_equal(write_window(rig, window->rkey, 0, value), IBV_WC_SUCCESS);
		if (value > 1)
			assert_int_equal(invalidate(&rig->server, window->rkey), IBV_WC_SUCCESS);
	}
	return window;
}

static void
expect_refused(struct rig *rig, struct ibv_mw *window, uint32_t rkey, int shift)
{
	assert_int_equal(write_window(rig, rkey, shift, 0xee), IBV_WC_REM_ACCESS_ERR);
	for (int i = 0; i < RIG_MEMORY; i++)
		assert_int_equal(rig->server.memory[i],
		                 i >= WINDOW_OFFSET && i < WINDOW_OFFSET + WINDOW_LENGTH);
	assert_int_equal(ibv_dealloc_mw(window), 0);
}

static void
test_window_refuses_a_write_past_its_end(void **state)
{
	struct ibv_mw *window = open_window(*state);

	expect_refused(*state, window, window->rkey, 1);
}

static void
test_window_refuses_a_write_before_its_start(void **state)
{
	struct ibv_mw *window = open_window(*state);

	expect_refused(*state, window, window->rkey, -1);
}

static void
test_window_refuses_its_previous_key(void **state)
{
	struct ibv_mw *window = open_window(*state);

	expect_refused(*state, window, window->rkey - 1, 0);
}

static void
test_window_refuses_an_invalidated_key(void **state)
{
	struct rig *rig = *state;
	struct ibv_mw *window = open_window(rig);

	assert_int_equal(invalidate(&rig->server, window->rkey), IBV_WC_SUCCESS);
	expect_refused(rig, window, window->rkey, 0);
}

static void
test_window_belongs_to_one_qp_and_one_bind(void **state)
{
	struct rig *rig = *state;
	struct ibv_mw *window = open_window(rig);

	assert_int_equal(invalidate(&rig->client, window->rkey), IBV_WC_MW_BIND_ERR);
	assert_int_equal(bind_window(&rig->server, window, 0), IBV_WC_MW_BIND_ERR);
	assert_int_equal(ibv_dealloc_mw(window), 0);
}

static void
test_armed_cq_raises_one_event(void **state)
{
	struct rig *rig = *state;
	struct end *server = &rig->server;
	struct ibv_cq *cq;
	void *context;

	rig_connect(rig);
	for (int round = 0; round < 6; round++) {
		rig_post_recv(server, 0, 8);
		rig_post_recv(server, 0, 8);
		assert_int_equal(ibv_req_notify_cq(server->cq, 0), 0);
		assert_false(readable(server->channel->fd));
		assert_int_equal(perform(&rig->client, plain_send, 8), IBV_WC_SUCCESS);
		assert_int_equal(perform(&rig->client, plain_send, 8), IBV_WC_SUCCESS);
		assert_true(readable(server->channel->fd));
		assert_int_equal(ibv_get_cq_event(server->channel, &cq, &context), 0);
		ibv_ack_cq_events(cq, 1);
		rig_poll(server);
		rig_poll(server);
	}
	/* Arming behind a completion fires at once; destroying the CQ must not wait for that. */
	rig_post_recv(server, 0, 8);
	assert_int_equal(perform(&rig->client, plain_send, 8), IBV_WC_SUCCESS);
	assert_int_equal(ibv_req_notify_cq(server->cq, 0), 0);
	assert_true(readable(server->channel->fd));
}

static void
expect_private_data(struct rdma_cm_event *event, const char *text, uint8_t padded_length)
{
	char padded[UINT8_MAX] = "";

	snprintf(padded, sizeof(padded), "%s", text);
	assert_int_equal(event->param.conn.private_data_len, padded_length);
	assert_memory_equal(event->param.conn.private_data, padded, padded_length);
	rdma_ack_cm_event(event);
}

static void
request_with_data(struct rig *rig)
{
	static const char too_long[57];
	struct rdma_conn_param param = {.private_data = too_long, .private_data_len = 57};
	struct rdma_cm_event *event;

	rig_listen(rig);
	rig_resolve(rig);
	rig_create_qp(rig, &rig->client);
	assert_int_equal(rdma_connect(rig->client.id, &param), -1);
	param = (struct rdma_conn_param){.private_data = "hello", .private_data_len = 5};
	assert_int_equal(rdma_connect(rig->client.id, &param), 0);
	event = rig_event(&rig->server, RDMA_CM_EVENT_CONNECT_REQUEST);
	rig->server.id = event->id;
	expect_private_data(event, "hello", 56);
	assert_false(readable(rig->server.events->fd));
}

static void
test_accept_carries_private_data(void **state)
{
	struct rdma_conn_param param = {.private_data = "welcome", .private_data_len = 7};
	struct rig *rig = *state;

	request_with_data(rig);
	rig_create_qp(rig, &rig->server);
	assert_int_equal(rdma_accept(rig->server.id, &param), 0);
	expect_private_data(rig_event(&rig->client, RDMA_CM_EVENT_ESTABLISHED), "welcome", 196);
}

static void
test_reject_carries_private_data(void **state)
{
	struct rig *rig = *state;
	struct rdma_cm_event *event;

	request_with_data(rig);
	assert_int_equal(rdma_reject(rig->server.id, "no", 2), 0);
	event = rig_event(&rig->client, RDMA_CM_EVENT_REJECTED);
	assert_int_equal(event->status, 28);
	expect_private_data(event, "no", 148);
}

static void
test_port_is_taken_until_its_listener_goes(void **state)
{
	struct rig *rig = *state;
	struct rdma_cm_event *event;
	struct rdma_cm_id *rival;

	rig_listen(rig);
	rig_resolve(rig);
	MUST(rdma_create_id(rig->client.events, &rival, NULL, RDMA_PS_TCP) == 0);
	assert_int_equal(rdma_bind_addr(rival, rdma_get_peer_addr(rig->client.id)), -1);
	assert_int_equal(errno, EADDRINUSE);
	rdma_destroy_id(rig->listener);
	rig->listener = NULL;
	assert_int_equal(rdma_bind_addr(rival, rdma_get_peer_addr(rig->client.id)), 0);
	rig_create_qp(rig, &rig->client);
	assert_int_equal(rdma_connect(rig->client.id, NULL), 0);
	event = rig_event(&rig->client, RDMA_CM_EVENT_REJECTED);
	assert_int_equal(event->status, 8);
	rdma_ack_cm_event(event);
	rdma_destroy_id(rival);
}

static void
test_disconnect_flushes_and_is_answered(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	rig_post_recv(&rig->client, 0, 8);
	assert_int_equal(rdma_disconnect(rig->client.id), 0);
	assert_int_equal(rig_poll(&rig->client).status, IBV_WC_WR_FLUSH_ERR);
	rig_post_recv(&rig->client, 0, 8);
	assert_int_equal(rig_poll(&rig->client).status, IBV_WC_WR_FLUSH_ERR);
	rig_skip_event(&rig->server, RDMA_CM_EVENT_DISCONNECTED);
	assert_int_equal(rdma_disconnect(rig->server.id), 0);
	rig_skip_event(&rig->client, RDMA_CM_EVENT_DISCONNECTED);
}

/* librdmacm keeps its device open, so the peer must be a fresh program and not only a fork. */
static int
peer_main(const char *port, bool floods)
{
	static struct rdma_cm_id listener;
	static struct rig rig = {.listener = &listener};

	listener.route.addr.src_sin =
		(struct sockaddr_in){AF_INET, strtoul(port, NULL, 10), {htobe32(0xc0000201)}, {0}};
	rig_dial(&rig);
	rig_post_recv(&rig.client, 0, 8);
	rig_skip_event(&rig.client, RDMA_CM_EVENT_ESTABLISHED);
	if (!floods)
		return raise(SIGSTOP);
	for (;;)
		perform(&rig.client, (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE}, 0);
}

static pid_t
connect_peer(struct rig *rig, const char *behaviour)
{
	const char *self = program_invocation_name;
	char port[8];
	pid_t peer;

	rig_listen(rig);
	snprintf(port, sizeof(port), "%u", rdma_get_src_port(rig->listener));
	peer = fork();
	if (peer == 0)
		_exit(execl(self, self, port, behaviour, NULL));
	rig_accept(rig);
	rig_skip_event(&rig->server, RDMA_CM_EVENT_ESTABLISHED);
	return peer;
}

/* The NIC then cannot read what the doorbell announces. A violation would fail the whole run. */
static void
test_dying_in_a_doorbell_is_no_violation(void **state)
{
	struct rig *rig = *state;

	for (int round = 0; round < 40; round++) {
		pid_t peer = connect_peer(rig, "floods");

		usleep(2000);
		kill(peer, SIGKILL);
		waitpid(peer, NULL, 0);
		rig_skip_event(&rig->server, RDMA_CM_EVENT_DISCONNECTED);
		rig_close(rig);
		memset(rig, 0, sizeof(*rig));
	}
}

static void
test_stopped_peer_receives_and_killed_peer_is_noticed(void **state)
{
	struct rig *rig = *state;
	pid_t peer = connect_peer(rig, "stops");

	waitpid(peer, NULL, WUNTRACED);
	assert_int_equal(perform(&rig->server, plain_send, 8), IBV_WC_SUCCESS);
	kill(peer, SIGKILL);
	waitpid(peer, NULL, 0);
	rig_skip_event(&rig->server, RDMA_CM_EVENT_DISCONNECTED);
	assert_int_equal(perform(&rig->server, plain_send, 8), IBV_WC_RETRY_EXC_ERR);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(test_sends_arrive_intact),
		TEST(test_threads_share_registers),
		TEST(test_dry_shared_queue_makes_the_sender_wait),
		TEST(test_short_buffer_fails_both_ends),
		TEST(test_source_past_its_region_fails),
		TEST(test_window_refuses_a_write_past_its_end),
		TEST(test_window_refuses_a_write_before_its_start),
		TEST(test_window_refuses_its_previous_key),
		TEST(test_window_refuses_an_invalidated_key),
		TEST(test_window_belongs_to_one_qp_and_one_bind),
		TEST(test_armed_cq_raises_one_event),
		TEST(test_accept_carries_private_data),
		TEST(test_reject_carries_private_data),
		TEST(test_port_is_taken_until_its_listener_goes),
		TEST(test_disconnect_flushes_and_is_answered),
		TEST(test_dying_in_a_doorbell_is_no_violation),
		TEST(test_stopped_peer_receives_and_killed_peer_is_noticed),
	};

	if (argc == 3)
		return peer_main(argv[1], strcmp(argv[2], "floods") == 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
