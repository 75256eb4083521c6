/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's record of a next hop: its connections, and what waits to go out or be handed over. */
#ifndef O2_QUEUE_PEER_H
#define O2_QUEUE_PEER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "conn.h"
#include "wire/pack.h"

enum request_form {
	REQUEST_INLINE,
	REQUEST_PUT_REQ,
	REQUEST_GET_REQ,
};

/*
 * A received request that needs an answer. It is reserved before the application sees the
 * message, so settling a message never fails, and an answer never pins a receive buffer.
 */
struct request {
	STAILQ_ENTRY(request) entry;
	struct peer *peer;
	struct tx *source;    /* a REPLY's data; NULL for a ping's */
	uint64_t incarnation; /* of the requester */
	uint32_t tag;         /* of the connection that brought it */
	struct lnet_fields
		response; /* an ACK or a REPLY, for all of the length until it is settled */
	uint8_t form;     /* enum request_form */
};

STAILQ_HEAD(request_list, request);
TAILQ_HEAD(conn_list, conn);

/* The queue's lists that a peer can be on. */
enum peer_turn {
	TURN_NONE,
	TURN_DUE,     /* queue->to_push, or queue->to_deliver */
	TURN_BLOCKED, /* queue->blocked, or queue->stalled */
};

struct peer {
	o2_nid_t nid;
	struct tx_list waiting; /* requests, in the order of submission */
	uint64_t waiting_bytes;
	struct request_list responses; /* they go first */
	struct conn_list open;         /* OPEN and LINGERING, oldest first unless they rotate */
	uint32_t retiring; /* connections whose requests a newer one must not overtake */
	uint8_t push_turn; /* enum peer_turn */
	uint8_t deliver_turn;
	bool watched; /* on the deadline scan's list */
	bool moved;   /* it sent a request or a response since the last scan */
	TAILQ_ENTRY(peer) push_entry;

	/* Came before their connection's ESTABLISHED, or behind one that did, on any connection. */
	struct slot_list early;
	struct slot_list ready;           /* received, and not yet handed over */
	const struct pack_record *cursor; /* inside the first ready slot, or NULL */
	TAILQ_ENTRY(peer) deliver_entry;
	uint32_t requests;

	uint32_t keys;
	uint32_t bounce_bytes[2]; /* of sources, and of sinks */
	struct conn_list conns;   /* in every state */
	TAILQ_ENTRY(peer) watch_entry;
	uint64_t stalled_since;
	bool wanted; /* as control last heard */
	struct notice_slot notice_slot;
};

TAILQ_HEAD(peer_list, peer);

void peer_init(struct peer *peer, o2_nid_t nid);

struct peer *peer_find(struct o2_queue *queue, o2_nid_t nid);

/* Find or create. NULL if the table is full. */
struct peer *peer_get(struct o2_queue *queue, o2_nid_t nid);

/* Free the record if nothing refers to it. Only the deadline scan does, so others can hold one. */
void peer_reclaim(struct o2_queue *queue, struct peer *peer);

/* Tell control if the need for a connection has changed. */
void peer_update_want(struct o2_queue *queue, struct peer *peer);

/* Fail every request that has not been sent. */
void peer_fail_waiting(struct o2_queue *queue, struct peer *peer, int status);

#endif /* O2_QUEUE_PEER_H */
