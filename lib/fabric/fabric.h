/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver interface: reliable connections with private data, SEND, RECV, RDMA WRITE, keys and
 * completions. A driver knows nothing of o2ib.
 *
 * Each fab_* object is the first member of the driver's own. Control operations run on the
 * control thread; burst operations (fabric_burst.h) run on the thread that owns the CQ. A QP
 * passes between the two, and the caller orders the steps:
 *
 *   control                          CQ's thread
 *   resolve, or FAB_EV_REQUEST
 *   qp_create                  ->    qp_attach
 *   connect or accept          <-
 *   FAB_EV_ESTABLISHED         ->    sends ... stops sending
 *   disconnect                 <-    (it goes on polling and releasing meanwhile)
 *                              ->    polls until FAB_WC_DRAINED or a deadline; qp_detach
 *   qp_destroy, ep_destroy     <-
 *                              ->    qp_reclaim; releases the last receive buffers
 *   qp_free                    <-
 *
 * A QP that was never attached goes straight to qp_destroy and qp_free, and its endpoint can then
 * take another. An attached one takes every step, whether or not it ever connected.
 */
#ifndef O2_FABRIC_H
#define O2_FABRIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fabric_burst.h"
#include "o2_error.h"

/* Private data that every driver carries with a request, an accept and a reject. */
#define FAB_PRIVATE_MAX 56

struct fab_dev_conf {
	uint32_t addr;    /* IPv4, host order */
	uint16_t service; /* the port that we listen on and dial */
	uint8_t retry_count;
	uint8_t rnr_retry_count; /* with shared receives a driver uses 7, unlimited */
	int16_t tos;             /* -1: unset */
	bool privileged_source;  /* dial from a port below 1024 if this process may */
	bool shared_address;  /* our NID has a process number, so the address may have an owner */
	bool shared_receives; /* the CQs will have shared receive queues */
	bool windows;         /* use memory windows if the device has them */
	size_t locked_bytes;  /* about what the port will register at first, to check memlock */
	void *arg;            /* for drivers that a test builds */
};

struct fab_dev {
	const struct fab_ops *ops;
	const struct fab_burst_ops *burst;
	int fd;     /* readable while next_event has work; -1 if the driver runs on virtual time */
	int socket; /* NUMA node, or -1 */
	bool windows; /* key_bind works; otherwise only FAB_MR_REMOTE_WRITE regions take writes */
	bool long_messages; /* its buffers hold FAB_MESSAGE_LONG */
	bool link_up;       /* when opened; later changes are events */
	uint32_t link_mbps;
	char name[64];
	char detail[192]; /* for people: port, link layer, GID and its type, MTU */
};

static inline uint32_t
fab_message_max(const struct fab_dev *dev)
{
	return dev->long_messages ? FAB_MESSAGE_LONG : FAB_MESSAGE_MAX;
}

/* One end of a connection: a CM id. No event names it after ep_destroy. */
struct fab_ep {
	void *context; /* the caller's; NULL at first */
};

enum fab_event_type {
	FAB_EV_REQUEST,      /* a new ep, with data, addr and port. The caller must ep_destroy it */
	FAB_EV_RESOLVED,     /* address and route are known: create the QP, then connect */
	FAB_EV_ESTABLISHED,  /* on the dialling side, with the accept's data */
	FAB_EV_REJECTED,     /* with reject, and any data */
	FAB_EV_UNREACHABLE,  /* resolving or connecting failed, with status */
	FAB_EV_DISCONNECTED, /* the peer closed or died */
	FAB_EV_QP_ERROR,     /* the device failed the QP, with status */
	FAB_EV_EP_TYPES,
	/* The rest have no ep. */
	FAB_EV_LINK_DOWN = FAB_EV_EP_TYPES,
	FAB_EV_LINK_UP,
	FAB_EV_DEVICE_LOST, /* removed, failed, or the address left it: see suspend */
};

enum fab_reject {
	FAB_REJECT_BY_PEER,     /* CM status 28, or whatever else came with private data */
	FAB_REJECT_TIME_WAIT,   /* 10: the remote CM still remembers our QP number */
	FAB_REJECT_NO_LISTENER, /* 8 */
	FAB_REJECT_OTHER,
};

/* A copy: the driver has acknowledged the original, so handling it may destroy the ep. */
struct fab_event {
	enum fab_event_type type;
	enum fab_reject reject;
	struct fab_ep *ep;
	int status;    /* a negative errno value */
	uint32_t addr; /* the requester's, host order */
	uint16_t port;
	uint8_t data_length; /* may count padding */
	uint8_t data[FAB_PRIVATE_MAX];
};

struct fab_cq_conf {
	uint32_t windows;         /* keys that its QPs can have bound at once, in all */
	uint32_t send_buffers;    /* a hint: large messages in flight at once, in all */
	uint32_t shared_receives; /* buffers in a shared receive queue; 0: each QP has its own */
};

