/* SPDX-License-Identifier: BSD-3-Clause */
/* What a router forwards, over which paths, and what it refuses. */
#include <errno.h>

#include <rte_common.h>

#include "scenario.h"
#include "wire/pack.h"

#define NEAR_SIDE cluster_nid(1, 100, 0)
#define FAR_SIDE cluster_nid(2, 100, 0)

static uint64_t
counter(const struct member *member, o2_nid_t nid, const char *name)
{
	uint64_t value;

	assert_int_equal(o2_xstat_get(o2_lnet_ni_port(member->lnet, nid), name, &value), 0);
	return value;
}

static void
require_lossless(const struct site_router *router)
{
	CLUSTER_RUN_UNTIL(cluster, router_is_empty(router), SECOND);
	assert_int_equal(router_stats(router).dropped, 0);
	assert_int_not_equal(router_stats(router).forwarded, 0);
}

static void
test_every_size_crosses_between_any_kinds_of_peer(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "queues=2");
	struct endpoint *ends[] = {
		endpoint_on(cluster, 1, 1, CLIENT_ROUTE),
		endpoint_on(cluster, 1, 2, CLIENT_ROUTE "packing=off"),
		/* The last byte of an address chooses the home queue, so this one's differs. */
		endpoint_open(cluster, &(o2_nid_t){cluster_nid(2, 1, 1)}, 1, SERVER_ROUTE),
		endpoint_on(cluster, 2, 2, SERVER_ROUTE "packing=off"),
	};

	for (int client = 0; client < 2; client++)
		for (int server = 2; server < 4; server++)
			require_every_size(ends[client], ends[server]->member->nid);
	require_lossless(router);
	/* Each of 4 pairs sent 14 flows of 40 requests, and each request had a response. */
	assert_int_equal(router_stats(router).forwarded, 4 * 14 * 40 * 2);
	assert_int_equal(counter(router->member, NEAR_SIDE, "bounced"), 0);
	assert_int_equal(counter(router->member, FAR_SIDE, "bounced"), 0);

	struct o2_router_flow flows[3];

	assert_int_equal(o2_router_flows(router->router, flows, RTE_DIM(flows)), 2);
	assert_int_equal(flows[0].from_net, o2_nid_net(NEAR_SIDE));
	assert_int_equal(flows[0].messages, 4 * 14 * 40);
	assert_int_equal(flows[0].bytes, flows[1].bytes);
}

static void
test_a_device_without_windows_needs_no_copy_either(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "windows=0");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE);

	require_every_size(endpoint_on(cluster, 1, 1, CLIENT_ROUTE), server->member->nid);
	require_lossless(router);
	assert_int_equal(counter(router->member, NEAR_SIDE, "bounced"), 0);
	assert_int_equal(counter(router->member, FAR_SIDE, "bounced"), 0);
}

static void
test_packs_are_forwarded_and_made(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "peer_credits=64");
	const o2_nid_t server = endpoint_on(cluster, 2, 1, SERVER_ROUTE)->member->nid;
	const char *const kinds[] = {CLIENT_ROUTE, CLIENT_ROUTE "packing=off peer_credits=64"};

	for (unsigned int i = 0; i < RTE_DIM(kinds); i++) {
		uint64_t before = counter(router->member, FAR_SIDE, "tx_wire_messages");

		require_flow(endpoint_on(cluster, 1, 1 + i, kinds[i]),
		             (struct flow){server, .left = 2000, .window = 64, .size = 8});
		assert_in_range(counter(router->member, FAR_SIDE, "tx_wire_messages") - before, 1,
		                2000 / 2);
	}
}

static struct {
	void (*receive)(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count);
	uint64_t next;
} order;

static void
receive_in_order(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(rxs[i].match_bits, order.next++);
	order.receive(arg, queue, rxs, count);
}

