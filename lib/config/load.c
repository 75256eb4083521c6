/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies a file: tells its format, and reads o2pmd's own options from YAML. */
#include "o2_conf.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/errors.h"
#include "common/log.h"
#include "lnetctl.h"
#include "modprobe.h"
#include "reading.h"
#include "route_file.h"
#include "spelling.h"
#include "text.h"

/* Each item is tried alone first, so that a bad one is blamed on its own line. */
static int
write_items(struct reading *reading, const struct option_row *row, const yaml_node_t *list,
            FILE *joined)
{
	for (size_t i = 0; i < node_count(list, YAML_SEQUENCE_NODE); i++) {
		const yaml_node_t *item = node_item(reading->document, list, i);
		int rc = node_expect(reading->document, item, YAML_SCALAR_NODE, "a list's item");
		struct o2_error cause;

		if (rc != 0)
			return rc;
		if (*node_text(item) == '\0')
			return document_fault(reading->document, item, -EINVAL, "%s: empty item",
			                      row->about.name);
		if (option_parse(reading->conf, row, node_text(item), &cause) != 0)
			return document_fault(reading->document, item, cause.code, "%s",
			                      cause.text);
		fprintf(joined, "%s%s", i > 0 ? "," : "", node_text(item));
	}
	return 0;
}

static int
set_list(struct reading *reading, const struct option_row *row, const yaml_node_t *list)
{
	char *text = NULL;
	size_t size;
	FILE *joined = open_memstream(&text, &size);
	int rc;

	if (joined == NULL)
		return document_fault(reading->document, list, -ENOMEM, "out of memory");
	rc = write_items(reading, row, list, joined);
	if (fclose(joined) != 0 && rc == 0)
		rc = document_fault(reading->document, list, -ENOMEM, "out of memory");
	if (rc == 0)
		rc = reading_set(reading, node_line(list), row->about.name, text);
	free(text);
	return rc;
}

static int
unknown_key(struct reading *reading, const yaml_node_t *key)
{
	struct spelling spelling = {.word = node_text(key)};
	const struct o2_option *option;
	struct o2_error cause;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++)
		spelling_offer(&spelling, option->name);
	for (const char *const *section = lnetctl_sections; *section != NULL; section++)
		spelling_offer(&spelling, *section);
	spelling_error(&spelling, -EINVAL, "option", &cause);
	return document_fault(reading->document, key, -EINVAL, "%s", cause.text);
}

static int
apply_pair(struct reading *reading, size_t index)
{
	const yaml_node_t *key = node_key(reading->document, reading->root, index);
	const yaml_node_t *value = node_value(reading->document, reading->root, index);
	const char *name = node_text(key);
	bool is_section = lnetctl_is_section(reading->document, name, value);
	const struct option_row *row = option_find(name);
	int rc;

	if (row == NULL && !is_section)
		return unknown_key(reading, key);
	rc = node_expect_once(reading->document, reading->root, index);
	if (rc != 0 || is_section)
		return rc;
	if (row->is_list && value->type == YAML_SEQUENCE_NODE)
		return set_list(reading, row, value);
	rc = node_expect(reading->document, value, YAML_SCALAR_NODE, name);
	return rc != 0 ? rc : reading_set(reading, node_line(key), name, node_text(value));
}

static int
apply_document(struct document *document, const yaml_node_t *root, void *arg)
{
	struct reading *reading = arg;
	int rc = node_expect(document, root, YAML_MAPPING_NODE, "the file");

	reading->document = document;
	reading->root = root;
	reading->has_content |= node_count(root, YAML_MAPPING_NODE) > 0;
	for (size_t i = 0; rc == 0 && i < node_count(root, YAML_MAPPING_NODE); i++)
		rc = apply_pair(reading, i);
	return reading_finish(reading, rc != 0 ? rc : lnetctl_apply(reading));
}

/* The text after any blank lines and comments. Its first word tells the formats apart. */
static const char *
first_statement(const char *text)
{
	for (text += strspn(text, TEXT_SPACES); *text == '#'; text += strspn(text, TEXT_SPACES))
		text += strcspn(text, "\r\n");
	return text;
}

static int
apply_source(struct reading *reading)
{
	const char *first = first_statement(reading->source.text);

	if (first == reading->source.text + reading->source.size)
		return 0;
	if (!modprobe_recognises(first) && !route_file_recognises(first))
		return document_read(&reading->source, apply_document, reading);
	reading->has_content = true;
	return reading_finish(reading, modprobe_recognises(first) ? modprobe_apply(reading)
	                                                          : route_file_apply(reading));
}

int
o2_conf_load(struct o2_conf *conf, const char *path, struct o2_error *error)
{
	static _Atomic uint64_t loads;
	struct o2_error cause;
	struct reading reading = {
		.conf = o2_conf_copy(conf),
		.source = {.path = path, .error = &cause},
	};
	int rc;

	if (reading.conf == NULL)
		return error_set(error, -ENOMEM, "%s: out of memory", path);
	rc = source_read(&reading.source);
	if (rc == 0)
		rc = apply_source(&reading);
	if (rc == 0) {
		conf_swap(conf, reading.conf);
		conf->site->load_number = ++loads;
		site_note(conf->site->paths, "", path);
		/* An export that failed leaves such a file behind. */
		if (!reading.has_content)
			O2_LOG(config, WARNING, "%s: the file is empty, so it sets nothing", path);
	}
	free(reading.source.text);
	o2_conf_free(reading.conf);
	return rc == 0 ? 0 : error_set(error, rc, "%s", cause.text);
}
