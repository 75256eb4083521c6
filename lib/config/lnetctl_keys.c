/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the mappings in lnetctl's YAML, where each release of Lustre adds keys. */
#include "lnetctl_keys.h"

#include <errno.h>
#include <string.h>

#include "spelling.h"

int
keys_survey(struct reading *reading, const yaml_node_t *mapping, const char *name,
            const struct lnetctl_key *keys)
{
	int rc = node_expect(reading->document, mapping, YAML_MAPPING_NODE, name);

	for (size_t i = 0; rc == 0 && i < node_count(mapping, YAML_MAPPING_NODE); i++) {
		const yaml_node_t *found = node_key(reading->document, mapping, i);
		struct spelling spelling = {.word = node_text(found)};
		const struct lnetctl_key *key = keys;
		struct o2_error cause;

		while (key->name != NULL && strcmp(key->name, spelling.word) != 0)
			key++;
		if (key->name != NULL) {
			rc = node_expect_once(reading->document, mapping, i);
			continue;
		}
		for (key = keys; key->name != NULL; key++)
			if (key->guarded)
				spelling_offer(&spelling, key->name);
		/* "o2ctl net show" writes a pid beside the nid. */
		if (spelling.closest != NULL && strcmp(spelling.word, "pid") != 0) {
			spelling_error(&spelling, -EINVAL, "key", &cause);
			return document_fault(reading->document, found, -EINVAL, "%s", cause.text);
		}
		reading_ignore(reading, "", spelling.word);
	}
	return rc;
}

int
keys_text(struct reading *reading, const yaml_node_t *mapping, const char *key, const char **text)
{
	const yaml_node_t *value = node_find(reading->document, mapping, key);

	*text = node_text(value);
	return node_expect(reading->document, value, YAML_SCALAR_NODE, key);
}

int
keys_apply(struct reading *reading, const yaml_node_t *mapping, const struct lnetctl_key *keys,
           enum site_scope scope, uint32_t scope_key)
{
	int rc = 0;

	for (const struct lnetctl_key *key = keys; rc == 0 && key->name != NULL; key++) {
		const char *text = NULL;
		size_t line;

		if (key->option != NULL)
			rc = keys_text(reading, mapping, key->name, &text);
		if (text == NULL || reading_has_key(reading, key->option) ||
		    (key->zero_is_default && strcmp(text, "0") == 0))
			continue;
		if (scope == SITE_RAILS)
			site_note(reading->conf->site->needs_rails, "", key->name);
		line = node_line(node_find(reading->document, mapping, key->name));
		rc = scope == SITE_DEFAULT
		             ? reading_set(reading, line, key->option, text)
		             : reading_defer(reading, line, key->option, text, scope, scope_key);
	}
	return rc;
}

int
keys_each_item(struct reading *reading, const yaml_node_t *mapping, const char *key,
               keys_item_fn *visit, void *arg)
{
	const yaml_node_t *list = node_find(reading->document, mapping, key);
	int rc = node_expect(reading->document, list, YAML_SEQUENCE_NODE, key);

	for (size_t i = 0; rc == 0 && i < node_count(list, YAML_SEQUENCE_NODE); i++)
		rc = visit(reading, node_item(reading->document, list, i), arg);
	return rc;
}

int
keys_each_value(struct reading *reading, const yaml_node_t *mapping, const char *key,
                keys_item_fn *visit, void *arg)
{
	const yaml_node_t *values = node_find(reading->document, mapping, key);
	size_t pairs = node_count(values, YAML_MAPPING_NODE);
	int rc = 0;

	if (node_text(values) != NULL)
		return *node_text(values) != '\0' ? visit(reading, values, arg) : 0;
	for (size_t i = 0; rc == 0 && i < pairs + node_count(values, YAML_SEQUENCE_NODE); i++) {
		const yaml_node_t *value = pairs > 0 ? node_value(reading->document, values, i)
		                                     : node_item(reading->document, values, i);

		if (node_text(value) == NULL)
			return document_fault(reading->document, value, -EINVAL,
			                      "each of %s must be a single value", key);
		rc = visit(reading, value, arg);
	}
	return rc;
}
