/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions from the driver: checking each message, and passing it to whatever waits for it. */
#include <errno.h>

#include "internal.h"

/* Sixteen bytes that the compiler handles in one vector register. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

void
repost_flush_any(struct o2_queue *queue)
{
	if (queue->repost.count != 0)
		repost_flush(queue);
}

const void *
message_decode(const struct rx_buffer *buffer, const struct pack_record *record,
               struct lnet_fields *fields)
{
	const struct o2ib_immediate *message = buffer->data;

	if (buffer->form != RX_PACK) {
		lnet_decode(&message->lnet, fields);
		return message->payload;
	}

	const void *payload = pack_decode(record, fields);

	lnet_decode_ends(pack_is_routed(rx_buffer_type(buffer)) ? pack_ends(buffer->data)
	                                                        : &buffer->conn->incoming.ends,
	                 fields);
	return payload;
}

/* Add a buffer to those that o2_rx_burst() hands out. */
static __rte_always_inline void
make_ready(struct o2_queue *queue, struct peer *peer, struct rx_buffer *buffer)
{
	STAILQ_INSERT_TAIL(&peer->ready, buffer, entry);
	if (peer->deliver_turn == TURN_NONE) {
		peer->deliver_turn = TURN_DUE;
		TAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
	}
}

/* Take the credits that a message returns. Returns NULL, or how that breaks the protocol. */
static __rte_always_inline const char *
take_credits(struct o2_queue *queue, struct conn *conn, uint8_t credits)
{
	if (credits == 0)
		return NULL;
	if (unlikely(conn->credits + credits > conn->terms.depth))
		return "it returned more credits than the depth allows";
	conn->credits += credits;
	if (unlikely(!STAILQ_EMPTY(&conn->peer->waiting) || !STAILQ_EMPTY(&conn->peer->responses)))
		peer_schedule(queue, conn->peer);
	return NULL;
}

/* The same, for a message that also costs the peer a credit. */
static __rte_always_inline const char *
exchange_credits(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer,
                 uint8_t credits)
{
	const char *fault = take_credits(queue, conn, credits);

	if (unlikely(fault != NULL))
		return fault;
	if (unlikely(conn->peer_credits <= 1)) {
		if (conn->peer_credits == 0)
			return "it sent without a credit";
		if (conn->owed != 0)
			peer_schedule(queue, conn->peer);
	}
	conn->peer_credits--;
	buffer->refund = REFUND_CREDIT;
	return NULL;
}

/* A message for another node. Returns NULL, or how it breaks the protocol. */
static const char *
receive_in_transit(struct o2_queue *queue, struct rx_buffer *buffer, o2_nid_t dst_nid)
{
	if (o2_nid_net(dst_nid) == o2_nid_net(queue->ni->nid) ||
	    rx_buffer_type(buffer) == O2IB_GET_REQ)
		return "LNet message for another node";
	if (queue->hooks.transit) {
		make_ready(queue, buffer->conn->peer, buffer);
		return NULL;
	}
	COUNT(queue, rx_dropped);
	if (buffer->form == RX_OTHER)
		rendezvous_refuse(buffer, 0);
	else
		rx_buffer_free(queue, buffer);
	return NULL;
}

/* An IMMEDIATE, a PUT_REQ or a GET_REQ for this port. */
static __rte_always_inline void
receive_lnet(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer,
             const struct lnet_header *lnet)
{
	uint32_t type = le32toh(lnet->type);

	if (type != LNET_PUT && type != LNET_GET) {
		buffer->unsettled = buffer->data;
		responses_receive(queue, buffer);
	} else if (likely(le64toh(lnet->match_bits) != O2_PING_MATCH_BITS) ||
	           !ping_answer_early(queue, buffer)) {
		make_ready(queue, conn->peer, buffer);
	}
}

static const char *
dispatch_o2ib(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer)
{
	const struct o2ib_immediate *message = buffer->data;
	const struct o2ib_header *header = &message->header;
	bool is_lnet = header->type == O2IB_IMMEDIATE || header->type == O2IB_PUT_REQ ||
	               header->type == O2IB_GET_REQ;
	const char *fault;

	if (memcmp(&header->ends, &conn->incoming.header.ends, sizeof(header->ends)) != 0)
		return "its NIDs or incarnations are not the connection's";
	fault = is_lnet ? exchange_credits(queue, conn, buffer, header->credits)
	                : take_credits(queue, conn, header->credits);
	if (fault != NULL)
		return fault;
	if (is_lnet && le64toh(message->lnet.dst_nid) != queue->ni->nid)
		return receive_in_transit(queue, buffer, le64toh(message->lnet.dst_nid));
	if (is_lnet) {
		receive_lnet(queue, conn, buffer, &message->lnet);
		return NULL;
	}
	switch (header->type) {
	case O2IB_PUT_ACK:
		return source_on_put_ack(conn, buffer);
	case O2IB_PUT_NAK:
		return source_on_put_nak(conn, buffer);
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		return sink_on_done(conn, buffer);
	case O2IB_NOOP:
		rx_buffer_free(queue, buffer);
		return NULL;
	default:
		return "handshake message on an established connection";
	}
}

