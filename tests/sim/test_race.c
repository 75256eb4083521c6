/* SPDX-License-Identifier: BSD-3-Clause */
/* Dials that cross, the win-wish and its holes, and incarnations. */
#include "scenario.h"

#define WISH (O2IB_CONN_NOOP | O2IB_CONN_WIN_WISH)
#define CROWD 128

/* Leave the port with a dial in flight that gets no answer. */
static struct message *
get_stuck(struct node *port, o2_nid_t peer)
{
	node_traits(port)->stuck_dials = 1;

	struct message *message = send_many(port, peer, SMALL_PUT, 1);

	AWAIT(port->world, SECOND, node_traits(port)->stuck_dials == 0);
	return message;
}

/* Dial until accepted. Returns how often the port said CONN_RACE. */
static unsigned int
refusals_before_accept(struct node *rival, o2_nid_t port)
{
	struct kernel_log *log = &rival->kernel->log;
	uint32_t established = log->established, rejects = log->rejects;

	for (unsigned int i = 0; i < 50 && log->established == established; i++) {
		kernel_dial(rival->kernel, port);
		world_run(rival->world, 10 * MILLISECOND);
	}
	if (log->rejects != rejects)
		assert_int_equal(log->reject.reason, O2IB_REJECT_CONN_RACE);
	return log->rejects - rejects;
}

/* Set a stuck port against a scripted rival, on a subnet of their own. */
static unsigned int
race(struct world *world, o2_nid_t port_nid, o2_nid_t rival_nid, uint8_t flags)
{
	struct node *port = node_open(world, port_nid, "");
	struct node *rival = kernel_open(world, rival_nid, SCRIPT(.once = true, .flags = flags));
	struct message *message = get_stuck(port, rival_nid);
	unsigned int refusals = refusals_before_accept(rival, port_nid);

	AWAIT(world, SECOND, message->finished != 0);
	assert_int_equal(message->status, 0);
	node_stop(rival);
	node_stop(port);
	AWAIT(world, 2 * SECOND, port->state == NODE_CLOSED);
	return refusals;
}

static void
test_f04_a_stuck_winner_yields_after_20_refusals(void **state)
{
	struct world *world = *state;

	assert_int_equal(race(world, HIGH, LOW, 0), 20);
	assert_int_equal(race(world, LOW, HIGH, 0), 0);
}

static void
test_f04_yielding_resets_the_count(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, HIGH, "");
	struct node *rival = kernel_open(world, LOW, SCRIPT(.once = true));

	for (unsigned int round = 0; round < 2; round++) {
		get_stuck(port, LOW);
		assert_int_equal(refusals_before_accept(rival, HIGH), 20);
		world_run(world, 10 * SECOND);
		kernel_conn_close(kernel_conn(rival->kernel), -ECONNRESET);
		world_run(world, SECOND);
	}
	assert_int_equal(node_counter(port, "races_won"), 40);
	assert_int_equal(node_counter(port, "races_yielded"), 2);
}

static void
test_f04_a_kernel_is_refused_only_if_it_loses_under_both_rankings(void **state)
{
	struct world *world = *state;

	assert_int_equal(race(world, NID(10, 0, 1, 1), NID(10, 0, 0, 2), 0), 0);
	assert_int_equal(race(world, NID(10, 0, 0, 2), NID(10, 0, 1, 1), 0), 0);
	assert_int_equal(race(world, NID(10, 0, 1, 2), NID(10, 0, 0, 1), 0), 20);
}

static void
test_f04_traffic_flows_whoever_is_stuck_and_however_they_rank(void **state)
{
	struct world *world = *state;

	for (unsigned int i = 0; i < 16; i++) {
		o2_nid_t nids[] = {NID(10, i, 1, 1), NID(10, i, 0, 2)};
		struct node *port = node_open(world, nids[i & 1], "timeout=50");
		struct node *peer = kernel_open(world, nids[~i & 1], SCRIPT(.old_rank = i & 2));

		node_traits(port)->stuck_dials = (i & 4) != 0;
		node_traits(peer)->stuck_dials = (i & 8) != 0 && (i & 4) == 0;

		struct message *ours = send_many(port, peer->nid, SMALL_PUT, 1);

		send_many(peer, port->nid, SMALL_PUT, 1);
		world_finish(world);
		if (i < 4)
			assert_int_equal(count_status(ours, 0), 2);
		world_require_traffic(port, peer, 0);
		world_require_traffic(peer, port, 0);
		node_stop(port);
	}
}

