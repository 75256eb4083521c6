/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the hosts, rails and links at fault. With --pattern rails, each NID counts as a host.
 *
 * A slow host is slow with all its partners, so each is rated by the upper quartile of its pairs,
 * which slow partners do not move. It is named only if the rest of the run is steady enough that
 * chance is no explanation. Rates scatter by factors, so the noise is measured on their logarithms.
 */
#include "judge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/process.h"

#define SLOW_SHARE \
	0.75 /* However steady the run, nothing above this share of the median is slow. */
#define FALSE_ALARMS \
	0.01 /* Roughly the share of healthy runs in which chance alone names a fault. */
#define PRIOR_NOISE 0.25 /* A few pairs may agree by luck, so assume this much noise... */
#define PRIOR_PAIRS 2    /* ...with the weight of this many pairs. */
#define FAR_FACTOR 2.5   /* A pair that is further than this from the median adds no more noise. */
#define GROUPS_APART 4.0 /* No pair between two groups of pairs that are this factor apart... */
#define FAST_PAIRS_LEAST 4 /* ...of which the faster has this many, is no chance. */
#define FEW_HOSTS 64       /* Among more, one host's pairs do not move the noise noticeably. */

enum end {
	SENDER,
	RECEIVER,
	ENDS
};

static const struct {
	const char *name, *index, *rate, *share;
} keys[ENDS] = {
	{"send", "from_index", "send_msgs_per_s", "send_share"},
	{"receive", "to_index", "receive_msgs_per_s", "receive_share"},
};

struct pair {
	json_t *json;
	uint32_t host[ENDS];
	double rate;
};

struct host {
	uint32_t pairs[ENDS]; /* Those that ran without fault, with this host at that end. */
	uint32_t seen[ENDS];  /* How many of those the walk in rate_hosts() has passed. */
	double rate[ENDS];
	bool comparable[ENDS]; /* One of its partners there also has another partner. */
	bool partner_works;    /* It failed with a host that worked with another. */
	double share;          /* Of the median host's rate, at its worse end. */
	enum end worse;
	bool slow;
};

struct trial {
	struct pair *pairs; /* Those that ran without fault, slowest first. */
	size_t count;
	struct host *hosts;
	size_t host_count;
};

static int
by_rate(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return (a->rate > b->rate) - (a->rate < b->rate);
}

static bool
read_pair(const struct trial *trial, json_t *json, struct pair *pair)
{
	*pair = (struct pair){.json = json, .rate = number_at(json, "msgs_per_s")};
	json_object_del(json, "share");
	for (enum end end = 0; end < ENDS; end++) {
		if ((uint64_t)integer_at(json, keys[end].index) >= trial->host_count)
			return false;
		pair->host[end] = integer_at(json, keys[end].index);
	}
	return true;
}

static bool
works(const struct host *host)
{
	return host->pairs[SENDER] + host->pairs[RECEIVER] > 0;
}

static void
read_pairs(struct trial *trial, const json_t *pairs)
{
	struct pair pair;
	json_t *json;
	size_t i;

	json_array_foreach(pairs, i, json) {
		if (!read_pair(trial, json, &pair) || json_object_get(json, "error") != NULL ||
		    pair.rate <= 0)
			continue;
		trial->pairs[trial->count++] = pair;
		for (enum end end = 0; end < ENDS; end++)
			trial->hosts[pair.host[end]].pairs[end]++;
	}
	qsort(trial->pairs, trial->count, sizeof(pair), by_rate);
	json_array_foreach(pairs, i, json) {
		if (json_object_get(json, "error") == NULL || !read_pair(trial, json, &pair))
			continue;
		for (enum end end = 0; end < ENDS; end++)
			trial->hosts[pair.host[end]].partner_works |=
				works(&trial->hosts[pair.host[!end]]);
	}
}

