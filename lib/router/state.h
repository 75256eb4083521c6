/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state that all of lib/router shares. See README.md.
 *
 * Everything in a struct router_queue belongs to that queue's thread. Other threads only read its
 * counters and the sizes of its pools.
 */
#ifndef O2_ROUTER_STATE_H
#define O2_ROUTER_STATE_H

#include "common/log.h"
#include "lnet/dest.h"
#include "o2_router.h"
#include "queue/transit.h"

#define LOOP_SLOTS 1024

/* Read a counter that another thread writes with LNET_COUNT(). */
#define READ_COUNT(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

TAILQ_HEAD(lane_list, lane);
TAILQ_HEAD(held_list, held);

/* A receive buffer whose messages could not go at once. It keeps its sender's credit. */
struct held {
	TAILQ_ENTRY(held) lane_entry;
	TAILQ_ENTRY(held) age_entry;
	struct lane *lane;
	struct backlog *sender; /* the previous hop's, for a bulk message; else NULL */
	uint64_t arrived;
	uint32_t ni; /* that it came on */
	struct o2_rx rx;
};

/* A destination has four lanes. Each is served in order, and none waits for another. */
#define LANE_RESPONSES 1U /* otherwise requests */
#define LANE_BULK 2U      /* otherwise inline messages */
#define LANES 4

struct lane {
	struct held_list waiting;
	struct backlog *backlog;
	struct lane_list *line; /* the list of lanes that it is on, or NULL */
	TAILQ_ENTRY(lane) entry;
	uint32_t buffers[O2_ROUTER_POOLS]; /* that its messages have */
};

/* What a queue has under way for one NID. An idle NID has none. */
struct backlog {
	LIST_ENTRY(backlog) entry;
	struct lnet_dest *dest;
	uint32_t references; /* the held records and buffers that point here */

	/* As a destination. */
	struct lane lanes[LANES];
	uint32_t sending;     /* descriptors on their way to it */
	uint64_t progress_at; /* when it last took a message, or began to owe us that */
	uint64_t wanted_at;   /* when a message for it last had to wait */
	bool stalled;

	/* As a previous hop. */
	uint32_t fetching;     /* bulk payloads that it is writing to our buffers */
	struct lane_list line; /* the lanes that wait for one of those to end */
};

/* A buffer of a pool, with the descriptor that fills it and sends it. */
struct router_buffer {
	struct router_buffer *next_free;
	struct o2_tx *tx;
	struct lane *lane;
	struct backlog *sender; /* while its payload is being fetched; else NULL */
	uint8_t pool;           /* enum o2_router_pool */
	uint8_t direction;      /* the index in the queue's nets of the network that it leaves on */
	uint8_t from_ni, to_ni;
	uint8_t resends;
	struct lnet_fields header;
};

/* One queue's share of a pool. */
struct router_pool {
	struct router_buffer *buffers;
	struct router_buffer *first_free; /* the one returned last, which may still be cached */
	struct o2_mem *mem;
	uint32_t size, free, least_free;
	/* By direction: the buffers in use, and the lanes that have none and wait for one. */
	uint32_t used[LNET_MAX_NIS];
	struct lane_list lines[LNET_MAX_NIS];
};

struct flow_counters {
	uint64_t messages, bytes;
};

struct router_queue {
	struct o2_router *router;
	struct o2_lnet_queue *lq;
	struct lnet_dest *last_dest; /* it holds no reference, so it may have been recycled */
	uint64_t to_submit;          /* a bit for each NI whose doorbell is due */
	uint64_t next_scan;          /* NEVER while there is no backlog */
	uint64_t arrivals;           /* grows whenever messages come */

	struct lane_list ready;    /* the next poll serves these */
	struct lane_list retrying; /* and these too, which wait for a credit from the next hop */
	struct held_list by_age;
	LIST_HEAD(, backlog) backlogs;
	struct lnet_slab held_slab, backlog_slab;

	struct router_pool pools[O2_ROUTER_POOLS];
	uint32_t nets[LNET_MAX_NIS]; /* the networks that buffers have left on */
	uint32_t net_count;

	struct log_limit log_limit;
	struct o2_router_stats stats;        /* but for the sums, which come from the rest */
	uint64_t pings_passed[LNET_MAX_NIS]; /* by the NI that they came on */
	struct flow_counters flows[LNET_MAX_NIS][LNET_MAX_NIS]; /* by NI, from and to */
} __rte_cache_aligned;

/* What is known of the routes to a remote network. See loops.c. */
struct loop_slot {
	_Atomic uint64_t next_probe;
	_Atomic uint64_t looping_until;
	_Atomic uint32_t net; /* that looping_until speaks of */
};

/* When an NI was last pinged. */
struct ni_life {
	o2_nid_t nid;
	uint64_t pings;
	uint64_t pinged_at;
};

