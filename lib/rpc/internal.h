/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The objects of lib/rpc, which README.md introduces. Everything under a struct o2_rpc_queue
 * belongs to that queue's thread, unless its comment says otherwise.
 */
#ifndef O2_RPC_INTERNAL_H
#define O2_RPC_INTERNAL_H

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "exchange.h"
#include "fragments.h"
#include "latency.h"
#include "lnet/dest.h"
#include "lnet/lnet.h"
#include "lnet/op.h"
#include "lnet/service.h"
#include "lnet/slab.h"
#include "lnet/timer.h"
#include "o2_rpc.h"
#include "table.h"
#include "wire.h"

#define SESSION_BUCKETS 1024
#define SERVICE_NAME_SIZE 32

static_assert(sizeof(struct rpc_bulk_header) == O2_RPC_BULK_HEADER, "the stated limit is true");

/* A send or an accept that needs a descriptor: the node's op, with our way to finish it. */
struct rpc_op {
	struct lnet_op lnet;
	struct o2_rpc_queue *rq;
	void (*done)(struct o2_rpc_queue *rq, struct rpc_op *op);
	STAILQ_ENTRY(rpc_op) entry; /* in its owner's list, while it is not submitted */
};

STAILQ_HEAD(rpc_ops, rpc_op);

/*
 * The messages for one other end that could not go straight into a send buffer. Only some of them
 * get descriptors at a time, so that a peer which has stopped cannot use up the pool.
 */
struct rpc_flow {
	struct rpc_ops waiting;
	uint32_t count;      /* messages: those that wait, and those ahead of them */
	int64_t bytes;       /* the memory that this other end ties up */
	int64_t *bytes_left; /* the budget that bytes is charged to */
	/* Told how each message fared. May be NULL. */
	void (*sent)(struct rpc_flow *flow, const struct o2_tx *tx);
};

/* Requests or replies for one other end, gathered until the next doorbell. See struct rpc_record.
 */
struct rpc_bundle {
	struct rpc_flow *flow; /* that of its session or client; NULL while the bundle is empty */
	uint8_t *end;          /* of the last record */
	_Alignas(8) uint8_t data[O2_INLINE_MAX];
};

/* A longer request or reply gets a PUT of its own, which saves a copy. */
#define BUNDLED_MAX 1024

/* The client's side. */

enum call_state {
	CALL_IDLE,    /* the application owns it */
	CALL_WAITING, /* it is on its session's waiting list, and may have a slot already */
	CALL_SENT,    /* it has a slot, and awaits its reply */
	CALL_ENDED,   /* its result is set; it awaits the last pieces of bulk, or collection */
};

/* The library's part of a struct o2_call. */
struct call {
	TAILQ_ENTRY(call) entry;
	struct session *session;
	struct session_slot *slot; /* NULL until the call is first sent */
	uint64_t started;
	uint64_t deadline;
	uint64_t contacted; /* when the request or the latest ASK was sent */
	struct call_progress {
		/* Copies of the request that may have run or may yet: all but those known lost. */
		uint32_t copies;
		uint8_t state;  /* enum call_state */
		uint8_t asks;   /* ASKs since the request was last sent; each doubles the wait */
		uint8_t queued; /* copies that are still in the session's flow */
		bool ask_now;   /* a copy failed in a way that does not say whether it arrived */
	} progress;
	uint64_t bulk_address;
	struct fragment_cursor cursor;
	uint32_t piece_max;
	uint32_t pieces; /* pieces of bulk that are using its buffer */
} __attribute__((may_alias));

static_assert(sizeof(struct call) <= RTE_SIZEOF_FIELD(struct o2_call, internal), "a call fits");

TAILQ_HEAD(call_list, call);

struct session_slot {
	struct call *call;         /* NULL while the slot is free */
	uint64_t id;               /* of the slot's present or latest call */
	struct session_slot *next; /* in the stack of free slots */
};

enum session_state {
	SESSION_OPENING, /* the server has not given it a handle yet */
	SESSION_OPEN,
	SESSION_RETIRED, /* it takes no new calls, and is freed when nothing refers to it */
};

