/* SPDX-License-Identifier: BSD-3-Clause */
/* The small port that "ping" dials from. */
#ifndef O2CTL_PING_PORT_H
#define O2CTL_PING_PORT_H

#include "o2_port.h"
#include "options.h"

/* Starts EAL and opens a port that can reach target. Returns the exit status. */
int ping_port_open(const struct options *options, o2_nid_t target, struct o2_port **port);

#endif /* O2CTL_PING_PORT_H */
