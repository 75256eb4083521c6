/* SPDX-License-Identifier: BSD-3-Clause */
/* A response may return through another router than its request took, and so to another queue. */
#include "wire/pack.h"

#include "scenario.h"

#define FAR o2_nid_make(O2_NET_TYPE_O2IB << 16 | 1, 0x0a010001)
#define REQUESTS_MAX 48

/* The requests for FAR that have been posted. */
static struct lnet_fields requests[REQUESTS_MAX];
static unsigned int request_count;

static void
overhear(struct sim_qp *qp, const void *message, uint32_t length)
{
	const struct o2ib_immediate *immediate = message;

	audit_observer.posted(qp, message, length);
	if (length >= sizeof(*immediate) && immediate->lnet.dst_nid == htole64(FAR))
		lnet_decode(&immediate->lnet, &requests[request_count++]);
}

/* Have the other router deliver the response that FAR would send. */
static void
respond_through(struct node *router, const struct lnet_fields *request)
{
	struct message *message = router->world->messages[request->match_bits];
	bool reply = request->type == LNET_GET;
	struct kernel_tx *tx = kernel_tx_create(
		router->kernel,
		reply && request->length > O2_INLINE_MAX ? O2IB_PUT_REQ : O2IB_IMMEDIATE);

	message->fate = FATE_TAKEN;
	message->taken = request->length;
	tx->id = message->id;
	tx->lnet.type = reply ? LNET_REPLY : LNET_ACK;
	tx->lnet.length = request->length;
	tx->lnet.src_nid = FAR;
	tx->lnet.dst_nid = request->src_nid;
	tx->lnet.handle = request->handle;
	kernel_route(router->kernel, request->src_nid, tx);
	actor_wake(&router->control);
}

/* Requests leave through MIDDLE, whose home is queue 0. Responses come through HIGH to queue 1. */
static struct node *
open_with_routers(struct world *world, struct node **way_back)
{
	struct node *port = node_open(world, LOW, "queues=2 clients=1 packing=off peer_credits=64");

	node_open(world, MIDDLE, "peer_credits=64");
	*way_back = kernel_open(world, HIGH, SCRIPT(.depth = 64));
	world_require_traffic(*way_back, port, 0);
	world->net.observer.posted = overhear;
	request_count = 0;
	return port;
}

static struct message *
send_requests(struct node *port)
{
	const struct order orders[] = {
		SMALL_PUT, {O2_GET, .length = 100}, BULK_GET, {O2_GET, .length = 20000}};
	uint32_t first = port->world->message_count + 1;

	/* Every kind comes from each queue: the owner, the receiver, and a third. */
	for (unsigned int i = 0; i < REQUESTS_MAX; i++) {
		struct order order = orders[i % RTE_DIM(orders)];

		order.via = MIDDLE;
		order.queue = i % 3;
		send_many(port, FAR, order, 1);
	}
	AWAIT(port->world, SECOND, request_count == REQUESTS_MAX);
	return port->world->messages[first];
}

static void
test_responses_find_their_requests_on_another_queue(void **state)
{
	struct world *world = *state;
	struct node *way_back, *port = open_with_routers(world, &way_back);
	struct message *first = send_requests(port);

	/* More responses wait for the owner than can be relayed at once. */
	actor_freeze(&port->actors[0], 10 * MILLISECOND);
	for (unsigned int i = 0; i < REQUESTS_MAX; i++)
		respond_through(way_back, &requests[i]);
	world_finish(world);
	assert_int_equal(count_status(first, 0), REQUESTS_MAX);
	assert_int_equal(node_counter(port, "rx_stale_responses"), 0);

	/* Each is answered once: a second copy matches nothing. */
	for (unsigned int i = 0; i < REQUESTS_MAX; i++)
		respond_through(way_back, &requests[i]);
	world_run(world, SECOND);
	assert_int_equal(node_counter(port, "rx_stale_responses"), REQUESTS_MAX);
}

static void
test_a_stop_waits_for_the_responses_that_are_being_relayed(void **state)
{
	struct world *world = *state;
	struct node *way_back, *port = open_with_routers(world, &way_back);

	send_requests(port);
	actor_freeze(&port->actors[0], 10 * MILLISECOND);
	for (unsigned int i = 0; i < REQUESTS_MAX; i++)
		respond_through(way_back, &requests[i]);
	world_run(world, sim_between(node_clock(port), 9900, 10100) * MICROSECOND);
	node_stop(port);
	/* Closing the node checks that every descriptor has completed. */
	AWAIT(world, 10 * SECOND, port->state == NODE_CLOSED);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_responses_find_their_requests_on_another_queue),
		SCENARIO(test_a_stop_waits_for_the_responses_that_are_being_relayed),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
