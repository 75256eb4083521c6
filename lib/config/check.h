/* SPDX-License-Identifier: BSD-3-Clause */
/* The check of a configuration that must wait until a port has chosen its driver. */
#ifndef O2_CONFIG_CHECK_H
#define O2_CONFIG_CHECK_H

#include "o2_conf.h"

/*
 * Refuses "auto" where it has fallen back to shm for an NI that was chosen by its interface. A user
 * who names an interface means to reach other hosts. Returns 0 or -EINVAL.
 */
int conf_check_driver(const struct o2_conf *conf, const char *driver, struct o2_error *error);

#endif /* O2_CONFIG_CHECK_H */
