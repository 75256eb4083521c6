/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The messages that wait in their receive buffers, in lanes for each destination.
 *
 * A lane that cannot move goes on the list for what it lacks, and whatever supplies that moves it
 * to the queue's ready list. Only backlogs_serve() moves messages, so nothing here is recursive. A
 * periodic scan ends the waits that are too long, and wakes every lane in case its routes changed.
 */
#include "backlog.h"

#include <errno.h>

#include "pools.h"
#include "store.h"

#define SCAN_INTERVAL (50 * MILLISECOND)
/* Inline messages wait this long for a next hop that is taking earlier ones. */
#define QUEUEING_PATIENCE (10 * MILLISECOND)
/* The receive buffers that may wait on one queue. */
#define HELD_MAX 262144U
/* Unless "peer_buffer_credits" is set, one sender may be filling this part of the large pool. */
#define SENDER_SHARE 8

bool
backlogs_init(struct router_queue *rq)
{
	const struct o2_conf *conf = router_options(rq);
	uint64_t receives = (uint64_t)conf->max_conns * conf->peer_credits * conf->ni_count;

	TAILQ_INIT(&rq->ready);
	TAILQ_INIT(&rq->retrying);
	TAILQ_INIT(&rq->by_age);
	rq->next_scan = NEVER;
	/* Each backlog holds one of the node's records, and messages that go at once need some too.
	 */
	return lnet_slab_init(&rq->backlog_slab, rq->lq->dests.slab.capacity / 2,
	                      sizeof(struct backlog)) &&
	       lnet_slab_init(&rq->held_slab, RTE_MIN(receives, HELD_MAX), sizeof(struct held));
}

void
backlogs_fini(struct router_queue *rq)
{
	lnet_slab_fini(&rq->held_slab);
	lnet_slab_fini(&rq->backlog_slab);
}

/* Find or make the backlog of a destination. NULL if there are too many. Only the scan frees one.
 */
static struct backlog *
backlog_of(struct router_queue *rq, struct lnet_dest *dest)
{
	struct backlog *backlog = dest->backlog;

	if (backlog != NULL || (backlog = lnet_slab_get(&rq->backlog_slab)) == NULL)
		return backlog;
	*backlog = (struct backlog){.dest = dest, .progress_at = rq->lq->now};
	for (int i = 0; i < LANES; i++) {
		TAILQ_INIT(&backlog->lanes[i].waiting);
		backlog->lanes[i].backlog = backlog;
	}
	TAILQ_INIT(&backlog->line);
	LIST_INSERT_HEAD(&rq->backlogs, backlog, entry);
	dest->backlog = backlog;
	dest->references++;
	rq->next_scan = RTE_MIN(rq->next_scan, rq->lq->now + SCAN_INTERVAL);
	return backlog;
}

static void
free_backlog(struct router_queue *rq, struct backlog *backlog)
{
	note_progress(rq, backlog);
	lanes_wake(rq, &backlog->line);
	LIST_REMOVE(backlog, entry);
	backlog->dest->backlog = NULL;
	lnet_dest_put(backlog->dest);
	lnet_slab_put(&rq->backlog_slab, backlog);
}

static struct backlog *
backlog_of_sender(struct router_queue *rq, const struct o2_rx *rx)
{
	struct lnet_dest *hop = lnet_dest_get_exact(rq->lq, rx->via != 0 ? rx->via : rx->nid);

	if (hop == NULL)
		return NULL;

	struct backlog *sender = backlog_of(rq, hop);

	lnet_dest_put(hop);
	return sender;
}

