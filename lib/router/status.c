/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the router tells its peers: whether it forwards, and which of its networks are alive. This
 * all runs under the node's lock, mostly in a timer of the main queue.
 *
 * Nodes ping the gateways that they use. A network that sends no pings has thus dropped its routes
 * through this router, and could not answer the requests that it forwards there. Listing that
 * network's NIs as down makes the nodes on other networks choose another router.
 */
#include "status.h"

#include "lnet/ni.h"
#include "lnet/peer.h"
#include "o2_stats.h"

#define USUAL_TICK SECOND
#define QUICK_TICK (100 * MILLISECOND) /* while a change is awaited */
/* A drain ends when no message has come for this long, */
#define DRAIN_QUIET SECOND
/* and Multi-Rail peers have acknowledged the push, or have had this long to do so. */
#define DRAIN_PUSH_WAIT (3 * SECOND)

/* The pings that the NI has answered or forwarded. */
static uint64_t
pings_on(const struct o2_router *router, uint32_t ni)
{
	uint64_t pings = 0;

	o2_xstat_get(router->lnet->nis[ni].port, "rx_pings", &pings);
	for (uint32_t i = 0; i < router->queue_count; i++)
		pings += READ_COUNT(router->queues[i].pings_passed[ni]);
	return pings;
}

static bool
is_silent(const struct o2_router *router, uint32_t net, uint64_t now)
{
	const struct o2_conf *conf = router->lnet->options;
	uint64_t limit = (conf->alive_router_check_interval + conf->router_ping_timeout) * SECOND;

	LNET_FOREACH_BIT(ni, lnet_active_nis(router->lnet, net))
		if (now < router->lives[ni].pinged_at + limit)
			return false;
	return conf->alive_router_check_interval != 0;
}

/* Returns whether any network is listed as down for its silence. */
static bool
watch_networks(struct o2_router *router, uint64_t now)
{
	struct o2_lnet *lnet = router->lnet;
	const uint64_t active = lnet_active_nis(lnet, 0);
	bool changed = false, any_silent = false;
	char text[O2_NID_TEXT_SIZE];

	LNET_FOREACH_BIT(ni, active) {
		struct ni_life *life = &router->lives[ni];
		uint64_t pings = pings_on(router, ni);

		if (life->nid != lnet->nis[ni].nid || life->pings != pings)
			*life = (struct ni_life){lnet->nis[ni].nid, pings, now};
	}
	LNET_FOREACH_BIT(ni, active) {
		bool silent = is_silent(router, o2_nid_net(lnet->nis[ni].nid), now);

		any_silent |= silent;
		if (lnet->nis[ni].reported_down == silent)
			continue;
		lnet->nis[ni].reported_down = silent;
		changed = true;
		O2_LOG(lnet, NOTICE, "%s is listed as %s", o2_nid_format(lnet->nis[ni].nid, text),
		       silent ? "down, since no node on its network checks this router"
		              : "up again, since a node on its network has sent a ping");
	}
	if (changed)
		lnet_publish(lnet);
	return any_silent;
}

/* Whether every connected Multi-Rail peer has acknowledged the present ping data. */
static bool
peers_have_heard(const struct o2_lnet *lnet)
{
	const struct lnet_peer_ni *ni;
	const struct lnet_peer *peer;
	uint32_t index = 0;

	while ((peer = lnet_peer_next(lnet, &index)) != NULL) {
		if (!(peer->flags & O2_LNET_PEER_MULTI_RAIL) ||
		    peer->acked_sequence == lnet->sequence)
			continue;
		LNET_PEER_NI_FOREACH(ni, peer)
			if (ni->connections != 0)
				return false;
	}
	return true;
}

/* Note the time if messages have come since the last look, or some are still in the router. */
static void
watch_traffic(struct o2_router *router, uint64_t now)
{
	uint64_t arrivals = 0;
	bool busy = false;

	for (uint32_t i = 0; i < router->queue_count; i++) {
		const struct router_queue *rq = &router->queues[i];

		arrivals += READ_COUNT(rq->arrivals);
		busy |= READ_COUNT(rq->stats.waiting) != 0;
		for (int pool = 0; pool < O2_ROUTER_POOLS; pool++)
			busy |= READ_COUNT(rq->pools[pool].free) != rq->pools[pool].size;
	}
	if (busy || arrivals != router->arrivals)
		router->quiet_since = now;
	router->arrivals = arrivals;
}

static void
advance_drain(struct o2_router *router, uint64_t now)
{
	const uint64_t limit = router->lnet->options->router_drain_timeout;

	if (now >= router->quiet_since + DRAIN_QUIET &&
	    (now >= router->drain_began + DRAIN_PUSH_WAIT || peers_have_heard(router->lnet))) {
		router->state = O2_ROUTER_OFF;
	} else if (now >= router->drain_began + limit * SECOND) {
		router->state = O2_ROUTER_OFF;
		O2_LOG(lnet, WARNING,
		       "forwarding ends after router_drain_timeout, perhaps with loss");
	}
}

static void
tick(struct lnet_timer *timer)
{
	struct o2_router *router = container_of(timer, struct o2_router, status_timer);
	const uint64_t now = lnet_now(router->lnet);
	bool quick = watch_networks(router, now);

	watch_traffic(router, now);
	if (router->state == O2_ROUTER_DRAINING) {
		advance_drain(router, now);
		quick = true;
	}
	lnet_upkeep_by(router->lnet, timer, now + (quick ? QUICK_TICK : USUAL_TICK));
}

static void
enter(struct o2_router *router, enum o2_router_state state)
{
	struct o2_lnet *lnet = router->lnet;

	/* The state changes first, so the router forwards before any peer hears that it does. */
	router->state = state;
	lnet->advertises_routing = state == O2_ROUTER_FORWARDING;
	lnet_publish(lnet);
	lnet_upkeep_by(lnet, &router->status_timer, lnet_now(lnet) + QUICK_TICK);
}

void
status_start(struct o2_router *router)
{
	lnet_lock(router->lnet);
	router->status_timer.expired = tick;
	enter(router, O2_ROUTER_FORWARDING);
	lnet_unlock(router->lnet);
}

void
o2_router_drain(struct o2_router *router)
{
	lnet_lock(router->lnet);
	if (router->state == O2_ROUTER_FORWARDING) {
		router->drain_began = lnet_now(router->lnet);
		enter(router, O2_ROUTER_DRAINING);
	}
	lnet_unlock(router->lnet);
}

void
o2_router_resume(struct o2_router *router)
{
	lnet_lock(router->lnet);
	if (router->state != O2_ROUTER_FORWARDING)
		enter(router, O2_ROUTER_FORWARDING);
	lnet_unlock(router->lnet);
}
