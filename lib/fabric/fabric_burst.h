/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data half of the driver interface. These calls run on the thread that owns the CQ. They
 * take no lock, allocate nothing and make no system call, except to sleep or to wake a sleeper.
 *
 * The driver owns the message buffers, so each can put them where its device wants them: inside
 * a WQE, or in the peer's own memory.
 *
 * Sends, writes, binds and revokes are operations. A QP numbers them from 1, wrapping at 2^32,
 * and performs and completes them in that order. They may wait until flush, after which a
 * FAB_WC_SENT that covers them is sure to come, unless the QP fails. When the send queue or a
 * pool has no room, a call does nothing and says so; the caller tries again after a later poll.
 * A send that finds no receive buffer at the peer waits, within rnr_retry_count.
 */
#ifndef O2_FABRIC_BURST_H
#define O2_FABRIC_BURST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The size of every message buffer. A receive buffer is aligned to 8 bytes, a send buffer to 4. */
#define FAB_MESSAGE_MAX 4096U

/* The size instead, if the devices at both ends have long_messages. */
#define FAB_MESSAGE_LONG 8448U

/* A message this small needs only room in its own QP, so other QPs cannot starve it. */
#define FAB_MESSAGE_SMALL 64U

/* Below this, the caller copies a payload by itself. */
#define FAB_COPY_LEAST 1024U

struct fab_cq {
	int fd;         /* readable after cq_arm once there is work; -1 on virtual time */
	uint64_t stray; /* completions that the driver dropped because they matched nothing */
};

struct fab_qp {
	uint32_t tag;
};

struct fab_mr {
	void *addr;
	size_t length;
	uint32_t rkey;  /* with FAB_MR_REMOTE_WRITE; it addresses the region by virtual address */
	bool sink_only; /* the driver cannot write from it: the caller bounces sources */
};

/* Lets the QP's peer write to one range. */
struct fab_key {
	uint64_t addr; /* what the peer must name as the range's start */
	uint32_t rkey;
	uint32_t id; /* the driver's */
};

enum fab_wc_type {
	FAB_WC_RECV,
	FAB_WC_SENT,
	FAB_WC_ERROR,   /* the QP failed, or was disconnected. It may come more than once */
	FAB_WC_DRAINED, /* nothing more will complete. A driver that cannot tell never says so */
};

struct fab_wc {
	void *buffer; /* RECV: the caller's to read and write until recv_release */
	uint32_t tag;
	union {
		uint32_t id;    /* RECV: for recv_release */
		uint32_t done;  /* SENT: the latest operation that has completed */
		int32_t status; /* ERROR: a negative errno value; -ECANCELED for a flush */
	};
	uint32_t length; /* RECV */
	uint32_t type;   /* enum fab_wc_type */
};

struct fab_burst_ops {
	/*
	 * Store up to count (not 0) completions, fairly among QPs, at no cost for idle ones.
	 * Messages that arrived before a QP failed come before its error. Negative if the CQ itself
	 * has failed.
	 */
	int (*cq_poll)(struct fab_cq *cq, struct fab_wc *wcs, unsigned int count);

	/* Room for a message of up to max_length, or NULL. Unless NULL, send_end comes next. */
	void *(*send_begin)(struct fab_qp *qp, uint32_t max_length);
	/* Put a payload of at least FAB_COPY_LEAST in that room. Unset, it is memcpy(). */
	void (*send_copy)(struct fab_qp *qp, void *to, const void *from, uint32_t length);
	void (*send_end)(struct fab_qp *qp, uint32_t length);
	/* One doorbell for the operations since the last. There is at least one. */
	void (*flush)(struct fab_qp *qp);
	/* Post receive buffers again, in any order. Legal until qp_free. */
	void (*recv_release)(struct fab_qp *qp, const uint32_t *ids, unsigned int count);

	/* RDMA WRITE of 1 byte to 1 MiB from mr. A bad key or range fails the QP. 0 or -EAGAIN. */
	int (*write)(struct fab_qp *qp, const struct fab_mr *mr, const void *source,
	             uint32_t length, uint64_t remote_addr, uint32_t rkey);
	/* Bind a fresh key; a later send may carry it. 0 or -EAGAIN. */
	int (*key_bind)(struct fab_qp *qp, const struct fab_mr *mr, void *sink, uint32_t length,
	                struct fab_key *key);
	/* The key is dead, and its window free, when this operation completes. 0 or -EAGAIN. */
	int (*key_revoke)(struct fab_qp *qp, const struct fab_key *key);

	/*
	 * Consume old wake-ups and ask for a new one. The caller polls once more before it sleeps.
	 * Returns false if it must not sleep, because the driver has work that no wake-up
	 * announces.
	 */
	bool (*cq_arm)(struct fab_cq *cq);

	void (*qp_attach)(struct fab_qp *qp);
	/* cq_poll never names the QP again: it drops its stale completions. */
	void (*qp_detach)(struct fab_qp *qp);
	/*
	 * After qp_destroy: take back the windows and send buffers that it held. False while stale
	 * completions may remain, so that its place cannot be reused: poll, and ask again.
	 */
	bool (*qp_reclaim)(struct fab_qp *qp);
};

#endif /* O2_FABRIC_BURST_H */
