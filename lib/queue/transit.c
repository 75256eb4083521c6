/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking the messages for other nodes, and copying them from one connection to another. */
#include "transit.h"

#include "writer.h"

/* The feature LARGE_ADDR of ping data, in either byte order, and where the features lie. */
#define LARGE_ADDR_EITHER_WAY 0x20000020U
#define PING_FEATURES_OFFSET 4

/* Kernels push lists that are too long or too new for lnet_harms_kernel() to vouch for. */
static bool
is_opaque_push(const struct lnet_fields *fields, const uint8_t *payload)
{
	uint32_t features = 0;

	if (fields->type != LNET_PUT || !is_ping_or_push(fields->portal, fields->match_bits) ||
	    fields->offset != 0)
		return false;
	if (payload == NULL)
		return true;
	if (fields->length >= PING_FEATURES_OFFSET + sizeof(features))
		memcpy(&features, payload + PING_FEATURES_OFFSET, sizeof(features));
	return (features & LARGE_ADDR_EITHER_WAY) != 0;
}

/* The flags that one message earns. */
static __rte_noinline uint16_t
screen(const struct rx_buffer *buffer, const struct pack_record *record)
{
	struct lnet_fields fields;
	const void *payload = message_decode(buffer, record, &fields);

	if (buffer->form == RX_OTHER)
		payload = NULL;
	/* This ACK may answer a GET, on which a kernel asserts. */
	if (fields.type == LNET_ACK && fields.length == ACK_UNMATCHED)
		return TRANSIT_HARMFUL;
	if (is_opaque_push(&fields, payload))
		fields.type = LNET_REPLY; /* so that only its ends are judged */
	if (lnet_harms_kernel(&fields, payload))
		return TRANSIT_HARMFUL;
	return fields.type == LNET_GET && fields.portal == O2_PING_PORTAL ? TRANSIT_PING : 0;
}

/* Whether a message needs screen() for more than its ends. accepted matters only in an ACK. */
static __rte_always_inline bool
is_suspect(bool response, uint32_t portal, uint32_t accepted)
{
	return response ? accepted == ACK_UNMATCHED
	                : (LNET_SERVICE_PORTALS >> portal % O2_PORTALS & 1) != 0;
}

static __rte_always_inline void
describe_ends(const struct rx_buffer *buffer, const struct lnet_ends *ends, struct o2_rx *rx,
              uint16_t flags)
{
	const o2_nid_t hop = buffer->conn->peer->nid, source = le64toh(ends->src_nid);
	const o2_nid_t destination = le64toh(ends->dst_nid);

	if (unlikely(o2_nid_net(destination) == o2_nid_net(hop)))
		flags |= TRANSIT_SAME_NET;
	rx->nid = source;
	rx->via = source != hop ? hop : 0;
	rx->match_bits = destination;
	rx->portal = 0;
	rx->op = OP_TRANSIT;
	rx->flags = flags;
}

/* The ends are the same as a rule, and then only a message's own fields can make it harmful. */
static __rte_always_inline uint16_t
screen_ends(struct o2_queue *queue, const struct rx_buffer *buffer, const struct lnet_ends *ends)
{
	if (likely(ends->src_nid == queue->screened.src_nid &&
	           ends->dst_nid == queue->screened.dst_nid))
		return 0;

	uint16_t flags = screen(buffer, buffer->unsettled);

	if ((flags & TRANSIT_HARMFUL) == 0)
		queue->screened = *ends;
	return flags;
}

/* A bad record is never passed on, since it would close the next hop's connection. */
static bool
describe_pack(struct o2_queue *queue, struct rx_buffer *buffer, struct o2_rx *rx)
{
	const struct pack_record *const first = buffer->unsettled, *end = pack_end(buffer->data);
	const bool responses = pack_holds_responses(rx_buffer_type(buffer));
	uint16_t flags = responses ? TRANSIT_RESPONSES : 0;
	uint32_t count = 0, bytes = 0;

	for (const struct pack_record *record = first; record != end; record = pack_next(record)) {
		const char *fault = pack_check_record(record, end, responses);

		if (unlikely(fault != NULL)) {
			conn_violated(buffer->conn, fault);
			pack_cut_short(queue, buffer, first);
			return false;
		}
		if (unlikely(is_suspect(responses, record->portal, le64toh(record->hdr_data))))
			flags |= screen(buffer, record);
		bytes += le16toh(record->length);
		count++;
	}
	flags |= screen_ends(queue, buffer, pack_ends(buffer->data));
	describe_ends(buffer, pack_ends(buffer->data), rx, flags);
	rx->data = first;
	rx->length = bytes;
	rx->offset = count;
	*rx_place_in(rx) = (struct rx_place){buffer->ticket, first, end};
	return true;
}

