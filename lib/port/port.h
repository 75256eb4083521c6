/* SPDX-License-Identifier: BSD-3-Clause */
/* A port: a device, its control step and its queues, put together. */
#ifndef O2_PORT_PORT_H
#define O2_PORT_PORT_H

#include <pthread.h>
#include <sys/types.h>

#include <rte_cycles.h>

#include "connd/connd.h"
#include "queue/queue.h"

#define MAX_QUEUES 128 /* data and client queues together */

/*
 * What o2_port_info() gives. Its readers take no lock, so a description never changes, and lasts
 * until the port closes. A port whose address moves to another device gets another.
 */
struct description {
	struct o2_port_info info;
	SLIST_ENTRY(description) entry;
	char device[RTE_SIZEOF_FIELD(struct fab_dev, name)];
	char detail[RTE_SIZEOF_FIELD(struct fab_dev, detail)];
};

/* A port and its siblings. The first port creates it, and frees it when it closes. */
struct port_group {
	struct queue_group shared;
	pid_t process; /* a forked child must leave the device and the shared memory alone */
	/* The lock covers the rest. It is off the data path: registering blocks in the kernel. */
	pthread_mutex_t lock;
	struct o2_port *ports[PORT_GROUP_MAX]; /* those on which every region is registered */
	uint32_t positions_taken;              /* a bit for each, also while a port is opening */
	uint32_t ports_opened;
	LIST_HEAD(, o2_mem) regions;
};

struct o2_port {
	struct ni ni;
	uint64_t (*virtual_now)(struct fab_dev *dev);
	uint64_t nanoseconds_per_cycle; /* times 2^32 */
	struct connd *connd;
	struct port_group *group;
	uint32_t position; /* in the group */
	uint32_t queue_count;
	struct o2_queue *queues[MAX_QUEUES];
	struct o2_conf *conf;
	_Atomic(const struct o2_port_info *) info;
	int process_fd;      /* reserves the process number of its NID, or is -1 */
	atomic_bool claimed; /* by a node */

	/* The control thread's. */
	uint64_t next_control __rte_cache_aligned; /* for o2_port_poll() */
	bool stop_announced;
	bool link_was_up;
	void (*link_changed)(void *arg, bool up);
	void *link_arg;
	SLIST_HEAD(, description) descriptions;
};

/* Register the group's regions on a new port, and from now on every new region too. */
int port_adopt_regions(struct o2_port *port, struct o2_error *error);
/* Unregister them from a port that closes. With the first port, the regions themselves end. */
void port_release_regions(struct o2_port *port);

/* Whether the caller is a forked child, in which case the call is reported as a misuse. */
bool port_refuses_child(const struct o2_port *port, const char *call);

/* Publish facts, with the device as it is now. Returns 0, or -ENOMEM and leaves what there was. */
int port_describe(struct o2_port *port, const struct o2_port_info *facts);
void port_free_descriptions(struct o2_port *port);

/*
 * The time in nanoseconds, which is virtual in the simulator. Siblings agree on it. This is the
 * only place where the library reads a clock. Any thread.
 */
static inline uint64_t
port_now(const struct o2_port *port)
{
	if (unlikely(port->virtual_now != NULL))
		return port->virtual_now(port->ni.dev);
	return __extension__(unsigned __int128) rte_rdtsc() * port->nanoseconds_per_cycle >> 32;
}

#endif /* O2_PORT_PORT_H */
