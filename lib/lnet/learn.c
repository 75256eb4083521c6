/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joining and splitting peers. The latest list to arrive is taken as true, whatever its sequence
 * number, because that number starts again when the peer restarts.
 */
#include "learn.h"

#include <errno.h>

#include "common/errors.h"
#include "health.h"
#include "ping_data.h"
#include "route.h"
#include "service.h"

#define BOTH_FEATURES (O2_PING_MULTI_RAIL | O2_PING_DISCOVERY)

static bool
discovers(const struct o2_lnet *lnet)
{
	return lnet->multi_rail && lnet->options->discovery;
}

static void
ask_again(struct lnet_peer *peer)
{
	if (!discovers(peer->lnet))
		return;
	peer->wants_ping = true;
	lnet_peer_schedule(peer, 0);
}

static void
set_flags(struct lnet_peer *peer, uint32_t flags)
{
	if (peer->flags == flags)
		return;
	lnet_peer_changing(peer);
	peer->flags = flags;
	/* A peer that has dropped Multi-Rail has forgotten our list too. */
	if (!(flags & O2_LNET_PEER_MULTI_RAIL))
		peer->acked_sequence = 0;
}

static uint32_t
first_entry(const struct o2_ping_info *info, o2_nid_t nid)
{
	uint32_t i = 0;

	while (i < info->count && info->nis[i].nid != nid)
		i++;
	return i;
}

static bool
lists(const struct o2_ping_info *info, o2_nid_t nid)
{
	return first_entry(info, nid) < info->count;
}

/* A list is believed if it has a NID of the peer that sent it. The sender's own may be leaving. */
static bool
describes(const struct o2_ping_info *info, const struct lnet_peer *peer)
{
	const struct lnet_peer_ni *ni;

	if (info == NULL || !(info->features & O2_PING_MULTI_RAIL))
		return false;
	LNET_PEER_NI_FOREACH(ni, peer)
		if (lists(info, ni->nid))
			return true;
	return false;
}

static void
set_status(struct lnet_peer_ni *ni, bool up)
{
	if (ni->up == up && ni->listed)
		return;
	lnet_peer_changing(ni->peer);
	ni->listed = true;
	ni->up = up;
	ni->reported_down = !up;
	ni->abandon_at = 0;
	ni->health.misses = ni->health.next_ping = 0;
	if (up) {
		/* Its failures are explained, and our NIs may have been blamed for them. */
		ni->health.value = O2_HEALTH_MAX;
		lnet_health_retry_local(ni->peer->lnet, lnet_active_nis(ni->peer->lnet, 0));
	}
}

static bool
has_listed_nid(const struct lnet_peer *peer)
{
	const struct lnet_peer_ni *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->listed)
			return true;
	return false;
}

/* Take a NID from another peer. If only names are left there, they name this peer too. */
static bool
absorb(struct lnet_peer *peer, struct lnet_peer_ni *ni)
{
	struct lnet_peer *other = ni->peer;

	if (!lnet_peer_move_nid(ni, peer))
		return false;
	while (other->primary != 0 && !has_listed_nid(other))
		if (!lnet_peer_move_nid(other->nis, peer))
			break;
	return true;
}

/* Make the peer hold nid, unless a configured peer has it. Returns whether the peer gained it. */
static bool
join(struct lnet_peer *peer, o2_nid_t nid)
{
	struct lnet_peer_ni *ni = lnet_peer_find(peer->lnet, nid);

	if (ni == NULL)
		return nid != 0 && nid != O2_NID_ANY && nid != O2_NID_LO &&
		       lnet_ni_index(peer->lnet, nid) < 0 && lnet_peer_add_nid(peer, nid) != NULL;
	return ni->peer != peer && !(ni->peer->flags & O2_LNET_PEER_CONFIGURED) && absorb(peer, ni);
}

/* A NID that the peer no longer lists is freed, unless a sender or a route names the peer by it. */
static void
drop(struct lnet_peer_ni *ni)
{
	if (!ni->named && ni->gateway == NULL) {
		lnet_peer_free_nid(ni);
	} else if (ni->listed) {
		lnet_peer_changing(ni->peer);
		ni->listed = false;
		ni->unverified = true;
	}
}

static void
replace_list(struct lnet_peer *peer, const struct o2_ping_info *info)
{
	bool joined = false;

	for (uint32_t i = 0; i < info->count; i++)
		joined |= join(peer, info->nis[i].nid);
	for (struct lnet_peer_ni *ni = peer->nis, *next; ni != NULL; ni = next) {
		next = ni->next;
		if (!lists(info, ni->nid))
			drop(ni);
	}
	lnet_peer_rename(peer, info->nis[0].nid);
	peer->large_primary = info->large_primary;
	if (joined)
		lnet_event_post(peer->lnet, (struct lnet_event){.type = LNET_EVENT_PEER_JOINED,
		                                                .nid = peer->primary});
}

