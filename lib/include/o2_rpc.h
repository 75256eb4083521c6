/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Calls: a request, any amount of bulk data, and a reply.
 *
 * A client makes a **call** (struct o2_call) to an operation of a **service** on another node. The
 * server gives the **call request** (struct o2_rpc_request) to the service's **handler**, which
 * answers with a **call reply**, at once or later. If the call names a **bulk** buffer, the handler
 * can read from it or write to it, by RDMA, when it has a buffer of its own.
 *
 * @verbatim
 *   client                                        server
 *   o2_rpc_call_burst() ---- call request ----->  the handler
 *                       ====== bulk data ======>  o2_rpc_bulk_read()
 *                       <===== bulk data =======  o2_rpc_bulk_write()
 *   the call's done()   <----- call reply ------  o2_rpc_reply()
 *   or o2_rpc_done()
 * @endverbatim
 *
 * Calls make five promises:
 * 1. A call completes exactly once. A failure says whether the handler cannot have run or may have.
 * 2. The handler runs at most once. After a connection, rail or router fails, the library sends the
 *    call again and the server recognises it, so the caller still gets its reply.
 * 3. Nothing from an earlier life of either end matches a call of this one.
 * 4. A deadline or a cancel ends that call alone.
 * 5. Once a call has completed, for any reason, nobody touches its buffers.
 *
 * Calls run in any order. They are a service of a node (o2_lnet.h), and take its portals 61 to 63.
 * Each queue of the node has a struct o2_rpc_queue, which belongs to the thread that drives that
 * queue: the "queue's thread". Handlers and other callbacks run inside o2_lnet_step(). They may
 * make calls, reply, cancel and move bulk, but must not drive the queue.
 *
 * @code
 * o2_rpc_open("192.0.2.1@o2ib", NULL, NULL, &rpc, &error);                // the server
 * o2_rpc_serve(rpc, 1, &(struct o2_rpc_service){.handler = handle}, &error);
 * o2_rpc_run(rpc, &error);
 *
 * o2_rpc_open("192.0.2.2@o2ib", NULL, NULL, &rpc, &error);                // the client
 * o2_rpc_call_wait(o2_rpc_queue(rpc, 0), &(struct o2_call){.nid = server, .service = 1});
 * o2_rpc_close(rpc);
 * @endcode
 */
#ifndef O2_RPC_H
#define O2_RPC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_buf.h"
#include "o2_conf.h"
#include "o2_error.h"
#include "o2_lnet.h"
#include "o2_mem.h"
#include "o2_nid.h"

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* g++ dislikes a function named as a struct */
#endif

#define O2_RPC_SERVICES 64U           /**< Service numbers are below this. */
#define O2_RPC_MESSAGE_MAX (1U << 20) /**< The longest call request or call reply. */
#define O2_RPC_BULK_HEADER 24U        /**< A call with bulk has this much less for its request. */
#define O2_RPC_WAITING_MAX 65536U     /**< Calls that may wait on one queue for one server. */

/** The calls of one node, as a client and as a server. */
struct o2_rpc;

/** The calls of one of the node's queues. */
struct o2_rpc_queue;

/** Zero means the default. Later releases take members from reserved, which must be zero. */
struct o2_rpc_conf {
	/** Calls in flight from one queue of a client to one server: 256, at most 1024. The lower
	 * of the two ends' values holds, and further calls wait at the client. */
	uint32_t slots;
	uint32_t max_requests; /**< Call requests that await their reply, per server queue: 4096. */
	uint32_t
		max_clients; /**< Client queues that a server queue knows: 65536, at most 131072. */
	uint32_t memory_mb;  /**< MiB of call requests and kept replies, per server queue: 64. */
	/** A server forgets a client that is silent this long. Default: the option "timeout". */
	uint32_t client_timeout_ms;
	/** A piece of bulk that takes this long is moved again: a quarter of "timeout". */
	uint32_t piece_timeout_ms;
	uint32_t reserved[10];
};

/**
 * Start EAL unless it runs already, open a node, and put calls on it. Main thread.
 *
 * @param nid This node's NID, or several with commas between. NULL takes them from @p conf.
 * @param conf The node's options, or NULL for the defaults.
 * @param rpc_conf May be NULL.
 * @param[out] rpc The caller ends it with o2_rpc_close().
 * @param[out] error Says what failed. May be NULL.
 * @return 0, or as o2_conf_set(), o2_eal_init(), o2_lnet_open() and o2_rpc_create().
 */
int o2_rpc_open(const char *nid, const struct o2_conf *conf, const struct o2_rpc_conf *rpc_conf,
                struct o2_rpc **rpc, struct o2_error *error);

