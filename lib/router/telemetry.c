/* SPDX-License-Identifier: BSD-3-Clause */
/* The /o2/router/ commands of rte_telemetry. Each takes the router's primary NID first. */
#include "telemetry.h"

#include <errno.h>

#include "common/telemetry_reply.h"
#include "port/telemetry.h"
#include "state.h"

#define FLOWS_PER_PAGE 64

static const struct o2_router *
router_of(const struct o2_lnet *node)
{
	return node->forwards ? node->transit->arg : NULL;
}

static int
tell_info(const struct o2_lnet *node, const char *arg __rte_unused, struct rte_tel_data *reply)
{
	const struct o2_router *router = router_of(node);
	struct o2_router_stats stats;
	char nid[O2_NID_TEXT_SIZE];

	if (router == NULL)
		return -ENOENT;
	o2_router_stats(router, &stats);
	reply_add_text(reply, "nid", o2_nid_format(node->nid, nid));
	reply_add_text(reply, "state", o2_router_state_name(o2_router_state(router)));
	reply_add_number(reply, "advertised", o2_router_state(router) == O2_ROUTER_FORWARDING);
	reply_add_number(reply, "queues", router->queue_count);
	reply_add_number(reply, "forwarded", stats.forwarded);
	reply_add_number(reply, "forwarded_bytes", stats.forwarded_bytes);
	reply_add_number(reply, "buffered", stats.buffered);
	reply_add_number(reply, "resent", stats.resent);
	reply_add_number(reply, "dropped", stats.dropped);
	reply_add_number(reply, "dropped_bytes", stats.dropped_bytes);
	reply_add_number(reply, "waiting", stats.waiting);
	reply_add_number(reply, "stalled", stats.stalled);
	return 0;
}

static int
tell_drops(const struct o2_lnet *node, const char *arg __rte_unused, struct rte_tel_data *reply)
{
	const struct o2_router *router = router_of(node);
	struct o2_router_stats stats;
	struct rte_tel_data *row;

	if (router == NULL)
		return -ENOENT;
	o2_router_stats(router, &stats);
	for (int reason = 0;
	     o2_drop_reason_name(reason) != NULL && (row = reply_add_row(reply, reason)) != NULL;
	     reason++) {
		reply_add_text(row, "reason", o2_drop_reason_name(reason));
		reply_add_number(row, "messages", stats.drops[reason]);
	}
	return 0;
}

static int
tell_pools(const struct o2_lnet *node, const char *arg, struct rte_tel_data *reply)
{
	const struct o2_router *router = router_of(node);
	uint32_t queue = O2_ROUTER_ALL_QUEUES;
	struct o2_router_pool_info info;
	struct rte_tel_data *row;

	if (router == NULL || !telemetry_read_cursor(arg, &queue))
		return -ENOENT;
	for (int pool = 0; o2_router_pool_get(router, queue, pool, &info) == 0 &&
	                   (row = reply_add_row(reply, pool)) != NULL;
	     pool++) {
		reply_add_text(row, "pool", info.name);
		reply_add_number(row, "buffer_size", info.buffer_size);
		reply_add_number(row, "buffers", info.buffers);
		reply_add_number(row, "free", info.free);
		reply_add_number(row, "least_free", info.least_free);
	}
	return 0;
}

static int
tell_flows(const struct o2_lnet *node, const char *arg, struct rte_tel_data *reply)
{
	const struct o2_router *router = router_of(node);
	struct o2_router_flow flows[LNET_MAX_NIS * LNET_MAX_NIS];
	char net[O2_NID_TEXT_SIZE];
	struct rte_tel_data *row;
	uint32_t cursor = 0;

	if (router == NULL || !telemetry_read_cursor(arg, &cursor))
		return -ENOENT;

	const unsigned int count = o2_router_flows(router, flows, RTE_DIM(flows));

	for (unsigned int rows = 0;
	     cursor < count && rows < FLOWS_PER_PAGE && (row = reply_add_row(reply, rows)) != NULL;
	     rows++, cursor++) {
		reply_add_text(row, "from", o2_net_format(flows[cursor].from_net, net));
		reply_add_text(row, "to", o2_net_format(flows[cursor].to_net, net));
		reply_add_number(row, "messages", flows[cursor].messages);
		reply_add_number(row, "bytes", flows[cursor].bytes);
	}
	if (cursor < count)
		reply_add_number(reply, "next", cursor);
	return 0;
}

static const struct {
	const char *name;
	telemetry_node_fn *tell;
	const char *help;
} commands[] = {
	{"/o2/router/info", tell_info, "Returns a router's state and totals. Parameters: NID"},
	{"/o2/router/drops", tell_drops, "Returns a router's drops, by reason. Parameters: NID"},
	{"/o2/router/pools", tell_pools, "Returns a router's pools. Parameters: NID[,QUEUE]"},
	{"/o2/router/flows", tell_flows, "Returns a router's flows. Parameters: NID[,CURSOR]"},
};

static int
answer(const char *command, const char *params, struct rte_tel_data *reply)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		if (strcmp(command, commands[i].name) == 0)
			return telemetry_read_node(params, commands[i].tell, reply);
	return -ENOENT;
}

void
router_telemetry_register(void)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, answer, commands[i].help);
}
