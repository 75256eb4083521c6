/* SPDX-License-Identifier: BSD-3-Clause */
/* The control step's objects, and how the files of lib/connd call each other. */
#ifndef O2_CONND_INTERNAL_H
#define O2_CONND_INTERNAL_H

#include <sys/queue.h>

#include <rte_hash.h>

#include "capture/capture.h"
#include "common/log.h"
#include "common/nanotime.h"
#include "common/owner.h"
#include "connd.h"
#include "mailbox/shared_conn.h"
#include "wire/o2ib.h"

/* The states of a connection, in the order that it passes them. doc/connections.md draws them. */
enum attempt_state {
	STATE_RESOLVING,   /* a dial awaits its route, or a request is being checked */
	STATE_ATTACHING,   /* the QP exists, and the home queue is adding it to its tables */
	STATE_CONNECTING,  /* we have sent CONNREQ, and await CONNACK or a reject */
	STATE_ACCEPTING,   /* we have sent CONNACK, and await the dialler's RTU */
	STATE_ESTABLISHED, /* messages flow */
	STATE_CLOSING,     /* the queue has been told to stop posting */
	STATE_DRAINING,    /* the QP is in error, and the queue takes its last completions */
	STATE_RECLAIMING,  /* QP and CM id are destroyed; the queue polls past stale completions */
	STATE_HELD, /* only receive buffers remain, which the application has yet to settle */
	STATE_COUNT,
};

/*
 * What can happen to a connection. The driver's events keep their fab_event_type numbers. The
 * queue's notices follow them, and last comes the connection's own deadline.
 */
enum attempt_input {
	INPUT_ATTACHED = FAB_EV_EP_TYPES,
	INPUT_STOPPED,
	INPUT_DRAINED,
	INPUT_RECLAIMED,
	INPUT_RELEASED,
	INPUT_DEADLINE,
	INPUT_COUNT,
};

/* One connection, from the start of its handshake until its last buffer is freed. */
struct attempt {
	struct shared_conn shared;      /* the part that the home queue sees */
	struct notice_slot notice_slot; /* for notices to the home queue about this connection */
	struct cm_peer *peer;
	struct fab_ep *ep; /* NULL once destroyed */
	enum attempt_state state;
	uint16_t depth;     /* the queue depth that the QP was made for */
	uint16_t max_frags; /* the fragment limit that our CONNREQ asks for */
	bool own_limit;     /* we lowered the depth ourselves, below what the peer would take */
	bool priority;      /* our CONNREQ asks to win a race; see race.c */
	bool was_established;
	bool closed_by_peer; /* the close is the peer's last_error, unless it proves to be clean */
	uint64_t started;    /* when the handshake began, and later when it succeeded */
	uint64_t deadline;
	struct attempt_list *timer_list; /* connd->handshakes, connd->teardowns or NULL */
	TAILQ_ENTRY(attempt) timer_entry;
	TAILQ_ENTRY(attempt) peer_entry;
};

TAILQ_HEAD(attempt_list, attempt);
TAILQ_HEAD(cm_peer_list, cm_peer);

/* The evidence that two live processes use one NID. See duplicate.c. */
struct duplicate_watch {
	uint64_t peer_incarnation; /* the incarnation of the peer that knows ours, or 0 */
	uint64_t known_since;      /* when that peer last accepted or learned our incarnation */
	uint64_t evicted;          /* the peer's incarnation that we last closed as stale */
	uint8_t our_evictions;     /* times that the peer then knew us by another incarnation */
	uint8_t peer_comebacks;    /* times that an evicted incarnation of the peer came back */
	bool logged;               /* we have said that two processes use the peer's NID */
};

/*
 * The control step's record of a remote NID. A round is the conns_per_peer dials that start
 * together. The peer is dialled again only when a whole round has ended without a connection.
 */
struct cm_peer {
	struct o2_peer_info info; /* what the application sees, once it is published */
	struct attempt_list attempts;

	bool wanted;             /* the home queue has sends waiting for this peer */
	uint64_t asked_until;    /* o2_peer_connect() keeps us dialling until this time */
	uint64_t unwanted_since; /* when the last waiting send went away */
	bool retry;              /* a dial of this round met a reject that invites another try */
	bool redialling;         /* the next dial is such a retry */
	int failure;             /* why a dial of this round failed for good, or 0 */
	bool lost_race;          /* the latest reject was CONN_RACE */
	uint32_t race_refusals;  /* its connection requests that we refused in a row, for races */
	uint64_t not_before;     /* the earliest time for the next dial */
	bool forget;             /* the application deleted the peer: free this record when idle */
	bool close_failed_work;  /* a close by the peer failed descriptors since it last came up */

