/* SPDX-License-Identifier: BSD-3-Clause */
/* Pings, multi-rail names and routes. */
#include "rig.h"

#define MULTI_RAIL 0x1e
#define ROUTER 0x1a
#define PORTAL 9

struct answer {
	bool done;
	int status;
	struct o2_ping_info info;
	uint64_t nanoseconds;
};

static void
keep_answer(void *arg, int status, const struct o2_ping_info *info, uint64_t nanoseconds)
{
	struct answer *answer = arg;

	assert_false(answer->done);
	assert_int_equal(info != NULL, status == 0);
	*answer = (struct answer){.done = true, .status = status, .nanoseconds = nanoseconds};
	if (info != NULL)
		answer->info = *info;
}

static struct answer
ping(struct node *from, o2_nid_t nid)
{
	struct answer answer = {0};

	assert_int_equal(o2_lnet_ping(from->lq, nid, 0, keep_answer, &answer), 0);
	RUN_UNTIL(answer.done);
	return answer;
}

static void
test_ping_of_a_simple_node(void **state __rte_unused)
{
	struct node *us = open_layered(1, "queues=2", NULL), *peer = open_scripted(3, "");
	struct answer answer = ping(us, peer->nid);

	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.info.features, 0x06);
	assert_int_equal(answer.info.count, 1);
	assert_int_equal(answer.info.nis[0].nid, peer->nid);
	assert_true(answer.info.nis[0].up);
	assert_true(answer.nanoseconds > 0);
	assert_int_equal(o2_lnet_timeout(us->lq), -1);
}

static void
test_ping_failures(void **state __rte_unused)
{
	struct node *us = open_layered(1, "", NULL), *peer = open_scripted(2, "");

	assert_int_equal(ping(us, NID(9)).status, -EHOSTUNREACH);
	assert_int_equal(o2_lnet_ping(us->lq, NID_ON(1, 2), 0, keep_answer, NULL), -ENETUNREACH);
	peer->ping_length = 48;
	assert_int_equal(ping(us, peer->nid).status, -EPROTO);
}

static void
test_primary_follows_the_latest_ping(void **state __rte_unused)
{
	struct node *us = open_layered(1, "", NULL), *peer = open_scripted(3, "");
	const o2_nid_t nids[] = {NID(2), NID(3), NID_ON(1, 4)};

	/* Neither a node that is not multi-rail, nor one that omits the pinged NID, is believed. */
	script_ping(peer, 0x06, nids, 3);
	ping(us, peer->nid);
	assert_int_equal(o2_lnet_primary(us->lnet, nids[1]), nids[1]);
	script_ping(peer, MULTI_RAIL, (const o2_nid_t[]){nids[0], nids[2]}, 2);
	ping(us, peer->nid);
	assert_int_equal(o2_lnet_primary(us->lnet, nids[2]), nids[2]);

	peer->ping_length = make_ping_data(peer->ping_data, MULTI_RAIL, nids, 3, true);
	assert_true(ping(us, peer->nid).info.swapped);
	for (int i = 0; i < 3; i++)
		assert_int_equal(o2_lnet_primary(us->lnet, nids[i]), nids[0]);

	script_ping(peer, MULTI_RAIL, nids, 2);
	ping(us, peer->nid);
	assert_int_equal(o2_lnet_primary(us->lnet, nids[1]), nids[0]);
	assert_int_equal(o2_lnet_primary(us->lnet, nids[2]), nids[2]);
	peer->ping_length = 0;
	ping(us, peer->nid);
	assert_int_equal(o2_lnet_primary(us->lnet, nids[1]), nids[1]);
}

static struct node *
open_expecting(o2_nid_t source)
{
	struct node *us = open_layered(1, "queues=4", NULL);
	struct o2_entry entry = {.portal = PORTAL, .nid = source, .flags = O2_ENTRY_PUT};

	assert_int_equal(
		o2_portal_open(us->lnet, PORTAL, &(struct o2_portal_conf){.owner = us->lq}), 0);
	assert_int_equal(o2_entry_post(us->lq, &entry, NULL), 0);
	return us;
}