struct o2_router {
	struct o2_lnet *lnet;
	_Atomic uint32_t state; /* enum o2_router_state; it changes under the node's lock */
	uint16_t tag;
	uint32_t queue_count; /* the node's data queues */
	struct router_queue *queues;

	/* These are for holders of the node's lock. */
	struct lnet_timer status_timer;
	struct ni_life lives[LNET_MAX_NIS];
	uint64_t drain_began;
	uint64_t arrivals;    /* the queues' sum, as last seen */
	uint64_t quiet_since; /* when that was seen to change */

	struct loop_slot loops[LOOP_SLOTS];
};

static inline const struct o2_conf *
router_options(const struct router_queue *rq)
{
	return rq->lq->lnet->options;
}

static inline void
count_forwarded(struct router_queue *rq, uint32_t from_ni, uint32_t to_ni, uint32_t messages,
                uint32_t bytes)
{
	LNET_COUNT(rq->flows[from_ni][to_ni].messages, messages);
	LNET_COUNT(rq->flows[from_ni][to_ni].bytes, bytes);
}

static inline void
count_dropped(struct router_queue *rq, enum o2_drop_reason reason, uint32_t messages,
              uint32_t bytes)
{
	LNET_COUNT(rq->stats.drops[reason], messages);
	LNET_COUNT(rq->stats.dropped_bytes, bytes);
}

/* Drop all the messages of a receive buffer. A sender of bulk data is told that none is wanted. */
static inline void
drop_received(struct router_queue *rq, uint32_t ni, const struct o2_rx *rx,
              enum o2_drop_reason reason)
{
	count_dropped(rq, reason, transit_count(rx), rx->length);
	o2_rx_drop(rq->lq->queues[ni], rx, 1);
}

static inline o2_nid_t
path_hop(const struct lnet_path *path)
{
	return path->via != 0 ? path->via : path->nid;
}

/*
 * The path for a source's inline messages, or NULL. Each source keeps to one of the best paths, so
 * its messages stay in order. The hash covers the path, so another path's failure does not move it.
 */
static inline const struct lnet_path *
path_for_source(struct lnet_dest *dest, o2_nid_t source)
{
	if (unlikely(dest->seen != atomic_load_explicit(dest->changes, memory_order_relaxed)))
		lnet_dest_refresh(dest);
	if (likely(dest->count <= 1))
		return dest->turn;

	const struct lnet_path *best = NULL;
	uint32_t highest = 0;

	for (const struct lnet_path *path = dest->paths; path < dest->paths + dest->count; path++) {
		uint32_t score = lnet_hash((source << 32 ^ dest->nid) + 64 * path->via + path->ni);

		if (score >= highest) {
			highest = score;
			best = path;
		}
	}
	return best;
}

/* Forward as many of a receive buffer's inline messages as can go at once, and count them. */
static __rte_always_inline enum transit_result
forward_in_place(struct router_queue *rq, uint32_t ni, struct o2_rx *rx,
                 const struct lnet_path *path)
{
	const uint32_t messages = transit_count(rx), bytes = rx->length;
	enum transit_result result =
		transit_forward(rq->lq->queues[ni], rx, path->queue, path_hop(path));

	count_forwarded(rq, ni, path->ni, messages - transit_count(rx), bytes - rx->length);
	rq->to_submit |= UINT64_C(1) << path->ni;
	return result;
}

/* The destination has taken a message. */
static inline void
note_progress(struct router_queue *rq, struct backlog *backlog)
{
	backlog->progress_at = rq->lq->now;
	if (unlikely(backlog->stalled)) {
		backlog->stalled = false;
		LNET_COUNT(rq->stats.stalled, -1);
	}
}

static inline unsigned int
lane_index(const struct o2_rx *rx)
{
	return ((rx->flags & TRANSIT_RESPONSES) != 0 ? LANE_RESPONSES : 0) |
	       (rx->data == NULL ? LANE_BULK : 0);
}

/* Move a lane to the end of a list of lanes, or with NULL take it off its list. */
static inline void
lane_move(struct lane *lane, struct lane_list *line)
{
	if (lane->line == line)
		return;
	if (lane->line != NULL)
		TAILQ_REMOVE(lane->line, lane, entry);
	lane->line = line;
	if (line != NULL)
		TAILQ_INSERT_TAIL(line, lane, entry);
}

/* Have the next poll serve the lane, if anything waits in it. */
static inline void
lane_wake(struct router_queue *rq, struct lane *lane)
{
	lane_move(lane, TAILQ_EMPTY(&lane->waiting) ? NULL : &rq->ready);
}

static inline void
lanes_wake(struct router_queue *rq, struct lane_list *line)
{
	while (!TAILQ_EMPTY(line))
		lane_wake(rq, TAILQ_FIRST(line));
}

#endif /* O2_ROUTER_STATE_H */
