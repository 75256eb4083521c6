/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's life on its queue, from attachment to the release of its last buffer. */
#include <errno.h>

#include "internal.h"

/* Connections made within this time of each other come from one round of dials. */
#define SIBLING_TIME (100 * MILLISECOND)
#define LINGER_TIME (500 * MILLISECOND)
/*
 * Some devices never say that a QP has drained, so the wait has a limit. It is longer if the CQ is
 * never empty, since the QP's last completions may then lie behind many others.
 */
#define DRAIN_TIME (50 * MILLISECOND)
#define BUSY_DRAIN_TIME (200 * MILLISECOND)
#define BUSY_DRAIN_POLLS 16 /* so that a queue that is seldom polled still gets its backlog */

size_t
queue_conn_size(uint16_t receives)
{
	return sizeof(struct conn) + receives * sizeof(struct rx_buffer);
}

static void
tell_control(struct conn *conn, enum notice_kind kind)
{
	mailbox_post(&conn->queue->channel.to_control, &conn->notice_slot, kind);
}

static bool
is_closing(enum conn_state state)
{
	return state == CONN_LINGERING || state == CONN_DRAINING || state == CONN_RECLAIMING;
}

static void
enter(struct conn *conn, enum conn_state state)
{
	struct o2_queue *queue = conn->queue;

	if (is_closing(conn->state))
		TAILQ_REMOVE(&queue->closing, conn, closing_entry);
	if (is_closing(state))
		TAILQ_INSERT_TAIL(&queue->closing, conn, closing_entry);
	conn->state = state;
	conn->since = queue->now;
}

/*
 * Tell control that the peer's new connections are attached, so that their handshakes go on. That
 * waits while an earlier connection drains, because its last messages must be delivered first.
 */
static void
announce_attached(struct peer *peer)
{
	struct conn *conn;

	TAILQ_FOREACH(conn, &peer->conns, peer_entry)
		if (conn->established &&
		    (conn->state == CONN_STOPPED || conn->state == CONN_DRAINING))
			return;
	TAILQ_FOREACH(conn, &peer->conns, peer_entry) {
		if (conn->state == CONN_ATTACHED && !conn->announced) {
			conn->announced = true;
			tell_control(conn, NOTICE_ATTACHED);
		}
	}
}

static void
init_buffers(struct conn *conn)
{
	/*
	 * Other queues use the same tags, so their tickets start elsewhere: those of siblings far
	 * apart, and those of other nodes at a place that the node's instance scatters.
	 */
	const struct queue_setup *setup = &conn->queue->setup;
	uint64_t scattered = setup->group->first_instance * UINT64_C(0x9e3779b97f4a7c15) >> 48;
	uint64_t first =
		(scattered + (setup->position << 11) + setup->index) * TICKET_USE | conn->tag;

	RTE_BUILD_BUG_ON(sizeof(*conn) + (2 * O2IB_MAX_DEPTH + 2) * sizeof(struct rx_buffer) >
	                 TICKET_OFFSET_MASK);
	conn->buffer_count = conn->shared->receives;
	conn->last_buffer = RTE_PTR_DIFF(&conn->buffers[conn->buffer_count - 1], conn);
	for (uint32_t i = conn->buffer_count; i-- > 0;) {
		conn->buffers[i] = (struct rx_buffer){
			.entry.stqe_next = conn->free_buffers,
			.conn = conn,
			.ticket = first | RTE_PTR_DIFF(&conn->buffers[i], conn)
		                                  << TICKET_OFFSET_SHIFT,
		};
		conn->free_buffers = &conn->buffers[i];
	}
}

static void
attach(struct o2_queue *queue, struct shared_conn *shared)
{
	struct conn *conn = shared->queue_space;
	struct peer *peer = peer_get(queue, shared->nid);

	conn->queue = queue;
	conn->peer = peer != NULL ? peer : &queue->nobody;
	conn->shared = shared;
	conn->qp = shared->qp;
	conn->tag = shared->tag;
	conn->notice_slot.notice.shared = shared;
	conn->owed_limit = UINT32_MAX;
	STAILQ_INIT(&conn->in_flight);
	STAILQ_INIT(&conn->filled);
	STAILQ_INIT(&conn->refusals);
	STAILQ_INIT(&conn->sinks);
	STAILQ_INIT(&conn->sources);
	init_buffers(conn);
	TAILQ_INSERT_TAIL(&conn->peer->conns, conn, peer_entry);
	queue->conns[CONN_TAG_INDEX(shared->tag)] = conn;
	queue->burst.qp_attach(conn->qp);
	if (peer != NULL) {
		announce_attached(peer);
	} else {
		conn->violated = true;
		conn_stop(conn, -ENOBUFS, "its queue has max_peers peers already");
	}
}

