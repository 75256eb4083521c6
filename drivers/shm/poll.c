/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Polling a CQ.
 *
 * A poll looks only at the active QPs. A QP that stays idle becomes inactive, and costs nothing
 * until somebody sets its bit in the doorbell. Before a CQ sleeps, it makes all its QPs inactive.
 */
#include <errno.h>
#include <sys/eventfd.h>

#include <rte_atomic.h>

#include "receive.h"

#define IDLE_POLLS 256 /* polls that find nothing, after which a QP becomes inactive */

static void
add_active(struct shm_qp *qp)
{
	if (qp->active)
		return;
	qp->active = true;
	qp->polls_left = IDLE_POLLS;
	TAILQ_INSERT_TAIL(&qp->cq->active, qp, active_entry);
	atomic_store_explicit(&qp->own.inbox->inactive, 0, memory_order_relaxed);
}

static void
remove_active(struct shm_qp *qp)
{
	qp->active = false;
	TAILQ_REMOVE(&qp->cq->active, qp, active_entry);
}

/*
 * Activate a QP for work that the CQ's own thread made. That thread may have armed the CQ already,
 * and then relies on a wakeup.
 */
void
shm_activate(struct shm_qp *qp)
{
	add_active(qp);
	shm_wake(qp->cq->doorbell, qp->cq->cq.fd);
}

/* Activate each QP whose bit is set in the doorbell. */
static __rte_noinline void
read_doorbell(struct shm_cq *cq)
{
	for (uint64_t groups = atomic_exchange(&cq->doorbell->summary, 0); groups != 0;
	     groups &= groups - 1) {
		for (uint32_t word = __builtin_ctzll(groups); word * 64 < cq->qp_index_end;
		     word += 64) {
			uint64_t bits = atomic_exchange(&cq->doorbell->words[word], 0);

			for (; bits != 0; bits &= bits - 1) {
				struct shm_qp *qp = cq->attached[word * 64 + __builtin_ctzll(bits)];

				/* The peer of a closed connection may set its bit late. */
				if (qp != NULL)
					add_active(qp);
			}
		}
	}
}

/*
 * The latest complete operation: the last that was flushed, or the one before the first write that
 * the peer has yet to copy.
 */
static inline uint32_t
completed(struct shm_qp *qp)
{
	if (qp->writes_done == qp->writes_posted)
		return qp->flushed;
	qp->writes_done = atomic_load_explicit(&qp->peer.inbox->copied, memory_order_acquire);
	if (qp->writes_done == qp->writes_posted)
		return qp->flushed;

	uint32_t done = qp->write_numbers[qp->writes_done % SHM_WRITES] - 1;

	return (int32_t)(done - qp->flushed) < 0 ? done : qp->flushed;
}

/*
 * The completion that a closed QP owes next, or FAB_WC_RECV for none. As on a device, a peer's
 * leaving is no error until it costs us an operation.
 */
static enum fab_wc_type
next_closing_wc(const struct shm_qp *qp, int closed)
{
	bool disconnected = atomic_load_explicit(&qp->disconnected, memory_order_acquire);

	if (closed != 0 && qp->phase == SHM_QP_OPEN &&
	    (closed != -ECONNRESET || disconnected || qp->refused || qp->reported != qp->flushed))
		return FAB_WC_ERROR;
	return qp->phase == SHM_QP_FAILED && disconnected ? FAB_WC_DRAINED : FAB_WC_RECV;
}

static __rte_noinline unsigned int
report_closed(struct shm_qp *qp, int closed, struct fab_wc *wcs, unsigned int room)
{
	unsigned int count = 0;
	enum fab_wc_type type;

	while (count < room && (type = next_closing_wc(qp, closed)) != FAB_WC_RECV) {
		bool flush = closed == -ECONNRESET && atomic_load(&qp->disconnected);

		wcs[count++] = (struct fab_wc){
			.type = type, .tag = qp->qp.tag, .status = flush ? -ECANCELED : closed};
		qp->phase = type == FAB_WC_ERROR ? SHM_QP_FAILED : SHM_QP_DRAINED;
	}
	return count;
}

/* Whether the peer has newly run out of receive buffers. */
static inline bool
peer_asks(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->own.inbox->wanted, memory_order_relaxed) != qp->wanted;
}

