/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking gateways. Traffic uses a route while its check is in flight. */
#include "health.h"
#include "paths.h"
#include "ping.h"
#include "route.h"
#include "upkeep.h"

/* The paths that one check tries before it takes the gateway's routes down. */
#define MAX_TRIES 4

static int
choose_pair(const struct lnet_gateway *gateway, uint64_t sources, struct lnet_pair *pair)
{
	const struct lnet_query query = {.nid = gateway->nid, .sources = sources, .socket = -1};
	int paths = lnet_pair_choose(gateway->lnet, &query, gateway->tries, pair);

	/* If its network has been removed from this node, no route may lead to the gateway. */
	return paths > 0 && pair->via != 0 ? -ENETUNREACH : paths;
}

static uint64_t
check_timeout(const struct o2_lnet *lnet)
{
	return RTE_MIN(lnet->options->router_ping_timeout, lnet->options->timeout) * SECOND;
}

static void
conclude(struct lnet_gateway *gateway, const struct o2_ping_info *info)
{
	struct o2_lnet *lnet = gateway->lnet;
	bool all_up = lnet_gateway_judge(gateway, info);

	gateway->tries = 0;
	lnet_upkeep_by(lnet, &gateway->timer, lnet_now(lnet) + lnet_gateway_interval(lnet, all_up));
}

static void
check_ended(struct lnet_ping *ping, int status, const struct o2_ping_info *info)
{
	struct o2_lnet *lnet = ping->lq->lnet;
	const struct lnet_peer_ni *ni = lnet_peer_find(lnet, ping->subject);
	struct lnet_gateway *gateway = ni != NULL ? ni->gateway : NULL;
	/* A ping that was sent and not answered shows a gateway that hangs, on whatever path. */
	bool hangs = status == -ETIMEDOUT && !(ping->op.args.fault & O2_FAULT_UNSENT);
	struct lnet_pair pair;

	if (gateway == NULL)
		return;
	gateway->checking = false;
	if (ping->op.args.status == 0) {
		conclude(gateway, info);
		return;
	}

	int paths = choose_pair(gateway, UINT64_MAX, &pair);

	if (paths > 1)
		lnet_health_charge(lnet, &ping->pair, ping->started, status, ping->op.args.fault);
	if (!hangs && (int)++gateway->tries < RTE_MIN(paths, MAX_TRIES))
		lnet_upkeep_by(lnet, &gateway->timer, 0);
	else
		conclude(gateway, NULL);
}

static void
ignore_outcome(struct lnet_ping *ping __rte_unused, int status __rte_unused,
               const struct o2_ping_info *info __rte_unused)
{
}

/* A router reports a network on which it hears no pings as down, so ping it on each of ours. */
static void
ping_other_networks(const struct lnet_gateway *gateway, uint32_t pinged_net)
{
	struct o2_lnet *lnet = gateway->lnet;
	uint64_t left = lnet_active_nis(lnet, 0) & ~lnet_active_nis(lnet, pinged_net);
	struct lnet_pair pair;

	while (left != 0) {
		uint64_t net =
			lnet_active_nis(lnet, o2_nid_net(lnet->nis[__builtin_ctzll(left)].nid));

		if (choose_pair(gateway, net, &pair) > 0)
			lnet_upkeep_ping(lnet, &pair, check_timeout(lnet), ignore_outcome);
		left &= ~net;
	}
}

void
lnet_gateway_check(struct lnet_timer *timer)
{
	struct lnet_gateway *gateway = container_of(timer, struct lnet_gateway, timer);
	struct o2_lnet *lnet = gateway->lnet;
	struct lnet_ping *ping;
	struct lnet_pair pair;

	/* With "alive_router_check_interval" at 0, gateways are never checked. */
	if (gateway->checking || lnet->conf.gateway_ping_ms == 0)
		return;
	if (choose_pair(gateway, UINT64_MAX, &pair) < 0) {
		conclude(gateway, NULL);
		return;
	}
	ping = lnet_upkeep_ping(lnet, &pair, check_timeout(lnet), check_ended);
	if (ping == NULL) {
		lnet_upkeep_by(lnet, timer, lnet_now(lnet) + LNET_PING_BUSY);
		return;
	}
	ping->subject = gateway->nid;
	gateway->checking = true;
	if (gateway->tries == 0)
		ping_other_networks(gateway, o2_nid_net(pair.nid));
}
