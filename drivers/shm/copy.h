/* SPDX-License-Identifier: BSD-3-Clause */
/* Copying large payloads. */
#ifndef O2_SHM_COPY_H
#define O2_SHM_COPY_H

#include <stddef.h>

typedef void *shm_copy_fn(void *restrict to, const void *restrict from, size_t length);

/* The fastest memcpy() for up to 1 MiB on this CPU. */
shm_copy_fn *shm_choose_copy(void);

/* Copy whole lines, to aligned ones, past the cache. Other cores see them after the fence. */
void shm_stream(void *restrict to, const void *restrict from, size_t lines);
void shm_stream_fence(void);

#endif /* O2_SHM_COPY_H */
