/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The server's half of bulk. A transfer keeps a few pieces in flight, each a GET or an ACKed PUT
 * whose path the node chooses, so the pieces spread over all rails. A piece that fails moves again
 * after a pause, until the caller has gone.
 */
#include "internal.h"

#define PIECES_IN_FLIGHT 16
#define LONGEST_PAUSE (64 * MILLISECOND)
/* -ENOBUFS can mean a passing shortage, or a port without bounce buffers. */
#define MOST_SHORTAGES 32

struct transfer {
	struct rpc_job job;
	struct o2_rpc_queue *rq;
	struct request *request;
	struct o2_bulk local;
	struct fragment_cursor cursor;
	uint64_t offset;  /* in the client's buffer */
	uint64_t started; /* the bytes that have been cut into pieces */
	uint8_t op;       /* enum o2_op */
	uint32_t pieces;  /* those in flight, and those in failed */
	uint32_t shortages;
	int status;
	struct rpc_ops failed; /* pieces that wait for the timer */
	struct lnet_timer timer;
	uint64_t pause;
	o2_rpc_bulk_fn *done;
	void *arg;
};

struct transfer_piece {
	struct rpc_op op;
	struct transfer *transfer;
	struct iovec iov[]; /* O2_MAX_FRAGS, if the server's buffer is scattered */
};

static void advance(struct transfer *transfer);

static void
pause_transfer(struct transfer *transfer)
{
	if (transfer->timer.when != 0)
		return;
	transfer->pause = RTE_MIN(RTE_MAX(2 * transfer->pause, MILLISECOND), LONGEST_PAUSE);
	lnet_timers_set(&transfer->rq->timers, &transfer->timer,
	                transfer->rq->now + transfer->pause);
}

static void
send_piece(struct transfer *transfer, struct rpc_op *op)
{
	struct request *request = transfer->request;

	op->lnet.args.nid = atomic_load_explicit(&request->latest_nid, memory_order_relaxed);
	op->lnet.args.via = message_via(transfer->rq, op->lnet.args.nid, request->via);
	op->lnet.args.fault = 0;
	op_submit(transfer->rq, op);
}

static bool
is_final(struct transfer *transfer, int status)
{
	if (status == -ENOBUFS)
		return ++transfer->shortages > MOST_SHORTAGES * transfer->pieces;
	return status == -EINVAL || status == -EFAULT || status == -EMSGSIZE || status == -EPERM ||
	       status == -EOPNOTSUPP;
}

static void
piece_done(struct o2_rpc_queue *rq, struct rpc_op *op)
{
	struct transfer_piece *piece = container_of(op, struct transfer_piece, op);
	struct transfer *transfer = piece->transfer;
	struct rpc_counters *count = &rq->figures[transfer->request->pub.service].count;
	int status = op->lnet.args.status;

	if (status == 0 && op->lnet.args.actual == op->lnet.args.length) {
		if (transfer->op == O2_GET)
			LNET_COUNT(count->bytes_read, op->lnet.args.length);
		else
			LNET_COUNT(count->bytes_written, op->lnet.args.length);
		transfer->pause = transfer->shortages = 0;
		transfer->pieces--;
		block_free(&rq->exchange, piece);
	} else {
		if (transfer->status == 0 && is_final(transfer, status))
			transfer->status = status;
		STAILQ_INSERT_TAIL(&transfer->failed, op, entry);
		pause_transfer(transfer);
	}
	advance(transfer);
}

static bool
start_piece(struct transfer *transfer)
{
	const struct request *request = transfer->request;
	size_t iov_size = transfer->local.iovcnt != 0 ? O2_MAX_FRAGS * sizeof(struct iovec) : 0;
	struct transfer_piece *piece =
		block_alloc(&transfer->rq->exchange, sizeof(*piece) + iov_size);

	if (piece == NULL)
		return false;
	*piece = (struct transfer_piece){.op.done = piece_done, .transfer = transfer};
	piece->op.lnet.args = (struct o2_tx){
		.match_bits = request->bulk_address + transfer->offset + transfer->started,
		.offset = request->id,
		.portal = RPC_PORTAL_BULK,
		.op = transfer->op,
		/* The reply may take another path, so it must not leave before the data is there.
	         */
		.flags = transfer->op == O2_PUT ? O2_TX_ACK : 0,
		.timeout_ms = transfer->rq->rpc->conf.piece_timeout_ms,
	};
	bulk_cut(&transfer->local, &transfer->cursor, transfer->started,
	         RTE_MIN(transfer->local.length - transfer->started, (uint64_t)request->piece_max),
	         piece->iov, &piece->op.lnet.args);
	transfer->started += piece->op.lnet.args.length;
	transfer->pieces++;
	send_piece(transfer, &piece->op);
	return true;
}

