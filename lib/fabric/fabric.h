/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control half of the driver interface. A driver offers reliable connections with private data,
 * SEND, RECV, RDMA WRITE, keys and completions, and knows nothing of o2ib. README.md in this folder
 * introduces the objects.
 *
 * Each fab_* struct is the first member of the driver's own larger struct. The operations here run
 * on the control thread, unless their comment says otherwise, and return 0 or a negative errno
 * value. Those in fabric_burst.h run on the thread that owns the CQ. A QP passes between the two
 * threads, and the caller must keep to this order:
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
 * A QP that was never attached goes straight to qp_destroy and qp_free, after which its endpoint
 * can be given another QP. An attached QP takes every step, whether or not it ever connected.
 */
#ifndef O2_FABRIC_H
#define O2_FABRIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fabric_burst.h"
#include "o2_error.h"

/* The bytes of private data that a connection request, an accept or a reject can carry. */
#define FAB_PRIVATE_MAX 56

/*
 * What a port asks of a device. The members that it does not explain are the options of that name.
 */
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

/* The open device that has one address. The driver fills this in. */
struct fab_dev {
	const struct fab_ops *ops;
	const struct fab_burst_ops *burst;
	int fd;     /* readable while next_event has work; -1 if the driver runs on virtual time */
	int socket; /* NUMA node, or -1 */
	bool windows; /* key_bind works; otherwise only FAB_MR_REMOTE_WRITE regions take writes */
	bool long_messages; /* its buffers hold FAB_MESSAGE_LONG */
	bool link_up;       /* the state at open; later changes are events */
	uint32_t link_mbps; /* the link's rate; 0 if unknown */
	char name[64];      /* such as "mlx5_0" */
	char detail[192];   /* for people: port, link layer, GID and its type, MTU */
};

/* The size of each send and receive buffer. */
static inline uint32_t
fab_message_max(const struct fab_dev *dev)
{
	return dev->long_messages ? FAB_MESSAGE_LONG : FAB_MESSAGE_MAX;
}

/* An endpoint: our end of one connection, like an rdma_cm id. No event names it after ep_destroy.
 */
struct fab_ep {
	void *context; /* the caller's; NULL at first */
};

enum fab_event_type {
	FAB_EV_REQUEST,      /* a peer dials: ep is new, and the caller must ep_destroy it */
	FAB_EV_RESOLVED,     /* address and route are known: create the QP, then connect */
	FAB_EV_ESTABLISHED,  /* the handshake is done; a dialler gets the accept's data */
	FAB_EV_REJECTED,     /* the peer refused; or, once established, it was killed */
	FAB_EV_UNREACHABLE,  /* resolving or connecting failed, with status */
	FAB_EV_DISCONNECTED, /* the peer closed or died */
	FAB_EV_QP_ERROR,     /* the device failed the QP, with status */
	FAB_EV_EP_TYPES,
	/* The rest are about the device, and name no endpoint. */
	FAB_EV_LINK_DOWN = FAB_EV_EP_TYPES,
	FAB_EV_LINK_UP,
	FAB_EV_DEVICE_LOST, /* it was removed, failed or lost our address: see suspend */
};

/* Why a dial was rejected. */
enum fab_reject {
	FAB_REJECT_BY_PEER,     /* the listener refused (CM status 28), usually with data */
	FAB_REJECT_TIME_WAIT,   /* the remote CM still remembers our QP number (status 10) */
	FAB_REJECT_NO_LISTENER, /* nobody listens on that port (status 8) */
	FAB_REJECT_OTHER,
};

/* The driver has already acknowledged rdma_cm's own event, so the caller may destroy the ep. */
struct fab_event {
	enum fab_event_type type;
	enum fab_reject reject;
	struct fab_ep *ep;
	int status;    /* a negative errno value */
	uint32_t addr; /* with FAB_EV_REQUEST: the dialler's address and port, in host order */
	uint16_t port;
	uint8_t data_length; /* InfiniBand pads the data with zeros, which may be counted */
	uint8_t data[FAB_PRIVATE_MAX];
};

/* The pools that all the QPs of one CQ share. */
struct fab_cq_conf {
	uint32_t windows;         /* keys that its QPs can have bound at once, in all */
	uint32_t send_buffers;    /* a hint: large messages in flight at once, in all */
	uint32_t shared_receives; /* buffers in a shared receive queue; 0: each QP has its own */
};

struct fab_qp_conf {
	uint32_t tag;   /* the caller's name for the QP, which comes back in completions */
	uint16_t sends; /* room for operations in flight; a driver may grant more, or down to 4 */
	/* The least number of receive buffers. qp_attach posts them, unless the CQ's are shared. */
	uint16_t receives;
};

