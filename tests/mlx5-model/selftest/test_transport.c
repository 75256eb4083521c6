/* SPDX-License-Identifier: BSD-3-Clause */
/* The model's reliable transport: PSNs, MTUs, lost packets and retries, in both of its modes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

#include "control.h"
#include "protocol.h"
#include "rig.h"

#define TIMEOUT_17_MS 12
#define RETRIES 3
#define RIG_ADDRESS 0xc0000201

/* What one end believes about the connection. Zero suits both ends. */
struct path {
	uint32_t send_psn;
	uint32_t receive_psn;
	enum ibv_mtu mtu;
};

static struct mlx5_model_counters counters_at_start;

static int
setup(void **state)
{
	*state = calloc(1, sizeof(struct rig));
	MUST(*state != NULL);
	rig_connect(*state);
	mlx5_model_read_counters(&counters_at_start);
	return 0;
}

static int
teardown(void **state)
{
	rig_close(*state);
	free(*state);
	return 0;
}

static struct mlx5_model_counters
counted(void)
{
	struct mlx5_model_counters now;

	mlx5_model_read_counters(&now);
	now.retransmissions -= counters_at_start.retransmissions;
	now.duplicates -= counters_at_start.duplicates;
	return now;
}

/* Takes the QP through its states again, with attributes that rdma_cm would not give. */
static void
reconnect(struct end *end, const struct end *peer, struct path path)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{IBV_QPS_RESET, 0},
		{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
		{IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
	                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
		{IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
	                              IBV_QP_MAX_QP_RD_ATOMIC},
	};
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.ah_attr.port_num = 1,
		.dest_qp_num = peer->id->qp->qp_num,
		.path_mtu = path.mtu != 0 ? path.mtu : IBV_MTU_4096,
		.sq_psn = path.send_psn,
		.rq_psn = path.receive_psn,
		.timeout = TIMEOUT_17_MS,
		.retry_cnt = RETRIES,
	};

	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		attr.qp_state = steps[i].state;
		MUST(ibv_modify_qp(end->id->qp, &attr, IBV_QP_STATE | steps[i].mask) == 0);
	}
}

/* Also gives the server two buffers, so that a message could be delivered twice. */
static void
use_paths(struct rig *rig, struct path client, struct path server)
{
	reconnect(&rig->client, &rig->server, client);
	reconnect(&rig->server, &rig->client, server);
	rig_post_recv(&rig->server, 0, RIG_MEMORY);
	rig_post_recv(&rig->server, 0, RIG_MEMORY);
}

static void
post_send(struct end *end, uint32_t length, unsigned int flags)
{
	struct ibv_sge sge = {(uintptr_t)end->memory, length, end->mr->lkey};
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1, .send_flags = flags};
	struct ibv_send_wr *bad;

	MUST(ibv_post_send(end->id->qp, &wr, &bad) == 0);
}

static enum ibv_wc_status
send_and_wait(struct rig *rig, uint32_t length)
{
	post_send(&rig->client, length, IBV_SEND_SIGNALED);
	return rig_poll(&rig->client).status;
}

/* Closes the server's QP, which flushes the buffers that use_paths() gave and no message took. */
static int
count_deliveries(struct rig *rig)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	int delivered = 0;

	MUST(ibv_modify_qp(rig->server.id->qp, &attr, IBV_QP_STATE) == 0);
	for (int i = 0; i < 2; i++)
		delivered += rig_poll(&rig->server).status == IBV_WC_SUCCESS;
	return delivered;
}

static void
test_psns_count_packets_and_wrap(void **state)
{
	const struct path path = {0xfffffe, 0xfffffe, IBV_MTU_1024};
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attr;
	struct rig *rig = *state;

	use_paths(rig, path, path);
	assert_int_equal(send_and_wait(rig, 3 * 1024 + 1), IBV_WC_SUCCESS);
	assert_int_equal(send_and_wait(rig, 1), IBV_WC_SUCCESS);
	MUST(ibv_query_qp(rig->server.id->qp, &attr, IBV_QP_RQ_PSN, &unused) == 0);
	assert_int_equal(attr.rq_psn, 3);
	assert_int_equal(count_deliveries(rig), 2);
}

