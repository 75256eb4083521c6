/* SPDX-License-Identifier: BSD-3-Clause */
/* One file being applied to a configuration: the steps that the readers of all formats share. */
#ifndef O2_CONFIG_READING_H
#define O2_CONFIG_READING_H

#include <stdbool.h>
#include <stdio.h>

#include "document.h"
#include "site.h"
#include "source.h"

struct reading {
	struct o2_conf *conf; /* a draft, which is thrown away if the file has a fault */
	struct source source;
	bool has_content;

	/* The YAML document being read. Both are NULL in other formats. */
	struct document *document;
	const yaml_node_t *root;

	bool lists_nis; /* this document lists NIs */
	/* An earlier document of the file listed these. As in lnetctl, later ones add to them. */
	bool has_nis, has_routes;

	/* The routes so far, as a stream over routes_text. NULL until the file has a route list. */
	FILE *routes;
	char *routes_text;
	size_t routes_size;
	size_t route_count;
	size_t routes_line;
};

/* Whether the YAML document has this key at its top level. Such an option beats lnetctl's. */
bool reading_has_key(const struct reading *reading, const char *key);

/* Sets an option, and blames the line if that fails. */
int reading_set(struct reading *reading, size_t line, const char *option, const char *value);

/* Records a value that counts only within a scope, unless the document sets the option by name. */
int reading_defer(struct reading *reading, size_t line, const char *option, const char *value,
                  enum site_scope scope, uint32_t key);

/* Adds something to the notice of what o2pmd does not use. */
void reading_ignore(struct reading *reading, const char *prefix, const char *name);

/* Makes way for the file's NIs, if that is not done yet. Call it before any of their tunables. */
void reading_begin_nis(struct reading *reading);

/* Adds an NI, on the interface called device unless that is NULL. */
int reading_add_ni(struct reading *reading, struct site_ni ni, const char *device);

/* Adds routes in any form that routes_expand() takes. Empty text only says that a list exists. */
int reading_add_routes(struct reading *reading, size_t line, const char *text);

/* Adds the routes that lnetctl's four keys describe. A hop or priority of -1 means unset. */
int reading_add_route(struct reading *reading, size_t line, const char *net, const char *gateways,
                      const char *hop, const char *priority);

/* Ends a file or a document. Unless rc tells of a failure, its NIs and routes take effect. */
int reading_finish(struct reading *reading, int rc);

#endif /* O2_CONFIG_READING_H */
