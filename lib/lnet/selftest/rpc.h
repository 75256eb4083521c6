/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages and the data pattern of lnet_selftest. Pure functions. */
#ifndef O2_LNET_SELFTEST_RPC_H
#define O2_LNET_SELFTEST_RPC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/lnet_header.h"

#define ST_TEST_PORTAL 50
#define ST_CONTROL_PORTAL 51
#define ST_REPLY_PORTAL 52 /* and bulk */

#define ST_MAGIC 0xeeb0f00dU
#define ST_VERSION 1
#define ST_BULK_LEN 1U /* the only feature: bulk lengths are bytes, not pages */
#define ST_PING_MAGIC 0xbabefaceU
#define ST_PATTERN UINT64_C(0xeeb0eeb1eeb2eeb3)
#define ST_PAGE_SIZE 4096U
#define ST_NAME_SIZE 32
#define ST_MAX_CONCURRENCY 1024
#define ST_MAX_DESTINATIONS 341
#define ST_LOOP_FOREVER UINT32_MAX

/* A request's match bits. */
enum st_service {
	ST_DEBUG = 0,
	ST_MAKE_SESSION = 1,
	ST_REMOVE_SESSION = 2,
	ST_BATCH = 3,
	ST_TEST = 4,
	ST_QUERY_STAT = 5,
	ST_BRW = 11,
	ST_PING = 12,
};

enum st_batch_op {
	ST_BATCH_RUN = 1,
	ST_BATCH_STOP = 2,
	ST_BATCH_QUERY = 3,
};

enum st_direction {
	ST_READ = 1,
	ST_WRITE = 2,
};

enum st_check {
	ST_CHECK_NONE = 1,
	ST_CHECK_SIMPLE = 2,
	ST_CHECK_FULL = 3,
};

struct st_sid {
	o2_nid_t console;
	uint64_t stamp;
} WIRE_PACKED;

#define ST_NO_SID ((struct st_sid){UINT64_MAX, UINT64_MAX})

struct st_test_request {
	uint64_t bulk_id; /* of a client's destinations */
	struct st_sid sid;
	uint64_t batch;
	uint32_t service;
	uint32_t loop;
	uint32_t concurrency;
	uint8_t is_client;
	uint8_t stop_on_error;
	uint32_t destinations;
	union {
		struct {
			uint16_t direction, check;
			uint32_t length, offset;
		} WIRE_PACKED bytes; /* with ST_BULK_LEN */
		struct {
			uint32_t direction, count, check;
		} WIRE_PACKED pages;
	};
} WIRE_PACKED;

struct st_request {
	uint64_t reply_id;
	union {
		uint64_t bulk_id;  /* of TEST and BRW */
		struct st_sid sid; /* of the control services but TEST */
		struct {
			struct st_sid sid;
			uint32_t force;
			char name[ST_NAME_SIZE];
		} WIRE_PACKED make;
		struct {
			struct st_sid sid;
			uint64_t id;
			uint32_t op, test_index, abort;
		} WIRE_PACKED batch;
		struct st_test_request test;
		struct {
			uint64_t bulk_id;
			uint32_t direction, length, check;
		} WIRE_PACKED brw;
		struct {
			uint32_t magic, sequence;
			uint64_t seconds, nanoseconds;
		} WIRE_PACKED ping;
	};
} WIRE_PACKED;

struct st_stat_reply {
	struct st_sid sid;
	uint32_t session_ms, active_batches, draining_sessions, brw_errors, ping_errors;
	uint32_t rpc_errors, rpcs_sent, rpcs_received, rpcs_dropped, rpcs_expired;
	uint64_t bulk_in, bulk_out;
	uint32_t msgs_allocated, msgs_peak, errors, sent, received, routed, dropped;
	uint64_t sent_bytes, received_bytes, routed_bytes, dropped_bytes;
} WIRE_PACKED;

struct st_reply {
	uint32_t status; /* a positive errno value */
	union {
		struct st_sid sid; /* of every control service: the node's present one */
		struct {
			struct st_sid sid;
			uint32_t timeout, batches;
			char name[ST_NAME_SIZE];
		} WIRE_PACKED debug;
		struct {
			struct st_sid sid;
			uint32_t timeout;
			char name[ST_NAME_SIZE];
		} WIRE_PACKED make;
		struct {
			struct st_sid sid;
			uint32_t active;
		} WIRE_PACKED batch;
		struct st_stat_reply stat;
		struct {
			uint32_t magic, sequence;
		} WIRE_PACKED ping;
	};
} WIRE_PACKED;

/* On the wire it is in the sender's byte order. */
struct st_message {
	uint32_t magic;
	uint32_t version;
	uint32_t type;
	uint64_t reserved;
	uint32_t features;
	union {
		struct st_request request;
		struct st_reply reply;
	};
} WIRE_PACKED;

/* An entry of a client test's bulk, in the console's byte order. */
struct st_destination {
	o2_nid_t nid;
	uint32_t pid;
} WIRE_PACKED;

enum st_kind {
	ST_REQUEST = 0,
	ST_REPLY = 1,
};

static inline bool
st_sid_equal(struct st_sid a, struct st_sid b)
{
	return a.console == b.console && a.stamp == b.stamp;
}

/* The portal of a service's requests, or -1 if we have no such service. */
int st_portal_of(uint64_t service);

/* Fill in the header, and clear the rest. */
void st_message_init(struct st_message *message, enum st_service service, enum st_kind kind,
                     uint32_t features);

/*
 * Bring a received message of length bytes to our byte order, in place. False unless it is of that
 * service and kind. Its version and its values are not judged.
 */
bool st_decode(struct st_message *message, size_t length, uint64_t service, enum st_kind kind,
               bool *swapped);

/* What each RPC of a test does. */
struct st_work {
	enum st_service service; /* ST_PING or ST_BRW */
	uint32_t features;
	uint32_t direction; /* the rest is for ST_BRW */
	uint32_t length;
	uint32_t check;
};

/* Whether a kernel can serve it. */
bool st_work_is_valid(const struct st_work *work);

/* Read a decoded TEST request. False if some value is out of range. */
bool st_read_test(const struct st_message *message, struct st_work *work);

/* Lengths are multiples of 8, and buffers are aligned to 8. */
void st_fill(void *buf, uint32_t length, uint64_t word);
/* Spoil what the check reads, so that data which never arrives cannot pass it. */
void st_spoil(void *buf, uint32_t length, enum st_check check);
/* The pattern may be in either byte order. */
bool st_verify(const void *buf, uint32_t length, enum st_check check);

#endif /* O2_LNET_SELFTEST_RPC_H */
