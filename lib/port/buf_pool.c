/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pools of registered buffers (o2_buf.h). A pool keeps its records in a region too, so that closing
 * the port frees them. That is a second region, because peers may be able to write to the first.
 */
#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "common/errors.h"
#include "o2_buf.h"

struct waiter {
	TAILQ_ENTRY(waiter) entry;
	o2_buf_fn *granted; /* NULL once the waiter has left the line */
	void *arg;
} __attribute__((may_alias));

static_assert(sizeof(struct waiter) == sizeof(struct o2_buf_waiter), "a waiter fits its space");

struct buf {
	struct o2_buf pub;
	struct o2_buf_pool *pool;
	SLIST_ENTRY(buf) entry;
	bool is_free;
};

struct o2_buf_pool {
	struct o2_mem *records; /* the region that holds this struct */
	struct o2_mem *buffers;
	SLIST_HEAD(, buf) free;
	uint32_t available;
	bool granting; /* grant() is running further up the stack */
	TAILQ_HEAD(, waiter) line;
	struct buf bufs[];
};

static void
add_free(struct o2_buf_pool *pool, struct buf *buf)
{
	buf->is_free = true;
	SLIST_INSERT_HEAD(&pool->free, buf, entry);
	pool->available++;
}

int
o2_buf_pool_create(struct o2_port *port, size_t size, uint32_t count, uint32_t flags,
                   struct o2_buf_pool **pool, struct o2_error *error)
{
	size_t stride = RTE_ALIGN_CEIL(size, 64), length;
	struct o2_mem *buffers, *records;

	if (stride == 0 || count == 0 || __builtin_mul_overflow(stride, count, &length))
		return error_set(error, -EINVAL, "cannot make a pool of %u buffers of %zu bytes",
		                 count, size);

	int status = o2_mem_alloc(port, length, flags, &buffers, error);

	if (status != 0)
		return status;
	status =
		o2_mem_alloc(port, sizeof(**pool) + count * sizeof(struct buf), 0, &records, error);
	if (status != 0) {
		o2_mem_free(buffers);
		return status;
	}

	struct o2_buf_pool *made = o2_mem_addr(records);

	*made = (struct o2_buf_pool){.records = records, .buffers = buffers};
	TAILQ_INIT(&made->line);
	while (count-- > 0) {
		void *addr = RTE_PTR_ADD(o2_mem_addr(buffers), count * stride);

		made->bufs[count] = (struct buf){.pub = {addr, buffers, size, NULL}, .pool = made};
		add_free(made, &made->bufs[count]);
	}
	*pool = made;
	return 0;
}

void
o2_buf_pool_free(struct o2_buf_pool *pool)
{
	if (pool == NULL)
		return;
	o2_mem_free(pool->buffers);
	o2_mem_free(pool->records);
}

static struct o2_buf *
take(struct o2_buf_pool *pool)
{
	struct buf *buf = SLIST_FIRST(&pool->free);

	SLIST_REMOVE_HEAD(&pool->free, entry);
	pool->available--;
	buf->is_free = false;
	return &buf->pub;
}

struct o2_buf *
o2_buf_get(struct o2_buf_pool *pool)
{
	/* Inside a waiter's function, buffers can be free while others still wait for them. */
	return pool->available != 0 && TAILQ_EMPTY(&pool->line) ? take(pool) : NULL;
}

/* A loop serves the line, so the stack stays shallow even if each waiter returns its buffer. */
static void
grant(struct o2_buf_pool *pool)
{
	if (pool->granting)
		return;
	pool->granting = true;
	while (pool->available != 0 && !TAILQ_EMPTY(&pool->line)) {
		struct waiter *waiter = TAILQ_FIRST(&pool->line);
		o2_buf_fn *granted = waiter->granted;

		TAILQ_REMOVE(&pool->line, waiter, entry);
		waiter->granted = NULL;
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it has left the line */
		granted(waiter->arg, take(pool));
	}
	pool->granting = false;
}

void
o2_buf_wait(struct o2_buf_pool *pool, struct o2_buf_waiter *waiter, o2_buf_fn *granted, void *arg)
{
	struct waiter *own = (struct waiter *)waiter;

	*own = (struct waiter){.granted = granted, .arg = arg};
	TAILQ_INSERT_TAIL(&pool->line, own, entry);
	grant(pool);
}

int
o2_buf_cancel(struct o2_buf_pool *pool, struct o2_buf_waiter *waiter)
{
	struct waiter *own = (struct waiter *)waiter;

	if (own->granted == NULL)
		return -ENOENT;
	TAILQ_REMOVE(&pool->line, own, entry);
	own->granted = NULL;
	return 0;
}

int
o2_buf_put(struct o2_buf *buf)
{
	struct buf *own = container_of(buf, struct buf, pub);

	if (own->is_free)
		return -EALREADY;
	add_free(own->pool, own);
	grant(own->pool);
	return 0;
}

uint32_t
o2_buf_pool_available(const struct o2_buf_pool *pool)
{
	return pool->available;
}
