/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm driver's private objects, and what its files offer each other. */
#ifndef O2_SHM_H
#define O2_SHM_H

#include <pthread.h>
#include <sys/queue.h>

#include <rte_atomic.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "common/log.h"
#include "fabric/fabric.h"
#include "layout.h"
#include "socket.h"
#include "stores.h"

/* A region's key is its index in the device's table, plus SHM_REGIONS times a serial number. */
#define SHM_REGIONS 16384U
#define SHM_SOURCES_PER_PAGE 128U

/* This bit tells a region's long-lived rkey from a window's. */
#define SHM_RKEY_REGION 0x80000000U

/* This bit, in a completion's id, says that other messages share the buffer. */
#define SHM_ID_BATCHED 0x80000000U

/* The end of a list of buffers or windows. */
#define SHM_NONE UINT32_MAX

/* This process's mappings of an inbox and its doorbell: its own, or its peer's. */
struct shm_side {
	struct shm_inbox *inbox;
	struct shm_buffer *buffers;
	struct shm_doorbell *doorbell;
	struct shm_shape shape;
	uint32_t ring_mask;
	uint32_t batch_max; /* messages that one of its buffers may hold */
	int wakeup_fd;      /* the eventfd on which the owner sleeps */
};

/* Registered memory. */
struct shm_region {
	struct fab_mr mr;
	struct shm_dev *dev;
	uint8_t *base;  /* where its first extent is mapped */
	bool allocated; /* the driver made its memory, and frees it */
	LIST_ENTRY(shm_region) allocated_entry;
	struct shm_extents extents;
	struct shm_fds fds;
};

struct shm_region_entry {
	struct shm_region *region;
	_Atomic uint32_t rkey;    /* 0 unless peers may write to all of it */
	_Atomic uint32_t writers; /* CQs that are copying into it under that rkey */
};

/* A peer's region, mapped here. The control step fills it in, and stores the key last. */
struct shm_source {
	_Atomic uint64_t key;
	uint8_t *base;
	size_t size;
};

/* A memory window: permission for one QP's peer to write to one sink. */
struct shm_window {
	const struct shm_qp *qp; /* NULL while it is free */
	uint8_t *sink;
	uint32_t length;
	uint32_t rkey; /* its index in the low bits, a count of its binds above */
	uint32_t next_free;
};

TAILQ_HEAD(shm_qp_list, shm_qp);
TAILQ_HEAD(shm_ep_list, shm_ep);

struct shm_cq {
	struct fab_cq cq;
	struct shm_doorbell *doorbell;
	struct shm_qp_list active;  /* the QPs that every poll looks at */
	struct shm_qp_list waiting; /* the QPs whose peers wait for a receive buffer */
	struct shm_qp **attached;   /* by qp_index */
	uint32_t qp_index_end;      /* above every qp_index that was ever attached */
	uint64_t sleeps;            /* calls of cq_arm so far */

	struct shm_window *windows;
	uint32_t window_mask;
	uint32_t first_window, last_window; /* the free list, oldest first, so keys recur late */

	/* The pool of shared receive buffers. */
	uint32_t pooled;    /* its size */
	uint32_t pool_free; /* the length of the free list */
	uint32_t pool_first;
	uint32_t *pool_next;            /* each buffer's successor in its list */
	_Atomic uint32_t pool_returned; /* a list of buffers that closed connections held */

	/* These belong to the control step. */
	alignas(SHM_APART) struct shm_dev *dev;
	int doorbell_fd;
	uint64_t indexes_taken[SHM_MAX_QPS / 64];
};

enum shm_qp_phase {
	SHM_QP_DETACHED,
	SHM_QP_OPEN,
	SHM_QP_FAILED,  /* FAB_WC_ERROR has been given */
	SHM_QP_DRAINED, /* and FAB_WC_DRAINED */
};

