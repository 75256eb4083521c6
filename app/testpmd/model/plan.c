/* SPDX-License-Identifier: BSD-3-Clause */
/* What the options amount to: their defaults, and the combinations that make no sense. */
#include "plan.h"

#include <errno.h>

#include <o2_tx.h>

#include "common/text.h"

static bool
is_dial(const struct options *options)
{
	return options->op == OP_CHURN || options->op == OP_DIAL_RACE;
}

bool
plan_takes_commands(const struct options *options)
{
	return options->interactive || options->commands != NULL;
}

bool
plan_only_serves(const struct options *options)
{
	return options->peers.count == 0 && options->ranks.count == 0 &&
	       !plan_takes_commands(options);
}

enum pattern
plan_pattern(const struct options *options)
{
	if (options->pattern != PATTERN_UNSET)
		return options->pattern;
	if (options->ranks.count == 0)
		return PATTERN_ONE_WAY;
	return options->peers.count > 0 ? PATTERN_INCAST : PATTERN_PAIRS;
}

double
plan_wait(const struct options *options)
{
	if (options->wait >= 0)
		return options->wait;
	return options->ranks.count > 0 ? DEFAULT_CLUSTER_WAIT : DEFAULT_WAIT;
}

double
plan_interval(const struct options *options)
{
	if (options->interval >= 0)
		return options->interval;
	return options->node.json || plan_takes_commands(options) || plan_only_serves(options)
	               ? 0
	               : DEFAULT_INTERVAL;
}

static bool
choose_mix(const struct options *options, uint32_t index, struct mix *mix)
{
	if (!op_is_transfer(options->op) && !op_is_bulk_selftest(options->op) &&
	    !op_is_call(options->op)) {
		*mix = mix_of(0);
	} else if (options->mix.count > 0) {
		*mix = options->mix;
	} else if (options->sizes.count == 0) {
		*mix = mix_of(op_is_transfer(options->op) || options->op == OP_CALL ? 8 : 4096);
	} else {
		*mix = mix_of(options->sizes.at[index % MAX_SIZES]);
		return index < options->sizes.count;
	}
	return index == 0;
}

bool
plan_spec(const struct options *options, uint32_t index, struct spec *spec)
{
	*spec = (struct spec){
		.op = options->op,
		.count = options->count,
		.duration = RTE_MAX(options->duration, 0.0),
		.rate = options->rate,
		.wait = plan_wait(options),
		.window = options->window,
		.burst = options->burst,
		.latency = options->latency && !is_dial(options),
		.echo = plan_pattern(options) == PATTERN_ECHO,
		.verify = options->verify,
		.ring = options->submit == SUBMIT_RING,
		/* A message that is built in place has no completion, so a window cannot count it.
	         */
		.in_place = options->submit == SUBMIT_IN_PLACE && options->window == 0 &&
	                    options->working_set == 0,
		.portals = options->portals,
		.interleave = options->interleave,
		.working_set = options->working_set,
	};

	/* At the prompt, PUTs and GETs go on until "stop". Other loads may hit a production server,
	 * so they stay bounded. */
	bool open_ended = plan_takes_commands(options) && op_is_transfer(options->op) &&
	                  options->sizes.count <= 1 && plan_pattern(options) != PATTERN_PAIRS &&
	                  plan_pattern(options) != PATTERN_RAILS;

	if (options->duration < 0 && options->count == UNLIMITED && !open_ended)
		spec->duration = DEFAULT_SECONDS;
	return choose_mix(options, index, &spec->mix);
}

static int
check_traffic(const struct options *options, struct o2_error *error)
{
	struct text op = choice_name(OP_NAMES, options->op);

	if (options->rate != 0 && options->rate < MIN_RATE)
		return explain(error, -EINVAL, "--rate: the least is %g", MIN_RATE);
	if (options->interval > 0 && options->interval < 0.01)
		return explain(error, -EINVAL, "--interval: the least is 0.01");
	if (options->mix.count > 0 && !op_is_transfer(options->op))
		return explain(error, -EINVAL, "--mix works with --op put, put-ack and get, not %s",
		               op.s);
	if (plan_pattern(options) == PATTERN_ECHO && options->op != OP_PUT)
		return explain(error, -EINVAL, "--pattern echo works with --op put, not %s", op.s);
	if (is_dial(options) && plan_pattern(options) != PATTERN_ONE_WAY)
		return explain(error, -EINVAL, "--op %s works with --pattern one-way alone", op.s);
	for (uint32_t i = 0; i < options->sizes.count && op_is_bulk_selftest(options->op); i++)
		if (options->sizes.at[i] == 0 || options->sizes.at[i] % 8 != 0)
			return explain(error, -EINVAL, "--size: %s takes multiples of 8, not %u",
			               op.s, options->sizes.at[i]);
	return 0;
}

