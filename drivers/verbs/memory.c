/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory near the device, and its registration. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_common.h>

#include "control.h"

#define KIB 1024U
#define HUGE_PAGE_2M (UINT64_C(1) << 21)
/*
 * Let PCIe reorder the device's writes, as ko2iblnd does: without that, some hosts (AMD's above
 * all) lose bandwidth. It is safe because we read data only after its completion. The flag is one
 * of the optional ones, which libibverbs and the kernel drop where it is not supported.
 */
#define RELAXED_ORDERING IBV_ACCESS_RELAXED_ORDERING

void *
verbs_zalloc(size_t size)
{
	void *object =
		aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_ALIGN_CEIL(size, RTE_CACHE_LINE_SIZE));

	return object != NULL ? memset(object, 0, size) : NULL;
}

int
verbs_region_map(const struct verbs_dev *dev, struct verbs_region *region, size_t length)
{
	void *addr = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned long nodes;

	if (addr == MAP_FAILED)
		return -ENOMEM;
	/* All three are only advice. Before Linux 5.12, a fork could move pinned pages. */
	madvise(addr, length, MADV_DONTFORK);
	if (length >= HUGE_PAGE_2M)
		madvise(addr, length, MADV_HUGEPAGE);
	if (dev->base.socket >= 0 && dev->base.socket < LONG_BIT) {
		nodes = 1UL << dev->base.socket;
		mbind(addr, length, MPOL_PREFERRED, &nodes, LONG_BIT + 1, 0);
	}
	*region = (struct verbs_region){.addr = addr, .length = length};
	return 0;
}

void
verbs_region_unmap(struct verbs_region *region)
{
	if (region->addr != NULL)
		munmap(region->addr, region->length);
	region->addr = NULL;
}

static int
memlock_error(size_t needed, rlim_t limit, struct o2_error *error)
{
	return error_set(
		error, -ENOMEM,
		"cannot lock %zu KiB of memory for RDMA: the memlock limit (RLIMIT_MEMLOCK) "
		"is %" PRIu64 " KiB in all; raise it with \"ulimit -l\", in "
		"/etc/security/limits.conf or by LimitMEMLOCK= in a systemd unit",
		(needed + KIB - 1) / KIB, (uint64_t)limit / KIB);
}

static rlim_t
memlock_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool
fork_safety_is_on(void)
{
	return getenv("RDMAV_FORK_SAFE") != NULL || getenv("IBV_FORK_SAFE") != NULL ||
	       ibv_is_fork_initialized() == IBV_FORK_ENABLED;
}

/* The size of the page that holds addr, or 1 if that is unknown. */
static size_t
page_size_at(uintptr_t addr)
{
	static const char key[] = "KernelPageSize:";
	FILE *maps = fopen("/proc/self/smaps", "re");
	char *line = NULL, *rest;
	size_t size = 1, room = 0;
	bool inside = false;

	if (maps == NULL)
		return size;
	while (size == 1 && getline(&line, &room, maps) > 0) {
		uintptr_t start = strtoull(line, &rest, 16);

		if (*rest == '-')
			inside = start <= addr && addr < strtoull(rest + 1, NULL, 16);
		else if (inside && strncmp(line, key, strlen(key)) == 0)
			size = strtoull(line + strlen(key), NULL, 10) * KIB;
	}
	free(line);
	fclose(maps);
	return size;
}

/*
 * With fork safety on, libibverbs calls madvise() on the range, which fails unless it covers whole
 * huge pages. Only a region with no remote access may be widened so.
 */
static struct ibv_mr *
register_pages(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	uintptr_t start = (uintptr_t)addr, end = start + length;

	if (!(access & IBV_ACCESS_REMOTE_WRITE) && fork_safety_is_on()) {
		size_t first = page_size_at(start), last = page_size_at(end - 1);

		start = RTE_ALIGN_FLOOR(start, first);
		end = RTE_ALIGN_CEIL(end, last);
	}
	errno = 0;
	return ibv_reg_mr(pd, (void *)start, end - start, access | RELAXED_ORDERING);
}

int
verbs_region_register(const struct verbs_dev *dev, struct verbs_region *region, int access,
                      struct o2_error *error)
{
	int status;

	if (region->addr == NULL)
		return 0;
	region->mr = register_pages(dev->pd, region->addr, region->length, access);
	if (region->mr != NULL) {
		region->lkey = region->mr->lkey;
		return 0;
	}
	status = verbs_errno();
	if (status == -EFAULT)
		return error_set(
			error, status,
			"cannot register %zu bytes at %p: they are not all mapped and writable",
			region->length, (void *)region->addr);
	/* The kernel says EPERM for a limit of 0. */
	if ((status == -ENOMEM || status == -EPERM) && memlock_limit() != RLIM_INFINITY)
		return memlock_error(region->length, memlock_limit(), error);
	return error_set(error, status, "cannot register %zu bytes with %s: %s%s", region->length,
	                 dev->base.name, strerror(-status),
	                 status == -EINVAL ? "; on huge pages, try RDMAV_HUGEPAGES_SAFE=1" : "");
}

