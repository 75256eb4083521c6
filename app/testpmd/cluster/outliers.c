/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the slow hosts and links of a run among many nodes. A slow host is slow with all its
 * partners, so each is judged by the upper quartile of its pairs, which slow partners do not move.
 */
#include "outliers.h"

#include <stdlib.h>

#include "common/text.h"

#define SLOW_SHARE 0.75 /* Of the median. A link at half its width or speed falls well below. */
#define LEAST_HOSTS 3   /* Of two, either could be the odd one. */

struct direction {
	const char *name;
	const char *end; /* The member of a pair that names the host. */
	const char *rate;
	const char *share;
};

static const struct direction directions[] = {
	{"send", "from_index", "send_msgs_per_s", "send_share"},
	{"receive", "to_index", "receive_msgs_per_s", "receive_share"},
};

struct sample {
	uint32_t host;
	double rate;
};

static int
compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	if (a->host != b->host)
		return a->host < b->host ? -1 : 1;
	return (a->rate > b->rate) - (a->rate < b->rate);
}

/* The rates of the pairs that ran without fault, sorted; by host first, if an end is named. */
static size_t
sorted_rates(const json_t *pairs, const char *end, struct sample *samples)
{
	size_t count = 0, i;
	json_t *pair;

	json_array_foreach(pairs, i, pair)
		if (json_object_get(pair, "error") == NULL && number_at(pair, "sent") > 0)
			samples[count++] = (struct sample){end != NULL ? number_at(pair, end) : 0,
			                                   number_at(pair, "msgs_per_s")};
	qsort(samples, count, sizeof(*samples), compare_samples);
	return count;
}

/* Give each host its rate in one direction, and that rate's share of the median host's. */
static void
rate_hosts(json_t *hosts, const json_t *pairs, const struct direction *direction)
{
	struct sample *samples = allocate(json_array_size(pairs), sizeof(*samples));
	size_t count = sorted_rates(pairs, direction->end, samples), rated = 0, i;
	json_t *host;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && samples[end].host == samples[first].host)
			end++;

		struct sample quartile = samples[first + (end - first) * 3 / 4];

		json_object_set_new(json_array_get(hosts, quartile.host), direction->rate,
		                    json_real(quartile.rate));
		samples[rated++] = (struct sample){0, quartile.rate};
	}
	qsort(samples, rated, sizeof(*samples), compare_samples);

	double typical = rated >= LEAST_HOSTS ? samples[rated / 2].rate : 0;

	json_array_foreach(hosts, i, host)
		if (typical > 0 && json_object_get(host, direction->rate) != NULL)
			json_object_set_new(host, direction->share,
			                    json_real(number_at(host, direction->rate) / typical));
	free(samples);
}

/* Only known members are copied, and their text is cleaned: the description is a peer's. */
static json_t *
describe_member(const struct team *team, uint32_t index)
{
	const struct member *member = &team->members[index];
	json_t *host = json_pack("{ss}", "nid", text_nid(member->nid).s), *counters, *value;
	const char *name;

	if (team->cluster && index < team->layout.members)
		json_object_set_new(host, "rank", json_integer(index));
	if (member->failure != NULL)
		json_object_set(host, "failure", member->failure);
	if (member->host == NULL)
		return host;
	json_object_set_new(host, "host", text_to_json(string_at(member->host, "host")));
	json_object_set_new(host, "device", text_to_json(string_at(member->host, "device")));
	json_object_set_new(
		host, "link_mbps",
		json_integer(json_integer_value(json_object_get(member->host, "link_mbps"))));
	counters = json_object();
	json_object_foreach(json_object_get(member->host, "error_counters"), name, value) {
		json_t *clean = text_to_json(name);

		json_object_set_new(counters, json_string_value(clean),
		                    json_integer(json_integer_value(value)));
		json_decref(clean);
	}
	json_object_set_new(host, "error_counters", counters);
	return host;
}

/* Mark the host with its worse direction, if that is slow. */
static bool
mark_if_slow(json_t *host)
{
	double worst = SLOW_SHARE;

	for (size_t d = 0; d < RTE_DIM(directions); d++) {
		const json_t *share = json_object_get(host, directions[d].share);

		if (share != NULL && json_real_value(share) < worst) {
			worst = json_real_value(share);
			json_object_set_new(host, "slow_to", json_string(directions[d].name));
			json_object_set_new(host, "share", json_real(worst));
		}
	}
	return worst < SLOW_SHARE;
}

static void
insert_by_share(json_t *array, json_t *object)
{
	size_t place = json_array_size(array);

	while (place > 0 &&
	       number_at(json_array_get(array, place - 1), "share") > number_at(object, "share"))
		place--;
	json_array_insert(array, place, object);
}

/* A slow pair of healthy hosts points to what lies between them. */
static json_t *
find_slow_pairs(const json_t *hosts, const json_t *pairs)
{
	struct sample *samples = allocate(json_array_size(pairs), sizeof(*samples));
	size_t count = sorted_rates(pairs, NULL, samples), i;
	double typical = count >= LEAST_HOSTS ? samples[count / 2].rate : 0;
	json_t *slow = json_array(), *pair;

	json_array_foreach(pairs, i, pair) {
		bool explained =
			json_object_get(pair, "error") != NULL || number_at(pair, "sent") == 0;

		for (size_t d = 0; d < RTE_DIM(directions); d++)
			explained |=
				json_object_get(
					json_array_get(hosts, number_at(pair, directions[d].end)),
					"slow_to") != NULL;
		if (explained || number_at(pair, "msgs_per_s") >= SLOW_SHARE * typical)
			continue;
		json_object_set_new(pair, "share",
		                    json_real(number_at(pair, "msgs_per_s") / typical));
		insert_by_share(slow, pair);
	}
	free(samples);
	return slow;
}

void
outliers_find(json_t *result, const struct team *team)
{
	json_t *hosts = json_array(), *outliers = json_array(), *failed = json_array(), *host;
	const json_t *pairs = json_object_get(result, "pairs");
	size_t i;

	for (uint32_t index = 0; index < team->count; index++)
		json_array_append_new(hosts, describe_member(team, index));
	for (size_t d = 0; d < RTE_DIM(directions); d++)
		rate_hosts(hosts, pairs, &directions[d]);
	json_array_foreach(hosts, i, host) {
		if (mark_if_slow(host))
			insert_by_share(outliers, host);
		if (json_object_get(host, "failure") != NULL)
			json_array_append(failed, host);
	}
	json_object_set_new(result, "slow_pairs", find_slow_pairs(hosts, pairs));
	json_object_set_new(result, "hosts", hosts);
	json_object_set_new(result, "outliers", outliers);
	json_object_set_new(result, "failed_nodes", failed);
}
