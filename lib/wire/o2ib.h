/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib wire format, version 2. Fields are in the sender's byte order. Pure functions. */
#ifndef O2_WIRE_O2IB_H
#define O2_WIRE_O2IB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lnet_header.h"

#define O2IB_MAGIC 0x0be91b91U
#define O2IB_GENERIC_MAGIC 0x45726963U /* readers of a reject accept it too */
#define O2IB_VERSION 0x12
/*
 * The version in a CONNREQ from a NID with a process number. Kernels reject a version that they do
 * not know before they read any NID, so such a NID never reaches their tables.
 */
#define O2IB_VERSION_PROCESS 0x8012
#define O2IB_MESSAGE_MAX 4096U
#define O2IB_MAX_FRAGS 257U
#define O2IB_MAX_DEPTH 255U

enum o2ib_type {
	O2IB_CONNREQ = 0xc0,
	O2IB_CONNACK = 0xc1,
	O2IB_NOOP = 0xd0,
	O2IB_IMMEDIATE = 0xd1,
	O2IB_PUT_REQ = 0xd2,
	O2IB_PUT_NAK = 0xd3,
	O2IB_PUT_ACK = 0xd4,
	O2IB_PUT_DONE = 0xd5,
	O2IB_GET_REQ = 0xd6,
	O2IB_GET_DONE = 0xd7,
};

enum o2ib_reason {
	O2IB_REJECT_CONN_RACE = 1,
	O2IB_REJECT_NO_RESOURCES = 2,
	O2IB_REJECT_FATAL = 3,
	O2IB_REJECT_CONN_UNCOMPAT = 4,
	O2IB_REJECT_CONN_STALE = 5,
	O2IB_REJECT_RDMA_FRAGS = 6,
	O2IB_REJECT_MSG_QUEUE_SIZE = 7,
	O2IB_REJECT_INVALID_SRV_ID = 8,
	O2IB_REJECT_EARLY = 9,
};

/* The credits byte of CONNREQ and CONNACK, which kernels send as 0 and never read. */
#define O2IB_CONN_NOOP (1U << 0)         /* an o2pmd node: it knows the rules below */
#define O2IB_CONN_WIN_WISH (1U << 1)     /* let this request win a race */
#define O2IB_CONN_PACKING (1U << 2)      /* see pack.h */
#define O2IB_CONN_LONG_PACKS (1U << 3)   /* packs of up to PACK_LONG_MAX */
#define O2IB_CONN_ROUTED_PACKS (1U << 4) /* packs that name other ends than the connection's */

/* The two ends, as every message names them. */
struct o2ib_ends {
	uint64_t src_nid;
	uint64_t src_incarnation;
	uint64_t dst_nid;
	uint64_t dst_incarnation;
} WIRE_PACKED;

struct o2ib_header {
	uint32_t magic;
	uint16_t version;
	uint8_t type;
	uint8_t credits;
	uint32_t length;
	uint32_t checksum;
	struct o2ib_ends ends;
} WIRE_PACKED;

struct o2ib_limits {
	uint16_t depth;
	uint16_t max_frags;
	uint32_t message_size;
} WIRE_PACKED;

struct o2ib_frag {
	uint32_t length;
	uint64_t addr;
} WIRE_PACKED;

/* Describes a sink. Its count fragments follow it. */
struct o2ib_rdma {
	uint32_t rkey;
	uint32_t count;
} WIRE_PACKED;

/* CONNREQ and CONNACK. */
struct o2ib_connect {
	struct o2ib_header header;
	struct o2ib_limits limits;
} WIRE_PACKED;

struct o2ib_immediate {
	struct o2ib_header header;
	struct lnet_header lnet;
	uint8_t payload[];
} WIRE_PACKED;

struct o2ib_put_req {
	struct o2ib_header header;
	struct lnet_header lnet;
	uint64_t cookie;
} WIRE_PACKED;

struct o2ib_put_ack {
	struct o2ib_header header;
	uint64_t source_cookie;
	uint64_t sink_cookie;
	struct o2ib_rdma sink;
} WIRE_PACKED;

struct o2ib_get_req {
	struct o2ib_header header;
	struct lnet_header lnet;
	uint64_t cookie;
	struct o2ib_rdma sink;
} WIRE_PACKED;

/* PUT_NAK, PUT_DONE and GET_DONE. */
struct o2ib_done {
	struct o2ib_header header;
	uint64_t cookie;
	int32_t status;
} WIRE_PACKED;

struct o2ib_reject {
	uint32_t magic;
	uint16_t version;
	uint8_t reason;
	uint8_t padding;
	uint64_t incarnation;
	struct o2ib_limits limits;
} WIRE_PACKED;

/*
 * Each encoder writes a whole message, with no credits and no checksum, and returns its length.
 * Our sinks are always one fragment.
 */
static inline uint32_t
o2ib_encode_header(struct o2ib_header *header, const struct o2ib_ends *ends, enum o2ib_type type,
                   uint32_t length)
{
	*header = (struct o2ib_header){O2IB_MAGIC, O2IB_VERSION, type, 0, length, 0, *ends};
	return length;
}

uint32_t o2ib_encode_connect(struct o2ib_connect *message, const struct o2ib_ends *ends,
                             enum o2ib_type type, uint8_t flags, uint16_t depth,
                             uint16_t max_frags);
uint32_t o2ib_encode_put_req(struct o2ib_put_req *message, const struct o2ib_ends *ends,
                             const struct lnet_header *lnet, uint64_t cookie);
uint32_t o2ib_encode_put_ack(struct o2ib_put_ack *message, const struct o2ib_ends *ends,
                             uint64_t source_cookie, uint64_t sink_cookie, uint32_t rkey,
                             struct o2ib_frag sink);
uint32_t o2ib_encode_get_req(struct o2ib_get_req *message, const struct o2ib_ends *ends,
                             const struct lnet_header *lnet, uint64_t cookie, uint32_t rkey,
                             struct o2ib_frag sink);
uint32_t o2ib_encode_done(struct o2ib_done *message, const struct o2ib_ends *ends,
                          enum o2ib_type type, uint64_t cookie, int32_t status);
uint32_t o2ib_encode_reject(struct o2ib_reject *reject, enum o2ib_reason reason,
                            uint64_t incarnation, uint16_t depth, uint16_t max_frags);

/* Fill in a finished message's checksum. */
void o2ib_seal(struct o2ib_header *header);

/*
 * Check the format of a received message of any type, and put it in host byte order, in place.
 * Returns NULL, or what is wrong with it. Who may send it, and when, is for the caller to check.
 */
const char *o2ib_decode(void *message, uint32_t received);

/* Read a reject's private data. Fields that it lacks become 0. False if it holds no record. */
bool o2ib_decode_reject(const void *data, uint32_t length, struct o2ib_reject *reject);

const char *o2ib_reason_text(uint8_t reason);

static inline const struct o2ib_frag *
o2ib_frags(const struct o2ib_rdma *rdma)
{
	return (const struct o2ib_frag *)(rdma + 1);
}

/* The bytes that a decoded sink takes. */
uint64_t o2ib_rdma_length(const struct o2ib_rdma *rdma);

#endif /* O2_WIRE_O2IB_H */
