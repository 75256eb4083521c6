/* SPDX-License-Identifier: BSD-3-Clause */
/* Orders and replies: one PUT each, with the id as match bits and the kind as header data. */
#include "mail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/process.h"
#include "model/protocol.h"

#define MAX_WAITING_BYTES (256U << 20)

/* One order or reply, on its way out or waiting to be taken. */
struct mail_item {
	struct task task;
	struct worker *worker;
	o2_nid_t nid;
	uint64_t id;
	enum mail_kind kind;
	int status;
	size_t charge; /* Its part of mail->bytes. */
	uint32_t length;
	char text[];
};

static struct mail_item *
item_create(struct worker *worker, o2_nid_t nid, enum mail_kind kind, uint64_t id, size_t length)
{
	struct mail_item *item = allocate(1, sizeof(*item) + length);

	item->worker = worker;
	item->nid = nid;
	item->kind = kind;
	item->id = id;
	item->length = length;
	return item;
}

static void
post(struct mail_item *item)
{
	struct mail *mail = item->worker->receivers[PORTAL_MAIL].context;

	pthread_mutex_lock(&mail->lock);
	STAILQ_INSERT_TAIL(&mail->boxes[item->kind], &item->task, entry);
	pthread_cond_broadcast(&mail->arrived);
	pthread_mutex_unlock(&mail->lock);
}

static struct mail_item *
take_back(struct task *task)
{
	struct mail_item *item = container_of(task, struct mail_item, task);

	item->status = task->tx->status;
	o2_tx_free(item->worker->node->port, &task->tx, 1);
	return item;
}

static void
on_received(struct task *task)
{
	post(take_back(task));
}

static bool
make_room(struct mail *mail, size_t bytes)
{
	pthread_mutex_lock(&mail->lock);

	bool fits = mail->bytes + bytes <= MAX_WAITING_BYTES;

	if (fits)
		mail->bytes += bytes;
	pthread_mutex_unlock(&mail->lock);
	return fits;
}

static unsigned int
receive(void *context, struct o2_queue *queue, const struct o2_rx *rx,
        unsigned int count __rte_unused)
{
	struct mail *mail = context;
	size_t charge = sizeof(struct mail_item) + rx->length;

	if (rx->op != O2_PUT || rx->hdr_data >= MAIL_KINDS || rx->length > O2_MTU ||
	    !make_room(mail, charge)) {
		o2_rx_drop(queue, rx, 1);
		return 1;
	}

	struct mail_item *item = item_create(mail->node->workers[o2_queue_index(queue)], rx->nid,
	                                     rx->hdr_data, rx->match_bits, rx->length);

	item->charge = charge;
	if (rx->data != NULL) {
		memcpy(item->text, rx->data, rx->length);
		o2_rx_release(queue, rx, 1);
		post(item);
	} else if (task_init(&item->task, mail->node->port, on_received) == 0) {
		item->task.tx->buf = item->text;
		item->task.tx->length = item->length;
		o2_rx_accept(queue, rx, item->task.tx);
	} else {
		o2_rx_drop(queue, rx, 1);
		item->status = -ENOBUFS;
		post(item);
	}
	return 1;
}

/* Free what has been sent. An order that failed is posted as its own reply, with the error. */
static void
settle(struct mail_item *item)
{
	if (item->status == 0 || item->kind == MAIL_REPLY) {
		free(item);
		return;
	}
	item->kind = MAIL_REPLY;
	post(item);
}

static void
on_sent(struct task *task)
{
	settle(take_back(task));
}

static void
submit(void *arg)
{
	struct mail_item *item = arg;
	struct node *node = item->worker->node;

	item->status = task_init(&item->task, node->port, on_sent);
	if (item->status < 0) {
		settle(item);
		return;
	}

	struct o2_tx *tx = item->task.tx;

	tx->nid = item->nid;
	tx->portal = PORTAL_MAIL;
	tx->match_bits = item->id;
	tx->hdr_data = item->kind;
	tx->buf = item->text;
	tx->length = item->length;
	worker_submit(item->worker, &item->task);
}

void
mail_send(struct mail *mail, o2_nid_t nid, enum mail_kind kind, uint64_t id, const json_t *body)
{
	size_t length = json_dumpb(body, NULL, 0, JSON_COMPACT);
	struct mail_item *item = item_create(worker_for(mail->node, nid), nid, kind, id, length);

	json_dumpb(body, item->text, length, JSON_COMPACT);
	worker_run(item->worker, submit, item);
}

bool
mail_take(struct mail *mail, enum mail_kind kind, double seconds, struct envelope *envelope)
{
	struct timespec until;
	struct task *task;

	clock_gettime(CLOCK_MONOTONIC, &until);

	long long ns = until.tv_nsec + (long long)(seconds * 1e9);

	until.tv_sec += ns / 1000000000;
	until.tv_nsec = ns % 1000000000;
	pthread_mutex_lock(&mail->lock);
	while ((task = STAILQ_FIRST(&mail->boxes[kind])) == NULL && !mail->closed &&
	       pthread_cond_timedwait(&mail->arrived, &mail->lock, &until) == 0)
		continue;
	if (task == NULL) {
		pthread_mutex_unlock(&mail->lock);
		return false;
	}

	struct mail_item *item = container_of(task, struct mail_item, task);

	STAILQ_REMOVE_HEAD(&mail->boxes[kind], entry);
	mail->bytes -= item->charge;
	pthread_mutex_unlock(&mail->lock);

	*envelope = (struct envelope){item->nid, item->id, item->status, NULL};
	if (item->status == 0)
		envelope->body = json_loadb(item->text, item->length, 0, NULL);
	free(item);
	return true;
}

void
mail_close(struct mail *mail)
{
	pthread_mutex_lock(&mail->lock);
	mail->closed = true;
	pthread_cond_broadcast(&mail->arrived);
	pthread_mutex_unlock(&mail->lock);
}

void
mail_init(struct mail *mail, struct node *node)
{
	pthread_condattr_t monotonic;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_mutex_init(&mail->lock, NULL);
	pthread_cond_init(&mail->arrived, &monotonic);
	for (enum mail_kind kind = 0; kind < MAIL_KINDS; kind++)
		STAILQ_INIT(&mail->boxes[kind]);
	mail->node = node;
	for (uint32_t i = 0; i < node->worker_count; i++)
		node->workers[i]->receivers[PORTAL_MAIL] = (struct receiver){receive, mail};
}

void
mail_fini(struct mail *mail)
{
	for (enum mail_kind kind = 0; kind < MAIL_KINDS; kind++) {
		for (struct task *task; (task = STAILQ_FIRST(&mail->boxes[kind])) != NULL;) {
			STAILQ_REMOVE_HEAD(&mail->boxes[kind], entry);
			free(container_of(task, struct mail_item, task));
		}
	}
}
