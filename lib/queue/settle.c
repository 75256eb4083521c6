/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Settling messages: releasing, answering or dropping them, or giving them a buffer.
 *
 * A pack's buffer is posted again once all its records are settled. They usually are in order, and
 * then buffer->unsettled just moves on. A record that is settled early is marked in place, and
 * skipped later. Either way, a record that is settled for the second time is recognised.
 */
#include <errno.h>

#include "writer.h"

#define NOT_UNSETTLED "a message is settled already, or is another queue's, and was left alone"

/* The buffer of a message that is still unsettled, or NULL. */
static __rte_always_inline struct rx_buffer *
find_unsettled(const struct o2_queue *queue, const struct rx_place *place)
{
	struct rx_buffer *buffer = ticket_find(queue, place->ticket);

	if (unlikely(buffer == NULL))
		return NULL;
	if (buffer->form != RX_PACK)
		return likely(buffer->form != RX_FREE) ? buffer : NULL;
	if (likely(place->record == buffer->unsettled))
		return buffer;
	return place->record > buffer->unsettled && (place->record->kind & RECORD_SETTLED) == 0
	               ? buffer
	               : NULL;
}

static const struct pack_record *
record_after(const struct pack_record *record)
{
	return RTE_PTR_ADD(
		record, pack_record_size(record->kind & ~RECORD_SETTLED, le16toh(record->length)));
}

/*
 * The records that are settled in order have reached one that was settled early. Only records that
 * have been handed over can have the mark, and only those have been checked.
 */
static __rte_noinline void
skip_settled_early(struct o2_queue *queue, struct rx_buffer *buffer)
{
	const struct pack_record *record = buffer->unsettled, *last = buffer->last_early;

	while (record <= last && (record->kind & RECORD_SETTLED) != 0)
		record = record_after(record);
	buffer->unsettled = record;
	if (record == pack_end(buffer->data)) {
		rx_buffer_free(queue, buffer);
		return;
	}
	buffer->settled_early = record <= last;
	while (buffer->settled_early && (record->kind & RECORD_SETTLED) == 0)
		record = record_after(record);
	buffer->in_order_end = buffer->settled_early ? record : pack_end(buffer->data);
}

/* A pack's first unsettled record is now next. */
static __rte_always_inline void
advance(struct o2_queue *queue, struct rx_buffer *buffer, const struct pack_record *next)
{
	buffer->unsettled = next;
	if (likely(next != buffer->in_order_end))
		return;
	if (likely(!buffer->settled_early))
		rx_buffer_free(queue, buffer);
	else
		skip_settled_early(queue, buffer);
}

void
message_consume(struct o2_queue *queue, struct rx_buffer *buffer, const struct rx_place *place)
{
	if (buffer->form != RX_PACK) {
		rx_buffer_free(queue, buffer);
	} else if (place->record == buffer->unsettled) {
		advance(queue, buffer, place->next);
	} else {
		((struct pack_record *)place->record)->kind |= RECORD_SETTLED;
		if (!buffer->settled_early || place->record > buffer->last_early)
			buffer->last_early = place->record;
		buffer->settled_early = true;
		buffer->in_order_end = RTE_MIN(buffer->in_order_end, place->record);
	}
}

void
pack_cut_short(struct o2_queue *queue, struct rx_buffer *buffer, const struct pack_record *bad)
{
	((struct pack_header *)buffer->data)->length = htole16(RTE_PTR_DIFF(bad, buffer->data));
	buffer->in_order_end = RTE_MIN(buffer->in_order_end, bad);
	if (buffer->unsettled == bad)
		rx_buffer_free(queue, buffer);
}

void
message_drop(struct o2_queue *queue, struct rx_buffer *buffer, const struct rx_place *place)
{
	COUNT(queue, rx_dropped);
	if ((place->ticket & TICKET_RESPONSE) != 0) {
		if (rx_buffer_type(buffer) == O2IB_GET_REQ)
			response_unreserve(queue, buffer->conn->peer);
		else
			response_queue(queue, response_create(queue, buffer, place->record),
			               ACK_UNMATCHED);
	}
	if (buffer->form == RX_OTHER)
		rendezvous_refuse(buffer, 0);
	else
		message_consume(queue, buffer, place);
}

