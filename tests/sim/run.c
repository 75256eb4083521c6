/* SPDX-License-Identifier: BSD-3-Clause */
/* The course of a seeded run. */
#include "run.h"

#include <errno.h>

#include "config/conf.h"

#define ACTIONS_MAX 60
#define BURST_MAX 48
#define BYTES_MAX (3 * O2_MTU)

/* Longer than any deadline of a port or a kernel, and the CM's retries. */
#define SETTLING_TIME (80 * SECOND)

static uint32_t
any_length(struct sim_clock *clock)
{
	switch (sim_between(clock, 0, 15)) {
	case 0:
		return PICK(clock, 0, 1, O2_INLINE_MAX - 1, O2_INLINE_MAX, O2_INLINE_MAX + 1, 4096,
		            O2_INLINE_LONG, O2_INLINE_LONG + 1);
	case 1:
		if (sim_chance(clock, 100))
			return PICK(clock, O2_MTU, O2_MTU - 1, O2_MTU / 2 + 1);
		return sim_spread(clock, 128 << 10);
	case 2:
	case 3:
	case 4:
	case 5:
		return sim_between(clock, O2_INLINE_MAX + 1, 10000);
	default:
		return sim_spread(clock, O2_INLINE_MAX);
	}
}

static struct order
any_order(struct run *run, const struct node *node)
{
	struct sim_clock *clock = run->clock;
	struct order order = {.op = sim_chance(clock, 300) ? O2_GET : O2_PUT};

	order.length = any_length(clock);
	order.ack = order.op == O2_PUT && sim_chance(clock, 400);
	order.by_ring = sim_chance(clock, 150);
	order.queue = node->port != NULL ? sim_between(clock, 0, node->queues - 1) : 0;
	/* Descriptors with no region are the ones that a burst has runs of. */
	if (sim_chance(clock, 700))
		order.layout = app_any_layout(clock);
	if (!run->calm && sim_chance(clock, 50))
		order.timeout_ms = sim_spread(clock, 70000);
	return order;
}

/* Kernels have nothing to say to each other. A port may talk to itself. */
static bool
may_send(const struct run *run, unsigned int from, unsigned int to)
{
	return (from < run->ports || to < run->ports) && run->nodes[from]->state != NODE_CLOSED &&
	       !node_frozen(run->nodes[from]);
}

static void
send_burst(struct run *run, unsigned int from, unsigned int to, unsigned int count)
{
	struct node *node = run->nodes[from];
	bool alike = sim_chance(run->clock, 400);
	struct order orders[APP_BURST] = {any_order(run, node)};

	for (size_t bytes = 0; count != 0 && bytes < BYTES_MAX;) {
		unsigned int size = sim_spread(
			run->clock,
			node->port != NULL ? RTE_MIN(count, (unsigned int)APP_BURST) : 1);

		for (unsigned int i = 0; i < size; i++) {
			orders[i] = alike ? orders[0] : any_order(run, node);
			orders[i].queue = orders[0].queue;
			orders[i].by_ring = orders[0].by_ring;
			bytes += orders[i].length;
		}
		count -= size;
		/* Without descriptors in hand for what they receive, applications deadlock. */
		if (node->port == NULL)
			app_send(node, run->nodes[to]->nid, orders[0]);
		else if (!run->calm || node->job_count + size < o2_port_conf(node->port)->ntx)
			app_send_burst(node, run->nodes[to]->nid, orders, size);
	}
}

/* At one instant, which makes dials cross. */
static void
all_send(struct run *run)
{
	for (unsigned int from = 0; from < run->hosts; from++)
		for (unsigned int to = 0; to < run->hosts; to++)
			if (from != to && may_send(run, from, to))
				send_burst(run, from, to, sim_spread(run->clock, 4));
}

static void
act(struct run *run)
{
	struct sim_clock *clock = run->clock;
	unsigned int from = sim_between(clock, 0, run->hosts - 1);
	unsigned int to = (from + sim_between(clock, 1, run->hosts - 1)) % run->hosts;

	if (sim_chance(clock, 20))
		to = from;
	if (!run->calm && sim_chance(clock, 400)) {
		faults_strike(run);
	} else if (sim_chance(clock, 100)) {
		all_send(run);
	} else if (from < run->ports && run->nodes[from]->port != NULL && sim_chance(clock, 50)) {
		o2_peer_connect(run->nodes[from]->port, run->nodes[to]->nid);
		node_rouse(run->nodes[from]);
	} else if (may_send(run, from, to)) {
		send_burst(run, from, to, sim_spread(clock, BURST_MAX));
	}
	if (sim_chance(clock, 100))
		world_run(run->world, sim_spread(clock, 30000) * MILLISECOND);
	else
		world_run(run->world, sim_spread(clock, 64) * run->world->net.faults.latency / 2);
}

static void
require_nothing_lost(struct world *world)
{
	for (uint32_t id = 1; id <= world->message_count; id++) {
		const struct message *message = world->messages[id];
		bool unmatched = message->status == -ENODATA &&
		                 (message->fate == FATE_DROPPED || message->cut_by_kernel);

		REQUIRE(world, (message->status == 0 || unmatched) && message->fate >= FATE_TAKEN,
		        "guarantee 7: nothing broke, yet message %u is %sdelivered, with status %d",
		        id, message->fate >= FATE_TAKEN ? "" : "not ", message->status);
	}
}

static void
prove_recovery(struct run *run)
{
	struct world *world = run->world;

	if (run->calm) {
		world_finish(world);
		world_run(world, 10 * SECOND);
		world_finish(world);
		require_nothing_lost(world);
	}
	faults_heal(run);
	world_finish(world);
	world_run(world, SETTLING_TIME);

	/* An idle connection whose other end has gone is found out by the send that it fails. */
	for (unsigned int from = 0; from < run->hosts; from++)
		for (unsigned int to = 0; to < run->hosts; to++)
			if (from != to && may_send(run, from, to))
				world_require_traffic(
					run->nodes[from], run->nodes[to],
					audit_half_dead(run->nodes[from], run->nodes[to]));
	world_run(world, run->calm ? SECOND : SETTLING_TIME / 4);
	for (unsigned int host = 0; host < run->ports; host++)
		audit_idle(run->nodes[host]);
}

struct run_result
run_seed(uint64_t seed, FILE *trace, void (*fail)(struct sim_clock *, const char *))
{
	struct world *world = world_create(seed, fail);
	struct run run = {.world = world, .clock = &world->net.clock};

	run.clock->trace = trace;
	cast_run(&run);
	if (sim_chance(run.clock, 500))
		all_send(&run);
	for (uint64_t left = sim_between(run.clock, 1, ACTIONS_MAX); left != 0; left--)
		act(&run);
	prove_recovery(&run);

	/* Half of the runs stop under load. */
	if (sim_chance(run.clock, 500)) {
		all_send(&run);
		world_run(world, sim_spread(run.clock, 16) * world->net.faults.latency / 2);
	}

	struct run_result result = {.steps = world->steps, .messages = world->message_count};

	for (uint32_t id = 1; id <= world->message_count; id++)
		result.failed += world->messages[id]->status != 0;
	result.digest = world_destroy(world);
	return result;
}
