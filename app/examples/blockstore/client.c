/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The block store's client: copies a file to or from the store, on every lcore at once. All of the
 * server's messages reach one queue, so a portal steers each to the lcore whose RPC it belongs to.
 */
#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rte_eal.h>

#include <o2_portal.h>

#include "node.h"
#include "protocol.h"

#define WINDOW 4     /* RPCs in flight on each lcore */
#define MAX_TRIES 30 /* of one RPC, so the server has a minute to come back */
#define QUEUE_BITS 8 /* the lowest match bits name the queue */
#define BURST 16

struct rpc {
	uint64_t block;
	uint64_t entry; /* the handle of its buffer's entry */
	uint64_t deadline_ms;
	char *buf;
	uint32_t length;
	unsigned int tries; /* 0 when idle */
	bool answered;
};

struct worker {
	_Alignas(64) struct rpc rpcs[WINDOW];
	struct o2_lnet_queue *lq;
	struct o2_queue *queue;
	struct o2_mem *mem;
	uint64_t next_id;
	unsigned long blocks, retries;
};

struct client {
	struct o2_port *port;
	o2_nid_t server;
	bool writing;
	int file;
	struct worker *workers;
	atomic_ulong next_block;
	atomic_uint running; /* RPC slots that have not yet met the end of the data */
};

static uint64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static unsigned int
steer(const struct o2_rx *rx, void *arg)
{
	(void)arg;
	return rx->match_bits % (1U << QUEUE_BITS);
}

/* Offer the buffer to the server, then ask. If the request is lost, the deadline says so. */
static void
try_rpc(struct client *client, struct worker *worker, struct rpc *rpc)
{
	struct o2_entry entry = {
		.portal = PORTAL_CLIENT,
		.match_bits = worker->next_id++ << QUEUE_BITS | o2_queue_index(worker->queue),
		.nid = client->server,
		.flags = O2_ENTRY_PUT | O2_ENTRY_GET | O2_ENTRY_TRUNCATE | O2_ENTRY_REMOTE_OFFSET,
		.buf = rpc->buf,
		.length = rpc->length,
		.mem = worker->mem,
		.user = rpc,
	};
	struct o2_tx *tx;

	if (rpc->tries++ == MAX_TRIES)
		errx(1, "the server does not answer");
	if (o2_entry_post(worker->lq, &entry, &rpc->entry) < 0 ||
	    o2_tx_alloc(client->port, &tx, 1) < 0)
		errx(1, "out of entries or descriptors");
	rpc->deadline_ms = now_ms() + RPC_TIMEOUT_MS;
	tx->nid = client->server;
	tx->portal = client->writing ? PORTAL_WRITE : PORTAL_READ;
	tx->match_bits = entry.match_bits;
	tx->hdr_data = rpc->block;
	tx->timeout_ms = RPC_TIMEOUT_MS;
	if (o2_tx_burst(worker->queue, &tx, 1) == 0)
		o2_tx_free(client->port, &tx, 1);
}

/* Start on the next block. A short block was the last. */
static void
next_rpc(struct client *client, struct worker *worker, struct rpc *rpc)
{
	ssize_t length = rpc->length == BLOCK_SIZE ? BLOCK_SIZE : 0;

	*rpc = (struct rpc){.buf = rpc->buf, .block = atomic_fetch_add(&client->next_block, 1)};
	if (client->writing)
		length = pread(client->file, rpc->buf, BLOCK_SIZE, (off_t)rpc->block * BLOCK_SIZE);
	if (length < 0)
		err(1, "cannot read the file");
	rpc->length = length;
	if (length > 0)
		try_rpc(client, worker, rpc);
	else if (atomic_fetch_sub(&client->running, 1) == 1)
		o2_port_stop(client->port);
}

static void
take_reply(struct client *client, struct worker *worker, const struct o2_portal_event *reply)
{
	struct rpc *rpc = reply->user;

	if (reply->hdr_data != 0)
		errx(1, "the server failed: %s", strerror((int)reply->hdr_data));
	if (!client->writing) {
		rpc->length = reply->length;
		if (pwrite(client->file, rpc->buf, rpc->length, (off_t)rpc->block * BLOCK_SIZE) !=
		    rpc->length)
			err(1, "cannot write the file");
	}
	worker->blocks += rpc->length > 0;
	rpc->answered = true;
	o2_entry_unlink(worker->lq, rpc->entry);
}

