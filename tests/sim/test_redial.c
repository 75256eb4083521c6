/* SPDX-License-Identifier: BSD-3-Clause */
/* Deferred reconnects, and dials that come to nothing. */
#include "scenario.h"

/* The world itself checks, at every dial, that no rejected attempt to that peer is left. */
static void
test_f01_redial_waits_until_the_dead_attempt_is_freed(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *winner = kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));

	/* Without a drain marker, freeing an attempt is slow. */
	node_traits(port)->no_drain = true;

	struct message *message = send_many(port, HIGH, SMALL_PUT, 1);

	while (winner->kernel->log.requests < 12) {
		assert_true(sim_advance(&world->net.clock, 20 * SECOND));
		assert_in_range(dev_of(port)->census.qps, 0, 1);
		assert_in_range(dev_of(port)->census.eps, 0, 1);
	}
	winner->kernel->script.refuse = 0;
	world_finish(world);
	assert_int_equal(message->status, 0);
}

static void
reject_for_30_seconds(struct world *world, o2_nid_t nid, uint8_t reason, const char *counter)
{
	struct node *port = node_open(world, nid, "timeout=50");
	struct node *peer = kernel_open(world, nid + 1, SCRIPT(.refuse = reason));

	node_traits(peer)->time_waits = reason == 0 ? UINT32_MAX : 0;

	struct message *message = send_many(port, peer->nid, SMALL_PUT, 1);

	world_run(world, 500 * MILLISECOND);
	assert_int_equal(dev_of(port)->totals.dials, 11);
	assert_int_equal(peer_of(port, peer->nid).state, O2_PEER_WAITING);
	world_run(world, 29500 * MILLISECOND);
	assert_in_range(dev_of(port)->totals.dials, 11 + 15, 11 + 30);
	AWAIT(world, SECOND, dev_of(port)->census.eps == 0);

	uint64_t dials = dev_of(port)->totals.dials;

	assert_int_equal(send_and_wait(peer, nid, SMALL_PUT), 0);
	world_run(world, 5 * SECOND);
	assert_true(message->finished != 0 && message->status == 0);
	assert_int_equal(dev_of(port)->totals.dials, dials);
	assert_int_equal(node_counter(port, "dials"), dials);
	assert_int_equal(node_counter(port, counter), dials);
	assert_in_range(node_counter(port, "reconnects_paced"), dials - 11, dials - 10);
	assert_int_equal(node_counter(port, "reconnects_cancelled"), 1);
}

static void
test_f02_retries_are_paced_and_an_incoming_connection_cancels_them(void **state)
{
	struct world *world = *state;

	reject_for_30_seconds(world, NID(10, 0, 1, 1), O2IB_REJECT_CONN_RACE, "races_lost");
	reject_for_30_seconds(world, NID(10, 0, 2, 1), O2IB_REJECT_CONN_STALE, "rejects_stale");
	reject_for_30_seconds(world, NID(10, 0, 3, 1), 0, "rejects_time_wait");
}

static void
test_a_connect_that_is_retried_to_its_end_says_so(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=5");

	kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));
	assert_int_equal(o2_peer_connect(port->port, HIGH), 0);
	node_rouse(port);
	world_run(world, 10 * SECOND);
	assert_int_equal(node_counter(port, "dial_failures"), 1);
	assert_int_equal(port->events[O2_EVENT_DIAL_FAILED], 1);
	assert_int_equal(port->last_event.status, -ETIMEDOUT);
}

static void
test_f02_deleting_the_peer_aborts_its_sends(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct o2_peer_info info;

	kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));

	struct message *first = send_many(port, HIGH, SMALL_PUT, 5);

	world_run(world, 3 * SECOND);
	assert_int_equal(o2_peer_delete(port->port, HIGH), 0);
	node_rouse(port);
	world_run(world, 100 * MILLISECOND);
	assert_int_equal(count_status(first, -ECONNABORTED), 5);

	uint64_t dials = dev_of(port)->totals.dials;

	world_run(world, 10 * SECOND);
	assert_int_equal(dev_of(port)->totals.dials, dials);
	assert_int_equal(o2_peer_get(port->port, HIGH, &info), -ENOENT);
}

static void
test_f02_many_retries_do_not_starve_deadlines(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=512 max_conns=1024 ntx=512");
	struct order hasty = {O2_PUT, 8, .timeout_ms = 2500};

	world->audit_every = 64;
	for (unsigned int i = 0; i < 300; i++) {
		kernel_open(world, HIGH + i, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));
		send_many(port, HIGH + i, hasty, 1);
	}
	world_run(world, 500 * MILLISECOND);

	/* All their retries fall due while it sleeps. */
	node_freeze(port, 1800 * MILLISECOND);
	world_run(world, 1700 * MILLISECOND);

	uint64_t dials = dev_of(port)->totals.dials;

	o2_control_poll(port->port);
	assert_int_equal(dev_of(port)->totals.dials - dials, 100);
	node_rouse(port);
	world_run(world, 500 * MILLISECOND);
	assert_int_equal(count_status(world->messages[1], -ETIMEDOUT), 300);
}

