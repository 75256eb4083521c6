/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm driver's private objects, and what its files offer each other. */
#ifndef O2_SHM_H
#define O2_SHM_H

#include <pthread.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "common/log.h"
#include "copy.h"
#include "fabric/fabric.h"
#include "layout.h"
#include "link.h"
#include "stores.h"

/* A region's key is its index in the device's table, below a number that is never reused. */
#define SHM_REGIONS 16384U
#define SHM_SOURCES_PER_PAGE 128U

/* Tells a region's long-lived rkey from a window's. */
#define SHM_RKEY_REGION 0x80000000U

/* Messages that are stamped together, at most. */
#define SHM_STAMP_BATCH 32U

/* The end of a list of buffers or windows. */
#define SHM_NONE UINT32_MAX

/* One process's view of an inbox and its bell: its own, or its peer's. */
struct shm_side {
	struct shm_inbox *inbox;
	struct shm_buffer *buffers;
	struct shm_bell *bell;
	struct shm_shape shape;
	int wake_fd;
};

struct shm_region {
	struct fab_mr mr;
	struct shm_dev *dev;
	uint8_t *base; /* where its first extent is mapped */
	bool allocated;
	struct shm_extents extents;
	struct shm_fds fds;
};

struct shm_region_entry {
	struct shm_region *region;
	_Atomic uint32_t rkey;    /* 0 unless peers may write to all of it */
	_Atomic uint32_t writers; /* CQs that are copying into it under that rkey */
};

/* A peer's region, mapped here. Control fills it in, and the key publishes it. */
struct shm_source {
	_Atomic uint64_t key;
	uint8_t *base;
	size_t size;
};

struct shm_window {
	const struct shm_qp *qp; /* NULL while it is free */
	uint8_t *sink;
	uint32_t length;
	uint32_t rkey; /* its index, below a count of its binds */
	uint32_t next_free;
};

TAILQ_HEAD(shm_qp_list, shm_qp);
TAILQ_HEAD(shm_ep_list, shm_ep);

struct shm_cq {
	struct fab_cq cq;
	struct shm_bell *bell;
	struct shm_qp_list hot;    /* polled at every step; the others ring the bell */
	struct shm_qp_list hungry; /* their peers wait for a receive buffer */
	struct shm_qp **attached;  /* by slot */
	uint32_t slots_seen;       /* above every slot that was ever attached */
	uint64_t sleeps;

	shm_copy_fn *copy;
	struct shm_window *windows;
	uint32_t window_mask;
	uint32_t first_window, last_window; /* free ones, oldest first, so that keys recur late */

	uint32_t pooled;
	uint32_t pool_free;
	uint32_t pool_first;
	uint32_t *pool_next;
	_Atomic uint32_t pool_returned; /* a list from control: what closed connections held */

	/* Control's. */
	alignas(SHM_APART) struct shm_dev *dev;
	int bell_fd;
	uint64_t slots_taken[SHM_SLOTS / 64];
};

enum shm_qp_phase {
	SHM_QP_DETACHED,
	SHM_QP_OPEN,
	SHM_QP_FAILED,  /* FAB_WC_ERROR has been given */
	SHM_QP_DRAINED, /* and FAB_WC_DRAINED */
};

struct shm_qp {
	struct fab_qp qp;
	enum shm_qp_phase phase;
	struct shm_cq *cq;
	struct shm_side own;
	struct shm_side peer;      /* the endpoint's mappings, once linked */
	_Atomic bool linked;       /* set by control */
	_Atomic bool disconnected; /* set by control */
	bool hot;
	bool hungry;
	uint32_t idle_polls;
	TAILQ_ENTRY(shm_qp) hot_entry;

	/* Sending: positions in the peer's inbox. */
	uint64_t sent;
	uint64_t send_limit; /* the peer's "posted", as last read */
	uint64_t writes_posted;
	uint64_t writes_done;
	uint32_t stamp_flags; /* for the next message */
	uint32_t operations;  /* the latest one's number */
	uint32_t flushed;
	uint32_t reported;
	uint32_t unstamped; /* messages that the peer cannot see yet */
	uint32_t unstamped_bytes;
	bool starved;  /* a send found no buffer, and none has come since */
	bool refused;  /* an operation found the connection closed */
	bool bulky;    /* the message that was begun has a payload from send_copy */
	bool unfenced; /* a streaming store may not have reached the peer */
	struct shm_stores stores;

	/* Receiving: positions in our own. */
	uint64_t received;
	uint64_t posted;
	uint64_t copied;
	uint64_t wanted;  /* the inbox's, as last read */
	uint64_t awaited; /* the key of the peer's region that we have asked for, or 0 */
	uint32_t target;  /* how many buffers to keep posted by borrowing from the pool */
	uint32_t borrowed;
	uint32_t windows;
	TAILQ_ENTRY(shm_qp) hungry_entry;

