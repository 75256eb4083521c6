/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting receive buffers, so that the peer can send.
 *
 * An inbox's own buffers are posted again as soon as they are released. With shared receives an
 * inbox has only two, and takes more from the CQ's pool each time that its peer runs out. A peer
 * that falls idle returns the pooled buffers unused.
 */
#include "shm.h"

#define FIRST_TARGET 16U

static inline void
post(struct shm_qp *qp, uint32_t number)
{
	*shm_ring_at(&qp->own, qp->posted++) = number;
}

/* Let the peer see what has been posted. */
static inline void
publish(struct shm_qp *qp)
{
	atomic_store_explicit(&qp->own.inbox->posted, qp->posted, memory_order_release);
}

static void
pool_put(struct shm_cq *cq, uint32_t index)
{
	cq->pool_next[index] = cq->pool_first;
	cq->pool_first = index;
	cq->pool_free++;
}

/*
 * A pooled buffer goes back to the pool. One of the inbox's own is posted again, unless the QP is
 * detached, when its receive ring belongs to the control step.
 */
static inline void
recycle(struct shm_qp *qp, uint32_t number)
{
	if (number >= qp->own.shape.own) {
		pool_put(qp->cq, number - qp->own.shape.own);
		qp->pooled_held--;
	} else if (qp->phase != SHM_QP_DETACHED) {
		post(qp, number);
	}
}

static __rte_noinline void
release_with_pool(struct shm_qp *qp, const uint32_t *ids, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		recycle(qp, ids[i]);
	publish(qp);
}

void
shm_recv_release(struct fab_qp *fab_qp, const uint32_t *ids, unsigned int count)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	if (unlikely(qp->own.shape.pooled > 0)) {
		release_with_pool(qp, ids, count);
		return;
	}
	/* A batch's buffer is posted again with the last of its messages. */
	for (unsigned int i = 0; i < count; i++)
		if (ids[i] < SHM_ID_BATCHED)
			post(qp, ids[i]);
		else if (--qp->unreleased[ids[i] - SHM_ID_BATCHED] == 0)
			post(qp, ids[i] - SHM_ID_BATCHED);
	publish(qp);
}

/* The peer has fallen idle, and returned the next count buffers without a message. */
void
shm_take_unused(struct shm_qp *qp, uint32_t count)
{
	count = RTE_MIN(count, qp->posted - qp->received);
	while (count-- > 0)
		recycle(qp, *shm_ring_at(&qp->own, qp->received++));
	qp->target = 0;
	publish(qp);
}

/* Put back in the pool the buffers that the control step has reclaimed from closed connections. */
static void
collect_returned(struct shm_cq *cq)
{
	if (atomic_load_explicit(&cq->pool_returned, memory_order_relaxed) == SHM_NONE)
		return;

	uint32_t index = atomic_exchange(&cq->pool_returned, SHM_NONE);

	while (index != SHM_NONE) {
		uint32_t next = cq->pool_next[index];

		pool_put(cq, index);
		index = next;
	}
}

/*
 * Post pooled buffers up to the QP's target, and return whether any was posted. A QP takes one only
 * while the pool has more free buffers than the QP holds, so no peer can drain the pool.
 */
static bool
post_from_pool(struct shm_qp *qp)
{
	struct shm_cq *cq = qp->cq;
	uint64_t before = qp->posted;

	collect_returned(cq);
	while (qp->posted - qp->received < qp->target && qp->pooled_held < cq->pool_free) {
		uint32_t index = cq->pool_first;

		cq->pool_first = cq->pool_next[index];
		cq->pool_free--;
		qp->pooled_held++;
		/* The old stamp is from another QP, and could pass for one of ours. */
		atomic_store_explicit(&cq->doorbell->pool[index].stamp, 0, memory_order_relaxed);
		post(qp, qp->own.shape.own + index);
	}
	publish(qp);
	return qp->posted != before;
}

/* Put the QP last in the list of those whose peers wait for a buffer, or take it off. */
static void
set_peer_waits(struct shm_qp *qp, bool peer_waits)
{
	if (qp->peer_waits)
		TAILQ_REMOVE(&qp->cq->waiting, qp, waiting_entry);
	if (peer_waits)
		TAILQ_INSERT_TAIL(&qp->cq->waiting, qp, waiting_entry);
	qp->peer_waits = peer_waits;
}

/* Post pooled buffers if the QP needs them, and notify a peer that waits for a buffer. */
void
shm_supply(struct shm_qp *qp)
{
	uint64_t wanted = atomic_load_explicit(&qp->own.inbox->wanted, memory_order_acquire);
	bool asked = wanted != qp->wanted;

	qp->wanted = wanted;
	if (shm_closed(qp) || !atomic_load_explicit(&qp->peer_mapped, memory_order_acquire)) {
		set_peer_waits(qp, false);
		return;
	}
	if (asked && qp->cq->pooled > 0)
		qp->target = RTE_MIN(RTE_MAX(2 * qp->target, FIRST_TARGET),
		                     qp->own.shape.ring_size - qp->own.shape.own);

	/* The peer is told of all pooled buffers, so that it can return those it does not need. */
	bool offered = qp->target > 0 && post_from_pool(qp);
	bool enough = qp->posted >= wanted;

	if (offered || (enough && (asked || qp->peer_waits)))
		shm_notify(&qp->peer);
	set_peer_waits(qp, !enough);
}

/* Try again to supply the peer that has waited longest, or every waiting peer. */
void
shm_supply_waiting(struct shm_cq *cq, bool everyone)
{
	const struct shm_qp *last = TAILQ_LAST(&cq->waiting, shm_qp_list);
	struct shm_qp *qp;

	while ((qp = TAILQ_FIRST(&cq->waiting)) != NULL) {
		shm_supply(qp);
		if (!everyone || qp == last)
			break;
	}
}

/*
 * Chain the pooled buffers that the peer was offered and may still fill, and return the first. The
 * control step calls this once the QP is detached.
 */
uint32_t
shm_list_offered(const struct shm_qp *qp)
{
	uint32_t first = SHM_NONE;

	if (qp->own.shape.pooled == 0)
		return SHM_NONE;
	for (uint64_t position = qp->received; position < qp->posted; position++) {
		uint32_t index = *shm_ring_at(&qp->own, position) - qp->own.shape.own;

		if (index < qp->own.shape.pooled) {
			qp->cq->pool_next[index] = first;
			first = index;
		}
	}
	return first;
}

/* Hand such a chain back to the CQ. The control step calls this once the peer has gone. */
void
shm_reclaim_offered(struct shm_cq *cq, uint32_t first)
{
	uint32_t last = first;
	uint32_t earlier = atomic_load(&cq->pool_returned);

	while (cq->pool_next[last] != SHM_NONE)
		last = cq->pool_next[last];
	do
		cq->pool_next[last] = earlier;
	while (!atomic_compare_exchange_weak(&cq->pool_returned, &earlier, first));
	shm_wake(cq->doorbell, cq->cq.fd);
}