/* kept has turned out to be a node with one NID, so its former siblings are strangers again. */
static void
isolate(struct lnet_peer_ni *kept)
{
	struct lnet_peer *peer = kept->peer;

	for (struct lnet_peer_ni *ni = peer->nis, *next; ni != NULL; ni = next) {
		next = ni->next;
		if (ni == kept)
			continue;
		if (!ni->named && ni->gateway == NULL)
			lnet_peer_free_nid(ni);
		else if (lnet_peer_split_nid(ni))
			ask_again(ni->peer);
	}
	set_status(kept, true);
	peer->large_primary = (struct o2_large_nid){0};
}

/*
 * Whether an entry's NID works because this ping data has just come over it. Lustre 2.17 goes on
 * listing an NI as down after its link returns. A router's status is advice about a network, and a
 * removed NI asks not to be used, so those are believed.
 */
static bool
has_proved_up(const struct lnet_pair *pair, const struct o2_ping_info *info, uint32_t i)
{
	return info->nis[i].nid == pair->nid && (pair->via == 0 || pair->via == pair->nid) &&
	       (info->features & O2_PING_NOT_ROUTER) && !lnet_ping_is_serving(info, i);
}

static void
take_statuses(struct lnet_peer *peer, const struct lnet_pair *pair, const struct o2_ping_info *info)
{
	struct lnet_peer_ni *ni;

	for (uint32_t i = 0; i < info->count; i++) {
		ni = lnet_peer_find(peer->lnet, info->nis[i].nid);
		if (ni != NULL && ni->peer == peer && first_entry(info, ni->nid) == i) {
			set_status(ni, info->nis[i].up || has_proved_up(pair, info, i));
			ni->reported_down &= !lnet_ping_is_serving(info, i);
		}
	}
	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->gateway != NULL && !lnet_gateway_judge(ni->gateway, info) &&
		    !ni->gateway->checking)
			lnet_upkeep_by(peer->lnet, &ni->gateway->timer,
			               lnet_now(peer->lnet) +
			                       lnet_gateway_interval(peer->lnet, false));
}

/* Whether a NID that is only a name has turned up in a node with none of its peer's listed NIDs. */
static bool
has_new_owner(const struct lnet_peer_ni *sender, const struct o2_ping_info *info)
{
	const struct lnet_peer_ni *ni;

	if (sender->listed || info == NULL || !lists(info, sender->nid))
		return false;
	LNET_PEER_NI_FOREACH(ni, sender->peer)
		if (ni->listed && lists(info, ni->nid))
			return false;
	return true;
}

void
lnet_learn_nids(struct o2_lnet *lnet, const struct lnet_pair *pair, const struct o2_ping_info *info)
{
	struct lnet_peer_ni *sender = lnet_peer_get(lnet, pair->nid);

	if (sender == NULL || (has_new_owner(sender, info) && !lnet_peer_split_nid(sender)))
		return;

	struct lnet_peer *peer = sender->peer;
	bool is_new = !(peer->flags & O2_LNET_PEER_DISCOVERED);
	uint32_t flags = O2_LNET_PEER_DISCOVERED;

	if (peer->flags & O2_LNET_PEER_CONFIGURED) {
		flags |= peer->flags;
	} else if (describes(info, peer)) {
		replace_list(peer, info);
		if (discovers(lnet) && (info->features & BOTH_FEATURES) == BOTH_FEATURES)
			flags |= O2_LNET_PEER_MULTI_RAIL;
	} else {
		isolate(sender);
	}
	set_flags(peer, flags);
	if (info != NULL)
		take_statuses(peer, pair, info);
	peer->recent = true;
	peer->heard = *pair;
	peer->heard_at = lnet_now(lnet);
	if (is_new)
		peer->wants_ping = false;
	if (!lnet->multi_rail)
		return;
	lnet_peer_schedule(peer, 0);
	if (is_new)
		lnet_health_retry_local(lnet, lnet_active_nis(lnet, 0));
}

static bool
is_connected(const struct lnet_peer *peer)
{
	const struct lnet_peer_ni *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->connections != 0)
			return true;
	return false;
}

/* A peer that has restarted has forgotten our NIDs, and may have changed its own. */
static void
note_restart(struct lnet_peer *peer)
{
	lnet_peer_changing(peer);
	peer->acked_sequence = 0;
	peer->misses = peer->next_exchange = 0;
	if (peer->flags & O2_LNET_PEER_DISCOVERED)
		ask_again(peer);
}

