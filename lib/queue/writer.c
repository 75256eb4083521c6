/* SPDX-License-Identifier: BSD-3-Clause */
/* Binding the writer in the general case, and the parts of it that need not be inline. */
#include "writer.h"

static bool
same_ends(const struct lnet_ends *a, const struct lnet_ends *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* The enum pack_type for messages between these ends, or 0 if they cannot be packed. */
static uint8_t
pack_type_for(const struct conn *conn, const struct lnet_ends *ends, bool for_responses)
{
	if (conn->terms.pack_max == 0)
		return 0;
	if (same_ends(ends, &conn->outgoing.ends))
		return for_responses ? PACK_RESPONSES : PACK_REQUESTS;
	if (!conn->terms.routed_packs)
		return 0;
	return for_responses ? PACK_ROUTED_RESPONSES : PACK_ROUTED_REQUESTS;
}

void
writer_finish(struct o2_queue *queue)
{
	if (queue->writer.conn != NULL)
		writer_end(queue, &queue->writer);
}

void
writer_bind(struct o2_queue *queue, struct conn *conn, const struct lnet_ends *ends,
            bool for_responses, bool alone)
{
	struct writer *writer = &queue->writer;
	uint8_t pack_type = alone ? 0 : pack_type_for(conn, ends, for_responses);

	if (writer->conn != conn) {
		if (writer->conn != NULL)
			peer_schedule(queue, writer->conn->peer);
		writer_finish(queue);
	} else if (writer->pack_type == pack_type && writer->for_responses == for_responses &&
	           ((pack_type != 0 && !pack_is_routed(pack_type)) ||
	            same_ends(&writer->ends, ends))) {
		return;
	} else if (writer->message != NULL) {
		writer_post(queue, &queue->writer);
	}
	writer->conn = conn;
	writer->pack_type = pack_type;
	writer->for_responses = for_responses;
	writer->ends = *ends;
	writer->length_limit = 0;
	writer->answering = 0;
}

void
writer_bind_requests(struct o2_queue *queue, struct conn *conn, o2_nid_t nid, o2_nid_t via)
{
	struct writer *writer = &queue->writer;
	struct lnet_ends ends = conn->outgoing.ends;

	ends.dst_nid = htole64(nid);
	writer_bind(queue, conn, &ends, false, false);
	writer->nid = nid;
	writer->via = via;
	writer->length_limit = writer_inline_max(writer) + 1;
}

/*
 * Between o2pmd nodes the last credit is kept for responses. At depth 1 that would leave requests
 * none, so there it is kept only while the peer's next request waits for us to send a response.
 */
bool
conn_may_spend_last_credit(const struct conn *conn)
{
	if (conn->terms.depth == 1)
		return conn->peer->responses_reserved < conn->queue->responses_share;
	return conn->kept_credits == 0;
}

void *
writer_add(struct o2_queue *queue, const struct lnet_fields *fields, bool last)
{
	enum pack_kind kind = pack_kind_of(fields);
	uint8_t *room =
		writer_make_room(queue, &queue->writer, kind, lnet_payload_length(fields), last);

	if (room == NULL)
		return NULL;
	queue->writer.requests += kind < PACK_ACK;
	return writer_encode(&queue->writer, queue->writer.pack_type != 0, room, kind, fields);
}
