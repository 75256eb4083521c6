/* SPDX-License-Identifier: BSD-3-Clause */
/* Store and forward: the life of a message that has a buffer. */
#ifndef O2_ROUTER_STORE_H
#define O2_ROUTER_STORE_H

#include "state.h"

/* Move the first message of a held record into the buffer, and send it on once it is there. */
void store_message(struct router_queue *rq, struct held *held, struct router_buffer *buffer);

/* A buffer's descriptor has completed. */
void store_completed(struct router_queue *rq, struct o2_tx *tx);

/* From now until the destination takes a message, none of its messages waits for a buffer. */
void store_mark_stalled(struct router_queue *rq, struct backlog *backlog, int status);

#endif /* O2_ROUTER_STORE_H */
