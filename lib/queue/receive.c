/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions from the driver: checking each message, and passing it to whatever waits for it. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

void
repost_flush(struct o2_queue *queue)
{
	struct repost_batch *batch = &queue->repost;
	struct conn *conn = batch->conn;

	queue->burst.recv_release(conn->qp, batch->ids, batch->count);
	/* Only now may the peer hear of these buffers. */
	conn->owed += batch->refunds[REFUND_CREDIT];
	conn->reserved += batch->refunds[REFUND_RESERVED];
	conn->slots_held -= batch->count;
	if (unlikely(batch->refunds[REFUND_RESERVED] != 0))
		peer_schedule(queue, conn->peer);
	batch->count = 0;
	memset(batch->refunds, 0, sizeof(batch->refunds));
	if (likely(conn->state != CONN_HELD))
		conn_check_credits(conn);
	else if (conn->slots_held == 0)
		conn_release(conn);
}

static inline void
slots_ready(struct o2_queue *queue, struct peer *peer, struct slot *first, struct slot *last)
{
	STAILQ_NEXT(last, entry) = NULL;
	*peer->ready.stqh_last = first;
	peer->ready.stqh_last = &STAILQ_NEXT(last, entry);
	if (peer->deliver_turn == TURN_NONE) {
		peer->deliver_turn = TURN_DUE;
		TAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
	}
}

/* The descriptor that an ACK or a REPLY is for, or NULL. */
static struct tx *
requester_of(struct o2_queue *queue, const struct lnet_fields *fields)
{
	struct tx *tx = tx_by_cookie(queue, fields->handle.object);

	if (tx != NULL && fields->handle.instance == queue->ni->incarnation &&
	    fields->src_nid == tx->pub.nid) {
		bool fits_get = fields->type == LNET_REPLY || fields->length == ACK_UNMATCHED;

		if (tx->exchange.expects == EXPECTS_ACK && fields->type == LNET_ACK)
			return tx;
		if (tx->exchange.expects == EXPECTS_REPLY && tx->step == TX_AWAIT_RESPONSE &&
		    fits_get)
			return tx;
	}
	COUNT(queue, rx_stale_responses);
	return NULL;
}

static void
receive_response(struct o2_queue *queue, const struct lnet_fields *fields, const void *payload)
{
	struct tx *tx = requester_of(queue, fields);

	if (tx == NULL)
		return;
	if (fields->type == LNET_ACK) {
		tx_acked(queue, tx, fields->length);
		return;
	}
	tx->pub.actual = RTE_MIN(fields->length, tx->pub.length);
	payload_scatter(&tx->pub, payload, tx->pub.actual);
	tx_stop_awaiting(tx);
	tx_complete(queue, tx, 0);
}

static void
receive_bulk_reply(struct conn *conn, struct slot *slot, const struct lnet_fields *fields)
{
	struct tx *tx = requester_of(conn->queue, fields);

	if (tx == NULL) {
		slot_refuse(slot);
		return;
	}
	tx_stop_awaiting(tx);
	tx->exchange.expects = EXPECTS_NOTHING;
	sink_accept_put(slot, tx, RTE_MIN(fields->length, tx->pub.length));
}

static void
receive_response_pack(struct conn *conn, struct slot *slot)
{
	const struct pack_record *record = (const void *)((struct pack_header *)slot->buffer + 1);

	for (uint32_t left = slot->refs; left > 0; left--, record = pack_next(record)) {
		struct lnet_fields fields;
		const void *payload = pack_decode(record, &fields);

		fields.src_nid = conn->peer->nid;
		receive_response(conn->queue, &fields, payload);
	}
	slot_free(conn->queue, slot);
}

/* An IMMEDIATE, a PUT_REQ or a GET_REQ. Returns NULL, or how it breaks the protocol. */
static const char *
receive_lnet(struct conn *conn, struct slot *slot)
{
	struct o2_queue *queue = conn->queue;
	const struct o2ib_immediate *message = slot->buffer;
	struct lnet_fields fields;

	lnet_decode(&message->lnet, &fields);
	if (fields.dst_nid != queue->ni->nid) {
		if (o2_nid_net(fields.dst_nid) == o2_nid_net(queue->ni->nid) ||
		    message->header.type == O2IB_GET_REQ)
			return "LNet message for another node";
		/* We are no router. */
		COUNT(queue, rx_dropped);
		slot_refuse(slot);
	} else if (fields.type == LNET_PUT || fields.type == LNET_GET) {
		if (!deliver_to_port(queue, slot, &fields))
			slots_ready(queue, conn->peer, slot, slot);
	} else if (message->header.type == O2IB_PUT_REQ) {
		receive_bulk_reply(conn, slot, &fields);
	} else {
		receive_response(queue, &fields, message->payload);
		slot_free(queue, slot);
	}
	return NULL;
}

