/* SPDX-License-Identifier: BSD-3-Clause */
/* Line charts, as inline SVG. */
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

#endif /* TESTPMD_CHART_H */
