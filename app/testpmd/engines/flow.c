/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a flow, whatever its engine: reach the peer, start, stop, and give up. */
#include "flow.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TICK_SECONDS 0.004
#define RETRY_SECONDS 0.25
#define PING_SECONDS 10.0
#define DEFAULT_WINDOW 512U
#define WINDOW_BYTES (1U << 20)       /* A node's default window holds about this much... */
#define LEAST_WINDOW 3U               /* ...but keeps a bulk transfer's stages overlapped. */
#define SHM_WINDOW_BYTES (256U << 10) /* With no wire to fill, it pays to stay in the cache. */
#define DEFAULT_BURST 128U
#define BURST_BYTES (32U << 10) /* The first payload is still in the cache when it is sent. */
#define SMALL_WINDOW 8          /* This is lst's default concurrency. */

uint32_t
flow_burst(const struct spec *spec)
{
	if (spec->burst != 0)
		return spec->burst;
	return RTE_MAX(RTE_MIN(BURST_BYTES / RTE_MAX(mix_mean(&spec->mix), 1U), DEFAULT_BURST), 1U);
}

uint32_t
flow_payload_window(const struct node *node, const struct spec *spec, uint32_t peers)
{
	uint32_t bytes = strcmp(node->info->driver, "shm") == 0 ? SHM_WINDOW_BYTES : WINDOW_BYTES;
	uint32_t largest = RTE_MAX(mix_largest(&spec->mix), 1U);
	uint32_t rails = spec->source != 0 ? 1 : node->port_count;

	if (largest > 4 * O2_MTU) /* The library pipelines the pieces of such a call's bulk. */
		return 1;
	return rails * RTE_MAX(RTE_MIN(bytes / largest, DEFAULT_WINDOW) / peers, LEAST_WINDOW);
}

uint32_t
flow_small_window(const struct node *node __rte_unused, const struct spec *spec __rte_unused,
                  uint32_t peers __rte_unused)
{
	return SMALL_WINDOW;
}

void
flow_fail(struct flow *flow, const char *format, ...)
{
	va_list values;

	flow->limit = flow->tally.n[SENT];
	if (flow->error[0] != '\0')
		return;
	va_start(values, format);
	vsnprintf(flow->error, sizeof(flow->error), format, values);
	va_end(values);
}

void
flow_fail_status(struct flow *flow, const char *what, int status)
{
	struct o2_peer_info info;

	if (flow->error[0] == '\0' && status != -EHOSTUNREACH &&
	    node_peer_info(flow->worker->node, flow->nid, &info) && info.last_error == status &&
	    info.last_error_text[0] != '\0')
		flow_fail(flow, "%s: %s", what, info.last_error_text);
	else
		flow_fail(flow, "%s: %s", what, o2_strerror(status));
}

void
flow_finish(struct flow *flow)
{
	if (flow->ended == 0)
		flow->ended = ticks_now();
	/*
	 * N messages at an offered rate take N intervals, although the last one leaves at the start
	 * of its interval. Otherwise a short run would show more than the rate that was offered.
	 */
	if (flow->interval != 0 && flow->tally.n[SENT] > 0 && !flow->stopped &&
	    flow->error[0] == '\0')
		flow->ended = RTE_MAX(flow->ended, flow_due(flow, flow->tally.n[SENT] - 1) +
		                                           ticks_from(1 / flow->spec->rate));
	flow->state = FLOW_DONE;
	flow->activity.step = NULL;
}

void
flow_record(struct flow *flow, uint64_t nanoseconds)
{
	histogram_record(&flow->latency, nanoseconds >> spec_halves_latency(flow->spec));
}

void
flow_record_ticks(struct flow *flow, uint64_t from, uint64_t to)
{
	flow_record(flow, to > from ? (uint64_t)((double)(to - from) * flow->ns_per_tick) : 0);
}

uint64_t
flow_allowance(struct flow *flow, uint64_t now)
{
	uint64_t sent = flow->tally.n[SENT];

	if (flow->interval == 0 || sent == flow->limit) {
		flow->wake_at = NEVER;
		return flow->limit - sent;
	}

	double due = ((double)(RTE_MAX(now, flow->started) - flow->started) - flow->phase) /
	                     flow->interval +
	             1;
	uint64_t allowed = due < (double)flow->limit ? (uint64_t)due : flow->limit;

	flow->wake_at = flow_due(flow, allowed);
	return allowed > sent ? allowed - sent : 0;
}

