/* SPDX-License-Identifier: BSD-3-Clause */
/* The send queue: writing WQEs, and telling the card about them. */
#include <string.h>

#include "mlx5.h"

#define SEGMENT 16U
#define FLAGS_OFFSET offsetof(struct mlx5_wqe_ctrl_seg, fm_ce_se)
/* Where the fields of control_word() start. */
#define HEAD_SHIFT 48
#define OPCODE_SHIFT 40
#define QP_NUMBER_SHIFT 16
/* Turns a distance in the queue into a block count at HEAD_SHIFT. */
#define BYTES_TO_HEAD ((UINT64_C(1) << HEAD_SHIFT) / MLX5_BLOCK)
#define NO_QP 0xffffffU

#define UMR_FLAG(name) MLX5_WQE_UMR_CTRL_FLAG_##name
#define UMR_SETS(name) MLX5_WQE_UMR_CTRL_MKEY_MASK_##name
#define UMR_FLAGS (UMR_FLAG(INLINE) | UMR_FLAG(TRNSLATION_OFFSET))
#define UMR_SETS_STATE (UMR_SETS(FREE) | UMR_SETS(MKEY) | UMR_SETS(QPN))
#define UMR_SETS_RANGE (UMR_SETS(START_ADDR) | UMR_SETS(LEN))
#define UMR_SETS_ACCESS                                                \
	(UMR_SETS(ACCESS_LOCAL_WRITE) | UMR_SETS(ACCESS_REMOTE_READ) | \
	 UMR_SETS(ACCESS_REMOTE_WRITE) | UMR_SETS(ACCESS_ATOMIC))

/* The block after this one. A WQE wraps round the queue's end only between blocks. */
static inline uint8_t *
block_after(const struct mlx5_send_queue *sq, uint8_t *block)
{
	return block + MLX5_BLOCK == sq->end ? sq->start : block + MLX5_BLOCK;
}

void
mlx5_send_queue_start(struct mlx5_qp *qp, void *start, uint32_t blocks)
{
	struct mlx5_send_queue *sq = &qp->sq;

	sq->start = sq->next = sq->last = start;
	sq->end = sq->start + blocks * MLX5_BLOCK;
	sq->direct_end = sq->end - MLX5_WQE_MAX;
	sq->block_mask = blocks - 1;
	sq->control_base = (uint64_t)MLX5_OPCODE_SEND << OPCODE_SHIFT;
	sq->control_base |= (uint64_t)qp->verbs.number << QP_NUMBER_SHIFT;
	sq->control_base -= (uintptr_t)start * BYTES_TO_HEAD;
}

/*
 * The first word of a SEND at sq.next: the count of blocks posted so far, the opcode and the QP
 * number. It is shifted up by a byte, so that the 16-bit count wraps by overflowing the word. The
 * count follows from the WQE's address, since control_base grows by the queue's size on each lap.
 */
static inline uint64_t
control_word(const struct mlx5_send_queue *sq)
{
	return (uintptr_t)sq->next * BYTES_TO_HEAD + sq->control_base;
}

/*
 * Writes the control segment of the WQE of `size` bytes at sq.next, which becomes the QP's next
 * operation. The caller deals with fences and with the queue's end.
 */
static __rte_always_inline void
append(struct mlx5_qp *qp, uint8_t opcode, uint32_t size, uint8_t flags, uint32_t immediate)
{
	struct mlx5_send_queue *sq = &qp->sq;
	uint64_t control = control_word(sq) ^ (uint64_t)(MLX5_OPCODE_SEND ^ opcode) << OPCODE_SHIFT;
	uint32_t span = RTE_ALIGN_CEIL(size, MLX5_SEND_WQE_BB);
	mlx5_word *wqe = (mlx5_word *)sq->next;

	qp->verbs.posted++;
	sq->last = sq->next;
	sq->next += span;
	wqe[0] = htobe64(control >> 8 | (size + SEGMENT - 1) / SEGMENT);
	wqe[1] = htobe64((uint64_t)flags << 32 | immediate);
}

