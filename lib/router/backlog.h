/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages that wait in their receive buffers, in lanes for each destination. */
#ifndef O2_ROUTER_BACKLOG_H
#define O2_ROUTER_BACKLOG_H

#include "state.h"

/* How long inline messages wait for a next hop that takes nothing, before they move to buffers. */
#define CREDIT_PATIENCE MILLISECOND

/* After a failure too, the caller ends with backlogs_fini(). */
bool backlogs_init(struct router_queue *rq);
void backlogs_fini(struct router_queue *rq);

/* Keep a receive buffer, which came on that NI, until its messages can go to dest. */
void backlog_hold(struct router_queue *rq, struct lnet_dest *dest, uint32_t ni,
                  const struct o2_rx *rx);

/* Move whatever can move, and end the waits that are too long. Returns 0 if nothing moved. */
unsigned int backlogs_serve(struct router_queue *rq);

/* Drop what waits from the NIs whose bits are set. */
void backlogs_drop_from(struct router_queue *rq, uint64_t nis);

#endif /* O2_ROUTER_BACKLOG_H */
