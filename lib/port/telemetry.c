/* SPDX-License-Identifier: BSD-3-Clause */
/* The /o2/ commands of rte_telemetry. They run on its threads, and read by the public API alone. */
#include "telemetry.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "common/log.h"
#include "common/telemetry_reply.h"
#include "o2_peer.h"
#include "o2_stats.h"
#include "wire/nid_text.h"

/* A reply holds 16 KiB, and silently loses what does not fit. A peer takes at most 900 bytes. */
#define PEERS_PER_PAGE 16
/* A peer's traffic takes at most 200. */
#define TRAFFIC_PER_PAGE 64

struct shown_port {
	TAILQ_ENTRY(shown_port) link;
	struct o2_port *port;
	uint32_t id;
	const struct o2_lnet *node; /* the node whose first port this is, or NULL */
};

/* The list is global because rte_telemetry hands its callbacks no context. */
static struct {
	pthread_mutex_t lock;
	TAILQ_HEAD(, shown_port) ports;
	uint32_t next_id;
	/*
	 * Held while a command reads a node. That takes the node's own lock, under which the node
	 * opens and closes ports, so the lock of the list cannot be held then.
	 */
	pthread_mutex_t node_lock;
} shown = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .node_lock = PTHREAD_MUTEX_INITIALIZER,
           .ports = TAILQ_HEAD_INITIALIZER(shown.ports)};

/* An incarnation is text, since a peer may pick one that overflows a JSON reader's integers. */
static void
add_identity(struct rte_tel_data *dict, o2_nid_t nid, uint64_t incarnation)
{
	char text[O2_NID_TEXT_SIZE];

	reply_add_text(dict, "nid", o2_nid_format(nid, text));
	snprintf(text, sizeof(text), "%#" PRIx64, incarnation);
	reply_add_text(dict, "incarnation", text);
}

static int
tell_info(const struct o2_port *port, const char *arg __rte_unused, struct rte_tel_data *reply)
{
	const struct o2_port_info *info = o2_port_info(port);

	add_identity(reply, info->nid, info->incarnation);
	reply_add_text(reply, "status", o2_port_link_up(port) ? "up" : "down");
	reply_add_text(reply, "program", program_invocation_short_name);
	reply_add_text(reply, "driver", info->driver);
	reply_add_text(reply, "device", info->device);
	reply_add_text(reply, "detail", info->detail);
	rte_tel_data_add_dict_int(reply, "socket", info->socket);
	reply_add_number(reply, "queues", info->queues);
	reply_add_number(reply, "clients", info->clients);
	reply_add_number(reply, "link_mbps", info->link_mbps);
	reply_add_number(reply, "windows", info->windows);
	return 0;
}

static int
tell_options(const struct o2_port *port, const char *arg __rte_unused, struct rte_tel_data *reply)
{
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char value[RTE_TEL_MAX_STRING_LEN + 1];

		o2_conf_get(o2_port_conf(port), option->name, value, sizeof(value));
		reply_add_text(reply, option->name, value);
	}
	return 0;
}

/* With a counter's name, it gives that one and its help, since all the help would not fit. */
static int
tell_xstats(const struct o2_port *port, const char *name, struct rte_tel_data *reply)
{
	struct o2_xstat xstats[RTE_TEL_MAX_DICT_ENTRIES];
	size_t count = o2_xstats_get(port, xstats, RTE_DIM(xstats));

	for (size_t i = 0; i < count && i < RTE_DIM(xstats); i++) {
		if (*name == '\0') {
			reply_add_number(reply, xstats[i].name, xstats[i].value);
		} else if (strcmp(name, xstats[i].name) == 0) {
			reply_add_number(reply, "value", xstats[i].value);
			reply_add_text(reply, "help", xstats[i].help);
			return 0;
		}
	}
	return *name == '\0' ? 0 : -ENOENT;
}

