/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes as text, and the rules that a route must meet wherever it comes from. */
#ifndef O2_CONFIG_ROUTES_H
#define O2_CONFIG_ROUTES_H

#include <stdint.h>
#include <stdio.h>

#include "o2_error.h"
#include "o2_nid.h"

#define ROUTES_MAX 4096

struct route_text {
	o2_nid_t gateway;
	uint32_t net;
	uint32_t hops; /* 0: unknown */
	uint32_t priority;
};

/* Reads one route and advances *text. Returns 1, 0 at the end, or -EINVAL. */
int routes_next(const char **text, struct route_text *route, struct o2_error *error);

/*
 * Writes routes in the form that routes_next() reads, one for each network and gateway. The input
 * may have ranges and host names, and may use the kernel's "NET [HOPS] GATEWAY[:PRIORITY]...;".
 */
int routes_expand(const char *text, FILE *out, struct o2_error *error);

/* Writes one route, without a separator. */
void route_write(const struct route_text *route, FILE *out);

/* Judges the text alone: its syntax, how many routes it has, and that none comes twice. */
int routes_check(const char *text, struct o2_error *error);

/* Whether the node self could reach net through gateway. Returns 0 or -EINVAL. */
int route_check_from(o2_nid_t self, uint32_t net, o2_nid_t gateway, struct o2_error *error);

#endif /* O2_CONFIG_ROUTES_H */
