/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2-testpmd: send LNet traffic, check it and measure it.
 *
 * EAL's lcores only poll (see runtime/). Whatever waits or prints runs on the director, a
 * plain thread that sleeps nearly all the time.
 */
#include <errno.h>
#include <stdlib.h>

#include <rte_lcore.h>

#include "cli/options.h"
#include "cli/prompt.h"
#include "cli/ranks.h"
#include "cluster/linger.h"
#include "cluster/result.h"
#include "common/text.h"
#include "report/page.h"
#include "report/saved.h"
#include "runtime/lcores.h"
#include "server/server.h"

#define SERVE_POLL_SECONDS 0.25

const char program_name[] = "o2-testpmd";

static const char introduction[] =
	"Sends LNet traffic over RDMA or shared memory, checks it, and measures it.\n"
	"\n"
	"A latency test takes two commands. On one host, without RDMA, any two addresses will do;\n"
	"between hosts, use the addresses of their RDMA interfaces:\n"
	"\n"
	"  o2-testpmd --nid 192.0.2.1@o2ib\n"
	"  o2-testpmd --nid 192.0.2.2@o2ib --peer 192.0.2.1@o2ib --latency\n"
	"\n"
	"Exit status: 0, all delivered intact; 1, something failed at run time; 2, bad usage.\n";

struct testpmd {
	struct options options;
	struct node
		*nodes; /* One, or as many as --ports says. Only the first takes part in runs. */
	uint32_t node_count;
	struct mail mail;
	struct output output;
	struct agent agent; /* For runs that other nodes lead. */
	struct leader leader;
	bool bad_usage;
};

static bool
follows(const struct options *options)
{
	return options->ranks.count > 0 && options->rank > 0;
}

static void
serve(struct testpmd *app)
{
	uint64_t end = app->options.duration > 0 ? ticks_after(app->options.duration) : NEVER;
	struct intervals *intervals = intervals_start(&app->output, "serve", 0);

	if (end == NEVER)
		say("serving until Ctrl-C; send from another node with --peer %s",
		    text_nid(app->nodes->info->nid).s);
	for (uint64_t now; !interrupted() && (now = ticks_now()) < end;) {
		uint64_t until = RTE_MIN(end, intervals->due);
		struct served served = {0};

		nap(RTE_MIN(SERVE_POLL_SECONDS, until > now ? ticks_to_seconds(until - now) : 0));

		bool row_due = ticks_now() >= intervals->due;

		for (uint32_t i = 0; i < app->node_count && (row_due || app->output.live); i++)
			servers_add(&app->nodes[i], &served);
		if (row_due)
			output_interval(&app->output, intervals, &served.tally, NULL);
		output_progress(&app->output, "serving", &served.tally);
	}
	free(intervals);
	output_result(&app->output, result_of_serving(app->nodes, app->node_count));
}

/* Rank 0 may start late, and then wait as long again for the last rank. */
static void
follow(struct testpmd *app)
{
	uint64_t first_by = ticks_after(2 * plan_wait(&app->options));

	while (!interrupted() && !app->agent.dismissed) {
		uint64_t heard_at = app->agent.heard_at;

		if (ticks_now() >
		    (heard_at != 0 ? heard_at : first_by) + ticks_from(AGENT_LEASE_SECONDS)) {
			say("rank 0, %s, %s", text_nid(app->options.ranks.at[0]).s,
			    heard_at != 0 ? "has gone silent" : "did not appear");
			app->output.failed = true;
			return;
		}
		nap(0.1);
	}
	/* A launcher ends the job when ranks exit, so stay until rank 0 has our reply. */
	linger(app->nodes);
}

static void
lead(struct testpmd *app)
{
	if (plan_takes_commands(&app->options))
		app->bad_usage = !prompt_run(&app->leader, &app->options);
	else
		leader_run(&app->leader);
	app->nodes->wanted = NULL;
	if (!app->output.failed && !plan_takes_commands(&app->options) &&
	    app->options.ranks.count == 0)
		linger(app->nodes);

	json_t *served = result_of_serving(app->nodes, app->node_count);
	const json_t *fault = json_array_get(json_object_get(served, "errors"), 0);

	/* A fault in traffic that this node ordered is in a result already. */
	if (fault != NULL && !app->output.failed)
		output_error(&app->output, json_string_value(fault));
	json_decref(served);
}

static void
write_page(struct testpmd *app)
{
	struct o2_error error;

	if (app->options.report != NULL && json_array_size(app->output.results) > 0 &&
	    page_write(app->options.report, app->output.results, &error) < 0)
		output_error(&app->output, error.text);
}

static void *
direct(void *arg)
{
	struct testpmd *app = arg;
	struct options *options = &app->options;

	agent_start(&app->agent, app->nodes, &app->mail);
	signals_accept();
	if (!announce_ready(app->nodes->port, options->node.json))
		output_error(&app->output, "cannot write to standard output");
	if (follows(options))
		follow(app);
	else if (plan_only_serves(options))
		serve(app);
	else
		lead(app);
	write_page(app);
	agent_end(&app->agent);
	for (uint32_t i = 0; i < app->node_count; i++)
		o2_lnet_stop(app->nodes[i].lnet);
	return NULL;
}

