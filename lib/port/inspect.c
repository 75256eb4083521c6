/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a port: what it is, and its queues. */
#include "port.h"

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