static void
take_event(struct client *client, struct worker *worker, const struct o2_portal_event *event)
{
	struct rpc *rpc = event->user;

	if (event->type == O2_PORTAL_PUT && event->status == 0)
		take_reply(client, worker, event);
	/* Only an entry's last event says that the server can no longer touch its buffer. */
	if (!event->last)
		return;
	if (rpc->answered) {
		next_rpc(client, worker, rpc);
	} else {
		worker->retries++;
		try_rpc(client, worker, rpc);
	}
}

static unsigned int
step(struct o2_queue *queue, void *arg)
{
	struct client *client = arg;
	struct worker *worker = &client->workers[o2_queue_index(queue)];
	struct o2_portal_event events[BURST];
	struct o2_rx rxs[BURST];
	struct o2_tx *txs[BURST];

	/* The layer takes what is its own. That leaves stray messages, and our sent requests. */
	o2_rx_drop(queue, rxs, o2_lnet_take_rx(worker->lq, rxs, o2_rx_burst(queue, rxs, BURST)));
	o2_tx_free(client->port, txs,
	           o2_lnet_take_done(worker->lq, txs, o2_tx_done(queue, txs, BURST)));

	unsigned int work = o2_lnet_poll(worker->lq);
	unsigned int count = o2_portal_events(worker->lq, events, BURST);
	uint64_t now = now_ms();

	for (unsigned int i = 0; i < count; i++)
		take_event(client, worker, &events[i]);
	for (struct rpc *rpc = worker->rpcs; rpc < worker->rpcs + WINDOW; rpc++)
		if (rpc->tries > 0 && now > rpc->deadline_ms)
			o2_entry_unlink(worker->lq, rpc->entry);
	return work + count;
}

static void
worker_start(struct client *client, struct o2_lnet *lnet, unsigned int index)
{
	struct worker *worker = &client->workers[index];
	struct o2_queue *queue = o2_port_queue(client->port, index);

	*worker = (struct worker){
		.lq = o2_lnet_queue(lnet, queue),
		.queue = queue,
		.mem = node_alloc(client->port, (size_t)WINDOW * BLOCK_SIZE),
		/* A late reply to an earlier run of this program must match nothing. */
		.next_id = o2_port_info(client->port)->incarnation,
	};
	for (size_t i = 0; i < WINDOW; i++) {
		worker->rpcs[i].buf = (char *)o2_mem_addr(worker->mem) + i * BLOCK_SIZE;
		worker->rpcs[i].length = BLOCK_SIZE;
		next_rpc(client, worker, &worker->rpcs[i]);
	}
}

static void
parse_arguments(struct client *client, int argc, char **argv)
{
	struct o2_error error;

	if (argc != 5 || (strcmp(argv[3], "write") != 0 && strcmp(argv[3], "read") != 0))
		errx(2, "usage: blockstore-client [EAL options] -- NID SERVER write|read FILE");
	if (o2_nid_parse(argv[2], &client->server, &error) < 0)
		errx(2, "%s", error.text);
	client->writing = strcmp(argv[3], "write") == 0;
	client->file =
		open(argv[4], client->writing ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (client->file < 0)
		err(1, "%s", argv[4]);
}

int
main(int argc, char **argv)
{
	struct client client = {0};
	struct o2_lnet *lnet;
	struct o2_error error;

	node_start_eal(&argc, &argv);
	parse_arguments(&client, argc, argv);
	client.port = node_open(argv[1]);
	if (o2_lnet_create(client.port, NULL, &lnet, &error) < 0)
		errx(1, "%s", error.text);

	unsigned int lcores = o2_port_info(client.port)->queues;

	client.running = lcores * WINDOW;
	client.workers = aligned_alloc(_Alignof(struct worker), lcores * sizeof(struct worker));
	if (client.workers == NULL ||
	    o2_portal_open(lnet, PORTAL_CLIENT, &(struct o2_portal_conf){.steer = steer}) < 0)
		errx(1, "out of memory");
	for (unsigned int i = 0; i < lcores; i++)
		worker_start(&client, lnet, i);

	node_run(client.port, step, &client);
	if (client.running > 0)
		errx(1, "interrupted");
	for (unsigned int i = 0; i < lcores; i++)
		printf("queue %u moved %lu blocks with %lu retries\n", i, client.workers[i].blocks,
		       client.workers[i].retries);

	o2_port_close(client.port);
	o2_lnet_free(lnet);
	free(client.workers);
	if (close(client.file) < 0)
		err(1, "%s", argv[4]);
	rte_eal_cleanup();
	return 0;
}
