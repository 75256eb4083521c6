/* SPDX-License-Identifier: BSD-3-Clause */
/* The application on a simulated port. It uses the public API alone, and trusts none of it. */
#include <errno.h>
#include <string.h>

#include "config/conf.h"
#include "kernel.h"

#define RETRY_PAUSE (200 * MICROSECOND)

/* A message that the application settles later. */
struct held {
	struct sim_timer timer;
	struct actor *actor;
	struct o2_rx rx;
	struct message *message;
	uint32_t tries;
	TAILQ_ENTRY(held) entry;
};

/* Messages to release in one call. */
struct batch {
	unsigned int count;
	struct o2_rx rxs[APP_BURST];
};

struct layout
app_any_layout(struct sim_clock *clock)
{
	struct layout layout = {.memory = sim_between(clock, 0, MEMORY_KINDS - 1)};

	if (sim_chance(clock, 300))
		layout.frags = sim_spread(clock, O2_MAX_FRAGS);
	return layout;
}

/* The descriptor is complete but for its buffer. */
static struct job *
job_begin(struct actor *actor, struct message *message, struct o2_tx *tx, struct layout layout,
          bool sink)
{
	struct node *node = actor->node;
	struct job *job = sim_alloc(node_clock(node), sizeof(*job));
	uint64_t timeout = tx->timeout_ms != 0 ? tx->timeout_ms * MILLISECOND
	                                       : o2_port_conf(node->port)->timeout * SECOND;

	*job = (struct job){.message = message, .tx = tx, .actor = actor, .sink = sink};
	job->buffer =
		buffer_create(node, layout, tx->length, sink ? NULL : payload_of(message->id));
	job->deadline = world_now(node->world) + timeout;
	job->frozen = node->frozen;
	buffer_describe(job->buffer, tx);
	tx->user = job;
	job->submitted = *tx;
	TAILQ_INSERT_TAIL(&node->jobs, job, entry);
	node->job_count++;
	return job;
}

static void
job_end(struct node *node, struct job *job)
{
	TAILQ_REMOVE(&node->jobs, job, entry);
	node->job_count--;
	buffer_retire(node, job->buffer);
	job->tx->user = NULL;
	o2_tx_free(node->port, &job->tx, 1);
	sim_free(node_clock(node), job);
}

static void
prepare(struct actor *actor, o2_nid_t to, struct order order, struct o2_tx *tx)
{
	struct message *message = ledger_open(actor->node, to, order);

	ledger_label(message, tx);
	tx->length = order.length;
	tx->timeout_ms = order.timeout_ms;
	job_begin(actor, message, tx, order.layout, order.op == O2_GET);
}

/* Build a PUT's payload in the send buffer, if the library lets it go at once. */
static bool
build_in_place(struct actor *actor, struct o2_tx *tx)
{
	const struct job *job = tx->user;
	void *room = o2_tx_reserve(actor->queue, tx);

	if (room != NULL)
		memcpy(room, payload_of(job->message->id), tx->length);
	return room != NULL;
}

/* Hand descriptors over in any of the ways there are. Returns how many were taken. */
static unsigned int
submit(struct actor *actor, struct o2_tx *const *txs, unsigned int count)
{
	struct sim_clock *clock = node_clock(actor->node);
	unsigned int taken = 0;

	if (!actor->node->habits.varied || sim_chance(clock, 600))
		return o2_tx_burst(actor->queue, txs, count);
	while (taken < count && sim_chance(clock, 700) && build_in_place(actor, txs[taken]))
		taken++;
	taken += o2_tx_add(actor->queue, txs + taken, count - taken);
	/* Otherwise the next poll writes the doorbell. */
	if (sim_chance(clock, 500))
		o2_tx_submit(actor->queue);
	return taken;
}

unsigned int
app_send_burst(struct node *node, o2_nid_t to, const struct order *orders, unsigned int count)
{
	struct actor *actor = &node->actors[orders->queue];
	struct o2_tx *txs[APP_BURST];

	if (o2_tx_alloc(node->port, txs, count) != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++)
		prepare(actor, to, orders[i], txs[i]);

	unsigned int taken = orders->by_ring ? o2_tx_enqueue(actor->queue, txs, count)
	                                     : submit(actor, txs, count);

	while (count > taken) {
		job_end(node, txs[--count]->user);
		ledger_withdraw(node->world);
	}
	if (!orders->by_ring)
		actor_wake(actor);
	node_rouse(node);
	return taken;
}

struct message *
app_send(struct node *node, o2_nid_t to, struct order order)
{
	if (node->kernel != NULL)
		return kernel_send(node->kernel, to, order);
	if (app_send_burst(node, to, &order, 1) == 0)
		return NULL;
	return node->world->messages[node->world->message_count];
}

