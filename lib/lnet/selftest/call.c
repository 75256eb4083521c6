/* SPDX-License-Identifier: BSD-3-Clause */
/* An RPC of ours: its request, and the reply and bulk that the callee sends in either order. */
#include <byteswap.h>
#include <errno.h>
#include <string.h>

#include "lnet/ping.h"
#include "node.h"

/*
 * An id, from the top: a set bit, the queue (7 bits), the call's index (16), a generation (32), a
 * clear bit, and at the bottom the bulk bit. A kernel of the other byte order answers a PING at the
 * reversed id; the set and the clear bit change places then, which shows that it is reversed.
 */
#define ID_UPRIGHT (UINT64_C(1) << 63)
#define ID_QUEUE_SHIFT 56
#define ID_INDEX_SHIFT 40
#define ID_GENERATION_SHIFT 8
#define ID_BULK UINT64_C(1)

static uint64_t
id_of(const struct o2_rx *rx)
{
	return rx->match_bits & ID_UPRIGHT ? rx->match_bits : bswap_64(rx->match_bits);
}

unsigned int
st_steer_reply(const struct o2_rx *rx, void *arg __rte_unused)
{
	return (id_of(rx) & ~ID_UPRIGHT) >> ID_QUEUE_SHIFT;
}

static void
put_call(struct st_call *call)
{
	if (--call->references == 0)
		lnet_slab_put(&call->sq->calls, call);
}

void
st_call_end(struct st_call *call, int status)
{
	if (call->id == 0)
		return;
	call->id = 0;
	lnet_timer_cancel(call->sq->lq, &call->deadline);
	call->ended(call, status);
	put_call(call);
}

static void
end_if_complete(struct st_call *call)
{
	if (!call->replied)
		return;
	if (call->work.service != ST_BRW || call->in.reply.status != 0)
		st_call_end(call, 0);
	else if (call->bulk_moved)
		st_call_end(call, call->status);
}

static void
deadline_passed(struct lnet_timer *timer)
{
	struct st_call *call = container_of(timer, struct st_call, deadline);

	LNET_COUNT(call->sq->stats.expired, 1);
	st_call_end(call, -ETIMEDOUT);
}

static void
request_sent(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *op)
{
	struct st_call *call = container_of(op, struct st_call, send);

	call->sent = op->args.status == 0;
	if (!call->sent)
		st_call_end(call, op->args.status);
	put_call(call);
}

struct st_call *
st_call_create(struct st_queue *sq, o2_nid_t target, const struct st_work *work)
{
	struct st_call *call = lnet_slab_get(&sq->calls);
	struct st_request *request;

	if (call == NULL)
		return NULL;
	memset(call, 0, offsetof(struct st_call, out));
	call->sq = sq;
	call->work = *work;
	call->id = ID_UPRIGHT | (uint64_t)sq->lq->index << ID_QUEUE_SHIFT |
	           (uint64_t)lnet_slab_index(&sq->calls, call) << ID_INDEX_SHIFT |
	           (uint64_t)++sq->generation << ID_GENERATION_SHIFT;
	call->started = lnet_now(sq->lq->lnet);
	call->send.args.nid = target;
	st_message_init(&call->out, work->service, ST_REQUEST, work->features);
	request = &call->out.request;
	request->reply_id = call->id;
	if (work->service == ST_PING) {
		request->ping.magic = ST_PING_MAGIC;
		request->ping.sequence = sq->generation;
	} else if (work->service == ST_BRW) {
		request->brw.bulk_id = call->id | ID_BULK;
		request->brw.direction = work->direction;
		request->brw.length = work->length;
		request->brw.check = work->check;
	}
	return call;
}

void
st_call_start(struct st_call *call, uint32_t timeout_ms)
{
	struct o2_lnet_queue *lq = call->sq->lq;
	struct o2_tx *args = &call->send.args;

	args->op = O2_PUT;
	args->portal = st_portal_of(call->work.service);
	args->match_bits = call->work.service;
	args->buf = &call->out;
	args->length = sizeof(call->out);
	call->send.done = request_sent;
	call->references = 2; /* until its end, and for the send */
	call->deadline.expired = deadline_passed;
	lnet_timer_set(lq, &call->deadline, call->started + timeout_ms * MILLISECOND);
	LNET_COUNT(call->sq->stats.calls, 1);
	lnet_submit(lq, &call->send);
}