/* Bind the writer for responses to the requests in a buffer. False if they cannot go at once. */
static __rte_noinline bool
bind_for_responses(struct o2_queue *queue, const struct rx_buffer *buffer)
{
	const struct o2ib_immediate *message = buffer->data;
	const struct lnet_ends *theirs = (const struct lnet_ends *)&message->lnet;
	struct writer *writer = &queue->writer;
	struct conn *conn = buffer->conn;

	if (!conn_can_post(conn) || buffer->form == RX_OTHER ||
	    !STAILQ_EMPTY(&conn->peer->responses))
		return false;
	if (rx_buffer_type(buffer) == PACK_REQUESTS && writer->conn == NULL) {
		writer_bind_direct(writer, conn, true);
	} else {
		struct lnet_ends ends = conn->outgoing.ends;

		if (buffer->form == RX_PACK)
			theirs = pack_is_routed(rx_buffer_type(buffer)) ? pack_ends(buffer->data)
			                                                : &conn->incoming.ends;
		ends.dst_nid = theirs->src_nid;
		ends.dst_pid = theirs->src_pid;
		writer_bind(queue, conn, &ends, true, false);
	}
	writer->answering = buffer->ticket;
	return true;
}

/*
 * Write the ACK or the REPLY for a request, straight from the request's header. Returns where its
 * payload goes, or NULL if it cannot go at once.
 */
static __rte_always_inline void *
write_response(struct o2_queue *queue, const struct rx_buffer *buffer, const struct o2_rx *rx,
               enum pack_kind kind, uint32_t length, bool last)
{
	const struct o2ib_immediate *message = buffer->data;
	struct writer *writer = &queue->writer;

	if (writer->answering != buffer->ticket && !bind_for_responses(queue, buffer))
		return NULL;
	if (kind == PACK_REPLY && unlikely(length > O2_INLINE_MAX) &&
	    length > writer_inline_max(writer))
		return NULL;

	bool packed = writer->pack_type != 0;
	uint8_t *room = writer_make_room(queue, &queue->writer, kind,
	                                 kind == PACK_REPLY ? length : 0, last);

	if (unlikely(room == NULL))
		return NULL;
	response_unreserve(queue, buffer->conn->peer);
	return writer_encode(writer, packed, room, kind,
	                     &(struct lnet_fields){
				     .type = pack_lnet_type(kind),
				     .length = length,
				     .handle = buffer->form == RX_PACK
	                                               ? *pack_handle(rx_place_of(rx)->record)
	                                               : message->lnet.handle,
				     .match_bits = rx->match_bits,
			     });
}

/* Give a descriptor to a request whose data has yet to move. */
static void
accept_bulk(struct o2_queue *queue, struct rx_buffer *buffer, const struct settlement *settlement)
{
	const struct rx_place *place = &settlement->place;
	struct tx *tx = settlement->tx;

	tx->deadline = 0;
	if (tx->pub.timeout_ms != 0)
		deadline_start(queue, tx, &(uint64_t){0});
	tx->pub.status = 0;
	tx->pub.actual = settlement->length;
	if (rx_buffer_type(buffer) == O2IB_PUT_REQ) {
		tx->rendezvous.ack = (place->ticket & TICKET_RESPONSE) != 0
		                             ? response_create(queue, buffer, NULL)
		                             : NULL;
		sink_accept_put(buffer, tx, settlement->length);
	} else if (rx_buffer_type(buffer) == O2IB_GET_REQ) {
		response_unreserve(queue, buffer->conn->peer);
		source_serve_get(buffer, tx, settlement->length);
	} else {
		struct response *response = response_create(queue, buffer, place->record);

		response->source = tx;
		response_queue(queue, response, settlement->length);
		message_consume(queue, buffer, place);
	}
}

