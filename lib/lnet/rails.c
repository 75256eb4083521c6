/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which NIDs belong to one node. Every queue reads and writes this table, without a lock: a slot is
 * claimed once and for good, and each of its words makes sense alone. (rte_hash would serialise its
 * writers with a lock.)
 */
#include "layer.h"

#define SLOT_BITS 16
#define SLOTS (1U << SLOT_BITS)
#define MAX_PROBES 64

struct rail {
	_Atomic o2_nid_t nid;
	_Atomic o2_nid_t primary; /* 0 until it is known */
	_Atomic uint64_t digest;  /* for a primary: of the NIDs that its node listed last */
};

struct lnet_rails {
	struct rail slots[SLOTS];
};

struct lnet_rails *
lnet_rails_create(void)
{
	return calloc(1, sizeof(struct lnet_rails));
}

static uint64_t
mix(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15);
}

static uint32_t
probe(o2_nid_t nid, uint32_t attempt)
{
	return ((mix(nid) >> (64 - SLOT_BITS)) + attempt) % SLOTS;
}

static o2_nid_t
find_primary(const struct lnet_rails *rails, o2_nid_t nid)
{
	for (uint32_t i = 0; i < MAX_PROBES; i++) {
		const struct rail *rail = &rails->slots[probe(nid, i)];
		o2_nid_t holder = rail->nid;

		if (holder == nid || holder == 0)
			return holder == 0 ? 0 : rail->primary;
	}
	return 0;
}

/* NULL if the table is full around there; nid then stands for itself. */
static struct rail *
assign(struct lnet_rails *rails, o2_nid_t nid, o2_nid_t primary)
{
	for (uint32_t i = 0; i < MAX_PROBES && nid != 0; i++) {
		struct rail *rail = &rails->slots[probe(nid, i)];
		o2_nid_t holder = rail->nid;

		if (holder == 0 && atomic_compare_exchange_strong(&rail->nid, &holder, nid))
			holder = nid;
		if (holder == nid) {
			if (rail->primary != primary)
				rail->primary = primary;
			return rail;
		}
	}
	return NULL;
}

static bool
lists(const struct o2_ping_info *info, o2_nid_t nid)
{
	for (uint32_t i = 0; i < info->count; i++)
		if (info->nis[i].nid == nid)
			return true;
	return false;
}

/* Forget the NIDs that a node no longer lists. That takes a scan, so only after a change. */
static void
prune(struct lnet_rails *rails, o2_nid_t primary, const struct o2_ping_info *info, uint32_t count)
{
	struct rail *rail = assign(rails, primary, primary);
	uint64_t digest = 1, before;

	if (rail == NULL)
		return;
	for (uint32_t i = 1; i < count; i++)
		digest = mix(digest ^ info->nis[i].nid) | 1;
	before = atomic_exchange(&rail->digest, digest);
	if (before == 0 || before == digest)
		return;
	for (rail = rails->slots; rail < rails->slots + SLOTS; rail++)
		if (rail->primary == primary && rail->nid != primary &&
		    (count == 0 || !lists(info, rail->nid)))
			rail->primary = 0;
}

void
lnet_rails_learn(struct lnet_rails *rails, o2_nid_t nid, const struct o2_ping_info *info)
{
	if (info == NULL || !(info->features & O2_PING_MULTI_RAIL) || !lists(info, nid) ||
	    info->nis[0].nid == 0) {
		prune(rails, nid, NULL, 0);
		return;
	}
	prune(rails, info->nis[0].nid, info, info->count);
	for (uint32_t i = 1; i < info->count; i++)
		assign(rails, info->nis[i].nid, info->nis[0].nid);
}

bool
lnet_rails_known(const struct lnet_rails *rails, o2_nid_t nid)
{
	return find_primary(rails, nid) != 0;
}

o2_nid_t
o2_lnet_primary(const struct o2_lnet *lnet, o2_nid_t nid)
{
	return find_primary(lnet->rails, nid) ?: nid;
}
