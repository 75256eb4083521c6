/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a node on a driver that is not built in, such as the simulator's. */
#ifndef O2_LNET_CREATE_H
#define O2_LNET_CREATE_H

#include "o2_lnet.h"
#include "port/port_internal.h"

/* As o2_lnet_open(). origins has an element for each NI of conf, or is NULL for built-in drivers.
 */
int lnet_open_from(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
                   const struct port_origin *origins, struct o2_lnet **lnet,
                   struct o2_error *error);

#endif /* O2_LNET_CREATE_H */