static __rte_always_inline const char *
dispatch_pack(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer)
{
	const struct pack_header *header = buffer->data;
	enum pack_type type = header->type;
	const char *fault;

	if (unlikely(le16toh(header->length) > conn->terms.pack_max))
		return conn->terms.pack_max == 0 ? "it sent a pack, which was not agreed"
		                                 : "it sent a longer pack than was agreed";
	if (unlikely(pack_is_routed(type)) && !conn->terms.routed_packs)
		return "it sent a routed pack, which was not agreed";
	fault = exchange_credits(queue, conn, buffer, header->credits);
	if (unlikely(fault != NULL))
		return fault;
	buffer->unsettled = pack_first(header);
	buffer->in_order_end = pack_end(header);
	if (unlikely(pack_is_routed(type)) && le64toh(pack_ends(header)->dst_nid) != queue->ni->nid)
		return receive_in_transit(queue, buffer, le64toh(pack_ends(header)->dst_nid));
	if (pack_holds_responses(type))
		responses_receive(queue, buffer);
	else
		make_ready(queue, conn->peer, buffer);
	return NULL;
}

static __rte_noinline void
refuse_message(struct rx_buffer *buffer, const char *fault)
{
	struct conn *conn = buffer->conn;

	rx_buffer_free(conn->queue, buffer);
	conn_violated(conn, fault);
}

/* Act on a well-formed message. Its buffer is freed or passed on. */
static void
dispatch(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer)
{
	const char *fault = buffer->form == RX_PACK ? dispatch_pack(queue, conn, buffer)
	                                            : dispatch_o2ib(queue, conn, buffer);

	if (fault != NULL)
		refuse_message(buffer, fault);
}

void
receive_early(struct peer *peer, const struct conn *leaving)
{
	struct rx_buffer_list kept = STAILQ_HEAD_INITIALIZER(kept);
	struct rx_buffer *buffer;

	while ((buffer = STAILQ_FIRST(&peer->early)) != NULL) {
		struct conn *conn = buffer->conn;
		bool undecided = !conn->established && conn->state < CONN_DRAINING;

		STAILQ_REMOVE_HEAD(&peer->early, entry);
		if (conn != leaving && (undecided || !STAILQ_EMPTY(&kept)))
			STAILQ_INSERT_TAIL(&kept, buffer, entry);
		else if (conn->violated || !conn->established)
			rx_buffer_free(conn->queue, buffer);
		else
			dispatch(conn->queue, conn, buffer);
	}
	STAILQ_CONCAT(&peer->early, &kept);
}

/* Take a record for the buffer that a completion names. The connection has a free one. */
static __rte_always_inline struct rx_buffer *
hold_buffer(struct conn *conn, const struct fab_wc *wc, enum rx_form form)
{
	struct rx_buffer *buffer = conn->free_buffers;

	conn->free_buffers = STAILQ_NEXT(buffer, entry);
	conn->buffers_held++;
	buffer->data = wc->buffer;
	buffer->id = wc->id;
	buffer->form = form;
	buffer->refund = REFUND_NOTHING;
	buffer->settled_early = 0;
	return buffer;
}

/* Take a message of any kind, on a connection in any state. */
static __rte_noinline void
receive_any(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc)
{
	if (conn->free_buffers == NULL || conn->violated) {
		queue->burst.recv_release(conn->qp, &wc->id, 1);
		conn_violated(conn, "it sent more than our buffers allow");
		return;
	}
	if (queue->ni->capture != NULL)
		conn_record(conn, false, wc->buffer, wc->length);

	bool is_pack = pack_is_pack(wc->buffer, wc->length);
	struct rx_buffer *buffer = hold_buffer(conn, wc, is_pack ? RX_PACK : RX_OTHER);
	const char *fault = is_pack ? pack_check_header(wc->buffer, wc->length)
	                            : o2ib_decode(wc->buffer, wc->length);

	if (fault != NULL) {
		refuse_message(buffer, fault);
		return;
	}
	if (rx_buffer_type(buffer) == O2IB_IMMEDIATE)
		buffer->form = RX_IMMEDIATE;
	/* A NOOP never waits behind early messages: no credit limits the buffers that NOOPs take.
	 */
	if (conn->established &&
	    (STAILQ_EMPTY(&conn->peer->early) || rx_buffer_type(buffer) == O2IB_NOOP)) {
		dispatch(queue, conn, buffer);
	} else {
		COUNT(queue, rx_early);
		STAILQ_INSERT_TAIL(&conn->peer->early, buffer, entry);
	}
}

