/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a local NI. See ni.h, and enum lnet_port_phase for the steps of a removal. */
#include "ni.h"

#include <errno.h>

#include "common/errors.h"
#include "ping_data.h"
#include "preference.h"
#include "route.h"
#include "service.h"
#include "upkeep.h"

/* An NI serves this long after it was withdrawn, so that peers hear of it and finish sending. */
#define WITHDRAW_TIME (2 * SECOND)
/* How often the main queue looks at a port that is stopping. */
#define REMOVAL_INTERVAL (10 * MILLISECOND)

/* A peer renames a node whose first entry changes, so the first NI stays listed when removed. */
static void
encode_ping_data(struct o2_lnet *lnet)
{
	struct o2_ping_info info;

	info.features = LNET_PING_NI_STATUS | O2_PING_MULTI_RAIL |
	                (lnet->options->discovery ? O2_PING_DISCOVERY : 0) |
	                (lnet->advertises_routing ? 0 : O2_PING_NOT_ROUTER);
	info.pid = O2_PID;
	info.sequence = ++lnet->sequence;
	info.count = info.serving = 0;
	LNET_FOREACH_BIT(i, lnet_active_nis(lnet, 0) | 1) {
		info.nis[info.count].nid = lnet->nis[i].nid;
		info.serving |= (uint32_t)o2_port_link_up(lnet->nis[i].port) << info.count;
		info.nis[info.count++].up =
			lnet->nis[i].state == O2_NI_UP && !lnet->nis[i].reported_down;
	}
	lnet->ping_length = lnet_ping_encode(lnet->ping_data, &info);
}

/* Make every queue look at the ports and the ping data again. */
static void
tell_queues(struct o2_lnet *lnet)
{
	lnet_changing(lnet);
	lnet->ports_version++;
	lnet_wake_all(lnet);
	if (lnet->conf.flags & O2_LNET_CONTROL_THREAD)
		port_wake_control(lnet->port);
}

/* What had failed may work now, so this retries that too. */
void
lnet_publish(struct o2_lnet *lnet)
{
	struct lnet_peer_ni *ni;
	struct lnet_peer *peer;

	encode_ping_data(lnet);
	tell_queues(lnet);
	for (uint32_t cursor = 0; (peer = lnet_peer_next(lnet, &cursor)) != NULL;) {
		peer->next_exchange = 0;
		LNET_PEER_NI_FOREACH(ni, peer) {
			ni->health.next_ping = 0;
			if (ni->gateway != NULL)
				lnet_gateway_retry(ni->gateway);
		}
		lnet_peer_schedule(peer, 0);
	}
}

static void
post_event(struct lnet_ni *ni, enum lnet_event_type type)
{
	lnet_event_post(ni->lnet, (struct lnet_event){
					  .type = type, .ni = ni - ni->lnet->nis, .nid = ni->nid});
}

static enum o2_ni_state
state_of_link(const struct o2_port *port)
{
	return o2_port_link_up(port) ? O2_NI_UP : O2_NI_DOWN;
}

/* Put the NI into service, or note that its link has changed. */
static void
follow_link(struct lnet_ni *ni)
{
	lnet_changing(ni->lnet);
	ni->state = state_of_link(ni->port);
	if (ni->state == O2_NI_UP) {
		ni->health.value = O2_HEALTH_MAX;
		ni->health.misses = 0;
	}
	post_event(ni, ni->state == O2_NI_UP ? LNET_EVENT_NI_UP : LNET_EVENT_NI_DOWN);
	lnet_publish(ni->lnet);
}

void
lnet_links_check(struct o2_lnet *lnet, const struct lnet_port_set *set)
{
	LNET_FOREACH_BIT(i, set->held) {
		struct lnet_ni *ni = &lnet->nis[i];

		if (likely(ni->state == state_of_link(set->ports[i])) || !lnet_ni_is_active(ni))
			continue;
		lnet_lock(lnet);
		if (lnet_ni_is_active(ni) && ni->state != state_of_link(ni->port))
			follow_link(ni);
		lnet_unlock(lnet);
	}
}

