/* SPDX-License-Identifier: BSD-3-Clause */
/* Driving a port. This file gives the steps the time, and does all the sleeping. */
#include "loop.h"

#include <limits.h>
#include <poll.h>
#include <sched.h>

#include <rte_pause.h>

#include "common/nanotime.h"

/* An idle loop spins this long, then yields until SLEEP_AFTER, then sleeps. */
#define YIELD_AFTER (50 * MICROSECOND)
#define SLEEP_AFTER (500 * MICROSECOND)
#define BUSY_ROUNDS 32
#define WORK_INTERVAL_MS 10

static int
milliseconds_until(uint64_t deadline, uint64_t now)
{
	if (deadline <= now)
		return 0;
	return RTE_MIN((deadline - now - 1) / MILLISECOND + 1, (uint64_t)INT_MAX);
}

static int
shorter(int armed_ms, int timeout_ms)
{
	return timeout_ms < 0 ? armed_ms : RTE_MIN(armed_ms, timeout_ms);
}

static void
sleep_on(int fd, int timeout_ms)
{
	struct pollfd watched = {.fd = fd, .events = POLLIN};

	if (timeout_ms != 0 && fd >= 0)
		poll(&watched, 1, timeout_ms);
}

static __rte_noinline unsigned int
poll_on_virtual_time(struct o2_queue *queue)
{
	return queue_poll_at(queue, port_now(queue->setup.port));
}

unsigned int
o2_queue_poll(struct o2_queue *queue)
{
	/* With that call apart, this function needs no stack frame. */
	if (unlikely(queue->setup.port->virtual_now != NULL))
		return poll_on_virtual_time(queue);
	return queue_poll_at(queue, port_now(queue->setup.port));
}

int
o2_queue_arm(struct o2_queue *queue)
{
	uint64_t now = port_now(queue->setup.port);

	return milliseconds_until(queue_arm(queue, now), now);
}

int
o2_queue_fd(const struct o2_queue *queue)
{
	return queue->wakeup.fd;
}

void
o2_queue_wait(struct o2_queue *queue, int timeout_ms)
{
	sleep_on(o2_queue_fd(queue), shorter(o2_queue_arm(queue), timeout_ms));
}

void
o2_queue_wake(struct o2_queue *queue)
{
	wakeup_force(&queue->wakeup);
}

void
o2_port_stop(struct o2_port *port)
{
	port->ni.stopping = true;
	wakeup_force(connd_wakeup(port->connd));
}

bool
o2_port_stopped(const struct o2_port *port)
{
	return connd_stopped(port->connd);
}

/* Loops that sleep must learn that the port has stopped. */
static void
announce_stop(struct o2_port *port)
{
	if (likely(!o2_port_stopped(port)) || port->stop_announced)
		return;
	port->stop_announced = true;
	for (uint32_t i = 0; i < port->queue_count; i++)
		o2_queue_wake(port->queues[i]);
}

static void
after_control_step(struct o2_port *port)
{
	/* A lost device returns with its link down, so this precedes O2_EVENT_LINK_UP. */
	if (unlikely(!connd_link_up(port->connd)))
		port_describe(port, port->info);
	if (unlikely(port->link_changed != NULL &&
	             port->link_was_up != connd_link_up(port->connd))) {
		port->link_was_up = !port->link_was_up;
		port->link_changed(port->link_arg, port->link_was_up);
	}
	announce_stop(port);
}

unsigned int
o2_control_poll(struct o2_port *port)
{
	unsigned int work = connd_step(port->connd, port_now(port));

	after_control_step(port);
	return work;
}

int
o2_control_arm(struct o2_port *port)
{
	bool was_stopped = o2_port_stopped(port);
	uint64_t now = port_now(port);
	uint64_t deadline = connd_arm(port->connd, now);

	after_control_step(port);
	/* Whatever ends the sleep, o2_port_poll() must look at the control step then. */
	port->next_control = 0;
	return o2_port_stopped(port) != was_stopped ? 0 : milliseconds_until(deadline, now);
}

int
o2_control_fd(const struct o2_port *port)
{
	return connd_wakeup(port->connd)->fd;
}

unsigned int
o2_port_poll(struct o2_port *port)
{
	uint64_t now = port_now(port);
	unsigned int work = control_if_due(port, now);

	for (uint32_t i = 0; i < port->queue_count; i++)
		work += queue_poll_at(port->queues[i], now);
	return work;
}

void
o2_port_wait(struct o2_port *port, int timeout_ms)
{
	struct pollfd watched[1 + MAX_QUEUES] = {{.fd = o2_control_fd(port), .events = POLLIN}};

	/* If one step hands work to another that is armed already, it wakes that one. */
	timeout_ms = shorter(o2_control_arm(port), timeout_ms);
	for (uint32_t i = 0; i < port->queue_count; i++) {
		timeout_ms = shorter(o2_queue_arm(port->queues[i]), timeout_ms);
		watched[1 + i] =
			(struct pollfd){.fd = o2_queue_fd(port->queues[i]), .events = POLLIN};
	}
	if (timeout_ms != 0 && ni_can_sleep(&port->ni))
		poll(watched, 1 + port->queue_count, timeout_ms);
}

int
o2_control_loop(void *port)
{
	while (!o2_port_stopped(port))
		sleep_on(o2_control_fd(port), o2_control_arm(port));
	return 0;
}

bool
o2_idle_step(struct o2_idle *idle, const struct o2_port *port, bool worked)
{
	uint64_t *since = &idle->internal[0], *rounds = &idle->internal[1];

	if (worked) {
		*since = *rounds = 0;
		return false;
	}
	/* A reply is usually near, and a pause or a look at the clock would only delay it. */
	if (++*rounds < BUSY_ROUNDS)
		return false;

	uint64_t now = port_now(port);

	if (*since == 0)
		*since = now;
	if (now - *since < YIELD_AFTER || port->conf->spin)
		rte_pause();
	else if (now - *since < SLEEP_AFTER)
		sched_yield();
	else
		return true;
	return false;
}

int
o2_queue_loop(struct o2_queue *queue, o2_work_fn *work, void *arg)
{
	struct o2_port *port = queue->setup.port;
	struct o2_idle idle = {0};

	for (;;) {
		/* Read first, so that work still sees the completions of the stop. */
		bool stopped = o2_port_stopped(port);
		unsigned int polled = o2_queue_poll(queue);
		int worked = work != NULL ? work(queue, arg) : 0;

		if (worked < 0)
			return worked;
		if (stopped && rte_ring_empty(queue->inbox) &&
		    (worked == 0 || STAILQ_EMPTY(&queue->done)))
			return 0;
		if (o2_idle_step(&idle, port, polled != 0 || worked != 0))
			o2_queue_wait(queue, WORK_INTERVAL_MS);
	}
}