static void
test_psn_ahead_of_the_responder_delivers_nothing(void **state)
{
	use_paths(*state, (struct path){.send_psn = 1}, (struct path){0});
	assert_int_equal(send_and_wait(*state, 100), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(count_deliveries(*state), 0);
}

static void
test_psn_behind_the_responder_delivers_nothing(void **state)
{
	use_paths(*state, (struct path){0}, (struct path){.receive_psn = 100});
	assert_int_equal(send_and_wait(*state, 100), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(count_deliveries(*state), 0);
}

static void
test_unequal_mtus_fail_only_a_long_message(void **state)
{
	use_paths(*state, (struct path){0}, (struct path){.mtu = IBV_MTU_1024});
	assert_int_equal(send_and_wait(*state, 1024), IBV_WC_SUCCESS);
	assert_int_equal(send_and_wait(*state, 1025), IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(count_deliveries(*state), 1);
}

static void
test_one_lost_ack_is_retried_and_delivers_once(void **state)
{
	use_paths(*state, (struct path){0}, (struct path){0});
	assert_int_equal(mlx5_model_lose_acks(RIG_ADDRESS, 1), 2);
	assert_int_equal(send_and_wait(*state, 100), IBV_WC_SUCCESS);
	assert_true(counted().retransmissions > 0);
	assert_int_equal(count_deliveries(*state), 1);
}

static void
test_losing_every_ack_delivers_but_completes_in_error(void **state)
{
	use_paths(*state, (struct path){0}, (struct path){0});
	assert_int_equal(mlx5_model_lose_acks(RIG_ADDRESS + 1, MLX5_MODEL_ALL_ACKS), 0);
	assert_int_equal(mlx5_model_lose_acks(RIG_ADDRESS, MLX5_MODEL_ALL_ACKS), 2);
	assert_int_equal(send_and_wait(*state, 100), IBV_WC_RETRY_EXC_ERR);
	assert_true(counted().duplicates > 0);
	assert_int_equal(count_deliveries(*state), 1);
}

static double
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void
test_timeout_and_retry_cnt_decide_when_to_give_up(void **state)
{
	double started;

	use_paths(*state, (struct path){0}, (struct path){0});
	count_deliveries(*state);
	started = now_ms();
	assert_int_equal(send_and_wait(*state, 100), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(counted().retransmissions, RETRIES);
	assert_true(now_ms() - started >= RETRIES * 0.004096 * (1 << TIMEOUT_17_MS));
}

static void
test_late_and_dropped_messages_arrive_once_and_in_order(void **state)
{
	struct rig *rig = *state;
	unsigned int late = 0;
	struct ibv_wc wc;

	for (int round = 0; round < 60; round++) {
		for (uint32_t i = 0; i < RIG_DEPTH; i++)
			rig_post_recv(&rig->server, 0, RIG_DEPTH);
		for (uint32_t length = 1; length <= RIG_DEPTH; length++)
			post_send(&rig->client, length,
			          length == RIG_DEPTH ? IBV_SEND_SIGNALED : 0);
		if (ibv_poll_cq(rig->client.cq, 1, &wc) == 0) {
			late++;
			wc = rig_poll(&rig->client);
		}
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		for (uint32_t length = 1; length <= RIG_DEPTH; length++)
			assert_int_equal(rig_poll(&rig->server).byte_len, length);
	}
	assert_true(late > 0);
	assert_true(counted().retransmissions > 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int
main(void)
{
	const struct CMUnitTest either_mode[] = {
		TEST(test_psns_count_packets_and_wrap),
		TEST(test_psn_ahead_of_the_responder_delivers_nothing),
		TEST(test_psn_behind_the_responder_delivers_nothing),
		TEST(test_unequal_mtus_fail_only_a_long_message),
		TEST(test_one_lost_ack_is_retried_and_delivers_once),
		TEST(test_losing_every_ack_delivers_but_completes_in_error),
	};
	const struct CMUnitTest harsh_mode[] = {
		TEST(test_timeout_and_retry_cnt_decide_when_to_give_up),
		TEST(test_late_and_dropped_messages_arrive_once_and_in_order),
	};
	int failures = cmocka_run_group_tests(either_mode, NULL, NULL);

	if (getenv(MODEL_HARSH_ENV) != NULL)
		failures += cmocka_run_group_tests(harsh_mode, NULL, NULL);
	return failures > 0;
}
