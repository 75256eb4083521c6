/* SPDX-License-Identifier: BSD-3-Clause */
/* The doorbell pages: which register a QP has, and what a store to one must agree with. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "device.h"

#define REGISTERS_PER_PAGE 2
#define FIRST_REGISTER_OFFSET 0x800
#define REGISTER_SIZE (2 * MODEL_BLUEFLAME_SIZE)
/* Register 0 has no BlueFlame. libmlx5 takes no lock on the last four, so they are not shared. */
#define FIRST_SHARED_REGISTER 1
#define FIRST_DEDICATED_REGISTER 12
/* With MLX5_SHUT_UP_BF, libmlx5 maps the same pages at this distance, without write combining. */
#define UNCACHED_ALIAS ((uint64_t)(MLX5_IB_MMAP_NC_PAGE << 8) * MODEL_PAGE_SIZE)
#define FIRST_DYNAMIC_PAGE (MLX5_IB_MMAP_ALLOC_WC << 8)

static unsigned int
least_used_register(const struct context *context)
{
	unsigned int best = FIRST_SHARED_REGISTER;

	for (unsigned int i = FIRST_DEDICATED_REGISTER; i < STATIC_REGISTERS; i++)
		if (context->registers[i].qps == 0)
			return i;
	for (unsigned int i = best; i < FIRST_DEDICATED_REGISTER; i++)
		if (context->registers[i].qps < context->registers[best].qps)
			best = i;
	return best;
}

int
doorbell_assign(struct context *context, const struct mlx5_ib_create_qp *request,
                struct send_register **assigned)
{
	/* A QP in a thread domain brings its own register. */
	bool dynamic = request->flags & MLX5_QP_FLAG_BFREG_INDEX;
	unsigned int number = dynamic ? request->bfreg_index : least_used_register(context);
	uint64_t page = number / REGISTERS_PER_PAGE + (dynamic ? FIRST_DYNAMIC_PAGE : 0);
	unsigned int slot = number % REGISTERS_PER_PAGE;
	struct send_register *reg;

	if (number >= DYNAMIC_REGISTERS)
		return -EINVAL;
	reg = &context->registers[number + (dynamic ? STATIC_REGISTERS : 0)];
	reg->file_offset = page * MODEL_PAGE_SIZE + FIRST_REGISTER_OFFSET + slot * REGISTER_SIZE;
	reg->shared = !dynamic && number < FIRST_DEDICATED_REGISTER;
	if (reg->qps == 0)
		reg->last_half = -1;
	*assigned = reg;
	/* libmlx5 counts four registers to a page, of which two are not for QPs. */
	return dynamic ? 0 : 4 * page + slot;
}

/* Not a violation: the client was killed while its doorbell waited. */
static const char client_gone[] = "";

/* Fetches the blocks that the doorbell record adds. Returns a violation, or NULL. */
static const char *
fetch(struct qp *qp, uint16_t *end)
{
	struct send_queue *sq = &qp->sq;
	pid_t pid = qp->object.context->pid;
	__be32 record;

	*end = sq->rung;
	if (!dma_read(pid, sq->record, &record, sizeof(record)))
		return client_gone;
	if ((uint16_t)(be32toh(record) - sq->reported) > sq->blocks)
		return "the send ring overflows: it reuses blocks that no CQE has covered";
	while (*end != (uint16_t)be32toh(record)) {
		uint32_t slot = *end % sq->blocks;
		uint32_t count = (uint16_t)(be32toh(record) - *end);
		size_t offset = (size_t)slot * MLX5_SEND_WQE_BB;

		if (count > sq->blocks - slot)
			count = sq->blocks - slot;
		if (!dma_read(pid, sq->ring + offset, sq->fetched + offset,
		              count * MLX5_SEND_WQE_BB))
			return client_gone;
		*end += count;
	}
	return NULL;
}

