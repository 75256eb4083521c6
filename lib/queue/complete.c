/* SPDX-License-Identifier: BSD-3-Clause */
/* Descriptors that wait for the device or the peer, and their way back to the application. */
#include <errno.h>

#include "internal.h"

/* A cookie is a serial number above the descriptor's index, so that a late one matches nothing. */
#define COOKIE_INDEX_BITS 21

uint64_t
tx_cookie(struct o2_queue *queue, struct tx *tx)
{
	if (tx->exchange.cookie == 0) {
		tx->exchange.cookie = ++queue->cookie_serial << COOKIE_INDEX_BITS | tx->index;
		queue->by_cookie[tx->index] = tx;
	}
	return tx->exchange.cookie;
}

struct tx *
tx_by_cookie(const struct o2_queue *queue, uint64_t cookie)
{
	uint32_t index = cookie & ((1U << COOKIE_INDEX_BITS) - 1);
	struct tx *tx = index < queue->setup.pool->size ? queue->by_cookie[index] : NULL;

	return tx != NULL && tx->exchange.cookie == cookie ? tx : NULL;
}

void
tx_await(struct conn *conn, struct tx *tx, enum tx_step step)
{
	tx->step = step;
	tx->exchange.conn = conn;
	LIST_INSERT_HEAD(&conn->awaiting, tx, exchange.awaiting);
}

void
tx_stop_awaiting(struct tx *tx)
{
	LIST_REMOVE(tx, exchange.awaiting);
}

struct tx *
tx_take_awaiting(struct conn *conn, uint64_t cookie, enum tx_step step)
{
	struct tx *tx = tx_by_cookie(conn->queue, cookie);

	if (tx == NULL || tx->step != step || tx->exchange.conn != conn)
		return NULL;
	tx_stop_awaiting(tx);
	return tx;
}

void
tx_in_flight(struct conn *conn, struct tx *tx, enum tx_step step)
{
	tx->step = step;
	tx->run_last = tx;
	tx->last_op = conn->posted;
	STAILQ_INSERT_TAIL(&conn->in_flight, tx, entry);
}

bool
tx_take_bounce(struct conn *conn, struct tx *tx)
{
	struct tx_exchange *exchange = &tx->exchange;
	struct bounce_pool *pool = &conn->queue->bounce[exchange->is_sink];
	uint32_t *held = &conn->peer->bounce_bytes[exchange->is_sink];
	uint32_t length = bounce_size(tx->pub.actual);

	/* A peer that never finishes its transfers leaves half the pool to the others. */
	if (*held + length > pool->mr->length / 2)
		return false;
	exchange->bounce = bounce_get(pool, length, tx);
	if (exchange->bounce == NULL)
		return false;
	exchange->bounce_length = length;
	*held += length;
	COUNT(conn->queue, bounced);
	return true;
}

static void
release_bounce(struct o2_queue *queue, struct tx *tx)
{
	struct tx_exchange *exchange = &tx->exchange;

	bounce_give_up(&queue->bounce[exchange->is_sink], tx);
	if (exchange->bounce == NULL)
		return;
	bounce_put(&queue->bounce[exchange->is_sink], exchange->bounce, exchange->bounce_length);
	exchange->conn->peer->bounce_bytes[exchange->is_sink] -= exchange->bounce_length;
	exchange->bounce = NULL;
}

static void
release_exchange(struct o2_queue *queue, struct tx *tx)
{
	struct tx_exchange *exchange = &tx->exchange;

	release_bounce(queue, tx);
	if (exchange->cookie != 0)
		queue->by_cookie[tx->index] = NULL;
	if (exchange->keyed)
		exchange->conn->peer->keys--;
	if (exchange->request != NULL)
		request_put(queue, exchange->request);
	if (exchange->slot != NULL)
		slot_free(queue, exchange->slot);
	queue->get_reqs -= exchange->get_req;
	*exchange = (struct tx_exchange){0};
}

