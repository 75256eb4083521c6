/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client's half of bulk: giving each piece that a server moves its part of the call's buffer.
 *
 * Only the queue that received a piece (its home) can settle it, and only the queue that made the
 * call (its owner) may look at the call. Where they differ, the piece travels between them:
 *
 *   home ── match ──▶ owner ── settle ──▶ home ── finish ──▶ owner
 *
 * From match to finish the call counts the piece, and cannot complete.
 */
#include "internal.h"

struct piece {
	struct rpc_job job;
	struct o2_rx rx;
	struct rpc_op accept;
	struct o2_rpc_queue *home, *owner;
	struct call *call; /* NULL if the piece is for no call that is under way */
	struct iovec *iov; /* a block, if the call's buffer is scattered */
};

static void
pass_to(struct o2_rpc_queue *here, struct o2_rpc_queue *to, struct piece *piece,
        void (*run)(struct rpc_exchange *here, struct rpc_job *job))
{
	if (here == to)
		run(&here->exchange, &piece->job);
	else
		job_post(&here->exchange, &to->exchange, &piece->job, run);
}

static void
piece_free(struct rpc_exchange *here, struct piece *piece)
{
	block_free(here, piece->iov);
	block_free(here, piece);
}

static void
finish(struct rpc_exchange *here, struct rpc_job *job)
{
	struct piece *piece = container_of(job, struct piece, job);
	struct call *call = piece->call;
	int status = piece->accept.lnet.args.status;

	piece_free(here, piece);
	/* The server moves a failed piece again, which cannot help if our buffer is at fault. */
	if (call->progress.state != CALL_ENDED &&
	    (status == -EINVAL || status == -EFAULT || status == -EOPNOTSUPP || status == -ENOBUFS))
		call_fail(call, status);
	call_piece_ended(rq_of(here), call);
}

static void
accepted(struct o2_rpc_queue *rq, struct rpc_op *op)
{
	struct piece *piece = container_of(op, struct piece, accept);

	pass_to(rq, piece->owner, piece, finish);
}

static void
settle(struct rpc_exchange *here, struct rpc_job *job)
{
	struct piece *piece = container_of(job, struct piece, job);

	if (piece->call != NULL) {
		op_submit(rq_of(here), &piece->accept);
		return;
	}
	o2_rx_drop(piece->accept.lnet.queue, &piece->rx, 1);
	piece_free(here, piece);
}

/* The call whose buffer holds all of the piece, and allows its direction; or NULL. */
static struct call *
call_for(const struct o2_rpc_queue *rq, const struct o2_rx *rx)
{
	const struct session *session = table_at(&rq->sessions, rpc_place_session(rx->offset));
	uint32_t index = rpc_place_slot(rx->offset);
	struct call *call =
		session != NULL && index < session->slot_count ? session->slots[index].call : NULL;

	if (call == NULL || call->progress.copies == 0)
		return NULL;

	const struct o2_call *pub = call_pub(call);
	uint64_t offset = rx->match_bits - call->bulk_address;

	if ((pub->flags & (rx->op == O2_GET ? O2_CALL_SOURCE : O2_CALL_SINK)) == 0 ||
	    rx->length == 0 || rx->length > call->piece_max || offset > pub->bulk.length ||
	    rx->length > pub->bulk.length - offset)
		return NULL;
	return call;
}

static void
match(struct rpc_exchange *here, struct rpc_job *job)
{
	struct piece *piece = container_of(job, struct piece, job);
	struct call *call = call_for(rq_of(here), &piece->rx);
	const struct o2_bulk *bulk = call != NULL ? &call_pub(call)->bulk : NULL;

	if (call != NULL && bulk->iovcnt != 0)
		piece->iov = block_alloc(here, O2_MAX_FRAGS * sizeof(*piece->iov));
	if (call != NULL && (bulk->iovcnt == 0 || piece->iov != NULL)) {
		bulk_cut(bulk, &call->cursor, piece->rx.match_bits - call->bulk_address,
		         piece->rx.length, piece->iov, &piece->accept.lnet.args);
		piece->call = call;
		call->pieces++;
	}
	pass_to(piece->owner, piece->home, piece, settle);
}

void
piece_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	uint32_t index = rpc_place_queue(rx->offset);
	struct piece *piece =
		index < rq->rpc->queue_count ? block_alloc(&rq->exchange, sizeof(*piece)) : NULL;

	if (piece == NULL) {
		o2_rx_drop(queue, rx, 1);
		return;
	}
	*piece = (struct piece){
		.rx = *rx,
		.accept = {{.queue = queue, .rx = &piece->rx}, .done = accepted},
		.home = rq,
		.owner = &rq->rpc->queues[index],
	};
	piece->accept.lnet.args.timeout_ms = rq->rpc->conf.piece_timeout_ms;
	pass_to(rq, piece->owner, piece, match);
}
