/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side of a worker: it checks, counts and answers the messages of open streams. */
#ifndef TESTPMD_SERVER_H
#define TESTPMD_SERVER_H

#include <stdbool.h>
#include <stdint.h>

#include <o2pmd.h>

#include "pool.h"
#include "sequence.h"
#include "tally.h"

#define DATA_POOLS 5 /* 4 KiB to 1 MiB, each four times the one before. */
#define MAX_DIALS 64

struct worker;
struct transfer;

struct stream {
	o2_nid_t nid;
	uint32_t handle;        /* A generation, then its index in the table. Never 0. */
	uint32_t echo_to;       /* The sender's stream for echoes, or 0. */
	struct transfer *owner; /* Set if this is the stream of echoes of our own messages. */
	bool verify;
	bool ordered;
	uint32_t after_small; /* One past the latest small message. */
	struct tally tally;
	struct sequence sequence;
};

/* What a server has done for others. */
struct served {
	struct tally tally;
	uint64_t first, last; /* When its first stream opened, and its last one closed. */
	uint32_t size;        /* Of the latest stream. */
	uint32_t queue_depth; /* The smallest; 0 without a stream. */
	bool get;
};

struct server {
	struct worker *worker;
	struct stream **streams;
	uint32_t room;
	uint16_t generation;
	struct pool data[DATA_POOLS];
	struct pool answers;
	struct served closed;
	uint32_t dial_count;
	struct {
		o2_nid_t nid;
		uint64_t at;
	} dials[MAX_DIALS];
};

static inline unsigned int
server_pool_index(uint32_t length)
{
	return length <= 4096 ? 0 : (33 - __builtin_clz(length - 1) - 12) / 2;
}

static inline struct stream *
server_stream(const struct server *server, uint32_t handle, o2_nid_t nid)
{
	uint16_t index = (uint16_t)handle;
	struct stream *stream = index < server->room ? server->streams[index] : NULL;

	return stream != NULL && stream->handle == handle && stream->nid == nid ? stream : NULL;
}

/* server_data.c */

/*
 * Count, and echo if asked, the leading messages that are small and next in one stream.
 * Returns how many; the caller releases them.
 */
unsigned int server_consume(struct server *server, const struct o2_rx *rxs, unsigned int count);

/* Settle any other message of PORTAL_DATA. */
void server_receive(struct server *server, const struct o2_rx *rx);

pool_serve_fn server_serve_data;

/* server.c */

int server_init(struct server *server, struct worker *worker, struct o2_error *error);
void server_fini(struct server *server);

/* Open a stream, with the flags of a REQUEST_OPEN. Returns NULL with an error. */
struct stream *server_open(struct server *server, o2_nid_t nid, uint16_t flags,
                           struct o2_error *error);

void server_close(struct server *server, struct stream *stream);

/* Settle a message of PORTAL_REQUEST. */
void server_request(struct server *server, const struct o2_rx *rx);

/* As worker_tick(). */
uint64_t server_tick(struct server *server, uint64_t now);

/* Add what this server has done, in open streams too. */
void server_sum(const struct server *server, struct served *sum);

#endif /* TESTPMD_SERVER_H */
