/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A raw peer: o2ib by hand on the driver interface, so that a test can break any rule. It plays an
 * o2pmd node that does not pack. The fixture has a node for it to meet, and a bystander.
 */
#ifndef O2_TESTS_RAW_H
#define O2_TESTS_RAW_H

#include "node.h"
#include "wire/o2ib.h"

#define RAW_DEPTH 8
#define RAW_HOST 3

union message {
	struct o2ib_header header;
	struct o2ib_connect connect;
	struct o2ib_immediate immediate;
	struct o2ib_put_req put_req;
	struct o2ib_put_ack put_ack;
	struct o2ib_get_req get_req;
	struct o2ib_done done;
	uint64_t words[FAB_MESSAGE_MAX / 8];
};

struct raw {
	struct node *node, *bystander;
	struct end *end;
	struct link *link;
	struct fab_mr *memory; /* SLOT_SIZE bytes that the node may write to */
	struct o2ib_ends ends; /* from the raw peer to the node */
	uint32_t last_number;
};
extern struct raw raw;

/* options are the node's. */
void raw_open(const char *options);
int raw_close(void **state);

/* Sends a request, and returns without waiting for the answer. */
struct link *raw_dial(const void *data, uint8_t length);
uint32_t raw_connreq(union message *message);
/* Ends the last connection, and makes raw.link a new one. */
void raw_connect(void);

/* Each builds a valid message, and returns its length. */
uint32_t raw_immediate(union message *message, uint32_t length);
uint32_t raw_put_req(union message *message, uint32_t length);
uint32_t raw_get_req(union message *message, uint32_t length);

void raw_send(const union message *message, uint32_t length);
/* The next message other than a NOOP must be of this type. */
void raw_expect(union message *message, enum o2ib_type type);
/* The node hangs up, for this reason if it is not 0, and its other peer is none the worse. */
void raw_expect_close(int reason);

#endif /* O2_TESTS_RAW_H */