void
verbs_region_deregister(struct verbs_region *region)
{
	int error = region->mr != NULL ? ibv_dereg_mr(region->mr) : 0;

	/* EIO: the device is gone, and has taken the registration with it. */
	if (error != 0 && error != EIO)
		O2_LOG(verbs, ERR, "cannot deregister memory: %s", strerror(error));
	region->mr = NULL;
}

/* A capability may lift the limit, so ask the kernel: register just more than the limit. */
int
verbs_check_memlock(const struct verbs_dev *dev, struct o2_error *error)
{
	rlim_t limit = memlock_limit();
	struct verbs_region trial;
	int status;

	if (limit == RLIM_INFINITY || limit >= dev->conf.locked_bytes ||
	    verbs_region_map(dev, &trial, limit + 1) != 0)
		return 0;
	status = verbs_region_register(dev, &trial, IBV_ACCESS_LOCAL_WRITE, NULL);
	verbs_region_deregister(&trial);
	verbs_region_unmap(&trial);
	return status == -ENOMEM ? memlock_error(dev->conf.locked_bytes, limit, error) : 0;
}

int
verbs_receives_alloc(const struct verbs_dev *dev, struct verbs_receives *receives, uint32_t count)
{
	receives->states = calloc(count, sizeof(*receives->states));
	if (receives->states == NULL)
		return -ENOMEM;
	receives->count = count;
	return verbs_region_map(dev, &receives->region, (size_t)count * FAB_MESSAGE_MAX);
}

void
verbs_receives_free(struct verbs_receives *receives)
{
	verbs_region_unmap(&receives->region);
	free(receives->states);
}

static int
dmabuf_error(const struct verbs_mr *mr, int status, struct o2_error *error)
{
	if (status == -EOPNOTSUPP || status == -EPROTONOSUPPORT || status == -ENOTTY ||
	    status == -ENOSYS)
		return error_set(
			error, -EOPNOTSUPP,
			"%s cannot register a dma-buf: that needs Linux 5.12 or later, and "
			"support in the device's driver",
			mr->dev->base.name);
	return error_set(
		error, status,
		"cannot register %zu bytes at offset %" PRIu64 " of a dma-buf with %s: %s%s",
		mr->region.length, mr->dmabuf_offset, mr->dev->base.name, strerror(-status),
		status == -EINVAL ? "; is it a dma-buf, and that long?" : "");
}

/*
 * The kernel refuses IBV_ACCESS_MW_BIND on a dma-buf. ConnectX cards have no such permission, and
 * bind a window to any region. Another device would fail the bind, and with it the connection.
 */
static int
register_dmabuf(struct verbs_mr *mr, struct o2_error *error)
{
	struct verbs_region *region = &mr->region;
	const struct verbs_dev *dev = mr->dev;

	errno = 0;
	region->mr = ibv_reg_dmabuf_mr(dev->pd, mr->dmabuf_offset, region->length,
	                               (uintptr_t)region->addr, mr->dmabuf_fd,
	                               (mr->access & ~IBV_ACCESS_MW_BIND) | RELAXED_ORDERING);
	if (region->mr == NULL)
		return dmabuf_error(mr, verbs_errno(), error);
	region->lkey = region->mr->lkey;
	if (!dev->base.windows || dev->limits.vendor_id == VERBS_VENDOR_MELLANOX)
		return 0;
	verbs_region_deregister(region);
	return error_set(error, -EOPNOTSUPP,
	                 "%s cannot bind memory windows to a dma-buf: set windows=0, and register "
	                 "sinks with O2_MEM_EXPOSE",
	                 dev->base.name);
}

static int
mr_register(struct verbs_mr *mr, struct o2_error *error)
{
	int status = mr->dmabuf_fd >= 0
	                     ? register_dmabuf(mr, error)
	                     : verbs_region_register(mr->dev, &mr->region, mr->access, error);

	if (status == 0 && mr->region.mr != NULL && (mr->access & IBV_ACCESS_REMOTE_WRITE))
		mr->base.rkey = mr->region.mr->rkey;
	return status;
}

static void
mr_free(struct verbs_mr *mr)
{
	if (mr->owns_pages)
		verbs_region_unmap(&mr->region);
	if (mr->dmabuf_fd >= 0)
		close(mr->dmabuf_fd);
	free(mr);
}

