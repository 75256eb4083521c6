/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A live port on the simulated fabric, with its LNet layer, a selftest node and a small
 * application; and a raw peer that sends whatever it is told to.
 */
#ifndef TESTS_FUZZ_RIG_H
#define TESTS_FUZZ_RIG_H

#include "o2pmd.h"
#include "raw_peer.h"

#define RIG_DESCRIPTORS 8
#define RIG_BUFFER_SIZE 16384

enum rig_option {
	RIG_NO_WINDOWS = 1 << 0,
	RIG_SHARED_RECEIVES = 1 << 1,
	RIG_CHECKSUMS = 1 << 2,
	RIG_TWO_CONNECTIONS = 1 << 3,
	RIG_SMALL_DEVICE = 1 << 4,
	RIG_BOUNCE_BUFFERS = 1 << 5, /* they take most of the time that a run needs */
	RIG_LONG_MESSAGES = 1 << 6,
};

/* What the application does with a message. */
enum rig_habit {
	RIG_ACCEPT,
	RIG_RELEASE,
	RIG_DROP,
	RIG_LEAVE,
	RIG_HABITS,
};

struct rig {
	struct sim_net net;
	struct sim_client client;
	struct raw_peer peer;
	struct o2_port *port;
	struct o2_queue *queue;
	struct o2_lnet *lnet;
	struct o2_selftest *selftest;
	struct o2_mem *mem;
	struct o2_tx *txs[RIG_DESCRIPTORS]; /* each one's tag is its index */
	bool busy[RIG_DESCRIPTORS];
	unsigned int pings;
	enum rig_habit habit;
};

void rig_open(struct rig *rig, unsigned int options);

/* Run both ends for this much virtual time, then audit the port. */
void rig_run(struct rig *rig, uint64_t nanoseconds);

/* Have the application send to the peer, if it has a free descriptor, or ping it. */
void rig_send(struct rig *rig, enum o2_op op, uint16_t flags, uint32_t length);
void rig_ping(struct rig *rig);

/* Requires that the port stops in time, and that every descriptor has come back, once. */
void rig_close(struct rig *rig);

#endif /* TESTS_FUZZ_RIG_H */
