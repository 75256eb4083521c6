/* SPDX-License-Identifier: BSD-3-Clause */
/* Merging the members' replies into a result, and judging it. */
#include "result.h"

#include <math.h>
#include <stdlib.h>

#include "common/text.h"
#include "outliers.h"
#include "server/server.h"

#define DISTRIBUTION_STEPS 2 /* Points for each halving of the tail. */
#define DISTRIBUTION_POINTS 41

struct outcome *
outcome_create(void)
{
	struct outcome *outcome = allocate(1, sizeof(*outcome));

	outcome->pairs = json_array();
	outcome->errors = json_array();
	return outcome;
}

void
outcome_free(struct outcome *outcome)
{
	json_decref(outcome->pairs);
	json_decref(outcome->errors);
	free(outcome);
}

static void
set_counts(json_t *object, const struct tally *tally, double seconds)
{
	double per_second = seconds > 1e-9 ? 1 / seconds : 0;

	tally_to_json(tally, object);
	json_object_set_new(object, "seconds", json_real(seconds));
	json_object_set_new(object, "msgs_per_s",
	                    json_real((double)tally->n[DELIVERED] * per_second));
	json_object_set_new(object, "bytes_per_s", json_real((double)tally->n[BYTES] * per_second));
}

static void
add_pair(struct outcome *outcome, const struct team *team, uint32_t from, uint32_t to,
         const json_t *flow)
{
	struct text source = text_nid(team->members[from].nid),
		    target = text_nid(team->members[to].nid);
	json_t *pair = json_pack("{ss ss si si sf sf}", "from", source.s, "to", target.s,
	                         "from_index", from, "to_index", to, "p50_us",
	                         number_at(flow, "p50_us"), "p99_us", number_at(flow, "p99_us"));
	const char *error = string_at(flow, "error");
	struct tally tally = {0};
	char faults[256];

	tally_add_json(&tally, flow);
	tally_add(&outcome->tally, &tally);
	set_counts(pair, &tally, number_at(flow, "seconds"));
	json_array_append_new(outcome->pairs, pair);
	tally_faults(&tally, faults, sizeof(faults));

	const char *problems[] = {faults, error};

	for (size_t i = 0; i < RTE_DIM(problems); i++) {
		if (problems[i][0] == '\0')
			continue;
		json_object_set_new(pair, "error", text_to_json(problems[i]));
		if (team->obeying == 1)
			append_text(outcome->errors, "%s: %s", target.s, problems[i]);
		else
			append_text(outcome->errors, "%s to %s: %s", source.s, target.s,
			            problems[i]);
	}
}

void
outcome_add(struct outcome *outcome, const struct team *team, uint32_t from, const json_t *targets)
{
	const json_t *reply = team->members[from].reply, *flows = json_object_get(reply, "flows");

	for (size_t i = 0; i < json_array_size(targets); i++)
		add_pair(outcome, team, from, json_integer_value(json_array_get(targets, i)),
		         json_array_get(flows, i));
	histogram_add_json(&outcome->latency, json_object_get(reply, "latency"));
	outcome->queue_depth =
		least_depth(outcome->queue_depth,
	                    (uint8_t)json_integer_value(json_object_get(reply, "queue_depth")));
}

static json_t *
describe_latency(const struct histogram *latency)
{
	return json_pack("{sf sf sf sf}", "p50", histogram_quantile(latency, 0.5), "p99",
	                 histogram_quantile(latency, 0.99), "p999",
	                 histogram_quantile(latency, 0.999), "max", histogram_quantile(latency, 1));
}

/* Pairs of a fraction and its latency, as far into the tail as there are samples. */
static json_t *
describe_distribution(const struct histogram *latency)
{
	json_t *points = json_array();

	for (int i = 0; i < DISTRIBUTION_POINTS; i++) {
		double tail = exp2(-(double)i / DISTRIBUTION_STEPS);

		if (tail * (double)latency->samples < 1)
			break;
		json_array_append_new(
			points, json_pack("[ff]", 1 - tail, histogram_quantile(latency, 1 - tail)));
	}
	return points;
}

static json_t *
describe_rails(const struct node *node)
{
	struct o2_ni_info nis[O2_MAX_NIS];
	unsigned int count = o2_lnet_ni_list(node->lnet, nis, RTE_DIM(nis));
	json_t *rails = json_array();

	for (const struct o2_ni_info *ni = nis; ni < nis + count; ni++)
		json_array_append_new(
			rails,
			json_pack("{ss ss si sI sI sI sI}", "nid", text_nid(ni->nid).s, "state",
		                  o2_ni_state_name(ni->state), "health", ni->health, "tx_messages",
		                  (json_int_t)ni->tx_messages, "tx_bytes", (json_int_t)ni->tx_bytes,
		                  "rx_messages", (json_int_t)ni->rx_messages, "rx_bytes",
		                  (json_int_t)ni->rx_bytes));
	return rails;
}

