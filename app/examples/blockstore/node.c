/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a port, and driving it from the application's own lcore loops. */
#include "node.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#define TICK_MS 10 /* an idle lcore still looks at its timers this often */

struct run {
	struct o2_port *port;
	node_step_fn *step;
	void *arg;
};

static volatile sig_atomic_t interrupted;

void
node_start_eal(int *argc, char ***argv)
{
	struct o2_error error;
	int used = o2_eal_init(*argc, *argv, NULL, &error);

	if (used < 0)
		errx(2, "%s", error.text);
	*argc -= used;
	*argv += used;
}

struct o2_port *
node_open(const char *nid)
{
	struct o2_error error = {.text = "out of memory"};
	struct o2_conf *conf = o2_conf_create();
	struct o2_port *port;
	char queues[16];

	snprintf(queues, sizeof(queues), "%u", rte_lcore_count());
	if (conf == NULL || o2_conf_set(conf, "nid", nid, &error) < 0 ||
	    o2_conf_set(conf, "queues", queues, &error) < 0 ||
	    o2_port_open(conf, &port, &error) < 0)
		errx(1, "%s", error.text);
	o2_conf_free(conf);
	return port;
}

struct o2_mem *
node_alloc(struct o2_port *port, size_t length)
{
	struct o2_error error;
	struct o2_mem *mem;

	if (o2_mem_alloc(port, length, 0, &mem, &error) < 0)
		errx(1, "%s", error.text);
	return mem;
}

static void
interrupt(int signal_number)
{
	interrupted = signal_number;
}

static int
lcore_loop(void *arg)
{
	const struct run *run = arg;
	struct o2_queue *queue = o2_port_queue(run->port, rte_lcore_index(-1));

	while (!o2_port_stopped(run->port)) {
		if (interrupted)
			o2_port_stop(run->port);

		unsigned int work = o2_queue_poll(queue);

		if (work + run->step(queue, run->arg) == 0)
			o2_queue_wait(queue, TICK_MS);
	}
	return 0;
}

/* The control step sleeps, so it needs no CPU of its own. */
static void *
control_thread(void *port)
{
	o2_control_loop(port);
	return NULL;
}

void
node_run(struct o2_port *port, node_step_fn *step, void *arg)
{
	struct sigaction action = {.sa_handler = interrupt};
	struct run run = {port, step, arg};
	pthread_t control;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (pthread_create(&control, NULL, control_thread, port) != 0 ||
	    rte_eal_mp_remote_launch(lcore_loop, &run, CALL_MAIN) != 0)
		errx(1, "cannot start threads");
	rte_eal_mp_wait_lcore();
	pthread_join(control, NULL);
}
