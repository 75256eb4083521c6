/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's resources: taking them, handing them to a queue, and giving them back. */
#include <errno.h>
#include <stdlib.h>

#include "common/trace.h"
#include "internal.h"

#define TEARDOWN_PATIENCE (10 * SECOND)
#define MIN_CONNECT_TIMEOUT (5 * SECOND)
/* A peer that drops each connection at once must not make us dial in a loop. */
#define SHORT_LIFE (100 * MILLISECOND)

static const char *const state_names[STATE_COUNT] = {
	[STATE_RESOLVING] = "resolving",
	[STATE_ATTACHING] = "attaching",
	[STATE_CONNECTING] = "connecting",
	[STATE_ACCEPTING] = "accepting",
	[STATE_ESTABLISHED] = "established",
	[STATE_CLOSING] = "closing",
	[STATE_DRAINING] = "draining",
	[STATE_RECLAIMING] = "reclaiming",
	[STATE_HELD] = "held",
};

static void
trace_change(const struct connd *connd, const struct attempt *attempt, const char *from,
             const char *to)
{
	TRACE(conn_state, connd->ni->nid, attempt->shared.nid, attempt, from, connd->cause, to);
}

/* By default a quarter of `timeout`, and at least 5 s, which is also a kernel's rule. */
static uint64_t
connect_timeout(const struct o2_conf *conf)
{
	if (conf->connect_timeout != 0)
		return conf->connect_timeout * SECOND;
	return RTE_MAX(conf->timeout * SECOND / 4, MIN_CONNECT_TIMEOUT);
}

/* Move the attempt to the end of a list of deadlines, or with NULL off any. */
void
attempt_set_timer(struct attempt *attempt, struct attempt_list *list, uint64_t deadline)
{
	if (attempt->timer_list != NULL)
		TAILQ_REMOVE(attempt->timer_list, attempt, timer_entry);
	attempt->timer_list = list;
	attempt->deadline = deadline;
	if (list != NULL)
		TAILQ_INSERT_TAIL(list, attempt, timer_entry);
}

/* A freed tag is reused with its generation raised, so that old completions do not match it. */
static uint32_t
take_tag(struct connd *connd)
{
	uint32_t tag = connd->free_tag_count != 0 ? connd->free_tags[--connd->free_tag_count]
	                                          : connd->tags_made++;

	return tag + (1U << CONN_TAG_INDEX_BITS);
}

struct attempt *
attempt_create(struct connd *connd, struct cm_peer *peer, struct fab_ep *ep, bool passive)
{
	struct attempt *attempt = calloc(1, sizeof(*attempt));

	if (attempt == NULL)
		return NULL;
	attempt->shared = (struct shared_conn){
		.nid = peer->info.nid, .tag = take_tag(connd), .passive = passive};
	attempt->notice_slot.notice.shared = &attempt->shared;
	attempt->peer = peer;
	attempt->ep = ep;
	attempt->started = connd->now;
	ep->context = attempt;
	TAILQ_INSERT_TAIL(&peer->attempts, attempt, peer_entry);
	attempt_set_timer(attempt, &connd->handshakes, connd->now + connect_timeout(connd->conf));
	connd->attempts++;
	connd->device_users++;
	connd->accepting += passive;
	trace_change(connd, attempt, "none", state_names[attempt->state]);
	return attempt;
}

/* Every change of state passes here, which keeps the port's totals and the deadline right. */
void
attempt_enter(struct connd *connd, struct attempt *attempt, enum attempt_state state)
{
	if (attempt->state < STATE_ESTABLISHED && state >= STATE_ESTABLISHED)
		connd->accepting -= attempt->shared.passive;
	if (attempt->state != STATE_HELD && state == STATE_HELD)
		connd->device_users--;
	if (attempt->state != state)
		trace_change(connd, attempt, state_names[attempt->state], state_names[state]);
	attempt->state = state;
	/* The whole handshake runs on one deadline. */
	if (state == STATE_ESTABLISHED)
		attempt_set_timer(attempt, NULL, NEVER);
	else if (state > STATE_ESTABLISHED)
		attempt_set_timer(attempt, &connd->teardowns, connd->now + TEARDOWN_PATIENCE);
}

void
attempt_tell_queue(struct connd *connd, struct attempt *attempt, enum notice_kind kind)
{
	mailbox_post(&home_of(connd, attempt->shared.nid)->queue.channel->to_queue,
	             &attempt->notice_slot, kind);
}

