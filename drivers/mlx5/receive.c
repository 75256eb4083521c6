/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting receive buffers, to a QP's own receive queue or to the shared one. The card reads the
 * doorbell record when it needs a buffer, so no register is written.
 */
#include "mlx5.h"

/* Each buffer lies at offset id * scale of the QP's region, so ids may be indexes or offsets. */
static __rte_always_inline void
post_own(struct mlx5_qp *qp, const uint32_t *ids, size_t count, size_t scale)
{
	struct mlx5_recv_queue *rq = &qp->rq;
	struct mlx5_wqe_data_seg *wqes = rq->wqes;
	uintptr_t region = (uintptr_t)qp->verbs.own.region.addr;
	size_t offset = rq->posted * sizeof(*wqes), mask = rq->offset_mask;
	size_t posted = rq->posted + count;

	rq->posted = posted;
	for (const uint32_t *end = ids + count; ids != end; ids++) {
		offset &= mask;
		mlx5_recv_wqe(wqes, offset)->addr = htobe64(region + *ids * scale);
		offset += sizeof(*wqes);
	}
	mlx5_release_barrier();
	*rq->record = htobe32((uint16_t)posted);
}

/* The list cannot run out: it has a WQE for every buffer, and one more for its tail. */
static __rte_noinline void
post_shared(struct mlx5_cq *cq, const uint32_t *ids, unsigned int count)
{
	const struct verbs_receives receives = cq->verbs.shared;
	struct mlx5_shared_wqe *wqes = cq->shared.wqes;
	uint16_t index = cq->shared.first_free;

	for (unsigned int i = 0; i < count; i++) {
		mlx5dv_set_data_seg(&wqes[index].data, FAB_MESSAGE_MAX, receives.region.lkey,
		                    (uintptr_t)verbs_receive_buffer(&receives, ids[i]));
		index = be16toh(wqes[index].link.next_wqe_index);
	}
	cq->shared.first_free = index;
	cq->shared.posted += count;
	mlx5_release_barrier();
	*cq->shared.record = htobe32(cq->shared.posted);
}

/*
 * The verbs driver's accounting calls this, with buffer indexes: once to fill a QP's own receive
 * queue, and with qp NULL for every buffer that goes to the shared one.
 */
void
mlx5_post_receives(struct verbs_cq *cq, struct verbs_qp *qp, const uint32_t *ids,
                   unsigned int count)
{
	if (qp != NULL)
		post_own(mlx5_qp_of(&qp->base), ids, count, FAB_MESSAGE_MAX);
	else
		post_shared(mlx5_cq_of(cq), ids, count);
}

/* Writes the length and key of every WQE once, so that posting a buffer is one store. */
void
mlx5_recv_queue_start(struct mlx5_qp *qp)
{
	for (size_t offset = 0; offset <= qp->rq.offset_mask; offset += sizeof(*qp->rq.wqes))
		mlx5dv_set_data_seg(mlx5_recv_wqe(qp->rq.wqes, offset), FAB_MESSAGE_MAX,
		                    qp->verbs.own.region.lkey, 0);
}

/* A QP that has failed needs no more buffers of its own, and its receive queue may be gone. */
void
mlx5_recv_release(struct fab_qp *base, const uint32_t *ids, unsigned int count)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);

	if (qp->rq.wqes == NULL)
		verbs_recv_release(base, ids, count);
	else if (likely(qp->verbs.state == VERBS_QP_LIVE))
		post_own(qp, ids, count, 1);
}
