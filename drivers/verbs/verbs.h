/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The objects of the verbs control path, and the hooks by which a data path plugs into it.
 *
 * The control path creates, connects and destroys; it never posts or polls. accounting.h tracks
 * what each QP holds, on the CQ's thread. A data path adds the posting and polling: burst.c does it
 * through libibverbs, and drivers/mlx5 directly. README.md in this folder has the overview.
 */
#ifndef O2_VERBS_H
#define O2_VERBS_H

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/log.h"
#include "fabric/fabric.h"

/*
 * The inline size that we ask for. A SEND that long fills a 256-byte mlx5 WQE. libmlx5 adds room
 * for a window bind and reserves 448 bytes for each request, which costs only send queue memory.
 */
#define VERBS_INLINE_MAX 220U
#define VERBS_HW_CQS_MAX 256U
#define VERBS_QP_BUCKETS 4096U
#define VERBS_VENDOR_MELLANOX 0x02c9

struct verbs_cq;
struct verbs_qp;
struct verbs_hw_cq;

/* Every hook but post_receives and hw_cq_arm may be NULL. Those two run on the CQ's thread. */
struct verbs_datapath {
	const struct fab_burst_ops *burst;
	/* The data path's own structs, which start with ours. They are zeroed and cache-aligned. */
	size_t cq_size, hw_cq_size, qp_size;

	bool (*supports)(struct ibv_device *device);
	/* Called at creation and resume, after the SRQ and before any hardware CQ. May set qp_pd.
	 */
	int (*cq_start)(struct verbs_cq *cq);
	/* Undoes a cq_start that succeeded. The QPs and hardware CQs are gone, the SRQ not yet. */
	void (*cq_stop)(struct verbs_cq *cq);
	/* Takes the place of ibv_create_cq(), with the same arguments. */
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int size, void *cq_context,
	                            struct ibv_comp_channel *channel, int vector);
	int (*hw_cq_start)(struct verbs_hw_cq *hw_cq);
	/* Called when the QP is in the INIT state. It may lower send_room and inline_max. */
	int (*qp_start)(struct verbs_qp *qp);
	/* Called before the QP is freed, whether or not qp_start ran. */
	void (*qp_free)(struct verbs_qp *qp);

	/* Post at least one buffer to the QP's own queue or, if qp is NULL, to the shared one. */
	void (*post_receives)(struct verbs_cq *cq, struct verbs_qp *qp, const uint32_t *ids,
	                      unsigned int count);
	/* Ask for a completion event. verbs_cq_arm() has read and counted earlier ones. */
	int (*hw_cq_arm)(struct verbs_hw_cq *hw_cq);
};

/* Pages of our own, or the application's, and their registration while there is a device. */
struct verbs_region {
	uint8_t *addr;
	size_t length;
	struct ibv_mr *mr;
	uint32_t lkey;
};

/* A region of the caller's. The device keeps a list of them, to register again after a resume. */
struct verbs_mr {
	struct fab_mr base;
	struct verbs_region region;
	struct verbs_dev *dev;
	LIST_ENTRY(verbs_mr) link;
	int access;
	bool owns_pages;
	int dmabuf_fd; /* our duplicate, to register the range again after a resume; or -1 */
	uint64_t dmabuf_offset;
};

/* An open device, for one port. */
struct verbs_dev {
	struct fab_dev base;
	const struct verbs_datapath *datapath;
	struct fab_dev_conf conf;

	/* Not librdmacm's context: all ports of a process would share its async events. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr limits;
	uint8_t port;
	bool soft_roce;

	struct rdma_event_channel *channel;
	struct rdma_cm_id *anchor; /* bound to our address, to hear what becomes of the device */
	struct rdma_cm_id *listener;
	int address_watch; /* a routing socket, or -1 */
	int wake;          /* an eventfd, for the link event that follows a resume */
	bool listens;      /* resume must listen again */
	bool lost;         /* FAB_EV_DEVICE_LOST has been reported */
	bool link_news;    /* the next event reports the link's state */
	struct log_limit log_limit;

	LIST_HEAD(, verbs_ep) abandoned; /* endpoints that ep_destroy could not yet destroy */
	LIST_HEAD(, verbs_cq) cqs;
	pthread_mutex_t regions_lock; /* guards mrs, and pd against suspend and resume */
	LIST_HEAD(, verbs_mr) mrs;
};

/* A send buffer or a memory window from a CQ's pool, which one QP holds at a time. */
struct verbs_pool_item {
	TAILQ_ENTRY(verbs_pool_item) link;
	uint32_t due;  /* the operation whose completion returns it to the pool */
	uint32_t rkey; /* for a window: the key of its latest bind */
	union {
		uint8_t *buffer;
		struct ibv_mw *window;
	};
};
TAILQ_HEAD(verbs_pool_items, verbs_pool_item);

enum verbs_buffer_state {
	VERBS_BUFFER_IDLE,
	VERBS_BUFFER_POSTED,
	VERBS_BUFFER_HELD, /* by the caller */
};

/* The buffers of a receive queue. A buffer's id is its index. */
struct verbs_receives {
	struct verbs_region region;
	uint8_t *states; /* enum verbs_buffer_state */
	uint32_t count;
};

/* A hardware CQ. When its room is all reserved, the fab_cq gets another. */
struct verbs_hw_cq {
	struct verbs_cq *cq;
	struct ibv_cq *ibv;
	uint64_t consumed; /* entries, since it was created */
	uint64_t emptied;  /* polls that found it empty */
	uint32_t events;   /* completion events read so far */
	uint32_t size;
	uint32_t room; /* the control thread's: entries that no QP has reserved */
	uint32_t index;
};