void
backlog_hold(struct router_queue *rq, struct lnet_dest *dest, uint32_t ni, const struct o2_rx *rx)
{
	const bool is_bulk = rx->data == NULL;
	struct backlog *backlog = backlog_of(rq, dest);
	struct backlog *sender = backlog != NULL && is_bulk ? backlog_of_sender(rq, rx) : NULL;

	if (backlog == NULL || (is_bulk && sender == NULL) || lnet_slab_is_full(&rq->held_slab)) {
		drop_received(rq, ni, rx, O2_DROP_OVERFLOW);
		return;
	}

	struct lane *lane = &backlog->lanes[lane_index(rx)];
	struct held *held = lnet_slab_get(&rq->held_slab);

	*held = (struct held){
		.lane = lane, .sender = sender, .arrived = rq->lq->now, .ni = ni, .rx = *rx};
	backlog->references++;
	backlog->wanted_at = rq->lq->now;
	if (is_bulk)
		sender->references++;
	LNET_COUNT(rq->stats.waiting, transit_count(rx));
	/* A bulk message can pass those whose senders have no credit. An inline one passes none. */
	if (TAILQ_EMPTY(&lane->waiting) || (is_bulk && lane->line != &rq->ready))
		lane_move(lane, &rq->ready);
	TAILQ_INSERT_TAIL(&lane->waiting, held, lane_entry);
	TAILQ_INSERT_TAIL(&rq->by_age, held, age_entry);
}

/* The record's receive buffer is settled. */
static void
free_held(struct router_queue *rq, struct held *held)
{
	struct lane *lane = held->lane;

	TAILQ_REMOVE(&lane->waiting, held, lane_entry);
	TAILQ_REMOVE(&rq->by_age, held, age_entry);
	lane->backlog->references--;
	if (held->sender != NULL)
		held->sender->references--;
	lnet_slab_put(&rq->held_slab, held);
	if (TAILQ_EMPTY(&lane->waiting))
		lane_move(lane, NULL);
}

static void
drop_held(struct router_queue *rq, struct held *held, enum o2_drop_reason reason)
{
	LNET_COUNT(rq->stats.waiting, -(uint64_t)transit_count(&held->rx));
	drop_received(rq, held->ni, &held->rx, reason);
	free_held(rq, held);
}

static bool
sender_has_credit(const struct router_queue *rq, const struct held *held)
{
	uint32_t credits = o2_port_conf(rq->lq->ports.ports[held->ni])->peer_buffer_credits;

	return held->sender->fetching <
	       (credits ?: RTE_MAX(rq->pools[O2_POOL_LARGE].size / SENDER_SHARE, 1U));
}

/* Give a record's first message a buffer, or drop the record. False if the lane must wait. */
static bool
store_first(struct router_queue *rq, struct held *held, const struct lnet_path *path)
{
	const uint32_t net = o2_nid_net(path_hop(path));
	struct lane *lane = held->lane;
	struct lnet_fields header;
	struct lane_list *line;

	transit_header(rq->lq->queues[held->ni], &held->rx, &header);

	enum o2_router_pool pool = pool_for(lnet_payload_length(&header));

	if (pool_admits(rq, lane, pool, net, &line)) {
		store_message(rq, held, pool_take(rq, lane, pool, net));
		LNET_COUNT(rq->stats.waiting, -1);
		if (held->sender != NULL || transit_count(&held->rx) == 0)
			free_held(rq, held);
	} else if (lane->backlog->stalled) {
		drop_held(rq, held, O2_DROP_STALLED);
	} else {
		lane_move(lane, line);
		return false;
	}
	return true;
}

/* Whether a credit is likely to come soon. Waiting for it is much cheaper than storing. */
static bool
worth_waiting(const struct router_queue *rq, const struct held *held)
{
	const struct backlog *backlog = held->lane->backlog;
	const uint64_t now = rq->lq->now;

	return !backlog->stalled && now < held->arrived + QUEUEING_PATIENCE &&
	       now < RTE_MAX(held->arrived, backlog->progress_at) + CREDIT_PATIENCE;
}

/* Deal with some of the first record of an inline lane. False if the lane must wait. */
static bool
advance_inline(struct router_queue *rq, struct held *held, const struct lnet_path *path)
{
	const uint32_t before = transit_count(&held->rx);
	enum transit_result result = forward_in_place(rq, held->ni, &held->rx, path);

	if (transit_count(&held->rx) != before) {
		LNET_COUNT(rq->stats.waiting, (uint64_t)transit_count(&held->rx) - before);
		note_progress(rq, held->lane->backlog);
	}
	if (result == TRANSIT_SENT) {
		free_held(rq, held);
		return true;
	}
	if (result == TRANSIT_BUSY && worth_waiting(rq, held)) {
		lane_move(held->lane, &rq->retrying);
		return false;
	}
	return store_first(rq, held, path);
}

