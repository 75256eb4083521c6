/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes as text, and the rules that a route must meet wherever it comes from. */
#include "routes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "o2_hosts.h"
#include "text.h"
#include "wire/nid_text.h"

static bool
scan_route(const char **text, struct route_text *route)
{
	*route = (struct route_text){0};
	if (!nid_scan_net(text, &route->net) || !nid_scan_char(text, ':') ||
	    !nid_scan(text, &route->gateway))
		return false;
	if (nid_scan_char(text, ':') && !nid_scan_number(text, UINT8_MAX, &route->hops))
		return false;
	if (nid_scan_char(text, ':') && !nid_scan_number(text, UINT32_MAX, &route->priority))
		return false;
	return **text == '\0' || nid_scan_char(text, ',');
}

static int
not_a_route(const char *text, struct o2_error *error)
{
	return error_set(
		error, -EINVAL,
		"\"%.*s\" is not NET:GATEWAY[:HOPS[:PRIORITY]] with hops in 0..255, such as "
		"o2ib1:192.0.2.9@o2ib",
		(int)RTE_MIN(text_word_length(text, ","), (size_t)128), text);
}

static int
too_many_routes(struct o2_error *error)
{
	return error_set(error, -ERANGE, "more than %d routes", ROUTES_MAX);
}

int
routes_next(const char **text, struct route_text *route, struct o2_error *error)
{
	const char *start = *text;

	if (*start == '\0')
		return 0;
	return scan_route(text, route) ? 1 : not_a_route(start, error);
}

void
route_write(const struct route_text *route, FILE *out)
{
	char net[O2_NID_TEXT_SIZE], gateway[O2_NID_TEXT_SIZE];

	fprintf(out, "%s:%s:%u:%u", o2_net_format(route->net, net),
	        o2_nid_format(route->gateway, gateway), route->hops, route->priority);
}

/* The progress of routes_expand(). */
struct expansion {
	FILE *out;
	struct o2_error *error;
	uint64_t count;           /* routes written */
	struct o2_nid_list *nets; /* the current entry's networks, as one NID on each */
	uint32_t hops;            /* the current entry's */
	const char *unfinished;   /* the current entry's text, until it has a gateway */
};

/* Begins an entry for "o2ib1", "o2ib[1-3]" or "[o2ib1,tcp]". Returns false for any other word. */
static bool
begin_entry(struct expansion *expansion, const char *word)
{
	char *text = NULL, *copy = strdup(word + (*word == '[')), *rest = copy;
	size_t size;
	FILE *out = copy != NULL ? open_memstream(&text, &size) : NULL;
	struct o2_nid_list *nets;
	bool good = out != NULL && strchr(word, '@') == NULL;

	if (good && *word == '[' && word[strlen(word) - 1] == ']')
		copy[strlen(copy) - 1] = '\0';
	for (const char *name; good && (name = text_next_word(&rest, ", ")) != NULL;) {
		const char *next = name;
		uint32_t net;

		good = nid_scan_net(&next, &net);
		fprintf(out, "%s@%s,", good && nid_shape_of(net).fields > 1 ? "0.0.0.0" : "0",
		        name);
	}
	good = out != NULL && fclose(out) == 0 && good && size > 0 &&
	       o2_nid_list_parse(text, &nets, NULL) == 0;
	free(text);
	free(copy);
	if (good) {
		o2_nid_list_free(expansion->nets);
		expansion->nets = nets;
		expansion->hops = 0;
	}
	return good;
}

/* Writes a route to each of the entry's networks through each of the gateways. */
static int
add_gateways(struct expansion *expansion, const char *text, uint32_t priority)
{
	uint64_t nets = o2_nid_list_count(expansion->nets), count;
	struct o2_nid_list *gateways;
	int rc = o2_nid_list_resolve(text, &gateways, expansion->error);

	if (rc != 0)
		return rc;
	count = o2_nid_list_count(gateways);
	if (count > ROUTES_MAX || expansion->count + count * nets > ROUTES_MAX)
		rc = too_many_routes(expansion->error);
	for (uint64_t i = 0; rc == 0 && i < count * nets; i++) {
		const struct route_text route = {
			.gateway = o2_nid_list_at(gateways, i % count),
			.net = o2_nid_net(o2_nid_list_at(expansion->nets, i / count)),
			.hops = expansion->hops,
			.priority = priority,
		};

		fputs(expansion->count++ > 0 ? "," : "", expansion->out);
		route_write(&route, expansion->out);
	}
	o2_nid_list_free(gateways);
	expansion->unfinished = NULL;
	return rc;
}

/* Reads a whole field as a number. A missing field leaves *number alone. */
static bool
read_field(const char *field, uint32_t max, uint32_t *number)
{
	return field == NULL || (nid_scan_number(&field, max, number) && *field == '\0');
}

