/* SPDX-License-Identifier: BSD-3-Clause */
/* Nodes on the shm driver, all driven by the test's thread as an application would drive them. */
#ifndef O2_TESTS_LNET_RIG_H
#define O2_TESTS_LNET_RIG_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include <rte_common.h>

#include "common/checks.h"
#include "common/real_time.h"
#include "lnet/selftest/rpc.h"
#include "o2_portal.h"
#include "o2_selftest.h"
#include "o2pmd.h"

#define NET(number) ((uint32_t)O2_NET_TYPE_O2IB << 16 | (number))
#define NID_ON(number, host) o2_nid_make(NET(number), 0xc0000200U + (host)) /* 192.0.2.host */
#define NID(host) NID_ON(0, host)

struct node {
	o2_nid_t nid;
	struct o2_port *port;
	struct o2_lnet *lnet; /* NULL for a scripted peer */
	struct o2_selftest *selftest;
	struct o2_lnet_queue *lq; /* on queue 0 */
	bool threaded;            /* the test drives it from threads of its own */
	struct o2_rx mail[256];   /* unsettled messages that are not the node's */
	unsigned int mail_count;
	/*
	 * Every port answers pings itself, as a simple node. To script another kind of node, this
	 * replaces its answers on their way to the node that asked.
	 */
	uint8_t ping_data[O2_PING_SIZE];
	uint32_t ping_length;
	unsigned int pings;  /* that a node has sent to it */
	struct o2_tx latest; /* the node's latest completed send, pings apart */
};

/* options are "name=value" words for the port. The rig closes what it opens. */
struct node *open_scripted(unsigned int host, const char *options);
struct node *open_layered(unsigned int host, const char *options, const struct o2_lnet_conf *conf);
struct node *open_selftest(unsigned int host, const char *options,
                           const struct o2_selftest_conf *conf);
void close_node(struct node *node);
struct o2_lnet_queue *lq_at(const struct node *node, unsigned int index);

int rig_start(void **state);
int rig_close_all(void **state);
#define RIG_TEST(test) cmocka_unit_test_teardown(test, rig_close_all)

void rig_step(void);
void run_for(unsigned int ms);

#define RUN_UNTIL(condition)                                                     \
	for (uint64_t give_up = now_ms() + 30000; !(condition); rig_step()) {    \
		if (now_ms() > give_up)                                          \
			fail_msg("still waiting after 30 s for %s", #condition); \
	}

/* Submit a copy of args on queue 0. The rig clears its tag when it completes. */
struct o2_tx *start_tx(struct node *node, struct o2_tx args);
/* Wait for it, and free it. */
struct o2_tx finish_tx(struct node *node, struct o2_tx *tx);
struct o2_tx transfer(struct node *node, struct o2_tx args);

/* Wait for the oldest message with that portal and, unless they are NULL, those match bits. */
struct o2_rx await_mail(struct node *node, unsigned int portal, const uint64_t *bits);
/* Settle it with a buffer, and return the bytes moved. */
uint32_t accept_mail(struct node *node, const struct o2_rx *rx, void *buf, uint32_t length);

/* Ping data that lists count NIDs, all up. Returns its length. */
uint32_t make_ping_data(void *data, uint32_t features, const o2_nid_t *nids, uint32_t count,
                        bool swapped);
void script_ping(struct node *node, uint32_t features, const o2_nid_t *nids, uint32_t count);
/* Reverse the bytes of a field. */
void swap_at(void *record, size_t offset, size_t size);

/* A scripted peer's half of a selftest RPC. */
void send_request(struct node *from, o2_nid_t to, enum st_service service,
                  const struct st_message *request);
struct st_message await_reply(struct node *node, uint64_t id);
struct st_message await_request(struct node *node, enum st_service service);
void send_reply(struct node *from, o2_nid_t to, uint64_t id, const struct st_message *reply);

#endif /* O2_TESTS_LNET_RIG_H */
