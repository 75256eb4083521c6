/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client queue's thread races with a stop. The simulator's steps are atomic, so the linker wraps
 * three calls inside the library, at which that thread can be preempted.
 */
#include "scenario.h"

#define STOP_TIME (2 * SECOND)

enum point {
	NOWHERE,
	CHECKING_A_SEND, /* it has seen that the port runs */
	HANDING_OVER_A_SEND,
	HANDING_OVER_A_BUFFER,
};

static struct node *port;
static enum point preempt_at;

/* Stop the port while its client stands still. A data queue that sees it stopped polls no more. */
static void
stop_without_the_client(void)
{
	actor_freeze(&port->actors[1], STOP_TIME + MILLISECOND);
	o2_port_stop(port->port);
	node_rouse(port);
	world_run(port->world, STOP_TIME);
	if (o2_port_stopped(port->port))
		actor_freeze(&port->actors[0], 10 * STOP_TIME);
}

static void
reach(enum point point)
{
	if (point != preempt_at)
		return;
	preempt_at = NOWHERE;
	/* The accounts balance only between calls. */
	port->world->audit_every = 0;
	stop_without_the_client();
	port->world->audit_every = 1;
}

/* The linker sends the library's calls here. */
struct queue_group;
struct settlement;
int __real_payload_check(const struct o2_tx *tx, const struct queue_group *owner);
int __wrap_payload_check(const struct o2_tx *tx, const struct queue_group *owner);
void __real_outbox_flush(struct o2_queue *queue);
void __wrap_outbox_flush(struct o2_queue *queue);
bool __real_forward_settlement(struct o2_queue *client, const struct o2_rx *rx,
                               const struct settlement *settlement);
bool __wrap_forward_settlement(struct o2_queue *client, const struct o2_rx *rx,
                               const struct settlement *settlement);

int
__wrap_payload_check(const struct o2_tx *tx, const struct queue_group *owner)
{
	reach(CHECKING_A_SEND);
	return __real_payload_check(tx, owner);
}

void
__wrap_outbox_flush(struct o2_queue *queue)
{
	reach(HANDING_OVER_A_SEND);
	__real_outbox_flush(queue);
}

bool
__wrap_forward_settlement(struct o2_queue *client, const struct o2_rx *rx,
                          const struct settlement *settlement)
{
	reach(HANDING_OVER_A_BUFFER);
	return __real_forward_settlement(client, rx, settlement);
}

static void
assert_stop_completes_everything(struct world *world)
{
	world_run(world, 2 * STOP_TIME);
	assert_int_equal(preempt_at, NOWHERE);
	assert_true(o2_port_stopped(port->port));
	REQUIRE(world, port->job_count == 0, "the stop has stranded the client's descriptor");
	node_stop(port);
}

static void
send_preempted(struct world *world, enum point point)
{
	port = node_open(world, LOW, "clients=1");
	preempt_at = point;

	/* Only a descriptor with fragments is sure to pass through payload_check(). */
	struct order order = {O2_GET, 8, .queue = 1, .layout.frags = 2};
	struct message *message = send_many(port, HIGH, order, 1);

	assert_stop_completes_everything(world);
	assert_int_equal(message->status, -ESHUTDOWN);
}

static void
test_f20_a_send_that_a_whole_stop_overtakes_fails(void **state)
{
	send_preempted(*state, CHECKING_A_SEND);
}

static void
test_f20_a_stop_waits_for_a_send_that_is_being_handed_over(void **state)
{
	send_preempted(*state, HANDING_OVER_A_SEND);
}

/* The client sits on a bulk PUT, to which app_release_held() makes it give a buffer. */
static void
hold_a_message(struct world *world)
{
	port = node_open(world, LOW, "clients=1");
	assert_int_equal(o2_queue_forward(port->actors[0].queue, port->actors[1].queue), 0);
	port->habits.hoard = HIGH;

	struct message *message = send_many(node_open(world, HIGH, ""), LOW, BULK_PUT, 1);

	AWAIT(world, SECOND, message->fate == FATE_SEEN);
}

static void
test_f20_a_stop_waits_for_a_buffer_that_is_being_handed_over(void **state)
{
	hold_a_message(*state);
	preempt_at = HANDING_OVER_A_BUFFER;
	app_release_held(port);
	assert_stop_completes_everything(*state);
}

static void
test_f20_a_client_queue_needs_nobody_once_the_port_has_stopped(void **state)
{
	hold_a_message(*state);
	stop_without_the_client();
	assert_true(o2_port_stopped(port->port));
	app_release_held(port);
	assert_stop_completes_everything(*state);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_f20_a_send_that_a_whole_stop_overtakes_fails),
		SCENARIO(test_f20_a_stop_waits_for_a_send_that_is_being_handed_over),
		SCENARIO(test_f20_a_stop_waits_for_a_buffer_that_is_being_handed_over),
		SCENARIO(test_f20_a_client_queue_needs_nobody_once_the_port_has_stopped),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
