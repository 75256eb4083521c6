/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters behind o2_xstats_get(). Each queue, and the control step, has a set of its own that
 * only its thread writes. Any thread may read them.
 */
#ifndef O2_COMMON_COUNTERS_H
#define O2_COMMON_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

/* clang-format off */
#define COUNTERS(X) \
	X(tx_messages, "PUTs and GETs sent") \
	X(tx_bytes, "Bytes that those PUTs carried, those GETs asked for, and REPLYs carried") \
	X(tx_payload_bytes, "Bytes sent in PUTs and REPLYs") \
	X(tx_failed, "Descriptors that completed with an error") \
	X(tx_timeouts, "Descriptors that failed at their deadline") \
	X(tx_backpressure, "Submissions that met max_queued_bytes") \
	X(tx_forwarded, "Descriptors handed to their peer's home queue") \
	X(tx_wire_messages, "SENDs of every kind") \
	X(tx_packs, "SENDs that were packs") \
	X(tx_noops, "NOOPs sent, to return credits or as keepalives") \
	X(tx_keepalives, "Keepalives that fell due") \
	X(tx_blocked, "Times that sending waited for the driver, a window or a bounce buffer") \
	X(rx_messages, "PUTs and GETs handed to the application") \
	X(rx_bytes, "Bytes received in PUTs and REPLYs") \
	X(rx_dropped, "Requests that were unmatched, misaddressed or lost with their connection") \
	X(rx_wire_messages, "Receives of every kind") \
	X(rx_pings, "Pings answered") \
	X(rx_early, "Messages held because they came before ESTABLISHED") \
	X(rx_stalls, "Times that a peer's messages waited for one of the \"responses\"") \
	X(rx_stale_responses, "ACKs and REPLYs that nothing waited for") \
	X(rx_relayed, "Receive buffers passed to another queue, whose requests they answer") \
	X(responses_dropped, "ACKs and REPLYs whose connection was gone") \
	X(rdma_writes, "RDMA WRITEs posted") \
	X(bounced, "Transfers copied through a bounce buffer") \
	X(protocol_errors, "Connections closed for a bad message") \
	X(stray_completions, "Completions that matched nothing") \
	X(cq_errors, "Failed polls of a completion queue") \
	X(conn_timeouts, "Connections closed by a deadline") \
	X(dials, "Connection attempts started") \
	X(dial_failures, "Dials that failed for good") \
	X(dial_timeouts, "Handshakes that met their deadline") \
	X(reconnects, "Redials after a reject") \
	X(reconnects_paced, "Redials that waited a second") \
	X(reconnects_cancelled, "Redials made needless by an incoming connection") \
	X(accepts, "Connection requests accepted") \
	X(conns_established, "Connections established") \
	X(conns_closed, "Established connections closed") \
	X(conns_stale, "Connections closed because their peer restarted") \
	X(nid_conflicts, "Signs that two live processes use one NID, ours or a peer's") \
	X(races_won, "Requests refused because our own dial ranks higher") \
	X(races_lost, "Dials refused because of a race") \
	X(races_yielded, "Races given up after 20 refusals in a row") \
	X(win_wishes, "Dials that asked to win a race") \
	X(rejects_sent, "Connection requests refused") \
	X(rejects_received, "Dials refused") \
	X(rejects_time_wait, "Dials refused by the peer's CM, which remembered the QP number") \
	X(rejects_stale, "Dials refused because one side restarted") \
	X(rejects_negotiated, "Dials repeated with a lower depth or fragment limit") \
	X(access_denied, "Requests refused by allow, check_source_address or require_privileged_port") \
	X(limit_refusals, "Peers or connections refused by a max_* option") \
	X(depth_reductions, "QPs created below the wanted depth") \
	X(depth_recoveries, "Peers back at full depth") \
	X(cm_surprises, "Connection events that made no sense in their state") \
	X(teardown_stalls, "Teardown steps that waited long for a queue or the application") \
	X(peers_reclaimed, "Idle peer records freed") \
	X(link_downs, "Times that the link went down") \
	X(device_losses, "Times that the device went away") \
	X(misuses, "Calls by the application that broke the API's rules; the log names each") \
	X(capture_dropped, "Records that the capture file had no room for") \
	X(events_overwritten, "Events that nobody collected")
/* clang-format on */

struct counters {
#define COUNTER_FIELD(name, help) _Atomic uint64_t name;
	COUNTERS(COUNTER_FIELD)
#undef COUNTER_FIELD
};

/* A counter has one writer, so a plain load and store do, without a locked instruction. */
static inline void
counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
#ifdef __x86_64__ /* The same in one instruction, where compilers use three. */
	__asm__("addq %1, %0" : "+m"(*(uint64_t *)counter) : "er"(amount) : "cc");
#else
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
	                      memory_order_relaxed);
#endif
}

#define COUNT_N(owner, name, amount) counter_add(&(owner)->counters.name, amount)
#define COUNT(owner, name) COUNT_N(owner, name, 1)

#endif /* O2_COMMON_COUNTERS_H */
