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

/* Send a request or a bundle by descriptor. Without memory it is lost, which ASKs will show. */
static bool
send_block(struct session *session, struct o2_put put, void *block)
{
	put.nid = session->nid;
	put.via = 0;
	return block != NULL && flow_send(session->rq, &session->flow, &put, block);
}

void
calls_send_bundle(struct o2_rpc_queue *rq)
{
	struct session *session = container_of(rq->calls.flow, struct session, flow);
	struct o2_put put = bundle_close(&rq->calls, RPC_CALLS);

	put.match_bits = session->handle;

	void *room = message_reserve(rq, message_choose_path(session->dest, &put), &put);
	void *copy = room ?: block_alloc(&rq->exchange, put.length);

	if (copy != NULL)
		memcpy(copy, rq->calls.data, put.length);
	if (likely(room != NULL) || !send_block(session, put, copy))
		return;
	for (const struct rpc_record *record = copy;
	     rpc_record_fits(record, (uintptr_t)copy + put.length);
	     record = rpc_record_next(record)) {
		struct call *call = call_find(rq, session->handle, le64toh(record->id));

		if (call != NULL)
			call->progress.queued++;
	}
}

static void
send_alone(struct session *session, struct call *call, uint32_t word, uint32_t length)
{
	struct o2_rpc_queue *rq = session->rq;
	struct o2_put put = {
		.match_bits = session->handle,
		.hdr_data = call->slot->id,
		.length = length,
		.offset = word,
		.portal = RPC_PORTAL_MESSAGES,
	};
	void *room = message_reserve(rq, message_choose_path(session->dest, &put), &put);
	void *copy = room ?: block_alloc(&rq->exchange, length);

	if (copy != NULL)
		write_request(copy, call);
	if (room == NULL && send_block(session, put, copy))
		call->progress.queued++;
}

/* Returns the call's id. */
static __rte_always_inline uint64_t
take_slot(struct session *session, struct call *call)
{
	struct session_slot *slot = session->free_slots;

	session->free_slots = slot->next;
	slot->id += RPC_NEXT_CALL;
	slot->call = call;
	call->slot = slot;
	return slot->id;
}

/* Send a copy of the request, in the call's slot or a free one. False if it must wait. */
static __rte_noinline bool
send_request(struct session *session, struct call *call)
{
	struct o2_rpc_queue *rq = session->rq;
	const struct o2_call *pub = call_pub(call);
	bool has_bulk = (pub->flags & BULK_FLAGS) != 0;
	uint32_t length = pub->request_length + (has_bulk ? sizeof(struct rpc_bulk_header) : 0);
	uint32_t word = rpc_word(has_bulk ? RPC_BULK_CALL : RPC_CALL, pub->service, pub->op);

	/* A message that leaves the flow makes the session ready again. */
	if (session->flow.bytes >= COPIED_BYTES_MAX || call->progress.queued >= UINT8_MAX / 2)
		return false;
	if (call->slot == NULL)
		take_slot(session, call);
	call->progress.copies++;
	call->progress.state = CALL_SENT;
	call->contacted = rq->now;
	session->room--;
	session_wake_by(session, rq->now + FIRST_ASK);
	if (length > BUNDLED_MAX) {
		send_alone(session, call, word, length);
		return true;
	}
	if (!bundle_takes(&rq->calls, &session->flow, length)) {
		if (rq->calls.flow != NULL)
			calls_send_bundle(rq);
		rq->calls.flow = &session->flow;
		rq->calls.end = rq->calls.data;
	}
	write_request(bundle_add(&rq->calls, call->slot->id, word, length), call);
	return true;
}

