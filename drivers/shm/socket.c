/* SPDX-License-Identifier: BSD-3-Clause */
/* Unix sockets between the processes of one user, and packets that carry file descriptors. */
#include "socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(SHM_FDS_MAX * sizeof(int))];
};

static socklen_t
name_socket(struct sockaddr_un *name, const char *space, uint32_t addr, uint16_t service)
{
	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	int length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
	                      "o2pmd/%u/%s/%u.%u.%u.%u:%u", geteuid(), space, addr >> 24,
	                      addr >> 16 & 0xff, addr >> 8 & 0xff, addr & 0xff, service);

	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/* Close the socket, and return the error that made it useless. */
static int
abandon(int sock, int code)
{
	close(sock);
	return code;
}

/* An abstract name has no permissions, so each end asks the kernel who the other is. */
static int
require_own_user(int sock)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
		return abandon(sock, -errno);
	return peer.uid == geteuid() ? sock : abandon(sock, -EPERM);
}

static int
open_socket(const char *space, uint32_t addr, uint16_t service, bool listening)
{
	struct sockaddr_un name;
	socklen_t size = name_socket(&name, space, addr, service);
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);

	if (sock < 0)
		return -errno;
	if (listening ? bind(sock, (struct sockaddr *)&name, size) != 0 ||
	                        listen(sock, SOMAXCONN) != 0
	              : connect(sock, (struct sockaddr *)&name, size) != 0)
		return abandon(sock, -errno);
	return sock;
}

int
shm_socket_listen(const char *space, uint32_t addr, uint16_t service)
{
	return open_socket(space, addr, service, true);
}

int
shm_socket_dial(const char *space, uint32_t addr, uint16_t service)
{
	int sock = open_socket(space, addr, service, false);

	return sock < 0 ? sock : require_own_user(sock);
}

int
shm_socket_accept(int listener)
{
	int sock = accept4(listener, NULL, NULL, SOCKET_FLAGS);

	return sock < 0 ? -errno : require_own_user(sock);
}

int
shm_socket_send(int sock, struct shm_packet *packet, const struct shm_fds *fds)
{
	union rights rights = {0};
	struct iovec body = {packet, sizeof(*packet)};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

	packet->version = SHM_VERSION;
	if (fds != NULL && fds->count > 0) {
		size_t size = fds->count * sizeof(int);

		rights.header.cmsg_len = CMSG_LEN(size);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds->at, size);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(size);
	}
	if (sendmsg(sock, &message, MSG_NOSIGNAL) >= 0)
		return 0;
	/* File descriptors in transit count against "ulimit -n" too. */
	return errno == ETOOMANYREFS ? -EMFILE : -errno;
}

void
shm_socket_refuse(int sock, int reason)
{
	struct shm_packet packet;

	memset(&packet, 0, sizeof(packet));
	packet.type = SHM_PACKET_REJECT;
	packet.hello.refusal = reason;
	shm_socket_send(sock, &packet, NULL);
}

int
shm_socket_receive(int sock, struct shm_packet *packet, struct shm_fds *fds)
{
	union rights rights;
	struct iovec body = {packet, sizeof(*packet)};
	struct msghdr message = {.msg_iov = &body,
	                         .msg_iovlen = 1,
	                         .msg_control = &rights,
	                         .msg_controllen = sizeof(rights)};
	ssize_t size = recvmsg(sock, &message, MSG_CMSG_CLOEXEC);

	/* If the peer closed with our packets unread, Linux says so once, ahead of its last ones.
	 */
	if (size < 0 && errno == ECONNRESET)
		size = recvmsg(sock, &message, MSG_CMSG_CLOEXEC);
	fds->count = 0;
	if (size < 0)
		return -errno;

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	if (header != NULL && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		fds->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->at, CMSG_DATA(header), fds->count * sizeof(int));
	}
	if (size == 0)
		return -ECONNRESET;
	if (message.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	if (size != sizeof(*packet) || message.msg_flags & MSG_TRUNC ||
	    packet->version != SHM_VERSION)
		return -EPROTO;
	return 0;
}

void
shm_fds_close(struct shm_fds *fds)
{
	for (unsigned int i = 0; i < fds->count; i++)
		if (fds->at[i] >= 0)
			close(fds->at[i]);
	fds->count = 0;
}
