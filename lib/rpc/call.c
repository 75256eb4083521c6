/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A call at its client, from submission to completion.
 *
 *   IDLE ──▶ WAITING ◀──▶ SENT ──▶ ENDED ──▶ IDLE
 *
 * A call skips WAITING if its session has room, and returns to it if its request must be sent
 * again. It can end in either state. session.c decides when to ask, resend and give up.
 */
#include "common/log.h"
#include "internal.h"

#define COPIED_BYTES_MAX (8 << 20) /* of requests that are on their way out to one server */
#define BULK_FLAGS (O2_CALL_SOURCE | O2_CALL_SINK)

static struct rpc_figures *
figures_of(const struct o2_rpc_queue *rq, const struct o2_call *pub)
{
	return &rq->figures[RTE_MIN(pub->service, (uint8_t)O2_RPC_SERVICES)];
}

static inline void
release_slot(struct session *session, struct session_slot *slot)
{
	slot->call = NULL;
	slot->next = session->free_slots;
	session->free_slots = slot;
}

static void
add_waiting(struct session *session, struct call *call)
{
	call->progress.state = CALL_WAITING;
	if (call->slot != NULL)
		TAILQ_INSERT_HEAD(&session->waiting, call, entry);
	else
		TAILQ_INSERT_TAIL(&session->waiting, call, entry);
	session->waiting_count++;
	session->waiting_deadline = RTE_MIN(session->waiting_deadline, call->deadline);
	session_wake_by(session, call->deadline);
	session_mark_ready(session);
}

/* Take a call out of the state CALL_WAITING or CALL_SENT. */
static inline void
leave_state(struct session *session, struct call *call)
{
	if (likely(call->progress.state == CALL_SENT)) {
		session->room++;
	} else {
		TAILQ_REMOVE(&session->waiting, call, entry);
		session->waiting_count--;
	}
	if (unlikely(session->waiting_count != 0))
		session_mark_ready(session);
}

void
call_requeue(struct call *call)
{
	leave_state(call->session, call);
	add_waiting(call->session, call);
}

static inline void
write_request(void *room, struct call *call)
{
	const struct o2_call *pub = call_pub(call);

	if (unlikely(pub->flags & BULK_FLAGS)) {
		*(struct rpc_bulk_header *)room = (struct rpc_bulk_header){
			.address = htole64(call->bulk_address),
			.length = htole64(pub->bulk.length),
			.piece_max = htole32(call->piece_max),
			.flags = htole32(pub->flags & BULK_FLAGS),
		};
		room = (struct rpc_bulk_header *)room + 1;
	}
	copy_bytes(room, pub->request, pub->request_length);
}

static __rte_noinline bool
send_by_descriptor(struct session *session, struct call *call, struct o2_put put)
{
	struct o2_rpc_queue *rq = session->rq;

	/* A message that completes makes the session ready again. */
	if (session->flow.bytes >= COPIED_BYTES_MAX || call->progress.queued == UINT8_MAX)
		return false;

	void *block = block_alloc(&rq->exchange, put.length);

	if (block != NULL)
		write_request(block, call);
	put.nid = session->nid;
	put.via = 0;
	if (block == NULL || !flow_send(rq, &session->flow, &put, block)) {
		session_back_off(session);
		return false;
	}
	call->progress.queued++;
	return true;
}

/* The path for the session's next requests, which then share a pack. */
struct lane {
	struct o2_queue *queue; /* NULL if the node knows no path now */
	struct o2_put put;
};

static inline void
lane_open(struct lane *lane, struct session *session)
{
	const struct lnet_path *path = lnet_choose(session->dest);

	lane->queue = NULL;
	lane->put = (struct o2_put){.match_bits = session->handle, .portal = RPC_PORTAL_MESSAGES};
	session_wake_by(session, session->rq->now + FIRST_ASK);
	if (unlikely(path == NULL))
		return;
	lane->queue = path->queue;
	lane->put.nid = path->nid;
	lane->put.via = path->via;
	message_use_queue(session->rq, path->queue);
}