bool
transit_describe(struct o2_queue *queue, struct rx_buffer *buffer, struct o2_rx *rx)
{
	if (buffer->form == RX_PACK)
		return describe_pack(queue, buffer, rx);

	const struct o2ib_immediate *message = buffer->data;
	const struct lnet_header *lnet = &message->lnet;
	const uint32_t type = le32toh(lnet->type);
	const bool response = type == LNET_ACK || type == LNET_REPLY;
	uint16_t flags = response ? TRANSIT_RESPONSES : 0;

	if (unlikely(is_suspect(response,
	                        le32toh(type == LNET_PUT ? lnet->put.portal : lnet->get.portal),
	                        le32toh(lnet->ack.accepted))))
		flags |= screen(buffer, NULL);
	else
		flags |= screen_ends(queue, buffer, (const struct lnet_ends *)lnet);
	describe_ends(buffer, (const struct lnet_ends *)lnet, rx, flags);
	rx->data = buffer->form == RX_IMMEDIATE ? message->payload : NULL;
	rx->length = le32toh(lnet->payload_length);
	rx->offset = 1;
	*rx_place_in(rx) = (struct rx_place){.ticket = buffer->ticket};
	return true;
}

/* Settle the first message, whose payload has that length. */
static void
settle_first(struct o2_queue *queue, struct rx_buffer *buffer, struct o2_rx *rx, uint32_t length)
{
	struct rx_place *place = rx_place_in(rx);

	rx->length -= length;
	if (--rx->offset == 0)
		rx_buffer_free(queue, buffer);
	else
		buffer->unsettled = place->record = pack_next(place->record);
}

/* The connection on which the messages could go at once, overtaking none of their kind. */
static __rte_always_inline enum transit_result
find_conn(struct o2_queue *queue, o2_nid_t hop, bool responses, struct conn **conn)
{
	struct peer *peer = *recent_peer(queue, hop);

	if (unlikely(peer->nid != hop) && (peer = peer_find(queue, hop)) == NULL)
		return TRANSIT_NO_WAY;
	*conn = peer->sender;
	if (unlikely(*conn == NULL || ni_stopping(queue->ni)))
		return TRANSIT_NO_WAY;
	/* Responses need not wait for requests, which may themselves wait for those responses. */
	if (unlikely(!STAILQ_EMPTY(&peer->waiting)) &&
	    (!responses || tx_is_transit_response(STAILQ_FIRST(&peer->waiting))))
		return TRANSIT_BUSY;
	return TRANSIT_SENT;
}

/* An IMMEDIATE goes on as it came, under the outgoing connection's o2ib header. */
static __rte_always_inline void
fill_immediate(const struct conn *conn, struct o2ib_immediate *copy,
               const struct o2ib_immediate *message, uint32_t length)
{
	copy->header = conn->outgoing.header;
	copy->header.length = sizeof(*copy) + length;
	copy->lnet = message->lnet;
	copy_to_message(conn, copy->payload, message->payload, length);
}

static __rte_always_inline bool
copy_immediate(struct o2_queue *to, struct conn *conn, const struct o2ib_immediate *message,
               uint32_t length, bool response)
{
	struct writer *writer = &to->writer;

	if (unlikely(writer->conn != conn || writer->pack_type != 0))
		writer_bind(to, conn, (const struct lnet_ends *)&message->lnet, response, true);

	struct o2ib_immediate *copy =
		(void *)writer_begin(to, writer, sizeof(*copy) + length, response);

	if (unlikely(copy == NULL))
		return false;
	writer->at = copy->payload + length;
	writer->requests += !response;
	writer->payload_bytes += length;
	fill_immediate(conn, copy, message, length);
	return true;
}

/* Append all the records that are left to a routed pack. False if they need more than one. */
static bool
copy_records(struct o2_queue *to, struct conn *conn, const struct rx_buffer *buffer,
             const struct o2_rx *rx)
{
	const bool responses = (rx->flags & TRANSIT_RESPONSES) != 0;
	const uint32_t size = RTE_PTR_DIFF(pack_end(buffer->data), buffer->unsettled);
	struct writer *writer = &to->writer;

	writer_bind(to, conn, pack_ends(buffer->data), responses, false);
	if (pack_header_size(writer->pack_type) + size > conn->terms.pack_max)
		return false;

	uint8_t *at = writer->at;

	if ((uintptr_t)at + size > (uintptr_t)writer->limit &&
	    (at = writer_begin_pack(to, writer, size, responses, false)) == NULL)
		return false;
	writer->at = at + size;
	writer->requests += responses ? 0 : transit_count(rx);
	writer->payload_bytes += rx->length;
	copy_to_message(conn, at, buffer->unsettled, size);
	return true;
}

