/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager: endpoints, and the packets of InfiniBand's three-way handshake. */
#include <errno.h>
#include <string.h>

#include "objects.h"

#define RESEND_INTERVAL SECOND
#define RESENDS 15
#define RESOLVE_RESENDS 2

enum packet_type {
	PACKET_ROUTE, /* the answer to resolve */
	PACKET_REQUEST,
	PACKET_REPLY,
	PACKET_READY,
	PACKET_REJECT,
	PACKET_DISCONNECT,
	PACKET_EVENT, /* no packet: a local event that is due later */
};

struct sim_packet {
	struct sim_timer timer;
	enum packet_type type;
	struct sim_connection *link;
	uint8_t to;
	uint8_t resends;
	struct fab_event event; /* what it carries */
	LIST_ENTRY(sim_packet) entry;
};

static void packet_arrives(struct sim_timer *timer);

static struct sim_packet *
packet_create(struct sim_connection *link, uint8_t to, enum packet_type type, uint64_t due)
{
	struct sim_net *net = link->hosts[0]->net;
	struct sim_packet *packet = sim_alloc(&net->clock, sizeof(*packet));

	*packet = (struct sim_packet){{.fire = packet_arrives}, type, link, to, .resends = 0};
	LIST_INSERT_HEAD(&net->packets, packet, entry);
	sim_timer_set(&net->clock, &packet->timer, due);
	return packet;
}

static void
packet_free(struct sim_net *net, struct sim_packet *packet)
{
	sim_timer_cancel(&net->clock, &packet->timer);
	LIST_REMOVE(packet, entry);
	sim_free(&net->clock, packet);
}

void
sim_drop_packets(struct sim_net *net)
{
	for (struct sim_packet *packet = LIST_FIRST(&net->packets), *next; packet; packet = next) {
		next = LIST_NEXT(packet, entry);
		packet_free(net, packet);
	}
}

/* Returns the event that it will cause, for the sender to fill in. */
static struct fab_event *
send_packet(struct sim_connection *link, uint8_t to, enum packet_type type)
{
	struct sim_net *net = link->hosts[0]->net;
	uint64_t due = net->clock.now + sim_delay(net);

	if (type == PACKET_READY)
		due += link->hosts[to]->traits.ready_delay;
	link->arrival[to] = RTE_MAX(link->arrival[to], due);
	return &packet_create(link, to, type, link->arrival[to])->event;
}

static struct fab_event *
send_data(struct sim_ep *ep, enum packet_type type, const void *data, uint8_t length)
{
	struct fab_event *event = send_packet(ep->link, !ep->side, type);

	CONTRACT(ep->dev, length <= FAB_PRIVATE_MAX, "too much private data");
	if (length != 0)
		memcpy(event->data, data, length);
	/* InfiniBand pads private data; iWARP does not. */
	event->data_length = ep->link->serial % 4 != 0 ? FAB_PRIVATE_MAX : length;
	return event;
}

static void
report(struct sim_ep *ep, enum fab_event_type type, struct fab_event event)
{
	struct sim_net *net = ep->dev->net;

	event.type = type;
	event.ep = &ep->fab;
	if (type == FAB_EV_REQUEST) {
		sim_post_event(ep->dev, &event);
		return;
	}
	if ((ep->dev->host->traits.lost_events & 1U << type) != 0 ||
	    sim_chance(&net->clock, net->faults.lost)) {
		RECORD(ep->dev, "c%ld FAULT lost event %ld", ep->link->serial, type, 0);
		return;
	}
	sim_post_event(ep->dev, &event);
	if (sim_chance(&net->clock, net->faults.repeated))
		packet_create(ep->link, ep->side, PACKET_EVENT,
		              net->clock.now + sim_spread(&net->clock, 100 * MILLISECOND))
			->event = event;
}

static struct sim_ep *
ep_create(struct sim_dev *dev, struct sim_connection *link, uint8_t side, enum sim_ep_state state)
{
	struct sim_ep *ep = sim_alloc_lasting(dev->net, sizeof(*ep));

	*ep = (struct sim_ep){.dev = dev, .link = link, .side = side, .state = state};
	link->eps[side] = ep;
	TAILQ_INSERT_TAIL(&dev->eps, ep, entry);
	dev->census.eps++;
	return ep;
}

