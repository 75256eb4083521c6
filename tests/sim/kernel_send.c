/* SPDX-License-Identifier: BSD-3-Clause */
/* The scripted kernel's outgoing messages, and the credits that they need. */
#include <errno.h>
#include <string.h>

#include "kernel.h"

#define NOOPS_MAX 2
#define PING_SINK 272

struct kernel_tx *
kernel_tx_create(struct kernel *kernel, enum o2ib_type type)
{
	struct kernel_tx *tx = sim_alloc(node_clock(kernel->node), sizeof(*tx));

	tx->type = type;
	tx->cookie = ++kernel->serial;
	tx->deadline = world_now(kernel->node->world) + kernel->script.timeout;
	tx->lnet = (struct lnet_fields){
		.src_nid = kernel->node->nid, .src_pid = O2_PID, .dst_pid = O2_PID};
	return tx;
}

/* LNet's view of a request ends with its first outcome. */
void
kernel_conclude(struct kernel *kernel, struct message *request, int status, uint32_t actual)
{
	struct kernel_tx *tx;

	if (request->finished != 0)
		return;
	ledger_complete(request, status, actual);
	TAILQ_FOREACH(tx, &kernel->unanswered, entry) {
		if (tx->request == request) {
			TAILQ_REMOVE(&kernel->unanswered, tx, entry);
			sim_free(node_clock(kernel->node), tx);
			return;
		}
	}
}

/* The tx is on no list. */
void
kernel_tx_end(struct kernel *kernel, struct kernel_tx *tx, int status)
{
	struct message *request = tx->request;

	if (request != NULL &&
	    (status != 0 || (request->order.op == O2_PUT && !request->order.ack)))
		kernel_conclude(kernel, request, status, request->order.length);
	if (tx->sink != NULL)
		kernel->dev->ops->mr_destroy(tx->sink);
	sim_free(node_clock(kernel->node), tx);
}

void
kernel_txs_fail(struct kernel *kernel, struct kernel_txs *txs, int status)
{
	for (struct kernel_tx *tx; (tx = TAILQ_FIRST(txs)) != NULL;) {
		TAILQ_REMOVE(txs, tx, entry);
		kernel_tx_end(kernel, tx, status);
	}
}

struct message *
kernel_send(struct kernel *kernel, o2_nid_t to, struct order order)
{
	struct message *request = ledger_open(kernel->node, to, order);
	enum o2ib_type bulk = order.op == O2_PUT ? O2IB_PUT_REQ : O2IB_GET_REQ;
	struct kernel_tx *tx =
		kernel_tx_create(kernel, order.length <= O2_INLINE_MAX ? O2IB_IMMEDIATE : bulk);
	struct o2_tx label;

	ledger_label(request, &label);
	tx->request = request;
	tx->id = request->id;
	tx->lnet.type = order.op == O2_PUT ? LNET_PUT : LNET_GET;
	tx->lnet.length = order.length;
	tx->lnet.dst_nid = to;
	tx->lnet.handle = LNET_NO_HANDLE;
	tx->lnet.match_bits = label.match_bits;
	tx->lnet.hdr_data = label.hdr_data;
	tx->lnet.portal = label.portal;
	tx->lnet.offset = label.offset;
	if (order.op == O2_GET || order.ack) {
		struct kernel_tx *record = kernel_tx_create(kernel, O2IB_NOOP);

		tx->lnet.handle = (struct lnet_handle){kernel->node->incarnation, request->id};
		record->request = request;
		record->deadline += 2 * kernel->script.timeout;
		TAILQ_INSERT_TAIL(&kernel->unanswered, record, entry);
	}
	kernel_route(kernel, to, tx);
	actor_wake(&kernel->node->control);
	return request;
}

/* Discovery. Its handle names message 0. */
void
kernel_ping(struct kernel_conn *conn)
{
	struct kernel_tx *tx = kernel_tx_create(conn->kernel, O2IB_IMMEDIATE);

	tx->lnet.type = LNET_GET;
	tx->lnet.length = PING_SINK;
	tx->lnet.dst_nid = conn->peer->nid;
	tx->lnet.handle.instance = conn->kernel->node->incarnation;
	tx->lnet.match_bits = O2_PING_MATCH_BITS;
	kernel_queue(conn, tx);
}

void
kernel_queue(struct kernel_conn *conn, struct kernel_tx *tx)
{
	struct kernel_txs *txs = &conn->need_nothing;

	if (tx->type == O2IB_PUT_REQ || tx->type == O2IB_GET_REQ)
		txs = &conn->need_reserved;
	else if (tx->type == O2IB_IMMEDIATE)
		txs = &conn->need_credit;
	tx->deadline = world_now(conn->kernel->node->world) + conn->kernel->script.timeout;
	TAILQ_INSERT_TAIL(txs, tx, entry);
}

/* Send bytes as they are. */
void
kernel_post(struct kernel_conn *conn, const void *message, uint32_t length)
{
	const struct fab_burst_ops *burst = conn->kernel->dev->burst;

	memcpy(burst->send_begin(conn->qp, length), message, length);
	burst->send_end(conn->qp, length);
	conn->posted++;
	conn->last_send = world_now(conn->kernel->node->world);
}

