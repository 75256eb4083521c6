/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's side of a connection: its credits, its receive buffers and its transfers. */
#ifndef O2_QUEUE_CONN_H
#define O2_QUEUE_CONN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "mailbox/shared_conn.h"
#include "rx_buffer.h"
#include "tx.h"
#include "wire/o2ib.h"

/* The peer keeps two receive buffers for NOOPs, so at most two may await their completion. */
#define CONN_NOOPS 2

enum conn_state {
	CONN_ATTACHED,   /* The handshake is under way. Messages wait in peer->early. */
	CONN_OPEN,       /* It carries traffic. */
	CONN_LINGERING,  /* It finishes what it has begun, and takes no new requests. */
	CONN_STOPPED,    /* It posts nothing more, and control is disconnecting it. */
	CONN_DRAINING,   /* The QP is in the error state, and its last completions come in. */
	CONN_DETACHED,   /* Control is destroying the QP. */
	CONN_RECLAIMING, /* The QP is gone, but the CQ may still hold stale completions. */
	CONN_HELD,       /* Only receive buffers remain, which the application has not settled. */
};

/* The bytes with which every IMMEDIATE between the connection's own two ends begins. */
struct immediate_prefix {
	struct o2ib_header header;
	struct lnet_ends ends;
} WIRE_PACKED;

struct conn {
	struct o2_queue *queue;
	struct peer *peer;
	struct fab_qp *qp;
	uint32_t tag;
	uint8_t state;  /* enum conn_state */
	bool inspected; /* what it sends gets a checksum, or is captured */
	/* It is established, has not misbehaved, is not captured, and no early message waits. */
	bool receives_plainly;
	bool keepalive_due;
	bool heard; /* it has received something since the last deadline scan */

	uint32_t inline_max;   /* the longest payload that travels inline between its own ends */
	uint32_t credits;      /* SENDs that the peer has receive buffers for */
	uint32_t kept_credits; /* 1 if both ends keep their last credit for responses */
	uint32_t reserved; /* rendezvous that we may start, since we have buffers for the answer */
	uint32_t peer_credits; /* the peer's credits, counting those that are on their way to it */
	uint32_t owed;         /* buffers that we have posted again, and not told the peer of */
	uint32_t owed_limit;   /* this many owed credits are worth a NOOP */

	/* The driver numbers a QP's operations from 1. These are the latest of each kind. */
	uint32_t posted;
	uint32_t flushed; /* the doorbell covers it */
	uint32_t completed;
	uint32_t noops_in_flight;
	uint32_t noops[CONN_NOOPS]; /* their operations, oldest first */

	struct tx_list in_flight; /* they wait for their last_op, and are in its order */
	LIST_HEAD(, tx) awaiting; /* they wait for a message from the peer */
	struct rx_buffer *free_buffers;
	uint32_t buffer_count;
	uint32_t last_buffer; /* its offset in this struct */
	uint32_t buffers_held;
	TAILQ_ENTRY(conn) open_entry;

	struct conn_terms terms;
	struct immediate_prefix outgoing, incoming;

	/* Each of these four lists can wait for something different, so none holds up another. */
	uint32_t transfer_work; /* their members, in all */
	struct tx_list filled;
	struct rx_buffer_list refusals; /* rendezvous messages to answer with "no data" */
	struct tx_list sinks;
	struct tx_list sources;
	/* PUT_REQs whose descriptors have timed out, and which the peer has yet to answer. */
	uint32_t abandoned;

	struct shared_conn *shared;
	struct notice_slot notice_slot;
	TAILQ_ENTRY(conn) peer_entry;
	TAILQ_ENTRY(conn) closing_entry; /* while LINGERING, DRAINING or RECLAIMING */
	uint64_t since;                  /* when it entered its state */
	/* The deadline scan's: "posted" and "completed" as it last saw them, and since when. */
	uint32_t posted_when_seen, completed_when_seen;
	uint64_t quiet_since, stuck_since;
	uint64_t silent_since; /* since when it awaits answers and has received nothing, or 0 */
	int status;            /* why it closes */
	int early_error;       /* how the QP failed during the handshake, or 0 */
	bool established;      /* it has its terms */
	bool retiring;         /* it is counted in its peer's retiring */
	bool announced;        /* control has been told that it is attached */
	bool drained;          /* the driver has said that nothing more will complete */
	bool violated;         /* a message was bad or dropped, so later ones are ignored */
	uint32_t drain_polls;

	struct rx_buffer buffers[];
};

TAILQ_HEAD(conn_list, conn);

/* Whether operation a is b, or came before it. */
static inline bool
op_reached(uint32_t a, uint32_t b)
{
	return (int32_t)(b - a) >= 0;
}

static inline bool
conn_can_post(const struct conn *conn)
{
	return conn->state == CONN_OPEN || conn->state == CONN_LINGERING;
}

#endif /* O2_QUEUE_CONN_H */
