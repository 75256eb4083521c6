/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm driver: processes of one user on one host. Opening, listening, and the event loop. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "common/errors.h"
#include "common/nanotime.h"
#include "shm.h"

#define NAMESPACE_VARIABLE "O2_SHM_NAMESPACE"

/* Packets that one call of next_event reads in search of an event. */
#define PACKETS_PER_CALL 64

void
shm_log_refusal(struct shm_dev *dev, int reason)
{
	const char *why = reason == -EPERM    ? "it belongs to another user"
	                  : reason == -EPROTO ? "it does not speak this release's shm protocol"
	                  : reason == -EMFILE ? "no file descriptor is left; raise \"ulimit -n\""
	                                      : strerror(-reason);
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (log_allowed(&dev->log_limit, now.tv_sec * SECOND + now.tv_nsec))
		O2_LOG(shm, WARNING, "turned a process away: %s", why);
}

static void
accept_dialler(struct shm_dev *dev)
{
	int sock = shm_socket_accept(dev->listener);

	if (sock >= 0) {
		shm_ep_arrive(dev, sock);
		return;
	}
	if (sock == -EMFILE || sock == -ENFILE) {
		/*
		 * A dialler that stayed in the backlog would wait, and the listener would stay
		 * readable for ever. Free the spare file descriptor to turn the dialler away.
		 */
		close(dev->spare_fd);

		int unwanted = shm_socket_accept(dev->listener);

		if (unwanted >= 0) {
			shm_socket_refuse(unwanted, sock);
			close(unwanted);
		}
		dev->spare_fd = eventfd(0, EFD_CLOEXEC);
	}
	if (sock != -EAGAIN)
		shm_log_refusal(dev, sock);
}

/* Clear work_fd. If regions were destroyed, tell the peers that have mapped them. */
static void
take_work(struct shm_dev *dev)
{
	struct shm_ep *next;
	eventfd_t count;

	eventfd_read(dev->work_fd, &count);
	if (!atomic_exchange(&dev->regions_died, false))
		return;
	for (struct shm_ep *ep = TAILQ_FIRST(&dev->eps); ep != NULL; ep = next) {
		next = TAILQ_NEXT(ep, entry);
		if (ep->exported_count > 0 && ep->state == SHM_EP_ESTABLISHED)
			shm_ep_serve(ep, EPOLLOUT);
	}
}

static bool
shm_next_event(struct fab_dev *fab_dev, struct fab_event *event)
{
	struct shm_dev *dev = shm_dev(fab_dev);
	struct epoll_event ready;

	for (int i = 0; i < PACKETS_PER_CALL && TAILQ_EMPTY(&dev->eventful); i++) {
		if (epoll_wait(dev->dev.fd, &ready, 1, 0) != 1)
			return false;
		if (ready.data.ptr == &dev->listener)
			accept_dialler(dev);
		else if (ready.data.ptr == &dev->work_fd)
			take_work(dev);
		else
			shm_ep_serve(ready.data.ptr, ready.events);
	}

	struct shm_ep *ep = TAILQ_FIRST(&dev->eventful);

	if (ep == NULL)
		return false;
	TAILQ_REMOVE(&dev->eventful, ep, event_entry);
	ep->has_event = false;
	*event = ep->event;
	return true;
}

static int
watch(struct shm_dev *dev, int *fd)
{
	struct epoll_event event = {EPOLLIN, {.ptr = fd}};

	return epoll_ctl(dev->dev.fd, EPOLL_CTL_ADD, *fd, &event) == 0 ? 0 : -errno;
}

static int
shm_listen(struct fab_dev *fab_dev, struct o2_error *error)
{
	struct shm_dev *dev = shm_dev(fab_dev);

	dev->listener = shm_socket_listen(dev->space, dev->conf.addr, dev->conf.service);

	int rc = dev->listener < 0 ? dev->listener : watch(dev, &dev->listener);

	if (rc == -EADDRINUSE)
		return error_set(
			error, rc,
			"another process on this host already listens on this NID and "
			"service %u; stop it, or choose another NID or " NAMESPACE_VARIABLE,
			dev->conf.service);
	return rc == 0 ? 0 : error_set(error, rc, "cannot listen on shm: %s", strerror(-rc));
}

