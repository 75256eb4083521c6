/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker is the application's side of one queue. It hands each message and completion to its
 * owner, and gives each activity a turn. A worker, and everything registered with it, belongs to
 * the lcore that drives its queue. Other threads reach those through worker_run().
 */
#ifndef TESTPMD_WORKER_H
#define TESTPMD_WORKER_H

#include <pthread.h>
#include <semaphore.h>

#include "node.h"
#include "task.h"

/* Something that needs regular turns on a worker, such as a flow or the server. */
struct activity {
	LIST_ENTRY(activity) entry;
	/* Called in every round of the worker, unless it is NULL. Returns 0 if it did nothing. */
	unsigned int (*step)(struct activity *activity);
	/* Called less often, with the time. Returns the latest time for the next such call. */
	uint64_t (*tick)(struct activity *activity, uint64_t now);
};

/*
 * Settle the first of these messages, and as many after it as is convenient, on the port queue that
 * received them. Returns how many.
 */
typedef unsigned int receive_fn(void *context, struct o2_queue *queue, const struct o2_rx *rxs,
                                unsigned int count);

/* A function that another thread wants the worker's lcore to run. */
struct remote_work {
	void (*run)(void *arg);
	void *arg;
};

struct worker {
	struct o2_lnet_queue *lnet;
	struct o2_lnet_app app; /* The callbacks by which o2_lnet_step() hands things over. */
	struct o2_rpc_queue *rpc;
	unsigned int index;
	struct node *node;
	LIST_HEAD(, activity) activities;
	STAILQ_HEAD(, task) unsent; /* Tasks that wait to be submitted, oldest first. */
	_Atomic(const struct remote_work *) remote;
	/* Who gets each portal's messages. Set before the lcores start. */
	struct receiver {
		receive_fn *receive;
		void *context;
	} receivers[O2_PORTALS];
	pthread_mutex_t remote_lock; /* Held by the thread that is in worker_run(). */
	sem_t remote_done;
};

/* Give the node a worker for each of its queues. */
void workers_create(struct node *node);

/* Free the workers, after node_close(). */
void workers_free(struct node *node);

/* The worker that receives another node's messages. Any thread. */
struct worker *worker_for(const struct node *node, o2_nid_t nid);

/* One round: drive the queue, and step each activity. Returns 0 if it was idle. */
unsigned int worker_step(struct worker *worker);

/* Tick each activity. Returns the latest time for the next call. */
uint64_t worker_tick(struct worker *worker, uint64_t now);

/* Send a task's descriptor with the others of this round, or later when its peer has room. */
void worker_submit(struct worker *worker, struct task *task);

/* Run a function on the worker's lcore, and wait for it. Any thread but an lcore. */
void worker_run(struct worker *worker, void (*run)(void *arg), void *arg);

#endif /* TESTPMD_WORKER_H */
