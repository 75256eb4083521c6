/* SPDX-License-Identifier: BSD-3-Clause */
/* The dialling side of the handshake. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

/* Start one dial. Returns 0, or the error that waiting sends should get. */
static int
start_one(struct connd *connd, struct cm_peer *peer)
{
	struct fab_ep *ep;
	int status;

	if (o2_nid_process(peer->info.nid) != 0) {
		peer_set_error(peer, -EHOSTUNREACH, "it shares its address, and cannot be dialled");
		return -EHOSTUNREACH;
	}
	if (connd->attempts >= connd->conf->max_conns ||
	    peer_count_attempts(peer).all >= connd->conf->max_conns_per_peer) {
		COUNT(connd, limit_refusals);
		peer_set_error(peer, -ENOBUFS, "max_conns or max_conns_per_peer is reached");
		return -ENOBUFS;
	}
	status = connd->dev->ops->resolve(connd->dev, o2_nid_addr(peer->info.nid), &ep);
	if (status != 0) {
		int reported = status == -ENOMEM ? -ENOMEM : -EHOSTUNREACH;

		peer_set_error(peer, reported, "cannot start a dial: %s", strerror(-status));
		return reported;
	}

	struct attempt *attempt = attempt_create(connd, peer, ep, false);

	if (attempt == NULL) {
		connd->dev->ops->ep_destroy(ep);
		peer_set_error(peer, -ENOMEM, "out of memory");
		return -ENOMEM;
	}
	/* Fixed for the attempt's life, so that both ends judge a race by the same facts. */
	attempt->priority = race_needs_priority(connd, peer);
	COUNT(connd, dials);
	COUNT_N(connd, win_wishes, attempt->priority);
	return 0;
}

/* Start a round of conns_per_peer dials. */
void
dial_start(struct connd *connd, struct cm_peer *peer)
{
	connd->cause = "dial";
	if (connd->now >= peer->peer_limits_until)
		peer->peer_depth = peer->peer_frags = 0;
	for (uint32_t i = 0; i < connd->conf->conns_per_peer && peer->failure == 0; i++)
		peer->failure = start_one(connd, peer);
}

/* The route is known: create the QP, and hand it to the home queue. */
void
dial_on_resolved(struct connd *connd, struct attempt *attempt)
{
	struct cm_peer *peer = attempt->peer;
	uint16_t peer_limit = peer->peer_depth != 0 ? peer->peer_depth : O2IB_MAX_DEPTH;
	int status = attempt_create_qp(connd, attempt, depth_to_try(connd, peer, peer_limit));
	char why[O2_PEER_TEXT_SIZE];

	if (status != 0) {
		snprintf(why, sizeof(why), "cannot create a QP: %s%s", strerror(-status),
		         status == -ENOMEM ? " (is the memlock limit too low?)" : "");
		handshake_fail(connd, attempt, status == -ENOMEM ? -ENOMEM : -ENOBUFS, why);
		return;
	}
	attempt->own_limit = attempt->depth < peer_limit;
	attempt->max_frags = peer->peer_frags != 0 ? peer->peer_frags : O2IB_MAX_FRAGS;
	attempt_attach(connd, attempt);
}

/* The home queue has attached the QP, so the acceptor may now send to it: send CONNREQ. */
void
dial_send_request(struct connd *connd, struct attempt *attempt)
{
	const struct ni *ni = connd->ni;
	/* Naming no incarnation of the peer's saves a stale reject after it restarts. */
	struct o2ib_ends ends = {ni->nid, ni->incarnation, attempt->shared.nid, 0};
	uint8_t flags = handshake_offer(connd, attempt->depth) |
	                (attempt->priority ? O2IB_CONN_WIN_WISH : 0);
	struct o2ib_connect request;

	o2ib_encode_connect(&request, &ends, O2IB_CONNREQ, flags, attempt->depth,
	                    attempt->max_frags);
	if (o2_nid_process(ni->nid) != 0)
		request.header.version = O2IB_VERSION_PROCESS;
	if (connd->conf->cksum)
		o2ib_seal(&request.header);
	handshake_record(connd, ends.dst_nid, attempt->shared.tag, CAPTURE_REQUEST, true, &request,
	                 sizeof(request));
	attempt_enter(connd, attempt, STATE_CONNECTING);
	if (connd->dev->ops->connect(attempt->ep, &request, sizeof(request)) != 0)
		handshake_fail(connd, attempt, -EHOSTUNREACH,
		               "the connection manager would not dial");
}

/* NULL, or what is wrong with a CONNACK that decoded. */
static const char *
check_answer(const struct connd *connd, const struct attempt *attempt,
             const struct o2ib_connect *answer)
{
	const struct o2ib_ends *ends = &answer->header.ends;

	if (answer->header.type != O2IB_CONNACK)
		return "not a CONNACK";
	if (ends->src_nid != attempt->shared.nid || ends->dst_nid != connd->ni->nid ||
	    ends->dst_incarnation != connd->ni->incarnation)
		return "it names other NIDs or another incarnation";
	if (answer->limits.depth == 0 || answer->limits.depth > attempt->depth)
		return "its queue depth is 0, or above our request";
	if (answer->limits.max_frags == 0 || answer->limits.max_frags > attempt->max_frags)
		return "its fragment limit is 0, or above our request";
	if (answer->limits.message_size > O2IB_MESSAGE_MAX)
		return "its message size is above 4096";
	return NULL;
}