static void
shm_dev_close(struct fab_dev *fab_dev)
{
	struct shm_dev *dev = shm_dev(fab_dev);
	struct shm_fds fds = {4, {dev->listener, dev->spare_fd, dev->work_fd, dev->dev.fd}};
	struct shm_ep *next;

	/* Free the endpoints that the caller has not been told of, and those that linger. */
	for (struct shm_ep *ep = TAILQ_FIRST(&dev->eps); ep != NULL; ep = next) {
		next = TAILQ_NEXT(ep, entry);
		shm_ep_free(ep);
	}
	shm_fds_close(&fds);
	pthread_mutex_destroy(&dev->regions_lock);
	free(dev);
}

static const struct fab_ops shm_ops = {
	.close = shm_dev_close,
	.listen = shm_listen,
	.next_event = shm_next_event,
	.cq_create = shm_cq_create,
	.cq_destroy = shm_cq_destroy,
	.mr_create = shm_mr_create,
	.mr_create_dmabuf = shm_mr_create_dmabuf,
	.mr_destroy = shm_mr_destroy,
	.resolve = shm_resolve,
	.connect = shm_connect,
	.accept = shm_accept,
	.reject = shm_reject,
	.disconnect = shm_disconnect,
	.ep_destroy = shm_ep_destroy,
	.qp_create = shm_qp_create,
	.qp_destroy = shm_qp_destroy,
	.qp_free = shm_qp_free,
};

static const struct fab_burst_ops shm_burst_ops = {
	.cq_poll = shm_cq_poll,
	.send_begin = shm_send_begin,
	.send_copy = shm_send_copy,
	.send_end = shm_send_end,
	.flush = shm_flush,
	.recv_release = shm_recv_release,
	.write = shm_write,
	.key_bind = shm_key_bind,
	.key_revoke = shm_key_revoke,
	.cq_arm = shm_cq_arm,
	.qp_attach = shm_qp_attach,
	.qp_detach = shm_qp_detach,
	.qp_reclaim = shm_qp_reclaim,
};

static int
open_fds(struct shm_dev *dev)
{
	dev->listener = dev->spare_fd = dev->work_fd = -1;
	if ((dev->dev.fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (dev->work_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0 ||
	    (dev->spare_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return -errno;
	return watch(dev, &dev->work_fd);
}

static int
shm_dev_open(const struct fab_dev_conf *conf, struct fab_dev **result, struct o2_error *error)
{
	const char *space = getenv(NAMESPACE_VARIABLE);

	if (space == NULL)
		space = "";
	if (strlen(space) > SHM_NAMESPACE_MAX)
		return error_set(error, -EINVAL, NAMESPACE_VARIABLE " is longer than %d bytes",
		                 SHM_NAMESPACE_MAX);

	struct shm_dev *dev = calloc(1, sizeof(*dev));

	if (dev == NULL)
		return error_set(error, -ENOMEM, "no memory for an shm device");
	dev->dev = (struct fab_dev){.ops = &shm_ops,
	                            .burst = &shm_burst_ops,
	                            .socket = -1,
	                            .windows = conf->windows,
	                            .long_messages = true,
	                            .link_up = true,
	                            .name = "shm"};
	dev->conf = *conf;
	snprintf(dev->space, sizeof(dev->space), "%s", space);
	snprintf(dev->dev.detail, sizeof(dev->dev.detail), "shared memory of user %u%s%s",
	         geteuid(), *space == '\0' ? "" : ", namespace ", space);
	TAILQ_INIT(&dev->eps);
	TAILQ_INIT(&dev->eventful);
	pthread_mutex_init(&dev->regions_lock, NULL);

	int rc = open_fds(dev);

	if (rc != 0) {
		shm_dev_close(&dev->dev);
		return error_set(error, rc, "cannot open an shm device: %s", strerror(-rc));
	}
	*result = &dev->dev;
	return 0;
}

/* An address is only a name here, and this driver is asked last. */
static bool
shm_probe(uint32_t addr __rte_unused)
{
	return true;
}

const struct fab_driver fab_shm_driver = {.name = "shm", .probe = shm_probe, .open = shm_dev_open};
