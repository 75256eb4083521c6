/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's "show" and "clear" commands. */
#include "show.h"

#include <inttypes.h>

#include "common/text.h"
#include "server/server.h"

static void
show_rate(FILE *out, const struct tally *now, const struct tally *before, double seconds)
{
	double messages = (double)now->n[DELIVERED] - (double)before->n[DELIVERED];
	double bytes = (double)now->n[BYTES] - (double)before->n[BYTES];

	fprintf(out, " %14s, %10s", text_rate(messages / seconds, "msg/s").s,
	        text_rate(bytes / seconds, "B/s").s);
}

void
show_stats(struct view *view)
{
	struct tally sent = leader_tally(view->leader);
	uint64_t now = ticks_now();
	double seconds = ticks_to_seconds(now - view->shown_at);
	struct served served = {0};

	servers_add(view->node, &served);
	fprintf(view->out, "%-12s %26s %26s\n", view->running ? "running" : "stopped", "own runs",
	        "served for others");
	for (enum count c = 0; c < COUNTS; c++)
		fprintf(view->out, "  %-10s %26" PRIu64 " %26" PRIu64 "\n", count_name(c),
		        sent.n[c] - RTE_MIN(view->sent_base.n[c], sent.n[c]),
		        served.tally.n[c] - view->served_base.n[c]);
	fprintf(view->out, "  %-10s", "lately");
	show_rate(view->out, &sent, &view->sent_shown, seconds);
	show_rate(view->out, &served.tally, &view->served_shown, seconds);
	fputc('\n', view->out);
	view->shown_at = now;
	view->sent_shown = sent;
	view->served_shown = served.tally;
}

void
show_xstats(struct view *view)
{
	json_t *counters = node_add_counters(view->node, json_object()), *value;
	const char *name;

	json_object_foreach(counters, name, value)
		fprintf(view->out, "  %-32s %" JSON_INTEGER_FORMAT "\n", name,
		        json_integer_value(value) -
		                json_integer_value(json_object_get(view->xstats_base, name)));
	json_decref(counters);
}

void
clear_stats(struct view *view)
{
	struct served served = {0};

	servers_add(view->node, &served);
	view->served_base = served.tally;
	view->sent_base = leader_tally(view->leader);
	json_decref(view->xstats_base);
	view->xstats_base = node_add_counters(view->node, json_object());
}

void
show_port(struct view *view)
{
	const struct o2_port_info *info = o2_port_info(view->node->port);

	fprintf(view->out,
	        "  nid     %s\n  driver  %s\n  device  %s, %s\n  link    %s\n"
	        "  queues  %u data, %u client\n",
	        text_nid(info->nid).s, info->driver, info->device, info->detail,
	        o2_port_link_up(view->node->port) ? "up" : "down", info->queues, info->clients);
}

void
show_peers(struct view *view)
{
	struct o2_peer_info info;

	fprintf(view->out, "  %-24s %-10s %-7s %5s %5s %8s %10s\n", "nid", "state", "kind", "conns",
	        "depth", "connects", "set-up");
	for (uint32_t cursor = 0; o2_peer_list(view->node->port, &cursor, &info, 1) == 1;) {
		const char *kind = info.connects == 0 ? "-" : info.o2pmd ? "o2pmd" : "kernel";

		fprintf(view->out, "  %-24s %-10s %-7s %5u %5u %8" PRIu64 " %10s  %s\n",
		        text_nid(info.nid).s,
		        choice_name("down|connecting|waiting|up", info.state).s, kind, info.conns,
		        info.queue_depth, info.connects, text_time(info.connect_us).s,
		        info.state == O2_PEER_UP ? info.depth_text : info.last_error_text);
	}
}

void
show_config(struct view *view)
{
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char value[256] = "";

		o2_conf_get(o2_port_conf(view->node->port), option->name, value, sizeof(value));
		fprintf(view->out, "  %-24s %s\n", option->name, value);
	}
}
