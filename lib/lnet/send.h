/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending on a chosen path, and what the node does with such a descriptor when it completes. */
#ifndef O2_LNET_SEND_H
#define O2_LNET_SEND_H

#include "dest.h"

/*
 * Submit a descriptor on a path just chosen, for a service that must know which path it took. The
 * node counts its load and charges a failure to the path's health, as for o2_lnet_tx_burst(), but
 * never resends it. Returns false if the next hop has too much waiting. Queue's thread.
 */
bool lnet_send_on(struct lnet_dest *dest, const struct lnet_path *path, struct o2_tx *tx);

/* lnet_send_on() without the doorbell, for which the caller calls o2_tx_submit(path->queue). */
bool lnet_add_on(struct lnet_dest *dest, const struct lnet_path *path, struct o2_tx *tx);

/* Restore completed descriptors, and take out those that are sent again. Returns how many stay. */
unsigned int lnet_sends_completed(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count);

/* Try the resends that found no room before. Returns how many went. */
unsigned int lnet_sends_retry(struct o2_lnet_queue *lq);

#endif /* O2_LNET_SEND_H */
