/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On the model every address is a valid NID, and tools such as perftest also open a TCP connection
 * to the address that they are given. Only loopback is let through, so that it stays on this host.
 */
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "shim.h"

static bool
is_local_ipv4(uint32_t network_order)
{
	return network_order == INADDR_ANY || ntohl(network_order) >> 24 == IN_LOOPBACKNET;
}

static bool
leaves_the_host(__CONST_SOCKADDR_ARG to, socklen_t length)
{
	if (length >= sizeof(struct sockaddr_in) && to.__sockaddr__->sa_family == AF_INET)
		return !is_local_ipv4(to.__sockaddr_in__->sin_addr.s_addr);
	if (length < sizeof(struct sockaddr_in6) || to.__sockaddr__->sa_family != AF_INET6)
		return false;

	const struct in6_addr *addr = &to.__sockaddr_in6__->sin6_addr;

	if (IN6_IS_ADDR_V4MAPPED(addr))
		return !is_local_ipv4(addr->s6_addr32[3]);
	return !IN6_IS_ADDR_LOOPBACK(addr) && !IN6_IS_ADDR_UNSPECIFIED(addr);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
EXPORT int
connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t length)
{
	if (leaves_the_host(to, length)) {
		errno = EPERM;
		return -1;
	}
	return REAL(connect)(fd, to, length);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
