/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of accounting.h that are too rare or long to inline. All run on the CQ's thread. */
#include "accounting.h"

#include <sys/eventfd.h>

#define POST_BATCH 64

static void
defer(struct verbs_cq *cq, unsigned int work)
{
	atomic_fetch_or_explicit(&cq->deferred, work, memory_order_relaxed);
}

static bool
is_due(const struct verbs_qp *qp, const struct verbs_pool_item *item)
{
	return item != NULL && (int32_t)(qp->done - item->due) >= 0;
}

/*
 * Return to the pools what the QP's completed operations held. A buffer goes to the front, since it
 * is still in the cache. A window goes to the back, so that its old keys come round again late.
 */
void
verbs_items_return(struct verbs_qp *qp)
{
	struct verbs_cq *cq = qp->cq;
	struct verbs_pool_item *item;

	while (is_due(qp, item = TAILQ_FIRST(&qp->sending))) {
		TAILQ_REMOVE(&qp->sending, item, link);
		TAILQ_INSERT_HEAD(&cq->free_buffers, item, link);
		cq->free_buffer_count++;
		qp->buffers_held--;
	}
	while (is_due(qp, item = TAILQ_FIRST(&qp->revoking))) {
		TAILQ_REMOVE(&qp->revoking, item, link);
		/* A destroyed QP leaves a gap if its window could not be replaced. */
		if (item->window != NULL)
			TAILQ_INSERT_TAIL(&cq->free_windows, item, link);
	}
}

/* Post every idle buffer of the QP's own receive queue or, if qp is NULL, of the shared one. */
static void
post_idle_buffers(struct verbs_cq *cq, struct verbs_qp *qp)
{
	struct verbs_receives *receives = qp != NULL ? &qp->own : &cq->shared;
	uint32_t ids[POST_BATCH];
	unsigned int count = 0;

	for (uint32_t id = 0; id < receives->count; id++) {
		if (receives->states[id] == VERBS_BUFFER_IDLE) {
			receives->states[id] = VERBS_BUFFER_POSTED;
			ids[count++] = id;
		}
		if (count == POST_BATCH || (count > 0 && id == receives->count - 1)) {
			cq->datapath->post_receives(cq, qp, ids, count);
			count = 0;
		}
	}
}

/*
 * Post the idle shared buffers. After a resume, those posted to the old device count as idle too.
 */
static void
refill_shared(struct verbs_cq *cq)
{
	const unsigned int mine = VERBS_DEFERRED_RESTART | VERBS_DEFERRED_REFILL;
	unsigned int deferred = atomic_fetch_and(&cq->deferred, ~mine);

	if (deferred & VERBS_DEFERRED_RESTART)
		for (uint32_t id = 0; id < cq->shared.count; id++)
			if (cq->shared.states[id] == VERBS_BUFFER_POSTED)
				cq->shared.states[id] = VERBS_BUFFER_IDLE;
	if (deferred & mine)
		post_idle_buffers(cq, NULL);
}

void
verbs_recv_release(struct fab_qp *base, const uint32_t *ids, unsigned int count)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct verbs_cq *cq = qp->cq;
	uint8_t *states = qp->receives->states;
	bool shared = qp->receives != &qp->own;
	/* The device may be suspended under a reclaimed QP, so the next poll posts its buffers. */
	bool posts = shared ? qp->state != VERBS_QP_RECLAIMED : qp->state == VERBS_QP_LIVE;

	for (unsigned int i = 0; i < count; i++)
		states[ids[i]] = posts ? VERBS_BUFFER_POSTED : VERBS_BUFFER_IDLE;
	if (likely(posts && count > 0))
		cq->datapath->post_receives(cq, shared ? NULL : qp, ids, count);
	else if (shared)
		defer(cq, VERBS_DEFERRED_REFILL);
}

