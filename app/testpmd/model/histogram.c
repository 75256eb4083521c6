/* SPDX-License-Identifier: BSD-3-Clause */
/* Latencies in nanoseconds, in log-linear buckets that are under 1% wide. */
#include "histogram.h"

#include <math.h>

#include <rte_common.h>

#define SUB_BUCKETS (1U << HISTOGRAM_SUB_BITS)

const struct percentile percentiles[PERCENTILES] = {
	{"p50", 0.5, 2},
	{"p99", 0.99, 100},
	{"p999", 0.999, 1000},
	{"max", 1, 1},
};

static unsigned int
bucket_of(uint64_t value)
{
	if (value < SUB_BUCKETS)
		return value;
	if (value >> HISTOGRAM_TOP_BITS != 0)
		return HISTOGRAM_BUCKETS - 1;

	unsigned int shift = 63 - __builtin_clzll(value) - HISTOGRAM_SUB_BITS;

	return shift * SUB_BUCKETS + (value >> shift);
}

static uint64_t
middle_of(unsigned int bucket)
{
	if (bucket < SUB_BUCKETS)
		return bucket;

	unsigned int shift = bucket / SUB_BUCKETS - 1;

	return ((uint64_t)(bucket - shift * SUB_BUCKETS) << shift) + (1ULL << shift) / 2;
}

void
histogram_record(struct histogram *histogram, uint64_t nanoseconds)
{
	histogram->buckets[bucket_of(nanoseconds)]++;
	histogram->samples++;
	histogram->max = RTE_MAX(histogram->max, nanoseconds);
}

void
histogram_add(struct histogram *sum, const struct histogram *part)
{
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum->buckets[i] += part->buckets[i];
	sum->samples += part->samples;
	sum->max = RTE_MAX(sum->max, part->max);
}

void
histogram_difference(struct histogram *gained, const struct histogram *now,
                     const struct histogram *before)
{
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (now->buckets[i] <= before->buckets[i])
			continue;
		gained->buckets[i] = now->buckets[i] - before->buckets[i];
		gained->samples += gained->buckets[i];
		gained->max = RTE_MIN(middle_of(i), now->max);
	}
}

double
histogram_quantile(const struct histogram *histogram, double fraction)
{
	double rank = fmax(1, ceil(fraction * (double)histogram->samples));
	uint64_t seen = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS && rank < (double)histogram->samples; i++) {
		seen += histogram->buckets[i];
		if ((double)seen >= rank)
			return (double)RTE_MIN(middle_of(i), histogram->max) / 1e3;
	}
	return (double)histogram->max / 1e3;
}

void
histogram_describe(const struct histogram *histogram, json_t *result)
{
	json_t *all = json_object(), *sound = json_object();

	for (size_t i = 0; i < PERCENTILES; i++) {
		double value = histogram_quantile(histogram, percentiles[i].fraction);

		json_object_set_new(all, percentiles[i].key, json_real(value));
		if (histogram->samples >= percentiles[i].least_samples)
			json_object_set_new(sound, percentiles[i].key, json_real(value));
	}
	json_object_set_new(result, "latency_us", all);
	json_object_set_new(result, "latency_samples",
	                    json_integer((json_int_t)histogram->samples));
	json_object_set_new(result, "latency_percentiles", sound);
}

json_t *
histogram_to_json(const struct histogram *histogram)
{
	json_t *array = json_pack("[I]", (json_int_t)histogram->max);

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (histogram->buckets[i] == 0)
			continue;
		json_array_append_new(array, json_integer(i));
		json_array_append_new(array, json_integer((json_int_t)histogram->buckets[i]));
	}
	return array;
}

void
histogram_add_json(struct histogram *sum, const json_t *array)
{
	sum->max = RTE_MAX(sum->max, (uint64_t)json_integer_value(json_array_get(array, 0)));
	for (size_t i = 1; i + 1 < json_array_size(array); i += 2) {
		uint64_t bucket = json_integer_value(json_array_get(array, i));
		uint64_t count = json_integer_value(json_array_get(array, i + 1));

		if (bucket < HISTOGRAM_BUCKETS) {
			sum->buckets[bucket] += count;
			sum->samples += count;
		}
	}
}
