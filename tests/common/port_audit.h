/* SPDX-License-Identifier: BSD-3-Clause */
/* What the simulator and the fuzzers check inside a port. No thread may be driving it. */
#ifndef O2_TESTS_PORT_AUDIT_H
#define O2_TESTS_PORT_AUDIT_H

#include "o2_port.h"

/* Recount the credits, buffers, keys and lists of every queue. Returns NULL, or what is wrong. */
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

#endif /* O2_TESTS_PORT_AUDIT_H */
