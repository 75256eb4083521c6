/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bare user of the driver interface, for tests: an end is a device with one CQ, and a link is one
 * of its connections. It records what the driver reports, and fails the test on what it must not.
 */
#ifndef O2_TESTS_END_H
#define O2_TESTS_END_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "common/checks.h"
#include "common/nanotime.h"
#include "common/real_time.h"
#include "fabric/fabric.h"

#define END_LINKS 256
#define LINK_INBOX 1024
#define PATIENCE (30 * SECOND)

struct link {
	struct end *end;
	struct fab_ep *ep;
	struct fab_qp *qp;
	bool in_use;
	bool is_new; /* a request that nobody has taken */
	bool detached;
	bool saw[FAB_EV_EP_TYPES];
	struct fab_event events[FAB_EV_EP_TYPES]; /* the first of each type */
	uint32_t posted, done;
	int error; /* the first that is not a flush, if there is one */
	bool drained;
	uint32_t arrived, taken;
	struct fab_wc inbox[LINK_INBOX];
};

struct end {
	struct fab_dev *dev;
	const struct fab_ops *ops;
	const struct fab_burst_ops *burst;
	struct fab_cq *cq;
	uint32_t addr;
	struct end *other; /* pumped whenever this one waits */
	void (*also)(void);
	bool link_up;
	bool lost;
	bool suspended;
	unsigned int link_count; /* of those ever used */
	struct link links[END_LINKS];
};

uint32_t end_parse_addr(const char *text);
/* What a port would ask for, on a service port that needs no root. */
struct fab_dev_conf end_dev_conf(uint32_t addr);

struct end *end_open(const char *driver, const struct fab_dev_conf *conf,
                     const struct fab_cq_conf *cq_conf);
void end_close_links(struct end *end);
/* Also closes its links. */
void end_close(struct end *end);
void end_listen(struct end *end);
struct fab_mr *end_alloc(struct end *end, size_t length, uint32_t flags);
/* Skips the test if the device does not check a window's bounds. */
void need_bounds_checks(const struct end *end);

/* Record this end's events and completions. Returns how many there were. */
unsigned int end_poll(struct end *end);
/* Poll this end and the other, and give way if both are idle. */
void end_pump(struct end *end);
void end_pump_for(struct end *end, uint64_t nanoseconds);

#define END_WAIT(end, condition)                                                  \
	for (uint64_t give_up = now_ns() + PATIENCE; !(condition); end_pump(end)) \
		if (now_ns() > give_up)                                           \
	fail_msg("timed out waiting for %s", #condition)

/* Starts a dial and waits for its route. */
struct link *link_resolve(struct end *end, uint32_t addr);
/* The next request, or NULL. */
struct link *link_request(struct end *end);
struct link *link_await_request(struct end *end);
int link_create_qp(struct link *link, uint16_t sends, uint16_t receives);
/* Creates the QP and attaches it. */
void link_equip(struct link *link, uint16_t sends, uint16_t receives);
/* Connects end to end->other, which listens. */
void link_pair(struct end *end, uint16_t sends, uint16_t receives, struct link **dialler,
               struct link **acceptor);
/* Every step of closing but qp_free, so that held messages stay readable. */
void link_destroy(struct link *link);
void link_close(struct link *link);

/* Whether the QP has failed or the peer has closed, by any sign. */
bool link_is_broken(const struct link *link);

/* Queues a message if there is room. It needs a flush. */
bool link_try_send(struct link *link, const void *data, uint32_t length);
void link_flush(struct link *link);
/* These wait for room, and flush. */
void link_send(struct link *link, const void *data, uint32_t length);
void link_write(struct link *link, const struct fab_mr *mr, const void *source, uint32_t length,
                uint64_t remote_addr, uint32_t rkey);
struct fab_key link_bind(struct link *link, const struct fab_mr *mr, void *sink, uint32_t length);
void link_revoke(struct link *link, const struct fab_key *key);
/* Waits until every operation has completed. */
void link_settle(struct link *link);

/* Waits for the next message, which the caller releases. */
struct fab_wc link_receive(struct link *link);
void link_release(struct link *link, const struct fab_wc *message);

#endif /* O2_TESTS_END_H */
