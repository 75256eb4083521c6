/* SPDX-License-Identifier: BSD-3-Clause */
/* A port: a device, its control step and its queues, put together. */
#ifndef O2_PORT_PORT_H
#define O2_PORT_PORT_H

#include <rte_cycles.h>
#include <rte_spinlock.h>

#include "connd/connd.h"
#include "queue/queue.h"

#define MAX_QUEUES 128 /* data and client queues together */

/* What o2_port_info() gives. Readers take no lock, so it never changes, and lasts until close. */
struct description {
	struct o2_port_info info;
	SLIST_ENTRY(description) entry;
	char device[RTE_SIZEOF_FIELD(struct fab_dev, name)];
	char detail[RTE_SIZEOF_FIELD(struct fab_dev, detail)];
};

struct o2_port {
	struct ni ni;
	uint64_t (*virtual_now)(struct fab_dev *dev);
	uint64_t nanoseconds_per_cycle; /* times 2^32 */
	struct connd *connd;
	struct tx_pool pool;
	uint32_t queue_count;
	struct o2_queue *queues[MAX_QUEUES];
	struct o2_conf *conf;
	_Atomic(const struct o2_port_info *) info;

	/* The control thread's. */
	uint64_t next_control __rte_cache_aligned; /* for o2_port_poll() */
	bool stop_announced;
	SLIST_HEAD(, description) descriptions;

	/* Off the data path: registering memory blocks in the kernel anyway. */
	rte_spinlock_t regions_lock;
	LIST_HEAD(, o2_mem) regions;
};

void port_free_regions(struct o2_port *port);

/* Publish facts, with the device as it is now. Returns 0, or -ENOMEM and leaves what there was. */
int port_describe(struct o2_port *port, const struct o2_port_info *facts);
void port_free_descriptions(struct o2_port *port);

/* The only place where the library reads a clock. */
static inline uint64_t
port_now(const struct o2_port *port)
{
	if (unlikely(port->virtual_now != NULL))
		return port->virtual_now(port->ni.dev);
	return __extension__(unsigned __int128) rte_rdtsc() * port->nanoseconds_per_cycle >> 32;
}

#endif /* O2_PORT_PORT_H */