static inline void
report_sent(struct shm_qp *qp, uint32_t done, struct fab_wc *wc)
{
	qp->reported = done;
	wc->type = FAB_WC_SENT;
	wc->tag = qp->qp.tag;
	wc->done = done;
}

/* Do all of one QP's work. There must be room for a completion. Returns the place after the last.
 */
static struct fab_wc *
poll_qp(struct shm_qp *qp, struct fab_wc *first, const struct fab_wc *end)
{
	/* Read this first, so that whatever preceded the close is seen below. */
	int closed = shm_closed(qp);
	struct fab_wc *wc = first;

	if (likely(qp->phase == SHM_QP_OPEN)) {
		uint32_t done = completed(qp);
		uint64_t copied = qp->copied;

		if (done != qp->reported)
			report_sent(qp, done, wc++);
		wc = shm_receive(qp, wc, end);
		if (qp->copied != copied) {
			atomic_store_explicit(&qp->own.inbox->copied, qp->copied,
			                      memory_order_release);
			shm_notify(&qp->peer);
			qp->polls_left = IDLE_POLLS;
		}
		if (unlikely(peer_asks(qp) || (qp->target > 0 && wc != first)))
			shm_supply(qp);
	}
	if (unlikely(closed))
		wc += report_closed(qp, closed, wc, end - wc);
	return wc;
}

/* Whether the peer has posted buffers that we wait for, or that we may have to return. */
static bool
buffers_came(struct shm_qp *qp)
{
	if (!atomic_load_explicit(&qp->peer_mapped, memory_order_acquire) ||
	    (!qp->out_of_buffers && qp->peer.shape.pooled == 0))
		return false;

	uint64_t posted = atomic_load_explicit(&qp->peer.inbox->posted, memory_order_acquire);

	if (posted == qp->send_limit)
		return false;
	qp->send_limit = posted;
	qp->out_of_buffers = false;
	return true;
}

static bool
has_work(struct shm_qp *qp)
{
	if (next_closing_wc(qp, shm_closed(qp)) != FAB_WC_RECV)
		return true;
	return qp->phase == SHM_QP_OPEN && (shm_can_receive(qp) || completed(qp) != qp->reported ||
	                                    peer_asks(qp) || buffers_came(qp));
}

/* Stop polling the QP, unless it turns out to have work. Returns whether it stopped. */
static __rte_noinline bool
deactivate(struct shm_qp *qp)
{
	qp->polls_left = IDLE_POLLS;
	shm_return_unused(qp);
	atomic_store_explicit(&qp->own.inbox->inactive, 1, memory_order_relaxed);
	rte_smp_mb();
	if (has_work(qp)) {
		atomic_store_explicit(&qp->own.inbox->inactive, 0, memory_order_relaxed);
		return false;
	}
	remove_active(qp);
	return true;
}

/*
 * The QP has been idle for IDLE_POLLS. If it is the only active one it stays so, which saves its
 * next message the trip through the doorbell, unless it may hold buffers of the peer's pool.
 */
static __rte_noinline void
end_idle_spell(struct shm_qp *qp)
{
	if (TAILQ_FIRST(&qp->cq->active) != qp || TAILQ_NEXT(qp, active_entry) != NULL ||
	    (atomic_load(&qp->peer_mapped) && qp->peer.shape.pooled > 0))
		deactivate(qp);
	qp->polls_left = IDLE_POLLS;
}

/* Whether the QP has anything to attend to but completed sends and its next stamp. */
static inline bool
has_rare_work(const struct shm_qp *qp)
{
	const struct shm_inbox *inbox = qp->own.inbox;
	uint64_t wanted = atomic_load_explicit(&inbox->wanted, memory_order_relaxed);
	uint32_t closed = atomic_load_explicit(&inbox->closed, memory_order_relaxed);

	return ((wanted ^ qp->wanted) | closed) != 0 || shm_write_waits(qp);
}

