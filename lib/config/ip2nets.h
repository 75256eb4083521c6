/* SPDX-License-Identifier: BSD-3-Clause */
/* Matches this host against the address ranges with which an ip2nets rule picks its hosts. */
#ifndef O2_CONFIG_IP2NETS_H
#define O2_CONFIG_IP2NETS_H

#include "reading.h"

/* What one rule's ranges have matched so far. */
struct ip2nets_match {
	bool found;                /* an address of this host is in a range */
	unsigned int device_count; /* the interfaces that have such an address */
	char devices[O2_MAX_NIS][IF_NAMESIZE];
};

/*
 * Adds what a range such as "192.0.2.[1-8]" matches. A NID that is set already counts as an
 * address of this host, so that a file can be checked for another host.
 */
int ip2nets_match_range(struct reading *reading, size_t line, const char *range,
                        struct ip2nets_match *match);

bool ip2nets_has_device(const struct ip2nets_match *match, const char *device);

/* Fails, because no rule gives this host an o2ib network. */
int ip2nets_no_match(struct reading *reading, size_t line);

#endif /* O2_CONFIG_IP2NETS_H */
