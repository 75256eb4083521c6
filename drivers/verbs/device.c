/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening the device that has our address, listening, and letting go of a device that is lost. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "common/nanotime.h"
#include "control.h"

/* The vendor id that Soft-RoCE reports. */
#define RXE_VENDOR_ID 0xffffff
/* rdma_listen() takes 0 to mean the largest backlog that the kernel allows. */
#define BACKLOG_MAX 0

bool
verbs_may_log(struct verbs_dev *dev)
{
	int saved_errno = errno;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	errno = saved_errno;
	return log_allowed(&dev->log_limit, now.tv_sec * SECOND + now.tv_nsec);
}

/* Make fd non-blocking, and part of an epoll set. */
int
verbs_watch_fd(int epoll_fd, int fd)
{
	if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) != 0 ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) != 0)
		return verbs_errno();
	return 0;
}

static void
drop_id(struct rdma_cm_id **id)
{
	if (*id != NULL)
		rdma_destroy_id(*id);
	*id = NULL;
}

int
verbs_bind(struct rdma_event_channel *channel, uint32_t addr, uint16_t port, struct rdma_cm_id **id)
{
	struct sockaddr_in address = verbs_sockaddr(addr, port);
	int status = 0;

	if (rdma_create_id(channel, id, NULL, RDMA_PS_TCP) != 0)
		return verbs_errno();
	if (rdma_bind_addr(*id, (struct sockaddr *)&address) != 0)
		status = verbs_errno();
	else if ((*id)->verbs == NULL) /* Loopback and 0.0.0.0 bind to no device. */
		status = -ENODEV;
	if (status != 0)
		drop_id(id);
	return status;
}

bool
verbs_is_our_device(const struct verbs_dev *dev, const struct rdma_cm_id *id)
{
	return dev->context != NULL && id->verbs != NULL &&
	       id->verbs->device == dev->context->device && id->port_num == dev->port;
}

static bool
supports(const struct verbs_datapath *datapath, const struct rdma_cm_id *id)
{
	return datapath->supports == NULL || datapath->supports(id->verbs->device);
}

bool
verbs_probe(const struct verbs_datapath *datapath, uint32_t addr)
{
	struct rdma_cm_id *id = NULL;
	bool found;

	/* With no file descriptor to look with, let open say so: "auto" must not fall to shm. */
	if (verbs_out_of_fds())
		return true;
	found = verbs_bind(NULL, addr, 0, &id) == 0 && supports(datapath, id);
	drop_id(&id);
	return found;
}

static int
dev_listen(struct fab_dev *base, struct o2_error *error)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	const struct fab_dev_conf *conf = &dev->conf;
	int status = verbs_bind(dev->channel, conf->addr, conf->service, &dev->listener);
	uint8_t tos = conf->tos;

	/* Only iWARP's accepted connections inherit it. For RoCE, see move_to() in qp.c. */
	if (status == 0 && conf->tos >= 0)
		rdma_set_option(dev->listener, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos,
		                sizeof(tos));
	if (status == 0 && rdma_listen(dev->listener, BACKLOG_MAX) != 0)
		status = verbs_errno();
	if (status == 0) {
		dev->listens = true;
		return 0;
	}
	drop_id(&dev->listener);
	if (status == -EACCES)
		return error_set(
			error, status,
			"listening on port %u needs root or CAP_NET_BIND_SERVICE; among o2pmd "
			"nodes, give them all a service port above 1023 instead",
			conf->service);
	if (verbs_port_is_taken(status))
		return error_set(error, -EADDRINUSE,
		                 "another process listens on " ADDR_FORMAT
		                 " port %u, and a NID can "
		                 "have only one owner; \"rdma resource show cm_id\" names it",
		                 ADDR_BYTES(conf->addr), conf->service);
	return error_set(error, status, "cannot listen on " ADDR_FORMAT " port %u: %s",
	                 ADDR_BYTES(conf->addr), conf->service, strerror(-status));
}

