/* SPDX-License-Identifier: BSD-3-Clause */
/* Caps, access rules, and what the application is told about its peers. */
#include "scenario.h"

/* Returns the reason for which the port rejects a new peer's dial, or 0 if it accepts. */
static uint8_t
knock(struct node *peer, o2_nid_t port)
{
	struct kernel_log *log = &peer->kernel->log;
	uint32_t established = log->established, rejects = log->rejects;

	kernel_dial(peer->kernel, port);
	AWAIT(peer->world, 100 * MILLISECOND,
	      log->established != established || log->rejects != rejects);
	return log->rejects != rejects ? log->reject.reason : 0;
}

static struct node *
stranger(struct world *world, o2_nid_t nid)
{
	return kernel_open(world, nid, SCRIPT(.once = true));
}

static void
test_max_peers_refuses_quickly_and_idle_records_are_reclaimed(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=4 peer_idle=10");
	struct node *peers[5];
	struct o2_peer_info info;

	for (unsigned int i = 0; i < RTE_DIM(peers); i++) {
		peers[i] = stranger(world, HIGH + i);
		assert_int_equal(knock(peers[i], LOW), i < 4 ? 0 : O2IB_REJECT_NO_RESOURCES);
	}

	uint64_t start = world_now(world);

	assert_int_equal(send_and_wait(port, peers[4]->nid, SMALL_PUT), -ENOBUFS);
	assert_in_range(world_now(world) - start, 0, 100 * MILLISECOND);
	node_stop(peers[0]);
	world_run(world, 9 * SECOND);
	assert_int_equal(peer_of(port, HIGH).state, O2_PEER_DOWN);
	world_run(world, 3 * SECOND);
	assert_int_equal(o2_peer_get(port->port, HIGH, &info), -ENOENT);
	assert_int_equal(peer_of(port, HIGH + 1).state, O2_PEER_UP);
	assert_int_equal(node_counter(port, "peers_reclaimed"), 1);
	assert_int_equal(node_counter(port, "limit_refusals"), 2);
	world_require_traffic(port, peers[4], 0);
}

/* Control has one spare letter for peers that it has no record of. Overwrite it while it waits. */
static void
test_a_queue_asks_again_when_word_of_a_refused_dial_is_lost(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=1");
	const o2_nid_t unknown = HIGH + 1;

	assert_int_equal(knock(stranger(world, MIDDLE), LOW), 0);
	actor_freeze(&port->actors[0], SECOND);
	/* Each is a notice to the queue, and together they fill its ring. */
	for (unsigned int i = 0; i < 1000; i++)
		assert_int_equal(o2_peer_delete(port->port, unknown), 0);
	node_rouse(port);
	world_run(world, 100 * MILLISECOND);

	struct message *hasty = send_many(port, HIGH, (struct order){.timeout_ms = 2000}, 1);
	struct message *patient = send_many(port, HIGH, SMALL_PUT, 1);

	AWAIT(world, 100 * MILLISECOND, node_counter(port, "limit_refusals") == 1);
	assert_int_equal(o2_peer_delete(port->port, unknown), 0);
	node_rouse(port);
	world_finish(world);
	assert_int_equal(hasty->status, -ETIMEDOUT);
	assert_int_equal(patient->status, -ENOBUFS);
}

static void
test_sends_to_many_absent_peers_leave_no_records(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=8 peer_idle=1");
	struct o2_peer_info info;
	uint32_t cursor = 0;

	for (unsigned int i = 0; i < 100; i++) {
		assert_int_equal(send_and_wait(port, HIGH + i, SMALL_PUT), -EHOSTUNREACH);
		world_run(world, 500 * MILLISECOND);
	}
	world_run(world, SECOND);
	assert_int_equal(o2_peer_list(port->port, &cursor, &info, 1), 0);
	assert_int_equal(node_counter(port, "peers_reclaimed"), 100);
}

static void
test_max_conns_and_max_conns_per_peer(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_conns=5 max_conns_per_peer=3");
	struct node *greedy = stranger(world, MIDDLE), *other = stranger(world, HIGH);

	for (unsigned int i = 0; i < 4; i++)
		assert_int_equal(knock(greedy, LOW), i < 3 ? 0 : O2IB_REJECT_NO_RESOURCES);
	for (unsigned int i = 0; i < 3; i++)
		assert_int_equal(knock(other, LOW), i < 2 ? 0 : O2IB_REJECT_NO_RESOURCES);
	assert_int_equal(send_and_wait(port, stranger(world, HIGH + 1)->nid, SMALL_PUT), -ENOBUFS);
	assert_int_equal(dev_of(port)->totals.qps, 5);
	world_require_traffic(port, greedy, 0);
}

static void
test_max_handshakes_and_a_handshake_that_never_ends(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_handshakes=2");

	for (unsigned int i = 0; i < 2; i++) {
		struct node *peer = stranger(world, HIGH + i);

		kernel_dial(peer->kernel, LOW);
		AWAIT(world, SECOND, dev_of(port)->census.eps == i + 1);
		node_crash(peer, true);
	}

	struct node *patient = stranger(world, MIDDLE);

	assert_int_equal(knock(patient, LOW), O2IB_REJECT_NO_RESOURCES);
	world_run(world, 6 * SECOND);
	assert_int_equal(dev_of(port)->census.qps, 0);
	assert_int_equal(knock(patient, LOW), 0);
}