static void
test_any_nid_of_a_multi_rail_source_matches(void **state __rte_unused)
{
	struct node *us = open_expecting(NID(2)), *rail = open_scripted(3, "");
	struct node *stranger = open_scripted(4, "");
	struct o2_tx put = {.nid = us->nid, .portal = PORTAL, .flags = O2_TX_ACK};
	struct o2_portal_event event;

	script_ping(rail, MULTI_RAIL, (const o2_nid_t[]){NID(2), NID(3)}, 2);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(transfer(stranger, put).status, -ENODATA);
		assert_int_equal(transfer(rail, put).status, 0);
		RUN_UNTIL(o2_portal_events(us->lq, &event, 1) == 1);
		assert_int_equal(event.nid, NID(3));
		assert_int_equal(event.primary, NID(2));
	}
	assert_int_equal(rail->pings, 1);
	assert_int_equal(stranger->pings, 1);
}

/* Its answer needs a credit, and the messages that wait for that answer hold them all. */
static void
test_discovery_cannot_stall_its_source(void **state __rte_unused)
{
	struct node *us = open_expecting(NID(2));
	struct node *stranger = open_scripted(4, "peer_credits=4 packing=off");
	struct o2_tx *txs[12];

	for (size_t i = 0; i < RTE_DIM(txs); i++)
		txs[i] = start_tx(
			stranger,
			(struct o2_tx){.nid = us->nid, .portal = PORTAL, .flags = O2_TX_ACK});
	for (size_t i = 0; i < RTE_DIM(txs); i++)
		assert_int_equal(finish_tx(stranger, txs[i]).status, -ENODATA);
	RUN_UNTIL(stranger->pings == 1);
}

static unsigned int
state_of(const struct node *node, unsigned int index)
{
	struct o2_route routes[8];

	assert_in_range(o2_route_list(node->lnet, routes, RTE_DIM(routes)), index + 1,
	                RTE_DIM(routes));
	return routes[index].state;
}

static o2_nid_t
gateway_to(const struct node *node, o2_nid_t nid)
{
	o2_nid_t via;

	assert_int_equal(o2_route_lookup(node->lnet, nid, &via), 0);
	return via;
}

static struct node *
open_router(unsigned int host)
{
	struct node *router = open_scripted(host, "");

	script_ping(router, ROUTER, (const o2_nid_t[]){router->nid, NID_ON(1, host)}, 2);
	return router;
}

static void
test_routes_follow_their_gateways(void **state __rte_unused)
{
	struct node *first = open_router(2), *second = open_router(3);
	struct node *us = open_layered(1, "routes=o2ib1:192.0.2.3@o2ib:1:5,o2ib1:192.0.2.2@o2ib:1",
	                               &(struct o2_lnet_conf){.gateway_ping_ms = 24});
	const o2_nid_t remote = NID_ON(1, 9);
	o2_nid_t via;

	assert_int_equal(state_of(us, 0), O2_ROUTE_UNCHECKED);
	assert_int_equal(gateway_to(us, remote), first->nid);
	assert_int_equal(gateway_to(us, NID(9)), 0);
	assert_int_equal(o2_route_lookup(us->lnet, NID_ON(2, 9), &via), -ENETUNREACH);
	RUN_UNTIL(first->pings >= 3 && second->pings >= 3);
	assert_int_equal(state_of(us, 1), O2_ROUTE_UP);
	assert_in_range(o2_lnet_timeout(us->lq) + 1, 0, 25);

	memset(first->ping_data + 48 + 8, 0, 4);
	RUN_UNTIL(state_of(us, 1) == O2_ROUTE_NET_DOWN);
	assert_int_equal(gateway_to(us, remote), second->nid);
	second->ping_length = 0;
	RUN_UNTIL(state_of(us, 0) == O2_ROUTE_NOT_ROUTER);
	assert_int_equal(o2_route_lookup(us->lnet, remote, &via), -EHOSTUNREACH);
	close_node(first);
	RUN_UNTIL(state_of(us, 1) == O2_ROUTE_NO_ANSWER);
	first = open_router(2);
	RUN_UNTIL(state_of(us, 1) == O2_ROUTE_UP);
	assert_int_equal(gateway_to(us, remote), first->nid);
}

static void
add_route(struct node *node, unsigned int net, unsigned int host, uint8_t hops)
{
	struct o2_route route = {.net = NET(net), .gateway = NID(host), .hops = hops};

	assert_int_equal(o2_route_add(node->lnet, &route, NULL), 0);
}

