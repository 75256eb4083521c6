/* SPDX-License-Identifier: BSD-3-Clause */
/* The device: opening and closing, events, loss and return, and memory regions. */
#include <errno.h>
#include <stdlib.h>

#include "common/errors.h"
#include "objects.h"

#define PAGE 4096U

static struct sim_dev *
opened(struct fab_dev *fab)
{
	struct sim_dev *dev = container_of(fab, struct sim_dev, fab);

	CONTRACT(dev, dev->client != NULL, "the device is closed");
	return dev;
}

static bool
take_event(struct sim_dev *dev, struct fab_event *event)
{
	struct sim_pending_event *pending = TAILQ_FIRST(&dev->events);

	if (pending == NULL)
		return false;
	*event = pending->event;
	TAILQ_REMOVE(&dev->events, pending, entry);
	sim_free(&dev->net->clock, pending);
	if (event->ep != NULL)
		container_of(event->ep, struct sim_ep, fab)->queued--;
	return true;
}

/* The driver must destroy the connection requests that it never reported to the caller. */
static void
drop_unseen_requests(struct sim_dev *dev)
{
	for (struct sim_ep *ep = TAILQ_FIRST(&dev->eps), *next; ep != NULL; ep = next) {
		next = TAILQ_NEXT(ep, entry);
		if (ep->side == 1 && ep->told == 0)
			sim_ep_destroy(&ep->fab);
	}
}

static void
sim_close(struct fab_dev *fab)
{
	struct sim_dev *dev = opened(fab);
	struct fab_event event;

	drop_unseen_requests(dev);
	CONTRACT(dev, dev->census.eps == 0, "an endpoint is leaked");
	CONTRACT(dev, dev->census.qps == 0, "a QP is leaked");
	CONTRACT(dev, dev->census.cqs == 0, "a CQ is leaked");
	CONTRACT(dev, dev->census.mrs == 0, "a region is leaked");
	while (take_event(dev, &event))
		;
	if (dev->host->dev == dev)
		dev->host->dev = NULL;
	dev->client->dev = NULL;
	dev->client = NULL;
}

static int
sim_listen(struct fab_dev *fab, struct o2_error *error __rte_unused)
{
	struct sim_dev *dev = opened(fab);

	CONTRACT(dev, !dev->listening, "it listens already");
	dev->listening = true;
	return 0;
}

static bool
sim_next_event(struct fab_dev *fab, struct fab_event *event)
{
	static const char *const formats[] = {
		"c%ld event REQUEST",     "c%ld event RESOLVED",
		"c%ld event ESTABLISHED", "c%ld event REJECTED, kind %ld, byte 6 is %ld",
		"c%ld event UNREACHABLE", "c%ld event DISCONNECTED",
		"c%ld event QP_ERROR",    "event LINK_DOWN",
		"event LINK_UP",          "event DEVICE_LOST",
	};
	struct sim_dev *dev = opened(fab);
	uint32_t serial = 0;

	if (!take_event(dev, event))
		return false;
	if (event->ep != NULL) {
		struct sim_ep *ep = container_of(event->ep, struct sim_ep, fab);

		ep->told |= 1U << event->type;
		if (event->type == FAB_EV_REJECTED && ep->side == 0 && ep->answered &&
		    ep->qp != NULL && (ep->told & 1U << FAB_EV_ESTABLISHED) == 0)
			ep->qp->rejected = true;
		serial = ep->link->serial;
	}
	RECORD(dev, formats[event->type], serial, event->reject, event->data[6]);
	return true;
}

static uint64_t
sim_now(struct fab_dev *fab)
{
	return container_of(fab, struct sim_dev, fab)->net->clock.now;
}

static void
sim_suspend(struct fab_dev *fab)
{
	struct sim_dev *dev = opened(fab);
	struct sim_qp *qp;

	CONTRACT(dev, dev->lost && !dev->suspended, "the device is not newly lost");
	drop_unseen_requests(dev);
	CONTRACT(dev, dev->census.eps == 0, "an endpoint remains");
	TAILQ_FOREACH(qp, &dev->qps, entry)
		CONTRACT(dev, qp->state == SIM_QP_RECLAIMED, "a QP is not reclaimed");
	RECORD(dev, "suspend", 0, 0, 0);
	dev->suspended = true;
}