/* "peer_credits_hiw", scaled to the negotiated depth so that it can always be reached. */
static uint16_t
owed_limit(const struct o2_conf *conf, uint16_t depth)
{
	uint32_t mark = RTE_MIN(conf->peer_credits_hiw, conf->peer_credits - 1);

	return RTE_MAX(mark != 0 ? depth * mark / conf->peer_credits : depth / 2U, 1U);
}

void
conn_update_plainly(struct conn *conn)
{
	conn->receives_plainly = conn->established && !conn->violated &&
	                         conn->queue->ni->capture == NULL &&
	                         STAILQ_EMPTY(&conn->peer->early);
}

static void
init_prefix(struct immediate_prefix *prefix, struct o2ib_ends ends)
{
	o2ib_encode_header(&prefix->header, &ends, O2IB_IMMEDIATE, 0);
	prefix->ends = (struct lnet_ends){htole64(ends.dst_nid), htole64(ends.src_nid),
	                                  htole32(O2_PID), htole32(O2_PID)};
}

static void
adopt_terms(struct conn *conn)
{
	const struct ni *ni = conn->queue->ni;
	struct conn_terms terms = conn->shared->terms;
	o2_nid_t nid = conn->shared->nid;

	conn->terms = terms;
	conn->established = true;
	conn->credits = conn->reserved = conn->peer_credits = terms.depth;
	conn->owed_limit = owed_limit(ni->conf, terms.depth);
	conn->kept_credits = terms.o2pmd && terms.depth > 1;
	conn->inspected = ni->conf->cksum || ni->capture != NULL;
	conn_update_plainly(conn);
	conn->inline_max = RTE_MAX((uint32_t)terms.inline_max, O2_INLINE_MAX);
	init_prefix(&conn->outgoing,
	            (struct o2ib_ends){ni->nid, ni->incarnation, nid, terms.incarnation});
	init_prefix(&conn->incoming,
	            (struct o2ib_ends){nid, terms.incarnation, ni->nid, ni->incarnation});
}

/* A peer that dials again may have lost its earlier connections. A NOOP on each finds out. */
void
conns_probe(struct o2_queue *queue, struct peer *peer)
{
	struct conn *conn;

	TAILQ_FOREACH(conn, &peer->open, open_entry)
		conn->keepalive_due |= queue->now - conn->since >= SIBLING_TIME;
	peer_schedule(queue, peer);
}

/* A connection to an earlier life of the peer must not carry messages for this one. */
static void
stop_stale(const struct conn *fresh)
{
	struct conn *conn, *next;

	for (conn = TAILQ_FIRST(&fresh->peer->open); conn != NULL; conn = next) {
		next = TAILQ_NEXT(conn, open_entry);
		if (conn->terms.incarnation != fresh->terms.incarnation)
			conn_stop(conn, -ESTALE, "it restarted");
	}
}

static void
establish(struct conn *conn)
{
	if (conn->state != CONN_ATTACHED)
		return;
	if (!conn->established)
		adopt_terms(conn);
	enter(conn, CONN_OPEN);
	conn->quiet_since = conn->queue->now;
	stop_stale(conn);
	conns_probe(conn->queue, conn->peer);
	TAILQ_INSERT_TAIL(&conn->peer->open, conn, open_entry);
	peer_update_sender(conn->peer);
	peer_announce(conn->queue, conn->peer, QUEUE_PEER_CONNECTED, conn->terms.incarnation, 0);
	receive_early(conn->peer, NULL);
	if (conn->early_error != 0)
		conn_failed(conn, conn->early_error);
}

/*
 * The requests on a closing connection may still arrive. To keep the order, the peer's later
 * requests wait until that connection is destroyed.
 */
static void
retire(struct conn *conn)
{
	if (conn->state != CONN_OPEN || conn->queue->conns_per_peer != 1)
		return;
	conn->retiring = true;
	conn->peer->retiring++;
}

