/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is shared by file descriptor. It has no name, and goes with its last user. */
#ifndef O2_SHM_SEGMENT_H
#define O2_SHM_SEGMENT_H

#include <stddef.h>

#include "socket.h"

/* Make and map zeroed memory. Returns its file descriptor, or a negative errno value. */
int shm_segment_create(const char *purpose, size_t size, void **base);

/* Map a peer's segment. NULL if it is smaller than size, or cannot be mapped. */
void *shm_segment_map(int fd, size_t size);

/* Map a peer's region for reading. NULL if that fails. */
void *shm_extents_map(const struct shm_extents *extents, const struct shm_fds *fds, size_t *size);

#endif /* O2_SHM_SEGMENT_H */
