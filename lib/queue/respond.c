/* SPDX-License-Identifier: BSD-3-Clause */
/* The ACKs and REPLYs that we owe. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

static enum request_form
form_of(const struct slot *slot)
{
	uint8_t type = ((const struct o2ib_header *)slot->buffer)->type;

	if (type == O2IB_PUT_REQ)
		return REQUEST_PUT_REQ;
	return type == O2IB_GET_REQ ? REQUEST_GET_REQ : REQUEST_INLINE;
}

struct request *
request_get(struct o2_queue *queue, struct slot *slot, const struct lnet_fields *fields)
{
	uint32_t total = queue->ni->conf->responses;
	struct request *request = STAILQ_FIRST(&queue->free_requests);
	struct peer *peer = slot->conn->peer;

	if (peer_requests_full(queue, peer))
		return NULL;
	if (request != NULL)
		STAILQ_REMOVE_HEAD(&queue->free_requests, entry);
	else if (queue->requests_made < total)
		request = &queue->requests[queue->requests_made++];
	else
		return NULL;
	peer->requests++;
	*request = (struct request){
		.peer = peer,
		.incarnation = slot->conn->terms.incarnation,
		.tag = slot->conn->tag,
		.form = form_of(slot),
		.response =
			{
				.type = fields->type == LNET_GET ? LNET_REPLY : LNET_ACK,
				.length = fields->length,
				.dst_nid = fields->src_nid,
				.src_nid = queue->ni->nid,
				.dst_pid = fields->src_pid,
				.src_pid = O2_PID,
				.handle = fields->handle,
				.match_bits = fields->match_bits,
			},
	};
	return request;
}

void
request_put(struct o2_queue *queue, struct request *request)
{
	struct peer *peer;

	if (peer_requests_full(queue, request->peer) && !STAILQ_EMPTY(&request->peer->waiting))
		peer_schedule(queue, request->peer);
	request->peer->requests--;
	peer_watch(queue, request->peer);
	STAILQ_INSERT_HEAD(&queue->free_requests, request, entry);
	if (likely(TAILQ_EMPTY(&queue->stalled)))
		return;
	TAILQ_FOREACH(peer, &queue->stalled, deliver_entry)
		peer->deliver_turn = TURN_DUE;
	TAILQ_CONCAT(&queue->to_deliver, &queue->stalled, deliver_entry);
}

void
response_drop(struct o2_queue *queue, struct request *request, int status)
{
	if (request->source != NULL)
		tx_complete(queue, request->source, status);
	COUNT(queue, responses_dropped);
	request_put(queue, request);
}

void
respond(struct o2_queue *queue, struct request *request, uint32_t length)
{
	struct lnet_fields *response = &request->response;
	struct peer *peer = request->peer;
	const struct conn *conn = TAILQ_FIRST(&peer->open);

	if (request->form == REQUEST_GET_REQ ||
	    (response->type == LNET_ACK && lnet_handle_is_none(response->handle))) {
		request_put(queue, request);
		return;
	}
	/* Nobody is dialled for a response: the requester has seen its connection fail. */
	if (conn == NULL || conn->terms.incarnation != request->incarnation) {
		response_drop(queue, request, -ECONNRESET);
		return;
	}
	if (length == ACK_UNMATCHED) {
		if (!conn->terms.o2pmd || response->dst_nid != peer->nid) {
			request_put(queue, request);
			return;
		}
		response->type = LNET_ACK;
	}
	response->length = length;
	STAILQ_INSERT_TAIL(&peer->responses, request, entry);
	peer_schedule(queue, peer);
}

static uint32_t
payload_length(const struct request *request)
{
	return request->response.type == LNET_REPLY ? request->response.length : 0;
}

static bool
is_packable(const struct conn *conn, const struct request *request)
{
	return conn->terms.pack_max != 0 && request->response.dst_nid == conn->peer->nid &&
	       request->response.dst_pid == O2_PID &&
	       payload_length(request) <= conn->terms.inline_max;
}

static bool
needs_rendezvous(const struct conn *conn, const struct request *request)
{
	return payload_length(request) > O2_INLINE_MAX && !is_packable(conn, request);
}

