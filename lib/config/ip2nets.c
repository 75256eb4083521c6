/* SPDX-License-Identifier: BSD-3-Clause */
/* Matches this host against the address ranges with which an ip2nets rule picks its hosts. */
#include "ip2nets.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <string.h>

#include "syntax.h"

#define O2IB (O2_NET_TYPE_O2IB << 16)

bool
ip2nets_has_device(const struct ip2nets_match *match, const char *device)
{
	for (unsigned int i = 0; i < match->device_count; i++)
		if (strcmp(match->devices[i], device) == 0)
			return true;
	return false;
}

static int
match_interfaces(const struct o2_nid_list *range, struct ip2nets_match *match)
{
	struct ifaddrs *all;

	if (getifaddrs(&all) != 0)
		return -errno;
	for (const struct ifaddrs *one = all; one != NULL; one = one->ifa_next) {
		const struct sockaddr_in *address = (const void *)one->ifa_addr;

		if (address == NULL || address->sin_family != AF_INET ||
		    !o2_nid_list_contains(range,
		                          o2_nid_make(O2IB, ntohl(address->sin_addr.s_addr))))
			continue;
		/* A range such as "*.*.*.*" is not meant to pick the loopback interface. */
		if ((one->ifa_flags & IFF_LOOPBACK) != 0 &&
		    o2_nid_list_contains(range, o2_nid_make(O2IB, INADDR_LOOPBACK + (1 << 24))))
			continue;
		match->found = true;
		if (match->device_count < O2_MAX_NIS && !ip2nets_has_device(match, one->ifa_name))
			match->device_count +=
				interface_name_set(match->devices[match->device_count],
			                           one->ifa_name, strlen(one->ifa_name));
	}
	freeifaddrs(all);
	return 0;
}

int
ip2nets_match_range(struct reading *reading, size_t line, const char *range,
                    struct ip2nets_match *match)
{
	const struct o2_conf *conf = reading->conf;
	struct o2_nid_list *list;
	char *nids;
	int rc;

	if (asprintf(&nids, "%s@o2ib", range) < 0)
		return source_fault(&reading->source, line, -ENOMEM, "out of memory");
	rc = o2_nid_list_parse(nids, &list, NULL);
	free(nids);
	if (rc != 0)
		return source_fault(&reading->source, line, rc,
		                    "ip2nets: \"%.64s\" is not a range of addresses such as "
		                    "192.0.2.[1-8] or 192.0.2.*",
		                    range);
	for (uint32_t i = 0; *conf->site->named_nids != '\0' && i < conf->ni_count; i++)
		match->found |= o2_nid_list_contains(
			list, o2_nid_make(O2IB, o2_nid_addr(conf->nis[i].nid)));
	rc = match_interfaces(list, match);
	o2_nid_list_free(list);
	if (rc != 0)
		return source_fault(&reading->source, line, rc,
		                    "ip2nets: cannot list the interfaces: %s", strerror(-rc));
	return 0;
}

int
ip2nets_no_match(struct reading *reading, size_t line)
{
	return source_fault(&reading->source, line, -EINVAL,
	                    "no rule of ip2nets for an o2ib network matches an address of this "
	                    "host; 'ip -4 address' lists them");
}
