/* SPDX-License-Identifier: BSD-3-Clause */
/* What a seed chooses before anything happens: topology, devices, tunables and habits. */
#include <inttypes.h>

#include "run.h"

struct options {
	char text[512];
	int length;
};

static void
add(struct options *options, const char *name, uint64_t value)
{
	options->length +=
		snprintf(options->text + options->length, sizeof(options->text) - options->length,
	                 "%s=%" PRIu64 " ", name, value);
}

static void
add_switch(struct options *options, const char *name, bool on)
{
	options->length +=
		snprintf(options->text + options->length, sizeof(options->text) - options->length,
	                 "%s=%s ", name, on ? "on" : "off");
}

/* A port refuses to force depth 1 on a kernel. */
static uint32_t
least_depth(const struct run *run)
{
	return run->ports < run->hosts ? 2 : 1;
}

static void
choose_options(struct run *run, struct options *options)
{
	struct sim_clock *clock = run->clock;
	uint64_t depth = sim_spread(clock, O2IB_MAX_DEPTH);

	if (sim_chance(clock, 30))
		depth = O2IB_MAX_DEPTH;
	depth = RTE_MAX(depth, least_depth(run));
	add(options, "peer_credits", depth);
	if (sim_chance(clock, 200))
		add(options, "peer_credits_hiw", sim_between(clock, 0, depth - 1));
	add(options, "conns_per_peer", PICK(clock, 1, 1, 1, 1, 2, 4));
	add(options, "queues", PICK(clock, 1, 1, 2, 3));
	add(options, "clients", PICK(clock, 0, 0, 1, 2));
	add(options, "timeout", run->calm ? 50 : PICK(clock, 2, 5, 20, 50));
	add(options, "keepalive", PICK(clock, 0, 3, 100));
	add(options, "peer_idle", PICK(clock, 1, 600));
	add(options, "depth_retry", PICK(clock, 2, 300));
	add(options, "ntx", PICK(clock, 16, 64, 256, 256));
	add(options, "responses", PICK(clock, 8, 64, 256));
	add(options, "windows", PICK(clock, 0, 1, 2, 16, 16));
	add(options, "srq", PICK(clock, 0, 0, 0, 64, 256));
	if (!run->calm && sim_chance(clock, 150))
		add(options, "max_queued_bytes", sim_spread(clock, 4 * O2_MTU));
	if (!run->calm && sim_chance(clock, 100))
		add(options, "max_handshakes", 1);
	add_switch(options, "packing", sim_chance(clock, 600));
	add_switch(options, "cksum", sim_chance(clock, 50));
}

static void
cast_port(struct run *run, unsigned int host, o2_nid_t nid)
{
	struct sim_clock *clock = run->clock;
	struct sim_traits *traits = &sim_host(&run->world->net, o2_nid_addr(nid))->traits;
	struct options options = {.length = 0};

	traits->max_receives =
		sim_chance(clock, 250) ? 2 * (least_depth(run) + sim_spread(clock, 40)) : 0;
	traits->max_sends = PICK(clock, 0, 0, 0, 4, 5, 16);
	traits->send_buffers = PICK(clock, 0, 0, 0, 1, 4);
	traits->no_room = PICK(clock, 0, 0, 10, 200);
	traits->ready_delay = PICK(clock, 0, 0, 0, MILLISECOND);
	traits->ack_delay = PICK(clock, 0, 0, 0, MILLISECOND);
	traits->no_windows = sim_chance(clock, 150);
	traits->long_messages = sim_chance(clock, 600);
	traits->no_drain = sim_chance(clock, 300);
	traits->sink_only = sim_chance(clock, 150);
	choose_options(run, &options);

	struct node *node = run->nodes[host] = node_open(run->world, nid, options.text);
	const struct o2_port_info *info = o2_port_info(node->port);

	for (unsigned int i = 0; i < info->queues && info->clients != 0; i++) {
		struct o2_queue *client =
			o2_port_client(node->port, sim_between(clock, 0, info->clients - 1));

		if (sim_chance(clock, 500))
			REQUIRE(run->world,
			        o2_queue_forward(o2_port_queue(node->port, i), client) == 0,
			        "cannot forward a queue");
	}
}

static void
cast_kernel(struct run *run, unsigned int host, o2_nid_t nid)
{
	struct kernel_script script = {.old_rank = sim_chance(run->clock, 500)};

	script.depth = PICK(run->clock, 8, 8, 32, 128, 255);
	/* As for a port: in a calm run, a slow link alone must fail nothing. */
	if (run->calm)
		script.timeout = 50 * SECOND;
	script.max_frags = PICK(run->clock, 257, 257, 257, 256);
	script.sink_frags = PICK(run->clock, 1, 1, 3, 257);
	script.conns_per_peer = PICK(run->clock, 1, 1, 4);
	script.checksums = sim_chance(run->clock, 100);
	run->nodes[host] = kernel_open(run->world, nid, script);
}

void
cast_node(struct run *run, unsigned int host, o2_nid_t nid)
{
	struct sim_clock *clock = run->clock;

	(host < run->ports ? cast_port : cast_kernel)(run, host, nid);

	struct node *node = run->nodes[host];

	node->lag = PICK(clock, 1, 5, 5, 50, 300) * MICROSECOND;
	node->habits.varied = true;
	node->habits.cut = PICK(clock, 0, 100, 500);
	node->habits.hold = PICK(clock, 0, 0, 100, 900);
	node->habits.hold_time = run->calm ? 20 * MILLISECOND : sim_spread(clock, 60) * SECOND / 2;
	/* Toward a kernel, a dropped message ends in a time-out, which may close a connection. */
	if (!run->calm || run->ports == run->hosts)
		node->habits.drop = PICK(clock, 0, 50, 300);
}

static void
cast_network(struct run *run)
{
	struct sim_clock *clock = run->clock;
	struct sim_faults *faults = &run->world->net.faults;

	faults->latency = PICK(clock, 2, 10, 100, 1000) * MICROSECOND;
	faults->late = PICK(clock, 0, 10, 100);
	faults->late_by = run->calm ? 20 * MILLISECOND : PICK(clock, 10, 300, 8000) * MILLISECOND;
	faults->retry_time = PICK(clock, 20, 500, 8000) * MILLISECOND;
	faults->repeated = PICK(clock, 0, 50, 500);
	faults->time_wait = PICK(clock, 0, 0, 300);
	if (run->calm)
		return;
	faults->lost = PICK(clock, 0, 0, 30, 200);
	faults->stuck = PICK(clock, 0, 0, 200);
	faults->refused = PICK(clock, 0, 0, 50);
}

void
cast_run(struct run *run)
{
	struct sim_clock *clock = run->clock;

	run->calm = sim_chance(clock, 300);
	run->hosts = PICK(clock, 2, 2, 2, 3, 3, 4, RUN_MAX_HOSTS);
	run->ports = sim_chance(clock, 600) ? run->hosts : sim_between(clock, 1, run->hosts - 1);
	sim_record(clock, 0, "%ld ports, %ld kernels, calm=%ld", run->ports,
	           run->hosts - run->ports, run->calm);
	cast_network(run);
	/* Across subnets, the two ways in which kernels rank NIDs disagree. */
	for (unsigned int host = 0; host < run->hosts; host++)
		cast_node(run, host,
		          NID(10, 0, sim_between(clock, 0, 3), 0) + 8 * sim_between(clock, 1, 3) +
		                  host);
}
