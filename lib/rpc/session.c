/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client's sessions: opening and closing them, deadlines, and recovery from loss and overload.
 *
 * A message can be lost with no report. So the client asks about each call that has had no reply
 * for a while, and the server's answer says whether to send the request again. One timer serves all
 * of a session's calls, so a call that is answered in time costs no work on timers.
 */
#include <stdlib.h>

#include "common/random.h"
#include "internal.h"

#define LONGEST_ASK (800 * MILLISECOND)
#define SHORTEST_PAUSE MILLISECOND
#define OPEN_PAUSE (8 * MILLISECOND)
#define LONGEST_PAUSE (128 * MILLISECOND)
#define PATIENCE SECOND /* with a server that is out of reach, and with a silent path */
#define IDLE_TIME (10 * SECOND)

static unsigned int
bucket_of(o2_nid_t nid)
{
	return (nid * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SESSION_BUCKETS;
}

static uint32_t
calls_in_flight(const struct session *session)
{
	return session->limit - session->room;
}

static void
set_limit(struct session *session, uint32_t limit)
{
	session->room += (int32_t)(limit - session->limit);
	session->limit = limit;
}

void
session_mark_ready(struct session *session)
{
	if (session->is_ready)
		return;
	session->is_ready = true;
	SLIST_INSERT_HEAD(&session->rq->ready, session, ready_entry);
	session->rq->has_work = true;
}

void
session_back_off(struct session *session)
{
	set_limit(session, calls_in_flight(session));
	if (session->is_paused)
		return;
	session->is_paused = true;
	session->pause = RTE_MIN(RTE_MAX(4 * session->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
	session->resume_at = session->rq->now + session->pause;
	session_wake_by(session, session->resume_at);
}

static struct o2_put
message_for(const struct session *session, enum rpc_kind kind, uint64_t id)
{
	return (struct o2_put){
		.nid = session->nid,
		.match_bits = session->handle,
		.hdr_data = id,
		.offset = rpc_word(kind, 0, 0),
		.portal = RPC_PORTAL_MESSAGES,
	};
}

void
session_tell(struct session *session, enum rpc_kind kind, uint64_t id)
{
	const struct lnet_path *path = lnet_choose(session->dest);
	struct o2_put put = message_for(session, kind, id);

	if (path != NULL) {
		put.nid = path->nid;
		put.via = path->via;
	}
	if (path != NULL && kind == RPC_ASK && session->unanswered_since == 0) {
		session->unanswered_since = session->rq->now;
		session->unanswered_path = *path;
	}
	message_send(session->rq, path != NULL ? path->queue : NULL, &session->flow, &put, NULL);
}

/* From now on, new calls for its server get a new session. */
static void
retire(struct session *session)
{
	if (session->state == SESSION_RETIRED)
		return;
	session->state = SESSION_RETIRED;
	LIST_REMOVE(session, bucket);
	if (session->rq->last_session == session)
		session->rq->last_session = NULL;
}

/* Fail the waiting calls that cannot have run, and were made by the given time. */
static void
give_up(struct session *session, int status, uint64_t made_by, bool spare_patient)
{
	struct call *call, *next;

	for (call = TAILQ_FIRST(&session->waiting); call != NULL; call = next) {
		next = TAILQ_NEXT(call, entry);
		if (call->progress.copies == 0 && call->started <= made_by &&
		    !(spare_patient && (call_pub(call)->flags & O2_CALL_WAIT) != 0))
			call_fail(call, status);
	}
}

/* A message could not be sent, or the server would not open the session. */
static void
note_refusal(struct session *session, int status)
{
	uint64_t now = session->rq->now;

	if (status == -EINVAL || status == -EPERM || status == -ENETUNREACH) {
		give_up(session, status, NEVER, false);
	} else if (status == -EHOSTUNREACH || status == -ECONNREFUSED ||
	           (session->state == SESSION_OPENING &&
	            (status == -ENODATA || status == -EUSERS))) {
		session->failing_since = session->failing_since ?: now;
		session->failure = status;
		session->gives_up = now - session->failing_since >= PATIENCE;
		if (session->gives_up)
			session_wake_by(session, now);
	}
}

static void
send_again(struct call *call)
{
	if (call->session->state == SESSION_RETIRED)
		call_leave_stale_session(call);
	else if (call->progress.state == CALL_SENT)
		call_requeue(call);
}

/* A copy of a request has left the session's flow. */
static void
request_sent(struct session *session, const struct o2_tx *tx, uint64_t id)
{
	struct call *call = call_find(session->rq, tx->match_bits, id);

	if (call == NULL)
		return;
	call->progress.queued--;
	if (tx->status != 0 && (tx->fault & O2_FAULT_UNSENT) != 0) {
		call->progress.copies -= call->progress.copies != 0;
		send_again(call);
		session_back_off(session);
	} else if (tx->status != 0) {
		call->progress.ask_now = true;
		session_wake_by(session, session->rq->now + SHORTEST_PAUSE);
	}
}

static void
message_sent(struct rpc_flow *flow, const struct o2_tx *tx)
{
	struct session *session = container_of(flow, struct session, flow);
	uint8_t kind = rpc_word_kind(tx->offset);

	if (session->waiting_count != 0)
		session_mark_ready(session);
	if (kind <= RPC_BULK_CALL)
		request_sent(session, tx, tx->hdr_data);
	for (const struct rpc_record *record = tx->buf;
	     kind == RPC_CALLS && rpc_record_fits(record, (uintptr_t)tx->buf + tx->length);
	     record = rpc_record_next(record))
		request_sent(session, tx, le64toh(record->id));
	if (tx->status != 0)
		note_refusal(session, tx->status);
}

/* Expire a call in the state CALL_SENT, or ask about it. Returns when it next needs attention. */
static uint64_t
tend_call(struct session *session, struct call *call, uint64_t now)
{
	struct call_progress *progress = &call->progress;
	uint64_t wait = RTE_MIN(FIRST_ASK << progress->asks, session->ask_interval);

	if (call->deadline <= now) {
		call_fail(call, -ETIMEDOUT);
		return NEVER;
	}
	if (call->contacted + wait <= now || progress->ask_now || session->ask_all) {
		/* While a copy is on its way out, an ASK could only overtake it. */
		if (progress->queued == 0) {
			session_tell(session, RPC_ASK, call->slot->id);
			progress->asks = session->ask_all ? 1 : RTE_MIN(progress->asks + 1, 8);
		}
		progress->ask_now = false;
		call->contacted = now;
		wait = RTE_MIN(FIRST_ASK << progress->asks, session->ask_interval);
	}
	return RTE_MIN(call->deadline, call->contacted + wait);
}

static void
expire_waiting(struct session *session, uint64_t now)
{
	struct call *call, *next;

	session->waiting_deadline = NEVER;
	for (call = TAILQ_FIRST(&session->waiting); call != NULL; call = next) {
		next = TAILQ_NEXT(call, entry);
		if (call->deadline <= now)
			call_fail(call, -ETIMEDOUT);
		else
			session->waiting_deadline =
				RTE_MIN(session->waiting_deadline, call->deadline);
	}
}

/* A pause has passed: try again to open the session, or let more of its calls go. */
static void
resume(struct session *session, uint64_t now)
{
	session->is_paused = false;
	if (session->state != SESSION_OPENING) {
		set_limit(session, RTE_MIN(2 * session->limit + 1, session->slot_count));
		session_mark_ready(session);
		session->pause /= 2;
		session->resume_at = session->limit < session->slot_count
		                             ? now + RTE_MAX(session->pause, SHORTEST_PAUSE)
		                             : NEVER;
		return;
	}
	if (session->flow.count == 0 || now - session->opened_at >= PATIENCE) {
		const struct o2_put put = message_for(session, RPC_OPEN, session->place);

		session->opened_at = now;
		flow_send(session->rq, &session->flow, &put, NULL);
	}
	session->pause = RTE_MIN(RTE_MAX(2 * session->pause, OPEN_PAUSE), LONGEST_PAUSE);
	session->resume_at = now + session->pause;
}

static void
session_free(struct session *session)
{
	free(session->slots);
	free(session);
}

/* Close a session that has no calls, once it has been idle for long enough. True if it is freed. */
static bool
close_if_idle(struct session *session, uint64_t now)
{
	struct o2_rpc_queue *rq = session->rq;

	if (session->state == SESSION_OPEN && now - session->used < IDLE_TIME)
		return false;
	/* A server that is not connected any more is not worth a dial: it forgets by itself. */
	if (session->state == SESSION_OPEN) {
		struct o2_put put = message_for(session, RPC_CLOSE, session->place);

		message_reserve(rq, message_choose_path(session->dest, &put), &put);
	}
	/* No bundle may outlive its session. */
	message_doorbell(rq);
	retire(session);
	if (session->flow.count != 0 || session->is_ready)
		return false;
	table_remove(&rq->sessions, rpc_place_session(session->place));
	lnet_timers_cancel(&rq->timers, &session->timer);
	lnet_dest_put(session->dest);
	session_free(session);
	return true;
}

static void
tend_session(struct lnet_timer *timer)
{
	struct session *session = container_of(timer, struct session, timer);
	const struct lnet_path *silent = &session->unanswered_path;
	uint64_t now = session->rq->now, next = now + SECOND;

	for (uint32_t i = 0; i < session->slot_count && calls_in_flight(session) != 0; i++) {
		struct call *call = session->slots[i].call;

		if (call != NULL && call->progress.state == CALL_SENT)
			next = RTE_MIN(next, tend_call(session, call, now));
	}
	session->ask_all = false;
	if (session->gives_up && session->failing_since != 0)
		give_up(session, session->failure, now - PATIENCE, true);
	session->gives_up = false;
	if (session->waiting_deadline <= now)
		expire_waiting(session, now);
	if (session->waiting_count + calls_in_flight(session) == 0) {
		session->unanswered_since = session->failing_since = 0;
		if (close_if_idle(session, now))
			return;
	} else {
		session->used = now;
	}
	if (session->unanswered_since != 0 && now - session->unanswered_since >= PATIENCE) {
		lnet_path_failed(session->dest, silent->ni, silent->nid, silent->via);
		session->unanswered_since = 0;
	}
	if (session->state == SESSION_RETIRED)
		session->resume_at = NEVER;
	if (session->resume_at <= now)
		resume(session, now);
	next = RTE_MIN(next, RTE_MIN(session->resume_at, session->waiting_deadline));
	/* Calls with many different deadlines share one pass in each half millisecond. */
	lnet_timers_set(&session->rq->timers, timer, RTE_MAX(next, now + MILLISECOND / 2));
}

static int
session_create(struct o2_rpc_queue *rq, o2_nid_t nid, struct session **created)
{
	struct lnet_dest *dest = lnet_dest_get(rq->exchange.lq, nid);
	struct session *session = dest != NULL ? malloc(sizeof(*session)) : NULL;
	uint32_t index;

	if (session == NULL || !table_add(&rq->sessions, session, RPC_MAX_SESSIONS, &index)) {
		if (dest != NULL)
			lnet_dest_put(dest);
		free(session);
		return -ENOBUFS;
	}
	*session = (struct session){
		.nid = nid,
		.handle = random_next(&rq->random),
		.rq = rq,
		.dest = dest,
		.timer.expired = tend_session,
		.used = rq->now,
		.waiting_deadline = NEVER,
		.place = rpc_place(rq->exchange.index, index, 0),
	};
	TAILQ_INIT(&session->waiting);
	flow_init(&session->flow, &rq->unlimited, message_sent);
	LIST_INSERT_HEAD(&rq->session_buckets[bucket_of(nid)], session, bucket);
	resume(session, rq->now);
	lnet_timers_set(&rq->timers, &session->timer, session->resume_at);
	*created = session;
	return 0;
}

int
session_get(struct o2_rpc_queue *rq, o2_nid_t nid, struct session **session)
{
	struct session *found;

	if (rq->stopped)
		return -ESHUTDOWN;
	if (nid == 0 || nid == O2_NID_ANY)
		return -EINVAL;
	/* Routers drop the messages of a process, since the destination might be a kernel. */
	if (o2_nid_process(rq->rpc->nid) != 0 &&
	    lnet_active_nis(rq->rpc->lnet, o2_nid_net(nid)) == 0)
		return -ENETUNREACH;
	LIST_FOREACH(found, &rq->session_buckets[bucket_of(nid)], bucket)
		if (found->nid == nid)
			break;

	int status = found != NULL ? 0 : session_create(rq, nid, &found);

	if (status == 0)
		*session = rq->last_session = found;
	return status;
}

static void
finish_opening(struct session *session, const struct rpc_opened *opened)
{
	uint32_t count = RTE_MIN(le32toh(opened->slots), session->rq->rpc->conf.slots);

	session->slots = count != 0 ? calloc(count, sizeof(*session->slots)) : NULL;
	if (session->slots == NULL)
		return;
	for (uint32_t i = 0; i < count; i++) {
		session->slots[i].id = session->place + i;
		session->slots[i].next = i + 1 < count ? &session->slots[i + 1] : NULL;
	}
	session->free_slots = session->slots;
	session->slot_count = count;
	session->handle = le64toh(opened->handle);
	session->ask_interval = RTE_MIN(le32toh(opened->timeout_ms) * MILLISECOND / 4, LONGEST_ASK);
	session->ask_interval = RTE_MAX(session->ask_interval, MILLISECOND);
	session->state = SESSION_OPEN;
	session->resume_at = NEVER;
	session->pause = session->failing_since = 0;
	set_limit(session, count);
	session_mark_ready(session);
}

static void
receive_open_answer(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct session *session = table_at(&rq->sessions, rpc_place_session(rx->hdr_data));
	const struct rpc_opened *opened = rx->data;
	bool expected = session != NULL && session->state == SESSION_OPENING &&
	                session->handle == rx->match_bits;

	if (rpc_word_kind(rx->offset) == RPC_FULL) {
		if (expected)
			note_refusal(session, -EUSERS);
	} else if (rx->length >= sizeof(*opened) && expected) {
		finish_opening(session, opened);
	} else if (rx->length >= sizeof(*opened)) {
		/* Each copy of an OPEN opens a session, and only the first is of use. */
		struct o2_rx surplus = *rx;

		surplus.match_bits = le64toh(opened->handle);
		message_answer(rq, queue, &rq->strangers, &surplus, RPC_CLOSE);
	}
}

/*
 * The server does not know the session. The calls in flight stay in it until each has had its own
 * answer, which may show that the call never ran.
 */
static void
go_stale(struct session *session)
{
	struct call *call;

	retire(session);
	while ((call = TAILQ_FIRST(&session->waiting)) != NULL)
		call_leave_stale_session(call);
}

static void
receive_about_call(struct call *call, enum rpc_kind kind)
{
	struct session *session = call->session;
	struct call_progress *progress = &call->progress;

	session->failing_since = session->unanswered_since = 0;
	if ((kind == RPC_BUSY || kind == RPC_STALE_CALL) && progress->copies != 0)
		progress->copies--;
	if (kind == RPC_BUSY) {
		send_again(call);
		session_back_off(session);
	} else if (kind == RPC_MISSING && progress->asks != 0) {
		send_again(call);
	} else if (kind == RPC_STALE_CALL || kind == RPC_STALE) {
		retire(session);
		call_leave_stale_session(call);
		go_stale(session);
	} else if (kind == RPC_NO_SERVICE) {
		progress->copies = 0;
		call_fail(call, -ENOSYS);
	}
}

void
session_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	enum rpc_kind kind = rpc_word_kind(rx->offset);
	uint32_t index = rpc_place_queue(rx->hdr_data);
	struct call *call = call_find(rq, rx->match_bits, rx->hdr_data);

	if (index != rq->exchange.index && index < rq->rpc->queue_count)
		message_forward(rq, rx, index);
	else if (kind == RPC_OPENED || kind == RPC_FULL)
		receive_open_answer(rq, queue, rx);
	else if (call != NULL)
		receive_about_call(call, kind);
	else if (kind == RPC_CHECK)
		message_answer(rq, queue, &rq->strangers, rx, RPC_END);
}

void
sessions_note_failure(struct o2_rpc_queue *rq, const struct lnet_event *event)
{
	bool is_peer =
		event->type == LNET_EVENT_PEER_DOWN || event->type == LNET_EVENT_PEER_NI_DOWN;

	for (uint32_t i = 0; i < rq->sessions.end; i++) {
		struct session *session = rq->sessions.records[i];

		if (session == NULL || calls_in_flight(session) == 0)
			continue;

		const struct lnet_path *path = session->dest->turn;

		/* For a server behind a router, the peer may be any of its gateways. */
		if (is_peer && path != NULL && path->via == 0 &&
		    o2_lnet_primary(rq->rpc->lnet, session->nid) !=
		            o2_lnet_primary(rq->rpc->lnet, event->nid))
			continue;
		session->ask_all = true;
		session_wake_by(session, rq->now);
	}
}

void
sessions_stop(struct o2_rpc_queue *rq)
{
	for (uint32_t i = 0; i < rq->sessions.end; i++) {
		struct session *session = rq->sessions.records[i];
		struct call *call;

		if (session == NULL)
			continue;
		retire(session);
		while ((call = TAILQ_FIRST(&session->waiting)) != NULL)
			call_fail(call, -ESHUTDOWN);
		for (uint32_t slot = 0; slot < session->slot_count; slot++)
			if (session->slots[slot].call != NULL)
				call_fail(session->slots[slot].call, -ESHUTDOWN);
	}
}

void
sessions_free(struct o2_rpc_queue *rq)
{
	for (uint32_t i = 0; i < rq->sessions.end; i++)
		if (rq->sessions.records[i] != NULL)
			session_free(rq->sessions.records[i]);
	table_fini(&rq->sessions);
}
