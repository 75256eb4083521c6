/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing two live processes with one NID.
 *
 * A node keeps one incarnation for each NID, so it takes each of the two for a restart of the
 * other, and they evict each other for ever. All three can tell this from a real restart, after
 * which the old incarnation is never heard from again. One sign might be a delayed request from a
 * process that has died, so it takes two.
 */
#include "internal.h"

#define SIGNS_NEEDED 2

/* Count a sign. Returns whether there are now enough. */
static bool
add_sign(struct connd *connd, uint8_t *signs)
{
	COUNT(connd, nid_conflicts);
	*signs += *signs < SIGNS_NEEDED;
	return *signs == SIGNS_NEEDED;
}

void
duplicate_on_established(struct connd *connd, struct cm_peer *peer, uint64_t incarnation)
{
	peer->duplicate.peer_incarnation = incarnation;
	peer->duplicate.known_since = connd->now;
}

/*
 * Our dials name no incarnation of the peer's, so a stale reject means that the peer knew our NID
 * under another incarnation. That is usual once, after we restart. If the peer had learned ours
 * before this dial began, another process has used our NID since.
 */
const char *
duplicate_on_stale_reject(struct connd *connd, const struct attempt *dial, uint64_t incarnation)
{
	struct duplicate_watch *watch = &dial->peer->duplicate;
	char ours[O2_NID_TEXT_SIZE], theirs[O2_NID_TEXT_SIZE];
	bool knew_ours = incarnation != 0 && watch->peer_incarnation == incarnation &&
	                 watch->known_since <= dial->started;

	watch->peer_incarnation = incarnation;
	watch->known_since = connd->now;
	if (!knew_ours || !add_sign(connd, &watch->our_evictions))
		return o2ib_reason_text(O2IB_REJECT_CONN_STALE);
	if (!connd->duplicate_logged)
		O2_LOG(connd, ERR,
		       "another live process uses our NID %s: %s keeps closing the connections of "
		       "one for those of the other. Stop one of them, or give each its own NID",
		       o2_nid_format(connd->ni->nid, ours),
		       o2_nid_format(dial->shared.nid, theirs));
	connd->duplicate_logged = true;
	return "another live process uses our NID";
}

const char *
duplicate_on_eviction(struct connd *connd, struct cm_peer *peer, uint64_t evicted,
                      uint64_t newcomer)
{
	struct duplicate_watch *watch = &peer->duplicate;
	bool came_back = watch->evicted == newcomer;
	char nid[O2_NID_TEXT_SIZE];

	watch->evicted = evicted;
	if (!came_back || !add_sign(connd, &watch->peer_comebacks))
		return "it restarted";
	if (!watch->logged && log_allowed(&connd->log_limit, connd->now)) {
		watch->logged = true;
		O2_LOG(connd, ERR,
		       "%s: two live processes use this NID, and keep evicting each other's "
		       "connections. Stop one of them, or give each its own NID",
		       o2_nid_format(peer->info.nid, nid));
	}
	return "two live processes use its NID";
}
