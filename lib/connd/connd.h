/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control step, which owns a port's peers, CM ids and QPs. These are the calls that the port
 * makes on it. README.md in this folder describes how it works.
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

/* What the control step needs of a data queue: the mailboxes to it, and the CQ for its QPs. */
struct connd_queue {
	struct channel *channel;
	struct fab_cq *cq;
};

/*
 * What the application can ask for: o2_peer_connect(), o2_peer_disconnect() and o2_peer_delete().
 */
enum connd_command {
	CONND_CONNECT,
	CONND_DISCONNECT,
	CONND_DELETE,
};

/* conn_size says how much memory a queue needs for its side of a connection. */
int connd_create(const struct ni *ni, size_t (*conn_size)(uint16_t receives),
                 struct connd **created, struct o2_error *error);
/* Call it for each data queue, in the order of their indexes, before the first step. */
void connd_add_queue(struct connd *connd, struct connd_queue queue);
void connd_destroy(struct connd *connd);

/* Handle what is pending, without blocking, and return how much that was: o2_control_poll(). */
unsigned int connd_step(struct connd *connd, uint64_t now);

/* Prepare to sleep: o2_control_arm(). Returns the next deadline, now if there is work, or NEVER. */
uint64_t connd_arm(struct connd *connd, uint64_t now);

/* Whether a notice from a queue, or a command from the application, awaits the next step. */
bool connd_has_mail(const struct connd *connd);

/* Whether any connection remains, if only for its receive buffers. */
bool connd_has_conns(const struct connd *connd);

/* The calls below may run on any thread. */
struct wakeup *connd_wakeup(struct connd *connd);
const struct counters *connd_counters(const struct connd *connd);
/* Whether a stop has finished: no connection uses the device, and every queue is done. */
bool connd_stopped(const struct connd *connd);
bool connd_link_up(const struct connd *connd);
/* Queue a command for the next step. Returns 0, -ENETUNREACH, or -EAGAIN if too many wait. */
int connd_request(struct connd *connd, enum connd_command command, o2_nid_t nid);
/* These two implement o2_event_burst() and o2_peer_list(). */
unsigned int connd_read_events(struct connd *connd, struct o2_event *events, unsigned int count);
unsigned int connd_read_peers(const struct connd *connd, uint32_t *cursor,
                              struct o2_peer_info *infos, unsigned int count);

#endif /* O2_CONND_CONND_H */
