/* SPDX-License-Identifier: BSD-3-Clause */
/* The polling loops. */
#ifndef TESTPMD_LCORES_H
#define TESTPMD_LCORES_H

#include "node.h"

/* Drive the node on EAL's lcores, this one among them, until its port has stopped. */
void lcores_drive(struct node *node);

#endif /* TESTPMD_LCORES_H */
