/* SPDX-License-Identifier: BSD-3-Clause */
/* The card's objects, and the calls between the files that model them. */
#ifndef MLX5_MODEL_DEVICE_H
#define MLX5_MODEL_DEVICE_H

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "nic.h"

#define SEGMENT_SIZE 16
#define MAX_SEND_WQE_SIZE 1024
#define MAX_RECV_WQE_SIZE 512
#define MAX_SEGMENTS (MAX_SEND_WQE_SIZE / SEGMENT_SIZE)
#define MAX_QUEUE_DEPTH 32768
#define MAX_MESSAGE_SIZE (1U << 30)
#define MAX_OBJECTS (1U << 24)
#define STATIC_REGISTERS 16
#define DYNAMIC_REGISTERS 256

#define PSN_MASK 0xffffff

/* The driver's part of a command or response follows the core's. */
#define DRIVER_DATA(core) ((void *)((core) + 1))

/* A completion's syndrome: MLX5_CQE_SYNDROME_*, or this. */
#define SYNDROME_NONE 0

struct send_register {
	uint64_t file_offset;
	uint64_t address; /* In the client; 0 until first used. */
	unsigned int qps;
	bool shared; /* Between threads, which cannot agree on its halves without libmlx5's lock. */
	int last_half; /* -1 if either may come next. */
};

/* An open device. */
struct context {
	LIST_ENTRY(context) link;
	pid_t pid;
	uint64_t inode;
	struct event_pipe *async_events;
	struct send_register registers[STATIC_REGISTERS + DYNAMIC_REGISTERS];
};

/* In the order in which a closing context destroys them. */
enum object_kind {
	OBJECT_QP,
	OBJECT_SRQ,
	OBJECT_CQ,
	OBJECT_MKEY,
	OBJECT_PD,
	OBJECT_KINDS,
};

/* Starts every object. The id is its handle, and its QP, CQ, SRQ or key number. */
struct object {
	enum object_kind kind;
	uint32_t id;
	struct context *context;
	struct object *pd;
	unsigned int users;
	uint64_t user_handle;
	unsigned int async_events;
};

struct cq {
	struct object object;
	uint64_t ring;
	uint64_t record;
	uint32_t entries;
	uint32_t entry_size;
	uint32_t produced;
	uint32_t consumed; /* As last read from the record. */
	bool overrun;
	enum {
		CQ_UNARMED,
		CQ_ARMED_SOLICITED,
		CQ_ARMED
	} arm;
	struct event_pipe *channel;
	unsigned int events;
	/* In the harsh mode CQEs wait here, and are written together at `write_at`. */
	TAILQ_HEAD(, held_cqe) held;
	LIST_ENTRY(cq) holding_link;
	uint64_t write_at;
	uint64_t random;
};

/* A QP's own receive ring, or a shared one, which is a linked list. */
struct recv_queue {
	const struct object *owner;
	bool shared;
	uint64_t ring;
	uint64_t record;
	uint32_t entries;
	uint32_t stride;
	uint16_t posted; /* As last read from the record. */
	uint16_t consumed;
	uint16_t head; /* Of the linked list. */
};

struct srq {
	struct object object;
	struct recv_queue queue;
};

/* What the QP remembers of a WQE that it has started. */
struct wqe_record {
	uint32_t psn;
	uint32_t length;
	bool has_digest;
	uint64_t digest; /* Of the data as it was delivered. */
};

/* Counters are in 64-byte blocks: reported <= acked <= next <= started <= rung. */
struct send_queue {
	uint64_t ring;
	uint64_t record;
	uint32_t blocks;
	uint8_t *fetched;           /* The ring as it was at each WQE's doorbell. */
	struct wqe_record *records; /* By the WQE's first block. */

	uint16_t rung;     /* Announced by a doorbell. */
	uint64_t started;  /* Tried at least once. This counter does not wrap. */
	uint64_t fenced;   /* `started` at the latest fence. */
	uint16_t next;     /* To be tried next. A retransmission moves it back. */
	uint16_t acked;    /* Finished. */
	uint16_t reported; /* Covered by a CQE in the client's memory, and so free for reuse. */

	bool fence_due;  /* The latest WQE bound a window. */
	uint8_t failure; /* The syndrome of the WQE at `failed_index`, or SYNDROME_NONE. */
	uint16_t failed_index;
	unsigned int retries; /* Since the peer last answered. */

	/* Times, in microseconds. */
	uint64_t resume_at;
	uint64_t retry_at;
	uint64_t silent_since;
	uint64_t no_buffer_since;
};

struct qp {
	struct object object;
	LIST_ENTRY(qp) watch_link;
	uint64_t wake_at; /* When qp_tick() runs it. It is on the list unless this is NEVER. */
	uint64_t serial;  /* Unlike the QP number, never reused. */
	uint64_t random;
	uint32_t acks_to_lose;
	uint32_t user_index;
	bool scatter_to_cqe;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
	struct send_register *send_register;
	struct send_queue sq;
	struct recv_queue rq;
	struct ib_uverbs_query_qp_resp attr; /* Last: it ends in a flexible array. */
};

/* A send WQE, unwrapped from the ring. */
struct wqe {
	union {
		struct mlx5_wqe_ctrl_seg ctrl;
		_Alignas(SEGMENT_SIZE) uint8_t bytes[MAX_SEND_WQE_SIZE];
	};
	uint16_t index;
	uint8_t opcode;
	uint32_t size;
	uint32_t blocks;
};

