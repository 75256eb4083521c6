/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated device's objects, and what the driver's files share. */
#ifndef O2_SIM_OBJECTS_H
#define O2_SIM_OBJECTS_H

#include <rte_common.h>

#include "sim.h"

/* The caller broke the fabric contract unless the condition holds. */
#define CONTRACT(dev, condition, what)                                                \
	SIM_REQUIRE(&(dev)->net->clock, condition, "fabric contract at %08x: %s: %s", \
	            (dev)->host->addr, __func__, what)

#define RECORD(dev, ...) sim_record(&(dev)->net->clock, (dev)->host->addr, __VA_ARGS__)

struct sim_pending_event {
	struct fab_event event;
	TAILQ_ENTRY(sim_pending_event) entry;
};

struct sim_dev {
	struct fab_dev fab;
	struct sim_net *net;
	struct sim_host *host;
	struct sim_client *client;
	struct fab_dev_conf conf;
	bool listening;
	bool lost;      /* from FAB_EV_DEVICE_LOST until resume */
	bool suspended; /* from suspend until resume */
	struct sim_census census;
	struct sim_totals totals;
	TAILQ_HEAD(, sim_pending_event) events;
	TAILQ_HEAD(, sim_ep) eps;
	TAILQ_HEAD(, sim_qp) qps;
	TAILQ_HEAD(, sim_mr) mrs;
};

/* One dial, and the connection that comes of it. Index 0 is the dialler's end. */
struct sim_connection {
	uint32_t serial;
	struct sim_host *hosts[2];
	struct sim_ep *eps[2];
	struct sim_qp *qps[2];
	uint64_t arrival[2]; /* of the latest CM packet to that end, which none overtakes */
};

enum sim_ep_state {
	SIM_EP_RESOLVING,
	SIM_EP_RESOLVED,
	SIM_EP_CONNECTING,
	SIM_EP_REQUESTED,
	SIM_EP_ACCEPTED,
	SIM_EP_ESTABLISHED,
	SIM_EP_CLOSED,
	SIM_EP_DESTROYED,
};

struct sim_ep {
	struct fab_ep fab;
	struct sim_dev *dev;
	struct sim_connection *link;
	struct sim_qp *qp; /* until qp_destroy */
	enum sim_ep_state state;
	uint8_t side;
	bool answered;   /* connect, accept or reject has been called */
	uint32_t told;   /* a bit for each type of event that the caller has taken */
	uint32_t queued; /* events that it has not */
	TAILQ_ENTRY(sim_ep) entry;
};

struct sim_mr {
	struct fab_mr fab;
	struct sim_dev *dev;
	void *allocation;
	uint32_t users; /* pending writes and windows */
	bool destroyed;
	TAILQ_ENTRY(sim_mr) entry;
};

struct sim_window {
	struct fab_key key;
	struct sim_mr *mr; /* NULL once the key is dead */
	uint8_t *sink;
	uint32_t length;
	bool live;
	bool revoking;
	LIST_ENTRY(sim_window) entry;
};

/* Receive buffers, a QP's own or shared. Each takes memory only while it holds a message. */
struct sim_receives {
	uint32_t size;
	uint32_t posted;
	uint32_t first_free;
	struct sim_receive {
		void *message;
		struct sim_qp *qp;
		uint32_t length;
		uint32_t next_free;
		bool polled;
	} * buffers;
};

struct sim_cqe {
	struct sim_qp *qp;
	struct fab_wc wc;
	STAILQ_ENTRY(sim_cqe) entry;
};

struct sim_cq {
	struct fab_cq fab;
	struct sim_dev *dev;
	struct fab_cq_conf conf;
	struct sim_receives shared;
	STAILQ_HEAD(, sim_cqe) cqes;
	struct sim_timer room_returns;
	uint32_t index; /* in the order that the device made them */
	uint32_t qps, windows, send_buffers;
	bool armed, failing, destroyed;
	/* Between send_begin and send_end. */
	struct sim_qp *composer;
	uint32_t draft_limit;
	uint8_t *draft;
};

enum sim_op_type {
	SIM_OP_SEND,
	SIM_OP_WRITE,
	SIM_OP_BIND,
	SIM_OP_REVOKE,
};

struct sim_op {
	enum sim_op_type type;
	uint32_t length;
	bool pooled;   /* SEND: it holds one of the CQ's send buffers */
	void *message; /* SEND, until it is performed */
	struct sim_window *window;
	struct sim_mr *mr; /* WRITE, until it is performed */
	const uint8_t *source;
	uint64_t remote_addr;
	uint32_t rkey;
	STAILQ_ENTRY(sim_op) entry;
};

