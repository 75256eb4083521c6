/* SPDX-License-Identifier: BSD-3-Clause */
/* Credits, send queues, pools and fairness under pressure. */
#include "scenario.h"

static void
test_f05_a_noop_that_found_no_room_is_retried_without_new_traffic(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "keepalive=0");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world_require_traffic(peer, port, 0);
	world_run(world, SECOND);
	node_traits(port)->full_until = world_now(world) + SECOND;

	struct message *first = send_many(peer, LOW, ONE_WAY, 20);

	world_run(world, 900 * MILLISECOND);
	assert_int_equal(kernel_conn(peer->kernel)->credits, 0);
	world_run(world, 1100 * MILLISECOND);
	assert_int_equal(count_status(first, 0), 20);
}

static void
test_f05_one_scan_closes_many_connections_while_noops_fail(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "keepalive=1 timeout=4");
	struct node *peers[10];

	for (unsigned int i = 0; i < RTE_DIM(peers); i++) {
		peers[i] = kernel_open(world, HIGH + i, SCRIPT(0));
		world_require_traffic(port, peers[i], 0);
		node_freeze(peers[i], 10 * SECOND);
	}

	uint32_t first = world->message_count + 1;

	for (unsigned int i = 0; i < RTE_DIM(peers); i++)
		send_many(port, HIGH + i, BULK_PUT, 3);
	world_run(world, 100 * MILLISECOND);
	node_traits(port)->full_until = world_now(world) + 5 * SECOND;

	uint64_t noops = node_counter(port, "tx_noops");

	/* Every connection owes a keepalive that finds no room, and none is closed for that. */
	world_run(world, 2 * SECOND);
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
	assert_true(node_counter(port, "tx_keepalives") >= RTE_DIM(peers));
	assert_int_equal(node_counter(port, "tx_noops"), noops);

	/* All the deadlines pass while it sleeps. */
	node_freeze(port, 2500 * MILLISECOND);
	world_run(world, 3500 * MILLISECOND);
	assert_int_equal(count_status(world->messages[first], -ETIMEDOUT), 3 * RTE_DIM(peers));
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], RTE_DIM(peers));
}

static void
flood_both_ways(struct node *a, struct node *b, unsigned int rounds)
{
	const struct order orders[] = {BULK_PUT, BULK_GET, {O2_GET, .length = 100}, SMALL_PUT};
	struct world *world = a->world;
	uint32_t first = world->message_count + 1;
	uint64_t start = world_now(world);

	for (unsigned int i = 0; i < rounds; i++) {
		send_many(a, b->nid, orders[i / 10 % RTE_DIM(orders)], 1);
		send_many(b, a->nid, orders[i / 10 % RTE_DIM(orders)], 1);
	}
	world_finish(world);
	assert_int_equal(count_status(world->messages[first], 0), 2 * rounds);
	assert_in_range(world_now(world) - start, 0, 2 * SECOND);
}

static void
test_f23_both_sides_spend_every_credit_on_requests(void **state)
{
	struct world *world = *state;
	static const char *const depths[] = {"peer_credits=1", "peer_credits=2", "peer_credits=3",
	                                     "peer_credits=8 packing=off"};

	for (unsigned int i = 0; i < RTE_DIM(depths); i++) {
		struct node *port = node_open(world, NID(10, 0, i, 1), depths[i]);

		flood_both_ways(port, node_open(world, port->nid + 1, depths[i]), 80);
		if (i != 0)
			flood_both_ways(port, kernel_open(world, port->nid + 2, SCRIPT(0)), 80);
	}
}

static void
test_f23_the_only_credit_is_kept_for_a_response_that_the_peer_waits_behind(void **state)
{
	struct world *world = *state;
	const char *options = "peer_credits=1 responses=8";
	struct node *nodes[] = {node_open(world, LOW, options), node_open(world, HIGH, options)};

	world_require_traffic(nodes[0], nodes[1], 0);

	uint32_t first = world->message_count + 1;

	/* Slow completions keep transfers, and so their ACKs, pending while credits return. */
	for (unsigned int i = 0; i < RTE_DIM(nodes); i++) {
		node_traits(nodes[i])->ack_delay = 10 * MILLISECOND;
		send_many(nodes[i], nodes[!i]->nid, (struct order){O2_PUT, 20000, .ack = true}, 8);
		send_many(nodes[i], nodes[!i]->nid, (struct order){O2_GET, .length = 20000}, 8);
	}
	world_run(world, 5 * SECOND);
	assert_int_equal(count_status(world->messages[first], 0), 32);
}

