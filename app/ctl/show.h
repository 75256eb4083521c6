/* SPDX-License-Identifier: BSD-3-Clause */
/* "net show", "peer show", "service show" and "stats". They use lnetctl's keys where it has them.
 */
#ifndef O2CTL_SHOW_H
#define O2CTL_SHOW_H

#include "options.h"

/* A command returns the exit status. */
int command_net_show(const struct options *options);
int command_peer_show(const struct options *options);
int command_service_show(const struct options *options);
int command_stats(const struct options *options);

#endif /* O2CTL_SHOW_H */
