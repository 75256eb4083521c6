/* SPDX-License-Identifier: BSD-3-Clause */
/* "routing show". */
#ifndef O2CTL_ROUTING_H
#define O2CTL_ROUTING_H

#include "options.h"

/* Returns the exit status. */
int command_routing_show(const struct options *options);

#endif /* O2CTL_ROUTING_H */
