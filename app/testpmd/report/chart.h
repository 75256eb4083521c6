/* SPDX-License-Identifier: BSD-3-Clause */
/* Charts as inline SVG, and the escaping of text for the page that holds them. */
#ifndef TESTPMD_CHART_H
#define TESTPMD_CHART_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include "common/json.h"
#include "common/text.h"

struct axis {
	const char *title;
	struct text (*label)(double value);
	double base; /* The axis is logarithmic, with ticks at powers of this. */
};

/*
 * Draw lines. series is an array of {"name": text, "points": [[x, y], ...]}. Points that a
 * logarithmic axis cannot show are left out; with none left, nothing is drawn.
 */
void chart_lines(FILE *out, const char *title, const struct axis *x, const struct axis *y,
                 const json_t *series);

/* Draw a result's pairs as a grid: a row for each sender, and a column for each target. */
void chart_heat_map(FILE *out, const json_t *result);

void html_text(FILE *out, const char *text);

#endif /* TESTPMD_CHART_H */
