/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * early_reuse [planted]: sends messages through the mlx5 driver's pooled buffers. With an argument,
 * the driver has a bug: it takes a buffer back at the doorbell, and not at the completion.
 */
#include "driver/contract.h"
#include "mlx5/mlx5.h"

static bool planted;

static void
flush_and_free_buffers(struct fab_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	uint32_t done = qp->done;

	mlx5_flush(base);
	qp->done = qp->posted;
	verbs_items_return(qp);
	qp->done = done;
}

/* Each message has arrived before the next is written, so only a retransmission could suffer. */
static void
test_messages_arrive(void **state __rte_unused)
{
	static struct fab_burst_ops ops;

	ops = *fix.a->burst;
	if (planted)
		ops.flush = flush_and_free_buffers;
	fix.a->burst = &ops;
	for (uint32_t i = 0; i < 1000; i++) {
		send_filled(fix.ab, 1000, i);
		expect_filled(fix.ba, 1000, i);
	}
	link_settle(fix.ab);
}

int
main(int argc, char **argv __rte_unused)
{
	const struct CMUnitTest tests[] = {CASE(test_messages_arrive, connected)};

	planted = argc > 1;
	use_test_addresses("mlx5");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
