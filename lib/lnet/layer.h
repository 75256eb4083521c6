/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The LNet layer's core: what its services (portals, pings, routes, selftest) have in common.
 * Everything under an o2_lnet_queue belongs to that queue's thread.
 */
#ifndef O2_LNET_LAYER_H
#define O2_LNET_LAYER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <rte_common.h>
#include <rte_cycles.h>

#include "common/nanotime.h"
#include "o2_portal.h"
#include "slab.h"

#define LNET_BURST 32

struct lnet_portals;
struct lnet_rails;
struct lnet_routes;

/* Counters have one writer, and any thread may read them. */
#define LNET_COUNT(counter, n) __atomic_store_n(&(counter), (counter) + (n), __ATOMIC_RELAXED)

/* Add one struct of uint64_t counters to another. */
void lnet_sum_counters(void *sum, const void *part, size_t size);

/* Whether the reserved members of a caller's struct are unset. */
bool lnet_is_zero(const void *reserved, size_t size);

struct lnet_timer {
	struct lnet_timer *child, *next;
	struct lnet_timer *before; /* its previous sibling, or else its parent */
	uint64_t when;             /* 0 while it is not set */
	void (*expired)(struct lnet_timer *timer);
};

void lnet_timer_set(struct o2_lnet_queue *lq, struct lnet_timer *timer, uint64_t when);
void lnet_timer_cancel(struct o2_lnet_queue *lq, struct lnet_timer *timer);
unsigned int lnet_timers_run(struct o2_lnet_queue *lq);

/* A send or an accept. It waits for a descriptor, so submitting one cannot fail. */
struct lnet_op {
	STAILQ_ENTRY(lnet_op) link;
	struct o2_tx args;      /* copied to the descriptor; gets its status and actual */
	const struct o2_rx *rx; /* the message to accept, or NULL to send */
	void (*done)(struct o2_lnet_queue *lq, struct lnet_op *op);
};

STAILQ_HEAD(lnet_ops, lnet_op);

void lnet_submit(struct o2_lnet_queue *lq, struct lnet_op *op);
unsigned int lnet_flush_ops(struct o2_lnet_queue *lq);
bool lnet_reserve_descriptors(struct o2_lnet *lnet);

/*
 * A received message. Only its home, the queue that received it, can settle it, and only its owner
 * may touch what it matches. Where those differ, this record travels between them:
 *
 *   home ── MATCH ──▶ owner ── DROP ──▶ home
 *                           └─ ACCEPT ─▶ home ── FINISH ──▶ owner ── FREE ──▶ home
 */
enum lnet_step {
	LNET_STEP_MATCH,
	LNET_STEP_DROP,
	LNET_STEP_ACCEPT,
	LNET_STEP_FINISH,
	LNET_STEP_FREE,
};

struct lnet_msg;
typedef void lnet_msg_fn(struct o2_lnet_queue *lq, struct lnet_msg *msg);

/* An event that awaits collection: a message's, or else an idle entry's unlinking. */
struct lnet_note {
	STAILQ_ENTRY(lnet_note) link;
	struct lnet_msg *msg;
	bool last;
};

struct lnet_msg {
	TAILQ_ENTRY(lnet_msg) link;
	struct o2_lnet_queue *home;
	struct o2_lnet_queue *owner;
	enum lnet_step step;
	bool discovered; /* it has waited for a ping of its source */
	struct o2_rx rx;
	struct lnet_op accept;
	lnet_msg_fn *finish;
	void *context; /* this and the rest are its service's */
	uint32_t offset;
	struct lnet_note note;
};

TAILQ_HEAD(lnet_msgs, lnet_msg);

/* The owner either drops a message, or accepts it and, from finish on, frees it. */
void lnet_msg_drop(struct lnet_msg *msg);
/* finish may run before this returns. It finds the outcome in accept.args. */
void lnet_msg_accept(struct lnet_msg *msg, void *buf, uint32_t length, struct o2_mem *mem,
                     lnet_msg_fn *finish);
void lnet_msg_free(struct lnet_msg *msg);
/* Give a message to its portal's service, on its owner. */
void lnet_msg_match(struct lnet_msg *msg);
unsigned int lnet_read_inbox(struct o2_lnet_queue *lq);
unsigned int lnet_flush_outbox(struct o2_lnet_queue *lq);

/*
 * A message matched nothing, but might under another of its source's NIDs. True if it is held
 * for a ping of that source, after which it is matched again.
 */
bool lnet_discover(struct lnet_msg *msg);
bool lnet_pings_init(struct o2_lnet_queue *lq);

struct lnet_rails *lnet_rails_create(void);
/* Record what a ping of nid showed. info is NULL if the answer was of no use. */
void lnet_rails_learn(struct lnet_rails *rails, o2_nid_t nid, const struct o2_ping_info *info);
bool lnet_rails_known(const struct lnet_rails *rails, o2_nid_t nid);

/* Make the table, and add the routes of the port's option. */
int lnet_routes_init(struct o2_lnet *lnet, struct o2_error *error);

void lnet_portals_free(struct lnet_portals *portals);

/* Who serves a portal. It never changes once the portal's bit is set in open_portals. */
struct lnet_service {
	lnet_msg_fn *match;
	struct o2_portal_conf conf;
	void *arg;
};

int lnet_service_open(struct o2_lnet *lnet, unsigned int portal,
                      const struct lnet_service *service);

struct o2_lnet_queue {
	struct o2_lnet *lnet;
	struct o2_queue *queue;
	unsigned int index;
	struct rte_ring *inbox;  /* messages from other queues */
	struct lnet_msgs outbox; /* messages for them */
	struct lnet_ops waiting;
	bool stalled; /* a flush has left some of waiting or outbox behind */
	unsigned int spare_count;
	struct o2_tx *spare[2]; /* so that an application which empties the pool cannot starve us */
	struct lnet_timer *next_timer; /* the root of the heap, or NULL */
	struct lnet_slab msgs;
	struct lnet_slab pings;
	LIST_HEAD(, lnet_ping) discoveries;
	struct lnet_portals *portals; /* made when first needed */
	struct o2_lnet_stats stats;
} __rte_cache_aligned;

struct o2_lnet {
	struct o2_port *port;
	o2_nid_t nid;
	struct o2_lnet_conf conf;
	uint64_t epoch; /* in cycles */
	double ns_per_cycle;
	_Atomic uint64_t open_portals;
	struct lnet_service services[O2_PORTALS];
	struct lnet_rails *rails;
	struct lnet_routes *routes;
	struct o2_lnet_queue *main;
	unsigned int queue_count;
	struct o2_lnet_queue *queues;
};

/* Never 0. */
static inline uint64_t
lnet_now(const struct o2_lnet *lnet)
{
	return SECOND +
	       (int64_t)((int64_t)(rte_get_timer_cycles() - lnet->epoch) * lnet->ns_per_cycle);
}

static inline bool
lnet_portal_is_open(const struct o2_lnet *lnet, unsigned int portal)
{
	return portal < O2_PORTALS &&
	       (atomic_load_explicit(&lnet->open_portals, memory_order_acquire) >> portal & 1);
}

#endif /* O2_LNET_LAYER_H */
