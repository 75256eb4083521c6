/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the mappings in lnetctl's YAML, where each release of Lustre adds keys. */
#ifndef O2_CONFIG_LNETCTL_KEYS_H
#define O2_CONFIG_LNETCTL_KEYS_H

#include "reading.h"

/* A key that o2pmd reads. A table of them ends with a NULL name. */
struct lnetctl_key {
	const char *name;
	const char *option;   /* the option that takes its value, for keys_apply() */
	bool guarded;         /* an unknown key that resembles this one is refused as a slip */
	bool zero_is_default; /* lnetctl writes 0 where the module's parameter applies */
};

/*
 * Checks that a node is a mapping, or absent, and has none of the keys twice. Its other keys go
 * into the notice of what is ignored. name is how a fault refers to the node.
 */
int keys_survey(struct reading *reading, const yaml_node_t *mapping, const char *name,
                const struct lnetctl_key *keys);

/* Gives a key's text, or NULL if the key is absent. Fails if it holds a list or a mapping. */
int keys_text(struct reading *reading, const yaml_node_t *mapping, const char *key,
              const char **text);

/*
 * Passes the value of each key that has an option to that option. With SITE_DEFAULT the option is
 * set at once; otherwise the value counts within that scope and scope_key.
 */
int keys_apply(struct reading *reading, const yaml_node_t *mapping, const struct lnetctl_key *keys,
               enum site_scope scope, uint32_t scope_key);

typedef int keys_item_fn(struct reading *reading, const yaml_node_t *item, void *arg);

/* Calls visit for each item of the list under key, until a call fails. The key may be absent. */
int keys_each_item(struct reading *reading, const yaml_node_t *mapping, const char *key,
                   keys_item_fn *visit, void *arg);

/* The same for single values, which lnetctl numbers ("0: ib0") and people also list or give alone.
 */
int keys_each_value(struct reading *reading, const yaml_node_t *mapping, const char *key,
                    keys_item_fn *visit, void *arg);

#endif /* O2_CONFIG_LNETCTL_KEYS_H */