	struct duplicate_watch duplicate;

	uint16_t own_depth;       /* the largest depth that our device managed for it, or 0 */
	uint16_t peer_depth;      /* the depth that its reject offered, or 0 */
	uint16_t peer_frags;      /* the fragment limit that its reject offered, or 0 */
	bool degraded;            /* we have warned of own_depth, and are not back at full depth */
	uint64_t own_depth_until; /* when own_depth is forgotten */
	uint64_t peer_limits_until; /* when peer_depth and peer_frags are */

	struct cm_peer_list *list; /* connd->due, connd->deferred, connd->idle or NULL */
	TAILQ_ENTRY(cm_peer) entry;
	uint64_t idle_until;            /* on the idle list: when the record is freed */
	struct notice_slot notice_slot; /* for notices to the home queue about this NID */
};

/* How many attempts a peer has, by state. */
struct attempt_counts {
	uint16_t dialling, accepting, established;
	uint16_t dying;      /* closed ones that must be freed before a redial */
	uint16_t dead_dials; /* those of them that were our own failed dials */
	uint16_t all;
	uint16_t least_depth; /* the smallest depth among the established ones */
	uint32_t receives;    /* the receive buffers of all */
};

#define PEER_INFO_WORDS (sizeof(struct o2_peer_info) / sizeof(uint64_t))

/* A copy of a peer's info that any thread can read, under a sequence count. */
struct published_peer {
	_Atomic uint64_t sequence;
	_Atomic uint64_t words[PEER_INFO_WORDS];
};

/* The steps by which the port lets go of a lost device. See device.c. */
enum device_state {
	DEVICE_PRESENT,
	DEVICE_LOST,       /* the connections are closing */
	DEVICE_SUSPENDING, /* the queues have been told to stop polling their CQs */
	DEVICE_ABSENT,     /* the driver is suspended, and we try to resume it now and then */
};

/* An element of the ring that carries the application's commands. */
struct command {
	o2_nid_t nid;
	uint64_t command; /* enum connd_command */
};

/* The control step's side of one data queue. */
struct queue_end {
	struct connd_queue queue;
	struct notice_slot notice_slot; /* for notices about the whole queue */
	struct notice_slot refusal;     /* for notices about a NID that has no record */
};

/* The control step of one port. Only its thread writes this, apart from the commands ring. */
struct connd {
	const struct ni *ni;
	const struct o2_conf *conf;
	struct fab_dev *dev;
	size_t (*conn_size)(uint16_t receives);
	struct owner owner;
	uint64_t now;              /* the time of the present step, in nanoseconds */
	uint64_t random;           /* the generator's state, for the jitter of redials */
	struct o2_nid_list *allow; /* who may connect; NULL for everyone */

	struct rte_hash *peer_table; /* gives a NID's index in peers and published */
	struct cm_peer *peers;
	struct published_peer *published;
	_Atomic uint32_t peers_end; /* no record at or above this index has been used */
	uint32_t peer_count;
	struct cm_peer_list due;      /* peers to dial now */
	struct cm_peer_list deferred; /* peers to dial at not_before, soonest first */
	struct cm_peer_list idle;     /* peers with no connection, longest idle first */

	/* All attempts on a list have the same timeout, so appending keeps the list sorted. */
	struct attempt_list handshakes;
	struct attempt_list teardowns;
	uint32_t attempts;
	uint32_t device_users; /* attempts that still hold something of the device's */
	uint32_t accepting;    /* incoming handshakes under way */
	uint32_t *free_tags;   /* a stack of the tags of freed connections */
	uint32_t free_tag_count;
	uint32_t tags_made;

	enum device_state device_state;
	uint32_t queues_suspended; /* those that have answered NOTICE_SUSPEND */
	uint64_t next_resume;      /* when to try again for an absent device */
	atomic_bool link_up;
	bool stopping;
	bool duplicate_logged;    /* we have said that another process uses our NID */
	const char *cause;        /* for trace points: what the step is handling now */
	uint32_t queues_finished; /* those that have answered NOTICE_STOP */
	atomic_bool stopped;