static void
test_f04_between_ports_a_wish_ends_the_race_before_the_backstop(void **state)
{
	struct world *world = *state;
	struct node *high = node_open(world, HIGH, "");
	struct node *low = node_open(world, LOW, "");
	struct message *first = get_stuck(high, LOW);

	send_many(low, HIGH, SMALL_PUT, 1);
	world_run(world, 2 * SECOND);
	assert_int_equal(count_status(first, 0), 2);
	assert_in_range(dev_of(low)->totals.dials, 11, 12);
	assert_int_equal(node_counter(low, "win_wishes"), 1);
}

static void
test_wish_wins_only_with_the_noop_flag(void **state)
{
	struct world *world = *state;

	assert_int_equal(race(world, HIGH, LOW, WISH), 0);
	assert_int_equal(race(world, HIGH, LOW, O2IB_CONN_WIN_WISH), 20);
}

/* Have a rival refuse the port's dials until it would wish. */
static struct node *
provoke(struct node *port, o2_nid_t nid, uint8_t reason)
{
	struct node *rival = kernel_open(
		port->world, nid, SCRIPT(.refuse = reason, .once = true, .flags = O2IB_CONN_NOOP));

	send_many(port, nid, SMALL_PUT, 1);
	AWAIT(port->world, 5 * SECOND, rival->kernel->log.requests == 12);
	return rival;
}

static void
test_wish_hole_1_only_the_lower_nid_wishes(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, MIDDLE, "");

	assert_in_range(provoke(port, HIGH, O2IB_REJECT_CONN_RACE)->kernel->log.first_wish, 11, 12);
	assert_int_equal(provoke(port, LOW, O2IB_REJECT_CONN_RACE)->kernel->log.first_wish, 0);
	assert_int_equal(provoke(port, HIGH + 1, O2IB_REJECT_CONN_STALE)->kernel->log.first_wish,
	                 0);
}

static void
test_wish_hole_2_a_wish_belongs_to_the_attempt_that_carries_it(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *rival = provoke(port, HIGH, O2IB_REJECT_CONN_RACE);

	/* The wishing attempt has ended, and the one now in flight follows another reject. */
	rival->kernel->script.refuse = O2IB_REJECT_CONN_STALE;
	AWAIT(world, 5 * SECOND, rival->kernel->log.requests == 13);
	rival->kernel->script.refuse = 0;
	rival->kernel->script.deaf = true;
	AWAIT(world, 5 * SECOND, rival->kernel->log.requests == 14);
	assert_int_equal(rival->kernel->log.request.header.credits & O2IB_CONN_WIN_WISH, 0);
	assert_int_equal(refusals_before_accept(rival, LOW), 0);
}

static void
test_wish_hole_3_a_stuck_wisher_yields_too(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *rival = provoke(port, HIGH, O2IB_REJECT_CONN_RACE);

	rival->kernel->script.refuse = 0;
	rival->kernel->script.deaf = true;
	AWAIT(world, 5 * SECOND, rival->kernel->log.requests == 13);
	assert_int_equal(rival->kernel->log.request.header.credits & WISH, WISH);
	assert_int_equal(refusals_before_accept(rival, LOW), 20);
}

static void
test_wish_hole_4_a_stuck_kernel_that_ignores_it_is_outlasted(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=50");
	struct node *kernel = kernel_open(world, HIGH, SCRIPT(.timeout = 200 * SECOND));

	get_stuck(kernel, LOW);
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), 0);
	assert_int_equal(kernel->kernel->log.requests, 21);
}

static void
test_wish_hole_5_ports_rank_by_nid_in_any_subnet(void **state)
{
	struct world *world = *state;

	assert_int_equal(race(world, NID(10, 0, 1, 1), NID(10, 0, 0, 2), O2IB_CONN_NOOP), 20);
	assert_int_equal(race(world, NID(10, 0, 0, 2), NID(10, 0, 1, 1), O2IB_CONN_NOOP), 0);
}

static void
test_f10_the_late_half_of_a_crossed_dial_loses_nothing(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, HIGH, "");
	struct node *peer = kernel_open(world, LOW, SCRIPT(0));

	world_require_traffic(port, peer, 0);

	struct message *first = send_many(port, LOW, SMALL_PUT, 50);

	kernel_dial(peer->kernel, HIGH);
	send_many(peer, HIGH, BULK_PUT, 20);
	world_run(world, 5 * SECOND);
	assert_int_equal(count_status(first, 0), 70);
	assert_int_equal(peer->kernel->log.closed, 0);
	assert_int_equal(port->events[O2_EVENT_PEER_DOWN], 0);
}

