/* SPDX-License-Identifier: BSD-3-Clause */
/* Multi-Rail nodes on shm, in the library's own loops on real threads, while NIs come and go. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/settings.h"
#include "o2_rail.h"
#include "rig.h"

#define QUEUES 2
#define WINDOW 8
#define SIZE 20000

/* One queue's thread. A client's sends acknowledged bulk PUTs, and a server's takes them. */
struct worker {
	pthread_t thread;
	struct o2_lnet *lnet;
	unsigned int index;
	o2_nid_t target; /* 0 on a server */
	struct o2_mem *region;
	unsigned int in_flight;
	uint64_t next_round;
	atomic_bool paused;
	atomic_uint idle_rounds, moved, failed;
};

struct threaded_node {
	struct o2_lnet *lnet;
	pthread_t control;
	bool has_control_thread;
	struct worker workers[QUEUES];
};

static struct o2_tx *
new_tx(struct worker *worker)
{
	struct o2_tx *tx;

	if (o2_tx_alloc(o2_lnet_port(worker->lnet), &tx, 1) != 0)
		abort();
	*tx = (struct o2_tx){
		.mem = worker->region, .buf = o2_mem_addr(worker->region), .length = SIZE};
	return tx;
}

static void
receive(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		o2_rx_accept(queue, &rxs[i], new_tx(arg));
}

static void
complete(void *arg, struct o2_tx **txs, unsigned int count)
{
	struct worker *worker = arg;

	for (unsigned int i = 0; i < count; i++)
		++*(txs[i]->status == 0 ? &worker->moved : &worker->failed);
	if (worker->target != 0)
		worker->in_flight -= count;
	o2_tx_free(o2_lnet_port(worker->lnet), txs, count);
}

/* A window goes out every few milliseconds, so that the threads also sleep and are woken. */
static int
work(void *arg, struct o2_lnet_queue *lq)
{
	struct worker *worker = arg;

	if (worker->paused && worker->in_flight == 0)
		worker->idle_rounds++;
	if (worker->target == 0 || worker->paused || worker->in_flight != 0 ||
	    now_ms() < worker->next_round)
		return 0;
	worker->next_round = now_ms() + 5;
	for (; worker->in_flight < WINDOW; worker->in_flight++) {
		struct o2_tx *tx = new_tx(worker);

		tx->nid = worker->target;
		tx->portal = 9;
		tx->flags = O2_TX_ACK;
		if (o2_lnet_tx_burst(lq, &tx, 1) != 1)
			abort();
	}
	return 1;
}

static void *
run_queue(void *arg)
{
	struct worker *worker = arg;
	const struct o2_lnet_app app = {
		.receive = receive, .complete = complete, .work = work, .arg = worker};

	o2_lnet_loop(o2_lnet_queue_at(worker->lnet, worker->index), &app);
	return NULL;
}

static void *
run_control(void *lnet)
{
	o2_lnet_control_loop(lnet);
	return NULL;
}

static struct o2_conf *
configure(const char *nids)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;
	char words[256];

	snprintf(words, sizeof(words), "driver=shm telemetry=off queues=%d peer_credits=8 nid=%s",
	         QUEUES, nids);
	if (conf_set_words(conf, words, &error) != 0)
		fail_msg("%s", error.text);
	return conf;
}

