/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending side of a QP: parses each WQE, waits for the peer, moves the data and completes. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* Not a syndrome: the WQE stays at the head of the queue and is tried again. */
#define TRY_AGAIN 0xff
#define RNR_RETRY_FOREVER 7
/* A card takes many seconds to give up on a dead peer. Tests need not. */
#define DEAD_PEER_US 250000
#define SLOW_PEER_US 15000000
#define FENCE_BITS 0xe0
#define KNOWN_FLAGS                                                                            \
	(MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE | MLX5_WQE_CTRL_CQ_UPDATE | \
	 MLX5_WQE_CTRL_SOLICITED)

/* The local side of a message: data in the WQE, or the client's memory. */
struct piece {
	const uint8_t *inlined;
	uint64_t address;
	uint32_t length;
};

struct pieces {
	unsigned int count;
	struct piece piece[MAX_SEGMENTS];
};

void
wqe_load(const struct qp *qp, uint16_t index, struct wqe *wqe)
{
	uint32_t block = 0;

	do {
		size_t slot = (index + block) % qp->sq.blocks;

		memcpy(wqe->bytes + block * MLX5_SEND_WQE_BB,
		       qp->sq.fetched + slot * MLX5_SEND_WQE_BB, MLX5_SEND_WQE_BB);
		wqe->size = (be32toh(wqe->ctrl.qpn_ds) & 0x3f) * SEGMENT_SIZE;
		wqe->blocks = (wqe->size + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
	} while (++block < wqe->blocks);
	wqe->index = be32toh(wqe->ctrl.opmod_idx_opcode) >> 8;
	wqe->opcode = be32toh(wqe->ctrl.opmod_idx_opcode);
}

uint8_t
wqe_malformed(const struct qp *qp, const struct wqe *wqe, const char *why)
{
	violation("QP %#x, WQE %u, opcode %#x: %s", qp->object.id, wqe->index, wqe->opcode, why);
	return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
}

static uint8_t
parse_data(const struct qp *qp, const struct wqe *wqe, size_t offset, struct pieces *pieces,
           struct message *message)
{
	bool reads = wqe->opcode == MLX5_OPCODE_RDMA_READ;

	while (offset < wqe->size) {
		const struct mlx5_wqe_data_seg *segment = (const void *)(wqe->bytes + offset);
		struct piece *piece = &pieces->piece[pieces->count++];
		uint32_t count = be32toh(segment->byte_count);

		*piece = (struct piece){.length = count & ~MLX5_INLINE_SEG};
		if (count & MLX5_INLINE_SEG) {
			piece->inlined = wqe->bytes + offset + sizeof(count);
			offset +=
				(sizeof(count) + piece->length + SEGMENT_SIZE - 1) & -SEGMENT_SIZE;
			if (reads || offset > wqe->size)
				return wqe_malformed(qp, wqe, "inline data does not fit the WQE");
		} else {
			piece->address = be64toh(segment->addr);
			offset += SEGMENT_SIZE;
			if (count == 0)
				return wqe_malformed(qp, wqe, "a pointer of length 0 means 2 GiB");
			if (!mkey_translate(qp, qp->object.pd, be32toh(segment->lkey),
			                    reads ? IBV_ACCESS_LOCAL_WRITE : 0, &piece->address,
			                    count))
				return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		}
		if (piece->length > MAX_MESSAGE_SIZE - message->length)
			return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
		message->length += piece->length;
	}
	return SYNDROME_NONE;
}

/* Decodes InfiniBand's five-bit RNR timer: 10 us, 20, 30, 40, 60, 80, 120..., and 0 is the longest.
 */
static uint64_t
rnr_timer_us(unsigned int code)
{
	if (code == 1)
		return 10;
	if (code == 0)
		code = 32;
	return (code % 2 == 0 ? UINT64_C(10) : UINT64_C(15)) << (code / 2);
}

static uint8_t
wait_or_fail(struct qp *qp, uint64_t limit_us, uint8_t syndrome)
{
	if (qp->sq.stalled_since == 0)
		qp->sq.stalled_since = now_us();
	return now_us() - qp->sq.stalled_since < limit_us ? TRY_AGAIN : syndrome;
}

static uint8_t
await_peer(struct qp *qp, struct qp *peer, bool needs_buffer)
{
	if (peer != NULL && peer->attr.qp_state == IBV_QPS_INIT)
		return wait_or_fail(qp, SLOW_PEER_US, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
	if (peer == NULL || peer->attr.dest_qp_num != qp->object.id ||
	    (peer->attr.qp_state != IBV_QPS_RTR && peer->attr.qp_state != IBV_QPS_RTS))
		return wait_or_fail(qp, DEAD_PEER_US, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
	if (!needs_buffer || responder_has_buffer(peer))
		return SYNDROME_NONE;
	if (qp->attr.rnr_retry == RNR_RETRY_FOREVER)
		return TRY_AGAIN;
	return wait_or_fail(qp, qp->attr.rnr_retry * rnr_timer_us(peer->attr.min_rnr_timer),
	                    MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR);
}

static uint8_t
copy_pieces(const struct qp *qp, const struct pieces *pieces, uint8_t *data, bool to_client)
{
	pid_t pid = qp->object.context->pid;

	for (const struct piece *p = pieces->piece; p < pieces->piece + pieces->count; p++) {
		if (p->inlined != NULL)
			memcpy(data, p->inlined, p->length);
		else if (to_client ? !dma_write(pid, p->address, data, p->length)
		                   : !dma_read(pid, p->address, data, p->length))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		data += p->length;
	}
	return SYNDROME_NONE;
}

static uint8_t
transfer(struct qp *qp, const struct wqe *wqe, bool is_rdma, uint32_t *length)
{
	const struct mlx5_wqe_raddr_seg *remote = (const void *)(wqe->bytes + SEGMENT_SIZE);
	struct qp *peer = object_find(NULL, OBJECT_QP, qp->attr.dest_qp_num);
	size_t data_offset = (is_rdma ? 2 : 1) * SEGMENT_SIZE;
	bool reads = wqe->opcode == MLX5_OPCODE_RDMA_READ;
	struct message message = {
		.opcode = wqe->opcode,
		.solicited = wqe->ctrl.fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
		.immediate = wqe->ctrl.imm,
		.remote_address = be64toh(remote->raddr),
		.rkey = be32toh(remote->rkey),
	};
	struct pieces pieces = {0};
	uint8_t syndrome;

	if (wqe->size < data_offset || (is_rdma && remote->reserved != 0))
		return wqe_malformed(qp, wqe,
		                     "the remote address is missing or has reserved bits set");
	syndrome = parse_data(qp, wqe, data_offset, &pieces, &message);
	if (syndrome == SYNDROME_NONE)
		syndrome =
			await_peer(qp, peer, !is_rdma || wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM);
	if (syndrome != SYNDROME_NONE)
		return syndrome;

	message.data = must_alloc(message.length);
	if (!reads)
		syndrome = copy_pieces(qp, &pieces, message.data, false);
	if (syndrome == SYNDROME_NONE)
		syndrome = responder_execute(peer, &message);
	if (syndrome == SYNDROME_NONE && reads)
		syndrome = copy_pieces(qp, &pieces, message.data, true);
	free(message.data);
	*length = message.length;
	return syndrome;
}

static uint8_t
execute(struct qp *qp, const struct wqe *wqe, uint32_t *length)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = &wqe->ctrl;

	if (be32toh(ctrl->opmod_idx_opcode) >> 24 != 0 || (be32toh(ctrl->qpn_ds) & 0xc0) ||
	    ctrl->signature != 0 || wqe->bytes[9] != 0 || wqe->bytes[10] != 0 ||
	    (ctrl->fm_ce_se & ~KNOWN_FLAGS))
		return wqe_malformed(qp, wqe, "the control segment has reserved bits set");
	if (qp->sq.fence_due && !(ctrl->fm_ce_se & FENCE_BITS))
		return wqe_malformed(qp, wqe, "the WQE after a UMR has no fence");
	switch (wqe->opcode) {
	case MLX5_OPCODE_NOP:
		return SYNDROME_NONE;
	case MLX5_OPCODE_UMR:
		return mkey_execute_umr(qp, wqe);
	case MLX5_OPCODE_SEND:
	case MLX5_OPCODE_SEND_IMM:
	case MLX5_OPCODE_SEND_INVAL:
		return transfer(qp, wqe, false, length);
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
	case MLX5_OPCODE_RDMA_READ:
		return transfer(qp, wqe, true, length);
	default:
		return wqe_malformed(qp, wqe, "the opcode is unknown");
	}
}

bool
requester_run(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;

	while (sq->executed != sq->rung) {
		struct completion completion = {.syndrome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR};
		struct wqe wqe = {0};
		bool failed;

		wqe_load(qp, sq->executed, &wqe);
		if (qp->attr.qp_state != IBV_QPS_ERR)
			completion.syndrome = execute(qp, &wqe, &completion.length);
		if (completion.syndrome == TRY_AGAIN)
			return false;
		failed = completion.syndrome != SYNDROME_NONE;
		sq->executed += wqe.blocks;
		sq->stalled_since = 0;
		sq->fence_due = wqe.opcode == MLX5_OPCODE_UMR;
		if (!failed && !(wqe.ctrl.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE))
			continue;
		completion.type = failed ? MLX5_CQE_REQ_ERR : MLX5_CQE_REQ;
		completion.send_opcode = wqe.opcode;
		completion.wqe_counter = wqe.index;
		sq->reported = sq->executed;
		cq_push(qp->send_cq, qp, &completion);
		if (failed)
			qp_fail(qp);
	}
	return true;
}
