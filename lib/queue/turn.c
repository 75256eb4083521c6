/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A peer's turn to send what could not go at once: rendezvous messages first, since they cost no
 * credit, then responses, then requests, and last a NOOP if credits are still owed.
 */
#include "writer.h"

/* False if there was no room. The peer then stays on the blocked list, and so tries again. */
static bool
send_noop(struct o2_queue *queue, struct conn *conn)
{
	if (conn->noops_in_flight == CONN_NOOPS)
		return false;

	struct o2ib_header *noop = queue->burst.send_begin(conn->qp, sizeof(*noop));

	if (noop == NULL)
		return false;
	conn_post(queue, conn, noop,
	          o2ib_encode_header(noop, &conn->outgoing.header.ends, O2IB_NOOP, sizeof(*noop)));
	conn->noops[conn->noops_in_flight++] = conn->posted;
	conn->keepalive_due = false;
	COUNT(queue, tx_noops);
	return true;
}

static bool
send_transfers(struct conn *conn)
{
	bool sinks_done = sinks_send(conn);

	return sources_send(conn) && sinks_done;
}

static void
take_turn(struct o2_queue *queue, struct peer *peer)
{
	struct conn *conn;
	bool blocked = false;

	peer_watch(queue, peer);
	TAILQ_FOREACH(conn, &peer->open, open_entry)
		if (unlikely(conn->transfer_work != 0))
			send_transfers(conn);
	if (!STAILQ_EMPTY(&peer->responses))
		blocked = !responses_send(queue, peer);
	if (!STAILQ_EMPTY(&peer->waiting) && !TAILQ_EMPTY(&peer->open) && peer->retiring == 0)
		blocked |= !requests_send(queue, peer);
	TAILQ_FOREACH(conn, &peer->open, open_entry) {
		if (unlikely(conn->transfer_work != 0))
			blocked |= !send_transfers(conn);
		if (unlikely(conn->keepalive_due || conn_credits_due(conn)))
			blocked |= !send_noop(queue, conn);
		conn_flush(queue, conn);
	}
	if (unlikely(peer->wanted || !STAILQ_EMPTY(&peer->waiting)))
		peer_update_want(queue, peer);
	if (unlikely(blocked) && peer->send_turn == TURN_NONE) {
		peer->send_turn = TURN_BLOCKED;
		TAILQ_INSERT_TAIL(&queue->blocked, peer, send_entry);
		COUNT(queue, tx_blocked);
	}
}

void
queue_take_turns(struct o2_queue *queue)
{
	struct peer *peer;

	while ((peer = TAILQ_FIRST(&queue->to_send)) != NULL) {
		TAILQ_REMOVE(&queue->to_send, peer, send_entry);
		peer->send_turn = TURN_NONE;
		take_turn(queue, peer);
		if (unlikely(queue->repost.count != 0))
			repost_flush_any(queue);
	}
}
