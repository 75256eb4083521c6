/* SPDX-License-Identifier: BSD-3-Clause */
/* The options whose text has a structure: CPU lists, NID lists and the interface. */
#ifndef O2_CONFIG_SYNTAX_H
#define O2_CONFIG_SYNTAX_H

#include <net/if.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>

#include "o2_error.h"
#include "o2_nid.h"

/* "0,2-5". Empty text gives an empty set. */
int cpu_list_parse(const char *text, cpu_set_t *cpus, struct o2_error *error);

/* Copies length characters of text to name. Returns false if no interface could be called that. */
bool interface_name_set(char name[IF_NAMESIZE], const char *text, size_t length);

/*
 * Reads one item of a list such as "ib0,ib1@o2ib1" and advances *text. *net is 0 for an item
 * without a network. Returns 1, 0 at the end, or -EINVAL.
 */
int interfaces_next(const char **text, char name[IF_NAMESIZE], uint32_t *net,
                    struct o2_error *error);

/* The NID on net that has the interface's first IPv4 address. Returns 0 or -ENODEV. */
int interface_nid(const char *name, uint32_t net, o2_nid_t *nid, struct o2_error *error);

/* Writes out the NIDs of the option "nid", one by one. */
int own_nids_expand(const char *text, FILE *out, struct o2_error *error);

/* These judge the text alone, not the host. */
int cpu_list_check(const char *text, struct o2_error *error);
int nid_list_check(const char *text, struct o2_error *error);
int interfaces_check(const char *text, struct o2_error *error);

#endif /* O2_CONFIG_SYNTAX_H */
