/* SPDX-License-Identifier: BSD-3-Clause */
/* A table that gives records small numbers, by which messages name them. It grows as needed. */
#ifndef O2_RPC_TABLE_H
#define O2_RPC_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct rpc_table {
	void **records;    /* NULL where the number is unused */
	uint32_t *vacated; /* a stack of the unused numbers below end */
	uint32_t vacated_count;
	uint32_t end; /* no record has a number this high */
	uint32_t capacity;
};

static inline void *
table_at(const struct rpc_table *table, uint32_t index)
{
	return index < table->end ? table->records[index] : NULL;
}

static inline bool
table_grow(struct rpc_table *table)
{
	uint32_t capacity = table->capacity * 2 + 8;
	void **records = reallocarray(table->records, capacity, sizeof(*records));

	if (records == NULL)
		return false;
	table->records = records;

	uint32_t *vacated = reallocarray(table->vacated, capacity, sizeof(*vacated));

	if (vacated == NULL)
		return false;
	table->vacated = vacated;
	table->capacity = capacity;
	return true;
}

/* False if the table has limit records, or without memory. */
static inline bool
table_add(struct rpc_table *table, void *record, uint32_t limit, uint32_t *index)
{
	if (table->vacated_count != 0)
		*index = table->vacated[--table->vacated_count];
	else if (table->end < limit && (table->end < table->capacity || table_grow(table)))
		*index = table->end++;
	else
		return false;
	table->records[*index] = record;
	return true;
}

static inline void
table_remove(struct rpc_table *table, uint32_t index)
{
	table->records[index] = NULL;
	table->vacated[table->vacated_count++] = index;
}

static inline void
table_fini(struct rpc_table *table)
{
	free(table->records);
	free(table->vacated);
}

#endif /* O2_RPC_TABLE_H */
