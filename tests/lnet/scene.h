/* SPDX-License-Identifier: BSD-3-Clause */
/* What the cmocka tests of simulated nodes share: a fresh cluster for each, and short names. */
#ifndef O2_TESTS_LNET_SCENE_H
#define O2_TESTS_LNET_SCENE_H

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "common/checks.h"
#include "traffic.h"

/* NI i of node a, b or c, or of gateway g or h, on o2ib<net>. */
#define A(net, i) cluster_nid(net, 1, i)
#define B(net, i) cluster_nid(net, 2, i)
#define C(net, i) cluster_nid(net, 3, i)
#define G(net, i) cluster_nid(net, 8, i)
#define H(net, i) cluster_nid(net, 9, i)

/* The arguments for an array of NIDs and its length. */
#define NIDS(...) (o2_nid_t[]){__VA_ARGS__}, RTE_DIM(((o2_nid_t[]){__VA_ARGS__}))

#define RUN_UNTIL(condition, limit) CLUSTER_RUN_UNTIL(cluster, condition, limit)

static struct cluster *cluster;

static inline void
scene_fail(struct sim_clock *clock, const char *text)
{
	fail_msg("at %lu us: %s", clock->now / MICROSECOND, text);
}

/* O2_SEED chooses another seed, and O2_TRACE prints every event of the network. */
static inline int
scene_begin(void **state __rte_unused)
{
	uint64_t seed = strtoull(getenv("O2_SEED") ?: "1", NULL, 0);

	print_message("seed %lu\n", seed);
	cluster = cluster_create(seed, scene_fail);
	cluster->net.clock.trace = getenv("O2_TRACE") != NULL ? stdout : NULL;
	traffic_reset();
	return 0;
}

static inline int
scene_end(void **state __rte_unused)
{
	cluster_destroy(cluster);
	return 0;
}

static inline int
scene_prepare(void **state __rte_unused)
{
	return cluster_prepare(256);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_begin, scene_end)

/* The endpoint's record of a peer, or all zero. */
static inline struct o2_lnet_peer
peer_of(const struct endpoint *endpoint, o2_nid_t nid)
{
	struct o2_lnet_peer peer = {0};

	o2_lnet_peer_get(endpoint->lnet, nid, &peer);
	return peer;
}

static inline struct o2_peer_ni_info
peer_ni_of(const struct endpoint *endpoint, o2_nid_t nid)
{
	struct o2_lnet_peer peer = peer_of(endpoint, nid);

	for (uint32_t i = 0; i < peer.count; i++)
		if (peer.nis[i].nid == nid)
			return peer.nis[i];
	return (struct o2_peer_ni_info){0};
}

static inline struct o2_ni_info
ni_of(const struct endpoint *endpoint, o2_nid_t nid)
{
	struct o2_ni_info infos[MEMBER_MAX_NIS];

	for (unsigned int i = o2_lnet_ni_list(endpoint->lnet, infos, RTE_DIM(infos)); i-- != 0;)
		if (infos[i].nid == nid)
			return infos[i];
	return (struct o2_ni_info){0};
}

static inline unsigned int
peer_count(const struct endpoint *endpoint)
{
	struct o2_lnet_peer peer;
	unsigned int count = 0;

	for (uint32_t cursor = 0; o2_lnet_peer_next(endpoint->lnet, &cursor, &peer);)
		count++;
	return count;
}

static inline bool
knows_us(const struct endpoint *endpoint, o2_nid_t nid)
{
	return peer_of(endpoint, nid).flags & O2_LNET_PEER_KNOWS_US;
}

/* Run a flow to its end. */
static inline struct flow
run_flow(struct endpoint *from, struct flow model)
{
	struct flow *flow = flow_start(from, model);

	RUN_UNTIL(flow_is_done(flow), 300 * SECOND);
	return *flow;
}

/* Send acknowledged PUTs one at a time, which must all succeed. */
static inline void
send_well(struct endpoint *from, o2_nid_t to, uint64_t count)
{
	struct flow flow = run_flow(from, (struct flow){.to = to, .left = count, .size = 8});

	if (flow.failed != 0)
		fail_msg("%lu of %lu messages failed: %s", flow.failed, count,
		         strerror(-flow.last_error));
}

static inline void
forget_arrivals(struct endpoint *endpoint)
{
	memset(endpoint->arrivals, 0, sizeof(endpoint->arrivals));
}

/* Let two nodes discover each other, by a message to that name. */
static inline void
introduce(struct endpoint *from, struct endpoint *to, o2_nid_t name)
{
	send_well(from, name, 1);
	RUN_UNTIL(knows_us(from, name) && knows_us(to, from->member->nid), SECOND);
	forget_arrivals(to);
}

static inline void
set_link(o2_nid_t nid, bool up)
{
	sim_host_set_link(cluster_host(cluster, nid), up);
}

/* Cut an NI off or mend it, as a bad switch port would: its own link stays up. */
static inline void
cut_silently(o2_nid_t nid, bool cut)
{
	cluster_host(cluster, nid)->traits.island = cut ? o2_nid_addr(nid) : 0;
}

static inline void
close_endpoint(struct endpoint *endpoint)
{
	member_stop(endpoint->member);
	RUN_UNTIL(endpoint->lnet == NULL, 10 * SECOND);
}

#define assert_share(part, whole, ways) \
	assert_in_range((part) * (ways)*10, (uint64_t)(whole)*9, (uint64_t)(whole)*11)

#endif /* O2_TESTS_LNET_SCENE_H */
