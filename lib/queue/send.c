/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending a peer's waiting requests: on which connection, and in which form. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

enum progress {
	PROGRESS_MADE,
	PROGRESS_NO_CREDIT, /* a message from the peer will end the wait */
	PROGRESS_NO_ROOM,   /* try again at the next poll */
};

static __rte_always_inline struct lnet_fields
put_fields(o2_nid_t self, const struct o2_tx *tx)
{
	return (struct lnet_fields){
		.type = LNET_PUT,
		.length = tx->length,
		.dst_nid = tx->nid,
		.src_nid = self,
		.dst_pid = O2_PID,
		.src_pid = O2_PID,
		.handle = LNET_NO_HANDLE,
		.match_bits = tx->match_bits,
		.hdr_data = tx->hdr_data,
		.portal = tx->portal,
		.offset = tx->offset,
	};
}

static enum tx_expects
expectation(const struct o2_tx *tx)
{
	if (tx->op == O2_GET)
		return EXPECTS_REPLY;
	return (tx->flags & O2_TX_ACK) != 0 ? EXPECTS_ACK : EXPECTS_NOTHING;
}

void
request_fields(struct o2_queue *queue, struct tx *tx, struct lnet_fields *fields)
{
	*fields = put_fields(queue->ni->nid, &tx->pub);
	if (tx->pub.op == O2_GET) {
		fields->type = LNET_GET;
		fields->hdr_data = 0;
	}
	if (expectation(&tx->pub) != EXPECTS_NOTHING)
		fields->handle = (struct lnet_handle){queue->ni->incarnation, tx_cookie(queue, tx)};
}

static inline uint32_t
inline_length(const struct o2_tx *tx)
{
	return tx->op == O2_PUT ? tx->length : 0;
}

static void
take_first(struct o2_queue *queue, struct peer *peer)
{
	uint32_t length = STAILQ_FIRST(&peer->waiting)->pub.length;

	STAILQ_REMOVE_HEAD(&peer->waiting, entry);
	peer->waiting_bytes -= length;
	COUNT(queue, tx_messages);
	COUNT_N(queue, tx_bytes, length);
}

/* Move the waiting list's front, up to last, to the connection as one run that op completes. */
static inline void
take_run(struct conn *conn, struct tx *last, uint32_t op, uint32_t count, uint64_t bytes)
{
	struct peer *peer = conn->peer;
	struct tx *first = STAILQ_FIRST(&peer->waiting);

	first->run_last = last;
	first->last_op = op;
	tx_list_move_front(&conn->in_flight, &peer->waiting, last);
	peer->waiting_bytes -= bytes;
	COUNT_N(conn->queue, tx_messages, count);
	COUNT_N(conn->queue, tx_bytes, bytes);
}

/* The first waiting request is in the message that the next operation posts. */
static void
take_inline(struct conn *conn, struct tx *tx)
{
	take_first(conn->queue, conn->peer);
	tx->exchange.expects = expectation(&tx->pub);
	if (tx->exchange.expects != EXPECTS_NOTHING) {
		tx_await(conn, tx, TX_AWAIT_RESPONSE);
		return;
	}
	tx_in_flight(conn, tx, TX_SENT);
	tx->last_op++;
}

/* Pack the plain PUTs at the front that are like the first, as far as they fit. */
static __rte_always_inline uint8_t *
pack_like_first(struct conn *conn, struct tx *tx, uint8_t *at, const uint8_t *limit,
                uint32_t length)
{
	const size_t size = pack_record_size(PACK_PUT, length);
	const uint8_t *const start = at, *const last_start = limit - size;
	const uint32_t form =
		pack_form(&(struct pack_record){.length = htole16(length), .kind = PACK_PUT});
	const enum tx_step step = tx->step;
	struct tx *last;

	do {
		struct pack_record *record = (struct pack_record *)at;

		*(word_pair *)at =
			(word_pair){htole64(tx->pub.match_bits), htole64(tx->pub.hdr_data)};
		memcpy(at + offsetof(struct pack_record, length), &form, sizeof(form));
		record->portal = tx->pub.portal;
		record->offset = htole32(tx->pub.offset);
		clear_padding(at + sizeof(*record), length);
		copy_to_message(conn, at + sizeof(*record), tx->pub.buf, length);
		at += size;
		last = tx;
		tx = STAILQ_NEXT(tx, entry);
	} while (tx != NULL && tx->step == step && tx->pub.length == length && at <= last_start);

	uint32_t count = (uint32_t)(at - start) / (uint32_t)size;

	take_run(conn, last, conn->posted + 1, count, (uint64_t)count * length);
	return at;
}