/* One queue's calls to one life of one server. */
struct session {
	o2_nid_t nid;
	uint64_t handle; /* from the server; while opening, the number that the OPEN carries */
	struct o2_rpc_queue *rq;
	struct lnet_dest *dest;
	struct session_slot *slots, *free_slots;
	uint32_t slot_count;
	uint32_t limit; /* how many calls may be in the state CALL_SENT */
	int32_t room;   /* limit, less those that are */
	uint32_t waiting_count;
	struct call_list waiting;  /* those that have a slot come first */
	struct lnet_timer timer;   /* always set, to the earliest thing that is due */
	uint64_t used;             /* when it last had a call */
	uint64_t waiting_deadline; /* no waiting call has an earlier deadline */

	/* After a refusal or a failure, limit is low. It doubles at resume_at, after pause. */
	uint64_t resume_at, pause;
	uint64_t opened_at;     /* when the latest OPEN was sent */
	uint64_t ask_interval;  /* the longest wait between ASKs */
	uint64_t failing_since; /* since when the server has been out of reach, or 0 */
	/* The first ASK since the server was last heard from, and the path that it took. */
	uint64_t unanswered_since;
	struct lnet_path unanswered_path;

	struct rpc_flow flow;
	uint32_t place; /* that of slot 0 */
	enum session_state state;
	bool ask_all;   /* a connection or a link has failed, so any message may be lost */
	bool is_paused; /* it has backed off since resume_at last passed */
	bool gives_up;  /* failing_since is so long ago that unsent calls should fail */
	int failure;    /* the status for those */
	bool is_ready;  /* it is on its queue's ready list */
	SLIST_ENTRY(session) ready_entry;
	LIST_ENTRY(session) bucket;
};

/* The server's side. */

#define SLOT_INLINE 48     /* a reply up to this long is kept in its slot */
#define REQUEST_INLINE 128 /* a request up to this long is kept in its record */

enum slot_state {
	SLOT_ENDED,      /* the client is done with the slot's latest call, or there was none */
	SLOT_REPLIED,    /* it keeps the reply in data */
	SLOT_NO_SERVICE, /* the call was refused */
	SLOT_RUNNING,    /* the handler has not replied; this and the next hold resources */
	SLOT_KEEPING,    /* it keeps the reply in block */
};

/* What a server remembers of the latest call in one of a client's slots. */
struct client_slot {
	uint32_t sequence;
	uint8_t state;        /* enum slot_state */
	uint8_t quiet_sweeps; /* sweeps since the client last showed interest in the call */
	uint32_t length;      /* of the reply */
	int32_t status;
	union {
		struct request *request;
		void *block;
		uint8_t data[SLOT_INLINE];
	};
};

/* The server's end of a session. */
struct client {
	uint64_t handle;
	struct client_slot *slots; /* grows to the highest slot that the client has used */
	uint32_t slot_count;
	uint32_t running;      /* requests that await their reply, also those of ended calls */
	uint32_t quiet_sweeps; /* sweeps since its last message */
	uint32_t place;        /* that of its slot 0 */
	o2_nid_t nid, via;     /* where its last message came from */
	struct rpc_flow flow;  /* its bytes also count requests and kept replies */
	struct o2_rpc_queue *rq;
	struct lnet_timer timer;
	bool forgotten; /* it is out of the table, and is freed when nothing refers to it */
	LIST_ENTRY(client) entry;
};

/*
 * A call at its server. It belongs to the queue of its client, lends itself to the handler, and
 * returns with the reply. The atomic members are all that two threads use at once.
 */
struct request {
	struct o2_rpc_request pub;
	struct client *client;
	struct o2_rpc_queue *owner;
	uint64_t id;
	uint64_t arrived;
	atomic_uint transfers; /* bulk transfers under way */
	atomic_bool gone;      /* the caller has gone, so the slot is no longer this call's */
	bool replied;
	void *block; /* holds the data, unless inline_data does */
	uint32_t block_length;
	union {
		struct rpc_job job;
		STAILQ_ENTRY(request) entry;
	};
	/* These are set only for a call with bulk. */
	uint64_t bulk_address;
	uint32_t piece_max;
	o2_nid_t via;
	_Atomic o2_nid_t latest_nid; /* the client's NID that was last heard from */
	/* A reply from another thread, on its way to the owner. */
	int32_t reply_status;
	uint32_t reply_length;
	void *reply_block;
	_Alignas(8) uint8_t inline_data[REQUEST_INLINE];
};

/* The counters are those of struct o2_rpc_stats, in its order. */
struct rpc_counters {
	uint64_t calls, completed, failed, resent;
	uint64_t handled, replied, abandoned, duplicates, deferred;
	uint64_t bytes_read, bytes_written, pieces_retried;
};

