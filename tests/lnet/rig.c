/* SPDX-License-Identifier: BSD-3-Clause */
/* See rig.h. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/settings.h"
#include "common/shm_namespace.h"

#define BURST 32U

static struct node *nodes[16];

int
rig_start(void **state __rte_unused)
{
	char *argv[] = {"test", "--no-huge", "-m", "512", "--log-level=error", NULL};
	struct o2_error error;

	enter_new_shm_namespace();
	if (o2_eal_init(RTE_DIM(argv) - 1, argv, NULL, &error) >= 0)
		return 0;
	print_error("%s\n", error.text);
	return -1;
}

struct node *
open_scripted(unsigned int host, const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	struct node *node = calloc(1, sizeof(*node));
	struct o2_error error;
	char words[512];

	assert_in_range(host, 1, RTE_DIM(nodes) - 1);
	assert_null(nodes[host]);
	snprintf(words, sizeof(words), "driver=shm nid=192.0.2.%u@o2ib telemetry=off %s", host,
	         options);
	if (conf_set_words(conf, words, &error) != 0)
		fail_msg("%s", error.text);
	nodes[host] = node;
	node->nid = NID(host);
	if (o2_port_open(conf, &node->port, &error) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(conf);
	return node;
}

struct node *
open_layered(unsigned int host, const char *options, const struct o2_lnet_conf *conf)
{
	struct node *node = open_scripted(host, options);
	struct o2_error error;

	if (o2_lnet_create(node->port, conf, &node->lnet, &error) != 0)
		fail_msg("%s", error.text);
	node->lq = lq_at(node, 0);
	return node;
}

struct node *
open_selftest(unsigned int host, const char *options, const struct o2_selftest_conf *conf)
{
	struct node *node = open_layered(host, options, NULL);

	assert_int_equal(o2_selftest_create(node->lnet, conf, &node->selftest, NULL), 0);
	return node;
}

void
close_node(struct node *node)
{
	o2_port_stop(node->port);
	RUN_UNTIL(node->threaded || o2_port_stopped(node->port));
	nodes[(uint8_t)node->nid] = NULL;
	o2_port_close(node->port);
	o2_selftest_free(node->selftest);
	o2_lnet_free(node->lnet);
	free(node);
}

int
rig_close_all(void **state __rte_unused)
{
	for (size_t i = 0; i < RTE_DIM(nodes); i++)
		if (nodes[i] != NULL)
			close_node(nodes[i]);
	return 0;
}

struct o2_lnet_queue *
lq_at(const struct node *node, unsigned int index)
{
	return o2_lnet_queue(node->lnet, o2_port_queue(node->port, index));
}

static void
watch_completion(struct node *node, struct o2_tx *tx)
{
	struct node *target = nodes[(uint8_t)tx->nid % RTE_DIM(nodes)];

	if (tx->tag < O2_LNET_TAG || tx->nid == 0)
		return;
	if (tx->match_bits != O2_PING_MATCH_BITS || tx->portal != O2_PING_PORTAL) {
		node->latest = *tx;
	} else if (target != NULL && tx->status == 0) {
		target->pings++;
		if (target->ping_length != 0) {
			tx->actual = target->ping_length;
			memcpy(tx->buf, target->ping_data, tx->actual);
		}
	}
}

static unsigned int
step_queue(struct node *node, struct o2_queue *queue)
{
	struct o2_lnet_queue *lq = node->lnet != NULL ? o2_lnet_queue(node->lnet, queue) : NULL;
	unsigned int room = RTE_MIN(BURST, RTE_DIM(node->mail) - node->mail_count);
	struct o2_rx *rxs = node->mail + node->mail_count;
	struct o2_tx *txs[BURST];
	unsigned int done = o2_tx_done(queue, txs, BURST), left, received;

	for (unsigned int i = 0; i < done; i++)
		watch_completion(node, txs[i]);
	left = lq != NULL ? o2_lnet_take_done(lq, txs, done) : done;
	for (unsigned int i = 0; i < left; i++)
		txs[i]->tag = 0;
	received = o2_rx_burst(queue, rxs, room);
	node->mail_count += lq != NULL ? o2_lnet_take_rx(lq, rxs, received) : received;
	return done + received + (lq != NULL ? o2_lnet_poll(lq) : 0);
}

void
rig_step(void)
{
	unsigned int work = 0;

	for (size_t i = 0; i < RTE_DIM(nodes); i++) {
		struct o2_queue *queue;

		if (nodes[i] == NULL || nodes[i]->threaded)
			continue;
		work += o2_port_poll(nodes[i]->port);
		for (unsigned int q = 0; (queue = o2_port_queue(nodes[i]->port, q)) != NULL; q++)
			work += step_queue(nodes[i], queue);
	}
	if (work == 0)
		usleep(20);
}

void
run_for(unsigned int ms)
{
	uint64_t end = now_ms() + ms;

	/* A least number of steps too, in case the process is not scheduled for that long. */
	for (unsigned int steps = 0; now_ms() < end || steps < 50; steps++)
		rig_step();
}

