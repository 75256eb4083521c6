/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a port on a driver that is not built in, such as the simulator's. */
#ifndef O2_PORT_INTERNAL_H
#define O2_PORT_INTERNAL_H

#include "fabric/fabric.h"
#include "o2_port.h"

struct port_origin {
	const struct fab_driver *driver;
	void *driver_arg;     /* becomes fab_dev_conf.arg */
	uint64_t incarnation; /* not 0; it also seeds the jitter of redials */
};

/* On virtual time, o2_port_close() cannot wait: step the port until o2_port_stopped() first. */
int port_open_from(const struct o2_conf *conf, const struct port_origin *origin,
                   struct o2_port **opened, struct o2_error *error);

/*
 * Check the port's own accounts: credits, buffers, keys and lists. Nothing may be running.
 * Returns NULL, or what is wrong.
 */
const char *port_audit(const struct o2_port *port);

/* A connection's credits, so that a test can add up both ends and the wire. */
struct port_credits {
	bool open; /* established, not closing, and with no early messages to count */
	uint16_t depth;
	uint16_t send;     /* ours to spend */
	uint16_t owed;     /* to return to the peer */
	uint16_t withheld; /* spent by the peer on messages that we have polled and not finished */
};

/* False if no queue holds a connection with that QP tag. */
bool port_credits_of(const struct o2_port *port, uint32_t tag, struct port_credits *credits);

#endif /* O2_PORT_INTERNAL_H */
