/* SPDX-License-Identifier: BSD-3-Clause */
/* --op put, put-ack and get: open a stream at the peer, follow its counts, and close it. */
#include <stdlib.h>

#include "common/process.h"
#include "engines.h"
#include "server/data.h"
#include "transfer.h"

#define PROBE_SECONDS 50e-6
#define REPORT_SECONDS 0.25
#define QUIET_REPORTS 16 /* Some seconds' worth. After that, what is owed counts as lost. */

static bool
wants_echo(const struct spec *spec)
{
	return spec->op == OP_PUT && (spec->echo || spec->latency);
}

/* An echo can arrive before its message's completion, so those take spares. */
static uint32_t
descriptor_count(const struct flow *flow)
{
	if (!wants_echo(flow->spec))
		return flow->window;
	return flow->window + (mix_largest(&flow->spec->mix) <= O2_INLINE_MAX ? 4 : 1);
}

static size_t
stride(const struct flow *flow)
{
	uint32_t size = mix_largest(&flow->spec->mix);

	if (size < RTE_CACHE_LINE_SIZE)
		return RTE_ALIGN_CEIL(size + (size == 0), sizeof(uint64_t));
	return RTE_CACHE_LINE_ROUNDUP(size) + (size >= 4096 ? RTE_CACHE_LINE_SIZE : 0);
}

/* Each lap through a working set has one buffer for each descriptor. */
static size_t
memory_needed(const struct flow *flow)
{
	size_t lap = descriptor_count(flow) * stride(flow);

	return lap * RTE_MAX(flow->working_set / lap, (size_t)1);
}

static void
finish(struct transfer *transfer)
{
	struct worker *worker = transfer->flow.worker;

	if (transfer->echoes != NULL)
		stream_close(&data_path_of(worker)->streams, transfer->echoes);
	o2_tx_free(worker->node->port, transfer->txs, transfer->total);
	free(transfer->txs);
	flow_finish(&transfer->flow);
}

static void
ask(struct transfer *transfer, void (*answered)(struct query *, int), uint64_t bits,
    uint32_t offset)
{
	transfer->query.worker = transfer->flow.worker;
	transfer->query.task.queue = transfer->flow.rail;
	transfer->query.answered = answered;
	transfer->report_at = NEVER;
	query_send(&transfer->query, transfer->flow.nid, bits, offset);
}

static void
take_counts(struct transfer *transfer, const struct tally *remote)
{
	struct tally *tally = &transfer->flow.tally;

	if (transfer->flow.spec->op == OP_GET) { /* The data's receiver is this node. */
		tally->n[REPEATED] = remote->n[REPEATED];
		return;
	}
	for (enum count c = DELIVERED; c < COUNTS; c++)
		tally->n[c] = remote->n[c];
	for (enum count c = CORRUPT; c < COUNTS && transfer->echoes != NULL; c++)
		tally->n[c] += transfer->echoes->tally.n[c];
}

/* Messages that were sent with success, and have not arrived or have not been echoed. */
static uint64_t
owed(const struct transfer *transfer)
{
	const struct tally *tally = &transfer->flow.tally;
	uint64_t arrived = transfer->echoes != NULL ? transfer->echoed : tally->n[DELIVERED];

	return tally->n[COMPLETED] - RTE_MIN(arrived, tally->n[COMPLETED]);
}

static void
on_closed(struct query *query, int status)
{
	struct transfer *transfer = container_of(query, struct transfer, query);
	struct flow *flow = &transfer->flow;

	if (status == 0)
		take_counts(transfer, &query->answer.tally);
	else
		flow_fail(flow, "no final count: %s", query->answer.text);
	if (flow->error[0] == '\0')
		flow->tally.n[LOST] = owed(transfer);
	finish(transfer);
}

static uint64_t
connects(const struct flow *flow)
{
	struct o2_peer_info info;

	return node_peer_info(flow->worker->node, flow->nid, &info) ? info.connects : 0;
}

static void
close_stream(struct transfer *transfer)
{
	struct flow *flow = &transfer->flow;

	/* A message that was built in place has no completion that could report this. */
	if (owed(transfer) > 0 && connects(flow) != transfer->connects)
		flow_fail(flow, "its connection closed during the run");

	uint16_t flags = flow->error[0] == '\0' ? CLOSE_EXACT : 0;

	flow->ended = ticks_now();
	flow->activity.step = NULL;
	ask(transfer, on_closed, query_bits(QUERY_CLOSE, flags, transfer->handle),
	    (uint32_t)flow->tally.n[COMPLETED]);
}

