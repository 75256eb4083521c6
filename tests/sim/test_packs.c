/* SPDX-License-Identifier: BSD-3-Clause */
/* Long packs: they are used when both devices have room for them, and only then. */
#include "wire/pack.h"

#include "scenario.h"

static struct node *
open_with(struct world *world, o2_nid_t nid, bool long_messages)
{
	sim_host(&world->net, o2_nid_addr(nid))->traits.long_messages = long_messages;
	return node_open(world, nid, "");
}

static bool
travels_in_a_pack(struct node *from, const struct node *to, uint32_t length)
{
	uint64_t packs = node_counter(from, "tx_packs");

	assert_int_equal(send_and_wait(from, to->nid, (struct order){O2_PUT, length, .ack = true}),
	                 0);
	return node_counter(from, "tx_packs") != packs;
}

static void
test_both_ends_must_have_long_buffers(void **state)
{
	struct world *world = *state;
	struct node *low = open_with(world, LOW, true);
	struct node *middle = open_with(world, MIDDLE, false);
	struct node *high = open_with(world, HIGH, true);

	assert_true(travels_in_a_pack(low, high, O2_INLINE_LONG));
	assert_true(travels_in_a_pack(high, low, O2_INLINE_LONG));
	assert_false(travels_in_a_pack(low, high, O2_INLINE_LONG + 1));
	/* The short end accepts, then dials. */
	assert_false(travels_in_a_pack(low, middle, O2_INLINE_MAX + 1));
	assert_false(travels_in_a_pack(middle, high, O2_INLINE_MAX + 1));
	assert_false(travels_in_a_pack(high, middle, O2_INLINE_MAX + 1));
	assert_true(travels_in_a_pack(low, middle, O2_INLINE_MAX));
}

static void
test_a_longer_pack_than_agreed_closes_the_connection(void **state)
{
	struct world *world = *state;
	struct node *port = open_with(world, LOW, true);
	_Alignas(8) uint8_t pack[O2IB_MESSAGE_MAX + 8] = {0};
	struct lnet_fields put = {LNET_PUT, .handle = LNET_NO_HANDLE,
	                          .length = sizeof(pack) - sizeof(struct pack_header) -
	                                    sizeof(struct pack_record)};

	sim_host(&world->net, o2_nid_addr(HIGH))->traits.long_messages = true;

	struct node *peer =
		kernel_open(world, HIGH, SCRIPT(.flags = O2IB_CONN_NOOP | O2IB_CONN_PACKING));

	world->misbehaving = true;
	assert_int_equal(send_and_wait(peer, LOW, (struct order){O2_PUT, .length = 8}), 0);
	peer->kernel->script.flags = 0; /* It could not read a pack on its next connection. */
	pack_encode((void *)(pack + sizeof(struct pack_header)), &put);
	pack_encode_header((void *)pack, PACK_REQUESTS, sizeof(pack));
	kernel_post(kernel_conn(peer->kernel), pack, sizeof(pack));
	kernel_pump(kernel_conn(peer->kernel));
	world_run(world, SECOND);
	assert_int_equal(peer_of(port, HIGH).last_error, -EPROTO);
	assert_contains(peer_of(port, HIGH).last_error_text, "longer pack");
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_both_ends_must_have_long_buffers),
		SCENARIO(test_a_longer_pack_than_agreed_closes_the_connection),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
