/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mlx5 driver's objects. README.md has the overview. The card's terms are:
 *
 *   WQE              A work queue entry: one request in a send queue or a receive queue. A send WQE
 *                    is made of 16-byte segments, and takes whole 64-byte blocks of its queue.
 *   CQE              A completion queue entry, which the card writes.
 *   doorbell record  A word in host memory that tells the card how far the driver has got.
 *   register         A place in the card's own memory. Writing to it makes the card look for work.
 *   BlueFlame        Writing a whole WQE to the register, so that the card need not fetch it.
 *   UMR              A WQE that changes a memory key. It binds or invalidates a memory window.
 *
 * Everything that the card reads or writes is big-endian.
 */
#ifndef O2_MLX5_H
#define O2_MLX5_H

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "mmio.h"
#include "verbs/accounting.h"

#define MLX5_BLOCK ((size_t)MLX5_SEND_WQE_BB)
/* No WQE of ours is longer, so counting operations is enough to keep a send queue from overflow. */
#define MLX5_WQE_MAX (4 * MLX5_BLOCK)
#define MLX5_INLINE_OFFSET (sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_wqe_inl_data_seg))
#define MLX5_INLINE_MAX (MLX5_WQE_MAX - MLX5_INLINE_OFFSET)

/* A circular buffer of blocks, from start to end. A WQE may wrap round its end. */
struct mlx5_send_queue {
	uint8_t *next; /* where the next WQE starts */
	/*
	 * A WQE that starts before this cannot wrap, so the caller may write a message straight
	 * into it. NULL means that the next WQE needs a fence.
	 */
	uint8_t *direct_end;
	/* Between send_begin and send_end: the message, if it is not being written into its WQE. */
	uint8_t *elsewhere;
	/* The constant part of a control segment's first word: see control_word() in send.c. */
	uint64_t control_base;
	uint8_t *start;
	uint8_t *last; /* where the latest WQE starts */
	uint8_t *end;
	/* A CQE names its WQE's first block. This gives the operation's number for that block. */
	uint32_t *operations;
	uint32_t block_mask; /* the number of blocks, less one */
	uint32_t announced;  /* the latest operation that a doorbell has covered */

	volatile __be32 *record; /* the doorbell record, which counts blocks */
	/*
	 * A register has two halves, which doorbells must use in turn. This points at the address
	 * of the next half: in the CQ if all its QPs share a register, and otherwise at own_half.
	 */
	uintptr_t *half;
	uintptr_t half_size;
	size_t blueflame_max; /* the longest WQE for BlueFlame; 0 if other threads share the
	                         register */
	uintptr_t own_half;
};

/*
 * A QP's own receive queue. Its WQEs differ only in their buffer's address. A buffer's id is its
 * offset in the QP's region. The WQEs say where each posted buffer is, so this driver does not
 * keep verbs_receives.states up to date for them.
 */
struct mlx5_recv_queue {
	struct mlx5_wqe_data_seg *wqes; /* NULL if the QP uses the shared receive queue */
	volatile __be32 *record;        /* the doorbell record, which counts WQEs */
	size_t offset_mask;             /* the queue's size in bytes, less one WQE */
	size_t posted;                  /* WQEs posted since the QP was created */
};

static inline struct mlx5_wqe_data_seg *
mlx5_recv_wqe(struct mlx5_wqe_data_seg *wqes, size_t offset)
{
	return (struct mlx5_wqe_data_seg *)((uint8_t *)wqes + offset);
}

/* A shared receive queue is a linked list. The card takes its head, and used WQEs join its tail. */
struct mlx5_shared_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg data;
};

struct mlx5_shared_queue {
	struct mlx5_shared_wqe *wqes;
	volatile __be32 *record;
	uint16_t first_free; /* the first WQE in the list that has no buffer */
	uint16_t tail;       /* never posted: the card reads a WQE's link when it takes the WQE */
	uint16_t posted;     /* the value of the doorbell record */
};

struct mlx5_qp {
	struct verbs_qp verbs;
	struct mlx5_send_queue sq;
	struct mlx5_recv_queue rq;
};

/* A circular buffer of CQEs, from start to end. */
struct mlx5_hw_cq {
	struct verbs_hw_cq verbs;
	struct mlx5_cqe64 *next; /* the first CQE that has not been consumed */
	struct mlx5_cqe64 *start;
	struct mlx5_cqe64 *end;
	volatile __be32 *record; /* two words: the consumer index, and the request for an event */
	uint8_t owner;           /* the owner bit that marks a CQE of this lap as written */
	uint32_t number;         /* the card's name for this CQ */
	uint8_t *arm_register;
};

struct mlx5_cq {
	struct verbs_cq verbs;
	struct mlx5_shared_queue shared;
	struct ibv_td *thread_domain; /* gives the CQ's QPs a register of their own; may be NULL */
	bool has_register; /* a QP has revealed that register's address, so half is set */
	uintptr_t half;    /* see mlx5_send_queue.half */
	/* A small message is written here first if its WQE may wrap or needs a fence. */
	uint8_t staging[MLX5_INLINE_MAX] __rte_cache_aligned;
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

static inline struct mlx5_hw_cq *
mlx5_hw_cq_of(struct verbs_hw_cq *hw_cq)
{
	return (struct mlx5_hw_cq *)hw_cq;
}

/* send.c */
void mlx5_send_queue_start(struct mlx5_qp *qp, void *start, uint32_t blocks);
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
int mlx5_hw_cq_arm(struct verbs_hw_cq *base);
void mlx5_qp_attach(struct fab_qp *base);

#endif /* O2_MLX5_H */
