/* SPDX-License-Identifier: BSD-3-Clause */
/* Leading a run: each size in turn, through the rounds of the pattern. */
#include "run.h"

#include <math.h>
#include <stdlib.h>

#include "common/text.h"
#include "host.h"
#include "result.h"

/* Members are asked how they are doing often at first, for short rounds, and then seldom. */
#define FIRST_POLL_SECONDS 0.0005
#define LAST_POLL_SECONDS 0.1

struct run {
	struct leader *leader;
	struct team team;
	char label[128];             /* For the progress line. */
	struct intervals *intervals; /* Set while a round that counts is running. */
};

void
leader_init(struct leader *leader, struct mail *mail, const struct options *options,
            struct output *output)
{
	*leader = (struct leader){.agent = {.job.node = mail->node, .mail = mail},
	                          .options = options,
	                          .output = output};
	pthread_mutex_init(&leader->lock, NULL);
}

struct tally
leader_tally(struct leader *leader)
{
	pthread_mutex_lock(&leader->lock);

	struct tally tally = leader->sent;

	pthread_mutex_unlock(&leader->lock);
	return tally;
}

static bool
stopping(const struct run *run)
{
	return run->leader->stop || interrupted();
}

/* Add up the latest replies. Returns the state of the member that is furthest behind. */
static enum flow_state
survey(struct run *run, struct tally *tally)
{
	double state = FLOW_DONE;

	for (uint32_t i = 0; i < run->team.obeying; i++) {
		const json_t *reply = run->team.members[i].reply;

		if (reply != NULL) {
			tally_add_json(tally, reply);
			state = RTE_MIN(state, RTE_MAX(number_at(reply, "state"), 0.0));
		}
	}
	return (enum flow_state)state;
}

/* Ask each member for its counts and latencies so far, and print the row for this interval. */
static void
end_interval(struct run *run)
{
	struct histogram *latency = allocate(1, sizeof(*latency));
	struct team *team = &run->team;
	struct tally tally = {0};

	for (uint32_t i = 0; i < team->obeying; i++)
		team->members[i].order = json_pack("{ss sb}", "do", "status", "latency", true);
	team_exchange(team);
	survey(run, &tally);
	for (uint32_t i = 0; i < team->obeying; i++)
		histogram_add_json(latency, json_object_get(team->members[i].reply, "latency"));
	output_interval(run->leader->output, run->intervals, &tally, latency);
	free(latency);
}

static void
await_state(struct run *run, enum flow_state wanted, double expected_seconds)
{
	const struct tally before = leader_tally(run->leader);
	uint64_t expected = ticks_after(expected_seconds);
	double pause = FIRST_POLL_SECONDS;

	for (;;) {
		struct tally tally = before;
		enum flow_state state = survey(run, &tally);

		pthread_mutex_lock(&run->leader->lock);
		run->leader->sent = tally;
		pthread_mutex_unlock(&run->leader->lock);
		if (state >= wanted)
			return;
		output_progress(run->leader->output,
		                wanted == FLOW_DONE ? run->label : "connecting", &tally);

		uint64_t now = ticks_now(),
			 due = run->intervals != NULL ? run->intervals->due : NEVER;
		double until_due = ticks_to_seconds(due - RTE_MIN(now, due));

		if (now < expected && !stopping(run)) {
			nap(fmin(until_due,
			         fmin(ticks_to_seconds(expected - now), LAST_POLL_SECONDS)));
		} else {
			nap(fmin(until_due, pause));
			pause = RTE_MIN(1.5 * pause, LAST_POLL_SECONDS);
		}
		if (ticks_now() >= due)
			end_interval(run);
		team_tell(&run->team, stopping(run) ? "stop" : "status");
	}
}

