/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints trees as JSON or YAML. */
#include "output.h"

#include <stdio.h>
#include <string.h>

#include <yaml.h>

static int
add_scalar(yaml_document_t *document, const char *text)
{
	/* The emitter quotes what is not valid bare, but not what would read back as null. */
	bool null = *text == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;

	return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
	                                null ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
	                                     : YAML_ANY_SCALAR_STYLE);
}

#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(9))

static int
add_tree(yaml_document_t *document, json_t *tree)
{
	char literal[32] = "";
	const char *key;
	json_t *child;
	size_t index;
	int node;

	if (json_is_string(tree))
		return add_scalar(document, json_string_value(tree));
	if (json_is_array(tree)) {
		node = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
		json_array_foreach(tree, index, child)
			yaml_document_append_sequence_item(document, node,
			                                   add_tree(document, child));
		return node;
	}
	if (json_is_object(tree)) {
		node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
		json_object_foreach(tree, key, child)
			yaml_document_append_mapping_pair(document, node, add_scalar(document, key),
			                                  add_tree(document, child));
		return node;
	}
	json_dumpb(tree, literal, sizeof(literal) - 1, DUMP_FLAGS);
	return add_scalar(document, literal);
}

void
print_tree(const struct options *options, json_t *tree)
{
	yaml_document_t document;
	yaml_emitter_t emitter;

	if (options->json) {
		json_dumpf(tree, stdout, DUMP_FLAGS);
		putchar('\n');
	} else if (yaml_emitter_initialize(&emitter)) {
		yaml_emitter_set_output_file(&emitter, stdout);
		yaml_emitter_set_width(&emitter, -1);
		yaml_emitter_set_unicode(&emitter, true);
		yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
		add_tree(&document, tree);
		yaml_emitter_dump(&emitter, &document); /* which frees it */
		yaml_emitter_delete(&emitter);
	}
	json_decref(tree);
}
