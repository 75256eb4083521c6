/* SPDX-License-Identifier: BSD-3-Clause */
/* Pipes that serve as completion, asynchronous and CM event channels. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nic.h"

#define PIPE_CAPACITY 65536

static LIST_HEAD(, event_pipe) pipes;
static int hangups_fd;

int
event_pipes_init(void)
{
	hangups_fd = epoll_create1(EPOLL_CLOEXEC);
	return hangups_fd;
}

struct event_pipe *
event_pipe_open(int *client_fd, void (*closed)(void *owner), void *owner)
{
	struct event_pipe *pipe;
	struct stat st;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return NULL;
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	fstat(ends[1], &st);
	pipe = must_alloc(sizeof(*pipe));
	*pipe = (struct event_pipe){.fd = ends[1],
	                            .inode = st.st_ino,
	                            .references = 1,
	                            .closed = closed,
	                            .owner = owner};
	LIST_INSERT_HEAD(&pipes, pipe, link);
	/* With no events asked for, only the loss of the last reader is reported. */
	epoll_ctl(hangups_fd, EPOLL_CTL_ADD, pipe->fd,
	          &(struct epoll_event){.events = EPOLLONESHOT, .data.ptr = pipe});
	*client_fd = ends[0];
	return pipe;
}

struct event_pipe *
event_pipe_find(uint64_t inode)
{
	struct event_pipe *pipe;

	LIST_FOREACH(pipe, &pipes, link)
		if (pipe->inode == inode)
			break;
	return pipe;
}

void
event_pipe_release(struct event_pipe *pipe)
{
	if (--pipe->references > 0)
		return;
	LIST_REMOVE(pipe, link);
	close(pipe->fd);
	free(pipe);
}

void
event_pipes_reap(void)
{
	struct epoll_event event;

	while (epoll_wait(hangups_fd, &event, 1, 0) == 1) {
		struct event_pipe *pipe = event.data.ptr;

		if (pipe->closed != NULL)
			pipe->closed(pipe->owner);
		event_pipe_release(pipe);
	}
}

void
event_pipe_post(struct event_pipe *pipe, const void *event, size_t size)
{
	/* Fails only if the client has gone, or has left thousands of events unread. */
	ssize_t ignored = write(pipe->fd, event, size);

	(void)ignored;
}

/* The reading end is borrowed: to keep one would hide the client's close(). */
static size_t
take_unread(const struct event_pipe *pipe, uint8_t events[PIPE_CAPACITY])
{
	char path[32];
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", pipe->fd);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return 0;
	length = read(fd, events, PIPE_CAPACITY);
	close(fd);
	return length > 0 ? length : 0;
}

unsigned int
event_pipe_recall(struct event_pipe *pipe, uint64_t handle, size_t size)
{
	uint8_t events[PIPE_CAPACITY];
	size_t length = take_unread(pipe, events);
	unsigned int recalled = 0;

	for (size_t at = 0; at + size <= length; at += size) {
		if (memcmp(events + at, &handle, sizeof(handle)) == 0)
			recalled++;
		else
			event_pipe_post(pipe, events + at, size);
	}
	return recalled;
}

void
event_pipe_clear(struct event_pipe *pipe)
{
	uint8_t events[PIPE_CAPACITY];

	take_unread(pipe, events);
}
