/* SPDX-License-Identifier: BSD-3-Clause */
/* Control's objects, and how the files of lib/connd call each other. */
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

/* doc/connections.md draws these. */
enum attempt_state {
	STATE_RESOLVING,  /* a dial, with no QP yet */
	STATE_ATTACHING,  /* its queue is taking the QP */
	STATE_CONNECTING, /* CONNREQ sent */
	STATE_ACCEPTING,  /* CONNACK sent */
	STATE_ESTABLISHED,
	STATE_CLOSING,    /* its queue is ceasing to post */
	STATE_DRAINING,   /* disconnected */
	STATE_RECLAIMING, /* QP and id destroyed */
	STATE_HELD,       /* only receive buffers remain */
	STATE_COUNT,
};

/* Connection events keep their fab_event_type. */
enum attempt_input {
	INPUT_ATTACHED = FAB_EV_EP_TYPES,
	INPUT_STOPPED,
	INPUT_DRAINED,
	INPUT_RECLAIMED,
	INPUT_RELEASED,
	INPUT_DEADLINE,
	INPUT_COUNT,
};

/* One connection, from the first try at it until its last buffer is freed. */
struct attempt {
	struct shared_conn shared;
	struct notice_slot notice_slot;
	struct cm_peer *peer;
	struct fab_ep *ep;
	enum attempt_state state;
	uint16_t depth;     /* what its QP was made for */
	uint16_t max_frags; /* what its CONNREQ asks for */
	bool own_limit;     /* that depth was our choice, and not the peer's */
	bool wish;          /* its CONNREQ asks to win a race */
	bool was_established;
	bool closed_by_peer; /* its close is the peer's last_error, until that proves to be clean */
	uint64_t started;
	uint64_t deadline;
	struct attempt_list *timer_list;
	TAILQ_ENTRY(attempt) timer_entry;
	TAILQ_ENTRY(attempt) peer_entry;
};

TAILQ_HEAD(attempt_list, attempt);
TAILQ_HEAD(cm_peer_list, cm_peer);

/* The evidence that two live processes use one NID. See duplicate.c. */
struct duplicate_watch {
	uint64_t witness;      /* the incarnation of the peer that knows ours, or 0 */
	uint64_t known_since;  /* when that peer last accepted or learned our incarnation */
	uint64_t evicted;      /* the peer's incarnation that we last closed as stale */
	uint8_t our_evictions; /* times that the peer has since known another incarnation of ours */
	uint8_t peer_comebacks; /* times that an evicted incarnation of the peer came back */
	bool logged;            /* we have said that two processes use the peer's NID */
};

struct cm_peer {
	struct o2_peer_info info; /* what the application sees, once it is published */
	struct attempt_list attempts;

	bool wanted;          /* its queue has sends waiting */
	uint64_t asked_until; /* the application asked for a connection */
	uint64_t unwanted_since;
	bool retry;             /* a dial of this round was told to try again */
	bool redialling;        /* the next dial is such a retry */
	int failure;            /* a dial of this round failed for good */
	bool lost_race;         /* the latest reject was CONN_RACE */
	uint32_t race_refusals; /* in a row */
	uint64_t not_before;    /* the earliest next dial */
	bool forget;
	bool close_failed_work; /* a close by the peer has failed descriptors since it last came up
	                         */

	struct duplicate_watch duplicate;

	uint16_t own_depth;  /* the most that our device managed for it, or 0 */
	uint16_t peer_depth; /* the most that its reject offered, or 0 */
	uint16_t peer_frags;
	bool degraded; /* warned, and not yet back at full depth */
	uint64_t own_depth_until;
	uint64_t peer_limits_until;

	struct cm_peer_list *list; /* due, deferred, idle or none */
	TAILQ_ENTRY(cm_peer) entry;
	uint64_t idle_until;
	struct notice_slot notice_slot;
};

/* A peer's attempts, counted. */
struct census {
	uint16_t dialling, accepting, established;
	uint16_t dying;      /* they hold up a redial */
	uint16_t dead_dials; /* those of them that were our own failed dials */
	uint16_t all;
	uint16_t least_depth; /* of the established ones */
	uint32_t receives;
};

#define PEER_INFO_WORDS (sizeof(struct o2_peer_info) / sizeof(uint64_t))

/* A copy of a peer's info that any thread can read, under a sequence count. */
struct published_peer {
	_Atomic uint64_t sequence;
	_Atomic uint64_t words[PEER_INFO_WORDS];
};

enum device_state {
	DEVICE_PRESENT,
	DEVICE_LOST,       /* its connections are closing */
	DEVICE_SUSPENDING, /* the queues are leaving their CQs */
	DEVICE_ABSENT,
};

struct command {
	o2_nid_t nid;
	uint64_t command; /* enum connd_command */
};

struct queue_end {
	struct connd_queue queue;
	struct notice_slot notice_slot; /* about the whole queue */
	struct notice_slot refusal;     /* about a NID that has no record */
};

struct connd {
	const struct ni *ni;
	const struct o2_conf *conf;
	struct fab_dev *dev;
	size_t (*conn_size)(uint16_t receives);
	struct owner owner;
	uint64_t now;
	uint64_t random;
	struct o2_nid_list *allow; /* NULL: everyone */

	struct rte_hash *peer_table;
	struct cm_peer *peers;
	struct published_peer *published;
	_Atomic uint32_t peers_end;
	uint32_t peer_count;
	struct cm_peer_list due;      /* to dial now */
	struct cm_peer_list deferred; /* to dial at not_before, soonest first */
	struct cm_peer_list idle;     /* no connections, longest idle first */

