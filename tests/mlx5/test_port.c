/* SPDX-License-Identifier: BSD-3-Clause */
/* What only the device model can show about a whole port, through the public API. */
#include <rte_common.h>
#include <rte_eal.h>

#include "e2e/pair.h"
#include "mlx5-model/control.h"

#define BULK 65536U
#define TRANSFERS 10U

/* Returns the completed descriptor. */
static const struct o2_tx *
put_and_release(uint64_t match_bits, uint32_t flags)
{
	static char text[] = "payload";
	struct o2_tx *tx = tx_to(&pair.a, &pair.b, O2_PUT, text, sizeof(text));
	struct o2_rx rx;

	tx->match_bits = match_bits;
	tx->flags = flags;
	submit(&pair.a, tx);
	rx = wait_rx(&pair.b);
	assert_int_equal(rx.match_bits, match_bits);
	assert_string_equal(rx.data, text);
	o2_rx_release(pair.b.queue, &rx, 1);
	wait_tx(&pair.a, tx);
	return tx;
}

static void
test_a_lost_acknowledgement_fails_a_put_that_arrived_once(void **state __rte_unused)
{
	struct o2_event event = {0};
	const struct o2_tx *failed;

	pair_open("");
	assert_int_equal(put_and_release(1, O2_TX_ACK)->status, 0);
	assert_int_equal(mlx5_model_lose_acks(o2_nid_addr(pair.a.nid), MLX5_MODEL_ALL_ACKS), 1);
	failed = put_and_release(2, 0);
	assert_true(failed->status < 0);
	assert_false(failed->fault & O2_FAULT_UNSENT);
	RUN_UNTIL(o2_event_burst(pair.a.port, &event, 1) == 1 && event.type == O2_EVENT_PEER_DOWN);
	/* A second copy of the failed PUT would arrive ahead of this one. */
	assert_int_equal(put_and_release(3, O2_TX_ACK)->status, 0);
}

static struct o2_tx *
bulk_tx(struct side *from, const struct side *to, enum o2_op op, struct o2_mem *mem)
{
	struct o2_tx *tx = tx_to(from, to, op, o2_mem_addr(mem), BULK);

	tx->mem = mem;
	return tx;
}

/* libmlx5, under the verbs driver, also fences whatever follows an invalidation. */
static void
test_a_bulk_transfer_costs_two_umrs_and_one_fence(void **state __rte_unused)
{
	struct mlx5_model_counters before, after;
	struct o2_mem *mem_a, *mem_b;

	pair_open("");
	assert_int_equal(o2_mem_alloc(pair.a.port, BULK, 0, &mem_a, NULL), 0);
	assert_int_equal(o2_mem_alloc(pair.b.port, BULK, 0, &mem_b, NULL), 0);
	mlx5_model_read_counters(&before);
	for (unsigned int i = 0; i < TRANSFERS; i++) {
		struct o2_tx *tx = bulk_tx(&pair.a, &pair.b, i % 2 ? O2_GET : O2_PUT, mem_a);
		struct o2_tx *answer = bulk_tx(&pair.b, &pair.a, O2_PUT, mem_b);
		struct o2_rx rx;

		submit(&pair.a, tx);
		rx = wait_rx(&pair.b);
		o2_rx_accept(pair.b.queue, &rx, answer);
		assert_int_equal(wait_tx(&pair.b, answer), 0);
		assert_int_equal(wait_tx(&pair.a, tx), 0);
	}
	mlx5_model_read_counters(&after);
	assert_int_equal(after.umrs - before.umrs, 2 * TRANSFERS);
	assert_int_equal(after.fences - before.fences, TRANSFERS);
}

int
main(int argc __rte_unused, char **argv)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_a_lost_acknowledgement_fails_a_put_that_arrived_once),
		PAIR_TEST(test_a_bulk_transfer_costs_two_umrs_and_one_fence),
	};
	int failures;

	pair.a = (struct side){.driver = "mlx5", .nid_text = "192.0.2.1@o2ib"};
	pair.b = (struct side){.driver = "mlx5", .nid_text = "192.0.2.2@o2ib"};
	if (o2_eal_init(1, argv, NULL, NULL) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