static void
note_connected(struct lnet_peer_ni *ni, uint32_t index, uint64_t incarnation)
{
	struct lnet_peer *peer = ni->peer;
	struct o2_lnet *lnet = peer->lnet;
	o2_nid_t none = 0;

	if (ni->incarnation != 0 && ni->incarnation != incarnation)
		note_restart(peer);
	ni->incarnation = incarnation;
	ni->was_connected = true;
	ni->abandoned = false;
	/* A peer that is not Multi-Rail knows us by the NID that it first met. */
	atomic_compare_exchange_strong(&peer->source, &none, lnet->nis[index].nid);
	if (ni->health.misses != 0 || peer->misses != 0) {
		uint64_t soon = lnet_now(lnet) + LNET_RETRY_SOON;

		ni->health.next_ping = RTE_MIN(ni->health.next_ping, soon);
		peer->next_exchange = RTE_MIN(peer->next_exchange, soon);
		lnet_peer_schedule(peer, soon);
	}
	lnet_health_retry_local(lnet, UINT64_C(1) << index);
	if (ni->gateway != NULL)
		lnet_gateway_retry(ni->gateway);
}

void
lnet_learn_connection(struct o2_lnet *lnet, uint32_t index, const struct queue_peer_event *event)
{
	bool opened = event->change == QUEUE_PEER_CONNECTED;
	struct lnet_peer_ni *ni =
		opened ? lnet_peer_get(lnet, event->nid) : lnet_peer_find(lnet, event->nid);
	struct lnet_event told = {
		.type = opened ? LNET_EVENT_PEER_UP : LNET_EVENT_PEER_DOWN,
		.ni = index,
		.nid = event->nid,
		.incarnation = event->incarnation,
	};

	if (ni != NULL) {
		ni->connections &= ~(UINT64_C(1) << index);
		ni->connections |= (uint64_t)event->connected << index;
		if (opened)
			note_connected(ni, index, event->incarnation);
	}
	told.last = !event->connected && (ni == NULL || !is_connected(ni->peer));
	if (event->change != QUEUE_PEER_DIAL_FAILED)
		lnet_event_post(lnet, told);
}

void
lnet_learn_name(struct o2_lnet *lnet, o2_nid_t nid)
{
	struct lnet_peer_ni *ni = lnet_peer_get(lnet, nid);

	if (ni == NULL)
		return;

	struct lnet_peer *peer = ni->peer;
	bool discovered = peer->flags & O2_LNET_PEER_DISCOVERED;

	ni->named = true;
	/* A peer that is known already keeps the name under which its messages have arrived. */
	if (ni->claim == 0 && nid == peer->primary)
		ni->claim = ++lnet->peers.claims;
	if (!discovered)
		ask_again(peer);
}

static int
check_unclaimed(const struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count,
                struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE], primary[O2_NID_TEXT_SIZE];

	for (unsigned int i = 0; i < count; i++) {
		const struct lnet_peer_ni *ni = lnet_peer_find(lnet, nids[i]);

		if (ni != NULL && (ni->peer->flags & O2_LNET_PEER_CONFIGURED) &&
		    ni->peer->primary != nids[0])
			return error_set(error, -EEXIST, "%s belongs to the configured peer %s",
			                 o2_nid_format(nids[i], text),
			                 o2_nid_format(ni->peer->primary, primary));
	}
	return 0;
}

int
lnet_learn_configured(struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count,
                      bool multi_rail, struct o2_error *error)
{
	int rc = check_unclaimed(lnet, nids, count, error);
	struct lnet_peer_ni *first = rc == 0 ? lnet_peer_get(lnet, nids[0]) : NULL, *ni;

	if (first == NULL)
		return rc
		               ?: error_set(error, -ENOSPC,
		                            "the table of peers is full: raise max_peers");

	struct lnet_peer *peer = first->peer;

	isolate(first);
	set_flags(peer, O2_LNET_PEER_CONFIGURED | (multi_rail ? O2_LNET_PEER_MULTI_RAIL : 0));
	for (unsigned int i = 1; i < count; i++) {
		join(peer, nids[i]);
		ni = lnet_peer_find(lnet, nids[i]);
		if (ni == NULL || ni->peer != peer) {
			lnet_peer_forget(peer);
			return error_set(error, -ENOSPC,
			                 "the table of peers is full: raise max_peers");
		}
	}
	for (unsigned int i = 1; i < count; i++)
		set_status(lnet_peer_find(lnet, nids[i]), true);
	LNET_PEER_NI_FOREACH(ni, peer) {
		ni->claim = 0;
		if (ni->named)
			ask_again(peer);
	}
	first->claim = ++lnet->peers.claims;
	lnet_peer_rename(peer, nids[0]);
	lnet_event_post(lnet, (struct lnet_event){.type = LNET_EVENT_PEER_JOINED, .nid = nids[0]});
	return 0;
}
