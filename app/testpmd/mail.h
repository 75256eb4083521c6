/* SPDX-License-Identifier: BSD-3-Clause */
/* Orders from the node that leads a run, and their replies: JSON, carried between threads. */
#ifndef TESTPMD_MAIL_H
#define TESTPMD_MAIL_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <jansson.h>

#include <o2pmd.h>

#include "task.h"

struct node;
struct worker;

enum mail_kind {
	MAIL_ORDER,
	MAIL_REPLY,
	MAIL_KINDS,
};

/* What lcores have received, until a thread takes it. */
struct mail {
	pthread_mutex_t lock;
	pthread_cond_t arrived;
	STAILQ_HEAD(, task) boxes[MAIL_KINDS];
	size_t bytes; /* Of incoming letters. */
	bool closed;
};

struct envelope {
	o2_nid_t nid;
	uint64_t id;  /* A reply has its order's. */
	int status;   /* Below 0: no reply, for the order could not be delivered. */
	json_t *body; /* The caller's to release. NULL if it was not JSON. */
};

void mail_init(struct mail *mail);
void mail_fini(struct mail *mail);

/* Settle a message of PORTAL_MAIL. On the worker's lcore. */
void mail_arrive(struct worker *worker, const struct o2_rx *rx);

/* The rest is for threads that are not lcores. */

void mail_send(struct node *node, o2_nid_t nid, enum mail_kind kind, uint64_t id,
               const json_t *body);

/* Wait for a letter. False after that many seconds, or at once when the mail is closed. */
bool mail_take(struct mail *mail, enum mail_kind kind, double seconds, struct envelope *envelope);

void mail_close(struct mail *mail);

#endif /* TESTPMD_MAIL_H */