struct fab_qp_conf {
	uint32_t tag;   /* comes back in completions */
	uint16_t sends; /* room for operations in flight; a driver may grant more, or down to 4 */
	uint16_t
		receives; /* buffers to post, at least; without shared receives, all by qp_attach */
};

#define FAB_MR_REMOTE_WRITE (1U << 0) /* give the region a long-lived rkey */

/* A range of a dma-buf, which is how Linux shares the memory of a GPU or another device. */
struct fab_dmabuf {
	int fd;          /* the caller's; a driver that needs it later keeps a duplicate */
	uint64_t offset; /* where the range starts in the dma-buf */
	size_t length;
	uint64_t iova; /* the address by which transfers name the range's first byte; not 0 */
};

struct fab_ops {
	/* Every ep, QP, CQ and region is gone by now. */
	void (*close)(struct fab_dev *dev);
	/* -EADDRINUSE, -EACCES. */
	int (*listen)(struct fab_dev *dev, struct o2_error *error);
	/* Never blocks. Returns whether it stored an event. */
	bool (*next_event)(struct fab_dev *dev, struct fab_event *event);
	/* Optional: virtual time in nanoseconds, in place of the real clock. Any thread. */
	uint64_t (*now)(struct fab_dev *dev);

	/*
	 * Optional, for drivers that report FAB_EV_DEVICE_LOST. The caller frees every QP's device
	 * objects (qp_reclaim) and ep, stops calling cq_poll and cq_arm, and calls suspend, which
	 * lets go of the device. It then calls resume now and then until that succeeds. Listener,
	 * CQs and regions then work as before, under the same pointers and descriptors, and a link
	 * event follows. Only name, detail and link_mbps may differ. recv_release and qp_free stay
	 * legal throughout.
	 */
	void (*suspend)(struct fab_dev *dev);
	int (*resume)(struct fab_dev *dev);

	int (*cq_create)(struct fab_dev *dev, const struct fab_cq_conf *conf, struct fab_cq **cq,
	                 struct o2_error *error);
	void (*cq_destroy)(struct fab_cq *cq);

	/* These two run on any thread. With addr NULL, mr_create allocates whole pages too. */
	int (*mr_create)(struct fab_dev *dev, void *addr, size_t length, uint32_t flags,
	                 struct fab_mr **mr, struct o2_error *error);
	void (*mr_destroy)(struct fab_mr *mr);
	/*
	 * Optional, on any thread: register a range of a dma-buf. The region's addr is the iova,
	 * which need not be mapped: neither caller nor driver may read or write through it. In all
	 * else it is a region like any other, and it too survives suspend and resume.
	 * -EOPNOTSUPP: the device or kernel cannot do it. -EBADF, -EINVAL: a bad fd or range.
	 */
	int (*mr_create_dmabuf)(struct fab_dev *dev, const struct fab_dmabuf *dmabuf,
	                        uint32_t flags, struct fab_mr **mr, struct o2_error *error);

	/* Start a dial. FAB_EV_RESOLVED or FAB_EV_UNREACHABLE follows. */
	int (*resolve)(struct fab_dev *dev, uint32_t addr, struct fab_ep **ep);
	int (*connect)(struct fab_ep *ep, const void *data, uint8_t length);
	int (*accept)(struct fab_ep *ep, const void *data, uint8_t length);
	void (*reject)(struct fab_ep *ep, const void *data, uint8_t length);
	/* In any state, with a QP: tell the peer if it can be told, and put the QP in error. */
	void (*disconnect)(struct fab_ep *ep);
	/* Never waits for the peer. */
	void (*ep_destroy)(struct fab_ep *ep);

	/*
	 * Create the ep's QP with its receive buffers, and reserve CQ room for all its completions.
	 * -ENOMEM means that a smaller one might work, device limits included. -ENOSPC: no CQ room.
	 */
	int (*qp_create)(struct fab_ep *ep, struct fab_cq *cq, const struct fab_qp_conf *conf,
	                 struct fab_qp **qp);
	/*
	 * Kill its bound keys and the QP. Afterwards neither device nor peer touches a source or a
	 * sink through it. Receive buffers that the caller holds stay readable until qp_free.
	 */
	void (*qp_destroy)(struct fab_qp *qp);
	void (*qp_free)(struct fab_qp *qp);
};

struct fab_driver {
	const char *name;
	/* Whether "auto" should take this driver for addr. Drivers are asked best first. */
	bool (*probe)(uint32_t addr);
	/* -ENODEV; -ENOMEM for memlock; -EADDRINUSE if the kernel listens on addr and service. */
	int (*open)(const struct fab_dev_conf *conf, struct fab_dev **dev, struct o2_error *error);
};

/* The built-in driver of that name, or for "auto" the best for addr. NULL if there is none. */
const struct fab_driver *fab_driver_find(const char *name, uint32_t addr);

#endif /* O2_FABRIC_H */
