/* SPDX-License-Identifier: BSD-3-Clause */
/* Each thread's connection to the NIC process. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "control.h"
#include "shim.h"
#include "step.h"

PER_THREAD int link_fd;
PER_THREAD pid_t link_owner; /* A forked child must not talk over its parent's connection. */

static pthread_key_t thread_exit_key;
static struct sockaddr_un nic_address = {.sun_family = AF_UNIX};

static void
link_close(void *unused)
{
	(void)unused;
	if (link_owner == getpid())
		close(link_fd);
	link_owner = 0;
}

__attribute__((constructor)) static void
link_init(void)
{
	const char *path = getenv(MODEL_SOCKET_ENV);

	if (path != NULL)
		strncpy(nic_address.sun_path, path, sizeof(nic_address.sun_path) - 1);
	pthread_key_create(&thread_exit_key, link_close);
}

static int
link_open(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (syscall(SYS_connect, fd, &nic_address, sizeof(nic_address)) != 0) {
		close(fd);
		return -ENODEV;
	}
	link_fd = fd;
	link_owner = getpid();
	pthread_setspecific(thread_exit_key, &link_fd);
	return 0;
}

/* Raw system calls are not cancellation points, so a request is never left without its reply. */
int
nic_call(const struct model_request *request, struct model_reply *reply, int *fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct iovec iov = {reply, sizeof(*reply)};
	struct msghdr message = {.msg_iov = &iov,
	                         .msg_iovlen = 1,
	                         .msg_control = control,
	                         .msg_controllen = sizeof(control)};
	long done = link_owner == getpid() ? 0 : link_open();

	memset(reply, 0, sizeof(*reply));
	if (done < 0)
		return done;
	do
		done = syscall(SYS_sendto, link_fd, request, sizeof(*request), MSG_NOSIGNAL, NULL,
		               0);
	while (done < 0 && errno == EINTR);
	if (done < 0)
		return -EIO;
	do
		done = syscall(SYS_recvmsg, link_fd, &message, MSG_CMSG_CLOEXEC);
	while (done < 0 && errno == EINTR);
	if (done != sizeof(*reply))
		return -EIO;
	if (message.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	if (fd != NULL && message.msg_controllen > 0)
		memcpy(fd, CMSG_DATA((struct cmsghdr *)control), sizeof(*fd));
	return reply->status;
}

EXPORT void
mlx5_model_step(void)
{
	struct model_reply reply;

	nic_call(&(struct model_request){.op = MODEL_STEP}, &reply, NULL);
}

EXPORT void
mlx5_model_read_counters(struct mlx5_model_counters *counters)
{
	const struct model_request request = {.op = MODEL_READ_COUNTERS,
	                                      .address = (uintptr_t)counters};
	struct model_reply reply;

	nic_call(&request, &reply, NULL);
}

EXPORT int
mlx5_model_lose_acks(uint32_t addr, uint32_t count)
{
	const struct model_request request = {
		.op = MODEL_LOSE_ACKS, .address = addr, .length = count};
	struct model_reply reply;

	return nic_call(&request, &reply, NULL);
}
