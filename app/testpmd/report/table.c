/* SPDX-License-Identifier: BSD-3-Clause */
/* A result in words, the same for the terminal and for the report. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

#include "model/histogram.h"

#define MAX_OF_A_KIND 10 /* Findings beyond this are only counted. The JSON has them all. */
#define BULK_SIZE 4096

enum style {
	SIZE,
	WHOLE,
	MESSAGE_RATE,
	BYTE_RATE,
	GIGABITS,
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
	{"Gb/s", "bytes_per_s", GIGABITS, 9},
	{"p50", "p50", LATENCY, 9},
	{"p99", "p99", LATENCY, 9},
	{"p99.9", "p999", LATENCY, 9},
	{"max", "max", LATENCY, 9},
	{"samples", "latency_samples", WHOLE, 10},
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

double
percentile_of(const json_t *result, const char *key)
{
	for (const struct percentile *row = percentiles; row < percentiles + PERCENTILES; row++)
		if (strcmp(key, row->key) == 0 &&
		    number_at(result, "latency_samples") < row->least_samples)
			return 0;
	return number_at(json_object_get(result, "latency_us"), key);
}

bool
is_bulk(const json_t *result)
{
	return number_at(result, "size") >= BULK_SIZE;
}

struct text
rate_text(const json_t *result, double msgs_per_s)
{
	if (is_bulk(result))
		return text_rate(8 * msgs_per_s * number_at(result, "size"), "b/s");
	return text_rate(msgs_per_s, "msg/s");
}

const char *
result_title(const json_t *result, char *text, size_t size)
{
	snprintf(text, size, "%s %s, %s", string_at(result, "op"), table_cell(result, 0).s,
	         string_at(result, "pattern"));
	return text;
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
		return text_time(percentile_of(result, columns[column].key));
	case GIGABITS:
		snprintf(text.s, sizeof(text.s), "%.3f", value * 8e-9);
		return text;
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
	if (string_at(host, "name")[0] != '\0')
		fprintf(out, " (%s)", string_at(host, "name"));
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
add_host(json_t *findings, const json_t *result, const json_t *host, bool slow)
{
	bool rail = strcmp(string_at(result, "pattern"), "rails") == 0;
	bool sends = strcmp(string_at(host, "slow_to"), "send") == 0;
	char text[O2_ERROR_TEXT_SIZE] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (out != NULL) {
		describe_host(out, host);
		fclose(out);
	}
	if (slow)
		append_text(findings, "slow %s, %ss at %.2g%% of the median (%s): %s",
		            rail ? "rail" : "host", string_at(host, "slow_to"),
		            100 * number_at(host, "share"),
		            rate_text(result, number_at(host, sends ? "send_msgs_per_s"
		                                                    : "receive_msgs_per_s"))
		                    .s,
		            text);
	else
		append_text(findings, "failed %s: %s", rail ? "rail" : "node", text);
}

static void
add_rest(json_t *findings, const json_t *array, const char *kind)
{
	if (json_array_size(array) > MAX_OF_A_KIND)
		append_text(findings, "and %zu more %s", json_array_size(array) - MAX_OF_A_KIND,
		            kind);
}

void
add_findings(json_t *findings, const json_t *result)
{
	const json_t *failed = json_object_get(result, "failed_nodes");
	const json_t *hosts = json_object_get(result, "outliers");
	const json_t *pairs = json_object_get(result, "slow_pairs");
	const json_t *majority = json_object_get(result, "slow_majority");
	json_t *item;
	size_t i;

	json_array_foreach(failed, i, item)
		if (i < MAX_OF_A_KIND)
			add_host(findings, result, item, false);
	add_rest(findings, failed, "that failed");
	json_array_foreach(hosts, i, item)
		if (i < MAX_OF_A_KIND)
			add_host(findings, result, item, true);
	add_rest(findings, hosts, "that are slow");
	json_array_foreach(pairs, i, item)
		if (i < MAX_OF_A_KIND)
			append_text(findings, "slow pair, at %.2g%% of the median (%s): %s to %s",
			            100 * number_at(item, "share"),
			            rate_text(result, number_at(item, "msgs_per_s")).s,
			            string_at(item, "from"), string_at(item, "to"));
	add_rest(findings, pairs, "slow pairs");
	if (majority != NULL)
		append_text(findings,
		            "most pairs are slow: %.0f of %.0f run at about %s, and the rest at %s",
		            number_at(majority, "slow_pairs"), number_at(majority, "pairs"),
		            rate_text(result, number_at(majority, "slow_msgs_per_s")).s,
		            rate_text(result, number_at(majority, "fast_msgs_per_s")).s);
}