bool
settle(struct o2_queue *queue, const struct settlement *settlement, const char *call)
{
	const struct rx_place *place = &settlement->place;
	struct rx_buffer *buffer = find_unsettled(queue, place);

	if (buffer == NULL) {
		queue_report_misuse(queue, call, NOT_UNSETTLED);
		if (settlement->tx != NULL)
			tx_complete(queue, settlement->tx, -EINVAL);
		return false;
	}
	/* A rendezvous may keep the buffer for a while, but the message is settled now. */
	if (buffer->form == RX_OTHER)
		buffer->ticket += TICKET_USE;
	if (settlement->action == SETTLE_DROPPED) {
		message_drop(queue, buffer, place);
	} else if (settlement->action == SETTLE_ACCEPTED) {
		accept_bulk(queue, buffer, settlement);
	} else {
		if ((place->ticket & TICKET_RESPONSE) != 0)
			response_queue(queue, response_create(queue, buffer, place->record),
			               settlement->length);
		message_consume(queue, buffer, place);
	}
	return true;
}

/* Settle a message of any kind here or, from a client queue, at the queue that holds it. */
static __rte_noinline void
settle_any(struct o2_queue *queue, const struct o2_rx *rx, enum settle_action action, struct tx *tx,
           uint32_t length, const char *call)
{
	struct settlement settlement = {*rx_place_of(rx), tx, length, action};

	if (queue->cq != NULL) {
		settle(queue, &settlement, call);
	} else if (forward_settlement(queue, rx, &settlement)) {
		queue->away += tx != NULL;
	} else {
		queue_report_misuse(queue, call, NOT_UNSETTLED);
		if (tx != NULL)
			tx_complete(queue, tx, -EINVAL);
	}
}

/* End a call that has settled messages. Responses go out at once, and bare credits later. */
static __rte_noinline void
send_responses(struct o2_queue *queue)
{
	if (queue->cq != NULL)
		queue_send(queue);
	else
		forward_wake_forwarders(queue);
	queue_flush_others(queue);
}

/*
 * Release the IMMEDIATEs from rx on that are PUTs without ACK from one connection, as far as the
 * repost batch holds them. Returns the first message that is left.
 */
static __rte_always_inline const struct o2_rx *
release_immediates(struct o2_queue *queue, struct conn *conn, const struct o2_rx *rx,
                   const struct o2_rx *end)
{
	struct repost_batch *batch = &queue->repost;
	const size_t last_buffer = conn->last_buffer;

	if (batch->conn != conn || batch->count == QUEUE_BURST) {
		repost_flush_any(queue);
		batch->conn = conn;
	}

	uint32_t *const first_id = batch->ids + batch->count, *id = first_id;
	struct rx_buffer *free_buffers = conn->free_buffers;

	end = RTE_MIN(end, rx + (QUEUE_BURST - batch->count));
	for (; rx != end; rx++) {
		const uint64_t ticket = rx_place_of(rx)->ticket;
		const size_t offset = ticket >> TICKET_OFFSET_SHIFT & TICKET_OFFSET_MASK;
		struct rx_buffer *buffer = RTE_PTR_ADD(conn, offset);

		if (unlikely(offset > last_buffer) || unlikely(buffer->ticket != ticket) ||
		    unlikely(buffer->form != RX_IMMEDIATE))
			break;
		*id++ = buffer->id;
		buffer->form = RX_FREE;
		buffer->ticket = ticket + TICKET_USE;
		buffer->entry.stqe_next = free_buffers;
		free_buffers = buffer;
	}
	conn->free_buffers = free_buffers;
	batch->count += id - first_id;
	batch->refunds[REFUND_CREDIT] += id - first_id;
	return rx;
}

/*
 * Release the messages from rx on that follow each other in one pack, or on one connection, and are
 * alike in wanting an ACK. Returns the first that is left, which is rx if it needs settle_any().
 */
