/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding routes that lead back to this router. */
#ifndef O2_ROUTER_LOOPS_H
#define O2_ROUTER_LOOPS_H

#include "state.h"

/* For messages that came from one gateway and would go to another: whether they are circulating. */
bool loop_suspected(struct router_queue *rq, const struct o2_rx *rx, const struct lnet_path *path);

#endif /* O2_ROUTER_LOOPS_H */
