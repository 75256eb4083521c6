/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port offers to the node that owns it. */
#include "port_node.h"

#include <errno.h>

#include "loop.h"
#include "port_internal.h"

int
port_claim(struct o2_port *port)
{
	return atomic_exchange(&port->claimed, true) ? -EEXIST : 0;
}

void
port_unclaim(struct o2_port *port)
{
	for (uint32_t i = 0; i < port->queue_count; i++)
		*queue_hooks(port->queues[i]) = (struct queue_hooks){0};
	port->link_changed = NULL;
	port->claimed = false;
}

unsigned int
port_control_if_due(struct o2_port *port, uint64_t now)
{
	return control_if_due(port, now);
}

void
port_wake_control(struct o2_port *port)
{
	wakeup_force(connd_wakeup(port->connd));
}

void
port_watch_link(struct o2_port *port, void (*changed)(void *arg, bool up), void *arg)
{
	port->link_was_up = connd_link_up(port->connd);
	port->link_changed = changed;
	port->link_arg = arg;
}

bool
port_is_drained(const struct o2_port *port)
{
	return connd_stopped(port->connd) && !connd_has_conns(port->connd);
}

int
port_open_sibling(struct o2_port *first, const struct o2_conf *conf,
                  const struct port_origin *origin, struct o2_port **opened, struct o2_error *error)
{
	return port_open_beside(first, conf, origin, opened, error);
}
