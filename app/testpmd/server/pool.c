/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's buffers: the library's pool, with a descriptor for each buffer. */
#include "pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/process.h"

struct waiting_message {
	LIST_ENTRY(waiting_message) entry;
	struct o2_buf_waiter waiter;
	struct o2_queue *queue;
	struct o2_rx rx;
};

int
pool_fill(struct pool *pool, struct o2_port *port, uint32_t size, uint32_t count,
          struct o2_error *error)
{
	struct o2_buf_pool *bufs;
	uint32_t usable = 0;
	int ret;

	size += RTE_CACHE_LINE_SIZE; /* This keeps the buffers' first words in different cache sets.
	                              */
	while ((ret = o2_buf_pool_create(port, size, count, 0, &bufs, error)) == -ENOMEM &&
	       count > 1)
		count /= 2;
	if (ret < 0)
		return ret;

	struct buffer *buffers = allocate(count, sizeof(*buffers));

	for (uint32_t i = 0; i < count; i++) {
		buffers[i] = (struct buffer){.buf = o2_buf_get(bufs), .pool = pool};
		buffers[i].buf->user = &buffers[i];
		memset(buffers[i].buf->addr, 0, size);
	}
	/* A buffer for which there is no descriptor is never put back, and so never used. */
	for (; usable < count && task_init(&buffers[usable].task, port, NULL) == 0; usable++)
		o2_buf_put(buffers[usable].buf);
	if (usable == 0) {
		free(buffers);
		o2_buf_pool_free(bufs);
		return explain(error, -ENOBUFS, "no descriptors are left; raise ntx");
	}
	pool->bufs = bufs;
	pool->buffers = buffers;
	return 0;
}

void
pool_fini(struct pool *pool)
{
	for (struct waiting_message *message = LIST_FIRST(&pool->waiting), *next; message != NULL;
	     message = next) {
		next = LIST_NEXT(message, entry);
		free(message);
	}
	free(pool->buffers);
}

static void
serve_with(struct o2_buf *buf, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct buffer *buffer = buf->user;

	buffer->task.queue = queue;
	buffer->task.tx->buf = buf->addr;
	buffer->task.tx->mem = buf->mem;
	buffer->pool->serve(buffer, rx);
}

static void
on_granted(void *arg, struct o2_buf *buf)
{
	struct waiting_message *message = arg;

	LIST_REMOVE(message, entry);
	serve_with(buf, message->queue, &message->rx);
	free(message);
}

void
pool_serve(struct pool *pool, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct o2_buf *buf = o2_buf_get(pool->bufs);

	if (buf != NULL) {
		serve_with(buf, queue, rx);
		return;
	}

	struct waiting_message *message = allocate(1, sizeof(*message));

	message->queue = queue;
	message->rx = *rx;
	LIST_INSERT_HEAD(&pool->waiting, message, entry);
	o2_buf_wait(pool->bufs, &message->waiter, on_granted, message);
}