/**
 * Put calls on a node that is open already. Any thread, one at a time.
 *
 * @param lnet The node.
 * @param conf May be NULL.
 * @param[out] rpc It is freed with the node.
 * @param[out] error Says what failed. May be NULL.
 * @return 0; -EINVAL for a bad member of @p conf; -EEXIST if a portal from 61 to 63 is open;
 *   -ENOMEM.
 */
int o2_rpc_create(struct o2_lnet *lnet, const struct o2_rpc_conf *conf, struct o2_rpc **rpc,
                  struct o2_error *error);

/** The node, for o2_lnet_port(), o2_lnet_stop() and driving its queues. Any thread. */
struct o2_lnet *o2_rpc_lnet(const struct o2_rpc *rpc);

/** The calls of the node's queue at @p index, or NULL past the last. Any thread. */
struct o2_rpc_queue *o2_rpc_queue(const struct o2_rpc *rpc, unsigned int index);

/** The index that o2_rpc_queue() and o2_lnet_queue_at() take for @p rq. Any thread. */
unsigned int o2_rpc_queue_index(const struct o2_rpc_queue *rq);

/**
 * Drive every queue with o2_lnet_loop() until o2_lnet_stop(): queue 0 on this thread, and each of
 * the others on a worker lcore. Main thread.
 *
 * @param rpc The calls of the node to drive.
 * @param[out] error Says what failed. May be NULL.
 * @return 0, or -EINVAL if the node has more queues than EAL has idle lcores.
 */
int o2_rpc_run(struct o2_rpc *rpc, struct o2_error *error);

/**
 * Close the node, as o2_lnet_close(). No callback runs, and calls that have not completed never
 * do. For their completions, stop the node first and drive it until it has stopped. NULL is
 * allowed.
 */
void o2_rpc_close(struct o2_rpc *rpc);

/** Memory for bulk data, of any length. */
struct o2_bulk {
	void *buf;          /**< The data; with iovcnt, an array of struct iovec. */
	uint64_t length;    /**< Bytes in all. */
	struct o2_mem *mem; /**< The region that holds all the data. With NULL it is bounced. */
	uint32_t iovcnt;    /**< 0 for one plain buffer; else the fragments, which total length. */
	uint32_t reserved;  /**< Zero. */
};

/** The server may read the call's bulk buffer. */
#define O2_CALL_SOURCE (1U << 0)
/** The server may write to the call's bulk buffer. */
#define O2_CALL_SINK (1U << 1)
/** Wait for the server until the deadline. Otherwise a call that has not been sent gives up
 * once its server has been absent, or has refused it, for a second. */
#define O2_CALL_WAIT (1U << 2)

/** What the client knows about the handler when a call completes. */
enum o2_call_outcome {
	O2_CALL_NOT_RUN = 1,      /**< It has not run, and never will. Calling again is safe. */
	O2_CALL_MAY_HAVE_RUN = 2, /**< It may have run, or may yet run, once. */
	O2_CALL_REPLIED = 3,      /**< It ran once, and this is its reply. */
};

struct o2_call;

/** Takes a completed call, which the application owns again. */
typedef void o2_call_fn(struct o2_rpc_queue *rq, struct o2_call *call);

/**
 * A call. The application provides the memory, and zeroes what it does not set. From submission
 * until completion the library owns the struct and every buffer that it names. It changes only the
 * members marked "Out", so a completed call can be made again as it is.
 */
struct o2_call {
	o2_nid_t nid;            /**< Any NID of the server. */
	uint16_t op;             /**< The operation, which only the handler interprets. */
	uint8_t service;         /**< Below O2_RPC_SERVICES. */
	uint8_t flags;           /**< O2_CALL_*. */
	uint32_t timeout_ms;     /**< The deadline, from submission; 0 for the option "timeout". */
	const void *request;     /**< The call request's data. */
	void *reply;             /**< Receives the call reply's data. */
	uint32_t request_length; /**< At most O2_RPC_MESSAGE_MAX. */
	uint32_t reply_size;     /**< The room at reply. */
	o2_call_fn *done;        /**< With NULL, the call comes back from o2_rpc_done(). */
	void *user;              /**< The application's. */
	/**
	 * Out. With O2_CALL_REPLIED it is the status that the handler gave, or else -EMSGSIZE if
	 * the reply was cut to reply_size. With another outcome it says why the call failed:
	 * - -EINVAL, -EMSGSIZE, -EFAULT: a bad member; too long a request; bulk outside its region.
	 * - -ETIMEDOUT, -ECANCELED: the deadline passed; o2_rpc_cancel().
	 * - -ESTALE: the server has restarted, or has forgotten this client.
	 * - -ENOSYS: the server has no such service. -ENODATA: it takes no calls at all.
	 * - -EUSERS: the server is at its max_clients.
	 * - -EHOSTUNREACH, -ECONNREFUSED, -ENETUNREACH: as for a descriptor.
	 * - -ENOBUFS, -ENOMEM: a limit was reached; memory ran out.
	 * - -ESHUTDOWN: this node is stopping.
	 */
	int32_t status;
	uint32_t reply_length; /**< Out: the length of the whole call reply. */
	uint32_t outcome;      /**< Out: enum o2_call_outcome. */
	uint32_t reserved;     /**< Zero. */
	uint64_t internal[12]; /**< The library's. */
	struct o2_bulk bulk;   /**< Used with O2_CALL_SOURCE, O2_CALL_SINK or both. */
};

