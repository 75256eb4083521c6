/* SPDX-License-Identifier: BSD-3-Clause */
/* The control step: it owns peers, CM ids and QPs. These are the calls that the port makes on it.
 */
#ifndef O2_CONND_CONND_H
#define O2_CONND_CONND_H

#include <stdbool.h>
#include <stdint.h>

#include "common/counters.h"
#include "common/wakeup.h"
#include "mailbox/mailbox.h"
#include "mailbox/ni.h"
#include "o2_peer.h"

struct connd;

/* What control needs of a data queue. */
struct connd_queue {
	struct channel *channel;
	struct fab_cq *cq;
};

enum connd_command {
	CONND_CONNECT,
	CONND_DISCONNECT,
	CONND_DELETE,
};

/* conn_size gives the size of a link's queue_space. */
int connd_create(const struct ni *ni, size_t (*conn_size)(uint16_t receives),
                 struct connd **created, struct o2_error *error);
void connd_add_queue(struct connd *connd, struct connd_queue queue);
void connd_destroy(struct connd *connd);

/* See o2_control_poll(). */
unsigned int connd_step(struct connd *connd, uint64_t now);

/* See o2_control_arm(). Returns the next deadline: now if there is work, or NEVER. */
uint64_t connd_arm(struct connd *connd, uint64_t now);

/* Whether a queue or the application has sent it something. */
bool connd_has_mail(const struct connd *connd);

/* Whether any connection remains, if only for its receive buffers. */
bool connd_has_conns(const struct connd *connd);

/* The rest run on any thread. */
struct wakeup *connd_wakeup(struct connd *connd);
const struct counters *connd_counters(const struct connd *connd);
bool connd_stopped(const struct connd *connd);
bool connd_link_up(const struct connd *connd);
int connd_request(struct connd *connd, enum connd_command command, o2_nid_t nid);
unsigned int connd_read_events(struct connd *connd, struct o2_event *events, unsigned int count);
unsigned int connd_read_peers(const struct connd *connd, uint32_t *cursor,
                              struct o2_peer_info *infos, unsigned int count);

#endif /* O2_CONND_CONND_H */