/* Find the device by binding an id to our address, and open a context of our own on it. */
static int
open_context(struct verbs_dev *dev, struct o2_error *error)
{
	uint32_t addr = dev->conf.addr;
	int status = verbs_bind(dev->channel, addr, 0, &dev->anchor);
	char unusable[IBV_SYSFS_NAME_MAX];
	const char *name;

	if (status == -EADDRNOTAVAIL)
		return error_set(error, -ENODEV,
		                 "no RDMA device has the address " ADDR_FORMAT
		                 ": it is on no interface of this host",
		                 ADDR_BYTES(addr));
	if (status != 0 && verbs_find_unusable_device(unusable))
		return error_set(error, -ENODEV,
		                 "no RDMA device has the address " ADDR_FORMAT
		                 "; %s cannot serve, because o2ib needs rdma_cm and reliable "
		                 "connections, and that device has neither",
		                 ADDR_BYTES(addr), unusable);
	if (status != 0)
		return error_set(error, -ENODEV,
		                 "no RDMA device has the address " ADDR_FORMAT
		                 " (%s); \"rdma link\" lists devices and their interfaces",
		                 ADDR_BYTES(addr), strerror(-status));
	name = ibv_get_device_name(dev->anchor->verbs->device);
	if (!supports(dev->datapath, dev->anchor))
		return error_set(error, -ENODEV,
		                 "this driver does not support %s, which has " ADDR_FORMAT
		                 "; the verbs driver does",
		                 name, ADDR_BYTES(addr));

	dev->port = dev->anchor->port_num;
	dev->context = ibv_open_device(dev->anchor->verbs->device);
	if (dev->context == NULL)
		return error_set(error, verbs_errno(), "cannot open %s: %m", name);
	status = -ibv_query_device(dev->context, &dev->limits);
	if (status == 0)
		status = verbs_watch_fd(dev->base.fd, dev->context->async_fd);
	if (status != 0)
		return error_set(error, status, "cannot use %s: %s", name, strerror(-status));
	dev->soft_roce = dev->limits.vendor_id == RXE_VENDOR_ID;
	return dev->conf.shared_address ? 0 : verbs_check_kernel_listener(dev, error);
}

/* Destroy every object on the device, and keep the memory and lists that resume needs. */
static void
suspend(struct fab_dev *base)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct verbs_cq *cq;

	dev->lost = true;
	drop_id(&dev->listener);
	drop_id(&dev->anchor);
	verbs_finish_abandoned(dev);
	LIST_FOREACH(cq, &dev->cqs, link)
		verbs_cq_stop(cq);
	verbs_memory_stop(dev);
	if (dev->context != NULL) {
		epoll_ctl(base->fd, EPOLL_CTL_DEL, dev->context->async_fd, NULL);
		ibv_close_device(dev->context);
	}
	dev->context = NULL;
}

/* Some drivers' removal waits for every context to close. librdmacm closes its own on a rescan. */
static void
rescan_devices(void)
{
	struct ibv_context **devices = rdma_get_devices(NULL);

	if (devices != NULL)
		rdma_free_devices(devices);
}

static int
resume(struct fab_dev *base)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct o2_error error;
	struct verbs_cq *cq;
	int status;

	rescan_devices();
	status = open_context(dev, &error);
	if (status == 0) {
		verbs_identify(dev); /* while no other thread can register, and so read the name */
		status = verbs_memory_start(dev, &error);
	}
	LIST_FOREACH(cq, &dev->cqs, link)
		if (status == 0)
			status = verbs_cq_start(cq, &error);
	if (status == 0 && dev->listens)
		status = dev_listen(base, &error);
	if (status != 0) {
		if (status != -ENODEV)
			VERBS_WARN(dev, "cannot use the device again: %s", error.text);
		suspend(base);
		return status;
	}
	O2_LOG(verbs, NOTICE, ADDR_FORMAT " is back, on %s", ADDR_BYTES(dev->conf.addr),
	       ibv_get_device_name(dev->context->device));
	dev->lost = false;
	dev->link_news = true;
	eventfd_write(dev->wake, 1);
	return 0;
}

static void
dev_close(struct fab_dev *base)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	const int fds[] = {dev->address_watch, dev->wake, base->fd};

	suspend(base);
	if (dev->channel != NULL)
		rdma_destroy_event_channel(dev->channel);
	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	pthread_mutex_destroy(&dev->regions_lock);
	free(dev);
}

