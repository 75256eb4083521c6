/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the queues of a port, and of its siblings, share: descriptors, memory regions, and the means
 * to find each other. A port that has no siblings is a group of one.
 */
#ifndef O2_QUEUE_GROUP_H
#define O2_QUEUE_GROUP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "fabric/fabric.h"
#include "o2_mem.h"
#include "pool.h"

struct queue_group {
	struct tx_pool pool;
	/*
	 * A data queue's number in the group is its port's position times queues_per_port, plus its
	 * index. The LNet handle of a request carries first_instance plus that number, so whichever
	 * queue receives the response knows whose it is.
	 */
	uint64_t first_instance;
	uint32_t queues_per_port;
	struct o2_queue *_Atomic *queues; /* by number; NULL once a queue has begun to stop */
};

/* A memory region. Nothing changes once it is registered, but for the MRs of ports to come. */
struct o2_mem {
	uint8_t *addr;
	size_t length;
	const struct queue_group *group;
	bool on_device;   /* the CPU must not touch it, except through copy */
	bool exposed;     /* the application consents to a long-lived key */
	o2_copy_fn *copy; /* or NULL */
	void *copy_arg;
	struct fab_dmabuf dmabuf; /* if on_device; its file descriptor is the region's own */
	LIST_ENTRY(o2_mem) entry;
	struct fab_mr *mrs[PORT_GROUP_MAX]; /* by the port's position in the group */
};

static inline bool
region_holds(const struct o2_mem *mem, const void *start, size_t length)
{
	size_t offset = (uintptr_t)start - (uintptr_t)mem->addr;

	return offset <= mem->length && length <= mem->length - offset;
}

#endif /* O2_QUEUE_GROUP_H */
