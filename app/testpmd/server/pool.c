/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's registered buffers of one size, and the messages that wait for one. */
#include "pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/process.h"

int
pool_fill(struct pool *pool, struct o2_port *port, uint32_t size, uint32_t count,
          struct o2_error *error)
{
	/* The extra line keeps the buffers' first words in different cache sets. */
	size_t stride = size + RTE_CACHE_LINE_SIZE;
	struct o2_mem *mem;
	int ret;

	while ((ret = o2_mem_alloc(port, count * stride, 0, &mem, error)) == -ENOMEM && count > 1)
		count /= 2;
	if (ret < 0)
		return ret;
	memset(o2_mem_addr(mem), 0, count * stride);

	struct buffer *buffers = allocate(count, sizeof(*buffers));

	STAILQ_INIT(&pool->free);
	for (uint32_t i = 0; i < count && task_init(&buffers[i].task, port, NULL) == 0; i++) {
		buffers[i].pool = pool;
		buffers[i].task.tx->buf = RTE_PTR_ADD(o2_mem_addr(mem), i * stride);
		buffers[i].task.tx->mem = mem;
		STAILQ_INSERT_TAIL(&pool->free, &buffers[i].task, entry);
	}
	if (STAILQ_EMPTY(&pool->free)) {
		free(buffers);
		o2_mem_free(mem);
		return explain(error, -ENOBUFS, "no descriptors are left; raise ntx");
	}
	pool->buffers = buffers;
	return 0;
}

void
pool_fini(struct pool *pool)
{
	free(pool->buffers);
	free(pool->waiting);
}

static void
grow(struct pool *pool)
{
	uint32_t room = RTE_MAX(2 * pool->room, 64U);
	struct o2_rx *waiting = allocate(room, sizeof(*waiting));

	for (uint32_t i = 0; i < pool->count; i++)
		waiting[i] = pool->waiting[(pool->first + i) & (pool->room - 1)];
	free(pool->waiting);
	pool->waiting = waiting;
	pool->first = 0;
	pool->room = room;
}

void
pool_serve(struct pool *pool, const struct o2_rx *rx)
{
	struct buffer *buffer = pool_take(pool);

	if (buffer != NULL) {
		pool->serve(buffer, rx);
		return;
	}
	if (pool->count == pool->room)
		grow(pool);
	pool->waiting[(pool->first + pool->count++) & (pool->room - 1)] = *rx;
}

void
pool_put(struct buffer *buffer)
{
	struct pool *pool = buffer->pool;

	/* Last in, first out: the buffer that is still in the cache goes next. */
	STAILQ_INSERT_HEAD(&pool->free, &buffer->task, entry);
	if (pool->draining) /* serve() gave it straight back. */
		return;
	pool->draining = true;
	for (; pool->count > 0 && !STAILQ_EMPTY(&pool->free); pool->count--)
		pool->serve(pool_take(pool), &pool->waiting[pool->first++ & (pool->room - 1)]);
	pool->draining = false;
}
