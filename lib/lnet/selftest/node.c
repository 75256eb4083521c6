/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating a selftest node. */
#include "node.h"

#include <errno.h>
#include <string.h>

#include "common/errors.h"

/* These are for each queue. A call's index must fit in 16 bits of its id. */
#define MAX_JOBS 32768
#define MAX_CALLS 32768

static bool
init_queues(struct o2_selftest *node)
{
	struct o2_lnet *lnet = node->lnet;
	size_t size = lnet->queue_count * sizeof(*node->queues);

	node->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, size);
	if (node->queues == NULL)
		return false;
	memset(node->queues, 0, size);
	node->queue_count = lnet->queue_count;
	for (unsigned int i = 0; i < node->queue_count; i++) {
		struct st_queue *sq = &node->queues[i];

		sq->node = node;
		sq->lq = &lnet->queues[i];
		/* Ids start elsewhere after a restart, so that a late reply matches nothing. */
		sq->generation = o2_port_info(lnet->port)->incarnation * 2654435761U;
		sq->job_sinks.port = lnet->port;
		sq->call_sinks.port = lnet->port;
		if (!lnet_slab_init(&sq->jobs, MAX_JOBS, sizeof(struct st_job)) ||
		    !lnet_slab_init(&sq->calls, MAX_CALLS, sizeof(struct st_call)))
			return false;
	}
	return true;
}

static void
open_portals(struct o2_selftest *node)
{
	struct o2_lnet *lnet = node->lnet;
	struct lnet_portal tests = {.match = st_serve_request, .arg = node};
	struct lnet_portal control = {
		.match = st_serve_request, .conf.owner = lnet->main, .arg = node};
	struct lnet_portal replies = {
		.match = st_take_reply, .conf.steer = st_steer_reply, .arg = node};

	lnet_portal_open(lnet, ST_REPLY_PORTAL, &replies);
	lnet_portal_open(lnet, ST_TEST_PORTAL, &tests);
	lnet_portal_open(lnet, ST_CONTROL_PORTAL, &control);
}

int
o2_selftest_create(struct o2_lnet *lnet, const struct o2_selftest_conf *conf,
                   struct o2_selftest **selftest, struct o2_error *error)
{
	struct o2_selftest *node;

	if (conf != NULL && !lnet_is_zero(conf->reserved, sizeof(conf->reserved)))
		return error_set(error, -EINVAL, "o2_selftest_conf: reserved must be zero");
	for (unsigned int portal = ST_TEST_PORTAL; portal <= ST_REPLY_PORTAL; portal++)
		if (lnet_portal_is_open(lnet, portal))
			return error_set(error, -EEXIST, "selftest needs portal %u, which is open",
			                 portal);
	node = calloc(1, sizeof(*node));
	if (node != NULL)
		node->lnet = lnet;
	if (node == NULL || !init_queues(node)) {
		o2_selftest_free(node);
		return error_set(error, -ENOMEM, "no memory for selftest");
	}
	if (conf != NULL)
		node->conf = *conf;
	node->conf.session_timeout_ms = node->conf.session_timeout_ms ?: 100000;
	node->conf.rpc_timeout_ms = node->conf.rpc_timeout_ms ?: 64000;
	open_portals(node);
	*selftest = node;
	return 0;
}

void
o2_selftest_free(struct o2_selftest *selftest)
{
	if (selftest == NULL)
		return;
	st_session_free(selftest->session);
	for (unsigned int i = 0; i < selftest->queue_count; i++) {
		struct st_queue *sq = &selftest->queues[i];

		st_loads_free(sq);
		lnet_slab_fini(&sq->calls);
		lnet_slab_fini(&sq->jobs);
	}
	free(selftest->queues);
	free(selftest);
}

void
o2_selftest_stats(const struct o2_selftest *selftest, struct o2_selftest_stats *stats)
{
	memset(stats, 0, sizeof(*stats));
	for (unsigned int i = 0; i < selftest->queue_count; i++)
		lnet_sum_counters(stats, &selftest->queues[i].stats, sizeof(*stats));
}
