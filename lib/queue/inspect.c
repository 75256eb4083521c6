/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums and capture: what a connection does to messages only when it is asked to. */
#include "capture/capture.h"
#include "internal.h"

void
conn_record(const struct conn *conn, bool outgoing, const void *message, uint32_t length)
{
	struct capture_record record = {
		.kind = CAPTURE_MESSAGE,
		.outgoing = outgoing,
		.tag = conn->tag,
		.peer = conn->peer->nid,
		.peer_incarnation = conn->terms.incarnation,
		.data = message,
		.length = length,
	};

	capture_add(conn->queue->ni->capture, &record);
}

void
conn_inspect(const struct conn *conn, void *message, uint32_t length)
{
	if (conn->queue->ni->conf->cksum)
		o2ib_seal(message);
	if (conn->queue->ni->capture != NULL)
		conn_record(conn, true, message, length);
}
