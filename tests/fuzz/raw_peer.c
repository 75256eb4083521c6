/* SPDX-License-Identifier: BSD-3-Clause */
/* The raw peer of the fuzzing rig, on the simulated driver. */
#include "raw_peer.h"

#include <rte_common.h>

#include "fuzz.h"
#include "wire/pack.h"

#define MEMORY_SIZE (UINT16_MAX + 1)
#define DEPTH 32

/* The rig polls both ends after every event, so neither needs waking. */
void
raw_ignore_wake(struct sim_client *client __rte_unused, struct fab_cq *cq __rte_unused)
{
}

void
raw_open(struct raw_peer *peer, struct sim_net *net)
{
	struct fab_dev_conf conf = {.addr = PEER_ADDR, .service = 987, .arg = &peer->client};

	peer->client = (struct sim_client){sim_host(net, PEER_ADDR), raw_ignore_wake, NULL};
	REQUIRE(fab_sim_driver.open(&conf, &peer->dev, NULL) == 0);

	const struct fab_ops *ops = peer->dev->ops;

	REQUIRE(ops->cq_create(peer->dev, &(struct fab_cq_conf){.send_buffers = DEPTH}, &peer->cq,
	                       NULL) == 0);
	REQUIRE(ops->mr_create(peer->dev, NULL, MEMORY_SIZE, FAB_MR_REMOTE_WRITE, &peer->memory,
	                       NULL) == 0);
	REQUIRE(ops->listen(peer->dev, NULL) == 0);
}

void
raw_close(struct raw_peer *peer)
{
	for (unsigned int i = 0; i < RAW_CONNS; i++)
		raw_hang_up(peer, i);
	peer->dev->ops->mr_destroy(peer->memory);
	peer->dev->ops->cq_destroy(peer->cq);
	peer->dev->ops->close(peer->dev);
}

static void
set_private_data(struct raw_private_data *private_data, const uint8_t *data, size_t length)
{
	private_data->length = RTE_MIN(length, sizeof(private_data->bytes));
	memcpy(private_data->bytes, data, private_data->length);
}

void
raw_set_answer(struct raw_peer *peer, bool accepts, const uint8_t *data, size_t length)
{
	peer->accepts = accepts;
	set_private_data(&peer->answer, data, length);
}

void
raw_dial(struct raw_peer *peer, unsigned int index, const uint8_t *data, size_t length)
{
	struct raw_conn *conn = &peer->conns[index];

	if (conn->ep != NULL)
		return;
	REQUIRE(peer->dev->ops->resolve(peer->dev, PORT_ADDR, &conn->ep) == 0);
	conn->ep->context = conn;
	set_private_data(&conn->request, data, length);
}

/* A message's place in the port's memory, or its cookie, shows only once it has been sent. */
static void
learn(struct raw_secrets *secrets, const void *message, uint32_t length)
{
	const struct o2ib_get_req *get = message;
	const struct o2ib_put_ack *ack = message;
	const struct o2ib_rdma *sink = NULL;
	struct lnet_fields fields;

	if (pack_is_pack(message, length)) {
		pack_decode(RTE_PTR_ADD(message, sizeof(struct pack_header)), &fields);
		secrets->handle = fields.handle;
		return;
	}

	uint8_t type = get->header.type;

	if (type == O2IB_IMMEDIATE || type == O2IB_PUT_REQ || type == O2IB_GET_REQ)
		secrets->handle = get->lnet.handle;
	if (type == O2IB_PUT_REQ || type == O2IB_GET_REQ)
		secrets->cookie = get->cookie;
	if (type == O2IB_PUT_ACK)
		secrets->cookie = ack->sink_cookie;
	if (type == O2IB_GET_REQ || type == O2IB_PUT_ACK) {
		sink = type == O2IB_GET_REQ ? &get->sink : &ack->sink;
		secrets->rkey = sink->rkey;
		secrets->sink_addr = o2ib_frags(sink)->addr;
	}
}

static void
echo_secrets(const struct raw_peer *peer, void *message)
{
	struct o2ib_get_req *get = message;
	struct o2ib_put_ack *ack = message;
	uint8_t type = get->header.type;

	if (pack_is_pack(message, FAB_MESSAGE_MAX))
		memcpy(RTE_PTR_ADD(message,
		                   sizeof(struct pack_header) + sizeof(struct pack_record)),
		       &peer->secrets.handle, sizeof(peer->secrets.handle));
	else if (type == O2IB_IMMEDIATE || type == O2IB_PUT_REQ)
		get->lnet.handle = peer->secrets.handle;
	else if (type != O2IB_GET_REQ)
		((struct o2ib_done *)message)->cookie = peer->secrets.cookie;

	if (type == O2IB_GET_REQ || type == O2IB_PUT_ACK) {
		struct o2ib_rdma *sink = type == O2IB_GET_REQ ? &get->sink : &ack->sink;
		struct o2ib_frag *frags = (struct o2ib_frag *)(sink + 1);

		sink->rkey = peer->memory->rkey;
		for (uint32_t i = 0; i < RTE_MIN(sink->count, O2IB_MAX_FRAGS); i++)
			frags[i].addr += (uintptr_t)peer->memory->addr;
	}
}

