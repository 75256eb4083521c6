/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --op churn and dial-race: close the connection, and time a new one up to the answer to its first
 * ping. In a race, the peer has been asked to dial at the same moment.
 */
#include "engines.h"
#include "query.h"

#define LEAST_LEAD_SECONDS 0.01
#define CLOSE_SECONDS 10
/* A peer waits before it redials after a connection that lived for under 100 ms. */
#define RACE_DWELL_SECONDS 0.12

enum phase {
	PHASE_UP,        /* The connection is open, and the next cycle may begin. */
	PHASE_ARRANGING, /* The peer is being told when to dial. */
	PHASE_CLOSING,
	PHASE_DOWN,     /* The connection has closed, and the flow waits for dial_at. */
	PHASE_DIALLING, /* The ping that opens a new connection is under way. */
};

struct dial {
	struct flow flow;
	enum phase phase;
	uint64_t since;     /* When the phase began. */
	uint64_t lead_time; /* How far ahead a race is arranged: long enough to close first. */
	uint64_t dial_at;
	uint64_t took; /* How long the latest connection took. */
	struct query query;
};

static void
enter(struct dial *dial, enum phase phase)
{
	dial->phase = phase;
	dial->since = ticks_now();
}

static void
give_up(struct dial *dial)
{
	dial->flow.tally.n[FAILED]++;
	flow_finish(&dial->flow);
}

static void
disconnect(struct dial *dial)
{
	int ret = o2_peer_disconnect(dial->flow.worker->node->port, dial->flow.nid);

	enter(dial, PHASE_CLOSING);
	if (ret < 0) {
		flow_fail_status(&dial->flow, "cannot disconnect", ret);
		give_up(dial);
	}
}

static void
on_arranged(struct query *query, int status)
{
	struct dial *dial = container_of(query, struct dial, query);

	if (status < 0) {
		flow_fail(&dial->flow, "cannot arrange a race: %s", query->answer.text);
		give_up(dial);
		return;
	}

	/*
	 * The peer got the query about half-way through the round trip. That is not exact, so
	 * the cycles sweep our moment across its own, and each order of events comes up.
	 */
	uint64_t moment = dial->since + (ticks_now() - dial->since) / 2 + dial->lead_time;
	uint64_t sweep = RTE_MIN(dial->took, dial->lead_time / 2);

	dial->dial_at = moment - sweep / 2 + sweep * (dial->flow.tally.n[SENT] * 3 % 8) / 7;
	disconnect(dial);
}

static void
begin_cycle(struct dial *dial)
{
	struct flow *flow = &dial->flow;

	flow->tally.n[SENT]++;
	if (flow->spec->op == OP_CHURN) {
		disconnect(dial);
		return;
	}
	enter(dial, PHASE_ARRANGING);
	dial->lead_time = RTE_MAX(dial->lead_time, ticks_from(LEAST_LEAD_SECONDS));
	query_send(&dial->query, flow->nid,
	           query_bits(QUERY_DIAL, 0, 1e6 * ticks_to_seconds(dial->lead_time)), 0);
}

static void
await_close(struct dial *dial, uint64_t now)
{
	struct o2_peer_info info;

	if (o2_peer_get(dial->flow.worker->node->port, dial->flow.nid, &info) < 0 ||
	    info.conns == 0) {
		dial->lead_time = RTE_MIN(4 * (now - dial->since), ticks_from(1));
		enter(dial, PHASE_DOWN);
	} else if (dial->dial_at != 0 && now > dial->dial_at) {
		/* The peer may have dialled already. This cycle is no race, so arrange another. */
		dial->lead_time = RTE_MIN(2 * dial->lead_time, ticks_from(1));
		dial->flow.tally.n[SENT]--;
		enter(dial, PHASE_UP);
	} else if (now > dial->since + ticks_from(CLOSE_SECONDS)) {
		flow_fail(&dial->flow, "its connection does not stay closed");
		give_up(dial);
	}
}

static void
on_connected(void *arg, int status, const struct o2_ping_info *info __rte_unused,
             uint64_t nanoseconds __rte_unused)
{
	struct dial *dial = arg;
	struct flow *flow = &dial->flow;

	if (status < 0) {
		flow_fail_status(flow, "a dial failed", status);
		give_up(dial);
		return;
	}
	dial->took = ticks_now() - dial->since;
	flow_record_ticks(flow, 0, dial->took);
	flow->tally.n[COMPLETED]++;
	flow->tally.n[DELIVERED]++;
	enter(dial, PHASE_UP);
}

static void
connect_now(struct dial *dial)
{
	enter(dial, PHASE_DIALLING);

	int ret = o2_lnet_ping(dial->flow.worker->lnet, dial->flow.nid, 0, on_connected, dial);

	if (ret < 0)
		on_connected(dial, ret, NULL, 0);
}

static bool
dwelling(const struct dial *dial, uint64_t now)
{
	return dial->flow.spec->op == OP_DIAL_RACE &&
	       now < dial->since + ticks_from(RACE_DWELL_SECONDS);
}

static unsigned int
step(struct activity *activity)
{
	struct flow *flow = container_of(activity, struct flow, activity);
	struct dial *dial = container_of(flow, struct dial, flow);
	enum phase before = dial->phase;
	uint64_t now = ticks_now();

	flow->wake_at = NEVER;
	if (dial->phase == PHASE_UP) {
		if (flow->tally.n[SENT] >= flow->limit || flow->stopped || now >= flow->stop_at)
			flow_finish(flow);
		else if (!dwelling(dial, now) && flow_allowance(flow, now) > 0)
			begin_cycle(dial);
	} else if (dial->phase == PHASE_CLOSING) {
		flow->wake_at = now;
		await_close(dial, now);
	} else if (dial->phase == PHASE_DOWN) {
		flow->wake_at = dial->dial_at;
		if (now >= dial->dial_at)
			connect_now(dial);
	}
	return dial->phase != before;
}

static void
start(struct flow *flow)
{
	struct dial *dial = container_of(flow, struct dial, flow);
	struct o2_peer_info info;

	if (flow->worker->node->multi_rail) {
		flow_fail(flow, "a Multi-Rail node would use another connection, and not dial; "
		                "give it one NID");
		flow_finish(flow);
		return;
	}
	if (flow->spec->op == OP_DIAL_RACE &&
	    o2_peer_get(flow->worker->node->port, flow->nid, &info) == 0 && !info.o2pmd) {
		flow_fail(flow,
		          "it is a kernel node, which cannot be asked to dial; try --op churn");
		flow_finish(flow);
		return;
	}
	dial->query.worker = flow->worker;
	dial->query.answered = on_arranged;
	enter(dial, PHASE_UP);
	flow->activity.step = step;
}

const struct engine dial_engine = {
	.size = sizeof(struct dial),
	.drain_seconds = 5,
	.window = flow_small_window,
	.start = start,
};
