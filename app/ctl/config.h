/* SPDX-License-Identifier: BSD-3-Clause */
/* "config check" and "config options". */
#ifndef O2CTL_CONFIG_H
#define O2CTL_CONFIG_H

#include "options.h"

/* A command returns the exit status. */
int command_config_check(const struct options *options);
int command_config_options(const struct options *options);

#endif /* O2CTL_CONFIG_H */
