/* SPDX-License-Identifier: BSD-3-Clause */
/* Store and forward: the life of a message that has a buffer. */
#include "store.h"

#include <errno.h>

#include "lnet/health.h"
#include "lnet/send.h"
#include "pools.h"

static void
drop_stored(struct router_queue *rq, struct router_buffer *buffer, enum o2_drop_reason reason)
{
	count_dropped(rq, reason, 1, lnet_payload_length(&buffer->header));
	pool_return(rq, buffer);
}

static void
send_on(struct router_queue *rq, struct router_buffer *buffer)
{
	struct backlog *backlog = buffer->lane->backlog;
	const bool is_bulk = ((buffer->lane - backlog->lanes) & LANE_BULK) != 0;
	const struct lnet_path *path =
		is_bulk ? lnet_choose(backlog->dest)
			: path_for_source(backlog->dest, buffer->header.src_nid);

	if (path == NULL) {
		drop_stored(rq, buffer, O2_DROP_NO_ROUTE);
		return;
	}
	transit_prepare(buffer->tx, path_hop(path), &buffer->header);
	if (!lnet_add_on(backlog->dest, path, buffer->tx)) {
		drop_stored(rq, buffer, O2_DROP_OVERFLOW);
		return;
	}
	buffer->to_ni = path->ni;
	rq->to_submit |= UINT64_C(1) << path->ni;
	if (backlog->sending++ == 0)
		backlog->progress_at = rq->lq->now;
}

void
store_message(struct router_queue *rq, struct held *held, struct router_buffer *buffer)
{
	struct o2_queue *queue = rq->lq->queues[held->ni];
	struct o2_tx *tx = buffer->tx;

	transit_header(queue, &held->rx, &buffer->header);
	buffer->from_ni = held->ni;
	buffer->resends = 0;
	buffer->sender = held->sender;
	tx->tag = rq->router->tag;
	LNET_COUNT(rq->stats.buffered, 1);
	if (held->sender == NULL) {
		transit_take(queue, &held->rx, tx->buf);
		send_on(rq, buffer);
		return;
	}
	held->sender->fetching++;
	held->sender->references++;
	tx->op = O2_PUT;
	tx->length = held->rx.length;
	o2_rx_accept(queue, &held->rx, tx);
}

static void
fetched(struct router_queue *rq, struct router_buffer *buffer, int status)
{
	struct backlog *sender = buffer->sender;

	buffer->sender = NULL;
	sender->fetching--;
	sender->references--;
	lanes_wake(rq, &sender->line);
	lane_wake(rq, buffer->lane);
	if (status != 0)
		drop_stored(rq, buffer, O2_DROP_RECEIVE_FAILED);
	else
		send_on(rq, buffer);
}

void
store_mark_stalled(struct router_queue *rq, struct backlog *backlog, int status)
{
	char nid[O2_NID_TEXT_SIZE];

	if (backlog->stalled)
		return;
	backlog->stalled = true;
	LNET_COUNT(rq->stats.stalled, 1);
	for (int i = 0; i < LANES; i++)
		lane_wake(rq, &backlog->lanes[i]);
	if (log_allowed(&rq->log_limit, rq->lq->now))
		O2_LOG(lnet, WARNING, "%s takes no messages (%s), so the router may drop some",
		       o2_nid_format(backlog->dest->nid, nid), strerror(-status));
}

/* Only a message that was never posted is sent again, so the router never repeats one. */
static bool
may_resend(const struct router_queue *rq, const struct router_buffer *buffer)
{
	return (buffer->tx->fault & O2_FAULT_UNSENT) != 0 && !lnet_stopping(rq->lq->lnet) &&
	       buffer->lane->backlog->dest->has_others &&
	       buffer->resends < router_options(rq)->lnet_retry_count;
}

static void
sent(struct router_queue *rq, struct router_buffer *buffer, int status)
{
	struct backlog *backlog = buffer->lane->backlog;

	backlog->sending--;
	/* A next hop that wants none of the payload has still had the message. */
	if (status == 0 || status == -ENODATA) {
		count_forwarded(rq, buffer->from_ni, buffer->to_ni, 1,
		                lnet_payload_length(&buffer->header));
		note_progress(rq, backlog);
		pool_return(rq, buffer);
	} else if (may_resend(rq, buffer)) {
		buffer->resends++;
		LNET_COUNT(rq->stats.resent, 1);
		send_on(rq, buffer);
	} else {
		if (lnet_is_path_fault(status))
			store_mark_stalled(rq, backlog, status);
		drop_stored(rq, buffer, O2_DROP_SEND_FAILED);
	}
}

void
store_completed(struct router_queue *rq, struct o2_tx *tx)
{
	struct router_buffer *buffer = tx->user;

	if (buffer->sender != NULL)
		fetched(rq, buffer, tx->status);
	else
		sent(rq, buffer, tx->status);
}
