/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of NIDs in Lustre's range syntax. They are never expanded, so "*.*.*.*@o2ib" is small. */
#include "nid_text.h"

#include <ctype.h>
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
	struct range *ranges;
	size_t range_count;
	uint64_t values;
};

/* One item of a list. The address's last field varies fastest, and the network's number slowest. */
struct pattern {
	uint64_t first_index;
	uint32_t net_type; /* a network word whose number is 0 */
	struct field net_numbers;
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

/* Reads "o2ib1", "o2ib[1-3]" or "o2ib*". */
static bool
scan_nets(struct o2_nid_list *list, const char **text, struct pattern *pattern)
{
	const char *zero = "0", *number;
	uint32_t net;

	if (!nid_scan_net(text, &net))
		return false;
	pattern->net_type = net & ~(uint32_t)UINT16_MAX;
	for (number = *text; isdigit((unsigned char)number[-1]);)
		number--;
	if (number == *text && **text != '[' && **text != '*')
		return scan_field(list, &zero, UINT16_MAX, &pattern->net_numbers);
	*text = number;
	return scan_field(list, text, UINT16_MAX, &pattern->net_numbers);
}

/* Reads the "24" or "255.255.255.0" after a slash. */
static bool
scan_mask(const char **text, uint32_t *mask)
{
	uint32_t octet;

	if (!nid_scan_number(text, UINT8_MAX, mask))
		return false;
	if (**text != '.') {
		if (*mask > 32)
			return false;
		*mask = (uint32_t)(UINT64_MAX << (32 - *mask));
		return true;
	}
	for (unsigned int i = 1; i < 4; i++) {
		if (!nid_scan_char(text, '.') || !nid_scan_number(text, UINT8_MAX, &octet))
			return false;
		*mask = *mask << 8 | octet;
	}
	/* The ones must all come before the zeros. */
	return (~*mask & (~*mask + 1)) == 0;
}

/* Widens a single IPv4 address to the subnet that the mask in *text gives. */
static bool
widen_to_subnet(const char **text, struct pattern *pattern)
{
	uint32_t mask;

	if (pattern->field_count != 4 || !scan_mask(text, &mask))
		return false;
	for (unsigned int i = 0; i < 4; i++) {
		struct field *field = &pattern->fields[i];
		uint32_t kept = mask >> (24 - 8 * i) & UINT8_MAX;

		if (field->values != 1)
			return false;
		field->ranges->first &= kept;
		field->ranges->last = field->ranges->first | (UINT8_MAX & ~kept);
		field->ranges->stride = 1;
		field->values = range_values(field->ranges);
	}
	return true;
}

/* Returns NULL, or what is wrong. */
static const char *
scan_address(struct o2_nid_list *list, const char **text, struct pattern *pattern)
{
	bool whole = strncmp(*text, "*@", 2) == 0; /* "*@o2ib" stands for every address */
	struct nid_shape shape =
		whole ? (struct nid_shape){1, UINT32_MAX} : nid_shape_of(pattern->net_type);
	bool good = true;

	pattern->field_count = shape.fields;
	for (unsigned int i = 0; good && i < shape.fields; i++)
		good = (i == 0 || nid_scan_char(text, '.')) &&
		       scan_field(list, text, shape.field_max, &pattern->fields[i]);
	if (good && nid_scan_char(text, '/') && !widen_to_subnet(text, pattern))
		return "a mask follows one IPv4 address, as in /24 or /255.255.255.0";
	if (!good || !nid_scan_char(text, '@'))
		return "each part of an IPv4 address is a number up to 255, \"*\", or rising "
		       "ranges "
		       "in brackets";
	return NULL;
}

/* Returns NULL, or what is wrong. */
static const char *
scan_pattern(struct o2_nid_list *list, const char **text)
{
	const char *end = *text + strcspn(*text, "@ \t\r\n"), *fault;
	struct pattern *pattern = &list->patterns[list->pattern_count];
	uint64_t count;

	if (!nid_scan_char(&end, '@'))
		return "it lacks \"@\" and a network";
	if (!scan_nets(list, &end, pattern) || strchr(SEPARATORS, *end) == NULL)
		return "the network is unknown";
	fault = scan_address(list, text, pattern);
	if (fault != NULL)
		return fault;
	count = pattern->net_numbers.values;
	for (unsigned int i = 0; i < pattern->field_count; i++)
		if (__builtin_mul_overflow(count, pattern->fields[i].values, &count))
			return "it names too many";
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
	/*
	 * A pattern has one "@". Each of its ranges ends at one of ".,@", except the last of its
	 * network. One more of each holds a bad tail.
	 */
	size_t patterns = count_chars(text, "@") + 1;
	size_t ranges = count_chars(text, ".,@") + patterns;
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
	return o2_nid_make(pattern->net_type | field_at(&pattern->net_numbers, index), addr);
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
pattern_contains(const struct pattern *pattern, o2_nid_t nid)
{
	uint32_t net = o2_nid_net(nid), addr = o2_nid_addr(nid);

	if (net >> 16 != pattern->net_type >> 16 ||
	    !field_contains(&pattern->net_numbers, net & UINT16_MAX))
		return false;
	for (unsigned int i = pattern->field_count - 1; i > 0; i--, addr >>= 8)
		if (!field_contains(&pattern->fields[i], addr & 0xff))
			return false;
	return field_contains(&pattern->fields[0], addr);
}

bool
o2_nid_list_contains(const struct o2_nid_list *list, o2_nid_t nid)
{
	for (size_t i = 0; i < list->pattern_count; i++)
		if (pattern_contains(&list->patterns[i], nid))
			return true;
	return false;
}
