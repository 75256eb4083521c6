/* SPDX-License-Identifier: BSD-3-Clause */
/* What the dialling and the accepting side of the handshake share. */
#include <assert.h>
#include <string.h>

#include "internal.h"
#include "o2_tx.h"
#include "wire/pack.h"

static_assert(PACK_LONG_MAX <= FAB_MESSAGE_LONG, "a long pack fits a long message");

const char *
handshake_decode(const struct fab_event *event, struct o2ib_connect *message)
{
	uint32_t length = RTE_MIN((size_t)event->data_length, sizeof(*message));

	*message = (struct o2ib_connect){0};
	memcpy(message, event->data, length);
	return o2ib_decode(message, length);
}

void
handshake_record(struct connd *connd, o2_nid_t nid, uint32_t tag, enum capture_kind kind,
                 bool outgoing, const void *data, uint32_t length)
{
	struct capture_record record = {
		.kind = kind,
		.outgoing = outgoing,
		.tag = tag,
		.peer = nid,
		.data = data,
		.length = length,
	};

	if (connd->ni->capture != NULL)
		capture_add(connd->ni->capture, &record);
}

void
handshake_fail(struct connd *connd, struct attempt *attempt, int status, const char *why)
{
	peer_set_error(attempt->peer, status, "%s", why);
	if (!attempt->shared.passive)
		attempt->peer->failure = status;
	attempt_close(connd, attempt, NOTICE_CLOSE, status);
}

uint8_t
handshake_offer(const struct connd *connd, uint16_t depth)
{
	/*
	 * A pack cannot carry a checksum. At depth 1 no credit is kept for the responses that
	 * the requests in a pack may need.
	 */
	if (!connd->conf->packing || connd->conf->cksum || depth == 1)
		return O2IB_CONN_NOOP;
	return O2IB_CONN_NOOP | O2IB_CONN_PACKING | O2IB_CONN_ROUTED_PACKS |
	       (connd->dev->long_messages ? O2IB_CONN_LONG_PACKS : 0);
}

struct conn_terms
handshake_terms(const struct o2ib_connect *theirs, uint8_t offer, uint16_t depth)
{
	uint8_t shared = theirs->header.credits & offer;
	struct conn_terms terms = {
		.incarnation = theirs->header.ends.src_incarnation,
		.depth = depth,
		.max_frags = RTE_MIN(theirs->limits.max_frags, (uint16_t)O2IB_MAX_FRAGS),
		.o2pmd = (shared & O2IB_CONN_NOOP) != 0,
	};

	if (terms.o2pmd && (shared & O2IB_CONN_PACKING) != 0) {
		bool is_long = (shared & O2IB_CONN_LONG_PACKS) != 0;

		terms.pack_max = is_long ? PACK_LONG_MAX : O2IB_MESSAGE_MAX;
		terms.inline_max = is_long ? O2_INLINE_LONG : O2_INLINE_MAX;
		terms.routed_packs = (shared & O2IB_CONN_ROUTED_PACKS) != 0;
	}
	return terms;
}

uint8_t
handshake_agreed(const struct conn_terms *terms)
{
	return (terms->o2pmd ? O2IB_CONN_NOOP : 0) |
	       (terms->pack_max != 0 ? O2IB_CONN_PACKING : 0) |
	       (terms->routed_packs ? O2IB_CONN_ROUTED_PACKS : 0) |
	       (terms->pack_max == PACK_LONG_MAX ? O2IB_CONN_LONG_PACKS : 0);
}
