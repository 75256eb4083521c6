/* SPDX-License-Identifier: BSD-3-Clause */
/* What the scripted kernel makes of each message, from the receive checks up to LNet. */
#include <errno.h>
#include <string.h>

#include "kernel.h"

/* Our request that an ACK or a REPLY answers, or NULL if LNet would drop it. */
static struct message *
request_of(struct kernel *kernel, const struct lnet_fields *lnet)
{
	struct world *world = kernel->node->world;
	uint64_t id = lnet->handle.object;

	if (lnet->handle.instance != kernel->node->incarnation)
		return NULL;
	UPSET(kernel,
	      id >= 1 && id <= world->message_count && world->messages[id]->from == kernel->node,
	      "a response with a handle that it never issued");

	struct message *request = world->messages[id];

	UPSET(kernel, (lnet->type == LNET_REPLY) == (request->order.op == O2_GET),
	      "the wrong kind of response");
	UPSET(kernel, lnet->length <= request->order.length, "a response exceeds its request");
	return request->finished == 0 ? request : NULL;
}

/* Match a PUT or a GET, as its application's habits say. NULL if nothing matches. */
static struct message *
match(struct kernel *kernel, const struct lnet_fields *lnet, const void *data)
{
	struct node *node = kernel->node;
	struct o2_rx rx = {
		.nid = lnet->src_nid,
		.match_bits = lnet->match_bits,
		.hdr_data = lnet->hdr_data,
		.data = data,
		.length = lnet->length,
		.offset = lnet->offset,
		.portal = lnet->portal,
		.op = lnet->type == LNET_PUT ? O2_PUT : O2_GET,
		.flags = lnet->type == LNET_PUT && !lnet_handle_is_none(lnet->handle) ? O2_RX_ACK
	                                                                              : 0,
		.pid = lnet->src_pid,
	};
	struct message *message = ledger_arrive(node, &rx);

	message->fate = sim_chance(node_clock(node), node->habits.drop) ? FATE_DROPPED : FATE_TAKEN;
	message->taken = lnet->length;
	if (sim_chance(node_clock(node), node->habits.cut))
		message->taken = sim_between(node_clock(node), 0, lnet->length);
	message->cut_by_kernel = message->taken == 0;
	return message->fate == FATE_TAKEN ? message : NULL;
}

/* Send the ACK or the REPLY that a request is due, on any connection. */
static void
respond(struct kernel *kernel, const struct lnet_fields *request, uint32_t length)
{
	bool reply = request->type == LNET_GET;

	if (!reply && lnet_handle_is_none(request->handle))
		return;

	struct kernel_tx *tx = kernel_tx_create(
		kernel, reply && length > O2_INLINE_MAX ? O2IB_PUT_REQ : O2IB_IMMEDIATE);

	tx->id = request->match_bits;
	tx->lnet.type = reply ? LNET_REPLY : LNET_ACK;
	tx->lnet.length = length;
	tx->lnet.dst_nid = request->src_nid;
	tx->lnet.handle = request->handle;
	tx->lnet.match_bits = request->match_bits;
	kernel_route(kernel, request->src_nid, tx);
}

static void
read_lnet(struct kernel *kernel, const struct lnet_header *header, struct lnet_fields *lnet)
{
	lnet_decode(header, lnet);
	UPSET(kernel, lnet->dst_nid == kernel->node->nid, "an LNet header for another node");
}

static void
check_ping(struct kernel_conn *conn, const struct lnet_simple_ping *ping, uint32_t length)
{
	UPSET(conn->kernel,
	      length >= sizeof(*ping) && ping->magic == LNET_PING_MAGIC &&
	              (ping->features & LNET_PING_NI_STATUS) != 0 && ping->count >= 2 &&
	              ping->entries[0].nid == O2_NID_LO && ping->entries[1].nid == conn->peer->nid,
	      "bad ping data makes it ping without end");
	conn->kernel->log.pings++;
}

static void
check_payload(struct kernel *kernel, uint32_t id, const void *data, uint32_t length)
{
	REQUIRE(kernel->node->world, memcmp(data, payload_of(id), length) == 0,
	        "guarantee 2: a kernel got the wrong bytes for message %u", id);
}

