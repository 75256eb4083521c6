/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing ping data. o2_ping_decode() reads it. */
#ifndef O2_LNET_PING_DATA_H
#define O2_LNET_PING_DATA_H

#include "o2_conf.h"
#include "o2_lnet.h"

/* Write info in our byte order, without large NIDs. Returns the length: 32, and 16 for each NID. */
uint32_t lnet_ping_encode(void *data, const struct o2_ping_info *info);

/* Whether entry i is down only as advice. */
static inline bool
lnet_ping_is_serving(const struct o2_ping_info *info, uint32_t i)
{
	return i < O2_MAX_NIS && (info->serving >> i & 1) != 0;
}

#endif /* O2_LNET_PING_DATA_H */