/* The server is slow by fits, so messages go at once, wait, and take buffers, all in one stream. */
static void
test_small_messages_keep_their_order(void **state __rte_unused)
{
	const o2_nid_t nids[] = {NEAR_SIDE, FAR_SIDE, cluster_nid(2, 100, 1)};
	struct site_router *router = router_open(cluster, nids, RTE_DIM(nids), "");
	struct endpoint *server = endpoint_on(cluster, 2, 1, SERVER_ROUTE "packing=off");
	struct flow *flow = flow_start(endpoint_on(cluster, 1, 1, CLIENT_ROUTE),
	                               (struct flow){server->member->nid, .left = 6000,
	                                             .window = 64, .size = 8, .no_ack = true});

	order.receive = server->member->app.receive;
	order.next = 0;
	server->member->app.receive = receive_in_order;
	while (order.next < 6000) {
		assert_true(cluster_now(cluster) < 30 * SECOND);
		server->member->frozen_until = cluster_now(cluster) + 20 * MILLISECOND;
		cluster_run(cluster, 22 * MILLISECOND);
	}
	assert_int_equal(flow->failed, 0);
	require_lossless(router);
	assert_in_range(router_stats(router).buffered, 1, 5000);
}

static void
test_three_hops_with_rails_in_between(void **state __rte_unused)
{
	const o2_nid_t first[] = {NEAR_SIDE, FAR_SIDE, cluster_nid(2, 100, 1)};
	const o2_nid_t second[] = {cluster_nid(2, 101, 0), cluster_nid(2, 101, 1),
	                           cluster_nid(3, 101, 0)};
	struct site_router *routers[] = {
		router_open(cluster, first, 3, "routes=o2ib4:10.2.101.1@o2ib2"),
		router_open(cluster, second, 3,
	                    "routes=o2ib1:10.2.100.1@o2ib2,o2ib4:10.3.102.1@o2ib3"),
		router_between(cluster, 3, 4, 102, "routes=o2ib1:10.3.101.1@o2ib3"),
	};
	struct endpoint *client = endpoint_on(cluster, 1, 1, "routes=o2ib4:10.1.100.1@o2ib1");
	struct endpoint *server = endpoint_on(cluster, 4, 1, "routes=o2ib1:10.4.102.1@o2ib4");

	cluster_run(cluster, SECOND);
	require_every_size(client, server->member->nid);
	for (size_t i = 0; i < RTE_DIM(routers); i++)
		require_lossless(routers[i]);
	for (size_t i = 1; i < RTE_DIM(first); i++)
		assert_true(counter(routers[0]->member, first[i], "tx_payload_bytes") >
		            5 * TRAFFIC_MAX_SIZE);
}

/* The source chose a NID of the Multi-Rail server, and expects the response from that one. */
static void
test_the_destination_is_never_rewritten(void **state __rte_unused)
{
	const o2_nid_t nids[] = {cluster_nid(2, 1, 0), cluster_nid(2, 1, 1)};

	router_between(cluster, 1, 2, 100, "");

	struct endpoint *server = endpoint_open(cluster, nids, 2, SERVER_ROUTE);

	cluster_run(cluster, SECOND);
	require_every_size(endpoint_on(cluster, 1, 1, CLIENT_ROUTE), nids[1]);
	assert_int_equal(arrived(server, 0, nids[0]), 0);
}

static struct {
	struct lnet_header header;
	unsigned int count;
} seen;

static void
note_header(struct scripted *node __rte_unused, const struct lnet_header *header,
            const uint8_t *payload)
{
	seen.header = *header;
	seen.count++;
	for (uint32_t i = 0; payload != NULL && i < header->payload_length; i++)
		assert_int_equal(payload[i], scripted_byte(77, i));
}

static struct lnet_fields
message_to(const struct scripted *from, o2_nid_t to, enum lnet_type type, uint32_t length)
{
	return (struct lnet_fields){.type = type,
	                            .length = length,
	                            .dst_nid = to,
	                            .src_nid = from->nid,
	                            .dst_pid = 0x80000007,
	                            .src_pid = 4711,
	                            .handle = {0x1122334455667788, 0x99aabbccddeeff00},
	                            .match_bits = 77,
	                            .hdr_data = 0xfedcba9876543210,
	                            .portal = 28,
	                            .offset = 1234};
}