/* While the device is away a region is only listed, and resume registers it. */
static int
mr_add(struct verbs_dev *dev, struct verbs_mr *mr, struct o2_error *error)
{
	int status = 0;

	pthread_mutex_lock(&dev->regions_lock);
	if (dev->pd != NULL && mr->region.length > dev->limits.max_mr_size)
		status =
			error_set(error, -E2BIG,
		                  "cannot register %zu bytes: the largest region of %s is %" PRIu64,
		                  mr->region.length, dev->base.name, dev->limits.max_mr_size);
	else if (dev->pd != NULL)
		status = mr_register(mr, error);
	if (status == 0)
		LIST_INSERT_HEAD(&dev->mrs, mr, link);
	pthread_mutex_unlock(&dev->regions_lock);
	return status;
}

static struct verbs_mr *
mr_alloc(struct fab_dev *base, void *addr, size_t length, uint32_t flags)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));

	if (mr == NULL)
		return NULL;
	mr->dev = verbs_dev_of(base);
	mr->region = (struct verbs_region){.addr = addr, .length = length};
	mr->dmabuf_fd = -1;
	mr->access = IBV_ACCESS_LOCAL_WRITE | (base->windows ? IBV_ACCESS_MW_BIND : 0) |
	             ((flags & FAB_MR_REMOTE_WRITE) ? IBV_ACCESS_REMOTE_WRITE : 0);
	return mr;
}

/* Register a new region and hand it to the caller, or free it if that fails. */
static int
mr_finish(struct verbs_mr *mr, struct fab_mr **out, struct o2_error *error)
{
	int status = mr_add(mr->dev, mr, error);

	if (status != 0) {
		mr_free(mr);
		return status;
	}
	mr->base.addr = mr->region.addr;
	mr->base.length = mr->region.length;
	*out = &mr->base;
	return 0;
}

int
verbs_mr_create(struct fab_dev *base, void *addr, size_t length, uint32_t flags,
                struct fab_mr **out, struct o2_error *error)
{
	struct verbs_mr *mr = mr_alloc(base, addr, length, flags);

	if (mr == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	mr->owns_pages = addr == NULL;
	if (mr->owns_pages && verbs_region_map(mr->dev, &mr->region, length) != 0) {
		mr_free(mr);
		return error_set(error, -ENOMEM, "cannot allocate %zu bytes", length);
	}
	return mr_finish(mr, out, error);
}

int
verbs_mr_create_dmabuf(struct fab_dev *base, const struct fab_dmabuf *dmabuf, uint32_t flags,
                       struct fab_mr **out, struct o2_error *error)
{
	uint64_t page_size = sysconf(_SC_PAGESIZE);
	struct verbs_mr *mr;

	if ((dmabuf->iova - dmabuf->offset) % page_size != 0)
		return error_set(error, -EINVAL,
		                 "a dma-buf's address (0x%" PRIx64 ") and offset (%" PRIu64
		                 ") must lie equally far into a page",
		                 dmabuf->iova, dmabuf->offset);
	mr = mr_alloc(base, (void *)(uintptr_t)dmabuf->iova, dmabuf->length, flags);
	if (mr == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	mr->dmabuf_offset = dmabuf->offset;
	mr->dmabuf_fd = fcntl(dmabuf->fd, F_DUPFD_CLOEXEC, 0);
	if (mr->dmabuf_fd < 0) {
		int status =
			error_set(error, verbs_errno(),
		                  "cannot keep file descriptor %d of a dma-buf: %m", dmabuf->fd);

		mr_free(mr);
		return status;
	}
	return mr_finish(mr, out, error);
}

void
verbs_mr_destroy(struct fab_mr *base)
{
	struct verbs_mr *mr = (struct verbs_mr *)base;

	pthread_mutex_lock(&mr->dev->regions_lock);
	LIST_REMOVE(mr, link);
	verbs_region_deregister(&mr->region);
	pthread_mutex_unlock(&mr->dev->regions_lock);
	mr_free(mr);
}

int
verbs_memory_start(struct verbs_dev *dev, struct o2_error *error)
{
	struct verbs_mr *mr;
	int status = 0;

	pthread_mutex_lock(&dev->regions_lock);
	errno = EIO;
	dev->pd = ibv_alloc_pd(dev->context);
	if (dev->pd == NULL)
		status = error_set(error, verbs_errno(), "cannot allocate a protection domain: %m");
	LIST_FOREACH(mr, &dev->mrs, link)
		if (status == 0)
			status = mr_register(mr, error);
	pthread_mutex_unlock(&dev->regions_lock);
	return status;
}

void
verbs_memory_stop(struct verbs_dev *dev)
{
	struct verbs_mr *mr;

	pthread_mutex_lock(&dev->regions_lock);
	LIST_FOREACH(mr, &dev->mrs, link)
		verbs_region_deregister(&mr->region);
	if (dev->pd != NULL)
		ibv_dealloc_pd(dev->pd);
	dev->pd = NULL;
	pthread_mutex_unlock(&dev->regions_lock);
}
