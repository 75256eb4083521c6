/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program prints: JSON Lines or a table, and a progress line on a terminal. */
#ifndef TESTPMD_OUTPUT_H
#define TESTPMD_OUTPUT_H

#include <stdbool.h>

#include <jansson.h>

#include "model/plan.h"
#include "model/tally.h"

/* Only one thread at a time may use this. */
struct output {
	bool json;
	bool live;   /* Keep a progress line on standard error. */
	bool failed; /* A result had errors, or could not be written. */
	bool headed; /* The table of this run has its heading. */
	bool line_shown;
	json_t *results; /* Every result so far. */
	json_t *said;    /* The errors of this run that have been printed. */
	uint64_t shown_at;
	struct tally shown;
};

void output_init(struct output *output, const struct options *options);
void output_fini(struct output *output);

/* A new run starts a new table. */
void output_begin(struct output *output);

/* Update the progress line with the rate since its last update. The tally must only grow. */
void output_progress(struct output *output, const char *label, const struct tally *tally);

/* Print the result, and its errors on standard error. Takes the reference. */
void output_result(struct output *output, json_t *result);

/* Say what went wrong, and fail the run. */
void output_error(struct output *output, const char *text);

#endif /* TESTPMD_OUTPUT_H */
