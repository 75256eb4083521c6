/* SPDX-License-Identifier: BSD-3-Clause */
/* Connection manager events that come late, twice, out of order or never. */
#include "scenario.h"

static void
test_f09_data_that_precedes_established_is_held_and_delivered_in_order(void **state)
{
	struct world *world = *state;
	struct node *sender = node_open(world, LOW, "packing=off");
	struct node *port = node_open(world, HIGH, "");

	node_traits(port)->ready_delay = SECOND;

	struct message *first = send_many(sender, HIGH, SMALL_PUT, 30);

	world_run(world, 500 * MILLISECOND);
	assert_int_equal(first->fate, FATE_UNSEEN);
	assert_in_range(node_counter(port, "rx_early"), 7, 8);
	world_finish(world);
	assert_int_equal(count_status(first, 0), 30);
}

static void
test_f09_keepalives_that_precede_established_are_no_protocol_error(void **state)
{
	struct world *world = *state;
	struct node *sender = node_open(world, LOW, "peer_credits=1 keepalive=1");
	struct node *port = node_open(world, HIGH, "connect_timeout=60 srq=64");

	node_traits(port)->lost_events = 1U << FAB_EV_ESTABLISHED;
	send_many(sender, HIGH, ONE_WAY, 1);
	world_run(world, 20 * SECOND);
	assert_in_range(node_counter(port, "rx_early"), 4, 100);
	assert_int_equal(node_counter(port, "protocol_errors"), 0);
	node_traits(port)->lost_events = 0;
	assert_int_equal(send_and_wait(sender, HIGH, SMALL_PUT), 0);
}

/*
 * The port hears nothing of a first connection but its one message, until connect_timeout. A second
 * connection then brings another, which must wait. They are the ledger's first two.
 */
static void
queue_behind_held_data(struct node *sender, struct node *port)
{
	struct world *world = port->world;

	node_traits(port)->lost_events = 1U << FAB_EV_ESTABLISHED | 1U << FAB_EV_DISCONNECTED;
	send_many(sender, port->nid, ONE_WAY, 1);
	world_run(world, 100 * MILLISECOND);
	sim_qp_fail(first_qp(sender), -ECONNRESET);
	world_run(world, SECOND);
	node_traits(port)->lost_events = 0;
	assert_int_equal(send_and_wait(sender, port->nid, ONE_WAY), 0);
	world_run(world, 100 * MILLISECOND);
	assert_int_equal(node_counter(port, "rx_early"), 2);
	assert_int_equal(world->messages[2]->fate, FATE_UNSEEN);
}

static void
test_f09_a_later_connection_does_not_overtake_held_data(void **state)
{
	struct world *world = *state;
	struct node *sender = node_open(world, LOW, "");

	queue_behind_held_data(sender, node_open(world, HIGH, ""));
	AWAIT(world, 10 * SECOND, world->messages[2]->fate != FATE_UNSEEN);
	assert_int_equal(world->messages[1]->fate, FATE_TAKEN);
}

static void
test_f09_nor_does_it_overtake_by_closing_first(void **state)
{
	struct world *world = *state;
	struct node *sender = node_open(world, LOW, "");

	queue_behind_held_data(sender, node_open(world, HIGH, ""));
	sim_qp_fail(first_qp(sender), -ECONNRESET);
	AWAIT(world, SECOND, world->messages[2]->fate != FATE_UNSEEN);
	assert_int_equal(world->messages[1]->fate, FATE_TAKEN);
}

/* A bulk REPLY that is hurried in that way starts a transfer on a connection that cannot post. */
static void
test_f09_a_sink_times_out_on_a_connection_that_is_not_established(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=2 connect_timeout=20");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world_require_traffic(peer, port, 0);
	kernel_dial(peer->kernel, LOW);
	world_run(world, SECOND);

	struct sim_qp *second = TAILQ_NEXT(first_qp(port), entry);

	node_traits(port)->lost_events = 1U << FAB_EV_ESTABLISHED;
	kernel_dial(peer->kernel, LOW);
	world_run(world, SECOND);
	node_traits(port)->lost_events = 0;

	/* The kernel takes its three connections in turn. */
	struct message *first = send_many(port, HIGH, BULK_GET, 3);

	world_run(world, 100 * MILLISECOND);
	send_many(peer, LOW, ONE_WAY, 3);
	world_run(world, 100 * MILLISECOND);
	sim_qp_fail(second, -ECONNRESET);
	world_run(world, 3 * SECOND);
	assert_int_equal(count_status(first, -ETIMEDOUT), 1);
	assert_int_equal(node_counter(port, "conn_timeouts"), 1);
}

