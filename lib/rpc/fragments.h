/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting a bulk buffer, which may have any number of fragments, into pieces for descriptors. */
#ifndef O2_RPC_FRAGMENTS_H
#define O2_RPC_FRAGMENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "o2_rpc.h"
#include "o2_tx.h"

/* Where the last piece began, so that finding the next takes few steps. It starts as zeroes. */
struct fragment_cursor {
	uint64_t start; /* the offset in the buffer of the fragment at index */
	uint32_t index;
};

/* Whether the members agree with each other. Whether mem holds the data is for the port to say. */
bool bulk_is_valid(const struct o2_bulk *bulk);

/* A length, up to O2_MTU, such that no piece that long covers more than O2_MAX_FRAGS fragments. */
uint32_t bulk_piece_max(const struct o2_bulk *bulk);

/*
 * Set a descriptor's buf, length, iovcnt and mem to a range that lies within a valid buffer. A
 * scattered buffer needs iov, with room for O2_MAX_FRAGS, and its piece ends early when that is
 * full.
 */
void bulk_cut(const struct o2_bulk *bulk, struct fragment_cursor *cursor, uint64_t offset,
              uint32_t length, struct iovec *iov, struct o2_tx *tx);

#endif /* O2_RPC_FRAGMENTS_H */