/* Expands NET:GATEWAY[:HOPS[:PRIORITY]]. original is the same text, which is not cut up. */
static int
expand_own_form(struct expansion *expansion, char *word, const char *original)
{
	const char *next = word, *gateway;
	struct route_text route;
	uint32_t priority = 0;
	int rc;

	/* A route with nothing to expand stays as the user wrote it. */
	if (scan_route(&next, &route)) {
		fprintf(expansion->out, "%s%s", expansion->count++ > 0 ? "," : "", word);
		return 0;
	}
	if (!begin_entry(expansion, strsep(&word, ":")))
		return not_a_route(original, expansion->error);
	gateway = strsep(&word, ":");
	if (*gateway == '\0' || !read_field(strsep(&word, ":"), UINT8_MAX, &expansion->hops) ||
	    !read_field(word, UINT32_MAX, &priority))
		return not_a_route(original, expansion->error);
	rc = add_gateways(expansion, gateway, priority);
	o2_nid_list_free(expansion->nets);
	expansion->nets = NULL;
	return rc;
}

static int
expand_word(struct expansion *expansion, char *word, const char *original)
{
	const char *mark = word + strcspn(word, ":@");
	uint32_t priority = 0;

	if (*mark == '@' && expansion->nets != NULL) {
		const char *gateway = strsep(&word, ":");

		if (!read_field(word, UINT32_MAX, &priority))
			return not_a_route(original, expansion->error);
		return add_gateways(expansion, gateway, priority);
	}
	if (expansion->unfinished != NULL)
		return strcmp(word, "-1") == 0 || read_field(word, UINT8_MAX, &expansion->hops)
		               ? 0
		               : not_a_route(original, expansion->error);
	if (*mark == ':')
		return expand_own_form(expansion, word, original);
	if (!begin_entry(expansion, word))
		return not_a_route(original, expansion->error);
	expansion->unfinished = original;
	return 0;
}

int
routes_expand(const char *text, FILE *out, struct o2_error *error)
{
	struct expansion expansion = {.out = out, .error = error};
	char *copy = strdup(text), *rest = copy, *word;
	int rc = copy != NULL ? 0 : error_set(error, -ENOMEM, "out of memory");

	while (rc == 0 && (word = text_next_word(&rest, ";" TEXT_LIST_SEPARATORS)) != NULL)
		rc = expand_word(&expansion, word, text + (word - copy));
	if (rc == 0 && (expansion.unfinished != NULL || expansion.count == 0))
		rc = not_a_route(expansion.count == 0 ? text : expansion.unfinished, error);
	o2_nid_list_free(expansion.nets);
	free(copy);
	return rc;
}

static int
compare_routes(const void *left, const void *right)
{
	const struct route_text *a = left, *b = right;

	if (a->gateway != b->gateway)
		return a->gateway < b->gateway ? -1 : 1;
	return (a->net > b->net) - (a->net < b->net);
}

int
routes_check(const char *text, struct o2_error *error)
{
	struct route_text *routes = malloc((ROUTES_MAX + 1) * sizeof(*routes));
	char gateway[O2_NID_TEXT_SIZE], net[O2_NID_TEXT_SIZE];
	size_t count = 0;
	int rc = 0;

	if (routes == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	while (count <= ROUTES_MAX && (rc = routes_next(&text, &routes[count], error)) > 0)
		count++;
	if (count > ROUTES_MAX)
		rc = too_many_routes(error);
	qsort(routes, count, sizeof(*routes), compare_routes);
	for (size_t i = 1; rc == 0 && i < count; i++)
		if (compare_routes(&routes[i - 1], &routes[i]) == 0)
			rc = error_set(error, -EINVAL, "the route to %s through %s is given twice",
			               o2_net_format(routes[i].net, net),
			               o2_nid_format(routes[i].gateway, gateway));
	free(routes);
	return rc;
}

int
route_check_from(o2_nid_t self, uint32_t net, o2_nid_t gateway, struct o2_error *error)
{
	char self_text[O2_NID_TEXT_SIZE], gateway_text[O2_NID_TEXT_SIZE];

	o2_nid_format(self, self_text);
	o2_nid_format(gateway, gateway_text);
	if (o2_nid_net(gateway) != o2_nid_net(self) || !nid_is_o2ib_node(gateway) ||
	    gateway == self)
		return error_set(error, -EINVAL,
		                 "gateway %s is not another host on the network of %s",
		                 gateway_text, self_text);
	if (net == o2_nid_net(self))
		return error_set(error, -EINVAL,
		                 "the route through %s leads to the network that %s is on already",
		                 gateway_text, self_text);
	if (net == 0 || net == o2_nid_net(O2_NID_LO) || net == o2_nid_net(O2_NID_ANY))
		return error_set(error, -EINVAL, "the route through %s leads to no remote network",
		                 gateway_text);
	return 0;
}
