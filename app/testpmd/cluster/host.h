/* SPDX-License-Identifier: BSD-3-Clause */
/* What a node says of its host, so that a slow one can be found and understood. */
#ifndef TESTPMD_HOST_H
#define TESTPMD_HOST_H

#include <jansson.h>

#include "runtime/node.h"

/*
 * Describe the host and one of its ports: names, versions, link rate, and error counters above 0.
 * With port NULL it describes the first port, and sums the errors of all.
 */
json_t *host_describe(const struct node *node, const struct o2_port *port);

#endif /* TESTPMD_HOST_H */
