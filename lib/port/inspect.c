/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a port: its parts, its peers and its counters. */
#include <errno.h>
#include <string.h>

#include "capture/capture.h"
#include "o2_stats.h"
#include "port.h"
#include "port_internal.h"

const struct o2_port_info *
o2_port_info(const struct o2_port *port)
{
	return &port->info;
}

const struct o2_conf *
o2_port_conf(const struct o2_port *port)
{
	return port->conf;
}

bool
o2_port_link_up(const struct o2_port *port)
{
	return connd_link_up(port->connd);
}

struct o2_queue *
o2_port_queue(const struct o2_port *port, unsigned int index)
{
	return index < port->conf->queues ? port->queues[index] : NULL;
}

struct o2_queue *
o2_port_client(const struct o2_port *port, unsigned int index)
{
	return index < port->conf->clients ? port->queues[port->conf->queues + index] : NULL;
}

struct o2_queue *
o2_port_home(const struct o2_port *port, o2_nid_t nid)
{
	return port->queues[node_home(&port->node, nid)];
}

struct o2_port *
o2_queue_port(const struct o2_queue *queue)
{
	return queue->setup.port;
}

unsigned int
o2_queue_index(const struct o2_queue *queue)
{
	return queue->setup.index;
}

unsigned int
o2_peer_list(const struct o2_port *port, uint32_t *cursor, struct o2_peer_info *infos,
             unsigned int count)
{
	return connd_read_peers(port->connd, cursor, infos, count);
}

int
o2_peer_get(const struct o2_port *port, o2_nid_t nid, struct o2_peer_info *info)
{
	struct o2_peer_info found;

	for (uint32_t cursor = 0; o2_peer_list(port, &cursor, &found, 1) == 1;) {
		if (found.nid == nid) {
			*info = found;
			return 0;
		}
	}
	return -ENOENT;
}

unsigned int
o2_event_burst(struct o2_port *port, struct o2_event *events, unsigned int count)
{
	return connd_read_events(port->connd, events, count);
}

static const struct {
	const char *name;
	const char *help;
	size_t offset;
} xstat_table[] = {
#define XSTAT_ROW(name, help) {#name, help, offsetof(struct counters, name)},
	COUNTERS(XSTAT_ROW)
#undef XSTAT_ROW
};

static uint64_t
counter_at(const struct counters *counters, size_t offset)
{
	return atomic_load_explicit((const _Atomic uint64_t *)((const char *)counters + offset),
	                            memory_order_relaxed);
}

static uint64_t
xstat_value(const struct o2_port *port, size_t offset)
{
	uint64_t value = counter_at(connd_counters(port->connd), offset);

	if (offset == offsetof(struct counters, capture_dropped))
		return capture_dropped(port->node.capture);
	for (uint32_t i = 0; i < port->queue_count; i++)
		value += counter_at(&port->queues[i]->counters, offset);
	return value;
}

unsigned int
o2_xstats_get(const struct o2_port *port, struct o2_xstat *xstats, unsigned int count)
{
	for (unsigned int i = 0; i < count && i < RTE_DIM(xstat_table); i++)
		xstats[i] = (struct o2_xstat){
			.name = xstat_table[i].name,
			.help = xstat_table[i].help,
			.value = xstat_value(port, xstat_table[i].offset),
		};
	return RTE_DIM(xstat_table);
}

int
o2_xstat_get(const struct o2_port *port, const char *name, uint64_t *value)
{
	for (size_t i = 0; i < RTE_DIM(xstat_table); i++) {
		if (strcmp(xstat_table[i].name, name) == 0) {
			*value = xstat_value(port, xstat_table[i].offset);
			return 0;
		}
	}
	return -ENOENT;
}

const char *
port_audit(const struct o2_port *port)
{
	const char *fault = NULL;

	for (uint32_t i = 0; fault == NULL && i < port->queue_count; i++)
		fault = queue_audit(port->queues[i]);
	return fault;
}

bool
port_credits_of(const struct o2_port *port, uint32_t tag, struct port_credits *credits)
{
	const struct conn *conn = NULL;

	for (uint32_t i = 0; conn == NULL && i < port->conf->queues; i++)
		conn = queue_find_conn(port->queues[i], tag);
	if (conn == NULL)
		return false;
	*credits = (struct port_credits){
		.open = conn->state == CONN_OPEN && STAILQ_EMPTY(&conn->peer->early),
		.depth = conn->terms.depth,
		.send = conn->credits + conn_credits_in_hand(conn),
		.owed = conn->owed,
		.withheld = conn->terms.depth - conn->peer_credits - conn->owed,
	};
	return true;
}