	struct shm_ep *ep; /* until qp_destroy */
	int inbox_fd;      /* until the peer has it */
	struct {
		struct shm_buffer *buffer;
		uint64_t stamp;
	} stamps[SHM_STAMP_BATCH];
	uint32_t write_numbers[SHM_WRITES];
	struct shm_source *_Atomic sources[SHM_REGIONS / SHM_SOURCES_PER_PAGE];
};

enum shm_ep_state {
	SHM_EP_RESOLVED,
	SHM_EP_DIALLING,
	SHM_EP_ARRIVING, /* accepted by the socket; its request has not come */
	SHM_EP_REQUESTED,
	SHM_EP_ACCEPTED,
	SHM_EP_ESTABLISHED,
	SHM_EP_ENDED,     /* no more events */
	SHM_EP_LINGERING, /* destroyed, but the peer may yet write to pooled buffers */
};

struct shm_ep {
	struct fab_ep ep;
	struct shm_dev *dev;
	struct shm_qp *qp;
	enum shm_ep_state state;
	uint32_t addr;
	int link;
	bool peer_gone; /* the link has ended: the peer touches nothing of ours */
	struct shm_side peer;
	TAILQ_ENTRY(shm_ep) entry;

	bool has_event;
	struct fab_event event;
	TAILQ_ENTRY(shm_ep) event_entry;

	uint64_t *lent; /* keys of our regions that the peer has mapped */
	uint32_t lent_count;
	uint64_t to_lend; /* the key that the peer has asked for, or 0 */
	bool congested;   /* the link is full, and we wait for room */

	struct shm_cq *lender; /* its pooled buffers that the peer was offered and did not use */
	uint32_t on_loan;
};

struct shm_dev {
	struct fab_dev dev;
	struct fab_dev_conf conf;
	char space[SHM_NAMESPACE_MAX + 1];
	int listener;
	int kick_fd;  /* makes dev.fd readable for work that no link announces */
	int spare_fd; /* given up to turn a caller away when the process has no other */
	struct shm_ep_list eps;
	struct shm_ep_list eventful;
	struct log_limit log_limit;

	pthread_mutex_t regions_lock; /* never taken by a CQ's thread */
	uint64_t regions_made;
	_Atomic bool regions_died;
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
	return &side->inbox->ring[position & (side->shape.ring_size - 1)];
}

static inline struct shm_buffer *
shm_buffer(const struct shm_side *side, uint32_t number)
{
	if (likely(number < side->shape.own))
		return &side->buffers[number];
	return &side->bell->pool[number - side->shape.own];
}

static inline int
shm_closed(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->own.inbox->closed, memory_order_acquire);
}

/* bell.c: getting a CQ's attention. Any thread. */
void shm_ring(const struct shm_side *side);
void shm_wake(struct shm_bell *bell, int wake_fd);
void shm_close(struct shm_qp *qp, int own_reason, int peer_reason);

/* poll.c */
int shm_cq_poll(struct fab_cq *fab_cq, struct fab_wc *wcs, unsigned int count);
bool shm_cq_arm(struct fab_cq *fab_cq);
void shm_heat(struct shm_qp *qp);
void shm_qp_attach(struct fab_qp *fab_qp);
void shm_qp_detach(struct fab_qp *fab_qp);

/* send.c */
void *shm_send_begin(struct fab_qp *fab_qp, uint32_t max_length);
void shm_send_copy(struct fab_qp *fab_qp, void *to, const void *from, uint32_t length);
void shm_send_end(struct fab_qp *fab_qp, uint32_t length);
int shm_write(struct fab_qp *fab_qp, const struct fab_mr *mr, const void *source, uint32_t length,
              uint64_t remote_addr, uint32_t rkey);
void shm_flush(struct fab_qp *fab_qp);
void shm_refund(struct shm_qp *qp);

/* supply.c */
void shm_recv_release(struct fab_qp *fab_qp, const uint32_t *ids, unsigned int count);
void shm_supply(struct shm_qp *qp);
void shm_take_refund(struct shm_qp *qp, uint32_t count);
void shm_feed(struct shm_cq *cq, bool everyone);
uint32_t shm_list_loans(const struct shm_qp *qp);
void shm_return_loans(struct shm_cq *cq, uint32_t first);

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
void shm_mr_destroy(struct fab_mr *mr);

/* lending.c. An int is 0, or why the connection must end. */
int shm_lend(struct shm_ep *ep);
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
void shm_ep_arrive(struct shm_dev *dev, int link);
void shm_ep_serve(struct shm_ep *ep, uint32_t events);
void shm_ep_free(struct shm_ep *ep);

#endif /* O2_SHM_H */
