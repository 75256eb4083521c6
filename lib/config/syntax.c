/* SPDX-License-Identifier: BSD-3-Clause */
/* The options whose text has a structure: CPU lists, NID lists and the interface. */
#include "syntax.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "o2_conf.h"
#include "o2_hosts.h"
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

int
own_nids_expand(const char *text, FILE *out, struct o2_error *error)
{
	char nid[O2_NID_TEXT_SIZE];
	struct o2_nid_list *list;
	int rc = o2_nid_list_resolve(text, &list, error);

	if (rc != 0)
		return rc;
	if (o2_nid_list_count(list) == 0)
		rc = error_set(error, -EINVAL, "\"%.64s\" is not a NID such as 192.0.2.1@o2ib",
		               text);
	if (o2_nid_list_count(list) > O2_MAX_NIS)
		rc = error_set(error, -ERANGE,
		               "\"%.64s\" names more than the %d NIDs that a node may have", text,
		               O2_MAX_NIS);
	for (uint64_t i = 0; rc == 0 && i < o2_nid_list_count(list); i++)
		fprintf(out, "%s%s", i > 0 ? "," : "", o2_nid_format(o2_nid_list_at(list, i), nid));
	o2_nid_list_free(list);
	return rc;
}

bool
interface_name_set(char name[IF_NAMESIZE], const char *text, size_t length)
{
	if (length == 0 || length >= IF_NAMESIZE || strcspn(text, "@,/ \t\r\n\v\f") < length)
		return false;
	memcpy(name, text, length);
	name[length] = '\0';
	return true;
}

int
interfaces_next(const char **text, char name[IF_NAMESIZE], uint32_t *net, struct o2_error *error)
{
	const char *start = *text;
	size_t length = strcspn(start, "@,");
	int shown = (int)RTE_MIN(strcspn(start, ","), (size_t)64);

	if (*start == '\0')
		return 0;
	if (!interface_name_set(name, start, length))
		return error_set(error, -EINVAL, "\"%.*s\" is not an interface such as ib0", shown,
		                 start);
	*text += length;
	*net = 0;
	if ((nid_scan_char(text, '@') && !nid_scan_net(text, net)) ||
	    (**text != '\0' && !nid_scan_char(text, ',')))
		return error_set(error, -EINVAL,
		                 "in \"%.*s\", what follows \"@\" is not a network such as o2ib1",
		                 shown, start);
	return 1;
}

int
interfaces_check(const char *text, struct o2_error *error)
{
	char name[IF_NAMESIZE];
	unsigned int count = 0;
	uint32_t net;
	int rc;

	while ((rc = interfaces_next(&text, name, &net, error)) > 0)
		if (++count > O2_MAX_NIS)
			return error_set(error, -ERANGE, "more than %d interfaces", O2_MAX_NIS);
	return rc;
}

int
interface_nid(const char *name, uint32_t net, o2_nid_t *nid, struct o2_error *error)
{
	struct ifaddrs *all;
	int rc;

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
