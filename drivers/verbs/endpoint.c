/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints: dialling, accepting and closing with rdma_cm. */
#include <stdlib.h>

#include "control.h"

#define RESOLVE_TIMEOUT_MS 5000
#define RNR_RETRY_FOREVER 7
#define SOURCE_PORT_HIGH 1023
#define SOURCE_PORT_LOW 512

struct verbs_ep *
verbs_ep_create(struct verbs_dev *dev, struct rdma_cm_id *id)
{
	struct verbs_ep *ep = calloc(1, sizeof(*ep));

	if (ep != NULL) {
		ep->dev = dev;
		ep->id = id;
		id->context = ep;
	}
	return ep;
}

/*
 * Destroying an id that awaits the RTU makes the kernel send a reject. The dialler is established
 * by then, and ko2iblnd before Lustre 2.17 panics on a reject in that state. After rdma_notify()
 * our side is established too, so closing it sends an ordinary disconnect request.
 *
 * The kernel stops retransmitting our accept only in a work item that rdma_notify() queues, and
 * which ends with an ESTABLISHED event. If the id were disconnected ahead of that, destroying it
 * would block until the retransmissions ran out, about a minute. So both wait for the event.
 */
void
verbs_waive_rtu(struct verbs_ep *ep)
{
	if (ep->rtu != VERBS_RTU_AWAITED)
		return;
	/* It fails if the RTU has just come, if the dialler has gone, and on iWARP, which has no
	 * RTU. */
	ep->rtu = rdma_notify(ep->id, IBV_EVENT_COMM_EST) == 0 ? VERBS_RTU_WAIVED
	                                                       : VERBS_RTU_NOT_NEEDED;
}

static void
ep_free(struct verbs_ep *ep)
{
	rdma_destroy_id(ep->id);
	free(ep);
}

bool
verbs_handshake_ended(struct verbs_ep *ep)
{
	bool close_was_put_off = ep->rtu == VERBS_RTU_WAIVED && ep->disconnected;

	ep->rtu = VERBS_RTU_NOT_NEEDED;
	if (!close_was_put_off)
		return true;
	rdma_disconnect(ep->id);
	if (ep->abandoned) {
		LIST_REMOVE(ep, link);
		ep_free(ep);
	}
	return false;
}

void
verbs_ep_destroy(struct fab_ep *base)
{
	struct verbs_ep *ep = verbs_ep_of(base);

	if (ep->qp != NULL)
		ep->qp->ep = NULL;
	ep->qp = NULL;
	verbs_waive_rtu(ep);
	if (ep->rtu != VERBS_RTU_WAIVED) {
		ep_free(ep);
		return;
	}
	ep->disconnected = ep->abandoned = true;
	LIST_INSERT_HEAD(&ep->dev->abandoned, ep, link);
}

/*
 * Dial from a port below 1024, as a kernel does. With address reuse, all our dials can share one.
 * If this process may not bind such a port, the id stays unbound and gets any port.
 */
static void
try_privileged_port(const struct verbs_dev *dev, struct rdma_cm_id *id)
{
	int on = 1;

	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &on, sizeof(on));
	for (uint16_t port = SOURCE_PORT_HIGH; port >= SOURCE_PORT_LOW; port--) {
		struct sockaddr_in source = verbs_sockaddr(dev->conf.addr, port);

		if (port == dev->conf.service)
			continue;
		if (rdma_bind_addr(id, (struct sockaddr *)&source) == 0 ||
		    !verbs_port_is_taken(verbs_errno()))
			return;
	}
}

static void
set_tos(const struct verbs_ep *ep)
{
	uint8_t tos = ep->dev->conf.tos;

	if (ep->dev->conf.tos >= 0 &&
	    rdma_set_option(ep->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)) != 0)
		VERBS_WARN(ep->dev, "cannot set the type of service to %u: %m", tos);
}

