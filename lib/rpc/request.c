/* SPDX-License-Identifier: BSD-3-Clause */
/* A call at its server: admitting the request, running the handler, and taking the reply. */
#include "internal.h"

static inline struct request *
request_of(const struct o2_rpc_request *pub)
{
	return (struct request *)pub;
}

/*
 * A client may take more only while it would leave more than it holds. So one client never gets
 * above half, greedy clients converge on equal shares, and a share stays free for a newcomer. Kept
 * replies can overdraw the memory, so a client that holds nothing may always make one short call.
 */
static inline bool
has_room_for(const struct o2_rpc_queue *rq, const struct client *client, uint32_t length)
{
	return client->running < rq->requests.capacity - rq->requests.used &&
	       (likely(client->flow.bytes + length <= rq->bytes_left) ||
	        (client->running == 0 && client->flow.bytes == 0 && length <= REQUEST_INLINE));
}

/* A call request, from a record of a bundle or from a PUT of its own. */
struct arrival {
	uint64_t id;
	uint32_t word, length;
	const void *data;
};

static void
read_bulk_header(struct request *request)
{
	struct o2_rpc_request *pub = &request->pub;
	const struct rpc_bulk_header *header = pub->data;
	uint32_t piece_max = le32toh(header->piece_max);

	pub->data = header + 1;
	pub->length -= sizeof(*header);
	pub->flags = le32toh(header->flags) & (O2_CALL_SOURCE | O2_CALL_SINK);
	pub->bulk_length = le64toh(header->length);
	request->bulk_address = le64toh(header->address);
	request->piece_max = RTE_MIN(RTE_MAX(piece_max, O2_MAX_FRAGS - 1), O2_MTU);
	request->via = request->client->via;
	atomic_init(&request->latest_nid, pub->nid);
}

/* Give an admitted call a record, and make it the slot's latest. The caller adds the data. */
static __rte_always_inline struct request *
start_request(struct o2_rpc_queue *rq, struct client *client, struct client_slot *slot,
              struct arrival call, struct rpc_figures *figures)
{
	struct request *request = lnet_slab_get(&rq->requests);

	if (request == NULL)
		__builtin_unreachable(); /* has_room_for() saw a free record */
	request->pub.nid = client->nid;
	request->pub.client = client->handle;
	request->pub.data = request->inline_data;
	request->pub.length = call.length;
	request->pub.op = call.word;
	request->pub.service = rpc_word_service(call.word);
	request->pub.flags = 0;
	request->pub.bulk_length = 0;
	request->client = client;
	request->owner = rq;
	request->id = call.id;
	request->arrived = rq->now;
	atomic_init(&request->gone, false);
	request->replied = false;
	client->running++;
	slot->sequence = rpc_id_sequence(call.id);
	slot->state = SLOT_RUNNING;
	slot->quiet_sweeps = 0;
	slot->request = request;
	LNET_COUNT(figures->count.handled, 1);
	return request;
}

void
request_keep_for_collection(struct o2_rpc_queue *rq, struct o2_rpc_request *request,
                            void *arg __rte_unused)
{
	STAILQ_INSERT_TAIL(&rq->uncollected, request_of(request), entry);
}

unsigned int
o2_rpc_requests(struct o2_rpc_queue *rq, struct o2_rpc_request **requests, unsigned int count)
{
	unsigned int taken = 0;

	for (; taken < count && !STAILQ_EMPTY(&rq->uncollected); taken++) {
		requests[taken] = &STAILQ_FIRST(&rq->uncollected)->pub;
		STAILQ_REMOVE_HEAD(&rq->uncollected, entry);
	}
	return taken;
}

static void
run_handler(struct rpc_exchange *here, struct rpc_job *job)
{
	struct request *request = container_of(job, struct request, job);
	struct o2_rpc_queue *rq = rq_of(here);
	const struct rpc_service *service = &rq->rpc->services[request->pub.service];

	atomic_load (&service->handler)(rq, &request->pub, service->arg);
}

/* Give the request to the queue whose turn it is. False if that is this one. */
static __rte_noinline bool
spread(struct o2_rpc_queue *rq, struct request *request)
{
	struct o2_rpc_queue *worker = &rq->rpc->queues[rq->next_worker];

	rq->next_worker = (rq->next_worker + 1) % rq->rpc->queue_count;
	if (worker != rq)
		job_post(&rq->exchange, &worker->exchange, &request->job, run_handler);
	return worker != rq;
}