static void
test_max_queued_bytes_pushes_back_for_that_peer_alone(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_queued_bytes=100000 clients=1");
	struct node *slow = kernel_open(world, HIGH, SCRIPT(0));
	struct order through_ring = BULK_PUT;
	unsigned int accepted = 0;

	node_freeze(slow, SECOND);
	while (app_send(port, HIGH, BULK_PUT) != NULL)
		accepted++;
	assert_int_equal(accepted, 5);
	through_ring.queue = 1;
	assert_int_equal(send_and_wait(port, HIGH, through_ring), -ENOBUFS);
	assert_int_equal(send_and_wait(port, node_open(world, MIDDLE, "")->nid, BULK_PUT), 0);
	world_finish(world);
	assert_int_equal(count_status(world->messages[1], 0), accepted + 1);
	assert_int_equal(send_and_wait(port, HIGH, BULK_PUT), 0);
}

static void
test_the_allow_list_refuses_others_at_no_cost(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "allow=10.0.0.[3-4]@o2ib,10.9.9.9@o2ib");
	struct o2_peer_info info;

	assert_int_equal(knock(stranger(world, MIDDLE), LOW), O2IB_REJECT_FATAL);
	assert_int_equal(dev_of(port)->totals.qps, 0);
	assert_int_equal(node_counter(port, "access_denied"), 1);
	assert_int_equal(o2_peer_get(port->port, MIDDLE, &info), -ENOENT);
	assert_int_equal(knock(stranger(world, HIGH), LOW), 0);
}

static void
test_the_source_address_is_checked_only_if_configured(void **state)
{
	struct world *world = *state;
	struct node *strict = node_open(world, LOW, "check_source_address=on");
	struct node *lax = node_open(world, MIDDLE, "");
	struct node *peer = stranger(world, HIGH);

	assert_int_equal(knock(peer, strict->nid), 0);
	peer = stranger(world, HIGH + 1);
	peer->nid = HIGH;
	assert_int_equal(knock(peer, strict->nid), O2IB_REJECT_FATAL);
	assert_int_equal(knock(peer, lax->nid), 0);
	/* The impostor has not evicted the true holder of the NID. */
	assert_int_equal(strict->events[O2_EVENT_PEER_DOWN], 0);
}

static void
test_the_source_port_is_checked_only_if_configured(void **state)
{
	struct world *world = *state;
	struct node *strict = node_open(world, LOW, "require_privileged_port=on");
	struct node *lax = node_open(world, MIDDLE, "use_privileged_port=off");

	assert_int_equal(send_and_wait(lax, LOW, SMALL_PUT), -ECONNREFUSED);
	assert_int_equal(knock(stranger(world, HIGH), strict->nid), 0);

	struct node *user = stranger(world, HIGH + 1);

	node_traits(user)->unprivileged = true;
	assert_int_equal(knock(user, strict->nid), O2IB_REJECT_FATAL);
	assert_int_equal(knock(user, lax->nid), 0);
	node_stop(lax);
}

static void
test_events_and_the_peer_table_tell_a_peers_story(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "peer_credits=4");

	assert_int_equal(o2_peer_connect(port->port, HIGH), 0);
	node_rouse(port);
	world_run(world, SECOND);
	assert_int_equal(port->last_event.type, O2_EVENT_PEER_UP);
	assert_int_equal(peer->last_event.nid, LOW);

	struct o2_peer_info info = peer_of(port, HIGH);

	assert_true(info.state == O2_PEER_UP && info.o2pmd && info.packing && info.conns == 1);
	assert_true(info.queue_depth == 4 && info.last_error == 0 && info.connect_us != 0);
	assert_int_equal(info.incarnation, peer->incarnation);
	assert_int_not_equal(info.depth_text[0], '\0');

	node_stop(peer);
	world_run(world, 2 * SECOND);
	assert_int_equal(port->last_event.type, O2_EVENT_PEER_DOWN);
	assert_int_equal(port->last_event.status, -ECONNRESET);
	/* Nothing failed with the connection, so its end is no error. */
	assert_int_equal(peer_of(port, HIGH).last_error, 0);
	assert_string_equal(peer_of(port, HIGH).last_error_text, "");

	peer = kernel_open(world, HIGH, SCRIPT(.refuse = O2IB_REJECT_NO_RESOURCES));
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ECONNREFUSED);
	world_run(world, SECOND);
	assert_int_equal(port->last_event.type, O2_EVENT_DIAL_FAILED);
	assert_contains(peer_of(port, HIGH).last_error_text, "no resources");

	peer->kernel->script.refuse = 0;
	world_require_traffic(port, peer, 0);
	info = peer_of(port, HIGH);
	assert_true(!info.o2pmd && !info.packing && info.connects == 2);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_max_peers_refuses_quickly_and_idle_records_are_reclaimed),
		SCENARIO(test_a_queue_asks_again_when_word_of_a_refused_dial_is_lost),
		SCENARIO(test_sends_to_many_absent_peers_leave_no_records),
		SCENARIO(test_max_conns_and_max_conns_per_peer),
		SCENARIO(test_max_handshakes_and_a_handshake_that_never_ends),
		SCENARIO(test_max_queued_bytes_pushes_back_for_that_peer_alone),
		SCENARIO(test_the_allow_list_refuses_others_at_no_cost),
		SCENARIO(test_the_source_address_is_checked_only_if_configured),
		SCENARIO(test_the_source_port_is_checked_only_if_configured),
		SCENARIO(test_events_and_the_peer_table_tell_a_peers_story),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