static bool
reply_is_sound(struct st_call *call, uint32_t length)
{
	const struct st_reply *reply = &call->in.reply;
	bool swapped;

	if (!st_decode(&call->in, length, call->work.service, ST_REPLY, &swapped) ||
	    call->in.version != ST_VERSION)
		return false;
	return call->work.service != ST_PING || reply->status != 0 ||
	       (reply->ping.magic == ST_PING_MAGIC &&
	        reply->ping.sequence == call->out.request.ping.sequence);
}

static void
reply_arrived(struct o2_lnet_queue *lq __rte_unused, struct lnet_msg *msg)
{
	struct st_call *call = msg->context;

	call->replied = reply_is_sound(call, msg->accept.args.actual);
	if (call->replied)
		end_if_complete(call);
	else
		st_call_end(call, msg->accept.args.status ?: -EPROTO);
	lnet_msg_free(msg);
	put_call(call);
}

static void
bulk_moved(struct o2_lnet_queue *lq __rte_unused, struct lnet_msg *msg)
{
	struct st_call *call = msg->context;
	const struct st_work *work = &call->work;
	int status = msg->accept.args.status;

	if (status == 0 && (msg->accept.args.actual != work->length ||
	                    (work->direction == ST_READ &&
	                     !st_verify(call->sink.buf->addr, work->length, work->check)))) {
		LNET_COUNT(call->sq->stats.corrupt, work->direction == ST_READ);
		call->status = -EBADMSG;
	}
	lnet_msg_free(msg);
	st_sink_release(&call->sink);
	call->bulk_moved = true;
	if (status != 0)
		st_call_end(call, status);
	else
		end_if_complete(call);
	put_call(call);
}

static void
refuse_bulk(struct st_call *call)
{
	lnet_msg_drop(call->bulk);
	st_call_end(call, -ENOMEM);
	put_call(call);
}

static void
read_into_sink(struct st_sink *sink)
{
	struct st_call *call = container_of(sink, struct st_call, sink);

	if (sink->buf == NULL) {
		refuse_bulk(call);
		return;
	}
	st_spoil(sink->buf->addr, call->work.length, call->work.check);
	lnet_msg_accept(call->bulk, sink->buf->addr, call->work.length, sink->buf->mem, bulk_moved);
}

/* A sink is claimed only when the data is on offer, so a few serve any number of calls. */
static void
take_bulk(struct st_call *call, struct lnet_msg *msg)
{
	struct st_queue *sq = call->sq;

	call->bulk = msg;
	if (call->work.direction == ST_READ)
		st_sink_claim(&sq->call_sinks, &call->sink, call->work.length, read_into_sink);
	else if (st_pattern_prepare(&sq->pattern, sq->lq->lnet->port))
		lnet_msg_accept(msg, sq->pattern.addr, call->work.length, sq->pattern.mem,
		                bulk_moved);
	else
		refuse_bulk(call);
}

static bool
awaits(const struct st_call *call, const struct o2_rx *rx, uint64_t id)
{
	if (call == NULL || call->id == 0 || call->id != (id & ~ID_BULK))
		return false;
	if (!(id & ID_BULK))
		return !call->reply_taken && rx->op == O2_PUT && rx->length == sizeof(call->in);
	return call->work.service == ST_BRW && !call->bulk_taken &&
	       rx->length <= call->work.length &&
	       rx->op == (call->work.direction == ST_READ ? O2_PUT : O2_GET);
}

void
st_take_reply(struct o2_lnet_queue *lq, struct lnet_msg *msg)
{
	uint64_t id = id_of(&msg->rx);
	struct st_call *call =
		lnet_slab_at(&st_queue_of(msg)->calls, (uint16_t)(id >> ID_INDEX_SHIFT));

	if (!awaits(call, &msg->rx, id)) {
		lnet_msg_drop(msg);
		return;
	}
	if (msg->rx.nid != call->send.args.nid &&
	    o2_lnet_primary(lq->lnet, msg->rx.nid) !=
	            o2_lnet_primary(lq->lnet, call->send.args.nid)) {
		if (!lnet_hold_for_source(msg))
			lnet_msg_drop(msg);
		return;
	}
	call->references++;
	msg->context = call;
	if (id & ID_BULK) {
		call->bulk_taken = true;
		take_bulk(call, msg);
	} else {
		call->reply_taken = true;
		lnet_msg_accept(msg, &call->in, sizeof(call->in), NULL, reply_arrived);
	}
}
