/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The writer puts inline messages into the driver's send buffers. Every small PUT, GET, ACK and
 * REPLY goes through it, whether to a kernel or to an o2pmd node, alone or in a burst.
 *
 * A driver lets a queue fill one SEND at a time, so a queue has one writer. It is first "bound" to
 * a connection, a source and a destination, and to either requests or responses. Whatever is true
 * of all such messages is worked out then, once. writer_add() writes each header, and returns the
 * place for the payload. The SEND stays open until the next message does not fit in it, or until
 * writer_end(), so the payload can be filled in later and, in a pack, more messages can join it.
 *
 * The inline steps take the writer as a parameter, so that a lone message, which leaves nothing
 * open, can use one that lives in registers.
 *
 * Nothing else may post to the driver, or poll it, while the writer is bound.
 */
#ifndef O2_QUEUE_WRITER_H
#define O2_QUEUE_WRITER_H

#include "internal.h"
#include "payload.h"

/*
 * Bind the writer, unless it is bound just so already. If it was bound to another connection, that
 * one's doorbell follows at the next queue_send(). With alone set, messages are not packed.
 */
void writer_bind(struct o2_queue *queue, struct conn *conn, const struct lnet_ends *ends,
                 bool for_responses, bool alone);

/* Bind the writer for our own requests to nid, which is the peer or lies beyond it. */
void writer_bind_requests(struct o2_queue *queue, struct conn *conn, o2_nid_t nid, o2_nid_t via);

/* The slow half of conn_has_credit(). */
bool conn_may_spend_last_credit(const struct conn *conn);

/* Whether the connection may send another message of this class. */
static inline bool
conn_has_credit(const struct conn *conn, bool for_response)
{
	if (likely(conn->credits > 1))
		return true;
	return conn->credits != 0 && (for_response || conn_may_spend_last_credit(conn));
}

/* The longest payload that can be written, now that the writer is bound. */
static inline uint32_t
writer_inline_max(const struct writer *writer)
{
	bool direct_pack = writer->pack_type != 0 && !pack_is_routed(writer->pack_type);

	return direct_pack ? writer->conn->inline_max : O2_INLINE_MAX;
}

/* Whether the writer is bound for a request like this one. */
static __rte_always_inline bool
writer_takes(const struct writer *writer, o2_nid_t nid, o2_nid_t via, uint32_t length)
{
	return ((nid ^ writer->nid) | (via ^ writer->via)) == 0 && length < writer->length_limit;
}

/* Whether the open SEND is a pack with room for any request of this length. */
static inline bool
writer_has_room(const struct writer *writer, uint32_t length)
{
	return (uintptr_t)writer->at + pack_record_size(PACK_PUT_ACKED, length) <=
	       (uintptr_t)writer->limit;
}

/* writer_bind() of a writer that is not bound, for messages between the connection's own ends. */
static __rte_always_inline void
writer_bind_direct(struct writer *writer, struct conn *conn, bool for_responses)
{
	writer->conn = conn;
	writer->for_responses = for_responses;
	if (likely(conn->terms.pack_max != 0)) {
		writer->pack_type = for_responses ? PACK_RESPONSES : PACK_REQUESTS;
	} else {
		writer->pack_type = 0;
		writer->ends = conn->outgoing.ends;
	}
}

/* The same for our own requests to a peer that has a sender. */
static __rte_always_inline void
writer_bind_own(struct writer *writer, const struct peer *peer)
{
	writer_bind_direct(writer, peer->sender, false);
	writer->nid = peer->nid;
	writer->via = 0;
	writer->length_limit = peer->sender->inline_max + 1;
}

/* Copy from a flat buffer into the SEND that is open on the connection. */
static __rte_always_inline void
copy_to_message(const struct conn *conn, void *to, const void *from, uint32_t length)
{
	if (likely(copy_short(to, from, length)))
		return;
	if (length < FAB_COPY_LEAST)
		memcpy(to, from, length);
	else
		conn->queue->burst.send_copy(conn->qp, to, from, length);
}

/* payload_gather(), into the message that the writer has open. */
static inline void
payload_send(const struct o2_queue *queue, const struct o2_tx *tx, void *to, uint32_t length)
{
	if (payload_is_flat(tx))
		copy_to_message(queue->writer.conn, to, tx->buf, length);
	else
		payload_gather(tx, to, length);
}

/* Post the SEND that is open. */
static __rte_always_inline void
writer_post(struct o2_queue *queue, struct writer *writer)
{
	uint8_t *message = writer->message;
	uint32_t length = writer->at - message;

	if (writer->pack_type != 0) {
		((struct pack_header *)message)->length = htole16(length);
		COUNT(queue, tx_packs);
	}
	writer->message = writer->at = writer->limit = NULL;
	conn_post(queue, writer->conn, message, length);
}

