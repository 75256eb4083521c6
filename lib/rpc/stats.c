/* SPDX-License-Identifier: BSD-3-Clause */
/* A service's counters and latencies, summed over the queues. Any thread may read them. */
#include "internal.h"

int
o2_rpc_stats(const struct o2_rpc *rpc, unsigned int service, struct o2_rpc_stats *stats)
{
	struct rpc_latency calls = {0}, handlers = {0};

	RTE_BUILD_BUG_ON(offsetof(struct o2_rpc_stats, call_latency) !=
	                 sizeof(struct rpc_counters));
	if (service >= O2_RPC_SERVICES)
		return -EINVAL;
	memset(stats, 0, sizeof(*stats));
	for (unsigned int i = 0; i < rpc->queue_count; i++) {
		const struct rpc_figures *figures = &rpc->queues[i].figures[service];

		lnet_sum_counters(stats, &figures->count, sizeof(figures->count));
		latency_merge(&calls, &figures->call_latency);
		latency_merge(&handlers, &figures->handler_latency);
	}
	stats->call_latency = latency_summary(&calls);
	stats->handler_latency = latency_summary(&handlers);
	return 0;
}
