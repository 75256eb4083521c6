/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a CQ's thread keeps track of, whichever data path posts and polls: room in send queues, the
 * send buffers and windows that each QP holds, the state of receive buffers, and how a QP ends.
 */
#ifndef O2_VERBS_ACCOUNTING_H
#define O2_VERBS_ACCOUNTING_H

#include <errno.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "verbs.h"

/* Burst operations that a data path can use as they are. */
bool verbs_cq_arm(struct fab_cq *base);
void verbs_qp_attach(struct fab_qp *base);
void verbs_qp_detach(struct fab_qp *base);
bool verbs_qp_reclaim(struct fab_qp *base);
void verbs_recv_release(struct fab_qp *base, const uint32_t *ids, unsigned int count);

/* Posting failed: take no more work, and have a later poll report it. */
void verbs_qp_fail(struct verbs_qp *qp, int status);

/*
 * Call this before verbs_on_error(), with the same qp. It keeps the first failure that is not a
 * flush, which the control thread logs when it destroys the QP: the data path never logs.
 */
void verbs_note_failure(struct verbs_qp *qp, struct verbs_failure failure);

/*
 * An error completion, for qp or for no known QP (NULL). Like verbs_on_sent() and verbs_on_recv(),
 * it returns how many completions it stored: 0 or 1.
 */
unsigned int verbs_on_error(struct verbs_cq *cq, struct verbs_qp *qp, enum ibv_wc_status status,
                            struct fab_wc *wc);

/* A shared buffer completed, with an error or for no QP that wants it: post it again. */
void verbs_shared_recycle(struct verbs_cq *cq, uint32_t id);

/* The slow halves of the inline functions below. */
void verbs_items_return(struct verbs_qp *qp);
void verbs_recv_drop(struct verbs_cq *cq, struct verbs_qp *qp, uint32_t id);
unsigned int verbs_cq_do_deferred(struct verbs_cq *cq, struct fab_wc *wcs, unsigned int count);

static inline bool
verbs_qp_has_room(const struct verbs_qp *qp)
{
	return qp->posted - qp->done < qp->send_room;
}

/* NULL if no attached QP has that number. Detached ones are found until they are reclaimed. */
static inline struct verbs_qp *
verbs_qp_find(const struct verbs_cq *cq, uint32_t number)
{
	struct verbs_qp *qp = cq->by_number[number % VERBS_QP_BUCKETS];

	while (qp != NULL && unlikely(qp->number != number))
		qp = qp->next_by_number;
	return qp;
}

/*
 * Take a send buffer from the pool until the QP's next operation completes, or return NULL. A QP
 * gets at most four for each one left, so a stalled peer cannot empty the pool.
 */
static inline uint8_t *
verbs_buffer_take(struct verbs_qp *qp)
{
	struct verbs_cq *cq = qp->cq;
	struct verbs_pool_item *item = TAILQ_FIRST(&cq->free_buffers);

	if (unlikely(qp->buffers_held >= 4 * cq->free_buffer_count))
		return NULL;
	TAILQ_REMOVE(&cq->free_buffers, item, link);
	TAILQ_INSERT_TAIL(&qp->sending, item, link);
	cq->free_buffer_count--;
	qp->buffers_held++;
	item->due = qp->posted + 1;
	return item->buffer;
}

/*
 * Take a window from the pool and fill in its next key, or return NULL. The window's own rkey is
 * the previous key, which is how a bind names it.
 */
static inline struct ibv_mw *
verbs_window_take(struct verbs_qp *qp, void *sink, struct fab_key *key)
{
	struct verbs_cq *cq = qp->cq;
	struct verbs_pool_item *item = TAILQ_FIRST(&cq->free_windows);

	if (unlikely(item == NULL))
		return NULL;
	TAILQ_REMOVE(&cq->free_windows, item, link);
	TAILQ_INSERT_TAIL(&qp->bound, item, link);
	item->window->rkey = item->rkey;
	item->rkey = ibv_inc_rkey(item->rkey);
	key->addr = (uintptr_t)sink;
	key->rkey = item->rkey;
	key->id = item - cq->windows;
	return item->window;
}

/* The QP's next operation revokes this key. */
static inline void
verbs_window_return(struct verbs_qp *qp, const struct fab_key *key)
{
	struct verbs_pool_item *item = &qp->cq->windows[key->id];

	TAILQ_REMOVE(&qp->bound, item, link);
	TAILQ_INSERT_TAIL(&qp->revoking, item, link);
	item->due = qp->posted + 1;
}

