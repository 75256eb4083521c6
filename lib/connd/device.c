/* SPDX-License-Identifier: BSD-3-Clause */
/* The link going down and up, and the device going away and coming back. */
#include <errno.h>

#include "internal.h"

#define RESUME_INTERVAL (250 * MILLISECOND)

bool
connd_link_up(const struct connd *connd)
{
	return connd->link_up;
}

void
queues_tell(struct connd *connd, enum notice_kind kind)
{
	for (uint32_t i = 0; i < connd->queue_count; i++)
		mailbox_post(&connd->queues[i].queue.channel->to_queue,
		             &connd->queues[i].notice_slot, kind);
}

/* Record the link's state, and tell the application if it has changed. */
static void
set_link(struct connd *connd, bool up, const char *why)
{
	if (up == connd_link_up(connd))
		return;
	connd->link_up = up;
	COUNT_N(connd, link_downs, !up);
	PEER_LOG(connd, NOTICE, connd->ni->nid, "%s", why);
	event_emit(connd, (struct o2_event){.type = up ? O2_EVENT_LINK_UP : O2_EVENT_LINK_DOWN,
	                                    .status = up ? 0 : -ENETDOWN,
	                                    .nid = connd->ni->nid});
}

/* Losing the link or the device closes every connection. */
void
device_on_event(struct connd *connd, enum fab_event_type type)
{
	const char *why = type == FAB_EV_DEVICE_LOST ? "our device, or its address, went away"
	                                             : "our link went down";

	if (connd->device_state != DEVICE_PRESENT)
		return;
	if (type == FAB_EV_LINK_UP) {
		set_link(connd, true, "our link is up");
		return;
	}
	if (type == FAB_EV_DEVICE_LOST && connd->dev->ops->suspend != NULL) {
		connd->device_state = DEVICE_LOST;
		COUNT(connd, device_losses);
	}
	set_link(connd, false, why);
	peers_close_all(connd, NOTICE_CLOSE, -ENETDOWN, why);
}

/*
 * Advance a lost device through the states of enum device_state. The driver may let go of it only
 * when no connection uses it and no queue polls it.
 */
void
device_step(struct connd *connd)
{
	if (connd->device_state == DEVICE_LOST && connd->device_users == 0) {
		connd->device_state = DEVICE_SUSPENDING;
		connd->queues_suspended = 0;
		queues_tell(connd, NOTICE_SUSPEND);
	}
	if (connd->device_state == DEVICE_SUSPENDING &&
	    connd->queues_suspended == connd->queue_count) {
		connd->dev->ops->suspend(connd->dev);
		connd->device_state = DEVICE_ABSENT;
	}
	if (connd->device_state != DEVICE_ABSENT || connd->now < connd->next_resume)
		return;
	connd->next_resume = connd->now + RESUME_INTERVAL;
	if (!connd->stopping && connd->dev->ops->resume(connd->dev) == 0) {
		connd->device_state = DEVICE_PRESENT;
		queues_tell(connd, NOTICE_RESUME);
	}
}
