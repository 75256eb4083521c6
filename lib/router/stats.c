/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a router's state and counters, from any thread. */
#include <errno.h>

#include "pools.h"

struct o2_lnet *
o2_router_lnet(const struct o2_router *router)
{
	return router->lnet;
}

enum o2_router_state
o2_router_state(const struct o2_router *router)
{
	return router->state;
}

const char *
o2_router_state_name(enum o2_router_state state)
{
	if (state == O2_ROUTER_FORWARDING)
		return "forwarding";
	return state == O2_ROUTER_DRAINING ? "draining" : "off";
}

const char *
o2_drop_reason_name(enum o2_drop_reason reason)
{
	static const char *const names[] = {
		[O2_DROP_OFF] = "off",
		[O2_DROP_NO_ROUTE] = "no_route",
		[O2_DROP_BAD_DESTINATION] = "bad_destination",
		[O2_DROP_HARMFUL] = "harmful",
		[O2_DROP_LOOP] = "loop",
		[O2_DROP_STALLED] = "stalled",
		[O2_DROP_TIMEOUT] = "timeout",
		[O2_DROP_OVERFLOW] = "overflow",
		[O2_DROP_RECEIVE_FAILED] = "receive_failed",
		[O2_DROP_SEND_FAILED] = "send_failed",
	};

	return (size_t)reason < RTE_DIM(names) ? names[reason] : NULL;
}

/* Add up what has gone from the NIs of one mask to those of another. */
static struct flow_counters
sum_flows(const struct o2_router *router, uint64_t from_nis, uint64_t to_nis)
{
	struct flow_counters sum = {0};

	for (uint32_t i = 0; i < router->queue_count; i++)
		LNET_FOREACH_BIT(from, from_nis)
			LNET_FOREACH_BIT(to, to_nis)
				lnet_sum_counters(&sum, &router->queues[i].flows[from][to],
				                  sizeof(sum));
	return sum;
}

void
o2_router_stats(const struct o2_router *router, struct o2_router_stats *stats)
{
	const uint64_t every_ni = UINT64_MAX >> (64 - LNET_MAX_NIS);
	const struct flow_counters all = sum_flows(router, every_ni, every_ni);

	*stats = (struct o2_router_stats){.forwarded = all.messages, .forwarded_bytes = all.bytes};
	for (uint32_t i = 0; i < router->queue_count; i++)
		lnet_sum_counters(stats, &router->queues[i].stats, sizeof(*stats));
	for (size_t reason = 0; reason < RTE_DIM(stats->drops); reason++)
		stats->dropped += stats->drops[reason];
}

int
o2_router_pool_get(const struct o2_router *router, uint32_t queue, enum o2_router_pool pool,
                   struct o2_router_pool_info *info)
{
	if ((unsigned int)pool >= O2_ROUTER_POOLS ||
	    (queue >= router->queue_count && queue != O2_ROUTER_ALL_QUEUES))
		return -ENOENT;
	*info = (struct o2_router_pool_info){.name = pool_name(pool),
	                                     .buffer_size = pool_buffer_size(pool)};
	for (uint32_t i = 0; i < router->queue_count; i++) {
		const struct router_pool *share = &router->queues[i].pools[pool];

		if (queue != i && queue != O2_ROUTER_ALL_QUEUES)
			continue;
		info->buffers += share->size;
		info->free += READ_COUNT(share->free);
		info->least_free += READ_COUNT(share->least_free);
	}
	return 0;
}

unsigned int
o2_router_flows(const struct o2_router *router, struct o2_router_flow *flows, unsigned int count)
{
	const struct o2_lnet *lnet = router->lnet;
	uint64_t nis_of[LNET_MAX_NIS], seen = 0;
	uint32_t nets[LNET_MAX_NIS];
	unsigned int net_count = 0, total = 0;

	LNET_FOREACH_BIT(ni, lnet_active_nis(lnet, 0)) {
		if (seen >> ni & 1)
			continue;
		nets[net_count] = o2_nid_net(lnet->nis[ni].nid);
		nis_of[net_count] = lnet_active_nis(lnet, nets[net_count]);
		seen |= nis_of[net_count++];
	}
	for (unsigned int from = 0; from < net_count; from++) {
		for (unsigned int to = 0; to < net_count; to++) {
			struct flow_counters sum = sum_flows(router, nis_of[from], nis_of[to]);

			if ((from != to || sum.messages != 0) && total++ < count)
				flows[total - 1] = (struct o2_router_flow){.from_net = nets[from],
				                                           .to_net = nets[to],
				                                           .messages = sum.messages,
				                                           .bytes = sum.bytes};
		}
	}
	return total;
}
