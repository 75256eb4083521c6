/* SPDX-License-Identifier: BSD-3-Clause */
/* The block store's server. Calls spread over its lcores, and each waits there for a buffer. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_lcore.h>

#include "node.h"
#include "protocol.h"

#define BUFFERS 16 /* blocks in progress on each lcore */

static struct worker {
	_Alignas(64) struct o2_rpc_queue *rq;
	struct o2_buf_pool *pool;
	unsigned long served;
} workers[RTE_MAX_LCORE];

static int store;

static uint64_t
block_of(const struct o2_rpc_request *request)
{
	uint64_t block;

	memcpy(&block, request->data, sizeof(block));
	return le64toh(block);
}

/* Reply, and pass the buffer on to the next call that waits for one. buf->user is its length. */
static void
finish(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, void *arg)
{
	struct worker *worker = request->user;
	struct o2_buf *buf = arg;
	uint64_t length = (uintptr_t)buf->user, reply = htole64(length);

	if (status == 0 && request->op == BLOCK_WRITE) {
		ssize_t written =
			pwrite(store, buf->addr, length, (off_t)(block_of(request) * BLOCK_SIZE));

		status = written < 0 ? -errno : (uint64_t)written < length ? -ENOSPC : 0;
	}
	worker->served += status == 0;
	o2_rpc_reply(rq, request, status, &reply, sizeof(reply));
	o2_buf_put(buf);
}

/* The pool calls this when it is the call's turn for a buffer. */
static void
move_block(void *arg, struct o2_buf *buf)
{
	struct o2_rpc_request *request = arg;
	struct o2_rpc_queue *rq = ((struct worker *)request->user)->rq;
	ssize_t length = (ssize_t)request->bulk_length;
	int status;

	if (request->op == BLOCK_READ)
		length = pread(store, buf->addr, length, (off_t)(block_of(request) * BLOCK_SIZE));

	const struct o2_bulk local = {.buf = buf->addr, .length = length, .mem = buf->mem};

	buf->user = (void *)local.length;
	if (length < 0)
		status = -errno;
	else if (request->op == BLOCK_READ)
		status = o2_rpc_bulk_write(rq, request, 0, &local, finish, buf);
	else
		status = o2_rpc_bulk_read(rq, request, 0, &local, finish, buf);
	if (status < 0)
		finish(rq, request, status, buf);
}

static void
handle(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __rte_unused)
{
	struct worker *worker = &workers[o2_rpc_queue_index(rq)];

	request->user = worker;
	if (request->op > BLOCK_WRITE || request->length != sizeof(uint64_t) ||
	    request->bulk_length > BLOCK_SIZE)
		o2_rpc_reply(rq, request, -EINVAL, NULL, 0);
	else if (block_of(request) >= INT64_MAX / BLOCK_SIZE)
		o2_rpc_reply(rq, request, -EFBIG, NULL, 0);
	else
		o2_buf_wait(worker->pool, &request->waiter, move_block, request);
}

int
main(int argc, char **argv)
{
	const struct o2_rpc_service service = {
		.handler = handle, .name = "blocks", .flags = O2_RPC_SPREAD};
	struct o2_error error;

	node_start_eal(&argc, &argv);
	if (argc != 3)
		errx(2, "usage: blockstore-server [EAL options] -- NID STORE");
	/* A reply promises that the block is stored. */
	store = open(argv[2], O_RDWR | O_CREAT | O_DSYNC, 0600);
	if (store < 0)
		err(1, "%s", argv[2]);

	struct o2_rpc *rpc = node_open(argv[1]);

	for (unsigned int i = 0; i < rte_lcore_count(); i++) {
		workers[i].rq = o2_rpc_queue(rpc, i);
		workers[i].pool = node_create_pool(rpc, BUFFERS);
	}
	if (o2_rpc_serve(rpc, BLOCK_SERVICE, &service, &error) < 0)
		errx(1, "%s", error.text);
	fputs("listening\n", stderr);
	node_run(rpc);
	for (unsigned int i = 0; i < rte_lcore_count(); i++)
		printf("queue %u served %lu calls\n", i, workers[i].served);
	close(store);
	rte_eal_cleanup();
	return 0;
}
