/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Polling a CQ. Only hot QPs are looked at. One that stays idle turns cold and costs nothing until
 * its bit in the bell is rung. A CQ sleeps by turning them all cold.
 */
#include <errno.h>
#include <sys/eventfd.h>

#include <rte_atomic.h>
#include <rte_prefetch.h>

#include "shm.h"

#define IDLE_POLLS 256U           /* before a QP turns cold */
#define COPY_BUDGET (256U * 1024) /* bytes after which one QP's turn ends */
#define STAMPS_AHEAD 2U

static void
add_active(struct shm_qp *qp)
{
	if (qp->active)
		return;
	qp->active = true;
	qp->idle_polls = 0;
	TAILQ_INSERT_TAIL(&qp->cq->active, qp, active_entry);
	atomic_store_explicit(&qp->own.inbox->inactive, 0, memory_order_relaxed);
}

static void
remove_active(struct shm_qp *qp)
{
	qp->active = false;
	TAILQ_REMOVE(&qp->cq->active, qp, active_entry);
}

/* For work that this thread made itself. If it has armed the CQ, it was promised a wake-up. */
void
shm_activate(struct shm_qp *qp)
{
	add_active(qp);
	shm_wake(qp->cq->doorbell, qp->cq->cq.fd);
}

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

				/* The peer of a connection that is gone may ring late. */
				if (qp != NULL)
					add_active(qp);
			}
		}
	}
}

/* The stamp of the next message, or 0 if it has not come. */
static inline uint64_t
next_stamp(const struct shm_qp *qp, struct shm_buffer **buffer, uint32_t *number)
{
	if (unlikely(qp->received == qp->posted))
		return 0;
	*number = *shm_ring_at(&qp->own, qp->received);
	*buffer = shm_buffer(&qp->own, *number);

	uint64_t stamp = atomic_load_explicit(&(*buffer)->stamp, memory_order_acquire);

	return (stamp ^ (qp->received + 1) << SHM_STAMP_SHIFT) >> SHM_STAMP_SHIFT == 0 ? stamp : 0;
}

static inline bool
write_waits(const struct shm_qp *qp)
{
	const struct shm_write *write = &qp->own.inbox->writes[qp->copied % SHM_WRITES];

	return atomic_load_explicit(&write->stamp, memory_order_relaxed) == qp->copied + 1;
}

/* With a copy between one message and the next, the CPU does not look this far ahead by itself. */
static inline void
fetch_stamp_ahead(const struct shm_qp *qp)
{
	uint64_t position = qp->received + STAMPS_AHEAD;

	if (position < qp->posted)
		rte_prefetch0(shm_buffer(&qp->own, *shm_ring_at(&qp->own, position)));
}

/* Take messages and do writes, in the order in which the peer posted them. */
static inline unsigned int
receive(struct shm_qp *qp, struct fab_wc *wcs, unsigned int room)
{
	size_t budget = COPY_BUDGET;
	unsigned int count = 0;

	while (count < room) {
		struct shm_buffer *buffer;
		uint32_t number;
		uint64_t stamp = next_stamp(qp, &buffer, &number);
		uint32_t length = stamp & SHM_STAMP_LENGTH;

		if (stamp == 0) {
			if (unlikely(write_waits(qp)))
				shm_copy_writes(qp, &budget);
			break;
		}
		if (unlikely(stamp & SHM_STAMP_UNUSED)) {
			shm_take_unused(qp, RTE_MAX(length, 1U));
			continue;
		}
		for (size_t at = SHM_LINE; at < sizeof(stamp) + length; at += SHM_LINE)
			rte_prefetch0((uint8_t *)buffer + at);
		if (stamp & SHM_STAMP_AFTER_WRITE) {
			fetch_stamp_ahead(qp);
			if (!shm_copy_writes(qp, &budget))
				break;
		}
		wcs[count++] = (struct fab_wc){.type = FAB_WC_RECV,
		                               .tag = qp->qp.tag,
		                               .buffer = buffer->data,
		                               .id = number,
		                               .length = RTE_MIN(length, FAB_MESSAGE_LONG)};
		qp->received++;
	}
	return count;
}

