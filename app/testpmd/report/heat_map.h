/* SPDX-License-Identifier: BSD-3-Clause */
/* A result's pairs as a grid, in inline SVG. */
#ifndef TESTPMD_HEAT_MAP_H
#define TESTPMD_HEAT_MAP_H

#include <stdio.h>

#include <jansson.h>

/* Draw a row for each sender and a column for each target. Many hosts share a row or a column. */
void heat_map_draw(FILE *out, const json_t *result);

#endif /* TESTPMD_HEAT_MAP_H */
