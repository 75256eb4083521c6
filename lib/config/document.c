/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a YAML file within bounds, and words its faults as "FILE:LINE: cause". */
#include "document.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"

/* libyaml's time grows with the square of each of these. */
#define MAX_DEPTH 32
#define MAX_NAMES 256
/* Each key or value costs libyaml some 130 bytes. A peer with all its counters has about 80. */
#define MAX_VALUES 5000000

static size_t
line_at_offset(const struct source *source, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset && i < source->size; i++)
		line += source->text[i] == '\n';
	return line;
}

static bool
indented_by_tab(const struct source *source, size_t line)
{
	size_t at = 0;

	for (; line > 1 && at < source->size; at++)
		line -= source->text[at] == '\n';
	while (at < source->size && source->text[at] == ' ')
		at++;
	return at < source->size && source->text[at] == '\t';
}

static int
parser_fault(const struct source *source, const yaml_parser_t *parser)
{
	size_t line = parser->problem_mark.line + 1;

	if (parser->error == YAML_MEMORY_ERROR)
		return error_set(source->error, -ENOMEM, "%s: out of memory", source->path);
	if (parser->error == YAML_READER_ERROR)
		return error_set(source->error, -EINVAL, "%s:%zu: not UTF-8 text: %s", source->path,
		                 line_at_offset(source, parser->problem_offset), parser->problem);
	if (indented_by_tab(source, line))
		return error_set(source->error, -EINVAL,
		                 "%s:%zu: YAML indents with spaces, not tabs", source->path, line);
	if (parser->context == NULL)
		return error_set(source->error, -EINVAL, "%s:%zu: bad YAML: %s", source->path, line,
		                 parser->problem);
	return error_set(source->error, -EINVAL, "%s:%zu: bad YAML: %s, %s that starts on line %zu",
	                 source->path, line, parser->problem, parser->context,
	                 parser->context_mark.line + 1);
}

struct tally {
	unsigned int depth;
	unsigned int names;
	unsigned int values;
};

/* Returns NULL, or what is wrong. */
static const char *
tally_token(struct tally *tally, const yaml_token_t *token)
{
	if (token->type != YAML_KEY_TOKEN && token->type != YAML_VALUE_TOKEN &&
	    ++tally->values > MAX_VALUES)
		return "too large; the limit is " RTE_STR(MAX_VALUES) " keys, values and items";
	switch (token->type) {
	case YAML_BLOCK_SEQUENCE_START_TOKEN:
	case YAML_BLOCK_MAPPING_START_TOKEN:
	case YAML_FLOW_SEQUENCE_START_TOKEN:
	case YAML_FLOW_MAPPING_START_TOKEN:
		return ++tally->depth > MAX_DEPTH ? "nested too deeply" : NULL;
	case YAML_BLOCK_END_TOKEN:
	case YAML_FLOW_SEQUENCE_END_TOKEN:
	case YAML_FLOW_MAPPING_END_TOKEN:
		tally->depth -= tally->depth > 0;
		return NULL;
	case YAML_ANCHOR_TOKEN:
	case YAML_ALIAS_TOKEN:
	case YAML_TAG_DIRECTIVE_TOKEN:
		return ++tally->names > MAX_NAMES ? "too many anchors, aliases or directives"
		                                  : NULL;
	case YAML_SCALAR_TOKEN:
		return memchr(token->data.scalar.value, '\0', token->data.scalar.length) != NULL
		               ? "text holds a NUL character"
		               : NULL;
	default:
		return NULL;
	}
}

/* Checks the limits in a pass over the tokens, before libyaml spends time and memory on a tree. */
static int
check_bounds(const struct source *source, yaml_parser_t *parser)
{
	struct tally tally = {0};

	for (bool ended = false; !ended;) {
		yaml_token_t token;
		const char *fault;
		size_t line;

		if (!yaml_parser_scan(parser, &token))
			return parser_fault(source, parser);
		fault = tally_token(&tally, &token);
		line = token.start_mark.line + 1;
		ended = token.type == YAML_STREAM_END_TOKEN;
		yaml_token_delete(&token);
		if (fault != NULL)
			return error_set(source->error, -EINVAL, "%s:%zu: %s", source->path, line,
			                 fault);
	}
	return 0;
}

static void
tidy_scalar(yaml_node_t *node)
{
	char *text = (char *)node->data.scalar.value;
	size_t start = strspn(text, " \t\r\n"), end = node->data.scalar.length;

	while (end > start && isspace((unsigned char)text[end - 1]))
		end--;
	memmove(text, text + start, end - start);
	text[end - start] = '\0';
	if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	    (strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0))
		text[0] = '\0';
}

