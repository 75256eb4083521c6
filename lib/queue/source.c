/* SPDX-License-Identifier: BSD-3-Clause */
/* The half of a rendezvous that has the data: PUT_REQ, the RDMA WRITEs, and the closing DONE. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

static bool
writes_in_place(const struct tx *tx)
{
	return tx->pub.mem != NULL && !tx->pub.mem->mr->sink_only;
}

bool
source_is_possible(const struct o2_queue *queue, const struct tx *tx)
{
	return writes_in_place(tx) || queue->bounce[false].mr != NULL;
}

void
source_announce(struct conn *conn, struct tx *tx, void *message, const struct lnet_fields *fields)
{
	struct lnet_header lnet;

	lnet_encode(&lnet, fields);
	conn->credits--;
	conn->reserved--;
	conn_post(conn, message,
	          o2ib_encode_put_req(message, &conn->outgoing, &lnet, tx_cookie(conn->queue, tx)));
	tx_await(conn, tx, TX_AWAIT_SINK);
}

/* Write pub.actual bytes to the sink, which the slot describes, unless pub.status is set. */
static void
start_writing(struct slot *slot, struct tx *tx, const struct o2ib_rdma *sink,
              enum o2ib_type done_type, uint64_t peer_cookie)
{
	struct conn *conn = slot->conn;

	if (sink->count > conn->terms.max_frags)
		tx->pub.status = -EMSGSIZE;
	if (tx->pub.status != 0)
		tx->pub.actual = 0;
	tx->step = TX_WRITING;
	tx->exchange.conn = conn;
	tx->exchange.slot = slot;
	tx->exchange.remote = sink;
	tx->exchange.done_type = done_type;
	tx->exchange.peer_cookie = peer_cookie;
	STAILQ_INSERT_TAIL(&conn->sources, tx, entry);
	conn_add_transfer_work(conn);
}

const char *
source_on_put_ack(struct conn *conn, struct slot *slot)
{
	const struct o2ib_put_ack *ack = slot->buffer;
	struct tx *tx = tx_take_awaiting(conn, ack->source_cookie, TX_AWAIT_SINK);
	uint64_t wanted = o2ib_rdma_length(&ack->sink);

	if (tx == NULL)
		return "PUT_ACK for no PUT_REQ";
	if (wanted > tx->pub.actual)
		tx->pub.status = -EPROTO;
	tx->pub.actual = wanted;
	slot->refund = REFUND_RESERVED;
	start_writing(slot, tx, &ack->sink, O2IB_PUT_DONE, ack->sink_cookie);
	return NULL;
}

const char *
source_on_put_nak(struct conn *conn, struct slot *slot)
{
	const struct o2ib_done *nak = slot->buffer;
	struct tx *tx = tx_take_awaiting(conn, nak->cookie, TX_AWAIT_SINK);

	if (tx == NULL)
		return "PUT_NAK for no PUT_REQ";
	tx->pub.actual = 0;
	if (nak->status < 0)
		tx->pub.status = -EREMOTEIO;
	tx_sent(conn, tx);
	slot->refund = REFUND_RESERVED;
	slot_free(conn->queue, slot);
	return NULL;
}

void
source_serve_get(struct slot *slot, struct tx *tx, uint32_t length)
{
	struct conn *conn = slot->conn;
	const struct o2ib_get_req *get = slot->buffer;

	if (!conn_can_post(conn)) {
		slot_free(conn->queue, slot);
		tx_complete(conn->queue, tx, conn->status);
		return;
	}
	/* Never report more than the sink holds, whatever its LNet header asked for. */
	tx->pub.actual = RTE_MIN((uint64_t)length, o2ib_rdma_length(&get->sink));
	start_writing(slot, tx, &get->sink, O2IB_GET_DONE, get->cookie);
}

static struct iovec
local_frag(const struct tx *tx)
{
	if (tx->exchange.bounce != NULL)
		return (struct iovec){tx->exchange.bounce, tx->pub.actual};
	return payload_frag(&tx->pub, tx->exchange.local_at.index);
}