static void
test_no_field_of_a_kernels_header_changes(void **state __rte_unused)
{
	static const uint32_t lengths[] = {0, 1, O2_INLINE_MAX, O2_INLINE_MAX + 1, 16384};
	struct site_router *router = router_between(cluster, 1, 2, 100, "");
	struct scripted *near = scripted_at(1, 1, NEAR_SIDE), *far = scripted_at(2, 1, FAR_SIDE);
	struct lnet_header sent;

	far->received = note_header;
	for (int type = LNET_ACK; type <= LNET_REPLY; type++) {
		for (size_t i = 0; i < RTE_DIM(lengths); i++) {
			struct lnet_fields fields = message_to(near, far->nid, type, lengths[i]);

			seen.count = 0;
			lnet_encode(&sent, &fields);
			assert_true(scripted_send(near, 0, &fields));
			cluster_run(cluster, 10 * MILLISECOND);
			assert_int_equal(seen.count, 1);
			assert_memory_equal(&seen.header, &sent, sizeof(sent));
		}
	}
	/* The far node declines bulk data, which still counts as forwarded. */
	require_lossless(router);
	assert_int_equal(router_stats(router).forwarded, 4 * RTE_DIM(lengths));
}

static void
require_drop(const struct site_router *router, struct scripted *from, struct lnet_fields fields,
             enum o2_drop_reason reason)
{
	struct o2_router_stats before = router_stats(router);

	assert_true(scripted_send(from, 0, &fields));
	cluster_run(cluster, 500 * MILLISECOND);
	assert_int_equal(router_stats(router).drops[reason], before.drops[reason] + 1);
	assert_int_equal(router_stats(router).dropped, before.dropped + 1);
	assert_true(from->conns[0].established);
}

static void
test_what_cannot_go_on_is_counted_and_closes_nothing(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "");
	struct scripted *near = scripted_at(1, 1, NEAR_SIDE), *far = scripted_at(2, 1, FAR_SIDE);
	struct lnet_fields fields;

	for (uint32_t length = 8; length < 16384; length += 8192) {
		require_drop(router, near, message_to(near, cluster_nid(7, 1, 0), LNET_PUT, length),
		             O2_DROP_NO_ROUTE);
		require_drop(router, near, message_to(near, cluster_nid(1, 2, 0), LNET_PUT, length),
		             O2_DROP_BAD_DESTINATION);
		require_drop(router, near, message_to(near, FAR_SIDE, LNET_PUT, length),
		             O2_DROP_BAD_DESTINATION);
		require_drop(router, near, message_to(near, cluster_nid(2, 9, 0), LNET_PUT, length),
		             O2_DROP_SEND_FAILED);
	}
	assert_int_equal(near->naks, 3);
	fields = message_to(near, far->nid, LNET_REPLY, 8);
	fields.src_nid = O2_NID_LO;
	require_drop(router, near, fields, O2_DROP_HARMFUL);
	fields = message_to(near, far->nid, LNET_PUT, 8);
	fields.portal = 50;
	require_drop(router, near, fields, O2_DROP_HARMFUL);
	require_drop(router, near, message_to(near, far->nid, LNET_ACK, ACK_UNMATCHED),
	             O2_DROP_HARMFUL);
	assert_int_equal(router_stats(router).forwarded, 0);
}

