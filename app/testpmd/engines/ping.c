/* SPDX-License-Identifier: BSD-3-Clause */
/* --op ping: LNet pings, which every node answers. */
#include <errno.h>

#include "engines.h"

static uint64_t
answered(const struct flow *flow)
{
	return flow->tally.n[COMPLETED] + flow->tally.n[FAILED];
}

static void
on_answer(void *arg, int status, const struct o2_ping_info *info __rte_unused, uint64_t nanoseconds)
{
	struct flow *flow = arg;

	if (status < 0) {
		flow->tally.n[FAILED]++;
		flow_fail_status(flow, "a ping failed", status);
		return;
	}
	/* Pings to one node are answered in turn, so this is the oldest. */
	if (flow->interval != 0)
		flow_record_ticks(flow, flow_due(flow, answered(flow)), ticks_now());
	else
		flow_record(flow, nanoseconds);
	flow->tally.n[COMPLETED]++;
	flow->tally.n[DELIVERED]++;
}

static unsigned int
step(struct activity *activity)
{
	struct flow *flow = container_of(activity, struct flow, activity);
	uint64_t in_flight = flow->tally.n[SENT] - answered(flow);
	uint64_t allowed = flow_allowance(flow, flow->interval != 0 ? ticks_now() : 0);
	unsigned int count = 0;

	for (; count < allowed && in_flight + count < flow->window; count++) {
		int ret = flow_ping(flow, 0, on_answer);

		if (ret < 0) {
			if (ret != -ENOBUFS)
				flow_fail_status(flow, "cannot ping it", ret);
			break;
		}
		flow->tally.n[SENT]++;
	}
	if (answered(flow) == flow->limit)
		flow_finish(flow);
	return count;
}

static void
start(struct flow *flow)
{
	flow->activity.step = step;
}

const struct engine ping_engine = {
	.size = sizeof(struct flow),
	.drain_seconds = 5,
	.window = flow_small_window,
	.start = start,
};
