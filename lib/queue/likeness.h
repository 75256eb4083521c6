/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Comparing a descriptor with a model that has passed every check. One that is like it, in all but
 * its length and buffer, needs no other look.
 */
#ifndef O2_QUEUE_LIKENESS_H
#define O2_QUEUE_LIKENESS_H

#include "common/word_pair.h"
#include "payload.h"
#include "tx.h"
#include "wire/pack.h"

/* What the descriptors of a run have in common. */
struct likeness {
	word_pair nid_and_via;
	word_pair shape_and_mem;
	const struct o2_mem *mem;
	word_pair owner; /* the submitter, and no deadline */
	uint32_t state;
};

/* The first word has the portal, op, flags and iovcnt, and above those the application's tag. */
static __rte_always_inline word_pair
shape_and_mem_of(const struct o2_tx *tx)
{
	uint64_t shape;

	memcpy(&shape, (const uint8_t *)tx + offsetof(struct o2_tx, portal), sizeof(shape));
	return (word_pair){shape, (uintptr_t)tx->mem};
}

/* The descriptors that follow model are in this state. */
static __rte_always_inline struct likeness
likeness_of(const struct tx *model, enum tx_state state)
{
	return (struct likeness){*(const word_pair *)&model->pub.nid,
	                         shape_and_mem_of(&model->pub),
	                         model->pub.mem,
	                         {(uintptr_t)model->submitter, 0},
	                         state};
}

/* Whether it is like the model, whatever its destination. */
static __rte_always_inline bool
has_like_shape(const struct likeness *like, const struct tx *tx, bool check_region)
{
	const word_pair without_tag = {UINT64_MAX >> 16, UINT64_MAX};
	const struct o2_tx *pub = &tx->pub;

	/* Each test is a branch of its own, which costs less than combining their results. */
	if (unlikely((pub->timeout_ms | (tx->state ^ like->state)) != 0))
		return false;
	if (unlikely(!pair_is_zero_in(shape_and_mem_of(pub) ^ like->shape_and_mem, without_tag)))
		return false;
	if (unlikely(pub->buf == NULL))
		return false;
	return !check_region || like->mem == NULL || region_holds(like->mem, pub->buf, pub->length);
}

static __rte_always_inline bool
is_like(const struct likeness *like, const struct tx *tx, enum pack_kind kind)
{
	return likely(pair_is_zero(*(const word_pair *)&tx->pub.nid ^ like->nid_and_via)) &&
	       has_like_shape(like, tx, kind != PACK_PUT);
}

/* Give it the model's submitter, and no deadline. */
static __rte_always_inline void
take_ownership(const struct likeness *like, struct tx *tx)
{
	RTE_BUILD_BUG_ON(offsetof(struct tx, deadline) != offsetof(struct tx, submitter) + 8);
	*(word_pair *)&tx->submitter = like->owner;
}

#endif /* O2_QUEUE_LIKENESS_H */