	struct wakeup wakeup;
	struct rte_ring *commands; /* of struct command, from any thread */
	struct rte_ring *events;   /* of struct o2_event, to any thread */
	struct log_limit log_limit;
	struct counters counters;
	uint32_t queue_count;
	struct queue_end queues[];
};

/* Whatever a peer can cause is logged at a limited rate. */
#define PEER_LOG(step, level, nid, format, ...)                                           \
	do {                                                                              \
		char nid_text[O2_NID_TEXT_SIZE];                                          \
                                                                                          \
		if (rte_log_can_log(log_type_connd, RTE_LOG_##level) &&                   \
		    log_allowed(&(step)->log_limit, (step)->now))                         \
			O2_LOG(connd, level, "%s: " format, o2_nid_format(nid, nid_text), \
			       ##__VA_ARGS__);                                            \
	} while (0)

/* The data queue that holds all of this NID's connections. */
static inline struct queue_end *
home_of(struct connd *connd, o2_nid_t nid)
{
	return &connd->queues[ni_home(connd->ni, nid)];
}

/* Whether the attempt is in its handshake or established, and so has not begun to close. */
static inline bool
attempt_is_live(const struct attempt *attempt)
{
	return attempt->state <= STATE_ESTABLISHED;
}

/* What an input brings with it. */
struct input {
	const struct fab_event *event; /* for a connection event */
	const struct notice *notice;   /* for a queue's notice */
};

/* machine.c: what each input does in each state */
void machine_run(struct connd *connd, struct attempt *attempt, unsigned int input_type,
                 struct input input);

/* attempt.c: a connection's resources, and the start of its close */
struct attempt *attempt_create(struct connd *connd, struct cm_peer *peer, struct fab_ep *ep,
                               bool passive);
void attempt_enter(struct connd *connd, struct attempt *attempt, enum attempt_state state);
void attempt_tell_queue(struct connd *connd, struct attempt *attempt, enum notice_kind kind);
void attempt_set_timer(struct attempt *attempt, struct attempt_list *list, uint64_t deadline);
/* Create the attempt's QP, of at most that depth, and the memory for its queue's side. */
int attempt_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth);
/* Hand the QP to the home queue. The handshake goes on when the queue answers. */
void attempt_attach(struct connd *connd, struct attempt *attempt);
void attempt_establish(struct connd *connd, struct attempt *attempt);
/*
 * Begin to close a live attempt, with NOTICE_CLOSE or NOTICE_LINGER. One that no queue knows of is
 * freed at once, so the caller must not use it again.
 */
void attempt_close(struct connd *connd, struct attempt *attempt, enum notice_kind how, int status);
void attempt_destroy_qp(struct connd *connd, struct attempt *attempt);
void attempt_free(struct connd *connd, struct attempt *attempt);

/* handshake.c: what both sides of the handshake share */
#define KERNEL_AT_DEPTH_ONE "we can offer only depth 1, at which a kernel floods NOOPs"
/* NULL, or what is wrong with the event's CONNREQ or CONNACK. */
const char *handshake_decode(const struct fab_event *event, struct o2ib_connect *message);
/* The O2IB_CONN_* extensions that we can use at this depth. */
uint8_t handshake_offer(const struct connd *connd, uint16_t depth);
/* The terms that follow from our offer and the peer's CONNREQ or CONNACK. */
struct conn_terms handshake_terms(const struct o2ib_connect *theirs, uint8_t offer, uint16_t depth);
/* The flags by which a CONNACK states those terms. */
uint8_t handshake_agreed(const struct conn_terms *terms);
/* Close an attempt whose handshake has failed for good, and make why the peer's last error. */
void handshake_fail(struct connd *connd, struct attempt *attempt, int status, const char *why);
/* Add private data to the capture file, if there is one. */
void handshake_record(struct connd *connd, o2_nid_t nid, uint32_t tag, enum capture_kind kind,
                      bool outgoing, const void *data, uint32_t length);

/* dial.c: the active side of the handshake */
void dial_start(struct connd *connd, struct cm_peer *peer);
void dial_on_resolved(struct connd *connd, struct attempt *attempt);
void dial_send_request(struct connd *connd, struct attempt *attempt);
void dial_on_accepted(struct connd *connd, struct attempt *attempt, const struct fab_event *event);
void dial_on_rejected(struct connd *connd, struct attempt *attempt, const struct fab_event *event);

/* accept.c: the passive side */
void accept_on_request(struct connd *connd, const struct fab_event *event);
void accept_send_answer(struct connd *connd, struct attempt *attempt);
/* Reject a connection request. The reject quotes depth as our limit, or peer_credits if it is 0. */
void accept_reject(struct connd *connd, struct fab_ep *ep, o2_nid_t nid, enum o2ib_reason reason,
                   uint16_t depth);

/* race.c: who wins when two nodes dial each other at once */
/* Whether our next dial should ask for priority. */
bool race_needs_priority(const struct connd *connd, const struct cm_peer *peer);
/* Whether to refuse the peer's connection request, with these flags, in favour of our own dial. */
bool race_refuses(struct connd *connd, struct cm_peer *peer, uint8_t flags);

/* duplicate.c: noticing two live processes with one NID */
/* A connection is established with this incarnation of the peer. */
void duplicate_on_established(struct connd *connd, struct cm_peer *peer, uint64_t incarnation);
/* This incarnation of the peer rejected the dial as stale. Returns the reason, in words. */
const char *duplicate_on_stale_reject(struct connd *connd, const struct attempt *dial,
                                      uint64_t incarnation);
/* Incarnation newcomer of the peer has evicted another. Returns the reason, in words. */
const char *duplicate_on_eviction(struct connd *connd, struct cm_peer *peer, uint64_t evicted,
                                  uint64_t newcomer);

/* depth.c: choosing a connection's queue depth */
/* The depth to try first, for a peer that takes at most peer_limit. 0 if there is no room. */
uint16_t depth_to_try(struct connd *connd, struct cm_peer *peer, uint16_t peer_limit);
/* Create the attempt's QP at the largest depth, up to this one, that works. */
int depth_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth);
/* Say in the peer's depth_text why the new connection has less than peer_credits, if it has. */
void depth_explain(const struct connd *connd, struct cm_peer *peer, const struct attempt *attempt);

