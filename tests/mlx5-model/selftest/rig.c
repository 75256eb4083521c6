/* SPDX-License-Identifier: BSD-3-Clause */
/* Two plain libibverbs endpoints in one process, joined through rdma_cm. */
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "rig.h"

#define PATIENCE_MS 20000

static struct rdma_conn_param conn_param = {
	.responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};

struct rdma_cm_event *
rig_event(struct end *end, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	MUST(poll(&(struct pollfd){.fd = end->events->fd, .events = POLLIN}, 1, PATIENCE_MS) == 1);
	MUST(rdma_get_cm_event(end->events, &event) == 0);
	if (event->event != type)
		errx(EXIT_FAILURE, "got %s, not %s", rdma_event_str(event->event),
		     rdma_event_str(type));
	return event;
}

void
rig_skip_event(struct end *end, enum rdma_cm_event_type type)
{
	rdma_ack_cm_event(rig_event(end, type));
}

void
rig_listen(struct rig *rig)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {inet_addr("192.0.2.1")}};

	MUST((rig->server.events = rdma_create_event_channel()) != NULL);
	MUST(rdma_create_id(rig->server.events, &rig->listener, NULL, RDMA_PS_TCP) == 0);
	MUST(rdma_bind_addr(rig->listener, (struct sockaddr *)&address) == 0);
	MUST(rdma_listen(rig->listener, 1) == 0);
}

void
rig_resolve(struct rig *rig)
{
	struct end *end = &rig->client;

	MUST((end->events = rdma_create_event_channel()) != NULL);
	MUST(rdma_create_id(end->events, &end->id, NULL, RDMA_PS_TCP) == 0);
	MUST(rdma_resolve_addr(end->id, NULL, rdma_get_local_addr(rig->listener), PATIENCE_MS) ==
	     0);
	rig_skip_event(end, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_resolve_route(end->id, PATIENCE_MS) == 0);
	rig_skip_event(end, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void
rig_create_qp(struct rig *rig, struct end *end)
{
	struct ibv_srq_init_attr srq = {.attr = {.max_wr = RIG_DEPTH, .max_sge = 1}};
	struct ibv_cq_init_attr_ex cq = {.cqe = rig->cq_entries > 0 ? rig->cq_entries
	                                                            : 4 * RIG_DEPTH,
	                                 .wc_flags = IBV_WC_EX_WITH_BYTE_LEN};
	struct ibv_qp_init_attr_ex qp = {
		.qp_type = IBV_QPT_RC,
		.cap = {RIG_DEPTH, RIG_DEPTH, 2, 1, RIG_INLINE},
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->id->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
	                          IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_BIND_MW |
	                          IBV_QP_EX_WITH_LOCAL_INV,
	};

	MUST((end->mr = ibv_reg_mr(qp.pd, end->memory, RIG_MEMORY,
	                           IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != NULL);
	MUST((cq.channel = end->channel = ibv_create_comp_channel(end->id->verbs)) != NULL);
	MUST((end->cq_ex = ibv_create_cq_ex(end->id->verbs, &cq)) != NULL);
	qp.send_cq = qp.recv_cq = end->cq = ibv_cq_ex_to_cq(end->cq_ex);
	if (rig->shared_receives)
		MUST((qp.srq = end->srq = ibv_create_srq(qp.pd, &srq)) != NULL);
	MUST(rdma_create_qp_ex(end->id, &qp) == 0);
}

void
rig_dial(struct rig *rig)
{
	rig_resolve(rig);
	rig_create_qp(rig, &rig->client);
	MUST(rdma_connect(rig->client.id, &conn_param) == 0);
}

void
rig_accept(struct rig *rig)
{
	struct rdma_cm_event *request = rig_event(&rig->server, RDMA_CM_EVENT_CONNECT_REQUEST);

	rig->server.id = request->id;
	rdma_ack_cm_event(request);
	rig_create_qp(rig, &rig->server);
	MUST(rdma_accept(rig->server.id, &conn_param) == 0);
}

void
rig_connect(struct rig *rig)
{
	rig_listen(rig);
	rig_dial(rig);
	rig_accept(rig);
	rig_skip_event(&rig->client, RDMA_CM_EVENT_ESTABLISHED);
	rig_skip_event(&rig->server, RDMA_CM_EVENT_ESTABLISHED);
}

static void
end_close(struct end *end)
{
	if (end->cq != NULL) {
		rdma_destroy_qp(end->id);
		MUST(end->srq == NULL || ibv_destroy_srq(end->srq) == 0);
		MUST(ibv_destroy_cq(end->cq) == 0);
		MUST(ibv_destroy_comp_channel(end->channel) == 0);
		MUST(ibv_dereg_mr(end->mr) == 0);
	}
	MUST(end->id == NULL || rdma_destroy_id(end->id) == 0);
	if (end->events != NULL)
		rdma_destroy_event_channel(end->events);
}

void
rig_close(struct rig *rig)
{
	MUST(rig->listener == NULL || rdma_destroy_id(rig->listener) == 0);
	end_close(&rig->client);
	end_close(&rig->server);
}

void
rig_post_recv(struct end *end, size_t offset, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)end->memory + offset, length, end->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = offset, .sg_list = &sge, .num_sge = 1}, *bad;

	MUST((end->srq != NULL ? ibv_post_srq_recv(end->srq, &wr, &bad)
	                       : ibv_post_recv(end->id->qp, &wr, &bad)) == 0);
}

struct ibv_wc
rig_poll(struct end *end)
{
	struct ibv_wc wc;

	for (int waited_ms = 0; ibv_poll_cq(end->cq, 1, &wc) != 1; waited_ms++) {
		MUST(waited_ms < PATIENCE_MS);
		usleep(1000);
	}
	return wc;
}
