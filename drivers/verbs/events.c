/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Events from rdma_cm, the device and the routing socket, as fab_events. Each is copied and
 * acknowledged before anything acts on it: destroying an object waits for that acknowledgement.
 */
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <rte_common.h>

#include "control.h"

/* Reasons in an InfiniBand CM reject. */
#define REJECT_INVALID_SERVICE_ID 8
#define REJECT_STALE_CONNECTION 10
#define REJECT_CONSUMER_DEFINED 28

/* The event that follows rdma_notify() is local, and takes microseconds on an idle host. */
#define NOTIFY_PATIENCE_MS 2000

static bool
device_lost(struct verbs_dev *dev, const char *why, struct fab_event *event)
{
	if (dev->lost)
		return false;
	dev->lost = true;
	O2_LOG(verbs, WARNING, "%s is lost: %s", dev->base.name, why);
	*event = (struct fab_event){.type = FAB_EV_DEVICE_LOST, .status = -ENODEV};
	return true;
}

static bool
link_event(bool up, struct fab_event *event)
{
	*event = (struct fab_event){.type = up ? FAB_EV_LINK_UP : FAB_EV_LINK_DOWN};
	return true;
}

static bool
report(struct fab_event *event, enum fab_event_type type, int status)
{
	event->type = type;
	event->status = status;
	return true;
}

static bool
on_request(struct verbs_dev *dev, struct rdma_cm_id *id, struct fab_event *event)
{
	const struct sockaddr_in *source = &id->route.addr.dst_sin;
	struct verbs_ep *ep = NULL;

	if (verbs_is_our_device(dev, id))
		ep = verbs_ep_create(dev, id);
	else
		VERBS_WARN(dev, "refused a request that came by another device than %s",
		           dev->base.name);
	if (ep == NULL) {
		rdma_destroy_id(id);
		return false;
	}
	event->ep = &ep->base;
	event->addr = ntohl(source->sin_addr.s_addr);
	event->port = ntohs(source->sin_port);
	return report(event, FAB_EV_REQUEST, 0);
}

/* iWARP gives a negative errno value in place of a reason. */
static enum fab_reject
reject_kind(int reason, bool has_data)
{
	if (reason == REJECT_CONSUMER_DEFINED || (reason < 0 && has_data))
		return FAB_REJECT_BY_PEER;
	if (reason == REJECT_STALE_CONNECTION)
		return FAB_REJECT_TIME_WAIT;
	if (reason == REJECT_INVALID_SERVICE_ID || reason == -ECONNREFUSED)
		return FAB_REJECT_NO_LISTENER;
	return FAB_REJECT_OTHER;
}

static bool
on_ep_event(struct verbs_ep *ep, const struct rdma_cm_event *cm, struct fab_event *event)
{
	int status;

	event->ep = &ep->base;
	switch (cm->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		status = verbs_resolve_route(ep);
		return status != 0 && report(event, FAB_EV_UNREACHABLE, status);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return report(event, FAB_EV_RESOLVED, 0);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		status = verbs_establish(ep);
		return report(event, status == 0 ? FAB_EV_ESTABLISHED : FAB_EV_UNREACHABLE, status);
	case RDMA_CM_EVENT_ESTABLISHED:
		return report(event, FAB_EV_ESTABLISHED, 0);
	case RDMA_CM_EVENT_REJECTED:
		event->reject = reject_kind(cm->status, event->data_length > 0);
		return report(event, FAB_EV_REJECTED, -ECONNREFUSED);
	case RDMA_CM_EVENT_DISCONNECTED:
		return report(event, FAB_EV_DISCONNECTED, -ECONNRESET);
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return report(event, FAB_EV_UNREACHABLE,
		              cm->status < 0 ? cm->status : -EHOSTUNREACH);
	default:
		return false;
	}
}

