/* SPDX-License-Identifier: BSD-3-Clause */
/* Matching received ACKs and REPLYs to the descriptors that wait for them. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

/* What matching needs of a response. */
struct answer {
	struct lnet_handle handle;
	o2_nid_t src_nid;
	bool is_reply;
	uint32_t length; /* a REPLY's payload; the bytes that an ACK says were accepted */
	const void *payload;
};

/* The other queue whose handles have this instance, or NULL if the response is stale. */
static __rte_noinline struct o2_queue *
queue_of_instance(struct o2_queue *queue, uint64_t instance)
{
	const struct queue_group *group = queue->setup.group;
	uint64_t number = instance - group->first_instance;
	struct o2_queue *owner = NULL;

	if (number < (uint64_t)PORT_GROUP_MAX * group->queues_per_port && !queue->stopping)
		owner = atomic_load_explicit(&group->queues[number], memory_order_acquire);
	if (owner == NULL)
		COUNT(queue, rx_stale_responses);
	return owner;
}

/* A router may redirect a request to another NID of its destination, which then answers. */
static inline bool
may_answer(const struct o2_queue *queue, const struct o2_tx *tx, o2_nid_t nid)
{
	return likely(nid == tx->nid) || tx->via != 0 || queue->hooks.any_responder;
}

/* Every way to end a wait but the two usual ones. */
static __rte_noinline void
match_unusual(struct o2_queue *queue, struct tx *tx, bool is_reply, uint32_t length)
{
	bool unmatched = !is_reply && length == ACK_UNMATCHED;

	if (is_reply && tx->state == TX_AWAIT_REPLY) {
		tx_stop_awaiting(tx);
		tx_complete(queue, tx, -EOPNOTSUPP);
	} else if (unmatched && (tx->state == TX_AWAIT_REPLY || tx->state == TX_AWAIT_ACK)) {
		tx_stop_awaiting(tx);
		tx_complete(queue, tx, -ENODATA);
	} else if (!is_reply && tx->rendezvous.wants_ack) {
		/* It overtook the completion of the source's own writes. */
		tx->rendezvous.acked = true;
		tx->rendezvous.acked_length = length;
	} else {
		COUNT(queue, rx_stale_responses);
	}
}

/* Complete the descriptor that an inline response names, if it is this queue's and still waits. */
static __rte_always_inline void
match(struct o2_queue *queue, const struct answer *answer)
{
	struct awaited *awaited = cookie_find(queue, answer->handle.object);

	if (unlikely(awaited == NULL || !may_answer(queue, &awaited->tx->pub, answer->src_nid))) {
		COUNT(queue, rx_stale_responses);
		return;
	}

	struct tx *tx = awaited->tx;
	uint32_t actual = RTE_MIN(answer->length, tx->pub.length);

	if (answer->is_reply
	            ? unlikely(tx->state != TX_AWAIT_REPLY ||
	                       (!payload_can_copy(&tx->pub) && actual != 0))
	            : unlikely(tx->state != TX_AWAIT_ACK || answer->length == ACK_UNMATCHED)) {
		match_unusual(queue, tx, answer->is_reply, answer->length);
		return;
	}
	awaited->cookie = 0;
	tx_stop_awaiting(tx);
	tx_succeed(tx, actual);
	if (answer->is_reply)
		payload_receive(&tx->pub, answer->payload, actual);
	tx_return(queue, tx);
}

static struct o2_queue *
match_pack(struct o2_queue *queue, struct rx_buffer *buffer)
{
	const struct pack_header *header = buffer->data;
	const struct pack_record *record = buffer->unsettled, *end = pack_end(header);
	struct answer answer = {
		.src_nid = pack_is_routed(header->type) ? le64toh(pack_ends(header)->src_nid)
	                                                : buffer->conn->peer->nid,
	};
	struct o2_queue *owner = NULL;
	uint32_t bytes = 0;

	while (record != end && likely(pack_check_record(record, end, true) == NULL)) {
		const struct pack_record *next = pack_next(record);

		answer.handle = *pack_handle(record);
		if (unlikely(answer.handle.instance != queue->instance)) {
			owner = queue_of_instance(queue, answer.handle.instance);
			if (owner != NULL)
				break;
		} else if (record->kind == PACK_REPLY) {
			answer.is_reply = true;
			answer.length = le16toh(record->length);
			answer.payload = pack_handle(record) + 1;
			bytes += answer.length;
			match(queue, &answer);
		} else {
			answer.is_reply = false;
			answer.length = le64toh(record->hdr_data);
			match(queue, &answer);
		}
		record = next;
	}
	buffer->unsettled = record;
	buffer->reply_bytes += bytes;
	return owner;
}