/* No thread holds the port any more. Closing it may block, so that is done without the lock. */
static void
close_port(struct lnet_ni *ni)
{
	struct o2_port *port = ni->port;

	lnet_changing(ni->lnet);
	lnet_timers_cancel(&ni->lnet->upkeep, &ni->recovery);
	ni->state = 0;
	ni->port = NULL;
	lnet_unlock(ni->lnet);
	o2_port_close(port);
	lnet_lock(ni->lnet);
	ni->phase = LNET_PORT_NONE;
}

static void
advance_removal(struct lnet_timer *timer)
{
	struct lnet_ni *ni = container_of(timer, struct lnet_ni, removal);
	struct o2_lnet *lnet = ni->lnet;

	if (ni == &lnet->nis[0]) {
		ni->state = O2_NI_REMOVED;
		return;
	}
	if (ni->phase == LNET_PORT_OPEN) {
		ni->phase = LNET_PORT_STOPPING;
		o2_port_stop(ni->port);
	} else if (ni->phase == LNET_PORT_STOPPING && o2_port_stopped(ni->port)) {
		ni->phase = LNET_PORT_DRAINING;
		post_event(ni, LNET_EVENT_NI_REMOVED);
	} else if (ni->phase == LNET_PORT_DRAINING && ni->drained) {
		ni->phase = LNET_PORT_CLOSING;
		tell_queues(lnet);
	}
	lnet->main->control_due = true;
	/* The last thread to let go of a closing port sets this timer. */
	if (ni->phase != LNET_PORT_CLOSING)
		lnet_upkeep_by(lnet, timer, lnet_now(lnet) + REMOVAL_INTERVAL);
	else if (ni->holders == 0)
		close_port(ni);
}

static void
install(struct lnet_ni *ni, struct o2_port *port)
{
	struct o2_lnet *lnet = ni->lnet;

	lnet_changing(lnet);
	ni->port = port;
	ni->nid = o2_port_info(port)->nid; /* the port may have added a process number */
	ni->phase = LNET_PORT_OPEN;
	ni->socket = o2_port_info(port)->socket;
	ni->since = lnet->sequence + 1;
	ni->resends = 0;
	ni->drained = false;
	ni->reported_down = false;
	lnet_health_init(&ni->health);
	lnet_preference_apply(lnet, ni->nid, true, &ni->preference);
	follow_link(ni);
}

void
lnet_nis_init(struct o2_lnet *lnet)
{
	for (unsigned int i = 0; i < LNET_MAX_NIS; i++) {
		lnet->nis[i].lnet = lnet;
		lnet->nis[i].recovery.expired = lnet_ni_recover;
		lnet->nis[i].removal.expired = advance_removal;
	}
	lnet_lock(lnet);
	lnet->nis[0].nid = lnet->nid;
	install(&lnet->nis[0], lnet->port);
	lnet_unlock(lnet);
}

/* Reserve a place for the NI. Returns its index, or a negative errno value. */
static int
reserve(struct o2_lnet *lnet, o2_nid_t nid, struct o2_error *error)
{
	const struct lnet_route *route;
	char text[O2_NID_TEXT_SIZE];
	int place = -1;

	o2_nid_format(nid, text);
	for (int i = LNET_MAX_NIS - 1; i >= 0; i--) {
		const struct lnet_ni *ni = &lnet->nis[i];

		if (ni->phase == LNET_PORT_NONE)
			place = i;
		else if (ni->nid == nid && ni->state == O2_NI_REMOVED)
			return i;
		else if (ni->nid == nid &&
		         (lnet_ni_is_active(ni) || ni->phase == LNET_PORT_OPENING))
			return error_set(error, -EEXIST, "the node has %s already", text);
		else if (ni->nid == nid)
			return error_set(error, -EBUSY, "%s is still being removed", text);
	}
	if (lnet_routes_to(lnet, o2_nid_net(nid), &route, 1) != 0)
		return error_set(error, -EINVAL,
		                 "a route leads to the network of %s: delete it first", text);
	if (place < 0)
		return error_set(error, -ENOSPC, "a node has at most %d NIs", LNET_MAX_NIS);
	lnet->nis[place].phase = LNET_PORT_OPENING;
	lnet->nis[place].nid = nid;
	return place;
}

