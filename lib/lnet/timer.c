/* SPDX-License-Identifier: BSD-3-Clause */
/* The pairing heap that holds timers. See timer.h. */
#include "timer.h"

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

/* Meld siblings in pairs, then the pairs from last to first. That keeps the cost logarithmic. */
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
lnet_timers_cancel(struct lnet_timers *timers, struct lnet_timer *timer)
{
	if (timer->when == 0)
		return;
	if (timer == timers->first)
		timers->first = NULL;
	else
		detach(timer);
	timers->first = meld(timers->first, meld_siblings(timer->child));
	timer->when = 0;
}

void
lnet_timers_set(struct lnet_timers *timers, struct lnet_timer *timer, uint64_t when)
{
	lnet_timers_cancel(timers, timer);
	timer->when = when;
	timer->child = NULL;
	timers->first = meld(timers->first, timer);
}

struct lnet_timer *
lnet_timers_take(struct lnet_timers *timers, uint64_t now)
{
	struct lnet_timer *timer = timers->first;

	if (timer == NULL || timer->when > now)
		return NULL;
	lnet_timers_cancel(timers, timer);
	return timer;
}
