/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the layers above a port need of a queue beyond the public API. Every function here runs on
 * the queue's thread, or before the queue is first driven.
 */
#ifndef O2_QUEUE_NODE_HOOKS_H
#define O2_QUEUE_NODE_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_rx.h"
#include "sizes.h"
#include "wire/lnet_header.h"

enum queue_peer_change {
	QUEUE_PEER_CONNECTED, /* a connection opened */
	/* A connection is gone. Messages that were sent on it without a descriptor may be lost. */
	QUEUE_PEER_CONN_LOST,
	QUEUE_PEER_DIAL_FAILED, /* the requests that waited for a connection have failed */
};

struct queue_peer_event {
	enum queue_peer_change change;
	int status;           /* why, as a descriptor would report it; or 0 */
	o2_nid_t nid;         /* the next hop */
	uint64_t incarnation; /* of that connection's other end; 0 for a failed dial */
	bool connected;       /* the peer has an open connection now */
};

/* A queue reads its hooks as it runs. A zeroed struct changes nothing. */
struct queue_hooks {
	/* o2_rx_burst() hands out at most this many messages. The rest keep their credits. */
	const uint32_t *rx_room;
	/*
	 * The answer to pings, in place of the port's own. The buffer must hold O2_INLINE_MAX bytes
	 * and outlive the port. While it is set, discovery pushes go to o2_rx_burst() like any PUT.
	 */
	const void *ping_data;
	uint32_t ping_length;
	/* Accept a response from another NID than the request named, as Multi-Rail peers send. */
	bool any_responder;
	/* Hand out messages for other networks, with the op OP_TRANSIT, in place of dropping them.
	 */
	bool transit;
	/* Runs in the middle of o2_queue_poll(), so it must only take note, and call no port. */
	void (*peer_changed)(void *arg, const struct queue_peer_event *event);
	void *arg;
};

/* The queue's own hooks, for the caller to change. Only rx_room applies to a client queue. */
struct queue_hooks *queue_hooks(struct o2_queue *queue);

/* The port's time at the queue's latest poll, which costs no clock read. */
uint64_t queue_time(const struct o2_queue *queue);

/* o2_queue_poll() at a time that the caller has just read with port_now(). */
unsigned int queue_poll_at(struct o2_queue *queue, uint64_t now);

/* Complete a descriptor that the caller owns, without sending it: o2_tx_done() returns it. */
void queue_fail_tx(struct o2_queue *queue, struct o2_tx *pub, int status);

/* The node's TX_NODE_SPACE bytes. They start as zeroes, and the port never touches them. */
void *tx_node_space(struct o2_tx *tx);

/* The op of a message for another node. See transit.h. */
#define OP_TRANSIT 2

#endif /* O2_QUEUE_NODE_HOOKS_H */