int
lnet_ni_open(struct o2_lnet *lnet, const struct o2_conf *conf, const struct port_origin *origin,
             struct o2_error *error)
{
	struct o2_port *port = NULL;
	int index, rc;

	if (!lnet->multi_rail || !lnet->owns_ports)
		return error_set(
			error, -EPERM,
			"only a node from o2_lnet_open() with multi_rail=on takes more NIs");
	if (conf->queues != lnet->options->queues || conf->clients != lnet->options->clients)
		return error_set(error, -EINVAL,
		                 "every NI of a node needs the same queues and clients");
	lnet_lock(lnet);
	index = reserve(lnet, conf->nid, error);
	if (index == 0)
		follow_link(&lnet->nis[0]);
	lnet_unlock(lnet);
	if (index <= 0)
		return index;
	rc = port_open_sibling(lnet->port, conf, origin, &port, error);
	lnet_lock(lnet);
	if (rc == 0) {
		lnet->siblings_running = true;
		install(&lnet->nis[index], port);
	} else {
		lnet->nis[index].phase = LNET_PORT_NONE;
	}
	lnet_unlock(lnet);
	return rc;
}

int
lnet_ni_conf(const struct o2_lnet *lnet, const struct o2_conf *conf, o2_nid_t nid,
             struct o2_conf **made, struct o2_error *error)
{
	/* These describe the other NIs or the whole node, and need not fit the new NID. */
	static const char *const cleared[] = {"interface", "routes", "peers", "udsp"};
	const struct o2_conf *model = conf ?: lnet->options;
	char text[O2_NID_TEXT_SIZE];
	unsigned int index = 0;
	int rc = 0;

	while (index < o2_conf_ni_count(model) && o2_conf_nid(model, index) != nid)
		index++;
	*made = index < o2_conf_ni_count(model) ? o2_conf_for_ni(model, index)
	                                        : o2_conf_copy(model);
	if (*made == NULL)
		return error_set(error, -ENOMEM, "no memory for the options of a new NI");
	if (index < o2_conf_ni_count(model))
		return 0;
	for (size_t i = 0; i < RTE_DIM(cleared); i++)
		rc = rc ?: o2_conf_set(*made, cleared[i], "", error);
	/* The node's capture file is its first port's. */
	if (conf == NULL)
		rc = rc ?: o2_conf_set(*made, "pcap", "", error);
	return rc ?: o2_conf_set(*made, "nid", o2_nid_format(nid, text), error);
}

int
o2_lnet_ni_add(struct o2_lnet *lnet, const struct o2_conf *conf, o2_nid_t nid,
               struct o2_error *error)
{
	struct o2_conf *made;
	int rc = lnet_ni_conf(lnet, conf, nid, &made, error);

	rc = rc ?: lnet_ni_open(lnet, made, NULL, error);
	o2_conf_free(made);
	return rc;
}

static int
withdraw(struct o2_lnet *lnet, o2_nid_t nid, struct o2_error *error)
{
	int index = lnet_ni_index(lnet, nid);
	char text[O2_NID_TEXT_SIZE];

	o2_nid_format(nid, text);
	if (!lnet->multi_rail)
		return error_set(error, -EPERM, "only a node with multi_rail=on can remove an NI");
	if (index < 0 || !lnet_ni_is_active(&lnet->nis[index]))
		return error_set(error, -ENOENT, "the node has no NI %s", text);
	if (lnet_active_nis(lnet, 0) == UINT64_C(1) << index)
		return error_set(error, -EBUSY, "%s is the node's last NI", text);
	lnet_changing(lnet);
	lnet->nis[index].state = O2_NI_REMOVING;
	lnet_upkeep_by(lnet, &lnet->nis[index].removal, lnet_now(lnet) + WITHDRAW_TIME);
	lnet_publish(lnet);
	return 0;
}

int
o2_lnet_ni_remove(struct o2_lnet *lnet, o2_nid_t nid, struct o2_error *error)
{
	lnet_lock(lnet);

	int rc = withdraw(lnet, nid, error);

	lnet_unlock(lnet);
	return rc;
}
