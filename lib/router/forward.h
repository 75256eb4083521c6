/* SPDX-License-Identifier: BSD-3-Clause */
/* The router's part in a step of the node. Each is a hook of struct lnet_service_ops. */
#ifndef O2_ROUTER_FORWARD_H
#define O2_ROUTER_FORWARD_H

#include "lnet/service.h"

void forward_received(void *router, struct o2_lnet_queue *lq, struct o2_queue *queue,
                      struct o2_rx *rxs, unsigned int count);
void forward_completed(void *router, struct o2_lnet_queue *lq, struct o2_tx **txs,
                       unsigned int count);
unsigned int forward_poll(void *router, struct o2_lnet_queue *lq);
uint64_t forward_deadline(void *router, const struct o2_lnet_queue *lq);
void forward_event(void *router, struct o2_lnet_queue *lq, const struct lnet_event *event);

#endif /* O2_ROUTER_FORWARD_H */