static inline const char *
spend_peer_credit(struct conn *conn, struct slot *slot)
{
	if (unlikely(conn->peer_credits == 0))
		return "it sent without a credit";
	slot->refund = REFUND_CREDIT;
	if (unlikely(--conn->peer_credits == 0))
		conn_check_credits(conn);
	return NULL;
}

static inline bool
names_our_ends(const struct conn *conn, const struct o2ib_header *header)
{
	return memcmp(&header->ends, &conn->incoming, sizeof(header->ends)) == 0;
}

static const char *
dispatch_o2ib(struct conn *conn, struct slot *slot)
{
	const struct o2ib_header *header = slot->buffer;
	const char *fault;

	switch (header->type) {
	case O2IB_IMMEDIATE:
	case O2IB_PUT_REQ:
	case O2IB_GET_REQ:
		fault = spend_peer_credit(conn, slot);
		return fault != NULL ? fault : receive_lnet(conn, slot);
	case O2IB_PUT_ACK:
		return source_on_put_ack(conn, slot);
	case O2IB_PUT_NAK:
		return source_on_put_nak(conn, slot);
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		return sink_on_done(conn, slot);
	case O2IB_NOOP:
		slot_free(conn->queue, slot);
		return NULL;
	default:
		return "handshake message on an established connection";
	}
}

static inline const char *
take_credits(struct conn *conn, uint8_t credits)
{
	if (credits == 0)
		return NULL;
	if (unlikely(conn->credits + credits > conn->terms.depth))
		return "it returned more credits than the depth allows";
	conn->credits += credits;
	if (!STAILQ_EMPTY(&conn->peer->waiting) || !STAILQ_EMPTY(&conn->peer->responses))
		peer_schedule(conn->queue, conn->peer);
	return NULL;
}

static inline const char *
dispatch_pack(struct conn *conn, struct slot *slot)
{
	const struct pack_header *header = slot->buffer;

	if (unlikely(le16toh(header->length) > conn->terms.pack_max))
		return conn->terms.pack_max == 0 ? "it sent a pack, which was not agreed"
		                                 : "it sent a longer pack than was agreed";

	const char *fault = take_credits(conn, header->credits);

	if (fault == NULL)
		fault = spend_peer_credit(conn, slot);
	if (unlikely(fault != NULL))
		return fault;
	if (likely(header->type == PACK_REQUESTS))
		slots_ready(conn->queue, conn->peer, slot, slot);
	else
		receive_response_pack(conn, slot);
	return NULL;
}

/* Act on a well-formed message. Unless that finds a fault, the slot is freed or passed on. */
static inline const char *
dispatch(struct conn *conn, struct slot *slot)
{
	const struct o2ib_header *header = slot->buffer;

	if (slot->packed)
		return dispatch_pack(conn, slot);
	if (unlikely(!names_our_ends(conn, header)))
		return "its NIDs or incarnations are not the connection's";

	const char *fault = take_credits(conn, header->credits);

	return fault != NULL ? fault : dispatch_o2ib(conn, slot);
}

static void
refuse_message(struct conn *conn, struct slot *slot, const char *fault)
{
	slot_free(conn->queue, slot);
	conn_violated(conn, fault);
}

static void
dispatch_early(struct conn *conn, struct slot *slot)
{
	if (conn->deaf || !conn->established) {
		slot_free(conn->queue, slot);
		return;
	}

	const char *fault = dispatch(conn, slot);

	if (fault != NULL)
		refuse_message(conn, slot, fault);
}

void
receive_early(struct peer *peer, const struct conn *leaving)
{
	struct slot_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct slot *slot;

	while ((slot = STAILQ_FIRST(&peer->early)) != NULL) {
		struct conn *conn = slot->conn;
		bool undecided = !conn->established && conn->state < CONN_DRAINING;

		STAILQ_REMOVE_HEAD(&peer->early, entry);
		if (conn != leaving && (undecided || !STAILQ_EMPTY(&kept)))
			STAILQ_INSERT_TAIL(&kept, slot, entry);
		else
			dispatch_early(conn, slot);
	}
	STAILQ_CONCAT(&peer->early, &kept);
}

static void
discard(struct conn *conn, const struct fab_wc *wc)
{
	conn->queue->burst.recv_release(conn->qp, &wc->id, 1);
	conn_violated(conn, "it sent more than our buffers allow");
}

/* A NOOP never waits behind early messages: no credit bounds the buffers that NOOPs would hold. */
static inline bool
is_in_turn(const struct conn *conn, const struct slot *slot)
{
	return conn->established && (STAILQ_EMPTY(&conn->peer->early) ||
	                             ((const struct o2ib_header *)slot->buffer)->type == O2IB_NOOP);
}

