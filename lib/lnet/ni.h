/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's own NIs: adding and removing them, their links, and the ping data that lists them. */
#ifndef O2_LNET_NI_H
#define O2_LNET_NI_H

#include "lnet.h"

/* Make the node's first port its first NI, before any queue runs. */
void lnet_nis_init(struct o2_lnet *lnet);

/* As o2_lnet_ni_add(), with the options of the new port. origin is NULL outside the simulator. */
int lnet_ni_open(struct o2_lnet *lnet, const struct o2_conf *conf, const struct port_origin *origin,
                 struct o2_error *error);

/* The options for a port with nid, from conf or from the node's. The caller frees them. */
int lnet_ni_conf(const struct o2_lnet *lnet, const struct o2_conf *conf, o2_nid_t nid,
                 struct o2_conf **made, struct o2_error *error);

/* Bring the state of the NIs in the set into line with their ports' links. Any thread. */
void lnet_links_check(struct o2_lnet *lnet, const struct lnet_port_set *set);

/* With the lock held: make new ping data from the NIs and advertises_routing, and push it. */
void lnet_publish(struct o2_lnet *lnet);

#endif /* O2_LNET_NI_H */