/* Give each host its rate at one end, and that rate's share of the median host's. */
static void
rate_hosts(struct trial *trial, enum end end, json_t *hosts)
{
	double *rates = allocate(trial->host_count, sizeof(*rates));
	size_t rated = 0;

	/* The pairs are sorted, so the hosts' rates come out sorted too. */
	for (const struct pair *pair = trial->pairs; pair < trial->pairs + trial->count; pair++) {
		struct host *host = &trial->hosts[pair->host[end]];

		host->comparable[end] |= trial->hosts[pair->host[!end]].pairs[!end] > 1;
		if (host->seen[end]++ == host->pairs[end] * 3 / 4)
			host->rate[end] = rates[rated++] = pair->rate;
	}
	for (size_t i = 0; i < trial->host_count; i++) {
		struct host *host = &trial->hosts[i];
		json_t *json = json_array_get(hosts, i);

		if (host->pairs[end] > 0)
			json_object_set_new(json, keys[end].rate, json_real(host->rate[end]));
		if (!host->comparable[end])
			continue;

		double share = host->rate[end] / rates[rated / 2];

		json_object_set_new(json, keys[end].share, json_real(share));
		if (share < host->share) {
			host->share = share;
			host->worse = end;
		}
	}
	free(rates);
}

/* Whether neither host of a pair is slow, or has a share at or below that one. */
static bool
clear_of(const struct trial *trial, const struct pair *pair, double share)
{
	const struct host *a = &trial->hosts[pair->host[SENDER]],
			  *b = &trial->hosts[pair->host[RECEIVER]];

	return !a->slow && !b->slow && fmin(a->share, b->share) > share;
}

struct noise {
	double median; /* The rate of the typical pair. */
	double sigma;  /* The standard deviation of the logarithms of the rates. */
};

/* Measure the pairs that are clear_of() the share. With has_suspect, the slowest is left out. */
static struct noise
measure_noise(const struct trial *trial, double share, bool has_suspect)
{
	double *rates = allocate(trial->count, sizeof(*rates));
	double squares = PRIOR_PAIRS * PRIOR_NOISE * PRIOR_NOISE;
	size_t count = 0;

	for (const struct pair *pair = trial->pairs; pair < trial->pairs + trial->count; pair++)
		if (clear_of(trial, pair, share))
			rates[count++] = pair->rate;

	double median = rates[count / 2];

	for (size_t i = has_suspect; i < count; i++)
		squares += pow(fmin(fabs(log(rates[i] / median)), log(FAR_FACTOR)), 2);
	free(rates);
	return (struct noise){
		median, sqrt(squares / (PRIOR_PAIRS + fmax((double)count - 1 - has_suspect, 0)))};
}

/* The share below which one of so many rates is slow. The more there are, the lower one falls by
 * chance. */
static double
slow_below(double sigma, size_t rates)
{
	return fmin(SLOW_SHARE,
	            exp(-sigma * sqrt(2 * log((double)RTE_MAX(rates, (size_t)1) / FALSE_ALARMS))));
}