/* The indices of the nodes that a member sends to. */
static json_t *
targets_of(const struct team *team, const struct layout *layout, uint32_t round, uint32_t from)
{
	json_t *targets = json_array();

	for (uint32_t to = 0; to < layout->members + layout->outsiders; to++)
		if (team->members[to].failure == NULL && layout_sends(layout, round, from, to))
			json_array_append_new(targets, json_integer(to));
	return targets;
}

static json_t *
prepare_order(const struct team *team, const struct spec *spec, const json_t *targets)
{
	json_t *nids = json_array(), *index;
	size_t i;

	json_array_foreach(targets, i, index)
		json_array_append_new(
			nids,
			json_integer((json_int_t)team->members[json_integer_value(index)].nid));
	return json_pack("{ss so so}", "do", "prepare", "spec", spec_to_json(spec), "targets",
	                 nids);
}

/* The sender for which a member acts. With --pattern rails, the leader acts for each of its NIDs.
 */
static uint32_t
sender_of(const struct layout *layout, uint32_t round, uint32_t member)
{
	return layout->pattern == PATTERN_RAILS ? round / layout->outsiders : member;
}

static void
collect_round(struct team *team, const struct layout *layout, uint32_t round, const json_t *targets,
              struct outcome *outcome)
{
	double seconds = 0;

	team_tell(team, "collect");
	for (uint32_t i = 0; i < team->obeying; i++) {
		const json_t *reply = team->members[i].reply;
		uint32_t from = sender_of(layout, round, i);
		struct member *sender = &team->members[from];

		if (reply == NULL)
			continue;
		outcome_add(outcome, team, from, json_array_get(targets, i), reply);
		seconds = RTE_MAX(seconds, number_at(reply, "seconds"));
		json_decref(sender->host);
		sender->host = layout->pattern == PATTERN_RAILS
		                       ? host_describe(team->node, team->node->ports[from])
		                       : json_incref(json_object_get(reply, "host"));
	}
	outcome->seconds += seconds;
}

/* All members get ready first, and then start together. Only a round that counts prints rows. */
static void
run_round(struct run *run, const struct layout *layout, uint32_t round, const struct spec *spec,
          bool counts, struct outcome *outcome)
{
	struct text op = choice_name(OP_NAMES, spec->op);
	struct team *team = &run->team;
	json_t *targets = json_array();

	for (uint32_t i = 0; i < team->obeying; i++) {
		json_array_append_new(targets,
		                      targets_of(team, layout, round, sender_of(layout, round, i)));
		team->members[i].order = prepare_order(team, spec, json_array_get(targets, i));
	}
	team_exchange(team);
	await_state(run, FLOW_READY, 0);
	if (counts)
		run->intervals = intervals_start(run->leader->output, op.s, mix_mean(&spec->mix));
	team_tell(team, stopping(run) ? "stop" : "go");
	await_state(run, FLOW_DONE, spec->count == UNLIMITED ? spec->duration : 0);
	free(run->intervals);
	run->intervals = NULL;
	collect_round(team, layout, round, targets, outcome);
	json_decref(targets);
}

/* A round of no messages waits for the members to appear, and shows that they are o2-testpmd. */
static void
gather(struct run *run)
{
	struct team *team = &run->team;
	const struct layout star = {.pattern = PATTERN_ONE_WAY, .members = team->obeying};
	const struct spec nothing = {
		.mix = mix_of(0), .wait = plan_wait(run->leader->options), .window = 1, .burst = 1};
	struct outcome *outcome = outcome_create();
	json_t *pair;
	size_t i;

	team->obeying = 1;
	run_round(run, &star, 0, &nothing, false, outcome);
	team->obeying = star.members;
	json_array_foreach(outcome->pairs, i, pair)
		if (json_object_get(pair, "error") != NULL)
			team_fail(team, number_at(pair, "to_index"), string_at(pair, "error"));
	outcome_free(outcome);
}

