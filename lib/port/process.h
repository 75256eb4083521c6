/* SPDX-License-Identifier: BSD-3-Clause */
/* Process numbers, by which client processes share one address (see o2_nid_process()). */
#ifndef O2_PORT_PROCESS_H
#define O2_PORT_PROCESS_H

#include "config/conf.h"

/*
 * If the option "process" is set, put the number into conf->nid and turn listening off. With fd,
 * also reserve the number on this host until *fd is closed.
 * Returns 0; -EADDRINUSE if the number is taken, or every number is; or the error of a system call.
 */
int process_take_number(struct o2_conf *conf, int *fd, struct o2_error *error);

#endif /* O2_PORT_PROCESS_H */