static void
test_a_bad_record_closes_its_senders_connection_alone(void **state __rte_unused)
{
	struct site_router *router = router_between(cluster, 1, 2, 100, "");
	struct scripted *near = scripted_at(1, 1, NEAR_SIDE), *far = scripted_at(2, 1, FAR_SIDE);
	const struct lnet_fields fields = message_to(near, far->nid, LNET_GET, 8);
	struct {
		struct pack_header header;
		struct lnet_ends ends;
		struct pack_record good, bad;
	} WIRE_PACKED pack = {.ends = lnet_ends_of(&fields), .good.portal = 9, .bad.length = 100};

	scripted_hang_up(near, 0);
	near->extensions = O2IB_CONN_NOOP | O2IB_CONN_PACKING | O2IB_CONN_ROUTED_PACKS;
	cluster_run(cluster, SECOND);
	scripted_dial(near, 0, NEAR_SIDE);
	CLUSTER_RUN_UNTIL(cluster, near->conns[0].established, SECOND);
	pack_encode_header(&pack.header, PACK_ROUTED_REQUESTS, sizeof(pack) - sizeof(pack.bad));
	assert_true(scripted_send_raw(near, 0, &pack, sizeof(pack)));
	CLUSTER_RUN_UNTIL(cluster, router_stats(router).forwarded == 1, SECOND);
	pack_encode_header(&pack.header, PACK_ROUTED_REQUESTS, sizeof(pack));
	assert_true(scripted_send_raw(near, 0, &pack, sizeof(pack)));
	CLUSTER_RUN_UNTIL(cluster, !near->conns[0].established, SECOND);
	assert_int_equal(router_stats(router).forwarded, 1);
	assert_true(far->conns[0].established);
}

/* The first router has two equal routes to o2ib9, and the second of them leads back to it. */
static void
test_a_loop_behind_one_of_two_equal_routes_ends_its_messages(void **state __rte_unused)
{
	struct site_router *first = router_between(
		cluster, 1, 2, 100, "routes=o2ib9:10.2.102.1@o2ib2,o2ib9:10.2.101.1@o2ib2");
	struct site_router *back = router_between(
		cluster, 2, 3, 101, "routes=o2ib9:10.2.100.1@o2ib2,o2ib1:10.2.100.1@o2ib2");

	router_between(cluster, 2, 9, 102, "routes=o2ib1:10.2.100.1@o2ib2");
	cluster->net.faults.latency = 2 * MILLISECOND;

	struct endpoint *client = endpoint_on(cluster, 1, 1, "routes=o2ib9:10.1.100.1@o2ib1");

	cluster_run(cluster, SECOND);
	/* A hash of its ends chooses a message's route, so some of these take the bad one. */
	for (unsigned int node = 1; node <= 12; node++) {
		endpoint_on(cluster, 9, node,
		            "routes=o2ib1:10.9.102.1@o2ib9,o2ib2:10.9.102.1@o2ib9");
		client->flow_count = 0;
		flow_start(client, (struct flow){cluster_nid(9, node, 0), .left = 1, .size = 8,
		                                 .no_ack = true});
		cluster_run(cluster, 10 * SECOND);

		const uint64_t before = router_stats(back).forwarded;

		cluster_run(cluster, 2 * SECOND);
		assert_int_equal(router_stats(back).forwarded, before);
	}
	assert_true(router_stats(first).drops[O2_DROP_LOOP] +
	                    router_stats(back).drops[O2_DROP_LOOP] !=
	            0);
}

/* Three routers each take the next for the way to o2ib9. The source's network is not in the loop.
 */
