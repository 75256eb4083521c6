/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues and receive buffers. */
#include <errno.h>
#include <string.h>

#include "objects.h"

static void
wake(struct sim_cq *cq)
{
	if (!cq->armed)
		return;
	cq->armed = false;
	cq->dev->client->wake(cq->dev->client, &cq->fab);
}

static void
room_returns(struct sim_timer *timer)
{
	wake(container_of(timer, struct sim_cq, room_returns));
}

int
sim_cq_create(struct fab_dev *fab, const struct fab_cq_conf *conf, struct fab_cq **result,
              struct o2_error *error __rte_unused)
{
	struct sim_dev *dev = container_of(fab, struct sim_dev, fab);
	struct sim_cq *cq = sim_alloc_lasting(dev->net, sizeof(*cq));

	CONTRACT(dev, (conf->shared_receives != 0) == dev->conf.shared_receives,
	         "shared receives differ from what open was told");
	cq->fab.fd = -1;
	cq->dev = dev;
	cq->conf = *conf;
	cq->shared.size = cq->shared.posted = conf->shared_receives;
	cq->room_returns.fire = room_returns;
	STAILQ_INIT(&cq->cqes);
	cq->index = dev->census.cqs++;
	*result = &cq->fab;
	return 0;
}

void
sim_cq_destroy(struct fab_cq *fab)
{
	struct sim_cq *cq = container_of(fab, struct sim_cq, fab);

	CONTRACT(cq->dev, !cq->destroyed, "the CQ is destroyed");
	CONTRACT(cq->dev, cq->qps == 0, "a QP still uses the CQ");
	sim_timer_cancel(&cq->dev->net->clock, &cq->room_returns);
	sim_receives_free(cq->dev, &cq->shared);
	cq->destroyed = true;
	cq->dev->census.cqs--;
}

void
sim_cq_push(struct sim_qp *qp, struct fab_wc wc)
{
	struct sim_cqe *cqe = sim_alloc(&qp->dev->net->clock, sizeof(*cqe));

	cqe->qp = qp;
	cqe->wc = wc;
	cqe->wc.tag = qp->fab.tag;
	STAILQ_INSERT_TAIL(&qp->cq->cqes, cqe, entry);
	qp->cqes++;
	wake(qp->cq);
}

/* Land a message, which the QP then owns, in a receive buffer. False if none is posted. */
bool
sim_receive(struct sim_qp *qp, void *message, uint32_t length)
{
	struct sim_receives *receives = sim_qp_receives(qp);

	if (receives->posted == 0)
		return false;
	if (receives->buffers == NULL) {
		receives->buffers = sim_alloc(&qp->dev->net->clock,
		                              receives->size * sizeof(*receives->buffers));
		for (uint32_t i = 0; i < receives->size; i++)
			receives->buffers[i].next_free = i + 1;
	}

	uint32_t id = receives->first_free;

	receives->first_free = receives->buffers[id].next_free;
	receives->buffers[id] =
		(struct sim_receive){.message = message, .qp = qp, .length = length};
	receives->posted--;
	qp->held++;
	sim_cq_push(qp, (struct fab_wc){message, .id = id, .length = length, .type = FAB_WC_RECV});
	return true;
}

static void
repost(struct sim_dev *dev, struct sim_receives *receives, uint32_t id)
{
	struct sim_receive *buffer = &receives->buffers[id];

	buffer->qp->held--;
	dev->census.buffers -= buffer->polled;
	/* Spoil the buffer, so that a caller who reads it after its release is found out. */
	explicit_bzero(buffer->message, buffer->length);
	sim_free(&dev->net->clock, buffer->message);
	*buffer = (struct sim_receive){.next_free = receives->first_free};
	receives->first_free = id;
	receives->posted++;
}

void
sim_recv_release(struct fab_qp *fab, const uint32_t *ids, unsigned int count)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);
	struct sim_receives *receives = sim_qp_receives(qp);

	CONTRACT(qp->dev, qp->state != SIM_QP_FREED, "the QP is freed");
	for (unsigned int i = 0; i < count; i++) {
		CONTRACT(qp->dev,
		         receives->buffers != NULL && ids[i] < receives->size &&
		                 receives->buffers[ids[i]].qp == qp &&
		                 receives->buffers[ids[i]].polled,
		         "the caller holds no such buffer of this QP");
		repost(qp->dev, receives, ids[i]);
	}
}

