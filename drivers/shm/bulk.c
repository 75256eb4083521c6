/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sink's half of an RDMA WRITE: keys, and the copy.
 *
 * The peer only describes a write. This process checks the key and the bounds, and copies from the
 * peer's region. Keys are therefore private state, and binding or revoking one touches no shared
 * memory.
 */
#include <errno.h>
#include <string.h>

#include <rte_atomic.h>
#include <rte_prefetch.h>

#include "shm.h"

#define SOURCES_AHEAD 2U
#define SHORT_WRITE 4096U

int
shm_key_bind(struct fab_qp *fab_qp, const struct fab_mr *mr __rte_unused, void *sink,
             uint32_t length, struct fab_key *key)
{
	struct shm_qp *qp = shm_qp(fab_qp);
	struct shm_cq *cq = qp->cq;
	uint32_t index = cq->first_window;

	if (unlikely(index == SHM_NONE))
		return -EAGAIN;

	struct shm_window *window = &cq->windows[index];

	cq->first_window = window->next_free;
	window->qp = qp;
	window->sink = sink;
	window->length = length;
	window->rkey = (window->rkey + cq->window_mask + 1) & ~SHM_RKEY_REGION;
	*key = (struct fab_key){.addr = (uintptr_t)sink, .rkey = window->rkey, .id = index};
	qp->windows++;
	qp->operations++;
	return 0;
}

static inline void
free_window(struct shm_qp *qp, uint32_t index)
{
	struct shm_cq *cq = qp->cq;

	cq->windows[index].qp = NULL;
	cq->windows[index].next_free = SHM_NONE;
	if (cq->first_window == SHM_NONE)
		cq->first_window = index;
	else
		cq->windows[cq->last_window].next_free = index;
	cq->last_window = index;
	qp->windows--;
}

int
shm_key_revoke(struct fab_qp *fab_qp, const struct fab_key *key)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	free_window(qp, key->id);
	qp->operations++;
	return 0;
}

bool
shm_qp_reclaim(struct fab_qp *fab_qp)
{
	struct shm_qp *qp = shm_qp(fab_qp);

	for (uint32_t index = 0; qp->windows > 0; index++)
		if (qp->cq->windows[index].qp == qp)
			free_window(qp, index);
	return true;
}

static inline bool
covers(uint64_t size, uint64_t offset, uint32_t length)
{
	return offset <= size && length <= size - offset;
}

static inline bool
copy_into(uint8_t *area, size_t size, uint64_t addr, const void *source, uint32_t length)
{
	uint64_t offset = addr - (uintptr_t)area;

	if (unlikely(!covers(size, offset, length)))
		return false;
	memcpy(area + offset, source, length);
	return true;
}

/*
 * Copy under a region's long-lived rkey. The count of writers protects the region: mr_destroy, on
 * another thread, withdraws the rkey and then waits until the count is 0.
 */
static bool
copy_into_region(const struct shm_cq *cq, uint32_t rkey, uint64_t addr, const void *source,
                 uint32_t length)
{
	struct shm_region_entry *entry = &cq->dev->regions[rkey % SHM_REGIONS];

	atomic_fetch_add(&entry->writers, 1);

	bool done =
		atomic_load(&entry->rkey) == rkey &&
		copy_into(entry->region->mr.addr, entry->region->mr.length, addr, source, length);

	atomic_fetch_sub(&entry->writers, 1);
	return done;
}

/* Returns false, having changed nothing, for a bad key or range. */
static inline bool
copy(struct shm_qp *qp, const struct shm_write *write, const struct shm_source *from)
{
	uint64_t offset = write->offset;
	uint32_t length = write->length;
	uint32_t rkey = write->rkey;

	if (unlikely(!covers(from->size, offset, length)))
		return false;
	if (unlikely(rkey & SHM_RKEY_REGION))
		return copy_into_region(qp->cq, rkey, write->remote_addr, from->base + offset,
		                        length);

	const struct shm_window *window = &qp->cq->windows[rkey & qp->cq->window_mask];

	return window->qp == qp && window->rkey == rkey &&
	       copy_into(window->sink, window->length, write->remote_addr, from->base + offset,
	                 length);
}

