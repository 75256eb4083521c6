/* SPDX-License-Identifier: BSD-3-Clause */
/* The hooks of the verbs control path: asking mlx5dv where each queue's memory and register are. */
#include <stdlib.h>
#include <string.h>

#include "mlx5.h"

/* Each of these variables makes libmlx5 lay its queues out in a way that we do not parse. */
static bool
supports(struct ibv_device *device)
{
	static const char *const switches[] = {"MLX5_QP_SIGNATURE", "MLX5_SRQ_SIGNATURE"};

	if (!mlx5dv_is_supported(device))
		return false;
	for (size_t i = 0; i < RTE_DIM(switches); i++) {
		if (getenv(switches[i]) != NULL) {
			O2_LOG(mlx5, NOTICE, "this driver cannot run while %s is set", switches[i]);
			return false;
		}
	}
	return true;
}

/*
 * BlueFlame takes many stores, so no other thread may write the same register. libmlx5 shares
 * registers between threads, under a lock that we cannot take, but gives a thread domain one to
 * itself. If there is none to be had, as on hosts without write combining, each doorbell is a
 * single 8-byte store, which needs no lock.
 */
static void
claim_register(struct mlx5_cq *cq)
{
	struct verbs_dev *dev = cq->verbs.dev;
	struct ibv_parent_domain_init_attr attr = {.pd = dev->pd};
	struct ibv_pd *parent = NULL;

	attr.td = ibv_alloc_td(dev->context, &(struct ibv_td_init_attr){0});
	if (attr.td != NULL)
		parent = ibv_alloc_parent_domain(dev->context, &attr);
	if (parent == NULL) {
		O2_LOG(mlx5, INFO, "%s has no send register to spare, so BlueFlame is off",
		       dev->base.name);
		if (attr.td != NULL)
			ibv_dealloc_td(attr.td);
		return;
	}
	cq->thread_domain = attr.td;
	cq->verbs.qp_pd = parent;
}

static int
cq_start(struct verbs_cq *base)
{
	struct mlx5_cq *cq = mlx5_cq_of(base);
	struct mlx5dv_srq srq = {0};
	struct mlx5dv_obj query = {.srq = {.in = base->srq, .out = &srq}};

	if (base->srq != NULL) {
		int error = mlx5dv_init_obj(&query, MLX5DV_OBJ_SRQ);

		if (error != 0 || srq.stride != sizeof(struct mlx5_shared_wqe))
			return -EOPNOTSUPP;
		cq->shared = (struct mlx5_shared_queue){.wqes = srq.buf,
		                                        .record = srq.dbrec,
		                                        .first_free = srq.head,
		                                        .tail = srq.tail};
	}
	claim_register(cq);
	return 0;
}

static void
cq_stop(struct verbs_cq *base)
{
	struct mlx5_cq *cq = mlx5_cq_of(base);

	if (cq->thread_domain == NULL)
		return;
	ibv_dealloc_pd(base->qp_pd);
	ibv_dealloc_td(cq->thread_domain);
	cq->thread_domain = NULL;
	cq->has_register = false;
}

/*
 * We parse 64-byte CQEs. Asking for them overrides MLX5_CQE_SIZE, which DPDK's own mlx5 driver sets
 * to 128 in the whole process if it was built for 128-byte cache lines, as is usual on arm64.
 */
static struct ibv_cq *
create_cq(struct ibv_context *context, int size, void *cq_context, struct ibv_comp_channel *channel,
          int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = size, .cq_context = cq_context, .channel = channel, .comp_vector = vector};
	struct mlx5dv_cq_init_attr layout = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
	                                     .cqe_size = sizeof(struct mlx5_cqe64)};

	return ibv_cq_ex_to_cq(mlx5dv_create_cq(context, &attr, &layout));
}

static int
hw_cq_start(struct verbs_hw_cq *base)
{
	struct mlx5_hw_cq *hw_cq = mlx5_hw_cq_of(base);
	struct mlx5dv_cq cq = {0};
	struct mlx5dv_obj query = {.cq = {.in = base->ibv, .out = &cq}};

	if (mlx5dv_init_obj(&query, MLX5DV_OBJ_CQ) != 0 || cq.cqe_size != sizeof(*hw_cq->start))
		return -EOPNOTSUPP;
	hw_cq->next = hw_cq->start = cq.buf;
	hw_cq->end = hw_cq->start + cq.cqe_cnt;
	hw_cq->record = cq.dbrec;
	hw_cq->number = cq.cqn;
	hw_cq->arm_register = (uint8_t *)cq.cq_uar + MLX5_CQ_DOORBELL;
	/* Mark the CQEs as left from an earlier lap, so that a poll need only test the owner bit.
	 */
	for (struct mlx5_cqe64 *cqe = hw_cq->start; cqe != hw_cq->end; cqe++)
		mlx5dv_set_cqe_owner(cqe, 1);
	return 0;
}

