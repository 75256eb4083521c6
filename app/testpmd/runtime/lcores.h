/* SPDX-License-Identifier: BSD-3-Clause */
/* The polling loops. */
#ifndef TESTPMD_LCORES_H
#define TESTPMD_LCORES_H

#include "node.h"

/* Drive the nodes on EAL's lcores, this one among them, until they have all stopped. */
void lcores_drive(struct node *nodes, uint32_t count);

#endif /* TESTPMD_LCORES_H */
