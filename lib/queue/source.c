/* SPDX-License-Identifier: BSD-3-Clause */
/* The half of a rendezvous that has the data: PUT_REQ, the RDMA WRITEs, and the closing DONE. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

/* The MR from which the device can write the payload, or NULL if that must be bounced. */
static const struct fab_mr *
mr_in_place(const struct o2_queue *queue, const struct tx *tx)
{
	const struct o2_mem *mem = tx->pub.mem;
	const struct fab_mr *mr = mem != NULL ? mem->mrs[queue->setup.position] : NULL;

	return mr != NULL && !mr->sink_only ? mr : NULL;
}

int
source_check(const struct o2_queue *queue, const struct tx *tx)
{
	if (mr_in_place(queue, tx) != NULL)
		return 0;
	if (!payload_can_copy(&tx->pub))
		return -EOPNOTSUPP;
	return queue->bounce[BOUNCE_SOURCE].mr != NULL ? 0 : -ENOBUFS;
}

bool
source_announce(struct conn *conn, struct tx *tx, const struct lnet_fields *fields)
{
	struct o2_queue *queue = conn->queue;
	struct lnet_header lnet;

	writer_finish(queue);

	struct o2ib_put_req *message = queue->burst.send_begin(conn->qp, sizeof(*message));

	if (message == NULL)
		return false;
	lnet_encode(&lnet, fields);
	conn->credits--;
	conn->reserved--;
	conn_post(queue, conn, message,
	          o2ib_encode_put_req(message, &conn->outgoing.header.ends, &lnet,
	                              tx_cookie(queue, tx)));
	tx->rendezvous.conn = conn;
	tx_await(conn, tx, TX_AWAIT_SINK);
	return true;
}

void
rendezvous_refuse(struct rx_buffer *buffer, int status)
{
	struct conn *conn = buffer->conn;

	if (!conn_can_post(conn)) {
		rx_buffer_free(conn->queue, buffer);
		return;
	}
	buffer->status = status;
	STAILQ_INSERT_TAIL(&conn->refusals, buffer, entry);
	conn_add_transfer_work(conn);
}

bool
source_abandon(struct conn *conn, struct tx *tx)
{
	struct rendezvous *rendezvous = &tx->rendezvous;

	if (tx->state == TX_AWAIT_SINK) {
		/* The peer's answer will name a cookie that matches nothing: see take_abandoned().
		 */
		tx_stop_awaiting(tx);
		conn->abandoned++;
	} else if (rendezvous->offer != NULL && rendezvous->written == 0) {
		STAILQ_REMOVE(&conn->sources, tx, tx, entry);
		conn->transfer_work--;
		rendezvous_refuse(rendezvous->offer, -ETIMEDOUT);
		rendezvous->offer = NULL;
	} else {
		return false;
	}
	tx_complete(conn->queue, tx, -ETIMEDOUT);
	return true;
}

/* Whether an answer that names no descriptor can be for a PUT_REQ that timed out. */
static bool
take_abandoned(struct conn *conn)
{
	if (conn->abandoned == 0)
		return false;
	conn->abandoned--;
	return true;
}

/* Write pub.actual bytes to the sink, which the message in buffer describes; none if pub.status is
 * set. */
static void
start_writing(struct rx_buffer *buffer, struct tx *tx, const struct o2ib_rdma *sink,
              enum o2ib_type done_type, uint64_t peer_cookie)
{
	struct conn *conn = buffer->conn;

	if (sink->count > conn->terms.max_frags)
		tx->pub.status = -EMSGSIZE;
	if (tx->pub.status != 0)
		tx->pub.actual = 0;
	tx_enter(tx, TX_WRITING);
	tx->rendezvous.conn = conn;
	tx->rendezvous.offer = buffer;
	tx->rendezvous.remote = sink;
	tx->rendezvous.done_type = done_type;
	tx->rendezvous.peer_cookie = peer_cookie;
	STAILQ_INSERT_TAIL(&conn->sources, tx, entry);
	conn_add_transfer_work(conn);
}

const char *
source_on_put_ack(struct conn *conn, struct rx_buffer *buffer)
{
	const struct o2ib_put_ack *ack = buffer->data;
	struct tx *tx = tx_take_awaiting(conn, ack->source_cookie, TX_AWAIT_SINK);
	uint64_t wanted = o2ib_rdma_length(&ack->sink);

	if (tx == NULL && !take_abandoned(conn))
		return "PUT_ACK for no PUT_REQ";
	buffer->refund = REFUND_RESERVED;
	if (tx == NULL) {
		rendezvous_refuse(buffer, -ETIMEDOUT);
		return NULL;
	}
	if (wanted > tx->pub.actual)
		tx->pub.status = -EPROTO;
	tx->pub.actual = wanted;
	start_writing(buffer, tx, &ack->sink, O2IB_PUT_DONE, ack->sink_cookie);
	return NULL;
}

const char *
source_on_put_nak(struct conn *conn, struct rx_buffer *buffer)
{
	const struct o2ib_done *nak = buffer->data;
	struct tx *tx = tx_take_awaiting(conn, nak->cookie, TX_AWAIT_SINK);

	if (tx == NULL && !take_abandoned(conn))
		return "PUT_NAK for no PUT_REQ";
	if (tx != NULL) {
		tx->pub.actual = 0;
		if (nak->status < 0)
			tx->pub.status = -EREMOTEIO;
		/* If an ACK is due, that tells a PUT which was dropped from one cut to nothing. */
		else if (nak->status != NAK_TAKEN_EMPTY && !tx->rendezvous.wants_ack)
			tx->pub.status = -ENODATA;
		tx_written(conn, tx);
	}
	buffer->refund = REFUND_RESERVED;
	rx_buffer_free(conn->queue, buffer);
	return NULL;
}