static inline void
receive(struct conn *conn, const struct fab_wc *wc)
{
	struct slot *slot = conn->free_slots;
	const char *fault = NULL;
	uint32_t messages = 1;

	if (unlikely(slot == NULL || conn->deaf)) {
		discard(conn, wc);
		return;
	}
	if (unlikely(conn->queue->capture != NULL))
		conn_record(conn, false, wc->buffer, wc->length);
	conn->free_slots = STAILQ_NEXT(slot, entry);
	conn->slots_held++;
	slot->buffer = wc->buffer;
	slot->id = wc->id;
	slot->refund = REFUND_NOTHING;
	slot->packed = pack_is_pack(wc->buffer, wc->length);
	if (slot->packed)
		fault = pack_check(wc->buffer, wc->length, &messages);
	else
		fault = o2ib_decode(wc->buffer, wc->length);
	slot->refs = messages;
	if (likely(fault == NULL && is_in_turn(conn, slot))) {
		fault = dispatch(conn, slot);
	} else if (fault == NULL) {
		COUNT(conn->queue, rx_early);
		STAILQ_INSERT_TAIL(&conn->peer->early, slot, entry);
	}
	if (unlikely(fault != NULL))
		refuse_message(conn, slot, fault);
}

/* Whether receive() would only take its credit and make it ready. */
static inline bool
is_plain_put(const struct conn *conn, const struct fab_wc *wc)
{
	const struct o2ib_immediate *message = wc->buffer;

	return o2ib_is_ordinary_put(message, wc->length) && message->header.credits == 0 &&
	       names_our_ends(conn, &message->header) &&
	       le64toh(message->lnet.dst_nid) == conn->incoming.dst_nid &&
	       le64toh(message->lnet.match_bits) != O2_PING_MATCH_BITS;
}

/* The same as receive(), for a connection's successive plain PUTs. Returns how many it took. */
static inline uint32_t
receive_plain_run(struct conn *conn, const struct fab_wc *wcs, uint32_t most)
{
	struct slot *first = conn->free_slots, *last = NULL;
	const uint32_t tag = conn->tag;
	uint32_t count = 0;

	/* The last credit may call for a NOOP. Each of the others has a free slot. */
	if (conn->terms.pack_max != 0 || conn->peer_credits <= 1 || conn->inspected || conn->deaf ||
	    !STAILQ_EMPTY(&conn->peer->early))
		return 0;
	most = RTE_MIN(most, conn->peer_credits - 1U);
	for (struct slot *slot = first; count < most; slot = STAILQ_NEXT(slot, entry), count++) {
		const struct fab_wc *wc = &wcs[count];

		if (wc->type != FAB_WC_RECV || wc->tag != tag || !is_plain_put(conn, wc))
			break;
		slot->buffer = wc->buffer;
		slot->id = wc->id;
		slot->refs = 1;
		slot->refund = REFUND_CREDIT;
		slot->packed = false;
		last = slot;
	}
	if (count == 0)
		return 0;
	conn->free_slots = STAILQ_NEXT(last, entry);
	conn->slots_held += count;
	conn->peer_credits -= count;
	slots_ready(conn->queue, conn->peer, first, last);
	return count;
}

struct conn *
queue_find_conn(const struct o2_queue *queue, uint32_t tag)
{
	struct conn *conn =
		CONN_TAG_INDEX(tag) < queue->max_conns ? queue->conns[CONN_TAG_INDEX(tag)] : NULL;

	return conn != NULL && conn->tag == tag ? conn : NULL;
}

static void
fail_all(struct o2_queue *queue, int status)
{
	struct conn *conn;

	COUNT(queue, cq_errors);
	for (uint32_t i = 0; i < queue->peers_end; i++)
		TAILQ_FOREACH(conn, &queue->peers[i].conns, peer_entry)
			conn_stop(conn, status, "its completion queue failed");
}

unsigned int
receive_completions(struct o2_queue *queue)
{
	struct fab_wc wcs[QUEUE_BURST];
	int count = queue->burst.cq_poll(queue->cq, wcs, QUEUE_BURST);
	struct conn *conn = NULL;
	uint32_t received = 0;

	if (count <= 0) {
		if (unlikely(count < 0))
			fail_all(queue, count);
		return 0;
	}
	for (const struct fab_wc *wc = wcs; wc < wcs + count; wc++) {
		if (conn == NULL || conn->tag != wc->tag)
			conn = queue_find_conn(queue, wc->tag);
		if (unlikely(conn == NULL)) {
			COUNT(queue, stray_completions);
		} else if (likely(wc->type == FAB_WC_RECV)) {
			uint32_t run = receive_plain_run(conn, wc, wcs + count - wc);

			if (run == 0)
				receive(conn, wc);
			else
				wc += run - 1;
			received += RTE_MAX(run, 1U);
		} else if (likely(wc->type == FAB_WC_SENT)) {
			conn_ops_completed(conn, wc->done);
		} else if (wc->type == FAB_WC_ERROR) {
			conn_failed(conn, wc->status);
		} else {
			conn->drained = true;
		}
	}
	COUNT_N(queue, rx_wire_messages, received);
	return count;
}
