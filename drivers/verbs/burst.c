/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs driver: a data path that posts and polls through libibverbs, on any RDMA device. */
#include <stdlib.h>
#include <string.h>

#include "accounting.h"
#include "common/errors.h"

#define BATCH 64U

/* A work request's id holds its QP's generation, its kind, and an operation or a buffer. */
#define ID_RECV (UINT64_C(1) << 32)
#define ID_SHARED (UINT64_C(1) << 33)
#define ID_OPCODE_SHIFT 34 /* a failed completion has no opcode of its own */
#define ID_OPCODE_MASK 0xfU
#define ID_GENERATION_SHIFT 38

/*
 * Work requests wait here for their doorbell. The chain is the CQ's, so an idle QP pays nothing for
 * it; it serves one QP at a time, and goes out early if it fills or another QP needs it.
 */
struct burst_cq {
	struct verbs_cq verbs;
	struct verbs_qp *chained;
	unsigned int length;
	struct ibv_send_wr sends[BATCH];
	struct ibv_sge send_sges[BATCH];
	struct ibv_recv_wr receives[BATCH];
	struct ibv_sge receive_sges[BATCH];
	uint8_t inline_data[BATCH][RTE_ALIGN_CEIL(VERBS_INLINE_MAX,
	                                          RTE_CACHE_LINE_SIZE)] __rte_cache_aligned;
};

static inline struct burst_cq *
burst_of(struct verbs_cq *cq)
{
	return (struct burst_cq *)cq;
}

static inline uint64_t
id_base(const struct verbs_qp *qp)
{
	return (uint64_t)qp->generation << ID_GENERATION_SHIFT;
}

/* Only the last request of a chain asks for a completion. */
static void
post_chain(struct burst_cq *cq)
{
	struct ibv_send_wr *last = &cq->sends[cq->length - 1], *bad;
	struct verbs_qp *qp = cq->chained;
	int error;

	last->next = NULL;
	last->send_flags |= IBV_SEND_SIGNALED;
	error = ibv_post_send(qp->ibv, cq->sends, &bad);
	cq->length = 0;
	if (unlikely(error != 0))
		verbs_qp_fail(qp, error > 0 ? -error : -EIO);
}

/* Whether qp can take another operation. If so, the chain is now this QP's and has room. */
static inline bool
make_room(struct burst_cq *cq, struct verbs_qp *qp)
{
	if (unlikely(!verbs_qp_has_room(qp)))
		return false;
	if (cq->length == BATCH || (cq->length > 0 && cq->chained != qp))
		post_chain(cq);
	cq->chained = qp;
	return qp->state == VERBS_QP_LIVE;
}

static inline struct ibv_send_wr *
append(struct burst_cq *cq, struct verbs_qp *qp, enum ibv_wr_opcode opcode, int sge_count)
{
	struct ibv_send_wr *wr = &cq->sends[cq->length];

	wr->wr_id =
		id_base(qp) | (uint64_t)(opcode ^ IBV_WR_SEND) << ID_OPCODE_SHIFT | ++qp->posted;
	wr->next = wr + 1;
	wr->sg_list = &cq->send_sges[cq->length++];
	wr->num_sge = sge_count;
	wr->opcode = opcode;
	wr->send_flags = 0;
	return wr;
}

static void *
send_begin(struct fab_qp *base, uint32_t max_length)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct burst_cq *cq = burst_of(qp->cq);
	struct ibv_sge *sge;
	uint8_t *buffer;

	if (!make_room(cq, qp))
		return NULL;
	sge = &cq->send_sges[cq->length];
	if (max_length <= qp->inline_max) {
		buffer = cq->inline_data[cq->length];
	} else if (max_length <= FAB_MESSAGE_SMALL) {
		buffer = qp->small.addr +
		         ((qp->posted * FAB_MESSAGE_SMALL) & (qp->small.length - 1));
		sge->lkey = qp->small.lkey;
	} else {
		buffer = verbs_buffer_take(qp);
		sge->lkey = cq->verbs.send_region.lkey;
	}
	sge->addr = (uintptr_t)buffer;
	return buffer;
}

static void
send_end(struct fab_qp *base, uint32_t length)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	/* To a device, an entry of length 0 may mean 2 GiB. */
	struct ibv_send_wr *wr = append(burst_of(qp->cq), qp, IBV_WR_SEND, length > 0);

	wr->sg_list->length = length;
	if (length <= qp->inline_max)
		wr->send_flags = IBV_SEND_INLINE;
}

static void
flush(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct burst_cq *cq = burst_of(qp->cq);

	if (cq->length > 0 && cq->chained == qp)
		post_chain(cq);
}

