/* SPDX-License-Identifier: BSD-3-Clause */
/* The options as the library reads them. The table in options.c has defaults, ranges and help. */
#ifndef O2_CONFIG_CONF_H
#define O2_CONFIG_CONF_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_conf.h"

/* Text members are never NULL; unset is "". Times are in seconds. */
struct o2_conf {
	o2_nid_t nid; /* 0: unset */
	bool nid_from_interface;
	char *interface;
	char *driver;
	uint32_t service;
	bool listen;

	uint32_t peer_credits;
	uint32_t peer_credits_hiw;
	uint32_t conns_per_peer;
	uint32_t timeout;
	uint32_t connect_timeout;
	uint32_t keepalive;
	uint32_t depth_retry;
	uint32_t peer_idle;
	uint32_t retry_count;
	uint32_t rnr_retry_count;
	int32_t tos;
	bool cksum;
	bool packing;

	bool use_privileged_port;
	bool require_privileged_port;
	bool check_source_address;
	char *allow;

	uint32_t queues;
	uint32_t clients;
	bool spin;
	uint32_t ntx;
	uint32_t responses;
	uint32_t windows;
	uint32_t bounce_mb;
	uint32_t srq;

	uint32_t max_peers;
	uint32_t max_conns;
	uint32_t max_conns_per_peer;
	uint32_t max_handshakes;
	uint64_t max_queued_bytes;

	char *lcores;
	int32_t control_lcore;
	char *data_lcores;
	uint32_t memory_mb;
	char *hugepages;

	char *routes;
	char *pcap;
	bool telemetry;

	o2_home_fn *home;
	void *home_arg;
};

/* A deep copy, or NULL without memory. */
struct o2_conf *conf_copy(const struct o2_conf *conf);

#endif /* O2_CONFIG_CONF_H */
