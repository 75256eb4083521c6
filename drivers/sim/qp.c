/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life, from creation through failure to its last buffer. */
#include <errno.h>

#include "objects.h"

static int
creation_error(struct sim_dev *dev, const struct fab_qp_conf *conf)
{
	const struct sim_traits *traits = &dev->host->traits;

	if (dev->lost)
		return -ENODEV;
	if (traits->qp_error != 0)
		return traits->qp_error;
	if (traits->max_qps != 0 && dev->census.qps >= traits->max_qps)
		return -ENOSPC;
	if (traits->max_receives != 0 && conf->receives > traits->max_receives)
		return -ENOMEM;
	if (sim_chance(&dev->net->clock, dev->net->faults.refused))
		return sim_chance(&dev->net->clock, 700) ? -ENOMEM : -EIO;
	return 0;
}

int
sim_qp_create(struct fab_ep *fab, struct fab_cq *fab_cq, const struct fab_qp_conf *conf,
              struct fab_qp **result)
{
	struct sim_ep *ep = container_of(fab, struct sim_ep, fab);
	struct sim_cq *cq = container_of(fab_cq, struct sim_cq, fab);
	struct sim_dev *dev = ep->dev;
	uint32_t max_sends = dev->host->traits.max_sends;

	CONTRACT(dev, ep->state != SIM_EP_DESTROYED && !cq->destroyed, "a use after destroy");
	CONTRACT(dev, ep->qp == NULL && !ep->answered, "the endpoint has had its QP");
	CONTRACT(dev, (ep->told & (1U << FAB_EV_RESOLVED | 1U << FAB_EV_REQUEST)) != 0,
	         "the endpoint is not resolved");

	int status = creation_error(dev, conf);

	RECORD(dev, "c%ld qp_create, %ld receives: %ld", ep->link->serial, conf->receives, status);
	if (status != 0) {
		dev->totals.qp_failures++;
		return status;
	}

	struct sim_qp *qp = sim_alloc_lasting(dev->net, sizeof(*qp));

	*qp = (struct sim_qp){{conf->tag}, dev, cq, ep, ep->link, *conf, .side = ep->side};
	if (max_sends != 0 && max_sends < conf->sends)
		qp->conf.sends = max_sends;
	qp->own.size = qp->own.posted = conf->receives;
	qp->transmit.fire = sim_transmit;
	qp->acknowledge.fire = sim_acknowledge;
	STAILQ_INIT(&qp->ops);
	TAILQ_INSERT_TAIL(&dev->qps, qp, entry);
	ep->qp = ep->link->qps[ep->side] = qp;
	cq->qps++;
	dev->census.qps++;
	dev->totals.qps++;
	*result = &qp->fab;
	return 0;
}

static struct sim_qp *
move_on(struct fab_qp *fab, enum sim_qp_state from, const char *format)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);

	RECORD(qp->dev, format, qp->link->serial, 0, 0);
	SIM_REQUIRE(&qp->dev->net->clock, qp->state == from,
	            "fabric contract at %08x: the QP of c%u is in state %u, not %u",
	            qp->dev->host->addr, qp->link->serial, qp->state, from);
	qp->state = from + 1;
	return qp;
}

void
sim_qp_attach(struct fab_qp *fab)
{
	struct sim_qp *qp = move_on(fab, SIM_QP_CREATED, "c%ld qp_attach");

	if (qp->failed)
		sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_ERROR, .status = -ECANCELED});
}

void
sim_window_kill(struct sim_window *window)
{
	if (window->mr != NULL)
		window->mr->users--;
	window->mr = NULL;
	window->live = false;
}

static void
window_free(struct sim_qp *qp, struct sim_window *window)
{
	LIST_REMOVE(window, entry);
	sim_free(&qp->dev->net->clock, window);
	qp->cq->windows--;
	qp->dev->census.windows--;
}

/* Free the send queue's entries for the operations up to number done. */
void
sim_qp_retire(struct sim_qp *qp, uint32_t done)
{
	for (; qp->retired < done; qp->retired++) {
		struct sim_op *op = STAILQ_FIRST(&qp->ops);

		STAILQ_REMOVE_HEAD(&qp->ops, entry);
		if (op->type == SIM_OP_REVOKE)
			window_free(qp, op->window);
		qp->cq->send_buffers -= op->pooled;
		sim_free(&qp->dev->net->clock, op->message);
		sim_free(&qp->dev->net->clock, op);
	}
}

