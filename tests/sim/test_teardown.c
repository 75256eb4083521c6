/* SPDX-License-Identifier: BSD-3-Clause */
/* How connections end: peers that die, shutdown, and devices and links that fail. */
#include "scenario.h"

static void
load(struct node *a, struct node *b, unsigned int count)
{
	send_many(a, b->nid, BULK_PUT, count);
	send_many(a, b->nid, BULK_GET, count);
	send_many(a, b->nid, SMALL_PUT, count);
	send_many(b, a->nid, BULK_PUT, count);
	send_many(b, a->nid, BULK_GET, count);
}

static void
test_f18_a_peer_killed_under_load_100_times_leaks_nothing(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "windows=4");

	for (unsigned int round = 0; round < 100; round++) {
		struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

		node_traits(port)->no_drain = round % 2 != 0;
		world_require_traffic(port, peer, 0);
		load(port, peer, 10);
		run_steps(world, round);
		node_crash(peer, round % 3 == 0);
		send_many(port, HIGH, SMALL_PUT, 1);
		world_finish(world);
		world_run(world, 2 * SECOND);
		assert_int_equal(dev_of(port)->census.qps, 0);
		audit_idle(port);
	}
}

static void
test_f19_a_send_during_a_close_moves_on_or_fails(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");
	unsigned int moved = 0;

	for (unsigned int steps = 0; steps < 80; steps++) {
		if (steps % 2 == 0)
			world_require_traffic(port, peer, 0);
		else
			o2_peer_connect(port->port, HIGH);
		node_rouse(port);
		AWAIT(world, SECOND, first_qp(port) != NULL);

		struct sim_qp *qp = first_qp(port);

		sim_qp_fail(qp, -ECONNRESET);
		run_steps(world, steps / 2);

		uint64_t start = world_now(world);

		moved += send_and_wait(port, HIGH, BULK_GET) == 0;
		assert_in_range(world_now(world) - start, 0, SECOND);
		world_run(world, SECOND);
		assert_int_equal(qp->state, SIM_QP_FREED);
		o2_peer_disconnect(port->port, HIGH);
		node_rouse(port);
		world_run(world, SECOND);
	}
	assert_in_range(moved, 40, 80);
}

static void
test_f20_shutdown_with_dials_redials_and_transfers_under_way(void **state)
{
	struct world *world = *state;
	struct node *peer = node_open(world, HIGH, "");

	kernel_open(world, HIGH + 1, SCRIPT(.refuse = O2IB_REJECT_CONN_RACE));
	kernel_open(world, HIGH + 2, SCRIPT(.deaf = true));
	for (unsigned int steps = 0; steps < 200; steps += 5) {
		struct node *port = node_open(world, LOW, "queues=2 clients=1");
		struct message *redialled = send_many(port, HIGH + 1, SMALL_PUT, 1);
		struct message *dialled = send_many(port, HIGH + 2, SMALL_PUT, 1);

		world_run(world, 100 * MILLISECOND);
		port->habits.hoard = steps % 2 != 0 ? HIGH : 0;
		load(port, peer, 5);
		run_steps(world, steps);
		node_stop(port);

		struct message *late = send_many(port, HIGH, SMALL_PUT, 1);

		AWAIT(world, 2 * SECOND, port->state == NODE_CLOSED);
		assert_int_equal(redialled->status, -ESHUTDOWN);
		assert_int_equal(dialled->status, -ESHUTDOWN);
		assert_int_equal(late->status, -ESHUTDOWN);
		world_finish(world);
	}
}

static void
test_f21_a_keepalive_or_a_send_finds_out_a_dead_peer(void **state)
{
	struct world *world = *state;

	for (unsigned int keepalive = 0; keepalive < 2; keepalive++) {
		struct node *port = node_open(world, LOW + keepalive,
		                              keepalive ? "keepalive=10" : "keepalive=0");
		struct node *peer = node_open(world, HIGH + keepalive, "");

		world_require_traffic(port, peer, 0);
		node_crash(peer, true);
		world_run(world, 15 * SECOND);
		assert_int_equal(port->events[O2_EVENT_PEER_DOWN], keepalive);
		peer = node_open(world, peer->nid, "");
		if (!keepalive)
			assert_int_equal(send_and_wait(port, peer->nid, SMALL_PUT), -ECONNRESET);
		world_require_traffic(port, peer, 0);
	}
}

