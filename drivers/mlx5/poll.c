/* SPDX-License-Identifier: BSD-3-Clause */
/* Hardware CQs: parsing CQEs, and asking for a completion event. */
#include <string.h>

#include "mlx5.h"

#define QP_NUMBER_MASK 0xffffffU
#define INDEX_MASK 0xffffffU
#define KIND_MASK 0xfc /* of op_own: the type, and where the data is */
#define SEND_OPCODE_SHIFT 24
#define ARM_SEQUENCE_SHIFT 28
#define ARM_SEQUENCE_MASK 3U

/* In a CQE's last word: the QP number, the type, where the data is, and the owner bit. */
#define SAME_KIND_MASK htobe64(UINT64_C(0x00ffffff000000fd))

#define ERROR_BYTE(cqe, name) (((const uint8_t *)(cqe))[offsetof(struct mlx5_err_cqe, name)])

enum {
	RECORD_CONSUMED,
	RECORD_ARM
};

/* The card writes the owner bit last, and flips it on each lap. */
static inline bool
is_written(const struct mlx5_cqe64 *cqe, uint8_t owner)
{
	if ((*(const volatile uint8_t *)&cqe->op_own ^ owner) & MLX5_CQE_OWNER_MASK)
		return false;
	mlx5_acquire_barrier();
	return true;
}

/* Whether a CQE is written, and is for the same QP and of the same kind as an earlier one. */
static inline bool
is_like(const struct mlx5_cqe64 *cqe, mlx5_word earlier_last_word)
{
	mlx5_word word = *(const volatile mlx5_word *)&cqe->sop_drop_qpn;

	if ((word ^ earlier_last_word) & SAME_KIND_MASK)
		return false;
	mlx5_acquire_barrier();
	return true;
}

static inline uint32_t
qp_number_of(const struct mlx5_cqe64 *cqe)
{
	return be32toh(cqe->sop_drop_qpn) & QP_NUMBER_MASK;
}

