/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2-rail-sim --seed N [--runs K] [--trace]: two Multi-Rail nodes exchange checked traffic while
 * their rails fail at random. Then every fault is mended, and every rail must carry traffic again.
 */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "traffic.h"

#define MAX_RAILS 3
#define MAX_FAULTS 6

struct side {
	struct endpoint *endpoint;
	o2_nid_t nids[MAX_RAILS];
	char options[128];
};

static struct run {
	uint64_t seed;
	struct cluster *cluster;
	struct sim_clock *clock;
	unsigned int rails;
	struct side sides[2];
} run;

static struct {
	uint64_t succeeded, failed, failed_but_delivered, resends, digest;
} totals;

static void
fail(struct sim_clock *clock, const char *text)
{
	printf("seed %lu fails at %lu us: %s\n", run.seed, clock->now / MICROSECOND, text);
	exit(EXIT_FAILURE);
}

static unsigned int
pick(unsigned int count)
{
	return sim_between(run.clock, 0, count - 1);
}

static void
open_side(struct side *side)
{
	side->endpoint = endpoint_open(run.cluster, side->nids, run.rails, side->options);
}

static void
build(void)
{
	bool one_network = pick(2);

	run.rails = pick(8) == 0 ? 3 : 2;
	run.cluster->net.faults.latency = sim_spread(run.clock, 2 * MILLISECOND) + 8;
	for (unsigned int s = 0; s < 2; s++) {
		struct side *side = &run.sides[s];

		for (unsigned int i = 0; i < run.rails; i++)
			side->nids[i] = cluster_nid(one_network ? 0 : i, 1 + s, i);
		snprintf(
			side->options, sizeof(side->options),
			"queues=%u peer_credits=%u packing=%s ntx=128 max_recovery_ping_interval=2",
			pick(6) == 0 ? 2 : 1, 2U << pick(3), pick(2) ? "on" : "off");
		open_side(side);
	}
}

/* Add to one of the side's flows, which is started if need be. */
static void
add_traffic(unsigned int s)
{
	static const uint32_t sizes[] = {0, 8, 1024, 8200};
	struct endpoint *endpoint = run.sides[s].endpoint;

	if (endpoint->flow_count < 2)
		flow_start(endpoint,
		           (struct flow){
				   .to = run.sides[!s].nids[pick(run.rails)],
				   .window = 1U << pick(4),
				   .size = sizes[pick(RTE_DIM(sizes))],
				   .timeout_ms = pick(4) == 0 ? sim_spread(run.clock, 2000) : 0,
				   .op = pick(3) == 0 ? O2_GET : O2_PUT,
				   .no_ack = pick(2),
				   .queue = pick(endpoint->member->thread_count),
			   });
	endpoint->flows[pick(endpoint->flow_count)].left += 1 + pick(8);
}

static void
count_flows(const struct endpoint *endpoint)
{
	struct o2_ni_info nis[MAX_RAILS];

	for (unsigned int i = 0; i < endpoint->flow_count; i++) {
		totals.succeeded += endpoint->flows[i].succeeded;
		totals.failed += endpoint->flows[i].failed;
	}
	for (unsigned int i = o2_lnet_ni_list(endpoint->lnet, nis, MAX_RAILS); i-- != 0;)
		totals.resends += nis[i].resends;
}

static void
restart(struct side *side)
{
	count_flows(side->endpoint);
	member_crash(side->endpoint->member, pick(2));
	for (unsigned int i = 0; i < run.rails; i++)
		sim_host_set_present(cluster_host(run.cluster, side->nids[i]), true);
	open_side(side);
}

static void
inject_fault(void)
{
	struct side *side = &run.sides[pick(2)];
	o2_nid_t nid = side->nids[pick(run.rails)];
	struct sim_host *host = cluster_host(run.cluster, nid);
	unsigned int kind = pick(20);

	if (kind < 6) {
		sim_host_set_link(host, !host->link_up);
	} else if (kind < 10) {
		host->traits.island = host->traits.island != 0 ? 0 : host->addr;
		sim_record(run.clock, host->addr, "FAULT cut off=%ld", host->traits.island != 0, 0,
		           0);
	} else if (kind < 13) {
		sim_host_set_present(host, !host->present);
	} else if (kind < 17) {
		host->traits.lose_acks = 1;
	} else if (kind < 19) {
		sim_record(run.clock, host->addr, "FAULT remove the NI", 0, 0, 0);
		o2_lnet_ni_remove(side->endpoint->lnet, nid, NULL);
	} else {
		restart(side);
	}
}

static void
mend(void)
{
	for (unsigned int i = 0; i < 2 * run.rails; i++) {
		struct sim_host *host = cluster_host(run.cluster, run.sides[i % 2].nids[i / 2]);

		host->traits = (struct sim_traits){0};
		sim_host_set_link(host, true);
		sim_host_set_present(host, true);
	}
}

