/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for selftest's bulk data. It is registered when first needed, and goes with the port. */
#ifndef O2_LNET_SELFTEST_BULK_H
#define O2_LNET_SELFTEST_BULK_H

#include <stdbool.h>

#include "o2_buf.h"

#define ST_SINK_SIZES 3

/* O2_MTU bytes of the test pattern, which all outgoing bulk is sent from. */
struct st_pattern {
	void *addr;
	struct o2_mem *mem;
};

/* Allocate and fill the pattern, unless that is done. Returns false without memory. */
bool st_pattern_prepare(struct st_pattern *pattern, struct o2_port *port);

/* A claim on a buffer for incoming data. */
struct st_sink {
	struct o2_buf_waiter waiter;
	struct o2_buf *buf; /* NULL if there is no memory for any */
	void (*granted)(struct st_sink *sink);
};

/* The buffers for incoming data: a pool for each of a few sizes. */
struct st_sinks {
	struct o2_port *port;
	struct o2_buf_pool *pools[ST_SINK_SIZES];
};

/* granted runs at once, or when a buffer comes back. length is at most O2_MTU. */
void st_sink_claim(struct st_sinks *sinks, struct st_sink *sink, uint32_t length,
                   void (*granted)(struct st_sink *sink));
void st_sink_release(struct st_sink *sink);

#endif /* O2_LNET_SELFTEST_BULK_H */
