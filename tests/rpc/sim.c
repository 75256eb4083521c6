/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rpc-sim: calls on virtual time, under seeded faults. Each seed builds a server and its clients,
 * runs the checked workload while faults strike, heals the network, and waits for every call.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_log.h>

#include "lnet/cluster.h"
#include "rpc/internal.h"
#include "sim/objects.h"
#include "workload.h"

#define MAX_HOSTS 3 /* the server, and its clients */
#define PIECE_TIMEOUT_MS 1000
#define SHORT_CLIENT_TIMEOUT_MS 1500

struct life {
	struct work work;
	struct member *member;
	struct run *run;
};

struct run {
	struct cluster *cluster;
	struct sim_clock *clock;
	unsigned int hosts, rails;
	struct life *lives[MAX_HOSTS];
	struct work_conf work;
	struct o2_rpc_conf rpc;
	char options[128];
};

static uint64_t current_seed;
static struct sim_clock *current_clock;

/* Totals over all seeds, which show that the faults reach the code that recovers from them. */
static struct {
	uint64_t replied, not_run, may_have_run, resent, duplicates, deferred, pieces_retried;
} totals;

void
work_fail(const char *format, ...)
{
	va_list args;

	fflush(stdout);
	fprintf(stderr, "rpc-sim: seed %" PRIu64 " fails at %.6f s: ", current_seed,
	        (double)current_clock->now / SECOND);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	/* The cluster is left as it stands, which a leak checker would only complain of. */
	_exit(EXIT_FAILURE);
}

static void
broken(struct sim_clock *clock __rte_unused, const char *text)
{
	work_fail("%s", text);
}

static bool
is_reachable(void *arg, const void *start, size_t length)
{
	const struct life *life = arg;

	for (unsigned int i = 0; i < life->run->rails; i++) {
		const struct sim_dev *dev = life->member->devices[i].client.dev;

		if (dev != NULL && sim_dev_reaches(dev, start, length))
			return true;
	}
	return false;
}

static void
count_recoveries(const struct life *life)
{
	for (unsigned int i = 0; i < life->work.queue_count; i++) {
		const struct rpc_counters *count =
			&life->work.queues[i].rq->figures[WORK_SERVICE].count;

		totals.resent += count->resent;
		totals.duplicates += count->duplicates;
		totals.deferred += count->deferred;
		totals.pieces_retried += count->pieces_retried;
	}
}

static void
life_ended(struct member *member)
{
	struct life *life = member->app.arg;

	if (life->work.in_flight != 0)
		work_fail("promise 1: a node has stopped with %u calls that never completed",
		          life->work.in_flight);
	work_free(&life->work);
}

static void
start_life(struct run *run, unsigned int host)
{
	const o2_nid_t nids[] = {cluster_nid(0, host + 1, 0), cluster_nid(0, host + 1, 1)};
	struct life *life = sim_alloc_lasting(&run->cluster->net, sizeof(*life));
	struct work_conf conf = run->work;
	char options[sizeof(run->options) + 64];
	bool numbered = host == 2 && run->rails == 1;

	snprintf(options, sizeof(options), "%s queues=%d process=%d", run->options,
	         sim_chance(run->clock, 250) ? 2 : 1, numbered ? 7 : 0);
	life->run = run;
	life->member = member_open(run->cluster, nids, run->rails, options, NULL);
	life->member->app.arg = life;
	life->member->closed = life_ended;
	conf.arg = life;
	conf.seed = sim_random(run->clock);
	(host == 0 ? work_start_server : work_start_client)(&life->work, life->member->lnet, &conf,
	                                                    &run->rpc);
	run->lives[host] = life;
}

