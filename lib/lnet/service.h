/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a node offers to the services inside the library, such as calls and the router: the messages
 * of their portals and the completions of their descriptors in bursts, events, and a place in the
 * queue's step. Timers and the time are in lnet.h, and the choice of a path is in dest.h.
 *
 * Every hook runs on the thread of the queue that it is given, inside the calls that drive it.
 */
#ifndef O2_LNET_SERVICE_H
#define O2_LNET_SERVICE_H

#include "lnet.h"

enum lnet_event_type {
	/* The NI has its first connection to nid. A new incarnation means that nid has restarted.
	 */
	LNET_EVENT_PEER_UP,
	/* The NI has lost a connection to nid, with any PUT from o2_put_reserve() that was on it.
	 */
	LNET_EVENT_PEER_DOWN,
	/* The peer says that nid is down or gone, so what was sent to it may never be answered. */
	LNET_EVENT_PEER_NI_DOWN,
	/* NIDs have been found to belong to the peer whose primary NID is nid. */
	LNET_EVENT_PEER_JOINED,
	LNET_EVENT_NI_UP,
	/* The NI's link is down, so what was sent from it may never be answered. */
	LNET_EVENT_NI_DOWN,
	/*
	 * The NI's port has stopped, and will be closed. The service must settle the messages that
	 * it holds from that port, and forget its o2_queue.
	 */
	LNET_EVENT_NI_REMOVED,
	/* This queue fell behind and missed some events, so any peer may have gone or restarted. */
	LNET_EVENT_LOST,
};

/* Every queue of the node gets every event, in the same order. */
struct lnet_event {
	enum lnet_event_type type;
	uint32_t ni;          /* the local NI's index, where the type's comment names one */
	o2_nid_t nid;         /* the peer's NID, or for an NI's event its own */
	uint64_t incarnation; /* the peer's, for PEER_UP and PEER_DOWN */
	bool last;            /* for PEER_DOWN: no NI has a connection to any NID of that peer */
	uint64_t number;      /* counts the node's events from 0 */
};

/* Any hook may be NULL. */
struct lnet_service_ops {
	/*
	 * Takes a run of messages that arrived on queue, all for one of the service's portals. The
	 * node keeps no record of them: the service settles each on queue, now or later.
	 */
	void (*receive)(void *arg, struct o2_lnet_queue *lq, struct o2_queue *queue,
	                struct o2_rx *rxs, unsigned int count);
	/*
	 * As receive, for messages with the op OP_TRANSIT. One service may have this hook, and then
	 * the node's ports hand out the messages for other networks.
	 */
	void (*transit)(void *arg, struct o2_lnet_queue *lq, struct o2_queue *queue,
	                struct o2_rx *rxs, unsigned int count);
	/* Takes a run of completed descriptors that carry the service's tag. */
	void (*complete)(void *arg, struct o2_lnet_queue *lq, struct o2_tx **txs,
	                 unsigned int count);
	/* Runs at the end of every step. Returns 0 if there was nothing to do. */
	unsigned int (*poll)(void *arg, struct o2_lnet_queue *lq);
	/* Asked before a sleep: when poll must next run. 0 means at once, and NEVER no limit. */
	uint64_t (*deadline)(void *arg, const struct o2_lnet_queue *lq);
	void (*event)(void *arg, struct o2_lnet_queue *lq, const struct lnet_event *event);
	/* Runs on any thread when the node is freed, after its ports have closed. */
	void (*close)(void *arg);
};

/*
 * Add a service for the rest of the node's life. Any thread, one at a time; queues may be running.
 *
 * portals has a bit for each portal that the service takes. *tag gets the value that marks the
 * service's descriptors. Returns 0; -EEXIST if one of the portals is open, or another service
 * has a transit hook; -ENOSPC; -ENOMEM.
 */
int lnet_service_add(struct o2_lnet *lnet, const struct lnet_service_ops *ops, void *arg,
                     uint64_t portals, uint16_t *tag);

/* With the node's lock held: tell every queue's services. */
void lnet_event_post(struct o2_lnet *lnet, struct lnet_event event);

/* Give the queue's services the events that they have not seen, and poll them. */
unsigned int lnet_services_poll(struct o2_lnet_queue *lq);

/* When lnet_services_poll() must next run. */
uint64_t lnet_services_deadline(const struct o2_lnet_queue *lq);

void lnet_services_close(struct o2_lnet *lnet);

#endif /* O2_LNET_SERVICE_H */
