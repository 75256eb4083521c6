/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and copying a descriptor's fragments. */
#include "payload.h"

#include <errno.h>

int
payload_check(const struct o2_tx *tx, const struct queue_group *group)
{
	uint32_t count = tx->iovcnt == 0 ? 1 : tx->iovcnt;
	size_t total = 0;

	if (tx->length > O2_MTU || count > O2_MAX_FRAGS)
		return -EMSGSIZE;
	if (tx->iovcnt != 0 && tx->buf == NULL)
		return -EINVAL;
	if (tx->mem != NULL && tx->mem->group != group)
		return -EFAULT;
	for (uint32_t i = 0; i < count; i++) {
		struct iovec frag = payload_frag(tx, i);

		if (frag.iov_len == 0)
			continue;
		if (frag.iov_base == NULL || frag.iov_len > O2_MTU)
			return -EINVAL;
		if (tx->mem != NULL && !region_holds(tx->mem, frag.iov_base, frag.iov_len))
			return -EFAULT;
		total += frag.iov_len;
	}
	return total == tx->length ? 0 : -EINVAL;
}

static void
copy_piece(const struct o2_tx *tx, void *to, const void *from, size_t length)
{
	if (length == 0)
		return;
	if (payload_is_on_device(tx))
		tx->mem->copy(to, from, length, tx->mem->copy_arg);
	else
		memcpy(to, from, length);
}

void
payload_gather(const struct o2_tx *tx, void *to, uint32_t length)
{
	for (uint32_t i = 0, done = 0; done < length; i++) {
		struct iovec frag = payload_frag(tx, i);
		uint32_t piece = RTE_MIN(frag.iov_len, (size_t)length - done);

		copy_piece(tx, (uint8_t *)to + done, frag.iov_base, piece);
		done += piece;
	}
}

void
payload_scatter(const struct o2_tx *tx, const void *from, uint32_t length)
{
	for (uint32_t i = 0, done = 0; done < length; i++) {
		struct iovec frag = payload_frag(tx, i);
		uint32_t piece = RTE_MIN(frag.iov_len, (size_t)length - done);

		copy_piece(tx, frag.iov_base, (const uint8_t *)from + done, piece);
		done += piece;
	}
}

void
payload_copy_plainly(struct fab_qp *qp __rte_unused, void *to, const void *from, uint32_t length)
{
	memcpy(to, from, length);
}