static void
on_immediate(struct kernel_conn *conn, const struct o2ib_immediate *immediate)
{
	struct kernel *kernel = conn->kernel;
	struct lnet_fields lnet;
	struct message *message;

	read_lnet(kernel, &immediate->lnet, &lnet);
	conn->owed++;
	if (lnet.type == LNET_PUT || lnet.type == LNET_GET) {
		message = match(kernel, &lnet, lnet.type == LNET_PUT ? immediate->payload : NULL);
		if (message != NULL)
			respond(kernel, &lnet, message->taken);
	} else if (lnet.type == LNET_REPLY && lnet.handle.object == 0) {
		check_ping(conn, (const void *)immediate->payload, lnet.length);
	} else if ((message = request_of(kernel, &lnet)) != NULL) {
		if (lnet.type == LNET_REPLY)
			check_payload(kernel, message->id, immediate->payload, lnet.length);
		kernel_conclude(kernel, message, 0, lnet.length);
	}
}

static void
on_put_req(struct kernel_conn *conn, const struct o2ib_put_req *put)
{
	struct kernel *kernel = conn->kernel;
	struct kernel_tx *tx = kernel_tx_create(kernel, O2IB_PUT_ACK);
	struct message *message;

	read_lnet(kernel, &put->lnet, &tx->lnet);
	if (tx->lnet.type == LNET_REPLY)
		message = tx->request = request_of(kernel, &tx->lnet);
	else if ((message = match(kernel, &tx->lnet, NULL)) != NULL)
		tx->lnet.length = message->taken;
	tx->peer_cookie = put->cookie;
	if (message != NULL && tx->lnet.length != 0) {
		tx->id = message->id;
		conn->withheld++;
	} else {
		tx->type = O2IB_PUT_NAK;
		conn->owed++;
		if (message != NULL && tx->lnet.type == LNET_PUT)
			respond(kernel, &tx->lnet, 0);
	}
	kernel_queue(conn, tx);
}

static void
write_sink(struct kernel_conn *conn, uint32_t id, const struct o2ib_rdma *sink, uint32_t length)
{
	struct kernel *kernel = conn->kernel;
	const struct o2ib_frag *frag = o2ib_frags(sink);

	UPSET(kernel, sink->count <= conn->max_frags, "a sink in too many fragments");
	for (uint32_t offset = 0; offset < length; frag++) {
		uint32_t piece = RTE_MIN(frag->length, length - offset);

		UPSET(kernel, piece != 0, "an empty fragment");
		kernel->dev->burst->write(conn->qp, kernel->payloads, payload_of(id) + offset,
		                          piece, frag->addr, sink->rkey);
		conn->posted++;
		offset += piece;
	}
}

static void
on_get_req(struct kernel_conn *conn, const struct o2ib_get_req *get)
{
	struct kernel *kernel = conn->kernel;
	struct kernel_tx *tx = kernel_tx_create(kernel, O2IB_GET_DONE);

	read_lnet(kernel, &get->lnet, &tx->lnet);
	UPSET(kernel, o2ib_rdma_length(&get->sink) == tx->lnet.length,
	      "a sink of the wrong length");

	struct message *message = match(kernel, &tx->lnet, NULL);

	tx->peer_cookie = get->cookie;
	tx->status = message != NULL ? (int32_t)message->taken : -ENODATA;
	if (message != NULL) {
		UPSET(kernel, message->taken == tx->lnet.length, "a short GET_REQ loses its data");
		write_sink(conn, message->id, &get->sink, message->taken);
	}
	conn->owed++;
	kernel_queue(conn, tx);
}

static struct kernel_tx *
take_waiting(struct kernel_conn *conn, uint64_t cookie, enum o2ib_type type)
{
	struct kernel_tx *tx = TAILQ_FIRST(&conn->awaiting_peer);

	while (tx != NULL && tx->cookie != cookie)
		tx = TAILQ_NEXT(tx, entry);
	UPSET(conn->kernel, tx != NULL && tx->type == type, "a cookie that matches nothing");
	TAILQ_REMOVE(&conn->awaiting_peer, tx, entry);
	return tx;
}

