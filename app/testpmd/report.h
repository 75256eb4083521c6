/* SPDX-License-Identifier: BSD-3-Clause */
/* --report: the results as one HTML page that needs nothing else. */
#ifndef TESTPMD_REPORT_H
#define TESTPMD_REPORT_H

#include "options.h"

/* Whether the file can be written, so that no run is wasted. What it holds is left alone. */
int report_check(const char *path, struct o2_error *error);

int report_write(const struct options *options, const json_t *results, struct o2_error *error);

#endif /* TESTPMD_REPORT_H */
