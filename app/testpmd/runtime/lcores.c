/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The polling loops. A single lcore drives everything. Of several, the last runs the control step,
 * and the others share out the queues.
 */
#include "lcores.h"

#include <poll.h>
#include <sched.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include "common/process.h"
#include "common/ticks.h"
#include "worker.h"

#define MAX_QUEUES 128
#define ROUNDS_PER_TICK 128 /* The clock is read this seldom. */
#define SPIN_SECONDS 10e-6  /* An idle loop spins, then yields to whoever shares its CPU... */
#define YIELD_SECONDS 1e-3  /* ...and then sleeps. */
#define LONGEST_SLEEP_MS 1000

struct loop {
	struct node *node;
	bool whole_port;
	unsigned int count;
	struct worker *workers[MAX_QUEUES];
};

static unsigned int
run_round(const struct loop *loop)
{
	unsigned int work = loop->whole_port ? o2_port_poll(loop->node->port) : 0;

	for (unsigned int i = 0; i < loop->count; i++) {
		if (!loop->whole_port)
			work += o2_queue_poll(loop->workers[i]->queue);
		work += worker_step(loop->workers[i], work != 0);
	}
	return work;
}

/* Returns how many milliseconds the timers let the loop sleep. */
static int
tick(const struct loop *loop, uint64_t now)
{
	uint64_t next = now + ticks_from(LONGEST_SLEEP_MS / 1e3);

	for (unsigned int i = 0; i < loop->count; i++) {
		uint64_t wanted = worker_tick(loop->workers[i], now);

		next = RTE_MIN(next, wanted);
	}
	/* Waking takes a while, and a paced message must not be late for that. */
	return next > now ? (int)(1e3 * ticks_to_seconds(next - now) - 0.25) : 0;
}

static int
sooner(int timeout_ms, int other_ms)
{
	return other_ms < 0 ? timeout_ms : RTE_MIN(timeout_ms, other_ms);
}

static void
sleep_until_work(const struct loop *loop, int timeout_ms)
{
	struct pollfd fds[MAX_QUEUES];

	for (unsigned int i = 0; i < loop->count; i++)
		timeout_ms = sooner(timeout_ms, o2_lnet_timeout(loop->workers[i]->lnet));
	if (timeout_ms == 0) {
		sched_yield();
	} else if (loop->whole_port) {
		o2_port_wait(loop->node->port, timeout_ms);
	} else {
		for (unsigned int i = 0; i < loop->count; i++) {
			struct o2_queue *queue = loop->workers[i]->queue;

			timeout_ms = sooner(timeout_ms, o2_queue_arm(queue));
			fds[i] = (struct pollfd){.fd = o2_queue_fd(queue), .events = POLLIN};
		}
		poll(fds, loop->count, timeout_ms);
	}
}

static int
run_loop(void *arg)
{
	const struct loop *loop = arg;
	const uint64_t spin = loop->node->spin ? NEVER : ticks_from(SPIN_SECONDS);
	const uint64_t yield = ticks_from(YIELD_SECONDS);
	uint64_t last_work = 0;
	unsigned int work = 1;

	while (!o2_port_stopped(loop->node->port)) {
		uint64_t now = ticks_now();
		int timeout_ms = tick(loop, now);

		if (work != 0 || now < last_work)
			last_work = now;
		work = run_round(loop);
		if (work != 0 || now - last_work < spin) {
			for (unsigned int i = 1; i < ROUNDS_PER_TICK; i++)
				work |= run_round(loop);
		} else if (now - last_work < yield) {
			sched_yield();
		} else {
			sleep_until_work(loop, timeout_ms);
		}
	}
	run_round(loop); /* The last completions. */
	return 0;
}

void
lcores_drive(struct node *node)
{
	unsigned int pollers = RTE_MIN(RTE_MAX(rte_lcore_count() - 1, 1U), node->worker_count);
	struct loop *loops = allocate(pollers, sizeof(*loops));
	unsigned int next = 1, lcore;

	for (unsigned int i = 0; i < node->worker_count; i++) {
		struct loop *loop = &loops[i % pollers];

		loop->node = node;
		loop->whole_port = rte_lcore_count() == 1;
		loop->workers[loop->count++] = node->workers[i];
	}
	RTE_LCORE_FOREACH_WORKER(lcore) {
		if (next < pollers)
			rte_eal_remote_launch(run_loop, &loops[next], lcore);
		else if (next == rte_lcore_count() - 1)
			rte_eal_remote_launch(o2_control_loop, node->port, lcore);
		next++;
	}
	run_loop(&loops[0]);
	rte_eal_mp_wait_lcore();
	free(loops);
}
