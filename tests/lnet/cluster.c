/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated nodes, and when each of their threads takes a step. See cluster.h. */
#include "cluster.h"

#include <malloc.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "common/eal_heap.h"
#include "common/settings.h"
#include "lnet/create.h"
#include "lnet/ni.h"
#include "lnet/step.h"
#include "queue/queue.h"
#include "sim/objects.h"

#define SMALL_PORT                                                                              \
	"peer_credits=8 ntx=256 responses=64 windows=16 bounce_mb=2 max_peers=16 max_conns=64 " \
	"timeout=20 telemetry=off "

/* A thread that is busy and gets nowhere takes ever longer steps, up to 4 ms. */
#define FRUITLESS_DOUBLINGS 12U

#define STOP_LIMIT (60 * SECOND)

int
cluster_prepare(unsigned int megabytes)
{
	char memory[16];
	char *argv[] = {"cluster",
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
	rte_log_set_level_pattern("o2.*", RTE_LOG_CRIT);
	/* Keep freed memory: faulting it in again would take most of the time. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 1024 << 20);
	return 0;
}

struct cluster *
cluster_create(uint64_t seed, void (*fail)(struct sim_clock *, const char *))
{
	struct cluster *cluster = calloc(1, sizeof(*cluster));

	if (cluster == NULL)
		abort();
	sim_net_init(&cluster->net, seed);
	cluster->net.clock.fail = fail;
	cluster->eal_bytes = eal_bytes_in_use();
	return cluster;
}

void
cluster_destroy(struct cluster *cluster)
{
	struct member *member;

	LIST_FOREACH(member, &cluster->members, link)
		member_stop(member);
	CLUSTER_RUN_UNTIL(cluster, LIST_EMPTY(&cluster->members), STOP_LIMIT);
	SIM_REQUIRE(&cluster->net.clock, eal_bytes_in_use() == cluster->eal_bytes,
	            "EAL memory has leaked");
	sim_net_fini(&cluster->net);
	free(cluster);
}

static void
thread_wake(struct member_thread *thread)
{
	struct sim_clock *clock = &thread->member->cluster->net.clock;

	if (!thread->asleep && thread->timer.place != 0)
		return;

	uint64_t pause = sim_between(clock, 1, thread->member->lag);

	if (thread->fruitless > 16)
		pause += MICROSECOND << RTE_MIN(thread->fruitless - 16, FRUITLESS_DOUBLINGS);
	sim_timer_hasten(clock, &thread->timer, clock->now + pause);
	thread->asleep = false;
}

void
member_wake(struct member *member)
{
	for (unsigned int i = 0; i < member->thread_count; i++)
		thread_wake(&member->threads[i]);
}

void
cluster_wake(struct cluster *cluster)
{
	struct member *member;

	LIST_FOREACH(member, &cluster->members, link)
		member_wake(member);
}

void
cluster_run(struct cluster *cluster, uint64_t duration)
{
	uint64_t end = cluster_now(cluster) + duration;

	cluster_wake(cluster);
	while (sim_advance(&cluster->net.clock, end))
		continue;
}

static void
device_wakes(struct sim_client *client, struct fab_cq *cq)
{
	struct member *member = container_of(client, struct member_device, client)->member;

	if (member->thread_count != 0)
		thread_wake(
			&member->threads[cq != NULL ? container_of(cq, struct sim_cq, fab)->index
		                                    : member->lnet->main->index]);
}

/* On real time, one of the thread's file descriptors would be readable. */
static bool
was_woken(const struct o2_lnet_queue *lq)
{
	LNET_FOREACH_BIT(ni, lq->ports.held) {
		const struct o2_queue *queue = lq->queues[ni];

		if (!queue->wakeup.armed ||
		    (lq->runs_control && !queue->setup.control_wakeup->armed))
			return true;
	}
	return false;
}

static void
try_to_sleep(struct member_thread *thread)
{
	struct sim_clock *clock = &thread->member->cluster->net.clock;
	struct lnet_watch watch;
	uint64_t due = clock->now + lnet_queue_arm(thread->lq, &watch) * MILLISECOND;

	due = RTE_MIN(due, lnet_queue_deadline(thread->lq));
	if (due <= clock->now || thread->timer.place != 0) {
		thread_wake(thread);
		return;
	}
	thread->asleep = true;
	thread->fruitless = 0;
	sim_timer_set(clock, &thread->timer, due);
}

static void
close_member(struct member *member)
{
	struct sim_clock *clock = &member->cluster->net.clock;

	for (unsigned int i = 0; i < member->thread_count; i++)
		lnet_queue_drain(member->threads[i].lq, &member->app);
	for (; member->thread_count != 0; member->thread_count--)
		sim_timer_cancel(clock, &member->threads[member->thread_count - 1].timer);
	o2_lnet_close(member->lnet);
	member->lnet = NULL;
	LIST_REMOVE(member, link);
	for (unsigned int i = 0; i < MEMBER_MAX_NIS; i++)
		SIM_REQUIRE(clock, member->devices[i].client.dev == NULL,
		            "a closed node leaves a device open");
	if (member->closed != NULL)
		member->closed(member);
}

static void
take_step(struct sim_timer *timer)
{
	struct member_thread *thread = container_of(timer, struct member_thread, timer);
	struct member *member = thread->member;
	struct sim_clock *clock = &member->cluster->net.clock;
	uint64_t digest = clock->digest;

	thread->asleep = false;
	if (member->frozen_until > clock->now) {
		sim_timer_set(clock, timer, member->frozen_until);
		return;
	}

	bool busy = o2_lnet_step(thread->lq, &member->app) != 0;

	if (member->app.work != NULL)
		busy |= member->app.work(member->app.arg, thread->lq) > 0;
	thread->fruitless = clock->digest == digest ? thread->fruitless + 1 : 0;
	if (busy)
		thread_wake(thread);
	else
		try_to_sleep(thread);
	if (o2_lnet_stopped(member->lnet)) {
		close_member(member);
		return;
	}
	for (unsigned int i = 0; i < member->thread_count; i++)
		if (member->threads[i].asleep && was_woken(member->threads[i].lq))
			thread_wake(&member->threads[i]);
}

/* Give the member a device for nid, from a place in its array that has none open. */
static struct port_origin
make_origin(struct member *member, unsigned int place, o2_nid_t nid)
{
	SIM_REQUIRE(&member->cluster->net.clock, place < MEMBER_MAX_NIS, "too many NIs");
	member->devices[place] = (struct member_device){
		{.host = cluster_host(member->cluster, nid), .wake = device_wakes}, member};
	return (struct port_origin){&fab_sim_driver, &member->devices[place].client,
	                            member->incarnation};
}

static struct o2_conf *
configure(struct sim_clock *clock, const o2_nid_t *nids, unsigned int count, const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	char nid[O2_NID_TEXT_SIZE], *text = NULL;
	struct o2_error error;
	size_t size;
	FILE *words = open_memstream(&text, &size);

	SIM_REQUIRE(clock, conf != NULL && words != NULL, "no memory for a configuration");
	fputs(SMALL_PORT, words);
	for (unsigned int i = 0; i < count; i++)
		fprintf(words, "%s%s", i == 0 ? "nid=" : ",", o2_nid_format(nids[i], nid));
	fprintf(words, " %s", options);
	fclose(words);
	if (clock->trace != NULL)
		fprintf(clock->trace, "node %s\n", text + strlen(SMALL_PORT));
	SIM_REQUIRE(clock, conf_set_words(conf, text, &error) == 0, "%s", error.text);
	free(text);
	return conf;
}

struct member *
member_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count, const char *options,
            const struct o2_lnet_conf *conf)
{
	struct sim_clock *clock = &cluster->net.clock;
	struct member *member = sim_alloc_lasting(&cluster->net, sizeof(*member));
	struct o2_conf *port_conf = configure(clock, nids, count, options);
	struct port_origin origins[MEMBER_MAX_NIS];
	struct o2_error error;

	member->cluster = cluster;
	member->nid = nids[0];
	member->lag = 5 * MICROSECOND;
	member->incarnation = sim_random(clock) >> 8 | 1;
	for (unsigned int i = 0; i < count; i++)
		origins[i] = make_origin(member, i, nids[i]);

	int rc = lnet_open_from(port_conf, conf, origins, &member->lnet, &error);

	o2_conf_free(port_conf);
	SIM_REQUIRE(clock, rc == 0, "cannot open a node: %s", error.text);
	SIM_REQUIRE(clock, member->lnet->queue_count <= MEMBER_MAX_QUEUES, "too many queues");
	member->thread_count = member->lnet->queue_count;
	for (unsigned int i = 0; i < member->thread_count; i++)
		member->threads[i] = (struct member_thread){
			{.fire = take_step}, member, .lq = o2_lnet_queue_at(member->lnet, i)};
	LIST_INSERT_HEAD(&cluster->members, member, link);
	member_wake(member);
	return member;
}

int
member_add_ni(struct member *member, o2_nid_t nid, struct o2_error *error)
{
	unsigned int place = 0;
	struct o2_conf *conf;

	while (place < MEMBER_MAX_NIS && member->devices[place].client.dev != NULL)
		place++;

	struct port_origin origin = make_origin(member, place, nid);
	int rc = lnet_ni_conf(member->lnet, NULL, nid, &conf, error);

	rc = rc ?: lnet_ni_open(member->lnet, conf, &origin, error);
	o2_conf_free(conf);
	member_wake(member);
	return rc;
}

void
member_stop(struct member *member)
{
	if (member->lnet == NULL)
		return;
	o2_lnet_stop(member->lnet);
	member_wake(member);
}

void
member_crash(struct member *member, bool power_lost)
{
	for (unsigned int i = 0; i < MEMBER_MAX_NIS; i++) {
		const struct sim_client *client = &member->devices[i].client;

		if (client->dev != NULL && client->host->dev == client->dev)
			sim_host_crash(client->host, power_lost);
	}
	member_stop(member);
}