/* As append(), but for any place in the queue, and with a fence if one is due. */
static __rte_always_inline void
commit(struct mlx5_qp *qp, uint8_t opcode, uint32_t size, uint32_t immediate)
{
	struct mlx5_send_queue *sq = &qp->sq;
	bool needs_fence = sq->direct_end == NULL;

	append(qp, opcode, size, needs_fence ? MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE : 0, immediate);
	if (sq->next >= sq->end) {
		sq->next -= sq->end - sq->start;
		sq->control_base += (sq->end - sq->start) * BYTES_TO_HEAD;
	}
	sq->direct_end = sq->end - MLX5_WQE_MAX;
}

static inline void
set_inline_length(uint8_t *wqe, uint32_t length)
{
	((struct mlx5_wqe_inl_data_seg *)(wqe + SEGMENT))->byte_count =
		htobe32(length + MLX5_INLINE_SEG);
}

/* A large message needs a registered buffer. A small one is staged, and copied into its WQE. */
static __rte_noinline void *
begin_elsewhere(struct mlx5_qp *qp, uint32_t max_length)
{
	if (!verbs_qp_has_room(&qp->verbs))
		return NULL;
	qp->sq.elsewhere = max_length > MLX5_INLINE_MAX ? verbs_buffer_take(&qp->verbs)
	                                                : mlx5_cq_of(qp->verbs.cq)->staging;
	return qp->sq.elsewhere;
}

/* Nearly every small message is written straight into its WQE. */
void *
mlx5_send_begin(struct fab_qp *base, uint32_t max_length)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);

	if (verbs_qp_has_room(&qp->verbs) && max_length <= MLX5_INLINE_MAX &&
	    likely((uintptr_t)qp->sq.next < (uintptr_t)qp->sq.direct_end))
		return qp->sq.next + MLX5_INLINE_OFFSET;
	return begin_elsewhere(qp, max_length);
}

static __rte_noinline void
copy_inline(struct mlx5_qp *qp, const uint8_t *message, size_t length)
{
	struct mlx5_send_queue *sq = &qp->sq;
	uint8_t *place = sq->next + MLX5_INLINE_OFFSET;
	size_t before_wrap = RTE_MIN(length, (size_t)(sq->end - place));

	memcpy(place, message, before_wrap);
	if (before_wrap < length)
		memcpy(sq->start, message + before_wrap, length - before_wrap);
	set_inline_length(sq->next, length);
	commit(qp, MLX5_OPCODE_SEND, MLX5_INLINE_OFFSET + length, 0);
}

static __rte_noinline void
end_elsewhere(struct mlx5_qp *qp, uint32_t length)
{
	const uint8_t *message = qp->sq.elsewhere;

	qp->sq.elsewhere = NULL;
	if (length <= MLX5_INLINE_MAX) {
		copy_inline(qp, message, length);
		return;
	}
	mlx5dv_set_data_seg((void *)(qp->sq.next + SEGMENT), length, qp->verbs.cq->send_region.lkey,
	                    (uintptr_t)message);
	commit(qp, MLX5_OPCODE_SEND, 2 * SEGMENT, 0);
}

void
mlx5_send_end(struct fab_qp *base, uint32_t length)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);

	if (unlikely(qp->sq.elsewhere != NULL)) {
		end_elsewhere(qp, length);
		return;
	}
	set_inline_length(qp->sq.next, length);
	append(qp, MLX5_OPCODE_SEND, MLX5_INLINE_OFFSET + length, 0, 0);
}

int
mlx5_write(struct fab_qp *base, const struct fab_mr *mr, const void *source, uint32_t length,
           uint64_t remote_addr, uint32_t rkey)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);
	struct mlx5_wqe_raddr_seg *remote = (void *)(qp->sq.next + SEGMENT);

	if (unlikely(!verbs_qp_has_room(&qp->verbs)))
		return -EAGAIN;
	*remote = (struct mlx5_wqe_raddr_seg){.raddr = htobe64(remote_addr), .rkey = htobe32(rkey)};
	mlx5dv_set_data_seg((void *)(remote + 1), length, verbs_region_of(mr)->lkey,
	                    (uintptr_t)source);
	commit(qp, MLX5_OPCODE_RDMA_WRITE, 3 * SEGMENT, 0);
	return 0;
}

/*
 * A UMR's first block says which fields of the key to set, its second has their values, and a
 * bind's third names the memory behind the key. This writes the first block, and returns the
 * second, zeroed.
 */
