/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Handing received requests to the application. Peers take turns, and payloads are not copied.
 *
 * Each step hands over a run of one peer's requests that are of one kind. The usual kinds, which
 * are inline PUTs and GETs for this port, have a tight loop. deliver_any() takes every other
 * message, one at a time, as well as whatever one of those loops finds fault with.
 */
#include "internal.h"
#include "transit.h"

/* Who a message is from, as struct o2_rx has it. */
struct sender {
	word_pair nid_and_via;
	word_pair incarnation; /* and the reserved word after it */
	uint64_t pid;          /* shifted to its place in header_word() */
};

static __rte_always_inline struct sender
sender_of(const struct conn *conn, o2_nid_t nid, uint32_t pid)
{
	o2_nid_t hop = conn->peer->nid;

	if (likely(nid == hop))
		return (struct sender){{nid, 0}, {conn->terms.incarnation}, (uint64_t)pid << 32};
	return (struct sender){{nid, hop}, {0}, (uint64_t)pid << 32};
}

/* The portal, op, flags and pid of a struct o2_rx, which are neighbours, as one word. */
static __rte_always_inline uint64_t
header_word(const struct sender *sender, uint32_t portal, uint32_t op, uint32_t flags)
{
	RTE_BUILD_BUG_ON(offsetof(struct o2_rx, pid) != offsetof(struct o2_rx, portal) + 4);
	return portal | op << 8 | flags << 16 | sender->pid;
}

static __rte_always_inline uint64_t
header_word_of_kind(const struct sender *sender, uint32_t portal, enum pack_kind kind)
{
	return header_word(sender, portal, kind == PACK_GET ? O2_GET : O2_PUT,
	                   kind == PACK_PUT_ACKED ? O2_RX_ACK : 0);
}

/* Where that word goes. The message's ticket follows it. */
static __rte_always_inline void *
header_word_in(struct o2_rx *rx)
{
	return RTE_PTR_ADD(rx, offsetof(struct o2_rx, portal));
}

/* Fill in what does not come from the message's own header. */
static __rte_always_inline void
describe(struct o2_rx *rx, const struct sender *sender, const void *data)
{
	*(word_pair *)&rx->nid = sender->nid_and_via;
	rx->data = data;
	*(word_pair *)&rx->incarnation = sender->incarnation;
}

/* The peer's ready list now starts at next. */
static __rte_always_inline void
ready_from(struct o2_queue *queue, struct peer *peer, struct rx_buffer *next)
{
	STAILQ_FIRST(&peer->ready) = next;
	if (next != NULL)
		return;
	STAILQ_INIT(&peer->ready);
	STAILQ_REMOVE_HEAD(&queue->to_deliver, deliver_entry);
	peer->deliver_turn = TURN_NONE;
	/* The peer may be waiting for credits, and none of its requests is left to carry them. */
	if (unlikely(peer->short_of_credits)) {
		peer->short_of_credits = false;
		peer_schedule(queue, peer);
	}
}

static __rte_always_inline unsigned int
count_delivered(struct o2_queue *queue, struct peer *peer, size_t count, uint64_t bytes)
{
	COUNT_N(queue, rx_messages, count);
	counter_add(&peer->traffic->rx_messages, count);
	peer_count_received(queue, peer, bytes);
	return count;
}

/* Hand over a message, answer it or drop it. Returns 1, 0 and 0; or -1 if it has to wait. */
static int
deliver_message(struct o2_queue *queue, struct rx_buffer *buffer, struct rx_place place,
                struct o2_rx *rx)
{
	struct conn *conn = buffer->conn;
	struct lnet_fields fields;
	const void *payload = message_decode(buffer, place.record, &fields);
	struct sender sender = sender_of(conn, fields.src_nid, fields.src_pid);
	bool is_inline = buffer->form != RX_OTHER, is_get = fields.type == LNET_GET;
	bool wants_ack = !is_get && !lnet_handle_is_none(fields.handle);
	uint64_t word = header_word(&sender, fields.portal, is_get ? O2_GET : O2_PUT,
	                            wants_ack ? O2_RX_ACK : 0);
	bool has_data = is_inline && !is_get;

	if (!has_data || wants_ack || fields.portal >= O2_PORTALS ||
	    ping_is_for_port(queue, &fields)) {
		if (!response_reserve(queue, conn->peer))
			return -1;
		place.ticket |= TICKET_RESPONSE;
		if (ping_is_for_port(queue, &fields)) {
			ping_answer(queue, buffer, &place);
			return 0;
		}
		if (fields.portal >= O2_PORTALS || (!is_inline && !conn_can_post(conn))) {
			message_drop(queue, buffer, &place);
			return 0;
		}
	}
	describe(rx, &sender, has_data ? payload : NULL);
	memcpy(header_word_in(rx), &word, sizeof(word));
	rx->match_bits = fields.match_bits;
	rx->hdr_data = fields.hdr_data;
	rx->length = fields.length;
	rx->offset = fields.offset;
	*rx_place_in(rx) = place;
	return count_delivered(queue, conn->peer, 1, is_inline ? lnet_payload_length(&fields) : 0);
}

