/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a YAML file within bounds, and words its faults as "FILE:LINE: cause". */
#ifndef O2_CONFIG_DOCUMENT_H
#define O2_CONFIG_DOCUMENT_H

#include <yaml.h>

#include "source.h"

struct document {
	yaml_document_t yaml;
	const struct source *source;
};

typedef int document_fn(struct document *document, const yaml_node_t *root, void *arg);

/* Calls visit for each document of the file, until one fails. */
int document_read(const struct source *source, document_fn *visit, void *arg);

/* Describes a fault at a node, and returns code. */
int document_fault(struct document *document, const yaml_node_t *node, int code, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

static inline size_t
node_line(const yaml_node_t *node)
{
	return node->start_mark.line + 1;
}

/* A scalar's text without surrounding space; "" for a null. NULL if the node is no scalar. */
const char *node_text(const yaml_node_t *node);

/* Items of a sequence, or pairs of a mapping. 0 for NULL, or a node of another type. */
size_t node_count(const yaml_node_t *node, yaml_node_type_t type);

const yaml_node_t *node_item(struct document *document, const yaml_node_t *sequence, size_t index);
const yaml_node_t *node_key(struct document *document, const yaml_node_t *mapping, size_t index);
const yaml_node_t *node_value(struct document *document, const yaml_node_t *mapping, size_t index);

/* The value of a key, or NULL. */
const yaml_node_t *node_find(struct document *document, const yaml_node_t *mapping,
                             const char *key);

/* Fails unless the node has that type, or is absent or null. Keys must be scalars. */
int node_expect(struct document *document, const yaml_node_t *node, yaml_node_type_t type,
                const char *name);

/* Fails if an earlier pair of the mapping has the key at index. */
int node_expect_once(struct document *document, const yaml_node_t *mapping, size_t index);

#endif /* O2_CONFIG_DOCUMENT_H */
