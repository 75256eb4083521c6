/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The application's share of one queue. A worker and all that hangs from it belong to the lcore
 * that drives the queue; other threads reach them through worker_call().
 */
#ifndef TESTPMD_WORKER_H
#define TESTPMD_WORKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <o2_lnet.h>
#include <o2pmd.h>

#include "server.h"
#include "task.h"

struct node;
struct flow;

struct call {
	void (*run)(void *arg);
	void *arg;
};

struct worker {
	struct o2_queue *queue;
	struct o2_lnet_queue *lnet;
	struct node *node;
	LIST_HEAD(, flow) flows;
	STAILQ_HEAD(, task) refused; /* By o2_tx_burst(), and to be offered again. */
	_Atomic(const struct call *) call;
	struct server server;
	pthread_mutex_t call_lock;
	sem_t call_done;
};

int worker_init(struct worker *worker, struct node *node, struct o2_queue *queue,
                struct o2_error *error);

/* After o2_port_close(). */
void worker_fini(struct worker *worker);

/* One round: collect, if the poll had news; answer and send. Returns 0 if it had nothing to do. */
unsigned int worker_step(struct worker *worker, bool has_news);

/* Look at the timers. Returns when it should be called again, at the latest. */
uint64_t worker_tick(struct worker *worker, uint64_t now);

/* Send a task's descriptor, now or when the peer has room. */
void worker_submit(struct worker *worker, struct task *task);

/* Run a function on the worker's lcore, and wait for it. Any thread but an lcore. */
void worker_call(struct worker *worker, void (*run)(void *arg), void *arg);

#endif /* TESTPMD_WORKER_H */