enum sim_qp_state {
	SIM_QP_CREATED,
	SIM_QP_ATTACHED,
	SIM_QP_DETACHED,
	SIM_QP_DESTROYED,
	SIM_QP_RECLAIMED,
	SIM_QP_FREED,
};

struct sim_qp {
	struct fab_qp fab;
	struct sim_dev *dev;
	struct sim_cq *cq;
	struct sim_ep *ep;
	struct sim_connection *link;
	struct fab_qp_conf conf;
	enum sim_qp_state state;
	uint8_t side;
	bool failed;
	bool disconnected;
	bool rejected; /* the caller knows that the peer refused this dial */

	/* The latest operation to reach each stage. ops holds those after retired. */
	uint32_t posted, flushed, performed, completed, retired;
	STAILQ_HEAD(, sim_op) ops;
	struct sim_op *next_op; /* the first that is not performed */
	struct sim_timer transmit, acknowledge;
	uint64_t
		crossing_until; /* when next_op will have crossed the links; 0 until it starts to */
	uint64_t silent_since;
	uint32_t rnr_tries;

	struct sim_receives own;
	uint32_t held; /* buffers with its messages in them, polled or not */
	uint32_t cqes;
	LIST_HEAD(, sim_window) windows;
	int32_t tally[3]; /* the observer's */
	TAILQ_ENTRY(sim_qp) entry;
};

static inline struct sim_qp *
sim_qp_peer(const struct sim_qp *qp)
{
	return qp->link->qps[!qp->side];
}

static inline struct sim_receives *
sim_qp_receives(struct sim_qp *qp)
{
	return qp->cq->shared.size != 0 ? &qp->cq->shared : &qp->own;
}

/* net.c */
/* Memory that lasts as long as the network, so that a use after destroy can be reported. */
void *sim_alloc_lasting(struct sim_net *net, size_t size);
uint64_t sim_delay(struct sim_net *net);
bool sim_dev_online(const struct sim_dev *dev);
bool sim_dev_hears(const struct sim_dev *dev, const struct sim_host *from);
void sim_post_event(struct sim_dev *dev, const struct fab_event *event);

/* cm.c */
int sim_resolve(struct fab_dev *fab, uint32_t addr, struct fab_ep **result);
int sim_connect(struct fab_ep *fab, const void *data, uint8_t length);
int sim_accept(struct fab_ep *fab, const void *data, uint8_t length);
void sim_reject(struct fab_ep *fab, const void *data, uint8_t length);
void sim_disconnect(struct fab_ep *fab);
void sim_ep_destroy(struct fab_ep *fab);
void sim_ep_hang_up(struct sim_ep *ep, bool killed);
void sim_ep_saw_data(struct sim_ep *ep);
void sim_drop_packets(struct sim_net *net);

/* qp.c */
int sim_qp_create(struct fab_ep *fab, struct fab_cq *fab_cq, const struct fab_qp_conf *conf,
                  struct fab_qp **result);
void sim_qp_attach(struct fab_qp *fab);
void sim_qp_disconnect(struct sim_qp *qp);
void sim_qp_detach(struct fab_qp *fab);
void sim_qp_destroy(struct fab_qp *fab);
bool sim_qp_reclaim(struct fab_qp *fab);
void sim_qp_free(struct fab_qp *fab);
void sim_qp_retire(struct sim_qp *qp, uint32_t done);
void sim_window_kill(struct sim_window *window);

/* cq.c */
int sim_cq_create(struct fab_dev *fab, const struct fab_cq_conf *conf, struct fab_cq **result,
                  struct o2_error *error);
void sim_cq_destroy(struct fab_cq *fab);
int sim_cq_poll(struct fab_cq *fab, struct fab_wc *wcs, unsigned int count);
bool sim_cq_arm(struct fab_cq *fab);
void sim_cq_forget(struct sim_qp *qp);
bool sim_receive(struct sim_qp *qp, void *message, uint32_t length);
void sim_recv_release(struct fab_qp *fab, const uint32_t *ids, unsigned int count);
void sim_receives_free(struct sim_dev *dev, struct sim_receives *receives);

/* post.c */
extern const struct fab_burst_ops sim_burst_ops;

/* transfer.c */
void sim_transmit(struct sim_timer *timer);
void sim_acknowledge(struct sim_timer *timer);

#endif /* O2_SIM_OBJECTS_H */
