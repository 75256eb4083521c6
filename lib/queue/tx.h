/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's side of a descriptor, and of a memory region. */
#ifndef O2_QUEUE_TX_H
#define O2_QUEUE_TX_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "fabric/fabric.h"
#include "o2_tx.h"

struct o2_mem {
	struct fab_mr *mr;
	bool exposed; /* mr->rkey lets peers write to all of it */
	struct o2_port *port;
	LIST_ENTRY(o2_mem) entry;
};

/* Where a descriptor is, and so which list holds it. */
enum tx_step {
	/* peer->waiting, then conn->in_flight: a direct PUT with no ACK, up to O2_INLINE_LONG. */
	TX_PLAIN = 0,
	TX_PLAIN_GUEST, /* the same, submitted on another queue */

	TX_FORWARDED, /* in a ring, on its way to its peer's home */
	TX_RETURNING, /* in a ring, complete, on its way to its submitter */
	TX_WAITING,   /* peer->waiting: any other request */
	TX_REPLYING,  /* the source of a REPLY in peer->responses */

	TX_AWAIT_SINK, /* conn->awaiting: PUT_REQ sent */
	TX_WRITING,    /* conn->sources: the peer has described its sink */
	TX_SENT,       /* conn->in_flight: the last operation is posted */

	TX_OFFER_PUT,      /* conn->sinks: needs a key, then PUT_ACK */
	TX_OFFER_GET,      /* conn->sinks: needs a key, then GET_REQ */
	TX_AWAIT_PUT_DONE, /* conn->awaiting */
	TX_AWAIT_GET_DONE, /* conn->awaiting */
	TX_FILLED,         /* conn->filled: the data is in, and the key still lives */
	TX_REVOKING,       /* conn->in_flight */

	TX_AWAIT_RESPONSE, /* conn->awaiting: for an LNet ACK or REPLY, with no buffer exposed */
};

enum tx_expects {
	EXPECTS_NOTHING,
	EXPECTS_ACK,
	EXPECTS_REPLY,
};

/* A position in a list of fragments. */
struct frag_cursor {
	uint32_t index;
	uint32_t offset;
};

/* What only rendezvous and responses need. It is all zero between uses. */
struct tx_exchange {
	LIST_ENTRY(tx) awaiting;
	struct conn *conn;
	uint64_t cookie; /* ours: in rendezvous messages, and in the LNet handle */
	uint64_t peer_cookie;
	struct request *request;        /* the ACK to send once a sink is filled */
	struct slot *slot;              /* holds the message that remote points into */
	const struct o2ib_rdma *remote; /* the peer's sink */
	struct frag_cursor local_at, remote_at;
	uint32_t written;
	uint32_t acked_length;
	uint8_t *bounce;
	uint32_t bounce_length;
	uint8_t expects;   /* enum tx_expects */
	uint8_t done_type; /* the message that ends a source's writes */
	bool acked;        /* the ACK overtook the rendezvous */
	bool is_sink;
	bool keyed;
	bool get_req; /* counted in the queue's get_reqs */
	struct fab_key key;
};

struct tx {
	struct tx_exchange exchange;
	uint32_t index; /* in the pool */
	/* The rest is two cache lines, and all that a plain PUT touches. */
	STAILQ_ENTRY(tx) entry __rte_cache_aligned;
	struct o2_queue *submitter; /* NULL: the library's own, freed when it completes */
	/* conn->in_flight is cut into runs that complete together. A run's first has these two. */
	struct tx *run_last;
	uint32_t last_op;
	uint32_t step;     /* enum tx_step */
	uint64_t deadline; /* 0 until the deadline scan first meets it */
	struct o2_tx pub;  /* last, so that it can grow */
};

STAILQ_HEAD(tx_list, tx);

/* Append the front of one list, up to and including last, to another. */
static inline void
tx_list_move_front(struct tx_list *to, struct tx_list *from, struct tx *last)
{
	*to->stqh_last = STAILQ_FIRST(from);
	to->stqh_last = &STAILQ_NEXT(last, entry);
	STAILQ_FIRST(from) = STAILQ_NEXT(last, entry);
	STAILQ_NEXT(last, entry) = NULL;
	if (STAILQ_EMPTY(from))
		STAILQ_INIT(from);
}

static inline bool
tx_is_plain(const struct tx *tx)
{
	return tx->step <= TX_PLAIN_GUEST;
}

static inline struct tx *
tx_of(struct o2_tx *pub)
{
	return container_of(pub, struct tx, pub);
}

#endif /* O2_QUEUE_TX_H */
