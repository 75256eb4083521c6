/* SPDX-License-Identifier: BSD-3-Clause */
/* The network: its hosts, who reaches whom, and the faults of a host. */
#include <errno.h>
#include <stdalign.h>

#include "objects.h"

struct sim_remains {
	struct sim_remains *next;
	alignas(max_align_t) char object[];
};

void
sim_net_init(struct sim_net *net, uint64_t seed)
{
	*net = (struct sim_net){
		.faults = {.latency = 10 * MICROSECOND, .retry_time = 500 * MILLISECOND},
	};
	sim_clock_init(&net->clock, seed);
}

void
sim_net_fini(struct sim_net *net)
{
	sim_drop_packets(net);
	while (net->remains != NULL) {
		struct sim_remains *remains = net->remains;

		net->remains = remains->next;
		sim_free(&net->clock, remains);
	}
	sim_clock_fini(&net->clock);
}

void *
sim_alloc_lasting(struct sim_net *net, size_t size)
{
	struct sim_remains *remains = sim_alloc(&net->clock, sizeof(*remains) + size);

	remains->next = net->remains;
	net->remains = remains;
	return remains->object;
}

struct sim_host *
sim_host(struct sim_net *net, uint32_t addr)
{
	struct sim_host **bucket = &net->hosts[addr % SIM_HOST_BUCKETS];
	struct sim_host *host = *bucket;

	while (host != NULL && host->addr != addr)
		host = host->next;
	if (host != NULL)
		return host;
	host = sim_alloc_lasting(net, sizeof(*host));
	*host = (struct sim_host){net, *bucket, addr, .link_up = true, .present = true};
	*bucket = host;
	return host;
}

uint64_t
sim_delay(struct sim_net *net)
{
	if (sim_chance(&net->clock, net->faults.late))
		return sim_spread(&net->clock, net->faults.late_by);
	return sim_between(&net->clock, net->faults.latency / 8, net->faults.latency);
}

bool
sim_dev_online(const struct sim_dev *dev)
{
	return dev->host->dev == dev && dev->host->link_up && !dev->lost;
}

bool
sim_dev_hears(const struct sim_dev *dev, const struct sim_host *from)
{
	return sim_dev_online(dev) && from->link_up &&
	       from->traits.island == dev->host->traits.island;
}

void
sim_post_event(struct sim_dev *dev, const struct fab_event *event)
{
	struct sim_pending_event *pending = sim_alloc(&dev->net->clock, sizeof(*pending));

	pending->event = *event;
	if (event->ep != NULL)
		container_of(event->ep, struct sim_ep, fab)->queued++;
	TAILQ_INSERT_TAIL(&dev->events, pending, entry);
	dev->client->wake(dev->client, NULL);
}

void
sim_inject_event(struct fab_ep *ep, enum fab_event_type type)
{
	struct fab_event event = {.type = type, .ep = ep, .reject = FAB_REJECT_OTHER};

	if (type == FAB_EV_UNREACHABLE || type == FAB_EV_QP_ERROR)
		event.status = -EIO;
	sim_post_event(container_of(ep, struct sim_ep, fab)->dev, &event);
}

void
sim_host_set_link(struct sim_host *host, bool up)
{
	if (host->link_up == up)
		return;
	sim_record(&host->net->clock, host->addr, "FAULT link up=%ld", up, 0, 0);
	host->link_up = up;
	if (host->dev != NULL && !host->dev->lost)
		sim_post_event(host->dev,
		               &(struct fab_event){.type = up ? FAB_EV_LINK_UP : FAB_EV_LINK_DOWN});
}

void
sim_host_set_present(struct sim_host *host, bool present)
{
	struct sim_dev *dev = host->dev;
	struct sim_qp *qp;

	if (host->present == present)
		return;
	sim_record(&host->net->clock, host->addr, "FAULT device present=%ld", present, 0, 0);
	host->present = present;
	if (present || dev == NULL || dev->lost)
		return;
	dev->lost = true;
	sim_post_event(dev, &(struct fab_event){.type = FAB_EV_DEVICE_LOST, .status = -ENODEV});
	TAILQ_FOREACH(qp, &dev->qps, entry)
		sim_qp_fail(qp, -ECANCELED);
}

void
sim_host_crash(struct sim_host *host, bool power_lost)
{
	struct sim_ep *ep;

	sim_record(&host->net->clock, host->addr, "FAULT crash, power lost=%ld", power_lost, 0, 0);
	if (!power_lost)
		TAILQ_FOREACH(ep, &host->dev->eps, entry)
			sim_ep_hang_up(ep, true);
	host->dev = NULL;
}
