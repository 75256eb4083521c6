/* SPDX-License-Identifier: BSD-3-Clause */
/* Doorbells, on eventfd and epoll. */
#include "doorbell.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool
watch(int epoll_fd, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

int
doorbell_init(struct doorbell *bell, bool can_sleep, int device_fd)
{
	atomic_init(&bell->armed, false);
	atomic_init(&bell->woken, false);
	bell->event_fd = bell->fd = -1;
	if (!can_sleep)
		return 0;
	bell->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	bell->fd = epoll_create1(EPOLL_CLOEXEC);
	if (bell->event_fd < 0 || bell->fd < 0 || !watch(bell->fd, bell->event_fd) ||
	    (device_fd >= 0 && !watch(bell->fd, device_fd))) {
		int status = -errno;

		doorbell_fini(bell);
		return status;
	}
	return 0;
}

void
doorbell_fini(struct doorbell *bell)
{
	if (bell->event_fd >= 0)
		close(bell->event_fd);
	if (bell->fd >= 0)
		close(bell->fd);
	bell->event_fd = bell->fd = -1;
}

bool
doorbell_arm(struct doorbell *bell)
{
	eventfd_t rings;

	if (bell->event_fd >= 0)
		eventfd_read(bell->event_fd, &rings);
	atomic_store_explicit(&bell->armed, true, memory_order_relaxed);
	rte_smp_mb();
	return atomic_exchange(&bell->woken, false);
}

void
doorbell_wake(struct doorbell *bell)
{
	atomic_store_explicit(&bell->woken, true, memory_order_release);
	doorbell_ring(bell);
}

void
doorbell_signal(struct doorbell *bell)
{
	atomic_store_explicit(&bell->armed, false, memory_order_relaxed);
	if (bell->event_fd >= 0)
		eventfd_write(bell->event_fd, 1);
}
