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
#include "group.h"
#include "mailbox/ni.h"
#include "node_hooks.h"
#include "o2_peer.h"
#include "o2_rx.h"
#include "peer.h"

#define QUEUE_BURST 64
#define RECENT_PEER_BITS 9
/* The receive buffers that one queue may have at other queues at once: see relay.c. */
#define RELAY_MAX 16

/* The connection that inline messages are being written to. writer.h explains it. */
struct writer {
	/* A request for this nid and via, and shorter than length_limit, may be written next. */
	o2_nid_t nid, via;
	uint32_t length_limit; /* 0 unless the writer is bound for our own requests */
	uint8_t pack_type;     /* enum pack_type, or 0 to send an IMMEDIATE for each message */
	bool for_responses;
	bool foreign;       /* a copied descriptor was submitted on another queue */
	uint64_t answering; /* the ticket of a buffer whose requests may be answered next, or 0 */
	struct conn *conn;  /* NULL while the writer is not bound */

	uint8_t *message; /* begun at the driver and not yet posted, or NULL */
	uint8_t *at;      /* the end of what is written in it */
	uint8_t *limit;   /* the end of a pack's room */

	/* These are gathered until writer_end(). */
	struct tx *first_copied, *last_copied; /* a chain of TX_COPIED, if the latter is set */
	uint64_t requests, payload_bytes, asked_bytes;

	struct lnet_ends ends; /* for routed packs and IMMEDIATEs */
};

/* Receive buffers of one connection, on their way back to the driver. */
struct repost_batch {
	struct conn *conn;
	uint32_t count;
	uint16_t refunds[4]; /* by enum rx_refund */
	uint32_t ids[QUEUE_BURST];
};

/* Descriptors on their way to one other queue's inbox. */
struct outbox {
	struct o2_queue *to;
	uint32_t count;
	struct o2_tx *txs[QUEUE_BURST];
};

/* How a data queue hands its messages to a client queue: see o2_queue_forward(). */
struct rx_forward {
	struct o2_queue *client; /* NULL unless the queue forwards */
	struct rte_ring *messages;
	struct rte_ring *settlements;
	uint32_t unsettled;
	struct o2_queue *next; /* another data queue that forwards to the same client */
};

/* A descriptor that a message from the peer will name. The table has a row for each descriptor. */
struct awaited {
	uint64_t cookie; /* 0 while the row is not in use */
	struct tx *tx;
};

enum bounce_use {
	BOUNCE_SOURCE,
	BOUNCE_SINK, /* its pool holds nothing else, since a peer may have a key to all of it */
};

struct queue_setup {
	struct o2_port *port;
	uint64_t (*now)(const struct o2_port *port); /* read only for a "timeout_ms" */
	const struct ni *ni;
	struct queue_group *group;
	uint32_t position;              /* the port's, in the group */
	uint32_t generation;            /* differs from that of earlier ports at this position */
	struct o2_queue *const *queues; /* the port's data queues, then its client queues */
	struct wakeup *control_wakeup;
	uint32_t index;
};

struct o2_queue {
	/* Other lcores use these. */
	struct rte_ring *inbox; /* submissions, completions and relayed buffers from other queues */
	struct wakeup wakeup;
	struct queue_setup setup;
	struct channel channel;
	atomic_bool handing_over; /* a client queue has descriptors that no ring shows yet */

	struct writer writer __rte_cache_aligned;
	struct fab_burst_ops burst;
	struct fab_cq *cq; /* NULL in a client queue */
	const struct ni *ni;
	struct owner owner;
	bool polling;       /* it has a CQ, and the device is there */
	uintptr_t stopping; /* 0 or 1: a word, since each poll ORs it with pointers */
	bool finished;      /* control has been told that the stop is complete */
	uint64_t now;
	uint64_t next_scan;
	uint64_t max_queued_bytes;
	uint32_t conns_per_peer;
	uint32_t max_conns; /* the size of conns; 0 in a client queue */
	struct queue_hooks hooks;

	struct conn **conns; /* by CONN_TAG_INDEX() */
	struct tx_list done;
	struct peer_list to_send;    /* they have something to send */
	struct peer_list blocked;    /* they wait for the driver, a window or a bounce buffer */
	struct peer_fifo to_deliver; /* they have messages for the application */
	struct peer_fifo stalled;    /* their next message waits for one of the "responses" */
	struct peer_list watched;    /* they may have descriptors with deadlines */
	struct conn_list closing;
	struct repost_batch repost;
	struct outbox outbox;
	uint32_t away; /* our descriptors and receive buffers that are at other queues */

