/* SPDX-License-Identifier: BSD-3-Clause */
/* The InfiniBand CM's exchanges: request, reply, ready-to-use, reject and disconnect. */
#include <errno.h>
#include <string.h>

#include "cm.h"

/* Private data arrives padded with zeros to what its message can hold. */
#define REQUEST_DATA_SIZE 56
#define REPLY_DATA_SIZE 196
#define REJECT_DATA_SIZE 148

#define REJECT_TIMEOUT 4
#define REJECT_NO_LISTENER 8
#define REJECT_BY_CONSUMER 28

/* 537 ms. */
#define ACK_TIMEOUT 17
/* Just short of the wrap, and different for each id. */
#define FIRST_PSN(id) (0xffffffU - (id)->handle % 251)

/* The parameters as the other side receives them. */
static struct rdma_ucm_conn_param
as_received(const struct rdma_ucm_conn_param *sent, uint8_t data_size)
{
	struct rdma_ucm_conn_param param = *sent;

	memset(param.private_data + sent->private_data_len, 0,
	       sizeof(param.private_data) - sent->private_data_len);
	param.private_data_len = data_size;
	param.responder_resources = sent->initiator_depth;
	param.initiator_depth = sent->responder_resources;
	return param;
}

static void
deliver_reject(struct cm_id *id, int reason, const void *data, size_t length)
{
	struct rdma_ucm_conn_param param = {.private_data_len = REJECT_DATA_SIZE};

	memcpy(param.private_data, data, length);
	id->state = CM_CLOSED;
	cm_post(id, id, RDMA_CM_EVENT_REJECTED, reason, &param);
}

/* Ends the id's part in a connection, and returns the other end, if it is still there. */
static struct cm_id *
part(struct cm_id *id)
{
	struct cm_id *peer = id->peer;

	id->state = CM_CLOSED;
	id->peer = NULL;
	if (peer != NULL)
		peer->peer = NULL;
	return peer;
}

int
cm_connect(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_connect *in = call->in;
	struct cm_id *listener = cm_find_listener(&id->destination);
	struct cm_id *request;

	if (id->state != CM_ROUTE_RESOLVED || in->conn_param.private_data_len > REQUEST_DATA_SIZE)
		return -EINVAL;
	if (listener == NULL) {
		deliver_reject(id, REJECT_NO_LISTENER, "", 0);
		return 0;
	}
	request = cm_id_create(listener->channel, 0);
	request->state = CM_REQ_RECEIVED;
	request->source = id->destination;
	request->destination = id->source;
	request->remote = as_received(&in->conn_param, REQUEST_DATA_SIZE);
	request->retry_count = id->retry_count = in->conn_param.retry_count;
	request->receive_psn = id->send_psn = FIRST_PSN(id);
	request->send_psn = id->receive_psn = FIRST_PSN(request);
	request->peer = id;
	id->peer = request;
	id->state = CM_REQ_SENT;
	cm_post(listener, request, RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request->remote);
	return 0;
}

