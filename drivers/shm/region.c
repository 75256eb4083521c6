/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory, and finding the files through which a peer can read it. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_memory.h>

#include "common/errors.h"
#include "segment.h"
#include "shm.h"

/*
 * The regions that the shm devices of this process have allocated. A node with several ports
 * allocates memory on one and registers it by address on the others, which must find its file.
 */
static LIST_HEAD(, shm_region) allocations = LIST_HEAD_INITIALIZER(allocations);
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

/* Give the region new memory, in a file that peers can map. */
static int
allocate(struct shm_region *region, struct o2_error *error)
{
	size_t size = RTE_ALIGN_CEIL(region->mr.length, (size_t)getpagesize());
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	/* The kernel would grant any size, and kill a process later. */
	int fd = region->mr.length > memory
	                 ? -ENOMEM
	                 : shm_segment_create("o2pmd-region", size, &region->mr.addr);

	if (fd < 0)
		return error_set(error, fd, "cannot allocate %zu bytes of shared memory: %s",
		                 region->mr.length, strerror(-fd));
	region->allocated = true;
	region->base = region->mr.addr;
	region->extents.page_size = getpagesize();
	region->extents.at[0].length = size;
	region->fds = (struct shm_fds){1, {fd}};
	pthread_mutex_lock(&allocations_lock);
	LIST_INSERT_HEAD(&allocations, region, allocated_entry);
	pthread_mutex_unlock(&allocations_lock);
	return 0;
}

/* Whether the region lies in one that was allocated, and so can share that one's file. */
static bool
find_allocation(struct shm_region *region)
{
	const struct shm_region *owner;

	pthread_mutex_lock(&allocations_lock);
	LIST_FOREACH(owner, &allocations, allocated_entry) {
		size_t offset = (uintptr_t)region->mr.addr - (uintptr_t)owner->base;

		if (offset < owner->mr.length && region->mr.length <= owner->mr.length - offset) {
			region->base = owner->base;
			region->extents.page_size = owner->extents.page_size;
			region->extents.at[0] = owner->extents.at[0];
			region->fds = owner->fds;
			break;
		}
	}
	pthread_mutex_unlock(&allocations_lock);
	return owner != NULL;
}

/* Append one of DPDK's pages to the region's extents. False if it cannot be shared. */
static bool
add_page(struct shm_region *region, const struct rte_memseg *page)
{
	int fd = rte_memseg_get_fd(page);
	unsigned int count = region->fds.count;
	size_t offset;

	if (fd < 0 || rte_memseg_get_fd_offset(page, &offset) != 0)
		return false;
	if (count > 0 && region->fds.at[count - 1] == fd &&
	    region->extents.at[count - 1].offset + region->extents.at[count - 1].length == offset) {
		region->extents.at[count - 1].length += page->len;
		return true;
	}
	if (count == SHM_FDS_MAX)
		return false;
	region->extents.at[count].offset = offset;
	region->extents.at[count].length = page->len;
	region->fds.at[region->fds.count++] = fd;
	return true;
}

/* Whether the region lies in DPDK's memory, with files behind it. DPDK keeps those open. */
static bool
find_dpdk_pages(struct shm_region *region)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(region->mr.addr);
	uintptr_t end = (uintptr_t)region->mr.addr + region->mr.length;

	if (list == NULL || end > (uintptr_t)list->base_va + list->len)
		return false;
	region->extents.page_size = list->page_sz;
	region->base = RTE_PTR_ALIGN_FLOOR(region->mr.addr, list->page_sz);
	for (uint8_t *at = region->base; (uintptr_t)at < end; at += list->page_sz) {
		const struct rte_memseg *page = rte_mem_virt2memseg(at, list);

		if (page == NULL || page->addr != at || !add_page(region, page))
			return false;
	}
	return true;
}

