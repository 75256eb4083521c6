/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue's timers, in a pairing heap. A selftest console can have a hundred thousand set at once,
 * with mixed delays, and a heap that lives in its timers never fails for lack of memory.
 */
#include "layer.h"

/* Make one tree of two, either of which may be NULL. A root's next and before mean nothing. */
static struct lnet_timer *
meld(struct lnet_timer *a, struct lnet_timer *b)
{
	struct lnet_timer *root, *other;

	if (a == NULL || b == NULL)
		return a ?: b;
	root = b->when < a->when ? b : a;
	other = root == a ? b : a;
	other->before = root;
	other->next = root->child;
	if (other->next != NULL)
		other->next->before = other;
	root->child = other;
	return root;
}

/* In pairs first, and then backwards: this is what keeps the amortised cost logarithmic. */
static struct lnet_timer *
meld_siblings(struct lnet_timer *first)
{
	struct lnet_timer *pairs = NULL, *root = NULL, *rest;

	for (; first != NULL; first = rest) {
		struct lnet_timer *second = first->next, *pair;

		rest = second != NULL ? second->next : NULL;
		pair = meld(first, second);
		pair->next = pairs;
		pairs = pair;
	}
	for (; pairs != NULL; pairs = rest) {
		rest = pairs->next;
		root = meld(root, pairs);
	}
	return root;
}

static void
detach(struct lnet_timer *timer)
{
	if (timer->before->child == timer)
		timer->before->child = timer->next;
	else
		timer->before->next = timer->next;
	if (timer->next != NULL)
		timer->next->before = timer->before;
}

void
lnet_timer_cancel(struct o2_lnet_queue *lq, struct lnet_timer *timer)
{
	if (timer->when == 0)
		return;
	if (timer == lq->next_timer)
		lq->next_timer = NULL;
	else
		detach(timer);
	lq->next_timer = meld(lq->next_timer, meld_siblings(timer->child));
	timer->when = 0;
}

void
lnet_timer_set(struct o2_lnet_queue *lq, struct lnet_timer *timer, uint64_t when)
{
	lnet_timer_cancel(lq, timer);
	timer->when = when;
	timer->child = NULL;
	lq->next_timer = meld(lq->next_timer, timer);
}

unsigned int
lnet_timers_run(struct o2_lnet_queue *lq)
{
	uint64_t now = lnet_now(lq->lnet);
	struct lnet_timer *timer;
	unsigned int count = 0;

	while ((timer = lq->next_timer) != NULL && timer->when <= now) {
		lnet_timer_cancel(lq, timer);
		timer->expired(timer);
		count++;
	}
	return count;
}
