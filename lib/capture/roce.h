/* SPDX-License-Identifier: BSD-3-Clause */
/* Wraps messages and private data in the RoCE v2 frames that would have carried them. */
#ifndef O2_CAPTURE_ROCE_H
#define O2_CAPTURE_ROCE_H

#include <stdint.h>

#include "record.h"
#include "wire/pack.h"

/* A pack, or its longest record shown as an IMMEDIATE. */
#define ROCE_MESSAGE_MAX PACK_LONG_MAX
#define ROCE_FRAME_MAX (ROCE_MESSAGE_MAX + 64)

struct roce_route {
	uint32_t src_addr;
	uint32_t dst_addr;
	uint32_t tag;
	uint32_t sequence;
	uint16_t service;
};

/* length is at most ROCE_MESSAGE_MAX. Returns the frame's length. */
uint32_t roce_frame(uint8_t frame[ROCE_FRAME_MAX], const struct roce_route *route,
                    enum capture_kind kind, const void *data, uint32_t length);

#endif /* O2_CAPTURE_ROCE_H */
