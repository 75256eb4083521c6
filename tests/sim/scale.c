/* SPDX-License-Identifier: BSD-3-Clause */
/* What many peers cost one port with shared receives: memory when idle, and time to connect. */
#include <malloc.h>
#include <stdlib.h>

#include <rte_bitops.h>

#include "common/eal_heap.h"
#include "run.h"

#define ROUNDS 5
#define SHARED_RECEIVES 4096U
#define DEPTH 128U /* the default, and far above a kernel's */
#define WAVE 1000

struct cost {
	double seconds;
	size_t bytes;
};

/* The heap and EAL memory in use, less the simulator's own and its kernels' regions. */
static size_t
library_bytes(const struct world *world)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd + eal_bytes_in_use() - world->net.clock.allocated;
}

/* Scripted kernels dial a port, a thousand at a time, ping it and send it one message each. */
static struct cost
connect_peers(unsigned int peers, unsigned int capacity)
{
	struct world *world = world_create(peers, NULL);
	size_t before = library_bytes(world);
	char options[256];

	world->audit_every = 0;
	snprintf(options, sizeof(options),
	         "peer_credits=%u srq=%u max_peers=%u max_conns=%u ntx=8192 responses=4096 "
	         "windows=512",
	         DEPTH, SHARED_RECEIVES, capacity, capacity);

	struct node *port = node_open(world, NID(10, 1, 0, 0), options);

	world->timed = true;
	for (unsigned int i = 1; i <= peers; i++) {
		app_send(kernel_open(world, port->nid + i, (struct kernel_script){.depth = DEPTH}),
		         port->nid, (struct order){O2_PUT, 8, .ack = true});
		if (i % WAVE == 0)
			world_finish(world);
	}
	world_finish(world);
	world->timed = false;
	world_run(world, SECOND);
	REQUIRE(world, port->client.dev->census.qps == peers, "only %u peers connected",
	        port->client.dev->census.qps);

	/* The simulated device has no memory behind an empty receive buffer; a real one has. */
	struct cost cost = {(double)world->port_time / SECOND,
	                    library_bytes(world) - before + SHARED_RECEIVES * FAB_MESSAGE_MAX};

	world_destroy(world);
	return cost;
}

static int
compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double
median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), compare);
	return values[ROUNDS / 2];
}

void
scale_report(unsigned int peers)
{
	double few_seconds[ROUNDS], many_seconds[ROUNDS];
	unsigned int few = peers / 10, capacity = rte_align32pow2(peers);
	struct cost small, large;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		small = connect_peers(few, capacity);
		large = connect_peers(peers, capacity);
		few_seconds[round] = small.seconds;
		many_seconds[round] = large.seconds;
	}
	printf("{\"peers\":%u,\"few_peers\":%u,\"depth\":%u,\"srq\":%u,\"bytes_per_idle_peer\":%zu,"
	       "\"bytes_per_added_peer\":%zu,\"connect_seconds\":%.6f,\"few_connect_seconds\":%.6f,"
	       "\"connect_ratio\":%.2f}\n",
	       peers, few, DEPTH, SHARED_RECEIVES, large.bytes / peers,
	       (large.bytes - small.bytes) / (peers - few), median(many_seconds),
	       median(few_seconds), median(many_seconds) / median(few_seconds));
}
