/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A scripted node on the simulated network. It speaks the kernel's wire, sends whatever LNet header
 * it is given, and shows the test each header that it receives. It dials its routers and never
 * listens. It is small enough that a test can have ten thousand.
 *
 * It fails the test on anything that would make a kernel close the connection, or crash.
 */
#ifndef O2_TESTS_ROUTER_SCRIPTED_H
#define O2_TESTS_ROUTER_SCRIPTED_H

#include "lnet/cluster.h"
#include "wire/o2ib.h"

#define SCRIPTED_CONNS 8
#define SCRIPTED_DEPTH 8
#define SCRIPTED_BULK_MAX 16384U

struct scripted_conn {
	struct fab_ep *ep;
	struct fab_qp *qp;
	struct o2ib_ends ends;
	bool established;
	uint32_t credits, owed;
};

struct scripted {
	struct sim_client client;
	struct sim_timer step;
	struct cluster *cluster;
	o2_nid_t nid;
	struct fab_dev *dev;
	struct fab_cq *cq;
	struct fab_mr *source; /* of bulk payloads; made when first needed */
	struct scripted_conn conns[SCRIPTED_CONNS];
	uint64_t naks; /* bulk messages that the router declined */

	/* The test may set these. */
	uint8_t extensions;  /* the O2IB_CONN_* bits that it dials with */
	bool withholds_bulk; /* it never sends the data that it has announced */
	/* payload is NULL for a bulk message, which the node declines. */
	void (*received)(struct scripted *node, const struct lnet_header *header,
	                 const uint8_t *payload);
	void *arg;
};

/* The node lasts as long as the cluster, and must be closed before it. */
struct scripted *scripted_open(struct cluster *cluster, o2_nid_t nid);
void scripted_close(struct scripted *node);

/* Begin to connect, unless the connection with that index exists. */
void scripted_dial(struct scripted *node, unsigned int index, o2_nid_t router);
void scripted_hang_up(struct scripted *node, unsigned int index);

/* The byte at that offset in the payload of a message with these match bits. */
static inline uint8_t
scripted_byte(uint64_t match_bits, uint32_t offset)
{
	return match_bits * 31 + offset + (offset >> 8);
}

/* Send a message, inline or by PUT_REQ, with its payload. False without a connection or a credit.
 */
bool scripted_send(struct scripted *node, unsigned int index, const struct lnet_fields *fields);

/* As scripted_send(), for a whole wire message, whose credits it fills in. */
bool scripted_send_raw(struct scripted *node, unsigned int index, const void *message,
                       uint32_t length);

#endif /* O2_TESTS_ROUTER_SCRIPTED_H */
