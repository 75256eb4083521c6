/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2-testpmd: send LNet traffic, check it and measure it.
 *
 * EAL's lcores only poll (see runtime/). Whatever waits or prints runs on the director, a
 * plain thread that sleeps nearly all the time.
 */
#include <errno.h>
#include <stdlib.h>

#include "cli/options.h"
#include "cli/prompt.h"
#include "cli/ranks.h"
#include "cluster/linger.h"
#include "cluster/result.h"
#include "common/text.h"
#include "report/page.h"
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
	struct node node;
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
	struct served served;

	if (end == NEVER)
		say("serving until Ctrl-C; send from another node with --peer %s",
		    text_nid(app->node.info->nid).s);
	for (uint64_t now; !interrupted() && (now = ticks_now()) < end;) {
		nap(RTE_MIN(SERVE_POLL_SECONDS, ticks_to_seconds(end - now)));
		if (app->output.live) {
			servers_sum(&app->node, &served);
			output_progress(&app->output, "serving", &served.tally);
		}
	}
	output_result(&app->output, result_of_serving(&app->node));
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
	linger(&app->node);
}

static void
lead(struct testpmd *app)
{
	if (plan_takes_commands(&app->options))
		app->bad_usage = !prompt_run(&app->leader, &app->options);
	else
		leader_run(&app->leader);
	app->node.wanted = NULL;
	if (!app->output.failed && !plan_takes_commands(&app->options) &&
	    app->options.ranks.count == 0)
		linger(&app->node);

	json_t *served = result_of_serving(&app->node);
	const json_t *fault = json_array_get(json_object_get(served, "errors"), 0);

	/* A fault in traffic that this node ordered is in a result already. */
	if (fault != NULL && !app->output.failed)
		output_error(&app->output, json_string_value(fault));
	json_decref(served);
}

static void *
direct(void *arg)
{
	struct testpmd *app = arg;
	struct options *options = &app->options;
	struct o2_error error;

	agent_start(&app->agent, &app->node, &app->mail);
	signals_accept();
	if (!announce_ready(app->node.port, options->node.json))
		output_error(&app->output, "cannot write to standard output");
	if (follows(options))
		follow(app);
	else if (plan_only_serves(options))
		serve(app);
	else
		lead(app);
	if (options->report != NULL && json_array_size(app->output.results) > 0 &&
	    page_write(options, app->output.results, &error) < 0)
		output_error(&app->output, error.text);
	agent_end(&app->agent);
	o2_port_stop(app->node.port);
	return NULL;
}

static void
close_node(struct node *node)
{
	node_close(node);
	servers_free(node);
	workers_free(node);
}

static enum exit_status
run_node(struct node_options *parsed)
{
	struct testpmd *app = container_of(parsed, struct testpmd, options.node);
	const struct options *options = &app->options;
	struct o2_error error;

	app->node.throttle = options->throttle;
	if (!plan_takes_commands(options) && !follows(options))
		app->node.wanted = options->ranks.count > 0 ? &options->ranks : &options->peers;
	if (node_open(&app->node, options->node.conf, &error) < 0 ||
	    workers_create(&app->node, &error) < 0 || servers_create(&app->node, &error) < 0) {
		close_node(&app->node);
		return say_error(&error);
	}
	output_init(&app->output, options);
	mail_init(&app->mail, &app->node);
	leader_init(&app->leader, &app->mail, options, &app->output);

	pthread_t director = spawn("o2-director", direct, app);

	lcores_drive(&app->node);
	pthread_join(director, NULL);
	close_node(&app->node);
	mail_fini(&app->mail);
	output_fini(&app->output);
	if (app->bad_usage)
		return EXIT_USAGE;
	return app->output.failed ? EXIT_FAILED : EXIT_OK;
}

static int
check(struct node_options *parsed, struct o2_error *error)
{
	struct options *options = container_of(parsed, struct options, node);
	char text[O2_NID_TEXT_SIZE] = "";
	o2_nid_t self = 0;

	if (ranks_resolve(options, error) < 0)
		return -EINVAL;
	o2_conf_get(parsed->conf, "nid", text, sizeof(text));
	o2_nid_parse(text, &self, NULL);
	if (plan_check(options, self, error) < 0)
		return -EINVAL;
	return options->report != NULL && !follows(options) ? page_check(options->report, error)
	                                                    : 0;
}

int
main(int argc, char **argv)
{
	const struct program program = {introduction, option_flags, option_flag_count, check,
	                                run_node};
	struct testpmd app = {
		.options = {.pattern = PATTERN_UNSET,
	                    .count = UNLIMITED,
	                    .rank = UNLIMITED,
	                    .duration = -1,
	                    .wait = -1},
	};
	enum exit_status status = program_main(&program, &app.options.node, argc, argv);

	free(app.options.peers.at);
	free(app.options.ranks.at);
	return status;
}