static void
linger(struct conn *conn, int status)
{
	if (conn->state != CONN_OPEN) {
		conn_stop(conn, status, NULL);
		return;
	}
	retire(conn);
	conn->status = status;
	enter(conn, CONN_LINGERING);
	peer_update_sender(conn->peer);
	peer_schedule(conn->queue, conn->peer);
}

static void
leave_open_list(struct conn *conn)
{
	struct peer *peer = conn->peer;
	struct response *response;

	TAILQ_REMOVE(&peer->open, conn, open_entry);
	peer_update_sender(peer);
	while (TAILQ_EMPTY(&peer->open) && (response = STAILQ_FIRST(&peer->responses)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->responses, entry);
		response_drop(conn->queue, response, conn->status);
	}
	peer_schedule(conn->queue, peer);
}

/* What the descriptors that die with a connection are told. */
static int
status_for_descriptors(int status)
{
	switch (status) {
	case -ECONNABORTED:
	case -ENETDOWN:
	case -EPROTO:
	case -ESHUTDOWN:
	case -ESTALE:
		return status;
	default:
		return -ECONNRESET;
	}
}

void
conn_stop(struct conn *conn, int status, const char *why)
{
	bool was_open = conn_can_post(conn);

	if (conn->state >= CONN_STOPPED)
		return;
	if (conn->queue->writer.conn == conn)
		writer_finish(conn->queue);
	retire(conn);
	conn->status = status_for_descriptors(status);
	enter(conn, CONN_STOPPED);
	if (was_open)
		leave_open_list(conn);
	conn->notice_slot.notice.status = status;
	conn->notice_slot.notice.why = why;
	tell_control(conn, NOTICE_STOPPED);
}

void
conn_violated(struct conn *conn, const char *why)
{
	if (conn->violated)
		return;
	conn->violated = true;
	conn->receives_plainly = false;
	COUNT(conn->queue, protocol_errors);
	conn_stop(conn, -EPROTO, why);
}

void
conn_overrun(struct conn *conn)
{
	if (conn->established || conn->violated) {
		conn_violated(conn, "it sent more than our buffers allow");
		return;
	}
	/* Messages are held until then, so a sound peer's keepalives fill the buffers in the end.
	 */
	conn->violated = true;
	conn_stop(conn, -ETIMEDOUT, "messages came, but rdma_cm's ESTABLISHED did not");
}

void
conn_failed(struct conn *conn, int status)
{
	/* A reject flushes the QP too, and only control learns its reason. */
	if (conn->state == CONN_ATTACHED)
		conn->early_error = status;
	else if (status == -ECANCELED)
		conn_stop(conn, -ECONNRESET, "the peer closed the connection, or it broke");
	else
		conn_stop(conn, status, "the device reported an error");
}

static void
drain(struct conn *conn)
{
	/* The dialler may have sent, and seen its sends complete, though we missed ESTABLISHED. */
	if (!conn->established && conn->shared->passive)
		adopt_terms(conn);
	conn->drained |= !conn->established;
	enter(conn, CONN_DRAINING);
	receive_early(conn->peer, NULL);
}

/*
 * The early messages of a connection that is leaving must be dealt with now. To keep the order, so
 * must those ahead of them, even if their own connections have not had ESTABLISHED yet.
 */
static void
hurry_earlier(const struct conn *leaving)
{
	const struct rx_buffer *buffer, *last = NULL;

	STAILQ_FOREACH(buffer, &leaving->peer->early, entry)
		if (buffer->conn == leaving)
			last = buffer;
	for (buffer = STAILQ_FIRST(&leaving->peer->early); last != NULL && buffer != last;
	     buffer = STAILQ_NEXT(buffer, entry))
		if (!buffer->conn->established && buffer->conn->shared->passive)
			adopt_terms(buffer->conn);
}

static void
detach(struct conn *conn)
{
	hurry_earlier(conn);
	receive_early(conn->peer, conn);
	conn->queue->burst.qp_detach(conn->qp);
	enter(conn, CONN_DETACHED);
	tell_control(conn, NOTICE_DRAINED);
	announce_attached(conn->peer);
}

