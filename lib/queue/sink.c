/* SPDX-License-Identifier: BSD-3-Clause */
/* The half of a rendezvous that takes the data: a key for the buffer, its offer, and its end. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

/* Shares of a queue's windows. GET_REQs wait on a remote application, so they get few. */
#define PEER_SHARE 2
#define GET_REQ_SHARE 4

/* A key never spans the gaps between fragments, and a long-lived one needs the owner's consent. */
static bool
lands_in_place(const struct o2_queue *queue, const struct tx *tx)
{
	const struct o2_mem *mem = tx->pub.mem;

	return mem != NULL && tx->pub.iovcnt <= 1 && (queue->ni->windows || mem->exposed);
}

/*
 * Any GET can go as an IMMEDIATE, and have its data come back by PUT_REQ. It must through a router,
 * and toward a kernel, which may lose data that ends short of the sink.
 */
bool
sink_suits_get_req(const struct conn *conn, const struct tx *tx)
{
	const struct o2_queue *queue = conn->queue;

	if (!conn->terms.o2pmd || tx->pub.nid != conn->peer->nid || tx->pub.length <= O2_INLINE_MAX)
		return false;
	if (queue->ni->windows && queue->get_reqs >= queue->ni->conf->windows / GET_REQ_SHARE)
		return false;
	return conn->reserved != 0 && lands_in_place(queue, tx);
}

static void
queue_offer(struct conn *conn, struct tx *tx, enum tx_step step)
{
	tx->step = step;
	tx->exchange.conn = conn;
	tx->exchange.is_sink = true;
	STAILQ_INSERT_TAIL(&conn->sinks, tx, entry);
	conn->transfer_work++;
}

void
sink_start_get(struct conn *conn, struct tx *tx)
{
	conn->credits--;
	conn->reserved--;
	conn->queue->get_reqs++;
	tx->exchange.get_req = true;
	queue_offer(conn, tx, TX_OFFER_GET);
}

void
sink_accept_put(struct slot *slot, struct tx *tx, uint32_t length)
{
	struct conn *conn = slot->conn;
	struct o2_queue *queue = conn->queue;

	tx->pub.actual = length;
	if (!conn_can_post(conn))
		tx->pub.status = conn->status;
	else if (length != 0 && !lands_in_place(queue, tx) && queue->bounce[true].mr == NULL)
		tx->pub.status = -ENOBUFS;
	if (tx->pub.status != 0 || length == 0) {
		int status = tx->pub.status;

		sink_finish(queue, tx);
		slot_fail(slot, status);
		return;
	}
	tx->exchange.peer_cookie = ((const struct o2ib_put_req *)slot->buffer)->cookie;
	queue_offer(conn, tx, TX_OFFER_PUT);
	peer_schedule(queue, conn->peer);
	/* This buffer now awaits PUT_DONE, whose own buffer returns the credit. */
	slot->refund = REFUND_NOTHING;
	slot_free(queue, slot);
}

/* False while there is no bounce buffer, window or room in the send queue. */
static bool
make_key(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct tx_exchange *exchange = &tx->exchange;
	bool in_place = lands_in_place(queue, tx);

	if (!in_place && exchange->bounce == NULL && !tx_take_bounce(conn, tx))
		return false;

	const struct fab_mr *mr = in_place ? tx->pub.mem->mr : queue->bounce[true].mr;
	void *sink = in_place ? payload_frag(&tx->pub, 0).iov_base : exchange->bounce;

	if (!queue->ni->windows) {
		exchange->key = (struct fab_key){.addr = (uintptr_t)sink, .rkey = mr->rkey};
		return true;
	}
	if (exchange->keyed)
		return true;
	if (conn->peer->keys > (queue->ni->conf->windows - 1) / PEER_SHARE ||
	    queue->burst.key_bind(conn->qp, mr, sink, tx->pub.actual, &exchange->key) != 0)
		return false;
	conn->posted++;
	conn->peer->keys++;
	exchange->keyed = true;
	return true;
}

static bool
post_offer(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct o2ib_frag frag = {tx->pub.actual, tx->exchange.key.addr};
	bool is_get = tx->step == TX_OFFER_GET;
	uint32_t length = is_get ? sizeof(struct o2ib_get_req) : sizeof(struct o2ib_put_ack);
	void *message = queue->burst.send_begin(conn->qp, length + sizeof(frag));

	if (message == NULL)
		return false;
	if (is_get) {
		struct lnet_fields fields;
		struct lnet_header lnet;

		request_fields(queue, tx, &fields);
		lnet_encode(&lnet, &fields);
		length = o2ib_encode_get_req(message, &conn->outgoing, &lnet, tx_cookie(queue, tx),
		                             tx->exchange.key.rkey, frag);
	} else {
		length = o2ib_encode_put_ack(message, &conn->outgoing, tx->exchange.peer_cookie,
		                             tx_cookie(queue, tx), tx->exchange.key.rkey, frag);
	}
	conn_post(conn, message, length);
	return true;
}

const char *
sink_on_done(struct conn *conn, struct slot *slot)
{
	const struct o2ib_done *done = slot->buffer;
	bool is_get = done->header.type == O2IB_GET_DONE;
	enum tx_step step = is_get ? TX_AWAIT_GET_DONE : TX_AWAIT_PUT_DONE;
	struct tx *tx = tx_take_awaiting(conn, done->cookie, step);

	if (tx == NULL)
		return "DONE for no sink";
	if (done->status < 0) {
		tx->pub.status = is_get && done->status == -ENODATA ? -ENODATA : -EREMOTEIO;
	} else if (is_get ? (uint32_t)done->status <= tx->pub.actual
	                  : (uint32_t)done->status == tx->pub.actual) {
		tx->pub.actual = done->status;
	} else {
		/* It fails with the connection, once its key is dead. */
		tx_await(conn, tx, step);
		return "DONE disagrees with the sink's length";
	}
	if (tx->exchange.keyed) {
		tx->step = TX_FILLED;
		STAILQ_INSERT_TAIL(&conn->filled, tx, entry);
		conn_add_transfer_work(conn);
	} else {
		sink_finish(conn->queue, tx);
	}
	slot->refund = is_get ? REFUND_RESERVED : REFUND_CREDIT;
	slot_free(conn->queue, slot);
	return NULL;
}

void
sink_finish(struct o2_queue *queue, struct tx *tx)
{
	struct tx_exchange *exchange = &tx->exchange;
	bool filled = tx->pub.status == 0;

	if (filled && exchange->bounce != NULL)
		payload_scatter(&tx->pub, exchange->bounce, tx->pub.actual);
	if (exchange->request != NULL)
		respond(queue, exchange->request, filled ? tx->pub.actual : ACK_UNMATCHED);
	exchange->request = NULL;
	tx_complete(queue, tx, tx->pub.status);
}

bool
sinks_push(struct conn *conn)
{
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&conn->filled)) != NULL) {
		if (conn->queue->burst.key_revoke(conn->qp, &tx->exchange.key) != 0)
			return false;
		conn->posted++;
		STAILQ_REMOVE_HEAD(&conn->filled, entry);
		conn->transfer_work--;
		tx_in_flight(conn, tx, TX_REVOKING);
	}
	while ((tx = STAILQ_FIRST(&conn->sinks)) != NULL) {
		if (!make_key(conn, tx) || !post_offer(conn, tx))
			return false;
		STAILQ_REMOVE_HEAD(&conn->sinks, entry);
		conn->transfer_work--;
		tx_await(conn, tx,
		         tx->step == TX_OFFER_GET ? TX_AWAIT_GET_DONE : TX_AWAIT_PUT_DONE);
	}
	return true;
}
