/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer that keeps the fabric's rules and none of o2ib's. It has a few numbered connections. */
#ifndef TESTS_FUZZ_RAW_PEER_H
#define TESTS_FUZZ_RAW_PEER_H

#include "sim/sim.h"
#include "wire/o2ib.h"

#define O2IB_NET (O2_NET_TYPE_O2IB << 16)
#define PORT_ADDR 0xc0000201U /* 192.0.2.1 */
#define PEER_ADDR 0xc0000202U
#define PORT_INCARNATION 7
#define RAW_CONNS 4

struct raw_private_data {
	uint8_t bytes[FAB_PRIVATE_MAX];
	uint8_t length;
};

struct raw_conn {
	struct fab_ep *ep;
	struct fab_qp *qp;
	struct raw_private_data request;
	bool established;
};

/* What the port last sent that an answer must echo, and that no fuzzer would guess. */
struct raw_secrets {
	struct lnet_handle handle;
	uint64_t cookie;
	uint64_t sink_addr;
	uint32_t rkey;
};

struct raw_peer {
	struct sim_client client;
	struct fab_dev *dev;
	struct fab_cq *cq;
	struct fab_mr *memory;
	struct raw_conn conns[RAW_CONNS];
	struct raw_secrets secrets;
	struct raw_private_data answer; /* to the port's dials */
	bool accepts;
};

void raw_ignore_wake(struct sim_client *client, struct fab_cq *cq);
void raw_open(struct raw_peer *peer, struct sim_net *net);
void raw_close(struct raw_peer *peer);
unsigned int raw_poll(struct raw_peer *peer);

/* Each does nothing unless the connection is in a state for it. */
void raw_dial(struct raw_peer *peer, unsigned int index, const uint8_t *data, size_t length);
void raw_hang_up(struct raw_peer *peer, unsigned int index);
/* With echo, the secrets are written over the message's handle, cookie and sink. */
void raw_send(struct raw_peer *peer, unsigned int index, const uint8_t *data, size_t length,
              bool echo);
/* An RDMA write with the last key that the port gave out. */
void raw_write(struct raw_peer *peer, unsigned int index, int32_t offset, uint16_t length);

void raw_set_answer(struct raw_peer *peer, bool accepts, const uint8_t *data, size_t length);

#endif /* TESTS_FUZZ_RAW_PEER_H */