static int
rdma_write(struct fab_qp *base, const struct fab_mr *mr, const void *source, uint32_t length,
           uint64_t remote_addr, uint32_t rkey)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct ibv_send_wr *wr;

	if (!make_room(burst_of(qp->cq), qp))
		return -EAGAIN;
	wr = append(burst_of(qp->cq), qp, IBV_WR_RDMA_WRITE, 1);
	*wr->sg_list = (struct ibv_sge){(uintptr_t)source, length, verbs_region_of(mr)->lkey};
	wr->wr.rdma.remote_addr = remote_addr;
	wr->wr.rdma.rkey = rkey;
	return 0;
}

static int
key_bind(struct fab_qp *base, const struct fab_mr *mr, void *sink, uint32_t length,
         struct fab_key *key)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct ibv_send_wr *wr;
	struct ibv_mw *window;

	if (!make_room(burst_of(qp->cq), qp))
		return -EAGAIN;
	window = verbs_window_take(qp, sink, key);
	if (window == NULL)
		return -EAGAIN;
	wr = append(burst_of(qp->cq), qp, IBV_WR_BIND_MW, 0);
	wr->imm_data = 0; /* Soft-RoCE refuses a bind otherwise. */
	wr->bind_mw.mw = window;
	wr->bind_mw.rkey = key->rkey;
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
		.mr = verbs_region_of(mr)->mr,
		.addr = key->addr,
		.length = length,
		.mw_access_flags = IBV_ACCESS_REMOTE_WRITE,
	};
	return 0;
}

static int
key_revoke(struct fab_qp *base, const struct fab_key *key)
{
	struct verbs_qp *qp = verbs_qp_of(base);

	if (!make_room(burst_of(qp->cq), qp))
		return -EAGAIN;
	verbs_window_return(qp, key);
	append(burst_of(qp->cq), qp, IBV_WR_LOCAL_INV, 0)->invalidate_rkey = key->rkey;
	return 0;
}

/* What a shared queue refuses stays idle, for a later refill. */
static void
post_shared(struct verbs_cq *cq, struct ibv_recv_wr *chain)
{
	struct ibv_recv_wr *bad = chain;

	if (likely(ibv_post_srq_recv(cq->srq, chain, &bad) == 0))
		return;
	for (; bad != NULL; bad = bad->next)
		cq->shared.states[(uint32_t)bad->wr_id] = VERBS_BUFFER_IDLE;
	atomic_fetch_or(&cq->deferred, VERBS_DEFERRED_REFILL);
}

static void
post_receives(struct verbs_cq *verbs, struct verbs_qp *qp, const uint32_t *ids, unsigned int count)
{
	const struct verbs_receives *receives = qp != NULL ? &qp->own : &verbs->shared;
	uint64_t kind = qp != NULL ? id_base(qp) | ID_RECV : ID_SHARED | ID_RECV;
	struct burst_cq *cq = burst_of(verbs);
	struct ibv_recv_wr *bad;

	for (unsigned int batch; count > 0; ids += batch, count -= batch) {
		batch = RTE_MIN(count, BATCH);
		for (unsigned int i = 0; i < batch; i++) {
			cq->receive_sges[i] = (struct ibv_sge){
				.addr = (uintptr_t)verbs_receive_buffer(receives, ids[i]),
				.length = FAB_MESSAGE_MAX,
				.lkey = receives->region.lkey,
			};
			cq->receives[i] = (struct ibv_recv_wr){
				.wr_id = kind | ids[i],
				.next = &cq->receives[i + 1],
				.sg_list = &cq->receive_sges[i],
				.num_sge = 1,
			};
		}
		cq->receives[batch - 1].next = NULL;
		if (qp == NULL)
			post_shared(verbs, cq->receives);
		else if (unlikely(ibv_post_recv(qp->ibv, cq->receives, &bad) != 0))
			verbs_qp_fail(qp, -EIO);
	}
}

static const char *
work_name(uint64_t id)
{
	if (id & ID_RECV)
		return "receive";
	/* A SEND is stored as 0, which costs the common case no instruction. */
	switch (((id >> ID_OPCODE_SHIFT) & ID_OPCODE_MASK) ^ IBV_WR_SEND) {
	case IBV_WR_RDMA_WRITE:
		return "RDMA WRITE";
	case IBV_WR_BIND_MW:
		return "window bind";
	case IBV_WR_LOCAL_INV:
		return "window invalidation";
	default:
		return "SEND";
	}
}

static __rte_noinline unsigned int
on_failure(struct verbs_cq *cq, struct verbs_qp *qp, const struct ibv_wc *in,
           enum ibv_wc_status status, struct fab_wc *out)
{
	uint32_t value = (uint32_t)in->wr_id;

