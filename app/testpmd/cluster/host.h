/* SPDX-License-Identifier: BSD-3-Clause */
/* What a node says of its host, so that a slow one can be found and understood. */
#ifndef TESTPMD_HOST_H
#define TESTPMD_HOST_H

#include <jansson.h>

#include "runtime/node.h"

/* The host's name, device and link rate, and those of its error counters that are not 0. */
json_t *host_describe(const struct node *node);

#endif /* TESTPMD_HOST_H */
