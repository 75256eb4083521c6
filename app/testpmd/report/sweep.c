/* SPDX-License-Identifier: BSD-3-Clause */
/* The page's charts of rates and latencies against size. */
#include "sweep.h"

#include <string.h>

#include "chart.h"
#include "table.h"

#define MAX_DISTRIBUTIONS 8

static struct text
label_messages(double value)
{
	return text_rate(value, "msg/s");
}

static struct text
label_bits(double value)
{
	return text_rate(value, "b/s");
}

/* The distribution's axis is 1 / (1 - fraction), which stretches the tail. */
static struct text
label_percentile(double value)
{
	struct text text;

	snprintf(text.s, sizeof(text.s), "%.6g%%", 100 - 100 / value);
	return text;
}

static const struct axis size_axis = {"payload size", text_size, 2};
static const struct axis percentile_axis = {"percentile", label_percentile, 10};
static const struct axis message_axis = {NULL, label_messages, 10};
static const struct axis byte_axis = {NULL, label_bits, 10};
static const struct axis time_axis = {NULL, text_time, 10};

/* The points of the line of that name, which is added if it is new. */
static json_t *
line_named(json_t *series, const char *name)
{
	json_t *line;
	size_t i;

	json_array_foreach(series, i, line)
		if (strcmp(string_at(line, "name"), name) == 0)
			return json_object_get(line, "points");

	json_t *points = json_array();

	json_array_append_new(series, json_pack("{ss so}", "name", name, "points", points));
	return points;
}

/* Add a line against size for each kind of run. A percentile is looked up in "latency_us". */
static void
add_lines(json_t *series, const json_t *results, const char *key, bool percentile)
{
	json_t *result;
	size_t i, place;

	json_array_foreach(results, i, result) {
		double size = number_at(result, "size");
		char name[128];

		snprintf(name, sizeof(name), "%s, %s", string_at(result, "op"),
		         string_at(result, "pattern"));
		if (percentile)
			snprintf(name + strlen(name), sizeof(name) - strlen(name), ", %s of the %s",
			         key, string_at(result, "latency_kind"));

		json_t *points = line_named(series, name);
		double value = percentile ? percentile_of(result, key) : number_at(result, key);

		if (strcmp(key, "bytes_per_s") == 0)
			value *= 8; /* Links are rated in bits. */

		for (place = json_array_size(points); place > 0; place--)
			if (json_real_value(json_array_get(json_array_get(points, place - 1), 0)) <=
			    size)
				break;
		json_array_insert_new(points, place, json_pack("[ff]", size, value));
	}
}

/* With many sizes, an even selection of them. */
static void
add_distributions(json_t *series, const json_t *results)
{
	size_t step = (json_array_size(results) + MAX_DISTRIBUTIONS - 1) / MAX_DISTRIBUTIONS, i, j;
	json_t *result, *point;

	json_array_foreach(results, i, result) {
		if (i % step != 0)
			continue;

		json_t *points = json_array();

		json_array_foreach(json_object_get(result, "latency_distribution"), j, point)
			json_array_append_new(
				points,
				json_pack("[fO]",
			                  1 / (1 - json_real_value(json_array_get(point, 0))),
			                  json_array_get(point, 1)));
		json_array_append_new(series,
		                      json_pack("{ss++ so}", "name", string_at(result, "op"), " ",
		                                table_cell(result, 0).s, "points", points));
	}
}

void
sweep_charts_draw(FILE *out, const json_t *results)
{
	json_t *series = json_array();

	fputs("<div class=\"charts\">\n", out);
	if (json_array_size(results) > 1) { /* One size makes no line. */
		add_lines(series, results, "msgs_per_s", false);
		chart_lines(out, "Message rate", &size_axis, &message_axis, series);
		json_array_clear(series);
		add_lines(series, results, "bytes_per_s", false);
		chart_lines(out, "Bandwidth", &size_axis, &byte_axis, series);
		json_array_clear(series);
		add_lines(series, results, "p50", true);
		add_lines(series, results, "p99", true);
		chart_lines(out, "Latency", &size_axis, &time_axis, series);
		json_array_clear(series);
	}
	add_distributions(series, results);
	chart_lines(out, "Latency distribution", &percentile_axis, &time_axis, series);
	json_decref(series);
	fputs("</div>\n", out);
}
