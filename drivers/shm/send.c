/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting messages and writes into the peer's inbox. */
#include <errno.h>
#include <string.h>

#include <rte_cycles.h>

#include "shm.h"

#define BATCH_BYTES 16384U /* that wait for their stamps */
#define SMALL_MESSAGE 512U
#define SMALL_AHEAD 16U /* small messages that are written while a line crosses between cores */
#define LARGE_AHEAD 3U

/* Posting on a closed connection is what fails the QP, as it would on a device. */
static void
refuse(struct shm_qp *qp)
{
	qp->refused = true;
	shm_activate(qp);
}

static void
read_send_limit(struct shm_qp *qp)
{
	qp->send_limit = atomic_load_explicit(&qp->peer.inbox->posted, memory_order_acquire);
}

/* Look for newly posted buffers. If there are none, have the peer ring when there are. */
static __rte_noinline bool
find_buffers(struct shm_qp *qp)
{
	if (!atomic_load_explicit(&qp->peer_mapped, memory_order_acquire))
		return false;
	read_send_limit(qp);
	qp->out_of_buffers = qp->sent == qp->send_limit;
	if (!qp->out_of_buffers)
		return true;

	_Atomic uint64_t *wanted = &qp->peer.inbox->wanted;

	if (atomic_load_explicit(wanted, memory_order_relaxed) != qp->sent + 1) {
		atomic_store_explicit(wanted, qp->sent + 1, memory_order_release);
		shm_notify(&qp->peer);
	}
	return false;
}

static inline struct shm_buffer *
peer_buffer(const struct shm_qp *qp, uint64_t position)
{
	return shm_buffer(&qp->peer, *shm_ring_at(&qp->peer, position));
}

void *
shm_send_begin(struct fab_qp *fab_qp, uint32_t max_length __rte_unused)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	if (unlikely(shm_closed(qp))) {
		refuse(qp);
		return NULL;
	}
	if (unlikely(qp->sent == qp->send_limit) && !find_buffers(qp))
		return NULL;

	struct shm_buffer *buffer = peer_buffer(qp, qp->sent);

	qp->stamps[qp->unstamped].buffer = buffer;
	return buffer->data;
}

/*
 * A receiver that keeps up polls the very line that we are filling, and each time we must wait to
 * get it back. Stamping several messages at once, the first of them last, keeps it off the others.
 */
static inline void
stamp_messages(struct shm_qp *qp)
{
	if (unlikely(qp->unfenced)) {
		shm_stream_fence();
		qp->unfenced = false;
	}
	for (uint32_t i = qp->unstamped; i-- > 0;)
		atomic_store_explicit(&qp->stamps[i].buffer->stamp, qp->stamps[i].stamp,
		                      memory_order_release);
	qp->unstamped = 0;
	qp->unstamped_bytes = 0;
}

static inline void
prefetch_to_write(const void *line)
{
#ifdef RTE_ARCH_X86 /* The baseline lacks it, but every 64-bit CPU obeys or ignores it. */
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/*
 * Expect more messages of this length, and take their lines from the peer's cache early. Outside a
 * burst, leave the peer the line that it will poll.
 */
static inline void
claim_ahead(const struct shm_qp *qp, uint32_t length, bool in_burst)
{
	uint64_t position = qp->sent + (length <= SMALL_MESSAGE ? SMALL_AHEAD : LARGE_AHEAD);

	if (position >= qp->send_limit)
		return;

	const struct shm_buffer *buffer = peer_buffer(qp, position);

	for (size_t at = in_burst ? 0 : SHM_LINE; at < sizeof(buffer->stamp) + length;
	     at += SHM_LINE)
		prefetch_to_write((const uint8_t *)buffer + at);
	__builtin_prefetch(shm_ring_at(&qp->peer, position + SHM_APART / sizeof(uint32_t)));
}

/*
 * The lines at a payload's ends also hold headers, so they take ordinary stores, which would hold
 * up the stream if they missed. Expect a later message to have its ends in the same places.
 */
static void
stream(struct shm_qp *qp, uint8_t *to, const uint8_t *from, uint32_t length)
{
	size_t head = -(uintptr_t)to % SHM_LINE;
	size_t lines = (length - head) / SHM_LINE;
	size_t tail = head + lines * SHM_LINE;

	if (qp->sent + LARGE_AHEAD < qp->send_limit) {
		const uint8_t *later = (const uint8_t *)peer_buffer(qp, qp->sent + LARGE_AHEAD) +
		                       (to - (const uint8_t *)peer_buffer(qp, qp->sent));

		prefetch_to_write(later - 1);
		prefetch_to_write(later + tail);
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
	qp->bulky = true;
	qp->stores.bytes += length;
	if (qp->stores.bytes >= SHM_LAP_BYTES)
		shm_stores_end_lap(&qp->stores, rte_get_tsc_cycles());
}

void
shm_send_end(struct fab_qp *fab_qp, uint32_t length)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	bool in_burst = qp->operations++ != qp->flushed;

	qp->stamps[qp->unstamped++].stamp =
		++qp->sent << SHM_STAMP_SHIFT | qp->stamp_flags | length;
	qp->stamp_flags = 0;
	qp->unstamped_bytes += length;
	if (!in_burst || qp->unstamped == SHM_STAMP_BATCH || qp->unstamped_bytes >= BATCH_BYTES)
		stamp_messages(qp);
	/* The CPU looks ahead of a burst of long copies, and a stream must not fetch its lines. */
	if (qp->bulky) {
		qp->bulky = false;
		if (in_burst || qp->stores.streaming)
			return;
	}
	if (in_burst || length > SHM_LINE)
		claim_ahead(qp, length, in_burst);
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

	struct shm_write *write = &qp->peer.inbox->writes[index];

	prefetch_to_write(&qp->peer.inbox->writes[(index + SMALL_AHEAD) % SHM_WRITES]);
	write->before = qp->sent;
	write->region = region->extents.key;
	write->offset = (uintptr_t)source - (uintptr_t)region->base;
	write->remote_addr = remote_addr;
	write->rkey = rkey;
	write->length = length;
	atomic_store_explicit(&write->stamp, ++qp->writes_posted, memory_order_release);
	qp->write_numbers[index] = ++qp->operations;
	qp->stamp_flags = SHM_STAMP_AFTER_WRITE;
	return 0;
}

void
shm_flush(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	stamp_messages(qp);
	qp->flushed = qp->operations;
	qp->idle_polls = 0;
	if (unlikely(!qp->active))
		shm_activate(qp);
	if (likely(atomic_load_explicit(&qp->peer_mapped, memory_order_acquire)))
		shm_notify(&qp->peer);
}

/* With nothing to send, give back the buffers that we were offered if any is from the pool. */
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

	uint64_t count = qp->send_limit - qp->sent;

	atomic_store_explicit(&peer_buffer(qp, qp->sent)->stamp,
	                      (qp->sent + 1) << SHM_STAMP_SHIFT | SHM_STAMP_UNUSED | count,
	                      memory_order_release);
	qp->sent += count;
	shm_notify(&qp->peer);
}