static void
fail_descriptor(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;

	/* A sink whose DONE came has its data, and its key died with the QP. */
	if (tx->state == TX_FILLED || tx->state == TX_REVOKING) {
		sink_finish(queue, tx);
	} else if (tx->state == TX_WRITTEN && tx->rendezvous.acked) {
		tx_written(conn, tx);
	} else {
		conn->shared->failed_work = true;
		tx_complete(queue, tx,
		            tx->deadline != 0 && tx->deadline <= queue->now ? -ETIMEDOUT
		                                                            : conn->status);
	}
}

/* Only now that the QP is gone is every buffer safe from the device and the peer. */
static void
destroyed(struct conn *conn)
{
	struct tx_list *lists[] = {&conn->in_flight, &conn->filled, &conn->sinks, &conn->sources};
	struct rx_buffer *buffer;
	struct tx *tx;

	for (size_t i = 0; i < RTE_DIM(lists); i++) {
		while ((tx = STAILQ_FIRST(lists[i])) != NULL) {
			STAILQ_REMOVE_HEAD(lists[i], entry);
			fail_descriptor(conn, tx);
		}
	}
	while ((tx = LIST_FIRST(&conn->awaiting)) != NULL) {
		tx_stop_awaiting(tx);
		fail_descriptor(conn, tx);
	}
	while ((buffer = STAILQ_FIRST(&conn->refusals)) != NULL) {
		STAILQ_REMOVE_HEAD(&conn->refusals, entry);
		rx_buffer_free(conn->queue, buffer);
	}
	conn->transfer_work = 0;
	conn->peer->retiring -= conn->retiring;
	conn->retiring = false;
	peer_update_sender(conn->peer);
	peer_schedule(conn->queue, conn->peer);
	enter(conn, CONN_RECLAIMING);
	if (conn->established)
		peer_announce(conn->queue, conn->peer, QUEUE_PEER_CONN_LOST,
		              conn->terms.incarnation, conn->status);
}

void
conn_handle_notice(struct o2_queue *queue, const struct notice *notice)
{
	struct conn *conn = notice->shared->queue_space;

	if (notice->kinds & NOTICE_ATTACH)
		attach(queue, notice->shared);
	O2_ASSERT(conn->queue == queue);
	if (notice->kinds & NOTICE_ESTABLISH)
		establish(conn);
	if (notice->kinds & NOTICE_LINGER)
		linger(conn, notice->status);
	if (notice->kinds & NOTICE_CLOSE)
		conn_stop(conn, notice->status, NULL);
	if (notice->kinds & NOTICE_DRAIN)
		drain(conn);
	if (notice->kinds & NOTICE_DESTROYED)
		destroyed(conn);
}

void
conn_release(struct conn *conn)
{
	conn->queue->conns[CONN_TAG_INDEX(conn->tag)] = NULL;
	TAILQ_REMOVE(&conn->peer->conns, conn, peer_entry);
	peer_watch(conn->queue, conn->peer);
	tell_control(conn, NOTICE_RELEASED);
}

static void
reclaimed(struct conn *conn)
{
	repost_flush_any(conn->queue);
	enter(conn, CONN_HELD);
	tell_control(conn, NOTICE_RECLAIMED);
	if (conn->buffers_held == 0)
		conn_release(conn);
}

static bool
is_quiet(const struct conn *conn)
{
	return conn->completed == conn->posted && conn->transfer_work == 0 &&
	       LIST_EMPTY(&conn->awaiting) && STAILQ_EMPTY(&conn->peer->responses);
}

static bool
has_drained(struct conn *conn, uint64_t waited, bool cq_empty)
{
	if (conn->drained || cq_empty)
		return conn->drained || waited >= DRAIN_TIME;
	return ++conn->drain_polls >= BUSY_DRAIN_POLLS && waited >= BUSY_DRAIN_TIME;
}

void
conns_advance_closing(struct o2_queue *queue, bool cq_empty)
{
	struct conn *conn, *next;

	for (conn = TAILQ_FIRST(&queue->closing); conn != NULL; conn = next) {
		uint64_t waited = queue->now - conn->since;

		next = TAILQ_NEXT(conn, closing_entry);
		if (conn->state == CONN_LINGERING) {
			if (is_quiet(conn) || waited >= LINGER_TIME)
				conn_stop(conn, conn->status, NULL);
		} else if (conn->state == CONN_DRAINING) {
			if (has_drained(conn, waited, cq_empty))
				detach(conn);
		} else if (queue->burst.qp_reclaim(conn->qp)) {
			reclaimed(conn);
		}
	}
}
