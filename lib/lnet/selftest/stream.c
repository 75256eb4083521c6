/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping test RPCs in flight to one target. */
#include <errno.h>

#include "node.h"

/* A stream pauses this long after a failure, which may be instant, or without room for a call. */
#define PAUSE (100 * MILLISECOND)

static void call_ended(struct st_call *call, int status);

static bool
start_call(struct st_stream *stream)
{
	struct st_call *call = st_call_create(stream->sq, stream->target, &stream->work);

	if (call == NULL)
		return false;
	call->ended = call_ended;
	call->arg = stream;
	LIST_INSERT_HEAD(&stream->calls, call, link);
	st_call_start(call, stream->sq->node->conf.rpc_timeout_ms);
	/* Time the RPC from when it was due, so that waiting for a slow target counts too. */
	if (stream->interval != 0)
		call->started = stream->due;
	stream->due += stream->interval;
	stream->in_flight++;
	stream->sent++;
	stream->left--;
	return true;
}

static void
pump(struct st_stream *stream, uint64_t now)
{
	struct o2_lnet_queue *lq = stream->sq->lq;

	while (stream->left != 0 && stream->in_flight < stream->concurrency) {
		if (stream->due > now || !start_call(stream)) {
			lnet_timer_set(lq, &stream->wakeup,
			               stream->due > now ? stream->due : now + PAUSE);
			return;
		}
	}
	if (stream->running && stream->left == 0 && stream->in_flight == 0) {
		stream->running = false;
		lnet_timer_cancel(lq, &stream->wakeup);
		if (stream->drained != NULL)
			stream->drained(stream);
	}
}

static void
woken(struct lnet_timer *timer)
{
	struct st_stream *stream = container_of(timer, struct st_stream, wakeup);

	pump(stream, lnet_now(stream->sq->lq->lnet));
}

static void
call_ended(struct st_call *call, int status)
{
	struct st_stream *stream = call->arg;
	uint64_t now = lnet_now(stream->sq->lq->lnet);

	if (status == 0 && call->in.reply.status != 0)
		status = call->in.reply.status == EBADMSG ? -EBADMSG : -EREMOTEIO;
	if (status != 0 && status != -ECANCELED) {
		LNET_COUNT(stream->sq->stats.errors, 1);
		if (status != -EBADMSG)
			stream->due = RTE_MAX(stream->due, now + PAUSE);
	}
	LIST_REMOVE(call, link);
	/* The RPC counts as in flight until sample has run, so that drained is called last. */
	stream->sample(stream, status, now - call->started);
	stream->in_flight--;
	pump(stream, now);
}

void
st_stream_start(struct st_stream *stream)
{
	stream->running = true;
	stream->wakeup.expired = woken;
	stream->due = lnet_now(stream->sq->lq->lnet);
	pump(stream, stream->due);
}

void
st_stream_stop(struct st_stream *stream)
{
	stream->left = 0;
	pump(stream, 0);
}

void
st_stream_abort(struct st_stream *stream)
{
	st_stream_stop(stream);
	while (!LIST_EMPTY(&stream->calls))
		st_call_end(LIST_FIRST(&stream->calls), -ECANCELED);
}
