/* SPDX-License-Identifier: BSD-3-Clause */
/* Unix sockets between the processes of one user, and notes with descriptors over them. */
#include "link.h"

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
name_link(struct sockaddr_un *name, const char *space, uint32_t addr, uint16_t service)
{
	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	int length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
	                      "o2pmd/%u/%s/%u.%u.%u.%u:%u", geteuid(), space, addr >> 24,
	                      addr >> 16 & 0xff, addr >> 8 & 0xff, addr & 0xff, service);

	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int
abandon(int link, int code)
{
	close(link);
	return code;
}

/* An abstract name has no permissions, so each end asks the kernel who the other is. */
static int
require_own_user(int link)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
		return abandon(link, -errno);
	return peer.uid == geteuid() ? link : abandon(link, -EPERM);
}

static int
open_link(const char *space, uint32_t addr, uint16_t service, bool listening)
{
	struct sockaddr_un name;
	socklen_t size = name_link(&name, space, addr, service);
	int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);

	if (link < 0)
		return -errno;
	if (listening ? bind(link, (struct sockaddr *)&name, size) != 0 ||
	                        listen(link, SOMAXCONN) != 0
	              : connect(link, (struct sockaddr *)&name, size) != 0)
		return abandon(link, -errno);
	return link;
}

int
shm_link_listen(const char *space, uint32_t addr, uint16_t service)
{
	return open_link(space, addr, service, true);
}

int
shm_link_dial(const char *space, uint32_t addr, uint16_t service)
{
	int link = open_link(space, addr, service, false);

	return link < 0 ? link : require_own_user(link);
}

int
shm_link_accept(int listener)
{
	int link = accept4(listener, NULL, NULL, SOCKET_FLAGS);

	return link < 0 ? -errno : require_own_user(link);
}

int
shm_link_send(int link, struct shm_note *note, const struct shm_fds *fds)
{
	union rights rights = {0};
	struct iovec body = {note, sizeof(*note)};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

	note->version = SHM_VERSION;
	if (fds != NULL && fds->count > 0) {
		size_t size = fds->count * sizeof(int);

		rights.header.cmsg_len = CMSG_LEN(size);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds->at, size);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(link, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int
shm_link_receive(int link, struct shm_note *note, struct shm_fds *fds)
{
	union rights rights;
	struct iovec body = {note, sizeof(*note)};
	struct msghdr message = {.msg_iov = &body,
	                         .msg_iovlen = 1,
	                         .msg_control = &rights,
	                         .msg_controllen = sizeof(rights)};
	ssize_t size = recvmsg(link, &message, MSG_CMSG_CLOEXEC);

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
	if (size != sizeof(*note) || message.msg_flags & MSG_TRUNC || note->version != SHM_VERSION)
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