/* The latest operation that is complete: all that were flushed, up to the first uncopied write. */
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

static inline bool
peer_asks(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->own.inbox->wanted, memory_order_relaxed) != qp->wanted;
}

static inline unsigned int
poll_qp(struct shm_qp *qp, struct fab_wc *wcs, unsigned int room)
{
	/* Read first, so that whatever preceded the close is seen below. */
	int closed = shm_closed(qp);
	unsigned int count = 0;

	if (likely(qp->phase == SHM_QP_OPEN)) {
		uint32_t done = completed(qp);
		uint64_t copied = qp->copied;

		if (done != qp->reported) {
			qp->reported = done;
			wcs[count++] = (struct fab_wc){
				.type = FAB_WC_SENT, .tag = qp->qp.tag, .done = done};
		}
		count += receive(qp, wcs + count, room - count);
		if (qp->copied != copied) {
			atomic_store_explicit(&qp->own.inbox->copied, qp->copied,
			                      memory_order_release);
			shm_notify(&qp->peer);
			qp->idle_polls = 0;
		}
		if (unlikely(peer_asks(qp) || (qp->target > 0 && count > 0)))
			shm_supply(qp);
	}
	if (unlikely(closed))
		count += report_closed(qp, closed, wcs + count, room - count);
	return count;
}

/* Whether the peer has posted buffers that we wait for, or that we may have to refund. */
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
	struct shm_buffer *buffer;
	uint32_t number;

	if (next_closing_wc(qp, shm_closed(qp)) != FAB_WC_RECV)
		return true;
	if (qp->phase != SHM_QP_OPEN)
		return false;

	uint64_t stamp = next_stamp(qp, &buffer, &number);
	const struct shm_write *write = &qp->own.inbox->writes[qp->copied % SHM_WRITES];
	bool held_up =
		stamp & SHM_STAMP_AFTER_WRITE && write_waits(qp) && write->before <= qp->received;

	return (stamp != 0 && !held_up) || shm_can_copy(qp) || completed(qp) != qp->reported ||
	       peer_asks(qp) || buffers_came(qp);
}

/* Returns false if the QP must stay hot. */
static __rte_noinline bool
deactivate(struct shm_qp *qp)
{
	qp->idle_polls = 0;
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

/* A lone hot QP stays so, which saves its next message the trip through the bell. */
static __rte_noinline void
end_idle_spell(struct shm_qp *qp)
{
	if (TAILQ_FIRST(&qp->cq->active) != qp || TAILQ_NEXT(qp, active_entry) != NULL ||
	    (atomic_load(&qp->peer_mapped) && qp->peer.shape.pooled > 0))
		deactivate(qp);
	qp->idle_polls = 0;
}

int
shm_cq_poll(struct fab_cq *fab_cq, struct fab_wc *wcs, unsigned int count)
{
	struct shm_cq *cq = shm_cq(fab_cq);
	unsigned int stored = 0;
	struct shm_qp *next;

	if (unlikely(atomic_load_explicit(&cq->doorbell->summary, memory_order_relaxed) != 0))
		read_doorbell(cq);
	if (unlikely(!TAILQ_EMPTY(&cq->waiting)))
		shm_supply_waiting(cq, false);
	for (struct shm_qp *qp = TAILQ_FIRST(&cq->active); qp != NULL && stored < count;
	     qp = next) {
		unsigned int found = poll_qp(qp, wcs + stored, count - stored);

		next = TAILQ_NEXT(qp, active_entry);
		stored += found;
		if (found > 0)
			qp->idle_polls = 0;
		else if (unlikely(++qp->idle_polls >= IDLE_POLLS))
			end_idle_spell(qp);
		/* Whoever fills the burst goes last next time. */
		if (stored == count && next != NULL) {
			TAILQ_REMOVE(&cq->active, qp, active_entry);
			TAILQ_INSERT_TAIL(&cq->active, qp, active_entry);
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
	cq->attached[qp->own.shape.qp_index] = qp;
	cq->qp_index_end = RTE_MAX(cq->qp_index_end, qp->own.shape.qp_index + 1);
	/* Control may have given up on it already, and rung for an empty slot. */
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
