/* SPDX-License-Identifier: BSD-3-Clause */
/* One queue's round: hand each completion and message to its owner, and step the activities. */
#include "worker.h"

#include <stdlib.h>
#include <string.h>

#include "common/process.h"
#include "common/ticks.h"

#define DONE_BURST 256
#define RX_BURST 128

int
workers_create(struct node *node, struct o2_error *error)
{
	unsigned int queues = node->info->queues, count = queues + node->info->clients;

	for (unsigned int i = 0; i < queues && count > queues; i++) {
		int ret =
			o2_queue_forward(o2_port_queue(node->port, i), node_serving_queue(node, i));

		if (ret < 0)
			return explain(error, ret, "cannot connect the queues: %s", strerror(-ret));
	}
	node->workers = allocate(count, sizeof(*node->workers));
	for (unsigned int i = 0; i < count; i++) {
		struct worker *worker = allocate(1, sizeof(*worker));

		worker->node = node;
		worker->queue = i < queues ? o2_port_queue(node->port, i)
		                           : o2_port_client(node->port, i - queues);
		worker->lnet = o2_lnet_queue(node->lnet, worker->queue);
		STAILQ_INIT(&worker->refused);
		pthread_mutex_init(&worker->remote_lock, NULL);
		sem_init(&worker->remote_done, 0, 0);
		node->workers[node->worker_count++] = worker;
	}
	return 0;
}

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

	return node->workers[o2_queue_index(node_serving_queue(node, home))];
}

static unsigned int
collect_completions(struct worker *worker)
{
	struct o2_tx *txs[DONE_BURST];
	unsigned int count = o2_tx_done(worker->queue, txs, DONE_BURST);

	for (unsigned int i = 0; i < count;) {
		struct o2_tx *tx = txs[i];

		if (tx->tag == TAG_SENDER) {
			struct sender *sender = tx->user;

			i += sender->done(sender, &txs[i], count - i);
		} else if (tx->tag == TAG_TASK) {
			struct task *task = tx->user;

			task->done(task);
			i++;
		} else {
			o2_lnet_take_done(worker->lnet, &txs[i++], 1);
		}
	}
	return count;
}

static unsigned int
collect_messages(struct worker *worker, struct o2_rx rxs[RX_BURST])
{
	unsigned int count = o2_rx_burst(worker->queue, rxs, RX_BURST);

	for (unsigned int i = 0; i < count;) {
		const struct receiver *receiver = &worker->receivers[rxs[i].portal % O2_PORTALS];

		if (rxs[i].portal < O2_PORTALS && receiver->receive != NULL) {
			i += receiver->receive(receiver->context, worker, &rxs[i], count - i);
			continue;
		}
		if (o2_lnet_take_rx(worker->lnet, &rxs[i], 1) != 0)
			o2_rx_drop(worker->queue, &rxs[i], 1);
		i++;
	}
	return count;
}

void
worker_release_later(struct worker *worker, const struct o2_rx *rxs, unsigned int count)
{
	if (worker->finished_count > 0)
		o2_rx_release(worker->queue, worker->finished, worker->finished_count);
	worker->finished = rxs;
	worker->finished_count = count;
}

void
worker_submit(struct worker *worker, struct task *task)
{
	if (!STAILQ_EMPTY(&worker->refused) || o2_tx_burst(worker->queue, &task->tx, 1) == 0)
		STAILQ_INSERT_TAIL(&worker->refused, task, entry);
}

static void
offer_refused(struct worker *worker)
{
	for (struct task *task; (task = STAILQ_FIRST(&worker->refused)) != NULL;) {
		if (o2_tx_burst(worker->queue, &task->tx, 1) == 0)
			return;
		STAILQ_REMOVE_HEAD(&worker->refused, entry);
	}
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
worker_step(struct worker *worker, bool has_news)
{
	struct o2_rx rxs[RX_BURST];
	struct activity *activity;
	unsigned int work = 0;

	if (has_news) {
		work = collect_messages(worker, rxs);
		work += collect_completions(worker);
	}
	offer_refused(worker);
	LIST_FOREACH(activity, &worker->activities, entry)
		if (activity->step != NULL)
			work += activity->step(activity);
	worker_release_later(worker, NULL, 0);
	work += o2_lnet_poll(worker->lnet);
	return work + do_remote_work(worker);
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
	return STAILQ_EMPTY(&worker->refused) ? next : RTE_MIN(next, now + ticks_from(0.002));
}

void
worker_run(struct worker *worker, void (*run)(void *arg), void *arg)
{
	const struct remote_work work = {run, arg};

	pthread_mutex_lock(&worker->remote_lock);
	atomic_store(&worker->remote, &work);
	o2_queue_wake(worker->queue);
	while (sem_wait(&worker->remote_done) != 0)
		continue;
	pthread_mutex_unlock(&worker->remote_lock);
}
