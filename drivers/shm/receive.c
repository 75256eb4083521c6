/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a QP's own inbox: buffers of every kind, and the writes between them. */
#include "receive.h"

#include <errno.h>

#define COPY_BUDGET (256U * 1024) /* bytes of writes after which one QP's turn ends */
#define STAMPS_AHEAD 2U

/* The kind and length in the next buffer's stamp, or -1 if the peer has not stamped it. */
static inline int32_t
next_stamp(struct shm_qp *qp)
{
	if (qp->watched == &qp->placeholder)
		shm_watch_next(qp);

	uint64_t stamp = shm_peek(qp);

	return qp->watched != &qp->placeholder && stamp >> SHM_STAMP_SHIFT == 0 ? (int32_t)stamp
	                                                                        : -1;
}

/* With a copy between one message and the next, the CPU does not look this far ahead by itself. */
static inline void
prefetch_later_stamp(const struct shm_qp *qp)
{
	uint64_t position = qp->received + STAMPS_AHEAD;

	if (position < qp->posted)
		rte_prefetch0(shm_buffer(&qp->own, *shm_ring_at(&qp->own, position)));
}

/* Start on the batch in the watched buffer, whose directory lies at this offset. False if bad. */
static bool
open_batch(struct shm_qp *qp, uint32_t offset)
{
	struct shm_buffer *buffer = container_of(qp->watched, struct shm_buffer, stamp);
	const volatile struct shm_batch *batch = RTE_PTR_ADD(buffer->data, offset);

	if (offset > SHM_BATCH_BYTES || offset != shm_padded(offset))
		return false;
	rte_prefetch0(batch);
	shm_prefetch_rest(buffer, offset);

	uint32_t count = batch->count;

	if (count < 2 || count > qp->own.batch_max)
		return false;
	qp->batch = (struct shm_open_batch){.next = buffer->data,
	                                    .end = buffer->data + offset,
	                                    .length = batch->lengths,
	                                    .id = qp->watched_number | SHM_ID_BATCHED,
	                                    .left = count};
	qp->unreleased[qp->watched_number] = count;
	qp->received++;
	shm_watch_nothing(qp);
	return true;
}

/* Report up to room messages of the open batch, and return how many. */
static inline uint32_t
take_from_batch(struct shm_qp *qp, struct fab_wc *wcs, uint32_t room)
{
	struct shm_open_batch batch = qp->batch;
	const uint32_t count = RTE_MIN(batch.left, room), tag = qp->qp.tag;

	for (struct fab_wc *wc = wcs; wc < wcs + count; wc++) {
		uint32_t length = *batch.length++;

		*wc = (struct fab_wc){.type = FAB_WC_RECV,
		                      .tag = tag,
		                      .buffer = batch.next,
		                      .id = batch.id,
		                      .length = length};
		batch.next += shm_padded(length);
	}
	batch.left -= count;
	qp->batch = batch;
	if (likely(batch.next <= batch.end))
		return count;
	/* The lengths add up to more than the batch holds. */
	qp->batch.left = 0;
	shm_close(qp, -EPROTO, -EPROTO);
	return 0;
}

struct fab_wc *
shm_receive(struct shm_qp *qp, struct fab_wc *wc, const struct fab_wc *end)
{
	size_t budget = COPY_BUDGET;

	while (wc < end) {
		if (qp->batch.left > 0) {
			uint32_t count = take_from_batch(qp, wc, end - wc);

			if (count == 0)
				break;
			wc += count;
			continue;
		}

		int32_t stamp = next_stamp(qp);
		uint32_t kind = stamp & SHM_STAMP_KIND, length = stamp & SHM_STAMP_LENGTH;

		/* A write is posted before the buffer that follows it, so it is in sight by now. */
		if (shm_write_waits(qp)) {
			prefetch_later_stamp(qp);
			if (!shm_copy_writes(qp, &budget) && kind != SHM_STAMP_UNUSED)
				break;
		}
		if (stamp < 0)
			break;
		if (kind == SHM_STAMP_UNUSED) {
			shm_take_unused(qp, RTE_MAX(length, 1U));
			shm_watch_next(qp);
		} else if (kind != SHM_STAMP_BATCH) {
			shm_take_message(qp, RTE_MIN(length, FAB_MESSAGE_LONG), wc++);
		} else if (!open_batch(qp, length)) {
			shm_close(qp, -EPROTO, -EPROTO);
			break;
		}
	}
	return wc;
}

bool
shm_can_receive(struct shm_qp *qp)
{
	if (qp->batch.left > 0 || shm_can_copy(qp))
		return true;

	int32_t stamp = next_stamp(qp);
	/* shm_can_copy() said no, so such a write waits for its source to be mapped. */
	bool behind_write = shm_write_waits(qp) && qp->next_write->before <= qp->received;

	return stamp >= 0 && (!behind_write || (stamp & SHM_STAMP_KIND) == SHM_STAMP_UNUSED);
}
