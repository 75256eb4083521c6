/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving the layer's sends and accepts to the port, and their completions back to their owners. */
#include "layer.h"

bool
lnet_reserve_descriptors(struct o2_lnet *lnet)
{
	struct o2_lnet_queue *lq = lnet->queues, *end = lq + lnet->queue_count;

	for (; lq != end && o2_tx_alloc(lnet->port, lq->spare, RTE_DIM(lq->spare)) == 0; lq++)
		lq->spare_count = RTE_DIM(lq->spare);
	if (lq == end)
		return true;
	for (lq = lnet->queues; lq != end; lq++)
		o2_tx_free(lnet->port, lq->spare, lq->spare_count);
	return false;
}

static struct o2_tx *
get_descriptor(struct o2_lnet_queue *lq)
{
	struct o2_tx *tx;

	if (lq->spare_count != 0)
		return lq->spare[--lq->spare_count];
	return o2_tx_alloc(lq->lnet->port, &tx, 1) == 0 ? tx : NULL;
}

static void
put_descriptor(struct o2_lnet_queue *lq, struct o2_tx *tx)
{
	if (lq->spare_count < RTE_DIM(lq->spare))
		lq->spare[lq->spare_count++] = tx;
	else
		o2_tx_free(lq->lnet->port, &tx, 1);
}

void
lnet_submit(struct o2_lnet_queue *lq, struct lnet_op *op)
{
	STAILQ_INSERT_TAIL(&lq->waiting, op, link);
}

/* A peer that has too much queued holds up its own sends alone: they go to refused. */
static unsigned int
send_burst(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count,
           struct lnet_ops *refused)
{
	unsigned int sent = 0;

	for (unsigned int at = 0; at < count; at++) {
		unsigned int taken = o2_tx_burst(lq->queue, txs + at, count - at);

		sent += taken;
		at += taken;
		if (at < count) {
			STAILQ_INSERT_TAIL(refused, (struct lnet_op *)txs[at]->user, link);
			put_descriptor(lq, txs[at]);
		}
	}
	return sent;
}

unsigned int
lnet_flush_ops(struct o2_lnet_queue *lq)
{
	struct lnet_ops refused = STAILQ_HEAD_INITIALIZER(refused);
	struct o2_tx *txs[LNET_BURST], *tx;
	unsigned int count = 0, work = 0;
	struct lnet_op *op;

	while ((op = STAILQ_FIRST(&lq->waiting)) != NULL && (tx = get_descriptor(lq)) != NULL) {
		STAILQ_REMOVE_HEAD(&lq->waiting, link);
		*tx = op->args;
		tx->tag = O2_LNET_TAG;
		tx->user = op;
		if (op->rx != NULL) {
			o2_rx_accept(lq->queue, op->rx, tx);
			work++;
			continue;
		}
		txs[count++] = tx;
		if (count == LNET_BURST) {
			work += send_burst(lq, txs, count, &refused);
			count = 0;
		}
	}
	work += send_burst(lq, txs, count, &refused);
	STAILQ_CONCAT(&refused, &lq->waiting);
	STAILQ_CONCAT(&lq->waiting, &refused);
	return work;
}

/* As LNet counts: a GET is a message one way, and its data a message the other way. */
static void
count_op(struct o2_lnet_stats *stats, const struct lnet_op *op)
{
	bool is_get = (op->rx != NULL ? op->rx->op : op->args.op) == O2_GET;
	bool data_left = (op->rx != NULL) == is_get;

	if (op->args.status != 0) {
		LNET_COUNT(stats->errors, 1);
		return;
	}
	LNET_COUNT(stats->sent, data_left || is_get);
	LNET_COUNT(stats->received, !data_left || is_get);
	if (data_left)
		LNET_COUNT(stats->sent_bytes, op->args.actual);
	else
		LNET_COUNT(stats->received_bytes, op->args.actual);
}

unsigned int
o2_lnet_take_done(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	unsigned int left = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct o2_tx *tx = txs[i];
		struct lnet_op *op = tx->user;

		if (tx->tag < O2_LNET_TAG) {
			txs[left++] = tx;
			continue;
		}
		op->args.status = tx->status;
		op->args.actual = tx->status == 0 ? tx->actual : 0;
		put_descriptor(lq, tx);
		count_op(&lq->stats, op);
		op->done(lq, op);
	}
	return left;
}