/* Returns the bytes that the descriptor's fragments take. */
static uint32_t
offer_sink(struct kernel_conn *conn, struct kernel_tx *tx, struct o2ib_rdma *rdma)
{
	struct fab_dev *dev = conn->kernel->dev;
	struct o2ib_frag *frags = (struct o2ib_frag *)(rdma + 1);
	uint32_t length = tx->lnet.length, offset = 0;

	dev->ops->mr_create(dev, NULL, length, 0, &tx->sink, NULL);
	memset(tx->sink->addr, 0, length);
	dev->burst->key_bind(conn->qp, tx->sink, tx->sink->addr, length, &tx->key);
	conn->posted++;
	rdma->rkey = tx->key.rkey;
	rdma->count = conn->kernel->script.sink_frags;
	if (!conn->kernel->node->world->misbehaving && rdma->count > conn->max_frags)
		rdma->count = conn->max_frags;
	if (rdma->count > length)
		rdma->count = length;
	for (uint32_t i = 0; i < rdma->count; i++) {
		frags[i] = (struct o2ib_frag){(length - offset) / (rdma->count - i),
		                              tx->key.addr + offset};
		offset += frags[i].length;
	}
	return rdma->count * sizeof(*frags);
}

/* Returns the message's length. */
static uint32_t
compose_body(struct kernel_conn *conn, struct kernel_tx *tx, void *message)
{
	struct o2ib_immediate *immediate = message;
	struct o2ib_put_req *put = message;
	struct o2ib_put_ack *ack = message;
	struct o2ib_get_req *get = message;
	uint32_t payload = lnet_has_payload(tx->lnet.type) ? tx->lnet.length : 0;

	switch (tx->type) {
	case O2IB_NOOP:
		return sizeof(struct o2ib_header);
	case O2IB_IMMEDIATE:
		lnet_encode(&immediate->lnet, &tx->lnet);
		memcpy(immediate->payload, payload_of(tx->id), payload);
		return sizeof(*immediate) + payload;
	case O2IB_PUT_REQ:
		lnet_encode(&put->lnet, &tx->lnet);
		put->cookie = tx->cookie;
		return sizeof(*put);
	case O2IB_PUT_ACK:
		ack->source_cookie = tx->peer_cookie;
		ack->sink_cookie = tx->cookie;
		return sizeof(*ack) + offer_sink(conn, tx, &ack->sink);
	case O2IB_GET_REQ:
		lnet_encode(&get->lnet, &tx->lnet);
		get->cookie = tx->cookie;
		return sizeof(*get) + offer_sink(conn, tx, &get->sink);
	default:
		return o2ib_encode_done(message, &conn->ends, tx->type, tx->peer_cookie,
		                        tx->status);
	}
}

static void
transmit(struct kernel_conn *conn, struct kernel_txs *from)
{
	struct kernel_tx *tx = TAILQ_FIRST(from);
	uint64_t message[O2IB_MESSAGE_MAX / sizeof(uint64_t)];
	struct o2ib_header *header = (struct o2ib_header *)message;
	bool answered =
		tx->type == O2IB_PUT_REQ || tx->type == O2IB_PUT_ACK || tx->type == O2IB_GET_REQ;

	o2ib_encode_header(header, &conn->ends, tx->type, compose_body(conn, tx, message));
	if (!conn->kernel->script.miser) {
		header->credits = conn->owed;
		conn->owed = 0;
	}
	if (conn->kernel->script.checksums)
		o2ib_seal(header);
	kernel_post(conn, message, header->length);
	tx->op = conn->posted;
	conn->noops += tx->type == O2IB_NOOP;
	TAILQ_REMOVE(from, tx, entry);
	from = answered ? &conn->awaiting_peer : &conn->awaiting_device;
	TAILQ_INSERT_TAIL(from, tx, entry);
}

void
kernel_pump(struct kernel_conn *conn)
{
	for (; conn->reserved != 0 && !TAILQ_EMPTY(&conn->need_reserved); conn->reserved--) {
		struct kernel_tx *tx = TAILQ_FIRST(&conn->need_reserved);

		TAILQ_REMOVE(&conn->need_reserved, tx, entry);
		TAILQ_INSERT_TAIL(&conn->need_credit, tx, entry);
	}
	while (!TAILQ_EMPTY(&conn->need_nothing))
		transmit(conn, &conn->need_nothing);
	for (; conn->credits != 0 && !TAILQ_EMPTY(&conn->need_credit); conn->credits--)
		transmit(conn, &conn->need_credit);
	if (conn->owed != 0 && conn->owed >= conn->depth / 2 && conn->noops < NOOPS_MAX &&
	    !conn->kernel->script.miser) {
		kernel_queue(conn, kernel_tx_create(conn->kernel, O2IB_NOOP));
		transmit(conn, &conn->need_nothing);
	}
	if (conn->flushed != conn->posted)
		conn->kernel->dev->burst->flush(conn->qp);
	conn->flushed = conn->posted;
}
