/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding, deleting, judging and looking up routes. See route.h. */
#include "route.h"

#include <assert.h>
#include <errno.h>

#include "common/errors.h"
#include "common/log.h"
#include "config/routes.h"

static_assert(ROUTES_MAX <= O2_MAX_ROUTES, "the option's routes fit in the table");

static const char *const state_text[] = {
	[O2_ROUTE_UP] = "up",
	[O2_ROUTE_NO_ANSWER] = "down: the gateway does not answer pings",
	[O2_ROUTE_NOT_ROUTER] = "down: the gateway has routing turned off",
	[O2_ROUTE_NET_DOWN] = "down: the gateway has no working interface on that network",
};

bool
lnet_routes_init(struct o2_lnet *lnet, void (*check)(struct lnet_timer *timer))
{
	lnet->routes.check = check;
	return lnet_slab_init(&lnet->routes.routes, O2_MAX_ROUTES, sizeof(struct lnet_route)) &&
	       lnet_slab_init(&lnet->routes.gateways, O2_MAX_ROUTES, sizeof(struct lnet_gateway));
}

void
lnet_routes_fini(struct o2_lnet *lnet)
{
	lnet_slab_fini(&lnet->routes.gateways);
	lnet_slab_fini(&lnet->routes.routes);
}

static unsigned int
bucket_of(const struct o2_lnet *lnet, uint32_t net)
{
	return lnet_hash(net) % RTE_DIM(lnet->routes.buckets);
}

unsigned int
lnet_routes_to(const struct o2_lnet *lnet, uint32_t net, const struct lnet_route **routes,
               unsigned int room)
{
	const struct lnet_route *route = lnet->routes.buckets[bucket_of(lnet, net)];
	unsigned int count = 0;

	/* A reader that races with a writer may meet a circle, so the walk is bounded. */
	for (unsigned int steps = 0; route != NULL && count < room && steps < O2_MAX_ROUTES;
	     route = route->chain, steps++)
		if (route->net == net)
			routes[count++] = route;
	return count;
}

uint64_t
lnet_route_rank(const struct o2_lnet *lnet, const struct lnet_route *route)
{
	bool doubtful =
		lnet->options->check_routers_before_use && route->state == O2_ROUTE_UNCHECKED;

	return (uint64_t)doubtful << 40 | (uint64_t)route->priority << 8 | (route->hops ?: 1);
}

static int
look_up(const struct o2_lnet *lnet, o2_nid_t nid, o2_nid_t *via)
{
	const struct lnet_route *routes[LNET_ROUTES_PER_NET];
	uint64_t best = UINT64_MAX;
	unsigned int count;

	*via = 0;
	if (o2_nid_net(nid) != 0 && lnet_active_nis(lnet, o2_nid_net(nid)) != 0)
		return 0;
	count = lnet_routes_to(lnet, o2_nid_net(nid), routes, RTE_DIM(routes));
	for (unsigned int i = 0; i < count; i++) {
		uint64_t rank = lnet_route_rank(lnet, routes[i]) << 23 |
		                lnet_route_tiebreak(routes[i]->gateway, nid) >> 9;

		if (lnet_route_is_usable(routes[i]) && rank < best) {
			best = rank;
			*via = routes[i]->gateway;
		}
	}
	if (*via != 0)
		return 0;
	return count != 0 ? -EHOSTUNREACH : -ENETUNREACH;
}

int
o2_route_lookup(const struct o2_lnet *lnet, o2_nid_t nid, o2_nid_t *via)
{
	uint32_t begun;
	int rc;

	*via = 0;
	if (o2_nid_net(nid) == o2_nid_net(lnet->nid) && lnet_ni_is_active(&lnet->nis[0]))
		return 0;
	do {
		begun = lnet_read_begin(lnet);
		rc = look_up(lnet, nid, via);
	} while (lnet_read_retry(lnet, begun));
	return rc;
}

static enum o2_route_state
judge(const struct lnet_route *route, const struct o2_ping_info *info)
{
	bool listed = false;

	if (info == NULL)
		return O2_ROUTE_NO_ANSWER;
	if (info->features & O2_PING_NOT_ROUTER)
		return O2_ROUTE_NOT_ROUTER;
	for (uint32_t i = 0; i < info->count; i++) {
		if (o2_nid_net(info->nis[i].nid) != route->net)
			continue;
		if (info->nis[i].up)
			return O2_ROUTE_UP;
		listed = true;
	}
	/* Beyond one hop, the gateway itself need not be on the network. */
	if (route->hops == 1 || (route->hops == 0 && listed))
		return O2_ROUTE_NET_DOWN;
	return O2_ROUTE_UP;
}

static void
log_change(const struct lnet_route *route, enum o2_route_state state)
{
	char net[O2_NID_TEXT_SIZE], gateway[O2_NID_TEXT_SIZE];
	const char *at = strchr(o2_nid_format(o2_nid_make(route->net, 1), net), '@');

	O2_LOG(lnet, NOTICE, "the route to %s through %s is %s", at != NULL ? at + 1 : net,
	       o2_nid_format(route->gateway, gateway), state_text[state]);
}

bool
lnet_gateway_judge(struct lnet_gateway *gateway, const struct o2_ping_info *info)
{
	struct lnet_route *route;
	bool all_up = true;

	LIST_FOREACH(route, &gateway->routes, link) {
		enum o2_route_state state = judge(route, info);

		all_up &= state == O2_ROUTE_UP;
		if (state == route->state)
			continue;
		if (state != O2_ROUTE_UP || route->state != O2_ROUTE_UNCHECKED)
			log_change(route, state);
		lnet_changing(gateway->lnet);
		route->state = state;
	}
	return all_up;
}

