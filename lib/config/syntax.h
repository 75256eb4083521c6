/* SPDX-License-Identifier: BSD-3-Clause */
/* The options whose text has a structure: CPU lists, NID lists and the interface. */
#ifndef O2_CONFIG_SYNTAX_H
#define O2_CONFIG_SYNTAX_H

#include <net/if.h>
#include <sched.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

/* "0,2-5". Empty text gives an empty set. */
int cpu_list_parse(const char *text, cpu_set_t *cpus, struct o2_error *error);

/* The NID for "ib0" or "ib0@o2ib1". Returns 0, -EINVAL, or -ENODEV without an IPv4 address. */
int interface_nid(const char *text, o2_nid_t *nid, struct o2_error *error);

/* These judge the text alone, not the host. */
int cpu_list_check(const char *text, struct o2_error *error);
int nid_list_check(const char *text, struct o2_error *error);
int interface_check(const char *text, struct o2_error *error);

#endif /* O2_CONFIG_SYNTAX_H */
