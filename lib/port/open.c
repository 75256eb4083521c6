/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a port. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "capture/capture.h"
#include "common/errors.h"
#include "common/log.h"
#include "common/nanotime.h"
#include "config/check.h"
#include "o2_loop.h"
#include "port.h"
#include "port_internal.h"
#include "process.h"
#include "telemetry.h"

static int
open_device(struct o2_port *port, const struct port_origin *origin, struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct fab_dev_conf dev_conf = {
		.addr = o2_nid_addr(conf->nid),
		.service = conf->service,
		.retry_count = conf->retry_count,
		.rnr_retry_count = conf->rnr_retry_count,
		.tos = conf->tos,
		.privileged_source = conf->use_privileged_port,
		.shared_address = conf->process != 0,
		.shared_receives = conf->srq != 0,
		.windows = conf->windows != 0,
		.locked_bytes = conf->queues * queue_locked_bytes(conf),
		.arg = origin->driver_arg,
	};
	struct fab_dev *dev;
	int status = origin->driver->open(&dev_conf, &dev, error);

	if (status != 0)
		return status;
	port->ni.dev = dev;
	port->ni.windows = dev->windows && conf->windows != 0;
	port->virtual_now = dev->ops->now;

	const struct o2_port_info facts = {
		.nid = conf->nid,
		.incarnation = origin->incarnation,
		.driver = origin->driver->name,
		.socket = dev->socket,
		.queues = conf->queues,
		.clients = conf->clients,
		.windows = port->ni.windows,
	};

	if (port_describe(port, &facts) != 0)
		return error_set(error, -ENOMEM, "out of memory");
	if (!port->ni.windows)
		O2_LOG(port, NOTICE, "%s: no memory windows, so sinks share one long-lived key",
		       dev->name);
	return 0;
}

static int
create_queues(struct o2_port *port, uint32_t generation, struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct queue_setup setup = {
		.port = port,
		.now = port_now,
		.ni = &port->ni,
		.group = &port->group->shared,
		.position = port->position,
		.generation = generation,
		.queues = port->queues,
		.control_wakeup = connd_wakeup(port->connd),
	};

	for (; setup.index < conf->queues + conf->clients; setup.index++) {
		struct o2_queue *queue;
		int status = queue_create(&setup, &queue, error);

		if (status != 0)
			return status;
		port->queues[port->queue_count++] = queue;
		if (queue->cq != NULL)
			connd_add_queue(port->connd,
			                (struct connd_queue){&queue->channel, queue->cq});
	}
	return 0;
}

/* Make a group for a port that has none yet, on the NUMA node of its device. */
static int
create_group(struct o2_port *port, struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct port_group *group =
		calloc(1, sizeof(*group) + (size_t)PORT_GROUP_MAX * conf->queues *
	                                           sizeof(*group->shared.queues));

	if (group == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	port->group = group;
	group->shared.first_instance = port->ni.incarnation;
	group->shared.queues_per_port = conf->queues;
	group->shared.queues = (void *)(group + 1);
	group->process = getpid();
	group->positions_taken = 1;
	pthread_mutex_init(&group->lock, NULL);
	if (tx_pool_init(&group->shared.pool, conf->ntx, port->ni.dev->socket) != 0 &&
	    tx_pool_init(&group->shared.pool, conf->ntx, SOCKET_ID_ANY) != 0)
		return error_no_eal_memory(error, "the descriptor pool (\"ntx\")");
	return 0;
}

/* Returns the port's generation, which tells it from earlier ports at its position; or an error. */
static int
join_group(struct o2_port *port, struct port_group *group, struct o2_error *error)
{
	int generation = -ENOSPC;

	if (port->conf->queues != group->shared.queues_per_port)
		return error_set(error, -EINVAL, "the ports of a node must agree on \"queues\"");
	pthread_mutex_lock(&group->lock);
	if (group->positions_taken != UINT32_MAX) {
		port->group = group;
		port->position = __builtin_ctz(~group->positions_taken);
		group->positions_taken |= 1U << port->position;
		generation = ++group->ports_opened & UINT8_MAX;
	}
	pthread_mutex_unlock(&group->lock);
	if (generation < 0)
		return error_set(error, generation, "a node has at most %d interfaces",
		                 PORT_GROUP_MAX);
	return generation;
}

static void
leave_group(struct o2_port *port)
{
	struct port_group *group = port->group;

	port_release_regions(port);
	pthread_mutex_lock(&group->lock);
	group->positions_taken &= ~(1U << port->position);
	pthread_mutex_unlock(&group->lock);
	if (port->position != 0)
		return;
	tx_pool_fini(&group->shared.pool);
	pthread_mutex_destroy(&group->lock);
	free(group);
}

static int
assemble(struct o2_port *port, struct o2_port *first, const struct port_origin *origin,
         struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct ni *ni = &port->ni;
	/* A test's own driver has no part in this host's addresses. */
	int status = process_take_number(port->conf, origin->driver_arg ? NULL : &port->process_fd,
	                                 error);

	ni->nid = conf->nid;
	if (status == 0)
		status = open_device(port, origin, error);
	if (status == 0 && conf->pcap[0] != '\0')
		status = capture_open(conf->pcap, ni->nid, ni->incarnation, conf->service,
		                      &ni->capture, error);
	if (status != 0)
		return status;

	int generation =
		first != NULL ? join_group(port, first->group, error) : create_group(port, error);

	if (generation < 0)
		return generation;
	status = connd_create(ni, queue_conn_size, &port->connd, error);
	if (status == 0)
		status = create_queues(port, generation, error);
	if (status == 0)
		status = port_adopt_regions(port, error);
	/* Last, so that no connection request meets a port that is half built. */
	if (status == 0 && conf->listen)
		status = ni->dev->ops->listen(ni->dev, error);
	for (uint32_t i = 0; status == 0 && i < conf->queues; i++)
		queue_join_group(port->queues[i]);
	return status;
}

static void
dismantle(struct o2_port *port)
{
	struct fab_dev *dev = port->ni.dev;

	for (uint32_t i = 0; i < port->queue_count; i++)
		queue_destroy(port->queues[i]);
	connd_destroy(port->connd);
	if (port->group != NULL)
		leave_group(port);
	port_free_descriptions(port);
	capture_close(port->ni.capture);
	if (dev != NULL)
		dev->ops->close(dev);
	if (port->process_fd >= 0)
		close(port->process_fd);
	o2_conf_free(port->conf);
	free(port);
}

static int
open_from(struct o2_port *first, const struct o2_conf *conf, const struct port_origin *origin,
          struct o2_port **opened, struct o2_error *error)
{
	int status = o2_conf_check(conf, error);

	if (status != 0)
		return status;
	if (rte_get_tsc_hz() == 0)
		return error_set(error, -EINVAL, "EAL is not running: call o2_eal_init() first");

	struct o2_port *port = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*port));

	if (port == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	*port = (struct o2_port){
		.ni = {.incarnation = origin->incarnation},
		.process_fd = -1,
		.nanoseconds_per_cycle = (SECOND << 32) / rte_get_tsc_hz(),
		.conf = o2_conf_copy(conf),
	};
	port->ni.conf = port->conf;
	status = port->conf != NULL ? assemble(port, first, origin, error)
	                            : error_set(error, -ENOMEM, "out of memory");
	if (status != 0) {
		dismantle(port);
		return status;
	}
	if (conf->telemetry && ni_can_sleep(&port->ni))
		telemetry_add_port(port);
	*opened = port;
	return 0;
}

