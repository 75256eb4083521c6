/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the YAML sections that lnetctl writes and imports, from Lustre 2.7 on. */
#ifndef O2_CONFIG_LNETCTL_H
#define O2_CONFIG_LNETCTL_H

#include "reading.h"

/* The names of the sections. NULL ends the list. */
extern const char *const lnetctl_sections[];

/* Whether a top-level key and its value are one of lnetctl's sections, and not an option. */
bool lnetctl_is_section(struct document *document, const char *key, const yaml_node_t *value);

/* Applies the sections of reading->root. They yield to the options that it sets by name. */
int lnetctl_apply(struct reading *reading);

#endif /* O2_CONFIG_LNETCTL_H */
