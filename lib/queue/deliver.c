/* SPDX-License-Identifier: BSD-3-Clause */
/* Handing requests to the application, and answering those that are the port's own. */
#include <errno.h>

#include "internal.h"

/* Pings may borrow this share of the application's descriptors. */
#define OWN_TX_SHARE 64

void
slot_refuse(struct slot *slot)
{
	struct conn *conn = slot->conn;
	uint8_t type = ((const struct o2ib_header *)slot->buffer)->type;

	if ((type != O2IB_PUT_REQ && type != O2IB_GET_REQ) || !conn_can_post(conn)) {
		slot_put(conn->queue, slot);
		return;
	}
	STAILQ_INSERT_TAIL(&conn->refusals, slot, entry);
	conn_add_transfer_work(conn);
}

void
slot_fail(struct slot *slot, int status)
{
	/* Decoding left this word 0, and a slot has no room of its own. */
	((struct o2ib_header *)slot->buffer)->checksum = -status;
	slot_refuse(slot);
}

void
message_drop(struct o2_queue *queue, struct slot *slot, struct request *request)
{
	COUNT(queue, rx_dropped);
	if (request != NULL)
		respond(queue, request, ACK_UNMATCHED);
	slot_refuse(slot);
}

/* A ping whose sink is large enough to come as a GET_REQ needs a descriptor for its write. */
static void
write_ping(struct o2_queue *queue, struct slot *slot, uint32_t length)
{
	struct o2_tx *pub;

	if (queue->bounce[false].mr == NULL ||
	    queue->own_txs > queue->ni->conf->ntx / OWN_TX_SHARE ||
	    tx_pool_get(queue->setup.pool, &pub, 1) != 0) {
		slot_fail(slot, -ENOBUFS);
		return;
	}
	queue->own_txs++;
	pub->buf = &queue->ping;
	pub->length = sizeof(queue->ping);
	tx_of(pub)->submitter = NULL;
	tx_of(pub)->deadline = 0;
	source_serve_get(slot, tx_of(pub), length);
}

static void
answer_for_port(struct o2_queue *queue, struct slot *slot, struct request *request)
{
	uint32_t length = request->response.length;

	/* A push is acknowledged and discarded: a simple node keeps no one's interfaces. */
	if (request->response.type == LNET_REPLY) {
		length = RTE_MIN(length, (uint32_t)sizeof(queue->ping));
		COUNT(queue, rx_pings);
	}
	if (request->form == REQUEST_GET_REQ)
		write_ping(queue, slot, length);
	else
		slot_refuse(slot);
	respond(queue, request, length);
}

bool
deliver_to_port(struct o2_queue *queue, struct slot *slot, const struct lnet_fields *fields)
{
	struct request *request = is_for_port(fields->portal, fields->match_bits)
	                                  ? request_get(queue, slot, fields)
	                                  : NULL;

	if (request != NULL)
		answer_for_port(queue, slot, request);
	return request != NULL;
}

static __rte_always_inline void
describe(struct o2_rx *rx, struct slot *slot, o2_nid_t hop, const struct lnet_fields *fields,
         const void *data)
{
	rx->nid = fields->src_nid;
	rx->via = fields->src_nid == hop ? 0 : hop;
	rx->match_bits = fields->match_bits;
	rx->hdr_data = fields->hdr_data;
	rx->data = data;
	rx->length = fields->length;
	rx->offset = fields->offset;
	rx->portal = fields->portal;
	rx->op = O2_PUT;
	rx->flags = 0;
	rx->pid = fields->src_pid;
	rx->internal[0] = slot;
	rx->internal[1] = NULL;
}

/* The place in the caller's array, and whether the peer can go on. */
struct handover {
	struct o2_rx *rx;
	struct o2_rx *end;
	bool stalled;
};

/* Any request but the plainest. It is handed over, dealt with here, or left as stalled. */
static void
deliver_other(struct o2_queue *queue, struct slot *slot, const struct lnet_fields *fields,
              const void *data, struct handover *to)
{
	struct request *request = request_get(queue, slot, fields);

	if (request == NULL) {
		to->stalled = true;
	} else if (is_for_port(fields->portal, fields->match_bits)) {
		answer_for_port(queue, slot, request);
	} else if (fields->portal >= O2_PORTALS ||
	           (request->form != REQUEST_INLINE && !conn_can_post(slot->conn))) {
		message_drop(queue, slot, request);
	} else {
		struct o2_rx *rx = to->rx++;
		bool has_data = fields->type == LNET_PUT && request->form == REQUEST_INLINE;

		describe(rx, slot, request->peer->nid, fields, has_data ? data : NULL);
		rx->internal[1] = request;
		if (fields->type == LNET_GET)
			rx->op = O2_GET;
		else if (!lnet_handle_is_none(fields->handle))
			rx->flags = O2_RX_ACK;
	}
}

