/* SPDX-License-Identifier: BSD-3-Clause */
/* A fixed number of records for one thread. Those never used cost address space alone. */
#ifndef O2_LNET_SLAB_H
#define O2_LNET_SLAB_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A free record's first word links it to the next; the rest keeps its last contents. */
struct lnet_slab {
	char *base;
	void *free;
	uint32_t size;
	uint32_t capacity;
	uint32_t touched; /* records from this index on have never been used */
	uint32_t used;
};

static inline bool
lnet_slab_init(struct lnet_slab *slab, uint32_t capacity, uint32_t size)
{
	*slab = (struct lnet_slab){
		.base = malloc((size_t)capacity * size), .size = size, .capacity = capacity};
	return slab->base != NULL;
}

static inline void
lnet_slab_fini(struct lnet_slab *slab)
{
	free(slab->base);
}

/* The record at index, free or not; NULL if it has never been used. */
static inline void *
lnet_slab_at(const struct lnet_slab *slab, uint32_t index)
{
	return index < slab->touched ? slab->base + (size_t)index * slab->size : NULL;
}

static inline uint32_t
lnet_slab_index(const struct lnet_slab *slab, const void *record)
{
	return ((const char *)record - slab->base) / slab->size;
}

static inline bool
lnet_slab_is_full(const struct lnet_slab *slab)
{
	return slab->used == slab->capacity;
}

/* Take a record, which is zero if it has never been used. Returns NULL if all are in use. */
static inline void *
lnet_slab_get(struct lnet_slab *slab)
{
	void *record = slab->free;

	if (record != NULL)
		memcpy(&slab->free, record, sizeof(slab->free));
	else if (slab->touched < slab->capacity)
		record = memset(slab->base + (size_t)slab->touched++ * slab->size, 0, slab->size);
	else
		return NULL;
	slab->used++;
	return record;
}

static inline void
lnet_slab_put(struct lnet_slab *slab, void *record)
{
	memcpy(record, &slab->free, sizeof(slab->free));
	slab->free = record;
	slab->used--;
}

#endif /* O2_LNET_SLAB_H */
