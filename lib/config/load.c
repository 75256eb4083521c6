/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies a YAML file: o2pmd's options by name, beside any sections that lnetctl wrote. */
#include "load.h"

#include <errno.h>
#include <string.h>

#include "common/errors.h"
#include "common/log.h"
#include "options.h"
#include "spelling.h"

int
load_set(struct load *load, const yaml_node_t *node, const char *name, const char *value)
{
	struct o2_error cause;

	if (o2_conf_set(load->conf, name, value, &cause) == 0)
		return 0;
	return document_fault(load->document, node, cause.code, "%s", cause.text);
}

/* Each item is set alone first, so that a bad one is blamed on its own line. */
static int
write_items(struct load *load, const char *name, const yaml_node_t *list, FILE *joined)
{
	for (size_t i = 0; i < node_count(list, YAML_SEQUENCE_NODE); i++) {
		const yaml_node_t *item = node_item(load->document, list, i);
		int rc = node_expect(load->document, item, YAML_SCALAR_NODE, "a list's item");

		if (rc == 0)
			rc = load_set(load, item, name, node_text(item));
		if (rc != 0)
			return rc;
		if (*node_text(item) == '\0')
			return document_fault(load->document, item, -EINVAL, "%s: empty item",
			                      name);
		fprintf(joined, "%s%s", i > 0 ? "," : "", node_text(item));
	}
	return 0;
}

static int
set_list(struct load *load, const char *name, const yaml_node_t *list)
{
	char *text = NULL;
	size_t size;
	FILE *joined = open_memstream(&text, &size);
	int rc;

	if (joined == NULL)
		return document_fault(load->document, list, -ENOMEM, "out of memory");
	rc = write_items(load, name, list, joined);
	if (fclose(joined) != 0 && rc == 0)
		rc = document_fault(load->document, list, -ENOMEM, "out of memory");
	if (rc == 0)
		rc = load_set(load, list, name, text);
	free(text);
	return rc;
}

static int
unknown_key(struct load *load, const yaml_node_t *key)
{
	struct spelling spelling = {.word = node_text(key)};
	const struct o2_option *option;
	struct o2_error cause;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++)
		spelling_offer(&spelling, option->name);
	for (const char *const *section = lnetctl_used_sections; *section != NULL; section++)
		spelling_offer(&spelling, *section);
	spelling_error(&spelling, -EINVAL, "option", &cause);
	return document_fault(load->document, key, -EINVAL, "%s", cause.text);
}

static int
apply_pair(struct load *load, size_t index)
{
	const yaml_node_t *key = node_key(load->document, load->root, index);
	const yaml_node_t *value = node_value(load->document, load->root, index);
	const char *name = node_text(key);
	const struct option_row *row = option_find(name);
	int rc;

	if (row == NULL && !lnetctl_is_section(name))
		return unknown_key(load, key);
	rc = node_expect_once(load->document, load->root, index);
	if (rc != 0 || row == NULL)
		return rc;
	if (row->is_list && value->type == YAML_SEQUENCE_NODE)
		return set_list(load, name, value);
	rc = node_expect(load->document, value, YAML_SCALAR_NODE, name);
	return rc != 0 ? rc : load_set(load, key, name, node_text(value));
}

static int
apply_document(struct document *document, const yaml_node_t *root, void *arg)
{
	struct load *load = arg;
	int rc = node_expect(document, root, YAML_MAPPING_NODE, "the file");

	load->document = document;
	load->root = root;
	for (size_t i = 0; rc == 0 && i < node_count(root, YAML_MAPPING_NODE); i++)
		rc = apply_pair(load, i);
	return rc != 0 ? rc : lnetctl_apply(load);
}

int
o2_conf_load(struct o2_conf *conf, const char *path, struct o2_error *error)
{
	struct load load = {.conf = conf_copy(conf)};
	int rc;

	if (load.conf == NULL)
		return error_set(error, -ENOMEM, "%s: out of memory", path);
	rc = document_read(path, apply_document, &load, error);
	if (rc == 0) {
		struct o2_conf old = *conf;

		*conf = *load.conf;
		*load.conf = old;
		if (load.root == NULL) /* as a failed export leaves it */
			O2_LOG(config, WARNING, "%s: the file is empty", path);
		if (load.ignored[0] != '\0')
			O2_LOG(config, NOTICE, "%s: ignored what only the kernel uses:%s", path,
			       load.ignored + 1);
	}
	o2_conf_free(load.conf);
	return rc;
}