/* The batch whose messages are being reported. It can outlast a poll. */
struct shm_open_batch {
	uint8_t *next;                   /* the next message */
	const uint8_t *end;              /* of the last message */
	const volatile uint16_t *length; /* the next message's, in the directory */
	uint32_t id;
	uint32_t left; /* messages not yet reported */
};

struct shm_qp {
	struct fab_qp qp;
	enum shm_qp_phase phase;
	TAILQ_ENTRY(shm_qp) active_entry;
	int32_t polls_left;        /* that may find nothing before the QP becomes inactive */
	bool active;               /* it is in the CQ's active list */
	bool peer_waits;           /* it is in the CQ's waiting list */
	_Atomic bool peer_mapped;  /* set by the control step */
	_Atomic bool disconnected; /* set by the control step */

	/* The numbers of operations, as in fabric_burst.h. */
	uint32_t operations; /* the latest to be posted */
	uint32_t flushed;    /* the latest to be flushed */
	uint32_t reported;   /* the latest that a FAB_WC_SENT has covered */

	/* Receiving, in our own inbox. */
	uint32_t watched_number;   /* the buffer that the peer fills next */
	_Atomic uint64_t *watched; /* its stamp, or the placeholder: see receive.h */
	uint64_t expected;         /* that stamp reaches this when its buffer is filled */
	uint64_t copied;           /* writes done */
	const struct shm_write *next_write;
	uint64_t received;    /* buffers taken from the receive ring */
	uint64_t posted;      /* buffers put in it */
	uint64_t wanted;      /* the inbox's, as last read */
	uint32_t target;      /* buffers to keep posted with the pool's help */
	uint32_t pooled_held; /* the pool's buffers that are posted here or hold our messages */
	struct shm_side own;

	/* Sending, to the peer's inbox. */
	struct shm_side peer;    /* valid once peer_mapped is set */
	struct shm_buffer *open; /* the buffer at "sent", or NULL if we have not seen it posted */
	const void *answer_line; /* "open", until a message has come; then a line of our own */
	uint64_t sent;           /* buffers stamped or returned */
	uint64_t send_limit;     /* the peer's "posted", as last read */
	uint64_t writes_posted;
	uint64_t writes_done;            /* the peer's "copied", as last read */
	size_t filled;                   /* bytes in the open buffer */
	uint32_t unstamped;              /* messages in it */
	enum shm_stamp_kind stamp_kind;  /* its kind, unless it becomes a batch */
	bool has_long_payload;           /* send_copy has written to it */
	bool unfenced;                   /* a streaming store to it may not have reached the peer */
	bool out_of_buffers;             /* a send found no buffer, and none has come since */
	bool refused;                    /* an operation found the connection closed */
	uint16_t lengths[SHM_BATCH_MAX]; /* of the unstamped messages */
	struct shm_stores stores;

	struct shm_open_batch batch;
	_Atomic uint64_t placeholder;
	struct shm_cq *cq;
	TAILQ_ENTRY(shm_qp) waiting_entry;
	uint64_t awaited;  /* the key of the peer's region that we have asked for, or 0 */
	uint32_t windows;  /* bound to this QP */
	struct shm_ep *ep; /* until qp_destroy */
	int inbox_fd;      /* until the peer has it */
	uint32_t write_numbers[SHM_WRITES]; /* the operation number of each write in flight */
	/* The peer's regions that are mapped here, by index, in pages that are made on demand. */
	struct shm_source *_Atomic sources[SHM_REGIONS / SHM_SOURCES_PER_PAGE];
	uint8_t unreleased[]; /* for each own buffer that holds a batch: its unreleased messages */
};

enum shm_ep_state {
	SHM_EP_RESOLVED,
	SHM_EP_DIALLING,
	SHM_EP_ARRIVING, /* the socket is accepted, but its CONNECT has not come */
	SHM_EP_REQUESTED,
	SHM_EP_ACCEPTED,
	SHM_EP_ESTABLISHED,
	SHM_EP_ENDED,     /* it raises no more events */
	SHM_EP_LINGERING, /* destroyed, but the peer may yet write to pooled buffers */
};

