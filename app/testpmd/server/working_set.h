/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A working set is one stream's own buffers. They are used in rotation, so a large set keeps the
 * data out of the caches, where a pool would hand out the most recently used buffer.
 */
#ifndef TESTPMD_WORKING_SET_H
#define TESTPMD_WORKING_SET_H

#include <sys/queue.h>

#include <o2pmd.h>

struct working_set {
	LIST_ENTRY(working_set) entry; /* Its owner frees what is left at exit. */
	struct o2_mem *mem;
	size_t stride;
	uint32_t size; /* Of each buffer. */
	uint32_t count;
	uint32_t next;  /* The index of the buffer to try first. */
	uint32_t taken; /* How many buffers are in use. */
	bool closed;    /* Its stream has closed, so the last buffer to come back frees the set. */
	bool busy[];
};

/* Returns NULL with an error. */
struct working_set *working_set_create(struct o2_port *port, uint32_t size, uint32_t count,
                                       struct o2_error *error);

/* Take the next buffer that is free. Returns NULL if there is none, or if length does not fit. */
void *working_set_take(struct working_set *set, uint64_t length);

void working_set_put(struct working_set *set, const void *buffer);

/* Free the set, now or when its last buffer comes back. */
void working_set_close(struct working_set *set);

#endif /* TESTPMD_WORKING_SET_H */