/* Hand over the plain PUTs that have the first one's length and portal. Returns the next record. */
static inline const struct pack_record *
deliver_like_first(struct slot *slot, o2_nid_t nid, const struct pack_record *record,
                   const void *end, struct o2_rx **next_rx, const struct o2_rx *rx_end)
{
	struct lnet_fields fields = {
		.src_nid = nid,
		.src_pid = O2_PID,
		.length = le16toh(record->length),
		.portal = record->portal,
	};
	const size_t size = pack_record_size(PACK_PUT, fields.length);
	const uint32_t form = pack_form(record);
	struct o2_rx *rx = *next_rx;
	const size_t most = RTE_MIN((size_t)(rx_end - rx),
	                            (size_t)pack_fitting((uintptr_t)end - (uintptr_t)record, size));
	const struct o2_rx *const stop = rx + most;
	const word_pair source = {nid, 0};
	const word_pair internal = {(uintptr_t)slot, 0};
	uint64_t portal_to_pid;
	struct o2_rx model;

	/* What they share is stored from registers, as wide as it goes. */
	describe(&model, slot, nid, &fields, NULL);
	memcpy(&portal_to_pid, RTE_PTR_ADD(&model, offsetof(struct o2_rx, portal)), 8);
#pragma GCC unroll 4
	do {
		*(word_pair *)&rx->nid = source;
		memcpy(RTE_PTR_ADD(rx, offsetof(struct o2_rx, portal)), &portal_to_pid, 8);
		*(word_pair *)rx->internal = internal;
		*(word_pair *)&rx->match_bits =
			(word_pair){le64toh(record->match_bits), le64toh(record->hdr_data)};
		rx->data = record + 1;
		rx->length = fields.length;
		rx->offset = le32toh(record->offset);
		record = (const void *)((const uint8_t *)record + size);
	} while (++rx != stop && pack_form(record) == form);
	*next_rx = rx;
	return record;
}

/* Returns whether the pack is finished; if not, peer->cursor marks the place. */
static inline bool
deliver_pack(struct o2_queue *queue, struct peer *peer, struct slot *slot, struct handover *to)
{
	const struct pack_header *header = slot->buffer;
	const struct pack_record *record =
		peer->cursor != NULL ? peer->cursor : (const void *)(header + 1);
	const void *end = (const uint8_t *)header + le16toh(header->length);
	struct o2_rx *rx = to->rx, *const rx_end = to->end;
	const o2_nid_t nid = peer->nid;

	while (record != end && rx != rx_end) {
		if (likely(record->kind == PACK_PUT && record->portal < O2_PORTALS &&
		           !is_for_port(record->portal, le64toh(record->match_bits)))) {
			/* On the ping portal, the next one may be a push. */
			record = deliver_like_first(slot, nid, record, end, &rx,
			                            record->portal == O2_PING_PORTAL ? rx + 1
			                                                             : rx_end);
			continue;
		}

		struct lnet_fields fields;
		const void *data = pack_decode(record, &fields);
		/* Read it now: dealing with the last message frees the buffer. */
		const struct pack_record *next = pack_next(record);

		fields.src_nid = nid;
		to->rx = rx;
		deliver_other(queue, slot, &fields, data, to);
		rx = to->rx;
		if (to->stalled)
			break;
		record = next;
	}
	to->rx = rx;
	peer->cursor = record != end ? record : NULL;
	return record == end;
}

static inline bool
deliver_single(struct o2_queue *queue, struct peer *peer, struct slot *slot, struct handover *to)
{
	const struct o2ib_immediate *message = slot->buffer;
	const struct lnet_header *lnet = &message->lnet;

	if (likely(message->header.type == O2IB_IMMEDIATE && lnet->type == htole32(LNET_PUT) &&
	           lnet_handle_is_none(lnet->handle) && le32toh(lnet->put.portal) < O2_PORTALS)) {
		struct lnet_fields fields = {
			.src_nid = le64toh(lnet->src_nid),
			.src_pid = le32toh(lnet->src_pid),
			.match_bits = le64toh(lnet->match_bits),
			.hdr_data = le64toh(lnet->put.hdr_data),
			.length = le32toh(lnet->payload_length),
			.offset = le32toh(lnet->put.offset),
			.portal = le32toh(lnet->put.portal),
		};

		describe(to->rx++, slot, peer->nid, &fields, message->payload);
		return true;
	}

	struct lnet_fields fields;

	lnet_decode(lnet, &fields);
	deliver_other(queue, slot, &fields, message->payload, to);
	return !to->stalled;
}

static inline void
deliver_from(struct o2_queue *queue, struct peer *peer, struct handover *to)
{
	struct slot *slot = STAILQ_FIRST(&peer->ready);

	while (slot != NULL && to->rx != to->end) {
		/* Dealing with a message may put its slot on another list. */
		struct slot *next = STAILQ_NEXT(slot, entry);

		if (!(slot->packed ? deliver_pack(queue, peer, slot, to)
		                   : deliver_single(queue, peer, slot, to)))
			break;
		slot = next;
	}
	STAILQ_FIRST(&peer->ready) = slot;
	if (slot == NULL)
		STAILQ_INIT(&peer->ready);
}

unsigned int
deliver(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct handover to = {.rx = rxs, .end = rxs + count};
	struct peer *peer;
	struct conn *conn;

	while (to.rx != to.end && (peer = TAILQ_FIRST(&queue->to_deliver)) != NULL) {
		TAILQ_REMOVE(&queue->to_deliver, peer, deliver_entry);
		to.stalled = false;
		deliver_from(queue, peer, &to);
		if (STAILQ_EMPTY(&peer->ready)) {
			peer->deliver_turn = TURN_NONE;
			TAILQ_FOREACH(conn, &peer->open, open_entry)
				conn_check_credits(conn);
		} else if (unlikely(to.stalled)) {
			peer->deliver_turn = TURN_BLOCKED;
			TAILQ_INSERT_TAIL(&queue->stalled, peer, deliver_entry);
			COUNT(queue, rx_stalls);
		} else {
			TAILQ_INSERT_TAIL(&queue->to_deliver, peer, deliver_entry);
		}
	}
	COUNT_N(queue, rx_messages, to.rx - rxs);
	return to.rx - rxs;
}

unsigned int
o2_rx_burst(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	if (TAILQ_EMPTY(&queue->to_deliver))
		return unlikely(queue->feeders != NULL) ? feed_collect(queue, rxs, count) : 0;
	if (unlikely(queue->feed.client != NULL))
		return 0;
	count = deliver(queue, rxs, count);
	queue_flush_batches(queue);
	return count;
}
