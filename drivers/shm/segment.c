/* SPDX-License-Identifier: BSD-3-Clause */
/* Making shared memory, and mapping a peer's. */
#include "segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

int
shm_segment_create(const char *purpose, size_t size, void **base)
{
	int fd = memfd_create(purpose, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	/* The seal keeps every mapping of it safe from SIGBUS. */
	if (fchmod(fd, S_IRUSR | S_IWUSR) != 0 || ftruncate(fd, size) != 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
	    (*base = shm_segment_map(fd, size)) == NULL) {
		close(fd);
		return -ENOMEM;
	}
	return fd;
}

static bool
file_covers(int fd, uint64_t offset, uint64_t length)
{
	struct stat status;

	return fstat(fd, &status) == 0 && offset <= (uint64_t)status.st_size &&
	       length <= status.st_size - offset;
}

void *
shm_segment_map(int fd, size_t size)
{
	if (!file_covers(fd, 0, size))
		return NULL;

	void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return base == MAP_FAILED ? NULL : base;
}

/* Reserve aligned address space, since hugepages can be mapped only at a multiple of their size. */
static uint8_t *
reserve(size_t size, size_t alignment)
{
	uint8_t *area = mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		return NULL;

	uint8_t *base = RTE_PTR_ALIGN_CEIL(area, alignment);

	if (base > area)
		munmap(area, base - area);
	munmap(base + size, area + alignment - base);
	return base;
}

void *
shm_extents_map(const struct shm_extents *extents, const struct shm_fds *fds, size_t *size)
{
	*size = 0;
	for (unsigned int i = 0; i < fds->count; i++) {
		if (!file_covers(fds->at[i], extents->at[i].offset, extents->at[i].length) ||
		    __builtin_add_overflow(*size, extents->at[i].length, size))
			return NULL;
	}
	if (*size == 0 || *size > SIZE_MAX / 2 || extents->page_size > SIZE_MAX / 2 ||
	    __builtin_popcountll(extents->page_size) != 1)
		return NULL;

	uint8_t *base = reserve(*size, extents->page_size);
	uint8_t *next = base;

	for (unsigned int i = 0; base != NULL && i < fds->count; i++) {
		if (mmap(next, extents->at[i].length, PROT_READ, MAP_SHARED | MAP_FIXED, fds->at[i],
		         extents->at[i].offset) == MAP_FAILED) {
			munmap(base, *size);
			return NULL;
		}
		next += extents->at[i].length;
	}
	return base;
}
