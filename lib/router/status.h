/* SPDX-License-Identifier: BSD-3-Clause */
/* What the router tells its peers: whether it forwards, and which of its networks are alive. */
#ifndef O2_ROUTER_STATUS_H
#define O2_ROUTER_STATUS_H

#include "state.h"

/* Announce that the node routes, and begin to watch its networks. */
void status_start(struct o2_router *router);

#endif /* O2_ROUTER_STATUS_H */
