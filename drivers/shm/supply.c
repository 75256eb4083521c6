/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeping peers supplied with receive buffers.
 *
 * An inbox's own buffers are posted again as soon as they are released. With shared receives it has
 * only a few, and borrows from the CQ's pool: more each time its peer runs out, and none once the
 * peer has fallen idle and refunded them.
 */
#include "shm.h"

#define FIRST_TARGET 16U

static inline void
post(struct shm_qp *qp, uint32_t number)
{
	*shm_ring_at(&qp->own, qp->posted++) = number;
}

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

static inline void
recycle(struct shm_qp *qp, uint32_t number)
{
	if (unlikely(number >= qp->own.shape.own)) {
		pool_put(qp->cq, number - qp->own.shape.own);
		qp->borrowed--;
	} else if (likely(qp->phase != SHM_QP_DETACHED)) {
		post(qp, number);
	}
}

void
shm_recv_release(struct fab_qp *fab_qp, const uint32_t *ids, unsigned int count)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	for (unsigned int i = 0; i < count; i++)
		recycle(qp, ids[i]);
	publish(qp);
}

void
shm_take_refund(struct shm_qp *qp, uint32_t count)
{
	count = RTE_MIN(count, qp->posted - qp->received);
	while (count-- > 0)
		recycle(qp, *shm_ring_at(&qp->own, qp->received++));
	qp->target = 0;
	publish(qp);
}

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

/* A QP may borrow only while it leaves more than it has, so none can drain the pool. */
static bool
borrow(struct shm_qp *qp)
{
	struct shm_cq *cq = qp->cq;
	uint64_t before = qp->posted;

	collect_returned(cq);
	while (qp->posted - qp->received < qp->target && qp->borrowed < cq->pool_free) {
		uint32_t index = cq->pool_first;

		cq->pool_first = cq->pool_next[index];
		cq->pool_free--;
		qp->borrowed++;
		/* Its stamp counts another QP's messages. */
		atomic_store_explicit(&cq->bell->pool[index].stamp, 0, memory_order_relaxed);
		post(qp, qp->own.shape.own + index);
	}
	publish(qp);
	return qp->posted != before;
}

static void
set_hungry(struct shm_qp *qp, bool hungry)
{
	if (qp->hungry)
		TAILQ_REMOVE(&qp->cq->hungry, qp, hungry_entry);
	if (hungry)
		TAILQ_INSERT_TAIL(&qp->cq->hungry, qp, hungry_entry);
	qp->hungry = hungry;
}

/* Top up what is posted, and answer a peer that waits. */
void
shm_supply(struct shm_qp *qp)
{
	uint64_t wanted = atomic_load_explicit(&qp->own.inbox->wanted, memory_order_acquire);
	bool asked = wanted != qp->wanted;

	qp->wanted = wanted;
	if (shm_closed(qp) || !atomic_load_explicit(&qp->linked, memory_order_acquire)) {
		set_hungry(qp, false);
		return;
	}
	if (asked && qp->cq->pooled > 0)
		qp->target = RTE_MIN(RTE_MAX(2 * qp->target, FIRST_TARGET),
		                     qp->own.shape.ring_size - qp->own.shape.own);

	/* The peer hears of every loan, so that it can refund what it does not need. */
	bool lent = qp->target > 0 && borrow(qp);
	bool fed = qp->posted >= wanted;

	if (lent || (fed && (asked || qp->hungry)))
		shm_ring(&qp->peer);
	set_hungry(qp, !fed);
}

/* Try again for the QP that has waited longest, or for them all. */
void
shm_feed(struct shm_cq *cq, bool everyone)
{
	const struct shm_qp *last = TAILQ_LAST(&cq->hungry, shm_qp_list);
	struct shm_qp *qp;

	while ((qp = TAILQ_FIRST(&cq->hungry)) != NULL) {
		shm_supply(qp);
		if (!everyone || qp == last)
			break;
	}
}

/* Control, once the QP is detached: chain the pooled buffers that its peer may still fill. */
uint32_t
shm_list_loans(const struct shm_qp *qp)
{
	uint32_t first = SHM_NONE;

	for (uint64_t position = qp->received; position < qp->posted; position++) {
		uint32_t index = *shm_ring_at(&qp->own, position) - qp->own.shape.own;

		if (index < qp->own.shape.pooled) {
			qp->cq->pool_next[index] = first;
			first = index;
		}
	}
	return first;
}

/* Control, once that peer has let go. */
void
shm_return_loans(struct shm_cq *cq, uint32_t first)
{
	uint32_t last = first;
	uint32_t earlier = atomic_load(&cq->pool_returned);

	while (cq->pool_next[last] != SHM_NONE)
		last = cq->pool_next[last];
	do
		cq->pool_next[last] = earlier;
	while (!atomic_compare_exchange_weak(&cq->pool_returned, &earlier, first));
	shm_wake(cq->bell, cq->cq.fd);
}