static __rte_always_inline const struct o2_rx *
release_in_order(struct o2_queue *queue, const struct o2_rx *rx, const struct o2_rx *end, bool ack)
{
	const struct o2_rx *const first = rx;
	const uint64_t ticket = rx_place_of(rx)->ticket;
	struct rx_buffer *buffer = ticket_find(queue, ticket);

	if (unlikely(buffer == NULL || (ack && rx->data == NULL)))
		return rx;
	if (buffer->form == RX_IMMEDIATE) {
		if (!ack)
			return release_immediates(queue, buffer->conn, rx, end);
		if (!write_response(queue, buffer, rx, PACK_ACK, rx->length, rx + 1 == end))
			return rx;
		rx_buffer_free(queue, buffer);
		return rx + 1;
	}

	const struct pack_record *record = buffer->unsettled;

	if (unlikely(buffer->form != RX_PACK || rx_place_of(rx)->record != record))
		return rx;
	do {
		if (ack &&
		    (unlikely(rx->data == NULL) ||
		     !write_response(queue, buffer, rx, PACK_ACK, rx->length, rx + 1 == end)))
			break;
		record = rx_place_of(rx)->next;
	} while (++rx != end && likely(rx_place_of(rx)->record == record) &&
	         likely(rx_place_of(rx)->ticket == ticket) &&
	         likely(!ack || record != buffer->in_order_end));
	/* The run has passed a record that was settled early. Without ACKs, nothing is done yet. */
	if (!ack && unlikely(record > buffer->in_order_end))
		return first;
	/* A buffer that ends the call, and has no batch to join, goes straight back to the driver.
	 */
	if (!ack && rx == end && record == buffer->in_order_end && !buffer->settled_early &&
	    queue->repost.count == 0 && likely(buffer->conn->state == CONN_OPEN))
		rx_buffer_repost(queue, buffer->conn, buffer);
	else
		advance(queue, buffer, record);
	return rx;
}

/* o2_rx_release(), from the first message that may need a response. */
static __rte_noinline void
release_and_respond(struct o2_queue *queue, const struct o2_rx *rx, const struct o2_rx *end)
{
	while (rx != end) {
		const struct o2_rx *left = (rx_place_of(rx)->ticket & TICKET_RESPONSE) != 0
		                                   ? release_in_order(queue, rx, end, true)
		                                   : release_in_order(queue, rx, end, false);

		if (unlikely(left == rx)) {
			settle_any(queue, rx, rx->data != NULL ? SETTLE_DELIVERED : SETTLE_DROPPED,
			           NULL, rx->length, "o2_rx_release");
			left++;
		}
		rx = left;
	}
	/* Releasing mere PUTs out of order is no reason to send what the application has added. */
	if (queue->writer.conn == NULL || queue->writer.for_responses ||
	    !TAILQ_EMPTY(&queue->to_send))
		send_responses(queue);
	else
		queue_flush_batches(queue);
}

static __rte_noinline void
release_burst(struct o2_queue *queue, const struct o2_rx *rx, const struct o2_rx *end)
{
	for (const struct o2_rx *left; rx != end; rx = left) {
		if (unlikely((rx_place_of(rx)->ticket & TICKET_RESPONSE) != 0) ||
		    unlikely((left = release_in_order(queue, rx, end, false)) == rx)) {
			release_and_respond(queue, rx, end);
			return;
		}
	}
	queue_flush_batches(queue);
}

/* Whether the message is all that is unsettled in its buffer, and needs no response. */
static __rte_always_inline bool
is_last_in(const struct rx_buffer *buffer, const struct rx_place *place)
{
	if (unlikely(buffer->ticket != place->ticket))
		return false;
	if (buffer->form != RX_PACK)
		return buffer->form == RX_IMMEDIATE;
	return place->record == buffer->unsettled && place->next == buffer->in_order_end &&
	       !buffer->settled_early;
}

