/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What o2-testpmd nodes say to each other, in ordinary PUTs and GETs.
 *
 * A sender opens a stream at the receiver, and numbers its messages within that stream. The
 * receiver checks and counts them, and the sender asks it for those counts. Each such query is a
 * GET, whose match bits and offset hold the arguments, so the library gives it a deadline and
 * exactly one outcome. Release 0.1 speaks this protocol too, so nothing in it may change its
 * meaning.
 */
#ifndef TESTPMD_PROTOCOL_H
#define TESTPMD_PROTOCOL_H

#include <stdint.h>

#include "tally.h"

enum portal {
	PORTAL_DATA = 40,    /* Match bits: the stream's handle, then the message's number. */
	PORTAL_QUERY = 41,   /* Match bits: see query_bits(). Answered with a struct answer. */
	PORTAL_MAIL = 42,    /* Orders and their replies, as JSON. See mail.h. */
	PORTAL_ENTRIES = 43, /* As PORTAL_DATA, but the PUTs land in portal entries. */
};

enum query_type {
	/* The argument is the handle to echo to, or 0, and the offset is the size. */
	QUERY_OPEN = 1,
	QUERY_REPORT, /* The counts of the stream that the argument names. */
	QUERY_CLOSE,  /* The same, for the last time. The offset is how many were sent. */
	QUERY_WANTED, /* Do you still have traffic for me? */
	QUERY_DIAL,   /* Dial me when the argument's microseconds have passed. */
	/*
	 * Give the argument's stream what the PREPARE_ flags ask for. The offset counts the buffers
	 * of a working set, or is 0 for none. Release 0.1 refuses this query.
	 */
	QUERY_PREPARE,
};

#define OPEN_VERIFY (1U << 0)
#define OPEN_ORDERED (1U << 1) /* Small messages use one connection, and so keep their order. */
#define OPEN_GET (1U << 2)
#define OPEN_RAILS (1U << 3)      /* The messages may come from any NID of the sender. */
#define OPEN_CALLS (1U << 4)      /* The messages are calls; with OPEN_GET, --op call-read. */
#define OPEN_BULK (1U << 5)       /* The calls move bulk. */
#define PREPARE_ENTRIES (1U << 0) /* Post entries on PORTAL_ENTRIES. */
#define OPEN_POOLS_SHIFT 8        /* From here, a bit for each pool of buffers that it will need. */
#define CLOSE_EXACT (1U << 0)     /* No send failed, so whatever is missing was lost. */

static inline uint64_t
query_bits(enum query_type type, uint16_t flags, uint32_t argument)
{
	return (uint64_t)type << 48 | (uint64_t)flags << 32 | argument;
}

static inline uint64_t
data_bits(uint32_t handle, uint32_t number)
{
	return (uint64_t)handle << 32 | number;
}

#define CALL_SERVICE 40

/*
 * A call's operation is the index of its stream, which is the lower half of the stream's handle.
 * Its call request starts with its data_bits(), unless --size is too small for that.
 */
#define CALL_QUERY UINT16_MAX /* This operation carries a query, and replies with its answer. */

struct query_arguments {
	uint64_t bits;   /* As the match bits of the GET... */
	uint64_t offset; /* ...and as its offset. */
};

/* An answer from a node of another protocol version or byte order has another value here. */
#define ANSWER_MAGIC 0x6f32747000000001ULL

struct answer {
	uint64_t magic;
	int32_t status;
	uint32_t value; /* OPEN: the handle. WANTED: yes or no. */
	struct tally tally;
	char text[424]; /* If the status is an error, this says why. */
};

#endif /* TESTPMD_PROTOCOL_H */
