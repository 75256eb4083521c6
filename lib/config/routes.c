/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes as text, and the rules that a route must meet wherever it comes from. */
#include "routes.h"

#include <errno.h>
#include <string.h>

#include "common/errors.h"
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

int
routes_next(const char **text, struct route_text *route, struct o2_error *error)
{
	const char *start = *text;

	if (*start == '\0')
		return 0;
	if (!scan_route(text, route))
		return error_set(
			error, -EINVAL,
			"\"%.*s\" is not NET:GATEWAY[:HOPS[:PRIORITY]] with hops in 0..255, "
			"such as o2ib1:192.0.2.9@o2ib",
			(int)strcspn(start, ","), start);
	return 1;
}

int
routes_check(const char *text, struct o2_error *error)
{
	struct route_text seen[ROUTES_MAX], route;
	char gateway[O2_NID_TEXT_SIZE];
	unsigned int count = 0;
	int rc;

	while ((rc = routes_next(&text, &route, error)) > 0) {
		if (count == ROUTES_MAX)
			return error_set(error, -ERANGE, "more than %d routes", ROUTES_MAX);
		for (unsigned int i = 0; i < count; i++)
			if (seen[i].net == route.net && seen[i].gateway == route.gateway)
				return error_set(error, -EINVAL,
				                 "a route through %s is given twice",
				                 o2_nid_format(route.gateway, gateway));
		seen[count++] = route;
	}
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
