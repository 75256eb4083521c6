/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Getting the attention of an inbox's owner.
 *
 * The owner marks an inbox cold, fences, and looks at it once more. Whoever brings news stores it,
 * fences, and looks at the mark. One of the two is sure to see the other. A sleep and the bell's
 * summary are paired in the same way.
 */
#include <sys/eventfd.h>

#include <rte_atomic.h>

#include "shm.h"

void
shm_wake(struct shm_bell *bell, int wake_fd)
{
	uint64_t sleep = atomic_load(&bell->armed);

	if (sleep == 0)
		return;
	/* Wake first: had we disarmed it and then died, no other peer would wake the sleeper. */
	eventfd_write(wake_fd, 1);
	atomic_compare_exchange_strong(&bell->armed, &sleep, 0);
}

void
shm_ring(const struct shm_side *side)
{
	rte_smp_mb();
	if (likely(!atomic_load_explicit(&side->inbox->cold, memory_order_relaxed)))
		return;

	uint32_t word = side->shape.slot / 64;

	atomic_fetch_or(&side->bell->words[word], UINT64_C(1) << side->shape.slot % 64);
	atomic_fetch_or(&side->bell->summary, UINT64_C(1) << word % 64);
	shm_wake(side->bell, side->wake_fd);
}

static void
close_side(const struct shm_side *side, int32_t reason)
{
	int32_t open = 0;

	atomic_compare_exchange_strong(&side->inbox->closed, &open, reason);
	shm_ring(side);
}

/* The peer's side goes first: it must distrust our sources before we can think of reusing them. */
void
shm_close(struct shm_qp *qp, int own_reason, int peer_reason)
{
	if (atomic_load_explicit(&qp->linked, memory_order_acquire))
		close_side(&qp->peer, peer_reason);
	close_side(&qp->own, own_reason);
}
