/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue depth: negotiating it, degrading it, and getting it back. */
#include "scenario.h"

#define RECEIVES(depth) (2 * (depth) + 2)

static void
hang_up(struct node *port, o2_nid_t nid)
{
	assert_int_equal(o2_peer_disconnect(port->port, nid), 0);
	node_rouse(port);
	AWAIT(port->world, 2 * SECOND, dev_of(port)->census.qps == 0);
	world_run(port->world, SECOND);
}

static void
assert_depth(struct node *port, struct node *peer, unsigned int depth)
{
	struct message *first = send_many(port, peer->nid, BULK_GET, 60);

	send_many(peer, port->nid, BULK_PUT, 60);
	world_finish(port->world);
	assert_int_equal(count_status(first, 0), 120);
	assert_int_equal(peer_of(port, peer->nid).queue_depth, depth);
	assert_int_equal(kernel_conn(peer->kernel)->depth, depth);
	assert_int_equal(first_qp(port)->conf.receives, RECEIVES(depth));
}

static void
test_f03_a_dialler_settles_on_the_largest_depth_that_works(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=128");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 128));

	node_traits(port)->max_receives = RECEIVES(21);
	log_watch();
	world_require_traffic(port, peer, 0);
	assert_int_equal(peer->kernel->log.request.limits.depth, 21);
	assert_depth(port, peer, 21);
	assert_contains(peer_of(port, HIGH).depth_text, "memory");

	uint64_t failures = dev_of(port)->totals.qp_failures;

	hang_up(port, HIGH);
	world_require_traffic(port, peer, 0);
	assert_depth(port, peer, 21);
	assert_int_equal(dev_of(port)->totals.qp_failures, failures);
	assert_int_equal(log_lines(), 1);
	assert_int_not_equal(node_counter(port, "depth_reductions"), 0);
}

static void
test_f03_an_acceptor_advertises_the_reduced_depth(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=128");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 128));

	node_traits(port)->max_receives = RECEIVES(21);
	world_require_traffic(peer, port, 0);
	assert_depth(port, peer, 21);
	assert_int_equal(peer->kernel->log.rejects, 1);
	assert_int_equal(peer->kernel->log.reject.limits.depth, 21);
}

static void
test_f03_it_fails_only_if_depth_1_does_and_retries_no_other_error(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=128");

	node_open(world, MIDDLE, "");
	node_open(world, HIGH, "");
	node_traits(port)->max_receives = RECEIVES(1);
	assert_int_equal(send_and_wait(port, MIDDLE, BULK_GET), 0);
	assert_int_equal(peer_of(port, MIDDLE).queue_depth, 1);
	node_traits(port)->max_receives = RECEIVES(1) - 1;
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ENOMEM);

	uint64_t failures = dev_of(port)->totals.qp_failures;

	*node_traits(port) = (struct sim_traits){.qp_error = -EINVAL};
	assert_int_not_equal(send_and_wait(port, HIGH + 1, SMALL_PUT), 0);
	assert_int_equal(dev_of(port)->totals.qp_failures, failures + 1);
	node_traits(port)->qp_error = 0;
}

static void
test_the_full_depth_is_tried_again_after_a_while(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=128 depth_retry=30");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 128));

	node_traits(port)->max_receives = RECEIVES(21);
	world_require_traffic(port, peer, 0);
	node_traits(port)->max_receives = 0;
	hang_up(port, HIGH);
	world_require_traffic(port, peer, 0);
	assert_depth(port, peer, 21);
	world_run(world, 30 * SECOND);
	hang_up(port, HIGH);
	world_require_traffic(port, peer, 0);
	assert_depth(port, peer, 128);
	assert_string_equal(peer_of(port, HIGH).depth_text, "");
	assert_int_equal(node_counter(port, "depth_recoveries"), 1);
}

/* The scripted kernel is upset by any handshake that leaves it with depth 1. */
static void
test_depth_1_is_never_forced_on_a_kernel(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	node_traits(port)->max_receives = RECEIVES(1);
	assert_int_not_equal(send_and_wait(peer, LOW, SMALL_PUT), 0);
	assert_int_not_equal(send_and_wait(port, HIGH, SMALL_PUT), 0);
	assert_contains(peer_of(port, HIGH).last_error_text, "depth");
	world_run(world, SECOND);
	assert_int_equal(dev_of(port)->census.qps, 0);

	/* As soon as there is memory, the kernel gets through, however the last attempt ended. */
	node_traits(port)->stuck_dials = 1;
	assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), -ETIMEDOUT);
	node_traits(port)->max_receives = 0;
	world_require_traffic(peer, port, 0);
	assert_depth(port, peer, 8);
}