static void
test_f09_keepalives_do_not_pile_up_behind_held_data(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "connect_timeout=20");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 2));

	world_require_traffic(peer, port, 0);

	struct kernel_conn *working = kernel_conn(peer->kernel);

	/* Messages go out on both connections, and the port never hears of the second. */
	node_traits(port)->lost_events = 1U << FAB_EV_ESTABLISHED;
	kernel_dial(peer->kernel, LOW);
	world_run(world, SECOND);
	send_many(peer, LOW, SMALL_PUT, 2);
	for (unsigned int i = 0; i < 10; i++) {
		world_run(world, SECOND);
		kernel_queue(working, kernel_tx_create(peer->kernel, O2IB_NOOP));
		kernel_pump(working);
	}
	assert_int_not_equal(node_counter(port, "rx_early"), 0);
	assert_int_equal(dev_of(port)->totals.rnr_waits, 0);
	node_traits(port)->lost_events = 0;
}

/* Stop a connection's life after so many steps, and report an event twice at one end. */
static bool
surprise(struct node *dialler, struct node *acceptor, struct node *victim, unsigned int steps,
         enum fab_event_type type)
{
	struct world *world = dialler->world;
	struct message *message = send_many(dialler, acceptor->nid, SMALL_PUT, 1);
	bool closing = false;

	for (; steps != 0; steps--) {
		run_steps(world, 1);
		if (message->finished != 0 && !closing) {
			o2_peer_disconnect(dialler->port, acceptor->nid);
			node_rouse(dialler);
			closing = true;
		}
	}

	struct sim_ep *ep = TAILQ_FIRST(&dev_of(victim)->eps);

	/* No CM says that a handshake has succeeded before it has begun. */
	if (ep != NULL && (type != FAB_EV_ESTABLISHED || ep->state >= SIM_EP_ESTABLISHED)) {
		sim_inject_event(&ep->fab, type);
		sim_inject_event(&ep->fab, type);
	}
	world_finish(world);
	world_run(world, 30 * SECOND);
	world_require_traffic(dialler, acceptor, 0);
	o2_peer_delete(dialler->port, acceptor->nid);
	node_rouse(dialler);
	world_run(world, 2 * SECOND);
	assert_int_equal(dev_of(dialler)->census.eps + dev_of(acceptor)->census.eps, 0);
	return !closing || ep != NULL;
}

static void
test_f15_every_event_in_every_state_twice(void **state)
{
	struct world *world = *state;
	struct node *nodes[] = {node_open(world, LOW, ""), node_open(world, HIGH, "")};

	world->misbehaving = true;
	for (enum fab_event_type type = FAB_EV_RESOLVED; type < FAB_EV_EP_TYPES; type++) {
		for (unsigned int victim = 0; victim < 2; victim++) {
			unsigned int steps = 0;

			while (surprise(nodes[0], nodes[1], nodes[victim], steps, type))
				steps++;
			assert_in_range(steps, 20, 1000);
		}
	}
}

static void
test_f15_a_stray_unreachable_leaves_a_working_connection_up(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	world_require_traffic(port, peer, 0);
	sim_inject_event(&first_qp(port)->ep->fab, FAB_EV_UNREACHABLE);
	sim_inject_event(&first_qp(port)->ep->fab, FAB_EV_ESTABLISHED);
	world_run(world, SECOND);
	world_require_traffic(port, peer, 0);
	assert_int_equal(peer_of(port, HIGH).connects, 1);
	assert_int_equal(node_counter(port, "cm_surprises"), 2);
}

