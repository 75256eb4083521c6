/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Putting messages and writes into the peer's inbox.
 *
 * One of the peer's receive buffers is "open". Messages are built in it one after another, until
 * it is full or the QP is flushed. Then it is stamped, which shows them all to the peer at once.
 */
#include <errno.h>
#include <string.h>

#include <rte_atomic.h>
#include <rte_cycles.h>

#include "shm.h"

#define BUFFERS_AHEAD 3U /* how far beyond the open buffer we prefetch */
#define WRITES_AHEAD 16U

/* Posting on a closed connection is what fails the QP, as it would on a device. */
static __rte_noinline void *
refuse(struct shm_qp *qp)
{
	qp->refused = true;
	shm_activate(qp);
	return NULL;
}

static void
read_send_limit(struct shm_qp *qp)
{
	qp->send_limit = atomic_load_explicit(&qp->peer.inbox->posted, memory_order_acquire);
}

/* The peer's buffer at this position, or NULL if we have not seen it posted. */
static inline struct shm_buffer *
peer_buffer(const struct shm_qp *qp, uint64_t position)
{
	if (unlikely(position >= qp->send_limit))
		return NULL;
	return shm_buffer(&qp->peer, *shm_ring_at(&qp->peer, position));
}

/* Open a newly posted buffer. If there is none, ask the peer to notify us when there is. */
static __rte_noinline void *
find_buffer(struct shm_qp *qp)
{
	if (!atomic_load_explicit(&qp->peer_mapped, memory_order_acquire))
		return NULL;
	read_send_limit(qp);
	qp->open = peer_buffer(qp, qp->sent);
	qp->out_of_buffers = qp->open == NULL;
	if (qp->open != NULL)
		return qp->open->data;

	_Atomic uint64_t *wanted = &qp->peer.inbox->wanted;

	if (atomic_load_explicit(wanted, memory_order_relaxed) != qp->sent + 1) {
		atomic_store_explicit(wanted, qp->sent + 1, memory_order_release);
		shm_notify(&qp->peer);
	}
	return NULL;
}

/* Show the open buffer to the peer, and open the next. */
static inline void
stamp(struct shm_qp *qp, uint32_t kind_and_length)
{
	uint64_t sent = qp->sent + 1;

	atomic_store_explicit(&qp->open->stamp, sent << SHM_STAMP_SHIFT | kind_and_length,
	                      memory_order_release);
	qp->sent = sent;
	qp->open = peer_buffer(qp, sent);
	qp->answer_line = qp->open;
	qp->unstamped = 0;
	qp->filled = 0;
}

/*
 * Expect a later buffer to be filled as far as the last, and take its lines from the peer's cache
 * early. Outside a burst, leave the peer the first line, which it will soon poll.
 */
static void
prefetch_buffer(const struct shm_qp *qp, uint32_t filled, bool in_burst)
{
	const struct shm_buffer *buffer = peer_buffer(qp, qp->sent + BUFFERS_AHEAD);

	if (buffer == NULL)
		return;
	for (size_t at = in_burst ? 0 : SHM_LINE; at < sizeof(buffer->stamp) + filled;
	     at += SHM_LINE)
		shm_prefetch_to_write((const uint8_t *)buffer + at);
}

/* Stamp whatever the open buffer holds. in_burst says that more messages are about to follow. */
static __rte_noinline void
finish_buffer(struct shm_qp *qp, bool in_burst)
{
	const uint32_t count = qp->unstamped, filled = qp->filled;
	const bool copied = qp->has_long_payload;
	uint32_t kind_and_length = qp->stamp_kind | qp->lengths[0];

	if (count > 1) {
		struct shm_batch *batch = (struct shm_batch *)(qp->open->data + filled);

		batch->count = count;
		memcpy(batch->lengths, qp->lengths, count * sizeof(qp->lengths[0]));
		kind_and_length = SHM_STAMP_BATCH | filled;
	}
	if (qp->unfenced)
		shm_stream_fence();
	stamp(qp, kind_and_length);
	qp->stamp_kind = SHM_STAMP_MESSAGE;
	qp->has_long_payload = qp->unfenced = false;
	/* The CPU prefetches for a burst of long copies, and streaming must not fetch its lines. */
	if (!copied || !(in_burst || qp->stores.streaming))
		prefetch_buffer(qp, filled, in_burst || count > 1);
}

static __rte_noinline void *
begin_in_next_buffer(struct shm_qp *qp)
{
	finish_buffer(qp, true);
	return qp->open != NULL ? qp->open->data : find_buffer(qp);
}

void *
shm_send_begin(struct fab_qp *fab_qp, uint32_t max_length)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	if (unlikely(shm_closed(qp)))
		return refuse(qp);
	if (qp->unstamped == 0)
		return likely(qp->open != NULL) ? qp->open->data : find_buffer(qp);
	if (unlikely(qp->unstamped == qp->peer.batch_max ||
	             qp->filled + max_length > SHM_BATCH_BYTES))
		return begin_in_next_buffer(qp);
	return qp->open->data + qp->filled;
}

