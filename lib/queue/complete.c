/* SPDX-License-Identifier: BSD-3-Clause */
/* Descriptors that wait for the device or the peer, and their way back to the application. */
#include <errno.h>

#include "internal.h"

uint64_t
tx_cookie(struct o2_queue *queue, struct tx *tx)
{
	struct awaited *awaited = &queue->awaited[tx->index];

	if (awaited->cookie == 0)
		*awaited = (struct awaited){cookie_create(queue, tx), tx};
	return awaited->cookie;
}

struct tx *
tx_take_awaiting(struct conn *conn, uint64_t cookie, enum tx_state state)
{
	const struct awaited *awaited = cookie_find(conn->queue, cookie);

	if (awaited == NULL || awaited->tx->state != state || awaited->tx->rendezvous.conn != conn)
		return NULL;
	tx_stop_awaiting(awaited->tx);
	return awaited->tx;
}

void
tx_in_flight(struct conn *conn, struct tx *tx, enum tx_state state)
{
	tx_enter(tx, state);
	tx->batch_last = tx;
	tx->last_op = conn->posted;
	STAILQ_INSERT_TAIL(&conn->in_flight, tx, entry);
}

bool
tx_take_bounce(struct conn *conn, struct tx *tx)
{
	struct rendezvous *rendezvous = &tx->rendezvous;
	enum bounce_use use = rendezvous->is_sink ? BOUNCE_SINK : BOUNCE_SOURCE;
	struct bounce_pool *pool = &conn->queue->bounce[use];
	uint32_t *held = &conn->peer->bounce_bytes[use];
	uint32_t length = bounce_size(tx->pub.actual);

	/* A peer that never finishes its transfers leaves half the pool to the others. */
	if (*held + length > pool->mr->length / 2)
		return false;
	rendezvous->bounce = bounce_get(pool, length, tx);
	if (rendezvous->bounce == NULL)
		return false;
	rendezvous->bounce_length = length;
	*held += length;
	COUNT(conn->queue, bounced);
	return true;
}

/* Free all that a rendezvous holds, but for its cookie. */
static void
end_rendezvous(struct o2_queue *queue, struct tx *tx)
{
	struct rendezvous *rendezvous = &tx->rendezvous;
	enum bounce_use use = rendezvous->is_sink ? BOUNCE_SINK : BOUNCE_SOURCE;

	bounce_give_up(&queue->bounce[use], tx);
	if (rendezvous->bounce != NULL)
		bounce_put(&queue->bounce[use], rendezvous->bounce, rendezvous->bounce_length);
	/* A sink that failed as it was accepted has no connection. */
	if (rendezvous->conn != NULL) {
		rendezvous->conn->peer->bounce_bytes[use] -=
			rendezvous->bounce != NULL ? rendezvous->bounce_length : 0;
		rendezvous->conn->peer->keys -= rendezvous->keyed;
	}
	if (rendezvous->ack != NULL)
		response_free(queue, rendezvous->ack);
	if (rendezvous->offer != NULL)
		rx_buffer_free(queue, rendezvous->offer);
	queue->get_reqs -= rendezvous->get_req;
	*rendezvous = (struct rendezvous){0};
}

void
tx_return_elsewhere(struct o2_queue *queue, struct tx *tx)
{
	struct o2_tx *pub = &tx->pub;

	if (tx->submitter != NULL) {
		outbox_add(queue, tx->submitter, tx);
		return;
	}
	queue->ping_txs--;
	tx->state = TX_IDLE;
	tx_pool_put(&queue->setup.group->pool, &pub, 1);
}

/* The O2_FAULT_* bits of a descriptor that fails in its present state. */
static uint32_t
fault_of(const struct tx *tx, int status)
{
	uint32_t unsent = tx->state <= TX_OFFER_GET ? O2_FAULT_UNSENT : 0;

	switch (-status) {
	case ECONNRESET:
	case ETIMEDOUT:
		return unsent;
	case ECONNREFUSED:
	case EHOSTUNREACH:
	case ENODATA:
	case EPROTO:
	case EREMOTEIO:
	case ESTALE:
		return unsent | O2_FAULT_REMOTE;
	default:
		return unsent | O2_FAULT_LOCAL;
	}
}

void
tx_complete(struct o2_queue *queue, struct tx *tx, int status)
{
	if (tx->rendezvous.conn != NULL || tx->rendezvous.ack != NULL)
		end_rendezvous(queue, tx);
	if (queue->awaited != NULL && queue->awaited[tx->index].cookie != 0)
		queue->awaited[tx->index].cookie = 0;
	tx->transit.dst_nid = 0;
	tx->pub.status = status;
	if (unlikely(status != 0)) {
		tx->pub.actual = 0;
		tx->pub.fault = fault_of(tx, status);
		COUNT(queue, tx_failed);
		COUNT_N(queue, tx_timeouts, status == -ETIMEDOUT);
	}
	tx_return(queue, tx);
}

void
tx_written(struct conn *conn, struct tx *tx)
{
	uint32_t acked = tx->rendezvous.acked_length;

	if (tx->pub.status != 0 || !tx->rendezvous.wants_ack) {
		tx_complete(conn->queue, tx, tx->pub.status);
	} else if (tx->rendezvous.acked) {
		tx->pub.actual = RTE_MIN(acked, tx->pub.length);
		tx_complete(conn->queue, tx, acked == ACK_UNMATCHED ? -ENODATA : 0);
	} else {
		end_rendezvous(conn->queue, tx);
		tx_await(conn, tx, TX_AWAIT_ACK);
	}
}

void
tx_finish_batch(struct conn *conn)
{
	const struct tx *last = STAILQ_FIRST(&conn->in_flight)->batch_last;
	struct tx *tx;

	do {
		tx = STAILQ_FIRST(&conn->in_flight);
		STAILQ_REMOVE_HEAD(&conn->in_flight, entry);
		if (tx->state == TX_REVOKING)
			sink_finish(conn->queue, tx);
		else if (tx->state == TX_WRITTEN)
			tx_written(conn, tx);
		else
			tx_return(conn->queue, tx);
	} while (tx != last);
}

unsigned int
o2_tx_done(struct o2_queue *queue, struct o2_tx **txs, unsigned int count)
{
	OWNED_BY_CALLER(queue);
	struct tx *tx = STAILQ_FIRST(&queue->done);
	size_t taken = 0;

	if (tx == NULL)
		return 0;
#pragma GCC unroll 4
	for (; taken < count; taken++) {
		tx_enter(tx, TX_IDLE);
		txs[taken] = &tx->pub;
		tx = STAILQ_NEXT(tx, entry);
		if (tx == NULL) {
			STAILQ_INIT(&queue->done);
			return taken + 1;
		}
	}
	STAILQ_FIRST(&queue->done) = tx;
	return count;
}

void *
tx_node_space(struct o2_tx *tx)
{
	return tx_of(tx)->node_space;
}