/* Deal with the first record of a bulk lane whose sender has a credit. False if there is none. */
static bool
advance_bulk(struct router_queue *rq, struct held *first, const struct lnet_path *path)
{
	const struct backlog *refused = NULL;

	for (struct held *held = first; held != NULL; held = TAILQ_NEXT(held, lane_entry)) {
		if (held->sender != refused && sender_has_credit(rq, held))
			return store_first(rq, held, path);
		refused = held->sender;
	}
	lane_move(first->lane, &first->sender->line);
	return false;
}

static unsigned int
serve_lane(struct router_queue *rq, struct lane *lane)
{
	unsigned int moved = 0;
	struct held *held;

	lane_move(lane, NULL);
	for (; (held = TAILQ_FIRST(&lane->waiting)) != NULL; moved++) {
		const struct lnet_path *path = path_for_source(lane->backlog->dest, held->rx.nid);

		if (path == NULL)
			drop_held(rq, held, O2_DROP_NO_ROUTE);
		else if (held->sender != NULL ? !advance_bulk(rq, held, path)
		                              : !advance_inline(rq, held, path))
			break;
	}
	return moved;
}

void
backlogs_drop_from(struct router_queue *rq, uint64_t nis)
{
	for (struct held *held = TAILQ_FIRST(&rq->by_age), *next; held != NULL; held = next) {
		struct lane *lane = held->lane;

		next = TAILQ_NEXT(held, age_entry);
		if ((nis >> held->ni & 1) == 0)
			continue;
		drop_held(rq, held, O2_DROP_OFF);
		lane_wake(rq, lane);
	}
}

static void
scan_backlog(struct router_queue *rq, struct backlog *backlog)
{
	const struct o2_conf *conf = router_options(rq);
	const uint64_t now = rq->lq->now;

	/* A stall is remembered for a while, or each new message would hold up its sender again. */
	if (backlog->references == 0 &&
	    (!backlog->stalled ||
	     now >= backlog->wanted_at + conf->router_timeout_ms * MILLISECOND)) {
		free_backlog(rq, backlog);
		return;
	}
	if (backlog->sending != 0 &&
	    now >= backlog->progress_at + conf->router_stall_ms * MILLISECOND)
		store_mark_stalled(rq, backlog, -ETIMEDOUT);
	for (int i = 0; i < LANES; i++)
		if (backlog->lanes[i].line == NULL)
			lane_wake(rq, &backlog->lanes[i]);
	lanes_wake(rq, &backlog->line);
}

static void
scan(struct router_queue *rq)
{
	const uint64_t timeout = router_options(rq)->router_timeout_ms * MILLISECOND;
	struct held *held;

	if (lnet_stopping(rq->lq->lnet))
		backlogs_drop_from(rq, UINT64_MAX);
	while ((held = TAILQ_FIRST(&rq->by_age)) != NULL &&
	       rq->lq->now >= held->arrived + timeout) {
		struct lane *lane = held->lane;

		drop_held(rq, held, O2_DROP_TIMEOUT);
		lane_wake(rq, lane);
	}
	/* In their order, so that the lanes which still get no buffer keep their places. */
	for (int pool = 0; pool < O2_ROUTER_POOLS; pool++)
		for (uint32_t direction = 0; direction < rq->net_count; direction++)
			lanes_wake(rq, &rq->pools[pool].lines[direction]);
	for (struct backlog *backlog = LIST_FIRST(&rq->backlogs), *next; backlog != NULL;
	     backlog = next) {
		next = LIST_NEXT(backlog, entry);
		scan_backlog(rq, backlog);
	}
	rq->next_scan = LIST_EMPTY(&rq->backlogs) ? NEVER : rq->lq->now + SCAN_INTERVAL;
}

unsigned int
backlogs_serve(struct router_queue *rq)
{
	unsigned int moved = 0;

	if (rq->lq->now >= rq->next_scan)
		scan(rq);
	lanes_wake(rq, &rq->retrying);
	/* Settling a message frees its receive buffer, whose credit needs the doorbell too. */
	if (!TAILQ_EMPTY(&rq->ready))
		rq->to_submit |= rq->lq->ports.held;
	while (!TAILQ_EMPTY(&rq->ready))
		moved += serve_lane(rq, TAILQ_FIRST(&rq->ready));
	return moved;
}