static struct o2_tx *
make_tx(struct node *node, struct o2_tx args)
{
	struct o2_tx *tx;

	assert_int_equal(o2_tx_alloc(node->port, &tx, 1), 0);
	*tx = args;
	tx->tag = 1;
	return tx;
}

struct o2_tx *
start_tx(struct node *node, struct o2_tx args)
{
	struct o2_tx *tx = make_tx(node, args);

	assert_int_equal(o2_tx_burst(o2_port_queue(node->port, 0), &tx, 1), 1);
	return tx;
}

struct o2_tx
finish_tx(struct node *node, struct o2_tx *tx)
{
	struct o2_tx result;

	RUN_UNTIL(tx->tag == 0);
	result = *tx;
	o2_tx_free(node->port, &tx, 1);
	return result;
}

struct o2_tx
transfer(struct node *node, struct o2_tx args)
{
	return finish_tx(node, start_tx(node, args));
}

static struct o2_rx *
find_mail(struct node *node, unsigned int portal, const uint64_t *bits)
{
	for (struct o2_rx *rx = node->mail; rx < node->mail + node->mail_count; rx++)
		if (rx->portal == portal && (bits == NULL || rx->match_bits == *bits))
			return rx;
	return NULL;
}

struct o2_rx
await_mail(struct node *node, unsigned int portal, const uint64_t *bits)
{
	struct o2_rx *found, rx;

	RUN_UNTIL((found = find_mail(node, portal, bits)) != NULL);
	rx = *found;
	node->mail_count--;
	memmove(found, found + 1, (node->mail + node->mail_count - found) * sizeof(rx));
	return rx;
}

uint32_t
accept_mail(struct node *node, const struct o2_rx *rx, void *buf, uint32_t length)
{
	struct o2_tx *tx = make_tx(node, (struct o2_tx){.buf = buf, .length = length});
	struct o2_tx result;

	o2_rx_accept(o2_port_home(node->port, rx->nid), rx, tx);
	result = finish_tx(node, tx);
	assert_int_equal(result.status, 0);
	return result.actual;
}

void
swap_at(void *record, size_t offset, size_t size)
{
	uint8_t *field = (uint8_t *)record + offset, copy[8];

	memcpy(copy, field, size);
	for (size_t i = 0; i < size; i++)
		field[i] = copy[size - 1 - i];
}

uint32_t
make_ping_data(void *data, uint32_t features, const o2_nid_t *nids, uint32_t count, bool swapped)
{
	const uint32_t header[] = {0x70696e67, features, O2_PID, count + 1};

	memcpy(data, header, sizeof(header));
	for (size_t i = 0; swapped && i < RTE_DIM(header); i++)
		swap_at(data, 4 * i, 4);
	for (uint32_t i = 0; i <= count; i++) {
		uint8_t *entry = (uint8_t *)data + 16 + 16 * i;
		const o2_nid_t nid = i == 0 ? O2_NID_LO : nids[i - 1];
		const uint32_t status[] = {i == 0 ? 7 : 0x15aac0de, 0};

		memcpy(entry, &nid, 8);
		memcpy(entry + 8, status, 8);
		if (swapped) {
			swap_at(entry, 0, 8);
			swap_at(entry, 8, 4);
		}
	}
	return 32 + 16 * count;
}

void
script_ping(struct node *node, uint32_t features, const o2_nid_t *nids, uint32_t count)
{
	node->ping_length = make_ping_data(node->ping_data, features, nids, count, false);
}

static void
put_message(struct node *from, o2_nid_t to, unsigned int portal, uint64_t bits,
            struct st_message message)
{
	struct o2_tx put = {
		.nid = to,
		.portal = portal,
		.match_bits = bits,
		.buf = &message,
		.length = sizeof(message),
	};

	assert_int_equal(transfer(from, put).status, 0);
}

static struct st_message
await_message(struct node *node, unsigned int portal, uint64_t bits)
{
	struct o2_rx rx = await_mail(node, portal, &bits);
	struct st_message message;

	assert_int_equal(rx.op, O2_PUT);
	assert_int_equal(rx.length, 160);
	assert_int_equal(rx.flags & O2_RX_ACK, 0);
	accept_mail(node, &rx, &message, sizeof(message));
	return message;
}

void
send_request(struct node *from, o2_nid_t to, enum st_service service,
             const struct st_message *request)
{
	put_message(from, to, service < ST_BRW ? 51 : 50, service, *request);
}

struct st_message
await_reply(struct node *node, uint64_t id)
{
	return await_message(node, 52, id);
}

struct st_message
await_request(struct node *node, enum st_service service)
{
	return await_message(node, service < ST_BRW ? 51 : 50, service);
}

void
send_reply(struct node *from, o2_nid_t to, uint64_t id, const struct st_message *reply)
{
	put_message(from, to, 52, id, *reply);
}
