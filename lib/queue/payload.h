/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A descriptor's buffers: checking them, and copying to and from them. Every copy of application
 * data goes through this file, which is how the CPU is kept away from device memory.
 */
#ifndef O2_QUEUE_PAYLOAD_H
#define O2_QUEUE_PAYLOAD_H

#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>

#include "group.h"
#include "o2_tx.h"

/* 0, or the status with which the descriptor fails. */
int payload_check(const struct o2_tx *tx, const struct queue_group *group);

/* Copy the first length bytes out of, or into, buffers for which payload_can_copy() holds. */
void payload_gather(const struct o2_tx *tx, void *to, uint32_t length);
void payload_scatter(const struct o2_tx *tx, const void *from, uint32_t length);

/* The send_copy of a driver that has none. */
void payload_copy_plainly(struct fab_qp *qp, void *to, const void *from, uint32_t length);

static inline bool
payload_is_on_device(const struct o2_tx *tx)
{
	return tx->mem != NULL && tx->mem->on_device;
}

/* Whether the payload can be copied at all. If not, only RDMA can move it. */
static inline bool
payload_can_copy(const struct o2_tx *tx)
{
	return !payload_is_on_device(tx) || tx->mem->copy != NULL;
}

/* Whether the payload is one buffer that the CPU may touch. */
static inline bool
payload_is_flat(const struct o2_tx *tx)
{
	return tx->iovcnt == 0 && !payload_is_on_device(tx);
}

static inline struct iovec
payload_frag(const struct o2_tx *tx, uint32_t index)
{
	if (tx->iovcnt == 0)
		return (struct iovec){tx->buf, tx->length};
	return ((const struct iovec *)tx->buf)[index];
}

/* Copy from size to twice size bytes, as two pieces that may overlap. */
static __rte_always_inline bool
copy_in_two(uint8_t *to, const uint8_t *from, size_t length, size_t size)
{
	if (length - size > size)
		return false;
	memcpy(to, from, size);
	memcpy(to + length - size, from + length - size, size);
	return true;
}

#define SHORT_COPY_MAX 64

/* Copy a length for which calling memcpy() would be most of the cost. False for any other. */
static __rte_always_inline bool
copy_short(uint8_t *to, const uint8_t *from, size_t length)
{
	return likely(copy_in_two(to, from, length, 8)) || copy_in_two(to, from, length, 16) ||
	       copy_in_two(to, from, length, SHORT_COPY_MAX / 2) || length == 0;
}

/* payload_scatter(), without a call where one buffer takes a few bytes. */
static __rte_always_inline void
payload_receive(const struct o2_tx *tx, const void *from, uint32_t length)
{
	if (unlikely(!payload_is_flat(tx)))
		payload_scatter(tx, from, length);
	else if (!copy_short(tx->buf, from, length))
		memcpy(tx->buf, from, length);
}

#endif /* O2_QUEUE_PAYLOAD_H */
