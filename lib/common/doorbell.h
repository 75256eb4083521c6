/* SPDX-License-Identifier: BSD-3-Clause */
/* Wakes a step that sleeps on its descriptor. While it is awake, ringing makes no system call. */
#ifndef O2_COMMON_DOORBELL_H
#define O2_COMMON_DOORBELL_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_atomic.h>

struct doorbell {
	atomic_bool armed;
	atomic_bool woken; /* by doorbell_wake(), since the last arming */
	int event_fd;
	int fd; /* readable when the bell has rung, or the device's descriptor is */
};

/* With can_sleep false it opens nothing. device_fd may be -1. */
int doorbell_init(struct doorbell *bell, bool can_sleep, int device_fd);
void doorbell_fini(struct doorbell *bell);

/* The owner then looks for work once more. Returns whether it was woken meanwhile. */
bool doorbell_arm(struct doorbell *bell);

/* End the present or the next sleep, with no work to show. Safe in a signal handler. */
void doorbell_wake(struct doorbell *bell);

void doorbell_signal(struct doorbell *bell);

static inline void
doorbell_disarm(struct doorbell *bell)
{
	if (atomic_load_explicit(&bell->armed, memory_order_relaxed))
		atomic_store_explicit(&bell->armed, false, memory_order_relaxed);
}

/* Call after publishing work. */
static inline void
doorbell_ring(struct doorbell *bell)
{
	/* Pairs with doorbell_arm(): either we see it armed, or it sees our work. */
	rte_smp_mb();
	if (atomic_load_explicit(&bell->armed, memory_order_relaxed))
		doorbell_signal(bell);
}

#endif /* O2_COMMON_DOORBELL_H */
