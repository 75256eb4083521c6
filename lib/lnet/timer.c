/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's timers, in a sorted list. Most are set for one fixed delay, and so go at its end. */
#include "layer.h"

void
lnet_timer_cancel(struct o2_lnet_queue *lq, struct lnet_timer *timer)
{
	if (timer->when != 0)
		TAILQ_REMOVE(&lq->timers, timer, link);
	timer->when = 0;
}

/* The last timer that is due by when, found from whichever end is nearer in time. */
static struct lnet_timer *
last_due_by(struct o2_lnet_queue *lq, uint64_t when)
{
	struct lnet_timer *first = TAILQ_FIRST(&lq->timers);
	struct lnet_timer *last = TAILQ_LAST(&lq->timers, lnet_timers);

	if (first == NULL || when < first->when)
		return NULL;
	if (when >= last->when)
		return last;
	if (when - first->when < last->when - when) {
		while (TAILQ_NEXT(first, link)->when <= when)
			first = TAILQ_NEXT(first, link);
		return first;
	}
	while (last->when > when)
		last = TAILQ_PREV(last, lnet_timers, link);
	return last;
}

void
lnet_timer_set(struct o2_lnet_queue *lq, struct lnet_timer *timer, uint64_t when)
{
	struct lnet_timer *before;

	lnet_timer_cancel(lq, timer);
	timer->when = when;
	before = last_due_by(lq, when);
	if (before == NULL)
		TAILQ_INSERT_HEAD(&lq->timers, timer, link);
	else
		TAILQ_INSERT_AFTER(&lq->timers, before, timer, link);
}

unsigned int
lnet_timers_run(struct o2_lnet_queue *lq)
{
	uint64_t now = lnet_now(lq->lnet);
	struct lnet_timer *timer;
	unsigned int count = 0;

	while ((timer = TAILQ_FIRST(&lq->timers)) != NULL && timer->when <= now) {
		lnet_timer_cancel(lq, timer);
		timer->expired(timer);
		count++;
	}
	return count;
}
