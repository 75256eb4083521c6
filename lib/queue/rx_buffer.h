/* SPDX-License-Identifier: BSD-3-Clause */
/* A receive buffer that a queue holds, and how a struct o2_rx names a message inside one. */
#ifndef O2_QUEUE_RX_BUFFER_H
#define O2_QUEUE_RX_BUFFER_H

#include <stdint.h>
#include <sys/queue.h>

#include "o2_rx.h"
#include "wire/pack.h"

/* What a receive buffer holds. */
enum rx_form {
	RX_FREE,      /* nothing: the record is on conn->free_buffers */
	RX_PACK,      /* one or more records */
	RX_IMMEDIATE, /* one LNet message with its payload */
	RX_OTHER,     /* any other o2ib message */
};

/* What posting the buffer again earns. */
enum rx_refund {
	REFUND_NOTHING,
	REFUND_CREDIT,   /* we owe the peer a credit */
	REFUND_RESERVED, /* we may start another rendezvous */
};

/*
 * A ticket names one use of one receive buffer. The application's struct o2_rx carries it, so that
 * a message which is settled twice matches nothing, even once its connection has been freed.
 *
 *   | uses so far: 16 | where the buffer is in its struct conn: 15 | TICKET_RESPONSE: 1 | tag: 32 |
 */
#define TICKET_RESPONSE (UINT64_C(1) << 32) /* this message holds one of the "responses" */
#define TICKET_OFFSET_SHIFT 32
#define TICKET_OFFSET_MASK 0xfffeU
#define TICKET_USE (UINT64_C(1) << 48)

/* Set in the kind of a record that is settled while an earlier record of its pack is not. */
#define RECORD_SETTLED 0x80

struct rx_buffer {
	STAILQ_ENTRY(rx_buffer) entry;
	struct conn *conn;
	void *data;
	uint64_t ticket;
	uint32_t id;        /* the driver's */
	uint8_t form;       /* enum rx_form */
	bool in_transit;    /* its messages are for another node */
	uint8_t refund;     /* enum rx_refund */
	bool settled_early; /* in a pack: some record from in_order_end on has RECORD_SETTLED */
	union {
		const struct pack_record
			*undelivered; /* in a pack of requests: the next to hand over */
		uint32_t reply_bytes; /* with responses: the payloads that have been matched */
		int32_t status;       /* on conn->refusals: what the refusal will say */
	};
	/*
	 * In a pack, this is the first record that is not yet settled or matched. For a response
	 * that is not packed, it is a flag, which is cleared so that none is matched twice.
	 */
	const struct pack_record *unsettled;
	union {
		/* In a pack: the first record with RECORD_SETTLED, or else the pack's end. */
		const struct pack_record *in_order_end;
		/* With the PUT_REQ of a REPLY: the GET that it answers, or NULL. */
		struct tx *requester;
	};
	const struct pack_record
		*last_early; /* the last record with RECORD_SETTLED, if any has it */
};

STAILQ_HEAD(rx_buffer_list, rx_buffer);

/* Where a message lies. This is what struct o2_rx has in its internal members. */
struct rx_place {
	uint64_t ticket;
	const struct pack_record *record; /* this and next are set only for a pack */
	const struct pack_record *next;
} __attribute__((may_alias));

static inline const struct rx_place *
rx_place_of(const struct o2_rx *rx)
{
	return (const void *)((const uint8_t *)rx + offsetof(struct o2_rx, internal));
}

static inline struct rx_place *
rx_place_in(struct o2_rx *rx)
{
	return (struct rx_place *)rx_place_of(rx);
}

/* The enum o2ib_type of the message in a buffer. A pack gives its own type, which is none of those.
 */
static inline uint8_t
rx_buffer_type(const struct rx_buffer *buffer)
{
	return ((const struct pack_header *)buffer->data)->type;
}

#endif /* O2_QUEUE_RX_BUFFER_H */