static inline uint8_t *
pack_plain_run(struct conn *conn, struct tx *tx, uint8_t *at, const uint8_t *limit)
{
	uint32_t length = tx->pub.length;

	/* For one or two words, choosing how to copy and pad would cost more than the copy. */
	if (length == 8)
		return pack_like_first(conn, tx, at, limit, 8);
	if (length == 16)
		return pack_like_first(conn, tx, at, limit, 16);
	return pack_like_first(conn, tx, at, limit, length);
}

/*
 * A GET is packed if its REPLY can be. A ping travels alone, so that it is answered even while
 * requests before it are not collected.
 */
static bool
is_packable(const struct conn *conn, const struct tx *tx)
{
	return tx->pub.length <= conn->terms.inline_max &&
	       (tx_is_plain(tx) || (tx->pub.nid == conn->peer->nid &&
	                            !is_for_port(tx->pub.portal, tx->pub.match_bits)));
}

static uint32_t
packed_size(const struct o2_tx *tx)
{
	return pack_record_size(expectation(tx) == EXPECTS_NOTHING ? PACK_PUT : PACK_PUT_ACKED,
	                        inline_length(tx));
}

static uint8_t *
pack_other(struct conn *conn, struct tx *tx, uint8_t *at)
{
	struct lnet_fields fields;

	request_fields(conn->queue, tx, &fields);

	uint8_t *payload = pack_encode((struct pack_record *)at, &fields);

	clear_padding(payload, inline_length(&tx->pub));
	payload_send(conn, &tx->pub, payload, inline_length(&tx->pub));
	take_inline(conn, tx);
	return at + packed_size(&tx->pub);
}

/* Send as many waiting requests as one pack holds. It never waits for more. */
static inline enum progress
send_pack(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	uint32_t room = STAILQ_NEXT(tx, entry) != NULL
	                        ? conn->terms.pack_max
	                        : sizeof(struct pack_header) + packed_size(&tx->pub);
	uint8_t *pack = queue->burst.send_begin(conn->qp, room);

	if (unlikely(pack == NULL))
		return PROGRESS_NO_ROOM;

	uint8_t *at = pack + sizeof(struct pack_header);

	do {
		at = tx_is_plain(tx) ? pack_plain_run(conn, tx, at, pack + room)
		                     : pack_other(conn, tx, at);
		tx = STAILQ_FIRST(&conn->peer->waiting);
	} while (tx != NULL && is_packable(conn, tx) && at + packed_size(&tx->pub) <= pack + room);
	pack_encode_header((struct pack_header *)pack, PACK_REQUESTS, at - pack);
	conn->credits--;
	COUNT(queue, tx_packs);
	conn_post(conn, pack, at - pack);
	return PROGRESS_MADE;
}

static __rte_always_inline uint32_t
encode_headers(const struct conn *conn, struct o2ib_immediate *message,
               const struct lnet_fields *fields)
{
	uint32_t payload = lnet_has_payload(fields->type) ? fields->length : 0;

	lnet_encode(&message->lnet, fields);
	return o2ib_encode_header(&message->header, &conn->outgoing, O2IB_IMMEDIATE,
	                          sizeof(*message) + payload);
}

uint32_t
immediate_encode(const struct conn *conn, struct o2ib_immediate *message,
                 const struct lnet_fields *fields)
{
	return encode_headers(conn, message, fields);
}

/* Send the plain PUTs at the front, an IMMEDIATE each. With several connections, only one. */
static inline enum progress
send_plain_run(struct conn *conn)
{
	struct o2_queue *queue = conn->queue;
	struct tx *tx = STAILQ_FIRST(&conn->peer->waiting), *last = NULL;
	const enum tx_step step = tx->step;
	uint32_t most = queue->conns_per_peer == 1 ? conn->credits - conn->kept_credits : 1;
	uint64_t bytes = 0;
	uint32_t count = 0;

	for (; count < most && tx != NULL && tx->step == step && tx->pub.length <= O2_INLINE_MAX;
	     tx = STAILQ_NEXT(tx, entry)) {
		uint32_t length = tx->pub.length;
		struct o2ib_immediate *message =
			queue->burst.send_begin(conn->qp, sizeof(*message) + length);

		if (unlikely(message == NULL))
			break;

		struct lnet_fields fields = put_fields(conn->outgoing.src_nid, &tx->pub);

		encode_headers(conn, message, &fields);
		copy_to_message(conn, message->payload, tx->pub.buf, length);
		conn_post(conn, message, sizeof(*message) + length);
		last = tx;
		bytes += length;
		count++;
	}
	if (unlikely(count == 0))
		return PROGRESS_NO_ROOM;
	conn->credits -= count;
	take_run(conn, last, conn->posted, count, bytes);
	return PROGRESS_MADE;
}

