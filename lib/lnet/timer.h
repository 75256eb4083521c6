/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Timers, in a pairing heap. A selftest console can have a hundred thousand set at once, with mixed
 * delays, and a heap that lives in its timers never fails for lack of memory. rte_timer would not
 * do, because it reads the real clock and the simulator's time is virtual.
 */
#ifndef O2_LNET_TIMER_H
#define O2_LNET_TIMER_H

#include <stddef.h>
#include <stdint.h>

#include "common/nanotime.h"

/* A timer that is all zero but for expired is ready for use. */
struct lnet_timer {
	struct lnet_timer *child, *next;
	struct lnet_timer *before; /* its previous sibling, or else its parent */
	uint64_t when;             /* 0 while it is not set */
	void (*expired)(struct lnet_timer *timer);
};

struct lnet_timers {
	struct lnet_timer *first; /* the root of the heap, or NULL */
};

/* Set or move a timer. when must not be 0. */
void lnet_timers_set(struct lnet_timers *timers, struct lnet_timer *timer, uint64_t when);
void lnet_timers_cancel(struct lnet_timers *timers, struct lnet_timer *timer);

/* Unset and return the first timer if it is due by now. Otherwise return NULL. */
struct lnet_timer *lnet_timers_take(struct lnet_timers *timers, uint64_t now);

static inline uint64_t
lnet_timers_next(const struct lnet_timers *timers)
{
	return timers->first != NULL ? timers->first->when : NEVER;
}

#endif /* O2_LNET_TIMER_H */