/* Send a copy of the request, in the call's slot or a free one. False if it must wait. */
static __rte_always_inline bool
send_request(struct session *session, struct lane *lane, struct call *call, uint64_t now)
{
	const struct o2_call *pub = call_pub(call);
	void *room;

	if (likely(call->slot == NULL)) {
		struct session_slot *slot = session->free_slots;

		session->free_slots = slot->next;
		slot->id += RPC_NEXT_CALL;
		slot->call = call;
		call->slot = slot;
	}
	lane->put.hdr_data = call->slot->id;
	lane->put.length = pub->request_length;
	lane->put.offset = rpc_word(RPC_CALL, pub->service, pub->op);
	if (unlikely(pub->flags & BULK_FLAGS)) {
		lane->put.length += sizeof(struct rpc_bulk_header);
		lane->put.offset = rpc_word(RPC_BULK_CALL, pub->service, pub->op);
	}
	if (likely(lane->queue != NULL && (room = o2_put_reserve(lane->queue, &lane->put)) != NULL))
		write_request(room, call);
	else if (!send_by_descriptor(session, call, lane->put))
		return false;
	call->progress.copies++;
	call->progress.state = CALL_SENT;
	call->contacted = now;
	session->room--;
	return true;
}

void
calls_send_waiting(struct session *session)
{
	struct o2_rpc_queue *rq = session->rq;
	struct lane lane;
	struct call *call;

	if (session->room <= 0 || session->waiting_count == 0)
		return;
	lane_open(&lane, session);
	/* Calls that hold slots are first in the list, so a later one finds a slot free. */
	while (session->room > 0 && (call = TAILQ_FIRST(&session->waiting)) != NULL) {
		bool again = call->slot != NULL && call->contacted != 0;

		if (!send_request(session, &lane, call, rq->now))
			return;
		TAILQ_REMOVE(&session->waiting, call, entry);
		session->waiting_count--;
		call->progress.asks = 0;
		call->progress.ask_now = false;
		session_wake_by(session, call->deadline);
		LNET_COUNT(figures_of(rq, call_pub(call))->count.resent, again);
	}
}

/* Set the result of a call that no session holds. It completes in the next step. */
static void
end_without_reply(struct o2_rpc_queue *rq, struct call *call, int status)
{
	struct o2_call *pub = call_pub(call);

	pub->status = status;
	pub->reply_length = 0;
	pub->outcome = call->progress.copies == 0 ? O2_CALL_NOT_RUN : O2_CALL_MAY_HAVE_RUN;
	call->progress.state = CALL_ENDED;
	LNET_COUNT(figures_of(rq, pub)->count.failed, 1);
	if (call->pieces == 0) {
		TAILQ_INSERT_TAIL(&rq->ended, call, entry);
		rq->has_work = true;
	}
}

static void
leave_session(struct call *call)
{
	leave_state(call->session, call);
	if (call->slot != NULL)
		release_slot(call->session, call->slot);
	call->slot = NULL;
}

void
call_fail(struct call *call, int status)
{
	struct session *session = call->session;

	if (call->progress.copies != 0 && session->state == SESSION_OPEN)
		session_tell(session, RPC_END, call->slot->id);
	leave_session(call);
	end_without_reply(session->rq, call, status);
}

void
call_leave_stale_session(struct call *call)
{
	struct o2_rpc_queue *rq = call->session->rq;
	int status = -ESTALE;

	leave_session(call);
	call->progress.queued = 0;
	call->contacted = 0;
	if (call->progress.copies == 0)
		status = session_get(rq, call_pub(call)->nid, &call->session);
	if (status == 0)
		add_waiting(call->session, call);
	else
		end_without_reply(rq, call, status);
}