static void
choose_scenario(struct run *run)
{
	struct sim_clock *clock = run->clock;
	struct sim_faults *faults = &run->cluster->net.faults;
	/* Bounce buffers and long messages take the most time, so few runs have them. */
	bool bounces = sim_chance(clock, 150);
	uint32_t calls = sim_between(clock, 10, 50);

	run->hosts = sim_chance(clock, 250) ? 3 : 2;
	run->rails = sim_chance(clock, 200) ? 2 : 1;
	run->work = (struct work_conf){
		.history =
			sim_alloc_lasting(&run->cluster->net, sizeof(struct work_history) + calls),
		.server = cluster_nid(0, 1, 0),
		.window = sim_between(clock, 1, 6),
		.message_max = bounces ? 12000 : 400,
		.bulk_max = 12000,
		.scatters = bounces,
		.spreads = sim_chance(clock, 500),
		.slack = 10 * MILLISECOND,
		.bulk_slack = PIECE_TIMEOUT_MS * MILLISECOND + 3 * SECOND,
		.is_reachable = is_reachable,
	};
	run->work.history->end = calls;
	run->rpc = (struct o2_rpc_conf){.piece_timeout_ms = PIECE_TIMEOUT_MS};
	run->rpc.slots = sim_between(clock, 1, 8);
	run->rpc.max_requests = sim_chance(clock, 300) ? sim_between(clock, 1, 4) : 32;
	run->rpc.client_timeout_ms = sim_chance(clock, 100) ? SHORT_CLIENT_TIMEOUT_MS : 60000;
	run->work.history->may_forget = run->rpc.client_timeout_ms == SHORT_CLIENT_TIMEOUT_MS;

	unsigned int credits = sim_between(clock, 2, 8);

	snprintf(run->options, sizeof(run->options),
	         "ntx=64 responses=16 bounce_mb=%d peer_credits=%u packing=%s", bounces ? 2 : 0,
	         credits, sim_chance(clock, 800) ? "on" : "off");
	faults->latency = sim_spread(clock, 50) * MICROSECOND;
	faults->retry_time = sim_spread(clock, 500) * MILLISECOND;
	faults->late_by = sim_spread(clock, 100) * MILLISECOND;
	faults->late = sim_chance(clock, 500) ? sim_spread(clock, 50) : 0;
	faults->lost_acks = sim_chance(clock, 400) ? sim_spread(clock, 50) : 0;
}

static void
break_connection(struct run *run, struct sim_dev *dev)
{
	struct sim_qp *qp = dev != NULL ? TAILQ_FIRST(&dev->qps) : NULL;

	if (qp == NULL)
		return;
	for (uint64_t skip = sim_between(run->clock, 1, dev->census.qps); skip > 1; skip--)
		qp = TAILQ_NEXT(qp, entry);
	sim_qp_fail(qp, -ECONNRESET);
}

static void
restart(struct run *run, unsigned int host)
{
	struct member *member = run->lives[host]->member;

	count_recoveries(run->lives[host]);
	run->work.history->may_forget |= host == 0;
	if (sim_chance(run->clock, 800)) {
		member_crash(member, sim_chance(run->clock, 500));
	} else {
		member_stop(member);
		CLUSTER_RUN_UNTIL(run->cluster, member->lnet == NULL, 60 * SECOND);
	}
	cluster_run(run->cluster, sim_spread(run->clock, 2000000) * MICROSECOND);
	start_life(run, host);
}

static void
heal(struct run *run)
{
	for (unsigned int host = 0; host < run->hosts; host++) {
		for (unsigned int rail = 0; rail < run->rails; rail++) {
			struct sim_host *machine =
				cluster_host(run->cluster, cluster_nid(0, host + 1, rail));

			machine->traits.island = 0;
			sim_host_set_link(machine, true);
		}
	}
}

static void
strike(struct run *run)
{
	struct sim_clock *clock = run->clock;
	unsigned int host = sim_between(clock, 0, run->hosts - 1);
	struct life *life = run->lives[host];
	struct sim_client *device =
		&life->member->devices[sim_between(clock, 0, run->rails - 1)].client;
	uint64_t duration = sim_spread(clock, 3000) * MILLISECOND;

	switch (sim_between(clock, 0, 9)) {
	case 0:
	case 1:
		restart(run, host);
		break;
	case 2:
		device->host->traits.island = 1;
		break;
	case 3:
		sim_host_set_link(device->host, false);
		break;
	case 4:
		life->member->frozen_until =
			RTE_MAX(life->member->frozen_until, clock->now + duration);
		life->work.conf.slack += duration;
		break;
	case 5:
		device->host->traits.lose_acks++;
		break;
	default:
		break_connection(run, device->dev);
		break;
	}
}

