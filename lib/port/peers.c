/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's view of peers, and its requests about them. Control does the work. */
#include <errno.h>

#include "o2_peer.h"
#include "port.h"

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

/* A cursor is a queue's index above a position in that queue's table of peers. */
#define CURSOR_QUEUE_SHIFT 24

unsigned int
o2_peer_traffic_list(const struct o2_port *port, uint32_t *cursor, struct o2_peer_traffic *traffic,
                     unsigned int count)
{
	uint32_t index = *cursor >> CURSOR_QUEUE_SHIFT;
	uint32_t position = *cursor & ((1U << CURSOR_QUEUE_SHIFT) - 1);
	unsigned int stored = 0;

	for (; index < port->conf->queues; index++, position = 0) {
		stored += queue_read_traffic(port->queues[index], &position, traffic + stored,
		                             count - stored);
		if (stored == count)
			break;
	}
	*cursor = index << CURSOR_QUEUE_SHIFT | position;
	return stored;
}

unsigned int
o2_event_burst(struct o2_port *port, struct o2_event *events, unsigned int count)
{
	return connd_read_events(port->connd, events, count);
}

int
o2_peer_connect(struct o2_port *port, o2_nid_t nid)
{
	return connd_request(port->connd, CONND_CONNECT, nid);
}

int
o2_peer_disconnect(struct o2_port *port, o2_nid_t nid)
{
	return connd_request(port->connd, CONND_DISCONNECT, nid);
}

int
o2_peer_delete(struct o2_port *port, o2_nid_t nid)
{
	return connd_request(port->connd, CONND_DELETE, nid);
}