static void
finish(struct transfer *transfer)
{
	const struct transfer ended = *transfer;
	struct o2_rpc_request *request = &ended.request->pub;

	lnet_timers_cancel(&ended.rq->timers, &transfer->timer);
	block_free(&ended.rq->exchange, transfer);
	atomic_fetch_sub(&ended.request->transfers, 1);
	if (ended.done != NULL)
		ended.done(ended.rq, request, ended.status, ended.arg);
	else
		o2_rpc_reply(ended.rq, request, ended.status, NULL, 0);
}

/* Start what can start, and finish if nothing is left to do. */
static void
advance(struct transfer *transfer)
{
	bool all_moved = transfer->started == transfer->local.length && transfer->pieces == 0;
	struct rpc_op *op;

	if (transfer->status == 0 && !all_moved && o2_rpc_caller_gone(&transfer->request->pub))
		transfer->status = -ECANCELED;
	while (transfer->status != 0 && (op = STAILQ_FIRST(&transfer->failed)) != NULL) {
		STAILQ_REMOVE_HEAD(&transfer->failed, entry);
		block_free(&transfer->rq->exchange, container_of(op, struct transfer_piece, op));
		transfer->pieces--;
	}
	while (transfer->status == 0 && transfer->started < transfer->local.length &&
	       transfer->pieces < PIECES_IN_FLIGHT)
		if (!start_piece(transfer))
			transfer->status = -ENOMEM;
	if (transfer->pieces == 0)
		finish(transfer);
}

static void
retry_failed(struct lnet_timer *timer)
{
	struct transfer *transfer = container_of(timer, struct transfer, timer);
	struct rpc_counters *count = &transfer->rq->figures[transfer->request->pub.service].count;
	struct rpc_op *op;

	while (!o2_rpc_caller_gone(&transfer->request->pub) &&
	       (op = STAILQ_FIRST(&transfer->failed)) != NULL) {
		STAILQ_REMOVE_HEAD(&transfer->failed, entry);
		LNET_COUNT(count->pieces_retried, 1);
		send_piece(transfer, op);
	}
	advance(transfer);
}

static void
begin(struct rpc_exchange *here __rte_unused, struct rpc_job *job)
{
	advance(container_of(job, struct transfer, job));
}

static int
check(const struct o2_rpc_request *request, uint64_t offset, const struct o2_bulk *local,
      enum o2_op op)
{
	if (!bulk_is_valid(local))
		return -EINVAL;
	if ((request->flags & (op == O2_GET ? O2_CALL_SOURCE : O2_CALL_SINK)) == 0)
		return -EACCES;
	if (offset > request->bulk_length || local->length > request->bulk_length - offset)
		return -ERANGE;
	return 0;
}

static int
create(struct o2_rpc_queue *rq, struct o2_rpc_request *request, struct transfer wanted)
{
	struct request *own = container_of(request, struct request, pub);
	struct rpc_exchange *here = rq != NULL ? &rq->exchange : NULL;
	struct transfer *transfer =
		here != NULL ? block_alloc(here, sizeof(wanted))
			     : block_alloc_for(&own->owner->exchange, sizeof(wanted));

	if (transfer == NULL)
		return -ENOMEM;
	*transfer = wanted;
	transfer->rq = rq ?: own->owner;
	transfer->request = own;
	transfer->status = check(request, wanted.offset, &wanted.local, wanted.op);
	transfer->timer.expired = retry_failed;
	STAILQ_INIT(&transfer->failed);
	atomic_fetch_add(&own->transfers, 1);
	/* One that has nothing to move waits for a step too, so that done never runs inside here.
	 */
	if (here != NULL && transfer->status == 0 && wanted.local.length != 0 &&
	    !o2_rpc_caller_gone(request) && start_piece(transfer))
		advance(transfer);
	else
		job_post(here, &transfer->rq->exchange, &transfer->job, begin);
	return 0;
}

int
o2_rpc_bulk_read(struct o2_rpc_queue *rq, struct o2_rpc_request *request, uint64_t offset,
                 const struct o2_bulk *local, o2_rpc_bulk_fn *done, void *arg)
{
	return create(
		rq, request,
		(struct transfer){
			.local = *local, .offset = offset, .op = O2_GET, .done = done, .arg = arg});
}

int
o2_rpc_bulk_write(struct o2_rpc_queue *rq, struct o2_rpc_request *request, uint64_t offset,
                  const struct o2_bulk *local, o2_rpc_bulk_fn *done, void *arg)
{
	return create(
		rq, request,
		(struct transfer){
			.local = *local, .offset = offset, .op = O2_PUT, .done = done, .arg = arg});
}