/* redial.c: when to dial */
#define RETRIES_AT_ONCE 10
/* Schedule or cancel the peer's next dial, and publish its state. Call it after any change. */
void peer_reconsider(struct connd *connd, struct cm_peer *peer);
void peer_set_wanted(struct connd *connd, struct cm_peer *peer, bool wanted);
/* Start the dials that are due. Returns how many peers it handled. */
unsigned int redials_run(struct connd *connd);

/* peers.c: the table */
int peers_init(struct connd *connd);
void peers_fini(struct connd *connd);
struct cm_peer *cm_peer_find(struct connd *connd, o2_nid_t nid);
/* Find or create the NID's record. NULL if the table is full of peers in use. */
struct cm_peer *cm_peer_get(struct connd *connd, o2_nid_t nid);
struct attempt_counts peer_count_attempts(const struct cm_peer *peer);
/* Take the peer off its list, and put it on this one, if any: before next, or at the end. */
void peer_move(struct cm_peer *peer, struct cm_peer_list *list, struct cm_peer *next);
void peer_close_all(struct connd *connd, struct cm_peer *peer, enum notice_kind how, int status);
void peers_close_all(struct connd *connd, enum notice_kind how, int status, const char *why);
/* Close the connections to any other incarnation of the peer. Returns whether there were any. */
bool peer_close_stale(struct connd *connd, struct cm_peer *peer, uint64_t incarnation);
/* Tell the home queue to fail the sends that wait for this NID. */
void peer_fail_sends(struct connd *connd, o2_nid_t nid, int status);
unsigned int peers_reclaim_idle(struct connd *connd);

/* report.c: what the application can read */
void peer_set_error(struct cm_peer *peer, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Copy the peer's info to where other threads read it. */
void peer_publish(struct connd *connd, const struct cm_peer *peer);
/* Queue an event for the application. If the ring is full, the oldest event is dropped. */
void event_emit(struct connd *connd, struct o2_event event);

/* device.c: the link, and the device's coming and going */
void device_on_event(struct connd *connd, enum fab_event_type type);
void device_step(struct connd *connd);
/* Send a notice to every data queue. */
void queues_tell(struct connd *connd, enum notice_kind kind);

#endif /* O2_CONND_INTERNAL_H */