static void
on_reached(struct flow *flow)
{
	struct o2_peer_info info;

	flow->reached = true;
	if (node_peer_info(flow->worker->node, flow->nid, &info)) {
		flow->queue_depth = info.queue_depth;
		if (flow->engine->needs_testpmd && info.nid == flow->nid && !info.o2pmd) {
			flow_fail(flow, "it is a kernel node, which answers only --op ping, "
			                "lst-ping, lst-read, lst-write and churn");
			flow_finish(flow);
			return;
		}
	}
	if (flow->engine->open != NULL)
		flow->engine->open(flow);
	else
		flow->state = FLOW_READY;
}

static void
on_pinged(void *arg, int status, const struct o2_ping_info *info __rte_unused,
          uint64_t nanoseconds __rte_unused)
{
	struct flow *flow = arg;
	bool may_appear = status == -EHOSTUNREACH || status == -ECONNRESET || status == -ETIMEDOUT;

	if (status == 0 && !flow->stopped) {
		on_reached(flow);
	} else if (may_appear && !flow->stopped && ticks_now() < flow->give_up_at) {
		flow->retry_at = ticks_after(RETRY_SECONDS);
	} else {
		if (flow->stopped)
			flow_fail(flow, "stopped before it answered");
		else
			flow_fail_status(flow, "cannot reach it", status);
		flow_finish(flow);
	}
}

int
flow_ping(struct flow *flow, uint32_t timeout_ms, o2_ping_fn *done)
{
	struct o2_lnet_queue *lq = flow->worker->lnet;

	if (flow->rail != NULL)
		return o2_lnet_ping_from(lq, flow->spec->source, flow->nid, timeout_ms, done, flow);
	return o2_lnet_ping(lq, flow->nid, timeout_ms, done, flow);
}

/* Connect by a ping, which every LNet node answers, so that the dial is not part of the run. */
static void
reach(struct flow *flow)
{
	uint32_t timeout_ms = 1e3 * RTE_MIN(PING_SECONDS, (double)flow->worker->node->timeout);
	int ret = flow->stopped ? -ECANCELED : flow_ping(flow, timeout_ms, on_pinged);

	flow->retry_at = NEVER;
	if (ret < 0)
		on_pinged(flow, ret, NULL, 0);
}

void
flow_go(void *arg)
{
	struct flow *flow = arg;

	if (flow->state != FLOW_READY)
		return;
	flow->state = FLOW_RUNNING;
	flow->started = ticks_now();
	if (flow->spec->duration > 0)
		flow->stop_at = flow->started + ticks_from(flow->spec->duration);
	flow->engine->start(flow);
}

void
flow_stop(void *arg)
{
	struct flow *flow = arg;

	if (flow->stopped)
		return;
	flow->stopped = true;
	flow->limit = flow->tally.n[SENT];
	flow->abort_at = ticks_after(flow->reached ? flow->engine->drain_seconds : 0.5);
}

void
flow_detach(void *arg)
{
	struct flow *flow = arg;

	LIST_REMOVE(&flow->activity, entry);
}

/* Deleting the peer fails whatever is in flight, and so lets the engine finish. */
static void
abort_flow(struct flow *flow)
{
	struct node *node = flow->worker->node;

	if (flow->reached)
		flow_fail(flow, "it did not answer within %g s of the stop",
		          flow->engine->drain_seconds);
	flow->aborted = true;
	flow->abort_at = ticks_after(1);
	node_delete_peer(node, flow->nid);
}

static uint64_t
tick(struct activity *activity, uint64_t now)
{
	struct flow *flow = container_of(activity, struct flow, activity);

	if (flow->state == FLOW_DONE)
		return NEVER;
	if (now >= flow->abort_at)
		abort_flow(flow);
	if (now >= flow->retry_at)
		reach(flow);
	if (flow->stopped)
		flow_go(flow); /* The engine sends nothing, and closes what it opened. */
	if (now >= flow->stop_at)
		flow->limit = flow->tally.n[SENT];
	if (flow->state == FLOW_RUNNING && flow->engine->tick != NULL)
		flow->engine->tick(flow, now);
	return RTE_MIN(flow->wake_at, now + ticks_from(TICK_SECONDS));
}

void
flow_attach(void *arg)
{
	struct flow *flow = arg;

	flow->stop_at = flow->wake_at = flow->abort_at = NEVER;
	flow->give_up_at = ticks_after(flow->spec->wait);
	flow->ns_per_tick = 1e9 * ticks_to_seconds(1);
	if (flow->spec->source != 0) {
		struct o2_port *port =
			o2_lnet_ni_port(flow->worker->node->lnet, flow->spec->source);

		flow->rail = port != NULL ? port_queue_at(port, flow->worker->index) : NULL;
	}
	flow->activity.tick = tick;
	LIST_INSERT_HEAD(&flow->worker->activities, &flow->activity, entry);
	reach(flow);
}
