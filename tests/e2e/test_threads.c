/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hand-overs between lcores, with every step on a thread of its own that sleeps when idle.
 * cmocka's checks work on the main thread alone, so the others count what they find.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "pair.h"

#define NTX 2048
#define PRODUCERS 2
#define WINDOW 16
#define BULK 8192

struct producer {
	uint64_t id;
	atomic_uint in_flight;
	uint8_t payloads[WINDOW][BULK];
};

static struct {
	pthread_t threads[16];
	unsigned int thread_count;
	struct producer producers[PRODUCERS];
	uint64_t per_producer;
	uint64_t next_small[PRODUCERS];
	uint8_t sinks[PRODUCERS][WINDOW][BULK];
	atomic_uint completed, delivered, faults;
} run;

static void
spawn(void *(*body)(void *), void *arg)
{
	cpu_set_t everywhere;
	pthread_t *thread = &run.threads[run.thread_count++];

	assert_int_equal(pthread_create(thread, NULL, body, arg), 0);
	/* EAL has pinned the main thread, and new ones inherit that. */
	memset(&everywhere, 0xff, sizeof(everywhere));
	pthread_setaffinity_np(*thread, sizeof(everywhere), &everywhere);
}

static uint32_t
length_of(uint64_t number)
{
	return number % WINDOW == 0 ? BULK : 8 + number % 100;
}

static void
receive(struct o2_queue *queue, const struct o2_rx *rx)
{
	uint64_t number = rx->hdr_data, *next = &run.next_small[rx->match_bits];
	struct o2_tx *tx;

	if (rx->data != NULL) {
		run.faults +=
			number < *next || !pattern_holds(rx->data, length_of(number), number, 0);
		*next = number + 1;
		run.delivered++;
		o2_rx_release(queue, rx, 1);
	} else if (o2_tx_alloc(o2_queue_port(queue), &tx, 1) == 0) {
		tx->buf = run.sinks[rx->match_bits][number / WINDOW % WINDOW];
		tx->length = BULK;
		tx->hdr_data = number;
		o2_rx_accept(queue, rx, tx);
	}
}

static int
work(struct o2_queue *queue, void *arg __rte_unused)
{
	struct o2_tx *tx;
	struct o2_rx rx;
	int count = 0;

	for (; o2_rx_burst(queue, &rx, 1) == 1; count++)
		receive(queue, &rx);
	for (; o2_tx_done(queue, &tx, 1) == 1; count++) {
		struct producer *producer = tx->user;

		run.faults += tx->status != 0;
		if (producer == NULL) {
			run.faults += !pattern_holds(tx->buf, BULK, tx->hdr_data, 0);
			run.delivered++;
		}
		o2_tx_free(o2_queue_port(queue), &tx, 1);
		if (producer != NULL) {
			run.completed++;
			producer->in_flight--;
		}
	}
	return count;
}

static void *
control_thread(void *port)
{
	o2_control_loop(port);
	return NULL;
}

static void *
queue_thread(void *queue)
{
	o2_queue_loop(queue, work, NULL);
	return NULL;
}

/* The first goes through a data queue's ring, the second through a client queue's. */
static void *
producer_thread(void *arg)
{
	struct producer *producer = arg;
	struct o2_queue *queue = producer->id == 0 ? pair.a.queue : o2_port_client(pair.a.port, 0);
	struct o2_tx *tx;

	for (uint64_t number = 0; number < run.per_producer; number++) {
		while (number % WINDOW == 0 && producer->in_flight != 0 &&
		       !o2_port_stopped(pair.a.port))
			usleep(50);
		if (o2_tx_alloc(pair.a.port, &tx, 1) != 0)
			break;
		*tx = (struct o2_tx){
			.nid = pair.b.nid,
			.match_bits = producer->id,
			.hdr_data = number,
			.buf = producer->payloads[number % WINDOW],
			.length = length_of(number),
			.flags = number % 2 == 0 ? O2_TX_ACK : 0,
			.user = producer,
		};
		pattern_fill(tx->buf, tx->length, number, 0);
		producer->in_flight++;
		run.faults += o2_tx_enqueue(queue, &tx, 1) != 1;
	}
	return NULL;
}

static void
launch(struct side *side)
{
	spawn(control_thread, side->port);
	spawn(queue_thread, o2_port_queue(side->port, 0));
	spawn(queue_thread, o2_port_queue(side->port, 1));
	spawn(queue_thread, o2_port_client(side->port, 0));
}