/* Deal with the peer's next message, whatever it is. Returns how many it stored: 0 or 1. */
static __rte_noinline unsigned int
deliver_any(struct o2_queue *queue, struct peer *peer, struct o2_rx *rx)
{
	struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);
	/* Dealing with the message may free its buffer, or put that on another list. */
	struct rx_buffer *next_buffer = STAILQ_NEXT(buffer, entry);
	struct rx_place place = {.ticket = buffer->ticket};
	const struct pack_record *end = NULL;
	const char *fault = NULL;
	int stored = 0;

	if (buffer->form == RX_PACK) {
		end = pack_end(buffer->data);
		place.record = buffer->undelivered;
		fault = pack_check_record(place.record, end, false);
		place.next = fault == NULL ? pack_next(place.record) : end;
	}
	if (fault != NULL) {
		conn_violated(buffer->conn, fault);
		pack_cut_short(queue, buffer, place.record);
	} else {
		stored = deliver_message(queue, buffer, place, rx);
	}
	if (stored < 0) {
		STAILQ_REMOVE_HEAD(&queue->to_deliver, deliver_entry);
		STAILQ_INSERT_TAIL(&queue->stalled, peer, deliver_entry);
		peer->deliver_turn = TURN_BLOCKED;
		COUNT(queue, rx_stalls);
	} else if (place.next == end) {
		ready_from(queue, peer, next_buffer);
	} else {
		buffer->undelivered = place.next;
	}
	queue_flush_batches(queue);
	return stored > 0;
}

/* How many of count requests may have one of the "responses" now, if their kind needs one. */
static __rte_always_inline size_t
reservable(const struct o2_queue *queue, const struct peer *peer, enum pack_kind kind, size_t count)
{
	if (kind == PACK_PUT)
		return count;
	return RTE_MIN(count, (size_t)RTE_MIN(queue->responses_left,
	                                      queue->responses_share - peer->responses_reserved));
}

static __rte_always_inline void
reserve(struct o2_queue *queue, struct peer *peer, enum pack_kind kind, size_t count)
{
	if (kind != PACK_PUT) {
		queue->responses_left -= count;
		peer->responses_reserved += count;
	}
}

/* Portal 0 is left out, since a request for it may be a ping. */
static inline bool
is_usual_portal(uint32_t portal)
{
	return portal - 1 < O2_PORTALS - 1;
}

/* The records of a pack that have the next one's kind and portal. Its fixed part is in the pack. */
static __rte_always_inline unsigned int
deliver_records(struct o2_queue *queue, struct peer *peer, struct o2_rx *rxs, size_t count,
                enum pack_kind kind)
{
	struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);
	const struct pack_record *record = buffer->undelivered, *end = pack_end(buffer->data);
	const uint64_t form = (uint32_t)record->portal << 16 | (uint32_t)kind << 24;
	/* A record that ends by here is not too long, and the next one's fixed part is in the pack.
	 */
	const uintptr_t safe = RTE_MIN((uintptr_t)end - pack_record_size(kind, 0),
	                               (uintptr_t)record + O2_INLINE_LONG);
	struct sender sender = {
		{peer->nid, 0}, {buffer->conn->terms.incarnation}, (uint64_t)O2_PID << 32};
	struct o2_rx *rx = rxs, *rx_end = rxs + reservable(queue, peer, kind, count);
	uint64_t bytes = 0;

	if (unlikely(pack_is_routed(rx_buffer_type(buffer))))
		sender = sender_of(buffer->conn, le64toh(pack_ends(buffer->data)->src_nid),
		                   le32toh(pack_ends(buffer->data)->src_pid));

	const word_pair word_and_ticket = {header_word_of_kind(&sender, record->portal, kind),
	                                   buffer->ticket |
	                                           (kind == PACK_PUT ? 0 : TICKET_RESPONSE)};

	if (kind != PACK_PUT && unlikely(rx == rx_end))
		return deliver_any(queue, peer, rx);
	do {
		const uint8_t *payload = (const uint8_t *)record + pack_record_size(kind, 0);
		uint64_t lengths;

		/*
		 * Without the kind and portal, this word is the length and offset of a struct
		 * o2_rx. Another kind or portal leaves a length that no pack could hold.
		 */
		memcpy(&lengths, (const uint8_t *)record + offsetof(struct pack_record, length), 8);
		lengths ^= form;

		uint64_t length = (uint32_t)lengths;
		uintptr_t next = (uintptr_t)payload + ((length + 7) & ~UINT64_C(7));

		if (unlikely(next > safe)) {
			if (next > (uintptr_t)end || length > O2_INLINE_LONG)
				break;
			rx_end = rx + 1;
		}
		if ((kind == PACK_GET && unlikely(length != 0)) ||
		    (kind == PACK_PUT_ACKED && unlikely(lnet_handle_is_none(*pack_handle(record)))))
			break;
		describe(rx, &sender, kind == PACK_GET ? NULL : payload);
		*(word_pair *)header_word_in(rx) = word_and_ticket;
		if (kind == PACK_GET) {
			rx->match_bits = le64toh(record->match_bits);
			rx->hdr_data = 0;
			lengths |= (uint32_t)le64toh(record->hdr_data);
		} else {
			memcpy(&rx->match_bits, record, 2 * sizeof(uint64_t));
		}
		memcpy(&rx->length, &lengths, sizeof(lengths));
		rx_place_in(rx)->record = record;
		rx_place_in(rx)->next = record = (const void *)next;
		bytes += length;
	} while (++rx != rx_end);
	if (unlikely(rx == rxs))
		return deliver_any(queue, peer, rx);
	reserve(queue, peer, kind, rx - rxs);
	buffer->undelivered = record;
	if (record == end)
		ready_from(queue, peer, STAILQ_NEXT(buffer, entry));
	return count_delivered(queue, peer, rx - rxs, bytes);
}