static __rte_always_inline void
dispatch(struct o2_rpc_queue *rq, struct request *request, const struct rpc_service *service,
         o2_rpc_handler_fn *handler)
{
	if (likely(!service->spread) || !spread(rq, request))
		handler(rq, &request->pub, service->arg);
}

/* Deal with a request that will not run now. slot is NULL if there is no memory for it. */
static void
turn_away(struct client *client, struct client_slot *slot, struct arrival call, bool has_service)
{
	struct o2_rpc_queue *rq = client->rq;
	struct o2_queue *queue = client == rq->arrival_client ? rq->arrival : NULL;
	uint32_t service = RTE_MIN(rpc_word_service(call.word), (uint8_t)O2_RPC_SERVICES);
	struct rpc_counters *count = &rq->figures[service].count;
	int32_t ahead = slot != NULL ? (int32_t)(rpc_id_sequence(call.id) - slot->sequence) : 1;
	const struct o2_rx rx = {.nid = client->nid,
	                         .via = client->via,
	                         .match_bits = client->handle,
	                         .hdr_data = call.id};

	if (ahead <= 0) {
		LNET_COUNT(count->duplicates, 1);
		if (ahead == 0)
			slot_answer(client, queue, slot, &rx);
	} else if (has_service || slot == NULL) {
		LNET_COUNT(count->deferred, 1);
		message_answer(rq, queue, &client->flow, &rx, RPC_BUSY);
	} else {
		/* The slot remembers, so that a late copy does not run if the service appears. */
		slot->sequence = rpc_id_sequence(call.id);
		slot->state = SLOT_NO_SERVICE;
		slot_answer(client, queue, slot, &rx);
	}
}

static inline bool
is_new(const struct client_slot *slot, uint64_t id)
{
	return (int32_t)(rpc_id_sequence(id) - slot->sequence) > 0;
}

/* Take a call request of any kind. With is_block, its data is a block that the request may hold. */
static __rte_noinline void
take_request(struct client *client, struct arrival call, bool is_block)
{
	struct o2_rpc_queue *rq = client->rq;
	struct client_slot *slot = client_grow_slots(client, call.id);
	uint8_t kind = rpc_word_kind(call.word), number = rpc_word_service(call.word);
	o2_rpc_handler_fn *handler =
		number < O2_RPC_SERVICES ? atomic_load(&rq->rpc->services[number].handler) : NULL;
	bool admitted = slot != NULL && is_new(slot, call.id);
	void *block = NULL;

	if (kind != RPC_CALL && (kind != RPC_BULK_CALL || call.length < O2_RPC_BULK_HEADER))
		return;
	if (admitted)
		slot_clear(client, slot);
	admitted = admitted && handler != NULL && has_room_for(rq, client, call.length);
	if (admitted && call.length > REQUEST_INLINE) {
		block = is_block ? block_hold((void *)call.data)
		                 : block_alloc(&rq->exchange, call.length);
		admitted = block != NULL;
	}
	if (!admitted) {
		turn_away(client, slot, call, handler != NULL);
		return;
	}

	struct request *request = start_request(rq, client, slot, call, &rq->figures[number]);

	if (block != call.data)
		copy_bytes(block ?: request->inline_data, call.data, call.length);
	if (block != NULL) {
		request->pub.data = request->block = block;
		request->block_length = call.length;
		flow_charge(&client->flow, call.length);
	}
	if (kind == RPC_BULK_CALL)
		read_bulk_header(request);
	dispatch(rq, request, &rq->rpc->services[number], handler);
}

static inline struct arrival
read_record(const struct rpc_record *record)
{
	return (struct arrival){le64toh(record->id), le32toh(record->word), le32toh(record->length),
	                        record + 1};
}

/*
 * Take the records for one service that need nothing to be freed, allocated or refused, as most do.
 * Returns the first of the others.
 */