/* A message on the wire. */
struct message {
	uint8_t opcode;
	bool solicited;
	__be32 immediate;
	uint64_t remote_address;
	uint32_t rkey;
	uint32_t psn; /* Of its first packet. */
	enum ibv_mtu mtu;
	uint32_t length;
	uint8_t *data;
};

/* What came of trying a WQE once. */
struct attempt {
	enum {
		ATTEMPT_LOCAL,      /* It needed no packet, or failed before one was sent. */
		ATTEMPT_ANSWERED,   /* The responder took it, or refused it with `syndrome`. */
		ATTEMPT_NO_BUFFER,  /* The responder had no receive buffer: an RNR NAK. */
		ATTEMPT_DROPPED,    /* It or an earlier one was dropped, which is soon noticed. */
		ATTEMPT_UNANSWERED, /* Only the QP's timeout will tell. */
	} result;
	uint8_t syndrome;
};

static inline uint32_t
mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}

/* The PSN that follows a message, which takes one for each packet. */
static inline uint32_t
psn_after(uint32_t psn, const struct message *message)
{
	return (psn + MAX(1, howmany(message->length, mtu_bytes(message->mtu)))) & PSN_MASK;
}

/* Positive if `to` is ahead of `from`. */
static inline int32_t
psn_distance(uint32_t from, uint32_t to)
{
	return (int32_t)((to - from) << 8) >> 8;
}

struct completion {
	uint8_t type; /* MLX5_CQE_REQ and so on. */
	uint8_t syndrome;
	uint8_t send_opcode;
	bool solicited;
	uint16_t wqe_counter;
	uint16_t send_queue_end; /* For a send: the block after its WQE. */
	uint32_t length;
	__be32 immediate;
	const uint8_t *scatter; /* If not NULL, the payload, to go into the CQE. */
};

typedef int command_handler(struct context *context, struct call *call);

/* object.c */

/* Returns NULL when the ids have run out. */
void *object_create(struct context *context, enum object_kind kind, struct object *pd, size_t size);
/* A NULL context matches any. */
void *object_find(const struct context *context, enum object_kind kind, uint32_t id);
/* The next object of that kind with a higher id than `*id`, which it updates. */
void *object_next(const struct context *context, enum object_kind kind, uint32_t *id);
void object_raise(struct object *object, enum ibv_event_type event);
/* Returns how many of its asynchronous events were read, or -EBUSY. */
int object_destroy(struct object *object);

/* mkey.c */

command_handler mkey_register, mkey_allocate_window;
int mkey_register_dmabuf(struct context *context, struct model_dmabuf *dmabuf);
void mkey_release(struct object *object);
/*
 * Checks an access through a key by a QP, for a queue in `pd`. `access` is 0 for a local read, or
 * one IBV_ACCESS_* flag. Returns the process that maps the memory, and turns `address` into an
 * address of that process; or returns 0 to refuse.
 */
pid_t mkey_translate(const struct qp *qp, const struct object *pd, uint32_t key,
                     unsigned int access, uint64_t *address, uint64_t length);
uint8_t mkey_execute_umr(struct qp *qp, const struct wqe *wqe);
bool mkey_invalidate(const struct qp *qp, uint32_t key);

/* cq.c */

command_handler cq_create, cq_destroy, cq_create_channel;
void cq_release(struct cq *cq);
void cq_push(struct cq *cq, struct qp *qp, const struct completion *completion);
/* Writes the CQEs that the harsh mode is holding back. */
void cq_write_held(struct cq *cq);
/* Drops those of one QP. */
void cq_forget(struct cq *cq, const struct qp *qp);
void cq_arm(struct cq *cq, uint32_t request);

/* qp.c */

command_handler qp_create, qp_modify, qp_query;
void qp_release(struct qp *qp);
/* The QP that this one sends to, or NULL. */
struct qp *qp_peer(const struct qp *qp);
/* A card has written a QP's earlier CQEs by the time that it reports a change of state. */
void qp_write_held_cqes(struct qp *qp);
/* Executes or flushes what it can, and leaves the rest to qp_tick(). */
void qp_progress(struct qp *qp);
void qp_fail(struct qp *qp);

/* doorbell.c */

/* Picks the QP's send register and returns the index by which libmlx5 knows it, or -EINVAL. */
int doorbell_assign(struct context *context, const struct mlx5_ib_create_qp *request,
                    struct send_register **assigned);

/* wqe.c */

void wqe_load(const struct qp *qp, uint16_t index, struct wqe *wqe);
/* Reports a violation and returns the syndrome for it. */
uint8_t wqe_malformed(const struct qp *qp, const struct wqe *wqe, const char *why);
struct attempt wqe_attempt(struct qp *qp, const struct wqe *wqe, bool is_first);
/* Reports a violation if the WQE or its source data has changed since the card used it. */
void wqe_check_untouched(const struct qp *qp, const struct wqe *wqe);

/* requester.c */

/* A doorbell has announced the blocks before `end`. */
void requester_announce(struct qp *qp, uint16_t end);
/* Sends, completes or flushes what it can. Returns when to call it again, or NEVER. */
uint64_t requester_run(struct qp *qp);
/* A send's CQE is about to be written, after which the driver may reuse all that it covers. */
void requester_report(struct qp *qp, const struct completion *completion);

/* responder.c */

command_handler srq_create;
bool responder_has_buffer(struct qp *qp);
/* Delivers a message, or fills it in for a READ. Returns the requester's syndrome. */
uint8_t responder_execute(struct qp *qp, const struct message *message);
void responder_flush(struct qp *qp);

#endif
