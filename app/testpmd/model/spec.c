/* SPDX-License-Identifier: BSD-3-Clause */
/* Size mixes, and a spec's form on the wire. */
#include "spec.h"

#include <rte_common.h>

#include <o2_tx.h>

static uint32_t
total_weight(const struct mix *mix)
{
	uint32_t total = 0;

	for (uint32_t i = 0; i < mix->count; i++)
		total += mix->weights[i];
	return RTE_MAX(total, 1U);
}

uint32_t
mix_largest(const struct mix *mix)
{
	uint32_t largest = 0;

	for (uint32_t i = 0; i < mix->count; i++)
		largest = RTE_MAX(largest, mix->sizes[i]);
	return largest;
}

uint32_t
mix_mean(const struct mix *mix)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < mix->count; i++)
		bytes += (uint64_t)mix->sizes[i] * mix->weights[i];
	return bytes / total_weight(mix);
}

uint32_t
mix_draw(const struct mix *mix, uint32_t number)
{
	/* Steps of the golden ratio spread evenly, so even a short run has the right shares. */
	uint32_t point = (uint64_t)(number * 0x9e3779b9U) * total_weight(mix) >> 32;
	uint32_t i = 0;

	while (point >= mix->weights[i])
		point -= mix->weights[i++];
	return mix->sizes[i];
}

#define RELEASED_FORMAT "si so sI sf sf sf sI sI sb sb sb sb" /* The members of release 0.1. */

json_t *
spec_to_json(const struct spec *spec)
{
	json_t *mix = json_array();

	for (uint32_t i = 0; i < spec->mix.count; i++)
		json_array_append_new(mix,
		                      json_pack("[ii]", spec->mix.sizes[i], spec->mix.weights[i]));
	return json_pack("{" RELEASED_FORMAT " sb sb sb sI sI}", "op", spec->op, "mix", mix,
	                 "count", (json_int_t)spec->count, "duration", spec->duration, "rate",
	                 spec->rate, "wait", spec->wait, "window", (json_int_t)spec->window,
	                 "burst", (json_int_t)spec->burst, "latency", spec->latency, "echo",
	                 spec->echo, "verify", spec->verify, "ring", spec->ring, "in_place",
	                 spec->in_place, "portals", spec->portals, "interleave", spec->interleave,
	                 "working_set", (json_int_t)spec->working_set, "source",
	                 (json_int_t)spec->source);
}

static bool
within(double value, double least, double most)
{
	return value >= least && value <= most;
}

static bool
mix_from_json(struct mix *mix, const json_t *array, uint32_t largest)
{
	if (!within((double)json_array_size(array), 1, MAX_MIX))
		return false;
	mix->count = json_array_size(array);
	for (uint32_t i = 0; i < mix->count; i++) {
		int size, weight;

		if (json_unpack(json_array_get(array, i), "[ii]", &size, &weight) != 0 ||
		    !within(size, 0, largest) || !within(weight, 1, MAX_WEIGHT))
			return false;
		mix->sizes[i] = size;
		mix->weights[i] = weight;
	}
	return true;
}

bool
spec_from_json(struct spec *spec, json_t *object)
{
	int op, latency, echo, verify, ring;
	json_int_t count, window, burst;
	json_t *mix;

	if (json_unpack(object, "{" RELEASED_FORMAT "}", "op", &op, "mix", &mix, "count", &count,
	                "duration", &spec->duration, "rate", &spec->rate, "wait", &spec->wait,
	                "window", &window, "burst", &burst, "latency", &latency, "echo", &echo,
	                "verify", &verify, "ring", &ring) != 0)
		return false;
	spec->op = op;
	spec->count = count;
	spec->window = window;
	spec->burst = burst;
	spec->latency = latency;
	spec->echo = echo;
	spec->verify = verify;
	spec->ring = ring;
	spec->in_place = json_is_true(json_object_get(object, "in_place"));
	spec->portals = json_is_true(json_object_get(object, "portals"));
	spec->interleave = json_is_true(json_object_get(object, "interleave"));
	spec->working_set = json_integer_value(json_object_get(object, "working_set"));
	spec->source = json_integer_value(json_object_get(object, "source"));
	return spec->working_set <= MAX_WORKING_SET && spec->op < OPS && count >= 0 &&
	       spec->window <= MAX_WINDOW && burst >= 0 && burst <= MAX_BURST &&
	       within(spec->duration, 0, MAX_SECONDS) && within(spec->wait, 0, MAX_SECONDS) &&
	       (spec->rate == 0 || within(spec->rate, MIN_RATE, MAX_RATE)) &&
	       mix_from_json(&spec->mix, mix, op_is_bulk_call(spec->op) ? MAX_BULK : O2_MTU);
}
