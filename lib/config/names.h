/* SPDX-License-Identifier: BSD-3-Clause */
/* Host names, alone or in Slurm's ranges such as cn[01-04], where an address could stand. */
#ifndef O2_CONFIG_NAMES_H
#define O2_CONFIG_NAMES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "o2_error.h"

/* Whether text, up to any "@", is a name: an address or a range of addresses has no letter. */
bool names_is_name(const char *text);

typedef int names_fn(const char *name, void *arg, struct o2_error *error);

/* Calls visit for each name that the pattern stands for, until a call fails. */
int names_each(const char *pattern, names_fn *visit, void *arg, struct o2_error *error);

/* Asks the system's resolver for a name's one IPv4 address, in host byte order. */
int names_address(const char *name, uint32_t *addr, struct o2_error *error);

/* Copies a list of NIDs to out, with an address in place of each name. */
int names_expand(const char *text, FILE *out, struct o2_error *error);

#endif /* O2_CONFIG_NAMES_H */
