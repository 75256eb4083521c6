/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads lnetctl's sections "net" and "ip2nets", which give the NIs and their tunables. */
#ifndef O2_CONFIG_LNETCTL_NET_H
#define O2_CONFIG_LNETCTL_NET_H

#include "reading.h"

int lnetctl_apply_nets(struct reading *reading);

#endif /* O2_CONFIG_LNETCTL_NET_H */