static int
sim_resume(struct fab_dev *fab)
{
	struct sim_dev *dev = opened(fab);
	struct fab_event event = {.type = dev->host->link_up ? FAB_EV_LINK_UP : FAB_EV_LINK_DOWN};

	CONTRACT(dev, dev->suspended, "the device is not suspended");
	if (!dev->host->present)
		return -ENODEV;
	RECORD(dev, "resume", 0, 0, 0);
	dev->suspended = dev->lost = false;
	sim_post_event(dev, &event);
	return 0;
}

static int
sim_mr_create(struct fab_dev *fab, void *addr, size_t length, uint32_t flags,
              struct fab_mr **result, struct o2_error *error)
{
	struct sim_dev *dev = opened(fab);
	void *allocation = NULL;

	CONTRACT(dev, length != 0, "an empty region");
	CONTRACT(dev, !fab->windows || flags == 0, "a long-lived key on a device with windows");
	if (addr == NULL) {
		allocation = aligned_alloc(PAGE, RTE_ALIGN_CEIL(length, PAGE));
		if (allocation == NULL)
			return error_set(error, -ENOMEM, "no memory for %zu bytes", length);
	}

	struct sim_mr *mr = sim_alloc_lasting(dev->net, sizeof(*mr));

	mr->fab = (struct fab_mr){
		.addr = addr != NULL ? addr : allocation,
		.length = length,
		.rkey = (flags & FAB_MR_REMOTE_WRITE) != 0 ? ++dev->net->serial : 0,
		.sink_only = addr != NULL && dev->host->traits.sink_only,
	};
	mr->dev = dev;
	mr->allocation = allocation;
	TAILQ_INSERT_TAIL(&dev->mrs, mr, entry);
	dev->census.mrs++;
	*result = &mr->fab;
	return 0;
}

static void
sim_mr_destroy(struct fab_mr *fab)
{
	struct sim_mr *mr = container_of(fab, struct sim_mr, fab);

	CONTRACT(mr->dev, !mr->destroyed, "the region is destroyed");
	CONTRACT(mr->dev, mr->users == 0, "a write or a window still uses the region");
	mr->destroyed = true;
	free(mr->allocation);
	TAILQ_REMOVE(&mr->dev->mrs, mr, entry);
	mr->dev->census.mrs--;
}

static const struct fab_ops sim_ops = {
	.close = sim_close,
	.listen = sim_listen,
	.next_event = sim_next_event,
	.now = sim_now,
	.suspend = sim_suspend,
	.resume = sim_resume,
	.cq_create = sim_cq_create,
	.cq_destroy = sim_cq_destroy,
	.mr_create = sim_mr_create,
	.mr_destroy = sim_mr_destroy,
	.resolve = sim_resolve,
	.connect = sim_connect,
	.accept = sim_accept,
	.reject = sim_reject,
	.disconnect = sim_disconnect,
	.ep_destroy = sim_ep_destroy,
	.qp_create = sim_qp_create,
	.qp_destroy = sim_qp_destroy,
	.qp_free = sim_qp_free,
};

static int
sim_open(const struct fab_dev_conf *conf, struct fab_dev **result, struct o2_error *error)
{
	struct sim_client *client = conf->arg;
	struct sim_host *host = client->host;

	if (!host->present)
		return error_set(error, -ENODEV, "the simulated host has no device");
	if (host->dev != NULL)
		return error_set(error, -EADDRINUSE, "the simulated device is in use");

	struct sim_dev *dev = sim_alloc_lasting(host->net, sizeof(*dev));

	*dev = (struct sim_dev){.net = host->net, .host = host, .client = client, .conf = *conf};
	dev->fab = (struct fab_dev){
		.ops = &sim_ops,
		.burst = &sim_burst_ops,
		.fd = -1,
		.socket = -1,
		.windows = conf->windows && !host->traits.no_windows,
		.long_messages = host->traits.long_messages,
		.link_up = host->link_up,
		.name = "sim",
		.detail = "simulated, on virtual time",
	};
	TAILQ_INIT(&dev->events);
	TAILQ_INIT(&dev->eps);
	TAILQ_INIT(&dev->qps);
	TAILQ_INIT(&dev->mrs);
	host->dev = client->dev = dev;
	*result = &dev->fab;
	return 0;
}

const struct fab_driver fab_sim_driver = {.name = "sim", .open = sim_open};
