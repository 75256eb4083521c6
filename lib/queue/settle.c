/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's verdict on a message: release it, drop it, or give it a buffer. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

static void
reply_from(struct o2_queue *queue, const struct settlement *settlement)
{
	struct request *request = settlement->request;

	settlement->tx->step = TX_REPLYING;
	request->source = settlement->tx;
	respond(queue, request, settlement->length);
	slot_put(queue, settlement->slot);
}

static void
accept_bulk(struct o2_queue *queue, const struct settlement *settlement)
{
	struct request *request = settlement->request;
	struct tx *tx = settlement->tx;
	bool is_get = request->response.type == LNET_REPLY;
	/* A long pack may spare it the write, but its connection is not chosen yet. */
	bool writes = request->form == REQUEST_GET_REQ || settlement->length > O2_INLINE_MAX;

	tx->deadline = 0;
	tx->pub.status = 0;
	tx->pub.actual = settlement->length;
	if (is_get && writes && !source_is_possible(queue, tx)) {
		if (request->form == REQUEST_GET_REQ) {
			request_put(queue, request);
			slot_fail(settlement->slot, -ENOBUFS);
		} else {
			message_drop(queue, settlement->slot, request);
		}
		tx_complete(queue, tx, -ENOBUFS);
	} else if (request->form == REQUEST_PUT_REQ) {
		tx->exchange.request = request;
		sink_accept_put(settlement->slot, tx, settlement->length);
	} else if (request->form == REQUEST_GET_REQ) {
		request_put(queue, request);
		source_serve_get(settlement->slot, tx, settlement->length);
	} else {
		reply_from(queue, settlement);
	}
}

void
settle(struct o2_queue *queue, const struct settlement *settlement)
{
	switch (settlement->verdict) {
	case VERDICT_DELIVERED:
		if (settlement->request != NULL)
			respond(queue, settlement->request, settlement->length);
		slot_put(queue, settlement->slot);
		break;
	case VERDICT_DROPPED:
		message_drop(queue, settlement->slot, settlement->request);
		break;
	default:
		accept_bulk(queue, settlement);
		break;
	}
}

/* Settle it here, or from a client queue send the verdict to the queue that holds the message. */
static void
pass_verdict(struct o2_queue *queue, const struct o2_rx *rx, enum verdict verdict, struct tx *tx,
             uint32_t length)
{
	struct settlement settlement = {rx->internal[0], rx->internal[1], tx, length, verdict};

	if (queue->cq != NULL)
		settle(queue, &settlement);
	else
		feed_return(&settlement);
}

/* Answers go out at once. Bare credits can wait for the next poll, or a message to ride on. */
static void
send_answers(struct o2_queue *queue)
{
	if (queue->cq != NULL)
		queue_push(queue);
	else
		feed_wake_feeders(queue);
	queue_flush_batches(queue);
}

void
o2_rx_release(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);
	const struct o2_rx *rx = rxs, *end = rxs + count;

	if (likely(queue->cq != NULL)) {
#pragma GCC unroll 8
		for (; rx != end; rx++) {
			if (unlikely(rx->internal[1] != NULL))
				break;
			slot_put(queue, rx->internal[0]);
		}
	}
	if (likely(rx == end)) {
		queue_flush_batches(queue);
		return;
	}
	for (; rx != end; rx++)
		pass_verdict(queue, rx, rx->data != NULL ? VERDICT_DELIVERED : VERDICT_DROPPED,
		             NULL, rx->length);
	send_answers(queue);
}

void
o2_rx_drop(struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	for (unsigned int i = 0; i < count; i++)
		pass_verdict(queue, &rxs[i], VERDICT_DROPPED, NULL, 0);
	send_answers(queue);
}

void
o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx)
{
	OWNED_BY_CALLER(queue);
	struct tx *own = tx_of(tx);
	uint32_t length = RTE_MIN(rx->length, tx->length);
	int status = payload_check(tx, queue->setup.port);

	own->submitter = queue;
	/* The message's own queue may have been polled for the last time. */
	if (unlikely(queue->cq == NULL) && rx->data == NULL && !client_begin_handover(queue))
		status = -ESHUTDOWN;
	if (status != 0) {
		pass_verdict(queue, rx, VERDICT_DROPPED, NULL, 0);
		tx_complete(queue, own, status);
	} else if (rx->data != NULL) {
		payload_scatter(tx, rx->data, length);
		tx->actual = length;
		pass_verdict(queue, rx, VERDICT_DELIVERED, NULL, length);
		tx_complete(queue, own, 0);
	} else {
		queue->away += queue->cq == NULL;
		pass_verdict(queue, rx, VERDICT_ACCEPTED, own, length);
	}
	/* The answer waits for the next poll or burst, so that many accepts share one doorbell. */
	if (queue->cq == NULL)
		feed_wake_feeders(queue);
	queue_flush_batches(queue);
}
