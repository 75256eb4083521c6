/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending a peer's waiting requests: on which connection, and in which form. */
#include <errno.h>

#include "writer.h"

enum progress {
	PROGRESS_MADE,
	PROGRESS_NO_CREDIT, /* a message from the peer will end the wait */
	PROGRESS_NO_ROOM,   /* the driver is full: try again at the next poll */
};

static enum pack_kind
kind_of(const struct o2_tx *tx)
{
	if (tx->op == O2_GET)
		return PACK_GET;
	return (tx->flags & O2_TX_ACK) != 0 ? PACK_PUT_ACKED : PACK_PUT;
}

/* The request's header, with no handle yet. */
static void
describe(const struct o2_queue *queue, const struct tx *tx, struct lnet_fields *fields)
{
	if (tx->pub.op == OP_TRANSIT) {
		*fields = tx->transit;
		return;
	}
	*fields = request_fields(&tx->pub, kind_of(&tx->pub), LNET_NO_HANDLE);
	fields->dst_nid = tx->pub.nid;
	fields->src_nid = queue->ni->nid;
	fields->dst_pid = fields->src_pid = O2_PID;
}

void
request_header(struct o2_queue *queue, struct tx *tx, struct lnet_fields *fields)
{
	describe(queue, tx, fields);
	if (tx->pub.op != OP_TRANSIT && kind_of(&tx->pub) != PACK_PUT)
		fields->handle = (struct lnet_handle){queue->instance, tx_cookie(queue, tx)};
}

/* A ping travels alone, so that it is answered even while earlier requests are not collected. */
static void
bind_for(struct o2_queue *queue, struct conn *conn, const struct lnet_fields *fields)
{
	struct lnet_ends ends = lnet_ends_of(fields);
	bool is_request = fields->type == LNET_PUT || fields->type == LNET_GET;

	writer_bind(queue, conn, &ends, !is_request,
	            is_request && (fields->portal > UINT8_MAX ||
	                           is_ping_or_push(fields->portal, fields->match_bits)));
}

bool
transit_bind(struct o2_queue *queue, struct conn *conn, const struct lnet_fields *header)
{
	bind_for(queue, conn, header);
	return lnet_payload_length(header) <= writer_inline_max(&queue->writer);
}

/* Take the requests before next off the waiting list. They may be on another list already. */
static inline void
take_first(struct peer *peer, struct tx *next, uint64_t length)
{
	STAILQ_FIRST(&peer->waiting) = next;
	if (next == NULL)
		STAILQ_INIT(&peer->waiting);
	peer->waiting_bytes -= length;
}

/* Why the writer could not take a message. */
static enum progress
why_not(const struct conn *conn, bool for_response)
{
	return conn_has_credit(conn, for_response) ? PROGRESS_NO_ROOM : PROGRESS_NO_CREDIT;
}

/*
 * List up to most of the submitter's requests, from *next on, and leave *next at the one after. It
 * stops at one whose deadline a scan has set, which writer_copy_like() would clear.
 */
static __rte_noinline unsigned int
gather(struct o2_tx **txs, size_t most, struct tx **next, const struct o2_queue *submitter)
{
	const word_pair owner = {(uintptr_t)submitter, 0};
	struct tx *tx = *next;
	size_t count = 0;

#pragma GCC unroll 4
	for (; count < most; count++) {
		if (tx == NULL || !pair_is_zero(*(const word_pair *)&tx->submitter ^ owner))
			break;
		txs[count] = &tx->pub;
		tx = STAILQ_NEXT(tx, entry);
	}
	*next = tx;
	return count;
}

/*
 * Send the simple request at the front, and those after it that are like it. With several
 * connections, which take turns, send no more than one SEND holds.
 */
static enum progress
send_simple(struct o2_queue *queue, struct conn *conn, struct tx *first)
{
	struct writer *writer = &queue->writer;
	struct tx *next = STAILQ_NEXT(first, entry);
	struct o2_tx *txs[QUEUE_BURST];
	unsigned int count = 0;

	if (!writer_takes(writer, first->pub.nid, first->pub.via, first->pub.length))
		writer_bind_requests(queue, conn, first->pub.nid, first->pub.via);

	uint64_t bytes_before = writer->payload_bytes + writer->asked_bytes;

	if (unlikely(!writer_copy_request(queue, writer, first, next == NULL)))
		return why_not(conn, false);
	writer->foreign |= first->submitter != queue;
	if (next != NULL && next->pub.nid == first->pub.nid &&
	    next->pub.portal == first->pub.portal &&
	    (writer->pack_type != 0 || queue->conns_per_peer == 1)) {
		/* The pack's room, or the credits, limit how many are worth looking at. */
		size_t most =
			writer->pack_type != 0
				? (writer->limit - writer->at) /
					  pack_record_size(PACK_PUT, first->pub.op == O2_PUT
		                                                             ? first->pub.length
		                                                             : 0)
				: conn->credits;

		count = gather(txs, RTE_MIN(most, RTE_DIM(txs)), &next, first->submitter);
	}
	if (count != 0) {
		unsigned int taken = writer_copy_like(queue, first, txs, count, TX_WAITING_SIMPLE);

		next = taken < count ? tx_of(txs[taken]) : next;
	}
	take_first(conn->peer, next, writer->payload_bytes + writer->asked_bytes - bytes_before);
	return PROGRESS_MADE;
}