/* The IMMEDIATEs that are of the next one's kind, and have its source and connection. */
static __rte_always_inline unsigned int
deliver_immediates(struct o2_queue *queue, struct peer *peer, struct o2_rx *rxs, size_t count,
                   enum pack_kind kind)
{
	struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);
	const struct lnet_header *first = &((const struct o2ib_immediate *)buffer->data)->lnet;
	const struct sender sender =
		sender_of(buffer->conn, le64toh(first->src_nid), le32toh(first->src_pid));
	const uint64_t word = header_word_of_kind(&sender, 0, kind);
	const uint32_t tag = buffer->ticket;
	const uint64_t src_nid = first->src_nid;
	uint64_t pid_and_type, bytes = 0;
	struct o2_rx *rx = rxs, *const rx_end = rxs + reservable(queue, peer, kind, count);

	memcpy(&pid_and_type, (const uint8_t *)first + offsetof(struct lnet_header, src_pid), 8);
	if (kind != PACK_PUT && unlikely(rx == rx_end))
		return deliver_any(queue, peer, rx);
	do {
		const struct o2ib_immediate *message = buffer->data;
		const struct lnet_header *lnet = &message->lnet;
		const uint64_t ticket = buffer->ticket;

		if (unlikely(buffer->form != RX_IMMEDIATE || buffer->in_transit) ||
		    unlikely((uint32_t)ticket != tag) || unlikely(lnet->src_nid != src_nid) ||
		    unlikely(memcmp(&pid_and_type,
		                    (const uint8_t *)lnet + offsetof(struct lnet_header, src_pid),
		                    8) != 0))
			break;

		uint32_t portal = le32toh(kind == PACK_GET ? lnet->get.portal : lnet->put.portal);

		if (unlikely(!is_usual_portal(portal)) ||
		    (kind != PACK_GET &&
		     unlikely(lnet_handle_is_none(lnet->handle) != (kind == PACK_PUT))))
			break;
		describe(rx, &sender, kind == PACK_GET ? NULL : message->payload);
		memcpy(header_word_in(rx), &(uint64_t){word | portal}, sizeof(word));
		rx_place_in(rx)->ticket = ticket | (kind == PACK_PUT ? 0 : TICKET_RESPONSE);
		if (kind == PACK_GET) {
			rx->match_bits = le64toh(lnet->match_bits);
			rx->hdr_data = 0;
			rx->length = le32toh(lnet->get.sink_length);
			rx->offset = le32toh(lnet->get.offset);
		} else {
			uint32_t length = le32toh(lnet->payload_length);

			memcpy(&rx->match_bits,
			       (const uint8_t *)lnet + offsetof(struct lnet_header, match_bits),
			       16);
			rx->length = length;
			rx->offset = le32toh(lnet->put.offset);
			bytes += length;
		}
		buffer = STAILQ_NEXT(buffer, entry);
	} while (++rx != rx_end && buffer != NULL);
	if (unlikely(rx == rxs))
		return deliver_any(queue, peer, rx);
	reserve(queue, peer, kind, rx - rxs);
	ready_from(queue, peer, buffer);
	return count_delivered(queue, peer, rx - rxs, bytes);
}