static __rte_always_inline const struct rpc_record *
take_run(struct o2_rpc_queue *rq, struct client *client, const struct rpc_record *record,
         uintptr_t end)
{
	/* With any kind but RPC_CALL, this is above every service's number. */
	const uint32_t number = le32toh(record->word) >> 16;
	const struct rpc_service *service = &rq->rpc->services[number % O2_RPC_SERVICES];
	struct rpc_figures *figures = &rq->figures[number % O2_RPC_SERVICES];
	o2_rpc_handler_fn *handler = atomic_load(&service->handler);

	if (unlikely(number >= O2_RPC_SERVICES || handler == NULL))
		return record;
	do {
		const struct arrival call = read_record(record);
		uint32_t index = (uint32_t)call.id - client->place;

		if (unlikely(call.word >> 16 != number || index >= client->slot_count ||
		             call.length > REQUEST_INLINE))
			break;

		struct client_slot *slot = &client->slots[index];

		if (unlikely(!is_new(slot, call.id) || slot->state >= SLOT_RUNNING ||
		             !has_room_for(rq, client, call.length)))
			break;

		struct request *request = start_request(rq, client, slot, call, figures);

		copy_bytes(request->inline_data, call.data, call.length);
		record = RTE_PTR_ADD(record, rpc_record_size(call.length));
		dispatch(rq, request, service, handler);
	} while (rpc_record_fits(record, end));
	return record;
}

static void
take_bundle(struct o2_rpc_queue *rq, struct client *client, const struct o2_rx *rx)
{
	const uintptr_t end = (uintptr_t)rx->data + rx->length;

	for (const struct rpc_record *record = rx->data, *next; rpc_record_fits(record, end);
	     record = next) {
		next = take_run(rq, client, record, end);
		if (next != record)
			continue;
		next = rpc_record_next(record);
		take_request(client, read_record(record), false);
	}
}

void
server_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct client *client = table_at(&rq->clients, rpc_handle_client(rx->match_bits));
	uint8_t kind = rpc_word_kind(rx->offset);

	if (unlikely(client == NULL || client->handle != rx->match_bits)) {
		client_receive(rq, queue, NULL, rx);
		return;
	}
	/* The replies so far go back the way that their own requests came. */
	if (rq->replies.flow != NULL && rq->replies.flow != &client->flow)
		replies_send_bundle(rq);
	client->nid = rx->nid;
	client->via = rx->via;
	client->quiet_sweeps = 0;
	rq->arrival = queue;
	rq->arrival_client = queue != NULL ? client : NULL;
	if (likely(kind == RPC_CALLS))
		take_bundle(rq, client, rx);
	else if (kind <= RPC_BULK_CALL)
		take_request(client,
		             (struct arrival){rx->hdr_data, rx->offset, rx->length, rx->data},
		             queue == NULL);
	else
		client_receive(rq, queue, client, rx);
}

void
replies_send_bundle(struct o2_rpc_queue *rq)
{
	struct client *client = container_of(rq->replies.flow, struct client, flow);
	struct o2_put put = bundle_close(&rq->replies, RPC_REPLIES);
	struct o2_queue *queue = client_choose_path(client, &put);

	message_send(rq, queue, &client->flow, &put, rq->replies.data);
}

/* Keep a reply in the call's slot. block, unless it is NULL, is a block that holds data. */
static __rte_always_inline struct client_slot *
keep_reply(const struct request *request, int status, const void *data, uint32_t length,
           void *block)
{
	struct client_slot *slot = &request->client->slots[rpc_place_slot(request->id)];

	slot->status = status;
	slot->length = length;
	if (block == NULL) {
		slot->state = SLOT_REPLIED;
		copy_bytes(slot->data, data, length);
	} else {
		slot->state = SLOT_KEEPING;
		slot->block = block;
		flow_charge(&request->client->flow, length);
	}
	return slot;
}

static void
send_reply(struct o2_rpc_queue *rq, const struct request *request, int status, const void *data,
           uint32_t length, void *block)
{
	struct client *client = request->client;
	struct client_slot *slot = keep_reply(request, status, data, length, block);

	if (length > BUNDLED_MAX) {
		slot_send_reply(client, slot, request->id);
		return;
	}
	if (!bundle_takes(&rq->replies, &client->flow, length)) {
		if (rq->replies.flow != NULL)
			replies_send_bundle(rq);
		rq->replies.flow = &client->flow;
		rq->replies.end = rq->replies.data;
	}
	copy_bytes(bundle_add(&rq->replies, request->id, status, length), data, length);
}

