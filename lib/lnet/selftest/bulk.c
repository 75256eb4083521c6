/* SPDX-License-Identifier: BSD-3-Clause */
/* The pattern that all outgoing bulk is sent from, and the buffers that incoming bulk lands in. */
#include "bulk.h"

#include <stdlib.h>

#include "o2_tx.h"
#include "rpc.h"

/* No class has more buffers than its free list holds. */
static const struct {
	uint32_t size;
	unsigned int regions;
} limits[ST_SINK_CLASSES] = {{4096, 1}, {65536, 4}, {O2_MTU, ST_CLASS_REGIONS}};

static bool
region_init(struct st_region *region, struct o2_port *port, uint32_t flags)
{
	if (o2_mem_alloc(port, O2_MTU, flags, &region->mem, NULL) == 0) {
		region->addr = o2_mem_addr(region->mem);
		return true;
	}
	*region = (struct st_region){.addr = aligned_alloc(ST_PAGE_SIZE, O2_MTU)};
	return region->addr != NULL;
}

/* Registered memory has gone with the port. */
void
st_region_fini(struct st_region *region)
{
	if (region->mem == NULL)
		free(region->addr);
}

bool
st_pattern_prepare(struct st_region *pattern, struct o2_port *port)
{
	if (pattern->addr == NULL && region_init(pattern, port, 0))
		st_fill(pattern->addr, O2_MTU, ST_PATTERN);
	return pattern->addr != NULL;
}

void
st_sinks_init(struct st_sinks *sinks, struct o2_port *port)
{
	sinks->port = port;
	for (unsigned int i = 0; i < ST_SINK_CLASSES; i++)
		STAILQ_INIT(&sinks->classes[i].waiting);
}

void
st_sinks_fini(struct st_sinks *sinks)
{
	for (unsigned int i = 0; i < ST_SINK_CLASSES; i++)
		for (unsigned int j = 0; j < sinks->classes[i].region_count; j++)
			st_region_fini(&sinks->classes[i].regions[j]);
}

static void
add_free(struct st_sink_class *class, void *buf, struct o2_mem *mem)
{
	class->free[class->free_count].buf = buf;
	class->free[class->free_count++].mem = mem;
}

static void
grow(struct st_sink_class *class, struct o2_port *port, uint32_t size)
{
	struct st_region *region = &class->regions[class->region_count];

	/* It holds nothing but sinks, so a device without windows may expose it. */
	if (!region_init(region, port, O2_MEM_EXPOSE))
		return;
	class->region_count++;
	for (uint32_t offset = 0; offset < O2_MTU; offset += size)
		add_free(class, (char *)region->addr + offset, region->mem);
}

/* A loop, not recursion, though a sink may be released as soon as it is granted. */
static void
grant(struct st_sink_class *class)
{
	struct st_sink *sink;

	if (class->granting)
		return;
	class->granting = true;
	while (class->free_count != 0 && (sink = STAILQ_FIRST(&class->waiting)) != NULL) {
		STAILQ_REMOVE_HEAD(&class->waiting, link);
		class->free_count--;
		sink->buf = class->free[class->free_count].buf;
		sink->mem = class->free[class->free_count].mem;
		sink->granted(sink);
	}
	class->granting = false;
}

void
st_sink_claim(struct st_sinks *sinks, struct st_sink *sink, uint32_t length,
              void (*granted)(struct st_sink *sink))
{
	unsigned int index = 0;
	struct st_sink_class *class;

	while (limits[index].size < length)
		index++;
	class = &sinks->classes[index];
	*sink = (struct st_sink){.class = class, .granted = granted};
	if (class->free_count == 0 && class->region_count < limits[index].regions)
		grow(class, sinks->port, limits[index].size);
	if (class->region_count == 0) {
		granted(sink);
		return;
	}
	STAILQ_INSERT_TAIL(&class->waiting, sink, link);
	grant(class);
}

void
st_sink_release(struct st_sink *sink)
{
	if (sink->buf == NULL)
		return;
	add_free(sink->class, sink->buf, sink->mem);
	sink->buf = NULL;
	grant(sink->class);
}
