/* SPDX-License-Identifier: BSD-3-Clause */
/* For --pattern rails: learning all the NIDs of the peers. */
#ifndef TESTPMD_RAILS_H
#define TESTPMD_RAILS_H

#include "runtime/node.h"

/*
 * Ping each peer, and list the NIDs that it has on this node's networks. A peer that does not
 * answer in time is listed as it was given, so that the run names it. The caller frees the list's
 * array.
 */
struct nids rails_of_peers(struct node *node, const struct nids *peers, double wait);

#endif /* TESTPMD_RAILS_H */
