/* SPDX-License-Identifier: BSD-3-Clause */
/* A descriptor's own timeout: it fires on time, and spares the other transfers to its peer. */
#include "scenario.h"

#define TIMEOUT_MS 2

static struct order
timed(struct order order)
{
	order.timeout_ms = TIMEOUT_MS;
	return order;
}

static void
assert_fails_on_time(struct world *world, const struct message *message)
{
	AWAIT(world, SECOND, message->finished != 0);
	assert_int_equal(message->status, -ETIMEDOUT);
	/* A thread that sleeps is woken in whole milliseconds. */
	assert_in_range(message->finished - message->submitted, TIMEOUT_MS * MILLISECOND,
	                (TIMEOUT_MS + 2) * MILLISECOND);
}

static void
test_a_timeout_fires_on_time_in_every_kind_of_wait(void **state)
{
	const struct order orders[] = {SMALL_PUT, {O2_GET, .length = 8}, BULK_PUT, BULK_GET};
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "queues=2"), *peer = node_open(world, HIGH, "");

	world_require_traffic(port, peer, 0);
	peer->habits.hoard = LOW;
	for (unsigned int i = 0; i < 2 * RTE_DIM(orders); i++) {
		struct order order = timed(orders[i / 2]);

		/* One of the two queues is the peer's home, and the other forwards to it. */
		order.queue = i % 2;
		world_run(world, sim_spread(node_clock(port), 60) * MILLISECOND);
		assert_fails_on_time(world, send_many(port, HIGH, order, 1));
	}
	/* The peer's credits are gone, so this one never leaves the waiting list. */
	assert_fails_on_time(world, send_many(port, HIGH, timed(SMALL_PUT), 1));
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
}

static void
test_a_timeout_fires_while_the_device_has_the_copy(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, ""), *peer = node_open(world, HIGH, "");
	const struct order orders[] = {ONE_WAY, timed(ONE_WAY), ONE_WAY};
	uint64_t latency = world->net.faults.latency;

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);
	world->net.faults.latency = 100 * MILLISECOND;
	assert_int_equal(app_send_burst(port, HIGH, orders, RTE_DIM(orders)), RTE_DIM(orders));

	struct message *const *sent = &world->messages[world->message_count - 2];

	assert_fails_on_time(world, sent[1]);
	world_finish(world);
	world->net.faults.latency = latency;
	assert_true(sent[0]->status == 0 && sent[2]->status == 0);
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
}

/* The receiver takes or drops the late transfer too, after its sender has given up. */
static void
spare_the_others(struct world *world, struct order late, uint32_t drop)
{
	struct node *port = node_open(world, LOW, "responses=256");
	struct node *peer = node_open(world, HIGH, "responses=256");

	world_require_traffic(port, peer, 0);
	peer->habits.hoard = LOW;

	struct message *first = send_many(port, HIGH, BULK_PUT, 2);

	send_many(port, HIGH, BULK_GET, 2);
	send_many(port, HIGH, SMALL_PUT, 1);
	assert_fails_on_time(world, send_many(port, HIGH, timed(late), 1));
	world_run(world, 2 * SECOND);
	assert_int_equal(world->unfinished, 5);
	peer->habits.drop = drop;
	app_release_held(peer);
	world_finish(world);
	peer->habits.drop = 0;
	assert_int_equal(count_status(first, drop != 0 ? -ENODATA : 0), 5);
	world_require_traffic(port, peer, 0);
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
}

static void
test_a_bulk_put_times_out_alone(void **state)
{
	spare_the_others(*state, BULK_PUT, 0);
}

static void
test_a_bulk_put_that_is_then_dropped_times_out_alone(void **state)
{
	spare_the_others(*state, BULK_PUT, 1000);
}

static void
test_a_bulk_get_times_out_alone(void **state)
{
	spare_the_others(*state, BULK_GET, 0);
}

static void
test_a_kernel_may_answer_a_put_that_has_timed_out(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, ""), *peer = kernel_open(world, HIGH, SCRIPT(0));

	world_require_traffic(port, peer, 0);
	node_freeze(peer, SECOND);

	struct message *other = send_many(port, HIGH, BULK_PUT, 1);

	assert_fails_on_time(world, send_many(port, HIGH, timed(BULK_PUT), 1));
	world_finish(world);
	assert_int_equal(other->status, 0);
	world_require_traffic(port, peer, 0);
	assert_int_equal(peer->kernel->log.closed, 0);
}

/*
 * At depth 1, requests leave the only credit to responses while the peer has its whole share of
 * those reserved. Here the reservations are for a closed connection, so ending them returns no
 * credit and sends nothing: only the end itself can tell the waiting request to go.
 */
static void
test_a_request_goes_once_the_peers_responses_are_freed(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=1 responses=8");

	port->habits.hoard = HIGH;
	for (unsigned int held = 0; held < 2; held++) {
		struct node *peer = node_open(world, HIGH, "");
		struct message *message = send_many(peer, LOW, SMALL_PUT, 1);

		AWAIT(world, 10 * SECOND, message->fate == FATE_SEEN);
		node_stop(peer);
		world_run(world, 5 * SECOND);
	}
	node_open(world, HIGH, "");

	struct message *request = send_many(port, HIGH, ONE_WAY, 1);

	world_run(world, 2 * SECOND);
	assert_int_equal(request->finished, 0);
	app_release_held(port);
	AWAIT(world, 10 * MILLISECOND, request->finished != 0);
	assert_int_equal(request->status, 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_a_timeout_fires_on_time_in_every_kind_of_wait),
		SCENARIO(test_a_timeout_fires_while_the_device_has_the_copy),
		SCENARIO(test_a_bulk_put_times_out_alone),
		SCENARIO(test_a_bulk_put_that_is_then_dropped_times_out_alone),
		SCENARIO(test_a_bulk_get_times_out_alone),
		SCENARIO(test_a_kernel_may_answer_a_put_that_has_timed_out),
		SCENARIO(test_a_request_goes_once_the_peers_responses_are_freed),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
