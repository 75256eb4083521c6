/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions that match nothing, and messages that break the protocol. */
#include "wire/pack.h"

#include "scenario.h"

union wire {
	struct o2ib_header header;
	struct o2ib_immediate immediate;
	struct o2ib_get_req get;
	struct o2ib_done done;
	uint8_t bytes[O2IB_MESSAGE_MAX];
};

enum flaw {
	SHORT,
	STATED_LENGTH,
	PAYLOAD_LENGTH,
	MAGIC,
	VERSION,
	TYPE,
	HANDSHAKE,
	CHECKSUM,
	CREDITS,
	INCARNATION,
	SENDER,
	NO_FRAGMENTS,
	TOO_MANY_FRAGMENTS,
	COOKIE,
	UNAGREED_PACK,
	FLAWS,
};

/* A message that is sound but for one flaw. The ledger fails a test that delivers it. */
static uint32_t
compose(union wire *wire, const struct o2ib_ends *ends, enum flaw flaw)
{
	struct lnet_fields lnet = {LNET_PUT, 8,      ends->dst_nid,  ends->src_nid,
	                           O2_PID,   O2_PID, LNET_NO_HANDLE, .portal = 1};
	uint32_t length = o2ib_encode_header(&wire->header, ends, O2IB_IMMEDIATE, 128);
	bool get = flaw == NO_FRAGMENTS || flaw == TOO_MANY_FRAGMENTS;

	lnet.type = get ? LNET_GET : LNET_PUT;
	lnet.length += flaw == PAYLOAD_LENGTH;
	lnet_encode(&wire->immediate.lnet, &lnet);
	wire->header.length += flaw == STATED_LENGTH;
	wire->header.magic += flaw == MAGIC;
	wire->header.version += flaw == VERSION;
	wire->header.checksum = flaw == CHECKSUM;
	wire->header.credits = flaw == CREDITS ? 9 : 0;
	wire->header.ends.dst_incarnation += flaw == INCARNATION;
	wire->header.ends.src_nid += flaw == SENDER;
	if (flaw == TYPE || flaw == HANDSHAKE)
		wire->header.type = flaw == TYPE ? 0xdf : O2IB_CONNREQ;
	if (get) {
		wire->get.sink.count = flaw == NO_FRAGMENTS ? 0 : O2IB_MAX_FRAGS + 1;
		return o2ib_encode_header(&wire->header, ends, O2IB_GET_REQ, sizeof(*wire));
	}
	if (flaw == COOKIE)
		return o2ib_encode_done(&wire->done, ends, O2IB_GET_DONE, 1, 0);
	if (flaw == UNAGREED_PACK) {
		memset(wire, 0, length);
		length = sizeof(struct pack_header) + sizeof(struct pack_record);
		pack_encode_header((struct pack_header *)wire, PACK_REQUESTS, length);
	}
	return flaw == SHORT ? sizeof(wire->header) - 1 : length;
}

static void
test_f29_a_bad_message_closes_its_connection_alone(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *friend = node_open(world, MIDDLE, "");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world->misbehaving = true;
	world_require_traffic(port, friend, 0);
	log_watch();
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		union wire wire = {0};

		world_require_traffic(peer, port, 0);

		struct kernel_conn *conn = kernel_conn(peer->kernel);

		kernel_post(conn, &wire, compose(&wire, &conn->ends, flaw));
		kernel_pump(conn);
		world_run(world, 200 * MILLISECOND);
		assert_int_equal(port->events[O2_EVENT_PEER_DOWN], flaw + 1);
		assert_int_equal(port->last_event.status, -EPROTO);
		assert_int_equal(peer->kernel->log.closed, flaw + 1);
	}
	assert_int_equal(node_counter(port, "protocol_errors"), FLAWS);
	assert_in_range(log_lines(), 1, 10);
	world_require_traffic(port, friend, 0);
	assert_int_equal(peer_of(port, MIDDLE).connects, 1);
}