/* The canaries in the sink, and the device's view of it, are checked at its completion. */
static void
test_f22_a_write_after_a_timeout_touches_nothing(void **state)
{
	struct world *world = *state;
	static const char *const options[] = {"timeout=2", "timeout=2 windows=0"};

	for (unsigned int i = 0; i < 2 * RTE_DIM(options); i++) {
		struct node *port = node_open(world, NID(10, 0, i, 1), options[i / 2]);
		struct node *peer = kernel_open(world, port->nid + 1, SCRIPT(0));
		struct message *message = send_many(peer, port->nid, BULK_PUT, 1);

		port->habits.layout.memory = i % 2 != 0 ? MEMORY_EXPOSED : MEMORY_PLAIN;
		node_traits(peer)->lost_events = 1U << FAB_EV_DISCONNECTED;
		AWAIT(world, SECOND, message->fate == FATE_TAKEN);
		node_freeze(peer, 5 * SECOND);
		AWAIT(world, 3 * SECOND, TAILQ_EMPTY(&port->jobs));
		world_finish(world);
		assert_int_equal(dev_of(peer)->totals.writes, 1);
		assert_int_equal(message->status, -ECONNRESET);
	}
}

static void
test_f38_the_device_is_removed_under_load_and_returns(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "queues=2");
	struct node *peer = node_open(world, HIGH, "");

	for (unsigned int round = 0; round < 20; round++) {
		world_require_traffic(port, peer, 0);
		port->habits.hoard = round % 2 != 0 ? HIGH : 0;
		load(port, peer, 10);
		run_steps(world, 7 * round);
		sim_host_set_present(port->client.host, false);
		AWAIT(world, 2 * SECOND, dev_of(port)->suspended);
		assert_false(o2_port_link_up(port->port));
		assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ENETDOWN);
		app_release_held(port);
		world_finish(world);
		sim_host_set_present(port->client.host, true);
		AWAIT(world, 5 * SECOND, o2_port_link_up(port->port));
		world_require_traffic(peer, port, 1);
	}
	assert_int_equal(port->events[O2_EVENT_LINK_DOWN], 20);
	assert_int_equal(port->events[O2_EVENT_LINK_UP], 20);
	assert_int_equal(node_counter(port, "device_losses"), 20);

	/* It can also stop while the device is away. */
	sim_host_set_present(port->client.host, false);
	AWAIT(world, 2 * SECOND, dev_of(port)->suspended);
	node_stop(port);
}

static const struct o2_port_info *
replace_device(struct world *world, struct node *node, const char *name)
{
	sim_host_set_present(node->client.host, false);
	AWAIT(world, 2 * SECOND, dev_of(node)->suspended);
	snprintf(dev_of(node)->fab.name, sizeof(dev_of(node)->fab.name), "%s", name);
	sim_host_set_present(node->client.host, true);
	AWAIT(world, 5 * SECOND, o2_port_link_up(node->port));
	return o2_port_info(node->port);
}

static void
test_f40_the_port_describes_the_device_that_it_has_now(void **state)
{
	struct node *port = node_open(*state, LOW, "");
	const struct o2_port_info *first = o2_port_info(port->port);
	const struct o2_port_info *second = replace_device(*state, port, "spare");

	assert_string_equal(second->device, "spare");
	assert_int_equal(second->incarnation, first->incarnation);
	assert_string_equal(first->device, "sim");
	assert_ptr_equal(replace_device(*state, port, "sim"), first);
}

