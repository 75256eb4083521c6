/* SPDX-License-Identifier: BSD-3-Clause */
/* What the options amount to: their defaults, and the combinations that make no sense. */
#include "plan.h"

#include <errno.h>

#include "common/text.h"

static bool
is_transfer(const struct options *options)
{
	return options->op == OP_PUT || options->op == OP_GET;
}

static bool
is_selftest_bulk(const struct options *options)
{
	return options->op == OP_LST_READ || options->op == OP_LST_WRITE;
}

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

static bool
choose_mix(const struct options *options, uint32_t index, struct mix *mix)
{
	if (!is_transfer(options) && !is_selftest_bulk(options)) {
		*mix = mix_of(0);
	} else if (options->mix.count > 0) {
		*mix = options->mix;
	} else if (options->sizes.count == 0) {
		*mix = mix_of(is_transfer(options) ? 8 : 4096);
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
		.ring = options->submit == 1,
	};

	/* At the prompt, PUTs and GETs go on until "stop". Other loads may hit a production server,
	 * so they stay bounded. */
	bool open_ended = plan_takes_commands(options) && is_transfer(options) &&
	                  options->sizes.count <= 1 && plan_pattern(options) != PATTERN_PAIRS;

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
	if (options->mix.count > 0 && !is_transfer(options))
		return explain(error, -EINVAL, "--mix works with --op put and get, not %s", op.s);
	if (plan_pattern(options) == PATTERN_ECHO && options->op != OP_PUT)
		return explain(error, -EINVAL, "--pattern echo works with --op put, not %s", op.s);
	if (is_dial(options) && plan_pattern(options) != PATTERN_ONE_WAY)
		return explain(error, -EINVAL, "--op %s works with --pattern one-way alone", op.s);
	for (uint32_t i = 0; i < options->sizes.count && is_selftest_bulk(options); i++)
		if (options->sizes.at[i] == 0 || options->sizes.at[i] % 8 != 0)
			return explain(error, -EINVAL, "--size: %s takes multiples of 8, not %u",
			               op.s, options->sizes.at[i]);
	return 0;
}

static int
check_peers(const struct options *options, o2_nid_t self, struct o2_error *error)
{
	for (uint32_t i = 0; i < options->peers.count; i++) {
		o2_nid_t peer = options->peers.at[i];

		if (peer == self)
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
	if (options->peers.count > 0 && plan_pattern(options) != PATTERN_INCAST)
		return explain(error, -EINVAL,
		               "--hosts and --peer together make an incast: drop "
		               "--pattern or --peer");
	if (options->peers.count == 0 && options->ranks.count < 2)
		return explain(error, -EINVAL, "--hosts: a run needs two ranks, or a --peer");
	return 0;
}

int
plan_check(const struct options *options, o2_nid_t self, struct o2_error *error)
{
	if (options->interactive && options->node.json)
		return explain(error, -EINVAL,
		               "a prompt cannot share standard output with --json; "
		               "--cmdline-file can");
	/* A server has no run to check, so its exit status of 0 would look like a pass. */
	if (plan_only_serves(options) && (options->min_rate != 0 || options->max_p99 != 0))
		return explain(error, -EINVAL,
		               "--min-rate and --max-p99 judge a sender's results: give --peer");
	if (options->ranks.count > 0 && check_cluster(options, error) < 0)
		return -EINVAL;
	if (check_traffic(options, error) < 0)
		return -EINVAL;
	return check_peers(options, self, error);
}