/*
 * Whether a message is an IMMEDIATE for this port, in our byte order, with no checksum and nothing
 * after its payload. Such a message passes every check of o2ib_decode() and dispatch_o2ib().
 */
static __rte_always_inline bool
is_plain_immediate(const struct conn *conn, const struct o2ib_immediate *message, uint32_t received)
{
	uint32_t payload = received - (uint32_t)sizeof(*message);

	if (payload > O2_INLINE_MAX)
		return false;

	/* The header's first sixteen bytes are as expected but for the credits and the length. */
	static const struct o2ib_header varies = {.credits = UINT8_MAX, .length = UINT32_MAX};
	const word_pair *got = (const void *)message, *expected = (const void *)&conn->incoming;
	word_pair differences = ((got[0] ^ expected[0]) & ~*(const word_pair *)&varies) |
	                        (got[1] ^ expected[1]) | (got[2] ^ expected[2]);
	uint32_t type = le32toh(message->lnet.type);

	return (differences[0] | differences[1]) == 0 &&
	       message->lnet.dst_nid == conn->incoming.ends.dst_nid &&
	       message->header.length == received &&
	       le32toh(message->lnet.payload_length) == payload &&
	       (likely(type == LNET_PUT) || type == LNET_REPLY ||
	        (type < LNET_REPLY && payload == 0));
}

/* Take a message, with the checks that the usual kinds need done inline. */
static __rte_always_inline void
receive(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc)
{
	const struct o2ib_immediate *message = wc->buffer;
	struct rx_buffer *buffer;
	const char *fault;

	if (unlikely(!conn->receives_plainly || conn->free_buffers == NULL ||
	             !STAILQ_EMPTY(&conn->peer->early))) {
		receive_any(queue, conn, wc);
		return;
	}
	if (conn->terms.pack_max != 0 && pack_is_pack(message, wc->length)) {
		buffer = hold_buffer(conn, wc, RX_PACK);
		fault = pack_check_header(buffer->data, wc->length);
		if (likely(fault == NULL))
			fault = dispatch_pack(queue, conn, buffer);
	} else if (likely(is_plain_immediate(conn, message, wc->length))) {
		buffer = hold_buffer(conn, wc, RX_IMMEDIATE);
		fault = exchange_credits(queue, conn, buffer, message->header.credits);
		if (likely(fault == NULL))
			receive_lnet(queue, conn, buffer, &message->lnet);
	} else {
		receive_any(queue, conn, wc);
		return;
	}
	if (unlikely(fault != NULL))
		refuse_message(buffer, fault);
}

/* The driver has completed every operation up to done. */
static __rte_always_inline void
operations_completed(struct o2_queue *queue, struct conn *conn, uint32_t done)
{
	struct tx *tx;

	/* It must name an operation that is posted and has not completed. */
	if (unlikely(done - conn->completed - 1 >= conn->posted - conn->completed)) {
		COUNT(queue, stray_completions);
		return;
	}
	conn->completed = done;
	while (unlikely(conn->noops_in_flight != 0) && op_reached(conn->noops[0], done)) {
		conn->noops[0] = conn->noops[1];
		conn->noops_in_flight--;
	}
	while ((tx = STAILQ_FIRST(&conn->in_flight)) != NULL && op_reached(tx->last_op, done)) {
		if (likely(tx->state == TX_COPIED))
			tx_list_move_front(&queue->done, &conn->in_flight, tx->batch_last);
		else
			tx_finish_batch(conn);
	}
}

static __rte_noinline void
fail_all(struct o2_queue *queue, int status)
{
	struct conn *conn;

	COUNT(queue, cq_errors);
	for (uint32_t i = 0; i < queue->peers_end; i++)
		TAILQ_FOREACH(conn, &queue->peers[i].conns, peer_entry)
			conn_stop(conn, status, "its completion queue failed");
}

void
receive_completions(struct o2_queue *queue, const struct fab_wc *wcs, int count)
{
	const struct fab_wc *wc = wcs, *end = wcs + count;

	if (unlikely(count < 0)) {
		fail_all(queue, count);
		return;
	}
	do {
		const uint32_t tag = wc->tag;
		struct conn *conn = queue_find_conn(queue, tag);

		if (unlikely(conn == NULL || conn->state >= CONN_DETACHED)) {
			COUNT(queue, stray_completions);
			wc++;
			continue;
		}
		do {
			if (likely(wc->type == FAB_WC_RECV)) {
				COUNT(queue, rx_wire_messages);
				conn->heard = true;
				receive(queue, conn, wc);
			} else if (likely(wc->type == FAB_WC_SENT)) {
				operations_completed(queue, conn, wc->done);
			} else if (wc->type == FAB_WC_ERROR) {
				conn_failed(conn, wc->status);
			} else {
				conn->drained = true;
			}
		} while (++wc != end && wc->tag == tag);
	} while (wc != end);
}
