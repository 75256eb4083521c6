/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mlx5 driver: a data path that writes WQEs, rings doorbells and parses CQEs itself, under the
 * verbs driver's control path and ledger. Everything that the card reads or writes is big-endian.
 */
#ifndef O2_MLX5_H
#define O2_MLX5_H

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "mmio.h"
#include "verbs/accounting.h"

#define MLX5_BLOCK ((size_t)MLX5_SEND_WQE_BB)
/* No WQE of ours is longer, so room for an operation is room in the ring. */
#define MLX5_WQE_MAX (4 * MLX5_BLOCK)
#define MLX5_INLINE_OFFSET (sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_wqe_inl_data_seg))
#define MLX5_INLINE_MAX (MLX5_WQE_MAX - MLX5_INLINE_OFFSET)

struct mlx5_send_queue {
	uint8_t *next;     /* where the next WQE starts */
	uint8_t *open_end; /* before this, a WQE needs no fence and cannot reach the ring's end */
	uint8_t *detour;   /* the message being written, unless it is in its WQE */
	uint64_t control; /* the first word of the next SEND, without its size, shifted up a byte */
	uint8_t *start;
	uint8_t *last; /* where the latest WQE starts */
	uint8_t *end;
	uint32_t *operations; /* by block: the number of the signalled WQE that starts there */
	uint32_t block_mask;
	uint32_t rung; /* the latest operation that the card has been told of */

	volatile __be32 *record;
	uintptr_t *half; /* the register's half to write next: the CQ's, or own_half */
	uintptr_t half_size;
	size_t blueflame_max; /* 0 unless the register is this thread's alone */
	uintptr_t own_half;
};

/*
 * A QP's own receive ring. Its WQEs differ only in their address, and a buffer's id is its offset
 * in the region. The ring says where each buffer is, so the ledger's states are not kept.
 */
struct mlx5_recv_queue {
	struct mlx5_wqe_data_seg *wqes; /* NULL if the QP uses the shared queue */
	volatile __be32 *record;
	size_t offset_mask; /* the ring's size in bytes, less one WQE */
	size_t posted;
};

static inline struct mlx5_wqe_data_seg *
mlx5_recv_wqe(struct mlx5_wqe_data_seg *wqes, size_t offset)
{
	return (struct mlx5_wqe_data_seg *)((uint8_t *)wqes + offset);
}

/* A shared queue is a list. The card takes from its head, and used WQEs join its tail. */
struct mlx5_shared_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg data;
};

struct mlx5_shared_queue {
	struct mlx5_shared_wqe *wqes;
	volatile __be32 *record;
	uint16_t first_free;
	uint16_t tail; /* never posted: the card reads a WQE's link when it takes the WQE */
	uint16_t posted;
};

struct mlx5_qp {
	struct verbs_qp verbs;
	struct mlx5_send_queue sq;
	struct mlx5_recv_queue rq;
};

struct mlx5_ring {
	struct verbs_hw_cq verbs;
	struct mlx5_cqe64 *next;
	struct mlx5_cqe64 *start;
	struct mlx5_cqe64 *end;
	volatile __be32 *record;
	uint64_t consumed;
	uint8_t owner; /* the owner bit of this lap's CQEs */
	uint32_t number;
	uint8_t *arm_register;
};

struct mlx5_cq {
	struct verbs_cq verbs;
	struct mlx5_shared_queue shared;
	struct ibv_td *thread_domain; /* gives the CQ's QPs a register of their own; may be NULL */
	bool has_register;
	uintptr_t half;
	uint8_t detour[MLX5_INLINE_MAX] __rte_cache_aligned;
};

static inline struct mlx5_qp *
mlx5_qp_of(struct fab_qp *qp)
{
	return (struct mlx5_qp *)qp;
}

static inline struct mlx5_cq *
mlx5_cq_of(struct verbs_cq *cq)
{
	return (struct mlx5_cq *)cq;
}

static inline struct mlx5_ring *
mlx5_ring_of(struct verbs_hw_cq *ring)
{
	return (struct mlx5_ring *)ring;
}

/* send.c */
void mlx5_send_queue_start(struct mlx5_qp *qp, void *ring, uint32_t blocks);
void *mlx5_send_begin(struct fab_qp *base, uint32_t max_length);
void mlx5_send_end(struct fab_qp *base, uint32_t length);
void mlx5_flush(struct fab_qp *base);
int mlx5_write(struct fab_qp *base, const struct fab_mr *mr, const void *source, uint32_t length,
               uint64_t remote_addr, uint32_t rkey);
int mlx5_key_bind(struct fab_qp *base, const struct fab_mr *mr, void *sink, uint32_t length,
                  struct fab_key *key);
int mlx5_key_revoke(struct fab_qp *base, const struct fab_key *key);

/* receive.c */
void mlx5_recv_queue_start(struct mlx5_qp *qp);
void mlx5_recv_release(struct fab_qp *base, const uint32_t *ids, unsigned int count);
void mlx5_post_receives(struct verbs_cq *cq, struct verbs_qp *qp, const uint32_t *ids,
                        unsigned int count);

/* poll.c */
int mlx5_cq_poll(struct fab_cq *base, struct fab_wc *wcs, unsigned int count);
int mlx5_ring_arm(struct verbs_hw_cq *base);
void mlx5_qp_attach(struct fab_qp *base);

#endif /* O2_MLX5_H */
