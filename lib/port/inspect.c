/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a port: what it is, and its queues. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "port.h"

static bool
describes(const struct description *description, const struct fab_dev *dev)
{
	return strcmp(description->device, dev->name) == 0 &&
	       strcmp(description->detail, dev->detail) == 0 &&
	       description->info.link_mbps == dev->link_mbps;
}

int
port_describe(struct o2_port *port, const struct o2_port_info *facts)
{
	const struct fab_dev *dev = port->ni.dev;
	struct description *description;

	/* An address that moves to and fro must not make the list grow. */
	SLIST_FOREACH(description, &port->descriptions, entry)
		if (describes(description, dev))
			break;
	if (description == NULL) {
		description = malloc(sizeof(*description));
		if (description == NULL)
			return -ENOMEM;
		description->info = *facts;
		description->info.device =
			memcpy(description->device, dev->name, sizeof(dev->name));
		description->info.detail =
			memcpy(description->detail, dev->detail, sizeof(dev->detail));
		description->info.link_mbps = dev->link_mbps;
		SLIST_INSERT_HEAD(&port->descriptions, description, entry);
	}
	port->info = &description->info;
	return 0;
}

void
port_free_descriptions(struct o2_port *port)
{
	for (struct description *first; (first = SLIST_FIRST(&port->descriptions)) != NULL;) {
		SLIST_REMOVE_HEAD(&port->descriptions, entry);
		free(first);
	}
}

const struct o2_port_info *
o2_port_info(const struct o2_port *port)
{
	return port->info;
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
	return port->queues[ni_home(&port->ni, nid)];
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
