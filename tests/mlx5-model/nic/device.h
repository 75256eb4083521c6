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

/* Counters are in 64-byte blocks: reported <= executed <= rung. */
struct send_queue {
	uint64_t ring;
	uint64_t record;
	uint32_t blocks;
	uint16_t rung;
	uint16_t executed;
	uint16_t reported; /* The driver may reuse only what a CQE has covered. */
	uint8_t *fetched;  /* The ring as it was when each WQE was rung. */
	bool fence_due;
	uint64_t stalled_since;
};

struct qp {
	struct object object;
	LIST_ENTRY(qp) watch_link;
	bool watched;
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
	uint32_t length;
	uint8_t *data;
};

struct completion {
	uint8_t type; /* MLX5_CQE_REQ and so on. */
	uint8_t syndrome;
	uint8_t send_opcode;
	bool solicited;
	uint16_t wqe_counter;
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
/*
 * Checks an access through a key by a QP, for a queue in `pd`, and turns `address` into the
 * client's. `access` is 0 for a local read, or one IBV_ACCESS_* flag.
 */
bool mkey_translate(const struct qp *qp, const struct object *pd, uint32_t key, unsigned int access,
                    uint64_t *address, uint64_t length);
uint8_t mkey_execute_umr(const struct qp *qp, const struct wqe *wqe);
bool mkey_invalidate(const struct qp *qp, uint32_t key);

/* cq.c */

command_handler cq_create, cq_destroy, cq_create_channel;
void cq_release(struct cq *cq);
void cq_push(struct cq *cq, const struct qp *qp, const struct completion *completion);
void cq_arm(struct cq *cq, uint32_t request);

/* qp.c */

command_handler qp_create, qp_modify, qp_query;
void qp_release(struct qp *qp);
/* Executes or flushes what it can, and leaves the rest to qp_tick(). */
void qp_progress(struct qp *qp);
void qp_fail(struct qp *qp);

/* doorbell.c */

/* Picks the QP's send register and returns the index by which libmlx5 knows it, or -EINVAL. */
int doorbell_assign(struct context *context, const struct mlx5_ib_create_qp *request,
                    struct send_register **assigned);

/* requester.c */

void wqe_load(const struct qp *qp, uint16_t index, struct wqe *wqe);
/* Reports a violation and returns the syndrome for it. */
uint8_t wqe_malformed(const struct qp *qp, const struct wqe *wqe, const char *why);
/* Returns false if a WQE has to wait for the peer. */
bool requester_run(struct qp *qp);

/* responder.c */

command_handler srq_create;
bool responder_has_buffer(struct qp *qp);
/* Delivers a message, or fills it in for a READ. Returns the requester's syndrome. */
uint8_t responder_execute(struct qp *qp, const struct message *message);
void responder_flush(struct qp *qp);

#endif
