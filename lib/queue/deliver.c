/* SPDX-License-Identifier: BSD-3-Clause */
/* Handing received requests to the application. Peers take turns, and payloads are not copied. */
#include "internal.h"

/* One peer's turn: the next place in the caller's array, and what the turn has come to. */
struct handover {
	struct o2_rx *rx;
	struct o2_rx *end;
	uint64_t bytes;
	bool stalled; /* the peer's next request waits for one of the queue's "responses" */
};

/* Who a buffer's messages are from. */
struct sender {
	o2_nid_t nid, via;
	uint64_t incarnation;
	uint32_t pid;
};

static __rte_always_inline struct sender
sender_of(const struct conn *conn, o2_nid_t hop, o2_nid_t nid, uint32_t pid)
{
	if (likely(nid == hop))
		return (struct sender){nid, 0, conn->terms.incarnation, pid};
	return (struct sender){nid, hop, 0, pid};
}

/* Fill in all of a message but its place. */
static __rte_always_inline void
describe(struct o2_rx *rx, const struct sender *sender, const struct lnet_fields *fields,
         const void *data, uint8_t op, uint16_t flags)
{
	/* These four are neighbours in struct o2_rx, so they are stored as one word. */
	uint64_t word =
		htole64(fields->portal | op << 8 | flags << 16 | (uint64_t)sender->pid << 32);

	RTE_BUILD_BUG_ON(BYTE_ORDER != LITTLE_ENDIAN ||
	                 offsetof(struct o2_rx, pid) != offsetof(struct o2_rx, portal) + 4);
	rx->nid = sender->nid;
	rx->via = sender->via;
	rx->match_bits = fields->match_bits;
	rx->hdr_data = fields->hdr_data;
	rx->data = data;
	rx->length = fields->length;
	rx->offset = fields->offset;
	memcpy((uint8_t *)rx + offsetof(struct o2_rx, portal), &word, sizeof(word));
	rx->incarnation = sender->incarnation;
}

static __rte_always_inline struct rx_place *
place_in(struct o2_rx *rx)
{
	return (struct rx_place *)rx_place_of(rx);
}

/*
 * Deal with a message of any kind: hand it over, answer it, or drop it. False if it must wait for
 * one of the "responses". The loops below leave all but the usual inline requests to this.
 */
static __rte_noinline bool
deliver_any(struct o2_queue *queue, struct rx_buffer *buffer, struct rx_place place,
            struct handover *to)
{
	struct conn *conn = buffer->conn;
	struct lnet_fields fields;
	const void *payload = message_decode(buffer, place.record, &fields);
	struct sender sender = sender_of(conn, conn->peer->nid, fields.src_nid, fields.src_pid);
	bool is_inline = buffer->form != RX_OTHER, is_get = fields.type == LNET_GET;
	bool wants_ack = !is_get && !lnet_handle_is_none(fields.handle);

	if (fields.dst_nid != queue->ni->nid) {
		fields.length = lnet_payload_length(&fields);
		fields.portal = 0;
		describe(to->rx, &sender, &fields, is_inline ? payload : NULL, OP_TRANSIT, 0);
	} else {
		if (!response_reserve(queue, conn->peer)) {
			to->stalled = true;
			return false;
		}
		place.ticket |= TICKET_RESPONSE;
		if (ping_is_for_port(queue, &fields)) {
			ping_answer(queue, buffer, &place);
			return true;
		}
		if (fields.portal >= O2_PORTALS || (!is_inline && !conn_can_post(conn))) {
			message_drop(queue, buffer, &place);
			return true;
		}
		if (is_inline && !is_get && !wants_ack) {
			response_unreserve(queue, conn->peer);
			place.ticket &= ~TICKET_RESPONSE;
		}
		describe(to->rx, &sender, &fields, is_inline && !is_get ? payload : NULL,
		         is_get ? O2_GET : O2_PUT, wants_ack ? O2_RX_ACK : 0);
	}
	to->bytes += is_inline ? lnet_payload_length(&fields) : 0;
	*place_in(to->rx++) = place;
	return true;
}

/*
 * Hand over a record of a pack of requests, if it is of a usual kind and valid. Returns the next
 * record, or NULL if it did nothing. The record's fixed part lies inside the pack.
 */
