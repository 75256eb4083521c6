/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables that o2ctl reads from a running node: its peers, rails and services. */
#include "tables.h"

#include <stdio.h>
#include <string.h>

/* A node's own tables are shown with its first port, so that they appear once. */
static bool
is_first_of_node(const struct remote_port *port)
{
	return strcmp(remote_nid(port), remote_primary(port)) == 0;
}

static bool
on_same_net(const char *nid, const char *other)
{
	return strcmp(strchrnul(nid, '@'), strchrnul(other, '@')) == 0;
}

/*
 * Adds what the node knows of each peer NID to the port's row for it. A NID that the port has not
 * dialled gets a row too, if it is a Multi-Rail peer's and is on the port's network.
 */
static void
merge_node_peers(const struct remote_port *port, json_t *by_nid, json_t *known)
{
	static const char *const keys[] = {
		"primary", "multi_rail", "health", "failures", "recovery_pings",
	};
	size_t index;
	json_t *row;

	json_array_foreach(known, index, row) {
		const char *nid = string_at(row, "nid");
		json_t *peer = json_object_get(by_nid, nid);

		if (peer == NULL && integer_at(row, "multi_rail") != 0 &&
		    on_same_net(nid, remote_nid(port))) {
			peer = json_pack("{ss ss si}", "nid", nid, "state", "down", "conns", 0);
			json_object_set_new(by_nid, nid, peer);
		}
		for (size_t i = 0; i < RTE_DIM(keys); i++)
			json_object_set(peer, keys[i], json_object_get(row, keys[i]));
	}
}

json_t *
table_read_peers(const struct remote_port *port)
{
	json_t *peers = remote_rows(port, "peers,%ld", port->id);
	json_t *traffic = peers != NULL ? remote_rows(port, "traffic,%ld", port->id) : NULL;
	json_t *known =
		traffic != NULL ? remote_rows(port, "lnet/peers,%s", remote_primary(port)) : NULL;
	json_t *by_nid = json_object(), *rows = known != NULL ? json_array() : NULL, *row;
	const char *nid;
	size_t index;

	json_array_foreach(peers, index, row) {
		json_object_set(row, "primary", json_object_get(row, "nid"));
		json_object_set(by_nid, string_at(row, "nid"), row);
	}
	json_array_foreach(traffic, index, row)
		json_object_update(json_object_get(by_nid, string_at(row, "nid")), row);
	merge_node_peers(port, by_nid, known);
	json_object_foreach(by_nid, nid, row) {
		json_object_set_new(row, "up",
		                    json_integer(strcmp(string_at(row, "state"), "up") == 0));
		json_array_append(rows, row);
	}
	json_decref(by_nid);
	json_decref(known);
	json_decref(traffic);
	json_decref(peers);
	return rows;
}

static json_t *
read_rails(const struct remote_port *port)
{
	json_t *rails = is_first_of_node(port)
	                        ? remote_rows(port, "lnet/rails,%s", remote_nid(port))
	                        : json_array();
	size_t index;
	json_t *rail;

	json_array_foreach(rails, index, rail)
		json_object_set_new(rail, "up",
		                    json_integer(strcmp(string_at(rail, "state"), "up") == 0));
	return rails;
}

json_t *
table_read_services(const struct remote_port *port)
{
	json_t *numbers = remote_ask(port, "rpc/services,%s", remote_nid(port)), *number;
	json_t *rows = numbers != NULL ? json_array() : NULL;
	size_t index;

	json_array_foreach(numbers, index, number) {
		json_int_t value = json_integer_value(number);
		json_t *stats = remote_ask(port, "rpc/service,%s,%" JSON_INTEGER_FORMAT,
		                           remote_nid(port), value);
		const char *name = string_at(stats, "name");
		char label[160];

		/* Two services may have one name, and one that is only called here has none. */
		snprintf(label, sizeof(label), "%" JSON_INTEGER_FORMAT "%s%s", value,
		         *name != '\0' ? ":" : "", name);
		if (json_is_object(stats)) {
			json_t *row = json_pack("{so sI}", "service", text_to_json(label), "number",
			                        value);

			json_object_update(row, stats);
			json_array_append_new(rows, row);
		}
		json_decref(stats);
	}
	json_decref(numbers);
	return rows;
}

