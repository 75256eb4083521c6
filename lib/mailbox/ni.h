/* SPDX-License-Identifier: BSD-3-Clause */
/* What every lcore of a port reads. Only stopping changes once the port is open. */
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
	uint64_t incarnation;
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

/* Whether time is real, so that there are descriptors to sleep on. */
static inline bool
ni_can_sleep(const struct ni *ni)
{
	return ni->dev->fd >= 0;
}

/* Whether nid could be dialled. */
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
