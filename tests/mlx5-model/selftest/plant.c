/* SPDX-License-Identifier: BSD-3-Clause */
/* plant FAULT: a small direct-verbs driver with one bug, or "none", for the model to catch. */
#include <infiniband/mlx5dv.h>
#include <string.h>

#include "rig.h"

#define WQE_WORDS (MLX5_SEND_WQE_BB / sizeof(uint64_t))
#define BIND_BLOCKS 3

static const char *fault;
static struct rig rig;
static struct mlx5dv_qp qp;
static struct mlx5dv_cq cq;
static uint16_t head;
static size_t half;

static bool
planted(const char *name)
{
	return strcmp(fault, name) == 0;
}

/* A one-block inline SEND. */
static uint64_t *
write_wqe(uint8_t flags)
{
	uint64_t *wqe = (uint64_t *)qp.sq.buf + head % qp.sq.wqe_cnt * WQE_WORDS;
	uint32_t length = planted("inline-size") ? 45 : 44;

	memset(wqe, 0, MLX5_SEND_WQE_BB);
	mlx5dv_set_ctrl_seg((void *)wqe, head + planted("index"),
	                    planted("opcode") ? 0x7f : MLX5_OPCODE_SEND, 0,
	                    rig.client.id->qp->qp_num, flags, planted("size") ? 5 : 4,
	                    planted("reserved"), 0);
	length = htobe32(planted("empty-pointer") ? 0 : length | MLX5_INLINE_SEG);
	memcpy(wqe + 2, &length, sizeof(length));
	head++;
	return wqe;
}

static void
ring(const uint64_t *wqe, size_t words)
{
	volatile uint64_t *reg = (uint64_t *)((char *)qp.bf.reg + half);

	if (!planted("no-record"))
		qp.dbrec[MLX5_SND_DBR] = htobe32(head);
	if (planted("other-register"))
		reg += 2 * qp.bf.size / sizeof(*reg);
	__sync_synchronize();
	for (size_t i = 0; i < words; i++)
		if (!planted("blueflame-gap") || i != 3)
			reg[i] = wqe[i] ^ (planted("blueflame-data") && i == 5);
	__sync_synchronize();
	if (!planted("same-half"))
		half ^= qp.bf.size;
}

static void
send_some(void)
{
	const uint64_t *first, *last;

	for (int i = 0; i < 4; i++)
		rig_post_recv(&rig.server, 0, 64);
	ring(write_wqe(0), WQE_WORDS - planted("blueflame-short") + planted("blueflame-long"));
	first = write_wqe(0);
	last = write_wqe(MLX5_WQE_CTRL_CQ_UPDATE);
	ring(planted("first-wqe") ? first : last, planted("blueflame-batch") ? WQE_WORDS : 1);
}

static void
arm(void)
{
	uint32_t request =
		(planted("arm-sequence") ? 2U << 28 : 0) | (planted("arm-index") ? 9 : 1);

	if (!planted("arm-record"))
		cq.dbrec[1] = htobe32(request);
	__sync_synchronize();
	*(volatile uint64_t *)((char *)cq.cq_uar + MLX5_CQ_DOORBELL) =
		htobe64((uint64_t)request << 32 | cq.cqn);
}

static void
overfill(void)
{
	for (int i = 0; planted("cq-overrun") && i < 20; i++) {
		rig_post_recv(&rig.server, 0, 64);
		ring(write_wqe(MLX5_WQE_CTRL_CQ_UPDATE), 1);
	}
	for (uint32_t i = 0; planted("send-overflow") && i <= qp.sq.wqe_cnt; i++)
		ring(write_wqe(0), 1);
	if (planted("recv-overflow")) {
		qp.dbrec[MLX5_RCV_DBR] = htobe32(qp.rq.wqe_cnt + 1);
		rdma_disconnect(rig.client.id);
	}
}

/* Has libmlx5 post a UMR, and carries on from there. */
static void
post_umr(struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	MUST(ibv_post_send(rig.client.id->qp, &wr, &bad) == 0);
	head = be32toh(qp.dbrec[MLX5_SND_DBR]);
	half ^= qp.bf.size;
}

/* Returns the key. */
static uint32_t
bind_window(void)
{
	struct ibv_mw *window = ibv_alloc_mw(rig.client.id->pd, IBV_MW_TYPE_2);
	struct ibv_send_wr wr = {.opcode = IBV_WR_BIND_MW};

	MUST(window != NULL);
	wr.bind_mw.mw = window;
	wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		rig.client.mr, (uintptr_t)rig.client.memory, 8, IBV_ACCESS_REMOTE_WRITE};
	post_umr(wr);
	return wr.bind_mw.rkey;
}

/* Copies the first bind, which has no fence, to just after the window's invalidation. */
static void
rebind_without_fence(void)
{
	void *copy;

	post_umr(
		(struct ibv_send_wr){.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = bind_window()});
	copy = memcpy((uint64_t *)qp.sq.buf + head * WQE_WORDS, qp.sq.buf,
	              BIND_BLOCKS * MLX5_SEND_WQE_BB);
	*(__be32 *)copy = htobe32(head << 8 | MLX5_OPCODE_UMR);
	head += BIND_BLOCKS;
	ring(copy, 1);
}

/* Each round is a race, which the driver wins unless the card is late. */
static void
overwrite_wqes_after_their_doorbells(void)
{
	for (uint32_t round = 0; round < 200; round++) {
		uint64_t *wqe = write_wqe(MLX5_WQE_CTRL_CQ_UPDATE);

		rig_post_recv(&rig.server, 0, 64);
		ring(wqe, 1);
		wqe[WQE_WORDS - 1] = 1;
		rig_poll(&rig.server);
		rig_poll(&rig.client);
	}
}

int
main(int argc, char **argv)
{
	struct mlx5dv_obj objects = {.qp.out = &qp, .cq.out = &cq};

	MUST(argc == 2);
	fault = argv[1];
	rig.cq_entries = 15;
	rig_connect(&rig);
	objects.qp.in = rig.client.id->qp;
	objects.cq.in = rig.client.cq;
	if (planted("early-wqe-reuse")) {
		/* libmlx5 goes on polling the CQ. */
		MUST(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP) == 0);
		overwrite_wqes_after_their_doorbells();
		return EXIT_SUCCESS;
	}
	MUST(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ) == 0);
	if (planted("no-fence"))
		bind_window();
	if (planted("early-rebind"))
		rebind_without_fence();
	send_some();
	arm();
	overfill();
	for (int i = 0; planted("none") && i < 3; i++)
		MUST(rig_poll(&rig.server).byte_len == 44);
	return EXIT_SUCCESS;
}
