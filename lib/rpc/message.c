/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages that cannot take the short way. Going out, one that finds no room in a send buffer is
 * copied and sent by descriptor, so that no descriptor ever holds a call's request. Coming in, one
 * that is long or is for another queue becomes a parcel.
 */
#include "internal.h"

#define FLOW_DESCRIPTORS 64
#define FLOW_MESSAGES 4096
/* A long message beyond this is dropped, and sent again when its call is asked about. */
#define FETCHING_MAX (256U << 20)

struct outgoing {
	struct rpc_op op;
	struct rpc_flow *flow;
};

/* A received message whose data is a block. */
struct parcel {
	struct rpc_job job;
	struct o2_rx rx;
	void *block;
	struct rpc_op accept;
};

static void
op_completed(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *completed)
{
	struct rpc_op *op = container_of(completed, struct rpc_op, lnet);
	struct o2_rpc_queue *rq = hook_enter(op->rq);

	op->done(rq, op);
	rq->in_hook = false;
}

void
op_submit(struct o2_rpc_queue *rq, struct rpc_op *op)
{
	op->rq = rq;
	op->lnet.done = op_completed;
	lnet_submit(rq->exchange.lq, &op->lnet);
}

void
flow_init(struct rpc_flow *flow, int64_t *bytes_left,
          void (*sent)(struct rpc_flow *flow, const struct o2_tx *tx))
{
	*flow = (struct rpc_flow){.bytes_left = bytes_left, .sent = sent};
	STAILQ_INIT(&flow->waiting);
}

bool
flow_is_full(const struct rpc_flow *flow)
{
	return flow->count >= FLOW_MESSAGES;
}

static void
outgoing_done(struct o2_rpc_queue *rq, struct rpc_op *op)
{
	struct outgoing *outgoing = container_of(op, struct outgoing, op);
	struct rpc_flow *flow = outgoing->flow;
	struct rpc_op *next = STAILQ_FIRST(&flow->waiting);

	if (next != NULL) {
		STAILQ_REMOVE_HEAD(&flow->waiting, entry);
		op_submit(rq, next);
	}
	flow->count--;
	flow_charge(flow, -(int64_t)(sizeof(*outgoing) + op->lnet.args.length));
	if (flow->sent != NULL)
		flow->sent(flow, &op->lnet.args);
	block_free(&rq->exchange, op->lnet.args.buf);
	block_free(&rq->exchange, outgoing);
}

o2_nid_t
message_via(const struct o2_rpc_queue *rq, o2_nid_t nid, o2_nid_t via)
{
	o2_nid_t gateway;

	/* The node chooses among its gateways. If it has no route, the way back is all we know. */
	return via != 0 && o2_route_lookup(rq->rpc->lnet, nid, &gateway) == -ENETUNREACH ? via : 0;
}

bool
flow_send(struct o2_rpc_queue *rq, struct rpc_flow *flow, const struct o2_put *put, void *block)
{
	struct outgoing *outgoing = block_alloc(&rq->exchange, sizeof(*outgoing));
	/* The ACK of an OPEN tells a node that takes no calls from one that is slow. */
	bool is_open = put->portal == RPC_PORTAL_MESSAGES && rpc_word_kind(put->offset) == RPC_OPEN;

	if (outgoing == NULL) {
		block_free(&rq->exchange, block);
		return false;
	}
	*outgoing = (struct outgoing){.op.done = outgoing_done, .flow = flow};
	outgoing->op.lnet.args = (struct o2_tx){
		.nid = put->nid,
		.via = message_via(rq, put->nid, put->via),
		.match_bits = put->match_bits,
		.hdr_data = put->hdr_data,
		.buf = block,
		.length = put->length,
		.offset = put->offset,
		.portal = put->portal,
		.flags = is_open ? O2_TX_ACK : 0,
		.timeout_ms = put->length > O2_INLINE_MAX ? rq->rpc->conf.piece_timeout_ms : 0,
	};
	flow_charge(flow, sizeof(*outgoing) + put->length);
	if (flow->count++ < FLOW_DESCRIPTORS)
		op_submit(rq, &outgoing->op);
	else
		STAILQ_INSERT_TAIL(&flow->waiting, &outgoing->op, entry);
	return true;
}

