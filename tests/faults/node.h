/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port with an application that checks everything: each byte, that no message comes twice, and
 * that each descriptor completes once. It serves whenever it is polled.
 */
#ifndef O2_TESTS_NODE_H
#define O2_TESTS_NODE_H

#include "driver/contract.h"
#include "o2pmd.h"

#define NODE_PORTAL 9
#define NODE_SLOTS 48
#define SLOT_SIZE 20000U
#define NUMBERS (1U << 22)

struct slot {
	struct o2_tx *tx;
	uint8_t *buffer;
	uint32_t number; /* of the message: it picks the pattern */
	bool busy;
	bool is_sink;
};

struct node {
	struct o2_port *port;
	struct o2_queue *queue;
	struct o2_mem *mem;
	o2_nid_t nid;
	struct slot sending[NODE_SLOTS], serving[NODE_SLOTS];
	struct o2_rx inbox[1024];
	unsigned int inbox_count;
	bool holds; /* leave what arrives in the inbox */

	unsigned int in_flight, succeeded, failed; /* its own sends */
	unsigned int delivered, serving_failed;
	int last_failure;
	unsigned int events[O2_EVENT_LINK_DOWN + 1];
	uint8_t seen[NUMBERS / 8];
};

/* The driver of every node and raw peer, and how many times over a test repeats itself. */
extern const char *test_driver;
extern bool test_is_long;
/* If set, nodes open on this driver instead. */
extern const struct fab_driver *nodes_driver;

/* Reads "DRIVER [PATTERN]", and O2_TEST_LONG, and starts EAL. */
void nodes_init(int argc, char **argv);
/* Hosts are numbers in 192.0.2.0/24. */
uint32_t host_addr(unsigned int host);
o2_nid_t host_nid(unsigned int host);

/* options is "NAME=VALUE NAME=VALUE". */
struct node *node_open(unsigned int host, const char *options);
void node_close(struct node *node);
void nodes_close_all(void);

/* One step of every open node, and of also, which may be NULL. It sleeps a moment if all are idle.
 */
void nodes_poll(void);
extern unsigned int (*nodes_also)(void);

#define NODES_WAIT(condition)                                                        \
	for (uint64_t give_up = now_ns() + 2 * PATIENCE; !(condition); nodes_poll()) \
		if (now_ns() > give_up)                                              \
	fail_msg("timed out waiting for %s", #condition)

void nodes_run_for(uint64_t nanoseconds);

/* Submits one message, if a slot is free. A PUT asks for an ACK. */
struct slot *node_send(struct node *node, o2_nid_t nid, enum o2_op op, uint32_t length);
/* Keeps up to window messages of mixed kinds and sizes in flight. */
void node_load(struct node *node, o2_nid_t nid, unsigned int window);
/* Sends one message with nothing else in flight, and returns its status. */
int node_call(struct node *node, o2_nid_t nid, enum o2_op op, uint32_t length);
/* Each kind of message gets through, at the first try. */
void node_assert_reaches(struct node *node, o2_nid_t nid);
/* Tries until a message gets through. */
void node_await_reach(struct node *node, o2_nid_t nid);

struct o2_peer_info node_peer(const struct node *node, o2_nid_t nid);

#endif /* O2_TESTS_NODE_H */