/* Register the application's own memory. Unless peers can map it, it can only be a sink. */
static int
adopt(struct shm_region *region, struct o2_error *error)
{
	uint8_t *page = RTE_PTR_ALIGN_FLOOR(region->mr.addr, (size_t)getpagesize());
	uintptr_t end;

	if (__builtin_add_overflow((uintptr_t)region->mr.addr, region->mr.length, &end) ||
	    msync(page, end - (uintptr_t)page, MS_ASYNC) != 0)
		return error_set(error, -EFAULT, "the %zu bytes at %p are not all mapped",
		                 region->mr.length, region->mr.addr);
	region->mr.sink_only = !find_allocation(region) && !find_dpdk_pages(region);
	if (region->mr.sink_only)
		region->fds.count = 0;
	return 0;
}

/* Give the region a place in the device's table, and its keys. False if the table is full. */
static bool
enter(struct shm_region *region, uint32_t flags)
{
	struct shm_dev *dev = region->dev;
	uint32_t index = 0;

	pthread_mutex_lock(&dev->regions_lock);
	while (index < SHM_REGIONS && dev->regions[index].region != NULL)
		index++;
	if (index < SHM_REGIONS) {
		region->extents.key = ++dev->regions_made * SHM_REGIONS + index;
		if (flags & FAB_MR_REMOTE_WRITE)
			region->mr.rkey = (uint32_t)region->extents.key | SHM_RKEY_REGION;
		dev->regions[index].region = region;
		atomic_store(&dev->regions[index].rkey, region->mr.rkey);
	}
	pthread_mutex_unlock(&dev->regions_lock);
	return index < SHM_REGIONS;
}

static void
free_region(struct shm_region *region)
{
	if (region->allocated) {
		pthread_mutex_lock(&allocations_lock);
		LIST_REMOVE(region, allocated_entry);
		pthread_mutex_unlock(&allocations_lock);
		/* Free the pages now, though a stopped peer may keep its mapping for long. */
		madvise(region->base, region->extents.at[0].length, MADV_REMOVE);
		munmap(region->base, region->extents.at[0].length);
		shm_fds_close(&region->fds);
	}
	free(region);
}

int
shm_mr_create(struct fab_dev *fab_dev, void *addr, size_t length, uint32_t flags,
              struct fab_mr **result, struct o2_error *error)
{
	if (length == 0)
		return error_set(error, -EINVAL, "a region cannot be empty");

	struct shm_region *region = calloc(1, sizeof(*region));

	if (region == NULL)
		return error_set(error, -ENOMEM, "no memory to describe a region");
	region->dev = shm_dev(fab_dev);
	region->mr = (struct fab_mr){.addr = addr, .length = length};

	int rc = addr == NULL ? allocate(region, error) : adopt(region, error);

	if (rc == 0 && !enter(region, flags))
		rc = error_set(error, -ENOMEM, "an shm port has room for %u regions", SHM_REGIONS);
	if (rc != 0) {
		free_region(region);
		return rc;
	}
	*result = &region->mr;
	return 0;
}

int
shm_mr_create_dmabuf(struct fab_dev *dev __rte_unused, const struct fab_dmabuf *dmabuf __rte_unused,
                     uint32_t flags __rte_unused, struct fab_mr **result __rte_unused,
                     struct o2_error *error)
{
	return error_set(error, -EOPNOTSUPP,
	                 "the shm driver cannot use a dma-buf: it copies with the CPU, and has no "
	                 "device to reach that memory");
}

void
shm_mr_destroy(struct fab_mr *mr)
{
	struct shm_region *region = container_of(mr, struct shm_region, mr);
	struct shm_dev *dev = region->dev;
	struct shm_region_entry *entry = &dev->regions[region->extents.key % SHM_REGIONS];

	atomic_store(&entry->rkey, 0);
	while (atomic_load(&entry->writers) != 0)
		sched_yield();
	pthread_mutex_lock(&dev->regions_lock);
	entry->region = NULL;
	pthread_mutex_unlock(&dev->regions_lock);
	if (!mr->sink_only) {
		atomic_store(&dev->regions_died, true);
		eventfd_write(dev->work_fd, 1);
	}
	free_region(region);
}