void
message_send(struct o2_rpc_queue *rq, struct o2_queue *queue, struct rpc_flow *flow,
             const struct o2_put *put, const void *data)
{
	void *room = message_reserve(rq, queue, put);

	if (room != NULL) {
		if (data != NULL)
			memcpy(room, data, put->length);
		return;
	}
	if (flow_is_full(flow) ||
	    (put->length != 0 && (room = block_alloc(&rq->exchange, put->length)) == NULL))
		return;
	if (room != NULL && data != NULL)
		memcpy(room, data, put->length);
	flow_send(rq, flow, put, room);
}

void
message_answer(struct o2_rpc_queue *rq, struct o2_queue *queue, struct rpc_flow *flow,
               const struct o2_rx *rx, enum rpc_kind kind)
{
	const struct o2_put put = {
		.nid = rx->nid,
		.via = rx->via,
		.match_bits = rx->match_bits,
		.hdr_data = rx->hdr_data,
		.offset = rpc_word(kind, 0, 0),
		.portal = RPC_PORTAL_MESSAGES,
	};

	message_send(rq, queue, flow, &put, NULL);
}

void
message_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	uint8_t kind = rpc_word_kind(rx->offset);

	if (rx->portal == RPC_PORTAL_REPLIES || kind == RPC_REPLIES)
		calls_receive_replies(rq, rx);
	else if (kind < RPC_TO_CLIENT)
		server_receive(rq, queue, rx);
	else
		session_receive(rq, queue, rx);
}

static struct parcel *
parcel_create(struct o2_rpc_queue *rq, const struct o2_rx *rx)
{
	struct parcel *parcel = block_alloc(&rq->exchange, sizeof(*parcel));

	if (parcel == NULL)
		return NULL;
	parcel->rx = *rx;
	parcel->block = block_alloc(&rq->exchange, rx->length);
	if (parcel->block != NULL)
		return parcel;
	block_free(&rq->exchange, parcel);
	return NULL;
}

static void
parcel_free(struct o2_rpc_queue *rq, struct parcel *parcel)
{
	block_free(&rq->exchange, parcel->block);
	block_free(&rq->exchange, parcel);
}

static void
parcel_open(struct rpc_exchange *here, struct rpc_job *job)
{
	struct parcel *parcel = container_of(job, struct parcel, job);

	parcel->rx.data = parcel->block;
	message_receive(rq_of(here), NULL, &parcel->rx);
	parcel_free(rq_of(here), parcel);
}

void
message_forward(struct o2_rpc_queue *rq, const struct o2_rx *rx, uint32_t index)
{
	struct parcel *parcel = index < rq->rpc->queue_count ? parcel_create(rq, rx) : NULL;

	if (parcel == NULL)
		return;
	copy_bytes(parcel->block, rx->data, rx->length);
	job_post(&rq->exchange, &rq->rpc->queues[index].exchange, &parcel->job, parcel_open);
}

static void
fetched(struct o2_rpc_queue *rq, struct rpc_op *op)
{
	struct parcel *parcel = container_of(op, struct parcel, accept);
	const struct o2_rx *rx = &parcel->rx;
	uint32_t index = rx->portal == RPC_PORTAL_REPLIES ? rpc_place_queue(rx->hdr_data)
	                                                  : rpc_handle_queue(rx->match_bits);

	rq->fetching -= rx->length;
	if (op->lnet.args.status != 0 || op->lnet.args.actual != rx->length)
		parcel_free(rq, parcel);
	else if (index == rq->exchange.index || index >= rq->rpc->queue_count)
		parcel_open(&rq->exchange, &parcel->job);
	else
		job_post(&rq->exchange, &rq->rpc->queues[index].exchange, &parcel->job,
		         parcel_open);
}

void
message_fetch(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	bool wanted =
		rx->op == O2_PUT && rx->length <= O2_RPC_MESSAGE_MAX && rq->fetching < FETCHING_MAX;
	struct parcel *parcel = wanted ? parcel_create(rq, rx) : NULL;

	if (parcel == NULL) {
		o2_rx_drop(queue, rx, 1);
		return;
	}
	rq->fetching += rx->length;
	parcel->accept = (struct rpc_op){{.queue = queue, .rx = &parcel->rx}, .done = fetched};
	parcel->accept.lnet.args.buf = parcel->block;
	parcel->accept.lnet.args.length = rx->length;
	parcel->accept.lnet.args.timeout_ms = rq->rpc->conf.piece_timeout_ms;
	op_submit(rq, &parcel->accept);
}
