/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --op call, call-read and call-write. The flow opens a stream at the peer, makes its calls, and
 * closes the stream to learn how often the handler ran. Those queries are calls too.
 */
#include <stdlib.h>

#include "common/process.h"
#include "engines.h"
#include "model/payload.h"
#include "query.h"

/* One place in the window. */
struct exchange {
	struct o2_call call; /* Its user pointer is the struct caller. */
	uint64_t bits;       /* Its stream and number. They are the whole request of a bulk call. */
	uint64_t timed_from; /* When it was made or was due; 0 if it is not timed. */
};

struct caller {
	struct flow flow;
	struct exchange *exchanges;
	struct o2_call **calls; /* A stack of the calls that are not in flight. */
	uint32_t idle;          /* The height of that stack. */
	uint32_t burst;
	uint32_t handle; /* Of our stream at the peer. */
	uint32_t size;
	bool cancelled;
	/* With --latency, each reply starts the next call, and is timed from the reply before. */
	bool in_turn;
	uint64_t last_reply;
	struct query query;
};

static size_t
stride(const struct flow *flow)
{
	return RTE_CACHE_LINE_ROUNDUP((size_t)flow->spec->mix.sizes[0] | 1);
}

/* Each place has a request and a reply, or a bulk buffer in each lap through the working set. */
static size_t
memory_needed(const struct flow *flow)
{
	size_t lap = flow->window * stride(flow);

	return lap * (flow->spec->op == OP_CALL ? 2 : RTE_MAX(flow->working_set / lap, (size_t)1));
}

static void
finish(struct caller *caller)
{
	free(caller->exchanges);
	free(caller->calls);
	flow_finish(&caller->flow);
}

static void
ask(struct caller *caller, void (*answered)(struct query *, int), uint64_t bits, uint32_t offset)
{
	caller->query = (struct query){
		.worker = caller->flow.worker, .answered = answered, .by_call = true};
	query_send(&caller->query, caller->flow.nid, bits, offset);
}

static void
on_closed(struct query *query, int status)
{
	struct caller *caller = container_of(query, struct caller, query);
	const struct tally *remote = &query->answer.tally;
	struct tally *tally = &caller->flow.tally;

	if (status < 0) {
		flow_fail(&caller->flow, "no final count: %s", query->answer.text);
	} else {
		tally->n[DELIVERED] = remote->n[DELIVERED];
		tally->n[BYTES] = remote->n[BYTES];
		tally->n[CORRUPT] += remote->n[CORRUPT];
		tally->n[LOST] =
			tally->n[COMPLETED] - RTE_MIN(tally->n[DELIVERED], tally->n[COMPLETED]);
		/* A call that is too short to carry its number shows a repeat only in the sum. */
		tally->n[REPEATED] =
			RTE_MAX(remote->n[REPEATED],
		                tally->n[DELIVERED] - RTE_MIN(tally->n[SENT], tally->n[DELIVERED]));
	}
	finish(caller);
}

static void
close_stream(struct caller *caller)
{
	struct flow *flow = &caller->flow;

	flow->ended = ticks_now();
	flow->activity.step = NULL;
	/* After a failure, one more query could wait out another whole time-out. */
	if (flow->aborted || flow->tally.n[FAILED] > 0)
		finish(caller);
	else
		ask(caller, on_closed, query_bits(QUERY_CLOSE, CLOSE_EXACT, caller->handle),
		    (uint32_t)flow->tally.n[COMPLETED]);
}

static __rte_always_inline bool
came_back_intact(const struct caller *caller, const struct exchange *exchange)
{
	const struct o2_call *call = &exchange->call;
	bool whole = caller->flow.spec->verify;

	if (call->flags == 0)
		return call->reply_length == caller->size &&
		       payload_check(call->reply, caller->size, ~exchange->bits, whole);
	return call->flags == O2_CALL_SOURCE ||
	       payload_check(call->bulk.buf, caller->size, exchange->bits, whole);
}

static __rte_always_inline void
take_back(struct o2_call *call)
{
	struct exchange *exchange = container_of(call, struct exchange, call);
	struct caller *caller = call->user;
	struct flow *flow = &caller->flow;

	caller->calls[caller->idle++] = call;
	if (unlikely(call->status != 0)) {
		flow->tally.n[FAILED]++;
		flow_fail_status(flow, "a call failed", call->status);
		return;
	}
	flow->tally.n[COMPLETED]++;
	if (unlikely(exchange->timed_from != 0))
		flow_record_ticks(flow, exchange->timed_from, ticks_now());
	if (unlikely(!came_back_intact(caller, exchange)))
		flow->tally.n[CORRUPT]++;
}

