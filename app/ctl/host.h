/* SPDX-License-Identifier: BSD-3-Clause */
/* This host's IPv4 addresses, which are in host byte order, and their RDMA devices. */
#ifndef O2CTL_HOST_H
#define O2CTL_HOST_H

#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ADDRESSES 256

struct host_address {
	uint32_t addr;
	char interface[IF_NAMESIZE];
};

/* All but loopback's. Returns how many. */
size_t host_addresses(struct host_address addresses[MAX_ADDRESSES]);

/* The source address for traffic to addr, or 0 without a route. Nothing is sent. */
uint32_t host_source_for(uint32_t addr);

struct host_device {
	char name[64];
	uint8_t port;
};

/*
 * Binds through rdma_cm for a moment, without listening. Returns 0 and the address's device
 * (device may be NULL), or a negative errno value.
 */
int host_bind(uint32_t addr, uint16_t port, struct host_device *device);

/* Whether this process could not open the few files that a look at an RDMA device takes. */
bool host_lacks_file_descriptors(void);

/* The first line of the first file that matches a pattern, or "". Returns text. */
char *host_read(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif /* O2CTL_HOST_H */