int
attempt_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth)
{
	int status = depth_create_qp(connd, attempt, depth);

	if (status != 0)
		return status;
	attempt->shared.receives = conn_receive_count(attempt->depth);
	attempt->shared.queue_space = calloc(1, connd->conn_size(attempt->shared.receives));
	return attempt->shared.queue_space != NULL ? 0 : -ENOMEM;
}

void
attempt_attach(struct connd *connd, struct attempt *attempt)
{
	attempt_enter(connd, attempt, STATE_ATTACHING);
	attempt_tell_queue(connd, attempt, NOTICE_ATTACH);
}

/* The handshake has succeeded: let the queue send, and tell the application if the peer is new. */
void
attempt_establish(struct connd *connd, struct attempt *attempt)
{
	const struct conn_terms *terms = &attempt->shared.terms;
	struct cm_peer *peer = attempt->peer;
	struct o2_peer_info *info = &peer->info;

	peer_close_stale(connd, peer, terms->incarnation);
	attempt_enter(connd, attempt, STATE_ESTABLISHED);
	attempt->was_established = true;
	duplicate_on_established(connd, peer, terms->incarnation);
	attempt_tell_queue(connd, attempt, NOTICE_ESTABLISH);
	COUNT(connd, conns_established);

	info->incarnation = terms->incarnation;
	info->connects++;
	info->o2pmd = terms->o2pmd;
	info->packing = terms->pack_max != 0;
	info->max_frags = terms->max_frags;
	info->connect_us = (connd->now - attempt->started) / MICROSECOND;
	attempt->started = connd->now;
	depth_explain(connd, peer, attempt);
	if (peer_count_attempts(peer).established != 1)
		return;
	peer->close_failed_work = false;
	event_emit(connd, (struct o2_event){.type = O2_EVENT_PEER_UP,
	                                    .nid = info->nid,
	                                    .incarnation = terms->incarnation});
}

/* The attempt still counts as established here, so a count of 1 means that it is the last. */
static void
leave_established(struct connd *connd, struct attempt *attempt, int status)
{
	struct cm_peer *peer = attempt->peer;

	COUNT(connd, conns_closed);
	if (status != -ECONNABORTED && connd->now - attempt->started < SHORT_LIFE)
		peer->not_before = connd->now + SHORT_LIFE;
	if (peer_count_attempts(peer).established == 1)
		event_emit(connd,
		           (struct o2_event){.type = O2_EVENT_PEER_DOWN,
		                             .status = status,
		                             .nid = peer->info.nid,
		                             .incarnation = attempt->shared.terms.incarnation});
}

void
attempt_close(struct connd *connd, struct attempt *attempt, enum notice_kind how, int status)
{
	/* No queue knows of the attempt yet, so there is nobody to wait for. */
	if (attempt->state == STATE_RESOLVING) {
		attempt_destroy_qp(connd, attempt);
		attempt_free(connd, attempt);
		return;
	}
	if (attempt->state == STATE_ESTABLISHED)
		leave_established(connd, attempt, status);
	else if (attempt->state == STATE_ATTACHING && attempt->shared.passive)
		accept_reject(connd, attempt->ep, attempt->shared.nid, O2IB_REJECT_NO_RESOURCES, 0);
	attempt_enter(connd, attempt, STATE_CLOSING);
	attempt->notice_slot.notice.status = status;
	attempt_tell_queue(connd, attempt, how);
}

void
attempt_destroy_qp(struct connd *connd, struct attempt *attempt)
{
	if (attempt->shared.qp != NULL)
		connd->dev->ops->qp_destroy(attempt->shared.qp);
	connd->dev->ops->ep_destroy(attempt->ep);
	attempt->ep = NULL;
}

void
attempt_free(struct connd *connd, struct attempt *attempt)
{
	attempt_enter(connd, attempt, STATE_HELD);
	trace_change(connd, attempt, state_names[STATE_HELD], "freed");
	attempt_set_timer(attempt, NULL, NEVER);
	TAILQ_REMOVE(&attempt->peer->attempts, attempt, peer_entry);
	if (attempt->shared.qp != NULL)
		connd->dev->ops->qp_free(attempt->shared.qp);
	connd->free_tags[connd->free_tag_count++] = attempt->shared.tag;
	connd->attempts--;
	free(attempt->shared.queue_space);
	free(attempt);
}
