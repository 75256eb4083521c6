/* SPDX-License-Identifier: BSD-3-Clause */
/* The scripted kernel's connections: handshake, races and retries. */
#include <byteswap.h>
#include <errno.h>
#include <string.h>

#include "kernel.h"

#define RACES_MAX 20
#define QUICK_RETRIES 10

struct kernel_peer *
kernel_peer(struct kernel *kernel, o2_nid_t nid)
{
	struct kernel_peer *peer;

	LIST_FOREACH(peer, &kernel->peers, entry)
		if (peer->nid == nid)
			return peer;
	peer = sim_alloc(node_clock(kernel->node), sizeof(*peer));
	peer->nid = nid;
	peer->depth = kernel->script.depth;
	peer->max_frags = kernel->script.max_frags;
	TAILQ_INIT(&peer->waiting);
	LIST_INSERT_HEAD(&kernel->peers, peer, entry);
	return peer;
}

static struct kernel_conn *
conn_create(struct kernel *kernel, struct kernel_peer *peer, struct fab_ep *ep, bool dialled)
{
	struct node *node = kernel->node;
	struct kernel_conn *conn = sim_alloc(node_clock(node), sizeof(*conn));

	*conn = (struct kernel_conn){kernel, peer, ep, .dialled = dialled};
	conn->ends = (struct o2ib_ends){node->nid, node->incarnation, peer->nid, peer->incarnation};
	conn->depth = peer->depth;
	conn->max_frags = peer->max_frags;
	conn->deadline = world_now(node->world) + RTE_MAX(5 * SECOND, kernel->script.timeout / 4);
	TAILQ_INIT(&conn->need_reserved);
	TAILQ_INIT(&conn->need_credit);
	TAILQ_INIT(&conn->need_nothing);
	TAILQ_INIT(&conn->awaiting_peer);
	TAILQ_INIT(&conn->awaiting_device);
	TAILQ_INSERT_TAIL(&kernel->conns, conn, entry);
	ep->context = conn;
	++*(dialled ? &peer->dialling : &peer->accepting);
	return conn;
}

void
kernel_conn_close(struct kernel_conn *conn, int status)
{
	struct kernel *kernel = conn->kernel;
	struct kernel_peer *peer = conn->peer;
	struct fab_dev *dev = kernel->dev;

	if (conn->qp != NULL) {
		dev->ops->disconnect(conn->ep);
		dev->burst->qp_detach(conn->qp);
		dev->ops->qp_destroy(conn->qp);
	}
	dev->ops->ep_destroy(conn->ep);
	kernel_txs_fail(kernel, &conn->awaiting_device, status);
	kernel_txs_fail(kernel, &conn->awaiting_peer, status);
	kernel_txs_fail(kernel, &conn->need_nothing, status);
	kernel_txs_fail(kernel, &conn->need_credit, status);
	kernel_txs_fail(kernel, &conn->need_reserved, status);
	kernel->log.closed += conn->established;
	--*(conn->established ? &peer->established
	    : conn->dialled   ? &peer->dialling
	                      : &peer->accepting);
	TAILQ_REMOVE(&kernel->conns, conn, entry);
	TAILQ_INSERT_TAIL(&kernel->zombies, conn, entry);
}

void
kernel_dial(struct kernel *kernel, o2_nid_t nid)
{
	struct fab_ep *ep;

	if (kernel->dev->ops->resolve(kernel->dev, o2_nid_addr(nid), &ep) == 0)
		conn_create(kernel, kernel_peer(kernel, nid), ep, true);
	actor_wake(&kernel->node->control);
}

/* Sends rotate over all of a peer's connections. */
void
kernel_route(struct kernel *kernel, o2_nid_t nid, struct kernel_tx *tx)
{
	struct kernel_peer *peer = kernel_peer(kernel, nid);
	struct kernel_conn *conn;

	TAILQ_FOREACH(conn, &kernel->conns, entry) {
		if (conn->peer == peer && conn->established) {
			TAILQ_REMOVE(&kernel->conns, conn, entry);
			TAILQ_INSERT_TAIL(&kernel->conns, conn, entry);
			kernel_queue(conn, tx);
			return;
		}
	}
	TAILQ_INSERT_TAIL(&peer->waiting, tx, entry);
	if (peer->dialling + peer->accepting + peer->redials == 0)
		for (unsigned int i = 0; i < kernel->script.conns_per_peer; i++)
			kernel_dial(kernel, nid);
}

