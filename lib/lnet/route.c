/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes to other networks, and the pings that show whether their gateways work. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "common/errors.h"
#include "common/log.h"
#include "config/conf.h"
#include "config/routes.h"
#include "layer.h"

static_assert(ROUTES_MAX <= O2_MAX_ROUTES, "the option's routes fit in the table");

/* A route that is down is checked this many times as often. */
#define RECHECK_FACTOR 12

/* The main queue writes, and any thread reads. A reader that races gets at worst a stale rank. */
struct route {
	_Atomic uint64_t path; /* the network, then the gateway's address; 0 if the slot is free */
	_Atomic uint32_t priority;
	_Atomic uint8_t hops;
	_Atomic uint8_t state;
	bool pinging; /* the slot cannot be reused until the answer has come */
	struct lnet_timer next_ping;
	struct o2_lnet *lnet;
};

struct lnet_routes {
	_Atomic unsigned int used; /* slots from here on are free */
	struct route slots[O2_MAX_ROUTES];
};

static const char *const state_text[] = {
	[O2_ROUTE_UP] = "up",
	[O2_ROUTE_NO_ANSWER] = "down: the gateway does not answer pings",
	[O2_ROUTE_NOT_ROUTER] = "down: the gateway has routing turned off",
	[O2_ROUTE_NET_DOWN] = "down: the gateway has no working interface on that network",
};

static o2_nid_t
gateway_of(const struct o2_lnet *lnet, uint64_t path)
{
	return o2_nid_make(o2_nid_net(lnet->nid), o2_nid_addr(path));
}

