/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of o2_port_poll() that a node's own loop uses too. */
#ifndef O2_PORT_LOOP_H
#define O2_PORT_LOOP_H

#include "o2_loop.h"
#include "port.h"

/* A control step makes system calls, so a thread that also moves data takes few of them. */
#define CONTROL_INTERVAL_NS 500000

static inline unsigned int
control_if_due(struct o2_port *port, uint64_t now)
{
	if (likely(now < port->next_control && !connd_has_mail(port->connd)))
		return 0;

	unsigned int work = o2_control_poll(port);

	port->next_control = work != 0 ? now : now + CONTROL_INTERVAL_NS;
	return work;
}

#endif /* O2_PORT_LOOP_H */
