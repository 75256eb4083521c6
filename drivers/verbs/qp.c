/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's life on the control thread. We move it through its states ourselves, because librdmacm
 * does that only for QPs in its own context, and with an RNR wait of 655 ms.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "control.h"

/* How long a peer waits when we have no buffer. Six waits must outlast a scheduler's slice. */
#define RNR_TIMER_10_MS 20
#define RNR_TIMER_640_US 12
/* Bits that old kernels leave in the mask for RTR, and then refuse. */
#define OBSOLETE_ATTR_BITS 0xe00000

/*
 * No query tells a device's inline size, so try smaller ones for as long as the answer is EINVAL.
 */
static int
create_ibv_qp(struct verbs_qp *qp, uint32_t sends, uint32_t receives)
{
	static const uint32_t inline_sizes[] = {VERBS_INLINE_MAX, 128, FAB_MESSAGE_SMALL, 0};

	for (size_t i = 0; i < RTE_DIM(inline_sizes); i++) {
		struct ibv_qp_init_attr attr = {
			.qp_context = qp,
			.send_cq = qp->hw_cq->ibv,
			.recv_cq = qp->hw_cq->ibv,
			.srq = qp->cq->srq,
			.qp_type = IBV_QPT_RC,
			.cap.max_send_wr = sends,
			.cap.max_recv_wr = receives,
			.cap.max_send_sge = 1,
			.cap.max_recv_sge = receives > 0,
			.cap.max_inline_data = inline_sizes[i],
		};

		errno = EINVAL; /* bnxt_re refuses an inline size without setting errno. */
		qp->ibv = ibv_create_qp(qp->cq->qp_pd, &attr);
		if (qp->ibv != NULL) {
			qp->number = qp->ibv->qp_num;
			qp->send_room = RTE_MIN(sends, attr.cap.max_send_wr);
			qp->inline_max = RTE_MIN(attr.cap.max_inline_data, VERBS_INLINE_MAX);
			return 0;
		}
		if (errno != EINVAL)
			return verbs_errno();
	}
	/* EINVAL with no inline data means that a queue is longer than the device really takes. */
	return -ENOMEM;
}

/*
 * Fit the dialler's path to our port, which only RoCE needs. Elsewhere the subnet manager chose the
 * path for both ends, and on Omni-Path its MTU rightly exceeds the 4096 that the port reports.
 */
static int
adapt_path(struct verbs_dev *dev, struct ibv_qp_attr *attr)
{
	struct ibv_port_attr port;

	if (ibv_query_port(dev->context, dev->port, &port) != 0 ||
	    port.link_layer != IBV_LINK_LAYER_ETHERNET)
		return 0;
	/* An accepted connection would otherwise send in the dialler's traffic class. */
	if (dev->conf.tos >= 0)
		attr->ah_attr.grh.traffic_class = dev->conf.tos;
	/* A connection has one MTU, the dialler's. With a smaller one here, long packets vanish. */
	if (attr->path_mtu <= port.active_mtu)
		return 0;
	VERBS_WARN(dev,
	           "refused a connection with RDMA MTU %u: the MTU of %s is %u; make them equal",
	           128U << attr->path_mtu, dev->base.name, 128U << port.active_mtu);
	return -EMSGSIZE;
}

