/* SPDX-License-Identifier: BSD-3-Clause */
/* The options whose text has a structure: CPU lists, NID lists and the interface. */
#include "syntax.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "common/errors.h"
#include "wire/nid_text.h"

static bool
scan_cpus(const char **text, cpu_set_t *cpus)
{
	uint32_t first, last;

	if (!nid_scan_number(text, CPU_SETSIZE - 1, &first))
		return false;
	last = first;
	if (nid_scan_char(text, '-') &&
	    (!nid_scan_number(text, CPU_SETSIZE - 1, &last) || last < first))
		return false;
	for (uint32_t cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, cpus);
	return true;
}

int
cpu_list_parse(const char *text, cpu_set_t *cpus, struct o2_error *error)
{
	const char *next = text;
	bool good;

	CPU_ZERO(cpus);
	if (*text == '\0')
		return 0;
	do
		good = scan_cpus(&next, cpus);
	while (good && nid_scan_char(&next, ','));
	if (!good || *next != '\0')
		return error_set(error, -EINVAL,
		                 "\"%.64s\" is not a list of CPUs in 0..%d, such as 0,2-5", text,
		                 CPU_SETSIZE - 1);
	return 0;
}

int
cpu_list_check(const char *text, struct o2_error *error)
{
	cpu_set_t cpus;

	return cpu_list_parse(text, &cpus, error);
}

int
nid_list_check(const char *text, struct o2_error *error)
{
	struct o2_nid_list *list;
	int rc = o2_nid_list_parse(text, &list, error);
	uint64_t count;

	if (rc != 0)
		return rc;
	count = o2_nid_list_count(list);
	o2_nid_list_free(list);
	return count > 0 ? 0 : error_set(error, -EINVAL, "\"%.64s\" names no NID", text);
}

static int
interface_parse(const char *text, char name[IF_NAMESIZE], uint32_t *net, struct o2_error *error)
{
	size_t length = strcspn(text, "@");

	if (length == 0 || length >= IF_NAMESIZE)
		return error_set(error, -EINVAL, "\"%.64s\" is not an interface such as ib0", text);
	snprintf(name, IF_NAMESIZE, "%.*s", (int)length, text);
	*net = O2_NET_TYPE_O2IB << 16;
	return text[length] == '@' ? o2_net_parse(text + length + 1, net, error) : 0;
}

int
interface_check(const char *text, struct o2_error *error)
{
	char name[IF_NAMESIZE];
	uint32_t net;

	return interface_parse(text, name, &net, error);
}

int
interface_nid(const char *text, o2_nid_t *nid, struct o2_error *error)
{
	struct ifaddrs *all;
	char name[IF_NAMESIZE];
	uint32_t net;
	int rc = interface_parse(text, name, &net, error);

	if (rc != 0)
		return rc;
	if (getifaddrs(&all) != 0)
		return error_set(error, -ENODEV, "cannot list the interfaces: %s", strerror(errno));
	rc = -ENODEV;
	for (const struct ifaddrs *one = all; one != NULL && rc != 0; one = one->ifa_next) {
		const struct sockaddr_in *address = (const void *)one->ifa_addr;

		if (address == NULL || address->sin_family != AF_INET ||
		    strcmp(one->ifa_name, name) != 0)
			continue;
		*nid = o2_nid_make(net, ntohl(address->sin_addr.s_addr));
		rc = 0;
	}
	freeifaddrs(all);
	if (rc != 0)
		return error_set(error, rc, "interface %s %s", name,
		                 if_nametoindex(name) == 0 ? "does not exist on this host"
		                                           : "has no IPv4 address");
	return 0;
}
