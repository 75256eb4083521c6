/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the verbs control path share. */
#ifndef O2_VERBS_CONTROL_H
#define O2_VERBS_CONTROL_H

#include <arpa/inet.h>
#include <errno.h>
#include <rdma/rdma_cma.h>

#include "common/errors.h"
#include "verbs.h"

#define ADDR_FORMAT "%u.%u.%u.%u"
#define ADDR_BYTES(addr) (addr) >> 24, ((addr) >> 16) & 0xff, ((addr) >> 8) & 0xff, (addr)&0xff

/* A warning that a peer can provoke. */
#define VERBS_WARN(dev, ...)                                 \
	do {                                                 \
		if (verbs_may_log(dev))                      \
			O2_LOG(verbs, WARNING, __VA_ARGS__); \
	} while (0)

/* Where an accepted connection stands with the last packet of the handshake, the dialler's RTU. */
enum verbs_rtu {
	VERBS_RTU_NOT_NEEDED, /* a dial, a request not yet accepted, or a finished handshake */
	VERBS_RTU_AWAITED,
	VERBS_RTU_WAIVED, /* rdma_notify() stood in for it, and the kernel has yet to confirm that
	                   */
};

struct verbs_ep {
	struct fab_ep base;
	struct verbs_dev *dev;
	struct rdma_cm_id *id;
	struct verbs_qp *qp;
	enum verbs_rtu rtu;
	bool disconnected; /* the caller has called disconnect or ep_destroy */
	bool abandoned;    /* ep_destroy came in VERBS_RTU_WAIVED, so it is on dev->abandoned */
	LIST_ENTRY(verbs_ep) link;
};

static inline struct verbs_dev *
verbs_dev_of(struct fab_dev *dev)
{
	return (struct verbs_dev *)dev;
}

static inline struct verbs_ep *
verbs_ep_of(struct fab_ep *ep)
{
	return (struct verbs_ep *)ep;
}

/* After a call that failed. Some providers forget to set errno, so clear it before calling them. */
static inline int
verbs_errno(void)
{
	int error = errno;

	return error > 0 ? -error : -EIO;
}

/* After a failed bind. rdma_cm says EADDRNOTAVAIL if the port's holder has the wildcard address. */
static inline bool
verbs_port_is_taken(int status)
{
	return status == -EADDRINUSE || status == -EADDRNOTAVAIL;
}

static inline struct sockaddr_in
verbs_sockaddr(uint32_t addr, uint16_t port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(addr),
	};
}

/* device.c */
bool verbs_may_log(struct verbs_dev *dev);
int verbs_watch_fd(int epoll_fd, int fd);
/* A new id on addr and port. channel may be NULL. */
int verbs_bind(struct rdma_event_channel *channel, uint32_t addr, uint16_t port,
               struct rdma_cm_id **id);
bool verbs_is_our_device(const struct verbs_dev *dev, const struct rdma_cm_id *id);

/* describe.c */
bool verbs_link_is_up(const struct verbs_dev *dev);
void verbs_describe(struct verbs_dev *dev);
/* The part that follows the address to another device: name, detail and link_mbps. */
void verbs_identify(struct verbs_dev *dev);

/* probe.c: what the device and the process can really do */
/* Whether the device advertises type 2 memory windows and also allocates one. It needs the PD. */
bool verbs_probe_windows(const struct verbs_dev *dev);
bool verbs_out_of_fds(void);
/* The name of a device on this host that rdma_cm cannot use, such as an EFA. False if none. */
bool verbs_find_unusable_device(char name[IBV_SYSFS_NAME_MAX]);

/* kernel_listener.c: -EADDRINUSE if a kernel module listens on our address and service port. */
int verbs_check_kernel_listener(const struct verbs_dev *dev, struct o2_error *error);

/* events.c */
bool verbs_next_event(struct fab_dev *base, struct fab_event *event);
/* Wait for the events that let abandoned endpoints go. The caller has no endpoint or listener. */
void verbs_finish_abandoned(struct verbs_dev *dev);

/* endpoint.c */
struct verbs_ep *verbs_ep_create(struct verbs_dev *dev, struct rdma_cm_id *id);
int verbs_resolve(struct fab_dev *base, uint32_t addr, struct fab_ep **out);
int verbs_resolve_route(struct verbs_ep *ep);
int verbs_connect(struct fab_ep *base, const void *data, uint8_t length);
int verbs_establish(struct verbs_ep *ep);
int verbs_accept(struct fab_ep *base, const void *data, uint8_t length);
void verbs_reject(struct fab_ep *base, const void *data, uint8_t length);
void verbs_disconnect(struct fab_ep *base);
void verbs_ep_destroy(struct fab_ep *base);
/* If the endpoint awaits the RTU, have the kernel treat the connection as established without it.
 */
void verbs_waive_rtu(struct verbs_ep *ep);
/* An event has ended the endpoint's handshake. False if the caller is not to hear of the event. */
bool verbs_handshake_ended(struct verbs_ep *ep);

/* qp.c */
int verbs_qp_create(struct fab_ep *ep_base, struct fab_cq *cq, const struct fab_qp_conf *conf,
                    struct fab_qp **out);
int verbs_qp_make_ready(struct verbs_qp *qp);
void verbs_qp_stop(struct verbs_qp *qp);
void verbs_qp_last_wqe_reached(struct verbs_qp *qp);
void verbs_qp_destroy(struct fab_qp *base);
void verbs_qp_free(struct fab_qp *base);

/* cq.c. Start and stop make and destroy its device objects. */
int verbs_cq_create(struct fab_dev *base, const struct fab_cq_conf *conf, struct fab_cq **out,
                    struct o2_error *error);
void verbs_cq_destroy(struct fab_cq *base);
int verbs_cq_start(struct verbs_cq *cq, struct o2_error *error);
void verbs_cq_stop(struct verbs_cq *cq);
int verbs_cq_reserve(struct verbs_cq *cq, uint32_t entries, struct verbs_hw_cq **out);
int verbs_window_open(struct verbs_cq *cq, struct verbs_pool_item *item);
void verbs_window_close(struct verbs_pool_item *item);

/* memory.c */
void *verbs_zalloc(size_t size);
int verbs_region_map(const struct verbs_dev *dev, struct verbs_region *region, size_t length);
int verbs_region_register(const struct verbs_dev *dev, struct verbs_region *region, int access,
                          struct o2_error *error);
void verbs_region_deregister(struct verbs_region *region);
void verbs_region_unmap(struct verbs_region *region);
int verbs_receives_alloc(const struct verbs_dev *dev, struct verbs_receives *receives,
                         uint32_t count);
void verbs_receives_free(struct verbs_receives *receives);
int verbs_check_memlock(const struct verbs_dev *dev, struct o2_error *error);
int verbs_mr_create(struct fab_dev *base, void *addr, size_t length, uint32_t flags,
                    struct fab_mr **out, struct o2_error *error);
int verbs_mr_create_dmabuf(struct fab_dev *base, const struct fab_dmabuf *dmabuf, uint32_t flags,
                           struct fab_mr **out, struct o2_error *error);
void verbs_mr_destroy(struct fab_mr *base);
/* Allocate the protection domain and register every region in it, and undo that. */
int verbs_memory_start(struct verbs_dev *dev, struct o2_error *error);
void verbs_memory_stop(struct verbs_dev *dev);

#endif /* O2_VERBS_CONTROL_H */
