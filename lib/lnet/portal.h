/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's portal entries and events. The rest of their interface is o2_portal.h. */
#ifndef O2_LNET_PORTAL_H
#define O2_LNET_PORTAL_H

struct lnet_portals;

/* NULL is allowed. */
void lnet_portals_free(struct lnet_portals *portals);

#endif /* O2_LNET_PORTAL_H */
