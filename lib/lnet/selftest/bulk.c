/* SPDX-License-Identifier: BSD-3-Clause */
/* The pattern that all outgoing bulk is sent from, and the buffers that incoming bulk lands in. */
#include "bulk.h"

#include "o2_tx.h"
#include "rpc.h"

static const struct {
	uint32_t size, count;
} pool_shapes[ST_SINK_SIZES] = {{4096, 256}, {65536, 64}, {O2_MTU, 16}};

bool
st_pattern_prepare(struct st_pattern *pattern, struct o2_port *port)
{
	if (pattern->addr == NULL && o2_mem_alloc(port, O2_MTU, 0, &pattern->mem, NULL) == 0) {
		pattern->addr = o2_mem_addr(pattern->mem);
		st_fill(pattern->addr, O2_MTU, ST_PATTERN);
	}
	return pattern->addr != NULL;
}

/*
 * Under a low memlock limit, a smaller pool will do. A pool holds nothing but sinks, so a device
 * without memory windows may expose it.
 */
static struct o2_buf_pool *
make_pool(struct o2_port *port, uint32_t size, uint32_t count)
{
	struct o2_buf_pool *pool;

	for (; count != 0; count /= 2)
		if (o2_buf_pool_create(port, size, count, O2_MEM_EXPOSE, &pool, NULL) == 0)
			return pool;
	return NULL;
}

static void
grant(void *arg, struct o2_buf *buf)
{
	struct st_sink *sink = arg;

	sink->buf = buf;
	sink->granted(sink);
}

void
st_sink_claim(struct st_sinks *sinks, struct st_sink *sink, uint32_t length,
              void (*granted)(struct st_sink *sink))
{
	unsigned int i = 0;

	while (pool_shapes[i].size < length)
		i++;
	*sink = (struct st_sink){.granted = granted};
	if (sinks->pools[i] == NULL)
		sinks->pools[i] = make_pool(sinks->port, pool_shapes[i].size, pool_shapes[i].count);
	if (sinks->pools[i] != NULL)
		o2_buf_wait(sinks->pools[i], &sink->waiter, grant, sink);
	else
		granted(sink);
}

void
st_sink_release(struct st_sink *sink)
{
	struct o2_buf *buf = sink->buf;

	sink->buf = NULL;
	if (buf != NULL)
		o2_buf_put(buf);
}
