/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's loops, and all of its sleeping. */
#include <limits.h>

#include "ports.h"
#include "step.h"

/* An application's work function runs at least this often, so that it can keep timers. */
#define WORK_INTERVAL_MS 10

static int
shorter(int milliseconds, int limit)
{
	return limit < 0 ? milliseconds : RTE_MIN(milliseconds, limit);
}

/* In the simulator, time is virtual and there are no file descriptors. */
static void
sleep_on(struct lnet_watch *watch, int milliseconds)
{
	if (milliseconds != 0 && watch->fds[0].fd >= 0)
		poll(watch->fds, watch->count, milliseconds);
}

void
o2_lnet_wait(struct o2_lnet_queue *lq, int timeout_ms)
{
	struct lnet_watch watch;
	int milliseconds = lnet_queue_arm(lq, &watch);

	/* Arming takes a step in each port, which may give the node work, so ask the node last. */
	sleep_on(&watch, shorter(shorter(milliseconds, timeout_ms), o2_lnet_timeout(lq)));
}

void
o2_lnet_wake(struct o2_lnet_queue *lq)
{
	o2_queue_wake(lq->queue);
}

/* A signal handler cannot safely reach a port that is being removed, so control stops the others.
 */
void
o2_lnet_stop(struct o2_lnet *lnet)
{
	lnet->stopping = true;
	o2_port_stop(lnet->port);
}

bool
o2_lnet_stopped(const struct o2_lnet *lnet)
{
	return o2_port_stopped(lnet->port) && !lnet->siblings_running;
}

int
o2_lnet_loop(struct o2_lnet_queue *lq, const struct o2_lnet_app *app)
{
	bool has_work = app != NULL && app->work != NULL;
	struct o2_idle idle = {0};

	for (;;) {
		/* Read first, so that the application still gets the completions of the stop. */
		bool stopped = o2_lnet_stopped(lq->lnet);
		unsigned int stepped = o2_lnet_step(lq, app);
		int worked = has_work ? app->work(app->arg, lq) : 0;

		if (worked < 0)
			return worked;
		if (unlikely(stopped)) {
			lnet_queue_drain(lq, app);
			return 0;
		}
		if (o2_idle_step(&idle, lq->lnet->port, stepped != 0 || worked != 0))
			o2_lnet_wait(lq, has_work ? WORK_INTERVAL_MS : -1);
	}
}

int
o2_lnet_control_loop(void *lnet)
{
	struct o2_lnet *node = lnet;
	struct lnet_port_set set = {0};
	struct lnet_watch watch;

	while (!o2_lnet_stopped(node)) {
		int milliseconds = INT_MAX;

		if (lnet_ports_are_stale(node, &set)) {
			lnet_ports_update(node, &set);
			lnet_ports_release(node, &set, set.leaving);
		}
		watch.count = 0;
		LNET_FOREACH_BIT(ni, set.held) {
			milliseconds = RTE_MIN(milliseconds, o2_control_arm(set.ports[ni]));
			watch.fds[watch.count++] =
				(struct pollfd){o2_control_fd(set.ports[ni]), POLLIN, 0};
		}
		lnet_after_control(node, &set);
		if (watch.count != 0 && !lnet_ports_are_stale(node, &set) && !o2_lnet_stopped(node))
			sleep_on(&watch, milliseconds);
	}
	lnet_ports_release(node, &set, set.held);
	return 0;
}
