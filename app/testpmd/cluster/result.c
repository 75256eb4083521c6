/* SPDX-License-Identifier: BSD-3-Clause */
/* Merging the members' replies into a result, and judging it. */
#include "result.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "common/text.h"
#include "host.h"
#include "report/judge.h"
#include "server/server.h"

#define DISTRIBUTION_STEPS 2 /* Points for each halving of the tail. */
#define DISTRIBUTION_POINTS 41
#define MAX_ERRORS 1000 /* Beyond these, the errors of pairs are only in "pairs". */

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
	tally_rates_to_json(&tally, number_at(flow, "seconds"), pair);
	json_array_append_new(outcome->pairs, pair);
	tally_faults(&tally, faults, sizeof(faults));

	const char *problems[] = {faults, error};

	for (size_t i = 0; i < RTE_DIM(problems); i++) {
		if (problems[i][0] == '\0')
			continue;
		json_object_set_new(pair, "error", text_to_json(problems[i]));
		if (json_array_size(outcome->errors) >= MAX_ERRORS)
			continue;
		if (team->obeying == 1 && team->layout.pattern != PATTERN_RAILS)
			append_text(outcome->errors, "%s: %s", target.s, problems[i]);
		else
			append_text(outcome->errors, "%s to %s: %s", source.s, target.s,
			            problems[i]);
	}
}

void
outcome_add(struct outcome *outcome, const struct team *team, uint32_t from, const json_t *targets,
            const json_t *reply)
{
	const json_t *flows = json_object_get(reply, "flows");

	for (size_t i = 0; i < json_array_size(targets); i++)
		add_pair(outcome, team, from, json_integer_value(json_array_get(targets, i)),
		         json_array_get(flows, i));
	histogram_add_json(&outcome->latency, json_object_get(reply, "latency"));
	outcome->queue_depth =
		least_depth(outcome->queue_depth,
	                    (uint8_t)json_integer_value(json_object_get(reply, "queue_depth")));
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

	tally_rates_to_json(&outcome->tally, outcome->seconds, result);
	histogram_describe(&outcome->latency, result);
	json_object_set_new(result, "queue_depth", json_integer(outcome->queue_depth));
	json_object_set(result, "errors", outcome->errors);
	json_object_set_new(result, "counters", node_add_counters(node, json_object()));
	if (node->port_count > 1)
		json_object_set_new(result, "rails", describe_rails(node));
	return result;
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

/* Only known members are copied, and their text is cleaned: the description is a peer's. */
static json_t *
describe_member(const struct team *team, uint32_t index)
{
	static const char *const texts[] = {"host",   "device",  "detail", "firmware",
	                                    "driver", "version", "dpdk",   "kernel"};
	const struct member *member = &team->members[index];
	json_t *host = json_pack("{ss}", "nid", text_nid(member->nid).s), *counters, *value;
	const char *name;

	if (team->cluster && index < team->layout.members)
		json_object_set_new(host, "rank", json_integer(index));
	if (member->name != NULL)
		json_object_set_new(host, "name", text_to_json(member->name));
	if (member->failure != NULL)
		json_object_set(host, "failure", member->failure);
	if (member->host == NULL)
		return host;
	for (size_t i = 0; i < RTE_DIM(texts); i++)
		json_object_set_new(host, texts[i],
		                    text_to_json(string_at(member->host, texts[i])));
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

static json_t *
describe_members(const struct team *team)
{
	json_t *hosts = json_array();

	for (uint32_t index = 0; index < team->count; index++)
		json_array_append_new(hosts, describe_member(team, index));
	return hosts;
}

/* What a reader needs to repeat the run: its time, its command, and the leader's host. */
static json_t *
describe_run(const struct team *team, const struct options *options)
{
	json_t *run = host_describe(team->node, NULL);
	time_t now = time(NULL);
	char date[64];

	strftime(date, sizeof(date), "%F %T %z", localtime_r(&now, &(struct tm){0}));
	json_object_set_new(run, "date", json_string(date));
	json_object_set(run, "command", options->command);
	return run;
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
	if (team->count > 2 || team->obeying > 1 || team->layout.pattern == PATTERN_RAILS) {
		json_object_set(result, "pairs", outcome->pairs);
		json_object_set_new(result, "hosts", describe_members(team));
		judge(result);
	}
	json_object_set_new(result, "run", describe_run(team, options));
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
