/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the slow hosts and links of a run among many nodes. */
#ifndef TESTPMD_OUTLIERS_H
#define TESTPMD_OUTLIERS_H

#include "team.h"

/* Add "hosts", "outliers", "slow_pairs" and "failed_nodes" to a result that has "pairs". */
void outliers_find(json_t *result, const struct team *team);

#endif /* TESTPMD_OUTLIERS_H */
