/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program prints: JSON Lines or a table, and a progress line on a terminal. */
#include "output.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/ticks.h"
#include "table.h"

#define PROGRESS_SECONDS 0.5

void
output_init(struct output *output, const struct options *options)
{
	*output = (struct output){
		.json = options->node.json,
		.live = isatty(STDERR_FILENO) && !plan_takes_commands(options),
		.results = json_array(),
		.said = json_array(),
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
	size_t before = json_array_size(output->said);

	output->failed = true;
	erase_line(output);
	append_text(output->said, "%s", text);
	if (json_array_size(output->said) > before)
		say("%s", text);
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
	json_array_clear(output->said);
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
	for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
		printf(" %*s", table_width(column) - 1, table_heading(column));
	putchar('\n');
}

static void
print_row(const json_t *result)
{
	json_t *findings = findings_of(result), *finding;
	size_t i;

	for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
		printf(" %*s", table_width(column) - 1, table_cell(result, column).s);
	putchar('\n');
	json_array_foreach(findings, i, finding)
		printf("    %s\n", json_string_value(finding));
	json_decref(findings);
}

void
output_result(struct output *output, json_t *result)
{
	json_t *errors = json_object_get(result, "errors"), *error;
	size_t i;

	erase_line(output);
	output->shown_at = 0;
	if (output->json) {
		print_json_line(result);
	} else if (json_array_size(errors) == 0 ||
	           number_at(result, "sent") + number_at(result, "delivered") > 0) {
		if (!output->headed)
			print_heading(result);
		output->headed = true;
		print_row(result);
	}
	flush(output);
	json_array_foreach(errors, i, error)
		output_error(output, json_string_value(error));
	json_array_append_new(output->results, result);
}