/* Poll the active QPs from qp on. Of the count completions in wcs, the first "stored" are taken. */
static __rte_noinline int
poll_from(struct shm_qp *qp, struct fab_wc *wcs, unsigned int count, unsigned int stored)
{
	struct fab_wc *wc = wcs + stored, *const end = wcs + count;

	for (struct shm_qp *next; qp != NULL; qp = next) {
		const struct fab_wc *before = wc;

		next = TAILQ_NEXT(qp, active_entry);
		if (wc < end &&
		    (shm_peek(qp) >= 0 || qp->flushed != qp->reported || has_rare_work(qp)))
			wc = poll_qp(qp, wc, end);
		if (wc != before)
			qp->polls_left = IDLE_POLLS;
		else if (wc < end && --qp->polls_left < 0)
			end_idle_spell(qp);
		if (wc < end)
			continue;
		/* The QP that fills the array goes last next time. */
		if (next != NULL) {
			TAILQ_REMOVE(&qp->cq->active, qp, active_entry);
			TAILQ_INSERT_TAIL(&qp->cq->active, qp, active_entry);
		}
		break;
	}
	return wc - wcs;
}

static __rte_noinline int
poll_after_doorbell(struct shm_cq *cq, struct fab_wc *wcs, unsigned int count)
{
	if (atomic_load_explicit(&cq->doorbell->summary, memory_order_relaxed) != 0)
		read_doorbell(cq);
	shm_supply_waiting(cq, false);
	return poll_from(TAILQ_FIRST(&cq->active), wcs, count, 0);
}

/*
 * This loop reports completed sends and single messages. At the first thing that is more, it
 * leaves the rest of the poll to poll_from(). It thus calls nothing and saves no registers, which
 * would otherwise be half the cost of a poll that finds little.
 */
int
shm_cq_poll(struct fab_cq *fab_cq, struct fab_wc *wcs, unsigned int count)
{
	struct shm_cq *cq = shm_cq(fab_cq);
	uint64_t summary = atomic_load_explicit(&cq->doorbell->summary, memory_order_relaxed);
	unsigned int stored = 0;
	struct shm_qp *qp;

	if (unlikely((summary | (uintptr_t)TAILQ_FIRST(&cq->waiting)) != 0))
		return poll_after_doorbell(cq, wcs, count);
	TAILQ_FOREACH(qp, &cq->active, active_entry) {
		if (unlikely(has_rare_work(qp)) || unlikely(--qp->polls_left < 0))
			return poll_from(qp, wcs, count, stored);
		if (qp->flushed != qp->reported) {
			if (unlikely(qp->writes_done != qp->writes_posted || stored + 1 >= count))
				return poll_from(qp, wcs, count, stored);
			report_sent(qp, qp->flushed, &wcs[stored++]);
			qp->polls_left = IDLE_POLLS;
		}
		for (int64_t length; (length = shm_peek(qp)) >= 0;) {
			if (unlikely(length > FAB_MESSAGE_LONG || qp->target > 0 ||
			             stored + 1 >= count))
				return poll_from(qp, wcs, count, stored);
			shm_take_message(qp, length, &wcs[stored++]);
			qp->polls_left = IDLE_POLLS;
		}
	}
	return stored;
}

bool
shm_cq_arm(struct fab_cq *fab_cq)
{
	struct shm_cq *cq = shm_cq(fab_cq);
	struct shm_qp *qp;
	eventfd_t old;

	eventfd_read(cq->cq.fd, &old);
	atomic_store(&cq->doorbell->armed, ++cq->sleeps);
	rte_smp_mb();
	read_doorbell(cq);
	shm_supply_waiting(cq, true);
	while ((qp = TAILQ_FIRST(&cq->active)) != NULL) {
		if (!deactivate(qp)) {
			atomic_store(&cq->doorbell->armed, 0);
			return false;
		}
	}
	return true;
}

void
shm_qp_attach(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	struct shm_cq *cq = qp->cq;

	qp->phase = SHM_QP_OPEN;
	shm_watch_next(qp);
	cq->attached[qp->own.shape.qp_index] = qp;
	cq->qp_index_end = RTE_MAX(cq->qp_index_end, qp->own.shape.qp_index + 1);
	/* The control step may have closed it already, and set its bit before anybody looked. */
	if (shm_closed(qp))
		shm_activate(qp);
}

void
shm_qp_detach(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	qp->phase = SHM_QP_DETACHED;
	qp->cq->attached[qp->own.shape.qp_index] = NULL;
	if (qp->active)
		remove_active(qp);
	if (qp->peer_waits)
		TAILQ_REMOVE(&qp->cq->waiting, qp, waiting_entry);
	qp->peer_waits = false;
}
