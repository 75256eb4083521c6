/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The network interface (NI) that a port implements: the facts that its control step and all its
 * queues read. Only `stopping` changes once the port is open.
 */
#ifndef O2_MAILBOX_NI_H
#define O2_MAILBOX_NI_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "config/conf.h"
#include "fabric/fabric.h"
#include "o2_nid.h"

struct ni {
	o2_nid_t nid;
	uint64_t incarnation; /* differs each time the NID is opened, so that peers see a restart */
	const struct o2_conf *conf;
	struct fab_dev *dev;
	struct capture *capture; /* NULL unless recording */
	bool windows;            /* each sink gets a key of its own */
	atomic_bool stopping;
};

static inline bool
ni_stopping(const struct ni *ni)
{
	return atomic_load_explicit(&ni->stopping, memory_order_relaxed);
}

/* Whether time is real, so that there are file descriptors to sleep on. */
static inline bool
ni_can_sleep(const struct ni *ni)
{
	return ni->dev->fd >= 0;
}

/* Whether nid is on our own network, and so can be reached without a router. */
static inline bool
ni_is_neighbour(const struct ni *ni, o2_nid_t nid)
{
	return o2_nid_net(nid) == o2_nid_net(ni->nid) && o2_nid_addr(nid) != 0;
}

/* The index of a peer's home queue. */
static inline uint32_t
ni_home(const struct ni *ni, o2_nid_t nid)
{
	const struct o2_conf *conf = ni->conf;

	if (conf->queues == 1)
		return 0;
	if (conf->home != NULL)
		return conf->home(nid, conf->home_arg) % conf->queues;
	return o2_nid_addr(nid) % conf->queues;
}

#endif /* O2_MAILBOX_NI_H */
