/* SPDX-License-Identifier: BSD-3-Clause */
/* One send WQE: checking its format, reading its data, and offering its message to the peer. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

#define LOSE_REQUEST_ONE_IN 256
#define FENCE_BITS 0xe0
#define KNOWN_FLAGS                                                                            \
	(MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE | MLX5_WQE_CTRL_CQ_UPDATE | \
	 MLX5_WQE_CTRL_SOLICITED)

/* A part of a message's local side: data in the WQE, or registered memory of process `pid`. */
struct piece {
	const uint8_t *inlined;
	pid_t pid;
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

static struct wqe_record *
record_of(const struct qp *qp, const struct wqe *wqe)
{
	return &qp->sq.records[wqe->index % qp->sq.blocks];
}

static bool
is_rdma(const struct wqe *wqe)
{
	return wqe->opcode == MLX5_OPCODE_RDMA_WRITE || wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM ||
	       wqe->opcode == MLX5_OPCODE_RDMA_READ;
}

static uint8_t
parse_data(const struct qp *qp, const struct wqe *wqe, struct pieces *pieces,
           struct message *message)
{
	size_t offset = (is_rdma(wqe) ? 2 : 1) * SEGMENT_SIZE;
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
			piece->pid = mkey_translate(qp, qp->object.pd, be32toh(segment->lkey),
			                            reads ? IBV_ACCESS_LOCAL_WRITE : 0,
			                            &piece->address, count);
			if (piece->pid == 0)
				return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		}
		if (piece->length > MAX_MESSAGE_SIZE - message->length)
			return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
		message->length += piece->length;
	}
	return SYNDROME_NONE;
}

static uint8_t
parse(const struct qp *qp, const struct wqe *wqe, struct pieces *pieces, struct message *message)
{
	const struct mlx5_wqe_raddr_seg *remote = (const void *)(wqe->bytes + SEGMENT_SIZE);

	pieces->count = 0;
	*message = (struct message){
		.opcode = wqe->opcode,
		.solicited = wqe->ctrl.fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
		.immediate = wqe->ctrl.imm,
		.remote_address = be64toh(remote->raddr),
		.rkey = be32toh(remote->rkey),
		.mtu = qp->attr.path_mtu,
	};
	if (is_rdma(wqe) && (wqe->size < 2 * SEGMENT_SIZE || remote->reserved != 0))
		return wqe_malformed(qp, wqe,
		                     "the remote address is missing or has reserved bits set");
	return parse_data(qp, wqe, pieces, message);
}

static uint8_t
copy_pieces(const struct pieces *pieces, uint8_t *data, bool to_client)
{
	for (const struct piece *p = pieces->piece; p < pieces->piece + pieces->count; p++) {
		if (p->inlined != NULL)
			memcpy(data, p->inlined, p->length);
		else if (to_client ? !dma_write(p->pid, p->address, data, p->length)
		                   : !dma_read(p->pid, p->address, data, p->length))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		data += p->length;
	}
	return SYNDROME_NONE;
}

/* Zeroed beyond the message's end, up to a whole word, for digest_of(). */
static uint8_t *
alloc_data(uint32_t length)
{
	return must_alloc(length + sizeof(uint64_t));
}

static uint64_t
digest_of(const struct message *message)
{
	uint64_t digest = 0, word;

	for (size_t at = 0; at < message->length; at += sizeof(word)) {
		memcpy(&word, message->data + at, sizeof(word));
		digest = (digest ^ digest >> 29 ^ word) * 0x9e3779b97f4a7c15;
	}
	return digest;
}

/* Reads the WQE from the client's ring again, as a card may until the WQE has completed. */
static void
check_ring_unchanged(const struct qp *qp, const struct wqe *wqe)
{
	for (uint32_t block = 0; block < wqe->blocks; block++) {
		size_t slot = (wqe->index + block) % qp->sq.blocks;
		uint8_t now[MLX5_SEND_WQE_BB];

		if (dma_read(qp->object.context->pid, qp->sq.ring + slot * sizeof(now), now,
		             sizeof(now)) &&
		    memcmp(now, wqe->bytes + block * sizeof(now), sizeof(now)) != 0) {
			wqe_malformed(qp, wqe, "the WQE was overwritten before its completion");
			return;
		}
	}
}

void
wqe_check_untouched(const struct qp *qp, const struct wqe *wqe)
{
	const struct wqe_record *record = record_of(qp, wqe);
	struct message message;
	struct pieces pieces;

	check_ring_unchanged(qp, wqe);
	if (!record->has_digest || parse(qp, wqe, &pieces, &message) != SYNDROME_NONE)
		return;
	message.data = alloc_data(message.length);
	if (copy_pieces(&pieces, message.data, false) == SYNDROME_NONE &&
	    digest_of(&message) != record->digest)
		wqe_malformed(qp, wqe, "the source buffer was reused before its completion");
	free(message.data);
}

/* The responder expects this message and has room for it, so the data moves now. */
static struct attempt
deliver(struct qp *qp, struct qp *peer, const struct wqe *wqe, const struct pieces *pieces,
        struct message *message)
{
	struct wqe_record *record = record_of(qp, wqe);
	bool reads = wqe->opcode == MLX5_OPCODE_RDMA_READ;
	struct attempt attempt = {ATTEMPT_LOCAL, SYNDROME_NONE};