static void
establish(struct cm_id *id)
{
	id->state = CM_ESTABLISHED;
	cm_post(id, id, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
}

/* The acceptor declares the connection established, without waiting for ready-to-use. */
int
cm_notify(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_notify *in = call->in;

	if (in->event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (id->state != CM_REP_SENT)
		return id->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	establish(id);
	return 0;
}

/* An id knows only the QP at the far end, which is the one at its destination address. */
int
cm_lose_acks(uint32_t addr, uint32_t count)
{
	const struct cm_id *id;
	int found = 0;

	LIST_FOREACH(id, &cm_ids, link)
		if (id->state == CM_ESTABLISHED && id->destination.sin_addr.s_addr == htonl(addr))
			found += qp_lose_acks(id->remote.qp_num, count);
	return found;
}

/* librdmacm also uses this command, on the connecting side, to send ready-to-use. */
int
cm_accept(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_accept *in = call->in;
	struct cm_id *peer = id->peer;

	if (id->state == CM_REP_RECEIVED && !in->conn_param.valid) {
		id->state = CM_ESTABLISHED;
		if (peer->state == CM_REP_SENT)
			establish(peer);
		return 0;
	}
	if (id->state != CM_REQ_RECEIVED || in->conn_param.private_data_len > REPLY_DATA_SIZE)
		return -EINVAL;
	id->user_handle = in->uid;
	id->state = CM_REP_SENT;
	peer->state = CM_REP_RECEIVED;
	peer->remote = as_received(&in->conn_param, REPLY_DATA_SIZE);
	cm_post(peer, peer, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &peer->remote);
	return 0;
}

static bool
in_handshake(const struct cm_id *id)
{
	return id->state >= CM_REQ_SENT && id->state < CM_ESTABLISHED;
}

int
cm_reject(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_reject *in = call->in;

	if (!in_handshake(id) || in->private_data_len > REJECT_DATA_SIZE)
		return -EINVAL;
	deliver_reject(part(id), in->reason != 0 ? in->reason : REJECT_BY_CONSUMER,
	               in->private_data, in->private_data_len);
	return 0;
}

/* Whoever disconnects first hears DISCONNECTED only once the peer has answered or gone. */
static void
send_disconnect_reply(struct cm_id *id)
{
	struct cm_id *peer = part(id);

	if (peer != NULL) {
		peer->state = CM_CLOSED;
		cm_post(peer, peer, RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
	}
}

int
cm_disconnect(struct cm_id *id, struct call *call)
{
	(void)call;
	if (id->state < CM_REQ_SENT)
		return -EINVAL;
	if (id->state == CM_ESTABLISHED) {
		id->state = CM_DREQ_SENT;
		id->peer->state = CM_DREQ_RECEIVED;
		cm_post(id->peer, id->peer, RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
	} else if (id->state == CM_DREQ_RECEIVED) {
		send_disconnect_reply(id);
	}
	return 0;
}

void
cm_abandon(struct cm_id *id)
{
	if (in_handshake(id)) {
		int reason = id->state == CM_REQ_SENT ? REJECT_TIMEOUT : REJECT_BY_CONSUMER;

		deliver_reject(part(id), reason, "", 0);
	} else if (id->state == CM_ESTABLISHED || id->state == CM_DREQ_RECEIVED) {
		send_disconnect_reply(id);
	} else {
		part(id);
	}
}

int
cm_init_qp_attr(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_init_qp_attr *in = call->in;
	struct ib_uverbs_qp_attr *out = call->out;
	bool knows_peer = id->state > CM_REQ_SENT && id->state <= CM_ESTABLISHED;

	if (id->state == CM_CLOSED || (in->qp_state != IBV_QPS_INIT && !knows_peer))
		return -EINVAL;
	out->qp_state = in->qp_state;
	switch (in->qp_state) {
	case IBV_QPS_INIT:
		out->qp_attr_mask =
			IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
		out->port_num = 1;
		out->qp_access_flags =
			(knows_peer ? IBV_ACCESS_REMOTE_WRITE : 0) |
			(id->remote.responder_resources ? IBV_ACCESS_REMOTE_READ : 0);
		return 0;
	case IBV_QPS_RTR:
		out->qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
		                    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
		                    IBV_QP_MIN_RNR_TIMER;
		out->ah_attr.dlid = PORT_LID;
		out->ah_attr.port_num = 1;
		out->path_mtu = cm_path_mtu();
		out->rq_psn = id->receive_psn;
		out->dest_qp_num = id->remote.qp_num;
		out->max_dest_rd_atomic = id->remote.responder_resources;
		return 0;
	case IBV_QPS_RTS:
		out->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
		                    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
		out->sq_psn = id->send_psn;
		out->timeout = id->ack_timeout != 0 ? id->ack_timeout : ACK_TIMEOUT;
		out->retry_cnt = id->retry_count;
		/* Each side says how often the other may retry when it has no buffer. */
		out->rnr_retry = id->remote.rnr_retry_count;
		out->max_rd_atomic = id->remote.initiator_depth;
		return 0;
	default:
		return -EINVAL;
	}
}