static void
test_sending_without_credit_closes_the_connection(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world->misbehaving = true;
	world_require_traffic(peer, port, 0);
	world_run(world, SECOND);
	port->habits.hoard = HIGH;
	kernel_conn(peer->kernel)->credits = 12;
	send_many(peer, LOW, SMALL_PUT, 12);
	world_run(world, SECOND);
	assert_int_equal(peer_of(port, HIGH).last_error, -EPROTO);
	assert_contains(peer_of(port, HIGH).last_error_text, "credit");
}

static void
test_a_peer_that_returns_no_credits_meets_our_deadlines(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "timeout=5");

	kernel_open(world, HIGH, SCRIPT(.miser = true));

	struct message *first = send_many(port, HIGH, (struct order){O2_PUT}, 20);

	world_finish(world);
	assert_in_range(count_status(first, 0), 7, 8);
	assert_int_equal(count_status(first, 0) + count_status(first, -ETIMEDOUT), 20);
}

static void
test_f28_completions_that_match_nothing_are_counted_and_dropped(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = node_open(world, HIGH, "");

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);

	struct sim_qp *qp = first_qp(port);
	struct message *first = send_many(port, HIGH, BULK_PUT, 20);

	/* One is repeated, one is old, and one is for an operation that was never posted. */
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_SENT, .done = qp->completed});
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_SENT, .done = qp->completed - 1});
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_SENT, .done = qp->completed + 100000});
	world_finish(world);
	assert_int_equal(count_status(first, 0), 20);
	assert_int_equal(node_counter(port, "stray_completions"), 3);
	assert_int_equal(peer_of(port, HIGH).connects, 1);
}

static void
test_f28_a_poll_error_closes_the_connections_of_that_cq(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "queues=2");
	struct node *peers[] = {node_open(world, MIDDLE, ""), node_open(world, HIGH, "")};

	world_require_traffic(port, peers[0], 0);
	world_require_traffic(port, peers[1], 0);
	sim_cq_fail(&first_qp(port)->cq->fab);
	world_run(world, 2 * SECOND);
	assert_int_equal(peer_of(port, MIDDLE).state, O2_PEER_DOWN);
	assert_int_equal(peer_of(port, HIGH).state, O2_PEER_UP);
	world_require_traffic(port, peers[0], 0);
}

static void
test_f30_a_megabyte_in_257_fragments_at_each_end_is_exact(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peers[] = {node_open(world, MIDDLE, ""),
	                        kernel_open(world, HIGH, SCRIPT(.sink_frags = 257))};

	for (unsigned int i = 0; i < 2 * RTE_DIM(peers); i++) {
		struct layout layout = {i < 2 ? MEMORY_PLAIN : MEMORY_REGISTERED, O2_MAX_FRAGS};
		struct node *peer = peers[i % 2];

		port->habits.layout = peer->habits.layout = layout;
		for (enum o2_op op = O2_PUT; op <= O2_GET; op++) {
			struct order order = {op, O2_MTU, .ack = op == O2_PUT, .layout = layout};

			assert_int_equal(send_and_wait(port, peer->nid, order), 0);
			assert_int_equal(send_and_wait(peer, LOW, order), 0);
		}
	}
}

static void
test_f30_a_layout_beyond_the_limit_fails_before_any_write(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct order scattered = BULK_PUT;

	world->misbehaving = true;
	kernel_open(world, HIGH, SCRIPT(.max_frags = 16, .sink_frags = 17));
	scattered.layout.frags = O2_MAX_FRAGS + 1;
	assert_int_equal(send_and_wait(port, HIGH, scattered), -EMSGSIZE);
	assert_int_equal(send_and_wait(port, HIGH, BULK_PUT), -EMSGSIZE);
	assert_int_equal(dev_of(port)->totals.writes, 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f29_a_bad_message_closes_its_connection_alone),
		SCENARIO(test_sending_without_credit_closes_the_connection),
		SCENARIO(test_a_peer_that_returns_no_credits_meets_our_deadlines),
		SCENARIO(test_f28_completions_that_match_nothing_are_counted_and_dropped),
		SCENARIO(test_f28_a_poll_error_closes_the_connections_of_that_cq),
		SCENARIO(test_f30_a_megabyte_in_257_fragments_at_each_end_is_exact),
		SCENARIO(test_f30_a_layout_beyond_the_limit_fails_before_any_write),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