/* Account for SENDs that a loop has posted by itself, each with a credit and returning none. */
static inline void
conn_count_posted(struct o2_queue *queue, struct conn *conn, uint32_t count)
{
	conn->credits -= count;
	conn->posted += count;
	conn->peer->moved = true;
	COUNT_N(queue, tx_wire_messages, count);
}

/* Post the SEND that is open, and begin another. NULL if it lacks a credit or room in the driver.
 */
static __rte_always_inline uint8_t *
writer_begin(struct o2_queue *queue, struct writer *writer, uint32_t room, bool for_response)
{
	struct conn *conn = writer->conn;

	if (writer->message != NULL)
		writer_post(queue, writer);
	if (unlikely(!conn_has_credit(conn, for_response)))
		return NULL;
	writer->message = queue->burst.send_begin(conn->qp, room);
	if (likely(writer->message != NULL))
		conn->credits--;
	return writer->message;
}

/*
 * Begin a pack for a record of this size, and return where that goes. If no record will follow, the
 * pack gets no more room than it needs, which lets a driver put it straight into a WQE.
 */
static __rte_always_inline uint8_t *
writer_begin_pack(struct o2_queue *queue, struct writer *writer, uint32_t size, bool for_response,
                  bool last)
{
	enum pack_type type = writer->pack_type;
	uint32_t room = last ? pack_header_size(type) + size : writer->conn->terms.pack_max;
	uint8_t *pack = writer_begin(queue, writer, room, for_response);

	if (unlikely(pack == NULL))
		return NULL;
	pack_encode_header((struct pack_header *)pack, type, 0);
	writer->limit = pack + room;
	pack += sizeof(struct pack_header);
	if (likely(!pack_is_routed(type)))
		return pack;
	*(struct lnet_ends *)pack = writer->ends;
	return pack + sizeof(struct lnet_ends);
}

/*
 * Make room for a message with this payload, and return it for writer_encode(). last says that the
 * caller has no more to write. NULL if the message must wait.
 */
static __rte_always_inline uint8_t *
writer_make_room(struct o2_queue *queue, struct writer *writer, enum pack_kind kind,
                 uint32_t payload, bool last)
{
	uint32_t size = pack_record_size(kind, payload);
	uint8_t *at = writer->at;

	if (likely(writer->pack_type != 0)) {
		if (unlikely((uintptr_t)at + size > (uintptr_t)writer->limit)) {
			at = writer_begin_pack(queue, writer, size, kind >= PACK_ACK, last);
			if (unlikely(at == NULL))
				return NULL;
		}
		/* Clear what may be padding, or an older message would show through. */
		/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): at is set by now */
		memset(at + size - 8, 0, 8);
	} else {
		size = sizeof(struct o2ib_immediate) + payload;
		at = writer_begin(queue, writer, size, kind >= PACK_ACK);
		if (unlikely(at == NULL))
			return NULL;
	}
	writer->at = at + size;
	writer->payload_bytes += payload;
	return at;
}

static __rte_always_inline void
immediate_encode(const struct conn *conn, const struct lnet_ends *ends,
                 struct o2ib_immediate *message, const struct lnet_fields *fields)
{
	message->header = conn->outgoing.header;
	message->header.length = sizeof(*message) + lnet_payload_length(fields);
	*(struct lnet_ends *)&message->lnet = *ends;
	lnet_encode_body(&message->lnet, fields);
}

/* Write a message's header, but for its ends, which are the writer's. Returns its payload. */
static __rte_always_inline void *
writer_encode(const struct writer *writer, bool packed, uint8_t *room, enum pack_kind kind,
              const struct lnet_fields *fields)
{
	struct o2ib_immediate *message = (struct o2ib_immediate *)room;

	if (likely(packed))
		return pack_encode_as((struct pack_record *)room, kind, fields);
	immediate_encode(writer->conn, &writer->ends, message, fields);
	return message->payload;
}

/* Write a message of any kind. Returns where its payload goes, or NULL if it must wait. */
void *writer_add(struct o2_queue *queue, const struct lnet_fields *fields, bool last);

/* The descriptor's payload is in the open SEND. It completes when all the writer's SENDs have. */
static __rte_always_inline void
writer_keep(struct writer *writer, struct tx *tx)
{
	tx_enter(tx, TX_COPIED);
	if (writer->last_copied == NULL)
		writer->first_copied = tx;
	else
		STAILQ_NEXT(writer->last_copied, entry) = tx;
	writer->last_copied = tx;
}

static __rte_always_inline struct lnet_fields
request_fields(const struct o2_tx *tx, enum pack_kind kind, struct lnet_handle handle)
{
	return (struct lnet_fields){
		.type = pack_lnet_type(kind),
		.length = tx->length,
		.handle = handle,
		.match_bits = tx->match_bits,
		.hdr_data = kind == PACK_GET ? 0 : tx->hdr_data,
		.portal = tx->portal,
		.offset = tx->offset,
	};
}

