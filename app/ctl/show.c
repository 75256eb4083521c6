/* SPDX-License-Identifier: BSD-3-Clause */
/* "net show", "peer show" and "stats". Where lnetctl has a key for something, so do they. */
#include "show.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "remote.h"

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

static bool
read_net(const struct options *options, const struct remote_port *port, json_t *nets)
{
	json_t *tunables = remote_read(port, "options", NULL);
	json_t *ni;

	(void)options;
	if (tunables == NULL)
		return false;
	ni = json_pack("{ss ss sI}", "nid", string_at(port->info, "nid"), "status",
	               string_at(port->info, "status"), "pid", (json_int_t)port->pid);
	json_object_update(ni, port->info);
	make_boolean(ni, "windows");
	json_object_set_new(ni, "service", json_integer(option_number(tunables, "service")));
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

/* Gives a text its name for people, or drops it if it is empty. */
static void
rename_text(json_t *object, const char *from, const char *to)
{
	if (*string_at(object, from) != '\0')
		json_object_set(object, to, json_object_get(object, from));
	json_object_del(object, from);
}

static void
append_peer(json_t *list, const struct remote_port *port, json_t *peer)
{
	make_boolean(peer, "o2pmd");
	make_boolean(peer, "packing");
	rename_text(peer, "last_error_text", "last_error_reason");
	rename_text(peer, "depth_text", "depth_reason");
	json_array_append_new(list, json_pack("{ss ss s[O]}", "primary nid", string_at(peer, "nid"),
	                                      "local nid", string_at(port->info, "nid"), "peer ni",
	                                      peer));
}

static bool
read_peers(const struct options *options, const struct remote_port *port, json_t *list)
{
	json_t *reply = options->operand_count > 0 ? remote_ask(port, "peer", options->operands[0])
	                                           : remote_peers(port);
	size_t index;
	json_t *peer;

	if (reply == NULL)
		return false;
	if (json_is_object(reply))
		append_peer(list, port, reply);
	json_array_foreach(reply, index, peer)
		append_peer(list, port, peer);
	json_decref(reply);
	return true;
}

int
command_peer_show(const struct options *options)
{
	struct o2_error error;
	json_t *peers;
	o2_nid_t nid;
	int status;

	if (options->operand_count > 0 && o2_nid_parse(options->operands[0], &nid, &error) != 0)
		return complain(EXIT_USAGE, "%s", error.text);
	status = read_ports(options, read_peers, &peers);
	if (peers == NULL)
		return status;
	if (options->operand_count > 0 && json_array_size(peers) == 0)
		status = complain(EXIT_FAILED, "no port has a record of %s", options->operands[0]);
	print_tree(options, json_pack("{so}", "peer", peers));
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
	if (options->prometheus)
		json_object_set_new(entry, "help", read_help(port, counters));
	json_array_append_new(list, entry);
	return true;
}

static void
print_sample(const char *name, const char *suffix, const json_t *entry, json_int_t value)
{
	printf("o2pmd_%s%s{nid=\"%s\",pid=\"%" JSON_INTEGER_FORMAT "\"} %" JSON_INTEGER_FORMAT "\n",
	       name, suffix, string_at(entry, "nid"), integer_at(entry, "pid"), value);
}

/* The format wants all of a metric's samples together. */
static void
print_prometheus(json_t *list)
{
	json_t *metrics = json_object(), *entry, *help;
	const char *name;
	size_t index;

	puts("# HELP o2pmd_link_up Whether the device is present and its link is up.\n"
	     "# TYPE o2pmd_link_up gauge");
	json_array_foreach(list, index, entry) {
		print_sample("link_up", "", entry, strcmp(string_at(entry, "status"), "up") == 0);
		json_object_update(metrics, json_object_get(entry, "help"));
	}
	json_object_foreach(metrics, name, help) {
		printf("# HELP o2pmd_%s_total %s\n# TYPE o2pmd_%s_total counter\n", name,
		       string_at(metrics, name), name);
		json_array_foreach(list, index, entry) {
			json_t *value = json_object_get(json_object_get(entry, "counters"), name);

			if (value != NULL)
				print_sample(name, "_total", entry, json_integer_value(value));
		}
	}
	json_decref(metrics);
	json_decref(list);
}

int
command_stats(const struct options *options)
{
	json_t *list;
	int status = read_ports(options, read_stats, &list);

	if (list != NULL && options->prometheus)
		print_prometheus(list);
	else if (list != NULL)
		print_tree(options, json_pack("{so}", "statistics", list));
	return status;
}