/* One end of a connection, as the control step sees it. */
struct shm_ep {
	struct fab_ep ep;
	struct shm_dev *dev;
	struct shm_qp *qp;
	enum shm_ep_state state;
	uint32_t addr;
	int sock;
	bool peer_gone; /* the socket has ended, so the peer touches nothing of ours */
	struct shm_side peer;
	TAILQ_ENTRY(shm_ep) entry;

	bool has_event;
	struct fab_event event;
	TAILQ_ENTRY(shm_ep) event_entry;

	uint64_t *exported; /* keys of our regions that the peer has mapped */
	uint32_t exported_count;
	uint64_t to_export; /* the key that the peer has asked for, or 0 */
	bool congested;     /* the socket is full, and we wait for room */

	struct shm_cq *pool_owner; /* NULL unless the peer may still fill pooled buffers */
	uint32_t first_offered;    /* the list of those buffers */
};

struct shm_dev {
	struct fab_dev dev;
	struct fab_dev_conf conf;
	char space[SHM_NAMESPACE_MAX + 1]; /* O2_SHM_NAMESPACE */
	int listener;
	int work_fd;  /* makes dev.fd readable for work that no socket announces */
	int spare_fd; /* closed to turn a dialler away when no other is left */
	struct shm_ep_list eps;
	struct shm_ep_list eventful; /* the endpoints that have an event to report */
	struct log_limit log_limit;

	pthread_mutex_t regions_lock; /* never taken by a CQ's thread */
	uint64_t regions_made;
	_Atomic bool regions_died; /* peers may have to unmap some */
	struct shm_region_entry regions[SHM_REGIONS];
};

static inline struct shm_dev *
shm_dev(struct fab_dev *dev)
{
	return container_of(dev, struct shm_dev, dev);
}

static inline struct shm_ep *
shm_ep(struct fab_ep *ep)
{
	return container_of(ep, struct shm_ep, ep);
}

static inline struct shm_cq *
shm_cq(struct fab_cq *cq)
{
	return container_of(cq, struct shm_cq, cq);
}

static inline struct shm_qp *
shm_qp(struct fab_qp *qp)
{
	return container_of(qp, struct shm_qp, qp);
}

static inline uint32_t *
shm_ring_at(const struct shm_side *side, uint64_t position)
{
	return &side->inbox->ring[position & side->ring_mask];
}

static inline struct shm_buffer *
shm_buffer(const struct shm_side *side, uint32_t number)
{
	if (likely(number < side->shape.own))
		return &side->buffers[number];
	return &side->doorbell->pool[number - side->shape.own];
}

static inline int
shm_closed(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->own.inbox->closed, memory_order_acquire);
}