#define FAB_MR_REMOTE_WRITE (1U << 0) /* peers may write the whole region, by a long-lived rkey */

/* A range of a dma-buf, which is how Linux shares the memory of a GPU or another device. */
struct fab_dmabuf {
	int fd;          /* the caller's; a driver that needs it later keeps a duplicate */
	uint64_t offset; /* where the range starts in the dma-buf */
	size_t length;
	uint64_t iova; /* the address by which transfers name the range's first byte; not 0 */
};

struct fab_ops {
	/* Close the device. The caller has destroyed every endpoint, QP, CQ and region. */
	void (*close)(struct fab_dev *dev);
	/*
	 * Start to take connection requests. -EADDRINUSE: the port is taken. -EACCES: no right to
	 * it.
	 */
	int (*listen)(struct fab_dev *dev, struct o2_error *error);
	/* Store the next event and return true, or return false if there is none. Never blocks. */
	bool (*next_event)(struct fab_dev *dev, struct fab_event *event);
	/* Optional: virtual time in nanoseconds, in place of the real clock. Any thread. */
	uint64_t (*now)(struct fab_dev *dev);

	/*
	 * Optional, for drivers that report FAB_EV_DEVICE_LOST. After that event the caller takes
	 * every QP as far as qp_reclaim, destroys every endpoint, stops calling cq_poll and cq_arm,
	 * and calls suspend, which lets go of the device. It then calls resume now and then until
	 * that succeeds.
	 * The listener, CQs and regions then work as before, under the same pointers and file
	 * descriptors, and a link event follows. Only name, detail and link_mbps may differ.
	 * recv_release and qp_free stay legal throughout.
	 */
	void (*suspend)(struct fab_dev *dev);
	int (*resume)(struct fab_dev *dev);

	/* Create a CQ with its pools. It may be destroyed once all its QPs are freed. */
	int (*cq_create)(struct fab_dev *dev, const struct fab_cq_conf *conf, struct fab_cq **cq,
	                 struct o2_error *error);
	void (*cq_destroy)(struct fab_cq *cq);

	/*
	 * Register memory, on any thread. If addr is NULL, the driver also allocates it, in whole
	 * pages, and mr_destroy frees it. flags is 0 or FAB_MR_REMOTE_WRITE.
	 */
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

	/* Start a dial, and make its endpoint. FAB_EV_RESOLVED or FAB_EV_UNREACHABLE follows. */
	int (*resolve)(struct fab_dev *dev, uint32_t addr, struct fab_ep **ep);
	/* Send the connection request, with private data. The QP must be attached. */
	int (*connect)(struct fab_ep *ep, const void *data, uint8_t length);
	/* Answer a FAB_EV_REQUEST, with private data. To accept, the QP must be attached. */
	int (*accept)(struct fab_ep *ep, const void *data, uint8_t length);
	void (*reject)(struct fab_ep *ep, const void *data, uint8_t length);
	/*
	 * Put the QP in error, and tell the peer if it can be told. Legal in any state that has a
	 * QP. Once accept has succeeded, neither this nor ep_destroy may reach the peer as a
	 * reject, which would crash a Lustre kernel.
	 */
	void (*disconnect)(struct fab_ep *ep);
	/* Destroy the endpoint, after its QP. This never waits for the peer. */
	void (*ep_destroy)(struct fab_ep *ep);

	/*
	 * Create the ep's QP with its receive buffers, and reserve CQ room for all its completions.
	 * -ENOMEM means that a smaller one might work, device limits included. -ENOSPC: no CQ room.
	 */
	int (*qp_create)(struct fab_ep *ep, struct fab_cq *cq, const struct fab_qp_conf *conf,
	                 struct fab_qp **qp);
	/*
	 * Revoke the keys that the QP has bound, and destroy it. Afterwards neither device nor peer
	 * touches a source or a sink through it. Receive buffers that the caller holds stay
	 * readable until qp_free.
	 */
	void (*qp_destroy)(struct fab_qp *qp);
	void (*qp_free)(struct fab_qp *qp);
};

/* A driver, as drivers/registry.c lists it. */
struct fab_driver {
	const char *name;
	/* Whether "auto" should take this driver for addr. Drivers are asked best first. */
	bool (*probe)(uint32_t addr);
	/*
	 * Open the device that has conf->addr. -ENODEV: there is none. -ENOMEM: the memlock limit
	 * is too low. -EMFILE: file descriptors are short. -EADDRINUSE: the kernel listens on that
	 * address and service port.
	 */
	int (*open)(const struct fab_dev_conf *conf, struct fab_dev **dev, struct o2_error *error);
};

/* The built-in driver of that name, or for "auto" the best for addr. NULL if there is none. */
const struct fab_driver *fab_driver_find(const char *name, uint32_t addr);

#endif /* O2_FABRIC_H */
