/* SPDX-License-Identifier: BSD-3-Clause */
/* The half of a rendezvous that takes the data: a key for the buffer, its offer, and its end. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

/*
 * One peer may hold one in PEER_SHARE of a queue's memory windows. GET_REQs hold theirs while they
 * wait for a remote application, so all of them together get one in GET_REQ_SHARE.
 */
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
 * and toward a kernel, which may lose data that ends short of the sink. It also does if it has a
 * timeout of its own: its sink is then not exposed while the peer takes its time, so it can fail
 * without closing the connection.
 */
static bool
suits_get_req(const struct conn *conn, const struct tx *tx)
{
	const struct o2_queue *queue = conn->queue;

	if (!conn->terms.o2pmd || tx->pub.nid != conn->peer->nid || tx->pub.length == 0 ||
	    is_ping_or_push(tx->pub.portal, tx->pub.match_bits))
		return false;
	/* Device memory that cannot be copied to would have to refuse an inline REPLY. */
	if (payload_can_copy(&tx->pub) &&
	    (tx->pub.length <= conn->inline_max || tx->pub.timeout_ms != 0))
		return false;
	return lands_in_place(queue, tx);
}

enum get_form
sink_get_form(const struct conn *conn, const struct tx *tx)
{
	const struct o2_queue *queue = conn->queue;
	uint32_t most = queue->ni->conf->windows / GET_REQ_SHARE;

	if (!suits_get_req(conn, tx))
		return GET_AS_IMMEDIATE;
	if (conn->reserved != 0 && (!queue->ni->windows || queue->get_reqs < most))
		return GET_AS_GET_REQ;
	return payload_can_copy(&tx->pub) || most == 0 ? GET_AS_IMMEDIATE : GET_LATER;
}

static void
queue_offer(struct conn *conn, struct tx *tx, enum tx_state state)
{
	tx_enter(tx, state);
	tx->rendezvous.conn = conn;
	tx->rendezvous.is_sink = true;
	STAILQ_INSERT_TAIL(&conn->sinks, tx, entry);
	conn->transfer_work++;
}

void
sink_start_get(struct conn *conn, struct tx *tx)
{
	tx->pub.status = 0;
	tx->pub.actual = tx->pub.length;
	conn->credits--;
	conn->reserved--;
	conn->queue->get_reqs++;
	tx->rendezvous.get_req = true;
	queue_offer(conn, tx, TX_OFFER_GET);
}

/* 0, or why the sink's data cannot go through a bounce buffer. */
static int
check_bounce(const struct o2_queue *queue, const struct tx *tx)
{
	if (!payload_can_copy(&tx->pub))
		return -EOPNOTSUPP;
	return queue->bounce[BOUNCE_SINK].mr != NULL ? 0 : -ENOBUFS;
}

void
sink_accept_put(struct rx_buffer *buffer, struct tx *tx, uint32_t length)
{
	struct conn *conn = buffer->conn;
	struct o2_queue *queue = conn->queue;

	tx->pub.actual = length;
	if (!conn_can_post(conn))
		tx->pub.status = conn->status;
	else if (length != 0 && !lands_in_place(queue, tx))
		tx->pub.status = check_bounce(queue, tx);
	if (tx->pub.status != 0 || length == 0) {
		int status = tx->pub.status;

		sink_finish(queue, tx);
		rendezvous_refuse(buffer,
		                  status == 0 && conn->terms.o2pmd ? NAK_TAKEN_EMPTY : status);
		return;
	}
	tx->rendezvous.peer_cookie = ((const struct o2ib_put_req *)buffer->data)->cookie;
	queue_offer(conn, tx, TX_OFFER_PUT);
	peer_schedule(queue, conn->peer);
	/* The peer's credit now pays for its PUT_DONE, and is returned with that one's buffer. */
	buffer->refund = REFUND_NOTHING;
	rx_buffer_free(queue, buffer);
}

