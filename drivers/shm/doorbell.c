/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Telling the owner of an inbox that it has work, and waking the owner if it sleeps.
 *
 * No notification is lost. Before the owner stops polling an inbox, it sets the inbox's "inactive"
 * mark, issues a full barrier, and looks for work once more. A sender stores its work, issues a
 * full barrier, and reads the mark. So at least one of the two sees the other's store. The
 * doorbell's "armed" and "summary" words are paired in the same way when the owner goes to sleep.
 */
#include <sys/eventfd.h>

#include "shm.h"

/* End the sleep of the CQ's thread, if that thread has armed the doorbell. */
void
shm_wake(struct shm_doorbell *doorbell, int wakeup_fd)
{
	uint64_t sleep = atomic_load(&doorbell->armed);

	if (sleep == 0)
		return;
	/*
	 * Wake before disarming. If this process died in between the other way round, no other peer
	 * would wake the sleeper.
	 */
	eventfd_write(wakeup_fd, 1);
	atomic_compare_exchange_strong(&doorbell->armed, &sleep, 0);
}

/* Set an inactive inbox's bit in its owner's doorbell, and wake the owner if it sleeps. */
void
shm_set_doorbell(const struct shm_side *side)
{
	uint32_t word = side->shape.qp_index / 64;

	atomic_fetch_or(&side->doorbell->words[word], UINT64_C(1) << side->shape.qp_index % 64);
	atomic_fetch_or(&side->doorbell->summary, UINT64_C(1) << word % 64);
	shm_wake(side->doorbell, side->wakeup_fd);
}

static void
close_side(const struct shm_side *side, int32_t reason)
{
	int32_t open = 0;

	atomic_compare_exchange_strong(&side->inbox->closed, &open, reason);
	shm_notify(side);
}

/*
 * Mark both inboxes closed. The peer's goes first: the peer must know to distrust our sources
 * before our own side can fail their transfers and reuse them.
 */
void
shm_close(struct shm_qp *qp, int own_reason, int peer_reason)
{
	if (atomic_load_explicit(&qp->peer_mapped, memory_order_acquire))
		close_side(&qp->peer, peer_reason);
	close_side(&qp->own, own_reason);
}
