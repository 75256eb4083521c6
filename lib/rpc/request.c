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
 * above half, greedy clients converge on equal shares, and a share stays free for a newcomer.
 */
static inline bool
has_room_for(const struct o2_rpc_queue *rq, const struct client *client, uint32_t length)
{
	return client->running < rq->requests.capacity - rq->requests.used &&
	       client->flow.bytes + length <= rq->bytes_left;
}

/* Keep the data of a request that has bulk, or is too long for its record. False without memory. */
static __rte_noinline bool
keep_long_request(struct request *request, const struct o2_rx *rx, bool data_is_block)
{
	struct o2_rpc_queue *rq = request->owner;
	struct o2_rpc_request *pub = &request->pub;

	if (rx->length <= REQUEST_INLINE) {
		memcpy(request->inline_data, rx->data, rx->length);
	} else {
		request->block = data_is_block ? block_hold((void *)rx->data)
		                               : block_alloc(&rq->exchange, rx->length);
		if (request->block == NULL)
			return false;
		if (!data_is_block)
			memcpy(request->block, rx->data, rx->length);
		pub->data = request->block;
		request->block_length = rx->length;
		flow_charge(&request->client->flow, rx->length);
	}
	if (rpc_word_kind(rx->offset) == RPC_BULK_CALL) {
		const struct rpc_bulk_header *header = pub->data;
		uint32_t piece_max = le32toh(header->piece_max);

		pub->data = header + 1;
		pub->length -= sizeof(*header);
		pub->flags = le32toh(header->flags) & (O2_CALL_SOURCE | O2_CALL_SINK);
		pub->bulk_length = le64toh(header->length);
		request->bulk_address = le64toh(header->address);
		request->piece_max = RTE_MIN(RTE_MAX(piece_max, O2_MAX_FRAGS - 1), O2_MTU);
		request->via = rx->via;
		atomic_init(&request->latest_nid, rx->nid);
	}
	return true;
}

/* NULL if the client must try again later. */
static __rte_always_inline struct request *
admit(struct o2_rpc_queue *rq, struct o2_queue *queue, struct client *client,
      const struct o2_rx *rx)
{
	if (unlikely(!has_room_for(rq, client, rx->length)))
		return NULL;

	struct request *request = lnet_slab_get(&rq->requests);

	/* NOLINTBEGIN(clang-analyzer-core.NullDereference): has_room_for() saw a free record. */
	request->pub.nid = rx->nid;
	request->pub.client = rx->match_bits;
	request->pub.data = request->inline_data;
	request->pub.length = rx->length;
	request->pub.op = rx->offset;
	request->pub.service = rpc_word_service(rx->offset);
	request->pub.flags = 0;
	request->pub.bulk_length = 0;
	request->client = client;
	request->owner = rq;
	request->id = rx->hdr_data;
	request->arrived = rq->now;
	atomic_init(&request->gone, false);
	request->replied = false;
	/* NOLINTEND(clang-analyzer-core.NullDereference) */
	if (likely(rx->length <= REQUEST_INLINE && rpc_word_kind(rx->offset) == RPC_CALL)) {
		copy_bytes(request->inline_data, rx->data, rx->length);
	} else if (!keep_long_request(request, rx, queue == NULL)) {
		request->replied = true;
		lnet_slab_put(&rq->requests, request);
		return NULL;
	}
	client->running++;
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

/* Deal with a request that will not run now. slot is NULL if there is no memory for it. */
static __rte_noinline void
turn_away(struct client *client, struct o2_queue *queue, struct client_slot *slot,
          const struct o2_rx *rx, bool has_service)
{
	struct o2_rpc_queue *rq = client->rq;
	uint32_t service = RTE_MIN(rpc_word_service(rx->offset), (uint8_t)O2_RPC_SERVICES);
	struct rpc_counters *count = &rq->figures[service].count;
	int32_t ahead =
		slot != NULL ? (int32_t)(rpc_id_sequence(rx->hdr_data) - slot->sequence) : 1;

	if (ahead <= 0) {
		LNET_COUNT(count->duplicates, 1);
		if (ahead == 0)
			slot_answer(client, queue, slot, rx);
	} else if (has_service || slot == NULL) {
		LNET_COUNT(count->deferred, 1);
		message_answer(rq, queue, &client->flow, rx, RPC_BUSY);
	} else {
		/* The slot remembers, so that a late copy does not run if the service appears. */
		slot_clear(client, slot);
		slot->sequence = rpc_id_sequence(rx->hdr_data);
		slot->state = SLOT_NO_SERVICE;
		slot_answer(client, queue, slot, rx);
	}
}

static __rte_always_inline void
take_request(struct o2_rpc_queue *rq, struct o2_queue *queue, struct client *client,
             const struct o2_rx *rx)
{
	uint32_t index = (uint32_t)rx->hdr_data - client->place;
	uint32_t sequence = rpc_id_sequence(rx->hdr_data), number = rpc_word_service(rx->offset);
	struct client_slot *slot = likely(index < client->slot_count)
	                                   ? &client->slots[index]
	                                   : client_grow_slots(client, rx->hdr_data);
	const struct rpc_service *service = &rq->rpc->services[number % O2_RPC_SERVICES];
	o2_rpc_handler_fn *handler = atomic_load_explicit(&service->handler, memory_order_acquire);
	bool has_service = handler != NULL && number < O2_RPC_SERVICES;
	struct request *request = NULL;

	if (likely(slot != NULL && (int32_t)(sequence - slot->sequence) > 0 && has_service)) {
		if (unlikely(slot->state >= SLOT_RUNNING))
			slot_clear(client, slot);
		request = admit(rq, queue, client, rx);
	}
	if (unlikely(request == NULL)) {
		turn_away(client, queue, slot, rx, has_service);
		return;
	}
	slot->sequence = sequence;
	slot->state = SLOT_RUNNING;
	slot->quiet_sweeps = 0;
	slot->request = request;
	LNET_COUNT(rq->figures[number].count.handled, 1);
	if (unlikely(service->spread) && spread(rq, request))
		return;
	handler(rq, &request->pub, service->arg);
}

/* Note where a client was heard from. Until the next message, its replies go back that way. */
static inline void
hear(struct o2_rpc_queue *rq, struct o2_queue *queue, struct client *client, const struct o2_rx *rx)
{
	client->nid = rx->nid;
	client->via = rx->via;
	client->quiet_sweeps = 0;
	rq->arrival = queue;
	rq->arrival_client = queue != NULL ? client : NULL;
	rq->arrival_put = (struct o2_put){
		.nid = rx->nid,
		.via = rx->via,
		.match_bits = client->handle,
		.portal = RPC_PORTAL_REPLIES,
	};
}

void
server_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rxs,
               unsigned int count)
{
	struct client *client = NULL;

	for (const struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		uint8_t kind = rpc_word_kind(rx->offset);

		if (unlikely(kind >= RPC_TO_CLIENT)) {
			session_receive(rq, queue, rx);
			continue;
		}
		if (unlikely(client == NULL || client->handle != rx->match_bits)) {
			client = table_at(&rq->clients, rpc_handle_client(rx->match_bits));
			if (client != NULL && client->handle != rx->match_bits)
				client = NULL;
			if (client != NULL)
				hear(rq, queue, client, rx);
		}
		if (likely(client != NULL &&
		           (kind == RPC_CALL ||
		            (kind == RPC_BULK_CALL && rx->length >= O2_RPC_BULK_HEADER)))) {
			take_request(rq, queue, client, rx);
		} else {
			client_receive(rq, queue, client, rx);
			client = NULL; /* the message may have closed its session */
		}
	}
	rq->arrival_client = NULL;
}