static void
find_slow_hosts(struct trial *trial)
{
	double sigma = measure_noise(trial, 0, false).sigma;
	bool *slow = allocate(trial->host_count, sizeof(*slow));

	for (size_t i = 0; i < trial->host_count; i++) {
		double share = trial->hosts[i].share;

		if (share >= SLOW_SHARE)
			continue;
		/* The suspect's own pairs, and those of hosts that are about as slow, are not
		 * noise. */
		if (trial->host_count <= FEW_HOSTS)
			sigma = measure_noise(trial, 1.25 * share, false).sigma;
		slow[i] = share < slow_below(sigma, ENDS * trial->host_count);
	}
	for (size_t i = 0; i < trial->host_count; i++)
		trial->hosts[i].slow = slow[i];
	free(slow);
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

static void
name_hosts(const struct trial *trial, json_t *result)
{
	json_t *outliers = json_array(), *failed = json_array(), *rails = json_array(), *json;
	size_t i;

	json_array_foreach(json_object_get(result, "hosts"), i, json) {
		const struct host *host = &trial->hosts[i];

		json_object_del(json, "slow_to");
		json_object_del(json, "share");
		if (host->slow) {
			json_object_set_new(json, "slow_to", json_string(keys[host->worse].name));
			json_object_set_new(json, "share", json_real(host->share));
			insert_by_share(outliers, json);
		}
		if (!works(host) && host->partner_works && json_object_get(json, "failure") == NULL)
			json_object_set_new(json, "failure", json_string("all its traffic failed"));
		if (json_object_get(json, "failure") != NULL)
			json_array_append(failed, json);
		if (host->slow || json_object_get(json, "failure") != NULL)
			json_array_append(rails, json_object_get(json, "nid"));
	}
	json_object_set_new(result, "outliers", outliers);
	json_object_set_new(result, "failed_nodes", failed);
	if (strcmp(string_at(result, "pattern"), "rails") == 0)
		json_object_set(result, "bad_rails", rails);
	json_decref(rails);
}

/* A slow pair of healthy hosts points to what lies between them. */
static void
name_pairs(const struct trial *trial, json_t *result)
{
	struct noise noise = measure_noise(trial, 0, true);
	double limit = slow_below(noise.sigma, trial->count);
	json_t *slow = json_array();

	for (const struct pair *pair = trial->pairs;
	     pair < trial->pairs + trial->count && pair->rate < limit * noise.median; pair++) {
		if (!clear_of(trial, pair, 0))
			continue;
		json_object_set_new(pair->json, "share", json_real(pair->rate / noise.median));
		json_array_append(slow, pair->json);
	}
	json_object_set_new(result, "slow_pairs", slow);
	json_object_set_new(result, "noise",
	                    json_pack("{sf sf sf}", "factor", exp(noise.sigma), "slow_host_share",
	                              slow_below(noise.sigma, ENDS * trial->host_count),
	                              "slow_pair_share", limit));
}

/*
 * When half of the pairs or more are slow, as between two racks, the median is slow too and nothing
 * stands out from it. The rates then fall into two groups, with a wide gap between them.
 */
static void
name_slow_majority(const struct trial *trial, json_t *result)
{
	const struct pair *pairs = trial->pairs;
	double widest = GROUPS_APART;
	size_t slow = 0;

	json_object_del(result, "slow_majority");
	for (size_t i = trial->count / 2 + 1; i + FAST_PAIRS_LEAST <= trial->count; i++) {
		if (pairs[i].rate / pairs[i - 1].rate > widest) {
			widest = pairs[i].rate / pairs[i - 1].rate;
			slow = i;
		}
	}
	if (slow == 0 || json_array_size(json_object_get(result, "outliers")) != 0)
		return;
	json_object_set_new(result, "slow_majority",
	                    json_pack("{sI sI sf sf}", "slow_pairs", (json_int_t)slow, "pairs",
	                              (json_int_t)trial->count, "slow_msgs_per_s",
	                              pairs[slow / 2].rate, "fast_msgs_per_s",
	                              pairs[(slow + trial->count) / 2].rate));
}

void
judge(json_t *result)
{
	json_t *hosts = json_object_get(result, "hosts"), *pairs = json_object_get(result, "pairs");
	struct trial trial = {
		.pairs = allocate(json_array_size(pairs), sizeof(struct pair)),
		.hosts = allocate(json_array_size(hosts), sizeof(struct host)),
		.host_count = json_array_size(hosts),
	};

	for (size_t i = 0; i < trial.host_count; i++)
		trial.hosts[i].share = INFINITY;
	read_pairs(&trial, pairs);
	for (enum end end = 0; end < ENDS; end++)
		rate_hosts(&trial, end, hosts);
	find_slow_hosts(&trial);
	name_hosts(&trial, result);
	name_pairs(&trial, result);
	name_slow_majority(&trial, result);
	free(trial.pairs);
	free(trial.hosts);
}
