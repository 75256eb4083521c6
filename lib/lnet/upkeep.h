/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Upkeep: the pings and pushes that the node makes by itself. Each peer, gateway and local NI has a
 * timer in the node's upkeep heap, which any thread may bring forward. The main queue runs the
 * timers with the lock held. Records may be freed or merged while a ping is in flight, so its
 * completion finds them again by NID. No message ever waits for upkeep.
 */
#ifndef O2_LNET_UPKEEP_H
#define O2_LNET_UPKEEP_H

#include "peer.h"

/* discovery.c: a peer's timer. It pings and pushes as needed, and forgets a peer that has gone. */
void lnet_peer_tend(struct lnet_timer *timer);

/* recovery.c: ping the peer's NIDs that are unhealthy or down. Returns when to look again. */
uint64_t lnet_peer_recover(struct lnet_peer *peer, uint64_t now);

/* recovery.c: a local NI's recovery timer. */
void lnet_ni_recover(struct lnet_timer *timer);

/* gateway.c: a gateway's timer. */
void lnet_gateway_check(struct lnet_timer *timer);

#endif /* O2_LNET_UPKEEP_H */
