/* SPDX-License-Identifier: BSD-3-Clause */
/* Portals on four queues with a thread each, and four connections to each of four peers. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "rig.h"

#define QUEUES 4
#define ENTRIES 2000 /* per queue, all posted at once */
#define STEERED 9    /* its match bits name the queue */
#define LOCAL 10
#define SLOT_SIZE 5000
#define WINDOW 64

struct worker {
	pthread_t thread;
	struct o2_lnet_queue *lq;
	struct o2_queue *queue;
	unsigned int index;
	uint8_t (*slots)[SLOT_SIZE];
	atomic_uint posted, steered, local, wrong;
};

static struct node *server;
static struct worker workers[QUEUES];
static atomic_bool finished;
static uint8_t payload[SLOT_SIZE + 256];

static unsigned int
steer(const struct o2_rx *rx, void *arg __rte_unused)
{
	return rx->match_bits % QUEUES;
}

/* Small messages and bulk transfers alternate. */
static uint32_t
length_of(uint64_t bits)
{
	return bits / QUEUES % 3 == 0 ? SLOT_SIZE : 1 + bits % 200;
}

static void
post_entries(struct worker *worker)
{
	struct o2_entry entry = {.portal = LOCAL, .flags = O2_ENTRY_PUT};

	worker->wrong += o2_entry_post(worker->lq, &entry, NULL) != 0;
	for (unsigned int i = 0; i < ENTRIES; i++) {
		entry = (struct o2_entry){
			.portal = STEERED,
			.match_bits = i * QUEUES + worker->index,
			.buf = worker->slots[i],
			.user = worker->slots[i],
			.length = SLOT_SIZE,
			.uses = 1,
			.flags = O2_ENTRY_PUT,
		};
		worker->wrong += o2_entry_post(worker->lq, &entry, NULL) != 0;
	}
	worker->posted = 1;
}

static void
check_event(struct worker *worker, const struct o2_portal_event *event)
{
	uint64_t bits = event->match_bits;

	if (event->portal == LOCAL) {
		worker->wrong += o2_port_home(server->port, event->nid) != worker->queue;
		worker->local++;
		return;
	}
	worker->wrong += event->status != 0 || !event->last || bits % QUEUES != worker->index ||
	                 event->user != worker->slots[bits / QUEUES] ||
	                 event->length != length_of(bits) ||
	                 memcmp(event->user, payload + bits % 256, event->length) != 0;
	worker->steered++;
}

/* It sleeps without a limit of its own, so a lost wake-up hangs the test. */
static void *
work(void *arg)
{
	struct worker *worker = arg;

	post_entries(worker);
	while (!finished) {
		struct o2_portal_event events[32];
		unsigned int busy = o2_queue_poll(worker->queue) + o2_lnet_serve(worker->lq);
		unsigned int count = o2_portal_events(worker->lq, events, RTE_DIM(events));

		for (unsigned int i = 0; i < count; i++)
			check_event(worker, &events[i]);
		if (busy + count == 0)
			o2_queue_wait(worker->queue, o2_lnet_timeout(worker->lq));
	}
	return NULL;
}

static void *
control(void *arg __rte_unused)
{
	o2_control_loop(server->port);
	return NULL;
}

static void
start_workers(void)
{
	for (unsigned int i = 0; i < QUEUES; i++) {
		workers[i].index = i;
		workers[i].queue = o2_port_queue(server->port, i);
		workers[i].lq = lq_at(server, i);
		workers[i].slots = calloc(ENTRIES, SLOT_SIZE);
		assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
		RUN_UNTIL(workers[i].posted);
	}
}

/* Every peer sends to the entries of every queue. */
static void
fill_entries(struct node *const *peers)
{
	struct o2_tx *window[WINDOW] = {0};

	for (uint64_t bits = 0; bits < QUEUES * ENTRIES + WINDOW; bits++) {
		struct node *peer = peers[bits / QUEUES % QUEUES];
		struct o2_tx put = {
			.nid = server->nid,
			.portal = STEERED,
			.match_bits = bits,
			.buf = payload + bits % 256,
			.length = length_of(bits),
			.flags = O2_TX_ACK,
		};

		if (bits >= WINDOW)
			assert_int_equal(finish_tx(peer, window[bits % WINDOW]).status, 0);
		if (bits < QUEUES * ENTRIES)
			window[bits % WINDOW] = start_tx(peer, put);
	}
}

static void
test_four_queues_and_four_connections(void **state __rte_unused)
{
	struct o2_tx local = {.nid = NID(1), .portal = LOCAL, .flags = O2_TX_ACK};
	struct node *peers[QUEUES];
	struct o2_lnet_stats stats;
	struct o2_peer_info info;
	pthread_t controller;

	server = open_layered(1, "queues=4 conns_per_peer=4", NULL);
	server->threaded = true;
	assert_int_equal(
		o2_portal_open(server->lnet, STEERED, &(struct o2_portal_conf){.steer = steer}), 0);
	assert_int_equal(o2_portal_open(server->lnet, LOCAL, NULL), 0);
	assert_int_equal(pthread_create(&controller, NULL, control, NULL), 0);
	start_workers();
	for (unsigned int i = 0; i < QUEUES; i++) {
		peers[i] = open_scripted(4 + i, "conns_per_peer=4 peer_credits=8");
		assert_int_equal(transfer(peers[i], local).status, 0);
		RUN_UNTIL(o2_peer_get(server->port, peers[i]->nid, &info) == 0 && info.conns == 4);
	}
	fill_entries(peers);
	for (unsigned int i = 0; i < QUEUES; i++)
		RUN_UNTIL(workers[i].steered == ENTRIES && workers[i].local == 1);
	o2_lnet_stats(server->lnet, &stats);

	o2_port_stop(server->port);
	RUN_UNTIL(o2_port_stopped(server->port));
	pthread_join(controller, NULL);
	finished = true;
	for (unsigned int i = 0; i < QUEUES; i++) {
		o2_queue_wake(workers[i].queue);
		pthread_join(workers[i].thread, NULL);
		free(workers[i].slots);
		assert_int_equal(workers[i].wrong, 0);
	}
	assert_int_equal(stats.forwarded, (QUEUES - 1) * ENTRIES);
	assert_int_equal(stats.dropped + stats.errors, 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {RIG_TEST(test_four_queues_and_four_connections)};

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = i % 251;
	return cmocka_run_group_tests(tests, rig_start, NULL);
}
