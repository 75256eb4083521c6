/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a connection's queue depth, and lowering it when the device has no memory for it. */
#include <errno.h>
#include <stdio.h>

#include "internal.h"

/*
 * The largest depth that a new connection may have with a shared receive queue. One connection may
 * hold an eighth of its buffers, and one peer three quarters.
 */
static uint16_t
shared_limit(const struct connd *connd, const struct cm_peer *peer)
{
	uint32_t total = connd->conf->srq;
	uint32_t peer_share = total / 4 * 3;
	uint32_t taken = RTE_MIN(peer_count_attempts(peer).receives, peer_share);
	uint32_t receives = RTE_MIN(total / 8, peer_share - taken);

	return receives >= conn_receive_count(1) ? RTE_MIN((receives - 2) / 2, O2IB_MAX_DEPTH) : 0;
}

uint16_t
depth_to_try(struct connd *connd, struct cm_peer *peer, uint16_t peer_limit)
{
	uint16_t depth = RTE_MIN(connd->conf->peer_credits, (uint32_t)peer_limit);

	/* A kernel is refused at depth 1, so remembering that depth would shut it out for long. */
	if (connd->now >= peer->own_depth_until || (peer->own_depth == 1 && !peer->info.o2pmd))
		peer->own_depth = 0;
	if (peer->own_depth != 0)
		depth = RTE_MIN(depth, peer->own_depth);
	return connd->conf->srq != 0 ? RTE_MIN(depth, shared_limit(connd, peer)) : depth;
}

/* Try to create the attempt's QP at exactly this depth. */
static int
create(struct connd *connd, struct attempt *attempt, uint16_t depth)
{
	struct fab_qp_conf conf = {
		.tag = attempt->shared.tag,
		/* Each credit may need a SEND and a WRITE or bind. More than that waits for room.
	         */
		.sends = 2 * depth + 16,
		.receives = conn_receive_count(depth),
	};
	struct fab_qp *qp;
	int status = connd->dev->ops->qp_create(
		attempt->ep, home_of(connd, attempt->shared.nid)->queue.cq, &conf, &qp);

	attempt->shared.qp = status == 0 ? qp : NULL;
	attempt->depth = depth;
	return status;
}

/*
 * Find the largest depth below `fails` that works, and leave the QP at it. Each try costs a
 * firmware command, so this bisects.
 */
static int
create_largest(struct connd *connd, struct attempt *attempt, uint16_t fails)
{
	uint16_t works = 0;

	while (fails > 1) {
		uint16_t depth = (works + fails) / 2;
		int status = create(connd, attempt, depth);

		if (status == -ENOMEM) {
			fails = depth;
			/* Memory has shrunk since that depth worked. */
			if (works == depth)
				works = 0;
		} else if (status != 0 || depth + 1 == fails) {
			return status;
		} else {
			connd->dev->ops->qp_destroy(attempt->shared.qp);
			connd->dev->ops->qp_free(attempt->shared.qp);
			works = depth;
		}
	}
	return -ENOMEM;
}

int
depth_create_qp(struct connd *connd, struct attempt *attempt, uint16_t depth)
{
	struct cm_peer *peer = attempt->peer;
	int status = depth != 0 ? create(connd, attempt, depth) : -ENOBUFS;

	if (status == 0 && peer->degraded && peer->own_depth == 0) {
		peer->degraded = false;
		COUNT(connd, depth_recoveries);
	}
	if (status != -ENOMEM)
		return status;
	status = create_largest(connd, attempt, depth);
	if (status != 0)
		return status;
	COUNT(connd, depth_reductions);
	if (!peer->degraded)
		PEER_LOG(connd, WARNING, peer->info.nid,
		         "queue depth reduced from %u to %u: no memory for a larger QP", depth,
		         attempt->depth);
	peer->degraded = true;
	peer->own_depth = attempt->depth;
	peer->own_depth_until = connd->now + connd->conf->depth_retry * SECOND;
	return 0;
}

void
depth_explain(const struct connd *connd, struct cm_peer *peer, const struct attempt *attempt)
{
	uint16_t depth = attempt->shared.terms.depth;
	const char *cause = "the peer offered no more";

	if (depth == attempt->depth && (attempt->own_limit || depth == peer->own_depth))
		cause = peer->degraded ? "no memory for a larger QP (device or memlock limit)"
		                       : "one peer's share of the shared receive queue";
	if (depth < connd->conf->peer_credits)
		snprintf(peer->info.depth_text, sizeof(peer->info.depth_text), "%u, not %u: %s",
		         depth, connd->conf->peer_credits, cause);
	else if (peer_count_attempts(peer).established == 1)
		peer->info.depth_text[0] = '\0';
}
