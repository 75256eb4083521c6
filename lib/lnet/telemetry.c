/* SPDX-License-Identifier: BSD-3-Clause */
/* The /o2/lnet/ commands of rte_telemetry. They run on its threads, and read by the public API. */
#include "telemetry.h"

#include <errno.h>

#include <rte_common.h>

#include "common/telemetry_reply.h"
#include "o2_conf.h"
#include "o2_rail.h"
#include "port/telemetry.h"

/*
 * A reply holds 16 KiB, and a row takes at most 240 bytes. A page ends before a peer that would
 * take it past this many rows, which is as many as one peer can have.
 */
#define ROWS_PER_PAGE O2_LNET_PEER_NIDS

static int
tell_rails(const struct o2_lnet *node, const char *arg __rte_unused, struct rte_tel_data *reply)
{
	struct o2_ni_info nis[O2_MAX_NIS];
	unsigned int count = o2_lnet_ni_list(node, nis, O2_MAX_NIS);
	char nid[O2_NID_TEXT_SIZE];
	struct rte_tel_data *row;

	for (unsigned int i = 0;
	     i < count && i < O2_MAX_NIS && (row = reply_add_row(reply, i)) != NULL; i++) {
		reply_add_text(row, "nid", o2_nid_format(nis[i].nid, nid));
		reply_add_text(row, "state", o2_ni_state_name(nis[i].state));
		reply_add_number(row, "health", nis[i].health);
		reply_add_number(row, "priority", nis[i].priority);
		reply_add_number(row, "tx_messages", nis[i].tx_messages);
		reply_add_number(row, "tx_bytes", nis[i].tx_bytes);
		reply_add_number(row, "rx_messages", nis[i].rx_messages);
		reply_add_number(row, "rx_bytes", nis[i].rx_bytes);
		reply_add_number(row, "failures", nis[i].failures);
		reply_add_number(row, "resends", nis[i].resends);
		reply_add_number(row, "recovery_pings", nis[i].recovery_pings);
	}
	return 0;
}

static void
describe_peer_ni(struct rte_tel_data *row, const struct o2_lnet_peer *peer,
                 const struct o2_peer_ni_info *ni)
{
	char nid[O2_NID_TEXT_SIZE];

	reply_add_text(row, "primary", peer->name);
	reply_add_text(row, "nid", o2_nid_format(ni->nid, nid));
	reply_add_number(row, "multi_rail", (peer->flags & O2_LNET_PEER_MULTI_RAIL) != 0);
	reply_add_number(row, "health", ni->health);
	reply_add_number(row, "priority", ni->priority);
	reply_add_number(row, "up", ni->up);
	reply_add_number(row, "failures", ni->failures);
	reply_add_number(row, "recovery_pings", ni->recovery_pings);
}

static int
tell_peers(const struct o2_lnet *node, const char *arg, struct rte_tel_data *reply)
{
	struct o2_lnet_peer peer;
	struct rte_tel_data *row;
	unsigned int rows = 0;
	uint32_t cursor = 0;

	if (!telemetry_read_cursor(arg, &cursor))
		return -EINVAL;
	for (uint32_t before = cursor; o2_lnet_peer_next(node, &cursor, &peer); before = cursor) {
		if (rows + peer.count > ROWS_PER_PAGE) {
			reply_add_number(reply, "next", before);
			break;
		}
		for (uint32_t i = 0; i < peer.count && (row = reply_add_row(reply, rows++)) != NULL;
		     i++)
			describe_peer_ni(row, &peer, &peer.nis[i]);
	}
	return 0;
}

static int
answer_rails(const char *command __rte_unused, const char *params, struct rte_tel_data *reply)
{
	return telemetry_read_node(params, tell_rails, reply);
}

static int
answer_peers(const char *command __rte_unused, const char *params, struct rte_tel_data *reply)
{
	return telemetry_read_node(params, tell_peers, reply);
}

void
lnet_telemetry_add(const struct o2_lnet *node, const struct o2_port *first)
{
	telemetry_add_node(first, node);
}

void
lnet_telemetry_remove(const struct o2_lnet *node)
{
	telemetry_remove_node(node);
}

RTE_INIT(lnet_telemetry_register)
{
	rte_telemetry_register_cmd("/o2/lnet/rails", answer_rails,
	                           "Returns a node's NIs. Parameters: primary NID");
	rte_telemetry_register_cmd("/o2/lnet/peers", answer_peers,
	                           "Returns a page of a node's peer NIDs. Parameters: primary "
	                           "NID[,the previous page's next]");
}
