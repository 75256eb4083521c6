/* SPDX-License-Identifier: BSD-3-Clause */
/* Reliable-connection queue pairs: creation, state changes, and the list of those left waiting. */
#include <errno.h>
#include <stdlib.h>

#include "device.h"

#define INIT_ATTRS (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define RTR_ATTRS                                                        \
	(IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RTS_ATTRS                                                               \
	(IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
	 IBV_QP_MAX_QP_RD_ATOMIC)
#define LIVE_ATTRS (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER)

/* Any state may also go to RESET or ERR, with no attributes. */
static const struct transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	unsigned int required;
	unsigned int optional;
} transitions[] = {
	{IBV_QPS_RESET, IBV_QPS_INIT, INIT_ATTRS, 0},
	{IBV_QPS_INIT, IBV_QPS_INIT, 0, INIT_ATTRS},
	{IBV_QPS_INIT, IBV_QPS_RTR, RTR_ATTRS, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
	{IBV_QPS_RTR, IBV_QPS_RTS, RTS_ATTRS, LIVE_ATTRS},
	{IBV_QPS_RTS, IBV_QPS_RTS, 0, LIVE_ATTRS},
};

/* QPs that wait for a peer or a delay, and failed ones, whose new receives must be flushed. */
static LIST_HEAD(, qp) watched;

static void
set_wake_time(struct qp *qp, uint64_t wake_at)
{
	if (wake_at != NEVER && qp->wake_at == NEVER)
		LIST_INSERT_HEAD(&watched, qp, watch_link);
	else if (wake_at == NEVER && qp->wake_at != NEVER)
		LIST_REMOVE(qp, watch_link);
	qp->wake_at = wake_at;
}

static void
reset_queues(struct qp *qp)
{
	static uint64_t last_serial;
	const struct send_queue *sq = &qp->sq;

	qp->serial = ++last_serial;
	qp->sq = (struct send_queue){
		.ring = sq->ring,
		.record = sq->record,
		.blocks = sq->blocks,
		.fetched = sq->fetched,
		.records = sq->records,
		.retry_at = NEVER,
	};
	qp->rq.posted = qp->rq.consumed = 0;
}

static void
lay_out_queues(struct qp *qp, const struct mlx5_ib_create_qp *request)
{
	qp->rq = (struct recv_queue){
		.owner = &qp->object,
		.ring = request->buf_addr,
		.record = request->db_addr + MLX5_RCV_DBR * sizeof(__be32),
		.entries = request->rq_wqe_count,
		.stride = 1U << request->rq_wqe_shift,
	};
	qp->sq = (struct send_queue){
		.ring = request->buf_addr + (uint64_t)qp->rq.entries * qp->rq.stride,
		.record = request->db_addr + MLX5_SND_DBR * sizeof(__be32),
		.blocks = request->sq_wqe_count,
		.fetched = must_alloc((size_t)request->sq_wqe_count * MLX5_SEND_WQE_BB),
		.records = must_alloc(request->sq_wqe_count * sizeof(*qp->sq.records)),
	};
	reset_queues(qp);
}

int
qp_create(struct context *context, struct call *call)
{
	const struct ib_uverbs_create_qp *in = call->in;
	const struct mlx5_ib_create_qp *request = DRIVER_DATA(in);
	struct ib_uverbs_create_qp_resp *out = call->out;
	struct mlx5_ib_create_qp_resp *card = DRIVER_DATA(out);
	struct object *pd = object_find(context, OBJECT_PD, in->pd_handle);
	struct cq *send_cq = object_find(context, OBJECT_CQ, in->send_cq_handle);
	struct cq *recv_cq = object_find(context, OBJECT_CQ, in->recv_cq_handle);
	struct srq *srq = in->is_srq ? object_find(context, OBJECT_SRQ, in->srq_handle) : NULL;
	struct send_register *send_register;
	int register_index = doorbell_assign(context, request, &send_register);
	struct qp *qp;

	if (in->qp_type != IBV_QPT_RC || (request->flags & MLX5_QP_FLAG_SIGNATURE))
		return -EOPNOTSUPP;
	if (pd == NULL || send_cq == NULL || recv_cq == NULL || (in->is_srq && srq == NULL) ||
	    register_index < 0)
		return -EINVAL;
	qp = object_create(context, OBJECT_QP, pd, sizeof(*qp));
	if (qp == NULL)
		return -ENOMEM;
	qp->object.user_handle = in->user_handle;
	qp->wake_at = NEVER;
	qp->random = harsh_new_stream();
	qp->user_index = request->uidx;
	qp->scatter_to_cqe = request->flags & MLX5_QP_FLAG_SCATTER_CQE;
	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->srq = srq;
	qp->send_register = send_register;
	send_cq->object.users++;
	recv_cq->object.users++;
	send_register->qps++;
	if (srq != NULL)
		srq->object.users++;
	lay_out_queues(qp, request);

	out->qp_handle = out->qpn = qp->object.id;
	out->max_send_wr = qp->attr.max_send_wr = in->max_send_wr;
	out->max_recv_wr = qp->attr.max_recv_wr = in->max_recv_wr;
	out->max_send_sge = qp->attr.max_send_sge = in->max_send_sge;
	out->max_recv_sge = qp->attr.max_recv_sge = in->max_recv_sge;
	out->max_inline_data = qp->attr.max_inline_data = in->max_inline_data;
	card->bfreg_index = register_index;
	return 0;
}

void
qp_release(struct qp *qp)
{
	set_wake_time(qp, NEVER);
	cq_forget(qp->send_cq, qp);
	cq_forget(qp->recv_cq, qp);
	qp->send_cq->object.users--;
	qp->recv_cq->object.users--;
	qp->send_register->qps--;
	if (qp->srq != NULL)
		qp->srq->object.users--;
	free(qp->sq.fetched);
	free(qp->sq.records);
}

struct qp *
qp_peer(const struct qp *qp)
{
	return object_find(NULL, OBJECT_QP, qp->attr.dest_qp_num);
}

void
qp_write_held_cqes(struct qp *qp)
{
	cq_write_held(qp->send_cq);
	cq_write_held(qp->recv_cq);
}

bool
qp_lose_acks(uint32_t number, uint32_t count)
{
	struct qp *qp = object_find(NULL, OBJECT_QP, number);

	if (qp != NULL)
		qp->acks_to_lose = count;
	return qp != NULL;
}

static bool
transition_allowed(enum ibv_qp_state from, enum ibv_qp_state to, unsigned int attrs)
{
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return attrs == 0;
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return (attrs & ~transitions[i].optional) == transitions[i].required;
	return false;
}

static void
copy_attributes(struct ib_uverbs_query_qp_resp *attr, const struct ib_uverbs_modify_qp *in)
{
	if (in->attr_mask & IBV_QP_PORT)
		attr->port_num = in->port_num;
	if (in->attr_mask & IBV_QP_ACCESS_FLAGS)
		attr->qp_access_flags = in->qp_access_flags;
	if (in->attr_mask & IBV_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = in->min_rnr_timer;
	if (in->attr_mask & IBV_QP_DEST_QPN) {
		attr->dest = in->dest;
		attr->dest_qp_num = in->dest_qp_num;
		attr->path_mtu = in->path_mtu;
		attr->rq_psn = in->rq_psn & PSN_MASK;
		attr->max_dest_rd_atomic = in->max_dest_rd_atomic;
	}
	if (in->attr_mask & IBV_QP_SQ_PSN) {
		attr->sq_psn = in->sq_psn & PSN_MASK;
		attr->timeout = in->timeout;
		attr->retry_cnt = in->retry_cnt;
		attr->rnr_retry = in->rnr_retry;
		attr->max_rd_atomic = in->max_rd_atomic;
	}
}

int
qp_modify(struct context *context, struct call *call)
{
	const struct ib_uverbs_modify_qp *in = call->in;
	struct qp *qp = object_find(context, OBJECT_QP, in->qp_handle);
	enum ibv_qp_state state;

	if (qp == NULL)
		return -EINVAL;
	state = in->attr_mask & IBV_QP_STATE ? in->qp_state : qp->attr.qp_state;
	if (!transition_allowed(qp->attr.qp_state, state, in->attr_mask & ~IBV_QP_STATE))
		return -EINVAL;
	copy_attributes(&qp->attr, in);
	qp_write_held_cqes(qp);
	if (state == IBV_QPS_ERR)
		qp_fail(qp);
	else if (state == IBV_QPS_RESET)
		reset_queues(qp);
	qp->attr.qp_state = qp->attr.cur_qp_state = state;
	qp_progress(qp);
	return 0;
}

int
qp_query(struct context *context, struct call *call)
{
	const struct ib_uverbs_query_qp *in = call->in;
	const struct qp *qp = object_find(context, OBJECT_QP, in->qp_handle);

	if (qp == NULL)
		return -EINVAL;
	*(struct ib_uverbs_query_qp_resp *)call->out = qp->attr;
	return 0;
}

void
qp_fail(struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp->attr.qp_state = qp->attr.cur_qp_state = IBV_QPS_ERR;
	set_wake_time(qp, 0);
	qp_write_held_cqes(qp);
	if (qp->srq != NULL)
		object_raise(&qp->object, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void
qp_progress(struct qp *qp)
{
	uint64_t wake_at = requester_run(qp);

	if (qp->attr.qp_state == IBV_QPS_ERR) {
		responder_flush(qp);
		/* On a whole tick, so that all failed QPs share one wakeup. */
		wake_at = roundup(now_us() + 1, TICK_US);
	}
	set_wake_time(qp, wake_at);
}

uint64_t
qp_tick(void)
{
	uint64_t now = now_us(), earliest = NEVER;
	struct qp *qp, *next;

	/* Progress can add other QPs at the head, but removes only its own. */
	for (qp = LIST_FIRST(&watched); qp != NULL; qp = next) {
		next = LIST_NEXT(qp, watch_link);
		if (qp->wake_at <= now)
			qp_progress(qp);
	}
	LIST_FOREACH(qp, &watched, watch_link)
		earliest = MIN(earliest, qp->wake_at);
	return earliest;
}
