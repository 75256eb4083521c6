/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's record of a next hop: its connections, and what waits to be sent or handed over. */
#ifndef O2_QUEUE_PEER_H
#define O2_QUEUE_PEER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "conn.h"

/*
 * An ACK or a REPLY that could not be sent at once. A request that needs an answer reserves one of
 * these before the application sees it. So settling a message never fails, and a response that
 * waits for a credit does not hold the request's receive buffer.
 */
struct response {
	STAILQ_ENTRY(response) entry;
	struct peer *peer;
	struct tx *source;    /* the data of a REPLY; NULL for an ACK, or the answer to a ping */
	uint64_t incarnation; /* of the next hop, when the request came */
	uint32_t tag;         /* of the connection that brought the request */
	struct lnet_fields fields;
};

STAILQ_HEAD(response_list, response);

/* Which of the queue's lists a peer is on, for sending and again for delivering. */
enum peer_turn {
	TURN_NONE,
	TURN_DUE,     /* queue->to_send, or queue->to_deliver */
	TURN_BLOCKED, /* queue->blocked, or queue->stalled */
};

/* A peer's counters. They lie apart from its record because any thread may read them. */
struct peer_traffic {
	_Atomic o2_nid_t nid; /* 0 while there is no such peer */
	_Atomic uint64_t tx_messages, tx_bytes, rx_messages, rx_bytes;
};

struct peer {
	o2_nid_t nid;
	struct tx_list waiting; /* requests, in the order of submission */
	uint64_t waiting_bytes;
	/* The connection that the next request goes on, or NULL if requests must wait. */
	struct conn *sender;
	struct peer_traffic *traffic;
	struct response_list responses; /* they are sent before requests */
	uint32_t responses_reserved;    /* this peer's part of the queue's "responses" */
	uint8_t send_turn;              /* enum peer_turn */
	uint8_t deliver_turn;
	bool short_of_credits; /* it has spent all but its last credit since it was last idle */
	bool watched;          /* it is on the deadline scan's list */
	bool moved;            /* something was sent to it since the last scan */

	/*
	 * Messages that came before their connection's ESTABLISHED, and all that came after one of
	 * those on any connection, so that the order is kept.
	 */
	struct rx_buffer_list early;
	struct rx_buffer_list ready; /* requests that wait for o2_rx_burst() */
	STAILQ_ENTRY(peer) deliver_entry;
	TAILQ_ENTRY(peer) send_entry;
	/* OPEN and LINGERING, oldest first. With conns_per_peer above 1, sending rotates them. */
	struct conn_list open;

	uint32_t retiring; /* closing connections, whose requests a newer one must not overtake */
	uint32_t keys;     /* memory windows that its sinks hold */
	uint32_t bounce_bytes[2]; /* by enum bounce_use */
	struct conn_list conns;   /* in every state */
	TAILQ_ENTRY(peer) watch_entry;
	uint64_t stalled_since; /* when it last had a backlog and took nothing, or 0 */
	bool wanted;            /* control was last told that it needs a connection */
	struct notice_slot notice_slot;
};

TAILQ_HEAD(peer_list, peer);
STAILQ_HEAD(peer_fifo, peer);

#endif /* O2_QUEUE_PEER_H */