static bool
on_cm_event(struct verbs_dev *dev, struct rdma_cm_event *original, struct fab_event *event)
{
	struct rdma_cm_event cm = *original;

	*event = (struct fab_event){0};
	if (cm.param.conn.private_data != NULL) {
		event->data_length = RTE_MIN(cm.param.conn.private_data_len, FAB_PRIVATE_MAX);
		memcpy(event->data, cm.param.conn.private_data, event->data_length);
	}
	rdma_ack_cm_event(original);

	switch (cm.event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return on_request(dev, cm.id, event);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return verbs_is_our_device(dev, cm.id) && device_lost(dev, "it was removed", event);
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return device_lost(dev, "our address moved to another link", event);
	default:
		/* Any other event on an accepted id is either ESTABLISHED or a failure. */
		return cm.id->context != NULL && verbs_handshake_ended(cm.id->context) &&
		       on_ep_event(cm.id->context, &cm, event);
	}
}

static bool
on_qp_event(struct verbs_qp *qp, enum ibv_event_type type, struct fab_event *event)
{
	if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		verbs_qp_last_wqe_reached(qp);
		return false;
	}
	if (qp->ep == NULL)
		return false;
	/* Data has overtaken the handshake's last packet, which may be lost. */
	if (type == IBV_EVENT_COMM_EST) {
		verbs_waive_rtu(qp->ep);
		return false;
	}
	*event = (struct fab_event){.ep = &qp->ep->base};
	return report(event, FAB_EV_QP_ERROR, type == IBV_EVENT_QP_ACCESS_ERR ? -EACCES : -EIO);
}

/* Only this thread destroys QPs, so the event's QP outlives its acknowledgement. */
static bool
on_async_event(struct verbs_dev *dev, struct ibv_async_event *async, struct fab_event *event)
{
	ibv_ack_async_event(async);
	switch (async->event_type) {
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return on_qp_event(async->element.qp->qp_context, async->event_type, event);
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		return async->element.port_num == dev->port &&
		       link_event(async->event_type == IBV_EVENT_PORT_ACTIVE, event);
	/* Suspend and resume build a failed CQ or SRQ again, with all else. */
	case IBV_EVENT_DEVICE_FATAL:
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
		return device_lost(dev, ibv_event_type_str(async->event_type), event);
	default:
		return false;
	}
}

/* rdma_cm does not say when an address is deleted. After any change, see if ours still binds. */
static bool
address_has_left(struct verbs_dev *dev)
{
	bool changed = false, ours;
	struct rdma_cm_id *id;
	char message;
	int status;

	while (dev->address_watch >= 0 &&
	       (recv(dev->address_watch, &message, 1, 0) >= 0 || errno == ENOBUFS))
		changed = true;
	if (!changed || dev->lost)
		return false;
	status = verbs_bind(dev->channel, dev->conf.addr, 0, &id);
	if (status != 0)
		return status == -EADDRNOTAVAIL || status == -ENODEV;
	ours = verbs_is_our_device(dev, id);
	rdma_destroy_id(id);
	return !ours;
}

void
verbs_finish_abandoned(struct verbs_dev *dev)
{
	struct rdma_cm_event *cm;
	struct fab_event unwanted;

	while (!LIST_EMPTY(&dev->abandoned)) {
		struct pollfd channel = {.fd = dev->channel->fd, .events = POLLIN};
		int ready = poll(&channel, 1, NOTIFY_PATIENCE_MS);

		if (ready > 0 && rdma_get_cm_event(dev->channel, &cm) == 0)
			on_cm_event(dev, cm, &unwanted);
		else if (ready >= 0 || errno != EINTR) /* The device has gone, and sends no more. */
			verbs_handshake_ended(LIST_FIRST(&dev->abandoned));
	}
}

bool
verbs_next_event(struct fab_dev *base, struct fab_event *event)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct ibv_async_event async;
	struct rdma_cm_event *cm;
	eventfd_t wakes;

	if (dev->link_news) {
		dev->link_news = false;
		eventfd_read(dev->wake, &wakes);
		return link_event(verbs_link_is_up(dev), event);
	}
	/* A poll of all the sources costs one system call, and is nearly always the end. */
	if (epoll_wait(base->fd, &(struct epoll_event){0}, 1, 0) == 0)
		return false;
	while (dev->context != NULL && ibv_get_async_event(dev->context, &async) == 0)
		if (on_async_event(dev, &async, event))
			return true;
	while (rdma_get_cm_event(dev->channel, &cm) == 0)
		if (on_cm_event(dev, cm, event))
			return true;
	return address_has_left(dev) && device_lost(dev, "our address has left it", event);
}