/* Create the QP, and send the CONNREQ or the CONNACK. */
static bool
shake_hands(struct kernel_conn *conn)
{
	struct kernel *kernel = conn->kernel;
	const struct fab_ops *ops = kernel->dev->ops;
	struct fab_qp_conf conf = {++kernel->serial, UINT16_MAX, 2 * conn->depth + 2};
	struct o2ib_connect message;

	if (ops->qp_create(conn->ep, kernel->cq, &conf, &conn->qp) != 0)
		return false;
	kernel->dev->burst->qp_attach(conn->qp);
	conn->early = sim_alloc(node_clock(kernel->node), conf.receives * sizeof(*conn->early));
	o2ib_encode_connect(&message, &conn->ends, conn->dialled ? O2IB_CONNREQ : O2IB_CONNACK,
	                    kernel->script.flags, conn->depth, conn->max_frags);
	if (kernel->script.checksums)
		o2ib_seal(&message.header);
	return (conn->dialled ? ops->connect : ops->accept)(conn->ep, &message, sizeof(message)) ==
	       0;
}

static void
close_stale_conns(struct kernel *kernel, struct kernel_peer *peer, uint64_t incarnation)
{
	peer->incarnation = incarnation;
	for (struct kernel_conn *conn = TAILQ_FIRST(&kernel->conns), *next; conn; conn = next) {
		next = TAILQ_NEXT(conn, entry);
		if (conn->peer == peer && conn->established &&
		    conn->ends.dst_incarnation != incarnation)
			kernel_conn_close(conn, -ESTALE);
	}
}

static uint64_t
rank(const struct kernel *kernel, o2_nid_t nid)
{
	return kernel->script.old_rank ? nid : bswap_32(o2_nid_addr(nid)) ^ o2_nid_net(nid);
}

static void
check_connect(struct kernel *kernel, struct fab_event *event, enum o2ib_type type,
              struct o2ib_connect *message)
{
	memcpy(message, event->data, sizeof(*message));

	const char *fault = o2ib_decode(message, event->data_length);

	UPSET(kernel, fault == NULL, fault);
	UPSET(kernel, message->header.type == type, "the wrong kind of handshake");
	UPSET(kernel, message->header.ends.dst_nid == kernel->node->nid, "the wrong receiver NID");
	UPSET(kernel, message->header.ends.src_incarnation != 0, "no incarnation");
	UPSET(kernel, message->limits.message_size <= O2IB_MESSAGE_MAX, "too large a message size");
}

/* The reason to reject a request, or 0. */
static uint8_t
judge(struct kernel *kernel, const struct o2ib_connect *request)
{
	const struct kernel_script *script = &kernel->script;
	struct o2ib_ends ends = request->header.ends;

	if (script->refuse != 0)
		return script->refuse;
	if (ends.dst_incarnation != 0 && ends.dst_incarnation != kernel->node->incarnation)
		return O2IB_REJECT_CONN_STALE;
	if (request->limits.depth > script->depth)
		return O2IB_REJECT_MSG_QUEUE_SIZE;
	if (request->limits.max_frags > script->max_frags)
		return O2IB_REJECT_RDMA_FRAGS;

	struct kernel_peer *peer = kernel_peer(kernel, ends.src_nid);

	if (peer->incarnation != 0 && peer->incarnation != ends.src_incarnation) {
		close_stale_conns(kernel, peer, ends.src_incarnation);
		return O2IB_REJECT_CONN_STALE;
	}
	if (peer->dialling != 0 && rank(kernel, ends.src_nid) < rank(kernel, ends.dst_nid) &&
	    !script->meek && peer->races++ < RACES_MAX)
		return O2IB_REJECT_CONN_RACE;
	peer->incarnation = ends.src_incarnation;
	peer->races = peer->redials = 0;
	return 0;
}

static void
send_reject(struct kernel *kernel, struct fab_ep *ep, uint8_t reason)
{
	struct o2ib_reject reject;

	o2ib_encode_reject(&reject, reason, kernel->node->incarnation, kernel->script.depth,
	                   kernel->script.max_frags);
	kernel->dev->ops->reject(ep, &reject, sizeof(reject));
}

static void
on_request(struct kernel *kernel, struct fab_event *event)
{
	struct o2ib_connect *request = &kernel->log.request;

	check_connect(kernel, event, O2IB_CONNREQ, request);
	kernel->log.requests++;
	if (kernel->log.first_wish == 0 && (request->header.credits & O2IB_CONN_WIN_WISH) != 0)
		kernel->log.first_wish = kernel->log.requests;

	uint8_t reason = judge(kernel, request);

	if (reason != 0) {
		send_reject(kernel, event->ep, reason);
		kernel->dev->ops->ep_destroy(event->ep);
		return;
	}

	struct kernel_conn *conn = conn_create(
		kernel, kernel_peer(kernel, request->header.ends.src_nid), event->ep, false);

	conn->depth =
		kernel->script.ack_depth != 0 ? kernel->script.ack_depth : request->limits.depth;
	conn->max_frags = request->limits.max_frags;
	if (!kernel->script.deaf && !shake_hands(conn)) {
		send_reject(kernel, event->ep, O2IB_REJECT_NO_RESOURCES);
		kernel_conn_close(conn, -ENOMEM);
	}
}

