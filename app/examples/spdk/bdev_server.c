/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An SPDK application that serves a bdev by calls, in the block store's protocol. SPDK owns the
 * EAL, the threads and the data buffers. Each reactor drives one queue of the node from a poller,
 * and a call stays on one reactor from its request, through the bdev, to its reply.
 */
#include <spdk/stdinc.h>

#include <spdk/bdev.h>
#include <spdk/endian.h>
#include <spdk/env.h>
#include <spdk/event.h>
#include <spdk/log.h>
#include <spdk/thread.h>
#include <spdk/util.h>

#include <o2_rpc.h>

#include "../blockstore/protocol.h"

#define JOBS 16 /* calls in progress on each reactor; more wait in the library */
#define BUFFER_ALIGNMENT 4096

/* A call in progress, and the buffer that both the bdev and the RDMA device use for it. */
struct job {
	struct worker *worker;
	struct o2_rpc_request *request;
	struct o2_bulk data;
	uint64_t offset; /* in the bdev */
};

/* One reactor's share. Once it has started, only its SPDK thread uses it. */
struct worker {
	struct o2_lnet_queue *lq;
	struct o2_rpc_queue *rq;
	struct spdk_io_channel *channel;
	struct spdk_poller *poller;
	char *buffers;
	struct job jobs[JOBS];
	struct job *idle[JOBS];
	unsigned int idle_count;
	unsigned long served;
};

static const char *nid, *bdev_name;
static struct spdk_bdev_desc *bdev;
static uint64_t bdev_bytes;
static struct o2_rpc *rpc;
static struct worker *workers;
static unsigned int running; /* workers that have not ended; the app thread's */
static int exit_status;

static void
finish(struct job *job, int status)
{
	struct worker *worker = job->worker;
	uint64_t moved;

	to_le64(&moved, status == 0 ? job->data.length : 0);
	o2_rpc_reply(worker->rq, job->request, status, &moved, sizeof(moved));
	worker->served += status == 0;
	worker->idle[worker->idle_count++] = job;
}

/* A read is the bdev's I/O and then a bulk write. A write is a bulk read and then the bdev's I/O.
 */
static void bdev_done(struct spdk_bdev_io *io, bool success, void *arg);

static void
bulk_done(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, void *arg)
{
	struct job *job = arg;

	(void)rq;
	if (status == 0 && request->op == BLOCK_WRITE)
		status = spdk_bdev_write(bdev, job->worker->channel, job->data.buf, job->offset,
		                         job->data.length, bdev_done, job);
	if (status != 0 || request->op == BLOCK_READ)
		finish(job, status);
}

static void
bdev_done(struct spdk_bdev_io *io, bool success, void *arg)
{
	struct job *job = arg;
	int status = success ? 0 : -EIO;

	spdk_bdev_free_io(io);
	if (status == 0 && job->request->op == BLOCK_READ)
		status = o2_rpc_bulk_write(job->worker->rq, job->request, 0, &job->data, bulk_done,
		                           job);
	if (status != 0 || job->request->op == BLOCK_WRITE)
		finish(job, status);
}

/* The bdev refuses a length that is no multiple of its own block size, with -EINVAL. */
static void
start_job(struct job *job, struct o2_rpc_request *request)
{
	struct worker *worker = job->worker;
	uint64_t block;
	int status = 0;

	job->request = request;
	if (request->op > BLOCK_WRITE || request->length != sizeof(block) ||
	    request->bulk_length > BLOCK_SIZE) {
		finish(job, -EINVAL);
		return;
	}
	block = from_le64(request->data);
	job->offset = block <= bdev_bytes / BLOCK_SIZE ? block * BLOCK_SIZE : bdev_bytes;
	job->data.length = spdk_min(request->bulk_length, bdev_bytes - job->offset);
	if (request->op == BLOCK_WRITE && job->data.length < request->bulk_length)
		status = -ENOSPC;
	else if (job->data.length > 0 && request->op == BLOCK_WRITE)
		status = o2_rpc_bulk_read(worker->rq, request, 0, &job->data, bulk_done, job);
	else if (job->data.length > 0)
		status = spdk_bdev_read(bdev, worker->channel, job->data.buf, job->offset,
		                        job->data.length, bdev_done, job);
	if (status != 0 || job->data.length == 0)
		finish(job, status);
}

/* On the app thread, when no worker runs. The node closes first, since it may use the buffers. */
static void
close_all(void)
{
	o2_rpc_close(rpc);
	rpc = NULL;
	for (unsigned int i = 0; workers != NULL && i < spdk_env_get_core_count(); i++) {
		printf("queue %u served %lu calls\n", i, workers[i].served);
		spdk_dma_free(workers[i].buffers);
	}
	free(workers);
	if (bdev != NULL)
		spdk_bdev_close(bdev);
	spdk_app_stop(exit_status);
}

static void
worker_has_ended(void *unused)
{
	(void)unused;
	if (--running == 0)
		close_all();
}

static int
poll_worker(void *arg)
{
	struct worker *worker = arg;
	struct o2_rpc_request *requests[JOBS];
	unsigned int work = o2_lnet_step(worker->lq, NULL);
	unsigned int count = o2_rpc_requests(worker->rq, requests, worker->idle_count);

	for (unsigned int i = 0; i < count; i++)
		start_job(worker->idle[--worker->idle_count], requests[i]);
	if (work + count > 0)
		return SPDK_POLLER_BUSY;
	if (worker->idle_count == JOBS && o2_lnet_stopped(o2_rpc_lnet(rpc))) {
		spdk_poller_unregister(&worker->poller);
		spdk_put_io_channel(worker->channel);
		spdk_thread_send_msg(spdk_thread_get_app_thread(), worker_has_ended, NULL);
		spdk_thread_exit(spdk_get_thread());
	}
	return SPDK_POLLER_IDLE;
}

