/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's data path: it checks and counts messages, and supplies sinks, sources and echoes. */
#ifndef TESTPMD_DATA_H
#define TESTPMD_DATA_H

#include "pool.h"
#include "runtime/worker.h"
#include "stream.h"

#define DATA_POOLS                                                                     \
	5 /* Buffers of 4 KiB to 1 MiB; each pool's are four times the previous one's. \
	   */

#define REPLY_BYTES 16384

struct data_path {
	struct worker *worker;
	struct streams streams;
	struct pool pools[DATA_POOLS];
	uint8_t replies[REPLY_BYTES]; /* Where the REPLYs of one burst are written. */
};

/* The index of the pool with the smallest buffers that hold this length. */
static inline unsigned int
data_pool_index(uint32_t length)
{
	return length <= 4096 ? 0 : (33 - __builtin_clz(length - 1) - 12) / 2;
}

/* Start to receive the worker's messages of PORTAL_DATA. */
void data_init(struct data_path *path, struct worker *worker);

/* Free what is left, after node_close(). */
void data_fini(struct data_path *path);

/* The worker's data path. */
struct data_path *data_path_of(const struct worker *worker);

/* As stream_open(), after filling the pools that the flags ask for. */
struct stream *data_open(struct data_path *path, o2_nid_t nid, uint16_t flags,
                         struct o2_error *error);

#endif /* TESTPMD_DATA_H */
