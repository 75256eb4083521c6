/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing ping data. o2_ping_decode() reads it. */
#ifndef O2_LNET_PING_DATA_H
#define O2_LNET_PING_DATA_H

#include "o2_lnet.h"

/* Write info in our byte order, without large NIDs. Returns the length: 32, and 16 for each NID. */
uint32_t lnet_ping_encode(void *data, const struct o2_ping_info *info);

#endif /* O2_LNET_PING_DATA_H */