static uint32_t
packed_size(const struct request *request)
{
	return pack_record_size(PACK_REPLY, payload_length(request));
}

/* Copy the first response's payload into the message that the next operation posts. */
static void
take_inline(struct conn *conn, struct request *request, void *payload)
{
	if (request->source != NULL) {
		payload_send(conn, &request->source->pub, payload, payload_length(request));
		tx_in_flight(conn, request->source, TX_SENT);
		request->source->last_op++;
	} else {
		memcpy(payload, &conn->queue->ping, payload_length(request));
	}
	STAILQ_REMOVE_HEAD(&conn->peer->responses, entry);
	request_put(conn->queue, request);
}

static bool
send_pack(struct conn *conn, struct request *request)
{
	uint32_t room = STAILQ_NEXT(request, entry) != NULL
	                        ? conn->terms.pack_max
	                        : sizeof(struct pack_header) + packed_size(request);
	uint8_t *pack = conn->queue->burst.send_begin(conn->qp, room);
	uint32_t length = sizeof(struct pack_header);
	uint32_t tag = request->tag;

	if (pack == NULL)
		return false;
	do {
		uint8_t *payload =
			pack_encode((struct pack_record *)(pack + length), &request->response);

		length += packed_size(request);
		clear_padding(payload, payload_length(request));
		take_inline(conn, request, payload);
		request = STAILQ_FIRST(&conn->peer->responses);
	} while (request != NULL && request->tag == tag && is_packable(conn, request) &&
	         length + packed_size(request) <= room);
	pack_encode_header((struct pack_header *)pack, PACK_RESPONSES, length);
	conn->credits--;
	COUNT(conn->queue, tx_packs);
	conn_post(conn, pack, length);
	return true;
}

static bool
send_immediate(struct conn *conn, struct request *request)
{
	struct o2ib_immediate *message =
		conn->queue->burst.send_begin(conn->qp, sizeof(*message) + payload_length(request));

	if (message == NULL)
		return false;

	uint32_t length = immediate_encode(conn, message, &request->response);

	take_inline(conn, request, message->payload);
	conn->credits--;
	conn_post(conn, message, length);
	return true;
}

static bool
send_put_req(struct conn *conn, struct request *request)
{
	void *message = conn->queue->burst.send_begin(conn->qp, sizeof(struct o2ib_put_req));

	if (message == NULL)
		return false;
	source_announce(conn, request->source, message, &request->response);
	STAILQ_REMOVE_HEAD(&conn->peer->responses, entry);
	request_put(conn->queue, request);
	return true;
}

static bool
send_first(struct conn *conn)
{
	struct request *request = STAILQ_FIRST(&conn->peer->responses);

	if (is_packable(conn, request))
		return send_pack(conn, request);
	if (needs_rendezvous(conn, request))
		return send_put_req(conn, request);
	return send_immediate(conn, request);
}

static bool
has_credit_for(const struct conn *conn, const struct request *request)
{
	return conn->credits != 0 && (conn->reserved != 0 || !needs_rendezvous(conn, request));
}

/*
 * The connection that brought the request. If that has no credit, any other, unless a NOOP has yet
 * to show that it lives: the requester may have closed it unheard, and would wait out its deadline.
 */
static struct conn *
route_of(struct o2_queue *queue, const struct request *request, bool *try_again)
{
	struct conn *conn = queue_find_conn(queue, request->tag);

	if (conn != NULL && conn->peer == request->peer && conn_can_post(conn) &&
	    has_credit_for(conn, request))
		return conn;
	TAILQ_FOREACH(conn, &request->peer->open, open_entry) {
		if (!has_credit_for(conn, request))
			continue;
		if (!conn->keepalive_due && conn->noops_in_flight == 0)
			return conn;
		*try_again = true;
	}
	return NULL;
}

bool
responses_push(struct o2_queue *queue, struct peer *peer)
{
	const struct request *request;

	while ((request = STAILQ_FIRST(&peer->responses)) != NULL) {
		bool try_again = false;
		struct conn *conn = route_of(queue, request, &try_again);

		if (conn == NULL)
			return !try_again;
		if (!send_first(conn))
			return false;
		peer->moved = true;
	}
	return true;
}
