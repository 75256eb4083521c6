/* SPDX-License-Identifier: BSD-3-Clause */
/* The accepting side of the handshake. Everything is decided before a QP is created. */
#include <errno.h>

#include "internal.h"

#define FIRST_UNPRIVILEGED_PORT 1024

/*
 * Why a connection request is refused. A reason of 0 accepts it. `why` is NULL for a routine
 * refusal, which is not logged.
 */
struct refusal {
	enum o2ib_reason reason;
	const char *why;
	uint16_t depth; /* what to ask for instead, if not peer_credits */
};

#define ACCEPTABLE ((struct refusal){0})

void
accept_reject(struct connd *connd, struct fab_ep *ep, o2_nid_t nid, enum o2ib_reason reason,
              uint16_t depth)
{
	struct o2ib_reject reject;

	o2ib_encode_reject(&reject, reason, connd->ni->incarnation,
	                   depth != 0 ? depth : connd->conf->peer_credits, O2IB_MAX_FRAGS);
	handshake_record(connd, nid, 0, CAPTURE_REJECT, true, &reject, sizeof(reject));
	connd->dev->ops->reject(ep, &reject, sizeof(reject));
	COUNT(connd, rejects_sent);
}

/* NULL, or which of the options that restrict access shuts this requester out. */
static const char *
check_access(const struct connd *connd, const struct fab_event *event, o2_nid_t nid)
{
	if (connd->conf->require_privileged_port && event->port >= FIRST_UNPRIVILEGED_PORT)
		return "its source port is not privileged (require_privileged_port)";
	if (connd->conf->check_source_address && event->addr != o2_nid_addr(nid))
		return "its NID is not its source address (check_source_address)";
	if (connd->allow != NULL && !o2_nid_list_contains(connd->allow, nid))
		return "it is not on the allow list";
	return NULL;
}

/* NULL, or what is wrong with a CONNREQ that decoded. */
static const char *
check_fields(const struct connd *connd, const struct o2ib_connect *request)
{
	const struct o2ib_ends *ends = &request->header.ends;

	if (request->header.type != O2IB_CONNREQ)
		return "not a CONNREQ";
	if (ends->dst_nid != connd->ni->nid)
		return "it wants another NID";
	if (!ni_is_neighbour(connd->ni, ends->src_nid))
		return "its NID is not on our network";
	if (ends->src_nid == connd->ni->nid && ends->src_incarnation != connd->ni->incarnation)
		return "it claims our own NID, so another live process uses that";
	if (request->limits.depth == 0 || request->limits.max_frags == 0)
		return "its queue depth or fragment limit is 0";
	if (request->limits.message_size > O2IB_MESSAGE_MAX)
		return "its message size is above 4096";
	return NULL;
}

/* The checks that need no record of the peer, so that a bad request cannot create one. */
static struct refusal
check_request(struct connd *connd, const struct fab_event *event, struct o2ib_connect *request)
{
	const char *why = handshake_decode(event, request);
	uint64_t our_incarnation = request->header.ends.dst_incarnation;

	if (why == NULL)
		why = check_fields(connd, request);
	if (why != NULL)
		return (struct refusal){.reason = O2IB_REJECT_FATAL, .why = why};
	why = check_access(connd, event, request->header.ends.src_nid);
	if (why != NULL) {
		COUNT(connd, access_denied);
		return (struct refusal){.reason = O2IB_REJECT_FATAL, .why = why};
	}
	if (our_incarnation != 0 && our_incarnation != connd->ni->incarnation)
		return (struct refusal){.reason = O2IB_REJECT_CONN_STALE};
	if (connd->stopping || connd->device_state != DEVICE_PRESENT)
		return (struct refusal){.reason = O2IB_REJECT_NO_RESOURCES};
	return ACCEPTABLE;
}

static struct refusal
over_limit(struct connd *connd, const char *why)
{
	COUNT(connd, limit_refusals);
	return (struct refusal){.reason = O2IB_REJECT_NO_RESOURCES, .why = why};
}

/*
 * The checks against what we know of the peer. A new incarnation's first request closes the old
 * connections here, and is rejected as stale; its retry is accepted.
 */
static struct refusal
check_peer(struct connd *connd, struct cm_peer *peer, const struct o2ib_connect *request)
{
	if (peer == NULL)
		return over_limit(connd, "max_peers is reached");
	if (peer_close_stale(connd, peer, request->header.ends.src_incarnation))
		return (struct refusal){.reason = O2IB_REJECT_CONN_STALE};
	if (race_refuses(connd, peer, request->header.credits))
		return (struct refusal){.reason = O2IB_REJECT_CONN_RACE};
	if (connd->accepting >= connd->conf->max_handshakes)
		return over_limit(connd, "max_handshakes is reached");
	if (connd->attempts >= connd->conf->max_conns)
		return over_limit(connd, "max_conns is reached");
	if (peer_count_attempts(peer).all >= connd->conf->max_conns_per_peer)
		return over_limit(connd, "max_conns_per_peer is reached");
	return ACCEPTABLE;
}