/**
 * Make calls. Each one accepted, even an invalid one, completes exactly once on this queue, and
 * never before this function returns. It never blocks. Queue's thread.
 *
 * @param rq The caller's queue.
 * @param calls Calls that the application owns.
 * @param count How many there are.
 * @return How many were accepted, from the first. It stops at a call whose server has
 *   O2_RPC_WAITING_MAX waiting, and at one that has not completed yet, which it logs as a mistake.
 */
unsigned int o2_rpc_call_burst(struct o2_rpc_queue *rq, struct o2_call *const *calls,
                               unsigned int count);

/**
 * Collect completed calls that have no done function. Queue's thread.
 *
 * @return How many it stored in @p calls, at most @p count.
 */
unsigned int o2_rpc_done(struct o2_rpc_queue *rq, struct o2_call **calls, unsigned int count);

/**
 * Make one call, and drive the queue until it completes. The call's done
 * function is not used. Queue's thread, outside any callback. If the node has other queues, other
 * threads must drive those, since the reply may arrive on any of them.
 *
 * @return The call's status; or, with the call untouched, -EAGAIN if o2_rpc_call_burst() refuses
 *   it, and -EDEADLK inside a handler or a done function.
 */
int o2_rpc_call_wait(struct o2_rpc_queue *rq, struct o2_call *call);

/**
 * End a call with -ECANCELED, and tell its server. It completes in the queue's next step. Like a
 * call whose deadline passes, it first waits for the pieces of its bulk that are moving, which
 * takes at most piece_timeout_ms and a second. Queue's thread.
 *
 * @return 0; -ENOENT if the call has ended already; -EXDEV if it was made on another queue.
 */
int o2_rpc_cancel(struct o2_rpc_queue *rq, struct o2_call *call);

/**
 * A call at its server. It is valid, with its data, until o2_rpc_reply() takes it. The library owns
 * the struct, and may add members at the end.
 */
struct o2_rpc_request {
	o2_nid_t nid;     /**< The client's NID that the call came from. */
	uint64_t client;  /**< The same for the calls of one queue of a client, until it is idle. */
	const void *data; /**< The call request's data, aligned to 8 bytes. */
	uint32_t length;  /**< Its length. */
	uint16_t op;      /**< The operation. */
	uint8_t service;  /**< The service. */
	uint8_t flags;    /**< O2_CALL_SOURCE and O2_CALL_SINK: what the client allows. */
	uint64_t bulk_length;        /**< The length of the client's bulk buffer. */
	void *user;                  /**< The handler's, with no initial value. */
	struct o2_buf_waiter waiter; /**< The handler's, for o2_buf_wait(). */
};

/** Handles a call. It must lead to exactly one o2_rpc_reply(), even if the caller has gone. */
typedef void o2_rpc_handler_fn(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg);

/** Give each client's calls to all the node's queues in turn, and not to the client's home alone.
 */
#define O2_RPC_SPREAD (1U << 0)

/** Later releases take members from reserved, which must be zero. */
struct o2_rpc_service {
	o2_rpc_handler_fn *handler; /**< With NULL, calls come from o2_rpc_requests(). */
	void *arg;                  /**< Passed to the handler. */
	const char *name;           /**< For telemetry: at most 31 bytes. May be NULL. */
	uint32_t flags;             /**< O2_RPC_*. */
	uint32_t reserved[7];
};

/**
 * Offer a service for the rest of the node's life. Any thread, one at a time.
 *
 * @param rpc The node's calls.
 * @param number The number by which clients name the service.
 * @param service What to do with its calls.
 * @param[out] error Says what failed. May be NULL.
 * @return 0; -EINVAL for a bad number or member; -EEXIST if the number is taken.
 */
int o2_rpc_serve(struct o2_rpc *rpc, unsigned int number, const struct o2_rpc_service *service,
                 struct o2_error *error);

/**
 * Collect the call requests of services that have no handler, oldest first. Queue's thread.
 *
 * @return How many it stored in @p requests, at most @p count.
 */
