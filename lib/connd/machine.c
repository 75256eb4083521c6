/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection state machine: a defined result for every input in every state. */
#include <errno.h>
#include <string.h>

#include "internal.h"

typedef void action_fn(struct connd *connd, struct attempt *attempt, struct input input);

#define ACTION(name)                                                                             \
	static void name(struct connd *connd __rte_unused, struct attempt *attempt __rte_unused, \
	                 struct input input __rte_unused)

/* The input is expected and needs nothing: both ends and the queue can each notice one failure. */
ACTION(ignore)
{
}

/* The input is late, repeated or stray. It is only counted, so a working connection stays up. */
ACTION(unexpected)
{
	COUNT(connd, cm_surprises);
}

ACTION(resolved)
{
	dial_on_resolved(connd, attempt);
}

/* The queue has taken the QP, so the handshake can go on. */
ACTION(attached)
{
	if (attempt->shared.passive)
		accept_send_answer(connd, attempt);
	else
		dial_send_request(connd, attempt);
}

ACTION(accepted)
{
	dial_on_accepted(connd, attempt, input.event);
}

ACTION(rejected)
{
	dial_on_rejected(connd, attempt, input.event);
}

ACTION(establish)
{
	attempt_establish(connd, attempt);
}

ACTION(unreachable)
{
	if (input.event->status == -EMFILE || input.event->status == -ENFILE)
		handshake_fail(connd, attempt, -ENOBUFS,
		               "this process has no file descriptor left; raise \"ulimit -n\"");
	else
		handshake_fail(connd, attempt, -EHOSTUNREACH,
		               "unreachable: no route, or no answer");
}

ACTION(broken)
{
	handshake_fail(connd, attempt, -ECONNRESET, "the peer gave up, or the handshake broke");
}

/*
 * A connection event has come before we sent CONNREQ or CONNACK. Only an incoming connection has a
 * peer by then, which has given up.
 */
ACTION(withdrawn)
{
	(attempt->shared.passive ? broken : unexpected)(connd, attempt, input);
}

ACTION(timed_out)
{
	COUNT(connd, dial_timeouts);
	handshake_fail(connd, attempt, -ETIMEDOUT,
	               attempt->state == STATE_ATTACHING ? "our own queue is not being polled"
	                                                 : "no answer within connect_timeout");
}

static void
close_established(struct connd *connd, struct attempt *attempt, int status, const char *why)
{
	peer_set_error(attempt->peer, status, "%s", why);
	attempt_close(connd, attempt, NOTICE_CLOSE, status);
}

ACTION(peer_closed)
{
	attempt->closed_by_peer = true;
	close_established(connd, attempt, -ECONNRESET, "the peer closed the connection, or died");
}

ACTION(qp_failed)
{
	close_established(connd, attempt, -ECONNRESET, "the device failed the QP");
}

/* The queue posts no more, so the QP can go into the error state. */
ACTION(disconnect)
{
	connd->dev->ops->disconnect(attempt->ep);
	attempt_enter(connd, attempt, STATE_DRAINING);
	attempt_tell_queue(connd, attempt, NOTICE_DRAIN);
}

/* The queue has stopped the connection by itself, for a bad message, a deadline or a failed QP. */
ACTION(queue_closed)
{
	struct cm_peer *peer = attempt->peer;
	const char *why = input.notice->why != NULL ? input.notice->why : "closed by its queue";
	int status = input.notice->status;

	if (status == -EPROTO) {
		peer_set_error(peer, status, "protocol error: %s", why);
		PEER_LOG(connd, WARNING, peer->info.nid, "closing: %s", peer->info.last_error_text);
	} else if (status == -ECONNRESET) {
		/* The queue saw the peer's close before the connection manager told us. */
		attempt->closed_by_peer = attempt->state == STATE_ESTABLISHED;
		peer_set_error(peer, status, "%s", why);
	} else {
		peer_set_error(peer, status, "%s (%s)", why, strerror(-status));
		PEER_LOG(connd, NOTICE, peer->info.nid, "closing: %s", peer->info.last_error_text);
	}
	if (attempt->state != STATE_ESTABLISHED && !attempt->shared.passive)
		peer->failure = status == -ENOBUFS || status == -EPROTO ? status : -ECONNRESET;
	attempt_close(connd, attempt, NOTICE_CLOSE, status);
	disconnect(connd, attempt, input);
}