void
calls_send_waiting(struct session *session)
{
	struct o2_rpc_queue *rq = session->rq;
	struct call *call;

	/* Calls that hold slots are first in the list, so a later one finds a slot free. */
	while (session->room > 0 && (call = TAILQ_FIRST(&session->waiting)) != NULL) {
		bool again = call->slot != NULL;

		if (!send_request(session, call))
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
	if (call->progress.copies == 0)
		status = session_get(rq, call_pub(call)->nid, &call->session);
	if (status == 0)
		add_waiting(call->session, call);
	else
		end_without_reply(rq, call, status);
}

static int
prepare_bulk(struct o2_rpc_queue *rq, struct call *call)
{
	const struct o2_call *pub = call_pub(call);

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

static __rte_always_inline bool
is_well_formed(const struct o2_call *pub)
{
	return likely(pub->service < O2_RPC_SERVICES) &&
	       (likely(pub->request != NULL) || pub->request_length == 0) &&
	       (likely(pub->reply != NULL) || pub->reply_size == 0);
}

static int
prepare(struct o2_rpc_queue *rq, struct call *call)
{
	const struct o2_call *pub = call_pub(call);

	if (unlikely(!is_well_formed(pub) || (pub->flags & ~(BULK_FLAGS | O2_CALL_WAIT)) != 0))
		return -EINVAL;
	if (unlikely(pub->request_length > O2_RPC_MESSAGE_MAX))
		return -EMSGSIZE;
	/* Without bounce buffers, a request that cannot travel inline would never leave. */
	if (unlikely(rq->rpc->lacks_bounce) &&
	    pub->request_length + ((pub->flags & BULK_FLAGS) != 0 ? O2_RPC_BULK_HEADER : 0) >
	            O2_INLINE_MAX)
		return -ENOBUFS;
	return (pub->flags & BULK_FLAGS) != 0 ? prepare_bulk(rq, call) : 0;
}

static __rte_always_inline void
start_clock(struct session *session, struct call *call, uint64_t now, uint64_t default_deadline)
{
	uint32_t timeout_ms = call_pub(call)->timeout_ms;

	call->session = session;
	call->started = now;
	call->deadline = default_deadline;
	if (timeout_ms != 0) {
		call->deadline = now + timeout_ms * MILLISECOND;
		session_wake_by(session, call->deadline);
	}
}

/* Accept a call of any kind. False if it must be refused. */
static __rte_noinline bool
accept_call(struct o2_rpc_queue *rq, struct o2_call *pub)
{
	struct session *session = rq->last_session;
	struct call *call = call_of(pub);

	if (unlikely(call->progress.state != CALL_IDLE)) {
		O2_LOG(lnet, ERR, "call %p was made again before it completed", (void *)pub);
		return false;
	}

	int status = session != NULL && session->nid == pub->nid
	                     ? 0
	                     : session_get(rq, pub->nid, &session);

	if (unlikely(status == 0 && session->waiting_count >= O2_RPC_WAITING_MAX))
		return false;
	call->progress = (struct call_progress){0};
	call->slot = NULL;
	LNET_COUNT(figures_of(rq, pub)->count.calls, 1);
	status = status ?: prepare(rq, call);
	if (unlikely(status != 0)) {
		end_without_reply(rq, call, status);
		return true;
	}
	session->used = rq->now;
	start_clock(session, call, rq->now, rq->now + rq->rpc->default_timeout);
	if (session->room <= 0 || session->waiting_count != 0 || !send_request(session, call))
		add_waiting(session, call);
	return true;
}

/*
 * Accept the calls that can simply join the open bundle, which is that of the last call's session.
 * All that accept_call() worked out for that call holds for them. Returns the first of the others.
 */
static __rte_always_inline struct o2_call *const *
join_bundle(struct o2_rpc_queue *rq, struct o2_call *const *calls, struct o2_call *const *end)
{
	struct session *session = rq->last_session;

	if (session == NULL || rq->calls.flow != &session->flow || session->waiting_count != 0 ||
	    session->room <= 0)
		return calls;

	const uint64_t now = rq->now, default_deadline = now + rq->rpc->default_timeout;
	struct o2_call *const *first = calls;

	for (end = RTE_MIN(end, calls + session->room); calls != end; calls++) {
		const struct o2_call *pub = *calls;
		struct call *call = call_of(*calls);
		uint32_t length = pub->request_length;

		if (unlikely(pub->nid != session->nid || call->progress.state != CALL_IDLE ||
		             (pub->flags & ~O2_CALL_WAIT) != 0 || length > BUNDLED_MAX ||
		             !is_well_formed(pub) || !bundle_has_room(&rq->calls, length)))
			break;
		LNET_COUNT(rq->figures[pub->service].count.calls, 1);
		start_clock(session, call, now, default_deadline);
		call->contacted = now;
		call->progress = (struct call_progress){.copies = 1, .state = CALL_SENT};

		uint64_t id = take_slot(session, call);

		copy_bytes(bundle_add(&rq->calls, id, rpc_word(RPC_CALL, pub->service, pub->op),
		                      length),
		           pub->request, length);
	}
	session->room -= (int32_t)(calls - first);
	return calls;
}

unsigned int
o2_rpc_call_burst(struct o2_rpc_queue *rq, struct o2_call *const *calls, unsigned int count)
{
	struct o2_call *const *next = calls, *const *end = calls + count;

	/* Even inside a step, the callback that makes these calls may have worked for a while. */
	rq->now = lnet_now(rq->rpc->lnet);
	while (next != end && accept_call(rq, *next))
		next = next + 1 == end ? end : join_bundle(rq, next + 1, end);
	if (!rq->in_hook)
		message_doorbell(rq);
	return next - calls;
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
take_reply(struct o2_rpc_queue *rq, struct session *session, uint64_t id, int32_t status,
           const void *data, uint32_t length)
{
	struct call *call = call_named(session, id);

	if (unlikely(call == NULL))
		return;

	struct o2_call *pub = call_pub(call);
	struct rpc_figures *figures = &rq->figures[pub->service];

	leave_state(session, call);
	release_slot(session, call->slot);
	pub->status = status;
	pub->reply_length = length;
	pub->outcome = O2_CALL_REPLIED;
	if (unlikely(length > pub->reply_size)) {
		length = pub->reply_size;
		pub->status = status ?: -EMSGSIZE;
	}
	copy_bytes(pub->reply, data, length);
	if (unlikely(latency_wants_sample(&figures->call_latency)))
		latency_add(&figures->call_latency,
		            RTE_MAX(rq->now, call->started) - call->started);
	if (likely(call->pieces == 0))
		complete(rq, call, figures);
	else
		call->progress.state = CALL_ENDED;
}

void
calls_receive_replies(struct o2_rpc_queue *rq, const struct o2_rx *rx)
{
	struct session *session = session_named(rq, rx->match_bits, rx->hdr_data);
	const uintptr_t end = (uintptr_t)rx->data + rx->length;

	if (unlikely(rpc_place_queue(rx->hdr_data) != rq->exchange.index)) {
		message_forward(rq, rx, rpc_place_queue(rx->hdr_data));
		return;
	}
	if (unlikely(session == NULL))
		return;
	session->failing_since = session->unanswered_since = 0;
	if (rx->portal == RPC_PORTAL_REPLIES) {
		/* The server would otherwise keep a long reply until the slot's next call. */
		if (rx->length > O2_INLINE_MAX && call_named(session, rx->hdr_data) != NULL)
			session_tell(session, RPC_END, rx->hdr_data);
		take_reply(rq, session, rx->hdr_data, (int32_t)rx->offset, rx->data, rx->length);
		return;
	}
	for (const struct rpc_record *record = rx->data, *next; rpc_record_fits(record, end);
	     record = next) {
		next = rpc_record_next(record);
		take_reply(rq, session, le64toh(record->id), (int32_t)le32toh(record->word),
		           record + 1, le32toh(record->length));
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