/* A service, as one queue sees it. */
struct rpc_figures {
	struct rpc_counters count;
	struct rpc_latency call_latency, handler_latency;
};

struct rpc_service {
	_Atomic(o2_rpc_handler_fn *) handler; /* NULL until the other members are set */
	void *arg;
	bool spread;
	char name[SERVICE_NAME_SIZE];
};

struct o2_rpc_queue {
	struct rpc_exchange exchange;
	struct o2_rpc *rpc;
	uint64_t now;
	bool in_hook;  /* the node has called us, so now is fresh and a doorbell will follow */
	bool stopped;  /* the node is stopping, and every call has ended */
	bool has_work; /* something below waits for the end of the step */
	struct o2_queue *needs_doorbell; /* the port's queue with messages that await a doorbell */
	struct lnet_timers timers;
	uint64_t random;
	struct rpc_figures *figures; /* by service, and one more for bad service numbers */

	struct rpc_flow strangers; /* answers to peers of which we keep no record */
	int64_t unlimited;         /* the budget of flows that have a limit of their own */
	uint64_t fetching;         /* bytes of long messages that are on their way in */

	/* As a client. */
	struct session *last_session;
	struct rpc_table sessions;
	LIST_HEAD(, session) session_buckets[SESSION_BUCKETS];
	SLIST_HEAD(, session) ready; /* sessions that may be able to send waiting calls */
	struct call_list ended;      /* calls to complete in the next step */
	struct call_list done;       /* calls for o2_rpc_done() */
	uint64_t next_bulk_address;

	/* As a server. */
	struct rpc_table clients;
	LIST_HEAD(, client) all_clients; /* with those that are forgotten */
	uint64_t next_serial;
	struct lnet_slab requests;
	int64_t bytes_left;   /* of "memory_mb" */
	uint32_t next_worker; /* the queue that gets the next call of a spread service */
	STAILQ_HEAD(, request) uncollected;
	/* While a client's requests are handled: that client, and the queue they came on. */
	struct client *arrival_client;
	struct o2_queue *arrival;
	struct rpc_bundle calls, replies;
} __rte_cache_aligned;

struct o2_rpc {
	struct o2_lnet *lnet;
	struct o2_port *port;
	o2_nid_t nid;
	struct o2_rpc_conf conf;
	uint64_t default_timeout;
	bool lacks_bounce; /* "bounce_mb" is 0 */
	unsigned int queue_count;
	struct o2_rpc_queue *queues;
	struct rpc_service services[O2_RPC_SERVICES];
	LIST_ENTRY(o2_rpc) shown; /* in telemetry's list, if le_prev is set */
};

static inline struct o2_rpc_queue *
rq_of(struct rpc_exchange *exchange)
{
	return container_of(exchange, struct o2_rpc_queue, exchange);
}

static inline struct call *
call_of(struct o2_call *pub)
{
	return (struct call *)pub->internal;
}

static inline struct o2_call *
call_pub(struct call *call)
{
	return RTE_PTR_SUB(call, offsetof(struct o2_call, internal));
}

/* The node has called us. Whoever calls this clears in_hook afterwards. */
static inline struct o2_rpc_queue *
hook_enter(struct o2_rpc_queue *rq)
{
	/* A callback of the application's may have read the clock since the step began. */
	rq->now = RTE_MAX(rq->now, rq->exchange.lq->now);
	rq->in_hook = true;
	return rq;
}

/* Copy from size to twice size bytes, as two parts that may overlap. */
static __rte_always_inline void
copy_both_ends(uint8_t *to, const uint8_t *from, size_t length, size_t size)
{
	memcpy(to, from, size);
	memcpy(to + length - size, from + length - size, size);
}

/* memcpy(), which must not be given NULL, and whose call would be most of the cost of a few bytes.
 */
static __rte_always_inline void
copy_bytes(void *to, const void *from, size_t length)
{
	if (likely(length - 16 <= 16))
		copy_both_ends(to, from, length, 16);
	else if (length - 32 <= 32)
		copy_both_ends(to, from, length, 32);
	else if (length - 8 <= 8)
		copy_both_ends(to, from, length, 8);
	else if (length - 4 <= 4)
		copy_both_ends(to, from, length, 4);
	else if (length - 2 <= 2)
		copy_both_ends(to, from, length, 2);
	else if (length == 1)
		copy_both_ends(to, from, length, 1);
	else if (length > 64)
		memcpy(to, from, length);
}