/* The flows of a worker share its queue of completed calls, so each takes back any flow's. */
static unsigned int
collect(struct o2_rpc_queue *rq)
{
	struct o2_call *calls[O2_LNET_BURST];
	unsigned int count = o2_rpc_done(rq, calls, RTE_DIM(calls));

	for (unsigned int i = 0; i < count; i++)
		take_back(calls[i]);
	return count;
}

static void
prepare_bulk(const struct caller *caller, struct exchange *exchange)
{
	const struct flow *flow = &caller->flow;
	struct o2_bulk *bulk = &exchange->call.bulk;
	size_t offset = RTE_PTR_DIFF(bulk->buf, flow->buffers) + flow->window * stride(flow);

	bulk->buf = RTE_PTR_ADD(flow->buffers, offset % memory_needed(flow));
	if (exchange->call.flags == O2_CALL_SOURCE)
		payload_fill(bulk->buf, caller->size, exchange->bits, flow->spec->verify);
}

/* Make the calls on top of the stack. At an offered rate all are timed; otherwise the first is. */
static unsigned int
make_calls(struct caller *caller, unsigned int count)
{
	struct flow *flow = &caller->flow;
	struct o2_call **calls = &caller->calls[caller->idle - count];
	const uint64_t sent = flow->tally.n[SENT];
	const bool bulk = flow->spec->op != OP_CALL, whole = flow->spec->verify;
	const uint32_t size = caller->size, handle = caller->handle;
	const uint32_t number_mask = bulk || size >= sizeof(uint64_t) ? UINT32_MAX : 0;

	for (unsigned int i = 0; i < count; i++) {
		struct exchange *exchange = container_of(calls[i], struct exchange, call);

		exchange->bits = data_bits(handle, (uint32_t)(sent + i) & number_mask);
		exchange->timed_from = 0;
		if (bulk)
			prepare_bulk(caller, exchange);
		else
			payload_fill_request((uint8_t *)calls[i]->request, size, exchange->bits,
			                     whole);
	}
	if (!caller->in_turn)
		container_of(calls[0], struct exchange, call)->timed_from = ticks_now();
	for (unsigned int i = 0; i < count && flow->interval != 0; i++)
		container_of(calls[i], struct exchange, call)->timed_from =
			flow_due(flow, sent + i);

	unsigned int taken = o2_rpc_call_burst(flow->worker->rpc, calls, count);

	if (unlikely(taken < count))
		memmove(calls, calls + taken, (count - taken) * sizeof(*calls));
	caller->idle -= taken;
	flow->tally.n[SENT] += taken;
	return taken;
}

static void
call_again(struct o2_rpc_queue *rq __rte_unused, struct o2_call *call)
{
	struct caller *caller = call->user;

	take_back(call);
	if (caller->flow.tally.n[SENT] < caller->flow.limit)
		make_calls(caller, 1);
}

/* As for a PUT's ping-pong, the clock is read while the next message is on its way. */
static unsigned int
time_turn(struct caller *caller)
{
	struct flow *flow = &caller->flow;

	if (flow->latency.samples == flow->tally.n[COMPLETED])
		return 0;

	uint64_t now = ticks_now();

	flow_record_ticks(flow, flow->latency.samples == 0 ? flow->started : caller->last_reply,
	                  now);
	caller->last_reply = now;
	return 1;
}

static unsigned int
step(struct activity *activity)
{
	struct caller *caller = container_of(activity, struct caller, flow.activity);
	struct flow *flow = &caller->flow;
	unsigned int work = 0;

	if (caller->in_turn)
		work = time_turn(caller);
	else if (caller->idle < flow->window)
		work = collect(flow->worker->rpc);
	if (caller->idle == 0)
		return work;

	uint64_t count = flow_allowance(flow, flow->interval != 0 ? ticks_now() : 0);

	count = RTE_MIN(count, (uint64_t)caller->idle);
	if (count > 0)
		return work + make_calls(caller, RTE_MIN(count, (uint64_t)caller->burst));
	if (flow->tally.n[SENT] == flow->limit && caller->idle == flow->window) {
		flow->tally.n[DELIVERED] = flow->tally.n[COMPLETED];
		flow->tally.n[BYTES] = flow->tally.n[COMPLETED] * caller->size;
		close_stream(caller);
	}
	return work;
}

