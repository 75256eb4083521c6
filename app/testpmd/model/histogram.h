/* SPDX-License-Identifier: BSD-3-Clause */
/* Latencies in nanoseconds, in log-linear buckets that are under 1% wide. */
#ifndef TESTPMD_HISTOGRAM_H
#define TESTPMD_HISTOGRAM_H

#include <stdint.h>

#include <jansson.h>

#define HISTOGRAM_SUB_BITS 7
#define HISTOGRAM_TOP_BITS 40 /* 18 minutes. Longer times share the last bucket. */
#define HISTOGRAM_BUCKETS ((HISTOGRAM_TOP_BITS - HISTOGRAM_SUB_BITS + 1) << HISTOGRAM_SUB_BITS)

struct histogram {
	uint64_t samples;
	uint64_t max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

#define PERCENTILES 4

/* The percentiles that a result shows. */
extern const struct percentile {
	const char *key;
	double fraction;
	uint32_t least_samples; /* With fewer, no sample would lie beyond it. */
} percentiles[PERCENTILES];

void histogram_record(struct histogram *histogram, uint64_t nanoseconds);

void histogram_add(struct histogram *sum, const struct histogram *part);

/* Fill an empty histogram with what one has gained since an earlier copy of it. */
void histogram_difference(struct histogram *gained, const struct histogram *now,
                          const struct histogram *before);

/* In microseconds, the time that this fraction of the samples did not exceed; 0 without any. */
double histogram_quantile(const struct histogram *histogram, double fraction);

/* Set a result's "latency_us", "latency_samples" and "latency_percentiles". */
void histogram_describe(const struct histogram *histogram, json_t *result);

/* Make the form that travels between nodes: the maximum, then each bucket in use and its count. */
json_t *histogram_to_json(const struct histogram *histogram);

void histogram_add_json(struct histogram *sum, const json_t *array);

#endif /* TESTPMD_HISTOGRAM_H */
