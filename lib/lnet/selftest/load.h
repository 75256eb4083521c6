/* SPDX-License-Identifier: BSD-3-Clause */
/* A load on one node. */
#ifndef O2_LNET_SELFTEST_LOAD_H
#define O2_LNET_SELFTEST_LOAD_H

#include "node.h"

struct o2_load {
	LIST_ENTRY(o2_load) link;
	struct o2_load_conf conf;
	struct o2_load_status status;
	struct st_stream stream;
	char target[O2_NID_TEXT_SIZE];
	struct st_sid sid;
	bool in_session;
	bool stopping;
	unsigned int joins;
	uint64_t keepalive_interval;
	uint64_t started;
	uint64_t linger;
	struct st_call *control; /* the one control RPC in flight, or NULL */
	struct lnet_timer keepalive;
	struct lnet_timer end; /* of the run, and then of the lingering */
	struct lnet_timer drain;
};

/* Send the probe. False if too many RPCs are in flight. */
bool st_load_begin(struct o2_load *load);

/* End its RPCs and timers, and leave its session to expire. */
void st_load_abandon(struct o2_load *load);

#endif /* O2_LNET_SELFTEST_LOAD_H */