/* Use up one of a host's planned faults, or else fail with the given chance. */
static bool
strikes(struct sim_net *net, uint32_t *planned, uint32_t per_mille)
{
	if (*planned == 0)
		return sim_chance(&net->clock, per_mille);
	--*planned;
	return true;
}

static void
request_arrives(struct sim_packet *packet)
{
	struct sim_connection *link = packet->link;
	struct sim_host *host = link->hosts[1];

	if (host->dev == NULL || !host->dev->listening || host->dev->lost ||
	    host->dev->conf.service != link->eps[0]->dev->conf.service)
		send_packet(link, 0, PACKET_REJECT)->reject = FAB_REJECT_NO_LISTENER;
	else if (strikes(host->net, &host->traits.time_waits, host->net->faults.time_wait))
		send_packet(link, 0, PACKET_REJECT)->reject = FAB_REJECT_TIME_WAIT;
	else
		report(ep_create(host->dev, link, 1, SIM_EP_REQUESTED), FAB_EV_REQUEST,
		       packet->event);
}

static void
advance(struct sim_ep *ep, enum sim_ep_state state, enum fab_event_type type,
        const struct sim_packet *packet)
{
	ep->state = state;
	report(ep, type, packet->event);
}

static void
deliver(struct sim_ep *ep, const struct sim_packet *packet)
{
	switch (packet->type) {
	case PACKET_ROUTE:
		if (ep->state == SIM_EP_RESOLVING)
			advance(ep, SIM_EP_RESOLVED, FAB_EV_RESOLVED, packet);
		break;
	case PACKET_REPLY:
		if (ep->state != SIM_EP_CONNECTING) {
			send_packet(ep->link, 1, PACKET_REJECT)->reject = FAB_REJECT_OTHER;
			break;
		}
		send_packet(ep->link, 1, PACKET_READY);
		advance(ep, SIM_EP_ESTABLISHED, FAB_EV_ESTABLISHED, packet);
		break;
	case PACKET_READY:
		if (ep->state == SIM_EP_ACCEPTED)
			advance(ep, SIM_EP_ESTABLISHED, FAB_EV_ESTABLISHED, packet);
		break;
	case PACKET_REJECT:
		if (ep->state < SIM_EP_CLOSED)
			advance(ep, SIM_EP_CLOSED, FAB_EV_REJECTED, packet);
		break;
	default:
		if (ep->state < SIM_EP_CLOSED)
			advance(ep, SIM_EP_CLOSED, FAB_EV_DISCONNECTED, packet);
	}
}

static bool
gets_through(const struct sim_packet *packet)
{
	const struct sim_host *to = packet->link->hosts[packet->to];
	const struct sim_host *from = packet->link->hosts[!packet->to];
	const struct sim_ep *ep = packet->link->eps[packet->to];

	if (packet->type == PACKET_ROUTE && !from->present)
		return false;
	if (ep != NULL)
		return sim_dev_hears(ep->dev, from);
	return to->link_up && to->present && from->link_up &&
	       to->traits.island == from->traits.island;
}

/* Returns false once the CM has given up on the packet. */
static bool
resend(struct sim_net *net, struct sim_packet *packet)
{
	bool route = packet->type == PACKET_ROUTE;
	struct sim_ep *waiter = packet->link->eps[route ? 0 : !packet->to];
	bool waiting = waiter != NULL && waiter->state < SIM_EP_ESTABLISHED;

	if (packet->type == PACKET_REQUEST && !waiting)
		return false;
	if (packet->resends++ < (route ? RESOLVE_RESENDS : RESENDS)) {
		sim_timer_set(&net->clock, &packet->timer, net->clock.now + RESEND_INTERVAL);
		return true;
	}
	packet->event = (struct fab_event){.status = route ? -EHOSTUNREACH : -ETIMEDOUT};
	if (waiting)
		advance(waiter, SIM_EP_CLOSED, FAB_EV_UNREACHABLE, packet);
	return false;
}