	message->data = alloc_data(message->length);
	if (!reads)
		attempt.syndrome = copy_pieces(pieces, message->data, false);
	if (attempt.syndrome == SYNDROME_NONE)
		attempt = (struct attempt){ATTEMPT_ANSWERED, responder_execute(peer, message)};
	if (attempt.syndrome == SYNDROME_NONE && reads)
		attempt.syndrome = copy_pieces(pieces, message->data, true);
	record->has_digest = harsh_mode && !reads;
	if (record->has_digest)
		record->digest = digest_of(message);
	free(message->data);
	return attempt;
}

static struct attempt
offer(struct qp *qp, const struct wqe *wqe, const struct pieces *pieces, struct message *message)
{
	struct qp *peer = qp_peer(qp);
	bool needs_buffer = !is_rdma(wqe) || wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM;

	if (peer == NULL || peer->attr.dest_qp_num != qp->object.id ||
	    (peer->attr.qp_state != IBV_QPS_RTR && peer->attr.qp_state != IBV_QPS_RTS))
		return (struct attempt){.result = ATTEMPT_UNANSWERED};
	if (psn_distance(peer->attr.rq_psn, message->psn) > 0)
		return (struct attempt){.result = ATTEMPT_DROPPED};
	if (message->psn != peer->attr.rq_psn) {
		/* The requester ignores an acknowledgement of packets that it has not sent. */
		if (psn_distance(qp->attr.sq_psn, peer->attr.rq_psn) > 0)
			return (struct attempt){.result = ATTEMPT_UNANSWERED};
		counters.duplicates++;
		return (struct attempt){.result = ATTEMPT_ANSWERED};
	}
	if (needs_buffer && !responder_has_buffer(peer))
		return (struct attempt){.result = ATTEMPT_NO_BUFFER};
	return deliver(qp, peer, wqe, pieces, message);
}

/* Chance alone never fails a QP: it drops one message at a time, and only if a retry is allowed. */
static bool
fabric_drops(struct qp *qp, const struct wqe *wqe)
{
	return harsh_chance(&qp->random, LOSE_REQUEST_ONE_IN) && qp->attr.retry_cnt > 0 &&
	       qp->sq.acked == wqe->index;
}

static struct attempt
transmit(struct qp *qp, const struct wqe *wqe, bool is_first)
{
	struct wqe_record *record = record_of(qp, wqe);
	struct message message;
	struct pieces pieces;
	struct attempt attempt = {ATTEMPT_LOCAL, parse(qp, wqe, &pieces, &message)};

	if (attempt.syndrome != SYNDROME_NONE)
		return attempt;
	if (is_first) {
		record->psn = qp->attr.sq_psn;
		record->length = message.length;
		qp->attr.sq_psn = psn_after(record->psn, &message);
		if (fabric_drops(qp, wqe))
			return (struct attempt){.result = ATTEMPT_DROPPED};
	}
	message.psn = record->psn;
	attempt = offer(qp, wqe, &pieces, &message);
	/* A READ is answered by its data, which the model does not lose. */
	if (qp->acks_to_lose == 0 || attempt.result == ATTEMPT_LOCAL ||
	    attempt.result == ATTEMPT_UNANSWERED || wqe->opcode == MLX5_OPCODE_RDMA_READ)
		return attempt;
	qp->acks_to_lose--;
	return (struct attempt){.result = ATTEMPT_UNANSWERED};
}

/* What happens only the first time that the QP reaches a WQE. */
static uint8_t
start(struct qp *qp, const struct wqe *wqe)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = &wqe->ctrl;

	*record_of(qp, wqe) = (struct wqe_record){0};
	if (harsh_mode)
		check_ring_unchanged(qp, wqe);
	if (be32toh(ctrl->opmod_idx_opcode) >> 24 != 0 || (be32toh(ctrl->qpn_ds) & 0xc0) ||
	    ctrl->signature != 0 || wqe->bytes[9] != 0 || wqe->bytes[10] != 0 ||
	    (ctrl->fm_ce_se & ~KNOWN_FLAGS))
		return wqe_malformed(qp, wqe, "the control segment has reserved bits set");
	if (ctrl->fm_ce_se & FENCE_BITS) {
		counters.fences++;
		qp->sq.fence_due = false;
		qp->sq.fenced = qp->sq.started;
	}
	if (qp->sq.fence_due)
		return wqe_malformed(qp, wqe, "the WQE after a bind has no fence");
	return wqe->opcode == MLX5_OPCODE_UMR ? mkey_execute_umr(qp, wqe) : SYNDROME_NONE;
}

struct attempt
wqe_attempt(struct qp *qp, const struct wqe *wqe, bool is_first)
{
	struct attempt local = {ATTEMPT_LOCAL, is_first ? start(qp, wqe) : SYNDROME_NONE};

	if (local.syndrome != SYNDROME_NONE)
		return local;
	switch (wqe->opcode) {
	case MLX5_OPCODE_NOP:
	case MLX5_OPCODE_UMR:
		return local;
	case MLX5_OPCODE_SEND:
	case MLX5_OPCODE_SEND_IMM:
	case MLX5_OPCODE_SEND_INVAL:
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
	case MLX5_OPCODE_RDMA_READ:
		return transmit(qp, wqe, is_first);
	default:
		local.syndrome = wqe_malformed(qp, wqe, "the opcode is unknown");
		return local;
	}
}
