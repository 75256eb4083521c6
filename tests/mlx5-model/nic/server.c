/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes requests from the shims, one at a time, and keeps the device's timer. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "nic.h"

static int epoll_fd;
static int listen_fd;
static int hangups_fd;

/* What epoll hands back with a descriptor. */
union source {
	struct {
		int fd;
		pid_t pid;
	};
	uint64_t word;
};

static void
watch(int fd, pid_t pid)
{
	const union source source = {.fd = fd, .pid = pid};

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
	          &(struct epoll_event){.events = EPOLLIN, .data.u64 = source.word});
}

int
server_open(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
	    (int)sizeof(address.sun_path))
		return -ENAMETOOLONG;
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	hangups_fd = event_pipes_init();
	listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (epoll_fd < 0 || hangups_fd < 0 || listen_fd < 0 ||
	    bind(listen_fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(listen_fd, SOMAXCONN) != 0)
		return -errno;
	watch(listen_fd, 0);
	watch(hangups_fd, 0);
	return 0;
}

static void
accept_client(void)
{
	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;

	if (fd >= 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0)
		watch(fd, peer.pid);
}

static int
run_command(pid_t pid, const struct model_request *request, struct model_reply *reply, int *fd)
{
	_Alignas(uint64_t) uint8_t in[COMMAND_MAX] = {0}, out[COMMAND_MAX] = {0};
	struct call call = {.pid = pid, .inode = request->inode, .in = in, .out = out, .fd = -1};
	uint64_t response = 0;
	size_t size = 0;
	int status;

	if (request->length > sizeof(in))
		return -EINVAL;
	if (!dma_read(pid, request->address, in, request->length))
		return -EFAULT;
	/* What was closed before this command was issued is gone before it runs. */
	event_pipes_reap();
	if (request->op == MODEL_CM_COMMAND)
		status = cm_command(&call, &response, &size);
	else
		status = verbs_command(&call, &response, &size);
	if (status < 0)
		return status;
	*fd = call.fd;
	reply->fd_address = call.fd >= 0 ? response : 0;
	return size <= sizeof(out) && dma_write(pid, response, out, size) ? 0 : -EFAULT;
}

static int
register_dmabuf(pid_t pid, const struct model_request *request)
{
	struct model_dmabuf dmabuf;
	int status;

	if (!dma_read(pid, request->address, &dmabuf, sizeof(dmabuf)))
		return -EFAULT;
	status = verbs_register_dmabuf(request->inode, &dmabuf);
	return dma_write(pid, request->address, &dmabuf, sizeof(dmabuf)) ? status : -EFAULT;
}

static int
run_request(pid_t pid, const struct model_request *request, struct model_reply *reply, int *fd)
{
	char text[128] = "";

	switch (request->op) {
	case MODEL_OPEN_CM:
		return cm_open(fd);
	case MODEL_VERBS_COMMAND:
	case MODEL_CM_COMMAND:
		return run_command(pid, request, reply, fd);
	case MODEL_DOORBELL:
		return doorbell_store(pid, request->address, request->value, reply);
	case MODEL_VIOLATION:
		dma_read(pid, request->address, text, request->length % sizeof(text));
		violation("%s", text);
		return 0;
	case MODEL_STEP:
		doorbell_step();
		return 0;
	case MODEL_REGISTER_DMABUF:
		return register_dmabuf(pid, request);
	case MODEL_READ_COUNTERS:
		return dma_write(pid, request->address, &counters, sizeof(counters)) ? 0 : -EFAULT;
	case MODEL_LOSE_ACKS:
		return cm_lose_acks(request->address, request->length);
	}
	return -EINVAL;
}

static void
send_reply(int client_fd, struct model_reply *reply, int passed_fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct cmsghdr *rights = (struct cmsghdr *)control;
	struct iovec iov = {reply, sizeof(*reply)};
	struct msghdr message = {.msg_iov = &iov, .msg_iovlen = 1};

	if (passed_fd >= 0) {
		rights->cmsg_level = SOL_SOCKET;
		rights->cmsg_type = SCM_RIGHTS;
		rights->cmsg_len = CMSG_LEN(sizeof(int));
		memcpy(CMSG_DATA(rights), &passed_fd, sizeof(int));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	sendmsg(client_fd, &message, MSG_NOSIGNAL);
	if (passed_fd >= 0)
		close(passed_fd);
}

static void
serve_client(union source client)
{
	struct model_reply reply = {0};
	struct model_request request;
	int passed_fd = -1;

	if (recv(client.fd, &request, sizeof(request), 0) != sizeof(request)) {
		close(client.fd);
		return;
	}
	reply.status = run_request(client.pid, &request, &reply, &passed_fd);
	send_reply(client.fd, &reply, passed_fd);
}

/* epoll_wait() counts in milliseconds, so ppoll() does the timed waiting. */
static bool
await_event(struct epoll_event *event, uint64_t deadline)
{
	if (deadline != NEVER) {
		uint64_t now = now_us(), left = deadline > now ? deadline - now : 0;
		const struct timespec timeout = {left / 1000000, left % 1000000 * 1000};

		if (ppoll(&(struct pollfd){.fd = epoll_fd, .events = POLLIN}, 1, &timeout, NULL) !=
		    1)
			return false;
	}
	return epoll_wait(epoll_fd, event, 1, deadline == NEVER ? -1 : 0) == 1;
}

void
server_run(int stop_fd)
{
	watch(stop_fd, 0);
	for (;;) {
		/* QPs go first, since their work adds CQEs. */
		uint64_t qp_deadline = qp_tick();
		uint64_t cq_deadline = cq_tick();
		struct epoll_event event;
		union source source;

		if (!await_event(&event, MIN(qp_deadline, cq_deadline)))
			continue;
		source.word = event.data.u64;
		if (source.fd == stop_fd)
			return;
		if (source.fd == listen_fd)
			accept_client();
		else if (source.fd == hangups_fd)
			event_pipes_reap();
		else
			serve_client(source);
	}
}