static void
packet_arrives(struct sim_timer *timer)
{
	struct sim_packet *packet = container_of(timer, struct sim_packet, timer);
	struct sim_net *net = packet->link->hosts[0]->net;
	struct sim_ep *ep = packet->link->eps[packet->to];

	if (packet->type == PACKET_EVENT) {
		if (ep->state != SIM_EP_DESTROYED)
			sim_post_event(ep->dev, &packet->event);
	} else if (!gets_through(packet)) {
		if (resend(net, packet))
			return;
	} else if (packet->type == PACKET_REQUEST) {
		request_arrives(packet);
	} else if (ep != NULL) {
		deliver(ep, packet);
	}
	packet_free(net, packet);
}

/* COMM_EST and rdma_notify: the first data makes up for a READY packet that is lost or late. */
void
sim_ep_saw_data(struct sim_ep *ep)
{
	struct sim_net *net = ep->dev->net;

	if (ep->state == SIM_EP_ACCEPTED)
		packet_create(ep->link, ep->side, PACKET_READY,
		              net->clock.now + sim_delay(net) + ep->dev->host->traits.ready_delay);
}

static int
refusal(struct sim_dev *dev)
{
	if (dev->lost)
		return -ENODEV;
	if (!sim_dev_online(dev))
		return -ENETUNREACH;
	return sim_chance(&dev->net->clock, dev->net->faults.refused) ? -EIO : 0;
}

int
sim_resolve(struct fab_dev *fab, uint32_t addr, struct fab_ep **result)
{
	struct sim_dev *dev = container_of(fab, struct sim_dev, fab);
	int status = refusal(dev);

	CONTRACT(dev, !dev->suspended, "the device is suspended");
	if (dev->net->observer.dialling != NULL)
		dev->net->observer.dialling(dev, addr);
	dev->totals.dials++;
	RECORD(dev, "c%ld resolve %08lx: %ld", dev->net->serial + 1, addr, status);
	if (status != 0)
		return status;

	struct sim_connection *link = sim_alloc_lasting(dev->net, sizeof(*link));

	link->serial = ++dev->net->serial;
	link->hosts[0] = dev->host;
	link->hosts[1] = sim_host(dev->net, addr);
	*result = &ep_create(dev, link, 0, SIM_EP_RESOLVING)->fab;
	send_packet(link, 0, PACKET_ROUTE);
	return 0;
}

static struct sim_ep *
living(struct fab_ep *fab)
{
	struct sim_ep *ep = container_of(fab, struct sim_ep, fab);

	CONTRACT(ep->dev, ep->state != SIM_EP_DESTROYED, "the endpoint is destroyed");
	return ep;
}

/* What connect and accept have in common. */
static int
begin_handshake(struct sim_ep *ep, enum sim_ep_state from, enum sim_ep_state to)
{
	int status = ep->state != from ? -EINVAL : refusal(ep->dev);

	CONTRACT(ep->dev, !ep->answered, "a second connect, accept or reject");
	CONTRACT(ep->dev, ep->qp != NULL && ep->qp->state == SIM_QP_ATTACHED, "no attached QP");
	CONTRACT(ep->dev, !ep->qp->disconnected, "the endpoint is disconnected");
	RECORD(ep->dev, ep->side == 0 ? "c%ld connect: %ld" : "c%ld accept: %ld", ep->link->serial,
	       status, 0);
	if (status == 0) {
		ep->answered = true;
		ep->state = to;
	}
	return status;
}

int
sim_connect(struct fab_ep *fab, const void *data, uint8_t length)
{
	struct sim_ep *ep = living(fab);
	struct sim_dev *dev = ep->dev;

	CONTRACT(dev, ep->side == 0, "the endpoint came with a request");

	int status = begin_handshake(ep, SIM_EP_RESOLVED, SIM_EP_CONNECTING);

	if (status != 0)
		return status;
	if (strikes(dev->net, &dev->host->traits.stuck_dials, dev->net->faults.stuck)) {
		RECORD(dev, "c%ld FAULT stuck dial", ep->link->serial, 0, 0);
		return 0;
	}

	struct fab_event *event = send_data(ep, PACKET_REQUEST, data, length);

	event->addr = dev->host->addr;
	event->port = dev->conf.privileged_source && !dev->host->traits.unprivileged ? 1023 : 1024;
	return 0;
}

