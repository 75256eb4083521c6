/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the node (lib/lnet), calls (lib/rpc) and the router (lib/router) need of a port beyond its
 * public API. The functions that take a queue are in queue/node_hooks.h.
 */
#ifndef O2_PORT_PORT_NODE_H
#define O2_PORT_PORT_NODE_H

#include <stdint.h>

#include "port.h"
#include "queue/node_hooks.h"

struct port_origin;

/* Give the port to a node. Returns 0, or -EEXIST if it has one already. Any thread. */
int port_claim(struct o2_port *port);
/* Undo port_claim() and the hooks of every queue, for a node that could not be completed. */
void port_unclaim(struct o2_port *port);

/* Run the control step if it is due at now, as o2_port_poll() does. Control thread. */
unsigned int port_control_if_due(struct o2_port *port, uint64_t now);

/* End the present or the next sleep of the control thread. Any thread. */
void port_wake_control(struct o2_port *port);

/*
 * Have the control step call changed whenever o2_port_link_up() changes. Control thread, or before
 * the port is first driven.
 */
void port_watch_link(struct o2_port *port, void (*changed)(void *arg, bool up), void *arg);

/* Whether the port has stopped, and every message that it received is settled. Control thread. */
bool port_is_drained(const struct o2_port *port);

/*
 * Open another port in the group of first. Ports of a group ("siblings") share first's descriptor
 * pool and every region, also those registered earlier or later, and a response may arrive on any
 * of them. They have first's incarnation, and must agree with it on "queues". origin is NULL
 * outside the simulator. Any thread.
 *
 * To remove a sibling: stop it and drive it until o2_port_stopped(); have each queue's thread
 * collect the last completions and return to its loop; then o2_port_close() it. If no thread drives
 * any port of the group, o2_port_close() alone will do. Closing first closes the siblings that are
 * left, since it owns the memory.
 *
 * Returns as o2_port_open(); also -ENOSPC beyond PORT_GROUP_MAX ports.
 */
int port_open_sibling(struct o2_port *first, const struct o2_conf *conf,
                      const struct port_origin *origin, struct o2_port **opened,
                      struct o2_error *error);

#endif /* O2_PORT_PORT_NODE_H */
