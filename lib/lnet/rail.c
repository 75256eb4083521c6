/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's view of NIs and peers, and its changes to peers and preferences. */
#include <errno.h>

#include "common/errors.h"
#include "config/udsp.h"
#include "learn.h"
#include "o2_stats.h"
#include "peer.h"
#include "preference.h"

const char *
o2_ni_state_name(enum o2_ni_state state)
{
	static const char *const names[] = {
		[O2_NI_UP] = "up",
		[O2_NI_DOWN] = "down",
		[O2_NI_REMOVING] = "removing",
		[O2_NI_REMOVED] = "removed",
	};

	return state >= O2_NI_UP && state <= O2_NI_REMOVED ? names[state] : "unknown";
}

static void
describe_ni(const struct lnet_ni *ni, struct o2_ni_info *info)
{
	*info = (struct o2_ni_info){
		.nid = ni->nid,
		.state = ni->state,
		.health = ni->health.value,
		.priority = RTE_MIN((uint32_t)ni->preference.priority,
	                            (uint32_t)ni->preference.net_priority),
		.socket = ni->socket,
		.failures = ni->health.failures,
		.resends = ni->resends,
		.recovery_pings = ni->health.pings,
	};
	o2_xstat_get(ni->port, "tx_messages", &info->tx_messages);
	o2_xstat_get(ni->port, "tx_payload_bytes", &info->tx_bytes);
	o2_xstat_get(ni->port, "rx_messages", &info->rx_messages);
	o2_xstat_get(ni->port, "rx_bytes", &info->rx_bytes);
}

unsigned int
o2_lnet_ni_list(const struct o2_lnet *lnet, struct o2_ni_info *infos, unsigned int count)
{
	unsigned int found = 0;

	lnet_lock(lnet);
	for (unsigned int i = 0; i < LNET_MAX_NIS; i++)
		if (lnet->nis[i].state != 0 && found++ < count)
			describe_ni(&lnet->nis[i], &infos[found - 1]);
	lnet_unlock(lnet);
	return found;
}

struct o2_port *
o2_lnet_ni_port(const struct o2_lnet *lnet, o2_nid_t nid)
{
	lnet_lock(lnet);

	int index = lnet_ni_index(lnet, nid);
	struct o2_port *port = index >= 0 ? lnet->nis[index].port : NULL;

	lnet_unlock(lnet);
	return port;
}

static void
describe_peer(const struct lnet_peer *peer, struct o2_lnet_peer *info)
{
	const uint32_t by_hand = O2_LNET_PEER_CONFIGURED | O2_LNET_PEER_MULTI_RAIL;
	const struct lnet_peer_ni *ni;

	memset(info, 0, sizeof(*info));
	info->primary = peer->primary;
	if (peer->large_primary.net != 0)
		o2_large_nid_format(&peer->large_primary, info->name);
	else
		o2_nid_format(peer->primary, info->name);
	info->flags = peer->flags | (lnet_peer_is_gateway(peer) ? O2_LNET_PEER_GATEWAY : 0);
	if (peer->acked_sequence != 0 || (peer->flags & by_hand) == by_hand)
		info->flags |= O2_LNET_PEER_KNOWS_US;
	LNET_PEER_NI_FOREACH(ni, peer)
		info->nis[info->count++] = (struct o2_peer_ni_info){
			.nid = ni->nid,
			.health = ni->health.value,
			.priority = RTE_MIN((uint32_t)ni->preference.priority,
		                            (uint32_t)ni->preference.net_priority),
			.up = ni->up,
			.listed = ni->listed,
			.failures = ni->health.failures,
			.recovery_pings = ni->health.pings,
		};
}

bool
o2_lnet_peer_next(const struct o2_lnet *lnet, uint32_t *cursor, struct o2_lnet_peer *peer)
{
	lnet_lock(lnet);

	const struct lnet_peer *found = lnet_peer_next(lnet, cursor);

	if (found != NULL)
		describe_peer(found, peer);
	lnet_unlock(lnet);
	return found != NULL;
}

