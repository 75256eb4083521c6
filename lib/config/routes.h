/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes as text, and the rules that a route must meet wherever it comes from. */
#ifndef O2_CONFIG_ROUTES_H
#define O2_CONFIG_ROUTES_H

#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

#define ROUTES_MAX 256

struct route_text {
	o2_nid_t gateway;
	uint32_t net;
	uint32_t hops; /* 0: unknown */
	uint32_t priority;
};

/* Reads one route and advances *text. Returns 1, 0 at the end, or -EINVAL. */
int routes_next(const char **text, struct route_text *route, struct o2_error *error);

/* Judges the text alone: its syntax, how many routes it has, and that none comes twice. */
int routes_check(const char *text, struct o2_error *error);

/* Whether the node self could reach net through gateway. Returns 0 or -EINVAL. */
int route_check_from(o2_nid_t self, uint32_t net, o2_nid_t gateway, struct o2_error *error);

#endif /* O2_CONFIG_ROUTES_H */
