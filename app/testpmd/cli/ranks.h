/* SPDX-License-Identifier: BSD-3-Clause */
/* A process's place in a cluster. */
#ifndef TESTPMD_RANKS_H
#define TESTPMD_RANKS_H

#include "model/plan.h"

/* With --hosts: read the list, find this process's rank, and make that rank's NID its own. */
int ranks_resolve(struct options *options, struct o2_error *error);

#endif /* TESTPMD_RANKS_H */