unsigned int o2_rpc_requests(struct o2_rpc_queue *rq, struct o2_rpc_request **requests,
                             unsigned int count);

/**
 * Answer a call. The reply is copied, and leaves with the queue's next doorbell or step, so the
 * replies of one step share a SEND. Any thread.
 *
 * @param rq The queue that this thread drives, or NULL if it drives none.
 * @param request No longer valid if this returns 0.
 * @param status Becomes the call's status. By convention it is 0 or a negative errno value.
 * @param data The call reply's data, which may lie in the request's.
 * @param length At most O2_RPC_MESSAGE_MAX. A longer reply, or one for which there is no memory,
 *   is replaced by an empty one with the status -EMSGSIZE or -ENOMEM.
 * @return 0; -EBUSY if a bulk transfer of the call is under way; -EALREADY if the call has had its
 *   reply, a mistake that cannot be detected once the struct serves another call.
 */
int o2_rpc_reply(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status,
                 const void *data, uint32_t length);

/**
 * Whether nobody waits for the reply any more: the call was cancelled or missed its deadline, its
 * client restarted or has been silent for client_timeout_ms, or this node is stopping. Any thread.
 */
bool o2_rpc_caller_gone(const struct o2_rpc_request *request);

/**
 * Takes the result of a bulk transfer. Nobody touches the server's buffer any more.
 *
 * @param status 0, or why the transfer failed:
 *   - -ECANCELED: the caller has gone.
 *   - -EACCES, -ERANGE: the client does not allow that direction; its buffer is too short.
 *   - -EINVAL, -EFAULT, -ENOBUFS, -EOPNOTSUPP: as for a descriptor.
 */
typedef void o2_rpc_bulk_fn(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status,
                            void *arg);

/**
 * Read from the client's bulk buffer. The data moves in pipelined pieces of up to 1 MiB, over all
 * rails, and a piece that fails moves again. A call may have many transfers, at once or in turn.
 * Any thread.
 *
 * @param rq The queue that this thread drives, which runs the transfer. With NULL, the queue that
 *   received the call does.
 * @param request The call.
 * @param offset Where to start in the client's buffer.
 * @param local The server's buffer, which says how much to move. The struct is copied. The data
 *   and any iovec array are the library's until @p done.
 * @param done Called once, later, on the queue that runs the transfer. With NULL the library
 *   replies with the transfer's status and no data, so this must be the call's only transfer.
 * @param arg Passed to @p done.
 * @return 0, or -ENOMEM. Every other failure goes to @p done.
 */
int o2_rpc_bulk_read(struct o2_rpc_queue *rq, struct o2_rpc_request *request, uint64_t offset,
                     const struct o2_bulk *local, o2_rpc_bulk_fn *done, void *arg);

/**
 * Write to the client's bulk buffer, as o2_rpc_bulk_read() reads. Write each byte once in a call,
 * since a piece that was given up for lost can still arrive after a later one.
 */
int o2_rpc_bulk_write(struct o2_rpc_queue *rq, struct o2_rpc_request *request, uint64_t offset,
                      const struct o2_bulk *local, o2_rpc_bulk_fn *done, void *arg);

/** Latencies in nanoseconds, from a sample of the calls. Percentiles are good to 13%. */
struct o2_rpc_latency {
	uint64_t samples;
	uint64_t mean, p50, p99, p999, max;
};

/** One service's figures. Later releases take members from reserved, which is zero. */
struct o2_rpc_stats {
	uint64_t calls;          /**< As a client: calls accepted. */
	uint64_t completed;      /**< Those that have completed. */
	uint64_t failed;         /**< Of those, the ones without a reply. */
	uint64_t resent;         /**< Call requests sent again. */
	uint64_t handled;        /**< As a server: runs of the handler. */
	uint64_t replied;        /**< Those that have replied. */
	uint64_t abandoned;      /**< Of those, the ones whose caller had gone. */
	uint64_t duplicates;     /**< Call requests that were recognised, and not run again. */
	uint64_t deferred;       /**< Call requests that were sent back because of overload. */
	uint64_t bytes_read;     /**< Bulk read from clients. */
	uint64_t bytes_written;  /**< Bulk written to clients. */
	uint64_t pieces_retried; /**< Pieces of bulk that were moved again. */
	struct o2_rpc_latency call_latency;    /**< As a client: from submission to the reply. */
	struct o2_rpc_latency handler_latency; /**< As a server: from arrival to the reply. */
	uint64_t reserved[8];
};

/**
 * Read a service's figures, summed over the queues. Any thread.
 *
 * @return 0, or -EINVAL if @p service is not below O2_RPC_SERVICES.
 */
int o2_rpc_stats(const struct o2_rpc *rpc, unsigned int service, struct o2_rpc_stats *stats);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif /* O2_RPC_H */