/* Our mapping of the peer's region with this key, or NULL if there is none yet. */
static inline const struct shm_source *
find_source(const struct shm_qp *qp, uint64_t key)
{
	uint32_t index = key % SHM_REGIONS;
	const struct shm_source *page = atomic_load_explicit(
		&qp->sources[index / SHM_SOURCES_PER_PAGE], memory_order_acquire);

	if (unlikely(page == NULL))
		return NULL;

	const struct shm_source *source = &page[index % SHM_SOURCES_PER_PAGE];

	return atomic_load_explicit(&source->key, memory_order_acquire) == key ? source : NULL;
}

/*
 * Ask the peer's control step for a source region. Our own control step maps the answer, and
 * notifies this CQ.
 */
static __rte_noinline void
await_source(struct shm_qp *qp, uint64_t key)
{
	struct shm_packet packet = {.type = SHM_PACKET_NEED_REGION, .region.key = key};

	if (qp->awaited != key && shm_socket_send(qp->ep->sock, &packet, NULL) != -EAGAIN)
		qp->awaited = key;
}

/* The write at this position, or NULL if the peer has not posted it yet. */
static inline const struct shm_write *
write_at(const struct shm_qp *qp, uint64_t position)
{
	const struct shm_write *write = &qp->own.inbox->writes[position % SHM_WRITES];

	return atomic_load_explicit(&write->stamp, memory_order_acquire) == position + 1 ? write
	                                                                                 : NULL;
}

/*
 * Fetch a later write's source while this one is copied: all of a short one, and of a long one the
 * two ends, where memcpy() starts. The CPU's own prefetcher finds the rest.
 */
static inline void
fetch_ahead(const struct shm_qp *qp)
{
	const struct shm_write *write = write_at(qp, qp->copied + SOURCES_AHEAD);
	const struct shm_source *from = write == NULL ? NULL : find_source(qp, write->region);

	if (from == NULL)
		return;

	uintptr_t start = (uintptr_t)from->base + write->offset;
	uint32_t head = write->length <= SHORT_WRITE ? write->length : SHM_LINE;

	rte_prefetch0(&qp->own.inbox->writes[(qp->copied + 2 * SOURCES_AHEAD) % SHM_WRITES]);
	rte_prefetch0((const void *)(start + write->length - 1));
	for (uint32_t at = 0; at < head; at += SHM_LINE)
		rte_prefetch0((const void *)(start + at));
}

/* Whether shm_copy_writes() has work that no later notification will announce. */
bool
shm_can_copy(const struct shm_qp *qp)
{
	const struct shm_write *write = write_at(qp, qp->copied);

	return write != NULL && write->before <= qp->received && !shm_closed(qp) &&
	       (write->region != qp->awaited || find_source(qp, write->region) != NULL);
}

/*
 * Do the writes that precede the next message, and deduct their bytes from the budget. Returns
 * false if some are left, in which case that message must wait.
 */
bool
shm_copy_writes(struct shm_qp *qp, size_t *budget)
{
	const struct shm_write *write;

	while ((write = write_at(qp, qp->copied)) != NULL && write->before <= qp->received) {
		if (*budget == 0 || unlikely(shm_closed(qp)))
			return false;

		const struct shm_source *source = find_source(qp, write->region);

		if (unlikely(source == NULL)) {
			await_source(qp, write->region);
			return false;
		}
		fetch_ahead(qp);
		if (unlikely(!copy(qp, write, source))) {
			shm_close(qp, -EACCES, -EACCES);
			return false;
		}
		/* If the peer closed meanwhile, it may have reused the source during the copy. */
		rte_smp_rmb();
		if (unlikely(shm_closed(qp)))
			return false;
		*budget -= RTE_MIN(*budget, (size_t)write->length);
		qp->copied++;
		qp->next_write = &qp->own.inbox->writes[qp->copied % SHM_WRITES];
	}
	return true;
}