static json_t *
describe(const struct outcome *outcome, const struct node *node, const char *op, uint32_t size)
{
	json_t *result =
		json_pack("{ss ss ss ss si}", "event", "result", "nid", text_nid(node->info->nid).s,
	                  "driver", node->info->driver, "op", op, "size", size);

	set_counts(result, &outcome->tally, outcome->seconds);
	json_object_set_new(result, "latency_us", describe_latency(&outcome->latency));
	json_object_set_new(result, "latency_samples",
	                    json_integer((json_int_t)outcome->latency.samples));
	json_object_set_new(result, "queue_depth", json_integer(outcome->queue_depth));
	json_object_set(result, "errors", outcome->errors);
	json_object_set_new(result, "counters", node_add_counters(node, json_object()));
	if (node->port_count > 1)
		json_object_set_new(result, "rails", describe_rails(node));
	return result;
}

static void
check_thresholds(const json_t *result, const struct options *options, json_t *errors)
{
	double rate = number_at(result, "msgs_per_s");
	double p99 = number_at(json_object_get(result, "latency_us"), "p99");
	struct text size = text_size(number_at(result, "size"));

	/* The margin forgives the rounding of times to ticks, and exceeds that of the digits shown.
	 */
	if (rate < options->min_rate * (1 - 1e-6))
		append_text(errors, "%s: %.9g messages a second is below --min-rate %.10g", size.s,
		            rate, options->min_rate);
	if (options->max_p99 != 0 && p99 > options->max_p99)
		append_text(errors, "%s: p99 of %.10g us is above --max-p99 %.10g", size.s, p99,
		            options->max_p99);
}

static const char *
latency_kind(const struct spec *spec)
{
	if (spec->op == OP_CHURN || spec->op == OP_DIAL_RACE)
		return "time to connect";
	if (spec->rate != 0)
		return spec_halves_latency(spec) ? "half round trip from when due"
		                                 : "round trip from when due";
	if (spec->latency)
		return spec_halves_latency(spec) ? "half round trip" : "whole round trip";
	return "round trip under load";
}

json_t *
result_of_run(struct outcome *outcome, const struct team *team, const struct spec *spec,
              const struct options *options)
{
	json_t *result = describe(outcome, team->node, choice_name(OP_NAMES, spec->op).s,
	                          mix_mean(&spec->mix));

	json_object_set_new(result, "pattern",
	                    json_string(choice_name(PATTERN_NAMES, team->layout.pattern).s));
	json_object_set_new(result, "latency_kind", json_string(latency_kind(spec)));
	json_object_set_new(result, "latency_distribution",
	                    describe_distribution(&outcome->latency));
	if (spec->mix.count > 1) {
		json_t *whole = spec_to_json(spec);

		json_object_set(result, "mix", json_object_get(whole, "mix"));
		json_decref(whole);
	}
	if (team->count > 2 || team->obeying > 1) {
		json_object_set(result, "pairs", outcome->pairs);
		outliers_find(result, team);
	}
	if (json_array_size(outcome->errors) == 0)
		check_thresholds(result, options, outcome->errors);
	return result;
}

/* The name of the one operation that was served, or "mixed". Release 0.1 said "put" for none. */
static struct text
served_op(const struct served *served)
{
	if ((served->ops & (served->ops - 1)) != 0)
		return (struct text){"mixed"};
	return choice_name(OP_NAMES, served->ops != 0 ? __builtin_ctz(served->ops) : OP_PUT);
}

json_t *
result_of_serving(struct node *nodes, uint32_t count)
{
	struct outcome *outcome = outcome_create();
	struct served served = {0};
	struct o2_peer_info peer;
	char faults[256];

	for (struct node *node = nodes; node < nodes + count; node++) {
		servers_add(node, &served);
		/* A selftest client opens no stream. */
		for (uint32_t cursor = 0; o2_peer_list(node->port, &cursor, &peer, 1) == 1;)
			served.queue_depth = least_depth(served.queue_depth, peer.queue_depth);
	}
	outcome->tally = served.tally;
	outcome->seconds = ticks_to_seconds(served.last - served.first);
	outcome->queue_depth = served.queue_depth;
	tally_faults(&served.tally, faults, sizeof(faults));
	if (faults[0] != '\0')
		append_text(outcome->errors, "among the messages received: %s", faults);

	uint32_t mean = served.tally.n[BYTES] / RTE_MAX(served.tally.n[DELIVERED], UINT64_C(1));
	json_t *result = describe(outcome, nodes, served_op(&served).s, mean);

	if (served.least_size != served.most_size)
		json_object_set_new(result, "size_is_mean", json_true());
	for (uint32_t i = 1; i < count; i++)
		node_add_counters(&nodes[i], json_object_get(result, "counters"));
	json_object_set_new(result, "pattern", json_string("serve"));
	outcome_free(outcome);
	return result;
}
