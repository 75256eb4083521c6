/* SPDX-License-Identifier: BSD-3-Clause */
/* o2-router: runs an LNet router on the lcores that it is given, until a signal makes it drain. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include <o2_rail.h>
#include <o2_router.h>

#include "common/program.h"
#include "common/text.h"

#define QUEUES_MAX 64U

const char program_name[] = "o2-router";

static const struct flag flags[] = {NODE_FLAGS, OUTPUT_FLAGS};

/* These come before any file, since "multi_rail" decides which of a file's NIs count. */
static const char *const presets[] = {"multi_rail", "on", "forwarding", "on", NULL};

static int
check(struct node_options *options, struct o2_error *error)
{
	const unsigned int count = o2_conf_ni_count(options->conf);
	bool forwarding, listens, multi_rail, one_network = count != 0;
	int64_t process;

	o2_conf_get_switch(options->conf, "forwarding", &forwarding);
	if (!forwarding)
		return explain(
			error, -EINVAL,
			"the configuration turns routing off; --set forwarding=on overrides it");
	o2_conf_get_switch(options->conf, "listen", &listens);
	o2_conf_get_number(options->conf, "process", &process);
	if (!listens || process != 0)
		return explain(error, -EINVAL,
		               "a router must accept connections, so it cannot have %s",
		               listens ? "the option process" : "listen=off");
	o2_conf_get_switch(options->conf, "multi_rail", &multi_rail);
	if (!multi_rail)
		return explain(error, -EINVAL,
		               "a router has several NIs, so it cannot have multi_rail=off");
	for (unsigned int i = 1; i < count; i++)
		one_network &= o2_nid_net(o2_conf_nid(options->conf, i)) ==
		               o2_nid_net(o2_conf_nid(options->conf, 0));
	/* A NID of 0 is an interface that this host lacks, which the usual check will name. */
	if (one_network && o2_conf_nid(options->conf, 0) != 0)
		return explain(error, -EINVAL,
		               "a router needs NIDs on two or more networks, all in one list, such "
		               "as --nid "
		               "192.0.2.9@o2ib,198.51.100.9@o2ib1");
	return 0;
}

/* Each queue needs an lcore. With the default of one queue, every lcore but the last gets one. */
static int
choose_queues(struct o2_conf *conf, unsigned int *queues, struct o2_error *error)
{
	const unsigned int lcores = rte_lcore_count();
	int64_t wanted;
	char text[16];

	o2_conf_get_number(conf, "queues", &wanted);
	if (wanted > lcores)
		return explain(error, -EINVAL,
		               "%" PRId64 " queues need as many lcores, and EAL has %u", wanted,
		               lcores);
	*queues = wanted == 1 && lcores > 2 ? RTE_MIN(lcores - 1, QUEUES_MAX) : wanted;
	snprintf(text, sizeof(text), "%u", *queues);
	return o2_conf_set(conf, "queues", text, error) ?: o2_conf_set(conf, "clients", "0", error);
}

static int
run_queue(void *lq)
{
	return o2_lnet_loop(lq, NULL);
}

/* The main lcore drives the first queue. The lcore after the last queue's runs the control steps.
 */
static void
launch_workers(struct o2_lnet *lnet, unsigned int queues)
{
	unsigned int lcore, index = 1;

	RTE_LCORE_FOREACH_WORKER(lcore) {
		if (index < queues)
			rte_eal_remote_launch(run_queue, o2_lnet_queue_at(lnet, index), lcore);
		else if (index == queues)
			rte_eal_remote_launch(o2_lnet_control_loop, lnet, lcore);
		index++;
	}
}

/* The main queue's share of its loop: a signal starts the drain, and its end stops the node. */
static int
follow_signals(void *router, struct o2_lnet_queue *lq __rte_unused)
{
	if (!interrupted())
		return 0;
	if (o2_router_state(router) == O2_ROUTER_FORWARDING) {
		say("draining; another signal ends it at once");
		o2_router_drain(router);
	} else if (o2_router_state(router) == O2_ROUTER_OFF) {
		o2_lnet_stop(o2_router_lnet(router));
	}
	return 0;
}

static void
say_pools(const struct o2_router *router, unsigned int queues)
{
	struct o2_router_pool_info pools[O2_ROUTER_POOLS];
	double bytes = 0;

	for (int i = 0; i < O2_ROUTER_POOLS; i++) {
		o2_router_pool_get(router, O2_ROUTER_ALL_QUEUES, i, &pools[i]);
		bytes += (double)pools[i].buffers * pools[i].buffer_size;
	}
	say("forwarding on %u lcore%s, with %u tiny, %u small and %u large buffers in %s", queues,
	    queues == 1 ? "" : "s", pools[O2_POOL_TINY].buffers, pools[O2_POOL_SMALL].buffers,
	    pools[O2_POOL_LARGE].buffers, text_size(bytes).s);
}