/* writer_add_request(), for a constant kind. */
static __rte_always_inline void *
writer_add_request_of_kind(struct o2_queue *queue, struct writer *writer, struct tx *tx,
                           enum pack_kind kind, uint32_t length, bool last)
{
	struct lnet_handle handle = LNET_NO_HANDLE;
	bool packed = writer->pack_type != 0;
	uint8_t *room = writer_make_room(queue, writer, kind, kind == PACK_GET ? 0 : length, last);

	if (unlikely(room == NULL))
		return NULL;
	writer->requests++;
	if (kind == PACK_GET)
		writer->asked_bytes += length;
	if (kind == PACK_PUT) {
		tx_succeed(tx, length);
		writer_keep(writer, tx);
	} else {
		handle = (struct lnet_handle){queue->instance, cookie_create(queue, tx)};
		queue->awaited[tx->index] = (struct awaited){handle.object, tx};
		tx_await(writer->conn, tx, kind == PACK_GET ? TX_AWAIT_REPLY : TX_AWAIT_ACK);
	}

	struct lnet_fields fields = request_fields(&tx->pub, kind, handle);

	fields.length = length;
	return writer_encode(writer, packed, room, kind, &fields);
}

/*
 * Write the header of a PUT or a GET, which then waits for its completion or its response. Returns
 * where a PUT's payload goes, or NULL, with the descriptor unchanged, if the request must wait.
 */
static __rte_always_inline void *
writer_add_request(struct o2_queue *queue, struct tx *tx, bool last)
{
	struct writer *writer = &queue->writer;
	uint32_t length = tx->pub.length;

	if (tx->pub.op == O2_GET)
		return writer_add_request_of_kind(queue, writer, tx, PACK_GET, length, last);
	if (tx->pub.flags != 0)
		return writer_add_request_of_kind(queue, writer, tx, PACK_PUT_ACKED, length, last);
	return writer_add_request_of_kind(queue, writer, tx, PACK_PUT, length, last);
}

/* writer_add_request() and the copy of the payload, for a descriptor that tx_is_simple(). */
static __rte_always_inline bool
writer_copy_request(struct o2_queue *queue, struct writer *writer, struct tx *tx, bool last)
{
	uint32_t length = tx->pub.length;
	void *payload;

	if (likely((tx->pub.op | tx->pub.flags) == 0))
		payload = writer_add_request_of_kind(queue, writer, tx, PACK_PUT, length, last);
	else if (tx->pub.op == O2_PUT)
		payload =
			writer_add_request_of_kind(queue, writer, tx, PACK_PUT_ACKED, length, last);
	else
		return writer_add_request_of_kind(queue, writer, tx, PACK_GET, length, last) !=
		       NULL;
	if (unlikely(payload == NULL))
		return false;
	copy_to_message(writer->conn, payload, tx->pub.buf, length);
	return true;
}

/*
 * writer_copy_request() has just taken model. Take as many of txs as are like it, and in this
 * state. They get the model's submitter. count is not 0. Returns how many it took.
 */
unsigned int writer_copy_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs,
                              unsigned int count, enum tx_state state);

/* Post the open SEND, put the copied descriptors in flight, and unbind. The writer is bound. */
static __rte_always_inline void
writer_end(struct o2_queue *queue, struct writer *writer)
{
	struct conn *conn = writer->conn;
	struct peer *peer = conn->peer;

	if (likely(writer->message != NULL)) {
		writer_post(queue, writer);
		peer->moved = true;
	}

	struct tx *last = writer->last_copied;

	if (last != NULL) {
		struct tx *first = writer->first_copied;

		STAILQ_NEXT(last, entry) = NULL;
		first->batch_last = last;
		first->last_op = conn->posted;
		if (unlikely(writer->foreign))
			first->state = TX_COPIED_FOREIGN;
		*conn->in_flight.stqh_last = first;
		conn->in_flight.stqh_last = &STAILQ_NEXT(last, entry);
		writer->last_copied = NULL;
	}
	peer_count_sent(queue, peer, writer->requests, writer->payload_bytes, writer->asked_bytes);
	peer_watch(queue, peer);
	writer->requests = writer->payload_bytes = writer->asked_bytes = 0;
	writer->length_limit = 0;
	writer->foreign = false;
	writer->answering = 0;
	writer->conn = NULL;
}

/* Send everything that can go now, and write the doorbells. */
static __rte_always_inline void
queue_send(struct o2_queue *queue)
{
	struct conn *conn = queue->writer.conn;

	/* Posting receive buffers first lets the last SEND carry their credits. */
	if (queue->repost.count != 0)
		repost_flush(queue);
	if (conn != NULL) {
		writer_end(queue, &queue->writer);
		/* A peer that is about to take its turn writes one doorbell for both. */
		if (likely(conn->peer->send_turn != TURN_DUE))
			conn_flush(queue, conn);
	}
	if (unlikely(!TAILQ_EMPTY(&queue->to_send)))
		queue_take_turns(queue);
}

#endif /* O2_QUEUE_WRITER_H */
