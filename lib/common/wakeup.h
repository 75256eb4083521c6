/* SPDX-License-Identifier: BSD-3-Clause */
/* Wakes a step that sleeps on its descriptor. While it is awake, ringing makes no system call. */
#ifndef O2_COMMON_WAKEUP_H
#define O2_COMMON_WAKEUP_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_atomic.h>

struct wakeup {
	atomic_bool armed;
	atomic_bool woken; /* by wakeup_force(), since the last arming */
	int event_fd;
	int fd; /* readable when the bell has rung, or the device's descriptor is */
};

/* With can_sleep false it opens nothing. device_fd may be -1. */
int wakeup_init(struct wakeup *wakeup, bool can_sleep, int device_fd);
void wakeup_fini(struct wakeup *wakeup);

/* The owner then looks for work once more. Returns whether it was woken meanwhile. */
bool wakeup_arm(struct wakeup *wakeup);

/* End the present or the next sleep, with no work to show. Safe in a signal handler. */
void wakeup_force(struct wakeup *wakeup);

void wakeup_signal(struct wakeup *wakeup);

static inline void
wakeup_disarm(struct wakeup *wakeup)
{
	if (atomic_load_explicit(&wakeup->armed, memory_order_relaxed))
		atomic_store_explicit(&wakeup->armed, false, memory_order_relaxed);
}

/* Call after publishing work. */
static inline void
wakeup_notify(struct wakeup *wakeup)
{
	/* Pairs with wakeup_arm(): either we see it armed, or it sees our work. */
	rte_smp_mb();
	if (atomic_load_explicit(&wakeup->armed, memory_order_relaxed))
		wakeup_signal(wakeup);
}

#endif /* O2_COMMON_WAKEUP_H */
