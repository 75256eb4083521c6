/* SPDX-License-Identifier: BSD-3-Clause */
/* --report: the results as one HTML page that needs nothing else. */
#ifndef TESTPMD_PAGE_H
#define TESTPMD_PAGE_H

#include "common/json.h"
#include "common/process.h"

/* Check that the file can be written, before a run is spent on it. The file is not changed. */
int page_check(const char *path, struct o2_error *error);

int page_write(const char *path, const json_t *results, struct o2_error *error);

#endif /* TESTPMD_PAGE_H */
