/* SPDX-License-Identifier: BSD-3-Clause */
/* A scripted node on the simulated network. See scripted.h. */
#include "scripted.h"

#include "sim/objects.h"
#include "wire/pack.h"

#define CHECK(node, ...) SIM_REQUIRE(&(node)->cluster->net.clock, __VA_ARGS__)
/* Room for the messages that cost no credit too. */
#define QUEUE_SIZE (4 * SCRIPTED_DEPTH)
/* The pattern of scripted_byte() starts anew in the source for each of its 256 first values. */
#define SOURCE_SIZE (256 * (size_t)SCRIPTED_BULK_MAX)

static void
post(struct scripted *node, struct scripted_conn *conn, const void *message, uint32_t length)
{
	const struct fab_burst_ops *burst = node->dev->burst;
	uint8_t *copy = burst->send_begin(conn->qp, length);

	/* Only a connection that has failed gets no completions, and so runs out of room. */
	if (copy == NULL)
		return;
	memcpy(copy, message, length);
	copy[offsetof(struct o2ib_header, credits)] = conn->owed;
	conn->owed = 0;
	burst->send_end(conn->qp, length);
	burst->flush(conn->qp);
}

bool
scripted_send_raw(struct scripted *node, unsigned int index, const void *message, uint32_t length)
{
	struct scripted_conn *conn = &node->conns[index];

	if (!conn->established || conn->credits == 0)
		return false;
	conn->credits--;
	post(node, conn, message, length);
	return true;
}

bool
scripted_send(struct scripted *node, unsigned int index, const struct lnet_fields *fields)
{
	const struct o2ib_ends *ends = &node->conns[index].ends;
	const uint32_t length = lnet_payload_length(fields);
	uint8_t bytes[O2IB_MESSAGE_MAX];
	struct o2ib_immediate *message = (struct o2ib_immediate *)bytes;
	struct lnet_header header;

	lnet_encode(&header, fields);
	if (length > O2_INLINE_MAX) {
		/* The cookie is all that the node remembers of the transfer. */
		uint64_t cookie = (uint64_t)length << 8 | (uint8_t)fields->match_bits;

		CHECK(node, length <= SCRIPTED_BULK_MAX, "too long for a scripted node");
		return scripted_send_raw(node, index, bytes,
		                         o2ib_encode_put_req((void *)bytes, ends, &header, cookie));
	}
	message->lnet = header;
	for (uint32_t i = 0; i < length; i++)
		message->payload[i] = scripted_byte(fields->match_bits, i);
	return scripted_send_raw(node, index, bytes,
	                         o2ib_encode_header(&message->header, ends, O2IB_IMMEDIATE,
	                                            sizeof(*message) + length));
}

static void
write_bulk(struct scripted *node, struct scripted_conn *conn, const struct o2ib_put_ack *ack)
{
	const uint32_t length = ack->source_cookie >> 8;
	const uint8_t seed = ack->source_cookie;
	struct o2ib_done done;

	CHECK(node, o2ib_rdma_length(&ack->sink) == length, "a router must take a whole payload");
	if (node->source == NULL)
		CHECK(node,
		      node->dev->ops->mr_create(node->dev, NULL, SOURCE_SIZE, 0, &node->source,
		                                NULL) == 0,
		      "no memory");

	uint8_t *data = (uint8_t *)node->source->addr + (size_t)seed * SCRIPTED_BULK_MAX;

	for (uint32_t i = 0; i < length; i++)
		data[i] = scripted_byte(seed, i);
	if (node->dev->burst->write(conn->qp, node->source, data, length,
	                            o2ib_frags(&ack->sink)->addr, ack->sink.rkey) == 0)
		post(node, conn, &done,
		     o2ib_encode_done(&done, &conn->ends, O2IB_PUT_DONE, ack->sink_cookie,
		                      (int32_t)length));
}

static void
receive_lnet(struct scripted *node, struct scripted_conn *conn, const struct o2ib_put_req *message)
{
	const bool is_bulk = message->header.type == O2IB_PUT_REQ;
	const uint8_t *payload = is_bulk ? NULL : ((const struct o2ib_immediate *)message)->payload;
	struct lnet_fields fields;
	struct o2ib_done nak;

	lnet_decode(&message->lnet, &fields);
	CHECK(node, fields.dst_nid == node->nid, "a message for another node arrives");
	/* The router passes the pushes that this check cannot judge. */
	CHECK(node,
	      (fields.type == LNET_PUT && fields.portal == O2_PING_PORTAL) ||
	              !lnet_harms_kernel(&fields, payload),
	      "a message would crash a kernel");
	conn->owed++;
	if (node->received != NULL)
		node->received(node, &message->lnet, payload);
	if (is_bulk)
		post(node, conn, &nak,
		     o2ib_encode_done(&nak, &conn->ends, O2IB_PUT_NAK, message->cookie, 0));
}

static void
receive(struct scripted *node, struct scripted_conn *conn, void *message, uint32_t length)
{
	const struct o2ib_header *header = message;
	struct o2ib_header noop;

	conn->credits += header->credits;
	if (node->extensions != 0 && pack_is_pack(message, length)) {
		uint32_t records;

		CHECK(node, pack_check(message, length, &records) == NULL, "a bad pack arrives");
		conn->owed++;
	} else {
		const char *fault = o2ib_decode(message, length);

		CHECK(node, fault == NULL && header->type != O2IB_GET_REQ, "a bad message: %s",
		      fault);
		if (header->type == O2IB_IMMEDIATE || header->type == O2IB_PUT_REQ)
			receive_lnet(node, conn, message);
		else if (header->type == O2IB_PUT_ACK && !node->withholds_bulk)
			write_bulk(node, conn, message);
		node->naks += header->type == O2IB_PUT_NAK;
	}
	if (conn->owed >= SCRIPTED_DEPTH / 2)
		post(node, conn, &noop,
		     o2ib_encode_header(&noop, &conn->ends, O2IB_NOOP, sizeof(noop)));
}