static void
start_worker(void *arg)
{
	struct worker *worker = arg;

	worker->channel = spdk_bdev_get_io_channel(bdev);
	worker->poller = SPDK_POLLER_REGISTER(poll_worker, worker, 0);
	if (worker->channel == NULL || worker->poller == NULL) {
		SPDK_ERRLOG("no memory for a reactor's I/O channel and poller\n");
		exit(EXIT_FAILURE);
	}
}

/* The buffers come from SPDK, so that any bdev can do DMA on them, and are registered once. */
static int
prepare_worker(unsigned int index, struct o2_error *error)
{
	struct worker *worker = &workers[index];
	struct o2_lnet *lnet = o2_rpc_lnet(rpc);
	const size_t size = (size_t)JOBS * BLOCK_SIZE;
	struct o2_mem *mem;

	worker->lq = o2_lnet_queue_at(lnet, index);
	worker->rq = o2_rpc_queue(rpc, index);
	worker->buffers = spdk_dma_malloc(size, BUFFER_ALIGNMENT, NULL);
	if (worker->buffers == NULL ||
	    o2_mem_register(o2_lnet_port(lnet), worker->buffers, size, 0, &mem, error) < 0)
		return -1;
	for (size_t i = 0; i < JOBS; i++) {
		worker->jobs[i] = (struct job){
			worker, .data = {worker->buffers + i * BLOCK_SIZE, .mem = mem}};
		worker->idle[worker->idle_count++] = &worker->jobs[i];
	}
	return 0;
}

/* o2_rpc_open() finds that SPDK has started the EAL, and uses that. */
static int
open_node(struct o2_error *error)
{
	const struct o2_rpc_service service = {.name = "bdev", .flags = O2_RPC_SPREAD};
	struct o2_conf *conf = o2_conf_create();
	char queues[16];
	int status = -1;

	snprintf(queues, sizeof(queues), "%u", spdk_env_get_core_count());
	workers = calloc(spdk_env_get_core_count(), sizeof(*workers));
	if (conf != NULL && workers != NULL && o2_conf_set(conf, "queues", queues, error) == 0 &&
	    o2_rpc_open(nid, conf, NULL, &rpc, error) == 0)
		status = o2_rpc_serve(rpc, BLOCK_SERVICE, &service, error);
	o2_conf_free(conf);
	for (unsigned int i = 0; status == 0 && i < spdk_env_get_core_count(); i++)
		status = prepare_worker(i, error);
	return status;
}

/* The workers go on polling until the node has closed its connections and the bdev is idle. */
static void
begin_shutdown(void)
{
	if (rpc != NULL)
		o2_lnet_stop(o2_rpc_lnet(rpc));
	else
		spdk_app_stop(exit_status);
}

static void
on_bdev_event(enum spdk_bdev_event_type type, struct spdk_bdev *unused, void *arg)
{
	(void)unused, (void)arg;
	if (type == SPDK_BDEV_EVENT_REMOVE)
		begin_shutdown();
}

static void
start(void *unused)
{
	struct o2_error error = {.text = "out of memory"};
	int status = spdk_bdev_open_ext(bdev_name, true, on_bdev_event, NULL, &bdev);
	uint32_t core;

	(void)unused;
	if (status != 0)
		snprintf(error.text, sizeof(error.text), "bdev %s: %s", bdev_name,
		         strerror(-status));
	if (status != 0 || open_node(&error) != 0) {
		SPDK_ERRLOG("%s\n", error.text);
		exit_status = EXIT_FAILURE;
		close_all();
		return;
	}
	bdev_bytes = spdk_bdev_get_num_blocks(spdk_bdev_desc_get_bdev(bdev)) *
	             spdk_bdev_get_block_size(spdk_bdev_desc_get_bdev(bdev));
	SPDK_ENV_FOREACH_CORE(core)
	{
		struct spdk_cpuset cpus = {0};
		struct spdk_thread *thread;

		spdk_cpuset_set_cpu(&cpus, core, true);
		thread = spdk_thread_create("o2pmd", &cpus);
		if (thread == NULL ||
		    spdk_thread_send_msg(thread, start_worker, &workers[running++]) != 0) {
			SPDK_ERRLOG("cannot start a thread on core %u\n", core);
			exit(EXIT_FAILURE);
		}
	}
	fputs("listening\n", stderr);
}

static void
print_usage(void)
{
	puts(" -N NID                    this server's NID\n"
	     " -b NAME                   the bdev to serve");
}

static int
take_option(int option, char *value)
{
	*(option == 'N' ? &nid : &bdev_name) = value;
	return 0;
}

int
main(int argc, char **argv)
{
	struct spdk_app_opts opts;
	int status;

	spdk_app_opts_init(&opts, sizeof(opts));
	opts.name = "bdev-server";
	opts.shutdown_cb = begin_shutdown;
	status = spdk_app_parse_args(argc, argv, &opts, "N:b:", NULL, take_option, print_usage);
	if (status != SPDK_APP_PARSE_ARGS_SUCCESS)
		return status == SPDK_APP_PARSE_ARGS_HELP ? 0 : 2;
	if (nid == NULL || bdev_name == NULL) {
		fputs("usage: bdev-server [SPDK options] -N NID -b BDEV\n", stderr);
		return 2;
	}
	status = spdk_app_start(&opts, start, NULL);
	spdk_app_fini();
	return status != 0;
}