/* Keep a reply in the slot, and send it. block, unless it is NULL, is a block that holds data. */
static __rte_always_inline void
send_reply(struct o2_rpc_queue *rq, struct request *request, int status, const void *data,
           uint32_t length, void *block)
{
	struct client *client = request->client;
	struct client_slot *slot = &client->slots[rpc_place_slot(request->id)];
	bool just_heard = client == rq->arrival_client;
	void *room;

	slot->status = status;
	slot->length = length;
	if (likely(block == NULL)) {
		slot->state = SLOT_REPLIED;
		copy_bytes(slot->data, data, length);
	} else {
		slot->state = SLOT_KEEPING;
		slot->block = block;
		flow_charge(&client->flow, length);
	}
	if (likely(just_heard)) {
		rq->arrival_put.hdr_data = request->id;
		rq->arrival_put.length = length;
		rq->arrival_put.offset = status;
		message_use_queue(rq, rq->arrival);
		room = o2_put_reserve(rq->arrival, &rq->arrival_put);
		if (likely(room != NULL)) {
			copy_bytes(room, data, length);
			return;
		}
	}
	slot_send_reply(client, NULL, slot, request->id);
}

/* Take a reply on the queue that owns the request. */
static __rte_always_inline void
finish(struct o2_rpc_queue *rq, struct request *request, int status, const void *data,
       uint32_t length, void *block)
{
	struct rpc_figures *figures = &rq->figures[request->pub.service];

	if (likely(!atomic_load_explicit(&request->gone, memory_order_relaxed))) {
		send_reply(rq, request, status, data, length, block);
	} else {
		LNET_COUNT(figures->count.abandoned, 1);
		block_free(&rq->exchange, block);
	}
	LNET_COUNT(figures->count.replied, 1);
	if (unlikely(latency_wants_sample(&figures->handler_latency)))
		latency_add(&figures->handler_latency, lnet_now(rq->rpc->lnet) - request->arrived);
	if (unlikely(request->block != NULL)) {
		flow_charge(&request->client->flow, -(int64_t)request->block_length);
		block_free(&rq->exchange, request->block);
		request->block = NULL;
	}
	request->client->running--;
	lnet_slab_put(&rq->requests, request);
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
static __rte_noinline void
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

int
o2_rpc_reply(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, const void *data,
             uint32_t length)
{
	struct request *own = request_of(request);

	if (unlikely(own->replied))
		return -EALREADY;
	if (unlikely(atomic_load_explicit(&own->transfers, memory_order_acquire) != 0))
		return -EBUSY;
	own->replied = true;
	if (likely(rq == own->owner && length <= SLOT_INLINE))
		finish(rq, own, status, data, length, NULL);
	else
		copy_reply(rq, own, status, data, length);
	return 0;
}

bool
o2_rpc_caller_gone(const struct o2_rpc_request *request)
{
	return atomic_load_explicit(&request_of(request)->gone, memory_order_relaxed);
}
