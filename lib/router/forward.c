/* SPDX-License-Identifier: BSD-3-Clause */
/* Deciding what happens to each receive buffer in transit: it goes at once, waits, or is dropped.
 */
#include "forward.h"

#include "backlog.h"
#include "loops.h"
#include "store.h"

#define UNUSUAL (TRANSIT_HARMFUL | TRANSIT_PING | TRANSIT_SAME_NET)

/* The router's state for a queue of the node, or NULL for a client queue. */
static inline struct router_queue *
router_queue_of(const struct o2_router *router, const struct o2_lnet_queue *lq)
{
	return lq->index < router->queue_count ? &router->queues[lq->index] : NULL;
}

static inline struct lnet_dest *
find_dest(struct router_queue *rq, o2_nid_t nid)
{
	struct lnet_dest *dest = rq->last_dest;

	if (likely(dest != NULL && dest->nid == nid && dest->exact))
		return dest;
	dest = lnet_dest_get_exact(rq->lq, nid);
	if (dest != NULL)
		lnet_dest_put(dest);
	return rq->last_dest = dest;
}

/* Act on the flags in UNUSUAL. Returns whether the messages may go on. */
static __rte_noinline bool
passes(struct router_queue *rq, uint32_t ni, const struct o2_rx *rx)
{
	if (rx->flags & TRANSIT_PING)
		LNET_COUNT(rq->pings_passed[ni], 1);
	if (rx->flags & TRANSIT_HARMFUL)
		drop_received(rq, ni, rx, O2_DROP_HARMFUL);
	else if (rx->flags & TRANSIT_SAME_NET)
		drop_received(rq, ni, rx, O2_DROP_BAD_DESTINATION);
	else
		return true;
	return false;
}

static __rte_noinline void
drop_pathless(struct router_queue *rq, const struct lnet_dest *dest, uint32_t ni,
              const struct o2_rx *rx)
{
	enum o2_drop_reason reason = O2_DROP_NO_ROUTE;

	if (dest == NULL)
		reason = O2_DROP_OVERFLOW;
	else if (lnet_ni_index(rq->lq->lnet, dest->nid) >= 0)
		reason = O2_DROP_BAD_DESTINATION;
	drop_received(rq, ni, rx, reason);
}

/* Deal with rx, and with as many of the following ones as go the same way. Returns that many. */
static __rte_always_inline unsigned int
forward_run(struct router_queue *rq, uint32_t ni, struct o2_rx *rx, unsigned int following)
{
	if (unlikely((rx->flags & UNUSUAL) != 0) && !passes(rq, ni, rx))
		return 0;

	struct lnet_dest *dest = find_dest(rq, transit_destination(rx));
	const struct lnet_path *path = likely(dest != NULL) ? path_for_source(dest, rx->nid) : NULL;

	if (unlikely(path == NULL)) {
		drop_pathless(rq, dest, ni, rx);
		return 0;
	}

	const bool may_loop = path->via != 0 && rx->via != 0;

	if (may_loop && loop_suspected(rq, rx, path)) {
		drop_received(rq, ni, rx, O2_DROP_LOOP);
		return 0;
	}

	struct backlog *backlog = dest->backlog;

	if (rx->data == NULL ||
	    (backlog != NULL && !TAILQ_EMPTY(&backlog->lanes[lane_index(rx)].waiting)) ||
	    unlikely(forward_in_place(rq, ni, rx, path) != TRANSIT_SENT)) {
		backlog_hold(rq, dest, ni, rx);
		return 0;
	}
	if (backlog != NULL)
		note_progress(rq, backlog);
	/* Unusual messages, and those that may be in a loop, are counted one by one. */
	if (following == 0 || rx[1].nid != rx->nid || may_loop || (rx->flags & UNUSUAL) != 0)
		return 0;

	uint64_t bytes = 0;

	following = transit_forward_like(rq->lq->queues[ni], rx, following, path->queue, &bytes);
	count_forwarded(rq, ni, path->ni, following, bytes);
	return following;
}

void
forward_received(void *router, struct o2_lnet_queue *lq, struct o2_queue *queue, struct o2_rx *rxs,
                 unsigned int count)
{
	struct router_queue *rq = router_queue_of(router, lq);
	uint32_t ni = 0;

	while (lq->queues[ni] != queue || (lq->ports.held >> ni & 1) == 0)
		ni++;
	LNET_COUNT(rq->arrivals, 1);
	rq->to_submit |= UINT64_C(1) << ni;
	if (unlikely(rq->router->state == O2_ROUTER_OFF || lnet_stopping(lq->lnet) ||
	             lq->lnet->nis[ni].state == O2_NI_REMOVED)) {
		for (unsigned int i = 0; i < count; i++)
			drop_received(rq, ni, &rxs[i], O2_DROP_OFF);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		i += forward_run(rq, ni, &rxs[i], count - i - 1);
}

void
forward_completed(void *router, struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		store_completed(router_queue_of(router, lq), txs[i]);
}

unsigned int
forward_poll(void *router, struct o2_lnet_queue *lq)
{
	struct router_queue *rq = router_queue_of(router, lq);

	if (rq == NULL)
		return 0;

	unsigned int moved = rq->next_scan != NEVER ? backlogs_serve(rq) : 0;

	LNET_FOREACH_BIT(ni, rq->to_submit & lq->ports.held)
		o2_tx_submit(lq->queues[ni]);
	rq->to_submit = 0;
	return moved;
}

uint64_t
forward_deadline(void *router, const struct o2_lnet_queue *lq)
{
	const struct router_queue *rq = router_queue_of(router, lq);

	if (rq == NULL)
		return NEVER;
	if (!TAILQ_EMPTY(&rq->ready) || rq->to_submit != 0)
		return 0;
	return TAILQ_EMPTY(&rq->retrying) ? rq->next_scan : lq->now + 2 * CREDIT_PATIENCE;
}

void
forward_event(void *router, struct o2_lnet_queue *lq, const struct lnet_event *event)
{
	struct router_queue *rq = router_queue_of(router, lq);

	if (rq != NULL && event->type == LNET_EVENT_NI_REMOVED)
		backlogs_drop_from(rq, UINT64_C(1) << event->ni);
}
