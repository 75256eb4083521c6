/* SPDX-License-Identifier: BSD-3-Clause */
/* What the readers of o2pmd's own keys and of lnetctl's sections share. */
#ifndef O2_CONFIG_LOAD_H
#define O2_CONFIG_LOAD_H

#include <stdbool.h>

#include "conf.h"
#include "document.h"

#define IGNORED_SIZE 1024

struct load {
	struct o2_conf *conf;
	struct document *document;
	const yaml_node_t *root;
	char ignored[IGNORED_SIZE]; /* ", a, b" */
};

/* Sets an option, and blames node if that fails. */
int load_set(struct load *load, const yaml_node_t *node, const char *name, const char *value);

/* Whether lnetctl writes a top-level key of this name. */
bool lnetctl_is_section(const char *key);

/* The sections that are read, not ignored; NULL ends the list. */
extern const char *const lnetctl_used_sections[];

/* Applies the sections of load->root. They yield to the options that it sets by name. */
int lnetctl_apply(struct load *load);

#endif /* O2_CONFIG_LOAD_H */
