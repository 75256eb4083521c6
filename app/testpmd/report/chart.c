/* SPDX-License-Identifier: BSD-3-Clause */
/* Charts as inline SVG. */
#include "chart.h"

#include <math.h>
#include <string.h>

#include <rte_common.h>

#include "html.h"

enum {
	WIDTH = 540,
	HEIGHT = 300,
	LEFT = 88,
	RIGHT = WIDTH - 30,
	TOP = 12,
	BOTTOM = HEIGHT - 46,
	MAX_TICKS = 7,
};

/* Told apart by most people with colour blindness, too. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#6b4c9a", "#444444"};

/* An axis over the exponents from low to high, drawn from one pixel to another. */
struct scale {
	const struct axis *axis;
	double low, high;
	double from, to;
};

static bool
read_point(const json_t *point, double *x, double *y)
{
	*x = json_number_value(json_array_get(point, 0));
	*y = json_number_value(json_array_get(point, 1));
	return *x > 0 && *y > 0;
}

static double
exponent(const struct scale *scale, double value)
{
	return log(value) / log(scale->axis->base);
}

static void
include(struct scale *scale, double value)
{
	scale->low = fmin(scale->low, floor(exponent(scale, value) + 1e-9));
	scale->high = fmax(scale->high, ceil(exponent(scale, value) - 1e-9));
}

static double
place(const struct scale *scale, double value)
{
	double share = scale->high > scale->low
	                       ? (exponent(scale, value) - scale->low) / (scale->high - scale->low)
	                       : 0.5;

	return scale->from + share * (scale->to - scale->from);
}

static void
draw_ticks(FILE *out, const struct scale *scale, bool horizontal)
{
	int step = (int)(scale->high - scale->low) / MAX_TICKS + 1;

	for (int power = (int)scale->low; power <= (int)scale->high; power += step) {
		double value = pow(scale->axis->base, power), at = place(scale, value);

		if (horizontal)
			fprintf(out,
			        "<path class=\"grid\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\" "
			        "text-anchor=\"middle\">",
			        at, TOP, BOTTOM, at, BOTTOM + 17);
		else
			fprintf(out,
			        "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
			        "text-anchor=\"end\">",
			        LEFT, at, RIGHT, LEFT - 8, at + 4);
		fprintf(out, "%s</text>\n", scale->axis->label(value).s);
	}
}

static void
draw_line(FILE *out, const struct scale *xs, const struct scale *ys, const json_t *points,
          const char *colour)
{
	json_t *point;
	double x, y;
	size_t i;

	fprintf(out, "<polyline fill=\"none\" stroke-width=\"2\" stroke=\"%s\" points=\"", colour);
	json_array_foreach(points, i, point)
		if (read_point(point, &x, &y))
			fprintf(out, "%.1f,%.1f ", place(xs, x), place(ys, y));
	fputs("\"/>\n", out);
	json_array_foreach(points, i, point)
		if (read_point(point, &x, &y))
			fprintf(out,
			        "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\" fill=\"%s\"><title>%s: "
			        "%s</title></circle>\n",
			        place(xs, x), place(ys, y), colour, xs->axis->label(x).s,
			        ys->axis->label(y).s);
}

void
chart_lines(FILE *out, const char *title, const struct axis *x, const struct axis *y,
            const json_t *series)
{
	struct scale xs = {x, INFINITY, -INFINITY, LEFT, RIGHT};
	struct scale ys = {y, INFINITY, -INFINITY, BOTTOM, TOP};
	json_t *line, *point;
	double px, py;
	size_t i, j;

	json_array_foreach(series, i, line) {
		json_array_foreach(json_object_get(line, "points"), j, point) {
			if (read_point(point, &px, &py)) {
				include(&xs, px);
				include(&ys, py);
			}
		}
	}
	if (xs.low > xs.high)
		return;
	fprintf(out, "<figure><h3>%s</h3><svg role=\"img\" viewBox=\"0 0 %d %d\">\n", title, WIDTH,
	        HEIGHT);
	draw_ticks(out, &xs, true);
	draw_ticks(out, &ys, false);
	fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
	        (LEFT + RIGHT) / 2, HEIGHT - 8, x->title);
	json_array_foreach(series, i, line)
		draw_line(out, &xs, &ys, json_object_get(line, "points"),
		          colours[i % RTE_DIM(colours)]);
	fputs("</svg><figcaption>", out);
	json_array_foreach(series, i, line) {
		fprintf(out, "<span><i style=\"background:%s\"></i>",
		        colours[i % RTE_DIM(colours)]);
		html_text(out, string_at(line, "name"));
		fputs("</span> ", out);
	}
	fputs("</figcaption></figure>\n", out);
}