static enum o2_route_state
judge(const struct route *route, const struct o2_ping_info *info)
{
	bool listed = false;

	if (info == NULL)
		return O2_ROUTE_NO_ANSWER;
	if (info->features & O2_PING_NOT_ROUTER)
		return O2_ROUTE_NOT_ROUTER;
	for (uint32_t i = 0; i < info->count; i++) {
		if (o2_nid_net(info->nis[i].nid) != o2_nid_net(route->path))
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
log_change(const struct route *route, enum o2_route_state state)
{
	char net[O2_NID_TEXT_SIZE], gateway[O2_NID_TEXT_SIZE];
	const char *at = strchr(o2_nid_format(route->path, net), '@');

	O2_LOG(lnet, NOTICE, "the route to %s through %s is %s", at != NULL ? at + 1 : net,
	       o2_nid_format(gateway_of(route->lnet, route->path), gateway), state_text[state]);
}

static void
gateway_answered(void *arg, int status, const struct o2_ping_info *info,
                 uint64_t nanoseconds __rte_unused)
{
	struct route *route = arg;
	struct o2_lnet *lnet = route->lnet;
	uint64_t interval = lnet->conf.gateway_ping_ms * MILLISECOND;
	enum o2_route_state state;

	route->pinging = false;
	if (route->path == 0 || status == -ESHUTDOWN)
		return;
	state = judge(route, info);
	if (state != route->state && (state != O2_ROUTE_UP || route->state != O2_ROUTE_UNCHECKED))
		log_change(route, state);
	route->state = state;
	if (state != O2_ROUTE_UP)
		interval /= RECHECK_FACTOR;
	lnet_timer_set(lnet->main, &route->next_ping, lnet_now(lnet) + interval);
}

/* A router that hears no pings on a network reports it as down, so these go on under traffic. */
static void
ping_gateway(struct lnet_timer *timer)
{
	struct route *route = container_of(timer, struct route, next_ping);
	struct o2_lnet *lnet = route->lnet;

	route->pinging = o2_lnet_ping(lnet->main, gateway_of(lnet, route->path), 0,
	                              gateway_answered, route) == 0;
	if (!route->pinging)
		lnet_timer_set(lnet->main, timer, lnet_now(lnet) + 100 * MILLISECOND);
}

static struct route *
find_route(struct o2_lnet *lnet, uint32_t net, o2_nid_t gateway)
{
	if (net == 0 || o2_nid_net(gateway) != o2_nid_net(lnet->nid))
		return NULL;
	for (unsigned int i = 0; i < lnet->routes->used; i++)
		if (lnet->routes->slots[i].path == o2_nid_make(net, o2_nid_addr(gateway)))
			return &lnet->routes->slots[i];
	return NULL;
}

static int
check_route(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error)
{
	char gateway[O2_NID_TEXT_SIZE];

	if (!lnet_is_zero(route->reserved, sizeof(route->reserved)))
		return error_set(error, -EINVAL, "o2_route: reserved must be zero");
	if (find_route(lnet, route->net, route->gateway) != NULL)
		return error_set(error, -EEXIST, "that route through %s is there already",
		                 o2_nid_format(route->gateway, gateway));
	return route_check_from(lnet->nid, route->net, route->gateway, error);
}

int
o2_route_add(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error)
{
	struct lnet_routes *routes = lnet->routes;
	int rc = check_route(lnet, route, error);
	unsigned int index = 0;
	struct route *slot;

	if (rc != 0)
		return rc;
	while (index < O2_MAX_ROUTES &&
	       (routes->slots[index].path != 0 || routes->slots[index].pinging))
		index++;
	if (index == O2_MAX_ROUTES)
		return error_set(error, -ENOSPC, "a port takes at most %d routes", O2_MAX_ROUTES);
	slot = &routes->slots[index];
	slot->lnet = lnet;
	slot->priority = route->priority;
	slot->hops = route->hops;
	slot->state = O2_ROUTE_UNCHECKED;
	slot->path = o2_nid_make(route->net, o2_nid_addr(route->gateway));
	if (index >= routes->used)
		routes->used = index + 1;
	slot->next_ping.expired = ping_gateway;
	lnet_timer_set(lnet->main, &slot->next_ping, lnet_now(lnet));
	return 0;
}

int
o2_route_delete(struct o2_lnet *lnet, uint32_t net, o2_nid_t gateway)
{
	struct route *route = find_route(lnet, net, gateway);

	if (route == NULL)
		return -ENOENT;
	route->path = 0;
	lnet_timer_cancel(lnet->main, &route->next_ping);
	return 0;
}

unsigned int
o2_route_list(const struct o2_lnet *lnet, struct o2_route *routes, unsigned int count)
{
	unsigned int found = 0;

	for (unsigned int i = 0; i < lnet->routes->used; i++) {
		const struct route *route = &lnet->routes->slots[i];
		uint64_t path = route->path;

		if (path == 0 || found++ >= count)
			continue;
		routes[found - 1] = (struct o2_route){
			.gateway = gateway_of(lnet, path),
			.net = o2_nid_net(path),
			.priority = route->priority,
			.hops = route->hops,
			.state = route->state,
		};
	}
	return found;
}

/* The lowest wins. The low bits hash both ends, so a failure moves only its own destinations. */
static uint64_t
rank(const struct route *route, uint64_t path, o2_nid_t nid)
{
	uint64_t hash = (path << 32 | o2_nid_addr(nid)) * UINT64_C(0x9e3779b97f4a7c15);

	hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return (uint64_t)route->priority << 32 | (uint64_t)(route->hops ?: 1) << 24 | hash >> 41;
}

int
o2_route_lookup(const struct o2_lnet *lnet, o2_nid_t nid, o2_nid_t *via)
{
	uint64_t best = UINT64_MAX;
	int failure = -ENETUNREACH;

	*via = 0;
	if (o2_nid_net(nid) == o2_nid_net(lnet->nid))
		return 0;
	for (unsigned int i = 0; i < lnet->routes->used; i++) {
		const struct route *route = &lnet->routes->slots[i];
		uint64_t path = route->path;

		if (path == 0 || o2_nid_net(path) != o2_nid_net(nid))
			continue;
		failure = -EHOSTUNREACH;
		if (route->state <= O2_ROUTE_UP && rank(route, path, nid) < best) {
			best = rank(route, path, nid);
			*via = gateway_of(lnet, path);
		}
	}
	return *via != 0 ? 0 : failure;
}

int
lnet_routes_init(struct o2_lnet *lnet, struct o2_error *error)
{
	const char *rest = o2_port_conf(lnet->port)->routes;
	struct route_text text;
	int rc;

	lnet->routes = calloc(1, sizeof(*lnet->routes));
	if (lnet->routes == NULL)
		return error_set(error, -ENOMEM, "no memory for routes");
	while ((rc = routes_next(&rest, &text, error)) > 0) {
		struct o2_route route = {
			.gateway = text.gateway,
			.net = text.net,
			.priority = text.priority,
			.hops = text.hops,
		};

		rc = o2_route_add(lnet, &route, error);
		if (rc != 0)
			break;
	}
	return rc;
}
