/* SPDX-License-Identifier: BSD-3-Clause */
/* Wakeups, built on eventfd and epoll. */
#include "wakeup.h"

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
wakeup_init(struct wakeup *wakeup, bool can_sleep, int device_fd)
{
	atomic_init(&wakeup->armed, false);
	atomic_init(&wakeup->woken, false);
	wakeup->event_fd = wakeup->fd = -1;
	if (!can_sleep)
		return 0;
	wakeup->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	wakeup->fd = epoll_create1(EPOLL_CLOEXEC);
	if (wakeup->event_fd < 0 || wakeup->fd < 0 || !watch(wakeup->fd, wakeup->event_fd) ||
	    (device_fd >= 0 && !watch(wakeup->fd, device_fd))) {
		int status = -errno;

		wakeup_fini(wakeup);
		return status;
	}
	return 0;
}

void
wakeup_fini(struct wakeup *wakeup)
{
	if (wakeup->event_fd >= 0)
		close(wakeup->event_fd);
	if (wakeup->fd >= 0)
		close(wakeup->fd);
	wakeup->event_fd = wakeup->fd = -1;
}

bool
wakeup_arm(struct wakeup *wakeup)
{
	eventfd_t count;

	if (wakeup->event_fd >= 0)
		eventfd_read(wakeup->event_fd, &count);
	atomic_store_explicit(&wakeup->armed, true, memory_order_relaxed);
	rte_smp_mb();
	return atomic_exchange(&wakeup->woken, false);
}

void
wakeup_force(struct wakeup *wakeup)
{
	atomic_store_explicit(&wakeup->woken, true, memory_order_release);
	wakeup_notify(wakeup);
}

void
wakeup_signal(struct wakeup *wakeup)
{
	atomic_store_explicit(&wakeup->armed, false, memory_order_relaxed);
	if (wakeup->event_fd >= 0)
		eventfd_write(wakeup->event_fd, 1);
}
