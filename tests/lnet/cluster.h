/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whole nodes, each with any number of ports and queues, on the simulated network and its virtual
 * time. Every queue is a simulated thread that calls o2_lnet_step() and the application's work
 * function, and sleeps as o2_lnet_wait() would. Only a wakeup or its own deadline ends that sleep,
 * so a lost wakeup shows as a test that waits in vain. All choices come from the seed.
 *
 * A test changes the network through cluster->net and cluster_host(); see sim.h.
 */
#ifndef O2_TESTS_LNET_CLUSTER_H
#define O2_TESTS_LNET_CLUSTER_H

#include "o2_rail.h"
#include "o2pmd.h"
#include "sim/sim.h"

#define MEMBER_MAX_NIS 16
#define MEMBER_MAX_QUEUES 8

/* 10.net.node.(ni + 1)@o2ib<net>. The simulator knows a host by its address alone. */
static inline o2_nid_t
cluster_nid(unsigned int net, unsigned int node, unsigned int ni)
{
	return o2_nid_make((uint32_t)O2_NET_TYPE_O2IB << 16 | net,
	                   10U << 24 | net << 16 | node << 8 | (ni + 1));
}

struct member;

/* The thread of one queue. */
struct member_thread {
	struct sim_timer timer;
	struct member *member;
	struct o2_lnet_queue *lq;
	bool asleep;
	uint32_t fruitless; /* steps in a row that changed nothing in the network */
};

struct member_device {
	struct sim_client client;
	struct member *member;
};

/* One life of a node. It lasts as long as its cluster. */
struct member {
	struct cluster *cluster;
	struct o2_lnet *lnet; /* NULL once it is closed */
	o2_nid_t nid;         /* the primary */
	/* The test may set these at any time. app.work runs after each step, and on no timer. */
	struct o2_lnet_app app;
	void (*closed)(struct member *member); /* runs after o2_lnet_close() */
	uint64_t lag;                          /* the longest pause between two steps */
	uint64_t frozen_until;                 /* its threads take no step before this */

	uint64_t incarnation;
	unsigned int thread_count;
	struct member_thread threads[MEMBER_MAX_QUEUES];
	struct member_device devices[MEMBER_MAX_NIS];
	LIST_ENTRY(member) link;
};

struct cluster {
	struct sim_net net;
	LIST_HEAD(, member) members; /* those that are open */
	size_t eal_bytes;            /* in use when it was made */
};

/* Start EAL, once for the process. Returns 0 or a negative errno value. */
int cluster_prepare(unsigned int megabytes);

/* fail reports a broken rule, and must not return. */
struct cluster *cluster_create(uint64_t seed, void (*fail)(struct sim_clock *, const char *));

/* Stop and close every member, and check that no EAL memory has leaked. */
void cluster_destroy(struct cluster *cluster);

static inline uint64_t
cluster_now(const struct cluster *cluster)
{
	return cluster->net.clock.now;
}

static inline struct sim_host *
cluster_host(struct cluster *cluster, o2_nid_t nid)
{
	return sim_host(&cluster->net, o2_nid_addr(nid));
}

/* Wake every thread, since the test may have given it work from outside. */
void cluster_wake(struct cluster *cluster);

void cluster_run(struct cluster *cluster, uint64_t duration);

/* Run until the condition holds. It is a failure if that takes longer than limit. */
#define CLUSTER_RUN_UNTIL(cluster, condition, limit)                                        \
	do {                                                                                \
		uint64_t cluster_end = cluster_now(cluster) + (limit);                      \
                                                                                            \
		for (cluster_wake(cluster); !(condition);)                                  \
			SIM_REQUIRE(&(cluster)->net.clock,                                  \
			            sim_advance(&(cluster)->net.clock, cluster_end),        \
			            "line %d: still waiting for %s", __LINE__, #condition); \
	} while (0)

/*
 * Open a node with these NIDs. options are "name=value" words, which follow defaults for a small
 * port. conf may be NULL.
 */
struct member *member_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count,
                           const char *options, const struct o2_lnet_conf *conf);

/* o2_lnet_ni_add() with a simulated device. */
int member_add_ni(struct member *member, o2_nid_t nid, struct o2_error *error);

void member_wake(struct member *member);

/* Begin to stop. The member closes by itself once it has stopped. */
void member_stop(struct member *member);

/* Cut it off as SIGKILL or a loss of power would, and stop it. Its NIDs can be opened again at
 * once. */
void member_crash(struct member *member, bool power_lost);

#endif /* O2_TESTS_LNET_CLUSTER_H */