static void
test_a_loop_of_routes_ends_its_messages_and_heals(void **state __rte_unused)
{
	struct site_router *entry =
		router_between(cluster, 1, 2, 100, "routes=o2ib9:10.2.101.1@o2ib2");
	struct site_router *loop[] = {
		router_between(cluster, 2, 3, 101, "routes=o2ib9:10.3.102.1@o2ib3"),
		router_between(cluster, 3, 4, 102, "routes=o2ib9:10.4.103.1@o2ib4"),
		router_between(cluster, 4, 2, 103, "routes=o2ib9:10.2.101.1@o2ib2"),
	};
	struct scripted *near = scripted_at(1, 1, NEAR_SIDE);
	uint64_t forwarded[2] = {0}, dropped = 0;

	for (uint32_t i = 0; i < 4; i++) {
		struct lnet_fields fields =
			message_to(near, cluster_nid(9, 1, 0), LNET_PUT, 4000 * i);

		assert_true(scripted_send(near, 0, &fields));
	}
	for (int round = 0; round < 2; round++) {
		cluster_run(cluster, 5 * SECOND);
		for (size_t i = 0; i < RTE_DIM(loop); i++)
			forwarded[round] += router_stats(loop[i]).forwarded;
	}
	assert_int_equal(forwarded[0], forwarded[1]);
	for (size_t i = 0; i < RTE_DIM(loop); i++) {
		assert_true(router_is_empty(loop[i]));
		dropped += router_stats(loop[i]).drops[O2_DROP_LOOP];
	}
	assert_true(dropped >= 4);
	assert_int_equal(router_stats(entry).dropped, 0);

	/* Once the routes are right, identical messages pass the same routers unharmed. */
	struct o2_route way_out = {.gateway = cluster_nid(4, 104, 0),
	                           .net = o2_nid_net(cluster_nid(9, 1, 0))};

	router_between(cluster, 4, 9, 104, "");
	assert_int_equal(
		o2_route_delete(loop[1]->member->lnet, way_out.net, cluster_nid(4, 103, 0)), 0);
	assert_int_equal(o2_route_add(loop[1]->member->lnet, &way_out, NULL), 0);

	struct scripted *far = scripted_at(9, 1, cluster_nid(9, 104, 0));
	const struct lnet_fields same = message_to(near, far->nid, LNET_PUT, 8);

	far->received = note_header;
	seen.count = 0;
	for (int i = 0; i < 300; i++) {
		assert_true(scripted_send(near, 0, &same));
		cluster_run(cluster, 10 * MILLISECOND);
	}
	/* The routers' probes arrive too. */
	assert_in_range(seen.count, 300, 310);
}

static void
test_what_cannot_be_a_router_is_refused(void **state __rte_unused)
{
	const o2_nid_t one_network[] = {cluster_nid(1, 1, 0), cluster_nid(1, 1, 1)};
	const o2_nid_t two[] = {cluster_nid(1, 2, 0), cluster_nid(2, 2, 0)};
	struct o2_lnet *lnet = member_open(cluster, one_network, 2, "", NULL)->lnet;
	struct o2_router_pool_info pool;
	struct o2_router *router;
	struct o2_error error;

	assert_int_equal(o2_router_create(lnet, &router, &error), -EINVAL);
	lnet = member_open(cluster, two, 2, "tiny_router_buffers=1000", NULL)->lnet;
	assert_int_equal(o2_router_create(lnet, &router, &error), -ENOBUFS);
	assert_non_null(strstr(error.text, "ntx"));

	/* Automatic pools shrink to the descriptors that there are. */
	lnet = member_open(cluster, (o2_nid_t[]){NEAR_SIDE, FAR_SIDE}, 2, "", NULL)->lnet;
	assert_int_equal(o2_router_create(lnet, &router, &error), 0);
	assert_int_equal(o2_router_pool_get(router, 0, O2_POOL_SMALL, &pool), 0);
	assert_int_equal(pool.buffers, 128);
	assert_int_equal(o2_router_pool_get(router, 1, O2_POOL_SMALL, &pool), -ENOENT);
	assert_int_equal(o2_router_create(lnet, &router, &error), -EEXIST);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_every_size_crosses_between_any_kinds_of_peer),
		SCENARIO(test_a_device_without_windows_needs_no_copy_either),
		SCENARIO(test_packs_are_forwarded_and_made),
		SCENARIO(test_small_messages_keep_their_order),
		SCENARIO(test_three_hops_with_rails_in_between),
		SCENARIO(test_the_destination_is_never_rewritten),
		SCENARIO(test_no_field_of_a_kernels_header_changes),
		SCENARIO(test_what_cannot_go_on_is_counted_and_closes_nothing),
		SCENARIO(test_a_bad_record_closes_its_senders_connection_alone),
		SCENARIO(test_a_loop_of_routes_ends_its_messages_and_heals),
		SCENARIO(test_a_loop_behind_one_of_two_equal_routes_ends_its_messages),
		SCENARIO(test_what_cannot_be_a_router_is_refused),
	};

	scenario_prepare(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
