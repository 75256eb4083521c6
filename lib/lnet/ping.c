/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinging other nodes: for the application, and to learn who sent a message. */
#include <errno.h>

#include "layer.h"

#define MAX_PINGS 4096

/* Held messages use up their sender's credits, which its answer may need. */
#define DISCOVERY_PATIENCE SECOND

struct lnet_ping {
	struct lnet_op op;
	struct o2_lnet_queue *lq;
	o2_ping_fn *done;
	void *arg;
	uint64_t started;
	/* For a discovery: */
	LIST_ENTRY(lnet_ping) link;
	struct lnet_msgs held;
	struct lnet_timer patience;
	/* Small enough to travel as IMMEDIATE: a kernel loses the end of a short GET_REQ. */
	uint8_t answer[O2_PING_SIZE];
};

bool
lnet_pings_init(struct o2_lnet_queue *lq)
{
	return lnet_slab_init(&lq->pings, MAX_PINGS, sizeof(struct lnet_ping));
}

static void
answered(struct o2_lnet_queue *lq, struct lnet_op *op)
{
	struct lnet_ping *ping = container_of(op, struct lnet_ping, op);
	uint64_t nanoseconds = lnet_now(lq->lnet) - ping->started;
	int status = op->args.status;
	struct o2_ping_info info;

	if (status == 0) {
		status = o2_ping_decode(ping->answer, op->args.actual, &info, NULL);
		lnet_rails_learn(lq->lnet->rails, op->args.nid, status == 0 ? &info : NULL);
	}
	ping->done(ping->arg, status, status == 0 ? &info : NULL, nanoseconds);
	lnet_slab_put(&lq->pings, ping);
}

/* The caller may still set the members that the completion reads. */
static struct lnet_ping *
start_ping(struct o2_lnet_queue *lq, o2_nid_t nid, o2_nid_t via, uint32_t timeout_ms)
{
	struct lnet_ping *ping = lnet_slab_get(&lq->pings);

	if (ping == NULL)
		return NULL;
	ping->op = (struct lnet_op){
		.args.nid = nid,
		.args.via = via,
		.args.op = O2_GET,
		.args.portal = O2_PING_PORTAL,
		.args.match_bits = O2_PING_MATCH_BITS,
		.args.buf = ping->answer,
		.args.length = sizeof(ping->answer),
		.args.timeout_ms = timeout_ms,
		.done = answered,
	};
	ping->lq = lq;
	ping->started = lnet_now(lq->lnet);
	lnet_submit(lq, &ping->op);
	lnet_flush_ops(lq);
	return ping;
}

int
o2_lnet_ping(struct o2_lnet_queue *lq, o2_nid_t nid, uint32_t timeout_ms, o2_ping_fn *done,
             void *arg)
{
	struct lnet_ping *ping;
	o2_nid_t via;
	int rc = o2_route_lookup(lq->lnet, nid, &via);

	if (rc != 0)
		return rc;
	ping = start_ping(lq, nid, via, timeout_ms);
	if (ping == NULL)
		return -ENOBUFS;
	ping->done = done;
	ping->arg = arg;
	return 0;
}

static void
match_held(struct lnet_timer *patience)
{
	struct lnet_ping *ping = container_of(patience, struct lnet_ping, patience);
	struct lnet_msg *msg;

	while ((msg = TAILQ_FIRST(&ping->held)) != NULL) {
		TAILQ_REMOVE(&ping->held, msg, link);
		lnet_msg_match(msg);
	}
}

static void
discovered(void *arg, int status __rte_unused, const struct o2_ping_info *info __rte_unused,
           uint64_t nanoseconds __rte_unused)
{
	struct lnet_ping *ping = arg;

	LIST_REMOVE(ping, link);
	lnet_timer_cancel(ping->lq, &ping->patience);
	match_held(&ping->patience);
}

static struct lnet_ping *
find_or_start_discovery(struct o2_lnet_queue *lq, const struct o2_rx *rx)
{
	struct lnet_ping *ping;

	LIST_FOREACH(ping, &lq->discoveries, link)
		if (ping->op.args.nid == rx->nid)
			return ping;
	/* Peers must not be able to crowd out the pings of gateways. */
	if (lq->pings.used >= MAX_PINGS / 2 || (ping = start_ping(lq, rx->nid, rx->via, 0)) == NULL)
		return NULL;
	ping->done = discovered;
	ping->arg = ping;
	TAILQ_INIT(&ping->held);
	ping->patience = (struct lnet_timer){.expired = match_held};
	lnet_timer_set(lq, &ping->patience, ping->started + DISCOVERY_PATIENCE);
	LIST_INSERT_HEAD(&lq->discoveries, ping, link);
	return ping;
}

bool
lnet_discover(struct lnet_msg *msg)
{
	struct lnet_ping *ping;

	if (msg->discovered || lnet_rails_known(msg->owner->lnet->rails, msg->rx.nid))
		return false;
	ping = find_or_start_discovery(msg->owner, &msg->rx);
	if (ping == NULL || ping->patience.when == 0)
		return false;
	msg->discovered = true;
	TAILQ_INSERT_TAIL(&ping->held, msg, link);
	return true;
}