/* Each kind and form gets a loop of its own, in which those are constants. */
#define DELIVER_RUN(name, loop, kind)                                                      \
	static __rte_noinline unsigned int name(struct o2_queue *queue, struct peer *peer, \
	                                        struct o2_rx *rxs, size_t count)           \
	{                                                                                  \
		return loop(queue, peer, rxs, count, kind);                                \
	}

DELIVER_RUN(packed_puts, deliver_records, PACK_PUT)
DELIVER_RUN(packed_acked_puts, deliver_records, PACK_PUT_ACKED)
DELIVER_RUN(packed_gets, deliver_records, PACK_GET)
DELIVER_RUN(immediate_puts, deliver_immediates, PACK_PUT)
DELIVER_RUN(immediate_acked_puts, deliver_immediates, PACK_PUT_ACKED)
DELIVER_RUN(immediate_gets, deliver_immediates, PACK_GET)

/* The buffers whose messages are for other nodes. Each is handed over as one struct o2_rx. */
static __rte_noinline unsigned int
deliver_transit(struct o2_queue *queue, struct peer *peer, struct o2_rx *rxs, size_t count)
{
	struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);
	uint64_t messages = 0, bytes = 0;
	struct o2_rx *rx = rxs;

	do {
		struct rx_buffer *next = STAILQ_NEXT(buffer, entry);

		if (likely(transit_describe(queue, buffer, rx))) {
			messages += transit_count(rx);
			bytes += rx->data != NULL ? rx->length : 0;
			rx++;
		}
		buffer = next;
	} while (buffer != NULL && buffer->in_transit && rx != rxs + count);
	ready_from(queue, peer, buffer);
	count_delivered(queue, peer, messages, bytes);
	queue_flush_batches(queue);
	return rx - rxs;
}

/* One step for the peer whose turn it is. count is not 0. Returns how many messages it stored. */
static __rte_always_inline unsigned int
deliver_run(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct peer *peer = STAILQ_FIRST(&queue->to_deliver);
	const struct rx_buffer *buffer = STAILQ_FIRST(&peer->ready);
	const struct pack_record *record = buffer->undelivered;
	const struct lnet_header *lnet = &((const struct o2ib_immediate *)buffer->data)->lnet;

	if (unlikely(buffer->in_transit))
		return deliver_transit(queue, peer, rxs, count);
	if (buffer->form == RX_IMMEDIATE) {
		if (lnet->type == htole32(LNET_GET))
			return immediate_gets(queue, peer, rxs, count);
		return lnet_handle_is_none(lnet->handle)
		               ? immediate_puts(queue, peer, rxs, count)
		               : immediate_acked_puts(queue, peer, rxs, count);
	}
	if (unlikely(buffer->form != RX_PACK ||
	             (uintptr_t)(record + 1) > (uintptr_t)pack_end(buffer->data) ||
	             !is_usual_portal(record->portal)))
		return deliver_any(queue, peer, rxs);
	if (likely(record->kind == PACK_PUT))
		return packed_puts(queue, peer, rxs, count);
	return record->kind == PACK_GET ? packed_gets(queue, peer, rxs, count)
	                                : packed_acked_puts(queue, peer, rxs, count);
}

__rte_noinline unsigned int
deliver(struct o2_queue *queue, struct o2_rx *rxs, unsigned int stored, unsigned int count)
{
	while (stored != count && !STAILQ_EMPTY(&queue->to_deliver))
		stored += deliver_run(queue, rxs + stored, count - stored);

	struct peer *peer = STAILQ_FIRST(&queue->to_deliver);

	/* A peer that has filled the burst, and has more, goes last next time. */
	if (peer != NULL && stored != 0 &&
	    peer->nid == (rxs[stored - 1].via != 0 ? rxs[stored - 1].via : rxs[stored - 1].nid)) {
		STAILQ_REMOVE_HEAD(&queue->to_deliver, deliver_entry);
		STAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
	}
	return stored;
}

static inline unsigned int
deliver_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	unsigned int stored = deliver_run(queue, rxs, count);

	return STAILQ_EMPTY(&queue->to_deliver) ? stored : deliver(queue, rxs, stored, count);
}

unsigned int
o2_rx_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	if (queue->hooks.rx_room != NULL)
		count = RTE_MIN(count, *queue->hooks.rx_room);
	if (STAILQ_EMPTY(&queue->to_deliver))
		return unlikely(queue->forwarders != NULL) ? forward_collect(queue, rxs, count) : 0;
	if (unlikely(queue->forward.client != NULL || count == 0))
		return 0;
	return deliver_burst(queue, rxs, count);
}