static enum progress
send_immediate(struct conn *conn, struct tx *tx, const struct lnet_fields *fields)
{
	struct o2ib_immediate *message =
		conn->queue->burst.send_begin(conn->qp, sizeof(*message) + inline_length(&tx->pub));

	if (message == NULL)
		return PROGRESS_NO_ROOM;

	uint32_t length = immediate_encode(conn, message, fields);

	payload_send(conn, &tx->pub, message->payload, inline_length(&tx->pub));
	take_inline(conn, tx);
	conn->credits--;
	conn_post(conn, message, length);
	return PROGRESS_MADE;
}

static enum progress
send_put_req(struct conn *conn, struct tx *tx, const struct lnet_fields *fields)
{
	if (conn->reserved == 0)
		return PROGRESS_NO_CREDIT;

	void *message = conn->queue->burst.send_begin(conn->qp, sizeof(struct o2ib_put_req));

	if (message == NULL)
		return PROGRESS_NO_ROOM;
	take_first(conn->queue, conn->peer);
	tx->exchange.expects = expectation(&tx->pub);
	source_announce(conn, tx, message, fields);
	return PROGRESS_MADE;
}

/* 0, or why the request cannot go to this peer. */
static int
objection(const struct conn *conn, const struct tx *tx, const struct lnet_fields *fields)
{
	const struct o2_tx *pub = &tx->pub;
	bool maybe_kernel = !conn->terms.o2pmd || pub->nid != conn->peer->nid;

	if (maybe_kernel && lnet_harms_kernel(fields, pub->iovcnt == 0 ? pub->buf : NULL))
		return -EPERM;
	if (inline_length(pub) > O2_INLINE_MAX && !source_is_possible(conn->queue, tx))
		return -ENOBUFS;
	return 0;
}

/* Send the first waiting request in a message of its own. */
static enum progress
send_alone(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct lnet_fields fields;

	request_fields(queue, tx, &fields);

	int status = objection(conn, tx, &fields);

	if (status != 0) {
		STAILQ_REMOVE_HEAD(&conn->peer->waiting, entry);
		conn->peer->waiting_bytes -= tx->pub.length;
		tx_complete(queue, tx, status);
		return PROGRESS_MADE;
	}
	if (inline_length(&tx->pub) > O2_INLINE_MAX)
		return send_put_req(conn, tx, &fields);
	if (tx->pub.op == O2_GET && !is_for_port(tx->pub.portal, tx->pub.match_bits) &&
	    sink_suits_get_req(conn, tx)) {
		take_first(queue, conn->peer);
		sink_start_get(conn, tx);
		return PROGRESS_MADE;
	}
	return send_immediate(conn, tx, &fields);
}

static inline enum progress
send_requests(struct conn *conn)
{
	struct tx *tx = STAILQ_FIRST(&conn->peer->waiting);

	if (conn->credits <= conn->kept_credits || conn->state != CONN_OPEN)
		return PROGRESS_NO_CREDIT;
	/* The only credit is kept for a response while the peer's next request waits for one. */
	if (unlikely(conn->terms.depth == 1) && peer_requests_full(conn->queue, conn->peer))
		return PROGRESS_NO_CREDIT;
	if (conn->terms.pack_max != 0 && is_packable(conn, tx))
		return send_pack(conn, tx);
	if (tx_is_plain(tx) && conn->terms.o2pmd && tx->pub.length <= O2_INLINE_MAX)
		return send_plain_run(conn);
	return send_alone(conn, tx);
}

/*
 * With conns_per_peer 1, only the oldest connection carries requests, which keeps them in order
 * when a race has left two. Otherwise the connections take turns.
 */
bool
requests_push(struct o2_queue *queue, struct peer *peer)
{
	struct conn *conn = TAILQ_FIRST(&peer->open);
	struct conn *first_idle = NULL;
	bool blocked = false;

	while (!STAILQ_EMPTY(&peer->waiting)) {
		enum progress progress = send_requests(conn);

		blocked |= progress == PROGRESS_NO_ROOM;
		peer->moved |= progress == PROGRESS_MADE;
		if (likely(queue->conns_per_peer == 1)) {
			if (progress != PROGRESS_MADE)
				break;
			continue;
		}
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
	return !blocked;
}