void
lnet_gateway_retry(struct lnet_gateway *gateway)
{
	const struct lnet_route *route;

	LIST_FOREACH(route, &gateway->routes, link)
		if (route->state != O2_ROUTE_UP && !gateway->checking)
			lnet_upkeep_by(gateway->lnet, &gateway->timer, 0);
}

/* The place in its bucket that points to the route, or to NULL if there is no such route. */
static _Atomic(struct lnet_route *) *
find_route(struct o2_lnet *lnet, uint32_t net, o2_nid_t gateway)
{
	_Atomic(struct lnet_route *) *link = &lnet->routes.buckets[bucket_of(lnet, net)];
	struct lnet_route *route;

	while ((route = *link) != NULL && (route->net != net || route->gateway != gateway))
		link = &route->chain;
	return link;
}

static int
check_route(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error)
{
	uint64_t near = lnet_active_nis(lnet, o2_nid_net(route->gateway));
	const struct lnet_route *others[LNET_ROUTES_PER_NET];
	char text[O2_NID_TEXT_SIZE];
	const char *gateway = o2_nid_format(route->gateway, text);
	int rc = 0;

	if (!lnet_is_zero(route->reserved, sizeof(route->reserved)))
		return error_set(error, -EINVAL, "o2_route: reserved must be zero");
	if (*find_route(lnet, route->net, route->gateway) != NULL)
		return error_set(error, -EEXIST, "that route through %s is there already", gateway);
	LNET_FOREACH_BIT(ni, near ?: 1)
		rc = rc ?: route_check_from(lnet->nis[ni].nid, route->net, route->gateway, error);
	if (rc != 0)
		return rc;
	if (lnet_active_nis(lnet, route->net) != 0)
		return error_set(error, -EINVAL,
		                 "the route through %s leads to a network that this node is on",
		                 gateway);
	if (lnet_slab_is_full(&lnet->routes.routes))
		return error_set(error, -ENOSPC, "a node takes at most %d routes", O2_MAX_ROUTES);
	if (lnet_routes_to(lnet, route->net, others, RTE_DIM(others)) == RTE_DIM(others))
		return error_set(error, -ENOSPC, "a node takes at most %d routes to one network",
		                 LNET_ROUTES_PER_NET);
	return 0;
}

static struct lnet_gateway *
get_gateway(struct o2_lnet *lnet, o2_nid_t nid)
{
	struct lnet_peer_ni *ni = lnet_peer_get(lnet, nid);

	if (ni == NULL)
		return NULL;
	if (ni->gateway == NULL) {
		/* This cannot fail: the slab has a gateway for each route. */
		ni->gateway = lnet_slab_get(&lnet->routes.gateways);
		*ni->gateway = (struct lnet_gateway){
			.lnet = lnet, .nid = nid, .timer.expired = lnet->routes.check};
	}
	return ni->gateway;
}

static int
add_route(struct o2_lnet *lnet, const struct o2_route *wanted, struct o2_error *error)
{
	struct lnet_gateway *gateway = get_gateway(lnet, wanted->gateway);
	struct lnet_route *route;

	if (gateway == NULL)
		return error_set(error, -ENOSPC, "the table of peers is full: raise max_peers");
	route = lnet_slab_get(&lnet->routes.routes);
	lnet_changing(lnet);
	lnet->direct = false;
	route->net = wanted->net;
	route->gateway = wanted->gateway;
	route->priority = wanted->priority;
	route->hops = wanted->hops;
	route->state = O2_ROUTE_UNCHECKED;
	route->chain = NULL;
	*find_route(lnet, wanted->net, wanted->gateway) = route;
	LIST_INSERT_HEAD(&gateway->routes, route, link);
	if (!gateway->checking)
		lnet_upkeep_by(lnet, &gateway->timer, 0);
	return 0;
}

int
o2_route_add(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error)
{
	lnet_lock(lnet);

	int rc = check_route(lnet, route, error) ?: add_route(lnet, route, error);

	lnet_unlock(lnet);
	return rc;
}

static void
delete_route(struct o2_lnet *lnet, _Atomic(struct lnet_route *) *link)
{
	struct lnet_route *route = *link;
	struct lnet_peer_ni *ni = lnet_peer_find(lnet, route->gateway);

	lnet_changing(lnet);
	*link = route->chain;
	route->net = 0;
	LIST_REMOVE(route, link);
	lnet_slab_put(&lnet->routes.routes, route);
	if (!LIST_EMPTY(&ni->gateway->routes))
		return;
	lnet_timers_cancel(&lnet->upkeep, &ni->gateway->timer);
	ni->gateway->nid = 0;
	lnet_slab_put(&lnet->routes.gateways, ni->gateway);
	ni->gateway = NULL;
}

int
o2_route_delete(struct o2_lnet *lnet, uint32_t net, o2_nid_t gateway)
{
	lnet_lock(lnet);

	_Atomic(struct lnet_route *) *link = find_route(lnet, net, gateway);
	bool found = *link != NULL;

	if (found)
		delete_route(lnet, link);
	lnet_unlock(lnet);
	return found ? 0 : -ENOENT;
}

unsigned int
o2_route_list(const struct o2_lnet *lnet, struct o2_route *routes, unsigned int count)
{
	const struct lnet_route *route;
	unsigned int found = 0;

	lnet_lock(lnet);
	for (uint32_t i = 0; (route = lnet_slab_at(&lnet->routes.routes, i)) != NULL; i++) {
		if (route->net == 0 || found++ >= count)
			continue;
		routes[found - 1] = (struct o2_route){
			.gateway = route->gateway,
			.net = route->net,
			.priority = route->priority,
			.hops = route->hops,
			.state = route->state,
		};
	}
	lnet_unlock(lnet);
	return found;
}
