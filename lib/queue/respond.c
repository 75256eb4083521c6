/* SPDX-License-Identifier: BSD-3-Clause */
/* The ACKs and REPLYs that we owe, and could not write at the moment their request was settled. */
#include <errno.h>

#include "writer.h"

struct response *
response_create(struct o2_queue *queue, const struct rx_buffer *buffer,
                const struct pack_record *record)
{
	struct response *response = STAILQ_FIRST(&queue->free_responses);
	const struct conn *conn = buffer->conn;
	struct lnet_fields request;

	if (response != NULL)
		STAILQ_REMOVE_HEAD(&queue->free_responses, entry);
	else
		response = &queue->responses[queue->responses_made++];
	message_decode(buffer, record, &request);
	*response = (struct response){
		.peer = conn->peer,
		.incarnation = conn->terms.incarnation,
		.tag = conn->tag,
		.fields =
			{
				.type = request.type == LNET_GET ? LNET_REPLY : LNET_ACK,
				.length = request.length,
				.dst_nid = request.src_nid,
				.src_nid = queue->ni->nid,
				.dst_pid = request.src_pid,
				.src_pid = O2_PID,
				.handle = request.handle,
				.match_bits = request.match_bits,
			},
	};
	return response;
}

void
responses_unstall(struct o2_queue *queue, struct peer *freed_by)
{
	struct peer *peer;

	/* At depth 1, our requests were leaving the only credit to a response for this peer. */
	if (!STAILQ_EMPTY(&freed_by->waiting))
		peer_schedule(queue, freed_by);
	STAILQ_FOREACH(peer, &queue->stalled, deliver_entry)
		peer->deliver_turn = TURN_DUE;
	STAILQ_CONCAT(&queue->to_deliver, &queue->stalled);
}

void
response_free(struct o2_queue *queue, struct response *response)
{
	response_unreserve(queue, response->peer);
	peer_watch(queue, response->peer);
	STAILQ_INSERT_HEAD(&queue->free_responses, response, entry);
}

void
response_drop(struct o2_queue *queue, struct response *response, int status)
{
	if (response->source != NULL)
		tx_complete(queue, response->source, status);
	COUNT(queue, responses_dropped);
	response_free(queue, response);
}

/* Turn a response into "nothing matched". False if its requester would not understand that. */
static bool
make_unmatched(struct response *response, const struct conn *conn)
{
	response->fields.type = LNET_ACK;
	response->fields.length = ACK_UNMATCHED;
	return conn->terms.o2pmd && response->fields.dst_nid == conn->peer->nid;
}

void
response_queue(struct o2_queue *queue, struct response *response, uint32_t length)
{
	struct peer *peer = response->peer;
	const struct conn *conn = TAILQ_FIRST(&peer->open);

	response->fields.length = length;
	if (response->fields.type == LNET_ACK && lnet_handle_is_none(response->fields.handle)) {
		response_free(queue, response);
		return;
	}
	if (conn == NULL || conn->terms.incarnation != response->incarnation) {
		/* Nobody is dialled for a response: the requester has seen its connection fail. */
		response_drop(queue, response, -ECONNRESET);
	} else if (length != ACK_UNMATCHED || make_unmatched(response, conn)) {
		STAILQ_INSERT_TAIL(&peer->responses, response, entry);
		peer_schedule(queue, peer);
	} else {
		response_free(queue, response);
	}
}

static bool
needs_rendezvous(const struct conn *conn, const struct response *response)
{
	const struct lnet_fields *fields = &response->fields;
	bool direct = fields->dst_nid == conn->peer->nid && fields->dst_pid == O2_PID;

	if (response->source == NULL || fields->length == 0)
		return false;
	return fields->length > (direct ? conn->inline_max : O2_INLINE_MAX) ||
	       !payload_can_copy(&response->source->pub);
}

static bool
send_inline(struct o2_queue *queue, struct conn *conn, struct response *response)
{
	struct lnet_ends ends = lnet_ends_of(&response->fields);
	uint32_t length = lnet_payload_length(&response->fields);
	struct tx *source = response->source;

	if (queue->writer.conn != conn)
		writer_finish(queue);
	writer_bind(queue, conn, &ends, true, false);

	void *payload = writer_add(queue, &response->fields, STAILQ_NEXT(response, entry) == NULL);

	if (payload == NULL)
		return false;
	if (source != NULL) {
		payload_send(queue, &source->pub, payload, length);
		queue->writer.foreign |= source->submitter != queue;
		writer_keep(&queue->writer, source);
	} else {
		memcpy(payload, ping_data(queue), length);
	}
	return true;
}

/* False if the driver has no room. */
static bool
send_first(struct o2_queue *queue, struct conn *conn, struct response *response)
{
	bool bulk = needs_rendezvous(conn, response);
	/* Only now is the connection known, and so whether the data has to be an RDMA source. */
	int status = bulk ? source_check(queue, response->source) : 0;

	if (status != 0) {
		tx_complete(queue, response->source, status);
		response->source = NULL;
		COUNT(queue, rx_dropped);
		if (make_unmatched(response, conn))
			return true;
	} else if (bulk) {
		if (!source_announce(conn, response->source, &response->fields))
			return false;
		peer_count_sent(queue, conn->peer, 0, response->fields.length, 0);
	} else if (!send_inline(queue, conn, response)) {
		return false;
	}
	STAILQ_REMOVE_HEAD(&conn->peer->responses, entry);
	response_free(queue, response);
	return true;
}

static bool
has_credit_for(const struct conn *conn, const struct response *response)
{
	const struct writer *writer = &conn->queue->writer;

	if (needs_rendezvous(conn, response))
		return conn->credits != 0 && conn->reserved != 0;
	/* An open pack has spent its credit already. */
	return conn->credits != 0 ||
	       (writer->conn == conn && writer->pack_type == PACK_RESPONSES &&
	        response->fields.dst_nid == conn->peer->nid && response->fields.dst_pid == O2_PID &&
	        writer_has_room(writer, lnet_payload_length(&response->fields)));
}

/*
 * Choose the connection for a response. Prefer the one that the request came on. Otherwise use any
 * open one with a credit, but skip those with a keepalive pending: the peer may already have closed
 * them, and the response would be lost.
 */
static struct conn *
choose_conn(struct o2_queue *queue, const struct response *response, bool *try_again)
{
	struct conn *conn = queue_find_conn(queue, response->tag);

	if (conn != NULL && conn->peer == response->peer && conn_can_post(conn) &&
	    has_credit_for(conn, response))
		return conn;
	TAILQ_FOREACH(conn, &response->peer->open, open_entry) {
		if (!has_credit_for(conn, response))
			continue;
		if (!conn->keepalive_due && conn->noops_in_flight == 0)
			return conn;
		*try_again = true;
	}
	return NULL;
}

bool
responses_send(struct o2_queue *queue, struct peer *peer)
{
	struct response *response;
	bool try_again = false;

	while ((response = STAILQ_FIRST(&peer->responses)) != NULL) {
		struct conn *conn = choose_conn(queue, response, &try_again);

		if (conn == NULL)
			break;
		try_again = !send_first(queue, conn, response);
		if (try_again)
			break;
		peer->moved = true;
	}
	writer_finish(queue);
	return !try_again;
}
