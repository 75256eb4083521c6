/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * lnet_selftest, both ways: be a test node for a kernel's "lst" console, and load another node
 * without one. It uses portals 50 to 52, and runs in the steps of the node's queues (o2_lnet.h).
 *
 * Call o2_selftest_create() once for a node, which then serves. o2_load_start() adds a load on
 * another node; drive its queue until o2_load_status() says that it is done.
 */
#ifndef O2_SELFTEST_H
#define O2_SELFTEST_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_lnet.h"

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* g++ dislikes a function named as a struct */
#endif

struct o2_selftest;

/** Zero means the default. Later releases take members from reserved, which must be zero. */
struct o2_selftest_conf {
	uint32_t session_timeout_ms; /**< The silence that ends a console's session: 100000. */
	uint32_t rpc_timeout_ms;     /**< How long an RPC of ours waits for its reply: 64000. */
	uint32_t reserved[14];
};

/**
 * Start a test node. It answers PING and BRW from anyone, and a console can make it a client or a
 * server. It registers memory when bulk traffic first needs it, up to 43 MiB per queue.
 * Any thread, as o2_portal_open().
 *
 * @param lnet The node that it runs on.
 * @param conf May be NULL.
 * @param[out] selftest The caller ends it with o2_selftest_free().
 * @param[out] error Says what failed. May be NULL.
 * @return 0; -EINVAL for a bad member; -EEXIST if one of its portals is open; -ENOMEM.
 */
int o2_selftest_create(struct o2_lnet *lnet, const struct o2_selftest_conf *conf,
                       struct o2_selftest **selftest, struct o2_error *error);

/**
 * Free the test node and its remaining loads, after o2_lnet_close() or o2_port_close(). NULL is
 * allowed. Any thread.
 */
void o2_selftest_free(struct o2_selftest *selftest);

/** Later releases take members from reserved, which is zero. */
struct o2_selftest_stats {
	uint64_t served;       /**< PING and BRW requests answered with success. */
	uint64_t served_bytes; /**< Their bulk data. */
	uint64_t corrupt;      /**< Transfers to this node whose data was wrong. */
	uint64_t requests;     /**< Requests received, of any service. */
	uint64_t dropped;      /**< Of those, the malformed ones. */
	uint64_t calls;        /**< Requests sent. */
	uint64_t expired;      /**< Of those, the unanswered ones. */
	uint64_t errors;       /**< RPCs, served or sent, that failed. */
	uint64_t bulk_in;      /**< Bytes that the server fetched. */
	uint64_t bulk_out;     /**< Bytes that the server put. */
	uint64_t reserved[6];
};

/** Read the node's counters, summed over the queues. Any thread. */
void o2_selftest_stats(const struct o2_selftest *selftest, struct o2_selftest_stats *stats);

/**
 * A load on one node, with no console. It probes the node, opens a selftest session there, keeps
 * that alive, and removes it at the end. Loads from several o2pmd nodes share a session. One that
 * belongs to anyone else is left alone, and the load fails.
 */
struct o2_load;

enum o2_load_op {
	O2_LOAD_PING = 0,
	O2_LOAD_READ = 1,  /**< The target sends the data. */
	O2_LOAD_WRITE = 2, /**< The target fetches the data. */
};

enum o2_load_check {
	O2_CHECK_FULL = 0,   /**< Every word. */
	O2_CHECK_SIMPLE = 1, /**< The first and last word; a kernel checks those of each page. */
	O2_CHECK_NONE = 2,
};

/**
 * Told of each RPC as it ends. It may call o2_load_stop().
 *
 * @param status 0; -EBADMSG for wrong data; -ETIMEDOUT; -ECANCELED; -EREMOTEIO if the target
 *   refused it; -EPROTO; or a descriptor's status.
 * @param nanoseconds The whole round trip.
 */
typedef void o2_load_fn(void *arg, int status, uint64_t nanoseconds);

/** Zero means the default. Later releases take members from reserved, which must be zero. */
struct o2_load_conf {
	o2_nid_t target;
	uint64_t count;       /**< Stop after this many RPCs. */
	uint64_t duration_ms; /**< Stop after this long. With no count either: 10000. */
	/** Start an RPC at this interval, and time it from when it was due. 0: at once. */
	uint64_t interval_ns;
	o2_load_fn *sample; /**< May be NULL. */
	void *arg;
	uint32_t size;        /**< For READ and WRITE: a multiple of 8, from 8 to O2_MTU. */
	uint32_t concurrency; /**< RPCs in flight, up to 1024: 8. */
	uint32_t patience_ms; /**< For the probe, each control RPC, and the drain: 10000. */
	uint8_t op;           /**< enum o2_load_op. */
	uint8_t check;        /**< enum o2_load_check. */
	uint64_t reserved[4];
};

/**
 * Start a load. It runs on @p lq, and is fastest on the target's home queue. Queue's thread.
 *
 * @param selftest Our test node.
 * @param lq The queue that sends its RPCs.
 * @param conf It is copied.
 * @param[out] load The caller ends it with o2_load_free().
 * @param[out] error Says what failed. May be NULL.
 * @return 0; -EINVAL for a bad member; as o2_route_lookup(); -ENOBUFS; -ENOMEM.
 */
int o2_load_start(struct o2_selftest *selftest, struct o2_lnet_queue *lq,
                  const struct o2_load_conf *conf, struct o2_load **load, struct o2_error *error);

/** Start no more RPCs, drain, and remove the session. Keep driving until done. Queue's thread. */
void o2_load_stop(struct o2_load *load);

enum o2_load_state {
	O2_LOAD_OPENING = 0,
	O2_LOAD_RUNNING = 1,
	O2_LOAD_CLOSING = 2,
	O2_LOAD_DONE = 3,
};

/** A load's progress. The library owns it, and may add members at the end. */
struct o2_load_status {
	uint32_t state;       /**< enum o2_load_state. */
	uint64_t sent;        /**< RPCs started. Once done, the sum of completed and failed. */
	uint64_t completed;   /**< With success. */
	uint64_t failed;      /**< Any failure but wrong data also ends the load. */
	uint64_t corrupt;     /**< Of the failed, those with wrong data. */
	uint64_t nanoseconds; /**< From the first RPC's start to the latest one's end. */
	/**
	 * The first thing that went wrong, with its remedy; code is 0 if nothing did. Besides an
	 * RPC's status: -ENOPROTOOPT, the target does not answer selftest; -EBUSY, it is in someone
	 * else's session; -ESRCH, it lost ours.
	 */
	struct o2_error error;
};

/** The load's progress, which lives and changes with the load. Queue's thread. */
const struct o2_load_status *o2_load_status(const struct o2_load *load);

/**
 * Free a load. If it is not done, its session is left to expire. NULL is allowed. Queue's thread,
 * outside callbacks, and before o2_selftest_free().
 */
void o2_load_free(struct o2_load *load);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif /* O2_SELFTEST_H */