/*
 * Copy a payload with streaming stores. The lines at its two ends also hold headers, so they take
 * ordinary stores, which would hold up the stream if they missed the cache. So prefetch the same
 * two lines of a later buffer, which will probably be laid out like this one.
 */
static void
stream(struct shm_qp *qp, uint8_t *to, const uint8_t *from, uint32_t length)
{
	const uint8_t *later = (const uint8_t *)peer_buffer(qp, qp->sent + BUFFERS_AHEAD);
	size_t head = -(uintptr_t)to % SHM_LINE;
	size_t lines = (length - head) / SHM_LINE;
	size_t tail = head + lines * SHM_LINE;

	if (later != NULL) {
		later += to - (const uint8_t *)qp->open;
		shm_prefetch_to_write(later - 1);
		shm_prefetch_to_write(later + tail);
	}
	memcpy(to, from, head);
	shm_stream(to + head, from + head, lines);
	memcpy(to + tail, from + tail, length - tail);
	qp->unfenced = true;
}

void
shm_send_copy(struct fab_qp *fab_qp, void *to, const void *from, uint32_t length)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	if (qp->stores.streaming)
		stream(qp, to, from, length);
	else
		memcpy(to, from, length);
	qp->has_long_payload = true;
	qp->stores.bytes += length;
	if (qp->stores.bytes >= SHM_LAP_BYTES)
		shm_stores_end_lap(&qp->stores, rte_get_tsc_cycles());
}

void
shm_send_end(struct fab_qp *fab_qp, uint32_t length)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	qp->lengths[qp->unstamped++] = length;
	qp->filled += shm_padded(length);
	qp->operations++;
}

int
shm_write(struct fab_qp *fab_qp, const struct fab_mr *mr, const void *source, uint32_t length,
          uint64_t remote_addr, uint32_t rkey)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	const struct shm_region *region = container_of(mr, const struct shm_region, mr);
	uint32_t index = qp->writes_posted % SHM_WRITES;

	if (unlikely(shm_closed(qp))) {
		refuse(qp);
		return -EAGAIN;
	}
	if (unlikely(qp->writes_posted - qp->writes_done == SHM_WRITES ||
	             !atomic_load_explicit(&qp->peer_mapped, memory_order_acquire)))
		return -EAGAIN;
	/* The peer copies writes only between buffers, so end the batch to keep the order. */
	if (qp->unstamped > 0)
		finish_buffer(qp, true);

	struct shm_write *write = &qp->peer.inbox->writes[index];

	shm_prefetch_to_write(&qp->peer.inbox->writes[(index + WRITES_AHEAD) % SHM_WRITES]);
	write->before = qp->sent;
	write->region = region->extents.key;
	write->offset = (uintptr_t)source - (uintptr_t)region->base;
	write->remote_addr = remote_addr;
	write->rkey = rkey;
	write->length = length;
	atomic_store_explicit(&write->stamp, ++qp->writes_posted, memory_order_release);
	qp->write_numbers[index] = ++qp->operations;
	qp->stamp_kind = SHM_STAMP_AFTER_WRITE;
	return 0;
}

static __rte_noinline void
flush_any(struct shm_qp *qp)
{
	if (qp->unstamped > 0)
		finish_buffer(qp, false);
	if (!qp->active)
		shm_activate(qp);
	/* A key can be bound before the connection is made. */
	if (atomic_load_explicit(&qp->peer_mapped, memory_order_acquire))
		shm_notify(&qp->peer);
}

void
shm_flush(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	qp->flushed = qp->operations;
	/* One message that shares the stamp's line needs no directory, fence or prefetch. */
	if (qp->unstamped != 1 || qp->filled > SHM_LINE - sizeof(qp->open->stamp) ||
	    qp->stamp_kind != SHM_STAMP_MESSAGE || !qp->active) {
		flush_any(qp);
		return;
	}
	stamp(qp, qp->lengths[0]);
	shm_notify(&qp->peer);
}

/* With nothing to send, return the buffers that we were offered, if any is from the peer's pool. */
void
shm_return_unused(struct shm_qp *qp)
{
	bool pooled = false;

	if (!atomic_load_explicit(&qp->peer_mapped, memory_order_acquire) ||
	    qp->peer.shape.pooled == 0 || shm_closed(qp) || qp->out_of_buffers || qp->unstamped > 0)
		return;
	read_send_limit(qp);
	for (uint64_t position = qp->sent; position < qp->send_limit; position++)
		pooled |= *shm_ring_at(&qp->peer, position) >= qp->peer.shape.own;
	if (!pooled)
		return;
	qp->open = peer_buffer(qp, qp->sent);
	stamp(qp, SHM_STAMP_UNUSED | (qp->send_limit - qp->sent));
	qp->sent = qp->send_limit;
	qp->open = NULL;
	shm_notify(&qp->peer);
}