static void
test_a_storming_peer_leaves_a_working_one_alone(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, MIDDLE, "");
	struct node *storm = kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));

	node_open(world, LOW, "");
	assert_int_equal(send_and_wait(port, LOW, SMALL_PUT), 0);
	send_many(port, HIGH, (struct order){O2_PUT, .timeout_ms = 3000}, 20);
	for (unsigned int round = 0; round < 200; round++) {
		uint64_t start = world_now(world);

		/* It dials too, and gives up halfway. */
		for (unsigned int i = 0; i < 5; i++)
			kernel_dial(storm->kernel, MIDDLE);
		assert_int_equal(send_and_wait(port, LOW, BULK_GET), 0);
		assert_in_range(world_now(world) - start, 0, 10 * MILLISECOND);
		while (!TAILQ_EMPTY(&storm->kernel->conns))
			kernel_conn_close(TAILQ_FIRST(&storm->kernel->conns), -ECONNRESET);
		world_run(world, 5 * MILLISECOND);
	}
	assert_int_equal(peer_of(port, LOW).connects, 1);
}

static void
test_f06_our_own_deadline_ends_a_silent_dial(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=40");

	node_open(world, HIGH, "");
	node_traits(port)->stuck_dials = 1000;

	struct message *message = send_many(port, HIGH, SMALL_PUT, 1);

	world_run(world, 9900 * MILLISECOND);
	assert_int_equal(dev_of(port)->totals.dials, 1);
	assert_int_equal(message->finished, 0);
	world_run(world, SECOND);
	assert_int_equal(message->status, -ETIMEDOUT);
	assert_int_equal(node_counter(port, "dial_timeouts"), 1);
	assert_int_equal(dev_of(port)->census.eps, 0);

	/* Nor does a shutdown wait for the CM. */
	message = send_many(port, HIGH, SMALL_PUT, 1);
	world_run(world, SECOND);
	node_stop(port);
	AWAIT(world, SECOND, port->state == NODE_CLOSED);
	assert_int_equal(message->status, -ESHUTDOWN);
}

static void
test_f07_no_listener_fails_at_once_and_is_not_remembered(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct message *first = send_many(port, HIGH, SMALL_PUT, 10);

	world_run(world, 20 * MILLISECOND);
	assert_int_equal(count_status(first, -EHOSTUNREACH), 10);
	world_run(world, 10 * SECOND);
	assert_int_equal(dev_of(port)->totals.dials, 1);
	assert_int_equal(port->events[O2_EVENT_DIAL_FAILED], 1);
	assert_int_equal(port->last_event.status, -EHOSTUNREACH);
	assert_int_equal(peer_of(port, HIGH).last_error, -EHOSTUNREACH);
	assert_contains(peer_of(port, HIGH).last_error_text, "listen");
	world_require_traffic(port, node_open(world, HIGH, ""), 0);
}

static void
test_a_sender_that_keeps_trying_dials_ten_times_a_second(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");

	for (uint64_t end = world_now(world) + 2 * SECOND; world_now(world) < end;)
		assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -EHOSTUNREACH);
	assert_in_range(dev_of(port)->totals.dials, 15, 21);
}

static void
test_f08_each_waiting_send_fails_at_its_own_deadline(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=10");

	kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));
	for (unsigned int i = 0; i < 100; i++) {
		send_many(port, HIGH, (struct order){O2_PUT, 8, .timeout_ms = i % 3 * 6000}, 1);
		world_run(world, 50 * MILLISECOND);
	}
	world_finish(world);
	for (uint32_t id = 1; id <= 100; id++) {
		const struct message *message = world->messages[id];
		uint64_t timeout =
			message->order.timeout_ms != 0 ? message->order.timeout_ms : 10000;

		assert_int_equal(message->status, -ETIMEDOUT);
		assert_in_range(message->finished - message->submitted, timeout * MILLISECOND,
		                timeout * MILLISECOND + SECOND);
	}
}

static void
test_f13_a_peer_that_was_still_starting_is_dialled_again(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=5");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_EARLY));

	assert_int_not_equal(send_and_wait(port, HIGH, SMALL_PUT), 0);
	assert_contains(peer_of(port, HIGH).last_error_text, "still starting");
	peer->kernel->script.refuse = 0;
	world_require_traffic(port, peer, 0);
}

static void
test_f13_a_request_that_precedes_the_first_step_is_served(void **state)
{
	struct world *world = *state;
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.once = true));
	struct node *port = node_open(world, LOW, "");

	node_freeze(port, SECOND);
	assert_int_equal(send_and_wait(peer, LOW, SMALL_PUT), 0);
	assert_int_equal(peer->kernel->log.rejects, 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f01_redial_waits_until_the_dead_attempt_is_freed),
		SCENARIO(test_f02_retries_are_paced_and_an_incoming_connection_cancels_them),
		SCENARIO(test_a_connect_that_is_retried_to_its_end_says_so),
		SCENARIO(test_f02_deleting_the_peer_aborts_its_sends),
		SCENARIO(test_f02_many_retries_do_not_starve_deadlines),
		SCENARIO(test_a_storming_peer_leaves_a_working_one_alone),
		SCENARIO(test_f06_our_own_deadline_ends_a_silent_dial),
		SCENARIO(test_f07_no_listener_fails_at_once_and_is_not_remembered),
		SCENARIO(test_a_sender_that_keeps_trying_dials_ten_times_a_second),
		SCENARIO(test_f08_each_waiting_send_fails_at_its_own_deadline),
		SCENARIO(test_f13_a_peer_that_was_still_starting_is_dialled_again),
		SCENARIO(test_f13_a_request_that_precedes_the_first_step_is_served),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