static struct mlx5_wqe_mkey_context_seg *
umr_begin(struct mlx5_send_queue *sq, uint8_t check, uint64_t fields, uint16_t list_segments)
{
	struct mlx5_wqe_umr_ctrl_seg *control = (void *)(sq->next + SEGMENT);

	*control = (struct mlx5_wqe_umr_ctrl_seg){
		.flags = UMR_FLAGS | check,
		.klm_octowords = htobe16(list_segments),
		.mkey_mask = htobe64(fields),
	};
	return memset(block_after(sq, sq->next), 0, MLX5_BLOCK);
}

int
mlx5_key_bind(struct fab_qp *base, const struct fab_mr *mr, void *sink, uint32_t length,
              struct fab_key *key)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);
	struct mlx5_wqe_mkey_context_seg *values;
	struct mlx5_wqe_umr_klm_seg *extent;
	const struct ibv_mw *window;

	if (unlikely(!verbs_qp_has_room(&qp->verbs)))
		return -EAGAIN;
	window = verbs_window_take(&qp->verbs, sink, key);
	if (unlikely(window == NULL))
		return -EAGAIN;
	values = umr_begin(&qp->sq, UMR_FLAG(CHECK_FREE),
	                   UMR_SETS_STATE | UMR_SETS_RANGE | UMR_SETS_ACCESS, MLX5_BLOCK / SEGMENT);
	values->access_flags = MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE;
	values->qpn_mkey = htobe32(qp->verbs.number << 8 | (key->rkey & 0xff));
	values->start_addr = htobe64(key->addr);
	values->len = htobe64(length);
	extent = memset(block_after(&qp->sq, (uint8_t *)values), 0, MLX5_BLOCK);
	extent->byte_count = htobe32(length);
	extent->mkey = htobe32(verbs_region_of(mr)->lkey);
	extent->address = htobe64(key->addr);
	commit(qp, MLX5_OPCODE_UMR, 3 * MLX5_BLOCK, window->rkey);
	/* Without a fence on the next WQE, the card could send the key to the peer before it works.
	 */
	qp->sq.direct_end = NULL;
	return 0;
}

/*
 * No fence follows an invalidation, as in Linux's own mlx5 driver, because no later WQE depends on
 * it. The sink and the window are used again only after its completion.
 */
int
mlx5_key_revoke(struct fab_qp *base, const struct fab_key *key)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);
	struct mlx5_wqe_mkey_context_seg *values;

	if (unlikely(!verbs_qp_has_room(&qp->verbs)))
		return -EAGAIN;
	verbs_window_return(&qp->verbs, key);
	values = umr_begin(&qp->sq, UMR_FLAG(CHECK_QPN), UMR_SETS_STATE, 0);
	values->free = MLX5_WQE_MKEY_CONTEXT_FREE;
	values->qpn_mkey = htobe32(NO_QP << 8);
	commit(qp, MLX5_OPCODE_UMR, 2 * MLX5_BLOCK, key->rkey);
	return 0;
}

/*
 * Only the last WQE asks for a completion. The doorbell is that WQE's first word. If it is the only
 * new WQE, the doorbell is all of it (BlueFlame), which saves the card a read across the bus.
 */
void
mlx5_flush(struct fab_qp *base)
{
	struct mlx5_qp *qp = mlx5_qp_of(base);
	struct mlx5_send_queue *sq = &qp->sq;
	uint32_t operations = qp->verbs.posted - sq->announced;
	void *reg = (void *)*sq->half;
	uint8_t *wqe = sq->last;
	/* If the WQE reached the queue's end, this is huge, which rules BlueFlame out. */
	size_t size = sq->next - wqe;

	if (unlikely(operations == 0))
		return;
	sq->announced = qp->verbs.posted;
	sq->operations[(size_t)(wqe - sq->start) / MLX5_BLOCK] = sq->announced;
	*sq->half ^= sq->half_size;
	wqe[FLAGS_OFFSET] |= MLX5_WQE_CTRL_CQ_UPDATE;

	mlx5_publish_barrier();
	*sq->record = htobe32(control_word(sq) >> HEAD_SHIFT);
	mlx5_register_barrier();
	if (operations == 1 && size - 1 < sq->blueflame_max)
		mlx5_write_blocks(reg, wqe, size);
	else
		mlx5_write_word(reg, *(const mlx5_word *)wqe);
	mlx5_register_barrier();
}
