/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's side of a descriptor. README.md has a diagram of its states. */
#ifndef O2_QUEUE_TX_H
#define O2_QUEUE_TX_H

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "common/trace.h"
#include "fabric/fabric_burst.h"
#include "o2_tx.h"
#include "sizes.h"
#include "wire/lnet_header.h"

/* clang-format off */
#define TX_STATES(X) \
	/* The application owns it. */ \
	X(IDLE) \
	/* It is in the pool. */ \
	X(FREE) \
	/* It is crossing a ring to its peer's home queue. */ \
	X(FORWARDED) \
	/* On peer->waiting, it waits for a connection, a credit or its turn. */ \
	X(WAITING) \
	/* The same, and it is known to pass tx_is_simple(). */ \
	X(WAITING_SIMPLE) \
	/* A sink has its length, and the credits for a GET_REQ. On conn->sinks it waits for a key. */ \
	X(OFFER_GET) \
	/* It holds the data for a REPLY, which waits on peer->responses. */ \
	X(REPLYING) \
	/* Its payload was copied into a message. On conn->in_flight it waits for that SEND. */ \
	X(COPIED) \
	/* The same, and it heads a batch in which some descriptor belongs to another queue. */ \
	X(COPIED_FOREIGN) \
	/* On conn->awaiting it waits for an LNet ACK, with no buffer exposed. */ \
	X(AWAIT_ACK) \
	/* On conn->awaiting it waits for an LNet REPLY, with no buffer exposed. */ \
	X(AWAIT_REPLY) \
	/* A source has sent PUT_REQ. On conn->awaiting it waits for the peer to offer a sink. */ \
	X(AWAIT_SINK) \
	/* A source knows the peer's sink. On conn->sources it waits for room to post its writes. */ \
	X(WRITING) \
	/* A source has posted its writes and its DONE. On conn->in_flight it waits for them. */ \
	X(WRITTEN) \
	/* A sink has accepted a PUT_REQ. On conn->sinks it waits for a key, to send PUT_ACK. */ \
	X(OFFER_PUT) \
	/* The peer has the sink's key. On conn->awaiting it waits for PUT_DONE. */ \
	X(AWAIT_PUT_DONE) \
	/* The peer has the sink's key. On conn->awaiting it waits for GET_DONE. */ \
	X(AWAIT_GET_DONE) \
	/* A sink has its data. On conn->filled it waits for room to revoke its key. */ \
	X(FILLED) \
	/* On conn->in_flight, a sink waits until the device has revoked its key. */ \
	X(REVOKING) \
	/* It is complete, and on its way to o2_tx_done() on the queue that submitted it. */ \
	X(DONE)
/* clang-format on */

enum tx_state {
#define TX_STATE_CONSTANT(name) TX_##name,
	TX_STATES(TX_STATE_CONSTANT)
#undef TX_STATE_CONSTANT
};

/* A position in a list of fragments. */
struct frag_cursor {
	uint32_t index;
	uint32_t offset;
};

/* What only a rendezvous needs. It is all zero between uses, and inline messages never touch it. */
struct rendezvous {
	struct conn *conn;
	uint64_t peer_cookie;           /* names the other half in the messages that we send */
	struct response *ack;           /* to send once a sink is filled, or NULL */
	struct rx_buffer *offer;        /* the PUT_ACK or GET_REQ that describes the peer's sink */
	const struct o2ib_rdma *remote; /* that description */
	struct frag_cursor local_at, remote_at;
	uint32_t written;
	uint32_t acked_length;
	uint8_t *bounce;
	uint32_t bounce_length;
	uint8_t done_type; /* enum o2ib_type: the message that follows a source's writes */
	bool wants_ack;
	bool acked; /* the ACK came before the source's own operations completed */
	bool is_sink;
	bool keyed;
	bool get_req; /* it is counted in the queue's get_reqs */
	struct fab_key key;
};

struct tx {
	struct rendezvous rendezvous;
	struct lnet_fields transit; /* the header to send, if the op is OP_TRANSIT */
	uint64_t node_space[TX_NODE_SPACE / sizeof(uint64_t)];

	/* The rest is two cache lines, and all that an inline message touches. */
	alignas(RTE_CACHE_LINE_SIZE) union {
		LIST_ENTRY(tx) awaiting;
		struct {
			STAILQ_ENTRY(tx) entry;
			/*
			 * conn->in_flight is cut into batches that complete together. Only a
			 * batch's first descriptor has batch_last and last_op.
			 */
			struct tx *batch_last;
		};
	};
	struct o2_queue *submitter; /* NULL: the library's own, freed when it completes */
	uint64_t deadline;          /* 0 until it is known: see deadline.c */
	uint32_t last_op;
	uint32_t state : 8;  /* enum tx_state */
	uint32_t index : 24; /* in the pool */
	struct o2_tx pub;    /* last, so that it can grow */
};

STAILQ_HEAD(tx_list, tx);

static inline struct tx *
tx_of(struct o2_tx *pub)
{
	return container_of(pub, struct tx, pub);
}

static inline const char *
tx_state_name(enum tx_state state)
{
#define TX_STATE_NAME(name) #name,
	static const char *const names[] = {TX_STATES(TX_STATE_NAME)};
#undef TX_STATE_NAME

	return names[state];
}

static inline void
tx_enter(struct tx *tx, enum tx_state state)
{
	TRACE_FP(tx_state, &tx->pub, tx->pub.nid, tx_state_name(state), tx->pub.status);
	tx->state = state;
}

/* Append the front of one list, up to and including last, to another. */
static inline void
tx_list_move_front(struct tx_list *to, struct tx_list *from, struct tx *last)
{
	struct tx *rest = STAILQ_NEXT(last, entry);

	*to->stqh_last = STAILQ_FIRST(from);
	to->stqh_last = &STAILQ_NEXT(last, entry);
	STAILQ_FIRST(from) = rest;
	if (rest == NULL)
		from->stqh_last = &STAILQ_FIRST(from);
	else
		STAILQ_NEXT(last, entry) = NULL;
}

#endif /* O2_QUEUE_TX_H */
