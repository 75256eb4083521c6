/* SPDX-License-Identifier: BSD-3-Clause */
/* What the simulator and the fuzzers check inside a port. */
#include "port.h"
#include "port_internal.h"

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