static void
test_f11_a_dialler_retries_with_the_lower_limits_and_keeps_them(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=128");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 8, .max_frags = 256));

	world_require_traffic(port, peer, 0);
	assert_depth(port, peer, 8);
	assert_int_equal(peer_of(port, HIGH).max_frags, 256);

	uint32_t requests = peer->kernel->log.requests;

	assert_in_range(requests, 2, 3);
	assert_int_equal(node_counter(port, "rejects_negotiated"), requests - 1);
	hang_up(port, HIGH);
	world_require_traffic(port, peer, 0);
	assert_int_equal(peer->kernel->log.requests, requests + 1);
}

static void
test_f11_an_acceptor_answers_a_deeper_request_with_its_own_depth(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "peer_credits=8");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(.depth = 128, .max_frags = 256));

	world_require_traffic(peer, port, 0);
	assert_depth(port, peer, 8);
	assert_int_equal(peer_of(port, HIGH).max_frags, 256);
}

static void
test_f11_a_reject_with_nothing_lower_or_too_deep_a_connack_is_final(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	const struct kernel_script scripts[] = {
		{.refuse = O2IB_REJECT_MSG_QUEUE_SIZE},
		{.refuse = O2IB_REJECT_RDMA_FRAGS},
		{.ack_depth = 9},
	};

	world->misbehaving = true;
	for (unsigned int i = 0; i < RTE_DIM(scripts); i++) {
		struct node *peer = kernel_open(world, HIGH + i, scripts[i]);

		assert_int_equal(send_and_wait(port, peer->nid, SMALL_PUT),
		                 i < 2 ? -ECONNREFUSED : -EPROTO);
		world_run(world, 5 * SECOND);
		assert_int_equal(peer->kernel->log.requests, 1);
		assert_int_equal(dev_of(port)->census.qps, 0);
	}
}

static void
test_f24_the_return_threshold_follows_the_negotiated_depth(void **state)
{
	struct world *world = *state;
	static const uint16_t depths[] = {8, 2, 1}, marks[] = {4, 1, 1};

	node_open(world, LOW, "peer_credits=32 peer_credits_hiw=16");
	for (unsigned int i = 0; i < RTE_DIM(depths); i++) {
		struct node *peer = kernel_open(world, HIGH + i, SCRIPT(.depth = depths[i]));

		for (unsigned int sent = 0; sent < 40; sent++) {
			assert_int_equal(send_and_wait(peer, LOW, (struct order){O2_PUT}), 0);
			world_run(world, MILLISECOND);
		}
		assert_int_equal(peer->kernel->log.most_credits, marks[i]);
	}
}

static void
test_conns_per_peer_opens_that_many_and_uses_them_all(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "conns_per_peer=4 packing=off");
	struct node *peer = node_open(world, HIGH, "");
	struct sim_qp *qp;

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);
	assert_int_equal(peer_of(port, HIGH).conns, 4);
	for (unsigned int i = 0; i < 40; i++)
		assert_int_equal(send_and_wait(port, HIGH, SMALL_PUT), 0);
	TAILQ_FOREACH(qp, &dev_of(port)->qps, entry)
		assert_in_range(qp->posted, 5, 40);
	assert_int_equal(port->events[O2_EVENT_PEER_UP], 1);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f03_a_dialler_settles_on_the_largest_depth_that_works),
		SCENARIO(test_f03_an_acceptor_advertises_the_reduced_depth),
		SCENARIO(test_f03_it_fails_only_if_depth_1_does_and_retries_no_other_error),
		SCENARIO(test_the_full_depth_is_tried_again_after_a_while),
		SCENARIO(test_depth_1_is_never_forced_on_a_kernel),
		SCENARIO(test_f11_a_dialler_retries_with_the_lower_limits_and_keeps_them),
		SCENARIO(test_f11_an_acceptor_answers_a_deeper_request_with_its_own_depth),
		SCENARIO(test_f11_a_reject_with_nothing_lower_or_too_deep_a_connack_is_final),
		SCENARIO(test_f24_the_return_threshold_follows_the_negotiated_depth),
		SCENARIO(test_conns_per_peer_opens_that_many_and_uses_them_all),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