void
verbs_shared_recycle(struct verbs_cq *cq, uint32_t id)
{
	if (id < cq->shared.count && cq->shared.states[id] == VERBS_BUFFER_POSTED)
		cq->datapath->post_receives(cq, NULL, &id, 1);
}

void
verbs_recv_drop(struct verbs_cq *cq, struct verbs_qp *qp, uint32_t id)
{
	if (qp == NULL || qp->state < VERBS_QP_SILENT)
		cq->base.stray++;
	verbs_shared_recycle(cq, id);
}

static int
errno_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_WR_FLUSH_ERR:
		return -ECANCELED;
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RESP_TIMEOUT_ERR:
		return -ETIMEDOUT;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return -ENOBUFS;
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return -EACCES;
	case IBV_WC_LOC_LEN_ERR:
		return -EMSGSIZE;
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_BAD_RESP_ERR:
		return -EPROTO;
	case IBV_WC_LOC_PROT_ERR:
		return -EFAULT;
	case IBV_WC_LOC_QP_OP_ERR:
		return -EINVAL;
	case IBV_WC_MW_BIND_ERR:
		return -EKEYREJECTED;
	case IBV_WC_REM_OP_ERR:
		return -EREMOTEIO;
	default:
		return -EIO;
	}
}

static void
stop_posting(struct verbs_qp *qp)
{
	qp->state = VERBS_QP_FAILED;
	qp->send_room = 0;
}

void
verbs_note_failure(struct verbs_qp *qp, struct verbs_failure failure)
{
	if (qp != NULL && qp->state < VERBS_QP_SILENT && qp->failure.status == IBV_WC_SUCCESS &&
	    failure.status != IBV_WC_WR_FLUSH_ERR)
		qp->failure = failure;
}

unsigned int
verbs_on_error(struct verbs_cq *cq, struct verbs_qp *qp, enum ibv_wc_status status,
               struct fab_wc *wc)
{
	if (qp == NULL) {
		cq->base.stray++;
		return 0;
	}
	/* A flush may come ahead of its cause. One flush says all that the others would. */
	if (qp->state >= VERBS_QP_SILENT ||
	    (qp->state == VERBS_QP_FAILED && status == IBV_WC_WR_FLUSH_ERR))
		return 0;
	stop_posting(qp);
	*wc = (struct fab_wc){.type = FAB_WC_ERROR, .tag = qp->base.tag};
	wc->status = errno_of(status);
	return 1;
}

void
verbs_qp_fail(struct verbs_qp *qp, int status)
{
	if (qp->state >= VERBS_QP_SILENT)
		return;
	if (qp->state == VERBS_QP_LIVE)
		qp->status = status;
	stop_posting(qp);
	qp->passed_at = verbs_hw_cq_progress(qp->hw_cq) + qp->hw_cq->size;
	if (!qp->is_ending)
		TAILQ_INSERT_TAIL(&qp->cq->ending, qp, ending_link);
	qp->is_ending = true;
	defer(qp->cq, VERBS_DEFERRED_ENDINGS);
}

static void
leave_ending(struct verbs_qp *qp)
{
	if (qp->is_ending)
		TAILQ_REMOVE(&qp->cq->ending, qp, ending_link);
	qp->is_ending = false;
}

/* Take over the QPs that the control thread has put in error since the last poll. */
static void
collect_stopped(struct verbs_cq *cq)
{
	struct verbs_qp *qp = atomic_exchange(&cq->stopped, NULL);

	for (; qp != NULL; qp = qp->next_stopped) {
		qp->drains = true;
		verbs_qp_fail(qp, -ECANCELED);
	}
}

/*
 * A QP that the control thread has put in error completes nothing more with success. It is drained
 * once its CQ is polled past that moment. Some devices would never flush a marker request.
 */