static const struct fab_ops ops = {
	.close = dev_close,
	.listen = dev_listen,
	.next_event = verbs_next_event,
	.suspend = suspend,
	.resume = resume,
	.cq_create = verbs_cq_create,
	.cq_destroy = verbs_cq_destroy,
	.mr_create = verbs_mr_create,
	.mr_create_dmabuf = verbs_mr_create_dmabuf,
	.mr_destroy = verbs_mr_destroy,
	.resolve = verbs_resolve,
	.connect = verbs_connect,
	.accept = verbs_accept,
	.reject = verbs_reject,
	.disconnect = verbs_disconnect,
	.ep_destroy = verbs_ep_destroy,
	.qp_create = verbs_qp_create,
	.qp_destroy = verbs_qp_destroy,
	.qp_free = verbs_qp_free,
};

/* A sandbox may deny the routing socket. A deleted address then shows only as failing dials. */
static void
watch_addresses(struct verbs_dev *dev)
{
	const struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
	                                   .nl_groups = RTMGRP_IPV4_IFADDR};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return;
	if (bind(fd, (const struct sockaddr *)&groups, sizeof(groups)) == 0 &&
	    verbs_watch_fd(dev->base.fd, fd) == 0)
		dev->address_watch = fd;
	else
		close(fd);
}

static int
open_fds(struct verbs_dev *dev, struct o2_error *error)
{
	dev->address_watch = -1;
	dev->base.fd = epoll_create1(EPOLL_CLOEXEC);
	dev->wake = eventfd(0, EFD_CLOEXEC);
	if (dev->base.fd < 0 || dev->wake < 0 || verbs_watch_fd(dev->base.fd, dev->wake) != 0)
		return error_set(error, verbs_errno(),
		                 "cannot make the device's file descriptors: %m");
	watch_addresses(dev);

	/* libibverbs loads its providers only once. If that fails, it never finds a device again.
	 */
	if (verbs_out_of_fds())
		return -EMFILE;
	dev->channel = rdma_create_event_channel();
	if (dev->channel == NULL && errno == ENODEV)
		return error_set(
			error, -ENODEV,
			"no RDMA device on this host: see \"rdma link\", or use the shm driver");
	if (dev->channel == NULL)
		return error_set(
			error, -ENODEV,
			"no RDMA device can be used: /dev/infiniband/rdma_cm does not open "
			"(%m); is the rdma_ucm module loaded?");
	if (verbs_watch_fd(dev->base.fd, dev->channel->fd) != 0)
		return error_set(error, verbs_errno(), "cannot watch rdma_cm: %m");
	return 0;
}

/* librdmacm reports a lack of file descriptors as a lack of devices. */
static int
out_of_fds_error(struct o2_error *error)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	return error_set(error, -EMFILE,
	                 "too few file descriptors are left to open an RDMA device: the limit "
	                 "(RLIMIT_NOFILE) is %" PRIu64 "; raise it with \"ulimit -n\", or by "
	                 "LimitNOFILE= in a systemd unit",
	                 (uint64_t)limit.rlim_cur);
}

int
verbs_open(const struct verbs_datapath *datapath, const struct fab_dev_conf *conf,
           struct fab_dev **out, struct o2_error *error)
{
	struct verbs_dev *dev = calloc(1, sizeof(*dev));
	int status;

	if (dev == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	dev->base.ops = &ops;
	dev->base.burst = datapath->burst;
	dev->datapath = datapath;
	dev->conf = *conf;
	pthread_mutex_init(&dev->regions_lock, NULL);

	status = open_fds(dev, error);
	if (status == 0)
		status = open_context(dev, error);
	if (status != 0 && verbs_out_of_fds())
		status = out_of_fds_error(error);
	if (status == 0)
		status = verbs_memory_start(dev, error);
	if (status == 0) {
		verbs_describe(dev);
		status = verbs_check_memlock(dev, error);
	}
	if (status != 0)
		dev_close(&dev->base);
	else
		*out = &dev->base;
	return status;
}