/*
 * Create the QP and fix the connection's terms.
 * An o2pmd node that asks for a larger depth than we can give gets a smaller CONNACK. A kernel is
 * rejected instead, and dials again: it sizes its receive buffers before it dials, and would later
 * free them by the CONNACK's depth.
 */
static struct refusal
prepare(struct connd *connd, struct attempt *attempt, const struct o2ib_connect *request)
{
	uint16_t asked = request->limits.depth;
	uint16_t depth = depth_to_try(connd, attempt->peer, asked);
	bool o2pmd = (request->header.credits & O2IB_CONN_NOOP) != 0;

	if (o2pmd || depth == asked || depth == 0) {
		if (attempt_create_qp(connd, attempt, depth) != 0)
			return (struct refusal){.reason = O2IB_REJECT_NO_RESOURCES,
			                        .why = "cannot create a QP"};
		depth = attempt->depth;
	}
	attempt->own_limit = depth < asked;
	if (!o2pmd && attempt->own_limit)
		return depth == 1 ? (struct refusal){.reason = O2IB_REJECT_NO_RESOURCES,
		                                     .why = KERNEL_AT_DEPTH_ONE}
		                  : (struct refusal){.reason = O2IB_REJECT_MSG_QUEUE_SIZE,
		                                     .depth = depth};
	attempt->shared.terms =
		handshake_terms(request, handshake_offer(connd, attempt->depth), attempt->depth);
	return ACCEPTABLE;
}

/* Check a connection request. Either reject it, or hand its new QP to the home queue. */
void
accept_on_request(struct connd *connd, const struct fab_event *event)
{
	struct o2ib_connect request;
	struct refusal refusal = check_request(connd, event, &request);
	o2_nid_t nid = request.header.ends.src_nid;
	struct attempt *attempt = NULL;
	struct cm_peer *peer = NULL;

	if (refusal.reason == 0) {
		peer = cm_peer_get(connd, nid);
		refusal = check_peer(connd, peer, &request);
	}
	if (refusal.reason == 0) {
		attempt = attempt_create(connd, peer, event->ep, true);
		refusal = attempt != NULL ? prepare(connd, attempt, &request)
		                          : (struct refusal){.reason = O2IB_REJECT_NO_RESOURCES,
		                                             .why = "out of memory"};
	}
	if (!ni_is_neighbour(connd->ni, nid))
		nid = o2_nid_make(o2_nid_net(connd->ni->nid), event->addr);
	handshake_record(connd, nid, refusal.reason == 0 ? attempt->shared.tag : 0, CAPTURE_REQUEST,
	                 false, event->data, event->data_length);
	if (refusal.reason == 0) {
		peer->race_refusals = 0;
		COUNT(connd, accepts);
		attempt_attach(connd, attempt);
	} else {
		if (refusal.why != NULL)
			PEER_LOG(connd, WARNING, nid, "refused its connection request: %s",
			         refusal.why);
		if (refusal.why != NULL && peer != NULL)
			peer_set_error(peer, -ECONNREFUSED, "we refused it: %s", refusal.why);
		/*
		 * Connections that the peer has closed without our hearing of it may be what fills
		 * the limit. A NOOP on each finds them out, so that its next request fits.
		 */
		if (refusal.reason == O2IB_REJECT_NO_RESOURCES && peer != NULL)
			mailbox_post(&home_of(connd, nid)->queue.channel->to_queue,
			             &peer->notice_slot, NOTICE_PROBE);
		accept_reject(connd, event->ep, nid, refusal.reason, refusal.depth);
		if (attempt != NULL)
			attempt_close(connd, attempt, NOTICE_CLOSE, -ECONNREFUSED);
		else
			connd->dev->ops->ep_destroy(event->ep);
	}
	if (peer != NULL)
		peer_reconsider(connd, peer);
}

/* The home queue has attached the QP, so the dialler may now send to it: send CONNACK. */
void
accept_send_answer(struct connd *connd, struct attempt *attempt)
{
	const struct conn_terms *terms = &attempt->shared.terms;
	struct o2ib_ends ends = {connd->ni->nid, connd->ni->incarnation, attempt->shared.nid,
	                         terms->incarnation};
	struct o2ib_connect answer;

	o2ib_encode_connect(&answer, &ends, O2IB_CONNACK, handshake_agreed(terms), terms->depth,
	                    terms->max_frags);
	if (connd->conf->cksum)
		o2ib_seal(&answer.header);
	handshake_record(connd, ends.dst_nid, attempt->shared.tag, CAPTURE_ACCEPT, true, &answer,
	                 sizeof(answer));

	int status = connd->dev->ops->accept(attempt->ep, &answer, sizeof(answer));

	if (status == 0)
		attempt_enter(connd, attempt, STATE_ACCEPTING);
	else
		handshake_fail(connd, attempt, status,
		               status == -EMSGSIZE ? "its RDMA MTU is above ours"
		                                   : "the connection manager would not accept");
}