	if (in->wr_id & ID_SHARED)
		verbs_shared_recycle(cq, value);
	verbs_note_failure(
		qp, (struct verbs_failure){status, in->vendor_err, work_name(in->wr_id), value});
	return verbs_on_error(cq, qp, status, out);
}

/* Of a failed completion, only wr_id, status, vendor_err and qp_num are valid. */
static inline unsigned int
translate(struct verbs_cq *cq, const struct ibv_wc *in, struct fab_wc *out)
{
	struct verbs_qp *qp = verbs_qp_find(cq, in->qp_num);
	enum ibv_wc_status status = in->status;
	uint32_t value = (uint32_t)in->wr_id;

	if (qp != NULL && !(in->wr_id & ID_SHARED) &&
	    unlikely((in->wr_id ^ id_base(qp)) >> ID_GENERATION_SHIFT != 0))
		qp = NULL;
	if (likely(status == IBV_WC_SUCCESS)) {
		if (!(in->wr_id & ID_RECV))
			return verbs_on_sent(cq, qp, value, out);
		if (likely(in->opcode == IBV_WC_RECV))
			return verbs_on_recv(cq, qp, value, in->byte_len, out);
		/* A write with immediate data takes a buffer, and leaves old bytes in it. */
		status = IBV_WC_REM_INV_REQ_ERR;
	}
	return on_failure(cq, qp, in, status, out);
}

static int
hw_cq_poll(struct verbs_hw_cq *hw_cq, struct fab_wc *wcs, unsigned int count)
{
	struct ibv_wc polled[BATCH];
	unsigned int stored = 0;
	int wanted, got;

	do {
		wanted = RTE_MIN(count - stored, BATCH);
		got = ibv_poll_cq(hw_cq->ibv, wanted, polled);
		verbs_hw_cq_polled(hw_cq, got, got < wanted);
		if (unlikely(got < 0))
			return stored > 0 ? (int)stored : -EIO;
		for (int i = 0; i < got; i++)
			stored += translate(hw_cq->cq, &polled[i], &wcs[stored]);
	} while (got == wanted && stored < count);
	return stored;
}

static int
cq_poll(struct fab_cq *cq, struct fab_wc *wcs, unsigned int count)
{
	return verbs_cq_poll(verbs_cq_of(cq), wcs, count, hw_cq_poll);
}

static int
hw_cq_arm(struct verbs_hw_cq *hw_cq)
{
	return -ibv_req_notify_cq(hw_cq->ibv, 0);
}

static void
qp_detach(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct burst_cq *cq = burst_of(qp->cq);

	if (cq->chained == qp)
		cq->length = 0;
	verbs_qp_detach(base);
}

static const struct fab_burst_ops burst_ops = {
	.cq_poll = cq_poll,
	.send_begin = send_begin,
	.send_end = send_end,
	.flush = flush,
	.recv_release = verbs_recv_release,
	.write = rdma_write,
	.key_bind = key_bind,
	.key_revoke = key_revoke,
	.cq_arm = verbs_cq_arm,
	.qp_attach = verbs_qp_attach,
	.qp_detach = qp_detach,
	.qp_reclaim = verbs_qp_reclaim,
};

static const struct verbs_datapath datapath = {
	.burst = &burst_ops,
	.cq_size = sizeof(struct burst_cq),
	.hw_cq_size = sizeof(struct verbs_hw_cq),
	.qp_size = sizeof(struct verbs_qp),
	.post_receives = post_receives,
	.hw_cq_arm = hw_cq_arm,
};

static bool
probe(uint32_t addr)
{
	return verbs_probe(&datapath, addr);
}

static int
open_device(const struct fab_dev_conf *conf, struct fab_dev **dev, struct o2_error *error)
{
	const char *unlocked = getenv("MLX5_SINGLE_THREADED");
	int status = verbs_open(&datapath, conf, dev, error);

	if (status != 0 || unlocked == NULL || strcmp(unlocked, "1") != 0 ||
	    ((struct verbs_dev *)*dev)->limits.vendor_id != VERBS_VENDOR_MELLANOX)
		return status;
	/* When the control thread destroys a QP, libmlx5 edits the CQ that another thread polls. */
	(*dev)->ops->close(*dev);
	return error_set(error, -EINVAL,
	                 "MLX5_SINGLE_THREADED=1 turns off locks in libmlx5 that the verbs driver "
	                 "needs: unset it");
}

const struct fab_driver fab_verbs_driver = {.name = "verbs", .probe = probe, .open = open_device};
