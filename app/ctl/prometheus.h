/* SPDX-License-Identifier: BSD-3-Clause */
/* Prometheus's text format. */
#ifndef O2CTL_PROMETHEUS_H
#define O2CTL_PROMETHEUS_H

#include <jansson.h>

/*
 * Prints a list of ports, and frees it. Each has its "nid", "pid" and "status", its "counters" and
 * their "help", and the tables that tables_read() adds.
 */
void prometheus_print(json_t *ports);

#endif /* O2CTL_PROMETHEUS_H */
