/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulated RDMA network on virtual time, for tests. It is single-threaded, and every choice
 * comes from its seed. Any breach of the fabric contract ends in sim_fail().
 *
 * A test makes a network and its hosts, and opens fab_sim_driver with a struct sim_client as
 * fab_dev_conf.arg. It may read every member of the objects here, and at any time change those of
 * struct sim_faults and struct sim_traits.
 */
#ifndef O2_SIM_H
#define O2_SIM_H

#include <sys/queue.h>

#include "clock.h"
#include "fabric/fabric.h"

#define SIM_HOST_BUCKETS 1024

struct sim_dev;
struct sim_qp;

/* Chances are per mille. */
struct sim_faults {
	uint64_t latency;    /* the longest usual delay of a packet */
	uint64_t late_by;    /* the longest delay of a late one */
	uint64_t retry_time; /* how long a QP sends into silence before it fails */
	uint32_t late;       /* a CM packet, a transfer or its acknowledgement is late */
	uint32_t lost;       /* a CM event never comes */
	uint32_t repeated;   /* a CM event comes again later */
	uint32_t stuck;      /* a dial vanishes, and the CM says nothing */
	uint32_t time_wait;  /* the remote CM rejects a dial by itself */
	uint32_t refused;    /* resolve, connect, accept or qp_create returns an error */
	uint32_t lost_acks; /* operations arrive, and their QP fails for want of the acknowledgement
	                     */
};

/* What sets one host's device apart. All zero is a sound device without limits. */
struct sim_traits {
	uint32_t island;       /* only hosts on the same island reach each other */
	uint32_t max_receives; /* qp_create says -ENOMEM above this */
	uint32_t max_qps;      /* and -ENOSPC at this many */
	int qp_error;          /* or always this */
	uint32_t max_sends;    /* the room that it grants a send queue, at least 4 */
	uint32_t send_buffers; /* large messages in flight per CQ */
	uint32_t stuck_dials;  /* this many of its next dials vanish */
	uint32_t time_waits;   /* its CM rejects this many of the next requests */
	uint32_t lost_events;  /* a bit for each fab_event_type that it never reports */
	uint32_t no_room;      /* per mille: it has no room for operations for a moment */
	uint64_t ready_delay;  /* it learns this late that a connection it accepted is ready */
	uint64_t ack_delay;    /* its operations complete this late */
	uint64_t full_until;   /* it has no room for operations before this time */
	uint32_t lose_acks;    /* this many of its next acknowledgements are lost, as above */
	uint64_t bandwidth;    /* of its link, in bytes a second each way; 0 for no limit */
	bool no_windows;
	bool long_messages;
	bool no_drain;     /* it never says FAB_WC_DRAINED */
	bool sink_only;    /* it cannot write from memory that it did not allocate */
	bool unprivileged; /* it dials from a high port */
};

struct sim_host {
	struct sim_net *net;
	struct sim_host *next;
	uint32_t addr;
	struct sim_traits traits;
	uint64_t sending_until, receiving_until; /* its link is taken in that direction */
	bool link_up;
	bool present;        /* it has its device */
	struct sim_dev *dev; /* open, and not cut off by a crash */
};

/* Optional calls through which a test watches the traffic. */
struct sim_observer {
	void (*dialling)(struct sim_dev *dev, uint32_t addr);
	void (*posted)(struct sim_qp *qp, const void *message, uint32_t length);
	/* A message from this QP is handed to the caller at the other end. */
	void (*polled)(struct sim_qp *sender, const void *message, uint32_t length);
	/* A message from this QP found none of the peer's own receive buffers. */
	void (*overran)(struct sim_qp *sender);
	void (*bound)(struct sim_qp *qp, const void *sink, uint32_t length);
	/* A write from this QP had a bad key or range. */
	void (*denied)(struct sim_qp *sender);
};

struct sim_net {
	struct sim_clock clock;
	struct sim_faults faults;
	struct sim_observer observer;
	uint32_t serial; /* numbers connections and keys */
	struct sim_host *hosts[SIM_HOST_BUCKETS];
	LIST_HEAD(, sim_packet) packets;
	struct sim_remains *remains;
};

/* Whoever opens a device. The driver calls wake where a file descriptor would become readable. */
struct sim_client {
	struct sim_host *host;
	/* An armed CQ has work; or with NULL, there is an event. It must not call the driver. */
	void (*wake)(struct sim_client *client, struct fab_cq *cq);
	struct sim_dev *dev; /* set while it is open */
};

/* What a device holds now. */
struct sim_census {
	uint32_t eps, qps, cqs, mrs;
	uint32_t windows;
	uint32_t buffers; /* receive buffers that the caller has not released */
};

/* What a device has seen so far. */
struct sim_totals {
	uint64_t dials, qps, qp_failures, sends, writes, rnr_waits;
};

extern const struct fab_driver fab_sim_driver;

void sim_net_init(struct sim_net *net, uint64_t seed);
/* Every device must be closed. */
void sim_net_fini(struct sim_net *net);

/* The host with that address, which is made if there is none. */
struct sim_host *sim_host(struct sim_net *net, uint32_t addr);
void sim_host_set_link(struct sim_host *host, bool up);
void sim_host_set_present(struct sim_host *host, bool present);

/*
 * Cut the open device off for good, so that another can open. Its peers are told, as when a
 * process is killed, unless the host lost power. The caller must still close it properly.
 */
void sim_host_crash(struct sim_host *host, bool power_lost);

/* Put a QP in error, as its device would. */
void sim_qp_fail(struct sim_qp *qp, int status);

/* Make the next poll of a CQ fail, and with it all its QPs. */
void sim_cq_fail(struct fab_cq *fab);

/* Report an event or a completion that has no cause. */
void sim_inject_event(struct fab_ep *ep, enum fab_event_type type);
void sim_cq_push(struct sim_qp *qp, struct fab_wc wc);

/* Whether a pending write could still read the range, or a peer write to it through a window. */
bool sim_dev_reaches(const struct sim_dev *dev, const void *start, size_t length);

#endif /* O2_SIM_H */
