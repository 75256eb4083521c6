/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The health of NIs. A failed send lowers it, and an answered ping raises it by the same step. The
 * caller holds the node's lock for every function here but lnet_is_path_fault().
 */
#ifndef O2_LNET_HEALTH_H
#define O2_LNET_HEALTH_H

#include "lnet.h"

/* A sign of life brings a retry forward to this, but no closer, in case the retry caused the sign.
 */
#define LNET_RETRY_SOON (100 * MILLISECOND)

/* Whether a descriptor's status says that its path is at fault, and not the message or the peer. */
bool lnet_is_path_fault(int status);

/*
 * Charge the failure of a message, which was sent at that time, to the parts of its path that may
 * have caused it and that have an alternative. Messages that were in flight together fail together,
 * so those sent before a part was last charged cost it nothing more.
 */
void lnet_health_charge(struct o2_lnet *lnet, const struct lnet_pair *pair, uint64_t sent_at,
                        int status, uint32_t fault);

/* A ping over this pair was answered: raise the health of every part. */
void lnet_health_credit(struct o2_lnet *lnet, const struct lnet_pair *pair);

/* There is a reason to hope that local NIs have recovered: ping from the unhealthy ones soon. */
void lnet_health_retry_local(struct o2_lnet *lnet, uint64_t nis);

/* The pause after that many failures in a row: none, then "recovery_interval", doubling. */
uint64_t lnet_backoff(const struct o2_lnet *lnet, uint32_t failures);

#endif /* O2_LNET_HEALTH_H */