static void
describe_peer(struct rte_tel_data *dict, const struct o2_peer_info *peer)
{
	static const char *const states[] = {
		[O2_PEER_DOWN] = "down",
		[O2_PEER_CONNECTING] = "connecting",
		[O2_PEER_WAITING] = "waiting",
		[O2_PEER_UP] = "up",
	};

	add_identity(dict, peer->nid, peer->incarnation);
	reply_add_text(dict, "state", states[peer->state]);
	reply_add_number(dict, "o2pmd", peer->o2pmd);
	reply_add_number(dict, "packing", peer->packing);
	reply_add_number(dict, "queue_depth", peer->queue_depth);
	reply_add_number(dict, "max_frags", peer->max_frags);
	reply_add_number(dict, "conns", peer->conns);
	reply_add_number(dict, "connects", peer->connects);
	reply_add_number(dict, "connect_us", peer->connect_us);
	reply_add_number(dict, "home", peer->home);
	reply_add_number(dict, "retries", peer->retries);
	reply_add_number(dict, "dead_dials", peer->dead_dials);
	rte_tel_data_add_dict_int(dict, "last_error", peer->last_error);
	reply_add_text(dict, "last_error_text", peer->last_error_text);
	reply_add_text(dict, "depth_text", peer->depth_text);
}

static int
tell_peer(const struct o2_port *port, const char *arg, struct rte_tel_data *reply)
{
	struct o2_peer_info peer;
	o2_nid_t nid;

	if (o2_nid_parse(arg, &nid, NULL) != 0 || o2_peer_get(port, nid, &peer) != 0)
		return -ENOENT;
	describe_peer(reply, &peer);
	return 0;
}

bool
telemetry_read_cursor(const char *text, uint32_t *cursor)
{
	return *text == '\0' || (nid_scan_number(&text, UINT32_MAX, cursor) && *text == '\0');
}

static int
tell_peers(const struct o2_port *port, const char *arg, struct rte_tel_data *reply)
{
	struct o2_peer_info peers[PEERS_PER_PAGE];
	struct rte_tel_data *row;
	uint32_t cursor = 0;
	unsigned int count;

	if (!telemetry_read_cursor(arg, &cursor))
		return -EINVAL;
	count = o2_peer_list(port, &cursor, peers, PEERS_PER_PAGE);
	if (count == PEERS_PER_PAGE)
		reply_add_number(reply, "next", cursor);
	for (unsigned int i = 0; i < count && (row = reply_add_row(reply, i)) != NULL; i++)
		describe_peer(row, &peers[i]);
	return 0;
}

static int
tell_traffic(const struct o2_port *port, const char *arg, struct rte_tel_data *reply)
{
	struct o2_peer_traffic peers[TRAFFIC_PER_PAGE];
	char nid[O2_NID_TEXT_SIZE];
	struct rte_tel_data *row;
	uint32_t cursor = 0;
	unsigned int count;

	if (!telemetry_read_cursor(arg, &cursor))
		return -EINVAL;
	count = o2_peer_traffic_list(port, &cursor, peers, TRAFFIC_PER_PAGE);
	if (count == TRAFFIC_PER_PAGE)
		reply_add_number(reply, "next", cursor);
	for (unsigned int i = 0; i < count && (row = reply_add_row(reply, i)) != NULL; i++) {
		reply_add_text(row, "nid", o2_nid_format(peers[i].nid, nid));
		reply_add_number(row, "tx_messages", peers[i].tx_messages);
		reply_add_number(row, "tx_bytes", peers[i].tx_bytes);
		reply_add_number(row, "rx_messages", peers[i].rx_messages);
		reply_add_number(row, "rx_bytes", peers[i].rx_bytes);
	}
	return 0;
}

static const struct {
	const char *name;
	int (*tell)(const struct o2_port *port, const char *arg, struct rte_tel_data *reply);
	const char *help;
} port_commands[] = {
	{"/o2/info", tell_info, "Describes a port. Parameters: [port id]"},
	{"/o2/options", tell_options, "Returns a port's options. Parameters: [port id]"},
	{"/o2/xstats", tell_xstats,
         "Returns a port's counters, or one with its help. Parameters: [port id[,name]]"},
	{"/o2/peer", tell_peer, "Describes one peer. Parameters: port id,NID"},
	{"/o2/peers", tell_peers,
         "Returns a page of peers. Parameters: [port id[,the previous page's next]]"},
	{"/o2/traffic", tell_traffic,
         "Returns a page of peers' traffic. Parameters: as for /o2/peers"},
};

/* Reads "ID" or "ID," and leaves the rest. No parameters mean the first port. */
static const struct o2_port *
scan_port(const char **params)
{
	bool any = **params == '\0';
	struct shown_port *entry;
	uint32_t id = 0;

	if (!any && (!nid_scan_number(params, UINT32_MAX, &id) ||
	             (**params != '\0' && !nid_scan_char(params, ','))))
		return NULL;
	TAILQ_FOREACH(entry, &shown.ports, link)
		if (any || entry->id == id)
			return entry->port;
	return NULL;
}

