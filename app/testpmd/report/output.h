/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program prints: JSON Lines or a table, and a progress line on a terminal. */
#ifndef TESTPMD_OUTPUT_H
#define TESTPMD_OUTPUT_H

#include "model/histogram.h"
#include "model/plan.h"
#include "model/tally.h"

/* Only one thread at a time may use this. */
struct output {
	const struct options *options;
	bool live;   /* Keep a progress line on standard error. */
	bool failed; /* A result had errors, or could not be written. */
	bool headed; /* The table of this run has its heading. */
	bool line_shown;
	json_t *results;   /* Every result so far. */
	json_t *said;      /* The errors of this run that have been printed, as keys. */
	uint64_t shown_at; /* When the progress line was last updated, and with what. */
	struct tally shown;
};

void output_init(struct output *output, const struct options *options);
void output_fini(struct output *output);

/* A new run starts a new table. */
void output_begin(struct output *output);

/* Update the progress line with the rate since its last update. The tally must only grow. */
void output_progress(struct output *output, const char *label, const struct tally *tally);

/* The state of the rows that a long run prints as it goes. */
struct intervals {
	const char *op;
	uint32_t size;          /* Of each message; 0 if the tally counts their bytes. */
	double length;          /* Of an interval, in seconds. */
	uint64_t start, latest; /* When the run started, and when the latest row was printed. */
	uint64_t due;           /* When the next row is due, or NEVER. */
	struct tally tally;     /* The sums at the latest row. */
	struct histogram latency;
};

/* Start the clock. The caller frees the result. */
struct intervals *intervals_start(const struct output *output, const char *op, uint32_t size);

/* Print the row that is due, from the sums so far. A server has no latency, and passes NULL. */
void output_interval(struct output *output, struct intervals *intervals, const struct tally *tally,
                     const struct histogram *latency);

/*
 * Apply --min-rate, --min-gbps, --max-p99 and --compare to a result. Then print it, and its errors
 * on standard error. This takes the reference.
 */
void output_result(struct output *output, json_t *result);

/* Say what went wrong, and fail the run. */
void output_error(struct output *output, const char *text);

#endif /* TESTPMD_OUTPUT_H */
