/* SPDX-License-Identifier: BSD-3-Clause */
/* A result in words, the same for the terminal and for the report. */
#include "table.h"

#include <stdlib.h>

#define MAX_SLOW_PAIRS 10 /* The JSON has them all. */

enum style {
	SIZE,
	WHOLE,
	MESSAGE_RATE,
	BYTE_RATE,
	LATENCY
};

static const struct {
	const char *heading;
	const char *key;
	enum style style;
	int width;
} columns[TABLE_COLUMNS] = {
	{"size", "size", SIZE, 8},
	{"delivered", "delivered", WHOLE, 12},
	{"rate", "msgs_per_s", MESSAGE_RATE, 13},
	{"bandwidth", "bytes_per_s", BYTE_RATE, 11},
	{"p50", "p50", LATENCY, 9},
	{"p99", "p99", LATENCY, 9},
	{"p99.9", "p999", LATENCY, 9},
	{"max", "max", LATENCY, 9},
	{"failed", "failed", WHOLE, 8},
	{"corrupt", "corrupt", WHOLE, 8},
};

const char *
table_heading(unsigned int column)
{
	return columns[column].heading;
}

int
table_width(unsigned int column)
{
	return columns[column].width;
}

struct text
table_cell(const json_t *result, unsigned int column)
{
	double value = number_at(result, columns[column].key);
	struct text text;

	switch (columns[column].style) {
	case SIZE:
		return json_object_get(result, "mix") != NULL ||
		                       json_object_get(result, "size_is_mean") != NULL
		               ? (struct text){"mix"}
		               : text_size(value);
	case MESSAGE_RATE:
		return text_rate(value, "msg/s");
	case BYTE_RATE:
		return text_rate(value, "B/s");
	case LATENCY:
		return text_time(
			number_at(json_object_get(result, "latency_us"), columns[column].key));
	default:
		snprintf(text.s, sizeof(text.s), "%.0f", value);
		return text;
	}
}

/* Where the host is, its link, and its error counters. */
static void
describe_host(FILE *out, const json_t *host)
{
	json_t *counters = json_object_get(host, "error_counters"), *value;
	const char *name, *separator = "; ";

	fputs(string_at(host, "nid"), out);
	if (json_object_get(host, "rank") != NULL)
		fprintf(out, ", rank %.0f", number_at(host, "rank"));
	if (counters != NULL) {
		double mbps = number_at(host, "link_mbps");

		fprintf(out, " on %s; %s, %s%s", string_at(host, "host"), string_at(host, "device"),
		        mbps > 0 ? text_rate(mbps * 1e6, "b/s").s : "no link rate",
		        json_object_size(counters) == 0 ? "; no errors counted" : "");
	}
	json_object_foreach(counters, name, value) {
		fprintf(out, "%s%s %.0f", separator, name, json_number_value(value));
		separator = ", ";
	}
}

static void
add_host(json_t *findings, const json_t *host, bool slow)
{
	char text[O2_ERROR_TEXT_SIZE] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (out != NULL) {
		describe_host(out, host);
		fclose(out);
	}
	if (slow)
		append_text(findings, "slow host, %ss at %.0f%% of the median: %s",
		            string_at(host, "slow_to"), 100 * number_at(host, "share"), text);
	else
		append_text(findings, "failed node: %s", text);
}

json_t *
findings_of(const json_t *result)
{
	json_t *findings = json_array(), *item;
	size_t i;

	json_array_foreach(json_object_get(result, "outliers"), i, item)
		add_host(findings, item, true);
	json_array_foreach(json_object_get(result, "slow_pairs"), i, item)
		if (i < MAX_SLOW_PAIRS)
			append_text(findings, "slow pair, at %.0f%% of the median: %s to %s",
			            100 * number_at(item, "share"), string_at(item, "from"),
			            string_at(item, "to"));
	json_array_foreach(json_object_get(result, "failed_nodes"), i, item)
		add_host(findings, item, false);
	return findings;
}