static bool
flows_are_done(void)
{
	for (unsigned int s = 0; s < 2; s++)
		for (unsigned int i = 0; i < run.sides[s].endpoint->flow_count; i++)
			if (!flow_is_done(&run.sides[s].endpoint->flows[i]))
				return false;
	return true;
}

/* Add the NIs that were removed. Returns whether both sides have them all. */
static bool
restore_nis(void)
{
	bool whole = true;

	for (unsigned int i = 0; i < 2 * run.rails; i++) {
		struct side *side = &run.sides[i % 2];
		int rc = member_add_ni(side->endpoint->member, side->nids[i / 2], NULL);

		whole &= rc == 0 || rc == -EEXIST;
	}
	return whole;
}

/* Whether a round of messages all succeed, with some over each NI at both ends. */
static bool
uses_every_rail(struct flow *flow)
{
	const struct side *from = &run.sides[0], *to = &run.sides[1];
	uint64_t failed = flow->failed;

	memset(to->endpoint->arrivals, 0, sizeof(to->endpoint->arrivals));
	flow->left = run.rails + 1;
	CLUSTER_RUN_UNTIL(run.cluster, flow_is_done(flow), 100 * SECOND);
	for (unsigned int i = 0; i < run.rails; i++)
		if (arrived(to->endpoint, from->nids[i], 0) == 0 ||
		    arrived(to->endpoint, 0, to->nids[i]) == 0)
			return false;
	return flow->failed == failed;
}

static void
check_healing(void)
{
	uint64_t end;

	mend();
	CLUSTER_RUN_UNTIL(run.cluster, flows_are_done(), 1000 * SECOND);
	for (end = cluster_now(run.cluster) + 10 * SECOND; !restore_nis();
	     cluster_run(run.cluster, SECOND))
		SIM_REQUIRE(run.clock, cluster_now(run.cluster) < end, "an NI is never removed");

	struct flow *flow = flow_start(run.sides[0].endpoint,
	                               (struct flow){.to = run.sides[1].nids[0], .size = 8});
	uint64_t pause = 50 * MILLISECOND;

	for (end = cluster_now(run.cluster) + 60 * SECOND; !uses_every_rail(flow); pause *= 3) {
		SIM_REQUIRE(run.clock, cluster_now(run.cluster) < end,
		            "a rail is never used again");
		cluster_run(run.cluster, RTE_MIN(pause, 5 * SECOND));
	}
}

static void
simulate(uint64_t seed, bool trace)
{
	run = (struct run){.seed = seed, .cluster = cluster_create(seed, fail)};
	run.clock = &run.cluster->net.clock;
	run.clock->trace = trace ? stdout : NULL;
	traffic_reset();
	build();
	for (unsigned int faults = 1 + pick(MAX_FAULTS); faults != 0; faults--) {
		add_traffic(pick(2));
		/* A fault comes among the messages, or after its forerunner has had its effect. */
		cluster_run(run.cluster, pick(4) != 0 ? pick(12) * run.cluster->net.faults.latency
		                                      : sim_spread(run.clock, 3 * SECOND));
		inject_fault();
	}
	add_traffic(pick(2));
	cluster_run(run.cluster, sim_spread(run.clock, 8 * SECOND));
	check_healing();
	count_flows(run.sides[0].endpoint);
	count_flows(run.sides[1].endpoint);
	totals.failed_but_delivered += traffic_failed_but_delivered();
	totals.digest = totals.digest * 31 + run.clock->digest;
	cluster_destroy(run.cluster);
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {
		{"seed", required_argument, NULL, 's'},
		{"runs", required_argument, NULL, 'r'},
		{"trace", no_argument, NULL, 't'},
		{0},
	};
	uint64_t first = 1, runs = 1;
	bool trace = false, understood = true;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		char *end = NULL;

		if (option == 's' || option == 'r')
			*(option == 's' ? &first : &runs) = strtoull(optarg, &end, 0);
		trace |= option == 't';
		understood &= option != '?' && (end == NULL || (end != optarg && *end == '\0'));
	}
	if (!understood || optind != argc) {
		fprintf(stderr, "usage: o2-rail-sim [--seed N] [--runs K] [--trace]\n");
		return 2;
	}
	if (cluster_prepare(64) != 0) {
		fprintf(stderr, "o2-rail-sim: cannot start EAL\n");
		return EXIT_FAILURE;
	}
	for (uint64_t seed = first; seed != first + runs; seed++)
		simulate(seed, trace);
	printf("seeds %lu to %lu: %lu messages succeeded, %lu failed (%lu of them delivered), "
	       "%lu resends; digest %016lx\n",
	       first, first + runs - 1, totals.succeeded, totals.failed,
	       totals.failed_but_delivered, totals.resends, totals.digest);
	return EXIT_SUCCESS;
}
