/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The deadline scan, and keepalives. The data path never reads a clock: the first scan to meet a
 * descriptor starts its time, so a deadline is never early and at most two scans late.
 *
 * The scan only collects. Closing is control's work, and sending is left to the push that follows.
 */
#include <errno.h>

#include "internal.h"

#define KEEPALIVE_SCANS 4 /* in each keepalive period */

static uint64_t
default_timeout(const struct o2_queue *queue)
{
	return queue->ni->conf->timeout * SECOND;
}

static bool
expired(const struct o2_queue *queue, struct tx *tx)
{
	uint32_t own = tx->pub.timeout_ms;

	if (tx->deadline == 0)
		tx->deadline = queue->now + (own != 0 ? own * MILLISECOND : default_timeout(queue));
	return tx->deadline <= queue->now;
}

static bool
any_expired(const struct o2_queue *queue, const struct tx_list *list)
{
	bool found = false;
	struct tx *tx;

	STAILQ_FOREACH(tx, list, entry)
		found |= expired(queue, tx);
	return found;
}

static void
time_out(struct conn *conn, const char *why)
{
	/* One that awaits ESTABLISHED can have a sink, if its early messages were hurried. */
	if (conn->state >= CONN_STOPPED)
		return;
	COUNT(conn->queue, conn_timeouts);
	conn_stop(conn, -ETIMEDOUT, why);
}

/* Returns whether the connection still has descriptors. */
static bool
scan_conn(struct o2_queue *queue, struct conn *conn)
{
	bool overdue = any_expired(queue, &conn->in_flight);
	struct tx *tx, *next;

	overdue |= any_expired(queue, &conn->filled);
	overdue |= any_expired(queue, &conn->sinks);
	overdue |= any_expired(queue, &conn->sources);
	for (tx = LIST_FIRST(&conn->awaiting); tx != NULL; tx = next) {
		next = LIST_NEXT(tx, exchange.awaiting);
		if (!expired(queue, tx))
			continue;
		/* Only one that exposes no buffer can fail while the connection lives. */
		if (tx->step == TX_AWAIT_RESPONSE) {
			tx_stop_awaiting(tx);
			tx_complete(queue, tx, -ETIMEDOUT);
		} else {
			overdue = true;
		}
	}
	if (overdue)
		time_out(conn, "a transfer missed its deadline");
	return !STAILQ_EMPTY(&conn->in_flight) || !LIST_EMPTY(&conn->awaiting) ||
	       conn->transfer_work != 0;
}

static void
expire_waiting(struct o2_queue *queue, struct peer *peer)
{
	struct tx_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&peer->waiting)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->waiting, entry);
		if (expired(queue, tx)) {
			peer->waiting_bytes -= tx->pub.length;
			tx_complete(queue, tx, -ETIMEDOUT);
			/* Control may have had no room to say that it cannot dial. */
			if (peer->wanted)
				mailbox_post(&queue->channel.to_control, &peer->notice_slot,
				             NOTICE_WANTED);
			/* What waited behind it may need less than it did. */
			peer_schedule(queue, peer);
		} else {
			STAILQ_INSERT_TAIL(&kept, tx, entry);
		}
	}
	STAILQ_CONCAT(&peer->waiting, &kept);
}

static void
expire_replies(struct o2_queue *queue, struct peer *peer)
{
	struct request_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct request *request;

	while ((request = STAILQ_FIRST(&peer->responses)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->responses, entry);
		if (request->source != NULL && expired(queue, request->source)) {
			response_drop(queue, request, -ETIMEDOUT);
			peer_schedule(queue, peer);
		} else {
			STAILQ_INSERT_TAIL(&kept, request, entry);
		}
	}
	STAILQ_CONCAT(&peer->responses, &kept);
}

static bool
has_backlog(const struct peer *peer)
{
	return !STAILQ_EMPTY(&peer->waiting) || !STAILQ_EMPTY(&peer->responses);
}

/* A peer that grants no credit for a whole timeout gets fresh connections. */
static void
check_stall(struct o2_queue *queue, struct peer *peer)
{
	if (!has_backlog(peer) || TAILQ_EMPTY(&peer->open))
		peer->stalled_since = 0;
	else if (peer->moved || peer->stalled_since == 0)
		peer->stalled_since = queue->now;
	else if (queue->now - peer->stalled_since >= default_timeout(queue))
		while (!TAILQ_EMPTY(&peer->open))
			time_out(TAILQ_FIRST(&peer->open), "it returned no credits");
	peer->moved = false;
}

/* Returns whether the next scan must look at the peer again. */
static bool
scan_peer(struct o2_queue *queue, struct peer *peer)
{
	bool busy = false;
	struct conn *conn;

	check_stall(queue, peer);
	expire_waiting(queue, peer);
	expire_replies(queue, peer);
	TAILQ_FOREACH(conn, &peer->conns, peer_entry)
		busy |= scan_conn(queue, conn);
	return busy || has_backlog(peer) || peer->push_turn != TURN_NONE ||
	       notice_is_pending(&peer->notice_slot);
}

static void
scan_keepalives(struct o2_queue *queue)
{
	uint64_t period = queue->ni->conf->keepalive * SECOND;
	struct conn *conn;

	queue->next_keepalive_scan = queue->now + period / KEEPALIVE_SCANS;
	for (uint32_t i = 0; i < queue->peers_end; i++) {
		TAILQ_FOREACH(conn, &queue->peers[i].open, open_entry) {
			if (conn->posted != conn->posted_when_seen) {
				conn->posted_when_seen = conn->posted;
				conn->quiet_since = queue->now;
			} else if (queue->now - conn->quiet_since >= period) {
				conn->keepalive_due = true;
				COUNT(queue, tx_keepalives);
				peer_schedule(queue, conn->peer);
			}
		}
	}
}

void
deadlines_scan(struct o2_queue *queue)
{
	struct peer *peer, *next;

	queue->next_scan = queue->now + SCAN_INTERVAL;
	for (peer = TAILQ_FIRST(&queue->watched); peer != NULL; peer = next) {
		bool busy = scan_peer(queue, peer);

		next = TAILQ_NEXT(peer, watch_entry);
		if (busy)
			continue;
		TAILQ_REMOVE(&queue->watched, peer, watch_entry);
		peer->watched = false;
		peer->stalled_since = 0;
		peer_reclaim(queue, peer);
	}
	if (queue->now >= queue->next_keepalive_scan)
		scan_keepalives(queue);
	if (queue->polling) {
		COUNT_N(queue, stray_completions, queue->cq->stray - queue->driver_strays);
		queue->driver_strays = queue->cq->stray;
	}
}