static __rte_noinline int
sample_latency(struct o2_rpc_queue *rq, struct rpc_figures *figures, uint64_t arrived)
{
	latency_add(&figures->handler_latency, lnet_now(rq->rpc->lnet) - arrived);
	return 0;
}

/* Count a reply and free its request's record. Returns 0. */
static __rte_always_inline int
end_request(struct o2_rpc_queue *rq, struct request *request)
{
	struct rpc_figures *figures = &rq->figures[request->pub.service];

	LNET_COUNT(figures->count.replied, 1);
	request->client->running--;
	lnet_slab_put(&rq->requests, request);
	if (unlikely(latency_wants_sample(&figures->handler_latency)))
		return sample_latency(rq, figures, request->arrived);
	return 0;
}

/* Take a reply on the queue that owns the request. */
static void
finish(struct o2_rpc_queue *rq, struct request *request, int status, const void *data,
       uint32_t length, void *block)
{
	if (likely(!o2_rpc_caller_gone(&request->pub))) {
		send_reply(rq, request, status, data, length, block);
	} else {
		LNET_COUNT(rq->figures[request->pub.service].count.abandoned, 1);
		block_free(&rq->exchange, block);
	}
	if (request->block != NULL) {
		flow_charge(&request->client->flow, -(int64_t)request->block_length);
		block_free(&rq->exchange, request->block);
		request->block = NULL;
	}
	end_request(rq, request);
}

static void
finish_on_owner(struct rpc_exchange *here, struct rpc_job *job)
{
	struct request *request = container_of(job, struct request, job);

	finish(rq_of(here), request, request->reply_status,
	       request->reply_block ?: request->inline_data, request->reply_length,
	       request->reply_block);
}

/* Take a reply that is too long for a slot, or comes from another thread than the owner's. */
static void
copy_reply(struct o2_rpc_queue *rq, struct request *request, int status, const void *data,
           uint32_t length)
{
	struct rpc_exchange *here = rq != NULL ? &rq->exchange : NULL;
	struct rpc_exchange *owner = &request->owner->exchange;
	void *block = NULL;

	if (length > SLOT_INLINE && length <= O2_RPC_MESSAGE_MAX)
		block = here != NULL ? block_alloc(here, length) : block_alloc_for(owner, length);
	if (length > SLOT_INLINE && block == NULL) {
		status = length > O2_RPC_MESSAGE_MAX ? -EMSGSIZE : -ENOMEM;
		length = 0;
	}
	if (length != 0)
		memmove(block ?: request->inline_data, data, length);
	request->reply_status = status;
	request->reply_length = length;
	request->reply_block = block;
	if (here == owner)
		finish_on_owner(here, &request->job);
	else
		job_post(here, owner, &request->job, finish_on_owner);
}

static __rte_noinline int
take_any_reply(struct o2_rpc_queue *rq, struct request *request, int status, const void *data,
               uint32_t length)
{
	if (request->replied)
		return -EALREADY;
	if (atomic_load(&request->transfers) != 0)
		return -EBUSY;
	request->replied = true;
	if (rq == request->owner && length <= SLOT_INLINE)
		finish(rq, request, status, data, length, NULL);
	else
		copy_reply(rq, request, status, data, length);
	return 0;
}

int
o2_rpc_reply(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, const void *data,
             uint32_t length)
{
	struct request *own = request_of(request);

	/* All but the first reply of a burst simply join the open bundle. */
	if (unlikely(rq != own->owner || length > SLOT_INLINE || own->replied ||
	             atomic_load(&own->transfers) != 0 || o2_rpc_caller_gone(request) ||
	             own->block != NULL || !bundle_takes(&rq->replies, &own->client->flow, length)))
		return take_any_reply(rq, own, status, data, length);
	own->replied = true;

	const struct client_slot *slot = keep_reply(own, status, data, length, NULL);

	copy_bytes(bundle_add(&rq->replies, own->id, status, length), slot->data, length);
	return end_request(rq, own);
}

bool
o2_rpc_caller_gone(const struct o2_rpc_request *request)
{
	return atomic_load_explicit(&request_of(request)->gone, memory_order_relaxed);
}