int
o2_lnet_peer_get(const struct o2_lnet *lnet, o2_nid_t nid, struct o2_lnet_peer *peer)
{
	lnet_lock(lnet);

	const struct lnet_peer_ni *ni = lnet_peer_find(lnet, nid);

	if (ni != NULL)
		describe_peer(ni->peer, peer);
	lnet_unlock(lnet);
	return ni != NULL ? 0 : -ENOENT;
}

static int
check_multi_rail(const struct o2_lnet *lnet, const char *what, struct o2_error *error)
{
	return lnet->multi_rail ? 0 : error_set(error, -EPERM, "%s need multi_rail=on", what);
}

static bool
names_a_peer(const struct o2_lnet *lnet, o2_nid_t nid)
{
	return o2_nid_net(nid) != 0 && nid != O2_NID_ANY && nid != O2_NID_LO &&
	       lnet_ni_index(lnet, nid) < 0;
}

static int
check_nids(const struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count,
           struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE];

	if (count == 0 || count > O2_LNET_PEER_NIDS)
		return error_set(error, -EINVAL, "a peer has 1 to %d NIDs, not %u",
		                 O2_LNET_PEER_NIDS, count);
	for (unsigned int i = 0; i < count; i++) {
		if (!names_a_peer(lnet, nids[i]))
			return error_set(error, -EINVAL, "%s is not the NID of another node",
			                 o2_nid_format(nids[i], text));
		for (unsigned int j = 0; j < i; j++)
			if (nids[j] == nids[i])
				return error_set(error, -EINVAL, "the peer's NID %s comes twice",
				                 o2_nid_format(nids[i], text));
	}
	return 0;
}

int
o2_lnet_peer_add(struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count, bool multi_rail,
                 struct o2_error *error)
{
	int rc = check_multi_rail(lnet, "configured peers", error);

	lnet_lock(lnet);
	rc = rc ?: check_nids(lnet, nids, count, error);
	rc = rc ?: lnet_learn_configured(lnet, nids, count, multi_rail, error);
	lnet_unlock(lnet);
	return rc;
}

int
o2_lnet_peer_delete(struct o2_lnet *lnet, o2_nid_t nid)
{
	if (!lnet->multi_rail)
		return -EPERM;
	lnet_lock(lnet);

	struct lnet_peer_ni *ni = lnet_peer_find(lnet, nid);

	if (ni != NULL)
		lnet_peer_forget(ni->peer);
	lnet_unlock(lnet);
	return ni != NULL ? 0 : -ENOENT;
}

int
o2_lnet_discover(struct o2_lnet *lnet, o2_nid_t nid)
{
	if (!lnet->multi_rail)
		return -EPERM;
	if (!names_a_peer(lnet, nid))
		return -EINVAL;
	lnet_lock(lnet);

	struct lnet_peer_ni *ni = lnet_peer_get(lnet, nid);

	if (ni != NULL) {
		ni->peer->wants_ping = true;
		ni->peer->next_exchange = 0;
		lnet_peer_schedule(ni->peer, 0);
	}
	lnet_unlock(lnet);
	return ni != NULL ? 0 : -ENOSPC;
}

int
o2_lnet_set_udsp(struct o2_lnet *lnet, const char *rules, struct o2_error *error)
{
	struct udsp *udsp = NULL;
	struct lnet_peer_ni *ni;
	struct lnet_peer *peer;
	int rc = check_multi_rail(lnet, "preferences", error) ?: udsp_parse(rules, &udsp, error);

	if (rc != 0)
		return rc;
	lnet_lock(lnet);
	lnet_changing(lnet);
	udsp_free(lnet->udsp);
	lnet->udsp = udsp;
	for (unsigned int i = 0; i < LNET_MAX_NIS; i++)
		lnet_preference_apply(lnet, lnet->nis[i].nid, true, &lnet->nis[i].preference);
	for (uint32_t cursor = 0; (peer = lnet_peer_next(lnet, &cursor)) != NULL;)
		LNET_PEER_NI_FOREACH(ni, peer)
			lnet_preference_apply(lnet, ni->nid, false, &ni->preference);
	lnet_unlock(lnet);
	return 0;
}