/*
 * The data of a bulk REPLY must land through the connection that brought its PUT_REQ. So the GET is
 * taken off its own connection, and responses_finish() gives it to that one.
 */
static struct tx *
take_requester(struct o2_queue *queue, const struct rx_buffer *buffer, const struct answer *answer)
{
	struct awaited *awaited = cookie_find(queue, answer->handle.object);
	bool leaves = buffer->conn->queue != queue;

	if (awaited == NULL || awaited->tx->state != TX_AWAIT_REPLY ||
	    !may_answer(queue, &awaited->tx->pub, answer->src_nid) || (leaves && queue->stopping)) {
		COUNT(queue, rx_stale_responses);
		return NULL;
	}
	awaited->cookie = 0;
	tx_stop_awaiting(awaited->tx);
	queue->away += leaves && awaited->tx->submitter == queue;
	return awaited->tx;
}

static struct o2_queue *
match_one(struct o2_queue *queue, struct rx_buffer *buffer)
{
	const struct o2ib_immediate *message = buffer->data;
	const struct lnet_header *lnet = &message->lnet;
	bool is_reply = lnet->type == htole32(LNET_REPLY);
	struct answer answer = {
		.handle = lnet->handle,
		.src_nid = le64toh(lnet->src_nid),
		.is_reply = is_reply,
		.length = le32toh(is_reply ? lnet->payload_length : lnet->ack.accepted),
		.payload = message->payload,
	};

	buffer->requester = NULL;
	buffer->reply_bytes = 0;
	if (unlikely(answer.handle.instance != queue->instance)) {
		struct o2_queue *owner = queue_of_instance(queue, answer.handle.instance);

		if (owner != NULL)
			return owner;
	} else if (likely(buffer->form == RX_IMMEDIATE)) {
		buffer->reply_bytes = is_reply ? answer.length : 0;
		match(queue, &answer);
	} else {
		buffer->requester = take_requester(queue, buffer, &answer);
	}
	buffer->unsettled = NULL;
	return NULL;
}

struct o2_queue *
responses_match(struct o2_queue *queue, struct rx_buffer *buffer)
{
	if (buffer->form == RX_PACK)
		return match_pack(queue, buffer);
	return buffer->unsettled != NULL ? match_one(queue, buffer) : NULL;
}

static void
accept_bulk_reply(struct o2_queue *queue, struct rx_buffer *buffer, bool relayed)
{
	const struct o2ib_put_req *put_req = buffer->data;
	struct tx *tx = buffer->requester;

	if (tx == NULL) {
		rendezvous_refuse(buffer, 0);
		return;
	}
	queue->away -= relayed && tx->submitter == queue;
	if (tx->pub.timeout_ms != 0)
		deadline_start(queue, tx, &queue->now);
	tx->pub.status = 0;
	sink_accept_put(buffer, tx, RTE_MIN(le32toh(put_req->lnet.payload_length), tx->pub.length));
}

void
responses_finish(struct o2_queue *queue, struct rx_buffer *buffer)
{
	const struct o2ib_put_req *put_req = buffer->data;
	struct conn *conn = buffer->conn;

	if (unlikely(buffer->form == RX_OTHER)) {
		accept_bulk_reply(queue, buffer, put_req->lnet.handle.instance != queue->instance);
		return;
	}
	if (buffer->form == RX_PACK && unlikely(buffer->unsettled != pack_end(buffer->data)))
		conn_violated(conn,
		              pack_check_record(buffer->unsettled, pack_end(buffer->data), true));
	peer_count_received(queue, conn->peer, buffer->reply_bytes);
	rx_buffer_free(queue, buffer);
}
