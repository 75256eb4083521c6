/* SPDX-License-Identifier: BSD-3-Clause */
/* Bringing the table of peers up to date with what peers say and do. The caller holds the lock. */
#ifndef O2_LNET_LEARN_H
#define O2_LNET_LEARN_H

#include "lnet.h"

/* Ping data came over pair, as an answer or a push. info is NULL if the data was malformed. */
void lnet_learn_nids(struct o2_lnet *lnet, const struct lnet_pair *pair,
                     const struct o2_ping_info *info);

/* A connection of the NI with that index has opened or closed. */
void lnet_learn_connection(struct o2_lnet *lnet, uint32_t index,
                           const struct queue_peer_event *event);

/* A sender names a peer by nid: keep that name, and discover the peer if it is new. */
void lnet_learn_name(struct o2_lnet *lnet, o2_nid_t nid);

/* As o2_lnet_peer_add(), for NIDs that have been checked. */
int lnet_learn_configured(struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count,
                          bool multi_rail, struct o2_error *error);

#endif /* O2_LNET_LEARN_H */
