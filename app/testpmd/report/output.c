/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program prints: JSON Lines or a table, and a progress line on a terminal. */
#include "output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/ticks.h"
#include "saved.h"
#include "table.h"

#define PROGRESS_SECONDS 0.5
#define MAX_ERRORS_SAID 100 /* In one run. A large cluster can have one for each pair. */

void
output_init(struct output *output, const struct options *options)
{
	*output = (struct output){
		.options = options,
		.live = isatty(STDERR_FILENO) && !plan_takes_commands(options),
		.results = json_array(),
		.said = json_object(),
	};
}

void
output_fini(struct output *output)
{
	json_decref(output->results);
	json_decref(output->said);
}

static void
erase_line(struct output *output)
{
	if (output->line_shown)
		fputs("\r\033[K", stderr);
	output->line_shown = false;
}

void
output_error(struct output *output, const char *text)
{
	size_t said = json_object_size(output->said);

	output->failed = true;
	if (said > MAX_ERRORS_SAID || json_object_get(output->said, text) != NULL)
		return;
	erase_line(output);
	json_object_set_new_nocheck(output->said, text, json_true());
	say("%s", said < MAX_ERRORS_SAID ? text : "there are more errors, which --json lists");
}

static void
flush(struct output *output)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		output_error(output, "cannot write to standard output");
}

void
output_begin(struct output *output)
{
	output->headed = false;
	json_object_clear(output->said);
}

void
output_progress(struct output *output, const char *label, const struct tally *tally)
{
	uint64_t now = ticks_now();
	double seconds = ticks_to_seconds(now - output->shown_at);

	if (!output->live || seconds < PROGRESS_SECONDS)
		return;
	/* A member that fails takes its counts with it. */
	if (output->shown_at != 0 && tally->n[DELIVERED] >= output->shown.n[DELIVERED]) {
		double messages = (double)(tally->n[DELIVERED] - output->shown.n[DELIVERED]);
		double bytes = (double)tally->n[BYTES] - (double)output->shown.n[BYTES];

		fprintf(stderr, "\r%s: %s, %s, %" PRIu64 " delivered\033[K", label,
		        text_rate(messages / seconds, "msg/s").s,
		        text_rate(bytes / seconds, "B/s").s, tally->n[DELIVERED]);
		output->line_shown = true;
	}
	output->shown = *tally;
	output->shown_at = now;
}

/* Print a row of the table, or with NULL the headings, after this text in the first column. */
static void
print_columns(const char *first, const json_t *row)
{
	printf(" %*s", table_width(0) - 1, first);
	for (unsigned int column = 1; column < TABLE_COLUMNS; column++)
		printf(" %*s", table_width(column) - 1,
		       row != NULL ? table_cell(row, column).s : table_heading(column));
	putchar('\n');
}

static void
print_heading(const json_t *result)
{
	if (json_object_get(result, "latency_kind") == NULL)
		printf("served on %s\n", string_at(result, "driver"));
	else
		printf("%s, %s, on %s at queue depth %.0f; latency is the %s\n",
		       string_at(result, "op"), string_at(result, "pattern"),
		       string_at(result, "driver"), number_at(result, "queue_depth"),
		       string_at(result, "latency_kind"));
	print_columns(table_heading(0), NULL);
}

static void
print_row(const json_t *result)
{
	json_t *findings = json_array(), *finding;
	size_t i;

	add_findings(findings, result);
	print_columns(table_cell(result, 0).s, result);
	json_array_foreach(findings, i, finding)
		printf("    %s\n", json_string_value(finding));
	json_decref(findings);
}

struct intervals *
intervals_start(const struct output *output, const char *op, uint32_t size)
{
	struct intervals *intervals = allocate(1, sizeof(*intervals));

	intervals->op = op;
	intervals->size = size;
	intervals->length = plan_interval(output->options);
	intervals->start = intervals->latest = ticks_now();
	intervals->due = intervals->length > 0 ? ticks_after(intervals->length) : NEVER;
	return intervals;
}

/*
 * A sender's messages are counted by their completions, because the receiver's counts reach it only
 * a few times a second. A member that fails takes its counts with it, so no difference may be
 * negative.
 */
