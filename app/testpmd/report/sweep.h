/* SPDX-License-Identifier: BSD-3-Clause */
/* The page's charts of rates and latencies against size. */
#ifndef TESTPMD_SWEEP_H
#define TESTPMD_SWEEP_H

#include <stdio.h>

#include <jansson.h>

void sweep_charts_draw(FILE *out, const json_t *results);

#endif /* TESTPMD_SWEEP_H */