static __rte_noinline int
prepare_bulk(struct o2_rpc_queue *rq, struct call *call)
{
	const struct o2_call *pub = call_pub(call);

	if ((pub->flags & ~(BULK_FLAGS | O2_CALL_WAIT)) != 0)
		return -EINVAL;
	if ((pub->flags & BULK_FLAGS) == 0)
		return 0;
	if (!bulk_is_valid(&pub->bulk))
		return -EINVAL;
	if (pub->request_length > O2_RPC_MESSAGE_MAX - O2_RPC_BULK_HEADER)
		return -EMSGSIZE;
	call->cursor = (struct fragment_cursor){0};
	call->piece_max = bulk_piece_max(&pub->bulk);
	call->bulk_address = rq->next_bulk_address;
	rq->next_bulk_address += pub->bulk.length;
	return 0;
}

static inline int
prepare(struct o2_rpc_queue *rq, struct call *call)
{
	const struct o2_call *pub = call_pub(call);

	if (unlikely(pub->service >= O2_RPC_SERVICES ||
	             (pub->request == NULL && pub->request_length != 0) ||
	             (pub->reply == NULL && pub->reply_size != 0)))
		return -EINVAL;
	if (unlikely(pub->request_length > O2_RPC_MESSAGE_MAX))
		return -EMSGSIZE;
	return likely(pub->flags == 0) ? 0 : prepare_bulk(rq, call);
}

/* Accept calls for the first one's server. Returns how many; 0 if that one must be refused. */
static unsigned int
accept_run(struct o2_rpc_queue *rq, struct o2_call *const *calls, unsigned int count)
{
	const uint64_t now = rq->now, default_deadline = now + rq->rpc->default_timeout;
	const o2_nid_t nid = calls[0]->nid;
	struct session *session = rq->last_session;
	int no_session = 0;
	struct lane lane;
	unsigned int i;

	if (unlikely(session == NULL || session->nid != nid))
		no_session = session_get(rq, nid, &session);
	if (likely(no_session == 0)) {
		session->used = now;
		lane_open(&lane, session);
	}
	for (i = 0; i < count && calls[i]->nid == nid; i++) {
		struct call *call = call_of(calls[i]);

		if (unlikely(call->progress.state != CALL_IDLE)) {
			if (i == 0)
				O2_LOG(lnet, ERR, "call %p was made again before it completed",
				       (void *)calls[i]);
			break;
		}
		if (unlikely(no_session == 0 && session->waiting_count >= O2_RPC_WAITING_MAX))
			break;
		call->progress = (struct call_progress){0};
		call->slot = NULL;
		LNET_COUNT(figures_of(rq, calls[i])->count.calls, 1);

		int status = no_session ?: prepare(rq, call);

		if (unlikely(status != 0)) {
			end_without_reply(rq, call, status);
			continue;
		}
		call->session = session;
		call->started = now;
		call->deadline = default_deadline;
		if (calls[i]->timeout_ms != 0) {
			call->deadline = now + calls[i]->timeout_ms * MILLISECOND;
			session_wake_by(session, call->deadline);
		}
		if (unlikely(session->room <= 0 || session->waiting_count != 0 ||
		             !send_request(session, &lane, call, now))) {
			call->contacted = 0;
			add_waiting(session, call);
		}
	}
	return i;
}

unsigned int
o2_rpc_call_burst(struct o2_rpc_queue *rq, struct o2_call *const *calls, unsigned int count)
{
	unsigned int accepted = 0, run = 1;

	if (!rq->in_hook)
		rq->now = lnet_now(rq->rpc->lnet);
	for (; accepted < count && run != 0; accepted += run)
		run = accept_run(rq, calls + accepted, count - accepted);
	if (!rq->in_hook)
		message_doorbell(rq);
	return accepted;
}

static inline void
complete(struct o2_rpc_queue *rq, struct call *call, struct rpc_figures *figures)
{
	struct o2_call *pub = call_pub(call);

	LNET_COUNT(figures->count.completed, 1);
	if (pub->done == NULL) {
		call->progress.state = CALL_ENDED;
		TAILQ_INSERT_TAIL(&rq->done, call, entry);
		return;
	}
	call->progress.state = CALL_IDLE;
	pub->done(rq, pub);
}

void
call_piece_ended(struct o2_rpc_queue *rq, struct call *call)
{
	if (--call->pieces == 0 && call->progress.state == CALL_ENDED)
		complete(rq, call, figures_of(rq, call_pub(call)));
}

