/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads a file of routes, such as /etc/lnet_routes.conf. Each line has one of two forms:
 *
 *   o2ib1: { gateway: 192.0.2.[8-9]@o2ib, hop: 2, priority: 1 }
 *   o2ib1 2 192.0.2.[8-9]@o2ib:1;
 *
 * The first looks like YAML, but is not: the brackets are unquoted, and a network may come twice.
 */
#include "route_file.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "text.h"
#include "wire/nid_text.h"

bool
route_file_recognises(const char *text)
{
	uint32_t net;

	nid_scan_char(&text, '[');
	return nid_scan_net(&text, &net) && *text != '\0' && strchr(":[,] \t", *text) != NULL;
}

static int
bad_line(struct reading *reading, size_t line)
{
	return source_fault(
		&reading->source, line, -EINVAL,
		"this is not a route such as \"o2ib1: { gateway: 192.0.2.9@o2ib, hop: 2, "
		"priority: 1 }\"");
}

/* body is the text between the braces. */
static int
read_keys(struct reading *reading, size_t line, const char *net, char *body)
{
	static const char *const keys[] = {"gateway", "hop", "priority"};
	const char *values[RTE_DIM(keys)] = {NULL};

	/* Lustre's own description of the file has no commas between the keys. */
	for (const char *key; (key = text_next_word(&body, ":" TEXT_LIST_SEPARATORS)) != NULL;) {
		size_t i = 0;

		while (i < RTE_DIM(keys) && strcmp(keys[i], key) != 0)
			i++;
		if (i == RTE_DIM(keys) || values[i] != NULL)
			return bad_line(reading, line);
		values[i] = text_next_word(&body, ":" TEXT_LIST_SEPARATORS);
		if (values[i] == NULL)
			return bad_line(reading, line);
	}
	if (values[0] == NULL)
		return bad_line(reading, line);
	return reading_add_route(reading, line, net, values[0], values[1] != NULL ? values[1] : "0",
	                         values[2] != NULL ? values[2] : "0");
}

static int
read_line(char *text, size_t line, void *arg)
{
	struct reading *reading = arg;
	char *net, *body;

	text = strsep(&text, "#");
	for (char *quote = text; (quote = strpbrk(quote, "\"'")) != NULL;)
		*quote = ' ';
	if (strchr(text, '{') == NULL)
		return reading_add_routes(reading, line, text);
	net = text_trim(strsep(&text, ":"));
	if (text == NULL || *(text = text_trim(text)) != '{')
		return bad_line(reading, line);
	text++;
	body = strsep(&text, "}");
	if (text == NULL || *text != '\0')
		return bad_line(reading, line);
	return read_keys(reading, line, net, body);
}

int
route_file_apply(struct reading *reading)
{
	return source_each_line(&reading->source, read_line, reading);
}
