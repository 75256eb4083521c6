/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Exporting regions to peers, on the control step.
 *
 * The sink's process copies bulk data, so it must map the source region. It asks for the region the
 * first time that a write names it, and we answer with the region's file descriptors. When the
 * region is destroyed we tell the peer to unmap it. That is safe because every write from the
 * region has completed by then. On a closed connection a copy may still be under way, so nothing is
 * withdrawn there.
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

/* Tell the peer to unmap each exported region that no longer exists. */
static int
withdraw_destroyed(struct shm_ep *ep)
{
	for (uint32_t i = ep->exported_count; i-- > 0;) {
		if (find_region(ep->dev, ep->exported[i]) != NULL)
			continue;

		struct shm_packet packet = {.type = SHM_PACKET_UNMAP_REGION,
		                            .region.key = ep->exported[i]};
		int rc = shm_socket_send(ep->sock, &packet, NULL);

		if (rc != 0)
			return rc;
		ep->exported[i] = ep->exported[--ep->exported_count];
	}
	return 0;
}

/* Send the file descriptors of the region that the peer has asked for. */
static int
export_wanted(struct shm_ep *ep)
{
	const struct shm_region *region = find_region(ep->dev, ep->to_export);

	if (region == NULL || region->mr.sink_only)
		return -EFAULT;

	uint64_t *exported = reallocarray(ep->exported, ep->exported_count + 1, sizeof(*exported));

	if (exported == NULL)
		return -ENOMEM;
	ep->exported = exported;

	struct shm_packet packet = {.type = SHM_PACKET_MAP_REGION, .region = region->extents};
	int rc = shm_socket_send(ep->sock, &packet, &region->fds);

	if (rc == 0) {
		ep->exported[ep->exported_count++] = ep->to_export;
		ep->to_export = 0;
	}
	return rc;
}

/*
 * Send the peer its pending region packets. Those that do not fit follow when the socket has room.
 */
int
shm_export_regions(struct shm_ep *ep)
{
	int rc = 0;

	if (ep->qp != NULL && !shm_closed(ep->qp)) {
		pthread_mutex_lock(&ep->dev->regions_lock);
		rc = withdraw_destroyed(ep);
		if (rc == 0 && ep->to_export != 0)
			rc = export_wanted(ep);
		pthread_mutex_unlock(&ep->dev->regions_lock);
	}
	if (ep->congested != (rc == -EAGAIN)) {
		ep->congested = !ep->congested;

		struct epoll_event watch = {EPOLLIN | (ep->congested ? EPOLLOUT : 0), {.ptr = ep}};

		epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_MOD, ep->sock, &watch);
	}
	return rc == -EAGAIN ? 0 : rc;
}

static void
unmap(struct shm_source *source)
{
	if (atomic_exchange(&source->key, 0) != 0)
		munmap(source->base, source->size);
}

/* Map a region that the peer has exported, and have our CQ resume the write that needs it. */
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
	shm_notify(&qp->own);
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
