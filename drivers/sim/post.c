/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting operations to a QP. */
#include <errno.h>
#include <string.h>

#include "objects.h"

#define WRITE_MAX (1U << 20)
#define GUARD UINT64_C(0x6472617567)

static struct sim_qp *
sending(struct fab_qp *fab)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);

	CONTRACT(qp->dev, qp->state == SIM_QP_ATTACHED, "the QP is not attached");
	CONTRACT(qp->dev, (qp->ep->told & 1U << FAB_EV_ESTABLISHED) != 0, "not established");
	CONTRACT(qp->dev, !qp->disconnected, "the QP is disconnected");
	CONTRACT(qp->dev, qp->cq->composer == NULL, "send_end must follow send_begin");
	return qp;
}

static bool
has_room(struct sim_qp *qp)
{
	struct sim_net *net = qp->dev->net;
	struct sim_traits *traits = &qp->dev->host->traits;

	if (traits->full_until <= net->clock.now && sim_chance(&net->clock, traits->no_room))
		traits->full_until =
			net->clock.now + sim_spread(&net->clock, 20 * net->faults.latency);
	if (traits->full_until > net->clock.now) {
		sim_timer_set(&net->clock, &qp->cq->room_returns, traits->full_until);
		return false;
	}
	return qp->posted - qp->retired < qp->conf.sends;
}

static void
post(struct sim_qp *qp, struct sim_op template)
{
	struct sim_op *op = sim_alloc(&qp->dev->net->clock, sizeof(*op));

	*op = template;
	STAILQ_INSERT_TAIL(&qp->ops, op, entry);
	if (qp->next_op == NULL)
		qp->next_op = op;
	qp->posted++;
}

static void *
send_begin(struct fab_qp *fab, uint32_t max_length)
{
	struct sim_qp *qp = sending(fab);
	struct sim_cq *cq = qp->cq;
	uint32_t pool = qp->dev->host->traits.send_buffers;

	CONTRACT(qp->dev, max_length <= fab_message_max(&qp->dev->fab), "the message is too long");
	if (!has_room(qp) ||
	    (max_length > FAB_MESSAGE_SMALL && pool != 0 && cq->send_buffers >= pool))
		return NULL;
	cq->composer = qp;
	cq->draft_limit = max_length;
	cq->draft = sim_alloc(&qp->dev->net->clock, max_length + sizeof(uint64_t));
	/* A real buffer holds an earlier message, not zeroes. */
	memset(cq->draft, 0xa5, max_length);
	memcpy(cq->draft + max_length, &(uint64_t){GUARD}, sizeof(uint64_t));
	return cq->draft;
}

static void
send_end(struct fab_qp *fab, uint32_t length)
{
	struct sim_qp *qp = container_of(fab, struct sim_qp, fab);
	struct sim_dev *dev = qp->dev;
	struct sim_cq *cq = qp->cq;

	CONTRACT(dev, cq->composer == qp, "no send_begin came before");
	CONTRACT(dev, length <= cq->draft_limit, "the message is longer than announced");
	CONTRACT(dev,
	         memcmp(cq->draft + cq->draft_limit, &(uint64_t){GUARD}, sizeof(uint64_t)) == 0,
	         "the caller wrote past the buffer");

	bool pooled = cq->draft_limit > FAB_MESSAGE_SMALL;
	uint8_t *message = sim_alloc(&dev->net->clock, RTE_ALIGN_CEIL(length + 1, 8));

	memcpy(message, cq->draft, length);
	sim_free(&dev->net->clock, cq->draft);
	cq->composer = NULL;
	cq->send_buffers += pooled;
	dev->totals.sends++;
	post(qp, (struct sim_op){SIM_OP_SEND, length, pooled, .message = message});
	RECORD(dev, "c%ld op %ld: send, bytes 6 and 7 are %#06lx", qp->link->serial, qp->posted,
	       message[6] << 8 | message[7]);
	if (dev->net->observer.posted != NULL)
		dev->net->observer.posted(qp, message, length);
}

static void
flush(struct fab_qp *fab)
{
	struct sim_qp *qp = sending(fab);
	struct sim_net *net = qp->dev->net;

	CONTRACT(qp->dev, qp->flushed != qp->posted, "there is nothing to flush");
	qp->flushed = qp->posted;
	if (qp->failed)
		sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_ERROR, .status = -ECANCELED});
	else if (qp->transmit.place == 0)
		sim_timer_set(&net->clock, &qp->transmit, net->clock.now + sim_delay(net));
}