/* Refuse the flags that the operation would ignore, or that would contradict each other. */
static int
check_variants(const struct options *options, struct o2_error *error)
{
	struct text op = choice_name(OP_NAMES, options->op);
	bool streams = op_is_transfer(options->op) && !options->latency && options->rate == 0;

	for (uint32_t i = 0; i < options->sizes.count && !op_is_bulk_call(options->op); i++)
		if (options->sizes.at[i] > O2_MTU)
			return explain(error, -EINVAL,
			               "--size: %s takes sizes from 0 to 1m; only call-read and "
			               "call-write move more",
			               op.s);
	if (options->portals &&
	    (!op_is_put(options->op) || plan_pattern(options) == PATTERN_ECHO ||
	     (options->op == OP_PUT && options->latency) || options->working_set != 0))
		return explain(error, -EINVAL,
		               "--portals works with --op put and put-ack, without echoes or "
		               "--working-set");
	if (options->interleave && (!streams || options->submit == SUBMIT_RING))
		return explain(error, -EINVAL,
		               "--interleave works with --op put, put-ack and get, without "
		               "--latency, --rate or --submit ring");
	if (options->working_set != 0 &&
	    (options->mix.count > 0 ||
	     (!op_is_transfer(options->op) && !op_is_bulk_call(options->op))))
		return explain(error, -EINVAL,
		               "--working-set works with --op put, put-ack, get, call-read and "
		               "call-write, without --mix");
	if (plan_pattern(options) == PATTERN_RAILS && !op_is_transfer(options->op) &&
	    options->op != OP_PING)
		return explain(error, -EINVAL,
		               "--pattern rails works with --op put, put-ack, get and ping, not %s",
		               op.s);
	if (options->ports > 1 &&
	    (!plan_only_serves(options) || o2_conf_ni_count(options->node.conf) > 1))
		return explain(error, -EINVAL,
		               "--ports is for a node that has one NID and only serves");
	return 0;
}

static bool
is_own(const struct options *options, o2_nid_t nid)
{
	for (unsigned int i = 0; i < o2_conf_ni_count(options->node.conf); i++)
		if (o2_conf_nid(options->node.conf, i) == nid)
			return true;
	return false;
}

static int
check_peers(const struct options *options, struct o2_error *error)
{
	for (uint32_t i = 0; i < options->peers.count; i++) {
		o2_nid_t peer = options->peers.at[i];

		if (is_own(options, peer))
			return explain(error, -EINVAL, "--peer: %s is this node itself",
			               text_nid(peer).s);
		for (uint32_t rank = 0; rank < options->ranks.count; rank++)
			if (options->ranks.at[rank] == peer)
				return explain(error, -EINVAL,
				               "--peer: %s is a rank; --pattern incast alone sends "
				               "to rank 0",
				               text_nid(peer).s);
	}
	return 0;
}

static int
check_cluster(const struct options *options, struct o2_error *error)
{
	if (plan_takes_commands(options))
		return explain(error, -EINVAL, "a run with --hosts takes no commands");
	if (plan_pattern(options) == PATTERN_RAILS)
		return explain(error, -EINVAL,
		               "--pattern rails tests this node against --peer: drop --hosts");
	if (options->peers.count > 0 && plan_pattern(options) != PATTERN_INCAST)
		return explain(error, -EINVAL,
		               "--hosts and --peer together make an incast: drop "
		               "--pattern or --peer");
	if (options->peers.count == 0 && options->ranks.count < 2)
		return explain(error, -EINVAL, "--hosts: a run needs two ranks, or a --peer");
	return 0;
}

int
plan_check(const struct options *options, struct o2_error *error)
{
	if (options->interactive && options->node.json)
		return explain(error, -EINVAL,
		               "a prompt cannot share standard output with --json; "
		               "--cmdline-file can");
	/* A server has no run to check, so its exit status of 0 would look like a pass. */
	if (plan_only_serves(options) && (options->min_rate != 0 || options->min_gbps != 0 ||
	                                  options->max_p99 != 0 || options->compare != NULL))
		return explain(error, -EINVAL,
		               "--min-rate, --min-gbps, --max-p99 and --compare judge a sender's "
		               "results: give --peer");
	if (options->ranks.count > 0 && check_cluster(options, error) < 0)
		return -EINVAL;
	if (check_traffic(options, error) < 0 || check_variants(options, error) < 0)
		return -EINVAL;
	return check_peers(options, error);
}
