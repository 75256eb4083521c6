/* SPDX-License-Identifier: BSD-3-Clause */
/* Routers in a simulated cluster. See site.h. */
#include "site.h"

#include "sim/objects.h"

#define SMALL_POOLS \
	"ntx=512 tiny_router_buffers=64 small_router_buffers=64 large_router_buffers=32 "

struct site_router *
router_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count, const char *options)
{
	struct site_router *router = sim_alloc_lasting(&cluster->net, sizeof(*router));
	struct o2_error error;
	char text[1024];

	snprintf(text, sizeof(text), SMALL_POOLS "%s", options);
	router->member = member_open(cluster, nids, count, text, NULL);
	SIM_REQUIRE(&cluster->net.clock,
	            o2_router_create(router->member->lnet, &router->router, &error) == 0, "%s",
	            error.text);
	return router;
}

struct site_router *
router_between(struct cluster *cluster, unsigned int net_a, unsigned int net_b, unsigned int node,
               const char *options)
{
	const o2_nid_t nids[] = {cluster_nid(net_a, node, 0), cluster_nid(net_b, node, 0)};

	return router_open(cluster, nids, RTE_DIM(nids), options);
}

struct endpoint *
endpoint_on(struct cluster *cluster, unsigned int net, unsigned int node, const char *options)
{
	return endpoint_open(cluster, &(o2_nid_t){cluster_nid(net, node, 0)}, 1, options);
}

struct o2_router_stats
router_stats(const struct site_router *router)
{
	struct o2_router_stats stats;

	o2_router_stats(router->router, &stats);
	return stats;
}

struct o2_router_pool_info
router_pool(const struct site_router *router, enum o2_router_pool pool)
{
	struct o2_router_pool_info info;

	o2_router_pool_get(router->router, O2_ROUTER_ALL_QUEUES, pool, &info);
	return info;
}

bool
router_is_empty(const struct site_router *router)
{
	for (int pool = 0; pool < O2_ROUTER_POOLS; pool++)
		if (router_pool(router, pool).free != router_pool(router, pool).buffers)
			return false;
	return router_stats(router).waiting == 0;
}

enum o2_route_state
route_state(const struct endpoint *endpoint, o2_nid_t gateway)
{
	struct o2_route routes[8];
	unsigned int count = o2_route_list(endpoint->lnet, routes, RTE_DIM(routes));

	for (unsigned int i = 0; i < RTE_MIN(count, RTE_DIM(routes)); i++)
		if (routes[i].gateway == gateway)
			return routes[i].state;
	sim_fail(&endpoint->member->cluster->net.clock, "there is no route through that gateway");
}
