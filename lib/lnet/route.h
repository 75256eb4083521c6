/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of routes to other networks. It is read and written as the table of peers is. A gateway
 * is checked once for all the routes through it.
 */
#ifndef O2_LNET_ROUTE_H
#define O2_LNET_ROUTE_H

#include "peer.h"

struct lnet_route {
	void *slab_link;
	_Atomic uint32_t net; /* that it reaches; 0 while the record is free */
	_Atomic uint32_t priority;
	_Atomic o2_nid_t gateway;
	_Atomic uint8_t hops;
	_Atomic uint8_t state;              /* enum o2_route_state */
	_Atomic(struct lnet_route *) chain; /* the next in its hash bucket */
	LIST_ENTRY(lnet_route) link;        /* in its gateway's list */
};

/* A NID that routes name. Only holders of the lock use it. */
struct lnet_gateway {
	void *slab_link;
	struct o2_lnet *lnet;
	o2_nid_t nid; /* 0 while the record is free */
	LIST_HEAD(, lnet_route) routes;
	struct lnet_timer timer; /* starts the next check */
	bool checking;
	uint32_t tries; /* the paths that the present check has failed on */
};

/* check is what a gateway's timer calls. After a failure too, end with lnet_routes_fini(). */
bool lnet_routes_init(struct o2_lnet *lnet, void (*check)(struct lnet_timer *timer));
void lnet_routes_fini(struct o2_lnet *lnet);

/* For a reader: store up to room of the routes to net. Returns how many it stored. */
unsigned int lnet_routes_to(const struct o2_lnet *lnet, uint32_t net,
                            const struct lnet_route **routes, unsigned int room);

/* The most routes to one network. */
#define LNET_ROUTES_PER_NET 256

static inline bool
lnet_route_is_usable(const struct lnet_route *route)
{
	return route->state <= O2_ROUTE_UP;
}

/* Ranks the usable routes to a network, the lowest first: by check, priority and hops. */
uint64_t lnet_route_rank(const struct o2_lnet *lnet, const struct lnet_route *route);

/* Breaks ties. It hashes both ends, so a gateway's failure moves only its own destinations. */
static inline uint32_t
lnet_route_tiebreak(o2_nid_t gateway, o2_nid_t nid)
{
	return lnet_hash((uint64_t)o2_nid_addr(gateway) << 32 | o2_nid_addr(nid));
}

/*
 * With the lock held: set the state of a gateway's routes from its ping data, or from NULL if it
 * did not answer. Returns whether they are all up.
 */
bool lnet_gateway_judge(struct lnet_gateway *gateway, const struct o2_ping_info *info);

/* The time between checks of a gateway. One with a route that is down is checked more often. */
static inline uint64_t
lnet_gateway_interval(const struct o2_lnet *lnet, bool all_up)
{
	return lnet->conf.gateway_ping_ms * MILLISECOND / (all_up ? 1 : 12);
}

/* With the lock held: check the gateway now if a route through it is not up. */
void lnet_gateway_retry(struct lnet_gateway *gateway);

#endif /* O2_LNET_ROUTE_H */
