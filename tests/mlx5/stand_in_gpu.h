/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Device memory on the model. A memfd is the dma-buf, and its device address is mapped PROT_NONE,
 * so a test crashes if the library touches it.
 */
#ifndef O2_TESTS_STAND_IN_GPU_H
#define O2_TESTS_STAND_IN_GPU_H

#include "o2pmd.h"

#define REGION_SIZE (3 * O2_MTU)

enum kind {
	HOST,
	DEVICE,
	DEVICE_WITH_COPY,
};

/* One side's memory. */
struct memory {
	struct o2_mem *mem;
	uint8_t *addr;       /* by which descriptors name it */
	uint8_t *contents;   /* by which the test, and the copy function, reach it */
	unsigned int copies; /* calls of the copy function */
};

/* The caller closes its file descriptor. */
struct o2_dmabuf make_dmabuf(struct memory *memory);
/* Makes and registers a region. flags are O2_MEM_*. */
void memory_open(struct memory *memory, struct o2_port *port, enum kind kind, uint32_t flags);
/* After the port has closed. */
void memory_close(struct memory *memory);

#endif /* O2_TESTS_STAND_IN_GPU_H */