int
sim_accept(struct fab_ep *fab, const void *data, uint8_t length)
{
	struct sim_ep *ep = living(fab);

	CONTRACT(ep->dev, ep->side == 1, "the endpoint is a dial");

	int status = begin_handshake(ep, SIM_EP_REQUESTED, SIM_EP_ACCEPTED);

	if (status == 0)
		send_data(ep, PACKET_REPLY, data, length);
	return status;
}

void
sim_reject(struct fab_ep *fab, const void *data, uint8_t length)
{
	struct sim_ep *ep = living(fab);

	CONTRACT(ep->dev, ep->side == 1 && !ep->answered, "there is no request to reject");
	RECORD(ep->dev, "c%ld reject", ep->link->serial, 0, 0);
	if (ep->state == SIM_EP_REQUESTED && sim_dev_online(ep->dev))
		send_data(ep, PACKET_REJECT, data, length)->reject = FAB_REJECT_BY_PEER;
	ep->answered = true;
	ep->state = SIM_EP_CLOSED;
}

/*
 * Tell the peer, in the way that suits the handshake's progress. An acceptor that has yet to see
 * READY disconnects, as the verbs driver does. If it is killed, its kernel sends a reject instead,
 * which finds the dialler established.
 */
void
sim_ep_hang_up(struct sim_ep *ep, bool killed)
{
	if (ep->state >= SIM_EP_CONNECTING && ep->state < SIM_EP_CLOSED &&
	    sim_dev_online(ep->dev)) {
		bool connected = ep->state >= (killed ? SIM_EP_ESTABLISHED : SIM_EP_ACCEPTED);

		send_packet(ep->link, !ep->side, connected ? PACKET_DISCONNECT : PACKET_REJECT)
			->reject = FAB_REJECT_OTHER;
	}
	ep->state = SIM_EP_CLOSED;
}

void
sim_disconnect(struct fab_ep *fab)
{
	struct sim_ep *ep = living(fab);
	struct sim_net *net = ep->dev->net;

	CONTRACT(ep->dev, ep->qp != NULL, "the endpoint has no QP");
	RECORD(ep->dev, "c%ld disconnect", ep->link->serial, 0, 0);
	/* The peer's answer is an event too. */
	if (ep->state == SIM_EP_ESTABLISHED)
		packet_create(ep->link, ep->side, PACKET_EVENT, net->clock.now + 2 * sim_delay(net))
			->event = (struct fab_event){.type = FAB_EV_DISCONNECTED, .ep = fab};
	/* A request that is still unanswered can yet be rejected. */
	if (ep->state != SIM_EP_REQUESTED)
		sim_ep_hang_up(ep, false);
	sim_qp_disconnect(ep->qp);
}

void
sim_ep_destroy(struct fab_ep *fab)
{
	struct sim_ep *ep = living(fab);
	struct sim_dev *dev = ep->dev;
	struct sim_pending_event *pending = TAILQ_FIRST(&dev->events);

	CONTRACT(dev, ep->qp == NULL, "its QP is not destroyed");
	RECORD(dev, "c%ld ep_destroy", ep->link->serial, 0, 0);
	sim_ep_hang_up(ep, false);
	ep->state = SIM_EP_DESTROYED;
	while (ep->queued != 0) {
		struct sim_pending_event *next = TAILQ_NEXT(pending, entry);

		if (pending->event.ep == fab) {
			TAILQ_REMOVE(&dev->events, pending, entry);
			sim_free(&dev->net->clock, pending);
			ep->queued--;
		}
		pending = next;
	}
	TAILQ_REMOVE(&dev->eps, ep, entry);
	dev->census.eps--;
}