void
source_serve_get(struct rx_buffer *buffer, struct tx *tx, uint32_t length)
{
	struct conn *conn = buffer->conn;
	const struct o2ib_get_req *get = buffer->data;
	int status = conn_can_post(conn) ? source_check(conn->queue, tx) : conn->status;

	if (status != 0) {
		rendezvous_refuse(buffer, status);
		tx_complete(conn->queue, tx, status);
		return;
	}
	/* Never report more than the sink holds, whatever its LNet header asked for. */
	tx->pub.actual = RTE_MIN((uint64_t)length, o2ib_rdma_length(&get->sink));
	peer_count_sent(conn->queue, conn->peer, 0, tx->pub.actual, 0);
	start_writing(buffer, tx, &get->sink, O2IB_GET_DONE, get->cookie);
}

static struct iovec
local_frag(const struct tx *tx)
{
	if (tx->rendezvous.bounce != NULL)
		return (struct iovec){tx->rendezvous.bounce, tx->pub.actual};
	return payload_frag(&tx->pub, tx->rendezvous.local_at.index);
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
	struct rendezvous *rendezvous = &tx->rendezvous;

	while (rendezvous->written < tx->pub.actual) {
		const struct fab_mr *mr = rendezvous->bounce != NULL
		                                  ? queue->bounce[BOUNCE_SOURCE].mr
		                                  : mr_in_place(queue, tx);
		struct o2ib_frag remote =
			o2ib_frags(rendezvous->remote)[rendezvous->remote_at.index];
		struct iovec local = local_frag(tx);
		uint32_t length = RTE_MIN(tx->pub.actual - rendezvous->written,
		                          remote.length - rendezvous->remote_at.offset);

		length = RTE_MIN(length, (uint32_t)local.iov_len - rendezvous->local_at.offset);
		if (length != 0) {
			if (queue->burst.write(conn->qp, mr,
			                       (uint8_t *)local.iov_base +
			                               rendezvous->local_at.offset,
			                       length, remote.addr + rendezvous->remote_at.offset,
			                       rendezvous->remote->rkey) != 0)
				return false;
			conn->posted++;
			COUNT(queue, rdma_writes);
		}
		rendezvous->written += length;
		advance(&rendezvous->local_at, length, local.iov_len);
		advance(&rendezvous->remote_at, length, remote.length);
	}
	return true;
}

static bool
post_done(struct conn *conn, enum o2ib_type type, uint64_t cookie, int32_t status)
{
	struct o2ib_done *done = conn->queue->burst.send_begin(conn->qp, sizeof(*done));

	if (done != NULL)
		conn_post(
			conn->queue, conn, done,
			o2ib_encode_done(done, &conn->outgoing.header.ends, type, cookie, status));
	return done != NULL;
}

static bool
write_source(struct conn *conn, struct tx *tx)
{
	struct rendezvous *rendezvous = &tx->rendezvous;

	if (mr_in_place(conn->queue, tx) == NULL && rendezvous->bounce == NULL &&
	    tx->pub.actual != 0) {
		if (!tx_take_bounce(conn, tx))
			return false;
		payload_gather(&tx->pub, rendezvous->bounce, tx->pub.actual);
	}
	if (!post_writes(conn, tx))
		return false;
	if (rendezvous->offer != NULL) {
		rx_buffer_free(conn->queue, rendezvous->offer);
		rendezvous->offer = NULL;
	}
	return post_done(conn, rendezvous->done_type, rendezvous->peer_cookie,
	                 tx->pub.status != 0 ? tx->pub.status : (int32_t)tx->pub.actual);
}

static bool
post_refusal(struct conn *conn, const struct rx_buffer *buffer)
{
	const struct o2ib_put_req *put = buffer->data;
	const struct o2ib_put_ack *ack = buffer->data;
	const struct o2ib_get_req *get = buffer->data;

	if (put->header.type == O2IB_PUT_REQ)
		return post_done(conn, O2IB_PUT_NAK, put->cookie, buffer->status);
	if (put->header.type == O2IB_PUT_ACK)
		return post_done(conn, O2IB_PUT_DONE, ack->sink_cookie, buffer->status);
	return post_done(conn, O2IB_GET_DONE, get->cookie,
	                 buffer->status != 0 ? buffer->status : -ENODATA);
}

bool
sources_send(struct conn *conn)
{
	struct rx_buffer *buffer;
	struct tx *tx;

	while ((buffer = STAILQ_FIRST(&conn->refusals)) != NULL && post_refusal(conn, buffer)) {
		STAILQ_REMOVE_HEAD(&conn->refusals, entry);
		conn->transfer_work--;
		rx_buffer_free(conn->queue, buffer);
	}
	while ((tx = STAILQ_FIRST(&conn->sources)) != NULL && write_source(conn, tx)) {
		STAILQ_REMOVE_HEAD(&conn->sources, entry);
		conn->transfer_work--;
		tx_in_flight(conn, tx, TX_WRITTEN);
	}
	return buffer == NULL && tx == NULL;
}