/* A warm-up's traffic is left out of the result, but its errors are not. */
static void
warm_up(struct run *run, uint32_t round, struct spec spec, struct outcome *outcome)
{
	struct outcome *warmup = outcome_create();
	json_t *error;
	size_t i;

	spec.count = UNLIMITED;
	spec.duration = run->leader->options->warmup;
	snprintf(run->label, sizeof(run->label), "warming up");
	run_round(run, &run->team.layout, round, &spec, false, warmup);
	json_array_foreach(warmup->errors, i, error)
		append_text(outcome->errors, "%s", json_string_value(error));
	outcome_free(warmup);
}

static void
note_failures(const struct team *team, struct outcome *outcome)
{
	for (uint32_t i = 0; i < team->count; i++) {
		const char *why = json_string_value(team->members[i].failure);
		struct text nid = text_nid(team->members[i].nid);

		if (why != NULL && team->cluster)
			append_text(outcome->errors, "rank %u, %s: %s", i, nid.s, why);
		else if (why != NULL)
			append_text(outcome->errors, "%s: %s", nid.s, why);
	}
}

/* Make the spec send from this round's local NID. Returns false if its target is for other rails.
 */
static bool
pin_rails(const struct team *team, uint32_t round, struct spec *spec)
{
	const struct layout *layout = &team->layout;
	uint32_t net = o2_nid_net(team->members[layout->members + round % layout->outsiders].nid);
	bool direct = false;

	spec->source = team->members[sender_of(layout, round, 0)].nid;
	spec->wait = 0; /* The peers have had their time to appear. */
	for (uint32_t i = 0; i < layout->members; i++)
		direct |= o2_nid_net(team->members[i].nid) == net;
	return !direct || o2_nid_net(spec->source) == net;
}

/* Returns whether the next size is worth running. */
static bool
run_size(struct run *run, const struct spec *spec)
{
	const struct options *options = run->leader->options;
	uint32_t rounds = layout_rounds(&run->team.layout);
	struct outcome *outcome = outcome_create();

	for (uint32_t round = 0; round < rounds && !stopping(run); round++) {
		struct spec pinned = *spec;

		if (run->team.layout.pattern == PATTERN_RAILS &&
		    !pin_rails(&run->team, round, &pinned))
			continue;
		if (options->warmup > 0)
			warm_up(run, round, pinned, outcome);
		if (stopping(run) || (rounds == 1 && json_array_size(outcome->errors) > 0))
			break;
		snprintf(run->label, sizeof(run->label),
		         rounds > 1 ? "%s %s, round %u of %u" : "%s %s",
		         choice_name(OP_NAMES, spec->op).s, text_size(mix_mean(&spec->mix)).s,
		         round + 1, rounds);
		run_round(run, &run->team.layout, round, &pinned, true, outcome);
	}
	note_failures(&run->team, outcome);

	/* Among many nodes, the healthy ones carry on. */
	bool worthwhile = json_array_size(outcome->errors) == 0 ||
	                  ((run->team.cluster || run->team.layout.pattern == PATTERN_RAILS) &&
	                   outcome->tally.n[DELIVERED] > 0);

	output_result(run->leader->output, result_of_run(outcome, &run->team, spec, options));
	outcome_free(outcome);
	return worthwhile && !stopping(run);
}

void
leader_run(struct leader *leader)
{
	struct run run = {.leader = leader, .label = "connecting"};
	struct spec spec;

	team_init(&run.team, &leader->agent, leader->options);
	output_begin(leader->output);
	if (run.team.obeying > 1)
		gather(&run);
	for (uint32_t i = 0; plan_spec(leader->options, i, &spec); i++) {
		if (run.team.cluster) /* Every rank has appeared, or never will. */
			spec.wait = RTE_MIN(spec.wait, (double)DEFAULT_WAIT);
		if (!run_size(&run, &spec))
			break;
	}
	if (run.team.cluster)
		team_tell(&run.team, "dismiss");
	job_abandon(&leader->agent.job);
	team_fini(&run.team);
}
