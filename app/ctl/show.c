/* SPDX-License-Identifier: BSD-3-Clause */
/* "net show", "peer show", "service show" and "stats". They use lnetctl's keys where it has them.
 */
#include "show.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "prometheus.h"
#include "settings.h"
#include "tables.h"

/* Appends what it reads of one port to a list. */
typedef bool reader_fn(const struct options *options, const struct remote_port *port, json_t *list);

/* *list is NULL if no port was found. */
static int
read_ports(const struct options *options, reader_fn *reader, json_t **list)
{
	struct remote_ports found;
	bool complete;

	*list = NULL;
	if (!remote_find(options, &found))
		return EXIT_FAILED;
	*list = json_array();
	complete = !found.incomplete;
	for (size_t i = 0; i < found.count; i++)
		complete &= reader(options, &found.ports[i], *list);
	remote_close(&found);
	return complete ? EXIT_OK : EXIT_FAILED;
}

static json_int_t
option_number(const json_t *options, const char *name)
{
	return strtoll(string_at(options, name), NULL, 10);
}

/* The list of local NIs on a port's network. */
static json_t *
nis_of(json_t *nets, const struct remote_port *port)
{
	const char *name = strchrnul(string_at(port->info, "nid"), '@') + 1;
	size_t index;
	json_t *net;

	json_array_foreach(nets, index, net)
		if (strcmp(string_at(net, "net type"), name) == 0)
			return json_object_get(net, "local NI(s)");
	net = json_pack("{ss s[]}", "net type", name, "local NI(s)");
	json_array_append_new(nets, net);
	return json_object_get(net, "local NI(s)");
}

static void
make_boolean(json_t *object, const char *key)
{
	json_object_set_new(object, key, json_boolean(integer_at(object, key) != 0));
}

/* Adds what the node knows of the NI, under lnetctl's keys. */
static void
describe_rail(json_t *ni, const struct remote_port *port)
{
	size_t index;
	json_t *rail;

	json_array_foreach(port->rails, index, rail) {
		if (strcmp(string_at(rail, "nid"), remote_nid(port)) != 0)
			continue;
		json_object_set_new(ni, "primary nid", json_string(remote_primary(port)));
		json_object_set(ni, "state", json_object_get(rail, "state"));
		if (integer_at(rail, "priority") != UINT32_MAX)
			json_object_set(ni, "priority", json_object_get(rail, "priority"));
		json_object_set_new(ni, "health stats",
		                    json_pack("{sI sI sI sI}", "health value",
		                              integer_at(rail, "health"), "error",
		                              integer_at(rail, "failures"), "resends",
		                              integer_at(rail, "resends"), "ping_count",
		                              integer_at(rail, "recovery_pings")));
	}
}

/* counts has the members tx_messages, rx_messages and rx_bytes, and the one called tx_bytes_key. */
static json_t *
describe_traffic(const json_t *counts, const char *tx_bytes_key)
{
	return json_pack("{sI sI sI sI}", "send_count", integer_at(counts, "tx_messages"),
	                 "recv_count", integer_at(counts, "rx_messages"), "send_length",
	                 integer_at(counts, tx_bytes_key), "recv_length",
	                 integer_at(counts, "rx_bytes"));
}

static bool
read_net(const struct options *options __rte_unused, const struct remote_port *port, json_t *nets)
{
	json_t *tunables = remote_read(port, "options", NULL);
	json_t *counters = tunables != NULL ? remote_read(port, "xstats", NULL) : NULL;
	json_t *ni;

	if (counters == NULL) {
		json_decref(tunables);
		return false;
	}
	ni = json_pack("{ss ss sI}", "nid", remote_nid(port), "status",
	               string_at(port->info, "status"), "pid", (json_int_t)port->pid);
	json_object_update(ni, port->info);
	make_boolean(ni, "windows");
	json_object_set_new(ni, "service", json_integer(option_number(tunables, "service")));
	describe_rail(ni, port);
	json_object_set_new(ni, "statistics", describe_traffic(counters, "tx_payload_bytes"));
	json_object_set_new(
		ni, "tunables",
		json_pack("{sI}", "peer_credits", option_number(tunables, "peer_credits")));
	json_object_set_new(ni, "lnd tunables",
	                    json_pack("{sI sI sI sI}", "peercredits_hiw",
	                              option_number(tunables, "peer_credits_hiw"), "conns_per_peer",
	                              option_number(tunables, "conns_per_peer"), "timeout",
	                              option_number(tunables, "timeout"), "tos",
	                              option_number(tunables, "tos")));
	json_array_append_new(nis_of(nets, port), ni);
	json_decref(tunables);
	json_decref(counters);
	return true;
}

int
command_net_show(const struct options *options)
{
	json_t *nets;
	int status = read_ports(options, read_net, &nets);

	if (nets != NULL)
		print_tree(options, json_pack("{so}", "net", nets));
	return status;
}

/* Renames a text member, or drops it if it is empty. */
static void
rename_text(json_t *object, const char *from, const char *to)
{
	if (*string_at(object, from) != '\0')
		json_object_set(object, to, json_object_get(object, from));
	json_object_del(object, from);
}