static void
say_nis(const struct o2_lnet *lnet)
{
	struct o2_ni_info nis[O2_MAX_NIS];
	const unsigned int count = o2_lnet_ni_list(lnet, nis, RTE_DIM(nis));

	for (unsigned int i = 0; i < count; i++)
		say("interface %u of %u is %s", i + 1, count, text_nid(nis[i].nid).s);
}

/* The counters of every port, summed, and the router's own. */
static json_t *
gather_counters(const struct o2_router *router, const struct o2_router_stats *stats)
{
	const struct o2_lnet *lnet = o2_router_lnet(router);
	struct o2_ni_info nis[O2_MAX_NIS];
	const unsigned int count = o2_lnet_ni_list(lnet, nis, RTE_DIM(nis));
	json_t *counters = json_pack("{sI sI}", "router_buffered", (json_int_t)stats->buffered,
	                             "router_resent", (json_int_t)stats->resent);
	char name[64];

	for (int reason = 0; o2_drop_reason_name(reason) != NULL; reason++) {
		snprintf(name, sizeof(name), "router_dropped_%s", o2_drop_reason_name(reason));
		json_object_set_new(counters, name, json_integer((json_int_t)stats->drops[reason]));
	}
	for (unsigned int i = 0; i < count; i++)
		add_port_counters(counters, o2_lnet_ni_port(lnet, nis[i].nid));
	return counters;
}

/* Returns false if the write failed. */
static bool
report(const struct o2_router *router, bool json)
{
	struct o2_router_stats stats;

	o2_router_stats(router, &stats);
	if (!json) {
		printf("forwarded %" PRIu64 " messages (%s), dropped %" PRIu64 "\n",
		       stats.forwarded, text_size((double)stats.forwarded_bytes).s, stats.dropped);
		for (int reason = 0; o2_drop_reason_name(reason) != NULL; reason++)
			if (stats.drops[reason] != 0)
				printf("  %s: %" PRIu64 "\n", o2_drop_reason_name(reason),
				       stats.drops[reason]);
		return fflush(stdout) == 0;
	}

	json_t *result = json_pack(
		"{ss sI sI sI so}", "event", "result", "forwarded", (json_int_t)stats.forwarded,
		"forwarded_bytes", (json_int_t)stats.forwarded_bytes, "dropped",
		(json_int_t)stats.dropped, "counters", gather_counters(router, &stats));
	bool written = print_json_line(result);

	json_decref(result);
	return written;
}

static enum exit_status
run(struct node_options *options)
{
	struct o2_lnet_conf lnet_conf = {0};
	struct o2_router *router;
	struct o2_error error;
	unsigned int queues = 0;

	if (choose_queues(options->conf, &queues, &error) != 0)
		return say_error(&error);
	if (rte_lcore_count() > queues)
		lnet_conf.flags = O2_LNET_CONTROL_THREAD;
	if (o2_router_open(options->conf, &lnet_conf, &router, &error) != 0)
		return say_error(&error);

	struct o2_lnet *lnet = o2_router_lnet(router);

	launch_workers(lnet, queues);
	signals_accept();
	say_nis(lnet);
	say_pools(router, queues);
	/* A reader that has gone away is no reason to stop routing. */
	announce_ready(o2_lnet_port(lnet), options->json);
	o2_lnet_loop(o2_lnet_queue_at(lnet, 0),
	             &(struct o2_lnet_app){.work = follow_signals, .arg = router});
	rte_eal_mp_wait_lcore();

	bool written = report(router, options->json);

	o2_lnet_close(lnet);
	if (!written)
		say("cannot write the result");
	return written ? EXIT_OK : EXIT_FAILED;
}

int
main(int argc, char **argv)
{
	static const struct program program = {
		.introduction =
			"Forwards LNet messages between two or more networks, as a kernel's router "
			"does.\nSIGINT or SIGTERM makes it tell its peers to use other routers, "
			"drain, "
			"and report.\n\n"
			"Example:\n"
			"  o2-router -- --nid 192.0.2.9@o2ib,198.51.100.9@o2ib1\n",
		.flags = flags,
		.flag_count = RTE_DIM(flags),
		.presets = presets,
		.check = check,
		.run = run,
	};
	struct node_options options = {0};

	return program_main(&program, &options, argc, argv);
}