static void
on_report(struct query *query, int status)
{
	struct transfer *transfer = container_of(query, struct transfer, query);
	struct flow *flow = &transfer->flow;

	if (status < 0) {
		flow_fail(flow, "it stopped answering: %s", query->answer.text);
		flow->aborted = true;
		transfer->draining = false;
		return;
	}
	take_counts(transfer, &query->answer.tally);

	uint64_t progress = flow->tally.n[COMPLETED] + flow->tally.n[DELIVERED] + transfer->echoed;
	bool quiet = owed(transfer) > 0 && transfer->idle == transfer->total &&
	             progress == transfer->progress;

	transfer->progress = progress;
	transfer->quiet_reports = quiet ? transfer->quiet_reports + 1 : 0;
	if (transfer->quiet_reports == QUIET_REPORTS ||
	    (transfer->draining && (owed(transfer) == 0 || flow->error[0] != '\0')))
		close_stream(transfer);
	else if (transfer->draining)
		transfer->report_at = ticks_after(
			RTE_MIN(REPORT_SECONDS, 0.001 * ((1 << transfer->quiet_reports) - 1)));
	else
		transfer->report_at = ticks_after(REPORT_SECONDS);
}

static void
ask_for_report(struct transfer *transfer)
{
	ask(transfer, on_report, query_bits(QUERY_REPORT, 0, transfer->handle), 0);
}

/* All is sent and back, so get the receiver's counts. */
static void
drain(struct transfer *transfer)
{
	transfer->draining = true;
	/* After a failure, one more query could wait out another whole time-out. */
	if (transfer->flow.aborted || transfer->flow.tally.n[FAILED] > 0)
		finish(transfer);
	else
		ask_for_report(transfer);
}

static void
on_prepared(struct query *query, int status)
{
	struct transfer *transfer = container_of(query, struct transfer, query);

	if (status < 0) /* The flow still starts, to send nothing and to close its stream. */
		flow_fail(&transfer->flow, "it cannot serve --portals or --working-set: %s",
		          query->answer.text);
	transfer->flow.state = FLOW_READY;
}

static void
on_opened(struct query *query, int status)
{
	struct transfer *transfer = container_of(query, struct transfer, query);
	const struct spec *spec = transfer->flow.spec;
	uint64_t buffers =
		spec->working_set / RTE_MAX(stride(&transfer->flow), (size_t)RTE_CACHE_LINE_SIZE);

	if (status < 0) {
		flow_fail(&transfer->flow, "cannot start: %s", query->answer.text);
		finish(transfer);
		return;
	}
	transfer->handle = query->answer.value;
	if (spec->portals || buffers > 0)
		ask(transfer, on_prepared,
		    query_bits(QUERY_PREPARE, spec->portals ? PREPARE_ENTRIES : 0,
		               transfer->handle),
		    buffers);
	else
		transfer->flow.state = FLOW_READY;
}

/* Decide how the messages reach the library, and what they have in common. */
static void
choose_path(struct transfer *transfer)
{
	const struct flow *flow = &transfer->flow;
	const struct spec *spec = flow->spec;
	const struct node *node = flow->worker->node;
	o2_nid_t via = node_via(node, flow->nid);

	transfer->queue = flow->rail;
	if (flow->rail == NULL && (spec->ring || (!node->multi_rail && via == 0)))
		transfer->queue = port_queue_at(node->port, flow->worker->index);
	transfer->put = (struct o2_put){
		.nid = flow->nid,
		.via = transfer->queue != NULL ? via : 0,
		.length = spec->mix.sizes[0],
		.portal = spec->portals ? PORTAL_ENTRIES : PORTAL_DATA,
	};
	transfer->in_place = spec->in_place && op_is_put(spec->op) && spec->mix.count == 1 &&
	                     spec->mix.sizes[0] <= O2_INLINE_LONG && transfer->queue != NULL &&
	                     node->info->clients == 0;
	/* At an offered rate every message is timed, which for a PUT takes an ACK or an echo. */
	if (spec->op == OP_PUT_ACK || (spec->op == OP_PUT && spec->rate != 0 && !wants_echo(spec)))
		transfer->flags = O2_TX_ACK;
	transfer->set_bytes = memory_needed(flow);
	transfer->lap_bytes = spec->working_set != 0 ? descriptor_count(flow) * stride(flow) : 0;
}

