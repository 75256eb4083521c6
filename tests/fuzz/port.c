/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes a live port. The input is a byte of rig options, then a script for the peer and the
 * application. Each line has an action, an argument, a 16-bit number, and for some that much data.
 */
#include <rte_common.h>

#include "fuzz.h"
#include "rig.h"

#define MAX_LINES 64

/* seeds.py has the same numbers. */
enum action {
	PEER_DIALS,
	PEER_ANSWERS,
	PEER_SENDS,
	PEER_ECHOES,
	PEER_WRITES, /* the first without data */
	PEER_HANGS_UP,
	APP_PUTS,
	APP_GETS,
	APP_PINGS,
	APP_CHANGES_HABIT,
	APP_DISCONNECTS,
	TIME_PASSES,
	ACTIONS,
};

struct line {
	uint8_t action; /* with the top bit set, the next line follows at once */
	uint8_t argument;
	uint16_t number;
};

static void
perform(struct rig *rig, enum action action, struct line line, const uint8_t *data)
{
	o2_nid_t peer_nid = o2_nid_make(O2IB_NET, PEER_ADDR);
	unsigned int conn = line.argument % RAW_CONNS;

	switch (action) {
	case PEER_DIALS:
		raw_dial(&rig->peer, conn, data, line.number);
		break;
	case PEER_ANSWERS:
		raw_set_answer(&rig->peer, line.argument & 1, data, line.number);
		break;
	case PEER_SENDS:
	case PEER_ECHOES:
		raw_send(&rig->peer, conn, data, line.number, action == PEER_ECHOES);
		break;
	case PEER_WRITES:
		raw_write(&rig->peer, conn, (int8_t)line.argument / RAW_CONNS, line.number);
		break;
	case PEER_HANGS_UP:
		raw_hang_up(&rig->peer, conn);
		break;
	case APP_PUTS:
	case APP_GETS:
		rig_send(rig, action == APP_PUTS ? O2_PUT : O2_GET, line.argument & O2_TX_ACK,
		         line.number);
		break;
	case APP_PINGS:
		rig_ping(rig);
		break;
	case APP_CHANGES_HABIT:
		rig->habit = line.argument % RIG_HABITS;
		break;
	case APP_DISCONNECTS:
		(line.argument & 1 ? o2_peer_delete : o2_peer_disconnect)(rig->port, peer_nid);
		break;
	default:
		rig_run(rig, line.number % 8192 * MILLISECOND);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size;
	struct line line;
	struct rig rig;

	if (size == 0)
		return 0;
	rig_open(&rig, *data++);
	for (int count = 0; count < MAX_LINES && data + sizeof(line) <= end; count++) {
		memcpy(&line, data, sizeof(line));
		data += sizeof(line);

		enum action action = (line.action & INT8_MAX) % ACTIONS;
		size_t length = 0;

		if (action < PEER_WRITES)
			length = line.number = RTE_MIN(line.number, end - data);
		perform(&rig, action, line, data);
		data += length;
		if (line.action <= INT8_MAX)
			rig_run(&rig, 10 * MILLISECOND);
	}
	rig_close(&rig);
	return 0;
}
