/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for selftest's bulk data. It is registered when first needed, and then kept. */
#ifndef O2_LNET_SELFTEST_BULK_H
#define O2_LNET_SELFTEST_BULK_H

#include <stdbool.h>
#include <sys/queue.h>

#include "o2_mem.h"

#define ST_SINK_CLASSES 3
#define ST_CLASS_REGIONS 16

/* O2_MTU bytes. Where none can be registered, mem is NULL and the port bounces the data. */
struct st_region {
	void *addr;
	struct o2_mem *mem;
};

/* Make the region hold the pattern, unless it does. False without memory. */
bool st_pattern_prepare(struct st_region *pattern, struct o2_port *port);
void st_region_fini(struct st_region *region);

/* A claim on a buffer for incoming data. */
struct st_sink {
	STAILQ_ENTRY(st_sink) link;
	struct st_sink_class *class;
	void *buf; /* NULL if there is no memory for any */
	struct o2_mem *mem;
	void (*granted)(struct st_sink *sink);
};

/* Buffers of one size. */
struct st_sink_class {
	struct st_region regions[ST_CLASS_REGIONS];
	unsigned int region_count;
	unsigned int free_count;
	struct {
		void *buf;
		struct o2_mem *mem;
	} free[256];
	STAILQ_HEAD(, st_sink) waiting;
	bool granting;
};

struct st_sinks {
	struct o2_port *port;
	struct st_sink_class classes[ST_SINK_CLASSES];
};

void st_sinks_init(struct st_sinks *sinks, struct o2_port *port);
void st_sinks_fini(struct st_sinks *sinks);

/* granted runs at once, or when a buffer comes back. length is at most O2_MTU. */
void st_sink_claim(struct st_sinks *sinks, struct st_sink *sink, uint32_t length,
                   void (*granted)(struct st_sink *sink));
void st_sink_release(struct st_sink *sink);

#endif /* O2_LNET_SELFTEST_BULK_H */