static int
take_descriptors(struct transfer *transfer)
{
	struct flow *flow = &transfer->flow;
	struct node *node = flow->worker->node;
	uint32_t count = descriptor_count(flow);

	transfer->txs = allocate(count, sizeof(*transfer->txs));

	int ret = o2_tx_alloc(node->port, transfer->txs, count);

	if (ret < 0)
		return ret;
	transfer->total = transfer->idle = count;
	for (uint32_t i = 0; i < count; i++) {
		struct o2_tx *tx = transfer->txs[i];

		tx->nid = flow->nid;
		tx->via = transfer->put.via;
		tx->op = flow->spec->op == OP_GET ? O2_GET : O2_PUT;
		tx->portal = transfer->put.portal;
		tx->flags = transfer->flags;
		tx->buf = RTE_PTR_ADD(flow->buffers, i * stride(flow));
		tx->length = flow->spec->mix.sizes[0];
		tx->mem = flow->mem;
		tx->tag = TAG_SENDER;
		tx->user = &transfer->sender;
	}
	return 0;
}

/* With small_too, the receiver needs buffers for small messages as well, to answer them. */
static uint16_t
open_flags(const struct flow *flow, bool small_too)
{
	const struct spec *spec = flow->spec;
	uint16_t flags = (spec->verify ? OPEN_VERIFY : 0) | (spec->op == OP_GET ? OPEN_GET : 0) |
	                 (flow->worker->node->ordered ? OPEN_ORDERED : 0) |
	                 (flow->worker->node->multi_rail && flow->rail == NULL ? OPEN_RAILS : 0);

	for (uint32_t i = 0; i < spec->mix.count; i++)
		if (small_too || spec->mix.sizes[i] > O2_INLINE_MAX)
			flags |= 1U << (OPEN_POOLS_SHIFT + data_pool_index(spec->mix.sizes[i]));
	return flags;
}

static void
open_stream(struct flow *flow)
{
	struct transfer *transfer = container_of(flow, struct transfer, flow);
	const struct spec *spec = flow->spec;
	uint32_t echo_to = 0;
	struct o2_error error;

	choose_path(transfer);
	if (take_descriptors(transfer) < 0) {
		flow_fail(flow,
		          "too few descriptors for a window of %u; raise ntx, or lower --window",
		          flow->window);
		finish(transfer);
		return;
	}
	if (wants_echo(spec)) {
		transfer->echoes = data_open(data_path_of(flow->worker), flow->nid,
		                             open_flags(flow, false), &error);
		if (transfer->echoes == NULL) {
			flow_fail(flow, "%s", error.text);
			finish(transfer);
			return;
		}
		transfer->echoes->echoed = transfer_echoed;
		transfer->echoes->owner = transfer;
		echo_to = transfer->echoes->handle;
	}
	ask(transfer, on_opened,
	    query_bits(QUERY_OPEN, open_flags(flow, echo_to != 0 || spec->op == OP_GET), echo_to),
	    mix_mean(&spec->mix));
}

/* Take a place behind the flows of this job that have started on this worker. */
static void
join_turns(struct transfer *transfer)
{
	struct activity *activity;

	transfer->first = transfer;
	LIST_FOREACH(activity, &transfer->flow.worker->activities, entry) {
		if (activity->step != transfer_interleaved)
			continue;

		struct transfer *other = container_of(activity, struct transfer, flow.activity);

		if (other->flow.spec == transfer->flow.spec && other->next == NULL) {
			other->next = transfer;
			transfer->first = other->first;
		}
	}
}

static void
start(struct flow *flow)
{
	struct transfer *transfer = container_of(flow, struct transfer, flow);

	transfer->burst = flow_burst(flow->spec);
	transfer->sender.done = transfer_done;
	transfer->drain = drain;
	transfer->probe_gap = ticks_from(PROBE_SECONDS);
	transfer->report_at = ticks_after(REPORT_SECONDS);
	transfer->connects = connects(flow);
	if (flow->interval != 0) {
		flow->activity.step = transfer_paced;
	} else if (flow->spec->interleave) {
		join_turns(transfer);
		flow->activity.step = transfer_interleaved;
	} else {
		flow->activity.step = flow->spec->latency ? transfer_pingpong : transfer_stream;
	}
}

static void
tick(struct flow *flow, uint64_t now)
{
	struct transfer *transfer = container_of(flow, struct transfer, flow);

	if (now >= transfer->report_at)
		ask_for_report(transfer);
}

const struct engine transfer_engine = {
	.size = sizeof(struct transfer),
	.needs_testpmd = true,
	.drain_seconds = 5,
	.window = flow_payload_window,
	.memory = memory_needed,
	.open = open_stream,
	.start = start,
	.tick = tick,
};
