/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The polling loops. A single lcore drives everything. Of several, the last runs a lone node's
 * control steps, and the others share out the queues.
 */
#include "lcores.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include "common/process.h"
#include "common/ticks.h"
#include "worker.h"

#define STEPS_PER_TICK 128 /* A busy loop reads the clock this seldom. */
#define LONGEST_SLEEP_SECONDS 1.0
#define WAKING_MS 0.25 /* A sleep ends this early, so that a paced message is not late. */

/* What one lcore drives. */
struct loop {
	struct worker **workers;
	unsigned int count;
	struct pollfd *fds; /* Room for a queue's and a control step's, for each worker and port. */
};

static unsigned int
run_round(const struct loop *loop)
{
	unsigned int work = 0;

	for (unsigned int i = 0; i < loop->count; i++)
		work |= worker_step(loop->workers[i]);
	return work;
}

/* Run the workers' timers. Returns how many milliseconds those let the loop sleep. */
static int
tick(const struct loop *loop)
{
	uint64_t now = ticks_now(), next = now + ticks_from(LONGEST_SLEEP_SECONDS);

	for (unsigned int i = 0; i < loop->count; i++) {
		uint64_t wanted = worker_tick(loop->workers[i], now);

		next = RTE_MIN(next, wanted);
	}
	return next > now ? (int)(1e3 * ticks_to_seconds(next - now) - WAKING_MS) : 0;
}

static int
sooner(int timeout_ms, int other_ms)
{
	return other_ms < 0 ? timeout_ms : RTE_MIN(timeout_ms, other_ms);
}

/* o2_lnet_wait() watches one queue, so an lcore with several waits on their file descriptors. */
static void
wait_for_any(const struct loop *loop, int timeout_ms)
{
	struct pollfd *fd = loop->fds;

	for (unsigned int i = 0; i < loop->count; i++) {
		const struct worker *worker = loop->workers[i];
		const struct node *node = worker->node;

		for (uint32_t p = 0; p < node->port_count; p++) {
			struct o2_queue *queue = port_queue_at(node->ports[p], worker->index);

			if (!node->control_lcore && worker->index == node_serving_index(node, 0)) {
				timeout_ms = sooner(timeout_ms, o2_control_arm(node->ports[p]));
				*fd++ = (struct pollfd){o2_control_fd(node->ports[p]), POLLIN, 0};
			}
			timeout_ms = sooner(timeout_ms, o2_queue_arm(queue));
			*fd++ = (struct pollfd){o2_queue_fd(queue), POLLIN, 0};
		}
		timeout_ms = sooner(timeout_ms, o2_lnet_timeout(worker->lnet));
	}
	poll(loop->fds, fd - loop->fds, timeout_ms);
}

static bool
all_stopped(const struct loop *loop)
{
	for (unsigned int i = 0; i < loop->count; i++)
		if (!o2_lnet_stopped(loop->workers[i]->node->lnet))
			return false;
	return true;
}

static int
run_loop(void *arg)
{
	const struct loop *loop = arg;
	const struct o2_port *port = loop->workers[0]->node->port;
	struct o2_idle idle = {0};

	while (!all_stopped(loop)) {
		int timeout_ms = tick(loop);
		bool sleepy = o2_idle_step(&idle, port, run_round(loop) != 0);

		/* Only a round that follows a tick may lead to sleep, so the timeout is fresh. */
		if (sleepy && timeout_ms == 0)
			sched_yield();
		else if (sleepy && loop->count == 1)
			o2_lnet_wait(loop->workers[0]->lnet, timeout_ms);
		else if (sleepy)
			wait_for_any(loop, timeout_ms);
		for (unsigned int steps = loop->count; !sleepy && steps < STEPS_PER_TICK;
		     steps += loop->count)
			sleepy = o2_idle_step(&idle, port, run_round(loop) != 0);
	}
	run_round(loop); /* This collects the last completions. */
	return 0;
}

void
lcores_drive(struct node *nodes, uint32_t count)
{
	unsigned int queues = nodes->worker_count, workers = count * queues;
	unsigned int pollers = RTE_MIN(rte_lcore_count() - nodes->control_lcore, workers);
	struct loop *loops = allocate(pollers, sizeof(*loops));
	unsigned int next = 1, lcore;

	for (struct loop *loop = loops; loop < loops + pollers; loop++) {
		loop->workers = allocate(workers, sizeof(*loop->workers));
		loop->fds = allocate(2UL * workers * nodes->port_count, sizeof(*loop->fds));
		for (unsigned int i = loop - loops; i < workers; i += pollers)
			loop->workers[loop->count++] = nodes[i / queues].workers[i % queues];
	}
	RTE_LCORE_FOREACH_WORKER(lcore) {
		if (next < pollers)
			rte_eal_remote_launch(run_loop, &loops[next], lcore);
		else if (nodes->control_lcore && next == rte_lcore_count() - 1)
			rte_eal_remote_launch(o2_lnet_control_loop, nodes->lnet, lcore);
		next++;
	}
	run_loop(&loops[0]);
	rte_eal_mp_wait_lcore();
	for (unsigned int i = 0; i < pollers; i++) {
		free(loops[i].workers);
		free(loops[i].fds);
	}
	free(loops);
}