/* Forward to a connection that takes packs, or from a pack to one that does not. */
static __rte_noinline enum transit_result
repack(struct o2_queue *from, struct rx_buffer *buffer, struct o2_rx *rx, struct conn *conn)
{
	struct o2_queue *to = conn->queue;

	if (buffer->form == RX_PACK && conn->terms.routed_packs && conn->terms.pack_max != 0 &&
	    copy_records(to, conn, buffer, rx)) {
		rx->length = rx->offset = 0;
		rx_buffer_free(from, buffer);
	}
	while (transit_count(rx) != 0) {
		struct lnet_fields fields;
		const void *payload = message_decode(buffer, rx_place_of(rx)->record, &fields);
		const uint32_t length = lnet_payload_length(&fields);

		if (!transit_bind(to, conn, &fields))
			return TRANSIT_NO_WAY;

		void *room = writer_add(to, &fields, false);

		if (room == NULL)
			return TRANSIT_BUSY;
		copy_to_message(conn, room, payload, length);
		settle_first(from, buffer, rx, length);
	}
	return TRANSIT_SENT;
}

enum transit_result
transit_forward(struct o2_queue *from, struct o2_rx *rx, struct o2_queue *to, o2_nid_t hop)
{
	OWNED_BY_CALLER(to);
	const bool response = (rx->flags & TRANSIT_RESPONSES) != 0;
	struct conn *conn;
	enum transit_result result = find_conn(to, hop, response, &conn);

	if (unlikely(result != TRANSIT_SENT))
		return result;

	struct rx_buffer *buffer = ticket_find(from, rx_place_of(rx)->ticket);

	if (buffer->form == RX_PACK || conn->terms.pack_max != 0 ||
	    unlikely(rx->length > O2_INLINE_MAX))
		return repack(from, buffer, rx, conn);
	if (unlikely(!copy_immediate(to, conn, buffer->data, rx->length, response)))
		return TRANSIT_BUSY;
	rx->length = rx->offset = 0;
	rx_buffer_free(from, buffer);
	return TRANSIT_SENT;
}

unsigned int
transit_forward_like(struct o2_queue *from, const struct o2_rx *sent, unsigned int count,
                     struct o2_queue *to, uint64_t *bytes)
{
	struct writer *writer = &to->writer;
	struct conn *conn = writer->conn;
	const word_pair source = *(const word_pair *)&sent->nid;
	const struct o2_rx *rx = sent + 1;
	uint64_t payloads = 0;

	/* The last credit, and checksums, are left to transit_forward(). */
	if (conn->terms.pack_max != 0 || conn->credits <= 1 || conn->inspected)
		return 0;
	writer_post(to, writer);
	for (const struct o2_rx *end = rx + RTE_MIN(count, conn->credits - 1); rx != end; rx++) {
		const uint32_t length = rx->length;

		if (!pair_is_zero(*(const word_pair *)&rx->nid ^ source) ||
		    transit_destination(rx) != transit_destination(sent) ||
		    rx->flags != sent->flags || unlikely(rx->data == NULL) ||
		    unlikely(rx_place_of(rx)->record != NULL))
			break;

		struct o2ib_immediate *copy =
			to->burst.send_begin(conn->qp, sizeof(*copy) + length);

		if (unlikely(copy == NULL))
			break;
		fill_immediate(conn, copy, RTE_PTR_SUB(rx->data, sizeof(*copy)), length);
		to->burst.send_end(conn->qp, sizeof(*copy) + length);
		rx_buffer_free(from, ticket_find(from, rx_place_of(rx)->ticket));
		payloads += length;
	}
	count = rx - (sent + 1);
	conn_count_posted(to, conn, count);
	writer->requests += (sent->flags & TRANSIT_RESPONSES) != 0 ? 0 : count;
	writer->payload_bytes += payloads;
	*bytes += payloads;
	return count;
}

void
transit_header(struct o2_queue *queue, const struct o2_rx *rx, struct lnet_fields *header)
{
	const struct rx_place *place = rx_place_of(rx);

	message_decode(ticket_find(queue, place->ticket), place->record, header);
}

void
transit_take(struct o2_queue *queue, struct o2_rx *rx, void *payload)
{
	struct rx_buffer *buffer = ticket_find(queue, rx_place_of(rx)->ticket);
	struct lnet_fields fields;
	const void *data = message_decode(buffer, rx_place_of(rx)->record, &fields);
	const uint32_t length = lnet_payload_length(&fields);

	if (length != 0)
		memcpy(payload, data, length);
	settle_first(queue, buffer, rx, length);
}

void
transit_prepare(struct o2_tx *tx, o2_nid_t hop, const struct lnet_fields *header)
{
	tx_of(tx)->transit = *header;
	tx->nid = header->dst_nid;
	tx->via = hop == header->dst_nid ? 0 : hop;
	tx->op = OP_TRANSIT;
	tx->length = lnet_payload_length(header);
}
