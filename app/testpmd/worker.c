/* SPDX-License-Identifier: BSD-3-Clause */
/* One queue's round: hand each completion and message to its owner, and let the flows send. */
#include "worker.h"

#include "common/ticks.h"
#include "flow.h"
#include "mail.h"
#include "node.h"
#include "protocol.h"
#include "transfer.h"

#define DONE_BURST 256
#define RX_BURST 128

int
worker_init(struct worker *worker, struct node *node, struct o2_queue *queue,
            struct o2_error *error)
{
	worker->node = node;
	worker->queue = queue;
	worker->lnet = o2_lnet_queue(node->lnet, queue);
	LIST_INIT(&worker->flows);
	STAILQ_INIT(&worker->refused);
	pthread_mutex_init(&worker->call_lock, NULL);
	sem_init(&worker->call_done, 0, 0);
	return server_init(&worker->server, worker, error);
}

void
worker_fini(struct worker *worker)
{
	server_fini(&worker->server);
}

static unsigned int
collect_completions(struct worker *worker)
{
	struct o2_tx *txs[DONE_BURST];
	unsigned int count = o2_tx_done(worker->queue, txs, DONE_BURST);

	for (unsigned int i = 0; i < count;) {
		struct o2_tx *tx = txs[i];

		if (tx->tag == TAG_TRANSFER) {
			i += transfer_done(tx->user, &txs[i], count - i);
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

static void
dispatch(struct worker *worker, struct o2_rx *rx)
{
	switch (rx->portal) {
	case PORTAL_DATA:
		server_receive(&worker->server, rx);
		break;
	case PORTAL_REQUEST:
		server_request(&worker->server, rx);
		break;
	case PORTAL_MAIL:
		mail_arrive(worker, rx);
		break;
	default:
		if (o2_lnet_take_rx(worker->lnet, rx, 1) != 0)
			o2_rx_drop(worker->queue, rx, 1);
	}
}

/* Leaves the last plain run of messages unreleased, and returns its length. */
static unsigned int
handle_messages(struct worker *worker, struct o2_rx *rxs, unsigned int count)
{
	for (unsigned int i = 0; i < count;) {
		unsigned int plain = server_consume(&worker->server, &rxs[i], count - i);

		if (i + plain == count)
			return plain;
		if (plain > 0)
			o2_rx_release(worker->queue, &rxs[i], plain);
		else
			dispatch(worker, &rxs[i++]);
		i += plain;
	}
	return 0;
}

void
worker_submit(struct worker *worker, struct task *task)
{
	if (!STAILQ_EMPTY(&worker->refused) || o2_tx_burst(worker->queue, &task->tx, 1) == 0)
		STAILQ_INSERT_TAIL(&worker->refused, task, link);
}

static void
offer_refused(struct worker *worker)
{
	for (struct task *task; (task = STAILQ_FIRST(&worker->refused)) != NULL;) {
		if (o2_tx_burst(worker->queue, &task->tx, 1) == 0)
			return;
		STAILQ_REMOVE_HEAD(&worker->refused, link);
	}
}

static unsigned int
answer_call(struct worker *worker)
{
	const struct call *call = atomic_load_explicit(&worker->call, memory_order_acquire);

	if (call == NULL)
		return 0;
	call->run(call->arg);
	atomic_store_explicit(&worker->call, NULL, memory_order_relaxed);
	sem_post(&worker->call_done);
	return 1;
}

unsigned int
worker_step(struct worker *worker, bool has_news)
{
	struct o2_rx rxs[RX_BURST];
	unsigned int received = 0, held = 0, work = 0;
	struct flow *flow;

	if (has_news) {
		received = o2_rx_burst(worker->queue, rxs, RX_BURST);
		held = handle_messages(worker, rxs, received);
		work = received + collect_completions(worker);
	}
	offer_refused(worker);
	LIST_FOREACH(flow, &worker->flows, link)
		if (flow->step != NULL)
			work += flow->step(flow);
	/* Only now, so that the message which follows an echo does not wait for it. */
	if (held > 0)
		o2_rx_release(worker->queue, &rxs[received - held], held);
	work += o2_lnet_poll(worker->lnet);
	return work + answer_call(worker);
}

uint64_t
worker_tick(struct worker *worker, uint64_t now)
{
	uint64_t next = server_tick(&worker->server, now);
	struct flow *flow;

	LIST_FOREACH(flow, &worker->flows, link) {
		uint64_t wanted = flow_tick(flow, now);

		next = RTE_MIN(next, wanted);
	}
	return STAILQ_EMPTY(&worker->refused) ? next : RTE_MIN(next, now + ticks_from(0.002));
}

void
worker_call(struct worker *worker, void (*run)(void *arg), void *arg)
{
	const struct call call = {run, arg};

	pthread_mutex_lock(&worker->call_lock);
	atomic_store(&worker->call, &call);
	o2_queue_wake(worker->queue);
	while (sem_wait(&worker->call_done) != 0)
		continue;
	pthread_mutex_unlock(&worker->call_lock);
}