static inline void
tx_return(struct o2_queue *queue, struct tx *tx)
{
	struct o2_tx *pub = &tx->pub;

	if (likely(tx->submitter == queue)) {
		STAILQ_INSERT_TAIL(&queue->done, tx, entry);
	} else if (tx->submitter != NULL) {
		tx->step = TX_RETURNING;
		outbox_add(queue, tx->submitter, tx);
	} else {
		queue->own_txs--;
		tx_pool_put(queue->setup.pool, &pub, 1);
	}
}

void
tx_complete(struct o2_queue *queue, struct tx *tx, int status)
{
	release_exchange(queue, tx);
	tx->pub.status = status;
	if (unlikely(status != 0)) {
		tx->pub.actual = 0;
		COUNT(queue, tx_failed);
		COUNT_N(queue, tx_timeouts, status == -ETIMEDOUT);
	}
	tx_return(queue, tx);
}

static void
complete_acked(struct o2_queue *queue, struct tx *tx)
{
	uint32_t length = tx->exchange.acked_length;

	tx->pub.actual = RTE_MIN(length, tx->pub.length);
	tx_complete(queue, tx, length == ACK_UNMATCHED ? -ENODATA : 0);
}

void
tx_sent(struct conn *conn, struct tx *tx)
{
	if (tx->pub.status != 0 || tx->exchange.expects != EXPECTS_ACK) {
		tx_complete(conn->queue, tx, tx->pub.status);
	} else if (tx->exchange.acked) {
		complete_acked(conn->queue, tx);
	} else {
		release_bounce(conn->queue, tx);
		tx_await(conn, tx, TX_AWAIT_RESPONSE);
	}
}

void
tx_acked(struct o2_queue *queue, struct tx *tx, uint32_t length)
{
	tx->exchange.acked = true;
	tx->exchange.acked_length = length;
	if (tx->step == TX_AWAIT_RESPONSE) {
		tx_stop_awaiting(tx);
		complete_acked(queue, tx);
	}
}

static void
finish_run(struct conn *conn, const struct tx *last)
{
	struct tx *tx;

	do {
		tx = STAILQ_FIRST(&conn->in_flight);
		STAILQ_REMOVE_HEAD(&conn->in_flight, entry);
		if (tx->step == TX_PLAIN_GUEST)
			tx_return(conn->queue, tx);
		else if (tx->step == TX_REVOKING)
			sink_finish(conn->queue, tx);
		else
			tx_sent(conn, tx);
	} while (tx != last);
}

void
conn_ops_completed(struct conn *conn, uint32_t done)
{
	struct o2_queue *queue = conn->queue;
	struct tx *tx;

	/* It must name an operation that is posted and has not completed. */
	if (unlikely(done - conn->completed - 1 >= conn->posted - conn->completed)) {
		COUNT(queue, stray_completions);
		return;
	}
	conn->completed = done;
	while (unlikely(conn->noops_in_flight != 0) && op_reached(conn->noops[0], done)) {
		conn->noops[0] = conn->noops[1];
		conn->noops_in_flight--;
	}
	while ((tx = STAILQ_FIRST(&conn->in_flight)) != NULL && op_reached(tx->last_op, done)) {
		if (likely(tx->step == TX_PLAIN))
			tx_list_move_front(&queue->done, &conn->in_flight, tx->run_last);
		else
			finish_run(conn, tx->run_last);
	}
}

unsigned int
o2_tx_done(struct o2_queue *queue, struct o2_tx **txs, unsigned int count)
{
	OWNED_BY_CALLER(queue);
	struct tx *tx = STAILQ_FIRST(&queue->done);
	size_t taken = 0;

	if (tx == NULL)
		return 0;
#pragma GCC unroll 8
	for (; taken < count; taken++) {
		if (tx == NULL)
			break;
		txs[taken] = &tx->pub;
		tx = STAILQ_NEXT(tx, entry);
	}
	STAILQ_FIRST(&queue->done) = tx;
	if (tx == NULL)
		STAILQ_INIT(&queue->done);
	return taken;
}