static __rte_always_inline const struct pack_record *
deliver_record(struct o2_queue *queue, const struct rx_buffer *buffer, uint64_t ticket,
               const struct sender *sender, const struct pack_record *record,
               const struct pack_record *end, struct o2_rx *rx, uint64_t *bytes)
{
	enum pack_kind kind = record->kind;
	struct lnet_fields fields = {
		.length = le16toh(record->length),
		.match_bits = le64toh(record->match_bits),
		.hdr_data = le64toh(record->hdr_data),
		.portal = record->portal,
		.offset = le32toh(record->offset),
	};
	uint32_t payload = fields.length;
	uintptr_t next;

	if (unlikely(fields.portal >= O2_PORTALS || fields.match_bits == O2_PING_MATCH_BITS ||
	             payload > O2_INLINE_LONG))
		return NULL;
	if (likely(kind == PACK_PUT)) {
		next = (uintptr_t)record + pack_record_size(PACK_PUT, payload);
		if (unlikely(next > (uintptr_t)end))
			return NULL;
		describe(rx, sender, &fields, record + 1, O2_PUT, 0);
	} else {
		next = (uintptr_t)record + pack_record_size(PACK_PUT_ACKED, payload);
		if (unlikely(next > (uintptr_t)end || kind > PACK_GET ||
		             (kind == PACK_GET ? payload != 0
		                               : lnet_handle_is_none(*pack_handle(record))) ||
		             !response_reserve(queue, buffer->conn->peer)))
			return NULL;
		ticket |= TICKET_RESPONSE;
		if (kind == PACK_GET) {
			fields.length = fields.hdr_data;
			fields.hdr_data = 0;
			describe(rx, sender, &fields, NULL, O2_GET, 0);
		} else {
			describe(rx, sender, &fields, pack_handle(record) + 1, O2_PUT, O2_RX_ACK);
		}
	}
	*bytes += payload;
	*place_in(rx) = (struct rx_place){ticket, record, (const void *)next};
	return (const void *)next;
}

/* Hand over one record the general way. Returns the next, or NULL if the pack goes no further. */
static __rte_noinline const struct pack_record *
deliver_any_record(struct o2_queue *queue, struct rx_buffer *buffer,
                   const struct pack_record *record, struct handover *to)
{
	const struct pack_record *end = pack_end(buffer->data);
	const char *fault =
		pack_check_record(record, end, pack_holds_responses(rx_buffer_type(buffer)));

	if (fault != NULL) {
		conn_violated(buffer->conn, fault);
		pack_cut_short(queue, buffer, record);
		return end;
	}

	struct rx_place place = {buffer->ticket, record, pack_next(record)};

	return deliver_any(queue, buffer, place, to) ? place.next : NULL;
}

/* Returns whether the pack is finished. If it is not, peer->cursor marks the place. */
static __rte_always_inline bool
deliver_pack(struct o2_queue *queue, struct peer *peer, struct rx_buffer *buffer,
             struct handover *to)
{
	const struct pack_header *header = buffer->data;
	const struct pack_record *record = peer->cursor != NULL ? peer->cursor : buffer->unsettled;
	const struct pack_record *const end = pack_end(header), *last = end - 1, *next;
	struct sender sender = {peer->nid, 0, buffer->conn->terms.incarnation, O2_PID};
	const uint64_t ticket = buffer->ticket;
	struct o2_rx *rx = to->rx, *const rx_end = to->end;
	uint64_t bytes = 0;

	if (unlikely(pack_is_routed(header->type))) {
		const struct lnet_ends *ends = pack_ends(header);

		sender = sender_of(buffer->conn, peer->nid, le64toh(ends->src_nid),
		                   le32toh(ends->src_pid));
		if (le64toh(ends->dst_nid) != queue->ni->nid)
			last = NULL;
	}
	do {
		next = likely((uintptr_t)record <= (uintptr_t)last)
		               ? deliver_record(queue, buffer, ticket, &sender, record, end, rx,
		                                &bytes)
		               : NULL;
		if (likely(next != NULL)) {
			rx++;
		} else {
			to->rx = rx;
			next = deliver_any_record(queue, buffer, record, to);
			rx = to->rx;
			if (next == NULL)
				break;
		}
		record = next;
	} while (record != end && rx != rx_end);
	to->rx = rx;
	to->bytes += bytes;
	peer->cursor = record != end ? record : NULL;
	return record == end;
}

