/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A scripted peer that behaves on the wire like Lustre's ko2iblnd 2.15 or 2.16. It fails the
 * simulation on anything that would crash a real kernel, or make it close a connection.
 */
#ifndef O2_SIM_KERNEL_H
#define O2_SIM_KERNEL_H

#include "common/port_audit.h"
#include "port/port_internal.h"
#include "wire/o2ib.h"
#include "world.h"

#define UPSET(kernel, condition, what)                                               \
	REQUIRE((kernel)->node->world, condition, "the kernel at %08x is upset: %s", \
	        o2_nid_addr((kernel)->node->nid), what)

/* Zeroed members take a kernel's defaults. A test may change any at any time. */
struct kernel_script {
	bool old_rank;      /* 2.15: rank by NID, not by its hash */
	uint16_t depth;     /* peer_credits */
	uint16_t max_frags; /* for old releases, which offer less than 257 */
	uint16_t sink_frags;
	uint8_t conns_per_peer;
	bool checksums;
	uint64_t timeout;

	/* No kernel does the rest. */
	uint8_t refuse;     /* reject every request for this reason */
	bool deaf;          /* leave requests unanswered */
	bool meek;          /* never reject for a race */
	bool once;          /* never redial */
	bool miser;         /* never return credits */
	uint8_t flags;      /* the credits byte of its CONNREQ and CONNACK */
	uint16_t ack_depth; /* the depth in its CONNACK, whatever was asked */
};

/* What it has seen of its peers. */
struct kernel_log {
	uint32_t requests, rejects, established, closed, noops, pings;
	uint32_t first_wish; /* the number of the first request that carried a win-wish */
	struct o2ib_connect request;
	struct o2ib_reject reject;
	uint8_t most_credits; /* returned by one NOOP */
};

TAILQ_HEAD(kernel_txs, kernel_tx);

/* An o2ib message on its way out, and then the exchange that it belongs to. */
struct kernel_tx {
	enum o2ib_type type;
	struct lnet_fields lnet;
	struct message *request; /* ours, which this carries */
	uint32_t id;             /* whose payload moves */
	uint64_t cookie;
	uint64_t peer_cookie;
	int32_t status;
	struct fab_mr *sink;
	struct fab_key key;
	uint32_t op; /* the last operation that it posted */
	uint64_t deadline;
	TAILQ_ENTRY(kernel_tx) entry;
};

struct kernel_conn {
	struct kernel *kernel;
	struct kernel_peer *peer;
	struct fab_ep *ep;
	struct fab_qp *qp;
	struct o2ib_ends ends;
	bool dialled, established;
	uint16_t depth, max_frags;
	uint16_t credits, reserved, owed, withheld;
	uint32_t posted, flushed, noops;
	uint64_t deadline; /* of the handshake; then for the peer to close it, at depth 1 */
	uint64_t last_send;
	/* Each tx moves from one of the first three lists to one of the last two. */
	struct kernel_txs need_reserved, need_credit, need_nothing, awaiting_peer, awaiting_device;
	struct fab_wc *early; /* messages that came before ESTABLISHED */
	uint32_t early_count;
	TAILQ_ENTRY(kernel_conn) entry;
};

struct kernel_peer {
	o2_nid_t nid;
	uint64_t incarnation;
	uint16_t depth, max_frags;
	uint32_t dialling, accepting, established;
	uint32_t races, retries, redials;
	uint64_t redial_time;
	struct kernel_txs waiting;
	LIST_ENTRY(kernel_peer) entry;
};

struct kernel {
	struct node *node;
	struct kernel_script script;
	struct kernel_log log;
	struct fab_dev *dev;
	struct fab_cq *cq;
	struct fab_mr *payloads;
	uint32_t serial;
	LIST_HEAD(, kernel_peer) peers;
	TAILQ_HEAD(, kernel_conn) conns, zombies;
	struct kernel_txs unanswered; /* requests that await an LNet ACK or REPLY */
};

/* kernel.c */
struct node *kernel_open(struct world *world, o2_nid_t nid, struct kernel_script script);
void kernel_close(struct kernel *kernel);
/* Returns when it must next run, if nothing wakes it. */
uint64_t kernel_step(struct kernel *kernel);
bool kernel_credits_of(const struct kernel *kernel, uint32_t tag, struct port_credits *credits);
/* Its first established connection. */
struct kernel_conn *kernel_conn(const struct kernel *kernel);

/* kernel_cm.c */
struct kernel_peer *kernel_peer(struct kernel *kernel, o2_nid_t nid);
/* Dial, even if it is connected already. */
void kernel_dial(struct kernel *kernel, o2_nid_t nid);
void kernel_route(struct kernel *kernel, o2_nid_t nid, struct kernel_tx *tx);
void kernel_event(struct kernel *kernel, struct fab_event *event);
void kernel_conn_close(struct kernel_conn *conn, int status);

/* kernel_send.c */
struct message *kernel_send(struct kernel *kernel, o2_nid_t to, struct order order);
void kernel_ping(struct kernel_conn *conn);
struct kernel_tx *kernel_tx_create(struct kernel *kernel, enum o2ib_type type);
void kernel_tx_end(struct kernel *kernel, struct kernel_tx *tx, int status);
void kernel_txs_fail(struct kernel *kernel, struct kernel_txs *txs, int status);
void kernel_conclude(struct kernel *kernel, struct message *request, int status, uint32_t actual);
void kernel_queue(struct kernel_conn *conn, struct kernel_tx *tx);
void kernel_post(struct kernel_conn *conn, const void *message, uint32_t length);
void kernel_pump(struct kernel_conn *conn);

/* kernel_receive.c */
void kernel_receive(struct kernel_conn *conn, const struct fab_wc *wc);

#endif /* O2_SIM_KERNEL_H */
