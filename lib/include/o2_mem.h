/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Registered memory. Any memory can be sent from and received into, but bulk data outside a
 * region is copied through a bounce buffer. These calls may block, and may run under traffic.
 */
#ifndef O2_MEM_H
#define O2_MEM_H

#include <stddef.h>
#include <stdint.h>

#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

struct o2_mem;

/**
 * Where the device has no memory windows, let peers write to the whole region through one
 * long-lived key, in place of bouncing its sinks. Without effect on other devices.
 */
#define O2_MEM_EXPOSE (1U << 0)

/**
 * Allocate page-aligned memory that suits the device, and register it. Any thread.
 *
 * @param[out] mem The caller ends it with o2_mem_free(), or leaves it to o2_port_close().
 * @return 0; -EINVAL for no length or unknown flags; -ENOMEM, also for the memlock limit.
 */
int o2_mem_alloc(struct o2_port *port, size_t length, uint32_t flags, struct o2_mem **mem,
                 struct o2_error *error);

/**
 * Register the application's own memory, which must stay mapped until o2_mem_free(). Any thread.
 *
 * @return As o2_mem_alloc(); also -EFAULT if the range is not mapped, and -E2BIG if it exceeds
 *   the device's largest region.
 */
int o2_mem_register(struct o2_port *port, void *addr, size_t length, uint32_t flags,
                    struct o2_mem **mem, struct o2_error *error);

/**
 * Unregister a region, and free its memory if o2_mem_alloc() made it. Every descriptor that
 * names it must have completed, and every portal entry have had its last event. Not after
 * o2_port_close(), which has freed it. NULL is allowed. Any thread.
 */
void o2_mem_free(struct o2_mem *mem);

/** Where the region starts. Any thread. */
void *o2_mem_addr(const struct o2_mem *mem);

/** The region's length. Any thread. */
size_t o2_mem_length(const struct o2_mem *mem);

#ifdef __cplusplus
}
#endif

#endif /* O2_MEM_H */