static inline uint8_t *
verbs_receive_buffer(const struct verbs_receives *receives, uint32_t id)
{
	return receives->region.addr + (size_t)id * FAB_MESSAGE_MAX;
}

/* Whether the QP holds send buffers or windows that a completion may free. */
static inline bool
verbs_holds_items(const struct verbs_qp *qp)
{
	return ((uintptr_t)TAILQ_FIRST(&qp->sending) | (uintptr_t)TAILQ_FIRST(&qp->revoking)) != 0;
}

/* verbs_on_sent(), but if it returns 1, the caller sees to verbs_items_return(). */
static inline unsigned int
verbs_report_sent(struct verbs_cq *cq, struct verbs_qp *qp, uint32_t done, struct fab_wc *wc)
{
	if (unlikely(qp == NULL || done - qp->done - 1 >= qp->posted - qp->done)) {
		cq->base.stray++;
		return 0;
	}
	/* The control thread may be walking a silent QP's lists of windows. */
	if (unlikely(qp->state >= VERBS_QP_SILENT))
		return 0;
	qp->done = done;
	wc->type = FAB_WC_SENT;
	wc->tag = qp->base.tag;
	wc->done = done;
	return 1;
}

/* Operations up to done have completed on qp, which may be NULL. */
static inline unsigned int
verbs_on_sent(struct verbs_cq *cq, struct verbs_qp *qp, uint32_t done, struct fab_wc *wc)
{
	unsigned int stored = verbs_report_sent(cq, qp, done, wc);

	if (stored != 0 && verbs_holds_items(qp))
		verbs_items_return(qp);
	return stored;
}

/* A message is in buffer id of qp, which may be NULL. */
static inline unsigned int
verbs_on_recv(struct verbs_cq *cq, struct verbs_qp *qp, uint32_t id, uint32_t length,
              struct fab_wc *wc)
{
	if (unlikely(qp == NULL || qp->state >= VERBS_QP_SILENT || id >= qp->receives->count ||
	             qp->receives->states[id] != VERBS_BUFFER_POSTED)) {
		verbs_recv_drop(cq, qp, id);
		return 0;
	}
	qp->receives->states[id] = VERBS_BUFFER_HELD;
	wc->type = FAB_WC_RECV;
	wc->tag = qp->base.tag;
	wc->buffer = verbs_receive_buffer(qp->receives, id);
	wc->id = id;
	wc->length = length;
	return 1;
}

/*
 * A destroyed QP's stale completions are gone once its hardware CQ has been polled empty, or once
 * as many entries as the CQ holds have been consumed. Its progress counts toward that: an entry
 * adds one, and finding the CQ empty adds its whole size.
 */
static inline void
verbs_hw_cq_polled(struct verbs_hw_cq *hw_cq, size_t consumed, bool emptied)
{
	hw_cq->consumed += consumed;
	hw_cq->emptied += emptied;
}

static inline uint64_t
verbs_hw_cq_progress(const struct verbs_hw_cq *hw_cq)
{
	return hw_cq->consumed + hw_cq->emptied * hw_cq->size;
}

/*
 * Polls one hardware CQ until it is empty or count completions are stored, and calls
 * verbs_hw_cq_polled().
 * Returns how many it stored, or a negative errno value.
 */
typedef int verbs_hw_cq_poll_fn(struct verbs_hw_cq *hw_cq, struct fab_wc *wcs, unsigned int count);

/* cq_poll, given how to poll one hardware CQ. The hardware CQs take turns at going first. */
static __rte_always_inline int
verbs_cq_poll(struct verbs_cq *cq, struct fab_wc *wcs, unsigned int count,
              verbs_hw_cq_poll_fn *hw_cq_poll)
{
	unsigned int stored = 0;

	if (unlikely(atomic_load_explicit(&cq->deferred, memory_order_relaxed) != 0))
		stored = verbs_cq_do_deferred(cq, wcs, count);
	for (unsigned int left = cq->hw_cqs_polled; left > 0 && stored < count; left--) {
		int polled = hw_cq_poll(cq->hw_cqs[cq->next_hw_cq], wcs + stored, count - stored);

		if (++cq->next_hw_cq == cq->hw_cqs_polled)
			cq->next_hw_cq = 0;
		if (unlikely(polled < 0))
			return stored > 0 ? (int)stored : polled;
		stored += polled;
	}
	return stored;
}

#endif /* O2_VERBS_ACCOUNTING_H */