static inline bool
bundle_has_room(const struct rpc_bundle *bundle, uint32_t length)
{
	return (uintptr_t)bundle->end + rpc_record_size(length) <= (uintptr_t)(bundle + 1);
}

/* Whether the bundle is for this other end, and has room for length bytes of data. */
static inline bool
bundle_takes(const struct rpc_bundle *bundle, const struct rpc_flow *flow, uint32_t length)
{
	return bundle->flow == flow && bundle_has_room(bundle, length);
}

/* Add a record, and return the place for its data. */
static __rte_always_inline void *
bundle_add(struct rpc_bundle *bundle, uint64_t id, uint32_t word, uint32_t length)
{
	struct rpc_record *record = (struct rpc_record *)bundle->end;
	uint8_t *end = bundle->end + rpc_record_size(length);

	bundle->end = end;
	/* Clear what may be padding, or a message for another peer would show through. */
	memset(end - 8, 0, 8);
	*record = (struct rpc_record){htole64(id), htole32(word), htole32(length)};
	return record + 1;
}

/* Empty a bundle, and describe its PUT but for the path and the handle. */
static inline struct o2_put
bundle_close(struct rpc_bundle *bundle, enum rpc_kind kind)
{
	bundle->flow = NULL;
	return (struct o2_put){
		.hdr_data = le64toh(((const struct rpc_record *)bundle->data)->id),
		.length = bundle->end - bundle->data,
		.offset = rpc_word(kind, 0, 0),
		.portal = RPC_PORTAL_MESSAGES,
	};
}

/* message.c: sending, and bringing received messages to the queue that they are for. */

void op_submit(struct o2_rpc_queue *rq, struct rpc_op *op);

void flow_init(struct rpc_flow *flow, int64_t *bytes_left,
               void (*sent)(struct rpc_flow *flow, const struct o2_tx *tx));

static inline void
flow_charge(struct rpc_flow *flow, int64_t bytes)
{
	flow->bytes += bytes;
	*flow->bytes_left -= bytes;
}

/* Whether so much waits that whatever can be sent again later should not be added. */
bool flow_is_full(const struct rpc_flow *flow);

/*
 * Send a message by descriptor, on a path of the node's choice. block holds put->length bytes, and
 * is freed in any case. False without memory.
 */
bool flow_send(struct o2_rpc_queue *rq, struct rpc_flow *flow, const struct o2_put *put,
               void *block);

/*
 * Send a message that the protocol can afford to lose: from queue if that is not NULL and has room,
 * and otherwise through the flow unless that is full.
 */
void message_send(struct o2_rpc_queue *rq, struct o2_queue *queue, struct rpc_flow *flow,
                  const struct o2_put *put, const void *data);

/* Send a message without data back to where rx came from, about the same session and call. */
void message_answer(struct o2_rpc_queue *rq, struct o2_queue *queue, struct rpc_flow *flow,
                    const struct o2_rx *rx, enum rpc_kind kind);

/* The via for a descriptor to nid, which was last heard through via. */
o2_nid_t message_via(const struct o2_rpc_queue *rq, o2_nid_t nid, o2_nid_t via);

/* Send the queue's bundle of requests, and that of replies. Each must have a record. */
void calls_send_bundle(struct o2_rpc_queue *rq);
void replies_send_bundle(struct o2_rpc_queue *rq);

/* Send both bundles, and write the doorbell for all that was put in send buffers. */
static inline void
message_doorbell(struct o2_rpc_queue *rq)
{
	if (rq->replies.flow != NULL)
		replies_send_bundle(rq);
	if (rq->calls.flow != NULL)
		calls_send_bundle(rq);
	if (rq->needs_doorbell != NULL)
		o2_tx_submit(rq->needs_doorbell);
	rq->needs_doorbell = NULL;
}

/* As o2_put_reserve() on a queue that may be NULL. The doorbell follows in this step. */
static inline void *
message_reserve(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_put *put)
{
	if (queue == NULL)
		return NULL;
	if (rq->needs_doorbell != queue && rq->needs_doorbell != NULL)
		o2_tx_submit(rq->needs_doorbell);
	rq->needs_doorbell = queue;
	return o2_put_reserve(queue, put);
}