/* Send the first waiting request through the writer, which is bound for it. */
static enum progress
send_inline(struct o2_queue *queue, struct tx *tx, const struct lnet_fields *fields)
{
	struct writer *writer = &queue->writer;
	struct tx *next = STAILQ_NEXT(tx, entry);
	bool in_transit = tx->pub.op == OP_TRANSIT;
	void *payload = in_transit ? writer_add(queue, fields, next == NULL)
	                           : writer_add_request(queue, tx, next == NULL);

	if (payload == NULL)
		return why_not(writer->conn, writer->for_responses);
	if (in_transit) {
		tx->transit.dst_nid = 0;
		tx->pub.status = 0;
		tx->pub.actual = tx->pub.length;
		writer_keep(writer, tx);
	}
	payload_send(queue, &tx->pub, payload, lnet_payload_length(fields));
	writer->foreign |= tx->submitter != queue;
	take_first(writer->conn->peer, next, tx->pub.length);
	return PROGRESS_MADE;
}

static enum progress
fail_first(struct o2_queue *queue, struct peer *peer, struct tx *tx, int status)
{
	take_first(peer, STAILQ_NEXT(tx, entry), tx->pub.length);
	tx_complete(queue, tx, status);
	return PROGRESS_MADE;
}

/* Send the PUT_REQ of the first waiting request. */
static enum progress
send_bulk(struct o2_queue *queue, struct conn *conn, struct tx *tx, bool is_response)
{
	struct tx *next = STAILQ_NEXT(tx, entry);
	int status = source_check(queue, tx);
	struct lnet_fields fields;

	if (status != 0)
		return fail_first(queue, conn->peer, tx, status);
	if (conn->reserved == 0 || !conn_has_credit(conn, is_response))
		return PROGRESS_NO_CREDIT;
	request_header(queue, tx, &fields);
	tx->pub.status = 0;
	tx->pub.actual = tx->pub.length;
	if (!source_announce(conn, tx, &fields))
		return PROGRESS_NO_ROOM;
	tx->rendezvous.wants_ack = tx->pub.op == O2_PUT && (tx->pub.flags & O2_TX_ACK) != 0;
	take_first(conn->peer, next, tx->pub.length);
	peer_count_sent(queue, conn->peer, !is_response, tx->pub.length, 0);
	return PROGRESS_MADE;
}

/* Whether a request of our own could crash the node that it is for, if that is a kernel. */
static bool
is_harmful(const struct conn *conn, const struct o2_tx *tx, const struct lnet_fields *fields)
{
	bool maybe_kernel = !conn->terms.o2pmd || tx->nid != conn->peer->nid;

	return maybe_kernel && tx->op != OP_TRANSIT &&
	       lnet_harms_kernel(fields, payload_is_flat(tx) ? tx->buf : NULL);
}

/* Send the first waiting request, whatever its kind. */
static enum progress
send_any(struct o2_queue *queue, struct conn *conn, struct tx *tx)
{
	struct lnet_fields fields;

	describe(queue, tx, &fields);
	if (is_harmful(conn, &tx->pub, &fields))
		return fail_first(queue, conn->peer, tx, -EPERM);

	enum get_form form = tx->pub.op == O2_GET ? sink_get_form(conn, tx) : GET_AS_IMMEDIATE;

	if (form == GET_LATER)
		return PROGRESS_NO_ROOM;
	if (form == GET_AS_GET_REQ) {
		if (!conn_has_credit(conn, false))
			return PROGRESS_NO_CREDIT;
		take_first(conn->peer, STAILQ_NEXT(tx, entry), tx->pub.length);
		peer_count_sent(queue, conn->peer, 1, 0, tx->pub.length);
		sink_start_get(conn, tx);
		return PROGRESS_MADE;
	}

	uint32_t payload = lnet_payload_length(&fields);

	if (payload <= conn->inline_max && (payload == 0 || payload_can_copy(&tx->pub))) {
		bind_for(queue, conn, &fields);
		if (payload <= writer_inline_max(&queue->writer))
			return send_inline(queue, tx, &fields);
	}
	return send_bulk(queue, conn, tx, fields.type == LNET_REPLY);
}

static enum progress
send_some(struct o2_queue *queue, struct conn *conn)
{
	struct tx *tx = STAILQ_FIRST(&conn->peer->waiting);

	if (conn->state != CONN_OPEN)
		return PROGRESS_NO_CREDIT;
	if (tx->state == TX_WAITING_SIMPLE &&
	    tx->pub.length <= (tx->pub.nid == conn->peer->nid ? conn->inline_max : O2_INLINE_MAX))
		return send_simple(queue, conn, tx);
	return send_any(queue, conn, tx);
}

/*
 * With conns_per_peer 1, only the oldest connection carries requests, which keeps them in order
 * when a race has left two. Otherwise the connections take turns.
 */
bool
requests_send(struct o2_queue *queue, struct peer *peer)
{
	struct conn *conn = TAILQ_FIRST(&peer->open);
	struct conn *first_idle = NULL;
	bool blocked = false;

	while (!STAILQ_EMPTY(&peer->waiting)) {
		enum progress progress = send_some(queue, conn);

		blocked |= progress == PROGRESS_NO_ROOM;
		peer->moved |= progress == PROGRESS_MADE;
		if (likely(queue->conns_per_peer == 1)) {
			if (progress != PROGRESS_MADE)
				break;
			continue;
		}
		if (progress == PROGRESS_MADE && !STAILQ_EMPTY(&peer->waiting) &&
		    writer_has_room(&queue->writer, STAILQ_FIRST(&peer->waiting)->pub.length))
			continue;
		writer_finish(queue);
		if (progress == PROGRESS_MADE)
			first_idle = NULL;
		else if (first_idle == NULL)
			first_idle = conn;
		TAILQ_REMOVE(&peer->open, conn, open_entry);
		TAILQ_INSERT_TAIL(&peer->open, conn, open_entry);
		conn = TAILQ_FIRST(&peer->open);
		if (conn == first_idle)
			break;
	}
	writer_finish(queue);
	return !blocked;
}
