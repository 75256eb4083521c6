/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random calls that check the five promises as they go. The simulator and the soak share them.
 *
 * Every call has a number, which determines all of its data. Both ends note what becomes of each
 * number in a history that outlives them, so a handler that runs twice is caught across restarts.
 */
#ifndef TESTS_RPC_WORKLOAD_H
#define TESTS_RPC_WORKLOAD_H

#include <stdatomic.h>

#include "lnet/lnet.h"
#include "o2_rpc.h"

#define WORK_SERVICE 3
#define WORK_MAX_QUEUES 4

/* In the soak this is shared memory. */
struct work_history {
	atomic_uint next;       /* the next call's number */
	uint32_t end;           /* no call gets this number */
	atomic_bool may_forget; /* a server has restarted, or may have forgotten a client */
	atomic_ulong replied, not_run, may_have_run;
	atomic_uchar marks[]; /* by number */
};

struct work_conf {
	struct work_history *history;
	o2_nid_t server;
	uint64_t seed;
	uint32_t window; /* calls in flight on each client queue; buffers on each server queue */
	uint32_t message_max; /* the longest request or reply */
	uint32_t bulk_max;
	bool scatters;       /* it needs bounce buffers */
	bool spreads;        /* the service has O2_RPC_SPREAD */
	uint64_t slack;      /* how late a deadline may be; a test raises it when it holds us up */
	uint64_t bulk_slack; /* and how much later for a call with bulk */
	/* Whether a device could still read or write the range. May be NULL. */
	bool (*is_reachable)(void *arg, const void *start, size_t length);
	void *arg;
};

struct work_call;
struct work_task;

struct work_queue {
	struct work *work;
	struct o2_rpc_queue *rq;
	struct o2_lnet_queue *lq;
	uint64_t random;
	struct work_call *calls;
	struct o2_buf_pool *pool;
	LIST_HEAD(, work_task) tasks;
};

/* One life of a client or a server. */
struct work {
	struct work_conf conf;
	struct o2_rpc *rpc;
	atomic_bool winding_down; /* it starts no more calls */
	atomic_uint in_flight;
	atomic_uint replied;
	unsigned int queue_count;
	struct work_queue queues[WORK_MAX_QUEUES];
};

/* The program defines this. It reports a broken promise. */
_Noreturn void work_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Put calls on the node, and start to call or to serve. The queues must not be running. */
void work_start_client(struct work *work, struct o2_lnet *lnet, const struct work_conf *conf,
                       const struct o2_rpc_conf *rpc_conf);
void work_start_server(struct work *work, struct o2_lnet *lnet, const struct work_conf *conf,
                       const struct o2_rpc_conf *rpc_conf);

/* After the node has been closed. */
void work_free(struct work *work);

#endif /* TESTS_RPC_WORKLOAD_H */
