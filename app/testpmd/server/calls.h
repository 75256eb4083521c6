/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's side of --op call, call-read and call-write. */
#ifndef TESTPMD_CALLS_H
#define TESTPMD_CALLS_H

#include "stream.h"

/* A worker's state for serving calls. */
struct calls {
	struct streams *streams;
	uint8_t reply[O2_RPC_MESSAGE_MAX]; /* Where a call reply is written, for the library to
	                                      copy. */
};

/* Check and count a call, move its bulk, and reply. */
void calls_handle(struct calls *calls, struct o2_rpc_queue *rq, struct o2_rpc_request *request);

#endif /* TESTPMD_CALLS_H */
