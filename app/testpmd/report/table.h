/* SPDX-License-Identifier: BSD-3-Clause */
/* A result in words, the same for the terminal and for the report. */
#ifndef TESTPMD_TABLE_H
#define TESTPMD_TABLE_H

#include "common/json.h"
#include "common/text.h"

#define TABLE_COLUMNS 10

const char *table_heading(unsigned int column);
int table_width(unsigned int column);

/* Column 0 is the size. */
struct text table_cell(const json_t *result, unsigned int column);

/* A sentence for each slow host, slow pair and failed node. The caller releases the array. */
json_t *findings_of(const json_t *result);

#endif /* TESTPMD_TABLE_H */
