/* SPDX-License-Identifier: BSD-3-Clause */
/* The options as the library reads them. The table in options.c has defaults, ranges and help. */
#ifndef O2_CONFIG_CONF_H
#define O2_CONFIG_CONF_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "o2_conf.h"

/* One NI of the node. */
struct conf_ni {
	o2_nid_t nid;             /* 0 if this host lacks the interface that should give it */
	uint32_t net;             /* known even when nid is not */
	bool from_interface;      /* the NI was chosen by its device, and not by its NID */
	char device[IF_NAMESIZE]; /* the network interface, or "" */
};

/*
 * Most members are options of the same name. Text members are never NULL; unset is "". Times are
 * in seconds.
 */
struct o2_conf {
	o2_nid_t nid;   /* the NID of nis[ni_index], which a port takes; 0 if there is none */
	char *nid_list; /* the option "nid": every NID of the node */
	char *interface;
	char *driver;
	uint32_t service;
	bool listen;
	int32_t process;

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

	bool multi_rail;
	bool discovery;
	uint32_t numa_range;
	uint32_t lnet_retry_count;
	uint32_t health_sensitivity;
	uint32_t recovery_interval;
	uint32_t recovery_limit;
	uint32_t max_recovery_ping_interval;
	char *peers; /* read it with peers.h */
	char *udsp;  /* read it with udsp.h */

	char *routes; /* read it with routes.h */
	uint32_t alive_router_check_interval;
	uint32_t router_ping_timeout;
	bool check_routers_before_use;

	bool forwarding;
	uint32_t tiny_router_buffers;
	uint32_t small_router_buffers;
	uint32_t large_router_buffers;
	uint32_t peer_buffer_credits;
	uint32_t router_stall_ms;
	uint32_t router_timeout_ms;
	uint32_t router_drain_timeout;

	char *pcap;
	bool telemetry;

	o2_home_fn *home;
	void *home_arg;

	struct site *site; /* what files said about each network; private to lib/config */
	uint32_t ni_index; /* the NI whose tunables the members above hold */
	uint32_t ni_count;
	struct conf_ni nis[O2_MAX_NIS];
};

/* Whether the user asked for Multi-Rail, by the option or by naming several NIs. */
static inline bool
conf_is_multi_rail(const struct o2_conf *conf)
{
	return conf->multi_rail || conf->ni_count > 1;
}

/* Exchanges the contents of two configurations, so that a finished draft replaces the original. */
static inline void
conf_swap(struct o2_conf *a, struct o2_conf *b)
{
	struct o2_conf old = *a;

	*a = *b;
	*b = old;
}

#endif /* O2_CONFIG_CONF_H */
