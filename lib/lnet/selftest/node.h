/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A selftest node's parts:
 *
 *   load.c ─▶ load_steps.c ─┬─▶ stream.c ─▶ call.c    RPCs that we send
 *   session.c ─▶ batch.c ───┘
 *       ▲
 *   server.c                                          RPCs that we answer
 *
 * Test requests are served on the queue that receives them, control requests on the main queue.
 * A call's reply and bulk find their way to its queue by their match bits.
 */
#ifndef O2_LNET_SELFTEST_NODE_H
#define O2_LNET_SELFTEST_NODE_H

#include "bulk.h"
#include "lnet/message.h"
#include "o2_selftest.h"
#include "rpc.h"

/* The node's part on one queue. */
struct st_queue {
	struct o2_selftest *node;
	struct o2_lnet_queue *lq;
	struct lnet_slab jobs;
	struct lnet_slab calls;
	uint32_t generation; /* of the latest call */
	struct st_pattern pattern;
	/* Two sets, because a call that waits for a sink holds a credit that a job's GET may need.
	 */
	struct st_sinks job_sinks, call_sinks;
	LIST_HEAD(, o2_load) loads;
	struct o2_selftest_stats stats;
} __rte_cache_aligned;

struct o2_selftest {
	struct o2_lnet *lnet;
	struct o2_selftest_conf conf;
	struct st_session *session; /* the main queue's; NULL if there is none */
	unsigned int queue_count;
	struct st_queue *queues;
};

/* The part that serves a message. */
static inline struct st_queue *
st_queue_of(const struct lnet_msg *msg)
{
	struct o2_selftest *node = msg->owner->lnet->portals[msg->rx.portal].arg;

	return &node->queues[msg->owner->index];
}

/* A request that is being served. */
struct st_job {
	struct lnet_op op; /* the bulk, and then the reply */
	struct st_queue *sq;
	struct lnet_pair pair; /* that the request came over */
	enum st_service service;
	bool swapped;
	struct st_sink sink;
	void (*fetched)(struct st_job *job, const void *data);
	struct st_message in, out;
};

/* The match function of both request portals. */
void st_serve_request(struct o2_lnet_queue *lq, struct lnet_msg *msg);
/* GET the request's bulk. fetched gets NULL if that fails, and must reply. */
void st_job_fetch(struct st_job *job, uint32_t length,
                  void (*fetched)(struct st_job *job, const void *data));
/* Send out with that status, a positive errno value, and end the job. */
void st_job_reply(struct st_job *job, uint32_t status);

/* The session that a console holds on this node. */
struct st_session {
	struct st_queue *sq;
	struct st_sid sid;
	char name[ST_NAME_SIZE];
	uint32_t features;
	uint32_t references;
	uint64_t started;
	struct lnet_timer expiry;
	STAILQ_HEAD(, st_test) tests; /* of every batch, oldest first */
	uint32_t test_count, stream_count;
	uint32_t brw_errors, ping_errors;
};

void st_serve_control(struct st_job *job);
/* These return the reply's status. destinations is NULL for a server test. */
uint32_t st_add_test(struct st_session *session, const struct st_job *job,
                     const struct st_destination *destinations);
uint32_t st_serve_batch(struct st_session *session, struct st_job *job);
uint32_t st_active_batches(const struct st_session *session);
void st_abort_tests(struct st_session *session);
/* Free the session without touching the node or the port, which may be closed. NULL is allowed. */
void st_session_free(struct st_session *session);
void st_loads_free(struct st_queue *sq);

/* An RPC that we sent. Its record lasts until it has ended and the port is done with it. */
struct st_call {
	LIST_ENTRY(st_call) link; /* its caller may keep it in a list */
	struct st_queue *sq;
	uint64_t id; /* the match bits of its reply; 0 once it has ended */
	struct st_work work;
	uint32_t references; /* one until it ends, and one for each transfer under way */
	int status;          /* of its bulk */
	bool sent, reply_taken, replied, bulk_taken, bulk_moved;
	uint64_t started;
	/* status is 0 if there is a reply, whose own status is for the caller to judge. */
	void (*ended)(struct st_call *call, int status);
	void *arg;
	struct lnet_op send;
	struct lnet_timer deadline;
	struct lnet_msg *bulk;
	struct st_sink sink;
	struct st_message out, in;
};

/* NULL if too many are in flight. The caller fills in ended, arg and a control request's body. */
struct st_call *st_call_create(struct st_queue *sq, o2_nid_t target, const struct st_work *work);
/* ended runs exactly once, later. */
void st_call_start(struct st_call *call, uint32_t timeout_ms);
/* End a started call now. */
void st_call_end(struct st_call *call, int status);
unsigned int st_steer_reply(const struct o2_rx *rx, void *arg);
void st_take_reply(struct o2_lnet_queue *lq, struct lnet_msg *msg);

/* Test RPCs to one target, several at a time. */
struct st_stream {
	struct st_queue *sq;
	o2_nid_t target;
	struct st_work work;
	uint32_t concurrency;
	uint64_t left;     /* RPCs still to start */
	uint64_t interval; /* between starts, or 0 for none */
	/* status is as for o2_load_fn. It may stop the stream, but not abort it. */
	void (*sample)(struct st_stream *stream, int status, uint64_t nanoseconds);
	void (*drained)(struct st_stream *stream); /* may be NULL */
	void *arg;
	/* The rest is the stream's own, and starts as zero. */
	bool running;
	uint32_t in_flight;
	uint64_t sent;
	uint64_t due; /* no RPC starts before this */
	struct lnet_timer wakeup;
	LIST_HEAD(, st_call) calls;
};

void st_stream_start(struct st_stream *stream);
/* Start no more RPCs. */
void st_stream_stop(struct st_stream *stream);
/* And end those in flight with -ECANCELED, before it returns. */
void st_stream_abort(struct st_stream *stream);

#endif /* O2_LNET_SELFTEST_NODE_H */