static void
test_threads_submit_poll_and_receive_apart(void **state __rte_unused)
{
	struct o2_peer_info info = {0};

	memset(&run, 0, sizeof(run));
	run.per_producer = pair.fast ? 4000 : 400;
	pair_open("queues=2 clients=1 peer_credits=8");
	for (unsigned int i = 0; i < 2; i++)
		assert_int_equal(o2_queue_forward(o2_port_queue(pair.b.port, i),
		                                  o2_port_client(pair.b.port, 0)),
		                 0);
	launch(&pair.a);
	launch(&pair.b);
	for (unsigned int i = 0; i < PRODUCERS; i++) {
		run.producers[i].id = i;
		spawn(producer_thread, &run.producers[i]);
	}

	uint64_t total = PRODUCERS * run.per_producer, deadline = now_ms() + PATIENCE_MS;

	/* Reading state from yet another thread is part of the test. */
	for (; (run.completed < total || run.delivered < total) && now_ms() < deadline;
	     usleep(1000))
		o2_peer_get(pair.a.port, pair.b.nid, &info);
	/* The whole run may have fitted into one of those sleeps. */
	o2_peer_get(pair.a.port, pair.b.nid, &info);
	o2_port_stop(pair.a.port);
	o2_port_stop(pair.b.port);
	while (run.thread_count > 0)
		pthread_join(run.threads[--run.thread_count], NULL);
	assert_int_equal(run.faults, 0);
	assert_int_equal(run.completed, total);
	assert_int_equal(run.delivered, total);
	assert_int_equal(counter(&pair.b, "rx_messages"), total);
	assert_int_equal(info.state, O2_PEER_UP);
}

/* No sleep here has a limit of its own, so a lost wake-up hangs the test. */
static void *
sleeping_echo_thread(void *arg __rte_unused)
{
	struct o2_rx rx;

	while (!o2_port_stopped(pair.b.port)) {
		o2_port_wait(pair.b.port, -1);
		while (o2_rx_burst(pair.b.queue, &rx, 1) == 1)
			o2_rx_release(pair.b.queue, &rx, 1);
	}
	return NULL;
}

static void
test_threads_wake_from_sleep(void **state __rte_unused)
{
	unsigned int failed = 0;

	memset(&run, 0, sizeof(run));
	pair_open("keepalive=0 timeout=60");

	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, NULL, 0);

	tx->flags = O2_TX_ACK;
	spawn(sleeping_echo_thread, NULL);
	for (int i = 0; i < 200 && failed == 0; i++) {
		/* Long enough, now and then, for the other side to have no deadline left. */
		usleep(i % 100 == 99 ? 200000 : 0);
		o2_tx_burst(pair.a.queue, &tx, 1);
		while (o2_tx_done(pair.a.queue, &tx, 1) == 0)
			o2_port_wait(pair.a.port, -1);
		failed += tx->status != 0;
	}
	o2_port_stop(pair.b.port);
	pthread_join(run.threads[0], NULL);
	assert_int_equal(failed, 0);
}

static void *
take_every_descriptor(void *taken)
{
	static struct o2_tx *txs[NTX];
	unsigned int *count = taken;

	while (*count < NTX && o2_tx_alloc(pair.a.port, &txs[*count], 1) == 0)
		++*count;
	o2_tx_free(pair.a.port, txs, *count);
	return NULL;
}

static void
test_threads_get_all_descriptors_beside_an_lcore_cache(void **state __rte_unused)
{
	unsigned int taken = 0;
	struct o2_tx *tx;
	pthread_t thread;

	side_open(&pair.a, "ntx=" RTE_STR(NTX));
	assert_int_equal(o2_tx_alloc(pair.a.port, &tx, 1), 0);
	o2_tx_free(pair.a.port, &tx, 1);
	assert_int_equal(pthread_create(&thread, NULL, take_every_descriptor, &taken), 0);
	pthread_join(thread, NULL);
	assert_int_equal(taken, NTX);
}

int
test_threads(void)
{
	static const struct CMUnitTest tests[] = {
		PAIR_TEST(test_threads_submit_poll_and_receive_apart),
		PAIR_TEST(test_threads_wake_from_sleep),
		PAIR_TEST(test_threads_get_all_descriptors_beside_an_lcore_cache),
	};

	return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
