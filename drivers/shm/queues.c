/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying CQs and QPs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "common/errors.h"
#include "segment.h"
#include "shm.h"

/*
 * With shared receives: the buffers that a QP owns, and the size of its receive ring, which bounds
 * how many more it can take from the pool.
 */
#define RESERVED_BUFFERS 2U
#define SHARED_RING_SIZE 256U

static void *
alloc_lines(size_t size)
{
	void *object = aligned_alloc(SHM_APART, RTE_ALIGN_CEIL(size, SHM_APART));

	return object == NULL ? NULL : memset(object, 0, size);
}

static void
fill_free_lists(struct shm_cq *cq, uint32_t windows)
{
	for (uint32_t i = 0; i < windows; i++)
		cq->windows[i] = (struct shm_window){
			.rkey = i, .next_free = i + 1 < windows ? i + 1 : SHM_NONE};
	cq->first_window = windows > 0 ? 0 : SHM_NONE;
	cq->last_window = windows - 1;

	for (uint32_t i = 0; i < cq->pooled; i++)
		cq->pool_next[i] = i + 1;
	cq->pool_free = cq->pooled;
	atomic_init(&cq->pool_returned, SHM_NONE);
}

static int
equip_cq(struct shm_cq *cq, const struct fab_cq_conf *conf)
{
	void *doorbell;

	cq->cq.fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (cq->cq.fd < 0)
		return -errno;
	cq->doorbell_fd =
		shm_segment_create("o2pmd-doorbell", shm_doorbell_size(cq->pooled), &doorbell);
	if (cq->doorbell_fd < 0)
		return cq->doorbell_fd;
	cq->doorbell = doorbell;
	cq->window_mask = rte_align32pow2(RTE_MAX(conf->windows, 1U)) - 1;
	cq->windows = calloc(cq->window_mask + 1, sizeof(*cq->windows));
	cq->attached = calloc(SHM_MAX_QPS, sizeof(*cq->attached));
	cq->pool_next = calloc(cq->pooled + 1, sizeof(*cq->pool_next));
	if (cq->windows == NULL || cq->attached == NULL || cq->pool_next == NULL)
		return -ENOMEM;
	fill_free_lists(cq, conf->windows);
	return 0;
}

int
shm_cq_create(struct fab_dev *dev, const struct fab_cq_conf *conf, struct fab_cq **result,
              struct o2_error *error)
{
	struct shm_cq *cq = alloc_lines(sizeof(*cq));

	if (cq == NULL)
		return error_set(error, -ENOMEM, "no memory for a completion queue");
	cq->dev = shm_dev(dev);
	cq->pooled = conf->shared_receives;
	TAILQ_INIT(&cq->active);
	TAILQ_INIT(&cq->waiting);

	int rc = equip_cq(cq, conf);

	if (rc != 0) {
		shm_cq_destroy(&cq->cq);
		return error_set(error, rc, "cannot create a completion queue: %s", strerror(-rc));
	}
	*result = &cq->cq;
	return 0;
}

void
shm_cq_destroy(struct fab_cq *fab_cq)
{
	struct shm_cq *cq = shm_cq(fab_cq);
	struct shm_ep *ep;

	TAILQ_FOREACH(ep, &cq->dev->eps, entry)
		if (ep->pool_owner == cq)
			ep->pool_owner = NULL;
	if (cq->doorbell != NULL) {
		munmap(cq->doorbell, shm_doorbell_size(cq->pooled));
		close(cq->doorbell_fd);
	}
	if (cq->cq.fd >= 0)
		close(cq->cq.fd);
	free(cq->pool_next);
	free(cq->attached);
	free(cq->windows);
	free(cq);
}

static uint32_t
find_free_index(const struct shm_cq *cq)
{
	for (uint32_t word = 0; word < RTE_DIM(cq->indexes_taken); word++)
		if (cq->indexes_taken[word] != UINT64_MAX)
			return word * 64 + __builtin_ctzll(~cq->indexes_taken[word]);
	return SHM_NONE;
}

static int
create_inbox(struct shm_qp *qp, uint32_t qp_index, uint32_t receives)
{
	struct shm_cq *cq = qp->cq;
	struct shm_shape shape = {qp_index, SHARED_RING_SIZE, RESERVED_BUFFERS, cq->pooled};
	void *inbox;

	if (cq->pooled == 0) {
		shape.own = receives;
		shape.ring_size = rte_align32pow2(RTE_MAX(receives, SHM_LINE / sizeof(uint32_t)));
	}
	qp->inbox_fd = shm_segment_create("o2pmd-inbox", shm_inbox_size(&shape), &inbox);
	if (qp->inbox_fd < 0)
		return qp->inbox_fd;
	qp->own = (struct shm_side){.inbox = inbox,
	                            .buffers = RTE_PTR_ADD(inbox, shm_buffers_offset(&shape)),
	                            .doorbell = cq->doorbell,
	                            .shape = shape,
	                            .ring_mask = shape.ring_size - 1,
	                            /* Only the QP's own buffers have a count of their messages. */
	                            .batch_max = cq->pooled == 0 ? SHM_BATCH_MAX : 1,
	                            .wakeup_fd = cq->cq.fd};
	qp->next_write = qp->own.inbox->writes;
	for (; qp->posted < shape.own; qp->posted++)
		qp->own.inbox->ring[qp->posted] = qp->posted;
	atomic_store(&qp->own.inbox->posted, qp->posted);
	atomic_store(&qp->own.inbox->inactive, 1);
	return 0;
}

int
shm_qp_create(struct fab_ep *fab_ep, struct fab_cq *fab_cq, const struct fab_qp_conf *conf,
              struct fab_qp **result)
{
	struct shm_cq *cq = shm_cq(fab_cq);
	uint32_t qp_index = find_free_index(cq);

	if (qp_index == SHM_NONE)
		return -ENOSPC;

	struct shm_qp *qp = alloc_lines(sizeof(*qp) + conf->receives);

	if (qp == NULL)
		return -ENOMEM;
	qp->qp.tag = conf->tag;
	qp->cq = cq;

	int rc = create_inbox(qp, qp_index, conf->receives);

	if (rc != 0) {
		free(qp);
		return rc;
	}
	cq->indexes_taken[qp_index / 64] |= UINT64_C(1) << qp_index % 64;
	qp->ep = shm_ep(fab_ep);
	qp->ep->qp = qp;
	*result = &qp->qp;
	return 0;
}

void
shm_qp_destroy(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	struct shm_ep *ep = qp->ep;

	shm_close(qp, -ECANCELED, -ECONNRESET);
	shm_sources_free(qp);
	if (qp->inbox_fd >= 0)
		close(qp->inbox_fd);
	ep->first_offered = shm_list_offered(qp);
	ep->pool_owner = ep->first_offered == SHM_NONE ? NULL : qp->cq;
	ep->qp = NULL;
	qp->ep = NULL;
}

void
shm_qp_free(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	uint32_t qp_index = qp->own.shape.qp_index;
	size_t size = shm_inbox_size(&qp->own.shape);
	size_t header = RTE_ALIGN_CEIL(shm_buffers_offset(&qp->own.shape), (size_t)getpagesize());

	/*
	 * A stopped peer's mapping would keep the buffers' pages alive, so free them now. The
	 * header stays, because that peer must still read "closed" in it.
	 */
	if (size > header)
		madvise(RTE_PTR_ADD(qp->own.inbox, header), size - header, MADV_REMOVE);
	munmap(qp->own.inbox, size);
	qp->cq->indexes_taken[qp_index / 64] &= ~(UINT64_C(1) << qp_index % 64);
	free(qp);
}