static enum ibv_wc_status
status_of(const struct mlx5_cqe64 *cqe)
{
	static const uint8_t statuses[UINT8_MAX + 1] = {
		[MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = IBV_WC_LOC_LEN_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = IBV_WC_LOC_QP_OP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = IBV_WC_LOC_PROT_ERR,
		[MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = IBV_WC_WR_FLUSH_ERR,
		[MLX5_CQE_SYNDROME_MW_BIND_ERR] = IBV_WC_MW_BIND_ERR,
		[MLX5_CQE_SYNDROME_BAD_RESP_ERR] = IBV_WC_BAD_RESP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = IBV_WC_LOC_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = IBV_WC_REM_INV_REQ_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = IBV_WC_REM_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = IBV_WC_REM_OP_ERR,
		[MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = IBV_WC_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = IBV_WC_RNR_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = IBV_WC_REM_ABORT_ERR,
	};
	uint8_t status = statuses[ERROR_BYTE(cqe, syndrome)];

	return status != IBV_WC_SUCCESS ? status : IBV_WC_GENERAL_ERR;
}

/* Returns the id of the shared buffer that a CQE is for, and moves its WQE to the list's tail. */
static inline uint32_t
take_shared(struct verbs_cq *cq, const struct mlx5_cqe64 *cqe)
{
	struct mlx5_shared_queue *shared = &mlx5_cq_of(cq)->shared;
	uint64_t buffer;

	shared->wqes[shared->tail].link.next_wqe_index = cqe->wqe_counter;
	shared->tail = be16toh(cqe->wqe_counter);
	buffer = be64toh(shared->wqes[shared->tail].data.addr);
	return (buffer - (uintptr_t)cq->shared.region.addr) / FAB_MESSAGE_MAX;
}

/*
 * Delivers the message of this CQE, and those of the same QP that follow it before stop. A CQE has
 * no request id, but the WQEs complete in order and still point at their buffers.
 */
static __rte_always_inline const struct mlx5_cqe64 *
receive_run(const struct mlx5_qp *qp, const struct mlx5_cqe64 *cqe, const struct mlx5_cqe64 *stop,
            struct fab_wc **next_wc)
{
	struct mlx5_wqe_data_seg *wqes = qp->rq.wqes;
	size_t offset = be16toh(cqe->wqe_counter) * sizeof(*wqes);
	mlx5_word first = *(const mlx5_word *)&cqe->sop_drop_qpn;
	struct fab_wc *wc = *next_wc;

	do {
		offset &= qp->rq.offset_mask;
		wc->buffer = (void *)be64toh(mlx5_recv_wqe(wqes, offset)->addr);
		wc->id = (uint8_t *)wc->buffer - qp->verbs.own.region.addr;
		wc->type = FAB_WC_RECV;
		wc->length = be32toh(cqe->byte_cnt);
		wc->tag = qp->verbs.base.tag;
		wc++;
		offset += sizeof(*wqes);
	} while (++cqe != stop && is_like(cqe, first));
	*next_wc = wc;
	return cqe;
}

/* The latest operation that a send CQE covers. */
static inline uint32_t
operation_of(const struct verbs_qp *qp, const struct mlx5_cqe64 *cqe)
{
	const struct mlx5_send_queue *sq = &container_of(qp, const struct mlx5_qp, verbs)->sq;

	return sq->operations[be16toh(cqe->wqe_counter) & sq->block_mask];
}

/* The receive queue of an unknown, drained or detached QP may have been freed, so it is not read.
 */
static inline unsigned int
on_message(struct verbs_cq *cq, struct verbs_qp *qp, const struct mlx5_cqe64 *cqe,
           struct fab_wc *wc)
{
	uint32_t length = be32toh(cqe->byte_cnt);
	struct fab_wc *next = wc;

	if (cq->srq != NULL)
		next += verbs_on_recv(cq, qp, take_shared(cq, cqe), length, wc);
	else if (qp != NULL && qp->state < VERBS_QP_SILENT)
		receive_run(mlx5_qp_of(&qp->base), cqe, cqe + 1, &next);
	else
		verbs_recv_drop(cq, qp, UINT32_MAX);
	/* The card puts a very short message in the CQE, and not in its buffer. */
	if (unlikely(cqe->op_own & MLX5_INLINE_SCATTER_32) && next != wc)
		memcpy(wc->buffer, cqe, length);
	return next != wc;
}

/* What the WQE of an error CQE was, for the log. */
static const char *
failed_work(const struct mlx5_cqe64 *cqe)
{
	if (cqe->op_own >> 4 != MLX5_CQE_REQ_ERR)
		return "receive WQE";
	switch (be32toh(cqe->sop_drop_qpn) >> SEND_OPCODE_SHIFT) {
	case MLX5_OPCODE_SEND:
		return "SEND WQE";
	case MLX5_OPCODE_RDMA_WRITE:
		return "RDMA WRITE WQE";
	case MLX5_OPCODE_UMR:
		return "UMR WQE";
	default:
		return "unknown WQE";
	}
}

/* Keeps the card's own account of the failure, which its maker's support will ask for. */
static __rte_noinline unsigned int
on_error(struct verbs_cq *cq, struct verbs_qp *qp, const struct mlx5_cqe64 *cqe, struct fab_wc *wc)
{
	const struct verbs_failure failure = {
		.status = status_of(cqe),
		.vendor_error = ERROR_BYTE(cqe, vendor_err_synd),
		.work = failed_work(cqe),
		.index = be16toh(cqe->wqe_counter),
	};

	verbs_note_failure(qp, failure);
	return verbs_on_error(cq, qp, failure.status, wc);
}

/* A receive WQE was used up without bringing a message. A shared buffer must not be lost. */
static void
recycle_buffer(struct verbs_cq *cq, const struct mlx5_cqe64 *cqe)
{
	if (cq->srq != NULL)
		verbs_shared_recycle(cq, take_shared(cq, cqe));
}

/* Handles any one CQE. qp is NULL if unknown. Returns how many completions it stored: 0 or 1. */
static inline unsigned int
on_any(struct verbs_cq *cq, struct verbs_qp *qp, const struct mlx5_cqe64 *cqe, struct fab_wc *wc)
{
	switch (cqe->op_own >> 4) {
	case MLX5_CQE_RESP_SEND:
	case MLX5_CQE_RESP_SEND_IMM:
	case MLX5_CQE_RESP_SEND_INV:
		return on_message(cq, qp, cqe, wc);
	case MLX5_CQE_REQ:
		return verbs_on_sent(cq, qp, qp != NULL ? operation_of(qp, cqe) : 0, wc);
	case MLX5_CQE_RESP_ERR:
		recycle_buffer(cq, cqe);
		return on_error(cq, qp, cqe, wc);
	case MLX5_CQE_RESP_WR_IMM: /* uses up a receive buffer without filling it */
		recycle_buffer(cq, cqe);
		return verbs_on_error(cq, qp, IBV_WC_REM_INV_REQ_ERR, wc);
	case MLX5_CQE_REQ_ERR:
		return on_error(cq, qp, cqe, wc);
	default:
		return verbs_on_error(cq, qp, IBV_WC_GENERAL_ERR, wc);
	}
}

/* Gives the card back the CQEs before next. */
static inline void
consume(struct mlx5_hw_cq *hw_cq, const struct mlx5_cqe64 *next, size_t count)
{
	hw_cq->next = (struct mlx5_cqe64 *)next;
	if (unlikely(next == hw_cq->end)) {
		hw_cq->next = hw_cq->start;
		hw_cq->owner ^= MLX5_CQE_OWNER_MASK;
	}
	verbs_hw_cq_polled(&hw_cq->verbs, count, false);
	mlx5_release_barrier();
	hw_cq->record[RECORD_CONSUMED] = htobe32(hw_cq->verbs.consumed & INDEX_MASK);
}

/* A poll under way. Small enough to travel in registers. */
struct batch {
	struct fab_wc *next;
	size_t room;
};

/* Whether the poll goes on: it has room, and the next CQE is written. */
static __rte_always_inline bool
has_more(struct mlx5_hw_cq *hw_cq, const struct batch *batch)
{
	if (batch->room == 0)
		return false;
	if (is_written(hw_cq->next, hw_cq->owner))
		return true;
	verbs_hw_cq_polled(&hw_cq->verbs, 0, true);
	return false;
}

/* Whether a CQE has this opcode, and its QP, which may be NULL, is live. */
static __rte_always_inline bool
is_live(const struct verbs_qp *qp, const struct mlx5_cqe64 *cqe, uint8_t opcode)
{
	return likely(qp != NULL) && likely(qp->state == VERBS_QP_LIVE) &&
	       (cqe->op_own & KIND_MASK) == opcode << 4;
}

/* Whether it is for a message in one of such a QP's own buffers. */
static __rte_always_inline bool
is_live_message(struct verbs_qp *qp, const struct mlx5_cqe64 *cqe)
{
	return is_live(qp, cqe, MLX5_CQE_RESP_SEND) &&
	       likely(mlx5_qp_of(&qp->base)->rq.wqes != NULL);
}

static __rte_always_inline void
take_messages(struct mlx5_hw_cq *hw_cq, struct verbs_qp *qp, const struct mlx5_cqe64 *cqe,
              struct batch *batch)
{
	const struct mlx5_cqe64 *next = receive_run(
		mlx5_qp_of(&qp->base), cqe, RTE_MIN(cqe + batch->room, hw_cq->end), &batch->next);

	batch->room -= next - cqe;
	consume(hw_cq, next, next - cqe);
}

/* Finishes a poll for count completions, whatever its CQEs are. */
static __rte_noinline int
take_any(struct mlx5_hw_cq *hw_cq, struct batch batch, unsigned int count)
{
	struct verbs_cq *cq = hw_cq->verbs.cq;

	while (has_more(hw_cq, &batch)) {
		const struct mlx5_cqe64 *cqe = hw_cq->next;
		struct verbs_qp *qp = verbs_qp_find(cq, qp_number_of(cqe));

		if (is_live_message(qp, cqe)) {
			take_messages(hw_cq, qp, cqe, &batch);
		} else {
			unsigned int stored = on_any(cq, qp, cqe, batch.next);

			batch.next += stored;
			batch.room -= stored;
			consume(hw_cq, cqe + 1, 1);
		}
	}
	return count - batch.room;
}

/* The same, after a send completion that may have freed some of the QP's buffers or windows. */
static __rte_noinline int
take_after_items(struct mlx5_hw_cq *hw_cq, struct batch batch, unsigned int count,
                 struct verbs_qp *qp)
{
	verbs_items_return(qp);
	return has_more(hw_cq, &batch) ? take_any(hw_cq, batch, count) : (int)(count - batch.room);
}

/*
 * Polls from the next CQE, which is written. count is not 0. This loop takes a live QP's send
 * completions and messages, and leaves the rest of the poll to the functions above once it needs a
 * call. That spares it most register saves, which are nearly a tenth of the cost of a lone message.
 */
static __rte_noinline int
take_from(struct mlx5_hw_cq *hw_cq, struct fab_wc *wcs, unsigned int count)
{
	struct batch batch = {wcs, count};

	do {
		const struct mlx5_cqe64 *cqe = hw_cq->next;
		struct verbs_qp *qp = verbs_qp_find(hw_cq->verbs.cq, qp_number_of(cqe));

		if (is_live_message(qp, cqe)) {
			take_messages(hw_cq, qp, cqe, &batch);
			continue;
		}
		if (unlikely(!is_live(qp, cqe, MLX5_CQE_REQ)))
			return take_any(hw_cq, batch, count);

		unsigned int stored =
			verbs_report_sent(hw_cq->verbs.cq, qp, operation_of(qp, cqe), batch.next);

		batch.next += stored;
		batch.room -= stored;
		consume(hw_cq, cqe + 1, 1);
		if (verbs_holds_items(qp))
			return take_after_items(hw_cq, batch, count, qp);
	} while (has_more(hw_cq, &batch));
	return count - batch.room;
}

/* Most polls find nothing, and those save no registers. */
static __rte_always_inline int
poll_hw_cq(struct mlx5_hw_cq *hw_cq, struct fab_wc *wcs, unsigned int count)
{
	if (is_written(hw_cq->next, hw_cq->owner))
		return take_from(hw_cq, wcs, count);
	verbs_hw_cq_polled(&hw_cq->verbs, 0, true);
	return 0;
}

static __rte_always_inline int
hw_cq_poll(struct verbs_hw_cq *base, struct fab_wc *wcs, unsigned int count)
{
	return count != 0 ? poll_hw_cq(mlx5_hw_cq_of(base), wcs, count) : 0;
}

static __rte_noinline int
poll_in_turn(struct verbs_cq *cq, struct fab_wc *wcs, unsigned int count)
{
	return verbs_cq_poll(cq, wcs, count, hw_cq_poll);
}

int
mlx5_cq_poll(struct fab_cq *base, struct fab_wc *wcs, unsigned int count)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	unsigned int deferred = atomic_load_explicit(&cq->deferred, memory_order_relaxed);

	/* Usually there is one hardware CQ, and no deferred work. */
	if (unlikely(((cq->hw_cqs_polled - 1) | deferred) != 0))
		return poll_in_turn(cq, wcs, count);
	return poll_hw_cq(mlx5_hw_cq_of(cq->hw_cqs[0]), wcs, count);
}

/* ibv_req_notify_cq() will not do: it uses libmlx5's consumer index, which our polls never move. */
int
mlx5_hw_cq_arm(struct verbs_hw_cq *base)
{
	struct mlx5_hw_cq *hw_cq = mlx5_hw_cq_of(base);
	uint32_t request = (base->events & ARM_SEQUENCE_MASK) << ARM_SEQUENCE_SHIFT |
	                   MLX5_CQ_DB_REQ_NOT | (base->consumed & INDEX_MASK);

	hw_cq->record[RECORD_ARM] = htobe32(request);
	mlx5_register_barrier();
	mlx5_write_word(hw_cq->arm_register, htobe64((uint64_t)request << 32 | hw_cq->number));
	mlx5_register_barrier();
	return 0;
}

/*
 * A card may give a new QP the number of a destroyed one whose CQEs have not all been polled. The
 * new QP has no CQEs yet, so every CQE with that number is stale. This relabels them as QP 0, which
 * is never ours, so that the poll drops them.
 */
static void
mark_cqes_stale(const struct mlx5_hw_cq *hw_cq, uint32_t qp_number)
{
	struct mlx5_cqe64 *cqe = hw_cq->next;
	uint8_t owner = hw_cq->owner;

	while (is_written(cqe, owner)) {
		if (qp_number_of(cqe) == qp_number)
			cqe->sop_drop_qpn = 0;
		if (++cqe == hw_cq->end) {
			cqe = hw_cq->start;
			owner ^= MLX5_CQE_OWNER_MASK;
		}
	}
}

void
mlx5_qp_attach(struct fab_qp *base)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);
	struct verbs_qp *older = verbs_qp_find(qp->verbs.cq, qp->verbs.number);

	if (older != NULL)
		mark_cqes_stale(mlx5_hw_cq_of(older->hw_cq), older->number);
	if (qp->rq.wqes != NULL)
		mlx5_recv_queue_start(qp);
	verbs_qp_attach(base);
}
