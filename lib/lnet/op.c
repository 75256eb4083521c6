/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving ops to the ports, and their completions back to their owners. See op.h. */
#include "op.h"

#include <errno.h>

#include "health.h"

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

/* A peer that has too much queued holds up its own sends alone: they go to refused. */
static void
refuse(struct o2_lnet_queue *lq, struct o2_tx *tx, struct lnet_ops *refused)
{
	STAILQ_INSERT_TAIL(refused, (struct lnet_op *)tx->user, link);
	put_descriptor(lq, tx);
	lq->ops--;
}

static void
send_anywhere(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count,
              struct lnet_ops *refused)
{
	for (unsigned int at = 0; at < count; at++) {
		at += o2_lnet_tx_burst(lq, txs + at, count - at);
		if (at < count)
			refuse(lq, txs[at], refused);
	}
}

/* Returns a bit for the NI whose doorbell is now due. */
static uint64_t
send_from_source(struct o2_lnet_queue *lq, struct o2_tx *tx, o2_nid_t source,
                 struct lnet_ops *refused)
{
	int ni = lnet_ni_index(lq->lnet, source);

	if (ni < 0 || !(lq->ports.held >> ni & 1)) {
		queue_fail_tx(lq->queue, tx, -ENETDOWN);
		return 0;
	}
	if (o2_tx_add(lq->queues[ni], &tx, 1) == 0)
		refuse(lq, tx, refused);
	return UINT64_C(1) << ni;
}

unsigned int
lnet_flush_ops(struct o2_lnet_queue *lq)
{
	struct lnet_ops refused = STAILQ_HEAD_INITIALIZER(refused);
	struct o2_tx *txs[LNET_BURST], *tx;
	unsigned int count = 0, before = lq->ops;
	uint64_t added_to = 0;
	struct lnet_op *op;

	while ((op = STAILQ_FIRST(&lq->waiting)) != NULL && (tx = get_descriptor(lq)) != NULL) {
		STAILQ_REMOVE_HEAD(&lq->waiting, link);
		*tx = op->args;
		tx->tag = O2_LNET_TAG;
		tx->user = op;
		lq->ops++;
		if (op->rx != NULL)
			o2_rx_accept(op->queue, op->rx, tx);
		else if (op->source != 0)
			added_to |= send_from_source(lq, tx, op->source, &refused);
		else
			txs[count++] = tx;
		if (count == LNET_BURST) {
			send_anywhere(lq, txs, count, &refused);
			count = 0;
		}
	}
	send_anywhere(lq, txs, count, &refused);
	LNET_FOREACH_BIT(ni, added_to)
		o2_tx_submit(lq->queues[ni]);
	STAILQ_CONCAT(&refused, &lq->waiting);
	STAILQ_CONCAT(&lq->waiting, &refused);
	return lq->ops - before;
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

/* Whether an op that was tied to one pair of NIs may try the others. */
static bool
can_move(const struct o2_lnet *lnet, const struct lnet_op *op)
{
	return op->may_move && op->source != 0 && lnet->multi_rail &&
	       (op->args.fault & O2_FAULT_UNSENT) &&
	       (lnet_is_path_fault(op->args.status) || op->args.status == -ECONNABORTED ||
	        op->args.status == -ESHUTDOWN);
}

void
lnet_op_completed(struct o2_lnet_queue *lq, struct o2_tx *tx)
{
	struct lnet_op *op = tx->user;

	op->args.status = tx->status;
	op->args.actual = tx->status == 0 ? tx->actual : 0;
	op->args.fault = tx->status != 0 ? tx->fault : 0;
	put_descriptor(lq, tx);
	lq->ops--;
	if (unlikely(op->args.status != 0) && can_move(lq->lnet, op)) {
		op->source = op->args.via = 0;
		lnet_submit(lq, op);
		return;
	}
	count_op(&lq->stats, op);
	op->done(lq, op);
}
