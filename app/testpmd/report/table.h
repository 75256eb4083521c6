/* SPDX-License-Identifier: BSD-3-Clause */
/* A result in words, the same for the terminal and for the page. */
#ifndef TESTPMD_TABLE_H
#define TESTPMD_TABLE_H

#include "common/json.h"
#include "common/text.h"

#define TABLE_COLUMNS 12

const char *table_heading(unsigned int column);
int table_width(unsigned int column);

/* Column 0 is the size. A percentile that has too few samples is a dash. */
struct text table_cell(const json_t *result, unsigned int column);

/* A percentile in microseconds, such as "p99"; or 0 if it has too few samples to mean anything. */
double percentile_of(const json_t *result, const char *key);

/* Whether a result is about bandwidth, and not about the message rate. */
bool is_bulk(const json_t *result);

/* A rate of that result's messages, as bandwidth if it is_bulk(). */
struct text rate_text(const json_t *result, double msgs_per_s);

/* The result's operation, size and pattern, such as "put 4 KiB, pairs". */
const char *result_title(const json_t *result, char *text, size_t size);

/* Append a sentence for each failed or slow host, rail and pair, the worst first. */
void add_findings(json_t *findings, const json_t *result);

#endif /* TESTPMD_TABLE_H */