static bool
poll_cq(struct scripted *node)
{
	uint8_t message[FAB_MESSAGE_LONG];
	struct fab_wc wc;

	if (node->dev->burst->cq_poll(node->cq, &wc, 1) != 1)
		return false;
	if (wc.type != FAB_WC_RECV)
		return true;

	struct scripted_conn *conn = &node->conns[wc.tag];

	memcpy(message, wc.buffer, wc.length);
	node->dev->burst->recv_release(conn->qp, &wc.id, 1);
	if (conn->established)
		receive(node, conn, message, wc.length);
	return true;
}

void
scripted_dial(struct scripted *node, unsigned int index, o2_nid_t router)
{
	struct scripted_conn *conn = &node->conns[index];

	if (conn->ep != NULL ||
	    node->dev->ops->resolve(node->dev, o2_nid_addr(router), &conn->ep) != 0)
		return;
	conn->ep->context = conn;
	conn->ends =
		(struct o2ib_ends){.src_nid = node->nid, .src_incarnation = 1, .dst_nid = router};
}

void
scripted_hang_up(struct scripted *node, unsigned int index)
{
	const struct fab_ops *ops = node->dev->ops;
	struct scripted_conn *conn = &node->conns[index];

	conn->established = false;
	if (conn->qp != NULL) {
		ops->disconnect(conn->ep);
		node->dev->burst->qp_detach(conn->qp);
		ops->qp_destroy(conn->qp);
	}
	if (conn->ep != NULL)
		ops->ep_destroy(conn->ep);
	if (conn->qp != NULL) {
		while (!node->dev->burst->qp_reclaim(conn->qp))
			poll_cq(node);
		ops->qp_free(conn->qp);
	}
	*conn = (struct scripted_conn){0};
}

static bool
send_request(struct scripted *node, struct scripted_conn *conn)
{
	const struct fab_qp_conf conf = {
		.tag = conn - node->conns, .sends = QUEUE_SIZE, .receives = QUEUE_SIZE};
	struct o2ib_connect request;

	if (node->dev->ops->qp_create(conn->ep, node->cq, &conf, &conn->qp) != 0)
		return false;
	node->dev->burst->qp_attach(conn->qp);
	return node->dev->ops->connect(conn->ep, &request,
	                               o2ib_encode_connect(&request, &conn->ends, O2IB_CONNREQ,
	                                                   node->extensions, SCRIPTED_DEPTH,
	                                                   O2IB_MAX_FRAGS)) == 0;
}

static void
handle_event(struct scripted *node, const struct fab_event *event)
{
	if (event->type >= FAB_EV_EP_TYPES)
		return;

	const struct o2ib_connect *answer = (const void *)event->data;
	struct scripted_conn *conn = event->ep->context;

	if (event->type == FAB_EV_ESTABLISHED) {
		conn->ends.dst_incarnation = answer->header.ends.src_incarnation;
		conn->credits = answer->limits.depth;
		conn->established = true;
	} else if (event->type != FAB_EV_RESOLVED || !send_request(node, conn)) {
		scripted_hang_up(node, conn - node->conns);
	}
}

static void
take_step(struct sim_timer *timer)
{
	struct scripted *node = container_of(timer, struct scripted, step);
	struct fab_event event;

	while (node->dev->ops->next_event(node->dev, &event))
		handle_event(node, &event);
	while (poll_cq(node) || !node->dev->burst->cq_arm(node->cq))
		continue;
}

static void
wake(struct sim_client *client, struct fab_cq *cq __rte_unused)
{
	struct scripted *node = container_of(client, struct scripted, client);

	sim_timer_hasten(&node->cluster->net.clock, &node->step,
	                 cluster_now(node->cluster) + MICROSECOND);
}

struct scripted *
scripted_open(struct cluster *cluster, o2_nid_t nid)
{
	struct scripted *node = sim_alloc_lasting(&cluster->net, sizeof(*node));
	const struct fab_cq_conf cq_conf = {.send_buffers = SCRIPTED_CONNS * QUEUE_SIZE};
	const struct fab_dev_conf conf = {.addr = o2_nid_addr(nid),
	                                  .service = 987,
	                                  .retry_count = 5,
	                                  .rnr_retry_count = 7,
	                                  .arg = &node->client};

	node->client = (struct sim_client){.host = cluster_host(cluster, nid), .wake = wake};
	node->step.fire = take_step;
	node->cluster = cluster;
	node->nid = nid;
	CHECK(node,
	      fab_sim_driver.open(&conf, &node->dev, NULL) == 0 &&
	              node->dev->ops->cq_create(node->dev, &cq_conf, &node->cq, NULL) == 0,
	      "cannot open a scripted node");
	return node;
}

void
scripted_close(struct scripted *node)
{
	for (unsigned int i = 0; i < SCRIPTED_CONNS; i++)
		node->conns[i].established = false;
	for (unsigned int i = 0; i < SCRIPTED_CONNS; i++)
		scripted_hang_up(node, i);
	if (node->source != NULL)
		node->dev->ops->mr_destroy(node->source);
	node->dev->ops->cq_destroy(node->cq);
	node->dev->ops->close(node->dev);
	sim_timer_cancel(&node->cluster->net.clock, &node->step);
}
