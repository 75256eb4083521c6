/* SPDX-License-Identifier: BSD-3-Clause */
/* The short ways to set up and drive calls, for programs that have no loop of their own. */
#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "common/errors.h"
#include "internal.h"
#include "o2_eal.h"
#include "o2_loop.h"

int
o2_rpc_open(const char *nid, const struct o2_conf *conf, const struct o2_rpc_conf *rpc_conf,
            struct o2_rpc **rpc, struct o2_error *error)
{
	struct o2_conf *own = conf != NULL ? o2_conf_copy(conf) : o2_conf_create();
	struct o2_lnet *lnet = NULL;

	if (own == NULL)
		return error_set(error, -ENOMEM, "out of memory");

	int status = nid != NULL ? o2_conf_set(own, "nid", nid, error) : 0;

	/* EAL measures the TSC as it starts. */
	if (status >= 0 && rte_get_tsc_hz() == 0)
		status = o2_eal_init(0, NULL, own, error);
	if (status >= 0)
		status = o2_lnet_open(own, NULL, &lnet, error);
	if (status >= 0)
		status = o2_rpc_create(lnet, rpc_conf, rpc, error);
	if (status < 0)
		o2_lnet_close(lnet);
	o2_conf_free(own);
	return status;
}

void
o2_rpc_close(struct o2_rpc *rpc)
{
	if (rpc != NULL)
		o2_lnet_close(rpc->lnet);
}

static int
drive_queue(void *lq)
{
	return o2_lnet_loop(lq, NULL);
}

/* Queues hand work to each other, so one may have left its loop before the last of that came. */
static void
finish_stopping(struct o2_rpc *rpc)
{
	for (bool busy = true; busy;) {
		busy = false;
		for (unsigned int i = 0; i < rpc->queue_count; i++)
			o2_lnet_step(rpc->queues[i].exchange.lq, NULL);
		for (unsigned int i = 0; i < rpc->queue_count; i++)
			busy |= jobs_have_arrived(&rpc->queues[i].exchange);
	}
}

int
o2_rpc_run(struct o2_rpc *rpc, struct o2_error *error)
{
	unsigned int lcores[RTE_MAX_LCORE], count = 1, lcore;

	RTE_LCORE_FOREACH_WORKER(lcore)
		if (count < rpc->queue_count && rte_eal_get_lcore_state(lcore) == WAIT)
			lcores[count++] = lcore;
	if (count < rpc->queue_count)
		return error_set(
			error, -EINVAL,
			"the node has %u queues, but only %u lcores are free to drive them",
			rpc->queue_count, count);
	for (unsigned int i = 1; i < count; i++)
		rte_eal_remote_launch(drive_queue, rpc->queues[i].exchange.lq, lcores[i]);
	drive_queue(rpc->queues[0].exchange.lq);
	for (unsigned int i = 1; i < count; i++)
		rte_eal_wait_lcore(lcores[i]);
	finish_stopping(rpc);
	return 0;
}

/* The call's state shows o2_rpc_call_wait() that it has completed. */
static void
ignore_completion(struct o2_rpc_queue *rq __rte_unused, struct o2_call *call __rte_unused)
{
}

int
o2_rpc_call_wait(struct o2_rpc_queue *rq, struct o2_call *call)
{
	o2_call_fn *done = call->done;
	struct o2_idle idle = {0};

	if (rq->in_hook)
		return -EDEADLK;
	if (o2_rpc_call_burst(rq, &call, 1) == 0)
		return -EAGAIN;
	call->done = ignore_completion;
	for (;;) {
		bool worked = o2_lnet_step(rq->exchange.lq, NULL) != 0;

		if (call_of(call)->progress.state == CALL_IDLE)
			break;
		if (o2_idle_step(&idle, rq->rpc->port, worked))
			o2_lnet_wait(rq->exchange.lq, -1);
	}
	call->done = done;
	return call->status;
}
