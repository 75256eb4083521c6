/* SPDX-License-Identifier: BSD-3-Clause */
/* --op lst-*: lnet_selftest RPCs. The library probes the target, and looks after the session. */
#include <o2_selftest.h>

#include "engines.h"

struct selftest_flow {
	struct flow flow;
	struct o2_load *load;
	bool stopping;
};

static void
on_sample(void *arg, int status, uint64_t nanoseconds)
{
	if (status == 0)
		flow_record(arg, nanoseconds);
}

static void
start(struct flow *flow)
{
	struct selftest_flow *selftest = container_of(flow, struct selftest_flow, flow);
	const struct spec *spec = flow->spec;
	const struct o2_load_conf conf = {
		.target = flow->nid,
		.count = flow->limit,
		.duration_ms = spec->duration > 0 ? RTE_MAX(spec->duration * 1e3, 1.0) : 0,
		.interval_ns = flow->interval * flow->ns_per_tick,
		.sample = on_sample,
		.arg = flow,
		.size = spec->mix.sizes[0],
		.concurrency = flow->window,
		.op = spec->op == OP_LST_PING   ? O2_LOAD_PING
	              : spec->op == OP_LST_READ ? O2_LOAD_READ
	                                        : O2_LOAD_WRITE,
		.check = spec->verify ? O2_CHECK_FULL : O2_CHECK_SIMPLE,
	};
	struct o2_error error;

	flow->stop_at = NEVER; /* The load's own duration starts once its session is open. */
	if (flow->limit == 0) {
		flow_finish(flow);
	} else if (o2_load_start(flow->worker->node->selftest, flow->worker->lnet, &conf,
	                         &selftest->load, &error) < 0) {
		flow_fail(flow, "%s", error.text);
		flow_finish(flow);
	}
}

static void
tick(struct flow *flow, uint64_t now __rte_unused)
{
	struct selftest_flow *selftest = container_of(flow, struct selftest_flow, flow);
	const struct o2_load_status *status = o2_load_status(selftest->load);
	struct tally *tally = &flow->tally;

	if (flow->stopped && !selftest->stopping) {
		selftest->stopping = true;
		o2_load_stop(selftest->load);
	}
	tally->n[SENT] = status->sent;
	tally->n[COMPLETED] = tally->n[DELIVERED] = status->completed;
	tally->n[BYTES] = status->completed * flow->spec->mix.sizes[0];
	tally->n[FAILED] = status->failed;
	tally->n[CORRUPT] = status->corrupt;
	if (status->state != O2_LOAD_DONE)
		return;
	if (status->error.code != 0)
		flow_fail(flow, "%s", status->error.text);
	flow->ended = flow->started + ticks_from((double)status->nanoseconds / 1e9);
	o2_load_free(selftest->load);
	flow_finish(flow);
}

const struct engine selftest_engine = {
	.size = sizeof(struct selftest_flow),
	.drain_seconds = 30, /* The load gives up by itself before that. */
	.window = flow_small_window,
	.start = start,
	.tick = tick,
};