/* Bits of verbs_cq.deferred: rare work for the next poll, which rules it out with one load. */
#define VERBS_DEFERRED_RESTART (1U << 0) /* the shared receive queue is new and empty */
#define VERBS_DEFERRED_REFILL (1U << 1)  /* the shared receive queue has idle buffers */
#define VERBS_DEFERRED_ENDINGS (1U << 2) /* a QP is on the stopped or ending list */

/*
 * What the caller sees as one CQ: one or more hardware CQs, and the pools that their QPs share. The
 * first members belong to the thread that polls it.
 */
struct verbs_cq {
	struct fab_cq base;
	const struct verbs_datapath *datapath;
	atomic_uint deferred;
	uint32_t hw_cqs_polled; /* how many of hw_cqs have ever had a QP attached */
	uint32_t next_hw_cq;    /* the one that the next poll starts with */
	uint32_t free_buffer_count;
	struct verbs_pool_items free_buffers;
	struct verbs_pool_items free_windows;
	struct verbs_region send_region;
	struct verbs_pool_item *buffers;
	struct verbs_pool_item *windows; /* a key's id is its index here */
	struct ibv_srq *srq;
	struct verbs_receives shared;
	_Atomic(struct verbs_qp *) stopped; /* a stack of the QPs that the control thread stopped */
	TAILQ_HEAD(, verbs_qp) ending;      /* QPs whose failure is still to be reported */

	/* The control thread's. */
	struct verbs_dev *dev;
	LIST_ENTRY(verbs_cq) link;
	struct ibv_pd *qp_pd;
	struct ibv_comp_channel *channel;
	int wake; /* an eventfd, for stopped */
	uint32_t window_count;
	uint32_t hw_cq_count;
	uint32_t epoch; /* counts suspensions */
	uint32_t generation;
	bool started;

	struct verbs_hw_cq *hw_cqs[VERBS_HW_CQS_MAX];
	struct verbs_qp *by_number[VERBS_QP_BUCKETS];
};

enum verbs_qp_state {
	VERBS_QP_LIVE,
	VERBS_QP_FAILED,    /* it takes no more work, but its messages are still delivered */
	VERBS_QP_SILENT,    /* drained or detached: its completions are dropped */
	VERBS_QP_RECLAIMED, /* it may have outlived the device */
};

/* What the device said about the first work request that failed on a QP, for the log. */
struct verbs_failure {
	enum ibv_wc_status status; /* IBV_WC_SUCCESS: nothing has failed */
	uint32_t vendor_error;     /* the device's own code, which its maker can explain */
	const char *work;          /* a static string, such as "RDMA WRITE" or "receive" */
	uint32_t index;            /* the operation's number, or its place in its queue */
};

/* A connection's QP. The first members belong to the CQ's thread once it is attached. */
struct verbs_qp {
	struct fab_qp base;
	uint32_t number;
	struct verbs_cq *cq;
	struct verbs_qp *next_by_number;
	struct verbs_receives *receives; /* own, or the CQ's shared */
	uint32_t posted;                 /* the latest operation */
	uint32_t done;                   /* the latest that has completed */
	uint32_t send_room;              /* operations in flight at most; 0 once it has failed */
	uint32_t inline_max;
	uint32_t generation; /* tells its completions from those of an earlier QP of its number */
	uint32_t buffers_held;
	enum verbs_qp_state state;
	struct verbs_pool_items sending;  /* send buffers in flight */
	struct verbs_pool_items revoking; /* windows whose invalidation is in flight */
	struct verbs_pool_items bound;    /* windows that the peer may write through */
	struct ibv_qp *ibv;
	struct verbs_hw_cq *hw_cq;
	struct verbs_receives own;
	/* Only if inline_max < FAB_MESSAGE_SMALL: a buffer of that size for each operation. */
	struct verbs_region small;

	/* How the QP ends. These belong to the CQ's thread. */
	struct verbs_qp *next_stopped;
	TAILQ_ENTRY(verbs_qp) ending_link;
	uint64_t
		passed_at; /* its completions are all consumed when hw_cq's progress reaches this */
	int status;        /* an error still to be reported, or 0 */
	struct verbs_failure failure;
	bool is_ending;  /* it is on the CQ's ending list */
	bool drains;     /* the control thread has stopped it, so FAB_WC_DRAINED is due */
	bool reclaiming; /* qp_reclaim has been called, and has set passed_at */
	atomic_bool attached;

	/* The control thread's. */
	struct verbs_ep *ep;
	uint32_t reserved;    /* the entries of its hardware CQ that it may fill */
	uint32_t epoch;       /* the CQ's epoch when it was made */
	bool in_error;        /* we have moved it to the error state */
	bool awaits_last_wqe; /* it may take a shared buffer until IBV_EVENT_QP_LAST_WQE_REACHED */
	bool stop_announced;  /* it has been put on the CQ's stopped stack */
};

/* A driver's probe and open, given its data path. */
bool verbs_probe(const struct verbs_datapath *datapath, uint32_t addr);
int verbs_open(const struct verbs_datapath *datapath, const struct fab_dev_conf *conf,
               struct fab_dev **out, struct o2_error *error);

static inline struct verbs_cq *
verbs_cq_of(struct fab_cq *cq)
{
	return (struct verbs_cq *)cq;
}

static inline struct verbs_qp *
verbs_qp_of(struct fab_qp *qp)
{
	return (struct verbs_qp *)qp;
}

static inline const struct verbs_region *
verbs_region_of(const struct fab_mr *mr)
{
	return &((const struct verbs_mr *)mr)->region;
}

#endif /* O2_VERBS_H */
