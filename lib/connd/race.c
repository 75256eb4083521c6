/* SPDX-License-Identifier: BSD-3-Clause */
/* Who wins when two nodes dial each other at once. */
#include <byteswap.h>

#include "internal.h"

/* Our own dial may be stuck for good, so after this many refusals in a row the peer wins. */
#define MAX_REFUSALS 20

/*
 * The lower NID loses races, so after ten retries it asks for priority, by O2IB_CONN_WIN_WISH in
 * its CONNREQ. The higher NID never asks, so two such requests cannot meet.
 */
bool
race_needs_priority(const struct connd *connd, const struct cm_peer *peer)
{
	return connd->ni->nid < peer->info.nid && peer->lost_race &&
	       peer->info.retries >= RETRIES_AT_ONCE;
}

/* Lustre 2.16's rank on a little-endian host. Earlier releases rank by the NID itself. */
static uint32_t
hashed_rank(o2_nid_t nid)
{
	return bswap_32(o2_nid_addr(nid)) ^ o2_nid_net(nid);
}

static const struct attempt *
dial_in_flight(const struct cm_peer *peer)
{
	const struct attempt *attempt;

	TAILQ_FOREACH(attempt, &peer->attempts, peer_entry)
		if (!attempt->shared.passive && attempt->state < STATE_ESTABLISHED)
			return attempt;
	return NULL;
}

/* Whether our dial beats the peer's connection request, which came with these flags. */
static bool
we_win(o2_nid_t self, o2_nid_t peer, const struct attempt *ours, uint8_t flags)
{
	/*
	 * We cannot tell a kernel's release, so we refuse it only if it loses by both rankings.
	 * Otherwise both ends may accept, which is harmless.
	 */
	if ((flags & O2IB_CONN_NOOP) == 0)
		return self > peer && hashed_rank(self) > hashed_rank(peer);
	if (self > peer)
		return (flags & O2IB_CONN_WIN_WISH) == 0;
	return ours->priority;
}

bool
race_refuses(struct connd *connd, struct cm_peer *peer, uint8_t flags)
{
	const struct attempt *ours = dial_in_flight(peer);

	if (ours == NULL || !we_win(connd->ni->nid, peer->info.nid, ours, flags))
		return false;
	if (peer->race_refusals >= MAX_REFUSALS) {
		COUNT(connd, races_yielded);
		return false;
	}
	peer->race_refusals++;
	COUNT(connd, races_won);
	return true;
}