static void
test_f17_one_close_whatever_the_order_of_error_and_disconnected(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	for (unsigned int round = 0; round < 4; round++) {
		world_require_traffic(port, peer, 0);

		struct sim_qp *qp = first_qp(port);

		node_traits(port)->lost_events = round == 2 ? 1U << FAB_EV_DISCONNECTED : 0;
		if (round == 0 || round == 3) {
			sim_inject_event(&qp->ep->fab, FAB_EV_DISCONNECTED);
			run_steps(world, round);
		}
		sim_qp_fail(qp, -ECONNRESET);
		if (round == 1)
			sim_inject_event(&qp->ep->fab, FAB_EV_DISCONNECTED);
		world_run(world, SECOND);
		assert_int_equal(dev_of(port)->census.eps, 0);
		assert_int_equal(port->events[O2_EVENT_PEER_DOWN], round + 1);
		assert_int_equal(port->last_event.nid, HIGH);
		assert_int_equal(port->last_event.status, -ECONNRESET);
	}
}

/* The acceptor's kernel answers its death with a reject, and no DISCONNECTED follows. */
static void
test_a_reject_closes_an_established_connection(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	node_traits(peer)->ready_delay = 2 * SECOND;
	assert_int_equal(o2_peer_connect(port->port, HIGH), 0);
	node_rouse(port);
	world_run(world, SECOND);
	assert_int_equal(peer_of(port, HIGH).state, O2_PEER_UP);
	node_crash(peer, false);
	world_run(world, SECOND);
	assert_int_equal(peer_of(port, HIGH).state, O2_PEER_DOWN);
	assert_int_equal(dev_of(port)->census.eps, 0);
	assert_int_equal(node_counter(port, "cm_surprises"), 0);
}

static void
test_restarts_are_not_taken_for_two_processes_with_one_nid(void **state)
{
	struct world *world = *state;
	struct node *server = node_open(world, HIGH, "");

	for (unsigned int life = 0; life < 5; life++) {
		struct node *client = node_open(world, LOW, "conns_per_peer=3");

		world_require_traffic(client, server, 0);
		assert_int_equal(node_counter(client, "rejects_stale") != 0, life != 0);
		assert_int_equal(node_counter(client, "nid_conflicts"), 0);
		world_run(world, SECOND);
		node_crash(client, true);
	}
	assert_int_equal(node_counter(server, "nid_conflicts"), 0);
	assert_int_equal(o2_peer_delete(server->port, LOW), 0);
	node_rouse(server);
}

static void
test_a_close_stays_an_error_only_if_a_descriptor_failed_with_it(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");

	for (unsigned int in_flight = 0; in_flight < 2; in_flight++) {
		struct node *peer = node_open(world, HIGH, "");

		world_require_traffic(port, peer, 0);
		world_run(world, SECOND);
		peer->habits.hoard = LOW;
		if (in_flight != 0)
			send_many(port, HIGH, SMALL_PUT, 1);
		world_run(world, 100 * MILLISECOND);
		node_crash(peer, false);
		world_run(world, 2 * SECOND);
		assert_int_equal(peer_of(port, HIGH).state, O2_PEER_DOWN);
		assert_int_equal(peer_of(port, HIGH).last_error, in_flight != 0 ? -ECONNRESET : 0);
	}
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f09_data_that_precedes_established_is_held_and_delivered_in_order),
		SCENARIO(test_f09_a_later_connection_does_not_overtake_held_data),
		SCENARIO(test_f09_nor_does_it_overtake_by_closing_first),
		SCENARIO(test_f09_a_sink_times_out_on_a_connection_that_is_not_established),
		SCENARIO(test_f09_keepalives_do_not_pile_up_behind_held_data),
		SCENARIO(test_f09_keepalives_that_precede_established_are_no_protocol_error),
		SCENARIO(test_f15_every_event_in_every_state_twice),
		SCENARIO(test_f15_a_stray_unreachable_leaves_a_working_connection_up),
		SCENARIO(test_a_reject_closes_an_established_connection),
		SCENARIO(test_restarts_are_not_taken_for_two_processes_with_one_nid),
		SCENARIO(test_a_close_stays_an_error_only_if_a_descriptor_failed_with_it),
		SCENARIO(test_f17_one_close_whatever_the_order_of_error_and_disconnected),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
