/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Applying the "udsp" rules. They are matched when an NI or a rule appears, and the outcome is kept
 * with the NI, so that choosing a path reads no rule.
 */
#ifndef O2_LNET_PREFERENCE_H
#define O2_LNET_PREFERENCE_H

#include "lnet.h"

/* With the lock held: work out what the node's rules say of a local or a remote NID. */
void lnet_preference_apply(const struct o2_lnet *lnet, o2_nid_t nid, bool local,
                           struct lnet_preference *preference);

#endif /* O2_LNET_PREFERENCE_H */