static int
answer_for_port(const char *command, const char *params, struct rte_tel_data *reply)
{
	const char *arg = params != NULL ? params : "";
	const struct o2_port *port;
	int rc = -ENODEV;

	rte_tel_data_start_dict(reply);
	pthread_mutex_lock(&shown.lock);
	port = scan_port(&arg);
	for (size_t i = 0; port != NULL && i < RTE_DIM(port_commands); i++)
		if (strcmp(command, port_commands[i].name) == 0)
			rc = port_commands[i].tell(port, arg, reply);
	pthread_mutex_unlock(&shown.lock);
	return rc;
}

static int
answer_list(const char *command __rte_unused, const char *params __rte_unused,
            struct rte_tel_data *reply)
{
	struct shown_port *entry;

	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	pthread_mutex_lock(&shown.lock);
	TAILQ_FOREACH(entry, &shown.ports, link)
		rte_tel_data_add_array_int(reply, (int)entry->id);
	pthread_mutex_unlock(&shown.lock);
	return 0;
}

RTE_INIT(telemetry_register)
{
	rte_telemetry_register_cmd("/o2/list", answer_list,
	                           "Returns the ids of the open ports. Takes no parameters");
	for (size_t i = 0; i < RTE_DIM(port_commands); i++)
		rte_telemetry_register_cmd(port_commands[i].name, answer_for_port,
		                           port_commands[i].help);
}

void
telemetry_add_port(struct o2_port *port)
{
	struct shown_port *entry = malloc(sizeof(*entry));

	if (entry == NULL) {
		O2_LOG(port, WARNING, "no memory to show the port through telemetry");
		return;
	}
	pthread_mutex_lock(&shown.lock);
	*entry = (struct shown_port){.port = port, .id = shown.next_id++};
	TAILQ_INSERT_TAIL(&shown.ports, entry, link);
	pthread_mutex_unlock(&shown.lock);
}

static void
wait_for_node_readers(void)
{
	pthread_mutex_lock(&shown.node_lock);
	pthread_mutex_unlock(&shown.node_lock);
}

void
telemetry_remove_port(struct o2_port *port)
{
	struct shown_port *entry;

	pthread_mutex_lock(&shown.lock);
	TAILQ_FOREACH(entry, &shown.ports, link)
		if (entry->port == port)
			break;
	if (entry != NULL)
		TAILQ_REMOVE(&shown.ports, entry, link);
	pthread_mutex_unlock(&shown.lock);
	if (entry != NULL && entry->node != NULL)
		wait_for_node_readers();
	free(entry);
}

void
telemetry_add_node(const struct o2_port *port, const struct o2_lnet *node)
{
	struct shown_port *entry;

	pthread_mutex_lock(&shown.lock);
	TAILQ_FOREACH(entry, &shown.ports, link)
		if (entry->port == port)
			entry->node = node;
	pthread_mutex_unlock(&shown.lock);
}

void
telemetry_remove_node(const struct o2_lnet *node)
{
	struct shown_port *entry;

	pthread_mutex_lock(&shown.lock);
	TAILQ_FOREACH(entry, &shown.ports, link)
		if (entry->node == node)
			entry->node = NULL;
	pthread_mutex_unlock(&shown.lock);
	wait_for_node_readers();
}

int
telemetry_read_node(const char *params, telemetry_node_fn *tell, struct rte_tel_data *reply)
{
	const struct o2_lnet *node = NULL;
	struct shown_port *entry;
	o2_nid_t nid;
	int rc;

	if (params == NULL || !nid_scan(&params, &nid) ||
	    (*params != '\0' && !nid_scan_char(&params, ',')))
		return -EINVAL;
	rte_tel_data_start_dict(reply);
	pthread_mutex_lock(&shown.node_lock);
	pthread_mutex_lock(&shown.lock);
	TAILQ_FOREACH(entry, &shown.ports, link)
		if (entry->node != NULL && o2_port_info(entry->port)->nid == nid)
			node = entry->node;
	pthread_mutex_unlock(&shown.lock);
	rc = node != NULL ? tell(node, params, reply) : -ENODEV;
	pthread_mutex_unlock(&shown.node_lock);
	return rc;
}
