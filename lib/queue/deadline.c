/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deadlines and keepalives. A periodic scan looks at the peers that have anything under way.
 *
 * A descriptor with no "timeout_ms" costs the data path nothing: the first scan that meets it
 * starts its time, so its deadline is never early and at most two scans late. One with a timeout of
 * its own gets its deadline when it is submitted, and the next scan is moved up to that moment.
 *
 * The scan only collects. Closing is control's work, and sending is left to the turns that follow.
 */
#include <errno.h>

#include "internal.h"

#define KEEPALIVE_SCANS 4 /* in each keepalive period */
/* A transfer whose buffer is in use gets this much longer, since ending it takes the connection. */
#define TRANSFER_GRACE (400 * MILLISECOND)
/* Scans are at least this far apart, and further if they are long, so that they take little time.
 */
#define SCAN_GAP (250 * MICROSECOND)
#define SCAN_GAP_PER_DESCRIPTOR 100

/* One scan's findings. */
struct scan {
	struct o2_queue *queue;
	uint64_t earliest; /* the next moment at which something falls due */
	uint64_t visited;
};

static uint64_t
default_timeout(const struct o2_queue *queue)
{
	return queue->ni->conf->timeout * SECOND;
}

void
deadline_start(struct o2_queue *queue, struct tx *tx, uint64_t *now)
{
	if (*now == 0)
		*now = queue->setup.now(queue->setup.port);
	if (tx->deadline == 0)
		tx->deadline = *now + tx->pub.timeout_ms * MILLISECOND;
	queue->next_scan = RTE_MIN(queue->next_scan, tx->deadline);
}

/* Whether the descriptor's deadline passed at least grace ago. */
static bool
overdue(struct scan *scan, struct tx *tx, uint64_t grace)
{
	uint64_t now = scan->queue->now;

	scan->visited++;
	if (tx->deadline == 0)
		tx->deadline = now + default_timeout(scan->queue);
	if (tx->deadline + grace <= now)
		return true;
	scan->earliest = RTE_MIN(scan->earliest, tx->deadline + grace);
	return false;
}

static bool
any_overdue(struct scan *scan, const struct tx_list *list)
{
	bool found = false;
	struct tx *tx;

	STAILQ_FOREACH(tx, list, entry)
		found |= overdue(scan, tx, TRANSFER_GRACE);
	return found;
}

static void
time_out(struct conn *conn, const char *why)
{
	/*
	 * A connection that is still in its handshake can already have a sink, because messages
	 * that came before ESTABLISHED may have been dealt with ahead of it. So close any
	 * connection that is not stopping already.
	 */
	if (conn->state >= CONN_STOPPED)
		return;
	COUNT(conn->queue, conn_timeouts);
	conn_stop(conn, -ETIMEDOUT, why);
}

static bool
is_copied(const struct tx *tx)
{
	return tx->state == TX_COPIED || tx->state == TX_COPIED_FOREIGN;
}

/* Fail the expired descriptors whose payloads were copied. The others become batches of one. */
static void
expire_copied(struct o2_queue *queue, struct conn *conn)
{
	struct tx_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&conn->in_flight)) != NULL) {
		STAILQ_REMOVE_HEAD(&conn->in_flight, entry);
		if (tx != tx->batch_last) {
			STAILQ_FIRST(&conn->in_flight)->batch_last = tx->batch_last;
			STAILQ_FIRST(&conn->in_flight)->last_op = tx->last_op;
			tx->batch_last = tx;
		}
		if (is_copied(tx) && tx->deadline <= queue->now) {
			tx_complete(queue, tx, -ETIMEDOUT);
			continue;
		}
		if (is_copied(tx))
			tx->state = tx->submitter == queue ? TX_COPIED : TX_COPIED_FOREIGN;
		STAILQ_INSERT_TAIL(&kept, tx, entry);
	}
	STAILQ_CONCAT(&conn->in_flight, &kept);
}

/* These three return whether a descriptor is overdue that only closing the connection can end. */
static bool
scan_in_flight(struct scan *scan, struct conn *conn)
{
	bool stuck = false, expired = false;
	struct tx *tx;

	STAILQ_FOREACH(tx, &conn->in_flight, entry) {
		if (is_copied(tx))
			expired |= overdue(scan, tx, 0);
		else
			stuck |= overdue(scan, tx, TRANSFER_GRACE);
	}
	if (expired)
		expire_copied(scan->queue, conn);
	return stuck;
}

static bool
scan_sources(struct scan *scan, struct conn *conn)
{
	bool stuck = false;

	for (struct tx *tx = STAILQ_FIRST(&conn->sources), *next; tx != NULL; tx = next) {
		next = STAILQ_NEXT(tx, entry);
		if (overdue(scan, tx, 0) && !source_abandon(conn, tx))
			stuck |= overdue(scan, tx, TRANSFER_GRACE);
	}
	return stuck;
}

static bool
scan_awaiting(struct scan *scan, struct conn *conn)
{
	bool stuck = false;

	for (struct tx *tx = LIST_FIRST(&conn->awaiting), *next; tx != NULL; tx = next) {
		next = LIST_NEXT(tx, awaiting);
		if (tx->rendezvous.is_sink) {
			/* The peer has the sink's key and may still write, so the sink fails only
			 * with its QP. */
			stuck |= overdue(scan, tx, TRANSFER_GRACE);
		} else if (!overdue(scan, tx, 0)) {
			continue;
		} else if (tx->state == TX_AWAIT_SINK) {
			source_abandon(conn, tx);
		} else {
			tx_stop_awaiting(tx);
			tx_complete(scan->queue, tx, -ETIMEDOUT);
		}
	}
	return stuck;
}