int
port_open_beside(struct o2_port *first, const struct o2_conf *conf, const struct port_origin *given,
                 struct o2_port **opened, struct o2_error *error)
{
	struct port_origin origin = {0};
	struct timespec now;

	if (given != NULL) {
		origin = *given;
	} else {
		clock_gettime(CLOCK_REALTIME, &now);
		origin.incarnation = now.tv_sec * SECOND + now.tv_nsec;
		origin.driver = fab_driver_find(conf->driver, o2_nid_addr(conf->nid));
	}
	if (origin.driver == NULL)
		return error_set(error, -ENODEV, "this build has no driver \"%s\"", conf->driver);
	if (conf_check_driver(conf, origin.driver->name, error) != 0)
		return -EINVAL;
	if (first != NULL)
		origin.incarnation = first->ni.incarnation;
	return open_from(first, conf, &origin, opened, error);
}

int
port_open_from(const struct o2_conf *conf, const struct port_origin *origin,
               struct o2_port **opened, struct o2_error *error)
{
	return port_open_beside(NULL, conf, origin, opened, error);
}

int
o2_port_open(const struct o2_conf *conf, struct o2_port **port, struct o2_error *error)
{
	return port_open_beside(NULL, conf, NULL, port, error);
}

/* Take back the completions, which would otherwise keep the port from sleeping. */
static void
discard_completions(struct o2_port *port)
{
	struct o2_tx *txs[QUEUE_BURST];
	unsigned int count;

	for (uint32_t i = 0; i < port->queue_count; i++)
		while ((count = o2_tx_done(port->queues[i], txs, RTE_DIM(txs))) != 0)
			o2_tx_free(port, txs, count);
}

static void
stop_and_free(struct o2_port *port)
{
	telemetry_remove_port(port);
	o2_port_stop(port);
	while (!o2_port_stopped(port)) {
		discard_completions(port);
		o2_port_wait(port, 1);
		/* A sibling may hold descriptors or receive buffers that this port waits for. */
		for (unsigned int i = 0; i < PORT_GROUP_MAX; i++)
			if (port->group->ports[i] != NULL && port->group->ports[i] != port)
				o2_port_poll(port->group->ports[i]);
	}
	for (uint32_t i = 0; i < port->conf->queues; i++)
		queue_abandon_messages(port->queues[i]);
	while (connd_has_conns(port->connd)) {
		for (uint32_t i = 0; i < port->conf->queues; i++)
			mailbox_flush(&port->queues[i]->channel.to_control);
		o2_control_poll(port);
	}
	dismantle(port);
}

void
o2_port_close(struct o2_port *port)
{
	if (port == NULL || port_refuses_child(port, __func__))
		return;
	/* First, since a command that reads the node also reads the siblings. */
	telemetry_remove_port(port);
	for (unsigned int i = 1; port->position == 0 && i < PORT_GROUP_MAX; i++)
		if (port->group->ports[i] != NULL)
			stop_and_free(port->group->ports[i]);
	stop_and_free(port);
}
