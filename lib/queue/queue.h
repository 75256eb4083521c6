/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue: the state that one data lcore owns, and the calls that the port makes on it. */
#ifndef O2_QUEUE_QUEUE_H
#define O2_QUEUE_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ring.h>

#include "bounce.h"
#include "common/counters.h"
#include "common/owner.h"
#include "common/wakeup.h"
#include "mailbox/ni.h"
#include "o2_rx.h"
#include "peer.h"
#include "pool.h"

#define QUEUE_BURST 64

/* Receive buffers of one connection on their way back to the driver. */
struct repost_batch {
	struct conn *conn;
	uint32_t count;
	uint16_t refunds[3]; /* by enum slot_refund */
	uint32_t ids[QUEUE_BURST];
};

/* Descriptors on their way to one other queue's ring. */
struct outbox {
	struct o2_queue *to;
	uint32_t count;
	struct o2_tx *txs[QUEUE_BURST];
};

/* Hands a data queue's messages to a client queue. */
struct feed {
	struct o2_queue *client;
	struct rte_ring *messages;
	struct rte_ring *verdicts;
	uint32_t unsettled;
	struct o2_queue *next; /* the client's next feeder */
};

struct queue_setup {
	struct o2_port *port;
	const struct ni *ni;
	const struct tx_pool *pool;
	struct o2_queue *const *queues; /* the port's data queues, then its client queues */
	struct wakeup *control_wakeup;
	uint32_t index;
};

struct o2_queue {
	/* Other lcores use these. */
	struct rte_ring *inbox; /* submissions, and completions from other queues */
	struct wakeup wakeup;
	struct queue_setup setup;
	struct channel channel;
	atomic_bool handing_over; /* a client queue has descriptors that no ring shows yet */

	struct fab_burst_ops burst __rte_cache_aligned;
	struct fab_cq *cq; /* NULL in a client queue */
	const struct ni *ni;
	struct capture *capture;
	struct owner owner;
	bool polling; /* it has a CQ, and the device is there */
	bool stopping;
	bool finished; /* control knows that the stop is complete */
	uint64_t now;
	uint64_t next_scan;
	uint64_t max_queued_bytes;
	uint32_t conns_per_peer;
	uint32_t max_conns;

	struct peer *last_peer; /* never NULL */
	struct conn **conns;    /* by CONN_TAG_INDEX() */
	struct tx_list done;
	struct peer_list to_push;    /* they have something to send */
	struct peer_list blocked;    /* they wait for the driver, a window or a bounce buffer */
	struct peer_list to_deliver; /* they have messages for the application */
	struct peer_list stalled;    /* their next message waits for a struct request */
	struct peer_list watched;    /* they may have descriptors with deadlines */
	struct conn_list closing;
	struct repost_batch repost;
	struct outbox outbox;
	uint32_t away; /* our descriptors at other queues */

	struct tx **by_cookie;
	uint64_t cookie_serial;
	struct request *requests;
	struct request_list free_requests;
	uint32_t requests_made; /* they are first touched when first needed */
	uint32_t get_reqs;
	uint32_t own_txs;             /* descriptors that answer pings */
	struct bounce_pool bounce[2]; /* for sources, and for nothing but sinks */

	struct rte_hash *peer_table;
	struct peer *peers;
	uint32_t peers_end; /* no record lies at or above it */
	struct peer nobody; /* stands in where there is no record */
	uint64_t next_keepalive_scan;

	struct feed feed;
	struct o2_queue *feeders; /* of a client queue */
	struct o2_queue *next_feeder;

	struct notice_slot notice_slot;
	uint64_t driver_strays;
	struct lnet_simple_ping ping;
	struct counters counters;
};

/* Indexes from conf->queues up make client queues. */
int queue_create(const struct queue_setup *setup, struct o2_queue **created,
                 struct o2_error *error);
void queue_destroy(struct o2_queue *queue);

/* What a data queue registers when it is created. */
size_t queue_locked_bytes(const struct o2_conf *conf);

/* The size of link->queue_space. */
size_t queue_conn_size(uint16_t receives);

/* See o2_queue_poll(). */
unsigned int queue_step(struct o2_queue *queue, uint64_t now);

/* See o2_queue_arm(). Returns the next deadline: now if there is work, or NEVER. */
uint64_t queue_arm(struct o2_queue *queue, uint64_t now);

/* After a stop: take back the receive buffers that the application never settled. */
void queue_abandon_messages(struct o2_queue *queue);

/* NULL, or which of the queue's accounts is wrong. */
const char *queue_audit(const struct o2_queue *queue);

struct conn *queue_find_conn(const struct o2_queue *queue, uint32_t tag);

#endif /* O2_QUEUE_QUEUE_H */