/* False while there is no bounce buffer, window or room in the send queue. */
static bool
make_key(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct rendezvous *rendezvous = &tx->rendezvous;
	bool in_place = lands_in_place(queue, tx);

	if (!in_place && rendezvous->bounce == NULL && !tx_take_bounce(conn, tx))
		return false;

	const struct fab_mr *mr =
		in_place ? tx->pub.mem->mrs[queue->setup.position] : queue->bounce[BOUNCE_SINK].mr;
	void *sink = in_place ? payload_frag(&tx->pub, 0).iov_base : rendezvous->bounce;

	if (!queue->ni->windows) {
		rendezvous->key = (struct fab_key){.addr = (uintptr_t)sink, .rkey = mr->rkey};
		return true;
	}
	if (rendezvous->keyed)
		return true;
	if (conn->peer->keys > (queue->ni->conf->windows - 1) / PEER_SHARE ||
	    queue->burst.key_bind(conn->qp, mr, sink, tx->pub.actual, &rendezvous->key) != 0)
		return false;
	conn->posted++;
	conn->peer->keys++;
	rendezvous->keyed = true;
	return true;
}

static bool
post_offer(struct conn *conn, struct tx *tx)
{
	struct o2_queue *queue = conn->queue;
	struct o2ib_frag frag = {tx->pub.actual, tx->rendezvous.key.addr};
	bool is_get = tx->state == TX_OFFER_GET;
	uint32_t length = is_get ? sizeof(struct o2ib_get_req) : sizeof(struct o2ib_put_ack);
	void *message = queue->burst.send_begin(conn->qp, length + sizeof(frag));

	if (message == NULL)
		return false;
	if (is_get) {
		struct lnet_fields fields;
		struct lnet_header lnet;

		request_header(queue, tx, &fields);
		lnet_encode(&lnet, &fields);
		length = o2ib_encode_get_req(message, &conn->outgoing.header.ends, &lnet,
		                             tx_cookie(queue, tx), tx->rendezvous.key.rkey, frag);
	} else {
		length = o2ib_encode_put_ack(message, &conn->outgoing.header.ends,
		                             tx->rendezvous.peer_cookie, tx_cookie(queue, tx),
		                             tx->rendezvous.key.rkey, frag);
	}
	conn_post(conn->queue, conn, message, length);
	return true;
}

const char *
sink_on_done(struct conn *conn, struct rx_buffer *buffer)
{
	const struct o2ib_done *done = buffer->data;
	bool is_get = done->header.type == O2IB_GET_DONE;
	enum tx_state state = is_get ? TX_AWAIT_GET_DONE : TX_AWAIT_PUT_DONE;
	struct tx *tx = tx_take_awaiting(conn, done->cookie, state);

	if (tx == NULL)
		return "DONE for no sink";
	if (done->status < 0) {
		tx->pub.status = is_get && done->status == -ENODATA ? -ENODATA : -EREMOTEIO;
	} else if (is_get ? (uint32_t)done->status <= tx->pub.actual
	                  : (uint32_t)done->status == tx->pub.actual) {
		tx->pub.actual = done->status;
		peer_count_received(conn->queue, conn->peer, tx->pub.actual);
	} else {
		/* The sink fails with the connection, once its key is dead. */
		tx_await(conn, tx, state);
		return "DONE disagrees with the sink's length";
	}
	if (tx->rendezvous.keyed) {
		tx_enter(tx, TX_FILLED);
		STAILQ_INSERT_TAIL(&conn->filled, tx, entry);
		conn_add_transfer_work(conn);
	} else {
		sink_finish(conn->queue, tx);
	}
	buffer->refund = is_get ? REFUND_RESERVED : REFUND_CREDIT;
	rx_buffer_free(conn->queue, buffer);
	return NULL;
}

void
sink_finish(struct o2_queue *queue, struct tx *tx)
{
	struct rendezvous *rendezvous = &tx->rendezvous;
	bool filled = tx->pub.status == 0;

	if (filled && rendezvous->bounce != NULL)
		payload_scatter(&tx->pub, rendezvous->bounce, tx->pub.actual);
	if (rendezvous->ack != NULL)
		response_queue(queue, rendezvous->ack, filled ? tx->pub.actual : ACK_UNMATCHED);
	rendezvous->ack = NULL;
	tx_complete(queue, tx, tx->pub.status);
}

bool
sinks_send(struct conn *conn)
{
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&conn->filled)) != NULL) {
		if (conn->queue->burst.key_revoke(conn->qp, &tx->rendezvous.key) != 0)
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
		         tx->state == TX_OFFER_GET ? TX_AWAIT_GET_DONE : TX_AWAIT_PUT_DONE);
	}
	return true;
}
