/* SPDX-License-Identifier: BSD-3-Clause */
/* Mail carries a leader's orders and their replies, as JSON, between the threads of two nodes. */
#ifndef TESTPMD_MAIL_H
#define TESTPMD_MAIL_H

#include <jansson.h>

#include "runtime/worker.h"

enum mail_kind {
	MAIL_ORDER,
	MAIL_REPLY,
	MAIL_KINDS,
};

/* What the lcores have received, until a thread takes it. */
struct mail {
	struct node *node;
	pthread_mutex_t lock;
	pthread_cond_t arrived;
	STAILQ_HEAD(, task) boxes[MAIL_KINDS];
	size_t bytes; /* The memory that incoming mail holds. */
	bool closed;
};

struct envelope {
	o2_nid_t nid; /* The other node. */
	uint64_t id;  /* A reply has the id of its order. */
	int status;   /* An error here means that the order could not be delivered. */
	json_t *body; /* The caller releases it. NULL if the text was not JSON. */
};

/* Start to receive mail on all the node's workers, before the lcores start. */
void mail_init(struct mail *mail, struct node *node);
void mail_fini(struct mail *mail);

/* The rest is for threads that are not lcores. */

void mail_send(struct mail *mail, o2_nid_t nid, enum mail_kind kind, uint64_t id,
               const json_t *body);

/* Wait for mail of one kind. Returns false after that many seconds, or once the mail is closed. */
bool mail_take(struct mail *mail, enum mail_kind kind, double seconds, struct envelope *envelope);

/* End every wait in mail_take(), now and from now on. */
void mail_close(struct mail *mail);

#endif /* TESTPMD_MAIL_H */
