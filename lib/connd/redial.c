/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deciding when to dial a peer: only while something wants it, only after its failed attempts are
 * freed, and not too often.
 */
#include <errno.h>

#include "common/random.h"
#include "internal.h"

#define DIALS_PER_PASS 100
#define PACE SECOND
#define PACE_JITTER (SECOND / 4)
#define FAILURE_PAUSE (100 * MILLISECOND)
/* Sends that keep expiring and coming back do not earn a fresh burst of retries. */
#define RETRY_MEMORY (2 * SECOND)

/* Whether sends wait for the peer, or the application has asked for a connection. */
static bool
is_wanted(const struct connd *connd, const struct cm_peer *peer)
{
	return !connd->stopping && (peer->wanted || connd->now < peer->asked_until);
}

void
peer_set_wanted(struct connd *connd, struct cm_peer *peer, bool wanted)
{
	if (!wanted && peer->wanted)
		peer->unwanted_since = connd->now;
	if (wanted && !is_wanted(connd, peer) && connd->now - peer->unwanted_since > RETRY_MEMORY)
		peer->info.retries = 0;
	peer->wanted = wanted;
	peer->forget &= !wanted;
	peer_reconsider(connd, peer);
}

static void
report_failure(struct connd *connd, struct cm_peer *peer, int status)
{
	COUNT(connd, dial_failures);
	PEER_LOG(connd, INFO, peer->info.nid, "cannot connect: %s", peer->info.last_error_text);
	peer->asked_until = 0;
	event_emit(connd, (struct o2_event){.type = O2_EVENT_DIAL_FAILED,
	                                    .status = status,
	                                    .nid = peer->info.nid});
}

/* Fail the sends that wait for the peer. A later send dials again, after a short pause. */
static void
give_up(struct connd *connd, struct cm_peer *peer, int status)
{
	peer->wanted = false;
	peer->info.retries = 0;
	peer->not_before = connd->now + FAILURE_PAUSE;
	peer_fail_sends(connd, peer->info.nid, status);
	report_failure(connd, peer, status);
}

/* Every dial of a round has ended without a connection: plan a retry, or give up. */
static void
end_round(struct connd *connd, struct cm_peer *peer)
{
	if (peer->retry) {
		peer->redialling = true;
		if (++peer->info.retries > RETRIES_AT_ONCE) {
			peer->not_before =
				connd->now + PACE + random_next(&connd->random) % PACE_JITTER;
			COUNT(connd, reconnects_paced);
		}
	} else if (peer->failure != 0) {
		give_up(connd, peer, peer->failure);
	}
	peer->retry = false;
	peer->failure = 0;
}

/* Put the peer on the list of dials that are due, or in its place among the deferred ones. */
static void
schedule(struct connd *connd, struct cm_peer *peer)
{
	struct cm_peer *before, *next = NULL;

	if (peer->list == &connd->due || peer->list == &connd->deferred)
		return;
	if (peer->not_before <= connd->now) {
		peer_move(peer, &connd->due, NULL);
		return;
	}
	for (before = TAILQ_LAST(&connd->deferred, cm_peer_list);
	     before != NULL && before->not_before > peer->not_before;
	     before = TAILQ_PREV(before, cm_peer_list, entry))
		next = before;
	peer_move(peer, &connd->deferred, next);
}

/* Put the peer on the idle list. A deleted peer goes to the front, to be freed at once. */
static void
mark_idle(struct connd *connd, struct cm_peer *peer)
{
	if (peer->forget) {
		peer->idle_until = 0;
		peer_move(peer, NULL, NULL);
		peer_move(peer, &connd->idle, TAILQ_FIRST(&connd->idle));
	} else if (peer->list != &connd->idle) {
		peer->idle_until = connd->now + connd->conf->peer_idle * SECOND;
		peer_move(peer, &connd->idle, NULL);
	}
}

/* The peer has a connection, whoever dialled, so any pending retry or failure is void. */
static void
connected(struct connd *connd, struct cm_peer *peer)
{
	COUNT_N(connd, reconnects_cancelled, peer->redialling || peer->retry);
	peer->redialling = peer->retry = peer->lost_race = peer->forget = false;
	peer->failure = 0;
	peer->info.retries = 0;
	peer->asked_until = 0;
	peer->not_before = 0;
}

/* Decide what comes next for a peer with no connection and no handshake. Returns its state. */
static enum o2_peer_state
plan_dial(struct connd *connd, struct cm_peer *peer, const struct attempt_counts *counts)
{
	end_round(connd, peer);
	if (is_wanted(connd, peer) && !connd_link_up(connd)) {
		peer_set_error(peer, -ENETDOWN, "our link or device is down");
		give_up(connd, peer, -ENETDOWN);
	}
	if (!is_wanted(connd, peer)) {
		/* A pending o2_peer_connect() fails: its time is up, or the port is stopping. */
		if (peer->asked_until != 0)
			report_failure(connd, peer, connd->stopping ? -ESHUTDOWN : -ETIMEDOUT);
		peer->redialling = false;
		if (counts->all == 0)
			mark_idle(connd, peer);
		else
			peer_move(peer, NULL, NULL);
		return O2_PEER_DOWN;
	}
	/* Dialling before failed attempts are freed would pile up QPs until memory ran out. */
	if (counts->dying == 0)
		schedule(connd, peer);
	else
		peer_move(peer, NULL, NULL);
	return O2_PEER_WAITING;
}

void
peer_reconsider(struct connd *connd, struct cm_peer *peer)
{
	struct attempt_counts counts = peer_count_attempts(peer);

	if (counts.established + counts.dialling + counts.accepting == 0) {
		peer->info.state = plan_dial(connd, peer, &counts);
	} else {
		peer_move(peer, NULL, NULL);
		if (counts.established != 0)
			connected(connd, peer);
		peer->info.state = counts.established != 0 ? O2_PEER_UP : O2_PEER_CONNECTING;
	}
	if (counts.established != 0)
		peer->info.queue_depth = counts.least_depth;
	peer->info.conns = counts.established;
	peer->info.dead_dials = counts.dead_dials;
	peer_publish(connd, peer);
}

unsigned int
redials_run(struct connd *connd)
{
	struct cm_peer *peer;
	unsigned int count = 0;

	while ((peer = TAILQ_FIRST(&connd->deferred)) != NULL && peer->not_before <= connd->now)
		peer_move(peer, &connd->due, NULL);
	/* A bounded batch, so that many redials starve neither events nor deadlines. */
	for (; count < DIALS_PER_PASS && (peer = TAILQ_FIRST(&connd->due)) != NULL; count++) {
		peer_move(peer, NULL, NULL);
		if (is_wanted(connd, peer)) {
			COUNT_N(connd, reconnects, peer->redialling);
			peer->redialling = false;
			dial_start(connd, peer);
		}
		peer_reconsider(connd, peer);
	}
	return count;
}
