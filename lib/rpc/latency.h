/* SPDX-License-Identifier: BSD-3-Clause */
/* A histogram of sampled latencies. One thread adds to it, and any thread may read it. */
#ifndef O2_RPC_LATENCY_H
#define O2_RPC_LATENCY_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_rpc.h"

#define LATENCY_BUCKETS 144 /* four to each power of two, from 64 ns to over half an hour */

struct rpc_latency {
	int32_t skip; /* calls to pass over before the next sample */
	uint64_t samples, sum, max;
	uint64_t buckets[LATENCY_BUCKETS];
};

/* Whether this call should be measured. */
static inline bool
latency_wants_sample(struct rpc_latency *latency)
{
	return --latency->skip < 0;
}

void latency_add(struct rpc_latency *latency, uint64_t nanoseconds);
/* Add one histogram, whose owner may be running, to another. */
void latency_merge(struct rpc_latency *sum, const struct rpc_latency *part);
struct o2_rpc_latency latency_summary(const struct rpc_latency *latency);

#endif /* O2_RPC_LATENCY_H */
