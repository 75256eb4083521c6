/* SPDX-License-Identifier: BSD-3-Clause */
/* The options as the library reads them. The table in options.c has their ranges and help. */
#ifndef O2_CONFIG_CONF_H
#define O2_CONFIG_CONF_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_conf.h"

/* Text members are never NULL; unset is "". Times are in seconds. */
struct o2_conf {
	o2_nid_t nid;     /* 0: unset */
	char *driver;     /* auto */
	uint32_t service; /* 987 */
	bool listen;      /* on */

	uint32_t peer_credits;     /* 128; 1..255 */
	uint32_t peer_credits_hiw; /* 0 = half; 0..254, clamped to peer_credits - 1 */
	uint32_t conns_per_peer;   /* 1; 1..127 */
	uint32_t timeout;          /* 50; 1..86400 (lnetctl's 0 means the default) */
	uint32_t connect_timeout;  /* 0 = timeout / 4, at least 5 */
	uint32_t keepalive;        /* 100; 0 = off */
	uint32_t depth_retry;      /* 300: how long a reduced depth is remembered */
	uint32_t peer_idle;   /* 600: how long a record without connections is kept; at least 1 */
	uint32_t retry_count; /* 5; 0..7 */
	uint32_t rnr_retry_count; /* 6; 0..7 */
	int32_t tos;              /* -1; -1..255 */
	bool cksum;               /* off; on turns packing off */
	bool packing;             /* on */

	bool use_privileged_port;     /* on */
	bool require_privileged_port; /* off */
	bool check_source_address;    /* off */
	char *allow;                  /* NID list; "" = everyone */

	uint32_t queues;    /* 1; 1..64 */
	uint32_t clients;   /* 0; 0..64 */
	bool spin;          /* off: the library's loops never sleep */
	uint32_t ntx;       /* 8192; 1..1048576 descriptors per port */
	uint32_t responses; /* 4096; 8..1048576 per queue: received requests that await their answer
	                     */
	uint32_t windows;   /* 512; 0..65536 per queue; 0 = the long-lived key fallback */
	uint32_t bounce_mb; /* 2; 0..1024 MiB per queue and direction, rounded up to 2 */
	uint32_t srq;       /* 0 = off; else 64..1048576 shared receive buffers per queue */

	uint32_t max_peers;          /* 16384; 1..1048576 */
	uint32_t max_conns;          /* 65536; 1..1048576, per port */
	uint32_t max_conns_per_peer; /* 256; 2..1024, at least twice conns_per_peer */
	uint32_t max_handshakes;     /* 4096; 1..1048576 accepts in progress */
	uint64_t max_queued_bytes;   /* 1g; per peer, waiting to be sent; at least 1 */

	char *routes;   /* "o2ib1:192.0.2.9@o2ib[:hops[:priority]],...", for lib/lnet */
	char *pcap;     /* file to record to */
	bool telemetry; /* on */

	o2_home_fn *home;
	void *home_arg;
};

/* A deep copy, or NULL without memory. */
struct o2_conf *conf_copy(const struct o2_conf *conf);

#endif /* O2_CONFIG_CONF_H */