	uint64_t instance; /* the half of an LNet handle that names this queue */
	uint64_t cookie_serial;
	struct awaited *awaited; /* by a descriptor's index */
	uint32_t descriptor_count;

	uint32_t responses_left;  /* that no request has reserved */
	uint32_t responses_share; /* that one peer may reserve */
	uint32_t responses_made;  /* the table's pages are touched only when they are needed */
	struct response *responses;
	struct response_list free_responses;

	uint32_t relayed;
	struct rx_buffer_list to_relay;
	uint32_t get_reqs;
	uint32_t ping_txs;            /* descriptors that the queue took to answer pings */
	struct bounce_pool bounce[2]; /* by enum bounce_use */

	struct rte_hash *peer_table;
	struct peer *peers;
	struct peer_traffic *traffic; /* parallel to peers */
	_Atomic uint32_t peers_end;   /* no record lies at or above it */
	struct peer nobody;           /* stands in where there is no record */
	struct peer_traffic nobodys_traffic;
	uint64_t next_keepalive_scan;

	struct rx_forward forward;
	struct o2_queue *forwarders; /* of a client queue */
	struct o2_queue *next_forwarder;

	struct notice_slot notice_slot;
	uint64_t driver_strays; /* cq->stray, as last counted */
	struct lnet_simple_ping ping;
	struct lnet_ends screened; /* of the latest harmless message in transit */
	struct counters counters;

	/* A cache in front of peer_table. No entry is NULL: an unused one points at nobody. */
	struct peer *recent_peers[1U << RECENT_PEER_BITS];
};

/* An index from conf->queues up makes a client queue. */
int queue_create(const struct queue_setup *setup, struct o2_queue **created,
                 struct o2_error *error);
void queue_destroy(struct o2_queue *queue);

/* Let the other queues of the group find this one. Its port is complete by now. */
void queue_join_group(struct o2_queue *queue);

/* The memory that a data queue registers when it is created. */
size_t queue_locked_bytes(const struct o2_conf *conf);

/* The size of shared_conn.queue_space. */
size_t queue_conn_size(uint16_t receives);

/* See o2_queue_arm(). Returns the next deadline: now if there is work, or NEVER. */
uint64_t queue_arm(struct o2_queue *queue, uint64_t now);

/* After a stop: take back the receive buffers that the application never settled. */
void queue_abandon_messages(struct o2_queue *queue);

/* Read the traffic of the peers from *cursor on, and advance it. Any thread. */
unsigned int queue_read_traffic(const struct o2_queue *queue, uint32_t *cursor,
                                struct o2_peer_traffic *traffic, unsigned int count);

/* Log, at a limited rate, and count a call that broke the API's rules. Any thread. */
void queue_report_misuse(struct o2_queue *queue, const char *call, const char *mistake)
	__attribute__((cold));

/* For a ring's one consumer: the opposite of rte_ring_empty(), in fewer instructions. */
static inline bool
ring_has_items(const struct rte_ring *ring)
{
	return __atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED) !=
	       *(const uint32_t *)(uintptr_t)&ring->cons.head;
}

/* Whether o2_tx_done() would return anything. */
static inline bool
queue_has_completions(const struct o2_queue *queue)
{
	return !STAILQ_EMPTY(&queue->done);
}

/* False if o2_rx_burst() is sure to return nothing. */
static inline bool
queue_may_have_messages(const struct o2_queue *queue)
{
	return ((uintptr_t)STAILQ_FIRST(&queue->to_deliver) | (uintptr_t)queue->forwarders) != 0;
}

/* The connection with that tag, in any state, or NULL. */
static inline struct conn *
queue_find_conn(const struct o2_queue *queue, uint32_t tag)
{
	struct conn *conn =
		CONN_TAG_INDEX(tag) < queue->max_conns ? queue->conns[CONN_TAG_INDEX(tag)] : NULL;

	return conn != NULL && conn->tag == tag ? conn : NULL;
}

#endif /* O2_QUEUE_QUEUE_H */
