/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a server remembers of each client: the latest call in each of its slots, with the reply. A
 * client reuses a slot only when it has finished with that call, so nothing older is ever needed.
 */
#include <stdlib.h>

#include "internal.h"

/* A live client asks about each call more often than this many sweeps take. */
#define SWEEPS_BEFORE_CHECK 2

static uint64_t
sweep_interval(const struct o2_rpc *rpc)
{
	return RTE_MIN(rpc->conf.client_timeout_ms * MILLISECOND / 4, SECOND / 2);
}

struct client_slot *
client_grow_slots(struct client *client, uint64_t id)
{
	uint32_t index = (uint32_t)id - client->place, limit = client->rq->rpc->conf.slots;

	if (index < client->slot_count)
		return &client->slots[index];
	if (index >= limit)
		return NULL;

	uint32_t count = RTE_MIN(2 * index + 2, limit);
	struct client_slot *slots = reallocarray(client->slots, count, sizeof(*slots));

	if (slots == NULL)
		return NULL;
	memset(slots + client->slot_count, 0, (count - client->slot_count) * sizeof(*slots));
	client->slots = slots;
	client->slot_count = count;
	return &slots[index];
}

void
slot_clear(struct client *client, struct client_slot *slot)
{
	if (slot->state == SLOT_RUNNING) {
		atomic_store_explicit(&slot->request->gone, true, memory_order_relaxed);
	} else if (slot->state == SLOT_KEEPING) {
		flow_charge(&client->flow, -(int64_t)slot->length);
		block_free(&client->rq->exchange, slot->block);
	}
	slot->state = SLOT_ENDED;
}

struct o2_queue *
client_choose_path(struct client *client, struct o2_put *put)
{
	struct o2_rpc_queue *rq = client->rq;

	put->nid = client->nid;
	put->via = client->via;
	put->match_bits = client->handle;
	/* The way that a message has just come is known to work. */
	if (likely(client == rq->arrival_client))
		return rq->arrival;

	struct lnet_dest *dest = lnet_dest_get(rq->exchange.lq, client->nid);

	if (dest == NULL)
		return NULL;

	struct o2_queue *queue = message_choose_path(dest, put);

	lnet_dest_put(dest);
	return queue;
}

void
slot_send_reply(struct client *client, struct client_slot *slot, uint64_t id)
{
	struct o2_put put = {
		.hdr_data = id,
		.length = slot->length,
		.offset = slot->status,
		.portal = RPC_PORTAL_REPLIES,
	};
	struct o2_queue *queue = client_choose_path(client, &put);

	if (slot->state == SLOT_REPLIED) {
		message_send(client->rq, queue, &client->flow, &put, slot->data);
		return;
	}

	void *room = message_reserve(client->rq, queue, &put);

	if (room != NULL)
		memcpy(room, slot->block, slot->length);
	else
		flow_send(client->rq, &client->flow, &put, block_hold(slot->block));
}

void
slot_answer(struct client *client, struct o2_queue *queue, struct client_slot *slot,
            const struct o2_rx *rx)
{
	slot->quiet_sweeps = 0;
	if (slot->state == SLOT_RUNNING) {
		atomic_store_explicit(&slot->request->latest_nid, rx->nid, memory_order_relaxed);
		message_answer(client->rq, queue, &client->flow, rx, RPC_RUNNING);
	} else if (slot->state == SLOT_KEEPING && block_is_shared(slot->block)) {
		/* The reply is still on its way out. */
		message_answer(client->rq, queue, &client->flow, rx, RPC_RUNNING);
	} else if (slot->state == SLOT_NO_SERVICE) {
		message_answer(client->rq, queue, &client->flow, rx, RPC_NO_SERVICE);
	} else if (slot->state != SLOT_ENDED) {
		slot_send_reply(client, slot, rx->hdr_data);
	}
}

/* From now on the client's handle is stale, so none of its calls can run. */
static void
forget(struct client *client)
{
	if (client->forgotten)
		return;
	client->forgotten = true;
	for (uint32_t i = 0; i < client->slot_count; i++)
		slot_clear(client, &client->slots[i]);
	free(client->slots);
	client->slots = NULL;
	client->slot_count = 0;
	table_remove(&client->rq->clients, rpc_handle_client(client->handle));
}

/* Ask about the calls that tie up memory although their client has stopped asking about them. */
static void
check_quiet_slots(struct client *client)
{
	for (uint32_t i = 0; i < client->slot_count; i++) {
		struct client_slot *slot = &client->slots[i];
		struct o2_put put = {
			.nid = client->nid,
			.via = client->via,
			.match_bits = client->handle,
			.hdr_data = slot->sequence * RPC_NEXT_CALL + client->place + i,
			.offset = rpc_word(RPC_CHECK, 0, 0),
			.portal = RPC_PORTAL_MESSAGES,
		};

		if (slot->state < SLOT_RUNNING || slot->quiet_sweeps++ < SWEEPS_BEFORE_CHECK)
			continue;
		slot->quiet_sweeps = 0;
		/* A client that has been silent all this time may have left, and is not worth a
		 * dial. */
		if (client->quiet_sweeps <= SWEEPS_BEFORE_CHECK)
			message_send(client->rq, NULL, &client->flow, &put, NULL);
		else
			message_reserve(client->rq, client_choose_path(client, &put), &put);
	}
}

