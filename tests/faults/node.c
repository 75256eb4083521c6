/* SPDX-License-Identifier: BSD-3-Clause */
/* A port with an application that checks everything: see node.h. */
#include "node.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/settings.h"
#include "common/shm_namespace.h"
#include "port/port_internal.h"

#define NODES_MAX 8
#define IDLE_POLLS_BEFORE_SLEEP 64

const char *test_driver;
bool test_is_long;
const struct fab_driver *nodes_driver;
unsigned int (*nodes_also)(void);

static struct node *nodes[NODES_MAX];
static uint32_t last_number;

void
nodes_init(int argc, char **argv)
{
	char *eal_args[] = {argv[0], "--no-huge", "-m", "64", "--no-telemetry"};
	struct o2_error error;
	cpu_set_t cpus;

	if (argc < 2) {
		fprintf(stderr, "usage: %s DRIVER [PATTERN]\n", argv[0]);
		exit(2);
	}
	test_driver = argv[1];
	test_is_long = getenv("O2_TEST_LONG") != NULL;
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	/* A server that a test starts stays in its parent's. */
	if (getenv("O2_SHM_NAMESPACE") == NULL)
		enter_new_shm_namespace();
	sched_getaffinity(0, sizeof(cpus), &cpus);
	if (o2_eal_init(RTE_DIM(eal_args), eal_args, NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		exit(1);
	}
	/* EAL has pinned us to one CPU, which our children would have to share. */
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

uint32_t
host_addr(unsigned int host)
{
	return end_parse_addr("192.0.2.0") + host;
}

o2_nid_t
host_nid(unsigned int host)
{
	char text[32];
	o2_nid_t nid;

	snprintf(text, sizeof(text), "192.0.2.%u@o2ib", host);
	assert_int_equal(o2_nid_parse(text, &nid, NULL), 0);
	return nid;
}

static struct o2_port *
open_port(unsigned int host, const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	const struct port_origin origin = {.driver = nodes_driver, .incarnation = host};
	struct o2_port *port = NULL;
	struct o2_error error;
	char text[512];

	snprintf(text, sizeof(text),
	         "nid=192.0.2.%u@o2ib driver=%s service=9870 telemetry=off peer_credits=8 ntx=512 "
	         "responses=256 windows=64 max_peers=16 max_conns=64 max_conns_per_peer=16 %s",
	         host, test_driver, options);
	if (conf_set_words(conf, text, &error) != 0 ||
	    (nodes_driver != NULL ? port_open_from(conf, &origin, &port, &error)
	                          : o2_port_open(conf, &port, &error)) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(conf);
	return port;
}

struct node *
node_open(unsigned int host, const char *options)
{
	struct node *node = calloc(1, sizeof(*node)), **place = nodes;
	uint8_t *buffer;

	node->port = open_port(host, options);
	node->queue = o2_port_queue(node->port, 0);
	node->nid = host_nid(host);
	assert_int_equal(o2_mem_alloc(node->port, 2 * NODE_SLOTS * SLOT_SIZE, 0, &node->mem, NULL),
	                 0);
	buffer = o2_mem_addr(node->mem);
	for (unsigned int i = 0; i < 2 * NODE_SLOTS; i++) {
		struct slot *slot = i % 2 ? &node->sending[i / 2] : &node->serving[i / 2];

		assert_int_equal(o2_tx_alloc(node->port, &slot->tx, 1), 0);
		slot->buffer = buffer + i * SLOT_SIZE;
	}
	while (*place != NULL)
		assert_true(++place < nodes + NODES_MAX);
	*place = node;
	return node;
}

void
node_close(struct node *node)
{
	for (unsigned int i = 0; i < NODES_MAX; i++)
		if (nodes[i] == node)
			nodes[i] = NULL;
	o2_port_close(node->port);
	free(node);
}

void
nodes_close_all(void)
{
	for (unsigned int i = 0; i < NODES_MAX; i++)
		if (nodes[i] != NULL)
			node_close(nodes[i]);
}

static struct slot *
prepare(struct node *node, struct slot *slots, uint32_t number, uint32_t length, bool is_sink)
{
	struct slot *slot = slots;

	while (slot->busy)
		if (++slot == slots + NODE_SLOTS)
			return NULL;
	assert_true(length <= SLOT_SIZE);
	slot->busy = true;
	slot->is_sink = is_sink;
	slot->number = number;
	fill(slot->buffer, length, is_sink ? ~number : number);
	*slot->tx = (struct o2_tx){
		.buf = slot->buffer,
		.length = length,
		.mem = node->mem,
		.user = slot,
	};
	return slot;
}

struct slot *
node_send(struct node *node, o2_nid_t nid, enum o2_op op, uint32_t length)
{
	struct slot *slot = prepare(node, node->sending, ++last_number, length, op == O2_GET);

	if (slot == NULL)
		return NULL;
	slot->tx->nid = nid;
	slot->tx->op = op;
	slot->tx->portal = NODE_PORTAL;
	slot->tx->match_bits = slot->number;
	slot->tx->flags = op == O2_PUT ? O2_TX_ACK : 0;
	assert_int_equal(o2_tx_burst(node->queue, &slot->tx, 1), 1);
	node->in_flight++;
	return slot;
}

void
node_load(struct node *node, o2_nid_t nid, unsigned int window)
{
	static const uint32_t lengths[] = {8, 1000, O2_INLINE_MAX, O2_INLINE_MAX + 1, SLOT_SIZE};

	while (node->in_flight < window)
		assert_non_null(node_send(node, nid, last_number % 3 == 0 ? O2_GET : O2_PUT,
		                          lengths[last_number % RTE_DIM(lengths)]));
}

static void
note_delivery(struct node *node, uint32_t number)
{
	uint8_t *byte = &node->seen[number % NUMBERS / 8], bit = 1 << number % 8;

	if (*byte & bit)
		fail_msg("message %u came twice", number);
	*byte |= bit;
	node->delivered++;
}

static bool
serve(struct node *node, const struct o2_rx *rx)
{
	struct slot *slot;

	if (rx->data != NULL) {
		assert_filled(rx->data, rx->length, rx->match_bits);
		note_delivery(node, rx->match_bits);
		o2_rx_release(node->queue, rx, 1);
		return true;
	}
	slot = prepare(node, node->serving, rx->match_bits, rx->length, rx->op == O2_PUT);
	if (slot != NULL)
		o2_rx_accept(node->queue, rx, slot->tx);
	return slot != NULL;
}

static void
complete(struct node *node, const struct o2_tx *tx)
{
	struct slot *slot = tx->user;
	bool is_own = slot >= node->sending && slot < node->sending + NODE_SLOTS;

	if (!slot->busy)
		fail_msg("message %u completed twice", slot->number);
	slot->busy = false;
	node->in_flight -= is_own;
	if (tx->status != 0) {
		node->last_failure = tx->status;
		++*(is_own ? &node->failed : &node->serving_failed);
		return;
	}
	assert_int_equal(tx->actual, tx->length);
	assert_filled(slot->buffer, tx->length, slot->number);
	if (is_own)
		node->succeeded++;
	else
		note_delivery(node, slot->number);
}

static unsigned int
node_poll(struct node *node)
{
	unsigned int work = o2_port_poll(node->port), served = 0;
	struct o2_event event;
	struct o2_tx *tx;

	while (o2_tx_done(node->queue, &tx, 1) == 1)
		complete(node, tx);
	node->inbox_count += o2_rx_burst(node->queue, node->inbox + node->inbox_count,
	                                 RTE_DIM(node->inbox) - node->inbox_count);
	while (!node->holds && served < node->inbox_count && serve(node, &node->inbox[served]))
		served++;
	node->inbox_count -= served;
	memmove(node->inbox, node->inbox + served, node->inbox_count * sizeof(node->inbox[0]));
	while (o2_event_burst(node->port, &event, 1) == 1)
		node->events[event.type]++;
	return work;
}

void
nodes_poll(void)
{
	static unsigned int idle_polls;
	unsigned int work = nodes_also != NULL ? nodes_also() : 0;

	for (unsigned int i = 0; i < NODES_MAX; i++)
		if (nodes[i] != NULL)
			work += node_poll(nodes[i]);
	idle_polls = work > 0 ? 0 : idle_polls + 1;
	if (idle_polls > IDLE_POLLS_BEFORE_SLEEP)
		usleep(200);
}

void
nodes_run_for(uint64_t nanoseconds)
{
	for (uint64_t until = now_ns() + nanoseconds; now_ns() < until;)
		nodes_poll();
}

int
node_call(struct node *node, o2_nid_t nid, enum o2_op op, uint32_t length)
{
	struct slot *slot;

	NODES_WAIT(node->in_flight == 0);
	slot = node_send(node, nid, op, length);
	NODES_WAIT(!slot->busy);
	return slot->tx->status;
}

void
node_assert_reaches(struct node *node, o2_nid_t nid)
{
	assert_int_equal(node_call(node, nid, O2_PUT, 8), 0);
	assert_int_equal(node_call(node, nid, O2_PUT, SLOT_SIZE), 0);
	assert_int_equal(node_call(node, nid, O2_GET, SLOT_SIZE), 0);
}

void
node_await_reach(struct node *node, o2_nid_t nid)
{
	NODES_WAIT(node_call(node, nid, O2_PUT, 8) == 0);
}

struct o2_peer_info
node_peer(const struct node *node, o2_nid_t nid)
{
	struct o2_peer_info info = {0};

	o2_peer_get(node->port, nid, &info);
	return info;
}