static unsigned int
report_endings(struct verbs_cq *cq, struct fab_wc *wcs, unsigned int count)
{
	struct verbs_qp *qp, *next;
	unsigned int stored = 0;

	for (qp = TAILQ_FIRST(&cq->ending); qp != NULL && stored < count; qp = next) {
		struct fab_wc wc = {
			.type = FAB_WC_ERROR, .tag = qp->base.tag, .status = qp->status};

		next = TAILQ_NEXT(qp, ending_link);
		if (verbs_hw_cq_progress(qp->hw_cq) < qp->passed_at)
			continue;
		if (qp->status != 0) {
			wcs[stored++] = wc;
			qp->status = 0;
		} else if (qp->drains) {
			wc.type = FAB_WC_DRAINED;
			wcs[stored++] = wc;
			qp->state = VERBS_QP_SILENT;
		}
		if (!qp->drains || qp->state == VERBS_QP_SILENT)
			leave_ending(qp);
	}
	return stored;
}

unsigned int
verbs_cq_do_deferred(struct verbs_cq *cq, struct fab_wc *wcs, unsigned int count)
{
	unsigned int stored;

	refill_shared(cq);
	atomic_fetch_and(&cq->deferred, ~VERBS_DEFERRED_ENDINGS);
	collect_stopped(cq);
	stored = report_endings(cq, wcs, count);
	if (!TAILQ_EMPTY(&cq->ending))
		defer(cq, VERBS_DEFERRED_ENDINGS);
	return stored;
}

bool
verbs_cq_arm(struct fab_cq *base)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	struct ibv_cq *woken;
	eventfd_t wakes;
	void *hw_cq;

	eventfd_read(cq->wake, &wakes);
	while (ibv_get_cq_event(cq->channel, &woken, &hw_cq) == 0) {
		ibv_ack_cq_events(woken, 1);
		((struct verbs_hw_cq *)hw_cq)->events++;
	}
	for (uint32_t i = 0; i < cq->hw_cqs_polled; i++)
		if (cq->datapath->hw_cq_arm(cq->hw_cqs[i]) != 0)
			return false;
	return atomic_load(&cq->deferred) == 0;
}

void
verbs_qp_attach(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct verbs_cq *cq = qp->cq;
	struct verbs_qp **bucket = &cq->by_number[qp->number % VERBS_QP_BUCKETS];

	qp->next_by_number = *bucket;
	*bucket = qp;
	cq->hw_cqs_polled = RTE_MAX(cq->hw_cqs_polled, qp->hw_cq->index + 1);
	atomic_store(&qp->attached, true);
	refill_shared(cq);
	post_idle_buffers(cq, qp);
}

void
verbs_qp_detach(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);

	stop_posting(qp);
	qp->state = VERBS_QP_SILENT;
	leave_ending(qp);
}

/* The QP is destroyed, so its buffers and windows are free although nothing completed. */
static void
return_all_items(struct verbs_qp *qp)
{
	struct verbs_pool_item *item;

	TAILQ_FOREACH(item, &qp->bound, link)
		item->due = qp->posted;
	TAILQ_CONCAT(&qp->revoking, &qp->bound, link);
	qp->done = qp->posted;
	verbs_items_return(qp);
}

bool
verbs_qp_reclaim(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct verbs_qp **place = &qp->cq->by_number[qp->number % VERBS_QP_BUCKETS];

	if (qp->state == VERBS_QP_RECLAIMED)
		return true;
	if (!qp->reclaiming) {
		qp->reclaiming = true;
		qp->passed_at = verbs_hw_cq_progress(qp->hw_cq) + qp->hw_cq->size;
		/* The QP must not be freed while it is on the stack of stopped ones. */
		collect_stopped(qp->cq);
	}
	if (verbs_hw_cq_progress(qp->hw_cq) < qp->passed_at)
		return false;

	return_all_items(qp);
	while (*place != qp)
		place = &(*place)->next_by_number;
	*place = qp->next_by_number;
	qp->state = VERBS_QP_RECLAIMED;
	return true;
}
