/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side of a QP: receive rings, shared receive queues, and remote access. */
#include <endian.h>
#include <errno.h>

#include "device.h"

struct recv_wqe {
	uint16_t counter;
	const struct mlx5_wqe_data_seg *first;
	const struct mlx5_wqe_data_seg *end;
	union {
		struct mlx5_wqe_srq_next_seg link;
		struct mlx5_wqe_data_seg segments[MAX_RECV_WQE_SIZE / SEGMENT_SIZE];
	};
};

int
srq_create(struct context *context, struct call *call)
{
	const struct ib_uverbs_create_srq *in = call->in;
	const struct mlx5_ib_create_srq *request = DRIVER_DATA(in);
	struct ib_uverbs_create_srq_resp *out = call->out;
	struct mlx5_ib_create_srq_resp *card = DRIVER_DATA(out);
	struct object *pd = object_find(context, OBJECT_PD, in->pd_handle);
	uint32_t stride = 2 * SEGMENT_SIZE;
	struct srq *srq;

	if (pd == NULL || in->max_wr >= MAX_QUEUE_DEPTH ||
	    in->max_sge >= MAX_RECV_WQE_SIZE / SEGMENT_SIZE)
		return -EINVAL;
	while (stride < (1 + in->max_sge) * SEGMENT_SIZE)
		stride *= 2;
	srq = object_create(context, OBJECT_SRQ, pd, sizeof(*srq));
	if (srq == NULL)
		return -ENOMEM;
	srq->object.user_handle = in->user_handle;
	srq->queue = (struct recv_queue){
		.owner = &srq->object,
		.shared = true,
		.ring = request->buf_addr,
		.record = request->db_addr,
		.entries = in->max_wr + 1,
		.stride = stride,
	};
	out->srq_handle = out->srqn = card->srqn = srq->object.id;
	out->max_wr = in->max_wr;
	out->max_sge = in->max_sge;
	return 0;
}

static struct recv_queue *
queue_of(struct qp *qp)
{
	return qp->srq != NULL ? &qp->srq->queue : &qp->rq;
}

bool
responder_has_buffer(struct qp *qp)
{
	struct recv_queue *queue = queue_of(qp);
	__be32 record;

	if (queue->posted != queue->consumed)
		return true;
	if (!dma_read(qp->object.context->pid, queue->record, &record, sizeof(record)))
		return false;
	if ((uint16_t)(be32toh(record) - queue->consumed) > queue->entries) {
		violation("QP %#x: the receive ring overflows", qp->object.id);
		qp_fail(qp);
		return false;
	}
	queue->posted = be32toh(record);
	return queue->posted != queue->consumed;
}

static void
take_buffer(struct qp *qp, struct recv_wqe *wqe)
{
	struct recv_queue *queue = queue_of(qp);

	*wqe = (struct recv_wqe){.counter = queue->shared ? queue->head : queue->consumed};
	queue->consumed++;
	wqe->first = wqe->segments + queue->shared;
	wqe->end = wqe->segments + queue->stride / SEGMENT_SIZE;
	/* A killed client leaves an empty WQE, which takes no message. */
	if (!dma_read(qp->object.context->pid,
	              queue->ring + (uint64_t)(wqe->counter % queue->entries) * queue->stride,
	              wqe->segments, queue->stride) ||
	    !queue->shared)
		return;
	queue->head = be16toh(wqe->link.next_wqe_index);
	if (queue->head >= queue->entries || queue->head == wqe->counter)
		violation("SRQ %#x: WQE %u has a broken link", queue->owner->id, wqe->counter);
}

/* With `write` false, only checks that the buffer could take the message. */
static uint8_t
scatter(struct qp *qp, const struct recv_wqe *wqe, const struct message *message, bool write)
{
	const struct mlx5_wqe_data_seg *segment = wqe->first;

	for (uint32_t done = 0, length; done < message->length; done += length, segment++) {
		uint64_t address;
		pid_t pid;

		if (segment == wqe->end || be32toh(segment->lkey) == MLX5_INVALID_LKEY)
			return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
		address = be64toh(segment->addr);
		length = be32toh(segment->byte_count);
		pid = mkey_translate(qp, queue_of(qp)->owner->pd, be32toh(segment->lkey),
		                     IBV_ACCESS_LOCAL_WRITE, &address, length);
		if (pid == 0)
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		if (length > message->length - done)
			length = message->length - done;
		if (write && !dma_write(pid, address, message->data + done, length))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	}
	return SYNDROME_NONE;
}