/* Checks the framing of the new WQEs and accepts them. Returns a violation, or NULL. */
static const char *
accept_wqes(struct qp *qp, struct wqe *last, unsigned int *count)
{
	uint16_t end;
	const char *fault = fetch(qp, &end);

	*count = 0;
	if (fault != NULL)
		return fault;
	if (end != qp->sq.rung && qp->attr.qp_state < IBV_QPS_RTS)
		return "a send is posted before the QP is ready to send";
	for (uint16_t index = qp->sq.rung; index != end; index += last->blocks, ++*count) {
		wqe_load(qp, index, last);
		if (last->index != index)
			return "a WQE carries the wrong index";
		if (be32toh(last->ctrl.qpn_ds) >> 8 != qp->object.id)
			return "a WQE carries the wrong QP number";
		if (last->blocks == 0 || last->blocks > (uint16_t)(end - index))
			return "a WQE's size disagrees with the doorbell record";
	}
	requester_announce(qp, end);
	return NULL;
}

static const char *
ring_send(struct qp *qp, int half, const uint8_t value[8], struct model_reply *reply)
{
	bool alternates = half != qp->send_register->last_half || qp->send_register->shared;
	unsigned int count;
	struct wqe last;
	const char *fault = accept_wqes(qp, &last, &count);

	qp->send_register->last_half = half;
	if (fault != NULL)
		return fault;
	if (count == 0)
		return "the doorbell record announces nothing new";
	if (memcmp(value, last.bytes, 8) != 0)
		return "the doorbell is not the start of the last WQE";
	if (!alternates)
		return "the doorbell does not alternate between the register's halves";
	if (count == 1 && last.size <= MODEL_BLUEFLAME_SIZE) {
		reply->blueflame_size = last.blocks * MLX5_SEND_WQE_BB;
		memcpy(reply->blueflame, last.bytes, reply->blueflame_size);
	}
	return NULL;
}

static void
run_or_fail(struct qp *qp, const char *fault)
{
	if (fault != NULL && fault != client_gone)
		violation("QP %#x: %s", qp->object.id, fault);
	if (fault != NULL)
		qp_fail(qp);
	qp_progress(qp);
}

/* Reads the client's memory map only the first time that a register is used. */
static bool
is_own_register(struct qp *qp, pid_t pid, uint64_t address)
{
	const struct context *context = qp->object.context;
	struct send_register *reg = qp->send_register;
	uint64_t start = address & ~(uint64_t)MODEL_BLUEFLAME_SIZE;
	uint64_t inode, offset;

	if (context->pid != pid)
		return false;
	if (reg->address != start && uar_locate(pid, start, &inode, &offset) &&
	    inode == context->inode &&
	    (offset == reg->file_offset || offset == reg->file_offset + UNCACHED_ALIAS))
		reg->address = start;
	return reg->address == start;
}

int
doorbell_store(pid_t pid, uint64_t address, const uint8_t value[8], struct model_reply *reply)
{
	uint64_t inode, offset;
	__be32 words[2];
	struct qp *qp;
	struct cq *cq;

	memcpy(words, value, sizeof(words));
	cq = object_find(NULL, OBJECT_CQ, be32toh(words[1]));
	if (address % MODEL_PAGE_SIZE == MLX5_CQ_DOORBELL && cq != NULL &&
	    cq->object.context->pid == pid) {
		cq_arm(cq, be32toh(words[0]));
		return 0;
	}
	qp = object_find(NULL, OBJECT_QP, be32toh(words[1]) >> 8);
	if (qp != NULL && is_own_register(qp, pid, address)) {
		run_or_fail(qp, ring_send(qp, !!(address & MODEL_BLUEFLAME_SIZE), value, reply));
		return 0;
	}
	if (!uar_locate(pid, address, &inode, &offset))
		return -EFAULT;
	violation("doorbell %08x %08x at offset %#" PRIx64 " names no queue of that register",
	          be32toh(words[0]), be32toh(words[1]), offset);
	return 0;
}

void
doorbell_step(void)
{
	struct qp *qp;

	for (uint32_t id = 0; (qp = object_next(NULL, OBJECT_QP, &id)) != NULL;) {
		unsigned int count;
		struct wqe last;

		run_or_fail(qp, accept_wqes(qp, &last, &count));
	}
}
