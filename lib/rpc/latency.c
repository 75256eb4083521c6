/* SPDX-License-Identifier: BSD-3-Clause */
/* Sampling latencies, and reading percentiles from the samples. */
#include "latency.h"

#include <rte_common.h>

/* The first calls are all measured, so that light traffic has figures too. */
#define UNSAMPLED_CALLS 1024
/* Then one in this many is. A prime does not fall into step with the size of a burst. */
#define SAMPLE_PERIOD 61
#define UNIT_BITS 4 /* the narrowest buckets are 16 ns wide */

#define STORE(counter, value) __atomic_store_n(&(counter), value, __ATOMIC_RELAXED)
#define LOAD(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

static unsigned int
bucket_of(uint64_t nanoseconds)
{
	uint64_t units = nanoseconds >> UNIT_BITS;
	unsigned int shift = units < 8 ? 0 : 61 - __builtin_clzll(units);

	return RTE_MIN((uint64_t)4 * shift + (units >> shift), (uint64_t)LATENCY_BUCKETS - 1);
}

static uint64_t
middle_of(unsigned int bucket)
{
	unsigned int shift = bucket < 8 ? 0 : bucket / 4 - 1;

	return (uint64_t)(2 * (bucket - 4 * shift) + 1) << (shift + UNIT_BITS - 1);
}

void
latency_add(struct rpc_latency *latency, uint64_t nanoseconds)
{
	unsigned int bucket = bucket_of(nanoseconds);

	STORE(latency->buckets[bucket], latency->buckets[bucket] + 1);
	STORE(latency->samples, latency->samples + 1);
	STORE(latency->sum, latency->sum + nanoseconds);
	if (nanoseconds > latency->max)
		STORE(latency->max, nanoseconds);
	latency->skip = latency->samples < UNSAMPLED_CALLS ? 0 : SAMPLE_PERIOD - 1;
}

void
latency_merge(struct rpc_latency *sum, const struct rpc_latency *part)
{
	uint64_t max = LOAD(part->max);

	for (unsigned int i = 0; i < LATENCY_BUCKETS; i++) {
		uint64_t count = LOAD(part->buckets[i]);

		sum->buckets[i] += count;
		sum->samples += count;
	}
	sum->sum += LOAD(part->sum);
	sum->max = RTE_MAX(sum->max, max);
}

static uint64_t
percentile(const struct rpc_latency *latency, uint64_t per_mille)
{
	uint64_t rank = (latency->samples * per_mille + 999) / 1000, seen = latency->buckets[0];
	unsigned int bucket = 0;

	while (seen < rank)
		seen += latency->buckets[++bucket];
	return RTE_MIN(middle_of(bucket), latency->max);
}

struct o2_rpc_latency
latency_summary(const struct rpc_latency *latency)
{
	if (latency->samples == 0)
		return (struct o2_rpc_latency){0};
	return (struct o2_rpc_latency){
		.samples = latency->samples,
		.mean = latency->sum / latency->samples,
		.p50 = percentile(latency, 500),
		.p99 = percentile(latency, 990),
		.p999 = percentile(latency, 999),
		.max = latency->max,
	};
}
