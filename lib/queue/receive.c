/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions from the driver: checking each message, and passing it to whatever waits for it. */
#include <errno.h>

#include "internal.h"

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

/* Add a chain of buffers to those that o2_rx_burst() hands out. */
static __rte_always_inline void
make_ready(struct o2_queue *queue, struct peer *peer, struct rx_buffer *first,
           struct rx_buffer *last)
{
	STAILQ_NEXT(last, entry) = NULL;
	*peer->ready.stqh_last = first;
	peer->ready.stqh_last = &STAILQ_NEXT(last, entry);
	if (peer->deliver_turn == TURN_NONE) {
		peer->deliver_turn = TURN_DUE;
		STAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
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
	if (unlikely(conn->peer_credits <= 2)) {
		if (conn->peer_credits == 0)
			return "it sent without a credit";
		if (conn->peer_credits == 1 && conn->owed != 0)
			peer_schedule(queue, conn->peer);
		conn->peer->short_of_credits = true;
	}
	conn->peer_credits--;
	buffer->refund = REFUND_CREDIT;
	return NULL;
}

/* A message for another node. Returns NULL, or how it breaks the protocol. */
static const char *
receive_in_transit(struct o2_queue *queue, struct rx_buffer *buffer, o2_nid_t dst_nid)
{
	bool is_get_req = rx_buffer_type(buffer) == O2IB_GET_REQ;

	/* A router drops even what it cannot route, since a close would fail all its sender's work.
	 */
	if (queue->hooks.transit && !is_get_req) {
		buffer->in_transit = true;
		make_ready(queue, buffer->conn->peer, buffer, buffer);
		return NULL;
	}
	if (is_get_req || o2_nid_net(dst_nid) == o2_nid_net(queue->ni->nid))
		return "LNet message for another node";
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
		make_ready(queue, conn->peer, buffer, buffer);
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

static const char *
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
	buffer->unsettled = buffer->undelivered = pack_first(header);
	buffer->in_order_end = pack_end(header);
	if (unlikely(pack_is_routed(type)) && le64toh(pack_ends(header)->dst_nid) != queue->ni->nid)
		return receive_in_transit(queue, buffer, le64toh(pack_ends(header)->dst_nid));
	if (pack_holds_responses(type)) {
		buffer->reply_bytes = 0;
		responses_receive(queue, buffer);
	} else {
		make_ready(queue, conn->peer, buffer, buffer);
	}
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

static void
early_list_changed(const struct peer *peer)
{
	struct conn *conn;

	TAILQ_FOREACH(conn, &peer->conns, peer_entry)
		conn_update_plainly(conn);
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
	early_list_changed(peer);
}

static __rte_always_inline void
fill_buffer(struct rx_buffer *buffer, const struct fab_wc *wc, enum rx_form form,
            enum rx_refund refund)
{
	buffer->data = wc->buffer;
	buffer->id = wc->id;
	buffer->form = form;
	buffer->in_transit = false;
	buffer->refund = refund;
	buffer->settled_early = false;
}

/* Take a record for the buffer that a completion names. The connection has a free one. */
static __rte_always_inline struct rx_buffer *
hold_buffer(struct conn *conn, const struct fab_wc *wc, enum rx_form form, enum rx_refund refund)
{
	struct rx_buffer *buffer = conn->free_buffers;

	conn->free_buffers = STAILQ_NEXT(buffer, entry);
	conn->buffers_held++;
	fill_buffer(buffer, wc, form, refund);
	return buffer;
}

/* Take a message of any kind, on a connection in any state. */
static __rte_noinline void
receive_any(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc)
{
	if (conn->free_buffers == NULL || conn->violated) {
		queue->burst.recv_release(conn->qp, &wc->id, 1);
		conn_overrun(conn);
		return;
	}
	if (queue->ni->capture != NULL)
		conn_record(conn, false, wc->buffer, wc->length);

	bool is_pack = pack_is_pack(wc->buffer, wc->length);
	struct rx_buffer *buffer =
		hold_buffer(conn, wc, is_pack ? RX_PACK : RX_OTHER, REFUND_NOTHING);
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
		early_list_changed(conn->peer);
	}
}

/*
 * Whether a message begins as an IMMEDIATE for this port that is in our byte order and has no
 * checksum. first_word is what it must have before its length, and ends what it must have after.
 * With in_transit, the IMMEDIATE must be for another node instead.
 */
static __rte_always_inline bool
has_plain_header(const struct fab_wc *wc, uint64_t first_word, const word_pair ends[3],
                 bool in_transit)
{
	const word_pair *got = wc->buffer;
	uint64_t received;

	/* The type follows the length, so a completion that is no FAB_WC_RECV seems far too long.
	 */
	RTE_BUILD_BUG_ON(FAB_WC_RECV != 0 ||
	                 offsetof(struct fab_wc, type) != offsetof(struct fab_wc, length) + 4);
	memcpy(&received, RTE_PTR_ADD(wc, offsetof(struct fab_wc, length)), sizeof(received));
	if (unlikely(received - sizeof(struct o2ib_immediate) > O2_INLINE_MAX) ||
	    unlikely(got[0][0] != first_word) || unlikely(got[0][1] != received))
		return false;

	/* The third pair overlaps the second, and ends with the LNet header's destination. */
	word_pair hop = (got[1] ^ ends[0]) | (got[2] ^ ends[1]);
	word_pair destination = *(const word_pair *)RTE_PTR_ADD(&got[2], 8) ^ ends[2];

	return in_transit ? pair_is_zero(hop) && !pair_is_zero(destination)
	                  : pair_is_zero(hop | destination);
}

static __rte_always_inline void
expected_ends(const struct conn *conn, word_pair ends[3])
{
	memcpy(ends, &conn->incoming.header.ends, 2 * sizeof(*ends));
	memcpy(&ends[2], (const uint8_t *)&conn->incoming.ends - 8, sizeof(*ends));
}

/*
 * Whether such an IMMEDIATE is of this LNet type, and has nothing but its payload after the header.
 * It then passes every check of o2ib_decode() and dispatch_o2ib().
 */
static __rte_always_inline bool
is_of_type(const struct fab_wc *wc, enum lnet_type type)
{
	uint64_t payload = wc->length - sizeof(struct o2ib_immediate), type_and_length;

	memcpy(&type_and_length,
	       RTE_PTR_ADD(wc->buffer, offsetof(struct o2ib_immediate, lnet.type)), 8);
	if (lnet_has_payload(type))
		return type_and_length == (payload << 32 | type);
	return type_and_length == type && payload == 0;
}

static __rte_always_inline bool
is_of_any_type(const struct fab_wc *wc)
{
	return is_of_type(wc, LNET_PUT) || is_of_type(wc, LNET_GET) || is_of_type(wc, LNET_REPLY) ||
	       is_of_type(wc, LNET_ACK);
}

/* Whether such an IMMEDIATE is a request that goes to the application as it is. */
static __rte_always_inline bool
is_plain_request(const struct fab_wc *wc)
{
	const struct o2ib_immediate *message = wc->buffer;

	return (likely(is_of_type(wc, LNET_PUT)) || is_of_type(wc, LNET_GET)) &&
	       likely(le64toh(message->lnet.match_bits) != O2_PING_MATCH_BITS);
}

/* The first eight bytes of an IMMEDIATE on this connection that returns these credits. */
static inline uint64_t
first_word_with(const struct conn *conn, uint64_t credits)
{
	return (*(const word_pair *)&conn->incoming)[0] |
	       credits << 8 * offsetof(struct o2ib_header, credits);
}

/*
 * Take the plain IMMEDIATEs from wc on that return no credits, as all but the first of a burst do,
 * and that hold requests, or else messages in transit. Returns the first completion that is left.
 */
static __rte_always_inline const struct fab_wc *
receive_run(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc,
            const struct fab_wc *end, bool in_transit)
{
	/* Each of the peer's credits has a free record. Its last two credits need more care. */
	const struct fab_wc *const start = wc, *const stop =
						       RTE_MIN(end, wc + (conn->peer_credits - 2));
	struct rx_buffer *const first = conn->free_buffers, *next = first, *last = NULL;
	const uint64_t first_word = first_word_with(conn, 0);
	const uint32_t tag = conn->tag;
	word_pair ends[3];

	expected_ends(conn, ends);
	for (; wc != stop && likely(wc->tag == tag); wc++) {
		if (unlikely(!has_plain_header(wc, first_word, ends, in_transit)) ||
		    unlikely(!(in_transit ? is_of_any_type(wc) : is_plain_request(wc))))
			break;
		last = next;
		next = STAILQ_NEXT(last, entry);
		fill_buffer(last, wc, RX_IMMEDIATE, REFUND_CREDIT);
		last->in_transit = in_transit;
	}
	if (last == NULL)
		return wc;
	conn->free_buffers = next;
	conn->buffers_held += wc - start;
	conn->peer_credits -= wc - start;
	COUNT_N(queue, rx_wire_messages, wc - start);
	/* The records are linked in order already, since they come from the free list. */
	make_ready(queue, conn->peer, first, last);
	return wc;
}

static __rte_noinline const struct fab_wc *
receive_requests(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc,
                 const struct fab_wc *end)
{
	return receive_run(queue, conn, wc, end, false);
}

/* On a router: take a run of plain IMMEDIATEs for other nodes, or else one message of any kind. */
static __rte_noinline const struct fab_wc *
receive_on_router(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc,
                  const struct fab_wc *end)
{
	const struct fab_wc *left = conn->receives_plainly && conn->peer_credits > 2
	                                    ? receive_run(queue, conn, wc, end, true)
	                                    : wc;

	if (left == wc)
		receive_any(queue, conn, left++);
	return left;
}

/* Take a message that is no pack, and any requests like it. Returns the next completion. */
static __rte_noinline const struct fab_wc *
receive_unpacked(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc,
                 const struct fab_wc *end)
{
	const struct o2ib_immediate *message = wc->buffer;
	uint8_t credits = wc->length >= sizeof(*message) ? message->header.credits : 0;
	word_pair ends[3];

	expected_ends(conn, ends);
	if (!conn->receives_plainly || conn->peer_credits == 0 ||
	    !has_plain_header(wc, first_word_with(conn, credits), ends, false) ||
	    !is_of_any_type(wc)) {
		if (queue->hooks.transit)
			return receive_on_router(queue, conn, wc, end);
		receive_any(queue, conn, wc);
		return wc + 1;
	}

	struct rx_buffer *buffer = hold_buffer(conn, wc++, RX_IMMEDIATE, REFUND_NOTHING);
	const char *fault = exchange_credits(queue, conn, buffer, credits);

	if (unlikely(fault != NULL)) {
		refuse_message(buffer, fault);
		return wc;
	}
	receive_lnet(queue, conn, buffer, &message->lnet);
	return wc != end && conn->peer_credits > 2 ? receive_requests(queue, conn, wc, end) : wc;
}

/*
 * Take a pack between the connection's own ends, if it passes every check of dispatch_pack() with
 * room to spare. False, having done nothing, for any other message.
 */
static __rte_always_inline bool
receive_plain_pack(struct o2_queue *queue, struct conn *conn, const struct fab_wc *wc)
{
	const struct pack_header *header = wc->buffer;
	uint32_t length = wc->length;

	if (unlikely(length > conn->terms.pack_max) || unlikely(length <= sizeof(*header)) ||
	    unlikely(header->magic != htole32(PACK_MAGIC)) ||
	    unlikely(le16toh(header->length) != length) ||
	    unlikely((header->type | (PACK_RESPONSES ^ PACK_REQUESTS)) != PACK_RESPONSES) ||
	    unlikely(!conn->receives_plainly) || unlikely(conn->peer_credits <= 2) ||
	    unlikely(take_credits(queue, conn, header->credits) != NULL))
		return false;

	struct rx_buffer *buffer = hold_buffer(conn, wc, RX_PACK, REFUND_CREDIT);

	conn->peer_credits--;
	buffer->unsettled = (const void *)(header + 1);
	if (header->type == PACK_RESPONSES) {
		buffer->reply_bytes = 0;
		responses_receive(queue, buffer);
	} else {
		buffer->undelivered = (const void *)(header + 1);
		buffer->in_order_end = RTE_PTR_ADD(header, length);
		make_ready(queue, conn->peer, buffer, buffer);
	}
	return true;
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
			if (wc->type == FAB_WC_RECV) {
				COUNT(queue, rx_wire_messages);
				conn->heard = true;
				if (!receive_plain_pack(queue, conn, wc)) {
					wc = receive_unpacked(queue, conn, wc, end);
					continue;
				}
			} else if (likely(wc->type == FAB_WC_SENT)) {
				operations_completed(queue, conn, wc->done);
			} else if (wc->type == FAB_WC_ERROR) {
				conn_failed(conn, wc->status);
			} else {
				conn->drained = true;
			}
			wc++;
		} while (wc != end && wc->tag == tag);
	} while (wc != end);
}