/* Turns a row of the peers table into an item of "peer ni". */
static void
describe_peer_ni(json_t *peer, const struct remote_port *port)
{
	static const char *const moved[] = {
		"tx_messages", "rx_messages", "tx_bytes", "rx_bytes",       "primary",
		"multi_rail",  "health",      "failures", "recovery_pings", "up",
	};

	if (json_object_get(peer, "o2pmd") != NULL) {
		make_boolean(peer, "o2pmd");
		make_boolean(peer, "packing");
	}
	rename_text(peer, "last_error_text", "last_error_reason");
	rename_text(peer, "depth_text", "depth_reason");
	json_object_set_new(peer, "local nid", json_string(remote_nid(port)));
	/* A peer's traffic is counted only while it is connected. */
	if (json_object_get(peer, "tx_bytes") != NULL)
		json_object_set_new(peer, "statistics", describe_traffic(peer, "tx_bytes"));
	if (json_object_get(peer, "health") != NULL)
		json_object_set_new(peer, "health stats",
		                    json_pack("{sI sI sI}", "health value",
		                              integer_at(peer, "health"), "error",
		                              integer_at(peer, "failures"), "ping_count",
		                              integer_at(peer, "recovery_pings")));
	for (size_t i = 0; i < RTE_DIM(moved); i++)
		json_object_del(peer, moved[i]);
}

/* by_name holds one entry for each remote node that each local node knows. */
static void
add_peer(json_t *by_name, const struct remote_port *port, json_t *peer)
{
	const char *primary = string_at(peer, "primary");
	char name[256];
	json_t *entry;

	snprintf(name, sizeof(name), "%ld %s %s", port->pid, remote_primary(port), primary);
	entry = json_object_get(by_name, name);
	if (entry == NULL) {
		entry = json_pack("{ss ss sb s[]}", "primary nid", primary, "local nid",
		                  remote_primary(port), "Multi-Rail",
		                  integer_at(peer, "multi_rail") != 0, "peer ni");
		json_object_set_new(by_name, name, entry);
	}
	describe_peer_ni(peer, port);
	json_array_append(json_object_get(entry, "peer ni"), peer);
}

/* The list has one item: the object that add_peer() fills. */
static bool
read_peers(const struct options *options __rte_unused, const struct remote_port *port, json_t *list)
{
	json_t *peers = table_read_peers(port), *peer;
	size_t index;

	if (json_array_size(list) == 0)
		json_array_append_new(list, json_object());
	json_array_foreach(peers, index, peer)
		add_peer(json_array_get(list, 0), port, peer);
	json_decref(peers);
	return peers != NULL;
}

static bool
has_nid(const json_t *entry, const char *nid)
{
	size_t index;
	json_t *ni;

	json_array_foreach(json_object_get(entry, "peer ni"), index, ni)
		if (strcmp(string_at(ni, "nid"), nid) == 0)
			return true;
	return strcmp(string_at(entry, "primary nid"), nid) == 0;
}

int
command_peer_show(const struct options *options)
{
	json_t *list, *peers, *entry;
	struct o2_error error;
	const char *name;
	o2_nid_t nid = 0;
	int status;

	if (options->operand_count > 0 && parse_one_nid(options->operands[0], &nid, &error) != 0)
		return complain(EXIT_USAGE, "%s", error.text);
	status = read_ports(options, read_peers, &list);
	if (list == NULL)
		return status;
	peers = json_array();
	json_object_foreach(json_array_get(list, 0), name, entry)
		if (options->operand_count == 0 || has_nid(entry, text_nid(nid).s))
			json_array_append(peers, entry);
	json_decref(list);
	if (options->operand_count > 0 && json_array_size(peers) == 0)
		status = complain(EXIT_FAILED, "no port has a record of %s", options->operands[0]);
	print_tree(options, json_pack("{so}", "peer", peers));
	return status;
}

static bool
read_services(const struct options *options __rte_unused, const struct remote_port *port,
              json_t *list)
{
	json_t *services = table_read_services(port);
	size_t index;
	json_t *service;

	json_array_foreach(services, index, service) {
		json_t *entry =
			json_pack("{ss sI}", "nid", remote_nid(port), "pid", (json_int_t)port->pid);

		make_boolean(service, "served");
		json_object_update(entry, service);
		json_array_append_new(list, entry);
	}
	json_decref(services);
	return services != NULL;
}

int
command_service_show(const struct options *options)
{
	json_t *services;
	int status = read_ports(options, read_services, &services);

	if (services != NULL)
		print_tree(options, json_pack("{so}", "service", services));
	return status;
}

static json_t *
read_help(const struct remote_port *port, json_t *counters)
{
	json_t *help = json_object(), *value;
	const char *name;

	json_object_foreach(counters, name, value) {
		json_t *reply = remote_read(port, "xstats", name);

		if (reply == NULL)
			break;
		json_object_set(help, name, json_object_get(reply, "help"));
		json_decref(reply);
	}
	return help;
}

static bool
read_stats(const struct options *options, const struct remote_port *port, json_t *list)
{
	json_t *counters = remote_read(port, "xstats", NULL);
	json_t *entry;

	if (counters == NULL)
		return false;
	entry = json_pack("{ss sI ss so}", "nid", string_at(port->info, "nid"), "pid",
	                  (json_int_t)port->pid, "status", string_at(port->info, "status"),
	                  "counters", counters);
	json_array_append_new(list, entry);
	if (!options->prometheus)
		return true;
	json_object_set_new(entry, "help", read_help(port, counters));
	return tables_read(port, entry);
}

int
command_stats(const struct options *options)
{
	json_t *list;
	int status = read_ports(options, read_stats, &list);

	if (list != NULL && options->prometheus)
		prometheus_print(list);
	else if (list != NULL)
		print_tree(options, json_pack("{so}", "statistics", list));
	return status;
}
