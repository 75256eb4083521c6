/* SPDX-License-Identifier: BSD-3-Clause */
/* This host's IPv4 addresses and their RDMA devices. */
#include "host.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

static struct sockaddr_in
socket_address(uint32_t addr, uint16_t port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(addr)}};
}

size_t
host_addresses(struct host_address addresses[MAX_ADDRESSES])
{
	struct ifaddrs *list;
	size_t count = 0;

	if (getifaddrs(&list) != 0)
		return 0;
	for (struct ifaddrs *at = list; at != NULL && count < MAX_ADDRESSES; at = at->ifa_next) {
		if (at->ifa_addr == NULL || at->ifa_addr->sa_family != AF_INET ||
		    (at->ifa_flags & IFF_LOOPBACK) != 0)
			continue;
		addresses[count].addr =
			ntohl(((struct sockaddr_in *)at->ifa_addr)->sin_addr.s_addr);
		/* "ib0:1" is a label on ib0. */
		snprintf(addresses[count++].interface, IF_NAMESIZE, "%.*s",
		         (int)strcspn(at->ifa_name, ":"), at->ifa_name);
	}
	freeifaddrs(list);
	return count;
}

uint32_t
host_source_for(uint32_t addr)
{
	struct sockaddr_in address = socket_address(addr, 1);
	socklen_t length = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool routed;

	if (fd < 0)
		return 0;
	routed = connect(fd, (struct sockaddr *)&address, length) == 0 &&
	         getsockname(fd, (struct sockaddr *)&address, &length) == 0;
	close(fd);
	return routed ? ntohl(address.sin_addr.s_addr) : 0;
}

int
host_bind(uint32_t addr, uint16_t port, struct host_device *device)
{
	struct sockaddr_in address = socket_address(addr, port);
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id = NULL;
	int rc = 0;

	if (channel == NULL)
		return -ENODEV;
	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) != 0 ||
	    rdma_bind_addr(id, (struct sockaddr *)&address) != 0) {
		rc = -errno;
	} else if (id->verbs == NULL) {
		rc = -ENODEV;
	} else if (device != NULL) {
		snprintf(device->name, sizeof(device->name), "%s",
		         ibv_get_device_name(id->verbs->device));
		device->port = id->port_num;
	}
	if (id != NULL)
		rdma_destroy_id(id);
	rdma_destroy_event_channel(channel);
	return rc;
}

bool
host_lacks_file_descriptors(void)
{
	int fds[8];
	size_t count = 0;
	bool lacks;

	while (count < sizeof(fds) / sizeof(fds[0]) && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	lacks = count < sizeof(fds) / sizeof(fds[0]);
	while (count > 0)
		close(fds[--count]);
	return lacks;
}

char *
host_read(char *text, size_t size, const char *format, ...)
{
	char pattern[PATH_MAX];
	va_list args;
	glob_t found;
	FILE *file;

	va_start(args, format);
	vsnprintf(pattern, sizeof(pattern), format, args);
	va_end(args);
	text[0] = '\0';
	if (glob(pattern, 0, NULL, &found) != 0)
		return text;
	file = fopen(found.gl_pathv[0], "re");
	globfree(&found);
	if (file == NULL)
		return text;
	if (fgets(text, (int)size, file) == NULL)
		text[0] = '\0';
	fclose(file);
	text[strcspn(text, "\n")] = '\0';
	return text;
}