	/* Each list has one timeout, so appending keeps it sorted. */
	struct attempt_list handshakes;
	struct attempt_list teardowns;
	uint32_t attempts;
	uint32_t device_users; /* attempts that hold something of the device's */
	uint32_t accepting;
	uint32_t *free_tags;
	uint32_t free_tag_count;
	uint32_t tags_made;

	enum device_state device_state;
	uint32_t queues_suspended;
	uint64_t next_resume;
	atomic_bool link_up;
	bool stopping;
	bool duplicate_logged; /* we have said that another process uses our NID */
	const char *cause;     /* for trace points: what the step is handling now */
	uint32_t queues_finished;
	atomic_bool stopped;

	struct wakeup wakeup;
	struct rte_ring *commands;
	struct rte_ring *events;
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

static inline struct queue_end *
home_of(struct connd *connd, o2_nid_t nid)
{
	return &connd->queues[ni_home(connd->ni, nid)];
}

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

/* attempt.c: a connection's resources, and its way out */
struct attempt *attempt_create(struct connd *connd, struct cm_peer *peer, struct fab_ep *ep,
                               bool passive);
void attempt_enter(struct connd *connd, struct attempt *attempt, enum attempt_state state);
void attempt_tell_queue(struct connd *connd, struct attempt *attempt, enum notice_kind kind);
void attempt_set_timer(struct attempt *attempt, struct attempt_list *list, uint64_t deadline);
/* Give it a QP of at most that depth. */
int attempt_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth);
void attempt_attach(struct connd *connd, struct attempt *attempt);
void attempt_establish(struct connd *connd, struct attempt *attempt);
/* Begin to close a live attempt, with NOTICE_CLOSE or NOTICE_LINGER. It may be freed at once. */
void attempt_close(struct connd *connd, struct attempt *attempt, enum notice_kind how, int status);
void attempt_destroy_qp(struct connd *connd, struct attempt *attempt);
void attempt_free(struct connd *connd, struct attempt *attempt);

/* handshake.c: what both sides of the handshake share */
#define KERNEL_AT_DEPTH_ONE "we can offer only depth 1, at which a kernel floods NOOPs"
/* NULL, or what is wrong with the event's CONNREQ or CONNACK. */
const char *handshake_decode(const struct fab_event *event, struct o2ib_connect *message);
/* The O2IB_CONN_* extensions that we can use at this depth. */
uint8_t handshake_offer(const struct connd *connd, uint16_t depth);
/* What follows from the peer's CONNREQ or CONNACK and our offer, and its flags in a CONNACK. */
struct conn_terms handshake_terms(const struct o2ib_connect *theirs, uint8_t offer, uint16_t depth);
uint8_t handshake_agreed(const struct conn_terms *terms);
/* It has failed, with no retry. */
void handshake_fail(struct connd *connd, struct attempt *attempt, int status, const char *why);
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
/* The reject quotes depth as our limit, or for 0 peer_credits. */
void accept_reject(struct connd *connd, struct fab_ep *ep, o2_nid_t nid, enum o2ib_reason reason,
                   uint16_t depth);

/* race.c */
bool race_should_wish(const struct connd *connd, const struct cm_peer *peer);
/* Whether to refuse the peer's request, with these flags, in favour of our own dial. */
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

/* depth.c */
/* The depth to try first, for a peer that takes at most peer_limit. 0 if there is no room. */
uint16_t depth_to_try(struct connd *connd, struct cm_peer *peer, uint16_t peer_limit);
/* Create the attempt's QP at the largest depth, up to this one, that works. */
int depth_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth);
void depth_explain(const struct connd *connd, struct cm_peer *peer, const struct attempt *attempt);

/* redial.c: when to dial */
#define RETRIES_AT_ONCE 10
/* Call after anything about a peer has changed. */
void peer_reconsider(struct connd *connd, struct cm_peer *peer);
void peer_set_wanted(struct connd *connd, struct cm_peer *peer, bool wanted);
unsigned int redials_run(struct connd *connd);

/* peers.c: the table */
int peers_init(struct connd *connd);
void peers_fini(struct connd *connd);
struct cm_peer *cm_peer_find(struct connd *connd, o2_nid_t nid);
/* Find or create. NULL if the table is full of peers in use. */
struct cm_peer *cm_peer_get(struct connd *connd, o2_nid_t nid);
struct census peer_census(const struct cm_peer *peer);
/* Take it off its list, and put it on this one, if any, before next or at the end. */
void peer_move(struct cm_peer *peer, struct cm_peer_list *list, struct cm_peer *next);
void peer_close_all(struct connd *connd, struct cm_peer *peer, enum notice_kind how, int status);
void peers_close_all(struct connd *connd, enum notice_kind how, int status, const char *why);
/* Close what belongs to another incarnation. Returns whether there was any. */
bool peer_close_stale(struct connd *connd, struct cm_peer *peer, uint64_t incarnation);
void peer_fail_sends(struct connd *connd, o2_nid_t nid, int status);
unsigned int peers_reclaim_idle(struct connd *connd);

/* report.c: what the application can read */
void peer_set_error(struct cm_peer *peer, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void peer_publish(struct connd *connd, const struct cm_peer *peer);
void event_emit(struct connd *connd, struct o2_event event);

/* device.c: the link, and the device's coming and going */
void device_on_event(struct connd *connd, enum fab_event_type type);
void device_step(struct connd *connd);
void queues_tell(struct connd *connd, enum notice_kind kind);

#endif /* O2_CONND_INTERNAL_H */
