/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream's own buffers, used in rotation. */
#include "working_set.h"

#include <stdlib.h>
#include <string.h>

#include "common/process.h"

struct working_set *
working_set_create(struct o2_port *port, uint32_t size, uint32_t count, struct o2_error *error)
{
	size_t stride = RTE_CACHE_LINE_ROUNDUP(RTE_MAX((size_t)size, (size_t)1));
	struct o2_mem *mem;

	if (o2_mem_alloc(port, stride * count, 0, &mem, error) < 0)
		return NULL;
	memset(o2_mem_addr(mem), 0, stride * count); /* The run must not time page faults. */

	struct working_set *set = allocate(1, sizeof(*set) + count * sizeof(bool));

	*set = (struct working_set){.mem = mem, .stride = stride, .size = size, .count = count};
	return set;
}

void *
working_set_take(struct working_set *set, uint64_t length)
{
	uint32_t index;

	if (set->taken == set->count || length > set->size)
		return NULL;
	do {
		index = set->next;
		set->next = (index + 1) % set->count;
	} while (set->busy[index]);
	set->busy[index] = true;
	set->taken++;
	return RTE_PTR_ADD(o2_mem_addr(set->mem), index * set->stride);
}

void
working_set_put(struct working_set *set, const void *buffer)
{
	set->busy[RTE_PTR_DIFF(buffer, o2_mem_addr(set->mem)) / set->stride] = false;
	set->taken--;
	if (set->closed)
		working_set_close(set);
}

void
working_set_close(struct working_set *set)
{
	set->closed = true;
	if (set->taken > 0)
		return;
	LIST_REMOVE(set, entry);
	o2_mem_free(set->mem);
	free(set);
}
