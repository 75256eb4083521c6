/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's services, and the events that every queue passes on to them. See service.h. */
#include "service.h"

#include <errno.h>

/* A queue that falls further behind than this gets LNET_EVENT_LOST. */
#define EVENTS_KEPT 4096

static int
add(struct o2_lnet *lnet, const struct lnet_service_ops *ops, void *arg, uint64_t portals)
{
	struct lnet_service *service = &lnet->services[lnet->service_count];

	if ((lnet->open_portals & portals) != 0 || (ops->transit != NULL && lnet->forwards))
		return -EEXIST;
	if (lnet->service_count == LNET_MAX_SERVICES)
		return -ENOSPC;
	if (ops->event != NULL && lnet->events == NULL) {
		lnet->events = malloc(EVENTS_KEPT * sizeof(*lnet->events));
		if (lnet->events == NULL)
			return -ENOMEM;
	}
	*service = (struct lnet_service){ops, arg};
	LNET_FOREACH_BIT(portal, portals)
		lnet->portals[portal] = (struct lnet_portal){.service = service};
	lnet->service_count++;
	lnet->open_portals |= portals;
	if (ops->transit != NULL) {
		lnet_changing(lnet);
		lnet->transit = service;
		lnet->forwards = true;
		lnet->ports_version++;
		lnet_wake_all(lnet);
	}
	return 0;
}

int
lnet_service_add(struct o2_lnet *lnet, const struct lnet_service_ops *ops, void *arg,
                 uint64_t portals, uint16_t *tag)
{
	lnet_lock(lnet);

	int rc = add(lnet, ops, arg, portals);

	/* O2_LNET_TAG itself marks the node's own descriptors. */
	*tag = O2_LNET_TAG + lnet->service_count;
	lnet_unlock(lnet);
	return rc;
}

void
lnet_event_post(struct o2_lnet *lnet, struct lnet_event event)
{
	if (lnet->events == NULL)
		return;
	event.number = lnet->events_made;
	lnet->events[event.number % EVENTS_KEPT] = event;
	lnet->events_made++;
	lnet_wake_all(lnet);
}

static unsigned int
take_events(struct o2_lnet_queue *lq, struct lnet_event events[LNET_BURST])
{
	struct o2_lnet *lnet = lq->lnet;
	unsigned int count = 0;

	lnet_lock(lnet);
	if (lnet->events_made - lq->events_seen > EVENTS_KEPT) {
		events[count++] = (struct lnet_event){.type = LNET_EVENT_LOST};
		lq->events_seen = lnet->events_made - EVENTS_KEPT / 2;
	}
	while (count < LNET_BURST && lq->events_seen != lnet->events_made)
		events[count++] = lnet->events[lq->events_seen++ % EVENTS_KEPT];
	lnet_unlock(lnet);
	return count;
}

/* The hooks run without the lock, since they may send. */
static __rte_noinline unsigned int
pass_on_events(struct o2_lnet_queue *lq)
{
	const struct lnet_service *services = lq->lnet->services;
	struct lnet_event events[LNET_BURST];
	unsigned int count = take_events(lq, events);

	for (unsigned int i = 0; i < count; i++)
		for (uint32_t s = 0; s < lq->lnet->service_count; s++)
			if (services[s].ops->event != NULL)
				services[s].ops->event(services[s].arg, lq, &events[i]);
	return count;
}

unsigned int
lnet_services_poll(struct o2_lnet_queue *lq)
{
	const struct lnet_service *service = lq->lnet->services;
	unsigned int work = 0;

	if (unlikely(lq->events_seen != lq->lnet->events_made))
		work += pass_on_events(lq);
	for (uint32_t left = lq->lnet->service_count; left != 0; left--, service++)
		if (service->ops->poll != NULL)
			work += service->ops->poll(service->arg, lq);
	return work;
}

uint64_t
lnet_services_deadline(const struct o2_lnet_queue *lq)
{
	const struct lnet_service *service = lq->lnet->services;
	uint64_t first = lq->events_seen != lq->lnet->events_made ? 0 : NEVER;

	for (uint32_t left = lq->lnet->service_count; left != 0; left--, service++)
		if (service->ops->deadline != NULL)
			first = RTE_MIN(first, service->ops->deadline(service->arg, lq));
	return first;
}

void
lnet_services_close(struct o2_lnet *lnet)
{
	for (uint32_t i = lnet->service_count; i-- != 0;)
		if (lnet->services[i].ops->close != NULL)
			lnet->services[i].ops->close(lnet->services[i].arg);
	free(lnet->events);
}