static void
on_put_ack(struct kernel_conn *conn, const struct o2ib_put_ack *ack)
{
	struct kernel_tx *tx = take_waiting(conn, ack->source_cookie, O2IB_PUT_REQ);
	uint64_t length = o2ib_rdma_length(&ack->sink);

	UPSET(conn->kernel, length != 0 && length <= tx->lnet.length, "a sink of the wrong length");
	write_sink(conn, tx->id, &ack->sink, length);
	tx->type = O2IB_PUT_DONE;
	tx->peer_cookie = ack->sink_cookie;
	tx->status = length;
	conn->reserved++;
	kernel_queue(conn, tx);
}

/* PUT_DONE or GET_DONE: the peer has finished with one of our sinks. */
static void
on_filled(struct kernel_conn *conn, const struct o2ib_done *done)
{
	struct kernel *kernel = conn->kernel;
	bool put = done->header.type == O2IB_PUT_DONE;
	struct kernel_tx *tx = take_waiting(conn, done->cookie, put ? O2IB_PUT_ACK : O2IB_GET_REQ);
	/* For a PUT, a kernel looks only at the sign. */
	uint32_t length = put ? tx->lnet.length : (uint32_t)done->status;

	conn->withheld -= put;
	conn->owed += put;
	conn->reserved += !put;
	if (done->status >= 0) {
		UPSET(kernel, length <= tx->lnet.length,
		      "a count above its sink's size crashes it");
		check_payload(kernel, tx->id, tx->sink->addr, length);
	}
	if (tx->request != NULL)
		kernel_conclude(kernel, tx->request, RTE_MIN(done->status, 0), length);
	else if (done->status >= 0)
		respond(kernel, &tx->lnet, length);
	kernel->dev->burst->key_revoke(conn->qp, &tx->key);
	tx->op = ++conn->posted;
	TAILQ_INSERT_TAIL(&conn->awaiting_device, tx, entry);
}

static void
check_header(struct kernel_conn *conn, const struct fab_wc *wc)
{
	struct kernel *kernel = conn->kernel;
	const struct o2ib_header *header = wc->buffer;
	const char *fault = o2ib_decode(wc->buffer, wc->length);
	struct o2ib_ends ends = {conn->ends.dst_nid, conn->ends.dst_incarnation, conn->ends.src_nid,
	                         conn->ends.src_incarnation};

	UPSET(kernel, fault == NULL, fault);
	UPSET(kernel, header->type >= O2IB_NOOP, "a handshake on the queue pair");
	UPSET(kernel, memcmp(&header->ends, &ends, sizeof(ends)) == 0,
	      "a wrong NID or incarnation");
	UPSET(kernel,
	      conn->credits + header->credits <= conn->depth || kernel->node->world->misbehaving,
	      "more credits than the depth");
}

void
kernel_receive(struct kernel_conn *conn, const struct fab_wc *wc)
{
	struct kernel *kernel = conn->kernel;
	const struct o2ib_header *header = wc->buffer;
	const struct o2ib_done *done = wc->buffer;

	check_header(conn, wc);
	conn->credits += header->credits;
	switch (header->type) {
	case O2IB_NOOP:
		kernel->log.noops++;
		kernel->log.most_credits = RTE_MAX(kernel->log.most_credits, header->credits);
		break;
	case O2IB_IMMEDIATE:
		on_immediate(conn, wc->buffer);
		break;
	case O2IB_PUT_REQ:
		on_put_req(conn, wc->buffer);
		break;
	case O2IB_PUT_NAK:
		conn->reserved++;
		kernel_tx_end(kernel, take_waiting(conn, done->cookie, O2IB_PUT_REQ),
		              RTE_MIN(done->status, 0));
		break;
	case O2IB_PUT_ACK:
		on_put_ack(conn, wc->buffer);
		break;
	case O2IB_GET_REQ:
		on_get_req(conn, wc->buffer);
		break;
	default:
		on_filled(conn, done);
	}
	kernel->dev->burst->recv_release(conn->qp, &wc->id, 1);
}
