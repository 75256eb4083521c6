/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Registered memory.
 *
 * Any memory can be sent from and received into. But a device moves bulk data only within a
 * **region**, which is memory that has been registered with it, so bulk data outside one is copied
 * through a bounce buffer. To avoid that copy, allocate or register a region, and name it in the
 * member "mem" of each descriptor. A region is valid on every port of its node.
 *
 * These calls may block, and may run on any thread while traffic flows.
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
 * A peer normally gets a key to one sink for one transfer, through a memory window. Where the
 * device has no windows, sinks are bounced. This flag avoids that copy by letting peers write to
 * the whole region through one long-lived key. It has no effect on other devices.
 */
#define O2_MEM_EXPOSE (1U << 0)

/**
 * Allocate page-aligned memory that suits the device, and register it.
 *
 * @param port The port that will use it.
 * @param length Its size in bytes.
 * @param flags O2_MEM_*.
 * @param[out] mem The caller ends it with o2_mem_free(), or leaves it to o2_port_close().
 * @param[out] error Describes a failure. May be NULL.
 * @return 0; -EINVAL for no length or unknown flags; -ENOMEM, also for the memlock limit.
 */
int o2_mem_alloc(struct o2_port *port, size_t length, uint32_t flags, struct o2_mem **mem,
                 struct o2_error *error);

/**
 * Register the application's own memory at @p addr, which must stay mapped until o2_mem_free().
 * The other parameters are o2_mem_alloc()'s.
 *
 * @return As o2_mem_alloc(); also -EFAULT if the range is not mapped, and -E2BIG if it exceeds
 *   the device's largest region.
 */
int o2_mem_register(struct o2_port *port, void *addr, size_t length, uint32_t flags,
                    struct o2_mem **mem, struct o2_error *error);

/**
 * Copies between device memory and host memory, in either direction, as cudaMemcpy() does with
 * cudaMemcpyDefault. It runs on a queue's thread, must have finished when it returns, and must not
 * call the library.
 */
typedef void o2_copy_fn(void *to, const void *from, size_t length, void *arg);

/** The memory of a GPU or another device. Later releases take members from reserved. */
struct o2_dmabuf {
	int fd;          /**< The dma-buf. The library keeps a duplicate. */
	uint32_t flags;  /**< O2_MEM_*. */
	uint64_t offset; /**< Where the region starts in the dma-buf. */
	size_t length;
	/**
	 * The address by which descriptors name the region's first byte, such as a device pointer.
	 * It has the same offset within a page as offset. The CPU never reads or writes it.
	 */
	void *addr;
	/**
	 * May be NULL. With it, small payloads travel inline, and scattered sinks are bounced, as
	 * in host memory. Without it, every payload that we send moves by RDMA, and a descriptor
	 * that would need a copy fails with -EOPNOTSUPP: one that accepts an inline PUT, a GET that
	 * is answered inline, and a sink that is scattered or has neither a window nor
	 * O2_MEM_EXPOSE.
	 */
	o2_copy_fn *copy;
	void *copy_arg;
	uint64_t reserved[4]; /**< Zero. */
};

/**
 * Register device memory. Like any region, it survives the removal and return of the RDMA device.
 *
 * @param port The port that will use it.
 * @param dmabuf The memory, which is read before the call returns.
 * @param[out] mem The caller ends it with o2_mem_free(), or leaves it to o2_port_close().
 * @param[out] error Describes a failure. May be NULL.
 * @return As o2_mem_alloc(); also -EBADF, and -EOPNOTSUPP if the driver, the device or the kernel
 *   cannot register a dma-buf.
 */
int o2_mem_register_dmabuf(struct o2_port *port, const struct o2_dmabuf *dmabuf,
                           struct o2_mem **mem, struct o2_error *error);

/**
 * Unregister a region, and free its memory if o2_mem_alloc() made it. Every descriptor that names
 * it must have been collected, and every portal entry have had its last event. If such a descriptor
 * is still in flight, the call logs the mistake, counts it as "misuses", and leaves the region to
 * o2_port_close(). Looking for one takes time in proportion to "ntx".
 *
 * @param mem A region whose port is still open, or NULL.
 */
void o2_mem_free(struct o2_mem *mem);

/** Where the region starts. */
void *o2_mem_addr(const struct o2_mem *mem);

/** The region's length. */
size_t o2_mem_length(const struct o2_mem *mem);

#ifdef __cplusplus
}
#endif

#endif /* O2_MEM_H */