/* Obeys the variable with which users turn BlueFlame off in libmlx5. */
static bool
blueflame_is_wanted(void)
{
	const char *shut_up = getenv("MLX5_SHUT_UP_BF");

	return shut_up == NULL || strcmp(shut_up, "0") == 0;
}

static void
doorbell_start(struct mlx5_send_queue *sq, struct mlx5_cq *cq, const struct mlx5dv_qp *layout)
{
	bool private_register = cq->thread_domain != NULL;

	sq->record = &layout->dbrec[MLX5_SND_DBR];
	sq->own_half = (uintptr_t)layout->bf.reg;
	sq->half = private_register ? &cq->half : &sq->own_half;
	/* Only the first QP sets it, since the CQ's thread may be using it for the others. */
	if (private_register && !cq->has_register) {
		cq->half = sq->own_half;
		cq->has_register = true;
	}
	sq->half_size = layout->bf.size;
	sq->blueflame_max = private_register && blueflame_is_wanted() ? layout->bf.size : 0;
}

static int
qp_start(struct verbs_qp *base)
{
	struct mlx5_qp *qp = mlx5_qp_of(&base->base);
	struct mlx5dv_qp layout = {0};
	struct mlx5dv_obj query = {.qp = {.in = base->ibv, .out = &layout}};

	if (mlx5dv_init_obj(&query, MLX5DV_OBJ_QP) != 0 || layout.sq.stride != MLX5_BLOCK ||
	    layout.sq.wqe_cnt * MLX5_BLOCK < MLX5_WQE_MAX)
		return -EOPNOTSUPP;
	if (layout.rq.wqe_cnt > 0 && layout.rq.stride != sizeof(*qp->rq.wqes))
		return -EOPNOTSUPP;
	qp->sq.operations = calloc(layout.sq.wqe_cnt, sizeof(*qp->sq.operations));
	if (qp->sq.operations == NULL)
		return -ENOMEM;
	mlx5_send_queue_start(qp, layout.sq.buf, layout.sq.wqe_cnt);
	doorbell_start(&qp->sq, mlx5_cq_of(base->cq), &layout);
	qp->rq = (struct mlx5_recv_queue){
		.wqes = layout.rq.wqe_cnt > 0 ? layout.rq.buf : NULL,
		.record = &layout.dbrec[MLX5_RCV_DBR],
		.offset_mask = (size_t)(layout.rq.wqe_cnt - 1) * layout.rq.stride,
	};
	base->send_room = RTE_MIN(base->send_room, layout.sq.wqe_cnt * MLX5_BLOCK / MLX5_WQE_MAX);
	base->inline_max = MLX5_INLINE_MAX;
	return 0;
}

static void
qp_free(struct verbs_qp *base)
{
	free(mlx5_qp_of(&base->base)->sq.operations);
}

static const struct fab_burst_ops burst_ops = {
	.cq_poll = mlx5_cq_poll,
	.send_begin = mlx5_send_begin,
	.send_end = mlx5_send_end,
	.flush = mlx5_flush,
	.recv_release = mlx5_recv_release,
	.write = mlx5_write,
	.key_bind = mlx5_key_bind,
	.key_revoke = mlx5_key_revoke,
	.cq_arm = verbs_cq_arm,
	.qp_attach = mlx5_qp_attach,
	.qp_detach = verbs_qp_detach,
	.qp_reclaim = verbs_qp_reclaim,
};

static const struct verbs_datapath datapath = {
	.burst = &burst_ops,
	.cq_size = sizeof(struct mlx5_cq),
	.hw_cq_size = sizeof(struct mlx5_hw_cq),
	.qp_size = sizeof(struct mlx5_qp),
	.supports = supports,
	.cq_start = cq_start,
	.cq_stop = cq_stop,
	.create_cq = create_cq,
	.hw_cq_start = hw_cq_start,
	.qp_start = qp_start,
	.qp_free = qp_free,
	.post_receives = mlx5_post_receives,
	.hw_cq_arm = mlx5_hw_cq_arm,
};

static bool
probe(uint32_t addr)
{
	return verbs_probe(&datapath, addr);
}

static int
open_device(const struct fab_dev_conf *conf, struct fab_dev **dev, struct o2_error *error)
{
	return verbs_open(&datapath, conf, dev, error);
}

const struct fab_driver fab_mlx5_driver = {.name = "mlx5", .probe = probe, .open = open_device};