static bool
unchanged(const struct o2_tx *a, const struct o2_tx *b)
{
	return memcmp(a, b, offsetof(struct o2_tx, status)) == 0 && a->mem == b->mem &&
	       a->timeout_ms == b->timeout_ms;
}

static void
complete(struct actor *actor, struct o2_tx *tx)
{
	struct node *node = actor->node;
	struct world *world = node->world;
	struct job *job = tx->user;

	REQUIRE(world, job != NULL, "guarantee 1: a descriptor completes twice");

	struct message *message = job->message;
	const uint8_t *payload = payload_of(message->id);

	REQUIRE(world, job->actor == actor, "message %u completes on another queue", message->id);
	REQUIRE(world, unchanged(tx, &job->submitted), "message %u: the descriptor changed",
	        message->id);
	REQUIRE(world, world_now(world) <= job->deadline + SECOND + node->frozen - job->frozen,
	        "guarantee 1: at %08x, message %u completes %lu ms after its deadline",
	        o2_nid_addr(node->nid), message->id,
	        (unsigned long)((world_now(world) - job->deadline) / MILLISECOND));
	ledger_check_status(node, tx->status);
	if (job->answer) {
		NOTE(node, "m%ld: its answer completes: %ld", message->id, tx->status, 0);
		/* A requester that has given up, or restarted, refuses the data. */
		if (tx->status == 0 && tx->actual != message->taken) {
			REQUIRE(world, !job->sink && tx->actual == 0,
			        "message %u: the receiver is told the wrong length", message->id);
			message->refused = message->from->state == NODE_RUNNING;
		}
		message->answer_failed = tx->status != 0;
		world->unfinished--;
	} else {
		message->unsent = tx->status != 0 && (tx->fault & O2_FAULT_UNSENT) != 0;
		ledger_complete(message, tx->status, tx->actual);
	}
	if (!job->sink || tx->status == 0)
		REQUIRE(world,
		        buffer_holds(job->buffer, payload, job->sink ? tx->actual : tx->length),
		        "guarantee 2: at %08x, the buffer of message %u holds the wrong bytes",
		        o2_nid_addr(node->nid), message->id);
	job_end(node, job);
}

/* Returns false if there is no descriptor for it yet. */
static bool
give_buffer(struct actor *actor, const struct o2_rx *rx, struct message *message)
{
	struct node *node = actor->node;
	struct sim_clock *clock = node_clock(node);
	struct layout layout = node->habits.varied ? app_any_layout(clock) : node->habits.layout;
	struct o2_tx *tx;

	if (o2_tx_alloc(node->port, &tx, 1) != 0)
		return false;
	tx->length = rx->length;
	if (sim_chance(clock, node->habits.cut))
		tx->length = sim_between(clock, 0, RTE_MIN(2 * rx->length, O2_MTU));
	message->fate = FATE_TAKEN;
	message->taken = RTE_MIN(tx->length, rx->length);
	NOTE(node, "m%ld is given %ld bytes", message->id, tx->length, 0);
	job_begin(actor, message, tx, layout, rx->op == O2_PUT)->answer = true;
	node->world->unfinished++;
	o2_rx_accept(actor->queue, rx, tx);
	return true;
}

/* Returns false if the GET needs a descriptor. */
static bool
reply_at_once(struct actor *actor, const struct o2_rx *rx, struct message *message)
{
	struct iovec reply = {(void *)payload_of(message->id), rx->length};

	if (o2_rx_reply_burst(actor->queue, rx, &reply, 1) == 0)
		return false;
	NOTE(actor->node, "m%ld is answered at once", message->id, 0, 0);
	message->fate = FATE_TAKEN;
	message->taken = rx->length;
	return true;
}

static bool
settle(struct actor *actor, const struct o2_rx *rx, struct message *message, struct batch *batch)
{
	struct node *node = actor->node;
	struct sim_clock *clock = node_clock(node);

	REQUIRE(node->world,
	        rx->data == NULL || ((uintptr_t)rx->data % 8 == 0 &&
	                             memcmp(rx->data, payload_of(message->id), rx->length) == 0),
	        "message %u is misaligned, or changed while it was held", message->id);
	if (sim_chance(clock, node->habits.drop)) {
		NOTE(node, "m%ld is dropped", message->id, 0, 0);
		message->fate = FATE_DROPPED;
		o2_rx_drop(actor->queue, rx, 1);
		return true;
	}
	if (rx->op == O2_GET && node->habits.varied && sim_chance(clock, 500) &&
	    reply_at_once(actor, rx, message))
		return true;
	if (rx->data == NULL || (node->habits.varied && sim_chance(clock, 100)))
		return give_buffer(actor, rx, message);
	NOTE(node, "m%ld is released", message->id, 0, 0);
	message->fate = FATE_TAKEN;
	message->taken = rx->length;
	batch->rxs[batch->count++] = *rx;
	return true;
}

