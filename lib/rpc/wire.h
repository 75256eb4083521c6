/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How calls use LNet's headers. Every message is a plain PUT, and a piece of bulk is a PUT or a
 * GET, so routers carry them all. doc/calls.md describes the exchange.
 *
 *   portal     match_bits       hdr_data   offset                     payload
 *   MESSAGES   session handle   call id    kind, service, operation   by kind
 *   REPLIES    session handle   call id    the handler's status       the call reply
 *   BULK       bulk address     0          the call's place           the data
 */
#ifndef O2_RPC_WIRE_H
#define O2_RPC_WIRE_H

#include <stddef.h>
#include <stdint.h>

#include <rte_common.h>

#include "wire/lnet_header.h"

enum rpc_portal {
	RPC_PORTAL_MESSAGES = 61,
	RPC_PORTAL_REPLIES = 62,
	RPC_PORTAL_BULK = 63,
};

/* A receiver ignores a kind that it does not know. */
enum rpc_kind {
	/* From a client to a server. */
	RPC_CALL = 0,      /* a call request */
	RPC_BULK_CALL = 1, /* the same, with a struct rpc_bulk_header before the data */
	RPC_ASK = 2,       /* the client still waits for this call */
	RPC_END = 3,       /* the client waits for this call no more */
	RPC_OPEN = 4,      /* asks for a session; match_bits is a number of the client's choice */
	RPC_CLOSE = 5,     /* the client has no more use for the session */
	RPC_CALLS = 6,     /* a bundle of call requests */

	/* From a server to a client. */
	RPC_TO_CLIENT = 0x80,
	RPC_OPENED = RPC_TO_CLIENT, /* echoes an OPEN's match_bits, with a struct rpc_opened */
	RPC_FULL = 0x81,            /* echoes them too: the server has no room for a session */
	RPC_RUNNING = 0x82,         /* answers an ASK: the handler has not replied yet */
	RPC_MISSING = 0x83,         /* answers an ASK: the server has not taken that call */
	RPC_BUSY = 0x84,            /* the server threw this copy of the request away: overload */
	RPC_STALE_CALL = 0x85,      /* it threw this copy away: it does not know the session */
	RPC_STALE = 0x86,           /* answers an ASK: it does not know the session */
	RPC_NO_SERVICE = 0x87,      /* it lacks the service, and will never run this call */
	RPC_CHECK = 0x88,           /* asks for an END if the client waits for this call no more */
	RPC_REPLIES = 0x89,         /* a bundle of call replies */
};

static inline uint32_t
rpc_word(enum rpc_kind kind, uint8_t service, uint16_t op)
{
	return (uint32_t)kind << 24 | (uint32_t)service << 16 | op;
}

static inline uint8_t
rpc_word_kind(uint32_t word)
{
	return word >> 24;
}

static inline uint8_t
rpc_word_service(uint32_t word)
{
	return word >> 16;
}

/*
 * A call's place names its client's queue (7 bits), that queue's session (15) and the session's
 * slot (10). A call id is a sequence number (32), which rises with each call in that slot, above
 * the place.
 */
#define RPC_MAX_SLOTS 1024U
#define RPC_MAX_SESSIONS 32768U
#define RPC_NEXT_CALL (UINT64_C(1) << 32)

static inline uint32_t
rpc_place(uint32_t queue, uint32_t session, uint32_t slot)
{
	return queue << 25 | session << 10 | slot;
}

static inline uint32_t
rpc_place_queue(uint32_t place)
{
	return place >> 25;
}

static inline uint32_t
rpc_place_session(uint32_t place)
{
	return place >> 10 & (RPC_MAX_SESSIONS - 1);
}

static inline uint32_t
rpc_place_slot(uint32_t place)
{
	return place & (RPC_MAX_SLOTS - 1);
}

static inline uint32_t
rpc_id_sequence(uint64_t id)
{
	return id >> 32;
}

/*
 * A session handle is a serial number (40 bits), the server's queue (7) and that queue's client
 * record (17). Each life of a server starts its serial numbers at random.
 */
#define RPC_MAX_CLIENTS 131072U

static inline uint64_t
rpc_handle(uint64_t serial, uint32_t queue, uint32_t client)
{
	return serial << 24 | queue << 17 | client;
}

static inline uint32_t
rpc_handle_queue(uint64_t handle)
{
	return handle >> 17 & 127;
}

static inline uint32_t
rpc_handle_client(uint64_t handle)
{
	return handle & (RPC_MAX_CLIENTS - 1);
}

/*
 * The structs below are little-endian.
 *
 * A bundle carries the short requests or replies of one session in one PUT, so that the port and
 * any router do their work once for all of them. It is a row of records, each followed by its data,
 * padded to 8 bytes. The PUT's hdr_data is the first record's id.
 */
struct rpc_record {
	uint64_t id;
	uint32_t word; /* what a PUT of its own would have as its offset */
	uint32_t length;
} WIRE_PACKED;

static inline size_t
rpc_record_size(uint32_t length)
{
	return (sizeof(struct rpc_record) + length + 7) & ~(size_t)7;
}

/* Whether a whole record lies at this place in a bundle that ends at end. */
static inline bool
rpc_record_fits(const struct rpc_record *record, uintptr_t end)
{
	uintptr_t data = (uintptr_t)record + sizeof(*record);

	return data <= end && le32toh(record->length) <= end - data;
}

static inline const struct rpc_record *
rpc_record_next(const struct rpc_record *record)
{
	return RTE_PTR_ADD(record, rpc_record_size(le32toh(record->length)));
}

struct rpc_opened {
	uint64_t handle;
	uint32_t slots;      /* the most that the client may use */
	uint32_t timeout_ms; /* the server forgets a session that is silent for this long */
} WIRE_PACKED;

/*
 * A client gives each bulk buffer a range of 64-bit addresses that it never uses again, starting at
 * random in each life. So a late piece of another call falls outside the range.
 */
struct rpc_bulk_header {
	uint64_t address;
	uint64_t length;
	uint32_t piece_max; /* no piece this long covers more than O2_MAX_FRAGS fragments */
	uint32_t flags;     /* O2_CALL_SOURCE, O2_CALL_SINK */
} WIRE_PACKED;

#endif /* O2_RPC_WIRE_H */