static inline void
shm_prefetch_to_write(const void *line)
{
#ifdef RTE_ARCH_X86 /* The compiler's baseline lacks it, but every 64-bit CPU obeys or ignores it. \
                     */
	__asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* doorbell.c. Any thread may call these. */
void shm_set_doorbell(const struct shm_side *side);
void shm_wake(struct shm_doorbell *doorbell, int wakeup_fd);
void shm_close(struct shm_qp *qp, int own_reason, int peer_reason);

/* Call this after storing work for an inbox's owner. It is only a barrier if the owner polls. */
static inline void
shm_notify(const struct shm_side *side)
{
	rte_smp_mb();
	if (unlikely(atomic_load_explicit(&side->inbox->inactive, memory_order_relaxed)))
		shm_set_doorbell(side);
}

/* poll.c */
int shm_cq_poll(struct fab_cq *fab_cq, struct fab_wc *wcs, unsigned int count);
bool shm_cq_arm(struct fab_cq *fab_cq);
void shm_activate(struct shm_qp *qp);
void shm_qp_attach(struct fab_qp *fab_qp);
void shm_qp_detach(struct fab_qp *fab_qp);

/*
 * receive.c. Take messages and do writes, in the order in which the peer posted them. Completions
 * go from wc up to end at most. Returns the place after the last.
 */
struct fab_wc *shm_receive(struct shm_qp *qp, struct fab_wc *wc, const struct fab_wc *end);
/* Whether shm_receive() has work that no later notification will announce. */
bool shm_can_receive(struct shm_qp *qp);

/* send.c */
void *shm_send_begin(struct fab_qp *fab_qp, uint32_t max_length);
void shm_send_copy(struct fab_qp *fab_qp, void *to, const void *from, uint32_t length);
void shm_send_end(struct fab_qp *fab_qp, uint32_t length);
int shm_write(struct fab_qp *fab_qp, const struct fab_mr *mr, const void *source, uint32_t length,
              uint64_t remote_addr, uint32_t rkey);
void shm_flush(struct fab_qp *fab_qp);
void shm_return_unused(struct shm_qp *qp);

/* supply.c */
void shm_recv_release(struct fab_qp *fab_qp, const uint32_t *ids, unsigned int count);
void shm_supply(struct shm_qp *qp);
void shm_take_unused(struct shm_qp *qp, uint32_t count);
void shm_supply_waiting(struct shm_cq *cq, bool everyone);
uint32_t shm_list_offered(const struct shm_qp *qp);
void shm_reclaim_offered(struct shm_cq *cq, uint32_t first);

/* bulk.c */
int shm_key_bind(struct fab_qp *fab_qp, const struct fab_mr *mr, void *sink, uint32_t length,
                 struct fab_key *key);
int shm_key_revoke(struct fab_qp *fab_qp, const struct fab_key *key);
bool shm_qp_reclaim(struct fab_qp *fab_qp);
bool shm_can_copy(const struct shm_qp *qp);
bool shm_copy_writes(struct shm_qp *qp, size_t *budget);

/* queues.c */
int shm_cq_create(struct fab_dev *dev, const struct fab_cq_conf *conf, struct fab_cq **result,
                  struct o2_error *error);
void shm_cq_destroy(struct fab_cq *fab_cq);
int shm_qp_create(struct fab_ep *fab_ep, struct fab_cq *fab_cq, const struct fab_qp_conf *conf,
                  struct fab_qp **result);
void shm_qp_destroy(struct fab_qp *fab_qp);
void shm_qp_free(struct fab_qp *fab_qp);

/* region.c */
int shm_mr_create(struct fab_dev *fab_dev, void *addr, size_t length, uint32_t flags,
                  struct fab_mr **result, struct o2_error *error);
int shm_mr_create_dmabuf(struct fab_dev *dev, const struct fab_dmabuf *dmabuf, uint32_t flags,
                         struct fab_mr **result, struct o2_error *error);
void shm_mr_destroy(struct fab_mr *mr);

/* export.c. Those that return an int give 0, or why the connection must end. */
int shm_export_regions(struct shm_ep *ep);
int shm_source_map(struct shm_qp *qp, const struct shm_extents *extents, const struct shm_fds *fds);
void shm_source_unmap(struct shm_qp *qp, uint64_t key);
void shm_sources_free(struct shm_qp *qp);

/* device.c */
void shm_log_refusal(struct shm_dev *dev, int reason);

/* endpoint.c */
int shm_resolve(struct fab_dev *dev, uint32_t addr, struct fab_ep **result);
int shm_connect(struct fab_ep *fab_ep, const void *data, uint8_t length);
int shm_accept(struct fab_ep *fab_ep, const void *data, uint8_t length);
void shm_reject(struct fab_ep *fab_ep, const void *data, uint8_t length);
void shm_disconnect(struct fab_ep *fab_ep);
void shm_ep_destroy(struct fab_ep *fab_ep);
void shm_ep_arrive(struct shm_dev *dev, int sock);
void shm_ep_serve(struct shm_ep *ep, uint32_t events);
void shm_ep_free(struct shm_ep *ep);

#endif /* O2_SHM_H */
