/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The node and its queues: the state that all of lib/lnet shares. See README.md.
 *
 * Everything in a struct o2_lnet_queue belongs to that queue's thread. The NIs, peers and routes
 * are shared by all queues. Whoever changes them holds the node's lock, and a reader takes none: it
 * reads between lnet_read_begin() and lnet_read_retry(), as with a seqlock. Unlike rte_seqlock, all
 * the data is atomic, so ThreadSanitizer can check it.
 */
#ifndef O2_LNET_LNET_H
#define O2_LNET_LNET_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_pause.h>

#include "config/conf.h"
#include "o2_loop.h"
#include "o2_portal.h"
#include "o2_rail.h"
#include "port/port_node.h"
#include "slab.h"
#include "timer.h"

#define LNET_BURST 32
#define LNET_MAX_NIS PORT_GROUP_MAX
#define LNET_MAX_SERVICES 8

struct lnet_msg;
struct o2_lnet_queue;

/* Run a statement for each set bit of mask, with index as the bit's number. */
/* NOLINTBEGIN(bugprone-macro-parentheses): index is declared here */
#define LNET_FOREACH_BIT(index, mask)                                            \
	for (uint64_t index##_left = (mask), index;                              \
	     index##_left != 0 && (index = __builtin_ctzll(index##_left), true); \
	     index##_left &= index##_left - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Counters have one writer, and any thread may read them. */
#define LNET_COUNT(counter, n) __atomic_store_n(&(counter), (counter) + (n), __ATOMIC_RELAXED)

/* The health of a local NI or of a peer's NID, and the state of its recovery pings. */
struct lnet_health {
	_Atomic uint32_t value; /* 0 to O2_HEALTH_MAX */
	uint32_t misses;        /* recovery pings that failed in a row */
	uint32_t relapses;      /* failures that each came soon after the one before */
	uint64_t charged_at;    /* when a failure last lowered it */
	uint64_t next_ping;     /* no recovery ping starts before this */
	uint64_t failures;
	uint64_t pings;
};

/* What the "udsp" rules say of one NI, local or remote. The masks have a bit for each rule. */
struct lnet_preference {
	_Atomic uint32_t priority;
	_Atomic uint32_t net_priority;
	_Atomic uint64_t pairs;      /* the rules that pair it with an NI at the other end */
	_Atomic uint64_t gateways;   /* the rules that prefer some gateway for reaching it */
	_Atomic uint64_t as_gateway; /* the rules that prefer it as a gateway */
};

/* One way between this node and another. */
struct lnet_pair {
	o2_nid_t source; /* the local NI's NID */
	o2_nid_t nid;
	o2_nid_t via; /* the gateway, or 0 */
};

/* Where an NI's port is in its life. Queues drive it from OPEN until they let go in CLOSING. */
enum lnet_port_phase {
	LNET_PORT_NONE,     /* the place in the array is free */
	LNET_PORT_OPENING,  /* a thread has reserved the place, and is opening the port */
	LNET_PORT_OPEN,     /* it serves */
	LNET_PORT_STOPPING, /* it closes its connections */
	LNET_PORT_DRAINING, /* it has stopped, and waits for its messages to be settled */
	LNET_PORT_CLOSING,  /* it waits for every thread to let go of it */
};

/* A local NI. */
struct lnet_ni {
	_Atomic o2_nid_t nid;
	_Atomic uint32_t state; /* enum o2_ni_state, or 0 without a port */
	_Atomic int32_t socket;
	_Atomic uint32_t since; /* the sequence number of the first ping data that listed it */
	_Atomic uint64_t resends;
	_Atomic bool drained; /* the control thread has seen that port_is_drained() */
	struct lnet_health health;
	struct lnet_preference preference;
	/* The rest is for holders of the lock. */
	struct o2_lnet *lnet;
	struct o2_port *port;
	enum lnet_port_phase phase;
	uint32_t holders;   /* the threads whose lnet_port_set has the port */
	bool reported_down; /* a router lists it as down, although its link is up */
	uint32_t next_peer; /* where the search for the target of a recovery ping goes on */
	struct lnet_timer recovery, removal;
};

/* One thread's view of the node's ports. A port is not closed while a set holds it. */
struct lnet_port_set {
	uint64_t held;    /* a bit for each NI */
	uint64_t leaving; /* of those, the ones that this thread is to let go of */
	uint64_t stopped; /* and the ones that it has told to stop */
	uint32_t version; /* the node's ports_version when the set was last brought up to date */
	struct o2_port *ports[LNET_MAX_NIS];
};

/* The table of peers. See peer.h. */
struct lnet_peers {
	_Atomic(struct lnet_peer_ni *) *buckets;
	uint32_t mask;
	uint32_t hand;   /* the peer that was last considered for reclaiming */
	uint64_t claims; /* numbers the claims to be a primary NID */
	struct lnet_slab peers, nis;
	void (*tend)(struct lnet_timer *timer);
};

/* The table of routes. See route.h. */
struct lnet_routes {
	_Atomic(struct lnet_route *) buckets[256]; /* by target network */
	struct lnet_slab routes, gateways;
	void (*check)(struct lnet_timer *timer);
};

/* A queue's records of destinations. See dest.h. */
struct lnet_dests {
	LIST_HEAD(lnet_dest_bucket, lnet_dest) *buckets;
	uint64_t *hop_loads; /* bytes in flight to each next hop, by its place in the peer table */
	uint32_t mask;       /* for both arrays */
	uint32_t hand;       /* the record that was last considered for recycling */
	struct lnet_slab slab;
};

/* Who takes a portal's messages. It never changes once the portal's bit is set in open_portals. */
struct lnet_portal {
	const struct lnet_service *service; /* takes them in bursts; or NULL, and then: */
	void (*match)(struct o2_lnet_queue *lq, struct lnet_msg *msg);
	struct o2_portal_conf conf;
	void *arg;
};

/* See service.h. */
struct lnet_service {
	const struct lnet_service_ops *ops;
	void *arg;
};

/* The argument of a port queue's hooks. */
struct lnet_attachment {
	struct o2_lnet_queue *lq;
	uint32_t ni;
};

struct o2_lnet_queue {
	struct o2_lnet *lnet;
	struct o2_queue *queue; /* the first port's */
	unsigned int index;
	uint32_t room;     /* the messages that it can still keep a record of */
	uint64_t now;      /* the time when it last read the clock, as every step does */
	bool runs_control; /* its step includes the ports' control steps */
	bool control_due;  /* it has slept, so those steps may have work */
	bool stalled;      /* the last poll left something waiting for room */

	/* Sending: send.c, dest.c and op.c. */
	uint32_t tracked; /* descriptors in flight whose path the node has noted */
	uint32_t ops;     /* descriptors in flight that carry a struct lnet_op */
	struct lnet_dest *last_dest;
	uint64_t last_run; /* when the latest run of tracked descriptors was sent */
	struct o2_tx *parked, *last_parked; /* resends that wait for room at their next hop */
	STAILQ_HEAD(lnet_ops, lnet_op) waiting;
	unsigned int spare_count;
	struct o2_tx *spare[2]; /* so that an application which empties the pool cannot starve us */

	/* Receiving: message.c and portal.c. */
	struct rte_ring *inbox;                 /* messages from other queues */
	TAILQ_HEAD(lnet_msgs, lnet_msg) outbox; /* messages for them */
	struct lnet_slab msgs;
	struct lnet_portals *portals; /* made when first needed */

	struct lnet_timers timers;
	uint64_t events_seen;
	struct lnet_slab pings;
	LIST_HEAD(, lnet_ping) identifying; /* the pings that ask who sent a message */
	struct o2_lnet_stats stats;

	struct lnet_port_set ports;
	struct o2_queue *queues[LNET_MAX_NIS]; /* by NI, where ports.held has its bit */
	uint64_t ni_loads[LNET_MAX_NIS];       /* bytes in flight from each NI */
	struct lnet_dests dests;
	struct lnet_attachment attachments[LNET_MAX_NIS];
	uint8_t ping_data[O2_INLINE_MAX]; /* this queue's copy, with which its ports answer */
} __rte_cache_aligned;

struct o2_lnet {
	/* These are fixed, or change only when the node is configured. */
	struct o2_port *port; /* the first */
	o2_nid_t nid;         /* the primary */
	const struct o2_conf *options;
	struct o2_lnet_conf conf;
	bool multi_rail;
	bool owns_ports;       /* it came from o2_lnet_open() */
	_Atomic bool direct;   /* it has one NI and no routes, so there is nothing to choose */
	_Atomic bool forwards; /* a service takes the messages for other networks */
	_Atomic bool stopping;
	_Atomic bool siblings_running; /* some port other than the first has not stopped */
	struct o2_lnet_queue *main;
	unsigned int queue_count;
	struct o2_lnet_queue *queues;
	_Atomic uint64_t open_portals;
	_Atomic uint32_t service_count;
	struct lnet_service services[LNET_MAX_SERVICES];
	const struct lnet_service *transit; /* valid once forwards is set */
	struct lnet_portal portals[O2_PORTALS];

	/* Every step reads these, and they change only under the lock. */
	_Atomic uint32_t changes __rte_cache_aligned; /* odd while a writer is at work */
	_Atomic uint32_t version;       /* changes with the NIs, routes, gateways and preferences */
	_Atomic uint32_t ports_version; /* changes with the ports' phases and the ping data */
	_Atomic uint64_t upkeep_due;    /* the first timer of upkeep is not before this */
	_Atomic uint64_t events_made;

	pthread_mutex_t lock __rte_cache_aligned;
	struct lnet_timers upkeep; /* the main queue runs these timers, holding the lock */
	uint32_t upkeep_pings;     /* pings and pushes that they have in flight */
	struct lnet_event *events; /* the latest, as a circular buffer; NULL if nobody listens */
	struct udsp *udsp;
	bool advertises_routing;
	uint32_t sequence; /* of the ping data */
	uint32_t ping_length;
	uint8_t ping_data[32 + 16 * LNET_MAX_NIS];
	struct lnet_ni nis[LNET_MAX_NIS];
	struct lnet_peers peers;
	struct lnet_routes routes;
};

/* The node's time in nanoseconds, which is virtual in the simulator. It is never 0. */
static inline uint64_t
lnet_now(const struct o2_lnet *lnet)
{
	return port_now(lnet->port) ?: 1;
}

/* Set or move a timer that runs on this queue. Queue's thread. */
static inline void
lnet_timer_set(struct o2_lnet_queue *lq, struct lnet_timer *timer, uint64_t when)
{
	lnet_timers_set(&lq->timers, timer, when);
}

static inline void
lnet_timer_cancel(struct o2_lnet_queue *lq, struct lnet_timer *timer)
{
	lnet_timers_cancel(&lq->timers, timer);
}

/* Whether o2_lnet_stop() was called, or the first port has stopped. Any thread. */
static inline bool
lnet_stopping(const struct o2_lnet *lnet)
{
	return lnet->stopping || o2_port_stopped(lnet->port);
}

static inline void
lnet_wake_all(const struct o2_lnet *lnet)
{
	for (unsigned int i = 0; i < lnet->queue_count; i++)
		o2_queue_wake(lnet->queues[i].queue);
}

/* The lock is not part of what a const node promises to leave alone. */
static inline void
lnet_lock(const struct o2_lnet *lnet)
{
	pthread_mutex_lock((pthread_mutex_t *)(uintptr_t)&lnet->lock);
}

/* With the lock held: make readers wait and try again, until lnet_unlock(). */
static inline void
lnet_write_begin(struct o2_lnet *lnet)
{
	lnet->changes |= 1;
}

/* With the lock held: announce a change that may affect the paths to any destination. */
static inline void
lnet_changing(struct o2_lnet *lnet)
{
	lnet_write_begin(lnet);
	lnet->version = lnet->changes;
}

static inline void
lnet_unlock(const struct o2_lnet *held)
{
	struct o2_lnet *lnet = (struct o2_lnet *)(uintptr_t)held;

	if (lnet->changes & 1)
		lnet->changes++;
	pthread_mutex_unlock(&lnet->lock);
}

/* The caller must not hold the lock. */
static inline uint32_t
lnet_read_begin(const struct o2_lnet *lnet)
{
	uint32_t changes;

	while ((changes = lnet->changes) & 1)
		rte_pause();
	return changes;
}

static inline bool
lnet_read_retry(const struct o2_lnet *lnet, uint32_t begun)
{
	return lnet->changes != begun;
}

/* With the lock held: have the main queue run a timer of upkeep no later than when. */
static inline void
lnet_upkeep_by(struct o2_lnet *lnet, struct lnet_timer *timer, uint64_t when)
{
	when = when ?: 1;
	if (when == NEVER || (timer->when != 0 && timer->when <= when))
		return;
	lnet_timers_set(&lnet->upkeep, timer, when);
	if (when < lnet->upkeep_due) {
		lnet->upkeep_due = when;
		o2_queue_wake(lnet->main->queue);
	}
}

/* Whether the NI belongs to the node and is not being removed. Its link may be down. */
static inline bool
lnet_ni_is_active(const struct lnet_ni *ni)
{
	uint32_t state = ni->state;

	return state == O2_NI_UP || state == O2_NI_DOWN;
}

/* A bit for each active NI on that network, or with net 0 on any. */
static inline uint64_t
lnet_active_nis(const struct o2_lnet *lnet, uint32_t net)
{
	uint64_t mask = 0;

	for (unsigned int i = 0; i < LNET_MAX_NIS; i++)
		if (lnet_ni_is_active(&lnet->nis[i]) &&
		    (net == 0 || o2_nid_net(lnet->nis[i].nid) == net))
			mask |= UINT64_C(1) << i;
	return mask;
}

/* The index of the NI that has nid, in whatever state, or -1. */
static inline int
lnet_ni_index(const struct o2_lnet *lnet, o2_nid_t nid)
{
	for (int i = 0; i < LNET_MAX_NIS; i++)
		if (lnet->nis[i].nid == nid && lnet->nis[i].state != 0)
			return i;
	return -1;
}

static inline void
lnet_health_init(struct lnet_health *health)
{
	health->value = O2_HEALTH_MAX;
	health->misses = health->relapses = 0;
	health->charged_at = health->next_ping = health->failures = health->pings = 0;
}

static inline uint32_t
lnet_hash(uint64_t value)
{
	value *= UINT64_C(0x9e3779b97f4a7c15);
	return ((value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

static inline bool
lnet_portal_is_open(const struct o2_lnet *lnet, unsigned int portal)
{
	return portal < O2_PORTALS &&
	       (atomic_load_explicit(&lnet->open_portals, memory_order_acquire) >> portal & 1);
}

/* Add one struct of uint64_t counters to another. */
static inline void
lnet_sum_counters(void *sum, const void *part, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)sum)[i] +=
			__atomic_load_n((const uint64_t *)part + i, __ATOMIC_RELAXED);
}

/* Whether the reserved members of a caller's struct are unset. */
static inline bool
lnet_is_zero(const void *reserved, size_t size)
{
	uint8_t any = 0;

	for (size_t i = 0; i < size; i++)
		any |= ((const uint8_t *)reserved)[i];
	return any == 0;
}

#endif /* O2_LNET_LNET_H */
