/* SPDX-License-Identifier: BSD-3-Clause */
/* Payloads, and the canaries that show who touched an application's memory, and when. */
#include <stdlib.h>
#include <string.h>

#include "world.h"

#define CANARY 0xc5
#define GAP_MAX 24
#define PAYLOAD_OFFSETS 65521
#define QUARANTINE_BYTES (3U << 20)

/* Payloads are overlapping slices of one table, so that filling and checking run at full speed. */
const uint8_t *
payload_of(uint32_t id)
{
	static uint64_t table[(O2_MTU + PAYLOAD_OFFSETS) / sizeof(uint64_t) + 1];

	if (table[0] == 0) {
		struct sim_clock generator;

		sim_clock_init(&generator, 0);
		for (size_t i = 0; i < RTE_DIM(table); i++)
			table[i] = sim_random(&generator);
	}
	return (const uint8_t *)table + id * 251 % PAYLOAD_OFFSETS;
}

static bool
is_canary(const uint8_t *bytes, size_t length)
{
	return length == 0 || (bytes[0] == CANARY && memcmp(bytes, bytes + 1, length - 1) == 0);
}

static void
obtain_block(struct node *node, struct buffer *buffer)
{
	struct o2_error error;
	int status = 0;

	if (buffer->memory == MEMORY_ALLOCATED) {
		status = o2_mem_alloc(node->port, buffer->size, 0, &buffer->mem, &error);
	} else {
		buffer->block = malloc(buffer->size);
		REQUIRE(node->world, buffer->block != NULL, "no memory for a buffer");
		if (buffer->memory != MEMORY_PLAIN)
			status = o2_mem_register(node->port, buffer->block, buffer->size,
			                         buffer->memory == MEMORY_EXPOSED ? O2_MEM_EXPOSE
			                                                          : 0,
			                         &buffer->mem, &error);
	}
	REQUIRE(node->world, status == 0, "cannot register memory: %s", error.text);
	if (buffer->memory == MEMORY_ALLOCATED)
		buffer->block = o2_mem_addr(buffer->mem);
	memset(buffer->block, CANARY, buffer->size);
}

static unsigned int
pieces(const struct buffer *buffer)
{
	return buffer->frags != 0 ? buffer->frags : 1;
}

struct buffer *
buffer_create(struct node *node, struct layout layout, uint32_t length, const uint8_t *payload)
{
	struct sim_clock *clock = node_clock(node);
	struct buffer *buffer =
		sim_alloc(clock, sizeof(*buffer) + (layout.frags + 1) * sizeof(struct iovec));

	buffer->memory = layout.memory;
	buffer->length = length;
	buffer->frags = layout.frags;
	buffer->size = length + (pieces(buffer) + 1) * GAP_MAX;
	obtain_block(node, buffer);

	uint8_t *next = buffer->block;

	for (unsigned int i = 0, left = pieces(buffer); left != 0; i++, left--) {
		uint32_t piece = left == 1 ? length : sim_between(clock, 0, 2 * length / left);

		next += sim_between(clock, 1, GAP_MAX);
		buffer->iov[i] = (struct iovec){next, piece};
		if (payload != NULL) {
			memcpy(next, payload, piece);
			payload += piece;
		}
		next += piece;
		length -= piece;
	}
	return buffer;
}

void
buffer_describe(struct buffer *buffer, struct o2_tx *tx)
{
	tx->buf = buffer->frags != 0 ? buffer->iov : buffer->iov[0].iov_base;
	tx->iovcnt = buffer->frags;
	tx->length = buffer->length;
	tx->mem = buffer->mem;
}

bool
buffer_holds(const struct buffer *buffer, const uint8_t *payload, uint32_t length)
{
	for (unsigned int i = 0; i < pieces(buffer); i++) {
		const uint8_t *piece = buffer->iov[i].iov_base;
		size_t filled = RTE_MIN(buffer->iov[i].iov_len, length);

		if (memcmp(piece, payload, filled) != 0 ||
		    !is_canary(piece + filled, buffer->iov[i].iov_len - filled))
			return false;
		payload += filled;
		length -= filled;
	}
	return length == 0;
}

void
buffer_flush_quarantine(struct node *node, size_t keep)
{
	while (node->quarantined > keep) {
		struct buffer *buffer = TAILQ_FIRST(&node->quarantine);

		REQUIRE(node->world, is_canary(buffer->block, buffer->size),
		        "%08x: a buffer was written outside its fragments, or after its completion",
		        o2_nid_addr(node->nid));
		TAILQ_REMOVE(&node->quarantine, buffer, entry);
		node->quarantined -= buffer->size;
		o2_mem_free(buffer->mem);
		if (buffer->memory != MEMORY_ALLOCATED)
			free(buffer->block);
		sim_free(node_clock(node), buffer);
	}
}

void
buffer_retire(struct node *node, struct buffer *buffer)
{
	REQUIRE(node->world, !sim_dev_reaches(node->client.dev, buffer->block, buffer->size),
	        "guarantee 4: at %08x, the device can reach a buffer after its completion",
	        o2_nid_addr(node->nid));
	for (unsigned int i = 0; i < pieces(buffer); i++)
		memset(buffer->iov[i].iov_base, CANARY, buffer->iov[i].iov_len);
	/* An exposed region keeps its key, so that a late write would land and be seen. */
	if (buffer->memory == MEMORY_REGISTERED) {
		o2_mem_free(buffer->mem);
		buffer->mem = NULL;
	}
	TAILQ_INSERT_TAIL(&node->quarantine, buffer, entry);
	node->quarantined += buffer->size;
	buffer_flush_quarantine(node, QUARANTINE_BYTES);
}