static struct sim_mr *
covering(struct sim_qp *qp, const struct fab_mr *fab, const void *start, uint32_t length)
{
	struct sim_mr *mr = (struct sim_mr *)fab;
	uintptr_t offset = (uintptr_t)start - (uintptr_t)fab->addr;

	CONTRACT(qp->dev, mr->dev == qp->dev && !mr->destroyed, "no such region");
	CONTRACT(qp->dev, length >= 1 && length <= WRITE_MAX, "a bad length");
	CONTRACT(qp->dev, offset <= fab->length && length <= fab->length - offset,
	         "the range lies outside its region");
	return mr;
}

static int
write_remote(struct fab_qp *fab, const struct fab_mr *region, const void *source, uint32_t length,
             uint64_t remote_addr, uint32_t rkey)
{
	struct sim_qp *qp = sending(fab);
	struct sim_mr *mr = covering(qp, region, source, length);

	CONTRACT(qp->dev, !region->sink_only, "the region is for sinks only");
	if (!has_room(qp))
		return -EAGAIN;
	mr->users++;
	qp->dev->totals.writes++;
	post(qp, (struct sim_op){SIM_OP_WRITE, length, .mr = mr, .source = source,
	                         .remote_addr = remote_addr, .rkey = rkey});
	RECORD(qp->dev, "c%ld op %ld: write %ld bytes", qp->link->serial, qp->posted, length);
	return 0;
}

static int
key_bind(struct fab_qp *fab, const struct fab_mr *region, void *sink, uint32_t length,
         struct fab_key *key)
{
	struct sim_qp *qp = sending(fab);
	struct sim_mr *mr = covering(qp, region, sink, length);
	struct sim_net *net = qp->dev->net;

	CONTRACT(qp->dev, qp->dev->fab.windows, "the device has no windows");
	if (qp->cq->windows == qp->cq->conf.windows || !has_room(qp))
		return -EAGAIN;

	struct sim_window *window = sim_alloc(&net->clock, sizeof(*window));
	uint32_t rkey = ++net->serial;

	/* The address is not the sink's own, so that a caller who assumes so is found out. */
	*key = (struct fab_key){.addr = (uint64_t)rkey << 32, .rkey = rkey, .id = ~rkey};
	*window = (struct sim_window){*key, mr, sink, length, .live = false};
	LIST_INSERT_HEAD(&qp->windows, window, entry);
	mr->users++;
	qp->cq->windows++;
	qp->dev->census.windows++;
	post(qp, (struct sim_op){.type = SIM_OP_BIND, .window = window});
	RECORD(qp->dev, "c%ld op %ld: bind key %ld", qp->link->serial, qp->posted, rkey);
	if (net->observer.bound != NULL)
		net->observer.bound(qp, sink, length);
	return 0;
}

static int
key_revoke(struct fab_qp *fab, const struct fab_key *key)
{
	struct sim_qp *qp = sending(fab);
	struct sim_window *window = LIST_FIRST(&qp->windows);

	while (window != NULL && (window->key.id != key->id || window->key.rkey != key->rkey))
		window = LIST_NEXT(window, entry);
	CONTRACT(qp->dev, window != NULL && !window->revoking, "the QP has no such key");
	if (!has_room(qp))
		return -EAGAIN;
	window->revoking = true;
	post(qp, (struct sim_op){.type = SIM_OP_REVOKE, .window = window});
	RECORD(qp->dev, "c%ld op %ld: revoke key %ld", qp->link->serial, qp->posted, key->rkey);
	return 0;
}

const struct fab_burst_ops sim_burst_ops = {
	.cq_poll = sim_cq_poll,
	.send_begin = send_begin,
	.send_end = send_end,
	.flush = flush,
	.recv_release = sim_recv_release,
	.write = write_remote,
	.key_bind = key_bind,
	.key_revoke = key_revoke,
	.cq_arm = sim_cq_arm,
	.qp_attach = sim_qp_attach,
	.qp_detach = sim_qp_detach,
	.qp_reclaim = sim_qp_reclaim,
};