static void
adopt_connack(struct kernel_conn *conn, struct fab_event *event)
{
	struct kernel *kernel = conn->kernel;
	struct o2ib_connect ack;

	check_connect(kernel, event, O2IB_CONNACK, &ack);
	UPSET(kernel, ack.limits.depth <= conn->depth && ack.limits.max_frags <= conn->max_frags,
	      "CONNACK exceeds the request");
	UPSET(kernel, ack.limits.depth == conn->depth, "CONNACK lowers the depth");
	UPSET(kernel, ack.header.ends.dst_incarnation == kernel->node->incarnation,
	      "CONNACK names another incarnation");
	conn->max_frags = ack.limits.max_frags;
	conn->ends.dst_incarnation = ack.header.ends.src_incarnation;
}

static void
on_established(struct kernel_conn *conn, struct fab_event *event)
{
	struct kernel *kernel = conn->kernel;
	struct kernel_peer *peer = conn->peer;

	if (conn->dialled)
		adopt_connack(conn, event);
	close_stale_conns(kernel, peer, conn->ends.dst_incarnation);
	--*(conn->dialled ? &peer->dialling : &peer->accepting);
	peer->established++;
	peer->retries = 0;
	kernel->log.established++;
	conn->established = true;
	conn->credits = conn->reserved = conn->depth;
	conn->deadline = world_now(kernel->node->world) + SECOND;
	conn->last_send = world_now(kernel->node->world);
	/* It could not read an answer that came in a pack. */
	if (peer->established == 1 && (kernel->script.flags & O2IB_CONN_PACKING) == 0)
		kernel_ping(conn);
	for (struct kernel_tx *tx; (tx = TAILQ_FIRST(&peer->waiting)) != NULL;) {
		TAILQ_REMOVE(&peer->waiting, tx, entry);
		kernel_route(kernel, peer->nid, tx);
	}
	for (uint32_t i = 0; i < conn->early_count; i++)
		kernel_receive(conn, &conn->early[i]);
}

/* Whether a reject invites another try. */
static bool
heed_reject(struct kernel_conn *conn, const struct fab_event *event)
{
	struct kernel *kernel = conn->kernel;
	struct o2ib_reject *reject = &kernel->log.reject;

	if (event->reject == FAB_REJECT_TIME_WAIT)
		return true;
	if (event->reject != FAB_REJECT_BY_PEER)
		return false;
	UPSET(kernel, o2ib_decode_reject(event->data, event->data_length, reject),
	      "a reject without a record");
	UPSET(kernel, reject->version == O2IB_VERSION, "a reject asks for another version");
	kernel->log.rejects++;
	if (reject->incarnation != 0)
		conn->peer->incarnation = reject->incarnation;
	switch (reject->reason) {
	case O2IB_REJECT_MSG_QUEUE_SIZE:
		conn->peer->depth = RTE_MIN(conn->depth, reject->limits.depth);
		return conn->peer->depth < conn->depth;
	case O2IB_REJECT_RDMA_FRAGS:
		conn->peer->max_frags = RTE_MIN(conn->max_frags, reject->limits.max_frags);
		return conn->peer->max_frags < conn->max_frags;
	default:
		return reject->reason == O2IB_REJECT_CONN_RACE ||
		       reject->reason == O2IB_REJECT_CONN_STALE;
	}
}

static void
on_rejected(struct kernel_conn *conn, const struct fab_event *event)
{
	struct kernel_peer *peer = conn->peer;
	uint64_t now = world_now(conn->kernel->node->world);

	if (conn->dialled && heed_reject(conn, event) && peer->accepting == 0 &&
	    !conn->kernel->script.once) {
		peer->redials++;
		peer->redial_time = peer->retries++ < QUICK_RETRIES ? now : now + SECOND;
	}
	kernel_conn_close(conn, -ECONNREFUSED);
}

void
kernel_event(struct kernel *kernel, struct fab_event *event)
{
	if (event->ep == NULL)
		return;

	struct kernel_conn *conn = event->ep->context;

	if (event->type == FAB_EV_REQUEST)
		on_request(kernel, event);
	if (conn == NULL)
		return;
	switch (event->type) {
	case FAB_EV_RESOLVED:
		if (conn->qp == NULL && !shake_hands(conn))
			kernel_conn_close(conn, -ENOMEM);
		break;
	case FAB_EV_ESTABLISHED:
		if (!conn->established)
			on_established(conn, event);
		break;
	case FAB_EV_REJECTED:
		on_rejected(conn, event);
		break;
	default:
		kernel_conn_close(conn, -ECONNRESET);
	}
}
