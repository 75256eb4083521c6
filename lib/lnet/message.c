/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking a received message to the queue that matches it, and the outcome back. See message.h. */
#include "message.h"

#include <string.h>

#include <rte_ring.h>

#define INBOX_SIZE 4096

/* Beyond "max_messages", for an application that collects several bursts before it hands over any.
 */
#define SPARE_RECORDS 4096

static void take_step(struct lnet_msg *msg);

/* The ports hand out no more messages than this, so their senders wait for credits. */
static void
update_room(struct o2_lnet_queue *lq)
{
	uint32_t most = lq->lnet->conf.max_messages;

	lq->room = most - RTE_MIN(most, lq->msgs.used);
}

bool
lnet_msgs_init(struct o2_lnet_queue *lq)
{
	uint32_t most = lq->lnet->conf.max_messages;

	TAILQ_INIT(&lq->outbox);
	lq->room = most;
	/* On plain memory, since ring names and memzones are limited per process. */
	lq->inbox = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(INBOX_SIZE));
	return lq->inbox != NULL &&
	       rte_ring_init(lq->inbox, "o2_lnet", INBOX_SIZE, RING_F_SC_DEQ) == 0 &&
	       lnet_slab_init(&lq->msgs, most + SPARE_RECORDS, sizeof(struct lnet_msg));
}

void
lnet_msgs_fini(struct o2_lnet_queue *lq)
{
	lnet_slab_fini(&lq->msgs);
	free(lq->inbox);
}

static bool
runs_on_owner(enum lnet_step step)
{
	return step == LNET_STEP_MATCH || step == LNET_STEP_FINISH;
}

/* Steps alternate between the home and the owner, so the caller is on the other one. */
static void
pass_on(struct lnet_msg *msg, enum lnet_step step)
{
	struct o2_lnet_queue *here = runs_on_owner(step) ? msg->home : msg->owner;

	msg->step = step;
	if (msg->home == msg->owner)
		take_step(msg);
	else
		TAILQ_INSERT_TAIL(&here->outbox, msg, link);
}

static void
accepted(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *op)
{
	pass_on(container_of(op, struct lnet_msg, accept), LNET_STEP_FINISH);
}

static void
accept_at_home(struct lnet_msg *msg)
{
	struct o2_lnet_queue *lq = msg->home;
	struct o2_tx *args = &msg->accept.args;

	/* The port does any copy into a region, which may be one that the CPU cannot touch. */
	if (msg->rx.data == NULL || msg->rx.length > args->length || args->mem != NULL) {
		msg->accept.rx = &msg->rx;
		msg->accept.queue = msg->queue;
		msg->accept.source = 0;
		msg->accept.done = accepted;
		lnet_submit(lq, &msg->accept);
		return;
	}
	/* A small PUT that fits needs no descriptor. */
	if (msg->rx.length != 0)
		memcpy(args->buf, msg->rx.data, msg->rx.length);
	args->actual = msg->rx.length;
	o2_rx_release(msg->queue, &msg->rx, 1);
	LNET_COUNT(lq->stats.received, 1);
	LNET_COUNT(lq->stats.received_bytes, args->actual);
	pass_on(msg, LNET_STEP_FINISH);
}

static void
take_step(struct lnet_msg *msg)
{
	switch (msg->step) {
	case LNET_STEP_MATCH:
		lnet_msg_match(msg);
		break;
	case LNET_STEP_ACCEPT:
		accept_at_home(msg);
		break;
	case LNET_STEP_FINISH:
		msg->finish(msg->owner, msg);
		break;
	case LNET_STEP_DROP:
		o2_rx_drop(msg->queue, &msg->rx, 1);
		LNET_COUNT(msg->home->stats.dropped, 1);
		/* fallthrough */
	case LNET_STEP_FREE:
		lnet_slab_put(&msg->home->msgs, msg);
		update_room(msg->home);
		break;
	}
}

void
lnet_msg_match(struct lnet_msg *msg)
{
	msg->owner->lnet->portals[msg->rx.portal].match(msg->owner, msg);
}

void
lnet_msg_drop(struct lnet_msg *msg)
{
	pass_on(msg, LNET_STEP_DROP);
}

void
lnet_msg_accept(struct lnet_msg *msg, void *buf, uint32_t length, struct o2_mem *mem,
                lnet_msg_fn *finish)
{
	msg->accept.args = (struct o2_tx){.buf = buf, .length = length, .mem = mem};
	msg->finish = finish;
	pass_on(msg, LNET_STEP_ACCEPT);
}

void
lnet_msg_free(struct lnet_msg *msg)
{
	pass_on(msg, LNET_STEP_FREE);
}

/* NULL if the application's function names no queue. */
static struct o2_lnet_queue *
choose_owner(struct o2_lnet_queue *lq, const struct o2_rx *rx)
{
	const struct o2_portal_conf *conf = &lq->lnet->portals[rx->portal].conf;
	unsigned int index;

	if (conf->steer == NULL)
		return conf->owner ?: lq;
	index = conf->steer(rx, conf->steer_arg);
	return index < lq->lnet->queue_count ? &lq->lnet->queues[index] : NULL;
}

void
lnet_msg_take(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_rx *rx)
{
	struct o2_lnet_queue *owner = choose_owner(lq, rx);
	struct lnet_msg *msg = owner != NULL ? lnet_slab_get(&lq->msgs) : NULL;

	if (msg == NULL) {
		o2_rx_drop(lq->queues[ni], rx, 1);
		LNET_COUNT(lq->stats.dropped, 1);
		LNET_COUNT(lq->stats.overflows, owner != NULL);
		return;
	}
	update_room(lq);
	msg->queue = lq->queues[ni];
	msg->local = lq->lnet->nis[ni].nid;
	msg->home = lq;
	msg->owner = owner;
	msg->identified = false;
	msg->rx = *rx;
	LNET_COUNT(lq->stats.forwarded, owner != lq);
	pass_on(msg, LNET_STEP_MATCH);
}

unsigned int
o2_lnet_room(const struct o2_lnet_queue *lq)
{
	return lq->room;
}

unsigned int
lnet_read_inbox(struct o2_lnet_queue *lq)
{
	void *msgs[4 * LNET_BURST];
	unsigned int count = rte_ring_sc_dequeue_burst(lq->inbox, msgs, RTE_DIM(msgs), NULL);

	for (unsigned int i = 0; i < count; i++)
		take_step(msgs[i]);
	return count;
}

static struct o2_lnet_queue *
destination(const struct lnet_msg *msg)
{
	return runs_on_owner(msg->step) ? msg->owner : msg->home;
}

unsigned int
lnet_flush_outbox(struct o2_lnet_queue *lq)
{
	unsigned int passed = 0;
	struct lnet_msg *msg;

	while ((msg = TAILQ_FIRST(&lq->outbox)) != NULL) {
		struct o2_lnet_queue *to = destination(msg);
		unsigned int count = 0, taken;
		void *run[LNET_BURST];

		/* Unlink them first: once in the ring, they are another thread's. */
		do {
			TAILQ_REMOVE(&lq->outbox, msg, link);
			run[count++] = msg;
			msg = TAILQ_FIRST(&lq->outbox);
		} while (msg != NULL && count < LNET_BURST && destination(msg) == to);
		taken = rte_ring_mp_enqueue_burst(to->inbox, run, count, NULL);
		o2_queue_wake(to->queue);
		passed += taken;
		if (taken < count) {
			while (count-- > taken)
				TAILQ_INSERT_HEAD(&lq->outbox, (struct lnet_msg *)run[count], link);
			break;
		}
	}
	return passed;
}