static json_t *
read_router(const struct remote_port *port)
{
	json_t *info = remote_ask(port, "router/info,%s", remote_nid(port));

	if (json_is_object(info))
		return json_pack("[o]", info);
	json_decref(info);
	return info != NULL ? json_array() : NULL;
}

static json_t *
read_pools(const struct remote_port *port)
{
	return remote_rows(port, "router/pools,%s", remote_nid(port));
}

static json_t *
read_flows(const struct remote_port *port)
{
	json_t *flows = remote_rows(port, "router/flows,%s", remote_nid(port)), *flow;
	size_t index;

	json_array_foreach(flows, index, flow)
		json_object_set_new(
			flow, "flow",
			json_sprintf("%s to %s", string_at(flow, "from"), string_at(flow, "to")));
	return flows;
}

static json_t *
read_drops(const struct remote_port *port)
{
	return remote_rows(port, "router/drops,%s", remote_nid(port));
}

static const struct column peer_columns[] = {
	{"up", COLUMN_GAUGE, NULL, "Whether the port has a connection to this peer NID"},
	{"queue_depth", COLUMN_GAUGE, NULL, "The negotiated queue depth"},
	{"health", COLUMN_GAUGE, NULL, "The peer NID's health, from 0 to 1000"},
	{"connects", COLUMN_COUNTER, NULL, "Connections established"},
	{"failures", COLUMN_COUNTER, NULL, "Failed sends that were charged to the peer NID"},
	{"tx_messages", COLUMN_COUNTER, NULL, "Messages sent to the peer"},
	{"tx_bytes", COLUMN_COUNTER, NULL, "Payload bytes sent to the peer"},
	{"rx_messages", COLUMN_COUNTER, NULL, "Messages received from the peer"},
	{"rx_bytes", COLUMN_COUNTER, NULL, "Payload bytes received from the peer"},
	{.key = NULL},
};

static const struct column rail_columns[] = {
	{"state", COLUMN_TEXT, "STATE", NULL},
	{"up", COLUMN_GAUGE, NULL, "Whether the NI is in use and its link is up"},
	{"health", COLUMN_GAUGE, "HEALTH", "The NI's health, from 0 to 1000"},
	{"tx_messages", COLUMN_COUNTER, NULL, "Messages sent from the NI"},
	{"tx_bytes", COLUMN_COUNTER, "SENT", "Payload bytes sent from the NI"},
	{"rx_messages", COLUMN_COUNTER, NULL, "Messages received on the NI"},
	{"rx_bytes", COLUMN_COUNTER, "RECEIVED", "Payload bytes received on the NI"},
	{"failures", COLUMN_COUNTER, "FAILURES", "Failed sends that were charged to the NI"},
	{"resends", COLUMN_COUNTER, NULL, "Messages that were moved to another rail"},
	{"recovery_pings", COLUMN_COUNTER, NULL, "Pings that tested whether the NI works again"},
	{.key = NULL},
};

