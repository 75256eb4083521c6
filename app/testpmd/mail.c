/* SPDX-License-Identifier: BSD-3-Clause */
/* Orders and replies: one PUT each, with the id as match bits and the kind as header data. */
#include "mail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/process.h"
#include "node.h"
#include "protocol.h"

#define MAX_WAITING_BYTES (256U << 20)

struct letter {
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

void
mail_init(struct mail *mail)
{
	pthread_condattr_t monotonic;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_mutex_init(&mail->lock, NULL);
	pthread_cond_init(&mail->arrived, &monotonic);
	for (enum mail_kind kind = 0; kind < MAIL_KINDS; kind++)
		STAILQ_INIT(&mail->boxes[kind]);
}

void
mail_fini(struct mail *mail)
{
	for (enum mail_kind kind = 0; kind < MAIL_KINDS; kind++) {
		for (struct task *task; (task = STAILQ_FIRST(&mail->boxes[kind])) != NULL;) {
			STAILQ_REMOVE_HEAD(&mail->boxes[kind], link);
			free(container_of(task, struct letter, task));
		}
	}
}

static struct letter *
letter_create(struct worker *worker, o2_nid_t nid, enum mail_kind kind, uint64_t id, size_t length)
{
	struct letter *letter = allocate(1, sizeof(*letter) + length);

	letter->worker = worker;
	letter->nid = nid;
	letter->kind = kind;
	letter->id = id;
	letter->length = length;
	return letter;
}

static void
post(struct letter *letter)
{
	struct mail *mail = &letter->worker->node->mail;

	pthread_mutex_lock(&mail->lock);
	STAILQ_INSERT_TAIL(&mail->boxes[letter->kind], &letter->task, link);
	pthread_cond_broadcast(&mail->arrived);
	pthread_mutex_unlock(&mail->lock);
}

static struct letter *
take_back(struct task *task)
{
	struct letter *letter = container_of(task, struct letter, task);

	letter->status = task->tx->status;
	o2_tx_free(letter->worker->node->port, &task->tx, 1);
	return letter;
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

void
mail_arrive(struct worker *worker, const struct o2_rx *rx)
{
	size_t charge = sizeof(struct letter) + rx->length;

	if (rx->op != O2_PUT || rx->hdr_data >= MAIL_KINDS || rx->length > O2_MTU ||
	    !make_room(&worker->node->mail, charge)) {
		o2_rx_drop(worker->queue, rx, 1);
		return;
	}

	struct letter *letter =
		letter_create(worker, rx->nid, rx->hdr_data, rx->match_bits, rx->length);

	letter->charge = charge;
	if (rx->data != NULL) {
		memcpy(letter->text, rx->data, rx->length);
		o2_rx_release(worker->queue, rx, 1);
		post(letter);
	} else if (task_init(&letter->task, worker->node->port, on_received) == 0) {
		letter->task.tx->buf = letter->text;
		letter->task.tx->length = letter->length;
		o2_rx_accept(worker->queue, rx, letter->task.tx);
	} else {
		o2_rx_drop(worker->queue, rx, 1);
		letter->status = -ENOBUFS;
		post(letter);
	}
}

/* An order that cannot be delivered comes back as its own reply. */
static void
settle(struct letter *letter)
{
	if (letter->status == 0 || letter->kind == MAIL_REPLY) {
		free(letter);
		return;
	}
	letter->kind = MAIL_REPLY;
	post(letter);
}

static void
on_sent(struct task *task)
{
	settle(take_back(task));
}

static void
submit(void *arg)
{
	struct letter *letter = arg;
	struct node *node = letter->worker->node;

	letter->status = task_init(&letter->task, node->port, on_sent);
	if (letter->status < 0) {
		settle(letter);
		return;
	}

	struct o2_tx *tx = letter->task.tx;

	tx->nid = letter->nid;
	tx->via = node_via(node, letter->nid);
	tx->portal = PORTAL_MAIL;
	tx->match_bits = letter->id;
	tx->hdr_data = letter->kind;
	tx->buf = letter->text;
	tx->length = letter->length;
	worker_submit(letter->worker, &letter->task);
}

void
mail_send(struct node *node, o2_nid_t nid, enum mail_kind kind, uint64_t id, const json_t *body)
{
	size_t length = json_dumpb(body, NULL, 0, JSON_COMPACT);
	struct letter *letter = letter_create(node_worker(node, nid), nid, kind, id, length);

	json_dumpb(body, letter->text, length, JSON_COMPACT);
	worker_call(letter->worker, submit, letter);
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

	struct letter *letter = container_of(task, struct letter, task);

	STAILQ_REMOVE_HEAD(&mail->boxes[kind], link);
	mail->bytes -= letter->charge;
	pthread_mutex_unlock(&mail->lock);

	*envelope = (struct envelope){letter->nid, letter->id, letter->status, NULL};
	if (letter->status == 0)
		envelope->body = json_loadb(letter->text, letter->length, 0, NULL);
	free(letter);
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
