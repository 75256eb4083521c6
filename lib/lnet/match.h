/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the oldest entry that a message fits, without looking at the others.
 *
 * A portal's entries fall into a few shapes: which bits they ignore, and whether they name a source
 * NID or PID. Within a shape, fitting is equality, so one hash lookup per shape finds the chain of
 * entries that fit, oldest first.
 */
#ifndef O2_LNET_MATCH_H
#define O2_LNET_MATCH_H

#include <sys/queue.h>

#include "o2_portal.h"
#include "slab.h"

struct match_link {
	struct match_link *next, *prev; /* a circle */
};

struct match_entry {
	struct match_link links[2]; /* by enum o2_op */
	struct match_shape *shape;
	uint64_t serial;      /* rises with each entry; 0 while it is not in the index */
	struct o2_entry desc; /* its nid is 0 for any source */
};

struct match_index {
	struct rte_hash *chains;
	struct lnet_slab shape_slab;
	LIST_HEAD(, match_shape) shapes[O2_PORTALS];
	uint64_t serial;
};

/* After a failure too, the caller ends with match_fini(). */
bool match_init(struct match_index *index, uint32_t capacity);
void match_fini(struct match_index *index);

/* The index must hold fewer entries than its capacity. */
void match_add(struct match_index *index, struct match_entry *entry);
void match_remove(struct match_index *index, struct match_entry *entry);

/* The oldest entry that fits, or NULL. nids holds every NID of the message's source. */
struct match_entry *match_find(const struct match_index *index, const struct o2_rx *rx,
                               const o2_nid_t *nids, unsigned int nid_count);

/* Whether the entry fits the message, whatever the NID of its source. */
bool match_fits_any_nid(const struct match_entry *entry, const struct o2_rx *rx);

/* Whether some entry of the portal names a source NID. */
bool match_names_sources(const struct match_index *index, unsigned int portal);

#endif /* O2_LNET_MATCH_H */