static void
test_f23_responses_use_any_connection_that_has_a_credit(void **state)
{
	struct world *world = *state;
	const char *options = "peer_credits=1 conns_per_peer=4 responses=8";
	struct node *nodes[] = {node_open(world, LOW, options), node_open(world, HIGH, options)};

	for (unsigned int i = 0; i < RTE_DIM(nodes); i++)
		nodes[i]->habits = (struct habits){.hold = 500, .hold_time = 100 * MICROSECOND};
	for (unsigned int round = 0; round < 10; round++)
		flood_both_ways(nodes[0], nodes[1], 80);
}

static void
test_f25_send_slots_are_counted_apart_from_credits(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=32");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 32, .sink_frags = 257));

	/* Credits come back long before the four slots of its send queue do. */
	node_traits(port)->max_sends = 4;
	node_traits(port)->ack_delay = 200 * MICROSECOND;
	flood_both_ways(port, peer, 40);
	assert_in_range(dev_of(port)->totals.writes, 20 * 257, UINT32_MAX);
}

static void
test_f26_without_cq_room_a_request_is_rejected_and_flushes_are_survived(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=32");
	struct node *peers[21];

	node_traits(port)->max_qps = 20;
	for (unsigned int i = 0; i < RTE_DIM(peers); i++) {
		peers[i] = kernel_open(world, HIGH + i, SCRIPT(0));
		assert_int_equal(send_and_wait(peers[i], LOW, SMALL_PUT) == 0, i < 20);
	}
	assert_int_equal(peers[20]->kernel->log.reject.reason, O2IB_REJECT_NO_RESOURCES);
	assert_int_equal(dev_of(port)->totals.qp_failures, 1);
	for (unsigned int i = 0; i < 20; i++)
		send_many(port, HIGH + i, BULK_PUT, 10);
	world_run(world, 30 * MICROSECOND);
	for (unsigned int i = 0; i < 20; i++)
		node_crash(peers[i], false);
	world_run(world, 2 * SECOND);
	assert_int_equal(world->unfinished, 0);
	world_require_traffic(peers[20], port, 0);
}

/* While the application sits on one peer's messages, that peer alone stalls. */
static void
hoard(struct world *world, const char *options, const char *sender_options)
{
	struct node *port = node_open(world, MIDDLE, options);
	struct node *hoarded = node_open(world, LOW, sender_options);
	struct node *other = node_open(world, HIGH, "");

	port->habits.hoard = LOW;

	struct message *first = send_many(hoarded, MIDDLE, SMALL_PUT, 1);

	send_many(hoarded, MIDDLE, (struct order){O2_PUT, 3000, .ack = true}, 249);
	world_run(world, 180 * SECOND);
	assert_int_equal(world->unfinished, 250);

	struct message *others = send_many(other, MIDDLE, SMALL_PUT, 100);

	AWAIT(world, SECOND, count_status(others, 0) == 100);
	app_release_held(port);
	world_finish(world);
	assert_int_equal(count_status(first, 0), 350);
	assert_int_equal(peer_of(port, LOW).connects, 1);
}

static void
test_f27_holding_messages_for_minutes_stalls_only_their_sender(void **state)
{
	struct world *world = *state;

	hoard(world, "", "timeout=300");
}

static void
test_one_peer_cannot_hold_all_shared_receives(void **state)
{
	struct world *world = *state;

	hoard(world, "srq=64 peer_credits=255", "timeout=300 peer_credits=255");
}

static void
test_one_peer_cannot_hold_all_responses(void **state)
{
	struct world *world = *state;

	hoard(world, "responses=8 peer_credits=128", "timeout=300 peer_credits=128");
}

static void
test_shared_receives_running_dry_is_back_pressure(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "srq=64 max_peers=32");

	for (unsigned int i = 0; i < 30; i++)
		world_require_traffic(kernel_open(world, HIGH + i, SCRIPT(0)), port, 0);
	node_freeze(port, 3 * SECOND);

	uint32_t first = world->message_count + 1;
	struct node *peer;

	TAILQ_FOREACH(peer, &world->nodes, entry)
		if (peer != port)
			send_many(peer, LOW, SMALL_PUT, 20);
	world_finish(world);
	assert_int_equal(count_status(world->messages[first], 0), 30 * 20);
	assert_int_not_equal(dev_of(port)->totals.rnr_waits, 0);
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
}

