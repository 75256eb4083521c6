/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sending side of a QP: when each WQE runs, when it is sent again, and when it completes.
 *
 * As on a card, the QP sends ahead without waiting for acknowledgements, and an acknowledgement
 * covers all earlier WQEs. When one is overdue the QP goes back to its oldest unacknowledged WQE.
 */
#include "device.h"

#define RNR_RETRY_FOREVER 7
#define PAUSE_ONE_IN 32
/* A card takes many seconds to give up on a peer. Outside the harsh mode, tests need not. */
#define DEAD_PEER_US 250000
#define SLOW_PEER_US 15000000

/* Decodes InfiniBand's five-bit RNR timer: 10 us, 20, 30, 40, 60, 80... Code 0 is the longest. */
static uint64_t
rnr_timer_us(unsigned int code)
{
	if (code == 1)
		return 10;
	if (code == 0)
		code = 32;
	return (code % 2 == 0 ? UINT64_C(10) : UINT64_C(15)) << (code / 2);
}

/* When a message sent now is overdue. `timeout` means 4.096 us times 2 to that power. */
static uint64_t
ack_deadline(const struct qp *qp)
{
	if (!harsh_mode)
		return now_us() + TICK_US;
	return qp->attr.timeout == 0 ? NEVER
	                             : now_us() + (UINT64_C(4096) << qp->attr.timeout) / 1000;
}

/* Completes the oldest unacknowledged WQE. A success gets a CQE only if the WQE asks for one. */
static void
complete_oldest(struct qp *qp, uint8_t syndrome)
{
	struct send_queue *sq = &qp->sq;
	struct completion completion;
	struct wqe wqe;

	wqe_load(qp, sq->acked, &wqe);
	sq->acked += wqe.blocks;
	if (syndrome == SYNDROME_NONE && !(wqe.ctrl.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE))
		return;
	completion = (struct completion){
		.type = syndrome == SYNDROME_NONE ? MLX5_CQE_REQ : MLX5_CQE_REQ_ERR,
		.syndrome = syndrome,
		.send_opcode = wqe.opcode,
		.wqe_counter = wqe.index,
		.send_queue_end = sq->acked,
		.length = sq->records[wqe.index % sq->blocks].length,
	};
	cq_push(qp->send_cq, qp, &completion);
}

/* Every WQE before `end` has succeeded, and none after it awaits an answer. */
static void
acknowledge(struct qp *qp, uint16_t end)
{
	struct send_queue *sq = &qp->sq;

	while (sq->acked != end)
		complete_oldest(qp, SYNDROME_NONE);
	sq->retry_at = NEVER;
	sq->retries = 0;
	sq->silent_since = 0;
}

/* Nothing from this WQE on is sent. It fails the QP once the WQEs before it have completed. */
static void
fail_at(struct send_queue *sq, uint16_t index, uint8_t syndrome)
{
	sq->failure = syndrome;
	sq->failed_index = index;
}

static void
retry_by(struct send_queue *sq, uint64_t deadline)
{
	sq->retry_at = MIN(sq->retry_at, deadline);
	if (sq->silent_since == 0)
		sq->silent_since = now_us();
}

static bool
may_retry(const struct qp *qp)
{
	const struct qp *peer = qp_peer(qp);
	bool is_starting = peer != NULL && peer->attr.qp_state == IBV_QPS_INIT;

	if (harsh_mode)
		return qp->sq.retries < qp->attr.retry_cnt;
	return now_us() - qp->sq.silent_since < (is_starting ? SLOW_PEER_US : DEAD_PEER_US);
}

static void
go_back(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;

	sq->retry_at = NEVER;
	sq->next = sq->acked;
	if (!may_retry(qp)) {
		fail_at(sq, sq->acked, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
		return;
	}
	sq->retries++;
	counters.retransmissions++;
}

/* The model asks again at each tick, for as long as the QP's RNR retries would have lasted. */
static bool
may_wait_for_buffer(struct qp *qp)
{
	uint64_t limit = qp->attr.rnr_retry * rnr_timer_us(qp_peer(qp)->attr.min_rnr_timer);

	if (qp->sq.no_buffer_since == 0)
		qp->sq.no_buffer_since = now_us();
	return qp->attr.rnr_retry == RNR_RETRY_FOREVER || now_us() - qp->sq.no_buffer_since < limit;
}

/* Tries the WQE at sq.next. Returns false if that WQE must wait for a receive buffer. */
static bool
try_next(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;
	bool is_first = sq->next == (uint16_t)sq->started;
	struct attempt attempt;
	struct wqe wqe = {0};

	wqe_load(qp, sq->next, &wqe);
	attempt = wqe_attempt(qp, &wqe, is_first);
	if (is_first)
		sq->started += wqe.blocks;
	if (attempt.result == ATTEMPT_ANSWERED || attempt.result == ATTEMPT_NO_BUFFER)
		acknowledge(qp, wqe.index);
	if (attempt.result == ATTEMPT_NO_BUFFER) {
		if (may_wait_for_buffer(qp))
			return false;
		attempt.syndrome = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
	}
	sq->no_buffer_since = 0;
	if (attempt.syndrome != SYNDROME_NONE) {
		fail_at(sq, wqe.index, attempt.syndrome);
		return true;
	}
	sq->next += wqe.blocks;
	if (attempt.result == ATTEMPT_UNANSWERED)
		retry_by(sq, ack_deadline(qp));
	else if (attempt.result == ATTEMPT_DROPPED)
		retry_by(sq, now_us() + TICK_US);
	else if (sq->acked == wqe.index)
		acknowledge(qp, sq->next);
	return true;
}

/* Sends what it can. Returns when the QP can send more, if only time holds it back. */
static uint64_t
send_wqes(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;

	while (sq->next != (sq->failure != SYNDROME_NONE ? sq->failed_index : sq->rung) &&
	       qp->attr.qp_state != IBV_QPS_ERR) {
		if (harsh_mode && now_us() < sq->resume_at)
			return sq->resume_at;
		if (!try_next(qp))
			return now_us() + TICK_US;
		if (harsh_chance(&qp->random, PAUSE_ONE_IN))
			sq->resume_at = now_us() + harsh_delay_us(&qp->random);
	}
	return NEVER;
}

void
requester_announce(struct qp *qp, uint16_t end)
{
	if (harsh_mode && qp->sq.next == qp->sq.rung)
		qp->sq.resume_at = now_us() + harsh_delay_us(&qp->random);
	qp->sq.rung = end;
}

uint64_t
requester_run(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;
	uint64_t resume_at;

	if (qp->attr.qp_state != IBV_QPS_ERR && sq->retry_at <= now_us())
		go_back(qp);
	resume_at = send_wqes(qp);
	if (qp->attr.qp_state != IBV_QPS_ERR) {
		if (sq->failure == SYNDROME_NONE || sq->acked != sq->failed_index)
			return MIN(resume_at, sq->retry_at);
		complete_oldest(qp, sq->failure);
		qp_fail(qp);
	}
	while (sq->acked != sq->rung)
		complete_oldest(qp, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	return NEVER;
}

void
requester_report(struct qp *qp, const struct completion *completion)
{
	struct send_queue *sq = &qp->sq;
	struct wqe wqe = {0};

	while (harsh_mode && completion->syndrome == SYNDROME_NONE &&
	       sq->reported != completion->send_queue_end) {
		wqe_load(qp, sq->reported, &wqe);
		wqe_check_untouched(qp, &wqe);
		sq->reported += wqe.blocks;
	}
	sq->reported = completion->send_queue_end;
}
