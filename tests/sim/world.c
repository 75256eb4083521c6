/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a world, running it, and ending it without leaks. */
#include "world.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "common/eal_heap.h"
#include "kernel.h"

#define STOP_LIMIT (10 * SECOND)
#define FINISH_LIMIT (3600 * SECOND)

int
world_prepare(unsigned int megabytes)
{
	char memory[16];
	char *argv[] = {"o2-sim",
	                "--no-huge",
	                "--no-pci",
	                "--no-shconf",
	                "--no-telemetry",
	                "--log-level=lib.*:error",
	                "-m",
	                memory};
	cpu_set_t cpus;

	snprintf(memory, sizeof(memory), "%u", megabytes);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	if (rte_eal_init(RTE_DIM(argv), argv) < 0)
		return -rte_errno;
	/* EAL pins this thread to the first CPU, where simulators would crowd each other. */
	sched_setaffinity(0, sizeof(cpus), &cpus);
	/* Faults are the business here, so their warnings are noise. */
	rte_log_set_level_pattern("o2.*", RTE_LOG_CRIT);
	/* Keep freed memory: faulting it in again would take most of the time. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 256 << 20);
	return 0;
}

struct world *
world_create(uint64_t seed, void (*fail)(struct sim_clock *, const char *))
{
	struct world *world = calloc(1, sizeof(*world));

	if (world == NULL)
		abort();
	sim_net_init(&world->net, seed);
	world->net.clock.fail = fail;
	world->net.observer = audit_observer;
	TAILQ_INIT(&world->nodes);
	world->audit_every = 1;
	world->eal_bytes = eal_bytes_in_use();
	return world;
}

void
world_run(struct world *world, uint64_t duration)
{
	uint64_t end = world_now(world) + duration;

	while (sim_advance(&world->net.clock, end))
		;
}

void
world_finish(struct world *world)
{
	uint64_t end = world_now(world) + FINISH_LIMIT;

	while (world->unfinished != 0)
		REQUIRE(world, sim_advance(&world->net.clock, end),
		        "guarantee 1: %u descriptors never complete", world->unfinished);
}

/* Returns the first failure, or 0. */
static int
try_traffic(struct node *from, struct node *to)
{
	static const struct order orders[] = {
		{O2_PUT, 8, .ack = true},
		{O2_PUT, 5000, .ack = true, .layout = {MEMORY_EXPOSED}},
		{O2_GET, 5000, .layout = {MEMORY_EXPOSED}},
	};

	for (size_t i = 0; i < RTE_DIM(orders); i++) {
		struct message *message = app_send(from, to->nid, orders[i]);

		REQUIRE(from->world, message != NULL, "an idle node pushes back");
		world_finish(from->world);
		if (message->status != 0)
			return message->status;
	}
	return 0;
}

void
world_require_traffic(struct node *from, struct node *to, unsigned int failures)
{
	for (int status; (status = try_traffic(from, to)) != 0; failures--) {
		REQUIRE(from->world, failures != 0, "no progress from %08x to %08x: %s",
		        o2_nid_addr(from->nid), o2_nid_addr(to->nid), o2_strerror(status));
		/* A descriptor may expire before the device gives up on its connection. */
		world_run(from->world, 2 * from->world->net.faults.retry_time);
		/* A kernel's answer that waits for credit on a dead one ends only at its deadline.
		 */
		if (to->kernel != NULL)
			world_run(from->world, to->kernel->script.timeout);
	}
}

static void
stop_all(struct world *world)
{
	uint64_t end = world_now(world) + STOP_LIMIT;
	struct node *node;

	TAILQ_FOREACH(node, &world->nodes, entry) {
		end = RTE_MAX(end, node->frozen_until + STOP_LIMIT);
		node_stop(node);
	}
	TAILQ_FOREACH(node, &world->nodes, entry)
		while (node->state != NODE_CLOSED)
			REQUIRE(world, sim_advance(&world->net.clock, end), "%08x does not stop",
			        o2_nid_addr(node->nid));
}

uint64_t
world_destroy(struct world *world)
{
	stop_all(world);
	ledger_close(world);
	REQUIRE(world, eal_bytes_in_use() == world->eal_bytes, "%zd bytes of EAL memory are leaked",
	        eal_bytes_in_use() - world->eal_bytes);
	sim_net_fini(&world->net);
	REQUIRE(world, world->net.clock.allocated == 0, "the simulator leaks %zu bytes",
	        world->net.clock.allocated);

	uint64_t digest = world->net.clock.digest;

	free(world);
	return digest;
}