/* Hand over an IMMEDIATE, if it holds a usual request for this port. */
static __rte_always_inline bool
deliver_immediate(struct o2_queue *queue, struct peer *peer, const struct rx_buffer *buffer,
                  struct o2_rx *rx, uint64_t *bytes)
{
	const struct o2ib_immediate *message = buffer->data;
	const struct lnet_header *lnet = &message->lnet;
	bool is_put = lnet->type == htole32(LNET_PUT);
	struct lnet_fields fields = {
		.length = le32toh(is_put ? lnet->payload_length : lnet->get.sink_length),
		.match_bits = le64toh(lnet->match_bits),
		.hdr_data = is_put ? le64toh(lnet->put.hdr_data) : 0,
		.portal = le32toh(is_put ? lnet->put.portal : lnet->get.portal),
		.offset = le32toh(is_put ? lnet->put.offset : lnet->get.offset),
	};
	uint64_t ticket = buffer->ticket;

	/* Portal 0 may hold a ping, and a router may have a message for another node. */
	if (unlikely(fields.portal - 1 >= O2_PORTALS - 1 ||
	             lnet->dst_nid != buffer->conn->incoming.ends.dst_nid))
		return false;

	struct sender sender =
		sender_of(buffer->conn, peer->nid, le64toh(lnet->src_nid), le32toh(lnet->src_pid));

	if (likely(is_put && lnet_handle_is_none(lnet->handle))) {
		describe(rx, &sender, &fields, message->payload, O2_PUT, 0);
	} else if (likely(response_reserve(queue, peer))) {
		ticket |= TICKET_RESPONSE;
		describe(rx, &sender, &fields, is_put ? message->payload : NULL,
		         is_put ? O2_PUT : O2_GET, is_put ? O2_RX_ACK : 0);
	} else {
		return false;
	}
	*bytes += le32toh(lnet->payload_length);
	place_in(rx)->ticket = ticket;
	return true;
}

static __rte_always_inline void
deliver_from(struct o2_queue *queue, struct peer *peer, struct handover *to)
{
	struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);

	do {
		/* Dealing with a message may put its buffer on another list. */
		struct rx_buffer *next = STAILQ_NEXT(buffer, entry);

		if (buffer->form == RX_PACK) {
			if (!deliver_pack(queue, peer, buffer, to))
				break;
		} else if (likely(buffer->form == RX_IMMEDIATE) &&
		           likely(deliver_immediate(queue, peer, buffer, to->rx, &to->bytes))) {
			to->rx++;
		} else if (!deliver_any(queue, buffer, (struct rx_place){.ticket = buffer->ticket},
		                        to)) {
			break;
		}
		buffer = next;
	} while (buffer != NULL && to->rx != to->end);
	STAILQ_FIRST(&peer->ready) = buffer;
	if (buffer == NULL)
		STAILQ_INIT(&peer->ready);
}

/* The peer has had its turn, and is at the head of to_deliver. */
static __rte_always_inline void
end_turn(struct o2_queue *queue, struct peer *peer, bool stalled)
{
	struct conn *conn;

	TAILQ_REMOVE(&queue->to_deliver, peer, deliver_entry);
	if (likely(STAILQ_EMPTY(&peer->ready))) {
		peer->deliver_turn = TURN_NONE;
		TAILQ_FOREACH(conn, &peer->open, open_entry)
			if (unlikely(conn->peer_credits <= conn->kept_credits))
				conn_check_credits(conn);
	} else if (unlikely(stalled)) {
		peer->deliver_turn = TURN_BLOCKED;
		TAILQ_INSERT_TAIL(&queue->stalled, peer, deliver_entry);
		COUNT(queue, rx_stalls);
	} else {
		TAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
	}
}

unsigned int
deliver(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct o2_rx *rx = rxs, *const end = rxs + count;
	struct peer *peer;

	while (rx != end && (peer = TAILQ_FIRST(&queue->to_deliver)) != NULL) {
		struct handover to = {.rx = rx, .end = end};

		deliver_from(queue, peer, &to);
		counter_add(&peer->traffic->rx_messages, to.rx - rx);
		peer_count_received(queue, peer, to.bytes);
		rx = to.rx;
		end_turn(queue, peer, to.stalled);
	}
	count = rx - rxs;
	COUNT_N(queue, rx_messages, count);
	queue_flush_batches(queue);
	return count;
}

unsigned int
o2_rx_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	if (queue->hooks.rx_room != NULL)
		count = RTE_MIN(count, *queue->hooks.rx_room);
	if (TAILQ_EMPTY(&queue->to_deliver))
		return unlikely(queue->forwarders != NULL) ? forward_collect(queue, rxs, count) : 0;
	return likely(queue->forward.client == NULL) ? deliver(queue, rxs, count) : 0;
}

void
transit_header(struct o2_queue *queue, const struct o2_rx *rx, struct lnet_fields *header)
{
	message_decode(ticket_find(queue, rx_place_of(rx)->ticket), rx_place_of(rx)->record,
	               header);
}
