/* SPDX-License-Identifier: BSD-3-Clause */
/* Two plain libibverbs endpoints in one process, joined through rdma_cm. */
#ifndef MLX5_MODEL_RIG_H
#define MLX5_MODEL_RIG_H

#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>

#define RIG_DEPTH 64
#define RIG_INLINE 188
#define RIG_MEMORY 65536

/* For steps that are not what a test is about. */
#define MUST(condition) \
	((condition) ? (void)0 : err(EXIT_FAILURE, "%s:%d: %s", __FILE__, __LINE__, #condition))

struct end {
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *cq_ex;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_mr *mr;
	uint8_t memory[RIG_MEMORY];
};

struct rig {
	bool shared_receives;
	int cq_entries; /* 0: enough. */
	struct rdma_cm_id *listener;
	struct end client;
	struct end server;
};

/* Waits for the next event, which must be of that type. The caller acknowledges it. */
struct rdma_cm_event *rig_event(struct end *end, enum rdma_cm_event_type type);
void rig_skip_event(struct end *end, enum rdma_cm_event_type type);

/* The steps of rig_connect(), for tests of the handshake. */
void rig_listen(struct rig *rig);
void rig_resolve(struct rig *rig);
void rig_create_qp(struct rig *rig, struct end *end);
void rig_dial(struct rig *rig);
void rig_accept(struct rig *rig);

void rig_connect(struct rig *rig);
void rig_close(struct rig *rig);

void rig_post_recv(struct end *end, size_t offset, uint32_t length);
/* Waits for the next completion. */
struct ibv_wc rig_poll(struct end *end);

#endif
