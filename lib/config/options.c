/* SPDX-License-Identifier: BSD-3-Clause */
/* Every option. This table drives files, --set, --help and doc/configuration.md. */
#include "options.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "names.h"
#include "peers.h"
#include "routes.h"
#include "spelling.h"
#include "syntax.h"
#include "udsp.h"

#define ROW(member, kind, values, preset, help)                   \
	.about = {#member, values, preset, help}, .type = (kind), \
	.offset = offsetof(struct o2_conf, member)
#define RANGE(member, kind, low, high, preset, help) \
	ROW(member, kind, #low ".." #high, #preset, help), .min = (low), .max = (high)
#define NUMBER(member, ...) RANGE(member, OPTION_NUMBER, __VA_ARGS__)
#define SIGNED(member, ...) RANGE(member, OPTION_SIGNED, __VA_ARGS__)
#define SWITCH(member, preset, help) ROW(member, OPTION_SWITCH, "on|off", #preset, help)
#define CHOICE(member, words, help) ROW(member, OPTION_CHOICE, words, "auto", help)
#define TEXT(member, values, help) ROW(member, OPTION_TEXT, values, "", help)
#define LIST(member, values, checker, help) \
	TEXT(member, values, help), .check = (checker), .is_list = true

static const struct option_row rows[] = {
	{.about = {"nid", "NID,...", "",
                   "This node, such as 192.0.2.1@o2ib. Several NIDs make a Multi-Rail node, whose "
                   "primary NID is the first."},
         .type = OPTION_TEXT,
         .offset = offsetof(struct o2_conf, nid_list),
         .is_list = true,
         .expand = own_nids_expand},
	{LIST(interface, "NAME[@NET],...", interfaces_check,
              "If nid is unset, take a NID from the first IPv4 address of each of these.")},
	{CHOICE(driver, "auto|shm|verbs|mlx5", "auto takes the best for the NID's device.")},
	{NUMBER(service, 1, 65535, 987,
                "The port to listen on and to dial. A whole network must agree on it.")},
	{SWITCH(listen, on, "Accept connections. Without it, the node only dials.")},
	{SIGNED(process, -1, 1023, 0,
                "Share the address with other client processes, as this number. -1: the lowest "
                "free one. Such a node only dials, and only to o2pmd nodes. 0: own the address.")},

	{NUMBER(peer_credits, 1, 255, 128,
                "Queue depth to offer, and the most to grant. Each unit costs a connection 8 "
                "KiB.")},
	{NUMBER(peer_credits_hiw, 0, 254, 0,
                "Return credits in a NOOP once this many are owed; at most peer_credits - 1 is "
                "used. 0: half the depth.")},
	{NUMBER(conns_per_peer, 1, 127, 1,
                "Connections to open to each peer. Only 1 keeps messages in order.")},
	{NUMBER(timeout, 1, 86400, 50, "Seconds that a message may take.")},
	{NUMBER(connect_timeout, 0, 86400, 0,
                "Seconds that a handshake may take. 0: a quarter of timeout, but at least 5.")},
	{NUMBER(keepalive, 0, 86400, 100, "Send a NOOP after this many silent seconds. 0: never.")},
	{NUMBER(depth_retry, 0, 86400, 300,
                "Seconds until a peer whose depth was reduced is tried at full depth again.")},
	{NUMBER(peer_idle, 1, 86400, 600,
                "Seconds to keep the record of a peer that has no connection.")},
	{NUMBER(retry_count, 0, 7, 5, "Times the device resends an unacknowledged packet.")},
	{NUMBER(rnr_retry_count, 0, 7, 6,
                "Times the device resends to a receiver that has no buffer. 7: without limit.")},
	{SIGNED(tos, -1, 255, -1, "Type of service, which picks a RoCE traffic class. -1: unset.")},
	{SWITCH(cksum, off,
                "Send checksums, which turns packing off. Received ones always count.")},
	{SWITCH(packing, on, "Let small messages that wait for one o2pmd peer share a SEND.")},

	{SWITCH(use_privileged_port, on, "Dial from a port below 1024, where that is permitted.")},
	{SWITCH(require_privileged_port, off, "Refuse peers that dial from port 1024 or above.")},
	{SWITCH(check_source_address, off, "Refuse peers whose NID is not their source address.")},
	{LIST(allow, "NID,...", nid_list_check,
              "Admit only these peers. Ranges such as 192.0.2.[1-8]@o2ib work. Empty: everyone."),
         .expand = names_expand},

	{NUMBER(queues, 1, 64, 1,
                "Data queues. Each polls the device for its share of the peers.")},
	{NUMBER(clients, 0, 64, 0, "Client queues, for threads that do not poll the device.")},
	{SWITCH(spin, off, "The library's loops never sleep.")},
	{NUMBER(ntx, 1, 1048576, 8192, "Send descriptors in the port.")},
	{NUMBER(responses, 8, 1048576, 4096,
                "Received requests that may await their answer, per queue.")},
	{NUMBER(windows, 0, 65536, 512,
                "Memory windows per queue, which give each transfer a key of its own. "
                "0: one long-lived key.")},
	{NUMBER(bounce_mb, 0, 1024, 2,
                "MiB of bounce buffers per queue and direction, rounded up to an even number.")},
	{ROW(srq, OPTION_NUMBER, "0|64..1048576", "0",
             "Receive buffers that a queue's connections share. 0: each has its own."),
         .min = 64, .max = 1048576, .zero_is_off = true},

	{NUMBER(max_peers, 1, 1048576, 16384, "Peers that the port keeps a record of.")},
	{NUMBER(max_conns, 1, 1048576, 65536, "Connections in the port.")},
	{NUMBER(max_conns_per_peer, 2, 1024, 256,
                "Connections that one peer may hold; at least twice conns_per_peer.")},
	{NUMBER(max_handshakes, 1, 1048576, 4096, "Accepts in progress.")},
	{ROW(max_queued_bytes, OPTION_BYTES, "1..1024t", "1g",
             "Bytes that may wait to be sent to one peer. k, m, g and t are powers of 1024."),
         .min = 1, .max = INT64_C(1) << 50},

	{LIST(lcores, "CPU,...", cpu_list_check,
              "CPUs to run on, such as 0,2-5. Empty: those of the affinity mask.")},
	{SIGNED(control_lcore, -1, 1023, -1,
                "The CPU that handles connections. It mostly sleeps. -1: automatic.")},
	{LIST(data_lcores, "CPU,...", cpu_list_check,
              "The CPUs that poll the data queues. Empty: automatic.")},
	{NUMBER(memory_mb, 0, 1048576, 0, "MiB of memory that EAL may take. 0: automatic.")},
	{CHOICE(hugepages, "auto|on|off",
                "Keep EAL's memory in hugepages. auto: if any are free.")},

	{SWITCH(multi_rail, off,
                "Use every o2ib interface that a file lists, and its peer, udsp and global "
                "sections. Messages may then overtake each other.")},
	{SWITCH(discovery, on, "Multi-Rail: learn a peer's other NIDs by ping, and push ours.")},
	{NUMBER(numa_range, 0, 4294967295, 0,
                "Multi-Rail: NUMA distances below this count as equal when a rail is chosen.")},
	{NUMBER(lnet_retry_count, 0, 255, 2,
                "Multi-Rail: times that a message which was never posted tries another rail.")},
	{NUMBER(health_sensitivity, 0, 1000, 100,
                "Multi-Rail: what a failure takes off an NI's health of 1000. 0: health is not "
                "tracked.")},
	{NUMBER(recovery_interval, 1, 86400, 1,
                "Multi-Rail: seconds until the first ping of an NI that has lost health.")},
	{NUMBER(max_recovery_ping_interval, 1, 86400, 30,
                "Multi-Rail: the most seconds between such pings, whose interval doubles.")},
	{NUMBER(recovery_limit, 0, 4294967295, 0,
                "Multi-Rail: stop such pings after this many seconds of silence. 0: never.")},
	{LIST(peers, "NID[+NID...][/single],...", peers_check,
              "Multi-Rail: the NIDs of each peer, primary first, where discovery should not "
              "decide. /single marks a peer without Multi-Rail."),
         .expand = peers_expand},
	{LIST(udsp, "KEY=VALUE[+KEY=VALUE...],...", udsp_check,
              "Multi-Rail: selection rules with lnetctl's keys src, dst, rte and priority, such as "
              "src=o2ib1+priority=0.")},

	{LIST(routes, "NET:GATEWAY[:HOPS[:PRIORITY]],...", routes_check,
              "LNet routers to other networks, such as o2ib1:192.0.2.[8-9]@o2ib."),
         .expand = routes_expand},
	{NUMBER(alive_router_check_interval, 0, 86400, 60,
                "Seconds between the pings that check a gateway. 0: never.")},
	{NUMBER(router_ping_timeout, 1, 86400, 50,
                "Seconds that a gateway may take to answer one.")},
	{SWITCH(check_routers_before_use, off, "Use no route until its gateway has answered one.")},

	{SWITCH(forwarding, off,
                "Router: o2-router presets it, and will not start if a file turns it off. No other "
                "program forwards.")},
	{NUMBER(tiny_router_buffers, 0, 16777216, 0,
                "Router: buffers for messages without payload. 0: automatic.")},
	{NUMBER(small_router_buffers, 0, 16777216, 0,
                "Router: buffers for payloads of up to 4 KiB. 0: automatic.")},
	{NUMBER(large_router_buffers, 0, 16777216, 0,
                "Router: buffers for payloads of up to 1 MiB. 0: automatic.")},
	{NUMBER(peer_buffer_credits, 0, 16777216, 0,
                "Router: bulk transfers that one sender may be making into buffers. 0: an eighth "
                "of the large buffers.")},
	{NUMBER(router_stall_ms, 10, 86400000, 1000,
                "Router: a destination that takes nothing for this long may no longer hold up its "
                "senders.")},
	{NUMBER(router_timeout_ms, 10, 86400000, 8000,
                "Router: the longest wait for a buffer, for bulk data, or for the next hop.")},
	{NUMBER(router_drain_timeout, 0, 86400, 110,
                "Router: the most seconds that it goes on forwarding once it is told to stop.")},

	{TEXT(pcap, "FILE", "Record messages and handshakes in this file, for tshark.")},
	{SWITCH(telemetry, on, "Show the port to o2ctl and dpdk-telemetry.py.")},
};

const struct option_row *
option_row_at(unsigned int index)
{
	return index < RTE_DIM(rows) ? &rows[index] : NULL;
}

const struct o2_option *
o2_option_at(unsigned int index)
{
	return index < RTE_DIM(rows) ? &rows[index].about : NULL;
}

const struct option_row *
option_find(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(rows); i++)
		if (strcmp(rows[i].about.name, name) == 0)
			return &rows[i];
	return NULL;
}

int
option_unknown(const char *name, struct o2_error *error)
{
	struct spelling spelling = {.word = name};

	for (size_t i = 0; i < RTE_DIM(rows); i++)
		spelling_offer(&spelling, rows[i].about.name);
	return spelling_error(&spelling, -ENOENT, "option", error);
}