/* Move the QP to the next state, with the attributes that rdma_cm has negotiated. */
static int
move_to(struct verbs_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int mask;

	/* EINVAL: the peer has given up, and the id is idle again. */
	if (rdma_init_qp_attr(qp->ep->id, &attr, &mask) != 0)
		return errno == EINVAL ? -ECONNRESET : verbs_errno();
	if ((mask & IBV_QP_PATH_MTU) && adapt_path(qp->cq->dev, &attr) != 0)
		return -EMSGSIZE;
	/* Whatever the peer asked for, it gets no reads and no atomics. */
	attr.qp_access_flags &= ~(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
	attr.max_dest_rd_atomic = 0;
	attr.max_rd_atomic = 0;
	attr.min_rnr_timer = qp->cq->srq != NULL ? RNR_TIMER_640_US : RNR_TIMER_10_MS;
	return -ibv_modify_qp(qp->ibv, &attr, mask & ~OBSOLETE_ATTR_BITS);
}

int
verbs_qp_make_ready(struct verbs_qp *qp)
{
	/* INIT again, since the access flags are known only now. */
	int status = move_to(qp, IBV_QPS_INIT);

	if (status == 0)
		status = move_to(qp, IBV_QPS_RTR);
	return status == 0 ? move_to(qp, IBV_QPS_RTS) : status;
}

/* Make the QP's own receive buffers, and buffers for small sends if it cannot inline them. */
static int
make_buffers(struct verbs_qp *qp, uint32_t receives)
{
	struct verbs_dev *dev = qp->cq->dev;
	struct o2_error error;
	int status;

	if (receives > 0 && verbs_receives_alloc(dev, &qp->own, receives) != 0)
		return -ENOMEM;
	if (qp->inline_max < FAB_MESSAGE_SMALL &&
	    verbs_region_map(dev, &qp->small, rte_align32pow2(qp->send_room) * FAB_MESSAGE_SMALL))
		return -ENOMEM;
	status = verbs_region_register(dev, &qp->own.region, IBV_ACCESS_LOCAL_WRITE, &error);
	if (status == 0)
		status = verbs_region_register(dev, &qp->small, IBV_ACCESS_LOCAL_WRITE, &error);
	if (status != 0)
		VERBS_WARN(dev, "no buffers for a connection: %s", error.text);
	return status;
}

static int
build(struct verbs_qp *qp, const struct fab_qp_conf *conf)
{
	struct verbs_cq *cq = qp->cq;
	uint32_t most = cq->dev->limits.max_qp_wr;
	uint32_t sends = RTE_MIN(conf->sends, most);
	uint32_t receives = cq->srq != NULL ? 0 : conf->receives;
	int status;

	if (receives > most)
		return -ENOMEM;
	/* A flush completes unsignalled requests too. */
	status = verbs_cq_reserve(cq, sends + receives, &qp->hw_cq);
	if (status != 0)
		return status;
	qp->reserved = sends + receives;
	status = create_ibv_qp(qp, sends, receives);
	if (status == 0)
		status = move_to(qp, IBV_QPS_INIT);
	if (status == 0 && cq->datapath->qp_start != NULL)
		status = cq->datapath->qp_start(qp);
	return status == 0 ? make_buffers(qp, receives) : status;
}

int
verbs_qp_create(struct fab_ep *ep_base, struct fab_cq *cq, const struct fab_qp_conf *conf,
                struct fab_qp **out)
{
	struct verbs_ep *ep = verbs_ep_of(ep_base);
	struct verbs_qp *qp = verbs_zalloc(ep->dev->datapath->qp_size);
	int status;

	if (qp == NULL)
		return -ENOMEM;
	qp->base.tag = conf->tag;
	qp->cq = verbs_cq_of(cq);
	qp->ep = ep;
	qp->epoch = qp->cq->epoch;
	qp->generation = ++qp->cq->generation;
	qp->receives = qp->cq->srq != NULL ? &qp->cq->shared : &qp->own;
	qp->awaits_last_wqe = qp->cq->srq != NULL && !ep->dev->soft_roce &&
	                      ep->dev->context->device->transport_type == IBV_TRANSPORT_IB;
	TAILQ_INIT(&qp->sending);
	TAILQ_INIT(&qp->revoking);
	TAILQ_INIT(&qp->bound);
	ep->qp = qp;

	status = build(qp, conf);
	if (status != 0) {
		verbs_qp_destroy(&qp->base);
		verbs_qp_free(&qp->base);
		return status;
	}
	*out = &qp->base;
	return 0;
}

/* Tell the CQ's thread that nothing more will succeed. An idle QP would give it no completion. */
static void
announce_stop(struct verbs_qp *qp)
{
	struct verbs_cq *cq = qp->cq;

	if (!qp->in_error || qp->awaits_last_wqe || qp->stop_announced ||
	    !atomic_load(&qp->attached))
		return;
	qp->stop_announced = true;
	qp->next_stopped = atomic_load(&cq->stopped);
	while (!atomic_compare_exchange_weak(&cq->stopped, &qp->next_stopped, qp))
		continue;
	atomic_fetch_or(&cq->deferred, VERBS_DEFERRED_ENDINGS);
	eventfd_write(cq->wake, 1);
}

void
verbs_qp_stop(struct verbs_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	/* This fails only if the device has gone, and then no event will come. */
	if (!qp->in_error && ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE) != 0)
		qp->awaits_last_wqe = false;
	qp->in_error = true;
	announce_stop(qp);
}

/* Until this event, the QP may still complete a shared buffer, which destroying it would lose. */
void
verbs_qp_last_wqe_reached(struct verbs_qp *qp)
{
	qp->awaits_last_wqe = false;
	announce_stop(qp);
}

/*
 * After a flush a window's state is unknown, and a bound one may keep the QP from being destroyed.
 * So free each window that the QP holds, and allocate another in its place.
 */
static void
replace_windows(struct verbs_cq *cq, struct verbs_pool_items *items)
{
	struct verbs_pool_item *item;

	TAILQ_FOREACH(item, items, link) {
		verbs_window_close(item);
		if (verbs_window_open(cq, item) != 0 && !cq->dev->lost)
			VERBS_WARN(cq->dev, "cannot replace a memory window: %m");
	}
}

/* Exhausted retries only mean that the peer has gone, which the caller reports in its own words. */
static void
log_failure(const struct verbs_qp *qp)
{
	const struct verbs_failure *failure = &qp->failure;

	if (failure->status == IBV_WC_SUCCESS || failure->status == IBV_WC_RETRY_EXC_ERR ||
	    qp->ep == NULL)
		return;
	VERBS_WARN(qp->cq->dev,
	           "%s failed %s %u on QP %u to " ADDR_FORMAT ": %s (status %u, vendor error 0x%x)",
	           qp->cq->dev->base.name, failure->work, failure->index, qp->number,
	           ADDR_BYTES(ntohl(qp->ep->id->route.addr.dst_sin.sin_addr.s_addr)),
	           ibv_wc_status_str(failure->status), failure->status, failure->vendor_error);
}

void
verbs_qp_destroy(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	int error;

	log_failure(qp);
	replace_windows(qp->cq, &qp->bound);
	replace_windows(qp->cq, &qp->revoking);
	error = qp->ibv != NULL ? ibv_destroy_qp(qp->ibv) : 0;
	if (error != 0 && error != EIO)
		O2_LOG(verbs, ERR, "cannot destroy QP %u: %s", qp->number, strerror(error));
	qp->ibv = NULL;
	verbs_region_deregister(&qp->own.region);
	verbs_region_deregister(&qp->small);
	if (qp->ep != NULL)
		qp->ep->qp = NULL;
	qp->ep = NULL;
}

void
verbs_qp_free(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);

	/* Its hardware CQ may have gone with the device. */
	if (qp->reserved > 0 && qp->epoch == qp->cq->epoch)
		qp->hw_cq->room += qp->reserved;
	if (qp->cq->datapath->qp_free != NULL)
		qp->cq->datapath->qp_free(qp);
	verbs_receives_free(&qp->own);
	verbs_region_unmap(&qp->small);
	free(qp);
}
