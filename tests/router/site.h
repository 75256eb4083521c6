/* SPDX-License-Identifier: BSD-3-Clause */
/* Routers in a simulated cluster. Network N is o2ibN, and cluster_nid() names its nodes. */
#ifndef O2_TESTS_ROUTER_SITE_H
#define O2_TESTS_ROUTER_SITE_H

#include "lnet/traffic.h"
#include "o2_router.h"

/* One life of a router. It lasts as long as its cluster. */
struct site_router {
	struct member *member;
	struct o2_router *router; /* it has gone once member->lnet is NULL */
};

/* A router with these NIDs. The options follow defaults that make its pools small. */
struct site_router *router_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count,
                                const char *options);

/* The same with one NI on each of two networks: cluster_nid(net, node, 0). */
struct site_router *router_between(struct cluster *cluster, unsigned int net_a, unsigned int net_b,
                                   unsigned int node, const char *options);

/* An endpoint with one NI: cluster_nid(net, node, 0). */
struct endpoint *endpoint_on(struct cluster *cluster, unsigned int net, unsigned int node,
                             const char *options);

struct o2_router_stats router_stats(const struct site_router *router);
struct o2_router_pool_info router_pool(const struct site_router *router, enum o2_router_pool pool);

/* Whether no message waits in the router, and every buffer is in its pool. */
bool router_is_empty(const struct site_router *router);

/* The state of a node's route through a gateway. */
enum o2_route_state route_state(const struct endpoint *endpoint, o2_nid_t gateway);

#endif /* O2_TESTS_ROUTER_SITE_H */