static void
test_f35_empty_pools_are_back_pressure(void **state)
{
	struct world *world = *state;
	const char *tiny = "ntx=64 responses=8 windows=1 peer_credits=32";
	struct node *port = node_open(world, LOW, tiny);
	struct node *peer = node_open(world, HIGH, "");
	struct order unregistered = {O2_GET, .length = O2_MTU / 2};

	node_traits(port)->send_buffers = 1;
	flood_both_ways(port, peer, 40);

	/* Far more than its bounce buffers hold. */
	struct message *first = send_many(port, HIGH, unregistered, 10);

	unregistered.op = O2_PUT;
	send_many(port, HIGH, unregistered, 10);
	world_finish(world);
	assert_int_equal(count_status(first, 0), 20);

	/* With every descriptor out, it still answers pings, returns credits and connects. */
	peer->habits.hoard = LOW;
	send_many(port, HIGH, SMALL_PUT, 64);
	assert_null(app_send(port, HIGH, SMALL_PUT));

	struct node *kernel = kernel_open(world, MIDDLE, SCRIPT(0));
	uint64_t steps = world->steps;

	first = send_many(kernel, LOW, ONE_WAY, 30);
	world_run(world, 5 * SECOND);
	assert_int_equal(count_status(first, 0), 30);
	assert_int_equal(kernel->kernel->log.pings, 1);
	assert_in_range(world->steps - steps, 0, 2000);
}

static void
test_a_flood_from_one_peer_does_not_delay_another(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, MIDDLE, "peer_credits=255");
	struct node *flooder = node_open(world, LOW, "peer_credits=255 ntx=2048");
	struct node *other = node_open(world, HIGH, "");

	world_require_traffic(flooder, port, 0);
	world_require_traffic(other, port, 0);
	node_freeze(port, 10 * MILLISECOND);
	send_many(flooder, MIDDLE, ONE_WAY, 2000);
	world_run(world, 5 * MILLISECOND);

	struct message *last = world->messages[world->message_count];
	struct message *lone = send_many(other, MIDDLE, ONE_WAY, 1);

	AWAIT(world, SECOND, lone->fate != FATE_UNSEEN);
	assert_int_equal(world->messages[last->id - 1500]->fate, FATE_UNSEEN);
}

static void
test_peers_take_turns_at_a_scarce_pool(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, MIDDLE, "windows=1");

	world_require_traffic(port, node_open(world, LOW, ""), 0);
	world_require_traffic(port, node_open(world, HIGH, ""), 0);

	struct message *first = send_many(port, LOW, BULK_GET, 100);
	struct message *lone = send_many(port, HIGH, BULK_GET, 1);

	AWAIT(world, SECOND, lone->finished != 0);
	assert_in_range(count_status(first, 0), 1, 20);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f05_a_noop_that_found_no_room_is_retried_without_new_traffic),
		SCENARIO(test_f05_one_scan_closes_many_connections_while_noops_fail),
		SCENARIO(test_f23_both_sides_spend_every_credit_on_requests),
		SCENARIO(
			test_f23_the_only_credit_is_kept_for_a_response_that_the_peer_waits_behind),
		SCENARIO(test_f23_responses_use_any_connection_that_has_a_credit),
		SCENARIO(test_f25_send_slots_are_counted_apart_from_credits),
		SCENARIO(test_f26_without_cq_room_a_request_is_rejected_and_flushes_are_survived),
		SCENARIO(test_f27_holding_messages_for_minutes_stalls_only_their_sender),
		SCENARIO(test_one_peer_cannot_hold_all_shared_receives),
		SCENARIO(test_one_peer_cannot_hold_all_responses),
		SCENARIO(test_shared_receives_running_dry_is_back_pressure),
		SCENARIO(test_f35_empty_pools_are_back_pressure),
		SCENARIO(test_a_flood_from_one_peer_does_not_delay_another),
		SCENARIO(test_peers_take_turns_at_a_scarce_pool),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
