/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a port. */
#include "port.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "capture/capture.h"
#include "common/errors.h"
#include "common/log.h"
#include "common/nanotime.h"
#include "o2_loop.h"
#include "port_internal.h"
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
create_queues(struct o2_port *port, struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct queue_setup setup = {
		.port = port,
		.ni = &port->ni,
		.pool = &port->pool,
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

static int
assemble(struct o2_port *port, const struct port_origin *origin, struct o2_error *error)
{
	const struct o2_conf *conf = port->conf;
	struct ni *ni = &port->ni;
	int status = open_device(port, origin, error);

	if (status == 0 && conf->pcap[0] != '\0')
		status = capture_open(conf->pcap, ni->nid, ni->incarnation, conf->service,
		                      &ni->capture, error);
	if (status != 0)
		return status;
	if (tx_pool_init(&port->pool, conf->ntx, ni->dev->socket) != 0 &&
	    tx_pool_init(&port->pool, conf->ntx, SOCKET_ID_ANY) != 0)
		return error_no_eal_memory(error, "the descriptor pool (\"ntx\")");
	status = connd_create(ni, queue_conn_size, &port->connd, error);
	if (status == 0)
		status = create_queues(port, error);
	/* Last, so that no request meets a port that is half built. */
	if (status == 0 && conf->listen)
		status = ni->dev->ops->listen(ni->dev, error);
	return status;
}

static void
dismantle(struct o2_port *port)
{
	struct fab_dev *dev = port->ni.dev;

	for (uint32_t i = 0; i < port->queue_count; i++)
		queue_destroy(port->queues[i]);
	connd_destroy(port->connd);
	port_free_regions(port);
	port_free_descriptions(port);
	tx_pool_fini(&port->pool);
	capture_close(port->ni.capture);
	if (dev != NULL)
		dev->ops->close(dev);
	o2_conf_free(port->conf);
	free(port);
}

int
port_open_from(const struct o2_conf *conf, const struct port_origin *origin,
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
		.ni = {.nid = conf->nid, .incarnation = origin->incarnation},
		.nanoseconds_per_cycle = (SECOND << 32) / rte_get_tsc_hz(),
		.conf = conf_copy(conf),
	};
	port->ni.conf = port->conf;
	status = port->conf != NULL ? assemble(port, origin, error)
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
o2_port_open(const struct o2_conf *conf, struct o2_port **port, struct o2_error *error)
{
	struct port_origin origin = {
		.driver = fab_driver_find(conf->driver, o2_nid_addr(conf->nid)),
	};
	struct timespec now;

	if (origin.driver == NULL)
		return error_set(error, -ENODEV, "this build has no driver \"%s\"", conf->driver);
	clock_gettime(CLOCK_REALTIME, &now);
	origin.incarnation = now.tv_sec * SECOND + now.tv_nsec;
	return port_open_from(conf, &origin, port, error);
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

/* Throw away completions, which would otherwise keep the port from sleeping. */
static void
discard_completions(struct o2_port *port)
{
	for (uint32_t i = 0; i < port->queue_count; i++)
		STAILQ_INIT(&port->queues[i]->done);
}

void
o2_port_close(struct o2_port *port)
{
	if (port == NULL)
		return;
	telemetry_remove_port(port);
	o2_port_stop(port);
	while (!o2_port_stopped(port)) {
		discard_completions(port);
		o2_port_wait(port, 1);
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