static void
forget(struct node *node, struct held *held)
{
	sim_timer_cancel(node_clock(node), &held->timer);
	TAILQ_REMOVE(&node->held, held, entry);
	sim_free(node_clock(node), held);
}

static void
settle_held(struct sim_timer *timer)
{
	struct held *held = container_of(timer, struct held, timer);
	struct actor *actor = held->actor;
	struct node *node = actor->node;
	struct sim_clock *clock = node_clock(node);
	struct batch batch = {0};

	if (node_frozen(node)) {
		sim_timer_set(clock, timer, node->frozen_until);
	} else if (!settle(actor, &held->rx, held->message, &batch)) {
		held->tries += held->tries < 12;
		sim_timer_set(clock, timer, clock->now + (RETRY_PAUSE << held->tries));
	} else {
		o2_rx_release(actor->queue, batch.rxs, batch.count);
		forget(node, held);
		actor_wake(actor);
		node_rouse(node);
	}
}

static void
receive(struct actor *actor, const struct o2_rx *rx, struct batch *batch)
{
	struct node *node = actor->node;
	struct sim_clock *clock = node_clock(node);
	struct message *message = ledger_arrive(node, rx);
	uint64_t pause = RETRY_PAUSE;

	if (rx->nid == node->habits.hoard)
		pause = NEVER;
	else if (sim_chance(clock, node->habits.hold))
		pause = sim_spread(clock, node->habits.hold_time);
	else if (settle(actor, rx, message, batch))
		return;

	struct held *held = sim_alloc(clock, sizeof(*held));

	*held = (struct held){{.fire = settle_held}, actor, *rx, .message = message};
	TAILQ_INSERT_TAIL(&node->held, held, entry);
	if (pause != NEVER)
		sim_timer_set(clock, &held->timer, clock->now + pause);
}

void
app_release_held(struct node *node)
{
	struct held *held;

	node->habits.hoard = 0;
	TAILQ_FOREACH(held, &node->held, entry)
		sim_timer_set(node_clock(node), &held->timer, 0);
}

static unsigned int
collect_completions(struct actor *actor, unsigned int limit)
{
	struct o2_tx *txs[APP_BURST];
	unsigned int count = o2_tx_done(actor->queue, txs, limit);

	for (unsigned int i = 0; i < count; i++)
		complete(actor, txs[i]);
	return count;
}

static void
collect_events(struct node *node)
{
	struct o2_event event;

	while (o2_event_burst(node->port, &event, 1) != 0) {
		REQUIRE(node->world, event.type >= 1 && event.type < RTE_DIM(node->events),
		        "an event of unknown type");
		NOTE(node, "port event %ld about %08lx: %ld", event.type, o2_nid_addr(event.nid),
		     event.status);
		node->events[event.type]++;
		node->last_event = event;
		REQUIRE(node->world,
		        node->events[O2_EVENT_PEER_DOWN] <= node->events[O2_EVENT_PEER_UP] ||
		                node_counter(node, "events_overwritten") != 0,
		        "a peer goes down that was not up");
	}
}

/* The application's share of a thread's step. Returns whether it did anything. */
bool
app_step(struct actor *actor)
{
	struct o2_rx rxs[APP_BURST];
	struct batch batch;

	if (actor->queue == NULL) {
		collect_events(actor->node);
		return false;
	}

	unsigned int limit = sim_spread(node_clock(actor->node), APP_BURST);
	unsigned int completed = collect_completions(actor, limit);
	unsigned int received = o2_rx_burst(actor->queue, rxs, limit);

	batch.count = 0;
	for (unsigned int i = 0; i < received; i++)
		receive(actor, &rxs[i], &batch);
	if (batch.count != 0)
		o2_rx_release(actor->queue, batch.rxs, batch.count);
	return completed + received != 0;
}

/* The port has stopped. Messages that are still held are left for o2_port_close(). */
void
app_close(struct node *node)
{
	/* Clients first: none may depend on a later poll of a data queue. */
	for (unsigned int i = node->queues; i-- > 0;) {
		do
			o2_queue_poll(node->actors[i].queue);
		while (collect_completions(&node->actors[i], APP_BURST) != 0);
	}
	collect_events(node);
	REQUIRE(node->world, TAILQ_EMPTY(&node->jobs),
	        "guarantee 1: %08x has stopped, and message %u has no completion",
	        o2_nid_addr(node->nid), TAILQ_FIRST(&node->jobs)->message->id);
	REQUIRE(node->world,
	        node->events[O2_EVENT_PEER_DOWN] == node->events[O2_EVENT_PEER_UP] ||
	                node_counter(node, "events_overwritten") != 0,
	        "%08x has stopped, and a peer is still up", o2_nid_addr(node->nid));
	for (struct held *held = TAILQ_FIRST(&node->held), *next; held != NULL; held = next) {
		next = TAILQ_NEXT(held, entry);
		forget(node, held);
	}
	buffer_flush_quarantine(node, 0);
}
