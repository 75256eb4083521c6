/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving each peer its turn to send: rendezvous, responses, requests, then credits. */
#include "internal.h"

/* False if it found no room: the peer then stays on the blocked list, and needs no new traffic. */
static bool
send_noop(struct conn *conn)
{
	if (conn->noops_in_flight == CONN_NOOPS)
		return false;

	struct o2ib_header *noop = conn->queue->burst.send_begin(conn->qp, sizeof(*noop));

	if (noop == NULL)
		return false;
	conn_post(conn, noop, o2ib_encode_header(noop, &conn->outgoing, O2IB_NOOP, sizeof(*noop)));
	conn->noops[conn->noops_in_flight++] = conn->posted;
	conn->keepalive_due = false;
	COUNT(conn->queue, tx_noops);
	return true;
}

static bool
push_transfers(struct conn *conn)
{
	bool sinks_done = sinks_push(conn);

	return sources_push(conn) && sinks_done;
}

static inline void
peer_push(struct o2_queue *queue, struct peer *peer)
{
	struct conn *conn;
	bool blocked = false;

	peer_watch(queue, peer);
	/* Messages that cost no credit go first. */
	TAILQ_FOREACH(conn, &peer->open, open_entry)
		if (unlikely(conn->transfer_work != 0))
			push_transfers(conn);
	if (unlikely(!STAILQ_EMPTY(&peer->responses)))
		blocked = !responses_push(queue, peer);
	if (likely(!TAILQ_EMPTY(&peer->open) && peer->retiring == 0))
		blocked |= !requests_push(queue, peer);
	TAILQ_FOREACH(conn, &peer->open, open_entry) {
		if (unlikely(conn->transfer_work != 0))
			blocked |= !push_transfers(conn);
		if (unlikely(conn->keepalive_due || conn_credits_due(conn)))
			blocked |= !send_noop(conn);
		if (conn->flushed != conn->posted) {
			conn->flushed = conn->posted;
			queue->burst.flush(conn->qp);
		}
	}
	if (unlikely(peer->wanted || !STAILQ_EMPTY(&peer->waiting)))
		peer_update_want(queue, peer);
	if (unlikely(blocked) && peer->push_turn == TURN_NONE) {
		peer->push_turn = TURN_BLOCKED;
		TAILQ_INSERT_TAIL(&queue->blocked, peer, push_entry);
		COUNT(queue, tx_blocked);
	}
}

void
queue_push(struct o2_queue *queue)
{
	struct peer *peer;

	for (;;) {
		/* Reposting first lets the messages carry those credits. */
		if (queue->repost.count != 0)
			repost_flush(queue);
		peer = TAILQ_FIRST(&queue->to_push);
		if (peer == NULL)
			return;
		TAILQ_REMOVE(&queue->to_push, peer, push_entry);
		peer->push_turn = TURN_NONE;
		peer_push(queue, peer);
	}
}
