/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the hosts, rails and links at fault in a run among several NIDs. */
#ifndef TESTPMD_JUDGE_H
#define TESTPMD_JUDGE_H

#include <jansson.h>

/*
 * From a result's "pairs" and "hosts", set its "outliers", "slow_pairs", "failed_nodes" and
 * "noise", and for --pattern rails its "bad_rails". An earlier judgement is replaced. The indices
 * in the pairs may come from a file, and a pair whose indices name no host is ignored.
 */
void judge(json_t *result);

#endif /* TESTPMD_JUDGE_H */
