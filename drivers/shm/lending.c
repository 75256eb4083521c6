/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lending regions, on the control step. A peer maps one of ours when it first has to copy from it,
 * and unmaps it when we recall it. By then every write from it has completed, so no copy is under
 * way; on a closed connection that may not hold, and nothing is recalled.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "segment.h"
#include "shm.h"

static const struct shm_region *
find_region(const struct shm_dev *dev, uint64_t key)
{
	const struct shm_region *region = dev->regions[key % SHM_REGIONS].region;

	return region != NULL && region->extents.key == key ? region : NULL;
}

static int
recall_dead(struct shm_ep *ep)
{
	for (uint32_t i = ep->lent_count; i-- > 0;) {
		if (find_region(ep->dev, ep->lent[i]) != NULL)
			continue;

		struct shm_note note = {.type = SHM_NOTE_RECALL, .region.key = ep->lent[i]};
		int rc = shm_link_send(ep->link, &note, NULL);

		if (rc != 0)
			return rc;
		ep->lent[i] = ep->lent[--ep->lent_count];
	}
	return 0;
}

static int
lend_wanted(struct shm_ep *ep)
{
	const struct shm_region *region = find_region(ep->dev, ep->to_lend);

	if (region == NULL || region->mr.sink_only)
		return -EFAULT;

	uint64_t *lent = reallocarray(ep->lent, ep->lent_count + 1, sizeof(*lent));

	if (lent == NULL)
		return -ENOMEM;
	ep->lent = lent;

	struct shm_note note = {.type = SHM_NOTE_LEND, .region = region->extents};
	int rc = shm_link_send(ep->link, &note, &region->fds);

	if (rc == 0) {
		ep->lent[ep->lent_count++] = ep->to_lend;
		ep->to_lend = 0;
	}
	return rc;
}

/* Send the peer what it is owed. What does not fit follows when the link has room. */
int
shm_lend(struct shm_ep *ep)
{
	int rc = 0;

	if (ep->qp != NULL && !shm_closed(ep->qp)) {
		pthread_mutex_lock(&ep->dev->regions_lock);
		rc = recall_dead(ep);
		if (rc == 0 && ep->to_lend != 0)
			rc = lend_wanted(ep);
		pthread_mutex_unlock(&ep->dev->regions_lock);
	}
	if (ep->congested != (rc == -EAGAIN)) {
		ep->congested = !ep->congested;

		struct epoll_event watch = {EPOLLIN | (ep->congested ? EPOLLOUT : 0), {.ptr = ep}};

		epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_MOD, ep->link, &watch);
	}
	return rc == -EAGAIN ? 0 : rc;
}

static void
unmap(struct shm_source *source)
{
	if (atomic_exchange(&source->key, 0) != 0)
		munmap(source->base, source->size);
}

int
shm_source_map(struct shm_qp *qp, const struct shm_extents *extents, const struct shm_fds *fds)
{
	uint32_t index = extents->key % SHM_REGIONS;
	struct shm_source *page = atomic_load(&qp->sources[index / SHM_SOURCES_PER_PAGE]);

	if (page == NULL) {
		page = calloc(SHM_SOURCES_PER_PAGE, sizeof(*page));
		if (page == NULL)
			return -ENOMEM;
		atomic_store(&qp->sources[index / SHM_SOURCES_PER_PAGE], page);
	}

	struct shm_source *source = &page[index % SHM_SOURCES_PER_PAGE];

	if (extents->key == 0 || atomic_load(&source->key) != 0)
		return -EPROTO;
	source->base = shm_extents_map(extents, fds, &source->size);
	if (source->base == NULL)
		return -ENOMEM;
	atomic_store(&source->key, extents->key);
	shm_ring(&qp->own);
	return 0;
}

void
shm_source_unmap(struct shm_qp *qp, uint64_t key)
{
	uint32_t index = key % SHM_REGIONS;
	struct shm_source *page = atomic_load(&qp->sources[index / SHM_SOURCES_PER_PAGE]);

	if (page != NULL && atomic_load(&page[index % SHM_SOURCES_PER_PAGE].key) == key)
		unmap(&page[index % SHM_SOURCES_PER_PAGE]);
}

void
shm_sources_free(struct shm_qp *qp)
{
	for (size_t i = 0; i < RTE_DIM(qp->sources); i++) {
		struct shm_source *page = atomic_exchange(&qp->sources[i], NULL);

		for (uint32_t j = 0; page != NULL && j < SHM_SOURCES_PER_PAGE; j++)
			unmap(&page[j]);
		free(page);
	}
}
