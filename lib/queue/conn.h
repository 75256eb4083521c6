/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's side of a connection: its credits, its receive buffers and its transfers. */
#ifndef O2_QUEUE_CONN_H
#define O2_QUEUE_CONN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "mailbox/shared_conn.h"
#include "tx.h"
#include "wire/o2ib.h"

/* NOOPs that may await their local completion. */
#define CONN_NOOPS 2

/* What reposting a receive buffer earns. */
enum slot_refund {
	REFUND_NOTHING,
	REFUND_CREDIT,   /* we owe the peer one */
	REFUND_RESERVED, /* we may start another rendezvous */
};

/* A receive buffer that we hold. */
struct slot {
	STAILQ_ENTRY(slot) entry;
	struct conn *conn;
	void *buffer;
	uint32_t id;
	uint16_t refs;  /* its messages that are not settled; 0: the slot is free */
	uint8_t refund; /* enum slot_refund */
	bool packed;
};

STAILQ_HEAD(slot_list, slot);

enum conn_state {
	CONN_ATTACHED, /* the handshake is under way; messages wait in peer->early */
	CONN_OPEN,
	CONN_LINGERING,  /* it finishes what it has begun, and takes no new requests */
	CONN_STOPPED,    /* it posts nothing; control is disconnecting */
	CONN_DRAINING,   /* the QP is in error; its last completions come in */
	CONN_DETACHED,   /* control is destroying the QP */
	CONN_RECLAIMING, /* the CQ may still hold stale completions */
	CONN_HELD,       /* only receive buffers remain, with the application */
};

struct conn {
	struct o2_queue *queue;
	struct peer *peer;
	struct fab_qp *qp;
	uint32_t tag;
	uint8_t state; /* enum conn_state */

	uint16_t credits;      /* sends that the peer has buffers for */
	uint16_t reserved;     /* rendezvous that we have buffers for the answer to */
	uint16_t owed;         /* reposted buffers that the peer has not heard of */
	uint16_t peer_credits; /* the peer's balance, counting what we have sent it */
	uint16_t owed_limit;   /* the high-water mark */
	uint16_t kept_credits; /* 1 if both ends keep their last credit for responses */
	bool keepalive_due;
	bool inspected; /* what it sends is summed or recorded */
	uint8_t noops_in_flight;

	uint32_t posted; /* operations, as the driver numbers them */
	uint32_t flushed;
	uint32_t completed;
	uint32_t noops[CONN_NOOPS]; /* their operations, oldest first */

	struct tx_list in_flight; /* ordered by last_op */
	struct slot *free_slots;
	uint16_t slots_held;
	TAILQ_ENTRY(conn) open_entry;

	struct conn_terms terms;
	struct o2ib_ends outgoing, incoming;

	/* Rendezvous. Each list can wait for something different, so none holds up another. */
	uint32_t transfer_work; /* the members of the next four lists */
	struct tx_list filled;
	struct slot_list refusals; /* PUT_REQs and GET_REQs that get no data */
	struct tx_list sinks;
	struct tx_list sources;
	LIST_HEAD(, tx) awaiting;

	struct shared_conn *shared;
	struct notice_slot notice_slot;
	TAILQ_ENTRY(conn) peer_entry;
	TAILQ_ENTRY(conn) closing_entry; /* while LINGERING, DRAINING or RECLAIMING */
	uint64_t since;                  /* when it entered its state */
	uint64_t quiet_since;            /* for keepalives */
	uint32_t posted_when_seen;
	int status;       /* why it closes */
	int early_error;  /* the QP failed during the handshake */
	bool established; /* it has terms */
	bool retiring;    /* counted in its peer's retiring */
	bool announced;   /* control knows that it is attached */
	uint32_t drain_polls;
	bool drained;
	bool deaf; /* it sent a bad message: ignore the rest */

	struct slot slots[];
};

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

void conn_handle_notice(struct o2_queue *queue, const struct notice *notice);

/* Stop posting, and have control close the connection. why is a static string. */
void conn_stop(struct conn *conn, int status, const char *why);

/* The same, for a peer that broke the protocol. */
void conn_violated(struct conn *conn, const char *why);

/* The driver reported FAB_WC_ERROR. */
void conn_failed(struct conn *conn, int status);

/* Send a NOOP on each of the peer's open connections that is not brand new. */
void conns_probe(struct o2_queue *queue, struct peer *peer);

/* Move connections on that are lingering, draining or reclaiming. */
void conns_advance_closing(struct o2_queue *queue, bool cq_empty);

/* A connection in CONN_HELD has no buffers left. It must not be touched again. */
void conn_release(struct conn *conn);

/* Credits that GET_REQs have taken while they wait for a key. */
uint16_t conn_credits_in_hand(const struct conn *conn);

#endif /* O2_QUEUE_CONN_H */
