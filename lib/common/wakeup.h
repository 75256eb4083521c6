/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets any thread end the sleep of the one thread that drives a queue or a port's control step.
 *
 * The sleeper calls wakeup_arm(), looks for work once more, waits until `fd` is readable, and then
 * calls wakeup_disarm(). Another thread publishes its work and then calls wakeup_notify(), which
 * makes a system call only if the sleeper is armed.
 */
#ifndef O2_COMMON_WAKEUP_H
#define O2_COMMON_WAKEUP_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_atomic.h>

struct wakeup {
	atomic_bool armed; /* The sleeper is asleep, or about to be. */
	atomic_bool woken; /* wakeup_force() was called since the last wakeup_arm(). */
	int event_fd;      /* Other threads write to this. */
	int fd;            /* An epoll set of event_fd and the device's file descriptor. */
};

/*
 * Returns 0 or a negative errno value. If can_sleep is false, it opens no file descriptor.
 * Activity on device_fd also ends a sleep; pass -1 if there is no device.
 */
int wakeup_init(struct wakeup *wakeup, bool can_sleep, int device_fd);
void wakeup_fini(struct wakeup *wakeup);

/* Announce a sleep. Returns true if wakeup_force() was called, and the caller must not sleep. */
bool wakeup_arm(struct wakeup *wakeup);

/* End the present or the next sleep, even if there is no work. Safe in a signal handler. */
void wakeup_force(struct wakeup *wakeup);

/* Make `fd` readable. This is the slow half of wakeup_notify(). */
void wakeup_signal(struct wakeup *wakeup);

/* End a sleep. It tests first, so that a busy thread never writes this shared cache line. */
static inline void
wakeup_disarm(struct wakeup *wakeup)
{
	if (atomic_load_explicit(&wakeup->armed, memory_order_relaxed))
		atomic_store_explicit(&wakeup->armed, false, memory_order_relaxed);
}

/* Wake the sleeper if it is armed. Call this after publishing work for it. */
static inline void
wakeup_notify(struct wakeup *wakeup)
{
	/* Pairs with wakeup_arm(): either we see it armed, or it sees our work. */
	rte_smp_mb();
	if (atomic_load_explicit(&wakeup->armed, memory_order_relaxed))
		wakeup_signal(wakeup);
}

#endif /* O2_COMMON_WAKEUP_H */
