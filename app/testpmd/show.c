/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's "show" and "clear" commands. */
#include <inttypes.h>

#include "prompt.h"

static void
show_rate(FILE *out, const struct tally *now, const struct tally *before, double seconds)
{
	double messages = (double)now->n[DELIVERED] - (double)before->n[DELIVERED];
	double bytes = (double)now->n[BYTES] - (double)before->n[BYTES];

	fprintf(out, " %14s, %10s", text_rate(messages / seconds, "msg/s").s,
	        text_rate(bytes / seconds, "B/s").s);
}

void
show_stats(struct prompt *prompt)
{
	struct tally sent = leader_tally(prompt->leader);
	uint64_t now = ticks_now();
	double seconds = ticks_to_seconds(now - prompt->shown_at);
	struct served served;

	node_served(prompt->node, &served);
	fprintf(prompt->out, "%-12s %26s %26s\n", prompt->running ? "running" : "stopped",
	        "own runs", "served for others");
	for (enum count c = 0; c < COUNTS; c++)
		fprintf(prompt->out, "  %-10s %26" PRIu64 " %26" PRIu64 "\n", count_name(c),
		        sent.n[c] - RTE_MIN(prompt->sent_base.n[c], sent.n[c]),
		        served.tally.n[c] - prompt->served_base.n[c]);
	fprintf(prompt->out, "  %-10s", "lately");
	show_rate(prompt->out, &sent, &prompt->sent_shown, seconds);
	show_rate(prompt->out, &served.tally, &prompt->served_shown, seconds);
	fputc('\n', prompt->out);
	prompt->shown_at = now;
	prompt->sent_shown = sent;
	prompt->served_shown = served.tally;
}

void
show_xstats(struct prompt *prompt)
{
	json_t *counters = add_port_counters(json_object(), prompt->node->port), *value;
	const char *name;

	json_object_foreach(counters, name, value)
		fprintf(prompt->out, "  %-32s %" JSON_INTEGER_FORMAT "\n", name,
		        json_integer_value(value) -
		                json_integer_value(json_object_get(prompt->xstats_base, name)));
	json_decref(counters);
}

void
clear_stats(struct prompt *prompt)
{
	struct served served;

	node_served(prompt->node, &served);
	prompt->served_base = served.tally;
	prompt->sent_base = leader_tally(prompt->leader);
	json_decref(prompt->xstats_base);
	prompt->xstats_base = add_port_counters(json_object(), prompt->node->port);
}

void
show_port(struct prompt *prompt)
{
	const struct o2_port_info *info = o2_port_info(prompt->node->port);

	fprintf(prompt->out,
	        "  nid     %s\n  driver  %s\n  device  %s, %s\n  link    %s\n"
	        "  queues  %u data, %u client\n",
	        text_nid(info->nid).s, info->driver, info->device, info->detail,
	        o2_port_link_up(prompt->node->port) ? "up" : "down", info->queues, info->clients);
}

void
show_peers(struct prompt *prompt)
{
	struct o2_peer_info info;

	fprintf(prompt->out, "  %-24s %-10s %-7s %5s %5s %8s %10s\n", "nid", "state", "kind",
	        "conns", "depth", "connects", "set-up");
	for (uint32_t cursor = 0; o2_peer_list(prompt->node->port, &cursor, &info, 1) == 1;) {
		const char *kind = info.connects == 0 ? "-" : info.o2pmd ? "o2pmd" : "kernel";

		fprintf(prompt->out, "  %-24s %-10s %-7s %5u %5u %8" PRIu64 " %10s  %s\n",
		        text_nid(info.nid).s,
		        choice_name("down|connecting|waiting|up", info.state).s, kind, info.conns,
		        info.queue_depth, info.connects, text_time(info.connect_us).s,
		        info.state == O2_PEER_UP ? info.depth_text : info.last_error_text);
	}
}

void
show_config(struct prompt *prompt)
{
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char value[256] = "";

		o2_conf_get(o2_port_conf(prompt->node->port), option->name, value, sizeof(value));
		fprintf(prompt->out, "  %-24s %s\n", option->name, value);
	}
}
