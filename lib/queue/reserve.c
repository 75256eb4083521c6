/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages whose payload the caller builds in the send buffer. They go at once, or not at all. */
#include "writer.h"

/* The connection on which a message could go to hop at once, overtaking nothing; or NULL. */
static struct conn *
clear_conn_to(struct o2_queue *queue, o2_nid_t nid, o2_nid_t hop)
{
	struct peer *peer = *recent_peer(queue, hop);

	if (peer->nid != hop)
		peer = queue->cq != NULL ? peer_find(queue, hop) : NULL;
	if (peer == NULL || !STAILQ_EMPTY(&peer->waiting) || ni_stopping(queue->ni) ||
	    (nid != hop && check_destination(queue, nid, hop) != 0))
		return NULL;
	return peer->sender;
}

/* Bind the writer for a PUT that is built in place. False if the PUT cannot go at once. */
static __rte_noinline bool
bind_for_put(struct o2_queue *queue, o2_nid_t nid, o2_nid_t via, uint32_t length)
{
	struct conn *conn = clear_conn_to(queue, nid, via != 0 ? via : nid);

	if (conn == NULL)
		return false;
	if (queue->writer.conn == NULL && via == 0)
		writer_bind_own(&queue->writer, conn->peer);
	else
		writer_bind_requests(queue, conn, nid, via);
	return length < queue->writer.length_limit;
}

/* A PUT for one of LNet's own services needs a look at its payload, so it cannot be reserved. */
static __rte_always_inline bool
is_ordinary_portal(uint8_t portal)
{
	return portal < O2_PORTALS && (LNET_SERVICE_PORTALS >> portal & 1) == 0;
}

static __rte_always_inline bool
ready_for_put(struct o2_queue *queue, o2_nid_t nid, o2_nid_t via, uint32_t length, uint8_t portal)
{
	if (unlikely(!is_ordinary_portal(portal)))
		return false;
	return likely(writer_takes(&queue->writer, nid, via, length)) ||
	       bind_for_put(queue, nid, via, length);
}

void *
o2_tx_reserve(struct o2_queue *queue, struct o2_tx *tx)
{
	OWNED_BY_CALLER(queue);
	struct tx *own = tx_of(tx);

	if (unlikely(!tx_is_owned(queue, own))) {
		queue_report_misuse(queue, __func__, TX_NOT_OWNED);
		return NULL;
	}
	if (unlikely(tx->op != O2_PUT || (tx->flags & ~O2_TX_ACK) != 0) ||
	    !ready_for_put(queue, tx->nid, tx->via, tx->length, tx->portal))
		return NULL;
	own->submitter = queue;
	own->deadline = 0;
	if (unlikely(tx->timeout_ms != 0))
		deadline_start(queue, own, &(uint64_t){0});
	if (tx->flags != 0)
		return writer_add_request_of_kind(queue, &queue->writer, own, PACK_PUT_ACKED,
		                                  tx->length, false);
	return writer_add_request_of_kind(queue, &queue->writer, own, PACK_PUT, tx->length, false);
}

static __rte_always_inline void *
write_put(struct o2_queue *queue, const struct o2_put *put)
{
	const struct lnet_fields fields = {
		.type = LNET_PUT,
		.length = put->length,
		.handle = LNET_NO_HANDLE,
		.match_bits = put->match_bits,
		.hdr_data = put->hdr_data,
		.portal = put->portal,
		.offset = put->offset,
	};
	bool packed = queue->writer.pack_type != 0;
	uint8_t *room = writer_make_room(queue, &queue->writer, PACK_PUT, fields.length, false);

	if (unlikely(room == NULL))
		return NULL;
	queue->writer.requests++;
	return writer_encode(&queue->writer, packed, room, PACK_PUT, &fields);
}

static __rte_noinline void *
bind_and_write_put(struct o2_queue *queue, const struct o2_put *put)
{
	return ready_for_put(queue, put->nid, put->via, put->length, put->portal)
	               ? write_put(queue, put)
	               : NULL;
}

void *
o2_put_reserve(struct o2_queue *queue, const struct o2_put *put)
{
	OWNED_BY_CALLER(queue);
	struct writer *writer = &queue->writer;
	uint64_t length = put->length, lengths;
	uint8_t *record = writer->at;
	uintptr_t next =
		(uintptr_t)record + ((sizeof(struct pack_record) + length + 7) & ~UINT64_C(7));

	/* Most PUTs join the open pack, which takes no call and so no stack frame. */
	if (unlikely(!pair_is_zero(*(const word_pair *)&put->nid ^
	                           *(const word_pair *)&writer->nid)) ||
	    unlikely(length >= writer->length_limit) || unlikely(next > (uintptr_t)writer->limit) ||
	    unlikely(!is_ordinary_portal(put->portal)))
		return bind_and_write_put(queue, put);
	memcpy(&lengths, &put->length, sizeof(lengths));
	lengths |= (uint32_t)put->portal << 16;
	writer->at = (uint8_t *)next;
	writer->requests++;
	writer->payload_bytes += length;
	memset((uint8_t *)next - 8, 0, 8);
	memcpy(record, &put->match_bits, 2 * sizeof(uint64_t));
	memcpy(record + offsetof(struct pack_record, length), &lengths, sizeof(lengths));
	return record + sizeof(struct pack_record);
}
