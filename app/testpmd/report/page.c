/* SPDX-License-Identifier: BSD-3-Clause */
/* --report: the results as one HTML page that needs nothing else, and has no script. */
#include "page.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "chart.h"
#include "table.h"

#define MAX_DISTRIBUTIONS 8

static const char page_head[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
	"<title>o2-testpmd report</title><style>\n"
	"body{font:15px/1.45 system-ui,sans-serif;color:#1b1f23;max-width:1140px;margin:2em auto;"
	"padding:0 1em}\n"
	"h2{margin:1.6em 0 .4em}h3{margin:0 0 .3em;font-size:1em}\n"
	"code{display:block;background:#f3f4f6;padding:.6em .8em;overflow-wrap:anywhere}\n"
	".wide{overflow-x:auto}table{border-collapse:collapse;width:100%}\n"
	"th,td{padding:.3em .6em;text-align:right;white-space:nowrap;border-bottom:1px solid "
	"#dde}\n"
	".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(440px,100%),1fr));"
	"gap:1.5em;margin-top:1.5em}\n"
	"figure{margin:0}svg{max-width:100%}svg text{font-size:12px;fill:#444}.grid{stroke:#dde}\n"
	"figcaption{font-size:.9em;color:#444}figcaption "
	"span{margin-right:1em;white-space:nowrap}\n"
	"figcaption i{display:inline-block;width:1.2em;height:.3em;margin:0 .4em .2em 0}\n"
	".bad,svg "
	".bad{color:#b3261e;fill:#b3261e;font-weight:600}.good{color:#146c2e;font-weight:600}\n"
	"</style></head><body>\n<h1>o2-testpmd report</h1>\n";

static struct text
label_messages(double value)
{
	return text_rate(value, "msg/s");
}

static struct text
label_bytes(double value)
{
	return text_rate(value, "B/s");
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
static const struct axis byte_axis = {NULL, label_bytes, 10};
static const struct axis time_axis = {NULL, text_time, 10};

static void
write_item(FILE *out, const char *lead, const char *text)
{
	fprintf(out, "<li><span class=\"bad\">%s</span> ", lead);
	html_text(out, text);
	fputs("</li>\n", out);
}

static void
write_summary(FILE *out, const struct options *options, const json_t *results)
{
	json_t *errors = json_array(), *result, *error;
	time_t now = time(NULL);
	char date[64];
	size_t i, j;

	strftime(date, sizeof(date), "%F %T %Z", localtime_r(&now, &(struct tm){0}));
	fprintf(out, "<p>From %s on the %s driver, %s.</p>\n<code>o2-testpmd",
	        string_at(json_array_get(results, 0), "nid"),
	        string_at(json_array_get(results, 0), "driver"), date);
	for (int arg = 1; arg < options->node.argc; arg++) {
		json_t *clean = text_to_json(options->node.argv[arg]);

		fputc(' ', out);
		html_text(out, json_string_value(clean));
		json_decref(clean);
	}
	fputs("</code>\n", out);
	json_array_foreach(results, i, result)
		json_array_foreach(json_object_get(result, "errors"), j, error)
			append_text(errors, "%s", json_string_value(error));
	if (json_array_size(errors) == 0)
		fputs("<p class=\"good\">Everything was delivered intact.</p>\n", out);
	fputs("<ul>\n", out);
	json_array_foreach(errors, i, error)
		write_item(out, "Failed:", json_string_value(error));
	fputs("</ul>\n", out);
	json_decref(errors);
}

static void
write_table(FILE *out, const json_t *results)
{
	json_t *result;
	size_t i;

	fputs("<div class=\"wide\"><table><tr><th>op</th><th>pattern</th>", out);
	for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
		fprintf(out, "<th>%s</th>", table_heading(column));
	fputs("</tr>\n", out);
	json_array_foreach(results, i, result) {
		fprintf(out, "<tr><td>%s</td><td>%s</td>", string_at(result, "op"),
		        string_at(result, "pattern"));
		for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
			fprintf(out, "<td>%s</td>", table_cell(result, column).s);
		fputs("</tr>\n", out);
	}
	fputs("</table></div>\n", out);
}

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
		double value =
			number_at(percentile ? json_object_get(result, "latency_us") : result, key);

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

static void
write_charts(FILE *out, const json_t *results)
{
	json_t *series = json_array();

	fputs("<div class=\"charts\">\n", out);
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
	add_distributions(series, results);
	chart_lines(out, "Latency distribution", &percentile_axis, &time_axis, series);
	json_decref(series);
	fputs("</div>\n", out);
}

static void
write_pairs(FILE *out, const json_t *result)
{
	json_t *findings = findings_of(result), *finding;
	size_t i;

	fprintf(out, "<h2>Pair by pair: %s %s, %s</h2>\n<ul>\n", string_at(result, "op"),
	        table_cell(result, 0).s, string_at(result, "pattern"));
	json_array_foreach(findings, i, finding)
		write_item(out, "Found", json_string_value(finding));
	fputs("</ul>\n", out);
	json_decref(findings);
	chart_heat_map(out, result);
}

static int
cannot_write(const char *path, struct o2_error *error)
{
	return explain(error, -EINVAL, "--report: cannot write %s: %s", path, strerror(errno));
}

int
page_check(const char *path, struct o2_error *error)
{
	bool existed = access(path, F_OK) == 0;
	FILE *file = fopen(path, "ae");

	if (file == NULL)
		return cannot_write(path, error);
	fclose(file);
	if (!existed)
		unlink(path);
	return 0;
}

int
page_write(const struct options *options, const json_t *results, struct o2_error *error)
{
	FILE *out = fopen(options->report, "we");
	json_t *result;
	size_t i;

	if (out == NULL)
		return cannot_write(options->report, error);
	fputs(page_head, out);
	write_summary(out, options, results);
	write_table(out, results);
	write_charts(out, results);
	json_array_foreach(results, i, result)
		if (json_array_size(json_object_get(result, "pairs")) > 0)
			write_pairs(out, result);
	fputs("</body></html>\n", out);

	bool failed = ferror(out) != 0;

	return fclose(out) != 0 || failed ? cannot_write(options->report, error) : 0;
}