static void
test_only_a_one_hop_gateway_must_be_on_the_network(void **state __rte_unused)
{
	struct node *us = open_layered(1, "", NULL), *router = open_router(2);

	for (unsigned int hops = 0; hops < 3; hops++)
		add_route(us, 5 + hops, 2, hops);
	RUN_UNTIL(state_of(us, 2) != O2_ROUTE_UNCHECKED);
	assert_int_equal(router->pings, 1);
	assert_int_equal(state_of(us, 0), O2_ROUTE_UP);
	assert_int_equal(state_of(us, 1), O2_ROUTE_NET_DOWN);
	assert_int_equal(state_of(us, 2), O2_ROUTE_UP);
}

static void
test_equal_routes_share_the_destinations(void **state __rte_unused)
{
	struct node *us = open_layered(1, "", NULL);
	unsigned int uses[5] = {0};

	add_route(us, 1, 2, 1);
	add_route(us, 1, 3, 1);
	add_route(us, 1, 4, 2);
	for (unsigned int host = 1; host <= 200; host++)
		uses[gateway_to(us, NID_ON(1, host)) - NID(0)]++;
	assert_in_range(uses[2], 70, 130);
	assert_int_equal(uses[2] + uses[3], 200);
	assert_int_equal(o2_route_delete(us->lnet, NET(1), NID(2)), 0);
	assert_int_equal(o2_route_delete(us->lnet, NET(1), NID(3)), 0);
	assert_int_equal(o2_route_delete(us->lnet, NET(1), NID(3)), -ENOENT);
	assert_int_equal(gateway_to(us, NID_ON(1, 1)), NID(4));
	assert_int_equal(o2_route_list(us->lnet, NULL, 0), 1);
}

static void
test_bad_routes_are_refused(void **state __rte_unused)
{
	const struct o2_route bad[] = {
		{.net = NET(1), .gateway = NID_ON(1, 2)},
		{.net = NET(1), .gateway = NID(1)},
		{.net = NET(1), .gateway = o2_nid_make(NET(0), 0)},
		{.net = NET(1), .gateway = o2_nid_make(NET(0), UINT32_MAX)},
		{.net = NET(0), .gateway = NID(2)},
		{.net = 0, .gateway = NID(2)},
		{.net = o2_nid_net(O2_NID_LO), .gateway = NID(2)},
	};
	struct node *us = open_layered(1, "", NULL);
	struct o2_route route = {.net = NET(1), .gateway = NID(2)};

	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_int_equal(o2_route_add(us->lnet, &bad[i], NULL), -EINVAL);
	for (unsigned int net = 1; net <= O2_MAX_ROUTES; net++)
		add_route(us, net, 2, 0);
	assert_int_equal(o2_route_add(us->lnet, &route, NULL), -EEXIST);
	route.gateway = NID(3);
	assert_int_equal(o2_route_add(us->lnet, &route, NULL), -ENOSPC);
}

static void
test_selftest_goes_through_the_gateway(void **state __rte_unused)
{
	struct node *router = open_router(2);
	struct node *us = open_selftest(1, "routes=o2ib1:192.0.2.2@o2ib", NULL);
	struct o2_load_conf conf = {.target = NID_ON(1, 9)};
	struct o2_load *load;

	assert_int_equal(o2_load_start(us->selftest, us->lq, &conf, &load, NULL), 0);
	RUN_UNTIL(us->latest.nid != 0);
	assert_int_equal(us->latest.nid, conf.target);
	assert_int_equal(us->latest.via, router->nid);
	assert_int_equal(us->latest.status, 0);
	o2_load_free(load);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_ping_of_a_simple_node),
		RIG_TEST(test_ping_failures),
		RIG_TEST(test_primary_follows_the_latest_ping),
		RIG_TEST(test_any_nid_of_a_multi_rail_source_matches),
		RIG_TEST(test_discovery_cannot_stall_its_source),
		RIG_TEST(test_routes_follow_their_gateways),
		RIG_TEST(test_only_a_one_hop_gateway_must_be_on_the_network),
		RIG_TEST(test_equal_routes_share_the_destinations),
		RIG_TEST(test_bad_routes_are_refused),
		RIG_TEST(test_selftest_goes_through_the_gateway),
	};

	return cmocka_run_group_tests(tests, rig_start, NULL);
}