/*
 * A connection that gets nowhere for a whole "timeout" is replaced: one whose sends do not
 * complete, and one that owes answers only to abandoned PUT_REQs, and is silent.
 */
static void
check_progress(struct o2_queue *queue, struct conn *conn)
{
	if (conn->completed == conn->posted) {
		conn->stuck_since = 0;
	} else if (conn->stuck_since == 0 || conn->completed != conn->completed_when_seen) {
		conn->stuck_since = queue->now;
	} else if (queue->now - conn->stuck_since >= default_timeout(queue)) {
		time_out(conn, "its sends did not complete");
	}
	conn->completed_when_seen = conn->completed;

	if (conn->abandoned == 0 && LIST_EMPTY(&conn->awaiting))
		conn->silent_since = 0;
	else if (conn->silent_since == 0 || conn->heard)
		conn->silent_since = queue->now;
	else if (LIST_EMPTY(&conn->awaiting) &&
	         queue->now - conn->silent_since >= default_timeout(queue))
		time_out(
			conn,
			"a transfer missed its deadline, and it has said nothing since that began");
	conn->heard = false;
}

/* Returns whether the next scan must look at the connection again. */
static bool
scan_conn(struct scan *scan, struct conn *conn)
{
	bool stuck = scan_in_flight(scan, conn);

	stuck |= any_overdue(scan, &conn->filled);
	stuck |= any_overdue(scan, &conn->sinks);
	stuck |= scan_sources(scan, conn);
	stuck |= scan_awaiting(scan, conn);
	if (stuck)
		time_out(conn, "a transfer missed its deadline while its buffer was in use");
	if (conn_can_post(conn))
		check_progress(scan->queue, conn);
	return !STAILQ_EMPTY(&conn->in_flight) || !LIST_EMPTY(&conn->awaiting) ||
	       conn->transfer_work != 0 ||
	       (conn_can_post(conn) && (conn->stuck_since != 0 || conn->abandoned != 0));
}

static void
expire_waiting(struct scan *scan, struct peer *peer)
{
	struct tx_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct o2_queue *queue = scan->queue;
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&peer->waiting)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->waiting, entry);
		if (!overdue(scan, tx, 0)) {
			STAILQ_INSERT_TAIL(&kept, tx, entry);
			continue;
		}
		peer->waiting_bytes -= tx->pub.length;
		tx_complete(queue, tx, -ETIMEDOUT);
		/* Ask again: control may have had no room to say that it cannot dial. */
		if (peer->wanted)
			mailbox_post(&queue->channel.to_control, &peer->notice_slot, NOTICE_WANTED);
		/*
		 * A peer that has lost our connection returns no credits, and only a NOOP, which
		 * needs none, can show that. This also lets the next request try, which may need
		 * less.
		 */
		conns_probe(queue, peer);
	}
	STAILQ_CONCAT(&peer->waiting, &kept);
}

static void
expire_replies(struct scan *scan, struct peer *peer)
{
	struct response_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct response *response;

	while ((response = STAILQ_FIRST(&peer->responses)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->responses, entry);
		if (response->source != NULL && overdue(scan, response->source, 0)) {
			response_drop(scan->queue, response, -ETIMEDOUT);
			peer_schedule(scan->queue, peer);
		} else {
			STAILQ_INSERT_TAIL(&kept, response, entry);
		}
	}
	STAILQ_CONCAT(&peer->responses, &kept);
}

static bool
has_backlog(const struct peer *peer)
{
	return !STAILQ_EMPTY(&peer->waiting) || !STAILQ_EMPTY(&peer->responses);
}

/* A peer that grants no credit for a whole "timeout" gets fresh connections. */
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
scan_peer(struct scan *scan, struct peer *peer)
{
	bool busy = false;
	struct conn *conn;

	scan->visited++;
	check_stall(scan->queue, peer);
	expire_waiting(scan, peer);
	expire_replies(scan, peer);
	TAILQ_FOREACH(conn, &peer->conns, peer_entry)
		busy |= scan_conn(scan, conn);
	return busy || has_backlog(peer) || peer->send_turn != TURN_NONE ||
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
	struct scan scan = {.queue = queue, .earliest = queue->now + SCAN_INTERVAL};
	struct peer *peer, *next;

	for (peer = TAILQ_FIRST(&queue->watched); peer != NULL; peer = next) {
		bool busy = scan_peer(&scan, peer);

		next = TAILQ_NEXT(peer, watch_entry);
		if (busy)
			continue;
		TAILQ_REMOVE(&queue->watched, peer, watch_entry);
		peer->watched = false;
		peer->stalled_since = 0;
		peer_reclaim(queue, peer);
	}
	queue->next_scan =
		RTE_MAX(scan.earliest,
	                queue->now + RTE_MIN(SCAN_GAP + scan.visited * SCAN_GAP_PER_DESCRIPTOR,
	                                     SCAN_INTERVAL));
	if (queue->now >= queue->next_keepalive_scan)
		scan_keepalives(queue);
	if (queue->polling) {
		COUNT_N(queue, stray_completions, queue->cq->stray - queue->driver_strays);
		queue->driver_strays = queue->cq->stray;
	}
}
