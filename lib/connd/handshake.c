/* SPDX-License-Identifier: BSD-3-Clause */
/* What the dialling and the accepting side of the handshake share. */
#include <string.h>

#include "internal.h"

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

	if (connd->node->capture != NULL)
		capture_add(connd->node->capture, &record);
}

void
handshake_fail(struct connd *connd, struct attempt *attempt, int status, const char *why)
{
	peer_set_error(attempt->peer, status, "%s", why);
	if (!attempt->link.passive)
		attempt->peer->failure = status;
	attempt_close(connd, attempt, NOTICE_CLOSE, status);
}

bool
handshake_offers_packing(const struct connd *connd, uint16_t depth)
{
	/* A pack has no checksum. At depth 1 no credit is kept for the responses that it may need.
	 */
	return connd->conf->packing && !connd->conf->cksum && depth > 1;
}