void
o2_rx_release(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);
	struct rx_buffer *buffer = count == 1 ? ticket_find(queue, rx_place_of(rxs)->ticket) : NULL;

	/* A lone buffer goes straight back to the driver. */
	if (buffer != NULL && likely(is_last_in(buffer, rx_place_of(rxs))) &&
	    likely(buffer->conn->state == CONN_OPEN))
		rx_buffer_repost(queue, buffer->conn, buffer);
	else
		release_burst(queue, rxs, rxs + count);
}

void
o2_rx_drop(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	for (unsigned int i = 0; i < count; i++)
		settle_any(queue, &rxs[i], SETTLE_DROPPED, NULL, 0, __func__);
	send_responses(queue);
}

unsigned int
o2_rx_reply_burst(struct o2_queue *queue, const struct o2_rx *rxs, const struct iovec *replies,
                  unsigned int count)
{
	OWNED_BY_CALLER(queue);
	const struct o2_rx *rx = rxs, *const end = rxs + count;
	struct rx_buffer *buffer = NULL;

	for (; rx != end && likely(rx->op == O2_GET && queue->cq != NULL); rx++, replies++) {
		const struct rx_place *place = rx_place_of(rx);
		uint32_t length = RTE_MIN(replies->iov_len, (size_t)rx->length);
		/* The next record of the same pack needs no look-up. */
		bool in_order = buffer != NULL &&
		                place->ticket == (buffer->ticket | TICKET_RESPONSE) &&
		                place->record == buffer->unsettled;

		if (!in_order && unlikely((buffer = find_unsettled(queue, place)) == NULL)) {
			queue_report_misuse(queue, __func__, NOT_UNSETTLED);
			continue;
		}

		void *payload =
			write_response(queue, buffer, rx, PACK_REPLY, length, rx + 1 == end);

		if (unlikely(payload == NULL))
			break;
		copy_to_message(queue->writer.conn, payload, replies->iov_base, length);
		if (in_order)
			advance(queue, buffer, place->next);
		else
			message_consume(queue, buffer, place);
	}
	send_responses(queue);
	return rx - rxs;
}

/* 0, or why the descriptor cannot take the message. */
static int
check_accept(struct o2_queue *queue, const struct o2_rx *rx, const struct o2_tx *tx)
{
	int status = payload_check(tx, queue->setup.group);

	if (status != 0)
		return status;
	if (rx->data != NULL)
		return payload_can_copy(tx) || RTE_MIN(rx->length, tx->length) == 0 ? 0
		                                                                    : -EOPNOTSUPP;
	/* The message's own queue may have been polled for the last time. */
	return queue->cq != NULL || client_begin_handover(queue) ? 0 : -ESHUTDOWN;
}

void
o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx)
{
	OWNED_BY_CALLER(queue);
	struct tx *own = tx_of(tx);

	if (unlikely(!tx_is_owned(queue, own))) {
		queue_report_misuse(queue, __func__, TX_NOT_OWNED ", so its message was dropped");
		settle_any(queue, rx, SETTLE_DROPPED, NULL, 0, __func__);
		send_responses(queue);
		return;
	}

	uint32_t length = RTE_MIN(rx->length, tx->length);
	int status = check_accept(queue, rx, tx);

	own->submitter = queue;
	tx_enter(own, TX_REPLYING);
	/* The payload of a message that is settled already must not be read. */
	if (rx->data != NULL && queue->cq != NULL && find_unsettled(queue, rx_place_of(rx)) == NULL)
		status = -EINVAL;
	if (status != 0) {
		settle_any(queue, rx, SETTLE_DROPPED, NULL, 0, __func__);
		tx_complete(queue, own, status);
	} else if (rx->data != NULL) {
		payload_receive(tx, rx->data, length);
		tx->actual = length;
		settle_any(queue, rx, SETTLE_DELIVERED, NULL, length, __func__);
		tx_complete(queue, own, 0);
	} else {
		settle_any(queue, rx, SETTLE_ACCEPTED, own, length, __func__);
	}
	/* The response waits for the next doorbell, so that many accepts share one. */
	if (queue->cq == NULL)
		forward_wake_forwarders(queue);
	queue_flush_batches(queue);
}
