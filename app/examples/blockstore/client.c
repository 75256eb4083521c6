/* SPDX-License-Identifier: BSD-3-Clause */
/* The block store's client. It copies a file to or from the store, on every lcore at once. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include "node.h"
#include "protocol.h"

#define WINDOW 4         /* calls in flight on each lcore */
#define TIMEOUT_MS 60000 /* so the server has a minute to come back */

/* One call after another, each for the next block that nobody has taken. */
struct copy {
	struct o2_call call;
	uint64_t block, moved; /* the call request and the call reply */
};

static struct worker {
	_Alignas(64) struct copy copies[WINDOW];
	unsigned long blocks, retries;
} workers[RTE_MAX_LCORE];

static struct o2_rpc *rpc;
static int file;
static atomic_ulong next_block;
static atomic_uint running; /* the copies that have not yet met the end of the data */

static void
submit(struct o2_rpc_queue *rq, struct o2_call *call)
{
	if (o2_rpc_call_burst(rq, &call, 1) == 0)
		errx(1, "too many calls are waiting");
}

static void
start_block(struct o2_rpc_queue *rq, struct copy *copy, bool data_has_ended)
{
	uint64_t block = atomic_fetch_add(&next_block, 1);
	ssize_t length = data_has_ended ? 0 : BLOCK_SIZE;

	if (copy->call.op == BLOCK_WRITE)
		length = pread(file, copy->call.bulk.buf, BLOCK_SIZE, (off_t)block * BLOCK_SIZE);
	if (length < 0)
		err(1, "cannot read the file");
	copy->block = htole64(block);
	copy->call.bulk.length = length;
	if (length > 0)
		submit(rq, &copy->call);
	else if (atomic_fetch_sub(&running, 1) == 1)
		o2_lnet_stop(o2_rpc_lnet(rpc));
}

static void
block_done(struct o2_rpc_queue *rq, struct o2_call *call)
{
	struct worker *worker = &workers[o2_rpc_queue_index(rq)];
	struct copy *copy = call->user;
	uint64_t moved = le64toh(copy->moved);

	/* The library survives lost connections. Only we know that a restart is harmless too. */
	if (call->outcome != O2_CALL_REPLIED && call->status == -ESTALE) {
		worker->retries++;
		submit(rq, call);
		return;
	}
	if (call->outcome != O2_CALL_REPLIED)
		errx(1, "%s", o2_strerror(call->status));
	if (call->status != 0 || moved > BLOCK_SIZE)
		errx(1, "the server failed: %s", strerror(-call->status ?: EPROTO));
	if (call->op == BLOCK_READ &&
	    pwrite(file, call->bulk.buf, moved, (off_t)le64toh(copy->block) * BLOCK_SIZE) !=
	            (ssize_t)moved)
		err(1, "cannot write the file");
	worker->blocks += moved > 0;
	start_block(rq, copy, moved < BLOCK_SIZE);
}

static void
start_worker(unsigned int index, o2_nid_t server, enum block_op op)
{
	struct o2_buf_pool *pool = node_create_pool(rpc, WINDOW);

	for (unsigned int i = 0; i < WINDOW; i++) {
		struct copy *copy = &workers[index].copies[i];
		const struct o2_buf *buf = o2_buf_get(pool);

		copy->call = (struct o2_call){
			.nid = server,
			.service = BLOCK_SERVICE,
			.op = op,
			.flags = O2_CALL_WAIT | (op == BLOCK_WRITE ? O2_CALL_SOURCE : O2_CALL_SINK),
			.timeout_ms = TIMEOUT_MS,
			.request = &copy->block,
			.request_length = sizeof(copy->block),
			.reply = &copy->moved,
			.reply_size = sizeof(copy->moved),
			.bulk = {.buf = buf->addr, .mem = buf->mem},
			.done = block_done,
			.user = copy,
		};
		start_block(o2_rpc_queue(rpc, index), copy, false);
	}
}

int
main(int argc, char **argv)
{
	struct o2_error error;
	o2_nid_t server;

	node_start_eal(&argc, &argv);
	if (argc != 5 || (strcmp(argv[3], "write") != 0 && strcmp(argv[3], "read") != 0))
		errx(2, "usage: blockstore-client [EAL options] -- NID SERVER write|read FILE");
	if (o2_nid_parse(argv[2], &server, &error) < 0)
		errx(2, "%s", error.text);

	bool writing = strcmp(argv[3], "write") == 0;

	file = open(argv[4], writing ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (file < 0)
		err(1, "%s", argv[4]);
	rpc = node_open(argv[1]);
	running = rte_lcore_count() * WINDOW;
	for (unsigned int i = 0; i < rte_lcore_count(); i++)
		start_worker(i, server, writing ? BLOCK_WRITE : BLOCK_READ);
	node_run(rpc);
	if (running > 0)
		errx(1, "interrupted");
	for (unsigned int i = 0; i < rte_lcore_count(); i++)
		printf("queue %u moved %lu blocks with %lu retries\n", i, workers[i].blocks,
		       workers[i].retries);
	if (close(file) < 0)
		err(1, "%s", argv[4]);
	rte_eal_cleanup();
	return 0;
}