static void
advance(struct frag_cursor *at, uint32_t bytes, size_t frag_length)
{
	at->offset += bytes;
	if (at->offset == frag_length)
		*at = (struct frag_cursor){at->index + 1, 0};
}

/* One WRITE for each stretch that is contiguous at both ends. False if the driver has no room. */
static bool
post_writes(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct tx_exchange *exchange = &tx->exchange;

	while (exchange->written < tx->pub.actual) {
		const struct fab_mr *mr =
			exchange->bounce != NULL ? queue->bounce[false].mr : tx->pub.mem->mr;
		struct o2ib_frag remote = o2ib_frags(exchange->remote)[exchange->remote_at.index];
		struct iovec local = local_frag(tx);
		uint32_t length = RTE_MIN(tx->pub.actual - exchange->written,
		                          remote.length - exchange->remote_at.offset);

		length = RTE_MIN(length, (uint32_t)local.iov_len - exchange->local_at.offset);
		if (length != 0) {
			if (queue->burst.write(conn->qp, mr,
			                       (uint8_t *)local.iov_base +
			                               exchange->local_at.offset,
			                       length, remote.addr + exchange->remote_at.offset,
			                       exchange->remote->rkey) != 0)
				return false;
			conn->posted++;
			COUNT(queue, rdma_writes);
		}
		exchange->written += length;
		advance(&exchange->local_at, length, local.iov_len);
		advance(&exchange->remote_at, length, remote.length);
	}
	return true;
}

static bool
post_done(struct conn *conn, enum o2ib_type type, uint64_t cookie, int32_t status)
{
	struct o2ib_done *done = conn->queue->burst.send_begin(conn->qp, sizeof(*done));

	if (done != NULL)
		conn_post(conn, done,
		          o2ib_encode_done(done, &conn->outgoing, type, cookie, status));
	return done != NULL;
}

static bool
write_source(struct conn *conn, struct tx *tx)
{
	struct tx_exchange *exchange = &tx->exchange;

	if (!writes_in_place(tx) && exchange->bounce == NULL && tx->pub.actual != 0) {
		if (!tx_take_bounce(conn, tx))
			return false;
		payload_gather(&tx->pub, exchange->bounce, tx->pub.actual);
	}
	if (!post_writes(conn, tx))
		return false;
	if (exchange->slot != NULL) {
		slot_free(conn->queue, exchange->slot);
		exchange->slot = NULL;
	}
	return post_done(conn, exchange->done_type, exchange->peer_cookie,
	                 tx->pub.status != 0 ? tx->pub.status : (int32_t)tx->pub.actual);
}

static bool
post_refusal(struct conn *conn, const struct slot *slot)
{
	const struct o2ib_put_req *put = slot->buffer;
	const struct o2ib_get_req *get = slot->buffer;
	int32_t failure = -(int32_t)put->header.checksum; /* from slot_fail() */

	if (put->header.type == O2IB_PUT_REQ)
		return post_done(conn, O2IB_PUT_NAK, put->cookie, failure);
	return post_done(conn, O2IB_GET_DONE, get->cookie, failure != 0 ? failure : -ENODATA);
}

bool
sources_push(struct conn *conn)
{
	struct slot *slot;
	struct tx *tx;

	while ((slot = STAILQ_FIRST(&conn->refusals)) != NULL && post_refusal(conn, slot)) {
		STAILQ_REMOVE_HEAD(&conn->refusals, entry);
		conn->transfer_work--;
		slot_free(conn->queue, slot);
	}
	while ((tx = STAILQ_FIRST(&conn->sources)) != NULL && write_source(conn, tx)) {
		STAILQ_REMOVE_HEAD(&conn->sources, entry);
		conn->transfer_work--;
		tx_in_flight(conn, tx, TX_SENT);
	}
	return slot == NULL && tx == NULL;
}