/* Only those that have ended by now, since a done function may make a call that ends at once. */
void
calls_complete_ended(struct o2_rpc_queue *rq)
{
	struct call *next, *call = TAILQ_FIRST(&rq->ended);

	TAILQ_INIT(&rq->ended);
	for (; call != NULL; call = next) {
		next = TAILQ_NEXT(call, entry);
		complete(rq, call, figures_of(rq, call_pub(call)));
	}
}

static inline struct session *
session_named(const struct o2_rpc_queue *rq, uint64_t handle, uint32_t place)
{
	struct session *session = table_at(&rq->sessions, rpc_place_session(place));

	return session != NULL && session->handle == handle ? session : NULL;
}

static inline struct call *
call_named(const struct session *session, uint64_t id)
{
	uint32_t index = rpc_place_slot(id);

	if (unlikely(session == NULL || index >= session->slot_count))
		return NULL;
	return session->slots[index].id == id ? session->slots[index].call : NULL;
}

struct call *
call_find(const struct o2_rpc_queue *rq, uint64_t handle, uint64_t id)
{
	return call_named(session_named(rq, handle, id), id);
}

static __rte_always_inline void
take_reply(struct o2_rpc_queue *rq, struct session *session, struct call *call,
           const struct o2_rx *rx)
{
	struct o2_call *pub = call_pub(call);
	struct rpc_figures *figures = &rq->figures[pub->service];
	uint32_t length = rx->length;

	leave_state(session, call);
	release_slot(session, call->slot);
	pub->status = (int32_t)rx->offset;
	pub->reply_length = length;
	pub->outcome = O2_CALL_REPLIED;
	if (unlikely(length > pub->reply_size)) {
		length = pub->reply_size;
		pub->status = pub->status ?: -EMSGSIZE;
	}
	copy_bytes(pub->reply, rx->data, length);
	/* The server would otherwise keep a long reply until the slot's next call. */
	if (unlikely(rx->length > O2_INLINE_MAX))
		session_tell(session, RPC_END, rx->hdr_data);
	if (unlikely(latency_wants_sample(&figures->call_latency)))
		latency_add(&figures->call_latency,
		            RTE_MAX(rq->now, call->started) - call->started);
	if (likely(call->pieces == 0))
		complete(rq, call, figures);
	else
		call->progress.state = CALL_ENDED;
}

void
calls_receive_replies(struct o2_rpc_queue *rq, const struct o2_rx *rxs, unsigned int count)
{
	struct session *session = NULL;

	for (const struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		if (unlikely(session == NULL || session->handle != rx->match_bits)) {
			session = session_named(rq, rx->match_bits, rx->hdr_data);
			if (session != NULL)
				session->failing_since = session->unanswered_since = 0;
		}

		/* An id names its queue and its session, so it matches in no other. */
		struct call *call = call_named(session, rx->hdr_data);

		if (likely(call != NULL))
			take_reply(rq, session, call, rx);
		else if (rpc_place_queue(rx->hdr_data) != rq->exchange.index)
			message_forward(rq, rx, rpc_place_queue(rx->hdr_data));
	}
}

unsigned int
o2_rpc_done(struct o2_rpc_queue *rq, struct o2_call **calls, unsigned int count)
{
	struct call *call = TAILQ_FIRST(&rq->done);
	unsigned int taken = 0;

	for (; call != NULL && taken < count; call = TAILQ_NEXT(call, entry)) {
		call->progress.state = CALL_IDLE;
		calls[taken++] = call_pub(call);
	}
	TAILQ_FIRST(&rq->done) = call;
	if (call == NULL)
		TAILQ_INIT(&rq->done);
	return taken;
}

int
o2_rpc_cancel(struct o2_rpc_queue *rq, struct o2_call *call)
{
	struct call *own = call_of(call);

	if (own->progress.state != CALL_WAITING && own->progress.state != CALL_SENT)
		return -ENOENT;
	if (own->session->rq != rq)
		return -EXDEV;
	call_fail(own, -ECANCELED);
	return 0;
}
