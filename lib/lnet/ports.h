/* SPDX-License-Identifier: BSD-3-Clause */
/* How each thread that drives the node keeps up with the ports that are added and removed. */
#ifndef O2_LNET_PORTS_H
#define O2_LNET_PORTS_H

#include "lnet.h"

/* Take hold of new ports, and mark those that are closing as leaving. */
void lnet_ports_update(struct o2_lnet *lnet, struct lnet_port_set *set);

/* Let go of ports that are leaving, so that the main queue can close them. */
void lnet_ports_release(struct o2_lnet *lnet, struct lnet_port_set *set, uint64_t nis);

/* As lnet_ports_update(), and give the queue's part of each port its hooks and the ping data. */
void lnet_queue_update(struct o2_lnet_queue *lq);

static inline bool
lnet_ports_are_stale(const struct o2_lnet *lnet, const struct lnet_port_set *set)
{
	return set->version != lnet->ports_version;
}

#endif /* O2_LNET_PORTS_H */