/* Open the node whose address is that many after the configured one. */
static int
open_node(struct node *node, const struct options *options, uint32_t index, struct o2_error *error)
{
	struct o2_conf *conf = index > 0 ? o2_conf_copy(options->node.conf) : options->node.conf;
	int ret = conf != NULL ? 0 : explain(error, -ENOMEM, "out of memory");

	node->throttle = options->throttle;
	node->control_lcore = rte_lcore_count() > 1 && options->ports == 1;
	if (ret == 0 && index > 0 && (ret = o2_conf_set(conf, "pcap", "", error)) == 0)
		ret = o2_conf_set(conf, "nid", text_nid(o2_conf_nid(conf, 0) + index).s, error);
	if (ret == 0)
		ret = node_open(node, conf, error);
	if (index > 0)
		o2_conf_free(conf);
	if (ret < 0)
		return ret;
	workers_create(node);
	return servers_create(node, error);
}

static void
close_nodes(struct testpmd *app)
{
	for (uint32_t i = 0; i < app->node_count; i++) {
		node_close(&app->nodes[i]);
		servers_free(&app->nodes[i]);
		workers_free(&app->nodes[i]);
	}
	free(app->nodes);
}

static enum exit_status
run_nodes(struct testpmd *app)
{
	const struct options *options = &app->options;
	struct o2_error error;

	app->nodes = allocate(options->ports, sizeof(*app->nodes));
	if (!plan_takes_commands(options) && !follows(options))
		app->nodes->wanted = options->ranks.count > 0 ? &options->ranks : &options->peers;
	for (uint32_t i = 0; i < options->ports; i++) {
		if (open_node(&app->nodes[app->node_count++], options, i, &error) < 0) {
			close_nodes(app);
			return say_error(&error);
		}
	}
	output_init(&app->output, options);
	mail_init(&app->mail, app->nodes);
	leader_init(&app->leader, &app->mail, options, &app->output);

	pthread_t director = spawn("o2-director", direct, app);

	lcores_drive(app->nodes, app->node_count);
	pthread_join(director, NULL);
	close_nodes(app);
	mail_fini(&app->mail);
	output_fini(&app->output);
	if (app->bad_usage)
		return EXIT_USAGE;
	return app->output.failed ? EXIT_FAILED : EXIT_OK;
}

/* For --load: treat saved results as if a run had just given them. */
static enum exit_status
show_saved(struct testpmd *app)
{
	struct o2_error error;
	json_t *results = saved_load(app->options.load, &error), *result;
	size_t i;

	if (results == NULL) {
		say("--load: %s", error.text);
		return EXIT_USAGE;
	}
	output_init(&app->output, &app->options);
	json_array_foreach(results, i, result) {
		output_begin(&app->output);
		output_result(&app->output, json_incref(result));
	}
	write_page(app);
	output_fini(&app->output);
	json_decref(results);
	return app->output.failed ? EXIT_FAILED : EXIT_OK;
}

static enum exit_status
run(struct node_options *parsed)
{
	struct testpmd *app = container_of(parsed, struct testpmd, options.node);

	return parsed->no_node ? show_saved(app) : run_nodes(app);
}

static int
check(struct node_options *parsed, struct o2_error *error)
{
	struct options *options = container_of(parsed, struct options, node);
	struct o2_error cause;

	parsed->no_node = options->load != NULL;
	if (parsed->no_node && (!plan_only_serves(options) || options->hosts != NULL))
		return explain(
			error, -EINVAL,
			"--load sends nothing; to check a run against a file, use --compare");
	if (!parsed->no_node &&
	    (ranks_resolve(options, error) < 0 || plan_check(options, error) < 0))
		return -EINVAL;
	if (follows(options)) /* Only rank 0 needs to have the files. */
		return 0;
	if (options->compare != NULL &&
	    (options->baseline = saved_load(options->compare, &cause)) == NULL)
		return explain(error, -EINVAL, "--compare: %s", cause.text);
	return options->report != NULL ? page_check(options->report, error) : 0;
}

int
main(int argc, char **argv)
{
	const struct program program = {.introduction = introduction,
	                                .flags = option_flags,
	                                .flag_count = option_flag_count,
	                                .check = check,
	                                .run = run};
	struct testpmd app = {
		.options = {.pattern = PATTERN_UNSET,
	                    .count = UNLIMITED,
	                    .rank = UNLIMITED,
	                    .ports = 1,
	                    .interval = -1,
	                    .tolerance = DEFAULT_TOLERANCE,
	                    .command = json_array(),
	                    .duration = -1,
	                    .wait = -1},
	};

	for (int i = 0; i < argc; i++)
		json_array_append_new(app.options.command,
		                      text_to_json(i > 0 ? argv[i] : program_name));

	enum exit_status status = program_main(&program, &app.options.node, argc, argv);

	free(app.options.peers.at);
	free(app.options.ranks.at);
	o2_hosts_free(app.options.host_list);
	json_decref(app.options.baseline);
	json_decref(app.options.command);
	return status;
}
