/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting a bulk buffer into pieces. Empty fragments are allowed, and appear in no piece. */
#include "fragments.h"

#include <rte_common.h>

bool
bulk_is_valid(const struct o2_bulk *bulk)
{
	const struct iovec *iov = bulk->buf;
	uint64_t sum = 0;

	if (bulk->reserved != 0 || (bulk->buf == NULL && (bulk->length != 0 || bulk->iovcnt != 0)))
		return false;
	for (uint32_t i = 0; i < bulk->iovcnt; i++)
		if (__builtin_add_overflow(sum, iov[i].iov_len, &sum) ||
		    (iov[i].iov_base == NULL && iov[i].iov_len != 0))
			return false;
	return bulk->iovcnt == 0 || sum == bulk->length;
}

/* A piece that covers too many fragments holds all of O2_MAX_FRAGS - 1 in a row, and more. */
uint32_t
bulk_piece_max(const struct o2_bulk *bulk)
{
	const struct iovec *iov = bulk->buf;
	uint64_t shortest = O2_MTU, span = 0;
	uint32_t first = 0, count = 0;

	for (uint32_t i = 0; bulk->iovcnt > O2_MAX_FRAGS && i < bulk->iovcnt; i++) {
		span += iov[i].iov_len;
		count += iov[i].iov_len != 0;
		for (; count == O2_MAX_FRAGS - 1; first++) {
			shortest = RTE_MIN(shortest, span);
			span -= iov[first].iov_len;
			count -= iov[first].iov_len != 0;
		}
	}
	return shortest;
}

static void
seek(const struct iovec *iov, struct fragment_cursor *cursor, uint64_t offset)
{
	while (offset < cursor->start)
		cursor->start -= iov[--cursor->index].iov_len;
	while (offset - cursor->start >= iov[cursor->index].iov_len)
		cursor->start += iov[cursor->index++].iov_len;
}

void
bulk_cut(const struct o2_bulk *bulk, struct fragment_cursor *cursor, uint64_t offset,
         uint32_t length, struct iovec *iov, struct o2_tx *tx)
{
	const struct iovec *from = bulk->buf;

	tx->mem = bulk->mem;
	tx->iovcnt = 0;
	if (bulk->iovcnt == 0) {
		tx->buf = RTE_PTR_ADD(bulk->buf, offset);
		tx->length = length;
		return;
	}
	seek(from, cursor, offset);
	offset -= cursor->start;
	tx->buf = iov;
	tx->length = 0;
	for (from += cursor->index; tx->length < length && tx->iovcnt < O2_MAX_FRAGS; from++) {
		size_t taken = RTE_MIN(from->iov_len - offset, (uint64_t)(length - tx->length));

		if (taken != 0)
			iov[tx->iovcnt++] =
				(struct iovec){RTE_PTR_ADD(from->iov_base, offset), taken};
		tx->length += taken;
		offset = 0;
	}
}