static int
visit_documents(const struct source *source, yaml_parser_t *parser, document_fn *visit, void *arg)
{
	struct document document = {.source = source};
	int rc = 0;

	for (bool ended = false; rc == 0 && !ended;) {
		yaml_node_t *root;

		if (!yaml_parser_load(parser, &document.yaml))
			return parser_fault(source, parser);
		root = yaml_document_get_root_node(&document.yaml);
		ended = root == NULL;
		for (yaml_node_t *node = root; !ended && node < document.yaml.nodes.top; node++)
			if (node->type == YAML_SCALAR_NODE)
				tidy_scalar(node);
		if (!ended)
			rc = visit(&document, root, arg);
		yaml_document_delete(&document.yaml);
	}
	return rc;
}

/* Parses the source once. If visit is NULL, this is the pass that only checks the limits. */
static int
parse(const struct source *source, document_fn *visit, void *arg)
{
	yaml_parser_t parser;
	int rc;

	if (!yaml_parser_initialize(&parser))
		return error_set(source->error, -ENOMEM, "%s: out of memory", source->path);
	yaml_parser_set_input_string(&parser, (const unsigned char *)source->text, source->size);
	rc = visit == NULL ? check_bounds(source, &parser)
	                   : visit_documents(source, &parser, visit, arg);
	yaml_parser_delete(&parser);
	return rc;
}

int
document_read(const struct source *source, document_fn *visit, void *arg)
{
	int rc = parse(source, NULL, NULL);

	return rc != 0 ? rc : parse(source, visit, arg);
}

int
document_fault(struct document *document, const yaml_node_t *node, int code, const char *format,
               ...)
{
	char cause[O2_ERROR_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return source_fault(document->source, node_line(node), code, "%s", cause);
}

const char *
node_text(const yaml_node_t *node)
{
	if (node == NULL || node->type != YAML_SCALAR_NODE)
		return NULL;
	return (const char *)node->data.scalar.value;
}

size_t
node_count(const yaml_node_t *node, yaml_node_type_t type)
{
	if (node == NULL || node->type != type)
		return 0;
	if (type == YAML_MAPPING_NODE)
		return node->data.mapping.pairs.top - node->data.mapping.pairs.start;
	return node->data.sequence.items.top - node->data.sequence.items.start;
}

const yaml_node_t *
node_item(struct document *document, const yaml_node_t *sequence, size_t index)
{
	return yaml_document_get_node(&document->yaml, sequence->data.sequence.items.start[index]);
}

const yaml_node_t *
node_key(struct document *document, const yaml_node_t *mapping, size_t index)
{
	return yaml_document_get_node(&document->yaml,
	                              mapping->data.mapping.pairs.start[index].key);
}

const yaml_node_t *
node_value(struct document *document, const yaml_node_t *mapping, size_t index)
{
	return yaml_document_get_node(&document->yaml,
	                              mapping->data.mapping.pairs.start[index].value);
}

/* The first pair with that key, or the count. */
static size_t
index_of(struct document *document, const yaml_node_t *mapping, const char *key)
{
	size_t i = 0;

	for (; i < node_count(mapping, YAML_MAPPING_NODE); i++) {
		const char *text = node_text(node_key(document, mapping, i));

		if (text != NULL && strcmp(text, key) == 0)
			break;
	}
	return i;
}

const yaml_node_t *
node_find(struct document *document, const yaml_node_t *mapping, const char *key)
{
	size_t i = index_of(document, mapping, key);

	return i < node_count(mapping, YAML_MAPPING_NODE) ? node_value(document, mapping, i) : NULL;
}

int
node_expect(struct document *document, const yaml_node_t *node, yaml_node_type_t type,
            const char *name)
{
	static const char *const forms[] = {
		[YAML_SCALAR_NODE] = "a single value",
		[YAML_SEQUENCE_NODE] = "a list, with \"- \" before each item",
		[YAML_MAPPING_NODE] = "lines of the form \"name: value\"",
	};
	const char *text = node_text(node);

	if (node == NULL || (text != NULL && *text == '\0'))
		return 0;
	if (node->type != type)
		return document_fault(document, node, -EINVAL, "%s must hold %s", name,
		                      forms[type]);
	for (size_t i = 0; i < node_count(node, YAML_MAPPING_NODE); i++)
		if (node_text(node_key(document, node, i)) == NULL)
			return document_fault(document, node_key(document, node, i), -EINVAL,
			                      "a key in %s is not a name", name);
	return 0;
}

int
node_expect_once(struct document *document, const yaml_node_t *mapping, size_t index)
{
	const yaml_node_t *key = node_key(document, mapping, index);
	size_t first = index_of(document, mapping, node_text(key));

	if (first == index)
		return 0;
	return document_fault(document, key, -EINVAL, "%s is already set, on line %zu",
	                      node_text(key),
	                      node_key(document, mapping, first)->start_mark.line + 1);
}
