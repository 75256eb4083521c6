/* SPDX-License-Identifier: BSD-3-Clause */
/* A descriptor's buffers: checking them, and copying to and from them. */
#ifndef O2_QUEUE_PAYLOAD_H
#define O2_QUEUE_PAYLOAD_H

#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>

#include "o2_tx.h"
#include "queue.h"

/* 0, or the status with which the descriptor fails. */
int payload_check(const struct o2_tx *tx, const struct o2_port *port);

/* Copy the first length bytes. */
void payload_gather(const struct o2_tx *tx, void *to, uint32_t length);
void payload_scatter(const struct o2_tx *tx, const void *from, uint32_t length);
/* The same as a gather, into the message that send_begin gave. */
void payload_send(const struct conn *conn, const struct o2_tx *tx, void *to, uint32_t length);

/* The send_copy of a driver that has none. */
void payload_copy_plainly(struct fab_qp *qp, void *to, const void *from, uint32_t length);

static inline struct iovec
payload_frag(const struct o2_tx *tx, uint32_t index)
{
	if (tx->iovcnt == 0)
		return (struct iovec){tx->buf, tx->length};
	return ((const struct iovec *)tx->buf)[index];
}

/* memcpy(), without the call for the sizes where the call would be most of the cost. */
static inline void
copy_small(uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (likely(length - 8 <= 8)) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else if (length - 16 <= 16) {
		memcpy(to, from, 16);
		memcpy(to + length - 16, from + length - 16, 16);
	} else if (length - 32 <= 32) {
		memcpy(to, from, 32);
		memcpy(to + length - 32, from + length - 32, 32);
	} else if (length != 0) {
		memcpy(to, from, length);
	}
}

static __rte_always_inline void
copy_to_message(const struct conn *conn, uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (__builtin_constant_p(length))
		memcpy(to, from, length);
	else if (likely(length - 8 <= 8) || length < FAB_COPY_LEAST)
		copy_small(to, from, length);
	else
		conn->queue->burst.send_copy(conn->qp, to, from, length);
}

/* Zero what will be a payload's padding to 8 bytes, lest an older message show through. */
static inline void
clear_padding(uint8_t *payload, uint32_t length)
{
	if (unlikely(length % 8 != 0))
		memset(payload + (length & ~7U), 0, 8);
}

#endif /* O2_QUEUE_PAYLOAD_H */