static uint8_t
completion_type(uint8_t opcode)
{
	switch (opcode) {
	case MLX5_OPCODE_SEND_IMM:
		return MLX5_CQE_RESP_SEND_IMM;
	case MLX5_OPCODE_SEND_INVAL:
		return MLX5_CQE_RESP_SEND_INV;
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		return MLX5_CQE_RESP_WR_IMM;
	default:
		return MLX5_CQE_RESP_SEND;
	}
}

static uint8_t
receive(struct qp *qp, const struct message *message)
{
	struct completion completion = {
		.type = completion_type(message->opcode),
		.solicited = message->solicited,
		.length = message->length,
		.immediate = message->immediate,
	};
	struct recv_wqe wqe;

	take_buffer(qp, &wqe);
	completion.wqe_counter = wqe.counter;
	if (completion.type != MLX5_CQE_RESP_WR_IMM) {
		bool in_cqe = qp->scatter_to_cqe && message->length > 0 &&
		              message->length <= qp->recv_cq->entry_size / 2;

		completion.syndrome = scatter(qp, &wqe, message, !in_cqe);
		if (in_cqe && completion.syndrome == SYNDROME_NONE)
			completion.scatter = message->data;
	}
	if (completion.type == MLX5_CQE_RESP_SEND_INV && completion.syndrome == SYNDROME_NONE &&
	    !mkey_invalidate(qp, be32toh(message->immediate)))
		completion.syndrome = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR;
	if (completion.syndrome != SYNDROME_NONE)
		completion.type = MLX5_CQE_RESP_ERR;
	cq_push(qp->recv_cq, qp, &completion);
	if (completion.syndrome == SYNDROME_NONE)
		return SYNDROME_NONE;
	qp_fail(qp);
	return completion.syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR
	               ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
	               : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
}

static uint8_t
access_memory(struct qp *qp, const struct message *message, unsigned int access)
{
	pid_t pid = qp->object.context->pid;
	uint64_t address = message->remote_address;

	/* The key of an empty transfer is not looked at. */
	if (message->length > 0)
		pid = mkey_translate(qp, qp->object.pd, message->rkey, access, &address,
		                     message->length);
	if (!(qp->attr.qp_access_flags & access) || pid == 0) {
		object_raise(&qp->object, IBV_EVENT_QP_ACCESS_ERR);
		qp_fail(qp);
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	}
	if (access == IBV_ACCESS_REMOTE_READ
	            ? dma_read(pid, address, message->data, message->length)
	            : dma_write(pid, address, message->data, message->length))
		return SYNDROME_NONE;
	/* Nothing is pinned: the process is dying, or has unmapped memory that it registered. */
	qp_fail(qp);
	return MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
}

uint8_t
responder_execute(struct qp *qp, const struct message *message)
{
	uint8_t syndrome;

	/* Every packet but a message's last must be as long as the responder's path MTU. */
	if (message->mtu != qp->attr.path_mtu &&
	    message->length > mtu_bytes(MIN(message->mtu, qp->attr.path_mtu))) {
		object_raise(&qp->object, IBV_EVENT_QP_REQ_ERR);
		qp_fail(qp);
		return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
	}
	qp->attr.rq_psn = psn_after(message->psn, message);
	switch (message->opcode) {
	case MLX5_OPCODE_RDMA_READ:
		return access_memory(qp, message, IBV_ACCESS_REMOTE_READ);
	case MLX5_OPCODE_RDMA_WRITE:
		return access_memory(qp, message, IBV_ACCESS_REMOTE_WRITE);
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		syndrome = access_memory(qp, message, IBV_ACCESS_REMOTE_WRITE);
		return syndrome != SYNDROME_NONE ? syndrome : receive(qp, message);
	default:
		return receive(qp, message);
	}
}

/* A shared queue's buffers stay, for its other QPs. */
void
responder_flush(struct qp *qp)
{
	while (qp->srq == NULL && responder_has_buffer(qp)) {
		const struct completion flushed = {
			.type = MLX5_CQE_RESP_ERR,
			.syndrome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
			.wqe_counter = qp->rq.consumed++,
		};

		cq_push(qp->recv_cq, qp, &flushed);
	}
}