static bool
calls_have_ended(const struct run *run)
{
	for (unsigned int host = 1; host < run->hosts; host++)
		if (run->lives[host]->work.in_flight != 0)
			return false;
	return run->work.history->next >= run->work.history->end;
}

/* Whether every handler has replied, and the server has given back all that requests took. */
static bool
server_is_idle(const struct run *run)
{
	const struct work *server = &run->lives[0]->work;

	for (unsigned int i = 0; i < server->queue_count; i++)
		if (server->queues[i].rq->requests.used != 0)
			return false;
	return true;
}

/* Let a few more calls start, so that the next fault finds some under way. */
static void
let_calls_start(struct run *run)
{
	struct work_history *history = run->work.history;
	uint32_t target =
		RTE_MIN(history->next + (uint32_t)sim_between(run->clock, 0, 8), history->end);
	uint64_t limit = run->clock->now + sim_spread(run->clock, 2000) * MILLISECOND;

	cluster_wake(run->cluster);
	while (history->next < target && sim_advance(run->clock, limit))
		continue;
	cluster_run(run->cluster, sim_spread(run->clock, 200) * MICROSECOND);
}

static uint64_t
run_seed(uint64_t seed, FILE *trace)
{
	struct run run = {.cluster = cluster_create(seed, broken)};

	current_seed = seed;
	current_clock = run.clock = &run.cluster->net.clock;
	run.clock->trace = trace;
	choose_scenario(&run);
	for (unsigned int host = 0; host < run.hosts; host++)
		start_life(&run, host);
	for (uint64_t faults = sim_between(run.clock, 1, 5); faults > 0; faults--) {
		let_calls_start(&run);
		if (sim_chance(run.clock, 600))
			heal(&run);
		strike(&run);
	}
	let_calls_start(&run);
	heal(&run);
	run.cluster->net.faults.lost_acks = 0;
	CLUSTER_RUN_UNTIL(run.cluster, calls_have_ended(&run), 200 * SECOND);
	CLUSTER_RUN_UNTIL(run.cluster, server_is_idle(&run), 200 * SECOND);
	for (unsigned int host = 0; host < run.hosts; host++)
		count_recoveries(run.lives[host]);
	totals.replied += run.work.history->replied;
	totals.not_run += run.work.history->not_run;
	totals.may_have_run += run.work.history->may_have_run;

	uint64_t digest = run.clock->digest;

	cluster_destroy(run.cluster);
	return digest;
}

static bool
parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return text[0] >= '0' && text[0] <= '9' && *end == '\0' && errno == 0;
}

int
main(int argc, char **argv)
{
	bool verbose = argc == 4 && strcmp(argv[3], "--verbose") == 0;
	uint64_t first, runs, digest = 0;

	if (argc != 3 + verbose || !parse_number(argv[1], &first) ||
	    !parse_number(argv[2], &runs)) {
		fputs("usage: rpc-sim FIRST_SEED RUNS [--verbose]\n", stderr);
		return 2;
	}
	if (cluster_prepare(64) != 0) {
		fputs("rpc-sim: cannot start EAL\n", stderr);
		return 1;
	}
	if (verbose) {
		rte_openlog_stream(stdout);
		rte_log_set_level_pattern("o2.*", RTE_LOG_DEBUG);
	}
	for (uint64_t i = 0; i < runs; i++)
		digest = digest * 31 + run_seed(first + i, verbose ? stdout : NULL);
	printf("%" PRIu64 " seeds from %" PRIu64 " held, digest %016" PRIx64 "\n"
	       "calls: %" PRIu64 " replied, %" PRIu64 " not run, %" PRIu64 " may have run\n"
	       "requests: %" PRIu64 " resent, %" PRIu64 " duplicates, %" PRIu64
	       " deferred; pieces retried: %" PRIu64 "\n",
	       runs, first, digest, totals.replied, totals.not_run, totals.may_have_run,
	       totals.resent, totals.duplicates, totals.deferred, totals.pieces_retried);
	rte_eal_cleanup();
	return 0;
}