/* The queue has taken the last completions, so the QP and the CM id can go. */
ACTION(destroy)
{
	attempt_destroy_qp(connd, attempt);
	attempt_enter(connd, attempt, STATE_RECLAIMING);
	attempt_tell_queue(connd, attempt, NOTICE_DESTROYED);
}

/*
 * o2ib has no goodbye, so a peer that exits and one that is killed look alike. Its close counts as
 * an error only if something failed with it, which is known once the queue has let go.
 */
ACTION(reclaimed)
{
	struct o2_peer_info *info = &attempt->peer->info;

	if (attempt->closed_by_peer && attempt->shared.failed_work)
		attempt->peer->close_failed_work = true;
	if (attempt->closed_by_peer && !attempt->peer->close_failed_work &&
	    info->last_error == -ECONNRESET)
		peer_set_error(attempt->peer, 0, "%s", "");
	attempt_enter(connd, attempt, STATE_HELD);
}

ACTION(release)
{
	attempt_free(connd, attempt);
}

/*
 * A step of the teardown is slow. Forcing it would take objects from the thread that owns them, so
 * this only logs who is late.
 */
ACTION(overdue)
{
	COUNT(connd, teardown_stalls);
	PEER_LOG(connd, NOTICE, attempt->shared.nid, "a closed connection waits for %s",
	         attempt->state == STATE_HELD ? "the application to settle its messages"
	                                      : "its queue to be polled");
}

/* clang-format off */
#define S unexpected
static action_fn *const actions[STATE_COUNT][INPUT_COUNT] = {
/*                     REQUEST RESOLVED ESTABLISHED REJECTED UNREACHABLE DISCONNECTED QP_ERROR
 *                     ATTACHED STOPPED DRAINED RECLAIMED RELEASED DEADLINE */
[STATE_RESOLVING]   = {S, resolved, S, S, unreachable, S, S,
                       S, S, S, S, S, timed_out},
[STATE_ATTACHING]   = {S, S, S, withdrawn, withdrawn, withdrawn, broken,
                       attached, queue_closed, S, S, S, timed_out},
[STATE_CONNECTING]  = {S, S, accepted, rejected, unreachable, broken, broken,
                       S, queue_closed, S, S, S, timed_out},
[STATE_ACCEPTING]   = {S, S, establish, broken, unreachable, broken, broken,
                       S, queue_closed, S, S, S, timed_out},
/*
 * The queue keeps an established connection's deadlines. An acceptor that dies before our RTU
 * reaches it closes with a reject, which no DISCONNECTED follows.
 */
[STATE_ESTABLISHED] = {S, S, S, peer_closed, S, peer_closed, qp_failed,
                       S, queue_closed, S, S, S, S},
[STATE_CLOSING]     = {S, S, S, ignore, S, ignore, ignore,
                       ignore, disconnect, S, S, S, overdue},
[STATE_DRAINING]    = {S, S, S, ignore, S, ignore, ignore,
                       S, S, destroy, S, S, overdue},
[STATE_RECLAIMING]  = {S, S, S, S, S, S, S,
                       S, S, S, reclaimed, S, overdue},
[STATE_HELD]        = {S, S, S, S, S, S, S,
                       S, S, S, S, release, overdue},
};
#undef S

static const char *const input_names[INPUT_COUNT] = {
	"request", "resolved", "established", "rejected", "unreachable", "disconnected", "qp_error",
	"attached", "stopped", "drained", "reclaimed", "released", "deadline",
};
/* clang-format on */

void
machine_run(struct connd *connd, struct attempt *attempt, unsigned int input_type,
            struct input input)
{
	struct cm_peer *peer = attempt->peer;

	connd->cause = input_names[input_type];
	actions[attempt->state][input_type](connd, attempt, input);
	peer_reconsider(connd, peer);
}