static void
test_f39_the_port_follows_its_link_from_the_start(void **state)
{
	struct world *world = *state;
	struct sim_host *host = sim_host(&world->net, o2_nid_addr(LOW));

	sim_host_set_link(host, false);

	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	for (unsigned int round = 0; round < 2; round++) {
		uint64_t start = world_now(world);

		assert_false(o2_port_link_up(port->port));
		assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ENETDOWN);
		assert_in_range(world_now(world) - start, 0, 200 * MILLISECOND);
		sim_host_set_link(host, true);
		world_run(world, 10 * MILLISECOND);
		assert_true(o2_port_link_up(port->port));
		assert_int_equal(port->events[O2_EVENT_LINK_UP], round + 1);
		world_require_traffic(port, peer, 0);
		sim_host_set_link(host, round == 1);
		world_run(world, 10 * MILLISECOND);
	}
	assert_int_equal(port->events[O2_EVENT_LINK_DOWN], 1);
	assert_int_equal(node_counter(port, "link_downs"), 1);
}

static void
test_connections_closed_unheard_do_not_shut_their_peer_out(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "conns_per_peer=2");
	struct node *peer = node_open(world, HIGH, "keepalive=0 max_conns_per_peer=2");

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);
	node_traits(peer)->lost_events = 1U << FAB_EV_DISCONNECTED;
	sim_qp_fail(TAILQ_NEXT(first_qp(port), entry), -ECONNRESET);
	sim_qp_fail(first_qp(port), -ECONNRESET);
	world_run(world, SECOND);
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ECONNREFUSED);
	world_run(world, 2 * SECOND);
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), 0);
}

static void
test_a_connection_closed_unheard_swallows_no_response(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);
	node_traits(peer)->lost_events = 1U << FAB_EV_DISCONNECTED;
	sim_qp_fail(first_qp(port), -ECONNRESET);
	world_run(world, SECOND);
	world_require_traffic(port, peer, 0);

	/* The new connection has made the peer find out about the old one. */
	world_run(world, 2 * SECOND);
	assert_int_equal(peer_of(peer, LOW).conns, 1);
	world_require_traffic(peer, port, 0);
}

static void
test_a_connection_that_lingers_toward_a_dead_peer_swallows_no_response(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	peer->habits.hoard = LOW;

	/* The connection lingers for this message's ACK. */
	struct message *unanswered = send_many(port, HIGH, SMALL_PUT, 1);

	AWAIT(world, SECOND, unanswered->fate == FATE_SEEN);
	world_run(world, 10 * MILLISECOND);
	node_crash(peer, true);
	assert_int_equal(o2_peer_disconnect(port->port, HIGH), 0);
	node_rouse(port);
	assert_int_equal(send_and_wait(node_open(world, HIGH, ""), LOW, SMALL_PUT), 0);
	assert_int_equal(node_counter(port, "responses_dropped"), 0);
	world_finish(world);
	assert_int_equal(unanswered->status, -ESTALE);
}

static void
test_a_cq_failure_during_a_dial_is_reported_as_a_reset(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");

	kernel_open(world, HIGH, SCRIPT(.deaf = true));

	struct message *message = send_many(port, HIGH, SMALL_PUT, 1);

	world_run(world, SECOND);
	sim_cq_fail(&first_qp(port)->cq->fab);
	world_finish(world);
	assert_int_equal(message->status, -ECONNRESET);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f18_a_peer_killed_under_load_100_times_leaks_nothing),
		SCENARIO(test_f19_a_send_during_a_close_moves_on_or_fails),
		SCENARIO(test_f20_shutdown_with_dials_redials_and_transfers_under_way),
		SCENARIO(test_f21_a_keepalive_or_a_send_finds_out_a_dead_peer),
		SCENARIO(test_f22_a_write_after_a_timeout_touches_nothing),
		SCENARIO(test_f38_the_device_is_removed_under_load_and_returns),
		SCENARIO(test_f40_the_port_describes_the_device_that_it_has_now),
		SCENARIO(test_f39_the_port_follows_its_link_from_the_start),
		SCENARIO(test_connections_closed_unheard_do_not_shut_their_peer_out),
		SCENARIO(test_a_connection_closed_unheard_swallows_no_response),
		SCENARIO(test_a_connection_that_lingers_toward_a_dead_peer_swallows_no_response),
		SCENARIO(test_a_cq_failure_during_a_dial_is_reported_as_a_reset),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
