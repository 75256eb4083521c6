/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: writing CQEs, overrun, arming and completion channels. */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "device.h"

#define INDEX_MASK 0xffffff
#define SEQUENCE_SHIFT 28
#define SEQUENCE_MASK 3
#define SOLICITED_EVENT 2

struct held_cqe {
	TAILQ_ENTRY(held_cqe) link;
	struct qp *qp;
	struct completion completion;
	uint8_t scatter[sizeof(struct mlx5_cqe64)];
};

/* The CQs that hold CQEs back. */
static LIST_HEAD(, cq) holding;

int
cq_create_channel(struct context *context, struct call *call)
{
	(void)context;
	return event_pipe_open(&call->fd, NULL, NULL) != NULL ? 0 : -EMFILE;
}

static struct event_pipe *
find_channel(pid_t pid, int client_fd)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, client_fd);
	return stat(path, &st) == 0 ? event_pipe_find(st.st_ino) : NULL;
}

int
cq_create(struct context *context, struct call *call)
{
	const struct ib_uverbs_create_cq *in = call->in;
	const struct mlx5_ib_create_cq *request = DRIVER_DATA(in);
	struct ib_uverbs_create_cq_resp *out = call->out;
	struct mlx5_ib_create_cq_resp *card = DRIVER_DATA(out);
	struct event_pipe *channel = NULL;
	struct cq *cq;

	if ((in->cqe & (in->cqe + 1)) != 0 || (request->cqe_size != 64 && request->cqe_size != 128))
		return -EINVAL;
	if (request->cqe_comp_en)
		return -EOPNOTSUPP;
	if (in->comp_channel >= 0) {
		channel = find_channel(call->pid, in->comp_channel);
		if (channel == NULL)
			return -EBADF;
	}
	cq = object_create(context, OBJECT_CQ, NULL, sizeof(*cq));
	if (cq == NULL)
		return -ENOMEM;
	cq->object.user_handle = in->user_handle;
	cq->ring = request->buf_addr;
	cq->record = request->db_addr;
	cq->entries = in->cqe + 1;
	cq->entry_size = request->cqe_size;
	cq->channel = channel;
	cq->random = harsh_new_stream();
	TAILQ_INIT(&cq->held);
	if (channel != NULL)
		channel->references++;
	out->cq_handle = cq->object.id;
	out->cqe = in->cqe;
	card->cqn = cq->object.id;
	return 0;
}

/* ibv_destroy_cq() waits until as many events have been acknowledged as this says were read. */
int
cq_destroy(struct context *context, struct call *call)
{
	const struct ib_uverbs_destroy_cq *in = call->in;
	struct ib_uverbs_destroy_cq_resp *out = call->out;
	struct cq *cq = object_find(context, OBJECT_CQ, in->cq_handle);

	if (cq == NULL)
		return -EINVAL;
	if (cq->object.users > 0)
		return -EBUSY;
	if (cq->channel != NULL)
		out->comp_events_reported =
			cq->events - event_pipe_recall(cq->channel, cq->object.user_handle,
		                                       sizeof(struct ib_uverbs_comp_event_desc));
	out->async_events_reported = object_destroy(&cq->object);
	return 0;
}

void
cq_release(struct cq *cq)
{
	if (cq->channel != NULL)
		event_pipe_release(cq->channel);
}

static void
notify(struct cq *cq)
{
	const struct ib_uverbs_comp_event_desc event = {cq->object.user_handle};

	cq->arm = CQ_UNARMED;
	if (cq->channel == NULL)
		return;
	cq->events++;
	event_pipe_post(cq->channel, &event, sizeof(event));
}

void
cq_arm(struct cq *cq, uint32_t request)
{
	uint32_t behind = (cq->events - (request >> SEQUENCE_SHIFT)) & SEQUENCE_MASK;
	uint32_t unread = (cq->produced - request) & INDEX_MASK;
	__be32 record;

	if (!dma_read(cq->object.context->pid, cq->record + sizeof(record), &record,
	              sizeof(record)))
		return;
	if (be32toh(record) != request) {
		violation("CQ %#x: the arm doorbell differs from its record", cq->object.id);
	} else if (unread > cq->entries) {
		violation("CQ %#x: armed with a wrong consumer index", cq->object.id);
	} else if (behind == 1 && cq->events > 0) {
		/* A repeat of the request that was answered last: a card ignores it. */
	} else if (behind != 0) {
		violation("CQ %#x: armed with a wrong sequence number", cq->object.id);
	} else if (request & MLX5_CQ_DB_REQ_NOT_SOL) {
		if (cq->arm == CQ_UNARMED)
			cq->arm = CQ_ARMED_SOLICITED;
	} else if (unread > 0) {
		notify(cq);
	} else {
		cq->arm = CQ_ARMED;
	}
}

static bool
is_full(const struct cq *cq)
{
	return ((cq->produced - cq->consumed) & INDEX_MASK) >= cq->entries;
}