static void
schedule_sweep(struct client *client)
{
	uint64_t interval = sweep_interval(client->rq->rpc);

	/* All clients are swept at the same moments, so that an idle server seldom wakes. */
	lnet_timers_set(&client->rq->timers, &client->timer,
	                (client->rq->now / interval + 1) * interval);
}

/* Silence is counted in sweeps, so a server that was itself stopped does not blame its clients. */
static void
sweep(struct lnet_timer *timer)
{
	struct client *client = container_of(timer, struct client, timer);
	const struct o2_rpc *rpc = client->rq->rpc;

	if (client->quiet_sweeps++ * sweep_interval(rpc) >=
	    rpc->conf.client_timeout_ms * MILLISECOND)
		forget(client);
	/* No bundle may outlive its client. */
	message_doorbell(client->rq);
	if (client->forgotten && client->running == 0 && client->flow.count == 0) {
		LIST_REMOVE(client, entry);
		free(client);
		return;
	}
	if (client->running != 0 || client->flow.bytes != 0)
		check_quiet_slots(client);
	message_doorbell(client->rq);
	schedule_sweep(client);
}

static void
open_session(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	const struct o2_rpc_conf *conf = &rq->rpc->conf;
	struct client *client = rq->stopped ? NULL : malloc(sizeof(*client));
	uint32_t index;

	if (client == NULL || !table_add(&rq->clients, client, conf->max_clients, &index)) {
		free(client);
		message_answer(rq, queue, &rq->strangers, rx, RPC_FULL);
		return;
	}
	*client = (struct client){
		.handle = rpc_handle(rq->next_serial++, rq->exchange.index, index),
		.place = (uint32_t)rx->hdr_data - rpc_place_slot(rx->hdr_data),
		.nid = rx->nid,
		.via = rx->via,
		.rq = rq,
		.timer.expired = sweep,
	};
	flow_init(&client->flow, &rq->bytes_left, NULL);
	LIST_INSERT_HEAD(&rq->all_clients, client, entry);
	schedule_sweep(client);

	const struct rpc_opened opened = {htole64(client->handle), htole32(conf->slots),
	                                  htole32(conf->client_timeout_ms)};
	const struct o2_put put = {
		.nid = rx->nid,
		.via = rx->via,
		.match_bits = rx->match_bits,
		.hdr_data = rx->hdr_data,
		.length = sizeof(opened),
		.offset = rpc_word(RPC_OPENED, 0, 0),
		.portal = RPC_PORTAL_MESSAGES,
	};

	message_send(rq, queue, &client->flow, &put, &opened);
}

static void
receive_about_call(struct client *client, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct client_slot *slot = client_grow_slots(client, rx->hdr_data);

	if (slot == NULL)
		return;

	int32_t ahead = (int32_t)(rpc_id_sequence(rx->hdr_data) - slot->sequence);

	if (rpc_word_kind(rx->offset) == RPC_END && ahead >= 0) {
		/* If the request has not come yet, this makes sure that it never runs. */
		slot_clear(client, slot);
		slot->sequence = rpc_id_sequence(rx->hdr_data);
	} else if (ahead > 0) {
		message_answer(client->rq, queue, &client->flow, rx, RPC_MISSING);
	} else if (ahead == 0) {
		slot_answer(client, queue, slot, rx);
	}
}

static void
refuse_bundle(struct o2_rpc_queue *rq, struct o2_queue *queue, const struct o2_rx *rx)
{
	const uintptr_t end = (uintptr_t)rx->data + rx->length;
	struct o2_rx each = *rx;

	for (const struct rpc_record *record = rx->data; rpc_record_fits(record, end);
	     record = rpc_record_next(record)) {
		each.hdr_data = le64toh(record->id);
		message_answer(rq, queue, &rq->strangers, &each, RPC_STALE_CALL);
	}
}

void
client_receive(struct o2_rpc_queue *rq, struct o2_queue *queue, struct client *client,
               const struct o2_rx *rx)
{
	enum rpc_kind kind = rpc_word_kind(rx->offset);
	uint32_t index = rpc_handle_queue(rx->match_bits);

	if (kind == RPC_OPEN)
		open_session(rq, queue, rx);
	else if (index != rq->exchange.index && index < rq->rpc->queue_count)
		message_forward(rq, rx, index);
	else if (client == NULL && kind == RPC_CALLS)
		refuse_bundle(rq, queue, rx);
	else if (client == NULL && kind <= RPC_ASK)
		message_answer(rq, queue, &rq->strangers, rx,
		               kind == RPC_ASK ? RPC_STALE : RPC_STALE_CALL);
	else if (client != NULL && (kind == RPC_ASK || kind == RPC_END))
		receive_about_call(client, queue, rx);
	else if (client != NULL && kind == RPC_CLOSE)
		forget(client);
}

void
clients_stop(struct o2_rpc_queue *rq)
{
	struct client *client;

	LIST_FOREACH(client, &rq->all_clients, entry)
		forget(client);
}

void
clients_free(struct o2_rpc_queue *rq)
{
	struct client *client, *next;

	for (client = LIST_FIRST(&rq->all_clients); client != NULL; client = next) {
		next = LIST_NEXT(client, entry);
		free(client->slots);
		free(client);
	}
	table_fini(&rq->clients);
}