static void
test_f10_a_restarted_peer_is_rejected_as_stale_and_then_accepted(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, HIGH, "");
	struct node *peer = kernel_open(world, LOW, SCRIPT(0));

	world_require_traffic(peer, port, 0);
	world->net.faults.retry_time = 10 * SECOND;
	node_crash(peer, true);

	struct message *doomed = send_many(port, LOW, SMALL_PUT, 1);

	world_run(world, MILLISECOND);
	peer = kernel_open(world, LOW, SCRIPT(0));
	world_require_traffic(peer, port, 0);
	assert_int_equal(peer->kernel->log.rejects, 1);
	assert_int_equal(peer->kernel->log.reject.reason, O2IB_REJECT_CONN_STALE);
	assert_int_equal(doomed->status, -ESTALE);
	assert_int_equal(node_counter(port, "conns_stale"), 1);
	assert_int_equal(peer_of(port, LOW).incarnation, peer->incarnation);
	assert_int_equal(peer_of(port, LOW).conns, 1);
}

static void
test_f12_500_peers_dial_at_once_and_some_give_up(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "max_peers=1024 max_conns=1024");
	struct node *friend = node_open(world, MIDDLE, "");
	struct node *peers[500];

	world->audit_every = 256;
	world_require_traffic(friend, port, 0);
	log_watch();
	node_freeze(port, 2 * MILLISECOND);
	for (unsigned int i = 0; i < RTE_DIM(peers); i++) {
		/* One in ten names a network that the port is not on. */
		peers[i] = kernel_open(world, HIGH + i + (i % 10 == 1 ? 1ULL << 32 : 0), SCRIPT(0));
		send_many(peers[i], i % 10 == 1 ? LOW + (1ULL << 32) : LOW, SMALL_PUT, 1);
	}
	world_run(world, MILLISECOND);
	for (unsigned int i = 0; i < RTE_DIM(peers); i += 10)
		node_stop(peers[i]);
	world_require_traffic(friend, port, 0);
	world_run(world, SECOND);
	assert_int_equal(count_status(world->messages[4], 0), 400 + 3);
	assert_int_equal(dev_of(port)->census.qps, 400 + 1);
	/* A request that is refused costs no QP. */
	assert_in_range(dev_of(port)->totals.qps, 400 + 1, 450 + 1);
	assert_in_range(log_lines(), 1, 20);
}

static void
test_128_nodes_dial_each_other_at_one_instant(void **state)
{
	struct world *world = *state;
	struct node *nodes[CROWD];

	world->audit_every = 4096;
	for (unsigned int i = 0; i < CROWD; i++)
		nodes[i] = node_open(world, NID(10, 0, i % 4, i + 1),
		                     "max_peers=128 max_conns=512 peer_credits=4 bounce_mb=0");
	for (unsigned int i = 0; i < CROWD * CROWD; i++)
		if (i / CROWD != i % CROWD)
			send_many(nodes[i / CROWD], nodes[i % CROWD]->nid, SMALL_PUT, 1);
	world_run(world, 5 * SECOND);
	assert_int_equal(count_status(world->messages[1], 0), CROWD * (CROWD - 1));
	for (unsigned int i = 0; i < CROWD; i++) {
		assert_int_equal(nodes[i]->events[O2_EVENT_PEER_UP], CROWD - 1);
		audit_idle(nodes[i]);
	}
	for (unsigned int i = 0; i < CROWD; i++)
		node_stop(nodes[i]);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f04_a_stuck_winner_yields_after_20_refusals),
		SCENARIO(test_f04_yielding_resets_the_count),
		SCENARIO(test_f04_a_kernel_is_refused_only_if_it_loses_under_both_rankings),
		SCENARIO(test_f04_traffic_flows_whoever_is_stuck_and_however_they_rank),
		SCENARIO(test_f04_between_ports_a_wish_ends_the_race_before_the_backstop),
		SCENARIO(test_wish_wins_only_with_the_noop_flag),
		SCENARIO(test_wish_hole_1_only_the_lower_nid_wishes),
		SCENARIO(test_wish_hole_2_a_wish_belongs_to_the_attempt_that_carries_it),
		SCENARIO(test_wish_hole_3_a_stuck_wisher_yields_too),
		SCENARIO(test_wish_hole_4_a_stuck_kernel_that_ignores_it_is_outlasted),
		SCENARIO(test_wish_hole_5_ports_rank_by_nid_in_any_subnet),
		SCENARIO(test_f10_the_late_half_of_a_crossed_dial_loses_nothing),
		SCENARIO(test_f10_a_restarted_peer_is_rejected_as_stale_and_then_accepted),
		SCENARIO(test_f12_500_peers_dial_at_once_and_some_give_up),
		SCENARIO(test_128_nodes_dial_each_other_at_one_instant),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