static json_t *
describe_interval(const struct intervals *intervals, uint64_t now, const struct tally *tally,
                  const struct histogram *latency)
{
	double seconds = ticks_to_seconds(now - intervals->latest);
	struct histogram *recent = allocate(1, sizeof(*recent));
	struct tally added;

	for (enum count c = 0; c < COUNTS; c++)
		added.n[c] = tally->n[c] - RTE_MIN(intervals->tally.n[c], tally->n[c]);
	if (latency != NULL) {
		added.n[DELIVERED] = added.n[COMPLETED];
		added.n[BYTES] = added.n[COMPLETED] * intervals->size;
		histogram_difference(recent, latency, &intervals->latency);
	}

	json_t *row =
		json_pack("{ss ss si sf}", "event", "interval", "op", intervals->op, "size",
	                  intervals->size, "elapsed", ticks_to_seconds(now - intervals->start));

	tally_rates_to_json(&added, seconds, row);
	histogram_describe(recent, row);
	free(recent);
	return row;
}

void
output_interval(struct output *output, struct intervals *intervals, const struct tally *tally,
                const struct histogram *latency)
{
	uint64_t now = ticks_now();
	json_t *row = describe_interval(intervals, now, tally, latency);

	erase_line(output);
	if (output->options->node.json) {
		print_json_line(row);
	} else {
		if (intervals->latest == intervals->start)
			print_columns("until", NULL);
		print_columns(text_time(1e6 * number_at(row, "elapsed")).s, row);
		output->headed = false;
	}
	flush(output);
	json_decref(row);
	intervals->latest = now;
	intervals->tally = *tally;
	if (latency != NULL)
		intervals->latency = *latency;
	while (intervals->due <= now)
		intervals->due += ticks_from(intervals->length);
}

static void
apply_gates(json_t *result, const struct options *options)
{
	const double margin = 1 - 1e-6; /* This forgives the rounding of times to ticks. */
	double rate = number_at(result, "msgs_per_s"),
	       gbps = 8e-9 * number_at(result, "bytes_per_s");
	double p99 = number_at(json_object_get(result, "latency_us"), "p99");
	json_t *errors = json_object_get(result, "errors");
	struct text size = text_size(number_at(result, "size"));

	/* The figures have enough digits that none can look equal to the limit that it misses. */
	if (rate < options->min_rate * margin)
		append_text(errors, "%s: %.9g messages a second is below --min-rate %.10g", size.s,
		            rate, options->min_rate);
	if (gbps < options->min_gbps * margin)
		append_text(errors, "%s: %.9g Gb/s is below --min-gbps %.10g", size.s, gbps,
		            options->min_gbps);
	if (options->max_p99 != 0 && number_at(result, "latency_samples") == 0)
		append_text(errors, "%s: no message was timed, so --max-p99 cannot be checked",
		            size.s);
	if (options->max_p99 != 0 && p99 * margin > options->max_p99)
		append_text(errors, "%s: p99 of %.9g us is above --max-p99 %.10g%s", size.s, p99,
		            options->max_p99,
		            percentile_of(result, "p99") == 0
		                    ? "; with so few samples, that is their maximum"
		                    : "");
	if (options->baseline != NULL)
		saved_compare(result, options->baseline, options->tolerance);
}

/* With --pattern rails, each pair's rate. Otherwise each local rail's share, if there are several.
 */
static void
print_rails(const json_t *result)
{
	const json_t *item;
	size_t i;

	if (strcmp(string_at(result, "pattern"), "rails") == 0) {
		json_array_foreach(json_object_get(result, "pairs"), i, item)
			printf("  %s to %s: %s\n", string_at(item, "from"), string_at(item, "to"),
			       json_object_get(item, "error") != NULL
			               ? "failed"
			               : rate_text(result, number_at(item, "msgs_per_s")).s);
		return;
	}
	json_array_foreach(json_object_get(result, "rails"), i, item)
		printf("  rail %s is %s: sent %.0f messages (%s), received %.0f (%s)\n",
		       string_at(item, "nid"), string_at(item, "state"),
		       number_at(item, "tx_messages"), text_size(number_at(item, "tx_bytes")).s,
		       number_at(item, "rx_messages"), text_size(number_at(item, "rx_bytes")).s);
}

void
output_result(struct output *output, json_t *result)
{
	json_t *errors = json_object_get(result, "errors"), *error;
	size_t i;

	if (strcmp(string_at(result, "pattern"), "serve") != 0 && json_array_size(errors) == 0)
		apply_gates(result, output->options);
	erase_line(output);
	output->shown_at = 0;
	if (output->options->node.json) {
		print_json_line(result);
	} else if (json_array_size(errors) == 0 ||
	           number_at(result, "sent") + number_at(result, "delivered") > 0) {
		if (!output->headed)
			print_heading(result);
		output->headed = true;
		print_row(result);
		print_rails(result);
	}
	flush(output);
	json_array_foreach(errors, i, error)
		output_error(output, json_is_string(error) ? json_string_value(error) : "?");
	json_array_append_new(output->results, result);
}
