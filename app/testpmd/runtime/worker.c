/* SPDX-License-Identifier: BSD-3-Clause */
/* One queue's round: hand each completion and message to its owner, and step the activities. */
#include "worker.h"

#include <stdlib.h>

#include "common/process.h"
#include "common/ticks.h"

void
workers_free(struct node *node)
{
	for (uint32_t i = 0; i < node->worker_count; i++)
		free(node->workers[i]);
	free(node->workers);
}

struct worker *
worker_for(const struct node *node, o2_nid_t nid)
{
	unsigned int home = o2_queue_index(o2_port_home(node->port, node_next_hop(node, nid)));

	return node->workers[node_serving_index(node, home)];
}

static void
on_completions(void *arg __rte_unused, struct o2_tx **txs, unsigned int count)
{
	for (unsigned int i = 0; i < count;) {
		if (txs[i]->tag == TAG_SENDER) {
			struct sender *sender = txs[i]->user;

			i += sender->done(sender, &txs[i], count - i);
		} else {
			struct task *task = txs[i++]->user;

			task->done(task);
		}
	}
}

static void
on_messages(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct worker *worker = arg;

	for (unsigned int i = 0; i < count;) {
		const struct receiver *receiver = &worker->receivers[rxs[i].portal % O2_PORTALS];

		if (rxs[i].portal < O2_PORTALS && receiver->receive != NULL)
			i += receiver->receive(receiver->context, queue, &rxs[i], count - i);
		else
			o2_rx_drop(queue, &rxs[i++], 1);
	}
}

void
workers_create(struct node *node)
{
	node->worker_count = node->info->queues + node->info->clients;
	node->workers = allocate(node->worker_count, sizeof(*node->workers));
	for (unsigned int i = 0; i < node->worker_count; i++) {
		struct worker *worker = allocate(1, sizeof(*worker));

		worker->lnet = o2_lnet_queue_at(node->lnet, i);
		worker->app = (struct o2_lnet_app){
			.receive = on_messages, .complete = on_completions, .arg = worker};
		worker->rpc = o2_rpc_queue(node->rpc, i);
		worker->index = i;
		worker->node = node;
		STAILQ_INIT(&worker->unsent);
		pthread_mutex_init(&worker->remote_lock, NULL);
		sem_init(&worker->remote_done, 0, 0);
		node->workers[i] = worker;
	}
}

void
worker_submit(struct worker *worker, struct task *task)
{
	STAILQ_INSERT_TAIL(&worker->unsent, task, entry);
}

/* Submit the leading tasks that share a queue, as one burst. Returns how many were accepted. */
static unsigned int
submit_unsent(struct worker *worker)
{
	struct task *task = STAILQ_FIRST(&worker->unsent);
	struct o2_queue *queue = task->queue;
	struct o2_tx *txs[O2_LNET_BURST];
	unsigned int count = 0;

	for (; task != NULL && task->queue == queue && count < RTE_DIM(txs);
	     task = STAILQ_NEXT(task, entry))
		txs[count++] = task->tx;
	count = queue != NULL ? o2_tx_burst(queue, txs, count)
	                      : o2_lnet_tx_burst(worker->lnet, txs, count);
	for (unsigned int i = 0; i < count; i++)
		STAILQ_REMOVE_HEAD(&worker->unsent, entry);
	return count;
}

static unsigned int
do_remote_work(struct worker *worker)
{
	const struct remote_work *work =
		atomic_load_explicit(&worker->remote, memory_order_acquire);

	if (work == NULL)
		return 0;
	work->run(work->arg);
	atomic_store_explicit(&worker->remote, NULL, memory_order_relaxed);
	sem_post(&worker->remote_done);
	return 1;
}

unsigned int
worker_step(struct worker *worker)
{
	unsigned int work = o2_lnet_step(worker->lnet, &worker->app);
	struct activity *activity;

	LIST_FOREACH(activity, &worker->activities, entry)
		if (activity->step != NULL)
			work += activity->step(activity);
	work += do_remote_work(worker);
	while (!STAILQ_EMPTY(&worker->unsent) && submit_unsent(worker) > 0)
		work++;
	return work;
}

uint64_t
worker_tick(struct worker *worker, uint64_t now)
{
	uint64_t next = NEVER;
	struct activity *activity;

	LIST_FOREACH(activity, &worker->activities, entry) {
		uint64_t wanted = activity->tick(activity, now);

		next = RTE_MIN(next, wanted);
	}
	return STAILQ_EMPTY(&worker->unsent) ? next : RTE_MIN(next, now + ticks_from(0.002));
}

void
worker_run(struct worker *worker, void (*run)(void *arg), void *arg)
{
	const struct remote_work work = {run, arg};

	pthread_mutex_lock(&worker->remote_lock);
	atomic_store(&worker->remote, &work);
	o2_lnet_wake(worker->lnet);
	while (sem_wait(&worker->remote_done) != 0)
		continue;
	pthread_mutex_unlock(&worker->remote_lock);
}
