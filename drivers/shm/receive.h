/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking messages from a QP's own inbox. The steps that every message takes are inline. */
#ifndef O2_SHM_RECEIVE_H
#define O2_SHM_RECEIVE_H

#include <rte_prefetch.h>

#include "shm.h"

#define SHM_SHORT_MESSAGE 256U

/*
 * The stamp that the QP watches, less the position that it expects there. The result is negative
 * while nothing has come. Up to FAB_MESSAGE_LONG it is the length of a SHM_STAMP_MESSAGE. Anything
 * above that is for shm_receive() to sort out.
 */
static inline int64_t
shm_peek(const struct shm_qp *qp)
{
	return (int64_t)(atomic_load_explicit(qp->watched, memory_order_acquire) - qp->expected);
}

/* With no stamp to watch, make shm_peek() send every poll to shm_receive(). */
static inline void
shm_watch_nothing(struct shm_qp *qp)
{
	atomic_store_explicit(&qp->placeholder, qp->expected | SHM_STAMP_KIND,
	                      memory_order_relaxed);
	qp->watched = &qp->placeholder;
}

/* Watch the stamp of the buffer at the position "received". */
static inline void
shm_watch_next(struct shm_qp *qp)
{
	qp->expected = (qp->received + 1) << SHM_STAMP_SHIFT;
	if (unlikely(qp->received == qp->posted)) {
		shm_watch_nothing(qp);
		return;
	}
	qp->watched_number = *shm_ring_at(&qp->own, qp->received);
	qp->watched = &shm_buffer(&qp->own, qp->watched_number)->stamp;
}

/* Start fetching the lines of a buffer that follow its first. */
static inline void
shm_prefetch_rest(const struct shm_buffer *buffer, uint32_t length)
{
	const uint8_t *line = (const uint8_t *)buffer + SHM_LINE;

	for (; unlikely(line < buffer->data + length); line += SHM_APART) {
		rte_prefetch0(line);
		rte_prefetch0(line + SHM_LINE);
	}
}

/* Report the one message in the watched buffer, and watch the next buffer. */
static inline void
shm_take_message(struct shm_qp *qp, uint32_t length, struct fab_wc *wc)
{
	struct shm_buffer *buffer = container_of(qp->watched, struct shm_buffer, stamp);

	*wc = (struct fab_wc){.type = FAB_WC_RECV,
	                      .tag = qp->qp.tag,
	                      .buffer = buffer->data,
	                      .id = qp->watched_number,
	                      .length = length};
	shm_prefetch_rest(buffer, length);
	/*
	 * A short message that follows one of ours is likely to be answered. The peer polls the
	 * line in which the answer will start, and taking that line from the peer takes about as
	 * long as making the answer. So start now.
	 */
	if (length <= SHM_SHORT_MESSAGE)
		shm_prefetch_to_write(qp->answer_line);
	qp->answer_line = qp;
	qp->received++;
	shm_watch_next(qp);
}

/* Whether the peer has described a write that we have not done. */
static inline bool
shm_write_waits(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->next_write->stamp, memory_order_relaxed) > qp->copied;
}

#endif /* O2_SHM_RECEIVE_H */