static bool
has_room(struct cq *cq)
{
	__be32 record;

	if (!is_full(cq))
		return true;
	if (cq->overrun || !dma_read(cq->object.context->pid, cq->record, &record, sizeof(record)))
		return false;
	cq->consumed = be32toh(record);
	cq->overrun = is_full(cq);
	if (cq->overrun) {
		violation("CQ %#x: overrun of its %u entries", cq->object.id, cq->entries);
		object_raise(&cq->object, IBV_EVENT_CQ_ERR);
	}
	return !cq->overrun;
}

static void
encode(struct mlx5_cqe64 *cqe, const struct qp *qp, const struct completion *completion)
{
	cqe->srqn_uidx = htobe32(qp->user_index);
	cqe->sop_drop_qpn = htobe32((uint32_t)completion->send_opcode << 24 | qp->object.id);
	cqe->wqe_counter = htobe16(completion->wqe_counter);
	cqe->op_own = completion->type << 4 | (completion->solicited ? SOLICITED_EVENT : 0);
	if (completion->syndrome != SYNDROME_NONE) {
		uint8_t *bytes = (uint8_t *)cqe;

		bytes[offsetof(struct mlx5_err_cqe, syndrome)] = completion->syndrome;
		bytes[offsetof(struct mlx5_err_cqe, vendor_err_synd)] =
			MLX5_MODEL_VENDOR_SYNDROME(completion->syndrome);
		return;
	}
	cqe->slid = htobe16(PORT_LID);
	cqe->imm_inval_pkey = completion->immediate;
	cqe->byte_cnt = htobe32(completion->length);
}

static void
write_cqe(struct cq *cq, struct qp *qp, const struct completion *completion)
{
	/* A 128-byte entry is 64 bytes for scattered data, then the ordinary CQE. */
	struct mlx5_cqe64 entry[2] = {0};
	struct mlx5_cqe64 *cqe = &entry[cq->entry_size / sizeof(*cqe) - 1];
	uint64_t address = cq->ring + (uint64_t)(cq->produced % cq->entries) * cq->entry_size;

	if (completion->type == MLX5_CQE_REQ || completion->type == MLX5_CQE_REQ_ERR)
		requester_report(qp, completion);
	if (!has_room(cq))
		return;
	encode(cqe, qp, completion);
	if (completion->scatter != NULL) {
		bool fits_cqe = completion->length <= sizeof(*cqe) / 2;

		memcpy(fits_cqe ? cqe : entry, completion->scatter, completion->length);
		cqe->op_own |= fits_cqe ? MLX5_INLINE_SCATTER_32 : MLX5_INLINE_SCATTER_64;
	}
	cqe->op_own |= (cq->produced++ / cq->entries) & MLX5_CQE_OWNER_MASK;
	dma_write(cq->object.context->pid, address, entry, cq->entry_size);
	if (cq->arm == CQ_ARMED ||
	    (cq->arm == CQ_ARMED_SOLICITED &&
	     (completion->solicited || completion->syndrome != SYNDROME_NONE)))
		notify(cq);
}

void
cq_push(struct cq *cq, struct qp *qp, const struct completion *completion)
{
	struct held_cqe *held;

	if (!harsh_mode) {
		write_cqe(cq, qp, completion);
		return;
	}
	held = must_alloc(sizeof(*held));
	held->qp = qp;
	held->completion = *completion;
	if (completion->scatter != NULL)
		held->completion.scatter =
			memcpy(held->scatter, completion->scatter, completion->length);
	if (TAILQ_EMPTY(&cq->held)) {
		cq->write_at = now_us() + harsh_delay_us(&cq->random);
		LIST_INSERT_HEAD(&holding, cq, holding_link);
	}
	TAILQ_INSERT_TAIL(&cq->held, held, link);
}

static void
remove_held(struct cq *cq, struct held_cqe *held)
{
	TAILQ_REMOVE(&cq->held, held, link);
	free(held);
	if (TAILQ_EMPTY(&cq->held))
		LIST_REMOVE(cq, holding_link);
}

void
cq_write_held(struct cq *cq)
{
	for (struct held_cqe *held = TAILQ_FIRST(&cq->held), *next; held != NULL; held = next) {
		next = TAILQ_NEXT(held, link);
		write_cqe(cq, held->qp, &held->completion);
		remove_held(cq, held);
	}
}

void
cq_forget(struct cq *cq, const struct qp *qp)
{
	for (struct held_cqe *held = TAILQ_FIRST(&cq->held), *next; held != NULL; held = next) {
		next = TAILQ_NEXT(held, link);
		if (held->qp == qp)
			remove_held(cq, held);
	}
}

uint64_t
cq_tick(void)
{
	uint64_t earliest = NEVER;

	for (struct cq *cq = LIST_FIRST(&holding), *next; cq != NULL; cq = next) {
		next = LIST_NEXT(cq, holding_link);
		if (cq->write_at <= now_us())
			cq_write_held(cq);
		else
			earliest = MIN(earliest, cq->write_at);
	}
	return earliest;
}