/* Choose a path to dest, and give put its nid and via. Returns its queue; NULL leaves put alone. */
static inline struct o2_queue *
message_choose_path(struct lnet_dest *dest, struct o2_put *put)
{
	const struct lnet_path *path = lnet_choose(dest);

	if (path == NULL)
		return NULL;
	put->nid = path->nid;
	put->via = path->via;
	return path->queue;
}

/* Copy an unsettled message that came with its data to the queue at index, if there is one. */
void message_forward(struct o2_rpc_queue *rq, const struct o2_rx *rx, uint32_t index);
/* Settle a message whose data waits at its sender, and handle it once the data is here. */
void message_fetch(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx);

/*
 * Handle a PUT that has its data, or forward it if it is for another queue. queue is the port's
 * queue that it came on; or NULL if it was forwarded or fetched, and its data is a block.
 */
void message_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx);
/* As message_receive(), for a message to a server. */
void server_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx);
/* As message_receive(), for a call reply or a bundle of them. */
void calls_receive_replies(struct o2_rpc_queue *rq, const struct o2_rx *rx);

/* call.c: a call from its submission to its completion. */

/* Send as many of the session's waiting calls as its limit allows. */
void calls_send_waiting(struct session *session);
/* The call that a message names, or NULL if that has ended. */
struct call *call_find(const struct o2_rpc_queue *rq, uint64_t handle, uint64_t id);
/* Put a call in the state CALL_SENT back among the waiting. It keeps its slot. */
void call_requeue(struct call *call);
/* The call's session is stale: move the call to a new one if it cannot have run, or fail it. */
void call_leave_stale_session(struct call *call);
/* End a call that has had no reply. */
void call_fail(struct call *call, int status);
void call_piece_ended(struct o2_rpc_queue *rq, struct call *call);
void calls_complete_ended(struct o2_rpc_queue *rq);

/* session.c: opening and closing sessions, and recovering from loss and overload. */

/* Find or make the session that takes new calls for nid. Returns 0, or a call's status. */
int session_get(struct o2_rpc_queue *rq, o2_nid_t nid, struct session **session);

/* Make sure that the session's timer fires no later than when. */
static inline void
session_wake_by(struct session *session, uint64_t when)
{
	if (unlikely(when < session->timer.when))
		lnet_timers_set(&session->rq->timers, &session->timer, when);
}

/* Have calls_send_waiting() run at the end of this step. */
void session_mark_ready(struct session *session);
/* Send no more calls until a pause has passed or a reply has come. */
void session_back_off(struct session *session);
/* Send a message without data about one of the session's calls. */
void session_tell(struct session *session, enum rpc_kind kind, uint64_t id);
void session_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx);
void sessions_note_failure(struct o2_rpc_queue *rq, const struct lnet_event *event);
void sessions_stop(struct o2_rpc_queue *rq);
void sessions_free(struct o2_rpc_queue *rq);

/* A client first asks about a call after this long. */
#define FIRST_ASK (25 * MILLISECOND)

/* client.c: what a server remembers of each client. */

/* The client's slot for a call id, or NULL if the id is not this client's or memory ran out. */
struct client_slot *client_grow_slots(struct client *client, uint64_t id);
/* Let go of the slot's request or reply. */
void slot_clear(struct client *client, struct client_slot *slot);
/* Address put to the client, and return the port's queue to send it from, or NULL. */
struct o2_queue *client_choose_path(struct client *client, struct o2_put *put);
/* Send the reply that a slot keeps, in a PUT of its own. */
void slot_send_reply(struct client *client, struct client_slot *slot, uint64_t id);
/* Answer an ASK or a repeated request, for the slot's latest call. */
void slot_answer(struct client *client, struct o2_queue *queue, struct client_slot *slot,
                 const struct o2_rx *rx);
/* Handle a message for a server, other than a call request. client is NULL if it names none. */
void client_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, struct client *client,
                    const struct o2_rx *rx);
void clients_stop(struct o2_rpc_queue *rq);
void clients_free(struct o2_rpc_queue *rq);

/* request.c: the handler of services that are polled. */
void request_keep_for_collection(struct o2_rpc_queue *rq, struct o2_rpc_request *request,
                                 void *arg);

/* piece.c: the client's half of bulk. Settles a message for the portal RPC_PORTAL_BULK. */
void piece_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx);

#endif /* O2_RPC_INTERNAL_H */
