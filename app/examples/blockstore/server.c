/* SPDX-License-Identifier: BSD-3-Clause */
/* The block store's server, on the port API alone. Each lcore serves the clients homed on it. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>

#include "node.h"
#include "protocol.h"

#define SLOTS 16 /* RPCs in progress on each lcore, each with a descriptor and a buffer */

struct worker {
	_Alignas(64) struct o2_tx *idle[SLOTS];
	unsigned int idle_count;
	unsigned long served;
};

struct server {
	int store;
	struct worker *workers;
};

/* The descriptor's hdr_data holds the block's number until it is needed for the reply. */
static void
make_reply(const struct server *server, struct o2_tx *tx, bool write)
{
	off_t offset = (off_t)(tx->hdr_data * BLOCK_SIZE);
	ssize_t moved = -1;

	errno = EFBIG;
	if (tx->hdr_data < INT64_MAX / BLOCK_SIZE)
		moved = write ? pwrite(server->store, tx->buf, tx->actual, offset)
		              : pread(server->store, tx->buf, BLOCK_SIZE, offset);
	tx->op = O2_PUT;
	tx->hdr_data = moved < 0 ? errno : write && moved < tx->actual ? ENOSPC : 0;
	tx->length = write || moved < 0 ? 0 : moved;
}

/* Whatever cannot be sent is forgotten: the client asks again. */
static void
submit(struct o2_queue *queue, struct worker *worker, struct o2_tx *tx)
{
	if (o2_tx_burst(queue, &tx, 1) == 0)
		worker->idle[worker->idle_count++] = tx;
}

static void
start_rpc(const struct server *server, struct o2_queue *queue, const struct o2_rx *request)
{
	struct worker *worker = &server->workers[o2_queue_index(queue)];

	if (request->op != O2_PUT ||
	    (request->portal != PORTAL_READ && request->portal != PORTAL_WRITE)) {
		o2_rx_drop(queue, request, 1);
		return;
	}

	struct o2_tx *tx = worker->idle[--worker->idle_count];

	tx->nid = request->nid;
	tx->via = request->via;
	tx->match_bits = request->match_bits;
	tx->hdr_data = request->hdr_data;
	tx->op = O2_GET;
	tx->length = BLOCK_SIZE;
	if (request->portal == PORTAL_READ)
		make_reply(server, tx, false);
	o2_rx_release(queue, request, 1);
	submit(queue, worker, tx);
}

static unsigned int
serve(struct o2_queue *queue, void *arg)
{
	const struct server *server = arg;
	struct worker *worker = &server->workers[o2_queue_index(queue)];
	struct o2_tx *done[SLOTS];
	struct o2_rx requests[SLOTS];
	unsigned int done_count = o2_tx_done(queue, done, SLOTS);

	for (unsigned int i = 0; i < done_count; i++) {
		if (done[i]->op == O2_GET && done[i]->status == 0) {
			make_reply(server, done[i], true);
			submit(queue, worker, done[i]);
		} else {
			worker->served += done[i]->status == 0;
			worker->idle[worker->idle_count++] = done[i];
		}
	}

	/* Requests that are left in the queue hold their senders' credits: back-pressure. */
	unsigned int request_count = o2_rx_burst(queue, requests, worker->idle_count);

	for (unsigned int i = 0; i < request_count; i++)
		start_rpc(server, queue, &requests[i]);
	return done_count + request_count;
}

static void
worker_init(struct worker *worker, struct o2_port *port)
{
	struct o2_mem *mem = node_alloc(port, (size_t)SLOTS * BLOCK_SIZE);

	*worker = (struct worker){.idle_count = SLOTS};
	if (o2_tx_alloc(port, worker->idle, SLOTS) < 0)
		errx(1, "out of descriptors");
	for (size_t i = 0; i < SLOTS; i++) {
		worker->idle[i]->portal = PORTAL_CLIENT;
		worker->idle[i]->mem = mem;
		worker->idle[i]->buf = (char *)o2_mem_addr(mem) + i * BLOCK_SIZE;
		worker->idle[i]->timeout_ms = RPC_TIMEOUT_MS;
	}
}

int
main(int argc, char **argv)
{
	node_start_eal(&argc, &argv);
	if (argc != 3)
		errx(2, "usage: blockstore-server [EAL options] -- NID STORE");

	/* A reply promises that the block is stored. */
	struct server server = {.store = open(argv[2], O_RDWR | O_CREAT | O_DSYNC, 0600)};

	if (server.store < 0)
		err(1, "%s", argv[2]);

	struct o2_port *port = node_open(argv[1]);
	unsigned int lcores = o2_port_info(port)->queues;

	server.workers = aligned_alloc(_Alignof(struct worker), lcores * sizeof(struct worker));
	if (server.workers == NULL)
		errx(1, "out of memory");
	for (unsigned int i = 0; i < lcores; i++)
		worker_init(&server.workers[i], port);

	fputs("listening\n", stderr);
	node_run(port, serve, &server);
	for (unsigned int i = 0; i < lcores; i++)
		printf("queue %u served %lu RPCs\n", i, server.workers[i].served);

	o2_port_close(port); /* frees the descriptors and buffers too */
	free(server.workers);
	close(server.store);
	rte_eal_cleanup();
	return 0;
}
