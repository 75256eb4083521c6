/* SPDX-License-Identifier: BSD-3-Clause */
/* The index of a queue's portal entries. See match.h. */
#include "match.h"

#include <assert.h>
#include <stdio.h>

#include <rte_hash.h>
#include <rte_lcore.h>

#include "common/eal_objects.h"

static_assert(O2_ENTRY_PUT == 1U << O2_PUT && O2_ENTRY_GET == 1U << O2_GET, "a flag per operation");

struct match_shape {
	LIST_ENTRY(match_shape) link;
	uint64_t ignore_bits;
	uint32_t entries;
	bool by_nid;
	bool by_pid;
};

struct chain_key {
	const struct match_shape *shape;
	uint64_t match_bits;
	o2_nid_t nid;
	uint32_t pid;
	uint32_t op;
};

bool
match_init(struct match_index *index, uint32_t capacity)
{
	char name[RTE_HASH_NAMESIZE];
	struct rte_hash_parameters parameters = {
		.name = name,
		.entries = RTE_MAX(2 * capacity, 64U),
		.key_len = sizeof(struct chain_key),
		.socket_id = (int)rte_socket_id(),
		/* With this, adding cannot fail while there are fewer keys than entries. */
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};

	snprintf(name, sizeof(name), "o2m%p", (void *)index);
	index->chains = eal_hash_create(&parameters);
	return index->chains != NULL &&
	       lnet_slab_init(&index->shape_slab, capacity, sizeof(struct match_shape));
}

void
match_fini(struct match_index *index)
{
	rte_hash_free(index->chains);
	lnet_slab_fini(&index->shape_slab);
}

static struct chain_key
make_key(const struct match_shape *shape, uint64_t bits, o2_nid_t nid, uint32_t pid, uint32_t op)
{
	return (struct chain_key){
		.shape = shape,
		.match_bits = bits & ~shape->ignore_bits,
		.nid = shape->by_nid ? nid : 0,
		.pid = shape->by_pid ? pid : 0,
		.op = op,
	};
}

static struct chain_key
key_of(const struct match_entry *entry, uint32_t op)
{
	return make_key(entry->shape, entry->desc.match_bits, entry->desc.nid, entry->desc.pid, op);
}

static struct match_link *
oldest_link(const struct match_index *index, const struct chain_key *key)
{
	void *link;

	return rte_hash_lookup_data(index->chains, key, &link) >= 0 ? link : NULL;
}

static struct match_shape *
find_or_add_shape(struct match_index *index, const struct o2_entry *desc)
{
	struct match_shape *shape;
	struct match_shape wanted = {
		.ignore_bits = desc->ignore_bits,
		.by_nid = desc->nid != 0,
		.by_pid = desc->flags & O2_ENTRY_PID,
	};

	LIST_FOREACH(shape, &index->shapes[desc->portal], link)
		if (shape->ignore_bits == wanted.ignore_bits && shape->by_nid == wanted.by_nid &&
		    shape->by_pid == wanted.by_pid)
			return shape;
	shape = lnet_slab_get(&index->shape_slab);
	RTE_VERIFY(shape != NULL); /* there is one for each entry */
	*shape = wanted;
	LIST_INSERT_HEAD(&index->shapes[desc->portal], shape, link);
	return shape;
}

void
match_add(struct match_index *index, struct match_entry *entry)
{
	entry->serial = ++index->serial;
	entry->shape = find_or_add_shape(index, &entry->desc);
	entry->shape->entries++;
	for (uint32_t op = O2_PUT; op <= O2_GET; op++) {
		struct match_link *link = &entry->links[op], *oldest;
		struct chain_key key = key_of(entry, op);

		if (!(entry->desc.flags & 1U << op))
			continue;
		oldest = oldest_link(index, &key);
		if (oldest == NULL) {
			link->next = link->prev = link;
			rte_hash_add_key_data(index->chains, &key, link);
		} else {
			*link = (struct match_link){.next = oldest, .prev = oldest->prev};
			link->prev->next = oldest->prev = link;
		}
	}
}

void
match_remove(struct match_index *index, struct match_entry *entry)
{
	for (uint32_t op = O2_PUT; op <= O2_GET; op++) {
		struct match_link *link = &entry->links[op];
		struct chain_key key = key_of(entry, op);

		if (!(entry->desc.flags & 1U << op))
			continue;
		if (link->next == link)
			rte_hash_del_key(index->chains, &key);
		else if (oldest_link(index, &key) == link)
			rte_hash_add_key_data(index->chains, &key, link->next);
		link->prev->next = link->next;
		link->next->prev = link->prev;
	}
	if (--entry->shape->entries == 0) {
		LIST_REMOVE(entry->shape, link);
		lnet_slab_put(&index->shape_slab, entry->shape);
	}
	entry->serial = 0;
}

/* The older of best and the shape's oldest entry for rx from nid. */
static struct match_entry *
older(struct match_entry *best, const struct match_index *index, const struct match_shape *shape,
      const struct o2_rx *rx, o2_nid_t nid)
{
	struct chain_key key = make_key(shape, rx->match_bits, nid, rx->pid, rx->op);
	struct match_link *link = oldest_link(index, &key);
	struct match_entry *entry;

	if (link == NULL)
		return best;
	entry = container_of(link - rx->op, struct match_entry, links[0]);
	return best == NULL || entry->serial < best->serial ? entry : best;
}

struct match_entry *
match_find(const struct match_index *index, const struct o2_rx *rx, const o2_nid_t *nids,
           unsigned int nid_count)
{
	const struct match_shape *shape;
	struct match_entry *best = NULL;

	LIST_FOREACH(shape, &index->shapes[rx->portal], link)
		for (unsigned int i = 0; i < (shape->by_nid ? nid_count : 1); i++)
			best = older(best, index, shape, rx, nids[i]);
	return best;
}

bool
match_fits_any_nid(const struct match_entry *entry, const struct o2_rx *rx)
{
	const struct o2_entry *desc = &entry->desc;

	return (desc->flags & 1U << rx->op) &&
	       ((desc->match_bits ^ rx->match_bits) & ~desc->ignore_bits) == 0 &&
	       (!(desc->flags & O2_ENTRY_PID) || desc->pid == rx->pid);
}

bool
match_names_sources(const struct match_index *index, unsigned int portal)
{
	const struct match_shape *shape;

	LIST_FOREACH(shape, &index->shapes[portal], link)
		if (shape->by_nid)
			return true;
	return false;
}
