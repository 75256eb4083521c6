/* SPDX-License-Identifier: BSD-3-Clause */
/* Lowering and raising health. The pings that raise it are in recovery.c. */
#include "health.h"

#include <errno.h>

#include "peer.h"

bool
lnet_is_path_fault(int status)
{
	switch (-status) {
	case ENETDOWN:
	case EHOSTUNREACH:
	case ECONNREFUSED:
	case ECONNRESET:
	case EPROTO:
	case ETIMEDOUT:
	case ENOMEM:
		return true;
	default:
		return false;
	}
}

uint64_t
lnet_backoff(const struct o2_lnet *lnet, uint32_t failures)
{
	uint64_t first = RTE_MAX(lnet->options->recovery_interval, 1U);
	uint64_t longest = RTE_MAX(first, (uint64_t)lnet->options->max_recovery_ping_interval);

	return failures == 0 ? 0 : RTE_MIN(first << RTE_MIN(failures - 1, 20U), longest) * SECOND;
}

/* Count the failure, and tell whether it is a new one, which must lower the health. */
static bool
is_new_failure(struct lnet_health *health, uint64_t sent_at)
{
	health->failures++;
	return sent_at > health->charged_at;
}

static void
lower(const struct o2_lnet *lnet, struct lnet_health *health, uint64_t now)
{
	uint32_t value = health->value;

	health->value = value - RTE_MIN(value, lnet->options->health_sensitivity);
	health->charged_at = now;
}

/* A local NI is often charged for a dead peer's fault, so its first ping never waits. */
static void
charge_local(struct lnet_ni *ni, uint64_t sent_at, uint64_t now)
{
	bool was_healthy = ni->health.value == O2_HEALTH_MAX;

	if (!is_new_failure(&ni->health, sent_at))
		return;
	lnet_changing(ni->lnet);
	lower(ni->lnet, &ni->health, now);
	if (was_healthy)
		ni->health.misses = ni->health.next_ping = 0;
	lnet_upkeep_by(ni->lnet, &ni->recovery, ni->health.next_ping);
}

/* A NID that answers pings and yet fails messages waits longer each time before it is used again.
 */
static void
charge_remote(struct lnet_peer_ni *ni, uint64_t sent_at, uint64_t now)
{
	struct lnet_peer *peer = ni->peer;
	struct lnet_health *health = &ni->health;
	uint64_t lately = 2 * lnet_backoff(peer->lnet, UINT32_MAX);

	if (!is_new_failure(health, sent_at))
		return;
	if (health->value == O2_HEALTH_MAX) {
		bool relapsed = health->charged_at != 0 && now - health->charged_at < lately;

		health->relapses = relapsed ? health->relapses + 1 : 0;
		health->misses = 0;
		health->next_ping = now + lnet_backoff(peer->lnet, health->relapses);
	}
	lnet_peer_changing(peer);
	lower(peer->lnet, health, now);
	lnet_peer_schedule(peer, health->next_ping);
}

/* Whether messages could go to another NID of the same peer. */
static bool
has_sibling(const struct lnet_peer_ni *given)
{
	const struct lnet_peer *peer = given->peer;
	const struct lnet_peer_ni *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni != given && ni->listed)
			return peer->flags & O2_LNET_PEER_MULTI_RAIL;
	return false;
}

void
lnet_health_charge(struct o2_lnet *lnet, const struct lnet_pair *pair, uint64_t sent_at, int status,
                   uint32_t fault)
{
	struct lnet_peer_ni *hop = lnet_peer_find(lnet, pair->via ?: pair->nid);
	struct lnet_peer_ni *target = pair->via != 0 ? lnet_peer_find(lnet, pair->nid) : NULL;
	int local = lnet_ni_index(lnet, pair->source);
	bool unanswered = status == -ETIMEDOUT && !(fault & O2_FAULT_UNSENT);
	/* A peer that refuses or misbehaves has at least been heard, so our NI works. */
	bool was_heard = status == -ECONNREFUSED || status == -EPROTO;
	uint64_t now = lnet_now(lnet);

	if (!lnet_is_path_fault(status) || lnet->options->health_sensitivity == 0)
		return;
	if (local >= 0 && !was_heard && __builtin_popcountll(lnet_active_nis(lnet, 0)) > 1)
		charge_local(&lnet->nis[local], sent_at, now);
	if (fault & O2_FAULT_LOCAL)
		return;
	if (hop != NULL && (has_sibling(hop) || (pair->via != 0 && lnet->routes.gateways.used > 1)))
		charge_remote(hop, sent_at, now);
	if (target != NULL && unanswered && has_sibling(target))
		charge_remote(target, sent_at, now);
}

static void
raise_one_step(const struct o2_lnet *lnet, struct lnet_health *health)
{
	health->value =
		RTE_MIN(health->value + lnet->options->health_sensitivity, (uint32_t)O2_HEALTH_MAX);
	health->misses = 0;
	health->next_ping = 0;
}

static void
credit_remote(struct lnet_peer_ni *ni)
{
	if (ni == NULL || ni->health.value == O2_HEALTH_MAX)
		return;
	lnet_peer_changing(ni->peer);
	raise_one_step(ni->peer->lnet, &ni->health);
	lnet_peer_schedule(ni->peer, 0);
}

void
lnet_health_credit(struct o2_lnet *lnet, const struct lnet_pair *pair)
{
	int local = lnet_ni_index(lnet, pair->source);

	if (local >= 0 && lnet->nis[local].health.value != O2_HEALTH_MAX) {
		lnet_changing(lnet);
		raise_one_step(lnet, &lnet->nis[local].health);
		lnet_upkeep_by(lnet, &lnet->nis[local].recovery, 0);
	}
	credit_remote(lnet_peer_find(lnet, pair->nid));
	if (pair->via != 0)
		credit_remote(lnet_peer_find(lnet, pair->via));
}

void
lnet_health_retry_local(struct o2_lnet *lnet, uint64_t nis)
{
	LNET_FOREACH_BIT(index, nis) {
		struct lnet_ni *ni = &lnet->nis[index];

		if (ni->health.value != O2_HEALTH_MAX && ni->health.misses != 0) {
			ni->health.next_ping =
				RTE_MIN(ni->health.next_ping, lnet_now(lnet) + LNET_RETRY_SOON);
			lnet_upkeep_by(lnet, &ni->recovery, ni->health.next_ping);
		}
	}
}