int
verbs_resolve(struct fab_dev *base, uint32_t addr, struct fab_ep **out)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct sockaddr_in source = verbs_sockaddr(dev->conf.addr, 0);
	struct sockaddr_in destination = verbs_sockaddr(addr, dev->conf.service);
	struct rdma_cm_id *id;
	struct verbs_ep *ep;

	if (dev->lost)
		return -ENODEV;
	if (rdma_create_id(dev->channel, &id, NULL, RDMA_PS_TCP) != 0)
		return verbs_errno();
	ep = verbs_ep_create(dev, id);
	if (ep == NULL) {
		rdma_destroy_id(id);
		return -ENOMEM;
	}
	set_tos(ep);
	if (dev->conf.privileged_source)
		try_privileged_port(dev, id);
	/* The source counts only if the id is not yet bound. */
	if (rdma_resolve_addr(id, (struct sockaddr *)&source, (struct sockaddr *)&destination,
	                      RESOLVE_TIMEOUT_MS) != 0) {
		int status = verbs_errno();

		verbs_ep_destroy(&ep->base);
		return status;
	}
	*out = &ep->base;
	return 0;
}

int
verbs_resolve_route(struct verbs_ep *ep)
{
	if (!verbs_is_our_device(ep->dev, ep->id)) {
		VERBS_WARN(ep->dev, "the route to a peer leaves by another device than %s",
		           ep->dev->base.name);
		return -ENODEV;
	}
	return rdma_resolve_route(ep->id, RESOLVE_TIMEOUT_MS) == 0 ? 0 : verbs_errno();
}

/* The RNR retry count that we send governs the peer's sends, and not our own. */
static struct rdma_conn_param
conn_param(const struct verbs_ep *ep, const void *data, uint8_t length)
{
	const struct fab_dev_conf *conf = &ep->dev->conf;

	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = length,
		.flow_control = 1,
		.retry_count = conf->retry_count,
		.rnr_retry_count =
			conf->shared_receives ? RNR_RETRY_FOREVER : conf->rnr_retry_count,
		.srq = ep->qp->cq->srq != NULL,
		.qp_num = ep->qp->number,
	};
}

int
verbs_connect(struct fab_ep *base, const void *data, uint8_t length)
{
	struct verbs_ep *ep = verbs_ep_of(base);
	struct rdma_conn_param param = conn_param(ep, data, length);

	return rdma_connect(ep->id, &param) == 0 ? 0 : verbs_errno();
}

/* The peer has accepted our dial. */
int
verbs_establish(struct verbs_ep *ep)
{
	int status;

	if (ep->qp == NULL || ep->qp->in_error)
		return -ECONNABORTED;
	status = verbs_qp_make_ready(ep->qp);
	if (status != 0)
		return status;
	return rdma_establish(ep->id) == 0 ? 0 : verbs_errno();
}

int
verbs_accept(struct fab_ep *base, const void *data, uint8_t length)
{
	struct verbs_ep *ep = verbs_ep_of(base);
	struct rdma_conn_param param = conn_param(ep, data, length);
	int status = verbs_qp_make_ready(ep->qp);

	if (status != 0)
		return status;
	if (rdma_accept(ep->id, &param) != 0)
		return verbs_errno();
	ep->rtu = VERBS_RTU_AWAITED;
	return 0;
}

/* This fails if the requester has given up, which leaves nobody to tell. */
void
verbs_reject(struct fab_ep *base, const void *data, uint8_t length)
{
	rdma_reject(verbs_ep_of(base)->id, data, length);
}

/* rdma_disconnect() does nothing before an accept. Destroying the id then rejects the peer. */
void
verbs_disconnect(struct fab_ep *base)
{
	struct verbs_ep *ep = verbs_ep_of(base);

	if (ep->qp != NULL)
		verbs_qp_stop(ep->qp);
	ep->disconnected = true;
	verbs_waive_rtu(ep);
	if (ep->rtu != VERBS_RTU_WAIVED)
		rdma_disconnect(ep->id);
}
