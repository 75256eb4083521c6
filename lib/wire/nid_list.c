/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of NIDs in Lustre's range syntax. They are never expanded, so "*.*.*.*@o2ib" is small. */
#include "nid_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"

#define SEPARATORS ", \t\r\n"

/* "16-32/2" */
struct range {
	uint32_t first;
	uint32_t last;
	uint32_t stride;
};

/* One octet of an address: "7", "*" or "[1-8,16-32/2]". */
struct field {
	const struct range *ranges;
	size_t range_count;
	uint64_t values;
};

/* Everything up to a network's name. Its last field varies fastest. */
struct pattern {
	uint64_t first_index;
	uint32_t net;
	unsigned int field_count;
	struct field fields[4];
};

struct o2_nid_list {
	uint64_t count;
	size_t pattern_count;
	size_t range_count;
	struct range *ranges;
	struct pattern patterns[];
};

static uint64_t
range_values(const struct range *range)
{
	return (uint64_t)(range->last - range->first) / range->stride + 1;
}

static bool
scan_range(const char **text, uint32_t max, struct range *range)
{
	if (!nid_scan_number(text, max, &range->first))
		return false;
	range->last = range->first;
	range->stride = 1;
	if (!nid_scan_char(text, '-'))
		return true;
	if (!nid_scan_number(text, max, &range->last) || range->last < range->first)
		return false;
	if (!nid_scan_char(text, '/'))
		return true;
	return nid_scan_number(text, max, &range->stride) && range->stride > 0;
}

static bool
scan_field(struct o2_nid_list *list, const char **text, uint32_t max, struct field *field)
{
	bool bracketed = nid_scan_char(text, '[');

	field->ranges = &list->ranges[list->range_count];
	do {
		struct range range = {.first = 0, .last = max, .stride = 1};

		if (bracketed) {
			if (!scan_range(text, max, &range))
				return false;
		} else if (!nid_scan_char(text, '*')) {
			if (!nid_scan_number(text, max, &range.first))
				return false;
			range.last = range.first;
		}
		list->ranges[list->range_count++] = range;
		field->range_count++;
		field->values += range_values(&range);
	} while (bracketed && nid_scan_char(text, ','));
	return !bracketed || nid_scan_char(text, ']');
}

/* Returns NULL, or what is wrong. */
static const char *
scan_pattern(struct o2_nid_list *list, const char **text)
{
	const char *at = *text + strcspn(*text, "@ \t\r\n");
	const char *end = at;
	struct pattern *pattern = &list->patterns[list->pattern_count];
	struct nid_shape shape;
	uint64_t count = 1;
	bool whole; /* "*@o2ib" stands for every address */

	if (!nid_scan_char(&end, '@'))
		return "it lacks \"@\" and a network";
	if (!nid_scan_net(&end, &pattern->net) || strchr(SEPARATORS, *end) == NULL)
		return "the network is unknown";
	whole = strncmp(*text, "*@", 2) == 0;
	shape = whole ? (struct nid_shape){1, UINT32_MAX} : nid_shape_of(pattern->net);
	for (unsigned int i = 0; i < shape.fields; i++) {
		if (!scan_field(list, text, shape.field_max, &pattern->fields[i]) ||
		    !nid_scan_char(text, i + 1 < shape.fields ? '.' : '@'))
			return "each part of an IPv4 address is a number up to 255, \"*\", or "
			       "rising "
			       "ranges in brackets";
		if (__builtin_mul_overflow(count, pattern->fields[i].values, &count))
			return "it names too many";
	}
	pattern->field_count = shape.fields;
	pattern->first_index = list->count;
	if (__builtin_add_overflow(list->count, count, &list->count))
		return "it names too many";
	list->pattern_count++;
	*text = end;
	return NULL;
}

static size_t
count_chars(const char *text, const char *chars)
{
	size_t count = 0;

	for (; *text != '\0'; text++)
		count += strchr(chars, *text) != NULL;
	return count;
}

static struct o2_nid_list *
list_alloc(const char *text)
{
	/* A pattern ends at an "@" and a range at one of ".,@". One more holds a bad tail. */
	size_t patterns = count_chars(text, "@") + 1;
	size_t ranges = count_chars(text, ".,@") + 1;
	struct o2_nid_list *list = calloc(1, sizeof(*list) + patterns * sizeof(struct pattern) +
	                                             ranges * sizeof(struct range));

	if (list != NULL)
		list->ranges = (struct range *)&list->patterns[patterns];
	return list;
}

int
o2_nid_list_parse(const char *text, struct o2_nid_list **list, struct o2_error *error)
{
	struct o2_nid_list *parsed = list_alloc(text);

	if (parsed == NULL)
		return error_set(error, -ENOMEM, "no memory for a list of NIDs");
	for (text += strspn(text, SEPARATORS); *text != '\0'; text += strspn(text, SEPARATORS)) {
		const char *start = text;
		const char *fault = scan_pattern(parsed, &text);

		if (fault != NULL) {
			free(parsed);
			return error_set(error, -EINVAL,
			                 "\"%.*s\" is not a NID, or a range such as "
			                 "192.0.2.[1-8]@o2ib: %s",
			                 (int)RTE_MIN(strcspn(start, " \t\r\n"), (size_t)64), start,
			                 fault);
		}
	}
	*list = parsed;
	return 0;
}

void
o2_nid_list_free(struct o2_nid_list *list)
{
	free(list);
}

uint64_t
o2_nid_list_count(const struct o2_nid_list *list)
{
	return list->count;
}

static uint32_t
field_at(const struct field *field, uint64_t index)
{
	const struct range *range = field->ranges;

	for (; index >= range_values(range); range++)
		index -= range_values(range);
	return range->first + (uint32_t)index * range->stride;
}

static const struct pattern *
pattern_holding(const struct o2_nid_list *list, uint64_t index)
{
	size_t low = 0, high = list->pattern_count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (list->patterns[middle].first_index <= index)
			low = middle;
		else
			high = middle;
	}
	return &list->patterns[low];
}

o2_nid_t
o2_nid_list_at(const struct o2_nid_list *list, uint64_t index)
{
	const struct pattern *pattern;
	uint32_t addr = 0;

	if (index >= list->count)
		return O2_NID_ANY;
	pattern = pattern_holding(list, index);
	index -= pattern->first_index;
	for (unsigned int i = 0; i < pattern->field_count; i++) {
		const struct field *field = &pattern->fields[pattern->field_count - 1 - i];

		addr |= field_at(field, index % field->values) << 8 * i;
		index /= field->values;
	}
	return o2_nid_make(pattern->net, addr);
}

static bool
field_contains(const struct field *field, uint32_t value)
{
	for (size_t i = 0; i < field->range_count; i++) {
		const struct range *range = &field->ranges[i];

		if (value >= range->first && value <= range->last &&
		    (value - range->first) % range->stride == 0)
			return true;
	}
	return false;
}

static bool
pattern_contains(const struct pattern *pattern, uint32_t addr)
{
	for (unsigned int i = pattern->field_count - 1; i > 0; i--, addr >>= 8)
		if (!field_contains(&pattern->fields[i], addr & 0xff))
			return false;
	return field_contains(&pattern->fields[0], addr);
}

bool
o2_nid_list_contains(const struct o2_nid_list *list, o2_nid_t nid)
{
	for (size_t i = 0; i < list->pattern_count; i++)
		if (list->patterns[i].net == o2_nid_net(nid) &&
		    pattern_contains(&list->patterns[i], o2_nid_addr(nid)))
			return true;
	return false;
}