static void
halt(struct sim_qp *qp)
{
	qp->failed = true;
	sim_timer_cancel(&qp->dev->net->clock, &qp->transmit);
	sim_timer_cancel(&qp->dev->net->clock, &qp->acknowledge);
}

void
sim_qp_fail(struct sim_qp *qp, int status)
{
	if (qp->failed)
		return;
	RECORD(qp->dev, "c%ld QP fails: %ld", qp->link->serial, status, 0);
	halt(qp);
	if (qp->state != SIM_QP_ATTACHED)
		return;
	/* With shared receives and nothing in flight, there is no request to flush. */
	if (qp->cq->shared.size != 0 && qp->completed == qp->flushed && !qp->disconnected) {
		sim_inject_event(&qp->ep->fab, FAB_EV_QP_ERROR);
		return;
	}
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_ERROR, .status = status});
}

void
sim_qp_disconnect(struct sim_qp *qp)
{
	bool first = !qp->disconnected;

	CONTRACT(qp->dev, qp->cq->composer != qp, "the queue is still sending");
	qp->disconnected = true;
	halt(qp);
	if (!first || qp->state != SIM_QP_ATTACHED)
		return;
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_ERROR, .status = -ECANCELED});
	if (!qp->dev->host->traits.no_drain)
		sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_DRAINED});
}

void
sim_qp_detach(struct fab_qp *fab)
{
	struct sim_qp *qp = move_on(fab, SIM_QP_ATTACHED, "c%ld qp_detach");

	CONTRACT(qp->dev, qp->disconnected, "the QP is not disconnected");
}

void
sim_qp_destroy(struct fab_qp *fab)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);
	struct sim_window *window;

	if (qp->state == SIM_QP_CREATED)
		qp->state = SIM_QP_RECLAIMED;
	else
		move_on(fab, SIM_QP_DETACHED, "c%ld qp_destroy");
	halt(qp);
	for (struct sim_op *op = qp->next_op; op != NULL; op = STAILQ_NEXT(op, entry))
		if (op->type == SIM_OP_WRITE)
			op->mr->users--;
	qp->next_op = NULL;
	LIST_FOREACH(window, &qp->windows, entry)
		sim_window_kill(window);
	qp->ep->qp = NULL;
}

bool
sim_qp_reclaim(struct fab_qp *fab)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);

	if (qp->state == SIM_QP_DESTROYED && qp->cqes != 0)
		return false;
	move_on(fab, SIM_QP_DESTROYED, "c%ld qp_reclaim");
	sim_qp_retire(qp, qp->posted);
	for (struct sim_window *window = LIST_FIRST(&qp->windows), *next; window; window = next) {
		next = LIST_NEXT(window, entry);
		window_free(qp, window);
	}
	return true;
}

void
sim_qp_free(struct fab_qp *fab)
{
	struct sim_qp *qp = move_on(fab, SIM_QP_RECLAIMED, "c%ld qp_free");

	sim_receives_free(qp->dev, &qp->own);
	TAILQ_REMOVE(&qp->dev->qps, qp, entry);
	qp->cq->qps--;
	qp->dev->census.qps--;
}

static bool
overlaps(const uint8_t *a, size_t a_length, const uint8_t *b, size_t b_length)
{
	return (uintptr_t)a < (uintptr_t)b + b_length && (uintptr_t)b < (uintptr_t)a + a_length;
}

bool
sim_dev_reaches(const struct sim_dev *dev, const void *start, size_t length)
{
	const struct sim_window *window;
	const struct sim_qp *qp;

	TAILQ_FOREACH(qp, &dev->qps, entry) {
		for (const struct sim_op *op = qp->next_op; op; op = STAILQ_NEXT(op, entry))
			if (op->type == SIM_OP_WRITE &&
			    overlaps(op->source, op->length, start, length))
				return true;
		LIST_FOREACH(window, &qp->windows, entry)
			if (window->mr != NULL &&
			    overlaps(window->sink, window->length, start, length))
				return true;
	}
	return false;
}