void
raw_send(struct raw_peer *peer, unsigned int index, const uint8_t *data, size_t length, bool echo)
{
	const struct fab_burst_ops *burst = peer->dev->burst;
	struct raw_conn *conn = &peer->conns[index];
	uint8_t message[FAB_MESSAGE_LONG] = {0};

	length = RTE_MIN(length, (size_t)fab_message_max(peer->dev));
	memcpy(message, data, length);
	if (echo)
		echo_secrets(peer, message);

	void *buffer = conn->established && length > 0 ? burst->send_begin(conn->qp, length) : NULL;

	if (buffer == NULL)
		return;
	memcpy(buffer, message, length);
	burst->send_end(conn->qp, length);
	burst->flush(conn->qp);
}

void
raw_write(struct raw_peer *peer, unsigned int index, int32_t offset, uint16_t length)
{
	const struct fab_burst_ops *burst = peer->dev->burst;
	struct raw_conn *conn = &peer->conns[index];

	if (conn->established && length > 0 &&
	    burst->write(conn->qp, peer->memory, peer->memory->addr, length,
	                 peer->secrets.sink_addr + offset, peer->secrets.rkey) == 0)
		burst->flush(conn->qp);
}

static unsigned int
poll_cq(struct raw_peer *peer)
{
	struct fab_wc wc;

	if (peer->dev->burst->cq_poll(peer->cq, &wc, 1) != 1)
		return 0;
	if (wc.type == FAB_WC_RECV) {
		learn(&peer->secrets, wc.buffer, wc.length);
		peer->dev->burst->recv_release(peer->conns[wc.tag].qp, &wc.id, 1);
	}
	return 1;
}

void
raw_hang_up(struct raw_peer *peer, unsigned int index)
{
	const struct fab_ops *ops = peer->dev->ops;
	struct raw_conn *conn = &peer->conns[index];

	if (conn->qp != NULL) {
		ops->disconnect(conn->ep);
		peer->dev->burst->qp_detach(conn->qp);
		ops->qp_destroy(conn->qp);
	}
	if (conn->ep != NULL)
		ops->ep_destroy(conn->ep);
	if (conn->qp != NULL) {
		while (!peer->dev->burst->qp_reclaim(conn->qp))
			poll_cq(peer);
		ops->qp_free(conn->qp);
	}
	*conn = (struct raw_conn){0};
}

static void
make_qp(struct raw_peer *peer, struct raw_conn *conn)
{
	struct fab_qp_conf conf = {.tag = conn - peer->conns, .sends = DEPTH, .receives = DEPTH};

	REQUIRE(peer->dev->ops->qp_create(conn->ep, peer->cq, &conf, &conn->qp) == 0);
	peer->dev->burst->qp_attach(conn->qp);
}

static void
answer_request(struct raw_peer *peer, struct fab_ep *ep)
{
	const struct fab_ops *ops = peer->dev->ops;
	struct raw_conn *conn = peer->conns;

	while (conn < peer->conns + RAW_CONNS && conn->ep != NULL)
		conn++;
	if (!peer->accepts || conn == peer->conns + RAW_CONNS) {
		ops->reject(ep, peer->answer.bytes, peer->answer.length);
		ops->ep_destroy(ep);
		return;
	}
	conn->ep = ep;
	ep->context = conn;
	make_qp(peer, conn);
	ops->accept(ep, peer->answer.bytes, peer->answer.length);
}

unsigned int
raw_poll(struct raw_peer *peer)
{
	struct fab_event event;

	if (!peer->dev->ops->next_event(peer->dev, &event))
		return poll_cq(peer);

	struct raw_conn *conn = event.ep->context;

	if (event.type == FAB_EV_REQUEST) {
		answer_request(peer, event.ep);
	} else if (event.type == FAB_EV_RESOLVED) {
		make_qp(peer, conn);
		peer->dev->ops->connect(conn->ep, conn->request.bytes, conn->request.length);
	} else if (event.type == FAB_EV_ESTABLISHED) {
		conn->established = true;
	} else {
		raw_hang_up(peer, conn - peer->conns);
	}
	return 1;
}
