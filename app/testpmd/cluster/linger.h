/* SPDX-License-Identifier: BSD-3-Clause */
/* Staying until the peers have finished too. */
#ifndef TESTPMD_LINGER_H
#define TESTPMD_LINGER_H

#include "runtime/node.h"

/* Wait until no connected o2-testpmd has traffic left for this node, or until a signal comes. */
void linger(struct node *node);

#endif /* TESTPMD_LINGER_H */
