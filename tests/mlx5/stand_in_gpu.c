/* SPDX-License-Identifier: BSD-3-Clause */
/* Device memory on the model: see stand_in_gpu.h. */
#include "stand_in_gpu.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/checks.h"

/* The region starts inside the dma-buf, and inside a page. */
#define REGION_OFFSET (4096 + 72)
#define DMABUF_SIZE (REGION_OFFSET + REGION_SIZE)

static uint8_t *
reachable(const struct memory *memory, const void *addr)
{
	uintptr_t offset = (uintptr_t)addr - (uintptr_t)memory->addr;

	return offset < REGION_SIZE ? memory->contents + offset : (uint8_t *)addr;
}

static void
copy(void *to, const void *from, size_t length, void *arg)
{
	struct memory *memory = arg;

	memory->copies++;
	memcpy(reachable(memory, to), reachable(memory, from), length);
}

static uint8_t *
map_region(int fd, int protection)
{
	uint8_t *start = mmap(NULL, DMABUF_SIZE, protection, MAP_SHARED, fd, 0);

	assert_ptr_not_equal(start, MAP_FAILED);
	return start + REGION_OFFSET;
}

struct o2_dmabuf
make_dmabuf(struct memory *memory)
{
	int fd = memfd_create("device memory", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, DMABUF_SIZE), 0);
	memory->addr = map_region(fd, PROT_NONE);
	memory->contents = map_region(fd, PROT_READ | PROT_WRITE);
	return (struct o2_dmabuf){
		.fd = fd, .offset = REGION_OFFSET, .length = REGION_SIZE, .addr = memory->addr};
}

void
memory_open(struct memory *memory, struct o2_port *port, enum kind kind, uint32_t flags)
{
	struct o2_dmabuf dmabuf;
	struct o2_error error;

	if (kind == HOST) {
		assert_int_equal(o2_mem_alloc(port, REGION_SIZE, flags, &memory->mem, NULL), 0);
		memory->addr = memory->contents = o2_mem_addr(memory->mem);
		return;
	}
	dmabuf = make_dmabuf(memory);
	dmabuf.flags = flags;
	dmabuf.copy = kind == DEVICE_WITH_COPY ? copy : NULL;
	dmabuf.copy_arg = memory;
	if (o2_mem_register_dmabuf(port, &dmabuf, &memory->mem, &error) != 0)
		fail_msg("%s", error.text);
	close(dmabuf.fd);
}

void
memory_close(struct memory *memory)
{
	if (memory->addr != memory->contents) {
		munmap(memory->addr - REGION_OFFSET, DMABUF_SIZE);
		munmap(memory->contents - REGION_OFFSET, DMABUF_SIZE);
	}
	*memory = (struct memory){0};
}