static void
start(struct threaded_node *node, const char *nids, o2_nid_t target, uint32_t flags)
{
	struct o2_conf *conf = configure(nids);
	struct o2_error error;

	if (o2_lnet_open(conf, &(struct o2_lnet_conf){.flags = flags}, &node->lnet, &error) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(conf);
	node->has_control_thread = flags != 0;
	if (node->has_control_thread)
		assert_int_equal(pthread_create(&node->control, NULL, run_control, node->lnet), 0);
	for (unsigned int i = 0; i < QUEUES; i++) {
		struct worker *worker = &node->workers[i];

		*worker = (struct worker){.lnet = node->lnet, .index = i, .target = target};
		assert_int_equal(
			o2_mem_alloc(o2_lnet_port(node->lnet), SIZE, 0, &worker->region, NULL), 0);
		assert_int_equal(pthread_create(&worker->thread, NULL, run_queue, worker), 0);
	}
}

/* Returns how many transfers succeeded. None may have failed. */
static unsigned int
finish(struct threaded_node *node)
{
	unsigned int moved = 0;

	o2_lnet_stop(node->lnet);
	for (unsigned int i = 0; i < QUEUES; i++) {
		pthread_join(node->workers[i].thread, NULL);
		assert_int_equal(node->workers[i].failed, 0);
		moved += node->workers[i].moved;
	}
	if (node->has_control_thread)
		pthread_join(node->control, NULL);
	assert_true(o2_lnet_stopped(node->lnet));
	o2_lnet_close(node->lnet);
	return moved;
}

static uint64_t
bytes_through(const struct threaded_node *node, o2_nid_t nid)
{
	struct o2_ni_info infos[4];

	for (unsigned int i = o2_lnet_ni_list(node->lnet, infos, RTE_DIM(infos)); i-- != 0;)
		if (infos[i].nid == nid)
			return infos[i].tx_bytes + infos[i].rx_bytes;
	return 0;
}

#define AWAIT(condition)                                                         \
	for (uint64_t give_up = now_ms() + 60000; !(condition); usleep(5000)) {  \
		if (now_ms() > give_up)                                          \
			fail_msg("still waiting after 60 s for %s", #condition); \
	}

static void
test_nis_come_and_go_under_traffic(void **state __rte_unused)
{
	static struct threaded_node server, client;

	start(&server, "192.0.2.1@o2ib,192.0.2.2@o2ib", 0, O2_LNET_CONTROL_THREAD);
	start(&client, "192.0.2.5@o2ib,192.0.2.6@o2ib", NID(1), 0);
	AWAIT(bytes_through(&server, NID(2)) > 10 * SIZE &&
	      bytes_through(&client, NID(6)) > 10 * SIZE);

	assert_int_equal(o2_lnet_ni_add(server.lnet, NULL, NID(3), NULL), 0);
	assert_int_equal(o2_lnet_ni_add(client.lnet, NULL, NID(3), NULL), -EADDRINUSE);
	assert_int_equal(o2_lnet_ni_add(client.lnet, NULL, NID(7), NULL), 0);
	AWAIT(bytes_through(&server, NID(3)) > 10 * SIZE &&
	      bytes_through(&client, NID(7)) > 10 * SIZE);

	assert_int_equal(o2_lnet_ni_remove(server.lnet, NID(2), NULL), 0);
	assert_int_equal(o2_lnet_ni_remove(client.lnet, NID(6), NULL), 0);
	assert_int_equal(o2_lnet_ni_remove(client.lnet, NID(9), NULL), -ENOENT);
	AWAIT(o2_lnet_ni_port(server.lnet, NID(2)) == NULL &&
	      o2_lnet_ni_port(client.lnet, NID(6)) == NULL);

	/* The NID is free again, even for the other node. */
	AWAIT(o2_lnet_ni_add(server.lnet, NULL, NID(6), NULL) == 0);
	AWAIT(bytes_through(&server, NID(6)) > 10 * SIZE);

	for (unsigned int i = 0; i < QUEUES; i++) {
		client.workers[i].paused = true;
		AWAIT(client.workers[i].idle_rounds != 0);
	}

	unsigned int sent = finish(&client);

	assert_int_equal(finish(&server), sent);
}

static void
test_a_port_belongs_to_one_node(void **state __rte_unused)
{
	struct node *node = open_layered(1, "", NULL);
	struct o2_conf *conf = configure("192.0.2.2@o2ib,192.0.2.1@o2ib");
	struct o2_error error;
	struct o2_lnet *second;
	struct o2_port *port;

	assert_int_equal(o2_lnet_create(node->port, NULL, &second, &error), -EEXIST);
	assert_contains(error.text, "already");

	/* A node that cannot have all its NIDs gives back those that it got. */
	assert_int_equal(o2_lnet_open(conf, NULL, &second, NULL), -EADDRINUSE);
	assert_int_equal(o2_port_open(conf, &port, NULL), 0);
	assert_int_equal(o2_lnet_create(port, NULL, &second, &error), -EINVAL);
	assert_contains(error.text, "o2_lnet_open()");
	o2_port_close(port);
	o2_conf_free(conf);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_port_belongs_to_one_node),
		cmocka_unit_test(test_nis_come_and_go_under_traffic),
	};

	return cmocka_run_group_tests(tests, rig_start, NULL);
}
