/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linked between an unchanged o2-testpmd and the library, this harms one message as a faulty fabric
 * might. O2_TAMPER is "drop", "repeat", "reorder", or "corrupt:" and a byte's offset.
 */
#include <stdlib.h>
#include <string.h>

#include <o2pmd.h>

#include "model/protocol.h"

#define VICTIM 1 /* Its number. Message 0 asks for an ACK, so the sender would miss that one. */
#define TAG_COPY 0x7a7a

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__typeof__(o2_tx_burst) __real_o2_tx_burst, __wrap_o2_tx_burst;
__typeof__(o2_tx_done) __real_o2_tx_done, __wrap_o2_tx_done;
__typeof__(o2_rx_accept) __real_o2_rx_accept, __wrap_o2_rx_accept;
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static struct o2_tx *swallowed;

static const char *
harm_is(const char *name)
{
	const char *harm = getenv("O2_TAMPER");

	return harm != NULL && strncmp(harm, name, strlen(name)) == 0 ? harm + strlen(name) : NULL;
}

static bool
is_victim(uint8_t portal, uint64_t match_bits)
{
	return portal == PORTAL_DATA && (uint32_t)match_bits == VICTIM;
}

static void
corrupt(struct o2_tx *tx)
{
	const char *offset = harm_is("corrupt:");

	if (offset != NULL)
		((uint8_t *)tx->buf)[strtoul(offset, NULL, 10)] ^= 0x10;
}

static void
send_copy(struct o2_queue *queue, const struct o2_tx *tx)
{
	struct o2_tx *copy;

	if (o2_tx_alloc(o2_queue_port(queue), &copy, 1) < 0)
		abort();
	*copy = *tx;
	copy->tag = TAG_COPY;
	__real_o2_tx_burst(queue, &copy, 1);
}

unsigned int
__wrap_o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct o2_tx *tx = txs[i];

		if (is_victim(tx->portal, tx->match_bits)) {
			if (harm_is("drop") != NULL) {
				swallowed = tx;
				continue;
			}
			if (harm_is("reorder") != NULL && i + 1 < count)
				__real_o2_tx_burst(queue, &txs[++i], 1);
			corrupt(tx);
		}
		if (__real_o2_tx_burst(queue, &tx, 1) == 0)
			abort();
		if (is_victim(tx->portal, tx->match_bits) && harm_is("repeat") != NULL)
			send_copy(queue, tx);
	}
	return count;
}

unsigned int
__wrap_o2_tx_done(struct o2_queue *queue, struct o2_tx **txs, unsigned int count)
{
	unsigned int kept = 0;

	if (swallowed != NULL) {
		txs[0] = swallowed;
		swallowed = NULL;
		return 1;
	}
	count = __real_o2_tx_done(queue, txs, count);
	for (unsigned int i = 0; i < count; i++)
		if (txs[i]->tag != TAG_COPY)
			txs[kept++] = txs[i];
	return kept;
}

void
__wrap_o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx)
{
	if (rx->op == O2_GET && is_victim(rx->portal, rx->match_bits))
		corrupt(tx);
	__real_o2_rx_accept(queue, rx, tx);
}
