/* SPDX-License-Identifier: BSD-3-Clause */
/* Prometheus's text format, which wants all the samples of one metric together. */
#include "prometheus.h"

#include <stdio.h>
#include <string.h>

#include "tables.h"

#define METRIC_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

struct metric {
	char name[128];
	const char *type;
	const char *help;
	bool introduced; /* its HELP and TYPE are printed, which happens at its first sample */
};

static void
print_escaped(const char *text, bool is_label)
{
	for (; *text != '\0'; text++) {
		if (*text == '\n')
			fputs("\\n", stdout);
		else if (*text == '\\' || (is_label && *text == '"'))
			printf("\\%c", *text);
		else
			putchar(*text);
	}
}

/* Prints a sample up to its value. label is NULL unless the sample is of a table's row. */
static void
begin_sample(struct metric *metric, const json_t *port, const char *label, const char *row)
{
	if (!metric->introduced) {
		printf("# HELP %s ", metric->name);
		print_escaped(metric->help, false);
		printf("\n# TYPE %s %s\n", metric->name, metric->type);
		metric->introduced = true;
	}
	printf("%s{nid=\"%s\",pid=\"%" JSON_INTEGER_FORMAT "\"", metric->name,
	       string_at(port, "nid"), integer_at(port, "pid"));
	if (label != NULL) {
		printf(",%s=\"", label);
		print_escaped(row, true);
		putchar('"');
	}
	fputs("} ", stdout);
}

static void
print_counter(const json_t *ports, const char *name, const char *help)
{
	struct metric metric = {.type = "counter", .help = help};
	size_t index;
	json_t *port;

	snprintf(metric.name, sizeof(metric.name), "o2pmd_%s_total", name);
	json_array_foreach(ports, index, port) {
		const json_t *value = json_object_get(json_object_get(port, "counters"), name);

		if (value == NULL)
			continue;
		begin_sample(&metric, port, NULL, NULL);
		printf("%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
	}
}

static void
print_column(const json_t *ports, const struct table *table, const struct column *column)
{
	bool is_time = column->kind == COLUMN_NANOSECONDS,
	     is_counter = column->kind == COLUMN_COUNTER;
	struct metric metric = {.type = is_counter ? "counter" : "gauge", .help = column->help};
	size_t port_index, row_index;
	json_t *port, *row;

	/* Prometheus has times in seconds, so a key's "_ns" is replaced. */
	snprintf(metric.name, sizeof(metric.name), "o2pmd_%s_%.*s%s", table->label,
	         (int)(strlen(column->key) - (is_time ? strlen("_ns") : 0)), column->key,
	         is_time      ? "_seconds"
	         : is_counter ? "_total"
	                      : "");
	json_array_foreach(ports, port_index, port) {
		json_array_foreach(json_object_get(port, table->name), row_index, row) {
			json_int_t value = integer_at(row, column->key);

			if (json_object_get(row, column->key) == NULL || (is_time && value == 0))
				continue;
			begin_sample(&metric, port, table->label, string_at(row, table->key));
			if (is_time)
				printf("%.9f\n", (double)value / 1e9);
			else
				printf("%" JSON_INTEGER_FORMAT "\n", value);
		}
	}
}

void
prometheus_print(json_t *ports)
{
	struct metric link = {"o2pmd_link_up", "gauge",
	                      "Whether the device is present and its link is up.", false};
	json_t *helps = json_object(), *port, *help;
	const char *name;
	size_t index;

	json_array_foreach(ports, index, port) {
		begin_sample(&link, port, NULL, NULL);
		printf("%d\n", strcmp(string_at(port, "status"), "up") == 0);
		json_object_update(helps, json_object_get(port, "help"));
	}
	json_object_foreach(helps, name, help)
		if (name[strspn(name, METRIC_LETTERS)] == '\0')
			print_counter(ports, name, string_at(helps, name));
	for (const struct table *table = tables; table->name != NULL; table++)
		for (const struct column *column = table->columns; column->key != NULL; column++)
			if (column->kind != COLUMN_TEXT)
				print_column(ports, table, column);
	json_decref(helps);
	json_decref(ports);
}