void
sim_receives_free(struct sim_dev *dev, struct sim_receives *receives)
{
	for (uint32_t id = 0; receives->posted < receives->size; id++)
		if (receives->buffers[id].qp != NULL)
			repost(dev, receives, id);
	sim_free(&dev->net->clock, receives->buffers);
	receives->buffers = NULL;
}

static void
discard(struct sim_cqe *cqe)
{
	struct sim_qp *qp = cqe->qp;

	if (cqe->wc.type == FAB_WC_RECV)
		repost(qp->dev, sim_qp_receives(qp), cqe->wc.id);
	qp->cqes--;
	sim_free(&qp->dev->net->clock, cqe);
}

/* Take a QP's completions out of its CQ. */
void
sim_cq_forget(struct sim_qp *qp)
{
	struct sim_cq *cq = qp->cq;
	struct sim_cqe *cqe = STAILQ_FIRST(&cq->cqes);

	if (qp->cqes == 0)
		return;
	STAILQ_INIT(&cq->cqes);
	for (struct sim_cqe *next; cqe != NULL; cqe = next) {
		next = STAILQ_NEXT(cqe, entry);
		if (cqe->qp == qp)
			discard(cqe);
		else
			STAILQ_INSERT_TAIL(&cq->cqes, cqe, entry);
	}
}

static void
hand_over(struct sim_qp *qp, const struct fab_wc *wc)
{
	struct sim_dev *dev = qp->dev;
	uint32_t serial = qp->link->serial;

	switch (wc->type) {
	case FAB_WC_RECV:
		sim_qp_receives(qp)->buffers[wc->id].polled = true;
		dev->census.buffers++;
		RECORD(dev, "c%ld wc RECV, %ld bytes, byte 6 is %#lx", serial, wc->length,
		       ((uint8_t *)wc->buffer)[6]);
		if (dev->net->observer.polled != NULL)
			dev->net->observer.polled(sim_qp_peer(qp), wc->buffer, wc->length);
		break;
	case FAB_WC_SENT:
		RECORD(dev, "c%ld wc SENT up to %ld", serial, wc->done, 0);
		if (wc->done <= qp->completed)
			sim_qp_retire(qp, wc->done);
		break;
	case FAB_WC_ERROR:
		RECORD(dev, "c%ld wc ERROR %ld", serial, wc->status, 0);
		break;
	default:
		RECORD(dev, "c%ld wc DRAINED", serial, 0, 0);
	}
}

static struct sim_cq *
usable(struct fab_cq *fab)
{
	struct sim_cq *cq = container_of(fab, struct sim_cq, fab);

	CONTRACT(cq->dev, !cq->destroyed, "the CQ is destroyed");
	CONTRACT(cq->dev, !cq->dev->suspended, "the device is suspended");
	CONTRACT(cq->dev, cq->composer == NULL, "send_end must follow send_begin");
	return cq;
}

void
sim_cq_fail(struct fab_cq *fab)
{
	struct sim_cq *cq = container_of(fab, struct sim_cq, fab);

	RECORD(cq->dev, "FAULT CQ error", 0, 0, 0);
	cq->failing = true;
	wake(cq);
}

/* A failed CQ reports its failure only through the result of this poll. */
static int
fail_poll(struct sim_cq *cq)
{
	struct sim_qp *qp;

	TAILQ_FOREACH(qp, &cq->dev->qps, entry) {
		if (qp->cq == cq) {
			sim_qp_fail(qp, -ECANCELED);
			sim_cq_forget(qp);
		}
	}
	cq->failing = false;
	return -EIO;
}

int
sim_cq_poll(struct fab_cq *fab, struct fab_wc *wcs, unsigned int count)
{
	struct sim_cq *cq = usable(fab);
	unsigned int stored = 0;

	if (cq->failing)
		return fail_poll(cq);
	while (stored < count && !STAILQ_EMPTY(&cq->cqes)) {
		struct sim_cqe *cqe = STAILQ_FIRST(&cq->cqes);

		STAILQ_REMOVE_HEAD(&cq->cqes, entry);
		if (cqe->qp->state != SIM_QP_ATTACHED) {
			discard(cqe);
			continue;
		}
		hand_over(cqe->qp, &cqe->wc);
		wcs[stored++] = cqe->wc;
		cqe->qp->cqes--;
		sim_free(&cq->dev->net->clock, cqe);
	}
	return stored;
}

/* As on a real CQ, completions that are already there cause no wakeup. */
bool
sim_cq_arm(struct fab_cq *fab)
{
	usable(fab)->armed = true;
	return true;
}
