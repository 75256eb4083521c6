/* SPDX-License-Identifier: BSD-3-Clause */
/* One thing to be captured: a message, or the private data of a step of the handshake. */
#ifndef O2_CAPTURE_RECORD_H
#define O2_CAPTURE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_nid.h"

enum capture_kind {
	CAPTURE_MESSAGE, /* a SEND */
	CAPTURE_REQUEST, /* a connection request's private data; the next two answer it */
	CAPTURE_ACCEPT,
	CAPTURE_REJECT,
};

struct capture_record {
	enum capture_kind kind;
	bool outgoing;
	uint32_t tag; /* tells connections apart; 0 for a connection request that was refused */
	o2_nid_t peer;
	uint64_t peer_incarnation;
	const void *data;
	uint32_t length;
};

#endif /* O2_CAPTURE_RECORD_H */
