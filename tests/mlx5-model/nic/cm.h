/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_cm identifiers, shared by the files that model addresses, events and the handshake. */
#ifndef MLX5_MODEL_CM_H
#define MLX5_MODEL_CM_H

#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#include "nic.h"

/* The kernel's header repeats some of the library's names. */
#define RDMA_PS_IPOIB KERNEL_PS_IPOIB
#define RDMA_PS_IB KERNEL_PS_IB
#define RDMA_PS_TCP KERNEL_PS_TCP
#define RDMA_PS_UDP KERNEL_PS_UDP
#define RDMA_MC_JOIN_FLAG_FULLMEMBER KERNEL_JOIN_FULLMEMBER
#define RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER KERNEL_JOIN_SENDONLY_FULLMEMBER
#define RDMA_MC_JOIN_FLAG_RESERVED KERNEL_JOIN_RESERVED
#define RDMA_OPTION_ID KERNEL_OPTION_ID
#define RDMA_OPTION_IB KERNEL_OPTION_IB
#define RDMA_OPTION_ID_TOS KERNEL_OPTION_ID_TOS
#define RDMA_OPTION_ID_REUSEADDR KERNEL_OPTION_ID_REUSEADDR
#define RDMA_OPTION_ID_AFONLY KERNEL_OPTION_ID_AFONLY
#define RDMA_OPTION_ID_ACK_TIMEOUT KERNEL_OPTION_ID_ACK_TIMEOUT
#define RDMA_OPTION_IB_PATH KERNEL_OPTION_IB_PATH
#include <rdma/rdma_user_cm.h>

enum cm_state {
	CM_IDLE,
	CM_BOUND,
	CM_LISTENING,
	CM_ADDR_RESOLVED,
	CM_ROUTE_RESOLVED,
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_CLOSED,
};

struct cm_channel;

struct cm_id {
	LIST_ENTRY(cm_id) link;
	struct cm_channel *channel;
	uint32_t handle;
	uint64_t user_handle; /* 0 for a request that has not been accepted. */
	unsigned int events_read;
	enum cm_state state;
	bool holds_port;
	bool reuse_address;
	struct sockaddr_in source;
	struct sockaddr_in destination;
	struct cm_id *peer;
	struct rdma_ucm_conn_param remote; /* What the peer asked for, from our side. */
	uint8_t retry_count;
	uint8_t ack_timeout; /* 0 unless RDMA_OPTION_ID_ACK_TIMEOUT has set it. */
	uint32_t send_psn;   /* Of the first packet in each direction. */
	uint32_t receive_psn;
};

typedef int cm_handler(struct cm_id *id, struct call *call);

/* cm_id.c */

LIST_HEAD(cm_id_list, cm_id);
extern struct cm_id_list cm_ids;

struct cm_id *cm_id_create(struct cm_channel *channel, uint64_t user_handle);
/* Queues an event about `id` for `owner`, which differ only for a connection request. */
void cm_post(struct cm_id *owner, struct cm_id *id, enum rdma_cm_event_type type, int status,
             const struct rdma_ucm_conn_param *param);

/* cm_address.c */

cm_handler cm_bind, cm_listen, cm_resolve_address, cm_resolve_route, cm_query_route, cm_set_option;
struct cm_id *cm_find_listener(const struct sockaddr_in *address);
enum ibv_mtu cm_path_mtu(void);

/* cm_handshake.c */

cm_handler cm_connect, cm_accept, cm_reject, cm_disconnect, cm_notify, cm_init_qp_attr;
/* Tells the peer that the id is going away, as the kernel does even for a killed process. */
void cm_abandon(struct cm_id *id);

#endif
