/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2-testpmd: send LNet traffic, check it and measure it.
 *
 * EAL's lcores only poll (lcores.c, worker.c). Whatever waits or prints runs on the director, a
 * plain thread that sleeps nearly all the time.
 */
#include <errno.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_version.h>

#include "prompt.h"
#include "report.h"
#include "result.h"

#define SERVE_POLL_SECONDS 0.25

struct testpmd {
	struct options options;
	struct node node;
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
			node_served(&app->node, &served);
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
	node_linger(&app->node);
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
		node_linger(&app->node);

	json_t *served = result_of_serving(&app->node);
	const json_t *fault = json_array_get(json_object_get(served, "errors"), 0);

	/* Where the others sent at our order, their results have told of it. */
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

	agent_start(&app->agent, &app->node);
	signals_accept();
	output_ready(&app->output, &app->node);
	if (follows(options))
		follow(app);
	else if (plan_only_serves(options))
		serve(app);
	else
		lead(app);
	if (options->report != NULL && json_array_size(app->output.results) > 0 &&
	    report_write(options, app->output.results, &error) < 0)
		output_error(&app->output, error.text);
	agent_end(&app->agent);
	o2_port_stop(app->node.port);
	return NULL;
}

static enum exit_status
refuse(const struct o2_error *error)
{
	say("%s", error->text);
	return error->code == -EINVAL || error->code == -ERANGE ? EXIT_USAGE : EXIT_FAILED;
}

static enum exit_status
run_node(struct testpmd *app)
{
	const struct options *options = &app->options;
	struct o2_error error;

	app->node.throttle = options->throttle;
	if (!plan_takes_commands(options) && !follows(options))
		app->node.wanted = options->ranks.count > 0 ? &options->ranks : &options->peers;
	if (node_open(&app->node, options->conf, &error) < 0) {
		node_close(&app->node);
		return refuse(&error);
	}
	output_init(&app->output, options);
	leader_init(&app->leader, &app->node, options, &app->output);

	pthread_t director = spawn("o2-director", direct, app);

	node_drive(&app->node);
	pthread_join(director, NULL);
	node_close(&app->node);
	output_fini(&app->output);
	if (app->bad_usage)
		return EXIT_USAGE;
	return app->output.failed ? EXIT_FAILED : EXIT_INTACT;
}

/* All that can be refused before EAL starts. */
static int
check(struct options *options, struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE] = "";
	o2_nid_t self = 0;

	if (ranks_resolve(options, error) < 0)
		return -EINVAL;
	o2_conf_get(options->conf, "nid", text, sizeof(text));
	if (o2_nid_parse(text, &self, NULL) < 0 &&
	    o2_conf_get(options->conf, "interface", text, sizeof(text)) <= 0)
		return explain(error, -EINVAL,
		               "this node needs a name: give --nid, such as 192.0.2.1@o2ib, after "
		               "any '--'; see --help");
	if (o2_conf_check(options->conf, error) < 0 || plan_check(options, self, error) < 0)
		return -EINVAL;
	return options->report != NULL && !follows(options) ? report_check(options->report, error)
	                                                    : 0;
}

static enum exit_status
run(struct testpmd *app, int argc, char **argv)
{
	struct options *options = &app->options;
	struct o2_error error;
	int split = argc - 1; /* Without a "--", there are no EAL options. */

	while (split > 0 && strcmp(argv[split], "--") != 0)
		split--;

	bool eal_help =
		split == 2 && (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0);

	if (options_parse(options, argc - split, argv + split, &error) < 0) {
		say("%s", error.text);
		return EXIT_USAGE;
	}
	if (options->help)
		options_help(stdout);
	else if (options->version)
		printf("o2-testpmd %s, %s\n", o2_version_text(), rte_version());
	if (options->help || options->version)
		return EXIT_INTACT;
	if (!eal_help && check(options, &error) < 0) {
		say("%s", error.text);
		return EXIT_USAGE;
	}

	signals_block();
	if (o2_eal_init(RTE_MAX(split, 1), argv, options->conf, &error) < 0)
		return refuse(&error);

	enum exit_status status = run_node(app);

	rte_eal_cleanup();
	return status;
}

int
main(int argc, char **argv)
{
	struct testpmd app = {0};
	enum exit_status status = run(&app, argc, argv);

	options_free(&app.options);
	return status;
}