static const struct column service_columns[] = {
	{"calls", COLUMN_COUNTER, "CALLS", "Calls made"},
	{"completed", COLUMN_COUNTER, NULL, "Calls that completed"},
	{"failed", COLUMN_COUNTER, "FAILED", "Calls that completed without a call reply"},
	{"resent", COLUMN_COUNTER, NULL, "Call requests sent again"},
	{"call_samples", COLUMN_COUNTER, NULL, "Calls that were timed"},
	{"call_p50_ns", COLUMN_NANOSECONDS, NULL, "The median time from a call to its reply"},
	{"call_p99_ns", COLUMN_NANOSECONDS, "CALL P99", "The 99th percentile of that time"},
	{"call_max_ns", COLUMN_NANOSECONDS, NULL, "The longest such time"},
	{"handled", COLUMN_COUNTER, "HANDLED", "Runs of the handler"},
	{"replied", COLUMN_COUNTER, NULL, "Call replies sent"},
	{"abandoned", COLUMN_COUNTER, NULL, "Call replies whose caller had gone"},
	{"duplicates", COLUMN_COUNTER, NULL,
         "Call requests that came again, and were not run again"},
	{"deferred", COLUMN_COUNTER, NULL, "Call requests sent back because of overload"},
	{"bytes_read", COLUMN_COUNTER, NULL, "Bytes of bulk read from clients"},
	{"bytes_written", COLUMN_COUNTER, NULL, "Bytes of bulk written to clients"},
	{"pieces_retried", COLUMN_COUNTER, NULL, "Pieces of bulk that were moved again"},
	{"handler_samples", COLUMN_COUNTER, NULL, "Runs of the handler that were timed"},
	{"handler_p50_ns", COLUMN_NANOSECONDS, NULL,
         "The median time from a call's arrival to its reply"},
	{"handler_p99_ns", COLUMN_NANOSECONDS, "SERVE P99", "The 99th percentile of that time"},
	{"handler_max_ns", COLUMN_NANOSECONDS, NULL, "The longest such time"},
	{.key = NULL},
};

static const struct column router_columns[] = {
	{"state", COLUMN_TEXT, "STATE", NULL},
	{"advertised", COLUMN_GAUGE, NULL,
         "Whether the router offers itself, and is not draining or off"},
	{"forwarded", COLUMN_COUNTER, "FORWARDED", "Messages passed to their next hop"},
	{"forwarded_bytes", COLUMN_COUNTER, NULL, "Payload bytes passed to the next hop"},
	{"buffered", COLUMN_COUNTER, NULL, "Messages that took a router buffer"},
	{"resent", COLUMN_COUNTER, NULL, "Messages that were moved to another path"},
	{"dropped", COLUMN_COUNTER, "DROPPED", "Messages that the router dropped"},
	{"dropped_bytes", COLUMN_COUNTER, NULL, "Payload bytes that the router dropped"},
	{"waiting", COLUMN_GAUGE, "WAITING", "Messages that wait, and keep their sender's credit"},
	{"stalled", COLUMN_GAUGE, "STALLED", "Destinations that take no messages"},
	{.key = NULL},
};

static const struct column pool_columns[] = {
	{"buffers", COLUMN_GAUGE, "BUFFERS", "The router buffers in the pool"},
	{"free", COLUMN_GAUGE, "FREE", "Those that are free"},
	{"least_free", COLUMN_GAUGE, "LEAST", "The fewest that have been free"},
	{.key = NULL},
};

static const struct column flow_columns[] = {
	{"messages", COLUMN_COUNTER, "MESSAGES", "Messages forwarded from one network to another"},
	{"bytes", COLUMN_COUNTER, "BYTES", "Payload bytes forwarded from one network to another"},
	{.key = NULL},
};

static const struct column drop_columns[] = {
	{"messages", COLUMN_COUNTER, NULL, "Messages that the router dropped for this reason"},
	{.key = NULL},
};

const struct table tables[] = {
	{"rails", "rail", "nid", "RAIL", 2, read_rails, rail_columns},
	{"services", "service", "service", "SERVICE", 1, table_read_services, service_columns},
	{"routers", "router", "nid", "ROUTER", 1, read_router, router_columns},
	{"pools", "pool", "pool", "POOL", 1, read_pools, pool_columns},
	{"flows", "flow", "flow", "FLOW", 1, read_flows, flow_columns},
	{"drops", "drop", "reason", NULL, 0, read_drops, drop_columns},
	{"peers", "peer", "nid", NULL, 0, table_read_peers, peer_columns},
	{.name = NULL},
};

bool
tables_read(const struct remote_port *port, json_t *object)
{
	for (const struct table *table = tables; table->name != NULL; table++)
		if (json_object_set_new(object, table->name, table->read(port)) != 0)
			return false;
	return true;
}