void
dial_on_accepted(struct connd *connd, struct attempt *attempt, const struct fab_event *event)
{
	struct o2ib_connect answer;
	char why[O2_PEER_TEXT_SIZE];

	handshake_record(connd, attempt->shared.nid, attempt->shared.tag, CAPTURE_ACCEPT, false,
	                 event->data, event->data_length);

	const char *fault = handshake_decode(event, &answer);

	if (fault == NULL)
		fault = check_answer(connd, attempt, &answer);
	if (fault != NULL) {
		snprintf(why, sizeof(why), "bad CONNACK: %s", fault);
		PEER_LOG(connd, WARNING, attempt->shared.nid, "%s", why);
		COUNT(connd, protocol_errors);
		handshake_fail(connd, attempt, -EPROTO, why);
		return;
	}

	bool o2pmd = (answer.header.credits & O2IB_CONN_NOOP) != 0;

	if (!o2pmd && attempt->depth == 1 && attempt->own_limit) {
		handshake_fail(connd, attempt, -ENOBUFS, KERNEL_AT_DEPTH_ONE);
		return;
	}
	attempt->shared.terms = handshake_terms(&answer, handshake_offer(connd, attempt->depth),
	                                        answer.limits.depth);
	attempt_establish(connd, attempt);
}

/* Close a rejected dial, and have redial.c try again once it is freed. */
static void
retry(struct connd *connd, struct attempt *attempt, const char *why)
{
	peer_set_error(attempt->peer, -EAGAIN, "rejected: %s", why);
	attempt->peer->retry = true;
	attempt_close(connd, attempt, NOTICE_CLOSE, -ECONNRESET);
}

/* Adopt a limit that a reject offers. False unless it is lower than what we asked for. */
static bool
lower_limit(struct connd *connd, struct cm_peer *peer, uint16_t *limit, uint16_t asked,
            uint16_t offered)
{
	if (offered == 0 || offered >= asked)
		return false;
	*limit = offered;
	/* Keep it for 5 s at least, or the retry itself might go without it. */
	peer->peer_limits_until = connd->now + RTE_MAX(connd->conf->depth_retry, 5U) * SECOND;
	COUNT(connd, rejects_negotiated);
	return true;
}

/* Whether another dial could succeed. This also adopts any lower limit that the reject offers. */
static bool
is_worth_retrying(struct connd *connd, struct attempt *attempt, const struct o2ib_reject *reject)
{
	struct cm_peer *peer = attempt->peer;

	if (reject->version != O2IB_VERSION)
		return false;
	switch (reject->reason) {
	case O2IB_REJECT_CONN_RACE:
		peer->lost_race = true;
		COUNT(connd, races_lost);
		return true;
	case O2IB_REJECT_CONN_STALE:
		COUNT(connd, rejects_stale);
		return true;
	case O2IB_REJECT_CONN_UNCOMPAT:
		return true;
	case O2IB_REJECT_MSG_QUEUE_SIZE:
		return lower_limit(connd, peer, &peer->peer_depth, attempt->depth,
		                   reject->limits.depth);
	case O2IB_REJECT_RDMA_FRAGS:
		return lower_limit(connd, peer, &peer->peer_frags, attempt->max_frags,
		                   reject->limits.max_frags);
	default:
		return false;
	}
}

void
dial_on_rejected(struct connd *connd, struct attempt *attempt, const struct fab_event *event)
{
	struct o2ib_reject reject;
	char why[O2_PEER_TEXT_SIZE];

	COUNT(connd, rejects_received);
	attempt->peer->lost_race = false;
	if (event->reject == FAB_REJECT_TIME_WAIT) {
		COUNT(connd, rejects_time_wait);
		retry(connd, attempt, "its connection manager remembers our QP number");
	} else if (o2ib_decode_reject(event->data, event->data_length, &reject)) {
		handshake_record(connd, attempt->shared.nid, attempt->shared.tag, CAPTURE_REJECT,
		                 false, event->data, event->data_length);
		if (is_worth_retrying(connd, attempt, &reject)) {
			retry(connd, attempt,
			      reject.reason == O2IB_REJECT_CONN_STALE
			              ? duplicate_on_stale_reject(connd, attempt,
			                                          reject.incarnation)
			              : o2ib_reason_text(reject.reason));
			return;
		}
		snprintf(why, sizeof(why), "rejected: %s",
		         reject.version == O2IB_VERSION ? o2ib_reason_text(reject.reason)
		                                        : "it does not speak protocol version 2");
		if (reject.reason == O2IB_REJECT_FATAL && o2_nid_process(connd->ni->nid) != 0)
			snprintf(why, sizeof(why),
			         "rejected: a kernel or o2pmd 0.1 takes no client with the option "
			         "\"process\"; or the NID is wrong");
		handshake_fail(connd, attempt, -ECONNREFUSED, why);
	} else if (event->status == -EMFILE || event->status == -ENFILE) {
		handshake_fail(
			connd, attempt, -ECONNREFUSED,
			"rejected: it has no file descriptor left; raise \"ulimit -n\" there");
	} else if (event->reject == FAB_REJECT_OTHER) {
		handshake_fail(connd, attempt, -ECONNREFUSED, "rejected by its connection manager");
	} else {
		/* A host that listens only on another address rejects with no record. */
		snprintf(why, sizeof(why), "nobody listens there on port %u", connd->conf->service);
		handshake_fail(connd, attempt, -EHOSTUNREACH, why);
	}
}
