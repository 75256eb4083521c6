/* SPDX-License-Identifier: BSD-3-Clause */
/* "ping": LNet's ping, with the round-trip time and the limits that the handshake settled. */
#ifndef O2CTL_PING_H
#define O2CTL_PING_H

#include "options.h"

/* A command returns the exit status. */
int command_ping(const struct options *options);

#endif /* O2CTL_PING_H */