static void
tick(struct flow *flow, uint64_t now __rte_unused)
{
	struct caller *caller = container_of(flow, struct caller, flow);

	/* Each reply shows that a handler ran. The peer's own count replaces this at the end. */
	flow->tally.n[DELIVERED] = flow->tally.n[COMPLETED];
	flow->tally.n[BYTES] = flow->tally.n[COMPLETED] * caller->size;
	/* Cutting the connection does not end calls, since the library sends them again. */
	if (flow->aborted && !caller->cancelled) {
		caller->cancelled = true;
		for (uint32_t i = 0; i < flow->window; i++)
			o2_rpc_cancel(flow->worker->rpc, &caller->exchanges[i].call);
		if (caller->query.busy)
			o2_rpc_cancel(flow->worker->rpc, &caller->query.call);
	}
}

static void
start(struct flow *flow)
{
	struct caller *caller = container_of(flow, struct caller, flow);

	caller->in_turn = flow->spec->latency && flow->interval == 0 && flow->window == 1;
	caller->exchanges = allocate(flow->window, sizeof(*caller->exchanges));
	caller->calls = allocate(flow->window, sizeof(*caller->calls));
	for (; caller->idle < flow->window; caller->idle++) {
		struct exchange *exchange = &caller->exchanges[caller->idle];
		struct o2_call *call = &exchange->call;
		void *buffer = RTE_PTR_ADD(flow->buffers, caller->idle * stride(flow));

		*call = (struct o2_call){.nid = flow->nid,
		                         .service = CALL_SERVICE,
		                         .op = (uint16_t)caller->handle,
		                         .done = caller->in_turn ? call_again : NULL,
		                         .user = caller};
		if (flow->spec->op == OP_CALL) {
			call->request = buffer;
			call->reply = RTE_PTR_ADD(buffer, flow->window * stride(flow));
			call->request_length = call->reply_size = caller->size;
		} else {
			call->flags =
				flow->spec->op == OP_CALL_READ ? O2_CALL_SINK : O2_CALL_SOURCE;
			call->request = &exchange->bits;
			call->request_length = sizeof(exchange->bits);
			call->bulk = (struct o2_bulk){
				.buf = buffer, .length = caller->size, .mem = flow->mem};
		}
		caller->calls[caller->idle] = call;
	}
	caller->burst = flow_burst(flow->spec);
	flow->activity.step = step;
}

static void
on_prepared(struct query *query, int status)
{
	struct caller *caller = container_of(query, struct caller, query);

	if (status < 0) /* The flow still starts, to make no call and to close its stream. */
		flow_fail(&caller->flow, "it has no buffers for the bulk: %s", query->answer.text);
	caller->flow.state = FLOW_READY;
}

static void
on_opened(struct query *query, int status)
{
	struct caller *caller = container_of(query, struct caller, query);
	struct flow *flow = &caller->flow;

	if (status < 0) {
		flow_fail(flow, "cannot start: %s", query->answer.text);
		finish(caller);
		return;
	}
	caller->handle = query->answer.value;
	if (flow->spec->op == OP_CALL)
		flow->state = FLOW_READY;
	else
		ask(caller, on_prepared, query_bits(QUERY_PREPARE, 0, caller->handle),
		    RTE_MAX(flow->spec->working_set / stride(flow), (size_t)flow->window));
}

static void
open_stream(struct flow *flow)
{
	struct caller *caller = container_of(flow, struct caller, flow);
	const struct spec *spec = flow->spec;
	uint16_t flags = OPEN_CALLS | (spec->verify ? OPEN_VERIFY : 0) |
	                 (spec->op != OP_CALL ? OPEN_BULK : 0) |
	                 (spec->op == OP_CALL_READ ? OPEN_GET : 0) |
	                 (flow->worker->node->multi_rail ? OPEN_RAILS : 0);

	caller->size = spec->mix.sizes[0];
	ask(caller, on_opened, query_bits(QUERY_OPEN, flags, 0), caller->size);
}

const struct engine call_engine = {
	.size = sizeof(struct caller),
	.needs_testpmd = true,
	.drain_seconds = 5,
	.window = flow_payload_window,
	.memory = memory_needed,
	.open = open_stream,
	.start = start,
	.tick = tick,
};
