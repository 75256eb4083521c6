/* SPDX-License-Identifier: BSD-3-Clause */
/* Results that an earlier run printed with --json, and comparing a result with them. */
#ifndef TESTPMD_SAVED_H
#define TESTPMD_SAVED_H

#include "common/json.h"
#include "common/process.h"

/* Read the "result" events of a file into a new array. Returns NULL with an error. */
json_t *saved_load(const char *path, struct o2_error *error);

/*
 * Compare a result with the last of the saved ones that had the same traffic. Each figure that is
 * worse by more than the tolerance, in percent, goes into the result's "regressions" and "errors".
 */
void saved_compare(json_t *result, const json_t *saved, double tolerance);

#endif /* TESTPMD_SAVED_H */
